//! Embeddings for cold-start items, from their genres, years, categories and title words.
//!
//! An item's embedding is its own part plus its features' parts, and training learns the sum. The
//! features' parts are then found by ridge regression on the trained embeddings. An item without
//! events has no part of its own, and gets those alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use burn::tensor::Device;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Model, Network, NetworkSpec, Vocabulary};
use crate::Result;
use crate::catalog::{Catalog, ItemMetadata, split_words};
use crate::data::Item;
use crate::io::Ids;

/// A feature is learned from at least this many trained items.
const MIN_ITEMS: usize = 3;
/// The ridge penalty, against item weights whose mean is 1.
const RIDGE: f32 = 10.0;
const SWEEPS: usize = 8;
/// A column with more distinct values than this fraction of its rows holds no categories.
const MAX_DISTINCT_FRACTION: f64 = 0.2;
/// The numbers of a row that one thread solves for together.
const CHUNK: usize = 32;

/// The items that have one feature, each with its weight there.
type FeatureItems = Vec<(Item, f32)>;

/// An item's features, by kind. Each kind counts for the same, however many values it has.
fn list_features(metadata: &ItemMetadata, categories: &HashSet<&str>) -> Vec<Vec<String>> {
    let named = |kind: &str, values: Vec<String>| {
        values
            .iter()
            .map(|value| format!("{kind}={value}"))
            .collect()
    };
    let mut title = if metadata.title == metadata.id {
        Vec::new()
    } else {
        split_words(&metadata.title)
    };
    title.sort_unstable();
    title.dedup();
    let mut kinds = vec![
        named("genre", metadata.genres.clone()),
        named("word", title),
    ];
    if let Some(year) = metadata.year {
        kinds.extend([
            vec![format!("year={year}")],
            vec![format!("decade={}", year / 10)],
        ]);
    }
    for (column, cell) in metadata
        .attributes
        .iter()
        .filter(|(column, _)| categories.contains(&**column))
    {
        let values = cell
            .split('|')
            .map(str::trim)
            .filter(|value| !value.is_empty());
        kinds.push(named(column, values.map(String::from).collect()));
    }
    kinds
}

/// The columns of an item table that have few distinct values.
fn find_category_columns(catalog: &Catalog) -> HashSet<&str> {
    let mut distinct = HashMap::<&str, HashSet<&str>>::default();
    for (column, cell) in catalog.iter().flat_map(|metadata| &metadata.attributes) {
        distinct.entry(column).or_default().extend(cell.split('|'));
    }
    let max_distinct = (MAX_DISTINCT_FRACTION * catalog.len() as f64).max(10.0) as usize;
    distinct.retain(|_, values| (2..=max_distinct).contains(&values.len()));
    distinct.into_keys().collect()
}

/// The holders of each feature that enough trained items have.
fn group_items_by_feature(vocabulary: &Vocabulary, catalog: &Catalog) -> Vec<FeatureItems> {
    let categories = find_category_columns(catalog);
    let mut by_feature = BTreeMap::<String, FeatureItems>::new();
    for (item, id) in Item::all(vocabulary.len()).zip(vocabulary.iter_ids()) {
        let kinds = catalog
            .get_metadata(id)
            .map(|metadata| list_features(metadata, &categories));
        for kind in kinds.unwrap_or_default() {
            let weight = (kind.len() as f32).sqrt().recip();
            for feature in kind {
                by_feature.entry(feature).or_default().push((item, weight));
            }
        }
    }
    let is_trained = |(item, _): &&(Item, f32)| vocabulary.item_statistics.count(*item) > 0;
    let all = by_feature.into_values();
    all.filter(|members| members.iter().filter(is_trained).count() >= MIN_ITEMS)
        .collect()
}

/// The features' part of every item's row, for up to [`CHUNK`] of the rows' numbers. It is weighted
/// ridge regression, solved for one feature at a time in a few sweeps (Gauss-Seidel).
fn fit_feature_embeddings(
    rows: &[[f32; CHUNK]],
    weights: &[f32],
    features: &[FeatureItems],
) -> Vec<[f32; CHUNK]> {
    fn add_scaled(sum: &mut [f32; CHUNK], factor: f32, values: &[f32; CHUNK]) {
        for (sum, value) in sum.iter_mut().zip(values) {
            *sum += factor * value;
        }
    }
    let total: f32 = weights.iter().sum();
    let mut mean = [0.0; CHUNK];
    for (row, weight) in rows.iter().zip(weights) {
        add_scaled(&mut mean, weight / total, row);
    }
    let mut explained = vec![mean; rows.len()];
    let mut parts = vec![[0.0; CHUNK]; features.len()];
    for _ in 0..SWEEPS {
        for (members, part) in features.iter().zip(&mut parts) {
            let mut gradient = part.map(|value| -RIDGE * value);
            let mut curvature = RIDGE;
            for &(item, feature_weight) in members {
                let weight = weights[item.index()] * feature_weight;
                add_scaled(&mut gradient, weight, &rows[item.index()]);
                add_scaled(&mut gradient, -weight, &explained[item.index()]);
                curvature += weight * feature_weight;
            }
            add_scaled(part, curvature.recip(), &gradient);
            for &(item, feature_weight) in members {
                add_scaled(
                    &mut explained[item.index()],
                    feature_weight / curvature,
                    &gradient,
                );
            }
        }
    }
    explained
}

