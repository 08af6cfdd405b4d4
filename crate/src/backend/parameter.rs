//! A trainable matrix, and the coefficients of one optimiser step.

use burn::tensor::Tensor;

use crate::config::{Optimizer, Training, Update};

/// Adam's epsilon.
pub(super) const ADAM_EPSILON: f32 = 1e-8;

/// Weights and their optimiser state. They are kept outside burn's modules and autodiff, whose
/// clones would make every write to an embedding matrix copy it.
#[derive(Debug)]
pub(crate) struct Parameter {
    /// `[rows, width]`
    pub(crate) weights: Tensor<2>,
    /// `[rows, moments * width]`, allocated at the first step.
    pub(crate) moments: Option<Tensor<2>>,
    pub(super) deferred: DeferredUpdates,
}

/// A dense optimiser updates every row at every step, which on a CPU is mostly memory traffic. The
/// update of a row outside the batch depends only on that row, so the CPU kernels record the step
/// and apply it when the row is next read, with identical arithmetic and results.
#[derive(Debug, Default)]
pub(super) struct DeferredUpdates {
    pub(super) steps: Vec<OptimizerStep>,
    /// For each row, the number of `steps` already applied to it.
    pub(super) applied_counts: Vec<u32>,
}

impl Parameter {
    pub(crate) fn new(weights: Tensor<2>) -> Self {
        Self {
            weights,
            moments: None,
            deferred: DeferredUpdates::default(),
        }
    }

    /// Moves the moments out, allocating them if needed. The caller restores them after `step`.
    pub(super) fn take_moments(&mut self, step: &OptimizerStep) -> Tensor<2> {
        let [rows, width] = self.weights.dims();
        self.moments.take().unwrap_or_else(|| {
            Tensor::zeros([rows, width * step.moment_count()], &self.weights.device())
        })
    }
}

/// The coefficients of one optimiser step. With `g` the gradient plus `l2 * w`:
///
/// ```text
/// Adam:  m = beta1 m + (1 - beta1) g;   v = beta2 v + (1 - beta2) g²
///        w = decay_factor w - rate m / (second_moment_scale sqrt(v) + epsilon)
/// SGD:   m = beta1 m + g;               w = decay_factor w - rate m
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct OptimizerStep {
    pub(super) adam: bool,
    /// Whether rows without a gradient are updated too.
    pub(super) dense: bool,
    /// The learning rate, including Adam's bias correction of the first moment.
    pub(super) rate: f32,
    /// Adam's bias correction of the square root of the second moment.
    pub(super) second_moment_scale: f32,
    pub(super) beta1: f32,
    pub(super) beta2: f32,
    pub(super) l2: f32,
    pub(super) decay_factor: f32,
}

impl OptimizerStep {
    /// The coefficients of step `step_number`, counted from 1, at the learning rate `rate`.
    pub(crate) fn new(training: &Training, step_number: usize, rate: f32) -> Self {
        let sgd_step = Self {
            adam: false,
            dense: training.update == Update::Dense,
            rate,
            second_moment_scale: 1.0,
            beta1: training.momentum,
            beta2: 0.0,
            l2: training.l2,
            decay_factor: 1.0 - rate * training.decay,
        };
        if training.optimizer != Optimizer::Adam {
            return sgd_step;
        }
        let beta2 = training.beta2;
        // Moments are initialized to zero, so they are biased by this factor.
        let bias_correction = |beta: f32| (1.0 - f64::from(beta).powf(step_number as f64)) as f32;
        Self {
            adam: true,
            rate: rate / bias_correction(training.momentum),
            second_moment_scale: bias_correction(beta2).sqrt().recip(),
            beta2,
            ..sgd_step
        }
    }

    /// The same step for biases, which have no L2 penalty or weight decay.
    pub(crate) fn to_bias_step(self) -> Self {
        Self {
            l2: 0.0,
            decay_factor: 1.0,
            ..self
        }
    }

    /// The same step with the learning rate multiplied by `fraction`.
    pub(crate) fn scale_rate(self, fraction: f32) -> Self {
        Self {
            rate: self.rate * fraction,
            decay_factor: self.decay_factor + (1.0 - self.decay_factor) * (1.0 - fraction),
            ..self
        }
    }

    /// The number of moments per weight.
    pub(crate) fn moment_count(&self) -> usize {
        1 + usize::from(self.adam)
    }
}
