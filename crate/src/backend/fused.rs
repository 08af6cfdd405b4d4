//! The interface of a fused step, in which a back end runs whole training steps with the data on
//! its device.

use super::transfer::PendingResult;

use cinecoder_shaders::design;

use super::OptimizerStep;
use super::reference::ActivationCoefficients;
use crate::Result;
use crate::batch::BatchIndices;
use crate::config::Activation;
use crate::random::RandomKey;

/// Added to a row's mean square before normalisation, so that an all-zero row stays zero.
pub(crate) const RMS_EPSILON: f32 = 1e-5;

/// Why a network's steps cannot run as one recorded GPU graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(crate) enum EagerReason {
    #[strum(to_string = "the device has no fused step")]
    Device,
    #[strum(to_string = "refeeding has no fused kernel")]
    Refeeding,
    #[strum(to_string = "the loss has no fused kernel")]
    Loss,
    #[strum(to_string = "a layer has no fused kernel")]
    Layer,
    #[strum(to_string = "the batch or a layer is too large for the fused kernels")]
    Size,
}

/// A fused step, or the reason why there is none.
pub(crate) type Recording = std::result::Result<Box<dyn FusedStep>, EagerReason>;

/// Trains a network on one data set that is stored on the device. It updates the parameters in
/// place.
pub(crate) trait FusedStep: std::fmt::Debug + Send + Sync {
    /// Queues a step.
    fn step(&mut self, input: FusedStepInput) -> Result<()>;

    /// Submits all queued steps to the device. Must be called before the parameters are read.
    fn submit(&self) -> Result<()>;

    /// Waits for the steps queued since the previous call, and returns their totals.
    fn read_totals(&mut self) -> PendingResult<'_, StepTotals>;
}

/// The inputs that change from one step to the next.
pub(crate) struct FusedStepInput<'a> {
    pub(crate) hand: BatchIndices<'a>,
    /// The random key of the hidden layers' dropout.
    pub(crate) layer_draw: RandomKey,
    pub(crate) step: OptimizerStep,
    pub(crate) inner_step: OptimizerStep,
}

/// Sums over a range of steps.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepTotals {
    /// The number of steps that produced a loss.
    pub(crate) steps: usize,
    pub(crate) loss: f64,
    pub(crate) columns: f64,
}

pub(crate) fn to_kernel_activation(activation: Activation) -> design::Activation {
    if activation == Activation::Tanh {
        return design::Activation::Tanh;
    }
    let ActivationCoefficients { gain, leak, curve } =
        ActivationCoefficients::from_activation(activation);
    design::Activation::Bent {
        gain: gain.to_bits(),
        leak: leak.to_bits(),
        curve: curve.to_bits(),
    }
}

pub(crate) fn to_kernel_dropout(drop_probability: f32) -> design::Dropout {
    design::Dropout {
        keep_chance: 1.0 - drop_probability,
        threshold: RandomKey::compute_threshold(drop_probability),
    }
}
