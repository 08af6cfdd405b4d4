//! What users did, with repeats kept. Data is split as events, and merged afterwards.

use std::ops::Range;
use std::sync::Arc;

use super::{Item, Matrix, Row, Values};

/// The time of an event whose time is not known. It sorts before all others.
pub const NO_TIME: u32 = 0;

/// One user's events, ordered by item and then by time.
#[derive(Clone, Copy, Debug, Default)]
pub struct History<'a> {
    /// Each item once, with its merged value.
    pub pairs: Row<'a>,
    /// Every event. An item may come more than once.
    pub events: Row<'a>,
    /// Seconds since 1970 for each event. It is empty if the data has no times.
    pub times: &'a [u32],
}

impl<'a> History<'a> {
    /// Each event's item, value and time.
    pub fn iter(self) -> impl Iterator<Item = (Item, f32, u32)> + Clone + 'a {
        let times = self.times.iter().copied().chain(std::iter::repeat(NO_TIME));
        self.events
            .iter()
            .zip(times)
            .map(|((item, value), time)| (item, value, time))
    }

    /// Whether the time of any event is known.
    pub fn has_times(self) -> bool {
        self.times.iter().any(|&time| time != NO_TIME)
    }
}

/// Every user's events, and the matrix that they merge into.
#[derive(Clone, Debug, PartialEq)]
pub struct Events {
    /// An entry for each event. Unlike in any other matrix, an item may repeat within a row.
    pub(crate) log: Arc<Matrix>,
    /// One for each event, or none at all.
    pub(crate) times: Arc<Vec<u32>>,
    /// An entry for each distinct pair. Without repeats it is the same matrix as `log`.
    pub(crate) pairs: Arc<Matrix>,
    pub(crate) values: Values,
}

impl From<Matrix> for Events {
    /// One event for each entry, with no times.
    fn from(matrix: Matrix) -> Self {
        Self::from_sorted(matrix, Vec::new(), Values::Ratings)
    }
}

impl Events {
    /// A user for each list of items with their values and times, in any order. An item beyond
    /// `width` is left out.
    pub fn from_histories<U: IntoIterator<Item = (Item, f32, u32)>>(
        width: usize,
        values: Values,
        users: impl IntoIterator<Item = U>,
    ) -> Self {
        let mut log = Matrix::new(width);
        let mut times = Vec::new();
        for events in users {
            for (item, value, time) in events.into_iter().filter(|(item, ..)| item.index() < width)
            {
                log.items.push(item);
                log.values.push(value);
                times.push(time);
            }
            log.end_row();
        }
        Self::new(log, times, values)
    }

    /// Takes rows whose events come in any order. Those of equal times keep the order they have.
    pub(crate) fn new(mut log: Matrix, mut times: Vec<u32>, values: Values) -> Self {
        let mut events = Vec::new();
        for user in 0..log.user_count() {
            let span = log.entry_range(user);
            if log.items[span.clone()].is_sorted_by(|a, b| a < b) {
                continue;
            }
            let event = |event: usize| {
                (
                    log.items[event],
                    times.get(event).copied(),
                    log.values[event],
                )
            };
            events.clear();
            events.extend(span.clone().map(event));
            events.sort_by_key(|&(item, time, _)| (item, time));
            for (event, &(item, time, value)) in span.zip(&events) {
                log.items[event] = item;
                log.values[event] = value;
                if let Some(time) = time {
                    times[event] = time;
                }
            }
        }
        Self::from_sorted(log, times, values)
    }

    fn from_sorted(log: Matrix, times: Vec<u32>, values: Values) -> Self {
        let is_distinct = |row: Row| row.items.is_sorted_by(|a, b| a < b);
        let log = Arc::new(log);
        let mut events = Self {
            pairs: log.clone(),
            log,
            times: Arc::new(times),
            values,
        };
        if !events.log.rows().all(is_distinct) {
            events.pairs = Arc::new(events.merge_pairs());
        }
        events
    }

