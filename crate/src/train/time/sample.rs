//! The values of every term, for some users' targets and for a sample of the other items.

use rayon::prelude::*;

use crate::Result;
use crate::backend::read_tensor;
use crate::batch::SparseRows;
use crate::data::{EmbeddingRow, EvaluationSet, Item};
use crate::model::trend::{self, Term, Terms};
use crate::random::RandomStream;
use crate::recommend::Scorer;

/// About this many items stand for all those that a user did not like.
const NEGATIVES: f64 = 400.0;
/// More users than this would change the weights little.
const MAX_USERS: usize = 1_000;

/// One item that a user could have gone on to like.
pub(super) struct Candidate {
    pub(super) terms: Terms,
    /// The log of the number of items that it stands for.
    pub(super) log_weight: f32,
    pub(super) is_target: bool,
}

pub(super) type UserSample = Vec<Candidate>;

/// Each item's probability of being sampled. It is highest for trending items, which compete for a list.
fn compute_probabilities(scorer: Scorer, recent: &[f32]) -> Vec<f32> {
    let weight = |(item, recent): (Item, &f32)| {
        if scorer.model.is_listable(item) {
            f64::from(recent + 0.1).powf(0.75)
        } else {
            0.0
        }
    };
    let weights: Vec<_> = scorer.model.items().zip(recent).map(weight).collect();
    let total: f64 = weights.iter().sum();
    weights
        .iter()
        .map(|weight| (NEGATIVES * weight / total).min(1.0) as f32)
        .collect()
}

/// Draws each item with its probability, all from one random start (systematic sampling).
fn draw_items(cumulative: &[f64], start: f64) -> impl Iterator<Item = Item> {
    let points = (0..).map(move |turn| start + f64::from(turn));
    let places = points.map(|point| cumulative.partition_point(|&sum| sum <= point));
    places
        .take_while(|&index| index < cumulative.len())
        .map(|index| Item(index as u32))
}

pub(super) async fn draw_samples(
    scorer: Scorer<'_>,
    set: &EvaluationSet,
) -> Result<Vec<UserSample>> {
    let model = scorer.model;
    let trend = model.trend.as_ref().expect("the items have been measured");
    let keeps_seen = model.config().recipe.keeps_seen();
    let stride = set.target.user_count().div_ceil(MAX_USERS).max(1);
    let histories: Vec<_> = set.history.histories().step_by(stride).collect();
    let targets: Vec<_> = set.target.rows().step_by(stride).collect();
    let inputs = scorer.create_inputs(&histories);
    let latest = inputs.to_recent();

    let probabilities = compute_probabilities(scorer, &trend.recent);
    let mut sum = 0.0;
    let running_sum = |&probability: &f32| {
        sum += f64::from(probability);
        sum
    };
    let cumulative: Vec<_> = probabilities.iter().map(running_sum).collect();
    let mut rng = RandomStream::Trend.create_rng(model.config().seed, 0);
    let mut entries = SparseRows::<EmbeddingRow>::default();
    for ((history, target), likes) in histories.iter().zip(&targets).zip(&inputs.likes) {
        let mut items: Vec<_> = draw_items(&cumulative, rng.f64())
            .filter(|&item| !history.pairs.contains(item))
            .collect();
        items.extend(target.items());
        items.extend(likes.iter().filter(|_| keeps_seen).map(|like| like.item));
        items.sort_unstable();
        items.dedup();
        entries.push(items.into_iter().map(|item| (item.to_row(), 0.0)));
    }

    let mut by_network = Vec::new();
    for view in [&inputs.whole, &latest] {
        let (latent, _) = scorer
            .run_encoder(view)
            .expect("a model that uses time has a network");
        by_network.push(scorer.compute_network_scores(&latent, &entries).await?);
    }
    let mut by_ease = Vec::new();
    if let Some(ease) = &model.ease {
        for view in [&inputs.to_unweighted(), &latest] {
            by_ease.push(read_tensor(ease.compute_scores(view)).await?);
        }
    }

    let ease_items = model.ease.as_ref().map(|ease| &*ease.items);
    let biases = &scorer.tables.biases;
    let sample = |user: usize| {
        let likes = &inputs.likes[user];
        let length = trend::compute_length_term(likes);
        let (rows, _) = entries.get_row(user);
        let candidate = |(row, cell): (&EmbeddingRow, usize)| {
            let item = row.to_item();
            let [rising, size, fresh] =
                trend.compute_item_terms(item, model.item_statistics().count(item));
            let mut terms = Terms::default();
            terms[Term::Whole] = by_network[0][cell];
            terms[Term::Latest] = by_network[1][cell];
            if let Some((items, column)) =
                ease_items.and_then(|items| Some((items, items.find(*row)?)))
            {
                let index = user * items.rows().len() + column.index();
                terms[Term::EaseWhole] = by_ease[0][index];
                terms[Term::EaseLatest] = by_ease[1][index];
            }
            terms[Term::Bias] = biases[item.index()];
            terms[Term::Trending] = rising;
            terms[Term::Size] = size;
            terms[Term::Fresh] = fresh;
            terms[Term::SizeByLength] = size * length;
            terms[Term::FreshByLength] = fresh * length;
            let own = likes.binary_search_by_key(&item, |like| like.item).ok();
            if let Some(index) = own {
                scorer.set_repeat_terms(&likes[index], likes, by_network[0][cell], &mut terms);
            }
            let is_target = targets[user].contains(item);
            let log_weight = if is_target || own.is_some() {
                0.0
            } else {
                -probabilities[item.index()].ln()
            };
            Candidate {
                terms,
                log_weight,
                is_target,
            }
        };
        rows.iter()
            .zip(entries.starts[user] as usize..)
            .map(candidate)
            .collect()
    };
    Ok((0..histories.len()).into_par_iter().map(sample).collect())
}
