//! The CPU kernels: multithreaded, tiled to stay in cache, with SIMD selected at run time.
//!
//! Work is split into one fixed partition per thread and summed in a fixed order, so the same seed
//! and thread count give bit-identical weights.

mod encode;
mod host;
mod losses;
mod math;
mod matmul;
mod rank;
mod reconstruct;
mod update;

use burn::tensor::Tensor;
pub(crate) use host::HostTensor;
pub(super) use matmul::MatmulBenchmark;
pub(crate) use matmul::MatmulPrecision;

use super::{
    ActivationOutput, Backend, Decoder, Gradient, Objective, OptimizerStep, Parameter, PendingTopK,
    RankRequest, Reconstruction,
};
use crate::batch::SparseRows;
use crate::config::Activation;
use crate::data::EmbeddingRow;

#[derive(Debug)]
pub(super) struct Cpu;

impl Backend for Cpu {
    fn encode_input(&self, embeddings: &Tensor<2>, input: &SparseRows<EmbeddingRow>) -> Tensor<2> {
        encode::encode_input(embeddings, input)
    }

    fn apply_activation(
        &self,
        sums: Tensor<2>,
        bias: &Tensor<2>,
        activation: Activation,
        mask: Option<Vec<f32>>,
    ) -> ActivationOutput {
        encode::apply_activation(&sums, bias, activation, mask)
    }

    fn reconstruct_targets(
        &self,
        latent: &Tensor<2>,
        decoder: &mut Decoder,
        objective: Objective,
        step: OptimizerStep,
    ) -> Option<Reconstruction> {
        reconstruct::reconstruct_targets(latent, decoder, objective, step)
    }

    fn update_parameter(&self, parameter: &mut Parameter, gradient: Gradient, step: OptimizerStep) {
        update::update_parameter(parameter, gradient, step);
    }

    fn flush_updates(&self, parameter: &mut Parameter, rows: Option<&[EmbeddingRow]>) {
        update::flush_updates(parameter, rows);
    }

    fn compute_logits(
        &self,
        latent: &Tensor<2>,
        embeddings: &Tensor<2>,
        bias: &Tensor<2>,
        pairs: &SparseRows<EmbeddingRow>,
    ) -> Tensor<1> {
        encode::compute_logits(latent, embeddings, bias, pairs)
    }

    fn rank<'a>(&self, latent: Tensor<2>, request: RankRequest<'a>) -> PendingTopK<'a> {
        Box::pin(std::future::ready(Ok(rank::rank_items(&latent, request))))
    }

    fn is_on_host(&self) -> bool {
        true
    }
}
