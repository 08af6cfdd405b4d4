//! The users of real logs that would mislead training: crawlers, and one-time visitors.

use super::Matrix;

/// Nobody with fewer items than this is taken for a crawler.
const MIN_CRAWLER_ITEMS: usize = 5_000;
/// A crawler has this many times the items of the user at the 99th percentile.
const CRAWLER_FACTOR: usize = 20;
/// Visitors are excluded only if at least this many users are left to learn from.
const MIN_REGULAR_USERS: usize = 100;

/// The rows that have far more items than a person could, ascending.
pub(crate) fn find_crawlers(matrix: &Matrix) -> Vec<usize> {
    let lengths = matrix.rows().map(|row| row.len());
    let mut regulars: Vec<_> = lengths.filter(|&length| length > 1).collect();
    if regulars.len() < MIN_REGULAR_USERS {
        return Vec::new();
    }
    let percentile = (regulars.len() - 1) * 99 / 100;
    let heavy = *regulars.select_nth_unstable(percentile).1;
    let max_length = MIN_CRAWLER_ITEMS.max(CRAWLER_FACTOR * heavy);
    (0..matrix.user_count())
        .filter(|&user| matrix.row(user).len() > max_length)
        .collect()
}

/// Whether over a fifth of the users have a single item. Such a user shows nothing of what goes
/// with what, but takes a row of a batch and makes the data look sparser than it is.
#[cfg(feature = "engine")]
pub(crate) fn has_many_visitors(matrix: &Matrix) -> bool {
    let visitors = matrix.rows().filter(|row| row.len() == 1).count();
    5 * visitors > matrix.user_count() && matrix.user_count() - visitors >= MIN_REGULAR_USERS
}
