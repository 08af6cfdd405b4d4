//! Groups layers into blocks, each of which a GPU computes in one kernel launch.
//!
//! Each method returns `None` if the layer does not fit a [`Block`] at that position. The network
//! then runs unfused, one layer at a time.

use super::dropout::Dropout;
use super::parameters::{ParameterId, ParameterSpecs};
use crate::backend::{Block, BlockWeights, to_kernel_activation, to_kernel_dropout};
use crate::config::Activation;

pub(super) struct FusionBuilder<'a> {
    parameter_specs: &'a ParameterSpecs,
    blocks: Vec<Block>,
    /// The layers collected for the next block.
    has_norm: bool,
    weights: Option<BlockWeights>,
}

impl<'a> FusionBuilder<'a> {
    pub(super) fn new(parameter_specs: &'a ParameterSpecs) -> Self {
        Self {
            parameter_specs,
            blocks: Vec::new(),
            has_norm: false,
            weights: None,
        }
    }

    fn is_between_blocks(&self) -> bool {
        !self.has_norm && self.weights.is_none() && !self.blocks.is_empty()
    }

    pub(super) fn push_norm(&mut self) -> Option<()> {
        self.is_between_blocks().then(|| self.has_norm = true)
    }

    pub(super) fn push_matmul(&mut self, weights: ParameterId, is_transposed: bool) -> Option<()> {
        let weights = BlockWeights {
            parameter: weights.0,
            is_transposed,
        };
        self.weights.replace(weights).is_none().then_some(())
    }

    /// Appends the bias, activation and dropout, which end a block.
    pub(super) fn push_activation(
        &mut self,
        bias: ParameterId,
        activation: Activation,
        dropout: Dropout,
    ) -> Option<()> {
        let is_fusable = self.weights.is_none() == self.blocks.is_empty();
        let [_, outputs] = self.parameter_specs.0[bias.0].shape;
        self.blocks.push(Block {
            normalises: std::mem::take(&mut self.has_norm),
            weights: self.weights.take(),
            bias: bias.0,
            outputs,
            activation: to_kernel_activation(activation),
            dropout: to_kernel_dropout(1.0 - dropout.keep_probability),
            stream: dropout.stream,
            adds: None,
        });
        is_fusable.then_some(())
    }

    /// Appends a skip connection that adds the current output to that of the blocks which `inner`
    /// appends.
    pub(super) fn push_residual(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let skip_source = self.is_between_blocks().then(|| self.blocks.len() - 1)?;
        inner(self)?;
        let is_source_unused = self
            .blocks
            .iter()
            .all(|block| block.adds != Some(skip_source));
        let is_fusable =
            is_source_unused && self.is_between_blocks() && self.blocks.len() > skip_source + 1;
        let last = self.blocks.last_mut()?;
        (last.adds.replace(skip_source).is_none() && is_fusable).then_some(())
    }

    pub(super) fn finish(self) -> Option<Vec<Block>> {
        self.is_between_blocks().then_some(self.blocks)
    }
}
