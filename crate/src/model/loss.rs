//! The losses. Each returns every element's loss, and its derivative with respect to the element's
//! logit.
//!
//! `z` is the logits, and `y` the target: a like's input weight or a rating, and 0 elsewhere. Both
//! are `[users, sampled items]`.

use burn::tensor::Tensor;
use burn::tensor::activation::{log_softmax, sigmoid};

use crate::backend::{ActivationOutput, reference};
use crate::config::{Activation, Loss, RankingLoss};

pub(super) struct ElementLosses {
    pub(super) loss: Tensor<2>,
    pub(super) d_z: Tensor<2>,
}

/// `loss_mask` is 1 for each element that the loss includes, and 0 for the rest.
pub(super) fn compute_element_losses(
    loss: Loss,
    z: Tensor<2>,
    y: Tensor<2>,
    loss_mask: Tensor<2>,
) -> ElementLosses {
    let unmasked = match loss {
        Loss::Ranking(RankingLoss::Logistic) => compute_logistic_loss(z, y),
        Loss::Ranking(RankingLoss::Multinomial) => compute_multinomial_loss(z, y, &loss_mask),
        Loss::Ranking(RankingLoss::Squared { confidence }) => {
            compute_weighted_squared_loss(z, y, confidence)
        }
        Loss::Masked(activation) => compute_squared_loss(z, y, activation),
    };
    ElementLosses {
        loss: unmasked.loss * loss_mask.clone(),
        d_z: unmasked.d_z * loss_mask,
    }
}

/// `softplus(z) − y z`
fn compute_logistic_loss(z: Tensor<2>, y: Tensor<2>) -> ElementLosses {
    // ln(1 + exp(z)), written so that it cannot overflow.
    let softplus = z.clone().clamp_min(0.0) + z.clone().abs().neg().exp().log1p();
    ElementLosses {
        loss: softplus - y.clone() * z.clone(),
        d_z: sigmoid(z) - y,
    }
}

/// `−y ln softmax(z)`, where the softmax is over the elements that `loss_mask` includes.
fn compute_multinomial_loss(z: Tensor<2>, y: Tensor<2>, loss_mask: &Tensor<2>) -> ElementLosses {
    let z = z.mask_fill(loss_mask.clone().equal_elem(0.0), -1e4);
    let log_probabilities = log_softmax(z, 1);
    let target_sum = y.clone().sum_dim(1);
    ElementLosses {
        loss: (y.clone() * log_probabilities.clone()).neg(),
        d_z: log_probabilities.exp() * target_sum - y,
    }
}

/// `(1 + confidence y) (z − y)²`
fn compute_weighted_squared_loss(z: Tensor<2>, y: Tensor<2>, confidence: f32) -> ElementLosses {
    let weight = y.clone() * confidence + 1.0;
    let unweighted = compute_squared_loss(z, y, Activation::None);
    ElementLosses {
        loss: unweighted.loss * weight.clone(),
        d_z: unweighted.d_z * weight,
    }
}

/// `(activation(z) − y)²`
pub(super) fn compute_squared_loss(
    z: Tensor<2>,
    y: Tensor<2>,
    activation: Activation,
) -> ElementLosses {
    let ActivationOutput { output, slope } = reference::activation(z, activation);
    let error = output - y;
    ElementLosses {
        loss: error.clone() * error.clone(),
        d_z: error * slope * 2.0,
    }
}
