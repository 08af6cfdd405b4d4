//! The GPU kernels of cinecoder, in CubeCL. Only its `backend::gpu` is meant to call them.
//!
//! They are a crate of their own so that they can be compiled for size. Their Rust only writes
//! shaders, and optimising it for speed would add a tenth to the page's download.
//!
//! Training is in `step`, and the rest serves validation. Each output has one thread that owns it,
//! since WebGPU has no atomic operations on floats.

#[cfg(feature = "kernels")]
mod buffer;
pub mod design;
pub mod meter;
#[cfg(feature = "kernels")]
mod product;
#[cfg(feature = "kernels")]
mod rank;
#[cfg(feature = "kernels")]
mod sparse;
#[cfg(feature = "kernels")]
mod step;

#[cfg(feature = "kernels")]
pub use {
    buffer::Lists,
    product::product,
    rank::top,
    sparse::{logits, sum_rows},
    step::{Data, Failure, Parameter, RecordedStep},
};
