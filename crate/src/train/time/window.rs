//! Choosing the last days of the training data.

use crate::data::{EvaluationSet, Events, NO_TIME, Protocol, Split, SplitOptions};
use crate::model::trend::Clock;

/// The window is no longer than it takes for this many users to have likes before and in it.
const TARGET_USERS: usize = 2_000;
/// With fewer such users than this, time is not used: its weights would be mostly chance.
const MIN_USERS: usize = 60;
/// The window holds at most this fraction of the events, and of the time that the data spans.
const MAX_FRACTION: f64 = 0.1;
/// Quantiles of time are taken from about this many events.
const SAMPLE_SIZE: usize = 1 << 18;

/// The last days of some data, held out. Their users are halved.
#[derive(Clone, Debug)]
pub(in crate::train) struct TemporalHoldout {
    /// The end of the data, and the length of the last days.
    pub(in crate::train) clock: Clock,
    /// The users that weights are fitted to.
    pub(in crate::train) fit_set: EvaluationSet,
    /// The users that those weights are validated on.
    pub(in crate::train) validation: EvaluationSet,
}

/// A sample of the known times, ascending.
fn sample_times(events: &Events) -> Vec<u32> {
    let spread = events
        .times()
        .iter()
        .step_by(events.times().len().div_ceil(SAMPLE_SIZE).max(1));
    let mut times: Vec<_> = spread.copied().filter(|&time| time != NO_TIME).collect();
    times.sort_unstable();
    times
}

fn get_quantile(times: &[u32], fraction: f64) -> Option<u32> {
    times
        .get((times.len().checked_sub(1)? as f64 * fraction) as usize)
        .copied()
}

/// The times of the first and the last event. A few isolated times at either end do not count.
pub(in crate::train) fn find_time_range(events: &Events) -> Option<(u32, u32)> {
    let times = sample_times(events);
    let early = get_quantile(&times, 0.001)?;
    let late = get_quantile(&times, 0.999)?;
    let plausible = late.saturating_add((late - early) / 4);
    let end = events
        .times()
        .iter()
        .copied()
        .filter(|&time| time <= plausible)
        .max()?;
    Some((early, end))
}

/// The latest cut that enough users have events on both sides of.
fn find_cutoff_for_target_users(events: &Events) -> Option<u32> {
    let mut changes = Vec::new();
    for history in events.histories() {
        let (Some(&first), Some(&last)) = (history.times.iter().min(), history.times.iter().max())
        else {
            continue;
        };
        // Going back in time, a user starts to count at their last event and stops at their first.
        changes.extend([(last, 1), (first, -1)]);
    }
    changes.sort_unstable_by_key(|&(time, change)| (std::cmp::Reverse(time), change));
    let mut users = 0isize;
    changes.into_iter().find_map(|(time, change)| {
        users += change;
        (users >= TARGET_USERS as isize).then_some(time)
    })
}

impl TemporalHoldout {
    /// The events before the last days of `likes`, and those days; if enough users come back in them.
    pub(in crate::train) fn split_off(
        likes: &Events,
        options: SplitOptions,
    ) -> Option<(Events, Self)> {
        let times = sample_times(likes);
        let (start, end) = find_time_range(likes)?;
        let span = end.saturating_sub(start);
        let by_span = end - (f64::from(span) * MAX_FRACTION) as u32;
        let by_events = get_quantile(&times, 1.0 - MAX_FRACTION)?;
        let before = by_span
            .max(by_events)
            .max(find_cutoff_for_target_users(likes).unwrap_or(0))
            .min(end);

        let task = Split::new(likes, Protocol::Date { before }, options)
            .ok()?
            .build_task();
        let temporal = Self {
            clock: Clock {
                now: end,
                window: (end - before).max(1),
            },
            fit_set: task.test?,
            validation: task.validation?,
        };
        let users = temporal.fit_set.target.user_count() + temporal.validation.target.user_count();
        (users >= MIN_USERS).then_some((task.train, temporal))
    }

    /// The first second of the last days.
    pub(in crate::train) fn get_cutoff(&self) -> u32 {
        self.clock.now.saturating_sub(self.clock.window)
    }

    pub(in crate::train) fn get_clock_at_cutoff(&self) -> Clock {
        Clock {
            now: self.get_cutoff(),
            ..self.clock
        }
    }
}
