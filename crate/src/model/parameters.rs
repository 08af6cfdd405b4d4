//! A network's named parameters, and their initialization.

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

use crate::backend::{Parameter, upload_matrix};
use crate::random::RandomStream;

/// The index of one of a network's parameters. Two layers with the same id are tied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ParameterId(pub(super) usize);

/// How a parameter is initialized.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Initializer {
    Zeros,
    /// Xavier-uniform, from the random stream with this index.
    Xavier(usize),
}

/// A parameter's role, which determines how the optimiser updates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// An embedding matrix, with rows for the items.
    Embedding,
    /// The bias of an embedding layer.
    EmbeddingBias,
    /// The weights of an inner layer.
    Inner,
    InnerBias,
}

/// A parameter's name, shape and role, as listed in the model file.
#[derive(Clone, Debug)]
pub(crate) struct ParameterSpec {
    pub(crate) name: String,
    pub(crate) shape: [usize; 2],
    pub(crate) role: Role,
    initializer: Initializer,
}

impl ParameterSpec {
    pub(crate) fn create_initial_values(&self, seed: u64) -> Vec<f32> {
        let [rows, width] = self.shape;
        let mut values = vec![0.0; rows * width];
        if let Initializer::Xavier(stream) = self.initializer {
            let bound = (6.0 / (rows + width) as f32).sqrt();
            let chunks = values.par_chunks_mut(1 << 16).enumerate();
            chunks.for_each(|(chunk_index, values)| {
                let mut rng = RandomStream::Weights
                    .create_rng(seed, (stream as u64) << 32 | chunk_index as u64);
                values.fill_with(|| (2.0 * rng.f32() - 1.0) * bound);
            });
        }
        values
    }
}

/// The parameters that a network's layers have declared.
#[derive(Clone, Debug, Default)]
pub(crate) struct ParameterSpecs(pub(crate) Vec<ParameterSpec>);

impl ParameterSpecs {
    pub(super) fn add_parameter(
        &mut self,
        name: String,
        shape: [usize; 2],
        role: Role,
        initializer: Initializer,
    ) -> ParameterId {
        self.0.push(ParameterSpec {
            name,
            shape,
            role,
            initializer,
        });
        ParameterId(self.0.len() - 1)
    }
}

/// A network's matrices on the host, in the order of their [`ParameterSpecs`].
pub(crate) type Weights = Vec<Vec<f32>>;

/// A network's matrices on a device, in the order of their [`ParameterSpecs`].
#[derive(Debug)]
pub(crate) struct Parameters(pub(crate) Vec<Parameter>);

impl Parameters {
    pub(super) fn new(parameter_specs: &ParameterSpecs, weights: Weights, device: &Device) -> Self {
        let create_parameter = |(spec, values): (&ParameterSpec, _)| {
            Parameter::new(upload_matrix(values, spec.shape, device))
        };
        Self(
            parameter_specs
                .0
                .iter()
                .zip(weights)
                .map(create_parameter)
                .collect(),
        )
    }

    pub(super) fn weights(&self, id: ParameterId) -> &Tensor<2> {
        &self.0[id.0].weights
    }

    pub(super) fn get_mut(&mut self, id: ParameterId) -> &mut Parameter {
        &mut self.0[id.0]
    }
}

pub(crate) fn is_all_finite(values: &[f32]) -> bool {
    // Without a branch for each value, the loop vectorises.
    let is_chunk_finite = |values: &[f32]| {
        values
            .iter()
            .fold(true, |all, value| all & value.is_finite())
    };
    values.par_chunks(1 << 16).all(is_chunk_finite)
}
