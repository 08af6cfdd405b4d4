//! What is being served: a model, an item table and histories that are valid together.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;

use crate::Recommender;
use crate::recommend::Histories;

/// A request is answered from one snapshot, whatever is reloaded meanwhile.
pub struct Snapshot {
    /// The model, joined with the item table.
    pub recommender: Recommender,
    /// The histories of `--history`, over the items of `recommender`.
    pub histories: Option<Arc<Histories>>,
    /// The checksum of the model file's tensors.
    pub checksum: u32,
    pub loaded_at: SystemTime,
}

impl Snapshot {
    /// The time of the last event of the model's training data, in seconds since 1970.
    pub fn get_last_event_time(&self) -> Option<u32> {
        let model = self.recommender.model();
        model
            .report
            .last_time
            .or(model.trend.as_ref().map(|trend| trend.clock.now))
    }
}

/// The current snapshot, and how it relates to the files.
#[derive(Clone)]
pub struct ServingState {
    pub snapshot: Arc<Snapshot>,
    /// The number of reloads in which no file was rejected.
    pub reload_count: usize,
    /// Whether a file on disk was rejected, so that an earlier version of it is served.
    pub is_stale: bool,
}

pub struct SnapshotCell(RwLock<ServingState>);

impl SnapshotCell {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        Self(RwLock::new(ServingState {
            snapshot,
            reload_count: 0,
            is_stale: false,
        }))
    }

    pub fn get_state(&self) -> ServingState {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn get_snapshot(&self) -> Arc<Snapshot> {
        self.get_state().snapshot
    }

    pub fn publish_snapshot(&self, snapshot: Arc<Snapshot>, is_stale: bool) {
        let mut state = self.0.write().unwrap_or_else(PoisonError::into_inner);
        state.reload_count += usize::from(!is_stale);
        state.is_stale = is_stale;
        let previous = std::mem::replace(&mut state.snapshot, snapshot);
        // Freeing a model takes time, so the lock is released first.
        drop(state);
        drop(previous);
    }
}
