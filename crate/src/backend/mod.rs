//! The operations of a training step, behind one trait.
//!
//! [`reference`] defines each operation in generic burn operations. It is the specification, and it
//! runs on devices that have no tuned kernels. [`cpu`] and [`gpu`] compute the same results faster.

mod cpu;
mod device;
#[cfg_attr(not(feature = "gpu"), expect(dead_code))]
mod fused;
#[cfg(feature = "gpu")]
mod gpu;
mod matmul;
mod parameter;
mod peak;
mod rank;
pub(crate) mod reference;
mod transfer;

use burn::backend::DispatchDevice;
use burn::tensor::Tensor;
pub(crate) use cinecoder_shaders::design::{Block, BlockWeights, Design, Tables};
pub use cinecoder_shaders::meter::GpuCounters;
pub(crate) use cpu::{HostTensor, MatmulPrecision};
pub use device::{Device, DeviceChoice, ResourceEstimate};
pub(crate) use fused::{
    EagerReason, FusedStep, FusedStepInput, RMS_EPSILON, Recording, StepTotals,
    to_kernel_activation, to_kernel_dropout,
};
pub(crate) use matmul::Matmul;
pub(crate) use parameter::{OptimizerStep, Parameter};
pub(crate) use rank::{EXCLUDED, PendingTopK, RankRequest, Readout};
pub(crate) use transfer::{read_tensor, upload_indices, upload_matrix};
#[cfg(all(test, feature = "gpu"))]
pub(crate) use {device::ADAPTER, gpu::KERNEL_FAULT};

use crate::Result;
use crate::batch::{BatchMatrix, Sampler, SparseRows};
use crate::config::{Activation, Autoencoder, Loss, RankingLoss};
use crate::data::EmbeddingRow;

/// The operations that a device must support. Each has a reference implementation, so a back end
/// overrides only those that it accelerates.
pub(crate) trait Backend: std::fmt::Debug + Sync {
    /// **Encode**: for each row of `input`, the weighted sum of the rows of `embeddings` that it
    /// indexes. `[input rows, width]`
    fn encode_input(&self, embeddings: &Tensor<2>, input: &SparseRows<EmbeddingRow>) -> Tensor<2> {
        reference::encode_input(embeddings, input)
    }

    /// `activation(sums + bias) * mask`, and its derivative with respect to `sums`.
    fn apply_activation(
        &self,
        sums: Tensor<2>,
        bias: &Tensor<2>,
        activation: Activation,
        mask: Option<Vec<f32>>,
    ) -> ActivationOutput {
        reference::apply_activation(sums, bias, activation, mask)
    }

    /// **Reconstruct**, fused: computes the logits of the sampled items, their loss, its gradients
    /// and the decoder's update while each embedding row is in cache. Returns `None` if the back
    /// end has no kernel for the loss; the model then uses the reference in `model/output.rs`.
    fn reconstruct_targets(
        &self,
        _latent: &Tensor<2>,
        _decoder: &mut Decoder,
        _objective: Objective,
        _step: OptimizerStep,
    ) -> Option<Reconstruction> {
        None
    }

    /// **Update**: one optimiser step, in place.
    fn update_parameter(&self, parameter: &mut Parameter, gradient: Gradient, step: OptimizerStep) {
        reference::update_parameter(parameter, gradient, step);
    }

    /// Applies the deferred updates of `rows`, or of all rows if `None`. Must be called before
    /// those rows are read outside the back end.
    fn flush_updates(&self, _parameter: &mut Parameter, _rows: Option<&[EmbeddingRow]>) {}

    /// The logit of each (user, item) entry of `pairs`: the dot product of the user's latent vector
    /// and the item's row of `embeddings`, plus the item's `bias`. `[nonzero entries]`
    fn compute_logits(
        &self,
        latent: &Tensor<2>,
        embeddings: &Tensor<2>,
        bias: &Tensor<2>,
        pairs: &SparseRows<EmbeddingRow>,
    ) -> Tensor<1> {
        reference::compute_logits(latent, embeddings, bias, pairs)
    }

