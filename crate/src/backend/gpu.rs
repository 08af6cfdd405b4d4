//! The back end for wgpu and CUDA. It converts each operation's arguments for the kernels in
//! `shaders/`.

use burn::tensor::Tensor;
use cinecoder_shaders::{self as shaders, RecordedStep, design};
use rayon::prelude::*;

use super::parameter::ADAM_EPSILON;
use super::rank::ScoredItems;
use super::transfer::PendingResult;
use super::transfer::{read_tensor, to_device_error};
use super::{
    Backend, Design, EXCLUDED, EagerReason, FusedLoss, FusedStep, FusedStepInput, OptimizerStep,
    Parameter, PendingTopK, RMS_EPSILON, RankRequest, Recording, StepTotals, reference,
    to_kernel_activation, to_kernel_dropout,
};
use crate::batch::{Sampler, SparseRows};
use crate::config::{Autoencoder, Input, Loss};
use crate::data::{DAMPING, EmbeddingRow, Index, Item};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Gpu;

fn to_kernel_rows(rows: &SparseRows<impl Index>) -> shaders::Lists<'_> {
    shaders::Lists {
        starts: &rows.starts,
        indices: bytemuck::cast_slice(&rows.indices),
    }
}

impl Backend for Gpu {
    fn encode_input(&self, embeddings: &Tensor<2>, input: &SparseRows<EmbeddingRow>) -> Tensor<2> {
        shaders::sum_rows(embeddings, to_kernel_rows(input), &input.values)
    }

    fn compute_logits(
        &self,
        latent: &Tensor<2>,
        embeddings: &Tensor<2>,
        bias: &Tensor<2>,
        pairs: &SparseRows<EmbeddingRow>,
    ) -> Tensor<1> {
        shaders::logits(latent, embeddings, bias, to_kernel_rows(pairs))
    }

    fn rank<'a>(&self, latent: Tensor<2>, request: RankRequest<'a>) -> PendingTopK<'a> {
        // The only adjustment that the shader supports is excluding an item.
        let adjustments = &request.adjustments.values;
        if adjustments.iter().all(|&adjustment| adjustment == EXCLUDED) {
            Box::pin(rank_on_device(latent, request))
        } else {
            Box::pin(reference::rank_items(latent, request))
        }
    }

    fn record_step(
        &self,
        design: Design,
        parameters: &mut [Parameter],
        recipe: Autoencoder,
        sampler: &Sampler,
    ) -> Result<Recording> {
        let step = OptimizerStep::new(recipe.training, 1, 0.0);
        let Some(recipe) = to_kernel_recipe(recipe, step, sampler) else {
            return Ok(Err(EagerReason::Loss));
        };
        #[cfg(test)]
        let recipe = KERNEL_FAULT.get()(recipe);
        let borrowed_parameters = parameters.iter_mut().map(|parameter| {
            let moments = parameter.take_moments(&step);
            shaders::Parameter {
                weights: &mut parameter.weights,
                moments: parameter.moments.insert(moments),
            }
        });
        let recorded = RecordedStep::new(
            design,
            recipe,
            to_kernel_data(sampler),
            borrowed_parameters.collect(),
        )
        .map_err(Error::device)?;
        let step = recorded.map(|recorded| Box::new(GpuFusedStep { recorded, steps: 0 }) as _);
        Ok(step.ok_or(EagerReason::Size))
    }
}

#[cfg(test)]
thread_local! {
    /// Changes what this thread's kernels compute, so that a test can make them wrong.
    pub(crate) static KERNEL_FAULT: std::cell::Cell<fn(design::Recipe) -> design::Recipe> = const { std::cell::Cell::new(|recipe| recipe) };
}

/// Ranks on the device, so that only K items per user are read back.
async fn rank_on_device(latent: Tensor<2>, request: RankRequest<'_>) -> Result<Vec<ScoredItems>> {
    let mut results = Vec::new();
    for (first_user, scores) in request.score_blocks(latent) {
        let mut excluded = SparseRows::default();
        for user in first_user..first_user + scores.dims()[0] {
            let (items, _) = request.adjustments.get_row(user);
            excluded.push(items.iter().map(|&item| (item, 0.0)));
        }
        let top_k = read_tensor(shaders::top(scores, to_kernel_rows(&excluded), request.k)).await?;
        results.extend(top_k.chunks(2 * request.k).map(|pairs| {
            let valid_pairs = pairs.chunks(2).filter(|pair| pair[1] > design::NEVER / 2.0);
            valid_pairs
                .map(|pair| (Item(pair[0] as u32), pair[1]))
                .collect()
        }));
    }
    Ok(results)
}

