//! The reference implementation: each operation in generic burn operations, written for clarity
//! rather than speed.

use burn::tensor::{Device, IndexingUpdateOp, Tensor};

use super::matmul::Matmul;
use super::parameter::{ADAM_EPSILON, OptimizerStep, Parameter};
use super::rank::{RankRequest, ScoredItems, TopK};
use super::transfer::{read_tensor, upload_indices, upload_matrix};
use super::{ActivationOutput, Backend, Gradient, GradientFactors};
use crate::Result;
use crate::batch::{BatchMatrix, SparseRows};
use crate::config::Activation;
use crate::data::{BatchRow, EmbeddingRow, Index};

/// The back end that uses only the reference implementations.
#[derive(Debug)]
pub(crate) struct Reference;

impl Backend for Reference {}

/// Every activation except tanh is `gain x` for `x > 0`, and `leak x + curve (exp(x) - 1)`
/// otherwise.
#[derive(Clone, Copy)]
pub(super) struct ActivationCoefficients {
    pub(super) gain: f32,
    pub(super) leak: f32,
    pub(super) curve: f32,
}

impl ActivationCoefficients {
    pub(super) fn from_activation(activation: Activation) -> Self {
        let [gain, leak, curve] = match activation {
            Activation::Selu => [1.050_701, 0.0, 1.758_099_3],
            Activation::Elu => [1.0, 0.0, 1.0],
            Activation::Relu => [1.0, 0.0, 0.0],
            Activation::LeakyRelu => [1.0, 0.01, 0.0],
            Activation::None | Activation::Tanh => [1.0, 1.0, 0.0],
        };
        Self { gain, leak, curve }
    }
}

/// An activation's output and derivative at `x`.
pub(crate) fn activation<const D: usize>(
    x: Tensor<D>,
    activation: Activation,
) -> ActivationOutput<D> {
    if activation == Activation::Tanh {
        let output = x.tanh();
        let slope = (output.clone() * output.clone()).neg() + 1.0;
        return ActivationOutput { output, slope };
    }
    let ActivationCoefficients { gain, leak, curve } =
        ActivationCoefficients::from_activation(activation);
    let is_positive = x.clone().greater_elem(0.0);
    let negative_part = x.clone().clamp_max(0.0);
    let exponential = negative_part.clone().exp() * curve;
    ActivationOutput {
        output: x.clamp_min(0.0) * gain + negative_part * leak + (exponential.clone() - curve),
        slope: (exponential + leak).mask_fill(is_positive, gain),
    }
}

pub(super) fn apply_activation(
    sums: Tensor<2>,
    bias: &Tensor<2>,
    kind: Activation,
    mask: Option<Vec<f32>>,
) -> ActivationOutput {
    let mask = mask.map(|mask| upload_matrix(mask, sums.dims(), &sums.device()));
    let ActivationOutput { output, slope } = activation(sums + bias.clone(), kind);
    match mask {
        Some(mask) => ActivationOutput {
            output: output * mask.clone(),
            slope: slope * mask,
        },
        None => ActivationOutput { output, slope },
    }
}

/// `rows` as a dense `[rows, width]` matrix, with `map_value` applied to each nonzero entry.
fn densify_rows<I: Index>(
    rows: &SparseRows<I>,
    width: usize,
    map_value: impl Fn(f32) -> f32,
    device: &Device,
) -> Tensor<2> {
    let mut values = vec![0.0; rows.count() * width];
    for (row, index, weight) in rows.entries() {
        values[row * width + index.index()] = map_value(weight);
    }
    upload_matrix(values, [rows.count(), width], device)
}

/// `matrix` as a dense `[users, sampled items]` tensor, with `map_value` applied to each nonzero
/// entry.
pub(crate) fn to_dense_tensor(
    matrix: &BatchMatrix,
    map_value: impl Fn(f32) -> f32,
    device: &Device,
) -> Tensor<2> {
    densify_rows(&matrix.by_column, matrix.user_count(), map_value, device).transpose()
}

pub(super) fn encode_input(embeddings: &Tensor<2>, input: &SparseRows<EmbeddingRow>) -> Tensor<2> {
    densify_rows(
        input,
        embeddings.dims()[0],
        |value| value,
        &embeddings.device(),
    )
    .matmul_tuned(embeddings.clone())
}

pub(super) fn compute_logits(
    latent: &Tensor<2>,
    embeddings: &Tensor<2>,
    bias: &Tensor<2>,
    pairs: &SparseRows<EmbeddingRow>,
) -> Tensor<1> {
    let users: Vec<_> = pairs
        .entries()
        .map(|(user, ..)| BatchRow::from_index(user))
        .collect();
    let users = upload_indices(&users, &latent.device());
    let rows = upload_indices(&pairs.indices, &latent.device());
    let terms = latent.clone().select(0, users) * embeddings.clone().select(0, rows.clone());
    (terms.sum_dim(1) + bias.clone().select(0, rows)).flatten(0, 1)
}