    /// **Rank**: for each row of `latent`, the top K items with their scores, in descending order.
    fn rank<'a>(&self, latent: Tensor<2>, request: RankRequest<'a>) -> PendingTopK<'a> {
        Box::pin(reference::rank_items(latent, request))
    }

    /// Records a fused step for the batches of `sampler`, if the back end supports one.
    fn record_step(
        &self,
        _design: Design,
        _parameters: &mut [Parameter],
        _recipe: Autoencoder,
        _sampler: &Sampler,
    ) -> Result<Recording> {
        Ok(Err(EagerReason::Device))
    }

    /// Whether tensors are in host memory, where reads need no transfer and many threads can share
    /// them.
    fn is_on_host(&self) -> bool {
        false
    }
}

/// The fastest back end for a device.
pub(crate) fn select_backend(device: &burn::tensor::Device) -> &'static dyn Backend {
    #[cfg(feature = "gpu")]
    if matches!(device.as_dispatch(), DispatchDevice::Cube(_)) {
        return &gpu::Gpu;
    }
    if matches!(device.as_dispatch(), DispatchDevice::Flex(_)) {
        &cpu::Cpu
    } else {
        &reference::Reference
    }
}

/// An activation's output and its derivative.
pub(crate) struct ActivationOutput<const D: usize = 2> {
    pub(crate) output: Tensor<D>,
    pub(crate) slope: Tensor<D>,
}

/// The target and the loss of the decoder's output layer.
#[derive(Clone, Copy)]
pub(crate) struct Objective<'a> {
    pub(crate) target: &'a BatchMatrix,
    /// Entries that are excluded from the loss.
    pub(crate) masked: Option<&'a BatchMatrix>,
    /// Sampling correction, added to the logits of each sampled item.
    pub(crate) shift: &'a [f32],
    pub(crate) loss: Loss,
    /// The precision of the CPU's matmuls.
    pub(crate) precision: MatmulPrecision,
}

impl Objective<'_> {
    /// The factor that turns the summed loss into a mean over users, or over rated entries.
    pub(crate) fn compute_scale(&self) -> f32 {
        let count = match self.loss {
            Loss::Ranking(_) => self.target.user_count(),
            Loss::Masked(_) => self.target.by_user.nonzero_count(),
        };
        1.0 / count.max(1) as f32
    }
}

/// The ranking losses that the tuned back ends have kernels for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum FusedLoss {
    Logistic,
    Multinomial,
    Squared,
}

impl FusedLoss {
    /// The kernel for `loss` and its confidence (the extra weight of likes), if there is a kernel.
    fn from_loss(loss: RankingLoss) -> Option<(Self, f32)> {
        if let RankingLoss::Squared { confidence } = loss {
            Some((Self::Squared, confidence))
        } else if loss == RankingLoss::Logistic {
            Some((Self::Logistic, 0.0))
        } else {
            (loss == RankingLoss::Multinomial).then_some((Self::Multinomial, 0.0))
        }
    }

    /// The logit assigned to a masked entry, at which a negative has zero loss and zero gradient.
    fn masked_logit(self) -> f32 {
        if self == Self::Squared { 0.0 } else { -1e4 }
    }
}

/// The decoder's output layer: an embedding and a bias for each item.
pub(crate) struct Decoder<'a> {
    pub(crate) embeddings: &'a mut Parameter,
    pub(crate) bias: &'a mut Parameter,
    /// If true, the gradient of `embeddings` is returned instead of applied, so that the encoder
    /// can add its own.
    pub(crate) tied: bool,
}

pub(crate) struct Reconstruction {
    /// `[1]`
    pub(crate) loss: Tensor<1>,
    /// `[users, width]`
    pub(crate) d_latent: Tensor<2>,
    /// `[sampled items, width]`, for tied weights. It may end with padding rows.
    pub(crate) d_rows: Option<Tensor<2>>,
}

/// The factors of the gradient `leftᵀ right`. Both have one row for each user.
pub(crate) struct GradientFactors {
    pub(crate) left: Tensor<2>,
    pub(crate) right: Tensor<2>,
}

/// The gradient of a parameter.
#[expect(clippy::large_enum_variant, reason = "it is only ever an argument")]
pub(crate) enum Gradient<'a> {
    /// A gradient for every row.
    Dense(Tensor<2>),
    /// A gradient for every row: the sum of these matmuls.
    Matmuls(Vec<GradientFactors>),
    /// The gradient of a single-row parameter: the sum of these rows, one for each user.
    RowSum(Tensor<2>),
    /// A gradient for the sampled items of `matrix`: `matrixᵀ d_sums + d_rows`.
    SampledItems {
        matrix: &'a BatchMatrix,
        d_sums: Option<Tensor<2>>,
        d_rows: Option<Tensor<2>>,
    },
}
