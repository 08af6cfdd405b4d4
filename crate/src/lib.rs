//! An autoencoder recommender that trains on the CPU, on the GPU and in the browser.
//!
//! ```
//! use cinecoder::{Dataset, Plan, Query, Recommender};
//!
//! let data = Dataset::bundled(); // or Dataset::read("ratings.csv", &Default::default())?
//! let recommender = Recommender::new(Plan::new(&data, &[], None)?.train()?);
//! let history = recommender.search_likes(&["Toy Story", "Aladdin (1992)"])?;
//! let answer = recommender.recommend(&history, &Query::top(10))?;
//! let mut titles = answer.items.iter().flat_map(|entry| &entry.title);
//! assert!(titles.any(|title| title == "The Lion King (1994)"));
//! # Ok::<(), cinecoder::Error>(())
//! ```
//!
//! Data moves one way, and each module imports only from those before it: [`io`], [`catalog`],
//! [`data`], [`personal`], [`config`], [`report`], `batch`, `backend`, `model`, [`recommend`],
//! `evaluate`, `train`, `store`.
//! Tensors need the `engine` feature. The library prints nothing: it returns [`Diagnostic`]s. Its
//! `async` functions wait for a GPU without blocking, and all others block until they are done.

#![deny(missing_docs)]

#[cfg(feature = "engine")]
mod backend;
#[doc(hidden)]
pub mod batch;
pub mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod config;
pub mod data;
mod diagnostic;
#[cfg(feature = "engine")]
pub mod evaluate;
pub mod io;
#[cfg(feature = "engine")]
mod model;
pub mod personal;
mod random;
pub mod recommend;
pub mod report;
#[cfg(feature = "engine")]
mod store;
#[doc(hidden)]
pub mod text;
#[cfg(feature = "engine")]
mod train;

pub use config::Config;
pub use data::{Dataset, Item};
pub use diagnostic::{Diagnostic, DiagnosticKind, Error, Result};
pub use recommend::Query;
#[cfg(all(feature = "engine", not(target_family = "wasm")))]
#[doc(hidden)]
pub use store::OutputFile;
#[cfg(feature = "engine")]
pub use {
    backend::{Device, DeviceChoice, GpuCounters, ResourceEstimate},
    evaluate::Measure,
    model::Model,
    recommend::Recommender,
    train::{Checkpoint, Holdout, Plan, PlanOptions, Trainer, Trial, Tuner},
};
