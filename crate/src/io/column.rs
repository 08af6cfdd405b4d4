//! Typed columns, as Parquet, JSON, spreadsheets and data frames hold them.

use super::value::Value;
use crate::Result;

/// The entry of an integer or time column that stands for no value.
pub const NULL_INTEGER: i64 = i64::MIN;
/// The number of rows from which the roles of columns are inferred.
pub(crate) const SAMPLE_ROWS: usize = 2_000;

/// Consecutive rows of one column.
#[derive(Clone, Debug)]
pub enum Column {
    /// Integers, or [`NULL_INTEGER`].
    Integer(Vec<i64>),
    /// Floats, or NaN.
    Float(Vec<f64>),
    /// Seconds since 1970, or [`NULL_INTEGER`].
    Time(Vec<i64>),
    /// UTF-8 text, in Arrow's layout. Row `i` is `bytes[offsets[i]..offsets[i + 1]]`.
    Text {
        /// The rows, concatenated.
        bytes: Vec<u8>,
        /// One more offset than there are rows.
        offsets: Vec<usize>,
    },
    /// Values of any types.
    Mixed(Vec<Value<'static>>),
    /// Dictionary-encoded values, each of which is converted once.
    Dictionary {
        /// The distinct values.
        values: Box<Column>,
        /// For each row, an index into `values`. One that is out of range stands for no value.
        codes: Vec<u32>,
    },
}

impl Column {
    /// The number of rows.
    pub fn row_count(&self) -> usize {
        match self {
            Self::Integer(values) | Self::Time(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Text { offsets, .. } => offsets.len().saturating_sub(1),
            Self::Mixed(values) => values.len(),
            Self::Dictionary { codes, .. } => codes.len(),
        }
    }

    /// The value in `row`. A row that the column lacks is [`Value::Null`].
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        let get_integer =
            |values: &[i64]| values.get(row).copied().filter(|&it| it != NULL_INTEGER);
        let value = match self {
            Self::Integer(values) => get_integer(values).map(|it| Value::Integer(it.into())),
            Self::Time(values) => get_integer(values).map(Value::Time),
            Self::Float(values) => values.get(row).copied().map(Value::Float),
            Self::Text { bytes, offsets } => (offsets.get(row..row + 2))
                .and_then(|range| bytes.get(range[0]..range[1]))
                .map(|text| Value::Text(String::from_utf8_lossy(text))),
            Self::Mixed(values) => values.get(row).map(|value| match value {
                Value::Text(text) => Value::Text((&**text).into()),
                scalar => scalar.clone(),
            }),
            Self::Dictionary { values, codes } => codes.get(row).map(|&code| values.decode(code)),
        };
        value.unwrap_or_default()
    }

    /// The entry `code` of a dictionary. It is a call of its own so that [`Column::get`] can be inlined.
    #[inline(never)]
    fn decode(&self, code: u32) -> Value<'_> {
        self.get(code as usize)
    }
}

/// Consecutive rows of some columns of a table.
#[derive(Clone, Debug, Default)]
pub struct ColumnBatch {
    /// The columns, in the order in which they were requested.
    pub columns: Vec<Column>,
    /// The line of each row in its file. It is empty if the source has no lines.
    pub lines: Vec<usize>,
}

impl ColumnBatch {
    /// The batch of the `columns` of row-wise data, given a getter for a row and a column index.
    pub(super) fn from_rows<R: Sync>(
        rows: &[(usize, R)],
        columns: &[usize],
        get_value: impl Fn(&R, usize) -> Value<'static>,
    ) -> Self {
        let collect_column = |&column: &usize| {
            Column::Mixed(rows.iter().map(|(_, row)| get_value(row, column)).collect())
        };
        Self {
            columns: columns.iter().map(collect_column).collect(),
            lines: rows.iter().map(|&(line, _)| line).collect(),
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, Column::row_count)
    }

    /// The rows as text.
    pub(crate) fn format_rows(&self) -> impl Iterator<Item = Vec<String>> {
        (0..self.row_count()).map(|row| {
            let cells = self.columns.iter().map(|column| column.get(row));
            cells.map(|value| value.to_text().into_owned()).collect()
        })
    }
}

/// A file of named, typed columns.
pub(crate) trait TypedTable {
    fn column_names(&self) -> &[String];

    /// The first rows of every column. It does not advance [`TypedTable::read_batch`].
    fn read_sample(&mut self) -> Result<ColumnBatch>;

    /// The next rows of `columns`, which are the same in every call, or `None` at the end.
    fn read_batch(&mut self, columns: &[usize]) -> Result<Option<ColumnBatch>>;
}
