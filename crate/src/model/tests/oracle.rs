//! The papers' formulas on dense matrices, differentiated by burn. It shares no arithmetic with the model.

use burn::tensor::{Tensor, activation};

use super::{ITEM_COUNT, TestCase};
use crate::backend::{RMS_EPSILON, read_tensor, upload_indices, upload_matrix};
use crate::batch::{Batch, BatchMatrix};
use crate::config::{Activation, Loss, Optimizer, RankingLoss, Update};
use crate::data::EmbeddingRow;
use crate::model::dropout::Dropout;
use crate::model::{ParameterSpec, StepKey, Weights};

pub(super) struct Oracle<'a> {
    case: &'a TestCase,
    weights: Weights,
    moments: Vec<Vec<[f32; 2]>>,
    /// The number of optimiser steps so far.
    step_count: usize,
}

fn apply_activation(x: Tensor<2>, kind: Activation) -> Tensor<2> {
    let elu = |x: Tensor<2>, alpha: f32| {
        x.clone().mask_where(
            x.clone().lower_equal_elem(0.0),
            (x.clamp_max(0.0).exp() - 1.0) * alpha,
        )
    };
    match kind {
        Activation::Tanh => x.tanh(),
        Activation::Relu => activation::relu(x),
        Activation::LeakyRelu => x
            .clone()
            .mask_where(x.clone().lower_equal_elem(0.0), x * 0.01),
        Activation::Elu => elu(x, 1.0),
        Activation::Selu => elu(x, 1.673_263_2) * 1.050_701,
        Activation::None => x,
    }
}

fn to_dense_values(matrix: &BatchMatrix, width: usize, value: impl Fn(f32) -> f32) -> Vec<f32> {
    let mut dense = vec![0.0; matrix.user_count() * width];
    for (user, row, weight) in matrix.by_user.entries() {
        dense[user * width + row.index()] = value(weight);
    }
    dense
}

/// The loss of the `output` for all items.
fn compute_loss(output: Tensor<2>, batch: &Batch, loss: Loss) -> Tensor<1> {
    let device = output.device();
    let user_count = batch.users.len();
    let to_tensor = |matrix, value: fn(f32) -> f32| {
        upload_matrix(
            to_dense_values(matrix, ITEM_COUNT, value),
            [user_count, ITEM_COUNT],
            &device,
        )
    };
    let Loss::Ranking(loss) = loss else {
        let rated = to_tensor(&batch.target, |_| 1.0);
        let errors = output - to_tensor(&batch.target, |rating| rating);
        return (errors.powi_scalar(2) * rated.clone()).sum() / rated.sum();
    };
    let item_indices = upload_indices(batch.target.rows(), &device);
    let z = output.select(1, item_indices.clone())
        + upload_matrix(batch.shift.clone(), [1, batch.shift.len()], &device);
    let y = to_tensor(&batch.target, |weight| weight).select(1, item_indices.clone());
    let loss_mask = match &batch.masked {
        Some(masked) => y.ones_like() - to_tensor(masked, |_| 1.0).select(1, item_indices),
        None => y.ones_like(),
    };
    let losses = match loss {
        RankingLoss::Squared { confidence } => {
            (z - y.clone()).powi_scalar(2) * (y * confidence + 1.0)
        }
        RankingLoss::Multinomial => {
            y * ((z.clone().exp() * loss_mask.clone()).sum_dim(1).log() - z)
        }
        _ => (z.clone().exp() + 1.0).log() - y * z,
    };
    (losses * loss_mask).sum() / user_count as f32
}

