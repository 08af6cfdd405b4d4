//! Dense refeeding (Alhadlaq and Kunna 2018): each step is followed by a second one whose input and
//! target are both the first step's output. Every entry then counts as rated, so all tensors here
//! are dense.

use burn::tensor::Tensor;

use super::Network;
use crate::backend::{Gradient, Matmul, OptimizerStep, reference};
use crate::batch::Batch;
use crate::config::{Activation, Autoencoder, Loss};
use crate::model::dropout::StepKey;
use crate::model::loss;

impl Network {
    /// Runs the optimiser steps `key.number` and `key.number + 1`. Returns the loss of the first.
    pub(crate) fn train_step_with_refeeding(
        &mut self,
        batch: &Batch,
        recipe: Autoencoder,
        key: StepKey,
        rate: f32,
    ) -> Tensor<1> {
        let activation = match recipe.loss {
            Loss::Masked(activation) => activation,
            Loss::Ranking(_) => Activation::None,
        };
        self.flush();
        let (latent, _) = self.forward(&batch.input.by_user, Some(key));
        let output = reference::activation(self.compute_all_logits(latent), activation).output;
        let loss = self.train_step(batch, recipe, key, rate);
        let next_key = StepKey {
            number: key.number + 1,
            ..key
        };
        self.refeed_output(output, recipe, activation, next_key, rate);
        loss
    }

    /// `[users, items]`
    fn compute_all_logits(&self, latent: Tensor<2>) -> Tensor<2> {
        latent.matmul_tuned(self.decoder_embeddings().clone().transpose())
            + self.item_bias().clone().transpose()
    }

    fn refeed_output(
        &mut self,
        x: Tensor<2>,
        recipe: Autoencoder,
        activation: Activation,
        key: StepKey,
        rate: f32,
    ) {
        let backend = self.backend;
        let encoder = self.spec.encoder;
        let step = OptimizerStep::new(recipe.training, key.number, rate);
        self.flush();

        let sums = x
            .clone()
            .matmul_tuned(self.parameters.weights(encoder).clone());
        let (latent, backward) = self.forward_hidden(sums, Some(key));
        let d_z = loss::compute_squared_loss(
            self.compute_all_logits(latent.clone()),
            x.clone(),
            activation,
        )
        .d_z;
        let d_z = d_z / x.shape().num_elements() as f32;

        let d_latent = d_z.clone().matmul_tuned(self.decoder_embeddings().clone());
        let d_decoder = d_z.clone().transpose().matmul_tuned(latent);
        let d_sums = self.backward(backward, d_latent, step, recipe.training.inner_rate);
        let mut d_encoder = x.transpose().matmul_tuned(d_sums);

        let decoder = self.decoder_mut();
        backend.update_parameter(
            decoder.bias,
            Gradient::Dense(d_z.sum_dim(0).transpose()),
            step.to_bias_step(),
        );
        if decoder.tied {
            d_encoder = d_encoder + d_decoder;
        } else {
            backend.update_parameter(decoder.embeddings, Gradient::Dense(d_decoder), step);
        }
        backend.update_parameter(
            self.parameters.get_mut(encoder),
            Gradient::Dense(d_encoder),
            step,
        );
    }
}
