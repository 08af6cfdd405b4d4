//! The third stage: from histories to scores.
//!
//! ```text
//! score(user, item) = latent(user) · embedding(item) + offset(item) + repeat_bonus(user, item)
//! ```
//!
//! [`UserVectors`] holds the user's terms, and [`ScoringTables`] the item's. [`Scorer::rank`] and
//! [`Scorer::score_items`] evaluate the formula for the whole catalog and for given items. A
//! cold-start user gets [`Scorer::score_fallback`] instead.

use std::sync::OnceLock;

use burn::tensor::Tensor;

use super::inputs::{HistoryInputs, TIME_COLUMNS};
use super::packed::PackedEmbeddings;
use super::query::Source;
use super::ranking::select_top;
use crate::backend::{self, EXCLUDED, RankRequest, Readout, read_tensor, upload_matrix};
use crate::batch::SparseRows;
use crate::config::Loss;
use crate::data::{EmbeddingRow, Events, History, Item};
use crate::model::trend::{self, Like, Term, Terms};
use crate::{Model, Result};

/// A ratings model ranks by a lower bound: the prediction, less this fraction of the scale divided by
/// the root of the item's rating count. Otherwise items with two high ratings would lead.
const UNCERTAINTY_PENALTY: f32 = 1.2;
/// The most users whose latent vectors are held at once, which bounds memory.
const MAX_BLOCK_USERS: usize = 4096;
/// A block has fewer users if their latent vectors or their lists would exceed this many numbers.
const MAX_BLOCK_NUMBERS: usize = 1 << 22;

/// The item's terms of the score, from a model's weights at one moment.
#[derive(Debug)]
pub(crate) struct ScoringTables {
    /// The decoder's embeddings, followed by any columns for time. `[items, width]`
    pub(crate) embeddings: Option<Tensor<2>>,
    /// `embeddings` in the layout for small batches, if that was requested.
    pub(super) packed: OnceLock<PackedEmbeddings>,
    /// The network's bias for each item, or zeros.
    pub(crate) biases: Vec<f32>,
    /// The part of each item's score that is the same for every user, or [`EXCLUDED`].
    pub(crate) offsets: Vec<f32>,
    /// Each item's score for a cold-start user.
    popularity: Vec<f32>,
    /// The items that the model knows, by descending `popularity`.
    fallback_order: Vec<Item>,
}

impl ScoringTables {
    /// The tables share the model's weights, so they must be dropped before its next training step.
    pub(crate) async fn from_model(model: &Model) -> Result<Self> {
        let statistics = model.item_statistics();
        let biases = match &model.network {
            Some(network) => read_tensor(network.item_bias().clone()).await?,
            None => vec![0.0; model.items().len()],
        };
        let encoding = model.get_input_encoding();
        let penalty = if model.predicts_ratings() {
            UNCERTAINTY_PENALTY * model.feedback().highest
        } else {
            0.0
        };
        let compute_offset = |(item, bias): (Item, &f32)| {
            let mean_rating = encoding.map_or(0.0, |encoding| encoding.item_offset(item));
            let uncertainty = penalty / (statistics.count(item).max(1) as f32).sqrt();
            if model.is_listable(item) {
                bias + (mean_rating - uncertainty)
            } else {
                EXCLUDED
            }
        };
        let trend = model.trend.as_ref().filter(|_| model.uses_time());
        let mut embeddings = model
            .network
            .as_ref()
            .map(|it| it.decoder_embeddings().clone());
        if let Some((embeddings, trend)) = embeddings.as_mut().zip(trend) {
            let time_terms = model.items().zip(&biases).flat_map(|(item, &bias)| {
                let [trending, size, fresh] =
                    trend.compute_item_terms(item, statistics.count(item));
                [bias, trending, size, fresh]
            });
            let columns = upload_matrix(
                time_terms.collect(),
                [biases.len(), TIME_COLUMNS],
                &embeddings.device(),
            );
            *embeddings = Tensor::cat(vec![embeddings.clone(), columns], 1);
        }
        let popularity: Vec<_> = match trend {
            Some(trend) => trend.compute_recent_fractions(biases.len()),
            None => model
                .items()
                .map(|item| model.compute_user_fraction(item))
                .collect(),
        };
        let mut fallback_order = statistics.rank_by_popularity();
        fallback_order.extend(model.items().filter(|&item| model.is_cold_start(item)));
        fallback_order.sort_by(|a, b| popularity[b.index()].total_cmp(&popularity[a.index()]));
        Ok(Self {
            embeddings,
            packed: OnceLock::new(),
            offsets: model.items().zip(&biases).map(compute_offset).collect(),
            biases,
            popularity,
            fallback_order,
        })
    }

