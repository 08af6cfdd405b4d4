//! Converting typed columns to records, a column to a thread.

use super::conversion::{Conversion, RecordsBuilder, report_invalid_value};
use crate::data::{Layout, NO_TIME, ReadOptions, Records};
use crate::io::{Column, ColumnBatch, NULL_INTEGER, TableSample, TypedTable};
use crate::{Error, Result};

/// One batch, whose columns are looked up by their index in the table.
struct BatchView<'a> {
    conversion: &'a Conversion,
    batch: &'a ColumnBatch,
    /// The table's index for each column of the batch.
    column_indices: &'a [usize],
}

impl BatchView<'_> {
    fn get_column(&self, table_index: usize) -> &Column {
        let index = self.column_indices.binary_search(&table_index);
        &self.batch.columns[index.expect("the batch has every required column")]
    }

    fn locate(&self, error: Error, row: usize) -> Error {
        match self.batch.lines.get(row) {
            Some(&line) => error.at_line(line),
            None => error,
        }
    }

    #[inline]
    fn convert_value(&self, column: &Column, row: usize) -> Result<f32> {
        let value = column.get(row);
        let number = value.to_number(self.conversion.thousands_marks);
        number.ok_or_else(|| self.locate(report_invalid_value(value.to_text().as_bytes()), row))
    }

    /// Appends the values and the times of the rows.
    fn append_values_and_times(&self, records: &mut Records) -> Result<()> {
        let Conversion {
            roles,
            options,
            time_format,
            ..
        } = self.conversion;
        let rows = 0..self.batch.row_count();
        let source = &mut records.source;
        let values = roles.value.map(|index| self.get_column(index));
        let events = roles.event.map(|index| self.get_column(index));
        let weighted_events = events.zip(options.get_event_weights());
        let first_row = records.values.len();
        match values {
            Some(Column::Float(numbers))
                if !numbers
                    .iter()
                    .fold(false, |any, &it| any | (it as f32).is_infinite()) =>
            {
                records
                    .values
                    .extend(numbers.iter().map(|&number| number as f32));
            }
            Some(Column::Integer(numbers)) => {
                let convert = |&number: &i64| {
                    if number == NULL_INTEGER {
                        f32::NAN
                    } else {
                        number as f32
                    }
                };
                records.values.extend(numbers.iter().map(convert));
            }
            Some(column) => {
                for row in rows.clone() {
                    records.values.push(self.convert_value(column, row)?);
                }
            }
            None if weighted_events.is_some() => records.values.resize(first_row + rows.len(), 1.0),
            None => {}
        }
        if let Some((events, weights)) = weighted_events {
            for (row, value) in records.values[first_row..].iter_mut().enumerate() {
                let weight = weights.get(events.get(row).to_text().as_bytes());
                *value *= weight.map_err(|error| self.locate(error, row))?;
            }
        }
        if let Some(events) = roles.unweighted_event.map(|index| self.get_column(index)) {
            for row in rows.clone() {
                source
                    .event_kinds
                    .insert(events.get(row).to_text().as_bytes());
            }
        }
        if let Some(times) = roles.time.map(|index| self.get_column(index)) {
            let mut convert_row = |row: usize| match times.get(row) {
                value if let Some(time) = value.to_time_in(*time_format) => time,
                value if value.is_missing() => NO_TIME,
                value => (source.invalid_times).record(value.to_text().as_bytes(), || {
                    self.batch.lines.get(row).copied()
                }),
            };
            // Each arm converts the valid times of one layout, and leaves the rest to `convert_row`.
            let finish_row =
                |(row, time): (usize, Option<u32>)| time.unwrap_or_else(|| convert_row(row));
            match times {
                Column::Integer(numbers) => {
                    let convert =
                        |&number: &i64| time_format.convert_integer(number.try_into().ok()?);
                    records
                        .times
                        .extend(numbers.iter().map(convert).enumerate().map(finish_row));
                }
                Column::Time(seconds) => {
                    let converted = seconds.iter().map(|&time| u32::try_from(time).ok());
                    records.times.extend(converted.enumerate().map(finish_row));
                }
                Column::Dictionary { values, codes } => {
                    let parsed: Vec<_> = (0..values.row_count())
                        .map(|code| values.get(code).to_time_in(*time_format))
                        .collect();
                    let converted = codes.iter().map(|&code| *parsed.get(code as usize)?);
                    records.times.extend(converted.enumerate().map(finish_row));
                }
                _ => records
                    .times
                    .extend(rows.map(|row| (row, None)).map(finish_row)),
            }
        }
        Ok(())
    }

    fn append_events(&self, builder: &mut RecordsBuilder) -> Result<()> {
        let roles = &self.conversion.roles;
        let RecordsBuilder {
            user_ids,
            item_ids,
            records,
            ..
        } = builder;
        let first_row = records.users.len();
        let mut users = std::mem::take(&mut records.users);
        let mut items = std::mem::take(&mut records.items);
        let encode_ids = || {
            rayon::join(
                || user_ids.encode_column(self.get_column(roles.user), &mut users),
                || item_ids.encode_column(self.get_column(roles.item), &mut items),
            )
        };
        let ((user_result, item_result), result) =
            rayon::join(encode_ids, || self.append_values_and_times(records));
        user_result.and(item_result).and(result)?;
        records.users = users;
        records.items = items;
        if let Some(events) = roles
            .event
            .filter(|_| self.conversion.options.only_event.is_some())
        {
            let events = self.get_column(events);
            let includes_row = |row: usize| {
                self.conversion
                    .includes_event(events.get(row).to_text().as_bytes())
            };
            records.retain_from(first_row, |_, row| includes_row(row - first_row));
        }
        Ok(())
    }

    /// In a wide table, an empty cell and a zero both stand for no event.
    fn append_wide(&self, builder: &mut RecordsBuilder) -> Result<()> {
        let items = self
            .conversion
            .sample
            .header
            .iter()
            .zip(&self.batch.columns)
            .skip(1);
        for row in 0..self.batch.row_count() {
            let user = self.batch.columns[0].get(row);
            for (item, column) in items.clone() {
                let value = self.convert_value(column, row)?;
                if value != 0.0 && !value.is_nan() {
                    builder.records.values.push(value);
                    builder.push_pair(user.to_text().as_bytes(), item.as_bytes())?;
                }
            }
        }
        Ok(())
    }
}

