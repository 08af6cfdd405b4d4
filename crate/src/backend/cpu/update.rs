//! The optimiser, applied in place one row at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::encode::MIN_ELEMENTS_PER_TASK;
use super::host::{HostTensor, get_row};
use super::math::{add_rows, add_scaled, has_fused_multiply_add, multiply_add, prefetch, simd};
use super::matmul::{MatrixView, matmul_into};
use crate::backend::parameter::ADAM_EPSILON;
use crate::backend::{Gradient, GradientFactors, OptimizerStep, Parameter};
use crate::batch::SparseRows;
use crate::data::{BatchRow, Column, EmbeddingRow};

/// Added to each moment. It is negligible, but keeps the moments of a row without gradients from
/// decaying to denormal numbers, which are a hundred times slower on some processors.
const DENORMAL_GUARD: f32 = 1e-30;
/// The prefetch distance, in rows.
pub(super) const PREFETCH_DISTANCE: usize = 4;

/// Applies one step to `weights`, by the formulas in [`OptimizerStep`].
#[inline(always)]
fn apply_optimizer(
    has_fma: bool,
    weights: &mut [f32],
    moments: &mut [f32],
    gradient: impl Iterator<Item = f32>,
    step: &OptimizerStep,
) {
    if has_fma {
        apply_optimizer_kernel::<true>(weights, moments, gradient, step)
    } else {
        apply_optimizer_kernel::<false>(weights, moments, gradient, step)
    }
}

#[inline(always)]
fn apply_optimizer_kernel<const FMA: bool>(
    weights: &mut [f32],
    moments: &mut [f32],
    gradient: impl Iterator<Item = f32>,
    step: &OptimizerStep,
) {
    let OptimizerStep {
        rate,
        second_moment_scale,
        beta1,
        beta2,
        l2,
        decay_factor,
        ..
    } = *step;
    let fma = multiply_add::<FMA>;
    if step.adam {
        let (first_moments, second_moments) = moments.split_at_mut(weights.len());
        for (((w, m), v), g) in weights
            .iter_mut()
            .zip(first_moments)
            .zip(second_moments)
            .zip(gradient)
        {
            let g = fma(l2, *w, g);
            *m = fma(beta1, *m, fma(1.0 - beta1, g, DENORMAL_GUARD));
            *v = fma((1.0 - beta2) * g, g, fma(beta2, *v, DENORMAL_GUARD));
            *w = fma(
                -rate,
                *m / fma(second_moment_scale, v.sqrt(), ADAM_EPSILON),
                decay_factor * *w,
            );
        }
    } else {
        for ((w, m), g) in weights.iter_mut().zip(moments).zip(gradient) {
            *m = fma(beta1, *m, fma(l2, *w, g + DENORMAL_GUARD));
            *w = fma(-rate, *m, decay_factor * *w);
        }
    }
}

/// Consecutive rows of a parameter, mutably borrowed by one thread.
pub(super) struct ParameterRows<'a> {
    first_row: usize,
    width: usize,
    /// The width of a row's moments.
    moment_width: usize,
    weights: &'a mut [f32],
    moments: &'a mut [f32],
    applied_counts: &'a mut [u32],
    deferred: &'a [OptimizerStep],
    has_fma: bool,
}

impl<'a> ParameterRows<'a> {
    /// Splits the rows into one disjoint part for each of the `partitions` of `items`.
    pub(super) fn split_partitions(
        mut self,
        items: &[EmbeddingRow],
        partitions: &[Range<usize>],
    ) -> Vec<Self> {
        let mut parts = Vec::new();
        for partition in partitions {
            let count = items[partition.end - 1].index() + 1 - self.first_row;
            let (weights, moments, applied_counts);
            (weights, self.weights) = self.weights.split_at_mut(count * self.width);
            (moments, self.moments) = self.moments.split_at_mut(count * self.moment_width);
            (applied_counts, self.applied_counts) = self.applied_counts.split_at_mut(count);
            parts.push(Self {
                weights,
                moments,
                applied_counts,
                ..self
            });
            self.first_row += count;
        }
        parts
    }

    #[inline(always)]
    fn get_row_state(&mut self, row: EmbeddingRow) -> (&mut [f32], &mut [f32], &mut u32) {
        let offset = row.index() - self.first_row;
        (
            &mut self.weights[offset * self.width..][..self.width],
            &mut self.moments[offset * self.moment_width..][..self.moment_width],
            &mut self.applied_counts[offset],
        )
    }

    #[inline(always)]
    pub(super) fn prefetch_row(&mut self, row: Option<&EmbeddingRow>) {
        if let Some(&row) = row {
            let (weights, moments, _) = self.get_row_state(row);
            prefetch(weights);
            prefetch(moments);
        }
    }