    /// [`ScoringTables::from_model`] for a model in main memory.
    pub(crate) fn from_host_model(model: &Model) -> Self {
        pollster::block_on(Self::from_model(model)).expect("reading main memory cannot fail")
    }
}

/// The user's terms of the score, for a block of users.
struct UserVectors {
    /// `[users, width]`
    latent: Tensor<2>,
    /// For a model that has learned repeats, the bonus of each of a user's likes.
    repeat_bonuses: SparseRows<EmbeddingRow>,
}

/// A model, with the tables for its current weights.
#[derive(Clone, Copy)]
pub(crate) struct Scorer<'a> {
    pub(crate) model: &'a Model,
    pub(crate) tables: &'a ScoringTables,
}

impl<'a> Scorer<'a> {
    async fn encode_users(self, histories: &[History<'_>]) -> Result<UserVectors> {
        let inputs = self.create_inputs(histories);
        Ok(UserVectors {
            repeat_bonuses: self.compute_repeat_bonuses(histories, &inputs).await?,
            latent: self.compute_latent(histories, &inputs),
        })
    }

    fn get_readout(self) -> Readout<'a> {
        Readout {
            table: self.tables.embeddings.as_ref(),
            direct: self.model.ease.as_ref().map(|ease| &*ease.items),
        }
    }