/// Fills in the rows of `new` items in a matrix that is `width` wide.
fn fill_cold_start_rows(
    matrix: &mut [f32],
    width: usize,
    new: &[Item],
    weights: &[f32],
    features: &[FeatureItems],
) {
    let solve = |first: usize| {
        let numbers = first..width.min(first + CHUNK);
        let chunk_of = |row: &[f32]| {
            std::array::from_fn(|index| row[numbers.clone()].get(index).copied().unwrap_or(0.0))
        };
        let rows: Vec<_> = matrix.chunks(width).map(chunk_of).collect();
        let explained = fit_feature_embeddings(&rows, weights, features);
        let of_new: Vec<_> = new.iter().map(|item| explained[item.index()]).collect();
        (numbers, of_new)
    };
    let chunks: Vec<_> = (0..width)
        .into_par_iter()
        .step_by(CHUNK)
        .map(solve)
        .collect();
    for (numbers, rows) in chunks {
        for (item, row) in new.iter().zip(rows) {
            matrix[item.index() * width..][numbers.clone()].copy_from_slice(&row[..numbers.len()]);
        }
    }
}

/// Lowers the biases of `new` items together, until the median one's is that of the least liked
/// tenth of the others. Features rank cold-start items among themselves, but do not show that any will be popular.
fn lower_cold_start_biases(biases: &mut [f32], new: &[Item], counts: &[u32]) {
    let find_quantile = |mut values: Vec<f32>, fraction: f64| {
        let rank = (values.len() as f64 * fraction) as usize;
        *values.select_nth_unstable_by(rank, f32::total_cmp).1
    };
    let trained = biases.iter().zip(counts).filter(|(_, count)| **count > 0);
    let rare = find_quantile(trained.map(|(&bias, _)| bias).collect(), 0.1);
    let median = find_quantile(new.iter().map(|item| biases[item.index()]).collect(), 0.5);
    for item in new {
        biases[item.index()] += (rare - median).min(0.0);
    }
}

/// Each item's weight in the regression. A popular item's row is better known, so it counts for more.
fn compute_item_weights(counts: &[u32]) -> Vec<f32> {
    let mut weights: Vec<_> = counts.iter().map(|&count| (count as f32).sqrt()).collect();
    let trained_count = counts.iter().filter(|&&count| count > 0).count();
    let mean_weight = weights.iter().sum::<f32>() / trained_count as f32;
    weights.iter_mut().for_each(|weight| *weight /= mean_weight);
    weights
}

