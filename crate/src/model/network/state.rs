//! Initializing, reading and replacing a network's weights.

use burn::tensor::{Device, Tensor};

use super::Network;
use crate::backend::{self, EagerReason, HostTensor, Recording, read_tensor, upload_matrix};
use crate::batch::Sampler;
use crate::config::{Architecture, Autoencoder, Input, Loss};
use crate::data::{Item, ItemStatistics};
use crate::model::parameters::{Parameters, Role, Weights, is_all_finite};
use crate::model::spec::NetworkSpec;
use crate::{Error, Result};

impl Network {
    pub(crate) fn new(spec: NetworkSpec, weights: Weights, device: &Device) -> Self {
        Self {
            backend: backend::select_backend(device),
            parameters: Parameters::new(&spec.parameter_specs, weights, device),
            spec,
            products: None,
        }
    }

    /// An untrained network: Xavier-uniform weights, and biases of zero or of the items' priors.
    pub(crate) fn initialize(
        recipe: Autoencoder,
        item_statistics: &ItemStatistics,
        user_count: usize,
        seed: u64,
        device: &Device,
    ) -> Self {
        let spec = NetworkSpec::new(recipe.network, item_statistics.user_counts().len());
        let parameter_specs = spec.parameter_specs.0.iter();
        let mut weights: Weights = parameter_specs
            .map(|matrix| matrix.create_initial_values(seed))
            .collect();
        weights[spec.item_bias.0] = Self::compute_prior_biases(recipe, item_statistics, user_count);
        Self::new(spec, weights, device)
    }

    /// Each item's initial bias from its popularity or mean rating, or zero unless `prior` is set.
    /// Starting from zero, a rare item that few steps update would outrank all items whose biases
    /// have decreased.
    pub(crate) fn compute_prior_biases(
        recipe: Autoencoder,
        item_statistics: &ItemStatistics,
        user_count: usize,
    ) -> Vec<f32> {
        let prior = |item: Item| {
            let fraction = item_statistics.count(item).max(1) as f32 / user_count.max(1) as f32;
            match recipe.loss {
                _ if !recipe.network.prior => 0.0,
                Loss::Ranking(loss) if loss.is_logarithmic() => fraction.ln(),
                Loss::Ranking(_) => fraction,
                Loss::Masked(_) if recipe.network.input == Input::Residual => 0.0,
                Loss::Masked(_) => item_statistics.item_mean(item),
            }
        };
        Item::all(item_statistics.user_counts().len())
            .map(prior)
            .collect()
    }

    pub(crate) fn device(&self) -> Device {
        self.item_bias().device()
    }

    /// Records a fused step for the batches of `sampler`, if the back end and the layers support
    /// one.
    pub(crate) fn record_step(
        &mut self,
        recipe: Autoencoder,
        sampler: &Sampler,
    ) -> Result<Recording> {
        match self.spec.build_fused_design() {
            Some(design) => {
                self.backend
                    .record_step(design, &mut self.parameters.0, recipe, sampler)
            }
            None => Ok(Err(EagerReason::Layer)),
        }
    }

    /// Moves this network from the CPU to `device`, with the optimiser state `moments`. The moments
    /// of a parameter that has not been updated are empty.
    pub(crate) fn into_device(mut self, device: &Device, moments: Weights) -> Self {
        self.backend = backend::select_backend(device);
        for (parameter, values) in self.parameters.0.iter_mut().zip(moments) {
            let shape @ [rows, _] = parameter.weights.dims();
            let width = values.len() / rows;
            if !self.backend.is_on_host() {
                let weights = HostTensor::from_tensor(&parameter.weights)
                    .values()
                    .to_vec();
                parameter.weights = upload_matrix(weights, shape, device);
            }
            parameter.moments = (width > 0).then(|| upload_matrix(values, [rows, width], device));
        }
        self
    }

    /// A copy of the optimiser's moments.
    pub(crate) async fn read_moments(&self) -> Result<Weights> {
        let mut all_moments = Vec::new();
        for parameter in &self.parameters.0 {
            all_moments.push(match &parameter.moments {
                Some(moments) => read_tensor(moments.clone()).await?,
                None => Vec::new(),
            });
        }
        Ok(all_moments)
    }

    /// Applies all deferred updates. Must be called between training steps and a read of the
    /// weights.
    pub(crate) fn flush(&mut self) {
        for parameter in &mut self.parameters.0 {
            self.backend.flush_updates(parameter, None);
        }
    }

    /// Frees the optimiser's moments and checks that the weights are finite. The network must be on
    /// the CPU.
    pub(crate) fn end_training(&mut self) -> Result<()> {
        self.flush();
        for parameter in &mut self.parameters.0 {
            parameter.moments = None;
            if !is_all_finite(HostTensor::from_tensor(&parameter.weights).values()) {
                return Err(Error::diverged());
            }
        }
        Ok(())
    }

    /// A copy of the weights, or an error if any is not finite.
    pub(crate) async fn read(&self) -> Result<Weights> {
        let mut weights = Vec::new();
        for parameter in &self.parameters.0 {
            weights.push(read_tensor(parameter.weights.clone()).await?);
        }
        let is_finite = weights.iter().all(|values| is_all_finite(values));
        if is_finite {
            Ok(weights)
        } else {
            Err(Error::diverged())
        }
    }

    /// Replaces the weights, and keeps the optimiser's moments.
    pub(crate) fn write(&mut self, weights: Weights) {
        self.flush();
        let device = self.device();
        for (parameter, values) in self.parameters.0.iter_mut().zip(weights) {
            parameter.weights = upload_matrix(values, parameter.weights.dims(), &device);
        }
    }

    /// A copy of the network on the CPU, with these weights.
    pub(crate) fn with_weights(&self, network: &Architecture, weights: Weights) -> Self {
        let [item_count, _] = self.item_bias().dims();
        Self::new(
            NetworkSpec::new(network, item_count),
            weights,
            &Device::flex(),
        )
    }

    /// Adds `offsets` to the items' biases.
    pub(crate) fn shift_item_bias(&mut self, offsets: Vec<f32>) {
        self.flush();
        let offsets = upload_matrix(offsets, self.item_bias().dims(), &self.device());
        let bias = self.parameters.get_mut(self.spec.item_bias);
        bias.weights = bias.weights.clone() + offsets;
    }

    /// The index of each parameter that has rows for the items, with its number of rows per item.
    pub(crate) fn list_item_matrices(&self) -> Vec<(usize, usize)> {
        let [item_count, _] = self.item_bias().dims();
        let parameter_specs = self.spec.parameter_specs.0.iter().enumerate();
        let item_matrices = parameter_specs.filter(|&(index, matrix)| {
            matrix.role == Role::Embedding || index == self.spec.item_bias.0
        });
        item_matrices
            .map(|(index, matrix)| (index, matrix.shape[0] / item_count))
            .collect()
    }

    /// A tensor's values in host memory. On the CPU, no copy is made.
    pub(crate) async fn read_to_host(&self, tensor: &Tensor<2>) -> Result<HostTensor> {
        if self.backend.is_on_host() {
            return Ok(HostTensor::from_tensor(tensor));
        }
        let values = read_tensor(tensor.clone()).await?;
        Ok(HostTensor::from_tensor(&upload_matrix(
            values,
            tensor.dims(),
            &Device::flex(),
        )))
    }
}
