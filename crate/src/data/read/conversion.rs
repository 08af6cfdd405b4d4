//! What the readers of text and of typed columns share: how one table's cells are converted, and the
//! records that they are appended to.

use super::accumulators::quote_field;
use super::roles::Roles;
use crate::data::infer::ValueHints;
use crate::data::records::check_size;
use crate::data::{ReadOptions, Records, Values};
use crate::io::{IdEncoder, TableSample, TimeFormat};
use crate::{Error, Result};

/// How the cells of one table are converted.
pub(super) struct Conversion {
    pub(super) sample: TableSample,
    pub(super) roles: Roles,
    pub(super) time_format: TimeFormat,
    /// The bytes that may separate the thousands of a value.
    pub(super) thousands_marks: &'static [u8],
    pub(super) options: ReadOptions,
}

impl Conversion {
    pub(super) fn new(sample: TableSample, options: &ReadOptions) -> Result<Self> {
        let roles = Roles::infer(&sample, options)?;
        let time_samples = roles.time.into_iter().flat_map(|it| sample.iter_values(it));
        let hints = ValueHints::from_columns(&roles.get_names(&sample), options);
        let has_counts = options.values.or(hints.named) == Some(Values::Counts);
        Ok(Self {
            time_format: TimeFormat::detect(time_samples),
            thousands_marks: if has_counts {
                roles.detect_thousands_marks(&sample)
            } else {
                b""
            },
            sample,
            roles,
            options: options.clone(),
        })
    }

    /// Whether a row whose event is of this `kind` is read at all.
    #[inline]
    pub(super) fn includes_event(&self, kind: &[u8]) -> bool {
        let requested = self.options.only_event.as_ref();
        requested.is_none_or(|requested| requested.as_bytes().eq_ignore_ascii_case(kind))
    }
}

pub(super) fn report_invalid_value(text: &[u8]) -> Error {
    Error::input(format!(
        "the value {} is not a finite number",
        quote_field(text)
    ))
    .with_hint("fix the row, or choose another `value-column`")
}

/// The records of one or more tables, while their ids are being encoded.
#[derive(Default)]
pub(super) struct RecordsBuilder {
    pub(super) user_ids: IdEncoder,
    pub(super) item_ids: IdEncoder,
    pub(super) records: Records,
    /// The lines of the files that have been read, which number the baskets of later ones.
    pub(super) line_count: usize,
}

impl RecordsBuilder {
    /// Records how the first table is read, and rejects a later one with other columns.
    pub(super) fn begin_table(&mut self, file: &str, conversion: &Conversion) -> Result<()> {
        let Conversion {
            sample,
            roles,
            options,
            ..
        } = conversion;
        let columns = roles.get_names(sample);
        let source = &mut self.records.source;
        if !source.name.is_empty() {
            let is_consistent = source.schema.columns == columns;
            return is_consistent
                .ok_or_else(|| Error::input("is not laid out like the files before it"));
        }
        source.name = file.to_owned();
        source.description = roles.describe(sample);
        source.diagnostics = roles.list_assumptions(sample, options);
        source.hints = ValueHints::from_columns(&columns, options);
        source.unweighted_event_column = roles.unweighted_event.map(|it| sample.header[it].clone());
        source.schema.layout = roles.layout;
        source.schema.headerless_width = sample.header.is_empty().then(|| sample.column_count());
        source.schema.columns = columns;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push_pair(&mut self, user: &[u8], item: &[u8]) -> Result<()> {
        self.records.users.push(self.user_ids.encode(user)?);
        self.records.items.push(self.item_ids.encode(item)?);
        Ok(())
    }

    pub(super) fn check_size(&self) -> Result<()> {
        check_size(self.records.users.len(), self.item_ids.id_count())
    }

    pub(super) fn finish(mut self, file: &str) -> Result<Records> {
        if self.records.source.name.is_empty() {
            return Err(Error::file(file, "has no rows"));
        }
        self.records.user_ids = self.user_ids.decode_ids();
        self.records.item_ids = self.item_ids.decode_ids();
        Ok(self.records)
    }
}
