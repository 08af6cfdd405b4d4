//! The figures and histograms with which the papers describe their data.

use chrono::{DateTime, Datelike};
use serde::Serialize;

use super::{Dataset, Feedback, NO_TIME};

const DAY: u32 = 86_400;

/// One bar of a histogram.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HistogramBin {
    /// The month, or the range of counts.
    pub label: String,
    /// How many fall in it.
    pub count: usize,
}

/// A description of a data set.
#[derive(Clone, Debug, Serialize)]
pub struct Statistics {
    /// Distinct users.
    pub users: usize,
    /// Distinct items.
    pub items: usize,
    /// Distinct pairs.
    pub interactions: usize,
    /// Pairs that count as likes.
    pub positives: usize,
    /// The fraction of the matrix that is filled, which Moussawi's table calls sparsity.
    pub density: f64,
    /// Titles in the catalog, rated or not.
    pub titles: usize,
    /// What the values mean.
    pub feedback: Feedback,
    /// Interactions in each month; empty without dates.
    pub per_month: Vec<HistogramBin>,
    /// Users by their number of interactions, in doubling ranges.
    pub per_user: Vec<HistogramBin>,
    /// Items by their number of interactions, in doubling ranges.
    pub per_item: Vec<HistogramBin>,
}

impl Dataset {
    /// Describes the data.
    pub fn compute_statistics(&self) -> Statistics {
        let users = self.users.len();
        let items = self.items.len();
        let interactions = self.matrix.nonzero_count();
        Statistics {
            users,
            items,
            interactions,
            positives: self.count_likes(),
            density: interactions as f64 / (users as f64 * items as f64).max(1.0),
            titles: self.catalog.count_titles(),
            feedback: self.feedback(),
            per_month: bin_by_month(self.events.times()),
            per_user: bin_by_powers_of_two(self.matrix.rows().map(|row| row.len())),
            per_item: bin_by_powers_of_two(
                self.matrix
                    .count_users_by_item()
                    .into_iter()
                    .map(|count| count as usize),
            ),
        }
    }
}

/// The bars from the first that holds something to the last.
fn create_bins(counts: &[usize], label: impl Fn(usize) -> String) -> Vec<HistogramBin> {
    let first = counts
        .iter()
        .position(|&count| count > 0)
        .unwrap_or(counts.len());
    let end = counts
        .iter()
        .rposition(|&count| count > 0)
        .map_or(0, |last| last + 1);
    (first..end)
        .map(|index| HistogramBin {
            label: label(index),
            count: counts[index],
        })
        .collect()
}

fn bin_by_powers_of_two(sizes: impl Iterator<Item = usize>) -> Vec<HistogramBin> {
    let mut counts = [0; 33];
    for doublings in sizes.filter_map(usize::checked_ilog2) {
        counts[doublings as usize] += 1;
    }
    create_bins(&counts, |index| {
        if index == 0 {
            "1".into()
        } else {
            format!("{}-{}", 1u64 << index, (2u64 << index) - 1)
        }
    })
}

fn bin_by_month(times: &[u32]) -> Vec<HistogramBin> {
    let mut days = vec![0; (u32::MAX / DAY) as usize + 1];
    for time in times.iter().filter(|&&time| time != NO_TIME) {
        days[(time / DAY) as usize] += 1;
    }
    let mut counts = vec![0; days.len() / 28];
    for (day, count) in (0..).zip(days).filter(|&(_, count)| count > 0) {
        let date =
            DateTime::from_timestamp(day * i64::from(DAY), 0).expect("32-bit times are in range");
        counts[(date.year() as usize - 1970) * 12 + date.month0() as usize] += count;
    }
    create_bins(&counts, |index| {
        format!("{}-{:02}", 1970 + index / 12, index % 12 + 1)
    })
}
