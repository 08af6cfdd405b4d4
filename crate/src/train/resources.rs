//! What a run will cost, and whether it can be run at all.

use crate::batch::compute_sampling_probability;
use crate::config::Config;
use crate::data::Matrix;
use crate::model::EaseMatrix;
use crate::{Device, Error, ResourceEstimate, Result};

/// A step gets one thread for this many multiplications, which take it about a fifth of a millisecond.
const MULTIPLICATIONS_PER_THREAD: f64 = 12e6;
/// A rated entry is computed by itself, and so takes as long as this many entries of a matmul.
const RATED_ENTRY_COST: f64 = 16.0;
/// Even the smallest step gains from a second thread, which makes its batches.
const MIN_THREADS: usize = 2;

/// Solving the EASE matrix. It needs the matrix, and beside it the system that it comes from.
fn estimate_ease(config: &Config, counts: &[u32]) -> ResourceEstimate {
    let side = config
        .recipe
        .ease()
        .map_or(0, |ease| EaseMatrix::choose_items(counts, ease).len()) as f64;
    ResourceEstimate {
        work: side.powi(3) / 2.0,
        largest: 0,
        memory: (8.0 * side * side) as u64,
        cpu_only: true,
    }
}

pub(super) fn estimate(config: &Config, train: &Matrix) -> ResourceEstimate {
    let counts = train.count_users_by_item();
    let ease = estimate_ease(config, &counts);
    let Some(recipe) = config.recipe.autoencoder() else {
        return ease;
    };
    let users = train.user_count() as f64;
    let items = train.width() as f64;
    let widths = &recipe.network.hidden;
    let width = widths[0] as f64;
    let scored_per_user = match config.recipe.sampling_group_size() {
        Some(group) => {
            let get_probability = |&count: &u32| {
                f64::from(compute_sampling_probability(
                    count,
                    group,
                    train.user_count(),
                ))
            };
            counts.iter().map(get_probability).sum()
        }
        None if config.recipe.predicts_ratings() && !config.recipe.uses_refeeding() => {
            train.nonzero_count() as f64 / users
        }
        None => items,
    };
    let inner: f64 = widths
        .windows(2)
        .map(|pair| 2.0 * (pair[0] * pair[1]) as f64)
        .sum();
    let encoder = recipe.network.count_input_rows(train.width()) as f64 * width;
    let decoder = if recipe.network.tied {
        0.0
    } else {
        items * width
    };
    let batch = (recipe.training.batch as f64).min(users);
    ResourceEstimate {
        work: 3.0 * (scored_per_user * width + inner) * users * recipe.training.epochs as f64,
        // An embedding matrix's two moments share a buffer.
        largest: (4.0 * (2.0 * encoder).max(scored_per_user * batch)) as u64,
        // Four bytes each for the weights, two moments and a copy.
        memory: (16.0 * (encoder + decoder + inner)) as u64 + ease.memory,
        cpu_only: false,
    }
}

/// The most threads that a step on the CPU can keep busy.
pub(super) fn count_useful_threads(config: &Config, train: &Matrix) -> usize {
    let has_choice = rayon::current_num_threads() > MIN_THREADS;
    let Some(training) = config.recipe.training().filter(|_| has_choice) else {
        return MIN_THREADS;
    };
    let steps = training.epochs as f64 * train.user_count().div_ceil(training.batch) as f64;
    let mut work = estimate(config, train).work / steps;
    if config.recipe.predicts_ratings() {
        work *= RATED_ENTRY_COST;
    }
    MIN_THREADS.max((work / MULTIPLICATIONS_PER_THREAD) as usize)
}

/// Rejects a run that would not fit in memory, and names the setting that would make it fit.
pub(super) fn check_memory(config: &Config, train: &Matrix) -> Result<()> {
    let needed = estimate(config, train).memory;
    let free = Device::query_free_memory();
    if needed <= free {
        return Ok(());
    }
    let (name, hint) = if config.recipe.autoencoder().is_none() {
        (
            "preset",
            "use the best preset, whose EASE matrix holds only the most popular items",
        )
    } else if 2 * estimate_ease(config, &train.count_users_by_item()).memory > needed {
        ("shallow-items", "give the EASE matrix fewer items")
    } else {
        ("hidden", "choose a narrower model")
    };
    let [needed, free] = [needed, free].map(|bytes| format!("{:.1} GB", bytes as f64 / 1e9));
    Err(
        Error::setting(name, format!("this run needs {needed}, and {free} is free"))
            .with_hint(hint),
    )
}
