//! From histories to recommendations, predicted ratings, reasons and similar items.
//!
//! A [`Query`] says what is requested. A `Recommender` is the only way to get scores, and its
//! pipeline is in `pipeline.rs`.

mod condition;
mod query;

pub use condition::{Boost, Condition, Operator};
pub use query::{Answer, Event, Query, Scored, Source};

#[cfg(feature = "engine")]
mod affinity;
#[cfg(feature = "engine")]
mod caps;
#[cfg(feature = "engine")]
mod embeddings;
#[cfg(feature = "engine")]
mod explain;
#[cfg(feature = "engine")]
mod filters;
#[cfg(feature = "engine")]
mod inputs;
#[cfg(feature = "engine")]
mod latent;
#[cfg(feature = "engine")]
mod packed;
#[cfg(feature = "engine")]
mod pairs;
#[cfg(feature = "engine")]
mod pipeline;
#[cfg(feature = "engine")]
mod ranking;
#[cfg(feature = "engine")]
mod recommender;
#[cfg(feature = "engine")]
mod resolve;
#[cfg(feature = "engine")]
mod scorer;
#[cfg(feature = "engine")]
mod search;
#[cfg(feature = "engine")]
mod selection;
#[cfg(feature = "engine")]
mod similar;
#[cfg(feature = "engine")]
mod together;

#[cfg(feature = "engine")]
pub(crate) use scorer::{Scorer, ScoringTables};
#[cfg(feature = "engine")]
pub use {
    embeddings::Vectors,
    ranking::{RankedItem, RankedList},
    recommender::Recommender,
    resolve::{Histories, ListRequest},
    search::{MatchedEntries, SearchResult},
    together::SharedRecommendation,
};
