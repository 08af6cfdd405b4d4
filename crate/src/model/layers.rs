//! The hidden layers. Each `forward` returns the output, and a closure for the backward pass.
//!
//! Every tensor here has a row for each user of the batch.

use burn::tensor::Tensor;

use super::dropout::{Dropout, StepKey};
use super::fusion::FusionBuilder;
use super::parameters::{ParameterId, Parameters};
use crate::backend::{ActivationOutput, Backend, GradientFactors, Matmul, RMS_EPSILON};
use crate::config::Activation;

pub(super) trait Layer: std::fmt::Debug + Send + Sync {
    fn forward(&self, x: Tensor<2>, context: &ForwardContext) -> (Tensor<2>, Backward);

    /// Appends this layer to a GPU's fused kernels. With the default, the network runs there
    /// unfused.
    fn fuse(&self, _fusion: &mut FusionBuilder) -> Option<()> {
        None
    }
}

/// Takes the gradient of a layer's output, records the gradients of its parameters, and returns the
/// gradient of its input.
pub(super) type Backward = Box<dyn FnOnce(Tensor<2>, &mut Gradients) -> Tensor<2>>;

/// The state that a layer reads in the forward pass.
pub(super) struct ForwardContext<'a> {
    pub(super) backend: &'a dyn Backend,
    pub(super) parameters: &'a Parameters,
    /// The dropout key in training, or `None` at inference.
    pub(super) training: Option<StepKey>,
}

/// The parameter gradients that the backward pass collects.
#[derive(Default)]
pub(super) struct Gradients {
    /// The gradients of weights. Tied weights appear twice.
    pub(super) weight_factors: Vec<(ParameterId, GradientFactors)>,
    /// The gradients of biases, not yet summed over the users.
    pub(super) bias_rows: Vec<(ParameterId, Tensor<2>)>,
}

/// Layers applied in order.
#[derive(Debug, Default)]
pub(super) struct Sequential(pub(super) Vec<Box<dyn Layer>>);

impl Layer for Sequential {
    fn forward(&self, mut x: Tensor<2>, context: &ForwardContext) -> (Tensor<2>, Backward) {
        let mut backward_passes = Vec::new();
        for layer in &self.0 {
            let (y, backward) = layer.forward(x, context);
            backward_passes.push(backward);
            x = y;
        }
        let backward = move |mut gradient, gradients: &mut Gradients| {
            for backward in backward_passes.into_iter().rev() {
                gradient = backward(gradient, gradients);
            }
            gradient
        };
        (x, Box::new(backward))
    }

    fn fuse(&self, fusion: &mut FusionBuilder) -> Option<()> {
        self.0.iter().try_for_each(|layer| layer.fuse(fusion))
    }
}

/// `y = x W`
#[derive(Debug)]
pub(super) struct Linear(pub(super) ParameterId);

impl Layer for Linear {
    fn forward(&self, x: Tensor<2>, context: &ForwardContext) -> (Tensor<2>, Backward) {
        let id = self.0;
        let w = context.parameters.weights(id).clone();
        let y = x.clone().matmul_tuned(w.clone());
        let backward = move |d_y: Tensor<2>, gradients: &mut Gradients| {
            // dW = xᵀ dy
            gradients.weight_factors.push((
                id,
                GradientFactors {
                    left: x,
                    right: d_y.clone(),
                },
            ));
            d_y.matmul_tuned(w.transpose())
        };
        (y, Box::new(backward))
    }

    fn fuse(&self, fusion: &mut FusionBuilder) -> Option<()> {
        fusion.push_matmul(self.0, false)
    }
}

/// `y = x Wᵀ`. A decoder layer stores its weights in the shape of the corresponding encoder layer,
/// so that the two can be tied.
#[derive(Debug)]
pub(super) struct TransposedLinear(pub(super) ParameterId);

impl Layer for TransposedLinear {
    fn forward(&self, x: Tensor<2>, context: &ForwardContext) -> (Tensor<2>, Backward) {
        let id = self.0;
        let w = context.parameters.weights(id).clone();
        let y = x.clone().matmul_tuned(w.clone().transpose());
        let backward = move |d_y: Tensor<2>, gradients: &mut Gradients| {
            // dW = dyᵀ x
            gradients.weight_factors.push((
                id,
                GradientFactors {
                    left: d_y.clone(),
                    right: x,
                },
            ));
            d_y.matmul_tuned(w)
        };
        (y, Box::new(backward))
    }

    fn fuse(&self, fusion: &mut FusionBuilder) -> Option<()> {
        fusion.push_matmul(self.0, true)
    }
}

/// `y = dropout(activation(x + b))`
#[derive(Debug)]
pub(super) struct BiasActivation {
    pub(super) bias: ParameterId,
    pub(super) activation: Activation,
    pub(super) dropout: Dropout,
}

impl Layer for BiasActivation {
    fn forward(&self, x: Tensor<2>, context: &ForwardContext) -> (Tensor<2>, Backward) {
        let id = self.bias;
        let mask = context
            .training
            .and_then(|step| self.dropout.create_mask(step, x.dims()));
        let bias = context.parameters.weights(id);
        let ActivationOutput { output, slope } =
            context
                .backend
                .apply_activation(x, bias, self.activation, mask);
        let backward = move |d_y: Tensor<2>, gradients: &mut Gradients| {
            let d_x = d_y * slope;
            gradients.bias_rows.push((id, d_x.clone()));
            d_x
        };
        (output, Box::new(backward))
    }

    fn fuse(&self, fusion: &mut FusionBuilder) -> Option<()> {
        fusion.push_activation(self.bias, self.activation, self.dropout)
    }
}

/// `y = x / rms(x)`, for each user independently (Zhang and Sennrich 2019).
#[derive(Debug)]
pub(super) struct RmsNorm;

impl Layer for RmsNorm {
    fn forward(&self, x: Tensor<2>, _: &ForwardContext) -> (Tensor<2>, Backward) {
        let mean_square = (x.clone() * x.clone()).mean_dim(1);
        let scale = (mean_square + RMS_EPSILON).sqrt().recip();
        let y = x * scale.clone();
        let output = y.clone();
        let backward = move |d_y: Tensor<2>, _: &mut Gradients| {
            // The output is invariant to the scale of x, so the gradient's component along y is
            // subtracted.
            let projection = (d_y.clone() * y.clone()).mean_dim(1);
            (d_y - y * projection) * scale
        };
        (output, Box::new(backward))
    }

    fn fuse(&self, fusion: &mut FusionBuilder) -> Option<()> {
        fusion.push_norm()
    }
}

/// `y = x + f(x)`
#[derive(Debug)]
pub(super) struct Residual(pub(super) Sequential);

impl Layer for Residual {
    fn forward(&self, x: Tensor<2>, context: &ForwardContext) -> (Tensor<2>, Backward) {
        let (branch_output, branch_backward) = self.0.forward(x.clone(), context);
        let backward = move |d_y: Tensor<2>, gradients: &mut Gradients| {
            branch_backward(d_y.clone(), gradients) + d_y
        };
        (branch_output + x, Box::new(backward))
    }

    fn fuse(&self, fusion: &mut FusionBuilder) -> Option<()> {
        fusion.push_residual(|fusion| self.0.fuse(fusion))
    }
}
