//! A data set in memory, and how records become one.

use std::sync::Arc;

use rayon::prelude::*;

use super::infer::{self, ValueSample, ValueSchema};
use super::{Events, Feedback, Item, Matrix, NO_TIME, ReadOptions, Records, Schema, Values};
use crate::catalog::{Catalog, ItemTable};
use crate::io::{Ids, MISSING, names};
use crate::text::{format_count, format_thousands};
use crate::{Diagnostic, Error, Result};

/// Who rated, played or liked what, under the data's own ids.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The id of each row.
    pub users: Ids,
    /// The id of each [`Item`].
    pub items: Ids,
    /// Every distinct pair, with its value. It is what the events merge into.
    pub matrix: Arc<Matrix>,
    /// The metadata of items, where the data came with any.
    pub catalog: Arc<Catalog>,
    /// How it was read, and what its values mean.
    pub schema: Schema,
    /// Its columns and the meaning of its values, in one line.
    pub summary: String,
    /// What was skipped, assumed or left unused.
    pub diagnostics: Vec<Diagnostic>,
    pub(super) events: Events,
    /// The items that have events, and that a filter has removed. They are not cold-start items.
    pub(crate) filtered_items: Vec<String>,
}

/// Rejects unweighted events if some kind is evidence against its item, and else warns of them.
/// `model_kinds` are those of the training data, if this table follows it.
fn check_unweighted_events(
    column: &str,
    kinds: &[String],
    model_kinds: Option<&[String]>,
    has_values: bool,
) -> Result<Option<Diagnostic>> {
    let is_negative = |kind: &&String| {
        let kind = names::normalize(kind);
        names::NEGATIVE_EVENTS
            .iter()
            .any(|word| kind.contains(word) && !kind.contains("download"))
    };
    let get_weight = |kind: &String| format!("{kind}={}", if is_negative(&kind) { -1 } else { 1 });
    let example: Vec<_> = kinds.iter().take(8).map(get_weight).collect();
    let unknown_kind =
        model_kinds.and_then(|known| kinds.iter().find(|kind| !known.contains(kind)));
    let diagnostic = match (kinds.iter().find(is_negative), unknown_kind) {
        (Some(kind), _) if !has_values => Error::input(format!(
            "the event {kind:?} in column {column:?} would count as a like"
        )),
        (_, Some(kind)) if !has_values => Diagnostic::warning(format!(
            "the model has no weight for the event {kind:?} in column {column:?}, and it counts as a like"
        )),
        _ if kinds.len() > 1 => Diagnostic::warning(format!(
            "every kind of event in column {column:?} counts the same"
        )),
        _ => return Ok(None),
    };
    let diagnostic =
        diagnostic.with_hint_values("to weight them, pass `weights={}`", &[&example.join(",")]);
    match diagnostic.kind() {
        crate::DiagnosticKind::Warning => Ok(Some(diagnostic)),
        _ => Err(diagnostic),
    }
}

