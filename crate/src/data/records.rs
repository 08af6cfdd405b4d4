//! Rows in their original order: from a file, a frame, or values in memory.

use foldhash::HashMap;

use super::infer::ValueHints;
use super::read::{EventKinds, InvalidTimes};
use super::{NO_TIME, Schema};
use crate::catalog::Catalog;
use crate::io::normalize_ids;
use crate::{Diagnostic, Error, Result};

/// A GPU returns items as floats, which are exact up to this.
const MAX_ITEMS: usize = 1 << 24;

/// One event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Record<'a> {
    /// The user's id.
    pub user: &'a str,
    /// The item's id.
    pub item: &'a str,
    /// The rating, count or weight.
    pub value: Option<f32>,
    /// Seconds since 1970.
    pub time: Option<u32>,
}

impl<'a> From<(&'a str, &'a str)> for Record<'a> {
    fn from((user, item): (&'a str, &'a str)) -> Self {
        Self {
            user,
            item,
            ..Self::default()
        }
    }
}

/// A table of events as columns. Each id is stored once, and rows refer to it by index.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub(crate) user_ids: Vec<String>,
    pub(crate) item_ids: Vec<String>,
    /// For each row, an index into `user_ids`, or [`MISSING`](crate::io::MISSING).
    pub(crate) users: Vec<u32>,
    /// For each row, an index into `item_ids`, or [`MISSING`](crate::io::MISSING).
    pub(crate) items: Vec<u32>,
    /// For each row its value, or NaN. It is empty for bare pairs.
    pub(crate) values: Vec<f32>,
    /// For each row its seconds since 1970, or [`NO_TIME`]. It is empty if no row has a time.
    pub(crate) times: Vec<u32>,
    pub(super) source: RecordSource,
}

/// What is known of the table that records came from.
#[derive(Clone, Debug, Default)]
pub(super) struct RecordSource {
    /// Its name in messages.
    pub(super) name: String,
    /// Its layout and columns.
    pub(super) schema: Schema,
    pub(super) hints: ValueHints,
    /// Its columns in words.
    pub(super) description: String,
    /// What was assumed about its columns.
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) invalid_times: InvalidTimes,
    pub(super) unweighted_event_column: Option<String>,
    pub(super) event_kinds: EventKinds,
    pub(super) catalog: Catalog,
}

impl<'a, R: Into<Record<'a>>> FromIterator<R> for Records {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        fn encode_id<'a>(
            id: &'a str,
            indices: &mut HashMap<&'a str, u32>,
            ids: &mut Vec<String>,
        ) -> u32 {
            *indices.entry(id).or_insert_with(|| {
                ids.push(id.to_owned());
                ids.len() as u32 - 1
            })
        }
        let mut records = Self::default();
        let mut user_indices = HashMap::default();
        let mut item_indices = HashMap::default();
        for row in rows {
            let Record {
                user,
                item,
                value,
                time,
            } = row.into();
            records
                .users
                .push(encode_id(user, &mut user_indices, &mut records.user_ids));
            records
                .items
                .push(encode_id(item, &mut item_indices, &mut records.item_ids));
            records.values.push(value.unwrap_or(f32::NAN));
            records.times.push(time.unwrap_or(NO_TIME));
        }
        normalize_ids(&mut records.user_ids);
        normalize_ids(&mut records.item_ids);
        if records.values.iter().all(|value| value.is_nan()) {
            records.values.clear();
        }
        records
    }
}

impl Records {
    /// Each row's user and item, in order. A missing id is empty.
    pub fn iter_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        fn get_id(ids: &[String], index: u32) -> &str {
            ids.get(index as usize).map_or("", String::as_str)
        }
        let indices = self.users.iter().zip(&self.items);
        indices.map(|(&user, &item)| (get_id(&self.user_ids, user), get_id(&self.item_ids, item)))
    }

    /// Each row's seconds since 1970, or [`NO_TIME`]. It is empty if the table has no times.
    pub fn times(&self) -> &[u32] {
        &self.times
    }

    /// The name of the table in messages.
    pub(crate) fn name(&self) -> &str {
        match self.source.name.as_str() {
            "" => "the data",
            name => name,
        }
    }

    /// Rejects infinite values, and a table that is past a limit.
    pub(super) fn validate(&self) -> Result<()> {
        if self.values.iter().any(|value| value.is_infinite()) {
            return Err(Error::input("has a value that is not a finite number")
                .with_hint("fix or remove it"));
        }
        check_size(self.users.len(), self.item_ids.len())
    }

    /// Removes the rows from `first_row` on that fail `keep`. Returns how many were removed.
    pub(super) fn retain_from(
        &mut self,
        first_row: usize,
        keep: impl Fn(&Self, usize) -> bool,
    ) -> usize {
        fn retain_rows<T>(column: &mut Vec<T>, first_row: usize, is_kept: &[bool]) {
            let mut is_kept = is_kept.iter();
            let rows = first_row.min(column.len())..;
            column
                .extract_if(rows, |_| is_kept.next() != Some(&true))
                .for_each(drop);
        }
        let row_count = self.users.len();
        if (first_row..row_count).all(|row| keep(self, row)) {
            return 0;
        }
        let is_kept: Vec<_> = (first_row..row_count).map(|row| keep(self, row)).collect();
        retain_rows(&mut self.users, first_row, &is_kept);
        retain_rows(&mut self.items, first_row, &is_kept);
        retain_rows(&mut self.values, first_row, &is_kept);
        retain_rows(&mut self.times, first_row, &is_kept);
        row_count - self.users.len()
    }
}

/// Rejects a table that is past the limits on rows and items.
pub(super) fn check_size(row_count: usize, item_count: usize) -> Result<()> {
    if item_count > MAX_ITEMS {
        let error = Error::input(format!("has over {MAX_ITEMS} items, which is the limit"));
        return Err(error.with_hint("check `item-column`"));
    }
    (row_count <= u32::MAX as usize)
        .ok_or_else(|| Error::input(format!("has over {} rows, which is the limit", u32::MAX)))
}
