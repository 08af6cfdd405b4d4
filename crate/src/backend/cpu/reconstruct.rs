//! The decoder's fused training step. Each thread computes the logits, loss, gradients and update
//! of its partition of the sampled items, so that each embedding row is loaded from memory once.

use std::cell::RefCell;
use std::ops::Range;

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::encode::MIN_ELEMENTS_PER_TASK;
use super::host::{HostTensor, create_tensor, get_row};
use super::losses::{BatchLoss, LogSumExp};
use super::math::{ActivationKernel, LANES, add_rows, add_scaled, dot, simd};
use super::matmul::{PackedLatent, TILE_ITEMS, Tile};
use super::update::{PREFETCH_DISTANCE, ParameterRows, defer_step, partition_items, with_rows};
use crate::backend::{Decoder, FusedLoss, Objective, OptimizerStep, Reconstruction};
use crate::config::{Activation, Loss};
use crate::data::BatchRow;

thread_local! {
    static SCRATCH_TILE: RefCell<Tile> = RefCell::default();
}

/// One thread's range of sampled items, and its accumulated results.
struct Partition<'a> {
    item_range: Range<usize>,
    embeddings: ParameterRows<'a>,
    bias: ParameterRows<'a>,
    objective: Objective<'a>,
    step: OptimizerStep,
    width: usize,
    loss: f64,
    /// `[users, width]`, both padded to multiples of `LANES`.
    d_latent: Vec<f32>,
    /// The gradients of the items' embeddings, if they are returned instead of applied.
    d_rows: Option<&'a mut [f32]>,
}

pub(crate) fn reconstruct_targets(
    latent: &Tensor<2>,
    decoder: &mut Decoder,
    objective: Objective,
    step: OptimizerStep,
) -> Option<Reconstruction> {
    let [users, width] = latent.dims();
    let latent = HostTensor::from_tensor(latent);
    let latent = latent.values();
    let padded_users = users.next_multiple_of(LANES);
    let stride = width.next_multiple_of(LANES);
    let kernel = match objective.loss {
        Loss::Masked(activation) => LossKernel::RatedEntries(activation),
        Loss::Ranking(loss) => {
            let (kind, confidence) = FusedLoss::from_loss(loss)?;
            LossKernel::AllEntries(BatchLoss::new(kind, confidence, &objective, padded_users))
        }
    };
    let items = objective.target.rows();
    let item_cost = match kernel {
        LossKernel::RatedEntries(_) => 4,
        LossKernel::AllEntries(_) => 8 * users,
    };
    let by_item = Some(&objective.target.by_column);
    let ranges = partition_items(
        items.len(),
        by_item,
        item_cost,
        rayon::current_num_threads(),
    );

    let mut d_rows = decoder.tied.then(|| vec![0.0; items.len() * width]);
    let mut remaining_d_rows = d_rows.as_deref_mut();
    let split_d_rows = |range: &Range<usize>| {
        remaining_d_rows
            .as_mut()?
            .split_off_mut(..range.len() * width)
    };
    let d_rows_parts: Vec<_> = ranges.iter().map(split_d_rows).collect();

    let (losses, d_latent_parts): (Vec<_>, Vec<_>) =
        with_rows(decoder.embeddings, &step, |embeddings| {
            with_rows(decoder.bias, &step, |bias| {
                let embedding_parts = embeddings.split_partitions(items, &ranges);
                let biases = bias.split_partitions(items, &ranges);
                let create_partition = |(item_range, embeddings, bias, d_rows)| {
                    let d_latent = vec![0.0; padded_users * stride];
                    Partition {
                        item_range,
                        embeddings,
                        bias,
                        objective,
                        step,
                        width,
                        loss: 0.0,
                        d_latent,
                        d_rows,
                    }
                };
                let parts = (ranges, embedding_parts, biases, d_rows_parts).into_par_iter();
                let mut partitions: Vec<_> = parts.map(create_partition).collect();
                match kernel {
                    LossKernel::RatedEntries(activation) => {
                        partitions.par_iter_mut().for_each(|partition| {
                            simd!(partition.train_rated_entries(latent, activation))
                        });
                    }
                    LossKernel::AllEntries(loss) => train_all_entries(
                        &mut partitions,
                        &PackedLatent::new(latent, users, width, objective.precision),
                        loss,
                    ),
                }
                partitions
                    .into_iter()
                    .map(|partition| (partition.loss, partition.d_latent))
                    .unzip()
            })
        });
    defer_step(decoder.bias, step.to_bias_step());
    if !decoder.tied {
        defer_step(decoder.embeddings, step);
    }

    let mut d_latent = vec![0.0; users * width];
    let rows = d_latent
        .par_chunks_mut(width)
        .enumerate()
        .with_min_len(MIN_ELEMENTS_PER_TASK / width / d_latent_parts.len().max(1));
    rows.for_each(|(user, sum)| {
        for part in &d_latent_parts {
            add_scaled(sum, 1.0, get_row(part, stride, BatchRow(user as u32)));
        }
    });
    Some(Reconstruction {
        loss: create_tensor(vec![losses.iter().sum::<f64>() as f32], [1]),
        d_latent: create_tensor(d_latent, [users, width]),
        d_rows: d_rows.map(|d_rows| create_tensor(d_rows, [items.len(), width])),
    })
}

