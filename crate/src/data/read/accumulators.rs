//! What is counted and collected from a table's cells while they are converted.

use crate::data::NO_TIME;

/// A column with more distinct values than this does not hold kinds of event.
const MAX_EVENT_KINDS: usize = 64;

pub(super) fn quote_field(field: &[u8]) -> String {
    format!(
        "{:?}",
        String::from_utf8_lossy(&field[..field.len().min(60)])
    )
}

/// The times of a table that could not be parsed.
#[derive(Clone, Debug, Default)]
pub(in crate::data) struct InvalidTimes {
    pub(in crate::data) count: usize,
    /// The first, quoted, and its line if it has one.
    pub(in crate::data) first: Option<(String, Option<usize>)>,
}

impl InvalidTimes {
    /// Counts `text`, and returns the time that stands in for it.
    #[cold]
    pub(super) fn record(&mut self, text: &[u8], find_line: impl FnOnce() -> Option<usize>) -> u32 {
        self.count += 1;
        self.first
            .get_or_insert_with(|| (quote_field(text), find_line()));
        NO_TIME
    }
}

/// The distinct values of a column of events that has no weights, in lower case.
#[derive(Clone, Debug, Default)]
pub(in crate::data) struct EventKinds(pub(in crate::data) Vec<String>);

impl EventKinds {
    #[inline]
    pub(super) fn insert(&mut self, kind: &[u8]) {
        let is_known = self
            .0
            .iter()
            .any(|it| it.as_bytes().eq_ignore_ascii_case(kind));
        if !is_known && !kind.is_empty() && self.0.len() < MAX_EVENT_KINDS {
            self.0
                .push(String::from_utf8_lossy(kind).to_ascii_lowercase());
        }
    }
}
