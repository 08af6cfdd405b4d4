//! Pictures of a batch, and of one user's way through the network.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use cinecoder::batch::Batch;
use cinecoder::config::Input;
use cinecoder::data::{EmbeddingRow, EvaluationSet};
use cinecoder::recommend::Event;
use cinecoder::{Item, Recommender, Result};
use cinecoder_protocol::{BatchView, Mark, Trace};

use crate::presenter::RecommendationPresenter;
use crate::run::Run;

const USERS_SHOWN: usize = 32;
const CLOSE_UP: usize = 14;
/// The users who are traced are the ones whose histories are nearest this length.
const READABLE_LENGTH: usize = 24;
const TRACED_USERS: usize = 30;
const INPUTS_SHOWN: usize = 40;
const SCORES_SHOWN: usize = 14;
const TARGETS_SHOWN: usize = 12;

pub fn batch(run: &Run, presenter: &RecommendationPresenter) -> Option<BatchView> {
    let batch = run.pictured.as_ref()?;
    let config = run.trainer.config();
    // Residual input keeps shown ratings out of the target, and so out of the picture.
    let is_residual = config
        .recipe
        .autoencoder()
        .is_some_and(|recipe| recipe.network.input == Input::Residual);
    let counts = run
        .validated
        .as_ref()
        .unwrap_or(&presenter.recommender)
        .model()
        .item_statistics()
        .user_counts();
    let titled = |column: usize| {
        (
            column as u32,
            presenter
                .get_metadata(batch.target.rows()[column].to_item())
                .title
                .clone(),
        )
    };
    Some(BatchView {
        items: run.sampled.len(),
        users: batch.users.len(),
        negatives: !config.recipe.predicts_ratings(),
        columns: batch
            .target
            .rows()
            .iter()
            .map(|row| row.index() as u32)
            .collect(),
        rows: (0..batch.users.len().min(USERS_SHOWN))
            .map(|user| shown_and_dropped(batch, user, is_residual))
            .collect(),
        close_up: close_up(batch).map(titled).collect(),
        observed: observed(run, counts),
    })
}

fn shown_and_dropped(batch: &Batch, user: usize, is_residual: bool) -> [Vec<u32>; 2] {
    let (inputs, _) = batch.input.by_user.get_row(user);
    let (targets, _) = batch.target.by_user.get_row(user);
    let (mut shown, dropped): (Vec<EmbeddingRow>, _) = targets
        .iter()
        .partition(|row| !is_residual && inputs.contains(row));
    if let Some(masked) = &batch.masked {
        shown.extend(masked.by_user.get_row(user).0);
    }
    let column = |row: EmbeddingRow| Some(batch.target.columns.find(row)?.index() as u32);
    [shown, dropped].map(|rows| rows.into_iter().filter_map(column).collect())
}

/// Some columns, from the one with most users down to one with a single user, at growing strides.
fn close_up(batch: &Batch) -> impl Iterator<Item = usize> {
    let shown_users = |column: usize| {
        let (users, _) = batch.target.by_column.get_row(column);
        users
            .iter()
            .filter(|user| user.index() < USERS_SHOWN)
            .count()
    };
    let mut columns: Vec<_> = (0..batch.target.rows().len()).collect();
    columns.sort_by_key(|&column| Reverse(shown_users(column)));
    (0..CLOSE_UP).filter_map(move |turn| {
        let stride = turn.pow(3) * columns.len() / (2 * CLOSE_UP.pow(3));
        columns.get(turn + stride).copied()
    })
}

/// For items of about the same popularity, their mean number of users and share of batches.
fn observed(run: &Run, counts: &[u32]) -> Vec<(f64, f64)> {
    #[derive(Clone, Copy, Default)]
    struct Bin {
        items: f64,
        users: f64,
        batches: f64,
    }
    // Two bins to each doubling.
    let mut bins = [Bin::default(); 2 * u32::BITS as usize];
    for (&count, &sampled) in counts
        .iter()
        .zip(&run.sampled)
        .filter(|&(&count, _)| count > 0)
    {
        let bin = &mut bins[(2.0 * f64::from(count).log2()) as usize];
        bin.items += 1.0;
        bin.users += f64::from(count);
        bin.batches += f64::from(sampled);
    }
    let means = |bin: &Bin| {
        (
            bin.users / bin.items,
            bin.batches / bin.items / f64::from(run.whole_batches),
        )
    };
    bins.iter()
        .filter(|bin| bin.items > 0.0)
        .map(means)
        .collect()
}

/// The `turn`th held-out user. `recommender` must not have learned from them.
pub fn trace(
    holdout: &EvaluationSet,
    turn: usize,
    recommender: &Recommender,
    presenter: &RecommendationPresenter,
) -> Result<Trace> {
    let model = recommender.model();
    let histories = holdout.history.pairs();
    let mut users: Vec<_> = (0..histories.user_count()).collect();
    users.sort_by_key(|&user| histories.row(user).len().abs_diff(READABLE_LENGTH));
    let user = users[turn % users.len().min(TRACED_USERS)];
    let history = histories.row(user);
    let target = holdout.target.row(user);

    let dropout = model
        .config()
        .recipe
        .autoencoder()
        .map_or(0.0, |recipe| recipe.network.input_dropout);
    let draw = |item: Item| {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((user, item)) as f32
            / u64::MAX as f32
    };
    let mark = |item: Item| match (history.contains(item), target.contains(item)) {
        (true, _) if draw(item) < dropout => Mark::Dropped,
        (true, _) => Mark::Shown,
        (false, true) => Mark::HeldOut,
        (false, false) => Mark::Other,
    };
    let title = |item: Item| presenter.get_metadata(item).title.clone();
    let shown: Vec<_> = history
        .iter()
        .filter(|&(item, _)| mark(item) == Mark::Shown)
        .map(|(item, value)| Event {
            value: Some(value),
            ..model.get_id(item).into()
        })
        .collect();
    let scores = recommender.score_catalog(&shown)?;
    let mut ranked: Vec<_> = model
        .items()
        .filter(|item| scores[item.index()].is_finite())
        .collect();
    ranked.sort_unstable_by(|a, b| scores[b.index()].total_cmp(&scores[a.index()]));
    let listed = ranked
        .iter()
        .copied()
        .filter(|&item| !history.contains(item))
        .zip(1..);
    let held_out = listed
        .filter(|&(item, _)| target.contains(item))
        .take(TARGETS_SHOWN);
    Ok(Trace {
        input: history
            .items()
            .iter()
            .take(INPUTS_SHOWN)
            .map(|&item| (title(item), mark(item)))
            .collect(),
        code: recommender.compute_latent_vector(&shown)?,
        scores: ranked
            .iter()
            .take(SCORES_SHOWN)
            .map(|&item| (title(item), scores[item.index()], mark(item)))
            .collect(),
        held_out: held_out.map(|(item, rank)| (title(item), rank)).collect(),
    })
}
