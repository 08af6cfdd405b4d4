//! A table's first rows: what separates its fields, and whether it has a header.

use super::column::{ColumnBatch, SAMPLE_ROWS};
use super::dates::TimeFormat;
use super::json::is_json;
use super::names;
use super::numbers::{is_missing, parse_number};
use super::text::Separator;
use crate::{Error, Result};

/// The lowest row at which a header is looked for, below titles and notes.
pub(super) const MAX_HEADER_ROW: usize = 30;

/// Rows as text, each with its offset in the file.
type Records = [(usize, Vec<String>)];

/// What the caller knows of a file's header.
#[derive(Default)]
pub(crate) struct HeaderHints<'a> {
    /// Names that identify the header.
    pub(crate) column_names: Vec<&'a str>,
    /// The first row is a header, whatever it holds.
    pub(crate) has_header: bool,
    /// The first row is data, whatever it holds.
    pub(crate) has_no_header: bool,
    /// Spaces separate the fields if nothing else does.
    pub(crate) allows_spaces: bool,
}

/// The header and the first rows of a table, as text.
#[derive(Clone, Debug)]
pub(crate) struct TableSample {
    /// `None` for a typed table.
    pub(crate) separator: Option<Separator>,
    /// The offset of the first record, after any title and header.
    pub(crate) start: usize,
    /// Empty if the file has none.
    pub(crate) header: Vec<String>,
    pub(crate) rows: Vec<Vec<String>>,
}

/// The most common length of a row, and the fraction of rows that have it.
fn find_common_width(rows: &Records) -> (usize, f32) {
    let mut widths: Vec<_> = rows.iter().map(|(_, row)| row.len()).collect();
    widths.sort_unstable();
    let longest = widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
    longest.map_or((0, 0.0), |run| {
        (run[0], run.len() as f32 / rows.len() as f32)
    })
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_ascii_digit())
}

/// Whether `field` is several numbers with spaces between them.
fn is_number_sequence(field: &str) -> bool {
    field.contains(' ') && field.split_whitespace().all(|it| it.parse::<f64>().is_ok())
}

/// The separator that splits the first lines most evenly, if they are a table at all.
fn detect_separator(block: &[u8]) -> Option<Separator> {
    let score_separator = |separator: Separator| {
        let rows = separator.sample(block, 2 * MAX_HEADER_ROW);
        let (width, fraction) = find_common_width(&rows);
        let fields = || rows.iter().flat_map(|(_, row)| row);
        let year_count = fields().filter(|field| field.ends_with(')')).count();
        let id_count = fields()
            .filter(|it| !is_word(it) && !it.contains('('))
            .count();
        let hides_ids =
            |(_, row): &(usize, Vec<String>)| row.iter().take(2).any(|it| is_number_sequence(it));
        let score = 1 + (fraction * 10.0) as usize;
        match separator {
            _ if width < 2 => None,
            // "Blade Runner" is not a user and an item, and nor is "Matrix, The (1999)".
            Separator::SPACES => (10 * id_count >= 8 * fields().count()).then_some((separator, 0)),
            _ if width == 2 && fraction < 0.9 && 2 * year_count > rows.len() => None,
            Separator::Byte(byte) if rows.iter().all(hides_ids) => {
                Some((Separator::SpacesOr(byte), score))
            }
            _ => Some((separator, score)),
        }
    };
    let separators = Separator::DELIMITERS.into_iter().chain([Separator::SPACES]);
    let scores = separators.rev().filter_map(score_separator);
    scores
        .max_by_key(|&(_, score)| score)
        .map(|(separator, _)| separator)
}

/// Whether a text has one title or id on each line, and is neither a table nor a document.
pub(crate) fn is_plain_list(text: &str) -> bool {
    const MAX_TITLE_LENGTH: usize = 300;
    let text = text.trim_start();
    let is_netflix = text
        .lines()
        .next()
        .is_some_and(|it| parse_netflix_heading(it.as_bytes()).is_some());
    let is_markup = |line: &str| {
        ["<", "# ", "## ", "```"]
            .iter()
            .any(|mark| line.starts_with(mark))
            || line.len() > MAX_TITLE_LENGTH
    };
    let is_document = is_json(text.as_bytes()) || text.split(['\n', '\r']).any(is_markup);
    !is_netflix && !is_document && detect_separator(text.as_bytes()).is_none()
}

/// The item of a line like `17:`, which the Netflix Prize puts above each film's ratings.
pub(crate) fn parse_netflix_heading(line: &[u8]) -> Option<&[u8]> {
    let id = line.trim_ascii().strip_suffix(b":")?;
    (!id.is_empty() && id.iter().all(u8::is_ascii_digit)).then_some(id)
}

/// The separator and the index of the first row that names a user and an item, or a hinted column.
fn find_named_header(block: &[u8], hints: &HeaderHints) -> Option<(Separator, usize)> {
    let is_hinted = |name: &String| {
        let mut hinted = hints.column_names.iter();
        hinted.any(|it| names::normalize(it) == names::normalize(name))
    };
    let is_header = |(_, row): &(usize, Vec<String>)| {
        let has_name = |list| names::position(row, &[list]).is_some();
        row.len() > 1
            && (has_name(names::USER) && has_name(names::ITEM) || row.iter().any(is_hinted))
    };
    let mut separators = Separator::DELIMITERS.into_iter().chain([Separator::SPACES]);
    separators.find_map(|separator| {
        let rows = separator.sample(block, 2 * MAX_HEADER_ROW);
        let index = rows.iter().position(is_header)?;
        // A sentence above the table may hold both words.
        let has_common_width = find_common_width(&rows[index..]).0 == rows[index].1.len();
        (separator != Separator::SPACES || has_common_width).then_some((separator, index))
    })
}

