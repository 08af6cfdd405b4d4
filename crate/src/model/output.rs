//! The output layer: from the latent vectors to the logits of a batch's sampled items, their loss,
//! and its gradients.
//!
//! This is the reference. A tuned back end computes the same in one fused kernel.

use burn::tensor::Tensor;

use super::loss::{ElementLosses, compute_element_losses};
use crate::backend::reference::to_dense_tensor;
use crate::backend::{
    Backend, Decoder, Gradient, Matmul, Objective, OptimizerStep, Reconstruction, upload_indices,
    upload_matrix,
};
use crate::config::Loss;

/// Computes the loss of `latent`, updates the decoder, and returns the loss with the gradient of
/// `latent`.
pub(super) fn reconstruct_targets(
    backend: &dyn Backend,
    latent: Tensor<2>,
    mut decoder: Decoder,
    objective: Objective,
    step: OptimizerStep,
) -> Reconstruction {
    if let Some(fused) = backend.reconstruct_targets(&latent, &mut decoder, objective, step) {
        return fused;
    }
    let device = latent.device();
    let target = objective.target;
    backend.flush_updates(decoder.embeddings, Some(target.rows()));
    backend.flush_updates(decoder.bias, Some(target.rows()));

    // z = h Dᵀ + c, over the sampled items only.
    let item_indices = upload_indices(target.rows(), &device);
    let item_embeddings = decoder
        .embeddings
        .weights
        .clone()
        .select(0, item_indices.clone());
    let bias = decoder
        .bias
        .weights
        .clone()
        .select(0, item_indices)
        .transpose();
    let shift = upload_matrix(objective.shift.to_vec(), bias.dims(), &device);
    let z = latent
        .clone()
        .matmul_tuned(item_embeddings.clone().transpose())
        + bias
        + shift;

    let y = to_dense_tensor(target, |value| value, &device);
    let loss_mask = match (objective.loss, objective.masked) {
        (Loss::Masked(_), _) => to_dense_tensor(target, |_| 1.0, &device),
        (Loss::Ranking(_), Some(masked)) => {
            y.ones_like() - to_dense_tensor(masked, |_| 1.0, &device)
        }
        (Loss::Ranking(_), None) => y.ones_like(),
    };
    let ElementLosses { loss, d_z } = compute_element_losses(objective.loss, z, y, loss_mask);
    let d_z = d_z * objective.compute_scale();

    let d_latent = d_z.clone().matmul_tuned(item_embeddings);
    let d_rows = d_z.clone().transpose().matmul_tuned(latent);
    let d_bias = d_z.sum_dim(0).transpose();
    let to_sampled_gradient = |d_rows| Gradient::SampledItems {
        matrix: target,
        d_sums: None,
        d_rows: Some(d_rows),
    };
    backend.update_parameter(
        decoder.bias,
        to_sampled_gradient(d_bias),
        step.to_bias_step(),
    );
    if !decoder.tied {
        backend.update_parameter(
            decoder.embeddings,
            to_sampled_gradient(d_rows.clone()),
            step,
        );
    }
    Reconstruction {
        loss: loss.sum() * objective.compute_scale(),
        d_latent,
        d_rows: decoder.tied.then_some(d_rows),
    }
}