impl Dataset {
    /// A data set from rows in memory: [`Record`](super::Record)s, or pairs of ids.
    pub fn from_rows<'a>(
        rows: impl IntoIterator<Item = impl Into<super::Record<'a>>>,
    ) -> Result<Self> {
        Self::from_records(rows.into_iter().collect(), &ReadOptions::default())
    }

    /// Decides what the values of `records` mean, and groups them by user.
    pub fn from_records(records: Records, options: &ReadOptions) -> Result<Self> {
        let name = records.name().to_owned();
        let mut data = Self::build(records, options).map_err(|error| error.in_file(&name))?;
        for diagnostic in &mut data.diagnostics {
            if diagnostic.kind() == crate::DiagnosticKind::Warning {
                *diagnostic = diagnostic.clone().in_file(&name);
            }
        }
        Ok(data)
    }

    fn build(mut records: Records, options: &ReadOptions) -> Result<Self> {
        records.validate()?;
        if options.ignores_values() {
            records.values.clear();
        }
        let has_values = !records.values.is_empty();
        let mut diagnostics = std::mem::take(&mut records.source.diagnostics);
        if let Some(column) = &records.source.unweighted_event_column {
            let model_kinds = options
                .following
                .as_ref()
                .map(|schema| &schema.unweighted_events[..]);
            diagnostics.extend(check_unweighted_events(
                column,
                &records.source.event_kinds.0,
                model_kinds,
                has_values,
            )?);
        }
        let mut warn_of_skipped = |count: usize, reason: &str| {
            let message = || format!("{} without {reason} skipped", format_count(count, "row"));
            diagnostics.extend((count > 0).then(|| Diagnostic::warning(message())));
        };
        let has_ids = |records: &Records, row: usize| {
            records.users[row] != MISSING && records.items[row] != MISSING
        };
        warn_of_skipped(records.retain_from(0, has_ids), "a user or item");

        let ValueSchema { feedback, unrated } =
            infer::infer_values(&records.values, records.source.hints, options)?;
        let range = ValueSample::new(&records.values, unrated);
        let meaning = if range.is_empty() {
            feedback.to_string()
        } else {
            format!("values {} to {} as {feedback}", range.lowest, range.highest)
        };
        for value in records.values.iter_mut().filter(|it| Some(**it) == unrated) {
            *value = Feedback::SEEN;
        }
        if !has_values {
            records.values = vec![1.0; records.users.len()];
        } else if options.following.is_none() {
            let marker = unrated.map_or(String::new(), |marker| format!(" ({marker} means none)"));
            let has_value = |records: &Records, row: usize| !records.values[row].is_nan();
            warn_of_skipped(
                records.retain_from(0, has_value),
                &format!("a value{marker}"),
            );
        }
        if records.users.is_empty() {
            return Err(Error::input("has no rows with a user, an item and a value"));
        }
        diagnostics.extend(records.clean_times());

        let source = std::mem::take(&mut records.source);
        let (users, items, events) = group_by_user(records, feedback.values);
        if let Some((date, line)) = source
            .invalid_times
            .first
            .filter(|_| has_unordered_ratings(&events))
        {
            let message = format!(
                "some pairs are rated twice and the latest counts, but the date {date} cannot be read or could mean two days"
            );
            let error = Error::input(message).with_hint("write dates like 2024-01-31");
            return Err(line.into_iter().fold(error, Error::at_line));
        }
        let repeat_count = events.event_count() - events.pairs().nonzero_count();
        let repeats =
            (repeat_count > 0).then(|| format!("{} repeated", format_thousands(repeat_count)));
        let mut summary = Vec::from_iter([source.description, meaning].into_iter().chain(repeats));
        summary.retain(|part| !part.is_empty());
        Ok(Self {
            users,
            items,
            matrix: events.pairs.clone(),
            catalog: Arc::new(source.catalog),
            schema: Schema {
                feedback,
                unrated,
                ignores_values: options.ignores_values(),
                counts_rows: !has_values && feedback.values == Values::Counts,
                weights: options.get_event_weights().cloned(),
                unweighted_events: source.event_kinds.0,
                ..source.schema
            },
            summary: summary.join("; "),
            diagnostics,
            events,
            filtered_items: Vec::new(),
        })
    }

    /// The same data, joined with a table of its items. The join is described in its diagnostics.
    pub fn with_items(mut self, table: &ItemTable) -> Result<Self> {
        let (catalog, diagnostics) =
            table.join(self.items.len(), |id| self.items.position(id).is_some())?;
        self.diagnostics.extend(diagnostics);
        self.catalog = Arc::new(catalog);
        Ok(self)
    }

    /// What the values mean.
    pub fn feedback(&self) -> Feedback {
        self.schema.feedback
    }

    /// Each user's events, with repeats and times.
    pub fn events(&self) -> &Events {
        &self.events
    }

    /// The number of pairs that count as likes.
    pub fn count_likes(&self) -> usize {
        let is_like = |&&value: &&f32| self.schema.feedback.is_like(value);
        self.matrix.values.iter().filter(is_like).count()
    }

    /// Fails unless the events have times.
    pub fn require_times(&self) -> Result<()> {
        (!self.events.times().is_empty()).ok_or_else(|| {
            Error::input("this needs dates, and the data has none that can be read")
                .with_hint("name their column with `time-column`, and write them like 2024-01-31")
        })
    }

    /// These events over `item_count` other items and on another scale, such as a model's. `mapping`
    /// gives the other item for each of the data's own. Events without one are omitted.
    pub fn project(
        &self,
        mapping: &[Option<Item>],
        item_count: usize,
        feedback: &Feedback,
    ) -> Events {
        let own = self.feedback();
        let is_same_kind = own.values == feedback.values;
        let mut converted = vec![
            0.0;
            if is_same_kind {
                0
            } else {
                self.events.event_count()
            }
        ];
        if !is_same_kind {
            // Whether a pair is liked depends on all of its events.
            for repeats in self.events.iter_all_pair_ranges() {
                let merged = self.events.merge_values(repeats.clone());
                converted[repeats].fill(own.convert(merged, feedback));
            }
        }
        let log = &self.events.log;
        self.events.translate(item_count, feedback.values, |event| {
            let item =
                (*mapping.get(log.items[event].index())?).filter(|it| it.index() < item_count)?;
            let value = if is_same_kind {
                own.convert(log.values[event], feedback)
            } else {
                converted[event]
            };
            Some((item, value))
        })
    }
}