    /// Each user's best `k` items, without those in their ascending list of `excluded` ones.
    pub(crate) async fn rank(
        self,
        histories: &[History<'_>],
        excluded: &[Vec<Item>],
        offsets: &[f32],
        k: usize,
    ) -> Result<Vec<Vec<(Item, f32)>>> {
        let k = k.min(offsets.len());
        if k == 0 || histories.is_empty() {
            return Ok(vec![Vec::new(); histories.len()]);
        }
        let users = self.encode_users(histories).await?;
        let mut adjustments = SparseRows::default();
        for (user, excluded) in excluded.iter().enumerate() {
            let (repeats, bonuses) = users.repeat_bonuses.get_row(user);
            let repeats = repeats
                .iter()
                .map(|row| row.to_item())
                .zip(bonuses.iter().copied());
            let mut row: Vec<_> = excluded
                .iter()
                .map(|&item| (item, EXCLUDED))
                .chain(repeats)
                .collect();
            row.sort_by_key(|&(item, _)| item);
            adjustments.push(
                row.into_iter()
                    .filter(|(item, _)| item.index() < offsets.len()),
            );
        }
        let request = RankRequest {
            readout: self.get_readout(),
            offsets,
            adjustments: &adjustments,
            k,
        };
        let mut lists = match self.tables.packed.get() {
            Some(packed) if histories.len() <= PackedEmbeddings::MAX_USERS => {
                packed.rank(&users.latent, request)
            }
            _ => {
                backend::select_backend(&users.latent.device())
                    .rank(users.latent, request)
                    .await?
            }
        };
        for ((list, &history), excluded) in lists.iter_mut().zip(histories).zip(excluded) {
            if self.find_source(history) == Source::Popular {
                *list = self.rank_fallback(excluded, offsets, k);
            }
        }
        Ok(lists)
    }

    /// The network's score for each history's `items`, concatenated.
    pub(super) async fn score_items(
        self,
        histories: &[History<'_>],
        items: &[Vec<Item>],
        offsets: &[f32],
    ) -> Result<Vec<f32>> {
        let mut entries = SparseRows::default();
        for items in items {
            entries.push(items.iter().map(|item| (item.to_row(), 0.0)));
        }
        if entries.nonzero_count() == 0 {
            return Ok(Vec::new());
        }
        let readout = self.get_readout();
        let users = self.encode_users(histories).await?;
        let mut scores = match readout.table {
            Some(embeddings) => {
                let latent = users.latent.clone().narrow(1, 0, readout.embedding_width());
                self.compute_dot_products(&latent, embeddings, &entries)
                    .await?
            }
            None => vec![0.0; entries.nonzero_count()],
        };
        // The embedding of an item of the EASE matrix is one-hot in the rest of the latent vector.
        let latent = if readout.direct.is_some() {
            read_tensor(users.latent).await?
        } else {
            Vec::new()
        };
        for (score, (user, row, _)) in scores.iter_mut().zip(entries.entries()) {
            if let Some(column) = readout.direct.and_then(|direct| direct.find(row)) {
                *score += latent
                    [user * readout.latent_width() + readout.embedding_width() + column.index()];
            }
            let (repeats, bonuses) = users.repeat_bonuses.get_row(user);
            *score += repeats
                .binary_search(&row)
                .map_or(0.0, |index| bonuses[index]);
            *score += offsets[row.index()];
        }
        Ok(scores)
    }

    /// [`Scorer::score_items`], with the fallback for cold-start users.
    pub(super) async fn score_items_with_fallback(
        self,
        histories: &[History<'_>],
        items: &[Vec<Item>],
        offsets: &[f32],
    ) -> Result<Vec<f32>> {
        let mut scores = self.score_items(histories, items, offsets).await?;
        let sources = histories.iter().map(|&history| self.find_source(history));
        let entries = sources
            .zip(items)
            .flat_map(|(source, items)| items.iter().map(move |&item| (source, item)));
        for (score, (source, item)) in scores.iter_mut().zip(entries) {
            if source == Source::Popular && score.is_finite() {
                *score = self.score_fallback(item, offsets);
            }
        }
        Ok(scores)
    }

    /// An item's popularity, scaled by whatever `offsets` add to its logit.
    fn score_fallback(self, item: Item, offsets: &[f32]) -> f32 {
        const MAX_LOG_FACTOR: f32 = 50.0;
        /// A boosted item has at least this popularity, since no factor raises zero.
        const MIN_BOOSTED_POPULARITY: f32 = 1e-6;
        let boost = offsets[item.index()] - self.tables.offsets[item.index()];
        let min_popularity = if boost > 0.0 {
            MIN_BOOSTED_POPULARITY
        } else {
            0.0
        };
        self.tables.popularity[item.index()].max(min_popularity)
            * (boost / self.get_logit_scale()).min(MAX_LOG_FACTOR).exp()
    }

    fn rank_fallback(self, excluded: &[Item], offsets: &[f32], k: usize) -> Vec<(Item, f32)> {
        let is_allowed = |item: &&Item| {
            offsets[item.index()].is_finite() && excluded.binary_search(item).is_err()
        };
        let allowed = self.tables.fallback_order.iter().filter(is_allowed);
        let scored = allowed.map(|&item| (item, self.score_fallback(item, offsets)));
        let is_unchanged = |(own, base): (&f32, &f32)| own == base || !own.is_finite();
        if std::ptr::eq(offsets, &self.tables.offsets[..])
            || offsets.iter().zip(&self.tables.offsets).all(is_unchanged)
        {
            return scored.take(k).collect();
        }
        select_top(scored.collect(), k)
    }

    /// What a list for this history is based on.
    pub(crate) fn find_source(self, history: History) -> Source {
        let feedback = self.model.feedback();
        let is_informative = |value: f32| {
            feedback.is_like(value)
                || feedback.is_dislike(value)
                || self.model.predicts_ratings() && !value.is_nan()
        };
        let is_personal = history
            .pairs
            .iter()
            .any(|(item, value)| is_informative(value) && self.model.is_known(item));
        if is_personal {
            Source::Personal
        } else {
            Source::Popular
        }
    }

    /// The items that a user's list omits, ascending: `requested` ones, dislikes, and seen items.
    pub(crate) fn list_excluded_items(
        self,
        history: History,
        requested: &[Item],
        keeps_seen: Option<bool>,
    ) -> Vec<Item> {
        let keeps_seen = keeps_seen.unwrap_or(self.model.config.recipe.keeps_seen());
        let seen = history
            .pairs
            .iter()
            .filter(|&(_, value)| !keeps_seen || self.model.feedback().is_dislike(value));
        let mut items: Vec<_> = seen
            .map(|(item, _)| item)
            .chain(requested.iter().copied())
            .collect();
        items.sort_unstable();
        items
    }

    /// The users in blocks that are small enough to rank together to a depth of `k`.
    pub(crate) fn iter_blocks(
        self,
        histories: &Events,
        k: usize,
    ) -> impl Iterator<Item = Vec<History<'_>>> + use<'_> {
        let max_for_latents =
            (MAX_BLOCK_NUMBERS / self.get_readout().latent_width().max(1)).max(256);
        let max_for_lists = MAX_BLOCK_NUMBERS / k.clamp(1, self.tables.offsets.len());
        let size = max_for_lists.clamp(1, MAX_BLOCK_USERS.min(max_for_latents));
        let collect_block = move |first: usize| {
            let users = first..histories.user_count().min(first + size);
            users.map(|user| histories.history(user)).collect()
        };
        (0..histories.user_count()).step_by(size).map(collect_block)
    }

    /// The size of one logit on this model's scale of scores.
    pub(super) fn get_logit_scale(self) -> f32 {
        match self
            .model
            .config
            .recipe
            .autoencoder()
            .map(|recipe| recipe.loss)
        {
            Some(Loss::Ranking(loss)) if loss.is_logarithmic() => 1.0,
            Some(Loss::Masked(_)) => 0.08 * self.model.feedback().highest,
            _ => 0.05,
        }
    }

    async fn compute_repeat_bonuses(
        self,
        histories: &[History<'_>],
        inputs: &HistoryInputs,
    ) -> Result<SparseRows<EmbeddingRow>> {
        let mut bonuses = SparseRows::default();
        let keeps_seen = self.model.config.recipe.keeps_seen();
        let Some((latent, _)) = keeps_seen
            .then(|| self.run_encoder(&inputs.whole))
            .flatten()
        else {
            return Ok(bonuses);
        };
        for likes in &inputs.likes {
            bonuses.push(likes.iter().map(|like| (like.item.to_row(), 0.0)));
        }
        let mut network_scores = self
            .compute_network_scores(&latent, &bonuses)
            .await?
            .into_iter();
        bonuses.values.clear();
        for (&history, likes) in histories.iter().zip(&inputs.likes) {
            let weights = self.get_term_weights(history);
            for (like, network_score) in likes.iter().zip(&mut network_scores) {
                let mut terms = Terms::default();
                self.set_repeat_terms(like, likes, network_score, &mut terms);
                bonuses.values.push(weights.dot(&terms));
            }
        }
        Ok(bonuses)
    }

    /// Sets the terms that only an item of the user's own history has.
    pub(crate) fn set_repeat_terms(
        self,
        like: &Like,
        likes: &[Like],
        network_score: f32,
        terms: &mut Terms,
    ) {
        terms[Term::Own] = 1.0;
        terms[Term::OwnCount] = like.count.ln_1p();
        terms[Term::OwnLately] = like.lately.ln_1p();
        terms[Term::OwnByLength] = trend::compute_length_term(likes);
        terms[Term::OwnWhole] = network_score;
        if let Some(trend) = &self.model.trend {
            [terms[Term::OwnTrending], ..] = trend.compute_item_terms(like.item, 0);
        }
    }

    /// The network's score for each of `entries`, without the item's bias.
    pub(crate) async fn compute_network_scores(
        self,
        latent: &Tensor<2>,
        entries: &SparseRows<EmbeddingRow>,
    ) -> Result<Vec<f32>> {
        let network = self
            .model
            .network
            .as_ref()
            .expect("the latent vector is a network's");
        self.compute_dot_products(latent, network.decoder_embeddings(), entries)
            .await
    }

    /// For each entry, its user's row of `latent` times its item's row of `embeddings`.
    async fn compute_dot_products(
        self,
        latent: &Tensor<2>,
        embeddings: &Tensor<2>,
        entries: &SparseRows<EmbeddingRow>,
    ) -> Result<Vec<f32>> {
        let Some(network) = self
            .model
            .network
            .as_ref()
            .filter(|_| entries.nonzero_count() > 0)
        else {
            return Ok(vec![0.0; entries.nonzero_count()]);
        };
        let mut products = read_tensor(network.backend.compute_logits(
            latent,
            embeddings,
            network.item_bias(),
            entries,
        ))
        .await?;
        for (product, row) in products.iter_mut().zip(&entries.indices) {
            *product -= self.tables.biases[row.index()];
        }
        Ok(products)
    }
}
