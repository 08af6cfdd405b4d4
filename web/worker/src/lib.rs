//! The Web Worker that trains and recommends. It trains in slices of a few milliseconds, and
//! answers the page between them.
//!
//! [`Session`] holds its state, and needs no more of a browser than `host` gives it.

#[cfg(target_family = "wasm")]
mod browser;
mod data;
mod diagnostics;
#[cfg(target_family = "wasm")]
mod event_loop;
mod insight;
mod map;
#[cfg(not(target_family = "wasm"))]
pub mod native;
mod presenter;
mod run;
mod session;

#[cfg(target_family = "wasm")]
use browser as host;
#[cfg(target_family = "wasm")]
pub use event_loop::listen;
#[cfg(not(target_family = "wasm"))]
use native as host;
pub use session::Session;