/// Whether some pair has two different ratings, and lacks the time of one.
fn has_unordered_ratings(events: &Events) -> bool {
    let is_unordered = |repeats: std::ops::Range<usize>| {
        let lacks_time = events
            .times()
            .get(repeats.start)
            .is_none_or(|&time| time == NO_TIME);
        lacks_time
            && events.log.values[repeats]
                .windows(2)
                .any(|pair| pair[0] != pair[1])
    };
    events.values == Values::Ratings && events.iter_all_pair_ranges().any(is_unordered)
}

/// Sorts the ids that are in use, and rewrites `indices` to match.
fn sort_ids(mut ids: Vec<String>, indices: &mut [u32]) -> Ids {
    let mut is_used = vec![false; ids.len()];
    for &index in indices.iter() {
        is_used[index as usize] = true;
    }
    let used: Vec<_> = (0..ids.len()).filter(|&index| is_used[index]).collect();
    let used_ids = used.iter().map(|&index| std::mem::take(&mut ids[index]));
    let (sorted, sorted_indices) = Ids::from_unsorted(used_ids.collect());
    let mut new_indices = vec![0; ids.len()];
    for (old, new) in used.into_iter().zip(sorted_indices) {
        new_indices[old] = new;
    }
    indices
        .par_iter_mut()
        .for_each(|index| *index = new_indices[*index as usize]);
    sorted
}

fn group_by_user(mut records: Records, values: Values) -> (Ids, Ids, Events) {
    let (user_ids, item_ids) = rayon::join(
        || sort_ids(records.user_ids, &mut records.users),
        || sort_ids(records.item_ids, &mut records.items),
    );
    let users = records.users;
    let mut starts = vec![0; user_ids.len() + 1];
    for run in users.chunk_by(|a, b| a == b) {
        starts[run[0] as usize + 1] += run.len();
    }
    for user in 1..starts.len() {
        starts[user] += starts[user - 1];
    }
    // One column is sorted at a time, so that only one is ever in memory twice.
    if !users.is_sorted() {
        records.items = sort_by_user(&records.items, &users, &starts);
        records.values = sort_by_user(&records.values, &users, &starts);
        records.times = sort_by_user(&records.times, &users, &starts);
    }
    drop(users);
    let log = Matrix {
        starts,
        items: bytemuck::cast_vec(records.items),
        values: records.values,
        width: item_ids.len(),
    };
    (user_ids, item_ids, Events::new(log, records.times, values))
}

/// A stable counting sort by user.
fn sort_by_user<T: Copy + Default>(column: &[T], users: &[u32], starts: &[usize]) -> Vec<T> {
    let mut sorted = vec![T::default(); column.len()];
    let mut next_offsets = starts.to_vec();
    for (&value, &user) in column.iter().zip(users) {
        sorted[next_offsets[user as usize]] = value;
        next_offsets[user as usize] += 1;
    }
    sorted
}
