//! Small tables with a header, held in memory as text: item tables, lists and personal exports.

use serde::{Deserialize, Serialize};

use super::column::{ColumnBatch, TypedTable};
use super::header::MAX_HEADER_ROW;
use super::names;
use super::text::{Separator, count_lines};
use crate::Result;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sheet {
    pub(crate) header: Vec<String>,
    /// Each row, with its line.
    pub(crate) rows: Vec<(usize, Vec<String>)>,
}

impl Sheet {
    /// The table in `text` whose header passes `is_header`. Of several candidates it takes the
    /// widest, and then the first below a Letterboxd list's own description.
    pub(crate) fn find(text: &str, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        let bytes = text.as_bytes();
        let mut candidates = Vec::new();
        for separator in Separator::DELIMITERS {
            let rows = separator
                .sample(bytes, MAX_HEADER_ROW)
                .into_iter()
                .enumerate();
            let headers = rows.filter(|(_, (_, row))| is_header(row));
            candidates.extend(headers.map(|(index, (_, row))| (separator, index, row)));
        }
        let (separator, header_index, header) =
            candidates.into_iter().max_by_key(|(_, index, row)| {
                let has_year = names::position(row, &["year"]).is_some();
                (row.len(), has_year, usize::MAX - index)
            })?;
        let mut rows = Vec::new();
        let mut line = 1;
        let mut previous_start = 0;
        let records = separator.sample(bytes, usize::MAX).into_iter();
        for (offset, row) in records.skip(header_index + 1) {
            let newlines = bytes[offset..].iter().take_while(|it| b"\r\n".contains(it));
            let start = offset + newlines.count();
            line += count_lines(&bytes[previous_start..start]);
            previous_start = start;
            if row != header {
                rows.push((line, row));
            }
        }
        Some(Self { header, rows })
    }

    /// The table in `text` whose header has one of the names in `lists`.
    pub(crate) fn find_by_names(text: &str, lists: &[&str]) -> Option<Self> {
        Self::find(text, |row| names::position(row, lists).is_some())
    }

    /// All rows of a typed table.
    pub(crate) fn from_table(table: &mut dyn TypedTable) -> Result<Self> {
        let mut sheet = Self {
            header: table.column_names().to_vec(),
            rows: Vec::new(),
        };
        let columns = Vec::from_iter(0..sheet.header.len());
        while let Some(batch) = table.read_batch(&columns)?.filter(|it| it.row_count() > 0) {
            sheet.append(&batch);
        }
        Ok(sheet)
    }

    pub(crate) fn append(&mut self, batch: &ColumnBatch) {
        let lines = batch.lines.iter().copied().chain(self.rows.len() + 1..);
        self.rows.extend(lines.zip(batch.format_rows()));
    }

    /// The index of the column with one of the names in `lists`.
    pub(crate) fn find_column(&self, lists: &[&str]) -> Option<usize> {
        names::position(&self.header, lists)
    }

    /// Every cell of a column. One that a row lacks is empty.
    pub(crate) fn iter_cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        let rows = self.rows.iter();
        rows.map(move |(_, row)| row.get(column).map_or("", String::as_str))
    }
}
