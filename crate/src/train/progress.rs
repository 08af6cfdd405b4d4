//! The loop's own numbers, which a checkpoint keeps.

use serde::{Deserialize, Serialize};

use crate::backend::MatmulPrecision;
use crate::report::Score;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// Checksums of the training and of the validation data.
    pub(super) data: [u32; 2],
    /// The stage that the latest step was in, and the step at which that began.
    pub(super) stage: usize,
    pub(super) stage_start: usize,
    /// The best score so far, and its epoch.
    pub(crate) best: Option<(Score, usize)>,
    /// The step at which patience ran out.
    pub(super) stopped: Option<usize>,
    pub(super) epoch_losses: RunningMean,
    /// The columns of all steps.
    pub(super) columns: f64,
    /// The time of all steps but the first few.
    pub(super) step_seconds: f64,
    /// What the CPU multiplied in. Another choice would round otherwise.
    pub(super) products: Option<MatmulPrecision>,
}

/// A sum, and the number of values in it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct RunningMean(pub(super) f64, pub(super) usize);

impl RunningMean {
    pub(super) fn add(&mut self, Self(sum, count): Self) {
        self.0 += sum;
        self.1 += count;
    }

    pub(super) fn compute_mean(self) -> f64 {
        self.0 / self.1.max(1) as f64
    }
}
