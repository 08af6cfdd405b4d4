//! From typed columns to events, and from events to sparse matrices; the schema; splits.
//!
//! [`Records`] are the rows as they were given. A [`Schema`] says what their values mean.
//! [`Events`] group them by user, with repeats kept, and merge them into a [`Matrix`].
//! A [`Dataset`] holds all of that under the data's own ids.

mod bundle;
mod dataset;
mod events;
mod feedback;
#[cfg(feature = "engine")]
mod fingerprint;
mod holdout;
mod index;
pub(crate) mod infer;
mod item_statistics;
mod matrix;
mod open;
mod outliers;
mod read;
mod records;
mod schema;
mod split;
mod statistics;
mod subset;
mod synthetic;
mod times;
mod write;

pub(crate) use bundle::is_bundle;
pub use dataset::Dataset;
pub use events::{Events, History, NO_TIME};
pub use feedback::{Feedback, Scale, Values};
#[cfg(feature = "engine")]
pub(crate) use fingerprint::Fingerprint;
pub use holdout::{HoldoutRequest, SplitKind};
pub use index::Item;
#[doc(hidden)]
pub use index::{BatchRow, Column, EmbeddingRow, Index};
#[cfg(feature = "gpu")]
pub(crate) use item_statistics::DAMPING;
pub use item_statistics::ItemStatistics;
pub use matrix::{Matrix, Row};
#[cfg(feature = "engine")]
pub(crate) use outliers::has_many_visitors;
#[doc(hidden)]
pub use read::FrameReader;
pub use records::{Record, Records};
pub use schema::{ColumnNames, EventWeights, Layout, ReadOptions, Schema};
pub use split::{
    EvaluationSet, ExcludedEvents, MIN_HOLDOUT_LIKES, Part, Protocol, Split, SplitOptions, Task,
};
pub use statistics::{HistogramBin, Statistics};
pub use synthetic::Shape;