impl Oracle<'_> {
    fn apply_dropout(&self, x: Tensor<2>, layer: usize) -> Tensor<2> {
        let network = self.case.recipe().network;
        let is_latent = layer + 1 == network.hidden.len();
        let keep_probability = (1.0 - network.layer_dropout)
            * if is_latent {
                1.0 - network.code_dropout
            } else {
                1.0
            };
        let key = StepKey {
            seed: self.case.config.seed,
            number: self.step_count,
        };
        match (Dropout {
            keep_probability,
            stream: layer,
        })
        .create_mask(key, x.dims())
        {
            Some(mask) => upload_matrix(mask, x.dims(), &x.device()) * x,
            None => x,
        }
    }

    fn forward(&self, mut x: Tensor<2>, get_parameter: impl Fn(String) -> Tensor<2>) -> Tensor<2> {
        let recipe = self.case.recipe();
        let network = recipe.network;
        let mut skip_inputs = Vec::new();
        for layer in 0..network.hidden.len() {
            if network.residual && layer > 0 {
                skip_inputs.push(x.clone());
                x = x.clone() / (x.powi_scalar(2).mean_dim(1) + RMS_EPSILON).sqrt();
            }
            x = x.matmul(get_parameter(format!("encoder.{layer}.weight")))
                + get_parameter(format!("encoder.{layer}.bias"));
            if !network.residual || layer > 0 {
                x = apply_activation(x, network.activation);
            }
            x = self.apply_dropout(x, layer);
        }
        let decoder_prefix = if network.tied { "encoder" } else { "decoder" };
        for layer in (0..network.hidden.len()).rev() {
            x = x.matmul(get_parameter(format!("{decoder_prefix}.{layer}.weight")).transpose())
                + get_parameter(format!("decoder.{layer}.bias")).reshape([1, -1]);
            x = match (skip_inputs.pop(), recipe.loss) {
                (Some(skip_input), _) => x + skip_input,
                _ if layer > 0 => apply_activation(x, network.activation),
                (None, Loss::Masked(activation)) => apply_activation(x, activation),
                (None, Loss::Ranking(_)) => x,
            };
        }
        x
    }

    /// One optimiser step. Without a batch, `input` is refed. Returns the loss and the output.
    fn train_step(&mut self, input: Vec<f32>, batch: Option<&Batch>) -> (f32, Vec<f32>) {
        let recipe = self.case.recipe();
        let device = burn::tensor::Device::flex().autodiff();
        let parameter_specs = self.case.build_spec().parameter_specs.0;
        let create_leaf = |(spec, values): (&ParameterSpec, &Vec<f32>)| {
            upload_matrix(values.clone(), spec.shape, &device).require_grad()
        };
        let leaves: Vec<_> = parameter_specs
            .iter()
            .zip(&self.weights)
            .map(create_leaf)
            .collect();
        let get_parameter = |name: String| {
            leaves[parameter_specs
                .iter()
                .position(|matrix| matrix.name == name)
                .unwrap()]
            .clone()
        };
        self.step_count += 1;

        let width = recipe.network.count_input_rows(ITEM_COUNT);
        let input = upload_matrix(input.clone(), [input.len() / width, width], &device);
        let output = self.forward(input.clone(), get_parameter);
        let loss = match batch {
            Some(batch) => compute_loss(output.clone(), batch, recipe.loss),
            None => (output.clone() - input).powi_scalar(2).mean(),
        };
        let gradients = loss.clone().backward();
        for (
            parameter_index,
            ParameterSpec {
                name,
                shape: [_, width],
                ..
            },
        ) in parameter_specs.iter().enumerate()
        {
            let updated_rows = match (
                name.as_str(),
                batch.filter(|_| recipe.training.update == Update::Rows),
            ) {
                ("encoder.0.weight", Some(batch)) => Some(batch.input.rows()),
                ("decoder.0.weight" | "decoder.0.bias", Some(batch)) => Some(batch.target.rows()),
                _ => None,
            };
            let rate = recipe.training.rate
                * if name.contains(".0.") {
                    1.0
                } else {
                    recipe.training.inner_rate
                };
            let gradient = pollster::block_on(read_tensor(
                leaves[parameter_index].grad(&gradients).unwrap(),
            ))
            .unwrap();
            for (element_index, gradient) in gradient.into_iter().enumerate() {
                if updated_rows
                    .is_none_or(|rows| rows.contains(&EmbeddingRow((element_index / width) as u32)))
                {
                    self.apply_optimizer(
                        parameter_index,
                        element_index,
                        gradient,
                        rate,
                        name.ends_with("weight"),
                    );
                }
            }
        }
        (
            loss.into_scalar(),
            pollster::block_on(read_tensor(output)).unwrap(),
        )
    }

    /// PyTorch's Adam and SGD.
    fn apply_optimizer(
        &mut self,
        parameter_index: usize,
        element_index: usize,
        mut gradient: f32,
        rate: f32,
        has_decay: bool,
    ) {
        let training = self.case.recipe().training;
        let weight = &mut self.weights[parameter_index][element_index];
        let [m, v] = &mut self.moments[parameter_index][element_index];
        if has_decay {
            gradient += training.l2 * *weight;
            *weight *= 1.0 - rate * training.decay;
        }
        let beta1 = training.momentum;
        if training.optimizer == Optimizer::Sgd {
            *m = beta1 * *m + gradient;
            *weight -= rate * *m;
            return;
        }
        let beta2 = training.beta2;
        *m = beta1 * *m + (1.0 - beta1) * gradient;
        *v = beta2 * *v + (1.0 - beta2) * gradient * gradient;
        let correct_bias =
            |moment: f32, beta: f32| moment / (1.0 - beta.powi(self.step_count as i32));
        *weight -= rate * correct_bias(*m, beta1) / (correct_bias(*v, beta2).sqrt() + 1e-8);
    }

    pub(super) fn train(case: &TestCase) -> (Vec<f32>, Weights) {
        let moments = case
            .initial_weights
            .iter()
            .map(|values| vec![[0.0; 2]; values.len()])
            .collect();
        let mut oracle = Oracle {
            case,
            weights: case.initial_weights.clone(),
            moments,
            step_count: 0,
        };
        let mut losses = Vec::new();
        for batch in &case.batches {
            let input = to_dense_values(
                &batch.input,
                case.recipe().network.count_input_rows(ITEM_COUNT),
                |value| value,
            );
            let (loss, output) = oracle.train_step(input, Some(batch));
            if case.uses_refeeding() {
                oracle.train_step(output, None);
            }
            losses.push(loss);
        }
        (losses, oracle.weights)
    }
}