impl Conversion {
    /// The indices of the columns that are read, ascending.
    fn list_required_columns(&self) -> Result<Vec<usize>> {
        match self.roles.layout {
            Layout::Table => Ok(self.roles.list_used_columns()),
            Layout::Wide => Ok((0..self.sample.column_count()).collect()),
            layout @ (Layout::Lists | Layout::Baskets) => Err(Error::setting(
                "layout",
                format!("{layout} is for text files"),
            )),
        }
    }
}

impl RecordsBuilder {
    fn append_batch(
        &mut self,
        conversion: &Conversion,
        column_indices: &[usize],
        batch: &ColumnBatch,
    ) -> Result<()> {
        let has_all_rows = |column: &Column| column.row_count() == batch.row_count();
        if batch.columns.len() != column_indices.len() || !batch.columns.iter().all(has_all_rows) {
            return Err(Error::input(
                "has missing columns, or columns of different lengths",
            ));
        }
        let view = BatchView {
            conversion,
            batch,
            column_indices,
        };
        match conversion.roles.layout {
            Layout::Wide => view.append_wide(self)?,
            _ => view.append_events(self)?,
        }
        self.check_size()
    }

    pub(super) fn append_typed(
        &mut self,
        file: &str,
        table: &mut dyn TypedTable,
        options: &ReadOptions,
    ) -> Result<()> {
        let first_rows = table.read_sample()?;
        if first_rows.row_count() == 0 {
            return Ok(());
        }
        let conversion = Conversion::new(
            TableSample::from_batch(table.column_names(), &first_rows),
            options,
        )?;
        self.begin_table(file, &conversion)?;
        let columns = conversion.list_required_columns()?;
        while let Some(batch) = table.read_batch(&columns)? {
            self.append_batch(&conversion, &columns, &batch)?;
        }
        Ok(())
    }
}

/// Reads a data frame, a batch of rows at a time, exactly as a file of the same table is read.
pub struct FrameReader {
    conversion: Conversion,
    required_columns: Vec<usize>,
    builder: RecordsBuilder,
}

impl FrameReader {
    /// What a frame is called in messages.
    const NAME: &str = "the frame";
    /// The number of rows that [`FrameReader::new`] should be given.
    pub const SAMPLE_ROWS: usize = crate::io::SAMPLE_ROWS;

    /// A reader for a frame with these column `names`, whose first rows are `sample`.
    pub fn new(names: &[String], sample: &ColumnBatch, options: &ReadOptions) -> Result<Self> {
        let conversion = Conversion::new(TableSample::from_batch(names, sample), options);
        let conversion = conversion.map_err(|error| error.in_file(Self::NAME))?;
        let mut builder = RecordsBuilder::default();
        builder.begin_table(Self::NAME, &conversion)?;
        Ok(Self {
            required_columns: conversion.list_required_columns()?,
            conversion,
            builder,
        })
    }

    /// The indices of the columns that each batch must have, in order.
    pub fn required_columns(&self) -> &[usize] {
        &self.required_columns
    }

    /// The layout, and the name of each column that has a role.
    pub fn schema(&self) -> &crate::data::Schema {
        &self.builder.records.source.schema
    }

    /// Appends the next rows.
    pub fn append(&mut self, batch: &ColumnBatch) -> Result<()> {
        let result = self
            .builder
            .append_batch(&self.conversion, &self.required_columns, batch);
        result.map_err(|error| error.in_file(Self::NAME))
    }

    /// The records of all rows.
    pub fn finish(self) -> Result<Records> {
        self.builder.finish(Self::NAME)
    }
}