    /// Applies the deferred updates of `row`, and returns its weights.
    #[inline(always)]
    pub(super) fn flush_row(&mut self, row: EmbeddingRow) -> &[f32] {
        let deferred = self.deferred;
        let has_fma = self.has_fma;
        let (weights, moments, applied_counts) = self.get_row_state(row);
        for step in &deferred[*applied_counts as usize..] {
            apply_optimizer(
                has_fma,
                weights,
                moments,
                (0..weights.len()).map(|_| 0.0),
                step,
            );
        }
        *applied_counts = deferred.len() as u32;
        weights
    }

    /// Applies `step` to `row`, which must be up to date (see [`ParameterRows::flush_row`]).
    #[inline(always)]
    pub(super) fn update_row(&mut self, row: EmbeddingRow, gradient: &[f32], step: &OptimizerStep) {
        let has_fma = self.has_fma;
        let (weights, moments, applied_counts) = self.get_row_state(row);
        apply_optimizer(has_fma, weights, moments, gradient.iter().copied(), step);
        *applied_counts += u32::from(step.dense);
    }
}

/// Calls `action` with mutable access to the rows of `parameter`.
pub(super) fn with_rows<T>(
    parameter: &mut Parameter,
    step: &OptimizerStep,
    action: impl FnOnce(ParameterRows) -> T,
) -> T {
    let mut moments = HostTensor::from_owned(parameter.take_moments(step));
    let mut weights = HostTensor::take(&mut parameter.weights);
    let deferred = &mut parameter.deferred;
    deferred.applied_counts.resize(weights.rows, 0);
    let result = action(ParameterRows {
        first_row: 0,
        width: weights.width,
        moment_width: moments.width,
        weights: weights.values_mut(),
        moments: moments.values_mut(),
        applied_counts: &mut deferred.applied_counts,
        deferred: &deferred.steps,
        has_fma: has_fused_multiply_add(),
    });
    (parameter.weights, parameter.moments) = (weights.into_tensor(), Some(moments.into_tensor()));
    result
}

/// Records a dense `step` as deferred for the rows that it was not applied to.
pub(super) fn defer_step(parameter: &mut Parameter, step: OptimizerStep) {
    if step.dense {
        parameter.deferred.steps.push(step);
    }
}

/// Splits `item_count` sampled items into at most `partition_count` ranges of about equal cost. An
/// item costs `item_cost`, plus 1 for each of its nonzero entries in `by_item`.
pub(super) fn partition_items(
    item_count: usize,
    by_item: Option<&SparseRows<BatchRow>>,
    item_cost: usize,
    partition_count: usize,
) -> Vec<Range<usize>> {
    let cost = |end: usize| {
        (end * item_cost + by_item.map_or(0, |by_item| by_item.starts[end] as usize)) as u64
    };
    let mut partitions = Vec::new();
    let mut start = 0;
    for partition_number in 1..=partition_count as u64 {
        let mut end = start;
        let mut upper_bound = item_count;
        let target_cost = cost(item_count) * partition_number / partition_count as u64;
        while end < upper_bound {
            let middle = end.midpoint(upper_bound);
            if cost(middle) < target_cost {
                end = middle + 1
            } else {
                upper_bound = middle
            }
        }
        partitions.extend(Some(start..end).filter(|range| !range.is_empty()));
        start = end;
    }
    partitions
}

/// Runs `visit` on each partition of `items`, in parallel. Rows are independent here, so there can
/// be more partitions than threads.
fn for_each_partition(
    rows: ParameterRows,
    items: &[EmbeddingRow],
    by_item: Option<&SparseRows<BatchRow>>,
    visit: impl Fn(ParameterRows, Range<usize>) + Sync,
) {
    let count = (items.len() * rows.width / MIN_ELEMENTS_PER_TASK)
        .clamp(1, 4 * rayon::current_num_threads());
    let partitions = partition_items(items.len(), by_item, 12, count);
    rows.split_partitions(items, &partitions)
        .into_par_iter()
        .zip(partitions)
        .for_each(|(rows, partition)| visit(rows, partition));
}

pub(crate) fn flush_updates(parameter: &mut Parameter, selected_rows: Option<&[EmbeddingRow]>) {
    let Some(&step) = parameter.deferred.steps.last() else {
        return;
    };
    let all_rows: Vec<_> = if selected_rows.is_none() {
        EmbeddingRow::all(parameter.deferred.applied_counts.len()).collect()
    } else {
        Vec::new()
    };
    let items = selected_rows.unwrap_or(&all_rows);
    with_rows(parameter, &step, |rows| {
        for_each_partition(rows, items, None, |mut rows, partition| {
            let items = &items[partition];
            simd!(for (item_index, &row) in items.iter().enumerate() {
                rows.prefetch_row(items.get(item_index + PREFETCH_DISTANCE));
                rows.flush_row(row);
            });
        });
    });
    if selected_rows.is_none() {
        parameter.deferred = Default::default();
    }
}