impl TableSample {
    /// The sample of a typed table.
    pub(crate) fn from_batch(names: &[String], batch: &ColumnBatch) -> Self {
        Self {
            separator: None,
            start: 0,
            header: names.to_vec(),
            rows: batch.format_rows().take(SAMPLE_ROWS).collect(),
        }
    }

    /// The sample of a delimited file that starts with `block`, and its separator.
    pub(crate) fn from_text(block: &[u8], hints: &HeaderHints) -> Result<(Self, Separator)> {
        let named_header = find_named_header(block, hints).filter(|_| !hints.has_no_header);
        let separator = (named_header.map(|(separator, _)| separator))
            .or_else(|| detect_separator(block))
            .or(hints.allows_spaces.then_some(Separator::SPACES))
            .ok_or_else(|| {
                Error::input("has only one column, like a list of titles, and data needs a user and an item on each line")
                    .with_hint("if spaces separate them, pass `layout=table` or `layout=lists`")
            })?;
        let records = separator.sample(block, SAMPLE_ROWS);
        // Only a row that cannot be a pair is skipped as a title. Other invalid rows are reported.
        let is_table_row = |(_, row): &(usize, Vec<String>)| {
            row.iter().filter(|field| !field.is_empty()).count() > 1 && !row[0].starts_with('#')
        };
        let first_index = (named_header.map(|(_, index)| index))
            .or(hints.has_no_header.then_some(0))
            .or(records.iter().position(is_table_row))
            .unwrap_or(0);
        let (first, rest) = records[first_index..]
            .split_first()
            .ok_or_else(|| Error::input("is empty"))?;
        let mut sample = Self {
            separator: Some(separator),
            start: rest.first().map_or(block.len(), |(offset, _)| *offset),
            header: first.1.clone(),
            rows: rest.iter().map(|(_, row)| row.clone()).collect(),
        };
        let has_header =
            named_header.is_some() || hints.has_header || sample.has_plausible_header();
        if hints.has_no_header || !has_header {
            sample.start = first.0;
            sample.rows.insert(0, std::mem::take(&mut sample.header));
        } else if sample.rows.is_empty() {
            return Err(Error::input("has a header but no rows"));
        }
        Ok((sample, separator))
    }

    /// Whether a first row that does not name both a user and an item is still a header.
    fn has_plausible_header(&self) -> bool {
        // A name may contain a digit, as `ISBN13` does, but it is neither a number nor a date.
        let is_name =
            |text: &str| text.contains(char::is_alphabetic) && !TimeFormat::is_written_date(text);
        let names_typed_column = |column: usize| {
            let name = &self.header[column];
            let is_value = is_missing(name.as_bytes()) || parse_number(name.as_bytes()).is_some();
            is_word(name) && !is_value && (self.is_numeric(column) || self.has_dates(column))
        };
        let has_only_names = self.header.iter().all(|it| it.is_empty() || is_name(it));
        let has_known_name = self.header.iter().any(|name| names::has_role(name));
        names::is_index(&self.header[0])
            || names::is_one_of(&self.header[0], &[names::USER])
            || has_only_names && (has_known_name || (0..self.header.len()).any(names_typed_column))
    }

    /// Whether the first row of a table without a header could be one: its words never recur.
    pub(crate) fn may_have_header(&self, block: &[u8]) -> bool {
        let is_unique_word = |text: &String| {
            let sample_count = self.rows.iter().flatten().filter(|it| *it == text).count();
            let block_count = memchr::memmem::find_iter(block, text).count();
            is_word(text)
                && sample_count == 1
                && (self.rows.len() < SAMPLE_ROWS || block_count == 1)
        };
        self.header.is_empty() && self.rows[0].iter().all(is_unique_word)
    }

    pub(crate) fn column_count(&self) -> usize {
        if self.header.is_empty() {
            self.rows.first().map_or(0, Vec::len)
        } else {
            self.header.len()
        }
    }

    /// The cells of a column that are not missing.
    pub(crate) fn iter_values(&self, column: usize) -> impl Iterator<Item = &str> {
        let cells = self.rows.iter().filter_map(move |row| row.get(column));
        cells
            .map(String::as_str)
            .filter(|text| !is_missing(text.as_bytes()))
    }

    /// Whether over half of a column's values pass `test`.
    pub(crate) fn is_mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        const MAX_TESTED: usize = 200;
        let values = || self.iter_values(column).take(MAX_TESTED);
        2 * values().filter(|text| test(text)).count() > values().count()
    }

    pub(crate) fn is_numeric(&self, column: usize) -> bool {
        self.is_mostly(column, |text| parse_number(text.as_bytes()).is_some())
    }

    /// Whether a column has a date type, or text that is written as dates.
    pub(crate) fn has_dates(&self, column: usize) -> bool {
        self.is_mostly(column, TimeFormat::is_written_date)
    }
}
