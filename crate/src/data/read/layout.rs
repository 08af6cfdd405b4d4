//! Inferring the [`Layout`] of a table from its first rows.

use foldhash::HashSet;

use crate::data::Layout;
use crate::io::text::Separator;
use crate::io::{TableSample, names};
use crate::{Error, Result};

/// The most columns of an ordinary table of events: user, item, value and time.
const EVENT_COLUMNS: usize = 4;

/// The layout of `sample`. `model_layout` is that of the training data, if this table follows it.
pub(super) fn infer_layout(sample: &TableSample, model_layout: Option<Layout>) -> Result<Layout> {
    if !sample.header.is_empty() {
        return Ok(if is_wide(sample, model_layout) {
            Layout::Wide
        } else {
            Layout::Table
        });
    }
    let has_spaces = sample.separator == Some(Separator::SPACES);
    let is_ragged = {
        let other_widths = sample
            .rows
            .iter()
            .filter(|row| row.len() != sample.column_count());
        10 * other_widths.count() > sample.rows.len()
    };
    let users: Vec<_> = sample
        .iter_values(0)
        .map(|id| id.parse::<u64>().ok())
        .collect();
    let users_ascend = users.len() > 2 && users[0].is_some() && users.is_sorted_by(|a, b| a < b);
    let users_repeat = 10 * collect_distinct(sample, 0).len() < 9 * sample.rows.len();
    let has_long_rows = sample.rows.iter().any(|row| row.len() > EVENT_COLUMNS);
    let has_one_list_per_user = is_ragged && !users_repeat
        || users_ascend && sample.column_count() > 2 && model_layout.is_none();
    match model_layout {
        Some(layout @ Layout::Baskets) => Ok(layout),
        Some(layout @ Layout::Lists) if has_spaces || is_ragged => Ok(layout),
        _ if has_spaces && has_one_list_per_user => Ok(Layout::Lists),
        _ if is_ragged && (has_long_rows || has_spaces) || has_repeated_item_columns(sample) => {
            Err(Error::input("has no header, and its lines seem to hold several items each").with_hint(
                "pass `layout=baskets` if each line is a basket, `layout=lists` if each starts with its user, or `layout=table` if each is one event",
            ))
        }
        _ => Ok(Layout::Table),
    }
}

fn collect_distinct(sample: &TableSample, column: usize) -> HashSet<&str> {
    sample.iter_values(column).collect()
}

/// Whether the last two columns hold values from one large set, as the items of baskets do.
fn has_repeated_item_columns(sample: &TableSample) -> bool {
    const MIN_DISTINCT: usize = 12;
    let width = sample.column_count();
    if width <= EVENT_COLUMNS {
        return false;
    }
    let [last, previous] = [1, 2].map(|offset| collect_distinct(sample, width - offset));
    let distinct_count = last.len().min(previous.len());
    let is_decimal = |text: &&str| text.contains('.');
    distinct_count >= MIN_DISTINCT
        && !last.iter().any(is_decimal)
        && !sample.has_dates(width - 1)
        && 5 * last.intersection(&previous).count() > distinct_count
}

/// Whether a table has a row for each user, and a numeric column for each item.
fn is_wide(sample: &TableSample, model_layout: Option<Layout>) -> bool {
    let has_item_column = names::position(&sample.header, &[names::ITEM]).is_some();
    let follows_wide = model_layout == Some(Layout::Wide);
    let is_numeric =
        |column: usize| sample.is_numeric(column) || sample.iter_values(column).next().is_none();
    // Among many items, one may be called "score" or "time".
    let role_count = sample
        .header
        .iter()
        .skip(1)
        .filter(|it| names::has_role(it))
        .count();
    let has_roles = if follows_wide {
        has_item_column
    } else {
        10 * role_count >= sample.column_count()
    };
    (sample.column_count() > EVENT_COLUMNS || follows_wide)
        && !has_roles
        && collect_distinct(sample, 0).len() == sample.rows.len()
        && (1..sample.column_count()).all(is_numeric)
}

/// The id that pads baskets to one length: it repeats at the start or the end of a line.
pub(super) fn detect_padding(sample: &TableSample) -> Option<&'static str> {
    let pads_a_row = |id: &&str| {
        let is_run = |run: Option<&[String; 2]>| run.is_some_and(|it| it[0] == *id && it[1] == *id);
        sample
            .rows
            .iter()
            .any(|row| is_run(row.first_chunk()) || is_run(row.last_chunk()))
    };
    ["0", "-1"].into_iter().find(pads_a_row)
}