    fn merge_pairs(&self) -> Matrix {
        let mut pairs = Matrix::new(self.log.width);
        for user in 0..self.user_count() {
            for repeats in self.iter_pair_ranges(user) {
                pairs.items.push(self.log.items[repeats.start]);
                pairs.values.push(self.merge_values(repeats));
            }
            pairs.end_row();
        }
        pairs
    }

    /// For each of a user's items, the range of its events among all events.
    pub(crate) fn iter_pair_ranges(&self, user: usize) -> impl Iterator<Item = Range<usize>> {
        let span = self.log.entry_range(user);
        let mut end = span.start;
        self.log.items[span]
            .chunk_by(|a, b| a == b)
            .map(move |run| {
                let start = end;
                end += run.len();
                start..end
            })
    }

    /// [`Events::iter_pair_ranges`] for every user in turn.
    pub(crate) fn iter_all_pair_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.user_count()).flat_map(|user| self.iter_pair_ranges(user))
    }

    /// The index of an event among all events. `time` is ignored if the events have none.
    pub(crate) fn find(&self, user: usize, item: Item, time: Option<u32>) -> Option<usize> {
        let span = self.log.entry_range(user);
        let first =
            span.start + self.log.items[span.clone()].partition_point(|&other| other < item);
        let mut repeats = (first..span.end).take_while(|&event| self.log.items[event] == item);
        repeats.find(|&event| self.times.is_empty() || Some(self.times[event]) == time)
    }

    /// The one value of some events of one pair.
    pub(crate) fn merge_values(&self, events: Range<usize>) -> f32 {
        self.values.merge(&self.log.values[events])
    }

    /// The number of users.
    pub fn user_count(&self) -> usize {
        self.log.user_count()
    }

    /// The number of events.
    pub fn event_count(&self) -> usize {
        self.log.nonzero_count()
    }

    /// The matrix of distinct pairs: counts add up, and the latest rating wins.
    pub fn pairs(&self) -> &Matrix {
        &self.pairs
    }

    /// Seconds since 1970 for each event, user by user. It is empty if the data has no times.
    pub fn times(&self) -> &[u32] {
        &self.times
    }

    /// One user's events. A user beyond the last has none.
    pub fn history(&self, user: usize) -> History<'_> {
        History {
            pairs: self.pairs.row(user),
            events: self.log.row(user),
            times: self
                .times
                .get(self.log.entry_range(user))
                .unwrap_or_default(),
        }
    }

    /// Every user's events, in order.
    pub fn histories(&self) -> impl ExactSizeIterator<Item = History<'_>> + Clone {
        (0..self.user_count()).map(|user| self.history(user))
    }

    /// The same events, as if their times were not known.
    pub fn without_times(&self) -> Self {
        Self {
            times: Arc::default(),
            ..self.clone()
        }
    }

    /// The given users' rows, with the events whose position among all events passes `keep`.
    pub(crate) fn select(
        &self,
        users: impl Iterator<Item = usize>,
        keep: impl Fn(usize) -> bool,
    ) -> Self {
        let kept =
            |event: usize| keep(event).then(|| (self.log.items[event], self.log.values[event]));
        let (log, times) = self.rewrite(users, self.log.width, kept);
        Self::from_sorted(log, times, self.values)
    }

    /// These events over `width` other items. `translate` gives each event's new item and value,
    /// or nothing to leave it out.
    pub(crate) fn translate(
        &self,
        width: usize,
        values: Values,
        translate: impl Fn(usize) -> Option<(Item, f32)>,
    ) -> Self {
        let (log, times) = self.rewrite(0..self.user_count(), width, translate);
        Self::new(log, times, values)
    }

    fn rewrite(
        &self,
        users: impl Iterator<Item = usize>,
        width: usize,
        translate: impl Fn(usize) -> Option<(Item, f32)>,
    ) -> (Matrix, Vec<u32>) {
        let mut log = Matrix::new(width);
        let mut times = Vec::new();
        for user in users {
            for event in self.log.entry_range(user) {
                if let Some((item, value)) = translate(event) {
                    log.items.push(item);
                    log.values.push(value);
                    if let Some(&time) = self.times.get(event) {
                        times.push(time);
                    }
                }
            }
            log.end_row();
        }
        (log, times)
    }
}
