//! Mini-batch negative sampling (Moussawi 2018).
//!
//! A step scores only the items that at least one user of the batch has. For each user, the other
//! users' items are the sampled negatives.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::input::{CorruptedBatch, InputEncoding};
use super::sparse::{BatchMatrix, SampledItems};
use crate::config::Recipe;
use crate::data::{EmbeddingRow, Events, ItemStatistics, Matrix};
use crate::random::{RandomKey, RandomStream, shuffle};
use crate::{Error, Result};

/// The training data of one step.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The users, as rows of the training matrix.
    pub users: Vec<u32>,
    /// The network's input, after dropout.
    pub input: BatchMatrix,
    /// The reconstruction target. Every other entry of its sampled items is a negative, unless
    /// masked.
    pub target: BatchMatrix,
    /// The entries excluded from the loss: the likes in the input, when only hidden likes are
    /// targets.
    pub masked: Option<BatchMatrix>,
    /// The sampling correction of each sampled item, which is added to its logit in training.
    pub shift: Vec<f32>,
}

/// The probability that an item with `item_user_count` users is sampled by a group of `group_size`
/// out of `user_count` users.
pub fn compute_sampling_probability(
    item_user_count: u32,
    group_size: usize,
    user_count: usize,
) -> f32 {
    let fraction = (group_size as f64 / user_count.max(1) as f64).min(1.0);
    (1.0 - (1.0 - fraction).powf(f64::from(item_user_count))) as f32
}

/// Splits the training users into batches, in a new order each epoch.
#[derive(Debug)]
pub struct Sampler {
    train: Arc<Matrix>,
    recipe: Recipe,
    item_statistics: ItemStatistics,
    seed: u64,
    batch_size: usize,
    /// The number of users that share one set of sampled items. It is a multiple of `batch_size`.
    group_size: usize,
    /// For each item, the negative log of its sampling probability, or zero without the correction.
    shifts: Vec<f32>,
    /// The users in the order of the epoch `shuffled_epoch`.
    order: Vec<u32>,
    shuffled_epoch: Option<usize>,
    /// The number of batches returned so far.
    next_step: usize,
    /// Batches that were built ahead.
    prefetched: VecDeque<Batch>,
}

/// The user indices of one step, from which any device can build the batch.
#[derive(Clone, Debug)]
pub(crate) struct BatchIndices<'a> {
    pub(crate) train: &'a Matrix,
    /// The users whose items are sampled.
    pub(crate) group: &'a [u32],
    /// The range of `group` that is in the batch.
    pub(crate) batch_range: Range<usize>,
    /// The random key of input dropout.
    pub(crate) random_key: RandomKey,
}

impl Sampler {
    /// A sampler at the start of its first epoch. Residuals are relative to `item_statistics`.
    pub fn new(
        train: &Events,
        recipe: &Recipe,
        item_statistics: &ItemStatistics,
        seed: u64,
    ) -> Result<Self> {
        let train = train.pairs.clone();
        let user_count = train.user_count();
        let Some(training) = recipe.training().filter(|_| user_count > 0) else {
            return Err(Error::input(
                "a sampler requires a recipe with a network and at least one training user",
            ));
        };
        let requested_group = recipe.ranking.group;
        let group_size = requested_group
            .clamp(1, user_count)
            .next_multiple_of(training.batch);
        let compute_shift = |count: u32| {
            if recipe.ranking.correction {
                -compute_sampling_probability(count.max(1), group_size, user_count).ln()
            } else {
                0.0
            }
        };
        Ok(Self {
            shifts: train
                .count_users_by_item()
                .into_iter()
                .map(compute_shift)
                .collect(),
            train,
            recipe: recipe.clone(),
            item_statistics: item_statistics.clone(),
            seed,
            batch_size: training.batch,
            group_size,
            order: Vec::new(),
            shuffled_epoch: None,
            next_step: 0,
            prefetched: VecDeque::new(),
        })
    }

    /// The number of batches in an epoch.
    pub fn steps_per_epoch(&self) -> usize {
        self.train.user_count().div_ceil(self.batch_size)
    }

    /// The next batch. Batches are built ahead, a few for each thread at a time.
    pub fn next_batch(&mut self) -> Batch {
        if self.prefetched.is_empty() {
            self.shuffle_epoch();
            let steps_per_group = self.group_size / self.batch_size;
            let step_in_epoch = self.next_step % self.steps_per_epoch();
            let epoch_end = self.next_step - step_in_epoch + self.steps_per_epoch();
            let group_start = self.next_step - step_in_epoch % steps_per_group;
            let starts = (group_start..epoch_end)
                .into_par_iter()
                .step_by(steps_per_group);
            let build_group = |start: usize| {
                self.build_batches(
                    start.max(self.next_step)..epoch_end.min(start + steps_per_group),
                )
            };
            let groups = starts.take(2 * rayon::current_num_threads());
            self.prefetched = groups.flat_map_iter(build_group).collect();
        }
        self.next_step += 1;
        self.prefetched
            .pop_front()
            .expect("the training data has users")
    }

