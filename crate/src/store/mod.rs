//! The model file and the checkpoint: safetensors, the same in the CLI, in Python and in the browser.

mod checkpoint;
#[cfg(not(target_family = "wasm"))]
mod file;
mod model;
mod quantization;
mod tensors;

#[cfg(not(target_family = "wasm"))]
pub use file::OutputFile;