/// Which entries a step scores.
enum LossKernel {
    /// The rated entries, under the masked loss.
    RatedEntries(Activation),
    /// Every pair of a user and a sampled item, under a ranking loss.
    AllEntries(BatchLoss),
}

fn train_all_entries(partitions: &mut [Partition], latent: &PackedLatent, mut loss: BatchLoss) {
    if loss.kind == FusedLoss::Multinomial {
        // Every gradient depends on the softmax's normaliser, which requires a separate pass.
        let parts: Vec<_> = partitions
            .par_iter_mut()
            .map(|partition| partition.compute_log_normalisers(latent))
            .collect();
        let mut sums = LogSumExp::new(latent.users);
        for part in &parts {
            sums.add_logits(part, 0.0);
        }
        loss.log_normalisers = sums.finish();
    }
    partitions.par_iter_mut().for_each(|partition| {
        partition.for_each_tile(latent, loss.kind, |partition, tile, first_item, biases| {
            partition.train_tile(latent, &loss, tile, first_item, biases)
        });
    });
}

impl Partition<'_> {
    /// Computes each tile's logits, and calls `visit` with the tile, the index of its first sampled
    /// item and its items' biases.
    fn for_each_tile(
        &mut self,
        latent: &PackedLatent,
        loss: FusedLoss,
        mut visit: impl FnMut(&mut Self, &mut Tile, usize, &[f32]),
    ) {
        let rows = &self.objective.target.rows()[..self.item_range.end];
        let mut biases = [0.0; TILE_ITEMS];
        SCRATCH_TILE.with_borrow_mut(|tile| {
            latent.resize_tile(tile);
            for first_item in self.item_range.clone().step_by(TILE_ITEMS) {
                tile.item_count = TILE_ITEMS.min(self.item_range.end - first_item);
                simd!(for (offset, item_index) in
                    (first_item..first_item + tile.item_count).enumerate()
                {
                    self.embeddings.prefetch_row(
                        rows.get(item_index + PREFETCH_DISTANCE)
                            .filter(|_| first_item == self.item_range.start),
                    );
                    tile.rows[offset * latent.width..][..self.width]
                        .copy_from_slice(self.embeddings.flush_row(rows[item_index]));
                    biases[offset] =
                        self.bias.flush_row(rows[item_index])[0] + self.objective.shift[item_index];
                });
                latent.compute_logits(tile);
                if let Some(masked) = self.objective.masked {
                    for (offset, logits) in tile
                        .logits
                        .chunks_mut(latent.users)
                        .take(tile.item_count)
                        .enumerate()
                    {
                        let masked_logit = loss.masked_logit() - biases[offset];
                        let (users, _) = masked.by_column.get_row(first_item + offset);
                        for user in users {
                            logits[user.index()] = masked_logit;
                        }
                    }
                }
                visit(self, tile, first_item, &biases[..tile.item_count]);
            }
        });
    }

    fn compute_log_normalisers(&mut self, latent: &PackedLatent) -> Vec<f32> {
        let mut sums = LogSumExp::new(latent.users);
        self.for_each_tile(latent, FusedLoss::Multinomial, |_, tile, _, biases| {
            simd!(
                for (logits, &bias) in tile.logits.chunks(latent.users).zip(biases) {
                    sums.add_logits(logits, bias);
                }
            );
        });
        sums.finish()
    }

    fn train_tile(
        &mut self,
        latent: &PackedLatent,
        batch_loss: &BatchLoss,
        tile: &mut Tile,
        first_item: usize,
        biases: &[f32],
    ) {
        let mut d_biases = [0.0; TILE_ITEMS];
        let mut positive_logits = Vec::new();
        let rows = &self.objective.target.rows()[..self.item_range.end];
        simd!(for (offset, (logits, &bias)) in
            tile.logits.chunks_mut(latent.users).zip(biases).enumerate()
        {
            // Prefetch the next tile's rows while this compute-bound loop runs.
            self.embeddings
                .prefetch_row(rows.get(first_item + offset + TILE_ITEMS));
            let positives = self.objective.target.by_column.get_row(first_item + offset);
            let (loss, d_bias) =
                batch_loss.compute_gradient(logits, bias, positives, &mut positive_logits);
            self.loss += f64::from(loss);
            d_biases[offset] = d_bias;
        });
        latent.compute_gradients(tile, &mut self.d_latent);
        simd!(for (offset, d_row) in tile
            .d_rows
            .chunks(latent.width)
            .take(tile.item_count)
            .enumerate()
        {
            self.apply_gradients(first_item + offset, &d_row[..self.width], d_biases[offset]);
        });
    }

    /// The masked loss, whose cost is proportional to the number of ratings.
    #[inline(always)]
    fn train_rated_entries(&mut self, latent: &[f32], activation: Activation) {
        let target = self.objective.target;
        let width = self.width;
        let stride = self.width.next_multiple_of(LANES);
        let scale = self.objective.compute_scale();
        let activation_kernel = ActivationKernel::new(activation);
        let rows = &target.rows()[..self.item_range.end];
        let mut d_row = vec![0.0; width];
        let mut d_logits = Vec::new();
        for item_index in self.item_range.clone() {
            self.embeddings
                .prefetch_row(rows.get(item_index + PREFETCH_DISTANCE));
            let (users, ratings) = target.by_column.get_row(item_index);
            let weights = self.embeddings.flush_row(rows[item_index]);
            let bias = self.bias.flush_row(rows[item_index])[0];
            d_logits.clear();
            for &user in users {
                d_logits.push(dot(weights, get_row(latent, width, user)) + bias);
            }
            let mut loss = 0.0;
            let mut d_bias = 0.0;
            for ((d_logit, rating), &user) in d_logits.iter_mut().zip(ratings).zip(users) {
                let (output, slope) = activation_kernel.evaluate_with_slope(*d_logit);
                *d_logit = 2.0 * (output - rating) * slope * scale;
                loss += (output - rating).powi(2);
                d_bias += *d_logit;
                add_scaled(
                    &mut self.d_latent[user.index() * stride..][..width],
                    *d_logit,
                    weights,
                );
            }
            self.loss += f64::from(loss * scale);
            d_row.fill(0.0);
            add_rows(&mut d_row, latent, (users, &d_logits));
            self.apply_gradients(item_index, &d_row, d_bias);
        }
    }

    #[inline(always)]
    fn apply_gradients(&mut self, item_index: usize, d_row: &[f32], d_bias: f32) {
        let row = self.objective.target.rows()[item_index];
        self.bias
            .update_row(row, &[d_bias], &self.step.to_bias_step());
        match &mut self.d_rows {
            Some(d_rows) => d_rows[(item_index - self.item_range.start) * self.width..]
                [..self.width]
                .copy_from_slice(d_row),
            None => self.embeddings.update_row(row, d_row, &self.step),
        }
    }
}