pub(super) async fn rank_items(
    latent: Tensor<2>,
    request: RankRequest<'_>,
) -> Result<Vec<ScoredItems>> {
    let mut results = Vec::new();
    for (first_user, scores) in request.score_blocks(latent) {
        let mut scores = read_tensor(scores).await?;
        for (scores, user) in scores.chunks_mut(request.offsets.len()).zip(first_user..) {
            let (items, adjustments) = request.adjustments.get_row(user);
            for (item, adjustment) in items.iter().zip(adjustments) {
                scores[item.index()] += adjustment;
            }
            let mut top_k = TopK::new(request.k);
            for (item, &score) in scores.iter().enumerate() {
                if request.offsets[item].is_finite() {
                    top_k.push_score(item, score);
                }
            }
            results.push(top_k.finish());
        }
    }
    Ok(results)
}

pub(super) fn update_parameter(parameter: &mut Parameter, gradient: Gradient, step: OptimizerStep) {
    match gradient {
        Gradient::Dense(gradient) => {
            let moments = parameter.take_moments(&step);
            let (weights, moments) =
                apply_optimizer(parameter.weights.clone(), moments, gradient, step);
            parameter.weights = weights;
            parameter.moments = Some(moments);
        }
        Gradient::Matmuls(factors) => update_parameter(parameter, sum_matmuls(factors), step),
        Gradient::RowSum(rows) => {
            update_parameter(parameter, Gradient::Dense(rows.sum_dim(0)), step)
        }
        Gradient::SampledItems { matrix, .. } if matrix.rows().is_empty() => {
            update_rows(parameter, &[], None, step)
        }
        Gradient::SampledItems {
            matrix,
            d_sums,
            d_rows,
        } => {
            let encoder_gradient = d_sums.map(|d_sums| {
                to_dense_tensor(matrix, |value| value, &d_sums.device())
                    .transpose()
                    .matmul_tuned(d_sums)
            });
            let gradient = encoder_gradient
                .into_iter()
                .chain(d_rows)
                .reduce(Tensor::add);
            update_rows(parameter, matrix.rows(), gradient, step);
        }
    }
}

pub(super) fn sum_matmuls(factors: Vec<GradientFactors>) -> Gradient<'static> {
    let matmuls = factors
        .into_iter()
        .map(|GradientFactors { left, right }| left.transpose().matmul_tuned(right));
    Gradient::Dense(matmuls.reduce(Tensor::add).expect("`factors` is not empty"))
}

fn update_rows(
    parameter: &mut Parameter,
    rows: &[EmbeddingRow],
    d_rows: Option<Tensor<2>>,
    step: OptimizerStep,
) {
    let device = parameter.weights.device();
    let [row_count, _] = parameter.weights.dims();
    let mut gradient = parameter.weights.zeros_like();
    if let Some(d_rows) = d_rows {
        gradient = gradient.select_assign(
            0,
            upload_indices(rows, &device),
            d_rows,
            IndexingUpdateOp::Add,
        );
    }
    // 1 for each row that is updated, and 0 for the others.
    let mut update_mask = vec![f32::from(step.dense); row_count];
    for row in rows {
        update_mask[row.index()] = 1.0;
    }
    let update_mask = upload_matrix(update_mask, [row_count, 1], &device);
    let select_updated = |new: Tensor<2>, old: Tensor<2>| {
        new * update_mask.clone() + old * (update_mask.clone().neg() + 1.0)
    };

    let weights = parameter.weights.clone();
    let moments = parameter.take_moments(&step);
    let (new_weights, new_moments) =
        apply_optimizer(weights.clone(), moments.clone(), gradient, step);
    parameter.weights = select_updated(new_weights, weights);
    parameter.moments = Some(select_updated(new_moments, moments));
}

/// The new weights and moments, by the formulas in [`OptimizerStep`].
fn apply_optimizer(
    weights: Tensor<2>,
    moments: Tensor<2>,
    gradient: Tensor<2>,
    step: OptimizerStep,
) -> (Tensor<2>, Tensor<2>) {
    let gradient = gradient + weights.clone() * step.l2;
    if !step.adam {
        let velocity = moments * step.beta1 + gradient;
        return (
            weights * step.decay_factor - velocity.clone() * step.rate,
            velocity,
        );
    }
    let [_, width] = weights.dims();
    let first_moment =
        moments.clone().narrow(1, 0, width) * step.beta1 + gradient.clone() * (1.0 - step.beta1);
    let second_moment = moments.narrow(1, width, width) * step.beta2
        + gradient.clone() * gradient * (1.0 - step.beta2);
    let delta = first_moment.clone() * step.rate
        / (second_moment.clone().sqrt() * step.second_moment_scale + ADAM_EPSILON);
    (
        weights * step.decay_factor - delta,
        Tensor::cat(vec![first_moment, second_moment], 1),
    )
}
