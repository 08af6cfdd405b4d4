//! Removing the times that cannot be right: unreadable ones, those far in the future, and the stamp
//! of a bulk import. Their events are kept, as the oldest of their histories.

use rayon::prelude::*;

use super::{NO_TIME, Records};
use crate::Diagnostic;
use crate::text::{format_count, format_date};

/// If more than this fraction of the times is unreadable, the format is wrong and none is used.
const MAX_INVALID_FRACTION: f64 = 0.05;
/// Fewer rows than this do not show which times are outliers.
const MIN_ROWS: usize = 1_000;
/// Outliers are detected on about this many rows.
const SAMPLE_SIZE: usize = 1 << 16;
/// At most this fraction of the times can be outliers in the future.
const MAX_FUTURE_FRACTION: f64 = 0.02;
/// An outlier follows a gap of at least this many seconds, and a quarter of the data's span.
const MIN_GAP: u32 = 30 * 86_400;
/// A bulk import has at least this many users, and this many times those of any other second.
const MIN_IMPORT_USERS: usize = 30;
const IMPORT_FACTOR: usize = 5;

impl Records {
    /// Removes invalid times, and returns a warning for each kind.
    pub(super) fn clean_times(&mut self) -> Vec<Diagnostic> {
        let mut warnings = Vec::from_iter(self.check_unreadable_times());
        if self.times.len() >= MIN_ROWS {
            let rows = (0..self.times.len()).step_by(self.times.len().div_ceil(SAMPLE_SIZE));
            let mut sample: Vec<_> = rows.map(|row| (self.times[row], self.users[row])).collect();
            sample.retain(|&(time, _)| time != NO_TIME);
            sample.sort_unstable();
            if let Some(limit) = find_plausible_end(&sample) {
                warnings.extend(self.remove_times(|time| time > limit).map(|count| {
                    let limit = format_date(limit);
                    Diagnostic::warning(format!(
                        "skipped {count} after {limit}, far beyond all others"
                    ))
                }));
                sample.retain(|&(time, _)| time <= limit);
            }
            if let Some(stamp) = find_import_stamp(&sample) {
                warnings.extend(self.remove_times(|time| time == stamp).map(|count| {
                    let date = format_date(stamp);
                    Diagnostic::warning(format!(
                        "skipped {count} of one second on {date}, which looks like a bulk import"
                    ))
                }));
            }
        }
        if self.times.iter().all(|&time| time == NO_TIME) {
            self.times.clear();
            if let Some(column) = self
                .source
                .schema
                .columns
                .time
                .as_ref()
                .filter(|_| warnings.is_empty())
            {
                warnings.push(Diagnostic::warning(format!(
                    "no times are used, since column {column:?} is empty"
                )));
            }
        }
        warnings
    }

    /// Replaces the times that pass `is_invalid`, and describes their number if there are any.
    fn remove_times(&mut self, is_invalid: impl Fn(u32) -> bool + Sync) -> Option<String> {
        let invalid = self
            .times
            .par_iter_mut()
            .with_min_len(SAMPLE_SIZE)
            .filter(|time| is_invalid(**time));
        let count = invalid.map(|time| *time = NO_TIME).count();
        (count > 0).then(|| format_count(count, "time"))
    }

    fn check_unreadable_times(&mut self) -> Option<Diagnostic> {
        let invalid = &self.source.invalid_times;
        let (text, line) = invalid.first.as_ref()?;
        let count = format_count(invalid.count, "date");
        let is_rare = invalid.count == 1
            || invalid.count as f64 <= MAX_INVALID_FRACTION * self.times.len() as f64;
        let message = if is_rare {
            format!("skipped {count} that cannot be read, such as {text}")
        } else {
            self.times.clear();
            format!(
                "no times are used, since {count} cannot be read or could mean two days, such as {text}"
            )
        };
        let warning = Diagnostic::warning(message).with_hint("write dates like 2024-01-31");
        Some(
            line.iter()
                .fold(warning, |warning, &line| warning.at_line(line)),
        )
    }
}

/// The latest time that is not separated from the bulk of the sorted `sample` by a long gap.
fn find_plausible_end(sample: &[(u32, u32)]) -> Option<u32> {
    let tail_length = (sample.len() as f64 * MAX_FUTURE_FRACTION) as usize;
    let tail = sample.get(sample.len().checked_sub(tail_length + 1)?..)?;
    let max_gap = MIN_GAP.max((tail[0].0 - sample[tail_length].0) / 4);
    let before_gap = tail.windows(2).find(|pair| pair[1].0 - pair[0].0 > max_gap);
    let (last_time, _) = before_gap.map_or(tail[tail_length], |pair| pair[0]);
    Some(last_time.saturating_add(max_gap))
}

/// The one second at which far more users have events than at any other, in a sorted `sample`.
fn find_import_stamp(sample: &[(u32, u32)]) -> Option<u32> {
    let seconds = sample.chunk_by(|a, b| a.0 == b.0);
    let count_users = |events: &[(u32, u32)]| events.chunk_by(|a, b| a.1 == b.1).count();
    let mut seconds: Vec<_> = seconds
        .map(|it| (count_users(it), it.len(), it[0].0))
        .collect();
    seconds.sort_unstable();
    let &[.., (next_user_count, ..), (user_count, event_count, time)] = &seconds[..] else {
        return None;
    };
    let is_import = seconds.len() >= MIN_IMPORT_USERS
        && user_count >= MIN_IMPORT_USERS.max(IMPORT_FACTOR * next_user_count)
        && 100 * event_count >= sample.len();
    is_import.then_some(time)
}