    /// Shuffles the users for the next step's epoch, unless they are already in that order.
    fn shuffle_epoch(&mut self) {
        let epoch = self.next_step / self.steps_per_epoch();
        if self.shuffled_epoch.replace(epoch) != Some(epoch) {
            self.order = (0..self.train.user_count() as u32).collect();
            let mut rng = RandomStream::Order.create_rng(self.seed, epoch as u64);
            shuffle(&mut self.order, &mut rng);
        }
    }

    /// The user indices of `step`, which must be in the shuffled epoch.
    fn get_batch_indices(&self, step: usize) -> BatchIndices<'_> {
        let batch_start = step % self.steps_per_epoch() * self.batch_size;
        let offset_in_group = batch_start % self.group_size;
        let remaining_users = &self.order[batch_start - offset_in_group..];
        let group = &remaining_users[..self.group_size.min(remaining_users.len())];
        BatchIndices {
            train: &self.train,
            group,
            batch_range: offset_in_group..group.len().min(offset_in_group + self.batch_size),
            random_key: RandomStream::Corruption.create_key(self.seed, step as u64),
        }
    }

    pub(crate) fn encoding(&self) -> InputEncoding<'_> {
        InputEncoding::from_recipe(&self.recipe, &self.item_statistics)
            .expect("the recipe has a network")
    }

    /// Whether the recipe ranks without negative sampling, so that every item is scored.
    pub(crate) fn scores_all_items(&self) -> bool {
        self.recipe
            .ranking()
            .is_some_and(|ranking| !ranking.sampling)
    }

    /// Builds the batches of `steps`, which must belong to one group.
    fn build_batches(&self, steps: Range<usize>) -> Vec<Batch> {
        let item_count = self.train.width();
        // The masked loss has no negatives, so there is nothing to sample for ratings.
        let sampled_items = self.recipe.ranking().map(|_| {
            if self.scores_all_items() {
                return SampledItems::from_rows(item_count, EmbeddingRow::all(item_count));
            }
            let group = self.get_batch_indices(steps.start).group.iter();
            let liked = group.flat_map(|&user| self.train.row(user as usize).items());
            SampledItems::from_rows(item_count, liked.map(|item| item.to_row()))
        });
        steps
            .map(|step| self.build_batch(self.get_batch_indices(step), sampled_items.clone()))
            .collect()
    }

    fn build_batch(
        &self,
        batch_indices: BatchIndices,
        sampled: Option<Arc<SampledItems>>,
    ) -> Batch {
        let encoding = self.encoding();
        let users = &batch_indices.group[batch_indices.batch_range];
        let mut corrupted = CorruptedBatch::default();
        let mut history = Vec::new();
        for (batch_row, &user) in users.iter().enumerate() {
            let row = batch_indices.train.row(user as usize);
            history.clear();
            history.extend(
                row.iter()
                    .map(|(item, value)| (item, encoding.compute_input_weight(value))),
            );
            encoding.corrupt_history(
                &history,
                batch_indices.random_key.derive_key(batch_row),
                &mut corrupted,
            );
        }
        let CorruptedBatch {
            input,
            target,
            masked,
        } = corrupted;
        let item_count = self.train.width();
        let target_items = sampled
            .unwrap_or_else(|| SampledItems::from_rows(item_count, target.indices.iter().copied()));
        // Tied weights sum the encoder's and decoder's gradients, so both need the same sampled
        // items.
        let input_items = if encoding.network.tied {
            target_items.clone()
        } else {
            SampledItems::from_rows(
                encoding.network.count_input_rows(item_count),
                input.indices.iter().copied(),
            )
        };
        Batch {
            users: users.to_vec(),
            shift: target_items
                .rows()
                .iter()
                .map(|row| self.shifts[row.index()])
                .collect(),
            input: BatchMatrix::new(input, input_items),
            masked: (masked.count() > 0).then(|| BatchMatrix::new(masked, target_items.clone())),
            target: BatchMatrix::new(target, target_items),
        }
    }
}

#[cfg(feature = "engine")]
impl Sampler {
    /// Sets the sampler's state to that after `steps` batches.
    pub(crate) fn seek(&mut self, steps: usize) {
        self.next_step = steps;
        self.prefetched.clear();
    }

    /// The next step's user indices, for a device that builds the batch itself.
    pub(crate) fn next_batch_indices(&mut self) -> BatchIndices<'_> {
        self.shuffle_epoch();
        self.seek(self.next_step + 1);
        self.get_batch_indices(self.next_step - 1)
    }

    /// Rebuilds the batch of the latest step.
    pub(crate) fn rebuild_latest_batch(&self) -> Option<Batch> {
        self.shuffled_epoch?;
        self.build_batches(self.next_step - 1..self.next_step).pop()
    }
}

#[cfg(feature = "gpu")]
impl Sampler {
    pub(crate) fn train_matrix(&self) -> &Matrix {
        &self.train
    }

    /// The sampling correction of each item, which is added to its logit.
    pub(crate) fn shifts(&self) -> &[f32] {
        &self.shifts
    }

    /// The maximum number of users that share one set of sampled items.
    pub(crate) fn max_group_size(&self) -> usize {
        self.group_size.min(self.train.user_count())
    }
}
