//! The autoencoder and its training step.
//!
//! ```text
//! sums    s = x̃ E           the weighted sum of the history's encoder embeddings
//! latent  h = hidden(s)     with one layer, tanh(s + b)
//! logits  z = h Dᵀ + c      a score for each item
//! ```

mod refeed;
mod state;

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::dropout::StepKey;
use super::layers::{Backward, ForwardContext, Gradients, Layer};
use super::output;
use super::parameters::{Parameters, Role};
use super::spec::NetworkSpec;
use crate::backend::{Backend, Decoder, Gradient, MatmulPrecision, Objective, OptimizerStep};
use crate::batch::{Batch, SparseRows};
use crate::config::{Autoencoder, Loss};
use crate::data::EmbeddingRow;

#[derive(Debug)]
pub(crate) struct Network {
    pub(crate) backend: &'static dyn Backend,
    pub(crate) spec: NetworkSpec,
    pub(crate) parameters: Parameters,
    /// The precision of the training matmuls under `bf16`, selected at the first step.
    pub(crate) products: Option<MatmulPrecision>,
}

impl Network {
    /// Returns the latent vector of each row of `input`, `[users, width]`, and the backward pass.
    fn forward(
        &self,
        input: &SparseRows<EmbeddingRow>,
        training: Option<StepKey>,
    ) -> (Tensor<2>, Backward) {
        let encoder = self.parameters.weights(self.spec.encoder);
        let sums = self.backend.encode_input(encoder, input);
        self.forward_hidden(sums, training)
    }

    fn forward_hidden(&self, sums: Tensor<2>, training: Option<StepKey>) -> (Tensor<2>, Backward) {
        let context = ForwardContext {
            backend: self.backend,
            parameters: &self.parameters,
            training,
        };
        self.spec.hidden.forward(sums, &context)
    }

    /// The latent vector of each row of `input`, without dropout.
    pub(crate) fn compute_latent(&self, input: &SparseRows<EmbeddingRow>) -> Tensor<2> {
        let (latent, _) = self.forward(input, None);
        latent
    }

    /// One step on a batch: forward, the loss, backward, and the optimiser. Returns the loss,
    /// which is still on the device.
    pub(crate) fn train_step(
        &mut self,
        batch: &Batch,
        recipe: Autoencoder,
        key: StepKey,
        rate: f32,
    ) -> Tensor<1> {
        let backend = self.backend;
        let encoder = self.spec.encoder;
        let step = OptimizerStep::new(recipe.training, key.number, rate);
        backend.flush_updates(self.parameters.get_mut(encoder), Some(batch.input.rows()));

        let (latent, backward) = self.forward(&batch.input.by_user, Some(key));
        let has_dense_matmuls = matches!(recipe.loss, Loss::Ranking(_));
        let precision = if recipe.training.bf16 && has_dense_matmuls {
            *self
                .products
                .get_or_insert_with(MatmulPrecision::detect_fastest)
        } else {
            MatmulPrecision::F32
        };
        let objective = Objective {
            target: &batch.target,
            masked: batch.masked.as_ref(),
            shift: &batch.shift,
            loss: recipe.loss,
            precision,
        };
        let reconstruction =
            output::reconstruct_targets(backend, latent, self.decoder_mut(), objective, step);
        let d_sums = self.backward(
            backward,
            reconstruction.d_latent,
            step,
            recipe.training.inner_rate,
        );
        let d_encoder = Gradient::SampledItems {
            matrix: &batch.input,
            d_sums: Some(d_sums),
            d_rows: reconstruction.d_rows,
        };
        backend.update_parameter(self.parameters.get_mut(encoder), d_encoder, step);
        reconstruction.loss
    }

    /// Backpropagates `d_latent` through the hidden layers, and updates their parameters. Returns
    /// the gradient of the encoder's sums.
    fn backward(
        &mut self,
        backward: Backward,
        d_latent: Tensor<2>,
        step: OptimizerStep,
        inner_rate: f32,
    ) -> Tensor<2> {
        let backend = self.backend;
        let mut gradients = Gradients::default();
        let d_sums = backward(d_latent, &mut gradients);

        let inner_step = step.scale_rate(inner_rate);
        for (id, rows) in gradients.bias_rows {
            let is_inner = self.spec.parameter_specs.0[id.0].role == Role::InnerBias;
            let step = if is_inner { inner_step } else { step };
            backend.update_parameter(
                self.parameters.get_mut(id),
                Gradient::RowSum(rows),
                step.to_bias_step(),
            );
        }
        let mut parameter_factors: Vec<_> = self.parameters.0.iter().map(|_| Vec::new()).collect();
        for (id, factors) in gradients.weight_factors {
            parameter_factors[id.0].push(factors);
        }
        let layers = self.parameters.0.iter_mut().zip(parameter_factors);
        let layers: Vec<_> = layers.filter(|(_, factors)| !factors.is_empty()).collect();
        // On the CPU, the layers are updated in parallel.
        let min_layers_per_task = if backend.is_on_host() { 1 } else { usize::MAX };
        layers
            .into_par_iter()
            .with_min_len(min_layers_per_task)
            .for_each(|(weights, factors)| {
                backend.update_parameter(weights, Gradient::Matmuls(factors), inner_step);
            });
        d_sums
    }

    fn decoder_mut(&mut self) -> Decoder<'_> {
        let NetworkSpec {
            encoder,
            decoder,
            item_bias,
            ..
        } = self.spec;
        let disjoint = self.parameters.0.get_disjoint_mut([decoder.0, item_bias.0]);
        let [embeddings, bias] =
            disjoint.expect("`decoder` and `item_bias` are distinct parameters");
        Decoder {
            embeddings,
            bias,
            tied: decoder == encoder,
        }
    }

    /// The decoder's embedding matrix, `[items, width]`.
    pub(crate) fn decoder_embeddings(&self) -> &Tensor<2> {
        self.parameters.weights(self.spec.decoder)
    }

    /// `[items, 1]`
    pub(crate) fn item_bias(&self) -> &Tensor<2> {
        self.parameters.weights(self.spec.item_bias)
    }
}