/// Updates an inner layer. Each block of the gradient is applied while in cache, by the thread that
/// computed it.
fn update_from_factors(
    parameter: &mut Parameter,
    factors: Vec<GradientFactors>,
    step: OptimizerStep,
) {
    const BLOCK_ROWS: usize = 48;
    let to_host = |GradientFactors { left, right }| {
        [HostTensor::from_owned(left), HostTensor::from_owned(right)]
    };
    let pairs: Vec<_> = factors.into_iter().map(to_host).collect();
    with_rows(
        parameter,
        &step,
        |ParameterRows {
             width,
             moment_width,
             weights,
             moments,
             has_fma,
             ..
         }| {
            let blocks = (
                weights.par_chunks_mut(BLOCK_ROWS * width),
                moments.par_chunks_mut(BLOCK_ROWS * moment_width),
            );
            blocks
                .into_par_iter()
                .enumerate()
                .for_each(|(block, (weights, moments))| {
                    let mut gradient = vec![0.0; weights.len()];
                    let rows = weights.len() / width;
                    for [left, right] in &pairs {
                        let left = MatrixView::new(
                            &left.values()[block * BLOCK_ROWS..],
                            left.rows,
                            rows,
                            left.width,
                        );
                        let right = MatrixView::new(right.values(), right.rows, width, width);
                        matmul_into(&mut gradient, width, true, left.transposed(), right);
                    }
                    let rows = weights
                        .chunks_mut(width)
                        .zip(moments.chunks_mut(moment_width));
                    simd!(
                        for ((weights, moments), gradient) in rows.zip(gradient.chunks(width)) {
                            apply_optimizer(
                                has_fma,
                                weights,
                                moments,
                                gradient.iter().copied(),
                                &step,
                            );
                        }
                    );
                });
        },
    );
}

pub(crate) fn update_parameter(parameter: &mut Parameter, gradient: Gradient, step: OptimizerStep) {
    match gradient {
        Gradient::Dense(gradient) => {
            flush_updates(parameter, None);
            let gradient = HostTensor::from_owned(gradient);
            let gradient = gradient.values();
            with_rows(
                parameter,
                &step,
                |ParameterRows {
                     width,
                     moment_width,
                     weights,
                     moments,
                     has_fma,
                     ..
                 }| {
                    let rows = (
                        weights.par_chunks_mut(width),
                        moments.par_chunks_mut(moment_width),
                        gradient.par_chunks(width),
                    );
                    rows.into_par_iter()
                        .with_min_len(MIN_ELEMENTS_PER_TASK / width)
                        .for_each(|(weights, moments, gradient)| {
                            simd!(apply_optimizer(
                                has_fma,
                                weights,
                                moments,
                                gradient.iter().copied(),
                                &step
                            ));
                        });
                },
            );
        }
        Gradient::Matmuls(factors) => update_from_factors(parameter, factors, step),
        Gradient::RowSum(rows) => {
            let rows = HostTensor::from_owned(rows);
            let mut sum = vec![0.0; rows.width];
            simd!(for row in rows.values().chunks(rows.width) {
                add_scaled(&mut sum, 1.0, row);
            });
            with_rows(parameter, &step, |row| {
                simd!(apply_optimizer(
                    row.has_fma,
                    row.weights,
                    row.moments,
                    sum.into_iter(),
                    &step
                ))
            });
        }
        Gradient::SampledItems {
            matrix,
            d_sums,
            d_rows,
        } => {
            let d_sums = d_sums.map(HostTensor::from_owned);
            let d_rows = d_rows.map(HostTensor::from_owned);
            let d_sums = d_sums.as_ref().map(HostTensor::values);
            let d_rows = d_rows.as_ref().map(HostTensor::values);
            with_rows(parameter, &step, |rows| {
                let width = rows.width;
                for_each_partition(
                    rows,
                    matrix.rows(),
                    Some(&matrix.by_column),
                    |mut rows, partition| {
                        let mut gradient = vec![0.0; width];
                        let items = &matrix.rows()[..partition.end];
                        simd!(for item_index in partition {
                            rows.prefetch_row(items.get(item_index + PREFETCH_DISTANCE));
                            match d_rows {
                                Some(d_rows) => gradient.copy_from_slice(get_row(
                                    d_rows,
                                    width,
                                    Column(item_index as u32),
                                )),
                                None => gradient.fill(0.0),
                            }
                            if let Some(d_sums) = d_sums {
                                add_rows(
                                    &mut gradient,
                                    d_sums,
                                    matrix.by_column.get_row(item_index),
                                );
                            }
                            rows.flush_row(items[item_index]);
                            rows.update_row(items[item_index], &gradient, &step);
                        });
                    },
                );
            });
            defer_step(parameter, step);
        }
    }
}