impl Model {
    /// A copy with a cold-start item for each row of `catalog` that this model has never seen, or
    /// `None` if it would add none. A row without any learned feature gets the mean embedding.
    pub(crate) async fn add_cold_start_items(&self, catalog: &Catalog) -> Result<Option<Self>> {
        let recipe = &self.config.recipe;
        // An item of the model's own catalog that it lacks was filtered out of the training data.
        let is_filtered = |id: &str| {
            self.catalog()
                .position(id)
                .or(self.vocabulary.filtered.position(id))
                .is_some()
        };
        let is_new = |id: &&String| self.find_item(id).is_none() && !is_filtered(id);
        let new_ids: Vec<_> = catalog.iter().map(|row| &row.id).filter(is_new).collect();
        let Some(network) = self
            .network
            .as_ref()
            .filter(|_| recipe.ranking.features && !new_ids.is_empty())
        else {
            return Ok(None);
        };
        let mut vocabulary = Vocabulary::clone(&self.vocabulary);
        (vocabulary.added, _) = Ids::from_unsorted(
            self.vocabulary
                .added
                .iter()
                .chain(new_ids)
                .cloned()
                .collect(),
        );
        // For each item of the copy, its index in this model.
        let sources: Vec<_> = vocabulary.iter_ids().map(|id| self.find_item(id)).collect();
        let statistics = &mut vocabulary.item_statistics;
        statistics.counts.resize(sources.len(), 0);
        statistics.means.resize(sources.len(), statistics.mean);
        vocabulary.is_cold_start = sources
            .iter()
            .map(|source| source.is_none_or(|it| self.is_cold_start(it)))
            .collect();
        vocabulary.is_input_only = sources
            .iter()
            .map(|source| source.is_some_and(|it| self.is_input_only(it)))
            .collect();
        let new: Vec<_> = Item::all(sources.len())
            .filter(|item| sources[item.index()].is_none())
            .collect();

        let counts = vocabulary.item_statistics.user_counts();
        let weights = compute_item_weights(counts);
        let features = group_items_by_feature(&vocabulary, catalog);
        let spec = NetworkSpec::new(&recipe.network, sources.len());
        let mut matrices = network.read().await?;
        for (index, _) in network.list_item_matrices() {
            let [_, width] = spec.parameter_specs.0[index].shape;
            let mut matrix = vec![0.0; sources.len() * width];
            for (row, source) in matrix.chunks_mut(width).zip(&sources) {
                if let Some(source) = source {
                    row.copy_from_slice(&matrices[index][source.index() * width..][..width]);
                }
            }
            fill_cold_start_rows(&mut matrix, width, &new, &weights, &features);
            matrices[index] = matrix;
        }
        lower_cold_start_biases(&mut matrices[spec.item_bias.0], &new, counts);
        Ok(Some(Self {
            report: self.report.clone(),
            config: self.config.clone(),
            vocabulary: Arc::new(vocabulary),
            network: Some(Network::new(spec, matrices, &Device::flex())),
            ease: self.ease.clone(),
            trend: self.trend.clone(),
        }))
    }

    /// Embeds each item of the catalog that has no events, if the recipe asks for that.
    /// `untrained_items` have events that training did not use, so they are not cold-start items.
    pub(crate) async fn embed_cold_start_items(&mut self, untrained_items: &Ids) -> Result<()> {
        let recipe = &self.config.recipe;
        let Some(network) = self.network.as_ref().filter(|_| recipe.ranking.features) else {
            return Ok(());
        };
        let has_no_events = |id: &str| untrained_items.position(id).is_none();
        let needs_embedding = |id: &str| match self.find_item(id) {
            Some(item) => self.item_statistics().count(item) == 0,
            None => has_no_events(id),
        };
        if !self
            .catalog()
            .iter()
            .any(|metadata| needs_embedding(&metadata.id))
        {
            return Ok(());
        }
        let mut vocabulary = Vocabulary::clone(&self.vocabulary);
        let lacking = self.catalog().iter().filter(|metadata| {
            self.find_item(&metadata.id).is_none() && has_no_events(&metadata.id)
        });
        (vocabulary.added, _) =
            Ids::from_unsorted(lacking.map(|metadata| metadata.id.clone()).collect());
        let items = vocabulary.len();
        vocabulary.item_statistics.counts.resize(items, 0);
        vocabulary
            .item_statistics
            .means
            .resize(items, vocabulary.item_statistics.mean);
        let counts = vocabulary.item_statistics.user_counts();

        let features = group_items_by_feature(&vocabulary, &vocabulary.catalog);
        let mut is_embedded = vec![false; items];
        for (item, _) in features.iter().flatten() {
            is_embedded[item.index()] = counts[item.index()] == 0;
        }
        let new: Vec<_> = Item::all(items)
            .filter(|item| is_embedded[item.index()])
            .collect();
        if new.is_empty() {
            return Ok(());
        }
        let weights = compute_item_weights(counts);

        let spec = NetworkSpec::new(&recipe.network, items);
        let mut matrices = network.read().await?;
        for (index, _) in network.list_item_matrices() {
            let [_, width] = spec.parameter_specs.0[index].shape;
            matrices[index].resize(items * width, 0.0);
            fill_cold_start_rows(&mut matrices[index], width, &new, &weights, &features);
        }
        lower_cold_start_biases(&mut matrices[spec.item_bias.0], &new, counts);

        let classify = |(id, is_embedded): (&String, bool)| {
            (
                is_embedded && has_no_events(id),
                is_embedded && !has_no_events(id),
            )
        };
        (vocabulary.is_cold_start, vocabulary.is_input_only) =
            vocabulary.iter_ids().zip(is_embedded).map(classify).unzip();
        self.network = Some(Network::new(spec, matrices, &Device::flex()));
        self.vocabulary = Arc::new(vocabulary);

        Ok(())
    }
}
