//! Builds a batch from users: its sampled items, its corrupted input and its target.

mod input;
mod sampler;
mod sparse;

#[cfg(feature = "engine")]
pub(crate) use input::InputEncoding;
#[cfg(feature = "engine")]
pub(crate) use sampler::BatchIndices;
pub use sampler::{Batch, Sampler, compute_sampling_probability};
pub use sparse::{BatchMatrix, SampledItems, SparseRows};
