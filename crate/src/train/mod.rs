//! Training: a [`Plan`] decides what a run does, and a [`Trainer`] does it one step at a time.

pub(crate) mod executor;
mod plan;
mod progress;
mod resources;
mod stage;
mod time;
mod trainer;
mod tune;
mod warm_start;

pub use plan::{Holdout, Plan, PlanOptions};
pub(crate) use progress::Progress;
pub(crate) use trainer::CheckpointView;
pub use trainer::{Checkpoint, Trainer};
pub use tune::{Trial, Tuner};
