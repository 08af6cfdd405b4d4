//! Excel workbooks (`.xlsx`).

use std::io::Cursor;

use calamine::{Data, DataRef, Reader, Xlsx};

use super::column::{ColumnBatch, SAMPLE_ROWS, TypedTable};
use super::header::MAX_HEADER_ROW;
use super::names;
use super::value::Value;
use crate::{Error, Result};

/// A row's line, and its cells with their column indices.
type Row = (usize, Vec<(usize, Value<'static>)>);

/// The one worksheet of a workbook that holds a table.
pub(super) struct Worksheet {
    names: Vec<String>,
    /// The worksheet's column index for each name.
    column_indices: Vec<usize>,
    rows: Vec<Row>,
}

fn report_corruption(cause: calamine::XlsxError) -> Error {
    Error::input(format!("cannot be read as a workbook ({cause})"))
        .with_hint("save it again, or as CSV")
}

fn convert_cell(cell: DataRef) -> Value<'static> {
    const DAYS_TO_1970: f64 = 25_569.0;
    match Data::from(cell) {
        Data::Empty | Data::Error(_) => Value::Null,
        Data::Bool(value) => Value::Bool(value),
        Data::Int(number) => Value::Integer(number.into()),
        Data::Float(number) => Value::Float(number),
        Data::DateTime(time) => {
            let (year, month, day, ..) = time.to_ymd_hms_milli();
            let date = chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
            let days = date.map_or(-DAYS_TO_1970, |date| f64::from(date.to_epoch_days()));
            Value::Time(((days + time.as_f64().fract()) * 86_400.0).round() as i64)
        }
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
            Value::Text(text.into())
        }
    }
}

/// The rows that have a value. Cells are streamed, so that memory follows their number and not
/// the worksheet's extent.
fn read_rows(workbook: &mut Xlsx<Cursor<Vec<u8>>>, name: &str) -> Result<Vec<Row>> {
    let mut cells = match workbook.worksheet_cells_reader(name) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(Vec::new()),
        cells => cells.map_err(report_corruption)?,
    };
    let mut rows: Vec<Row> = Vec::new();
    while let Some(cell) = cells.next_cell().map_err(report_corruption)? {
        let (row, column) = cell.get_position();
        let value = convert_cell(cell.get_value().clone());
        if value.to_text().is_empty() {
            continue;
        }
        let line = row as usize + 1;
        match rows.last_mut() {
            Some((last_line, cells)) if *last_line == line => cells.push((column as usize, value)),
            _ => rows.push((line, vec![(column as usize, value)])),
        }
    }
    Ok(rows)
}

impl Worksheet {
    pub(super) fn open(bytes: Vec<u8>) -> Result<Self> {
        let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(report_corruption)?;
        let mut tables = Vec::new();
        for name in workbook.sheet_names() {
            let table = Self::from_rows(read_rows(&mut workbook, &name)?);
            tables.extend(table.map(|table| (name, table)));
        }
        let names_an_item = |table: &Self| names::position(&table.names, &[names::ITEM]).is_some();
        if tables.iter().any(|(_, table)| names_an_item(table)) {
            tables.retain(|(_, table)| names_an_item(table));
        }
        if let [(first, _), (second, _), ..] = &tables[..] {
            let message =
                format!("has tables in several worksheets, such as {first:?} and {second:?}");
            return Err(Error::input(message).with_hint("save the one to read by itself"));
        }
        let (_, table) = tables
            .pop()
            .ok_or_else(|| Error::input("has no table with a header"))?;
        Ok(table)
    }

    /// The header is the first of the widest rows at the top, below any title.
    fn from_rows(mut rows: Vec<Row>) -> Option<Self> {
        let top_rows = rows.iter().take(MAX_HEADER_ROW).enumerate();
        let is_text = |(_, value): &(usize, Value)| matches!(value, Value::Text(_));
        let candidates = top_rows.filter(|(_, (_, cells))| cells.iter().any(is_text));
        let (header_index, _) = candidates.rev().max_by_key(|(_, (_, cells))| cells.len())?;
        let (_, header) = rows.drain(..=header_index).next_back()?;
        Some(Self {
            names: header
                .iter()
                .map(|(_, name)| name.to_text().into_owned())
                .collect(),
            column_indices: header.iter().map(|&(index, _)| index).collect(),
            rows,
        })
    }

    fn collect_columns(&self, rows: &[Row], columns: &[usize]) -> ColumnBatch {
        ColumnBatch::from_rows(rows, columns, |cells, column| {
            let cell = cells
                .iter()
                .find(|(index, _)| *index == self.column_indices[column]);
            cell.map_or(Value::Null, |(_, value)| value.clone())
        })
    }
}

impl TypedTable for Worksheet {
    fn column_names(&self) -> &[String] {
        &self.names
    }

    fn read_sample(&mut self) -> Result<ColumnBatch> {
        let sample = &self.rows[..self.rows.len().min(SAMPLE_ROWS)];
        Ok(self.collect_columns(sample, &Vec::from_iter(0..self.names.len())))
    }

    fn read_batch(&mut self, columns: &[usize]) -> Result<Option<ColumnBatch>> {
        let rows = std::mem::take(&mut self.rows);
        Ok((!rows.is_empty()).then(|| self.collect_columns(&rows, columns)))
    }
}
