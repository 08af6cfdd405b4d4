//! The forward operations: sums of embedding rows, activations, and individual logits.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::host::{HostTensor, create_tensor, get_row};
use super::math::{ActivationKernel, add_rows, dot, simd};
use crate::backend::ActivationOutput;
use crate::batch::SparseRows;
use crate::config::Activation;
use crate::data::EmbeddingRow;

/// The minimum number of elements that justifies waking another thread.
pub(super) const MIN_ELEMENTS_PER_TASK: usize = 1 << 14;

pub(crate) fn encode_input(embeddings: &Tensor<2>, input: &SparseRows<EmbeddingRow>) -> Tensor<2> {
    let embeddings = HostTensor::from_tensor(embeddings);
    let width = embeddings.width;
    let embeddings = embeddings.values();
    let mut sums = vec![0.0; input.count() * width];
    let users = sums.par_chunks_mut(width).enumerate().with_min_len(4);
    users.for_each(|(user, sum)| simd!(add_rows(sum, embeddings, input.get_row(user))));
    create_tensor(sums, [input.count(), width])
}

pub(crate) fn apply_activation(
    sums: &Tensor<2>,
    bias: &Tensor<2>,
    activation: Activation,
    mask: Option<Vec<f32>>,
) -> ActivationOutput {
    let shape = sums.dims();
    let sums = HostTensor::from_tensor(sums);
    let bias = HostTensor::from_tensor(bias);
    let kernel = ActivationKernel::new(activation);
    let width = sums.width;
    let sums = sums.values();
    let bias = bias.values();
    let mut outputs = vec![0.0; sums.len()];
    let mut slopes = mask.unwrap_or_else(|| vec![1.0; sums.len()]);
    let rows = (
        outputs.par_chunks_mut(width),
        slopes.par_chunks_mut(width),
        sums.par_chunks(width),
    );
    rows.into_par_iter()
        .with_min_len(MIN_ELEMENTS_PER_TASK / width)
        .for_each(|(outputs, masks, sums)| simd!(kernel.apply_to_row(outputs, masks, sums, bias)));
    ActivationOutput {
        output: create_tensor(outputs, shape),
        slope: create_tensor(slopes, shape),
    }
}

pub(crate) fn compute_logits(
    latent: &Tensor<2>,
    embeddings: &Tensor<2>,
    bias: &Tensor<2>,
    pairs: &SparseRows<EmbeddingRow>,
) -> Tensor<1> {
    let host_tensors = [latent, embeddings, bias].map(HostTensor::from_tensor);
    let width = host_tensors[0].width;
    let [latent, embeddings, bias] = host_tensors.each_ref().map(HostTensor::values);
    let compute_user_logits = |(user, latent): (usize, &[f32])| {
        let rows = pairs.get_row(user).0;
        let mut logits = vec![0.0; rows.len()];
        simd!(for (logit, &row) in logits.iter_mut().zip(rows) {
            *logit = dot(latent, get_row(embeddings, width, row)) + bias[row.index()];
        });
        logits
    };
    create_tensor(
        latent
            .par_chunks(width)
            .enumerate()
            .flat_map_iter(compute_user_logits)
            .collect(),
        [pairs.nonzero_count()],
    )
}