/// Returns `None` if the loss has no fused kernel.
fn to_kernel_recipe(
    recipe: Autoencoder,
    step: OptimizerStep,
    sampler: &Sampler,
) -> Option<design::Recipe> {
    let (loss, confidence) = match recipe.loss {
        Loss::Masked(activation) => (design::Loss::Rated(to_kernel_activation(activation)), 0.0),
        Loss::Ranking(loss) => match FusedLoss::from_loss(loss)? {
            (FusedLoss::Logistic, _) => (design::Loss::Logistic, 0.0),
            (FusedLoss::Multinomial, _) => (design::Loss::Multinomial, 0.0),
            (FusedLoss::Squared, confidence) => (design::Loss::Squared, confidence),
        },
    };
    Some(design::Recipe {
        batch: recipe
            .training
            .batch
            .min(sampler.train_matrix().user_count()),
        group: sampler.max_group_size(),
        samples: !sampler.scores_all_items(),
        input: match recipe.network.input {
            Input::Unit => design::Input::Unit,
            Input::Raw => design::Input::Raw,
            Input::Residual => design::Input::Residual,
        },
        input_dropout: to_kernel_dropout(recipe.network.input_dropout),
        wants_hidden: sampler.encoding().targets_hidden_only(),
        masks_shown: sampler.encoding().masks_visible_items(),
        loss,
        confidence,
        damping: DAMPING,
        least_square: RMS_EPSILON,
        adam: step.adam,
        is_dense: step.dense,
    })
}

fn to_kernel_data(sampler: &Sampler) -> shaders::Data {
    let encoding = sampler.encoding();
    let train = sampler.train_matrix();
    let encode_entry = |(&item, &value): (&Item, &f32)| {
        let input_weight = encoding.compute_input_weight(value) - encoding.item_offset(item);
        [item.0, input_weight.to_bits()]
    };
    shaders::Data {
        lengths: train.rows().map(|row| row.len()).collect(),
        cells: train
            .items
            .par_iter()
            .zip(&train.values)
            .map(encode_entry)
            .collect(),
        shifts: sampler.shifts().to_vec(),
    }
}

#[derive(Debug)]
struct GpuFusedStep {
    recorded: RecordedStep,
    /// The number of steps since the last `read_totals`.
    steps: usize,
}

impl FusedStep for GpuFusedStep {
    fn step(&mut self, input: FusedStepInput) -> Result<()> {
        let indices = input.hand;
        let starts = &indices.train.starts;
        let entry_range = |&user: &u32| starts[user as usize]..starts[user as usize + 1];
        let mut others: Vec<_> = indices.group.iter().map(entry_range).collect();
        let members = others.drain(indices.batch_range).collect();
        let steps = [
            input.step,
            input.step.to_bias_step(),
            input.inner_step,
            input.inner_step.to_bias_step(),
        ];
        self.steps += 1;
        let order = design::Order {
            members,
            others,
            input_draw: indices.random_key.0,
            layer_draw: input.layer_draw.0,
            steps: steps.map(|step| {
                [
                    step.rate,
                    step.second_moment_scale,
                    step.beta1,
                    step.beta2,
                    step.l2,
                    step.decay_factor,
                    ADAM_EPSILON,
                ]
            }),
        };
        self.recorded.step(order).map_err(to_device_error)
    }

    fn submit(&self) -> Result<()> {
        self.recorded.submit().map_err(to_device_error)
    }

    fn read_totals(&mut self) -> PendingResult<'_, StepTotals> {
        Box::pin(async move {
            let mut totals = StepTotals {
                steps: std::mem::take(&mut self.steps),
                ..StepTotals::default()
            };
            if totals.steps > 0 {
                let device_totals = self.recorded.take_tallies().map_err(to_device_error)?;
                for &[loss, columns] in read_tensor(device_totals).await?.as_chunks().0 {
                    totals.loss += f64::from(loss);
                    totals.columns += f64::from(columns);
                }
            }
            Ok(totals)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::{read_tensor, upload_matrix};
    use crate::{Device, DeviceChoice, ResourceEstimate};

    #[test]
    fn browser_matmul_matches_reference_for_any_shape() {
        let device =
            pollster::block_on(Device::open(DeviceChoice::Gpu, ResourceEstimate::default()))
                .unwrap()
                .burn;
        let mut rng = fastrand::Rng::with_seed(1);
        for [m, k, n] in [[1, 1, 1], [4, 3, 8], [5, 17, 7], [130, 9, 67]] {
            let [a, b] = [m * k, n * k].map(|count| {
                (0..count)
                    .map(|_| f32::from(rng.i8(-9..=9)))
                    .collect::<Vec<_>>()
            });
            let actual = cinecoder_shaders::product(
                &upload_matrix(a.clone(), [m, k], &device),
                &upload_matrix(b.clone(), [n, k], &device).transpose(),
            );
            let expected: Vec<f32> = a
                .chunks(k)
                .flat_map(|a| {
                    b.chunks(k)
                        .map(move |b| a.iter().zip(b).map(|(a, b)| a * b).sum())
                })
                .collect();
            assert_eq!(pollster::block_on(read_tensor(actual)).unwrap(), expected);
        }
    }
}
