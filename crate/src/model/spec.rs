//! Builds the layers of an [`Architecture`], and declares their parameters.
//!
//! Layers are numbered from the outside in: 0 is the two embedding matrices, and the last outputs
//! the latent vector.

use super::dropout::Dropout;
use super::fusion::FusionBuilder;
use super::layers::{
    BiasActivation, Layer, Linear, Residual, RmsNorm, Sequential, TransposedLinear,
};
use super::parameters::{Initializer, ParameterId, ParameterSpecs, Role};
use crate::backend::{Design, Tables};
use crate::config::{Activation, Architecture};

/// A network without its weights.
#[derive(Debug)]
pub(crate) struct NetworkSpec {
    pub(crate) parameter_specs: ParameterSpecs,
    /// `E`, with a row for each input.
    pub(super) encoder: ParameterId,
    /// The layers between the two embedding matrices.
    pub(super) hidden: Sequential,
    /// `D`, with a row for each item. If the network is tied, it is `E`.
    pub(super) decoder: ParameterId,
    /// `c`, as `[items, 1]`.
    pub(super) item_bias: ParameterId,
}

impl NetworkSpec {
    pub(crate) fn new(network: &Architecture, item_count: usize) -> Self {
        let mut builder = SpecBuilder {
            network,
            parameter_specs: ParameterSpecs::default(),
        };
        let width = network.hidden[0];
        let encoder = builder.add_encoder_weights(0, [network.count_input_rows(item_count), width]);
        let decoder = builder.add_decoder_weights(0, [item_count, width], encoder);
        let item_bias = builder.add_bias("decoder", 0, [item_count, 1]);
        // The residual path starts as the sum of the history's embeddings, with no activation.
        let first_activation = if network.residual {
            Activation::None
        } else {
            network.activation
        };
        let mut hidden = vec![builder.build_encoder_activation(0, first_activation)];
        hidden.extend(builder.build_inner_layers(1));
        Self {
            parameter_specs: builder.parameter_specs,
            encoder,
            hidden: Sequential(hidden),
            decoder,
            item_bias,
        }
    }

    /// The network in fused blocks, if all of its layers can be fused.
    pub(super) fn build_fused_design(&self) -> Option<Design> {
        let mut fusion = FusionBuilder::new(&self.parameter_specs);
        self.hidden.fuse(&mut fusion)?;
        Some(Design {
            blocks: fusion.finish()?,
            tables: Tables {
                encoder: self.encoder.0,
                decoder: self.decoder.0,
                item_bias: self.item_bias.0,
            },
        })
    }
}

struct SpecBuilder<'a> {
    network: &'a Architecture,
    parameter_specs: ParameterSpecs,
}

impl SpecBuilder<'_> {
    /// The encoder half of `layer`, all the layers inside it, and its decoder half.
    fn build_inner_layers(&mut self, layer: usize) -> Vec<Box<dyn Layer>> {
        let network = self.network;
        let Some(&inner_width) = network.hidden.get(layer) else {
            return Vec::new();
        };
        let outer_width = network.hidden[layer - 1];
        let encoder_weights = self.add_encoder_weights(layer, [outer_width, inner_width]);
        let decoder_weights =
            self.add_decoder_weights(layer, [outer_width, inner_width], encoder_weights);

        let mut layers: Vec<Box<dyn Layer>> = vec![Box::new(Linear(encoder_weights))];
        layers.push(self.build_encoder_activation(layer, network.activation));
        layers.extend(self.build_inner_layers(layer + 1));
        layers.push(Box::new(TransposedLinear(decoder_weights)));
        layers.push(Box::new(BiasActivation {
            bias: self.add_bias("decoder", layer, [1, outer_width]),
            activation: if network.residual {
                Activation::None
            } else {
                network.activation
            },
            dropout: Dropout::NONE,
        }));
        if !network.residual {
            return layers;
        }
        // h = u + (activation(norm(u) W + b) Wᵀ + b′)
        layers.insert(0, Box::new(RmsNorm));
        vec![Box::new(Residual(Sequential(layers)))]
    }

    fn build_encoder_activation(&mut self, layer: usize, activation: Activation) -> Box<dyn Layer> {
        let mut keep_probability = 1.0 - self.network.layer_dropout;
        if layer + 1 == self.network.hidden.len() {
            keep_probability *= 1.0 - self.network.code_dropout;
        }
        Box::new(BiasActivation {
            bias: self.add_bias("encoder", layer, [1, self.network.hidden[layer]]),
            activation,
            dropout: Dropout {
                keep_probability,
                stream: layer,
            },
        })
    }

    fn add_encoder_weights(&mut self, layer: usize, shape: [usize; 2]) -> ParameterId {
        self.add_weights("encoder", layer, shape, Initializer::Xavier(layer))
    }

    fn add_decoder_weights(
        &mut self,
        layer: usize,
        shape: [usize; 2],
        tied_weights: ParameterId,
    ) -> ParameterId {
        if self.network.tied {
            return tied_weights;
        }
        let layer_index = 2 * self.network.hidden.len() - 1 - layer;
        // A residual branch is initialized to output zero.
        let is_residual_branch = self.network.residual && layer > 0;
        let initializer = if is_residual_branch {
            Initializer::Zeros
        } else {
            Initializer::Xavier(layer_index)
        };
        self.add_weights("decoder", layer, shape, initializer)
    }

    fn add_weights(
        &mut self,
        side: &str,
        layer: usize,
        shape: [usize; 2],
        initializer: Initializer,
    ) -> ParameterId {
        let role = if layer == 0 {
            Role::Embedding
        } else {
            Role::Inner
        };
        self.parameter_specs.add_parameter(
            format!("{side}.{layer}.weight"),
            shape,
            role,
            initializer,
        )
    }

    fn add_bias(&mut self, side: &str, layer: usize, shape: [usize; 2]) -> ParameterId {
        let role = if layer == 0 {
            Role::EmbeddingBias
        } else {
            Role::InnerBias
        };
        self.parameter_specs.add_parameter(
            format!("{side}.{layer}.bias"),
            shape,
            role,
            Initializer::Zeros,
        )
    }
}
