//! The statistics of the training data that presets depend on.

use serde::{Deserialize, Serialize};

use crate::data::Matrix;

/// The size of the training data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataStatistics {
    /// The number of users.
    pub users: usize,
    /// The number of items with at least one interaction.
    pub items: usize,
    /// The number of distinct pairs of a user and an item.
    pub interactions: usize,
    /// Whether the run fits time weights on a temporal holdout.
    pub is_timed: bool,
}

impl DataStatistics {
    /// The statistics of a training matrix.
    pub fn from_matrix(train: &Matrix) -> Self {
        let item_counts = train.count_users_by_item().into_iter();
        Self {
            users: train.user_count(),
            items: item_counts.filter(|&count| count > 0).count(),
            interactions: train.nonzero_count(),
            is_timed: false,
        }
    }

    /// The position of the user count between `low` and `high`.
    pub(super) fn locate_users(self, low: f64, high: f64) -> Position {
        Position::new(self.users as f64, low, high)
    }

    /// The position of the mean number of interactions per item between `low` and `high`.
    pub(super) fn locate_density(self, low: f64, high: f64) -> Position {
        let density = self.interactions as f64 / self.items.max(1) as f64;
        Position::new(density, low, high)
    }
}

/// A statistic's position within a range, on a log scale and clamped to `0..=1`.
#[derive(Clone, Copy)]
pub(super) struct Position(f64);

impl Position {
    fn new(value: f64, low: f64, high: f64) -> Self {
        Self(((value.max(low) / low).ln() / (high / low).ln()).min(1.0))
    }

    /// Geometric interpolation, rounded to two significant digits.
    fn interpolate_rounded(self, start: f64, end: f64) -> f64 {
        let value = start * (end / start).powf(self.0);
        let unit = 10f64.powf(value.log10().floor() - 1.0);
        (value / unit).round() * unit
    }

    /// The value at this position from `start` to `end`.
    pub(super) fn interpolate(self, start: f64, end: f64) -> f32 {
        self.interpolate_rounded(start, end) as f32
    }

    /// [`Position::interpolate`], as an integer.
    pub(super) fn interpolate_count(self, start: f64, end: f64) -> usize {
        self.interpolate_rounded(start, end).round() as usize
    }

    /// [`Position::interpolate`], as a multiple of 16, which suits SIMD.
    pub(super) fn interpolate_size(self, start: f64, end: f64) -> usize {
        (self.interpolate_rounded(start, end) / 16.0).round() as usize * 16
    }

    /// Linear interpolation from `start` to 0, rounded to hundredths.
    pub(super) fn interpolate_to_zero(self, start: f64) -> f32 {
        ((1.0 - self.0) * start * 100.0).round() as f32 / 100.0
    }
}
