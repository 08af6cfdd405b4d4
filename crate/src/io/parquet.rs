//! Parquet files.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use rayon::prelude::*;

use super::column::{Column, ColumnBatch, NULL_INTEGER, SAMPLE_ROWS, TypedTable};
use super::value::Value;
use crate::{Error, Result};

const BATCH_ROWS: usize = 1 << 17;

thread_local! {
    /// Whether a panic on this thread will become an error, and so need not be printed.
    pub(crate) static IS_DECODING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs the decoder, which panics on some corrupt files.
fn catch_corruption<T>(decode: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
    IS_DECODING.set(true);
    let result = catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    let result = result.unwrap_or_else(|_| Err(ParquetError::General("it is corrupt".into())));
    result.map_err(|cause| {
        Error::input(format!("cannot be read as Parquet ({cause})")).with_hint("write it again")
    })
}

/// The next `max_rows` values of a column, converted, with `null` for each null.
fn read_values<T: DataType, V: Clone>(
    reader: &mut ColumnReaderImpl<T>,
    descriptor: &ColumnDescriptor,
    max_rows: usize,
    null: V,
    convert: impl FnMut(&T::T) -> V,
) -> ParquetResult<Vec<V>> {
    let mut levels = Vec::new();
    let mut values = Vec::new();
    let (row_count, ..) = reader.read_records(max_rows, Some(&mut levels), None, &mut values)?;
    let mut converted = values.iter().map(convert);
    if values.len() == row_count {
        return Ok(converted.collect());
    }
    let get_row = |&level: &i16| {
        let value = (level == descriptor.max_def_level()).then(|| converted.next());
        value.flatten().unwrap_or_else(|| null.clone())
    };
    Ok(levels.iter().map(get_row).collect())
}

/// A decimal with its exact digits. Spark and databases store integer ids as decimals too.
fn convert_decimal(unscaled: i128, scale: i32) -> Value<'static> {
    let scale = scale.clamp(0, 38) as usize;
    let unit = 10i128.pow(scale as u32);
    if unscaled % unit == 0 {
        return Value::Integer(unscaled / unit);
    }
    let sign = if unscaled < 0 { "-" } else { "" };
    let [integer, fraction] = [unscaled / unit, unscaled % unit].map(i128::unsigned_abs);
    let digits = format!("{sign}{integer}.{fraction:0scale$}");
    Value::Text(digits.trim_end_matches('0').to_owned().into())
}

/// A byte array that is not plain UTF-8.
fn convert_bytes(bytes: &[u8], descriptor: &ColumnDescriptor) -> Value<'static> {
    match (
        descriptor.converted_type(),
        descriptor.logical_type_ref(),
        bytes,
    ) {
        (ConvertedType::DECIMAL, ..) => {
            let sign = -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
            let append_byte = |number: i128, &byte: &u8| number << 8 | i128::from(byte);
            convert_decimal(
                bytes.iter().fold(sign, append_byte),
                descriptor.type_scale(),
            )
        }
        (_, Some(LogicalType::Float16), &[low, high]) => {
            Value::Float(half::f16::from_le_bytes([low, high]).into())
        }
        (_, Some(LogicalType::Uuid), _) => {
            let format_byte = |(index, byte): (usize, &u8)| {
                let dash = if [4, 6, 8, 10].contains(&index) {
                    "-"
                } else {
                    ""
                };
                format!("{dash}{byte:02x}")
            };
            Value::Text(
                bytes
                    .iter()
                    .enumerate()
                    .map(format_byte)
                    .collect::<String>()
                    .into(),
            )
        }
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => Value::Text(text.replace('\0', "").into()),
            Err(_) => Value::Text(bytes.escape_ascii().to_string().into()),
        },
    }
}

/// The ticks in a second, if the column holds timestamps.
fn get_ticks_per_second(descriptor: &ColumnDescriptor) -> Option<i64> {
    match (descriptor.converted_type(), descriptor.logical_type_ref()) {
        (_, Some(LogicalType::Timestamp(timestamp))) => Some(match timestamp.unit {
            TimeUnit::MILLIS => 1_000,
            TimeUnit::MICROS => 1_000_000,
            TimeUnit::NANOS => 1_000_000_000,
        }),
        (ConvertedType::TIMESTAMP_MILLIS, _) => Some(1_000),
        (ConvertedType::TIMESTAMP_MICROS, _) => Some(1_000_000),
        _ => None,
    }
}

fn read_column(
    reader: &mut ColumnReader,
    descriptor: &ColumnDescriptor,
    max_rows: usize,
) -> ParquetResult<Column> {
    use ColumnReader as Reader;
    use ConvertedType::{DATE, DECIMAL, UINT_32, UINT_64, UTF8};

    macro_rules! read_as {
        ($variant:ident, $reader:ident, $null:expr, $convert:expr) => {
            Column::$variant(read_values($reader, descriptor, max_rows, $null, $convert)?)
        };
    }
    let scale = descriptor.type_scale();
    Ok(match (reader, descriptor.converted_type()) {
        (Reader::BoolColumnReader(reader), _) => {
            read_as!(Mixed, reader, Value::Null, |&it| Value::Bool(it))
        }
        (Reader::Int32ColumnReader(reader), DATE) => {
            read_as!(Time, reader, NULL_INTEGER, |&days| i64::from(days) * 86_400)
        }
        (Reader::Int32ColumnReader(reader), DECIMAL) => {
            read_as!(Mixed, reader, Value::Null, |&it| convert_decimal(
                it.into(),
                scale
            ))
        }
        (Reader::Int32ColumnReader(reader), UINT_32) => {
            read_as!(Integer, reader, NULL_INTEGER, |&it| it
                .cast_unsigned()
                .into())
        }
        (Reader::Int32ColumnReader(reader), _) => {
            read_as!(Integer, reader, NULL_INTEGER, |&it| it.into())
        }
        (Reader::Int64ColumnReader(reader), DECIMAL) => {
            read_as!(Mixed, reader, Value::Null, |&it| convert_decimal(
                it.into(),
                scale
            ))
        }
        (Reader::Int64ColumnReader(reader), UINT_64) => {
            read_as!(Mixed, reader, Value::Null, |&it| Value::Integer(
                it.cast_unsigned().into()
            ))
        }
        (Reader::Int64ColumnReader(reader), _) => match get_ticks_per_second(descriptor) {
            Some(ticks) => read_as!(Time, reader, NULL_INTEGER, |&it| it.div_euclid(ticks)),
            None => read_as!(Integer, reader, NULL_INTEGER, |&it| it),
        },
        (Reader::Int96ColumnReader(reader), _) => {
            read_as!(Time, reader, NULL_INTEGER, |it| it.to_seconds())
        }
        (Reader::FloatColumnReader(reader), _) => {
            read_as!(Float, reader, f64::NAN, |&it| it.into())
        }
        (Reader::DoubleColumnReader(reader), _) => read_as!(Float, reader, f64::NAN, |&it| it),
        (Reader::ByteArrayColumnReader(reader), UTF8) => {
            let mut bytes = Vec::new();
            let lengths = read_values(reader, descriptor, max_rows, 0, |text| {
                bytes.extend(text.data());
                text.len()
            })?;
            let mut offsets = vec![0];
            for length in lengths {
                offsets.push(offsets[offsets.len() - 1] + length);
            }
            Column::Text { bytes, offsets }
        }
        (Reader::ByteArrayColumnReader(reader), _) => {
            read_as!(Mixed, reader, Value::Null, |it| convert_bytes(
                it.data(),
                descriptor
            ))
        }
        (Reader::FixedLenByteArrayColumnReader(reader), _) => {
            read_as!(Mixed, reader, Value::Null, |it| convert_bytes(
                it.data(),
                descriptor
            ))
        }
    })
}

fn open_file(path: &Path) -> Result<SerializedFileReader<File>> {
    let file = File::open(path).map_err(Error::io(path.display()))?;
    catch_corruption(|| SerializedFileReader::new(file))
}

/// One column's position in a file. Each has its own file handle, so that columns decode in parallel.
struct ColumnCursor {
    file: SerializedFileReader<File>,
    leaf_index: usize,
    descriptor: ColumnDescPtr,
    next_row_group: usize,
    reader: Option<ColumnReader>,
}

impl ColumnCursor {
    /// The next rows of the current row group or of a later one. There are none only at the end.
    fn read(&mut self, max_rows: usize) -> ParquetResult<Column> {
        loop {
            if let Some(reader) = &mut self.reader {
                let column = read_column(reader, &self.descriptor, max_rows)?;
                if column.row_count() > 0 {
                    return Ok(column);
                }
            }
            if self.next_row_group == self.file.num_row_groups() {
                return Ok(Column::Mixed(Vec::new()));
            }
            let row_group = self.file.get_row_group(self.next_row_group)?;
            self.reader = Some(row_group.get_column_reader(self.leaf_index)?);
            self.next_row_group += 1;
        }
    }
}

/// The flat columns of a file, then its partition columns. Lists and structs are omitted.
pub(super) struct ParquetTable {
    path: PathBuf,
    names: Vec<String>,
    /// The leaf index and the descriptor of each flat column.
    leaves: Vec<(usize, ColumnDescPtr)>,
    partition_values: Vec<String>,
    cursors: Vec<ColumnCursor>,
}

impl ParquetTable {
    /// `partitions` are the names and values of columns that are constant in this file.
    pub(super) fn open(path: &Path, mut partitions: Vec<(String, String)>) -> Result<Self> {
        let file = open_file(path)?;
        let schema = file.metadata().file_metadata().schema_descr();
        let mut leaves: Vec<_> = schema.columns().iter().cloned().enumerate().collect();
        leaves.retain(|(_, leaf)| leaf.path().parts().len() == 1 && leaf.max_rep_level() == 0);
        let mut names: Vec<_> = leaves
            .iter()
            .map(|(_, leaf)| leaf.name().to_owned())
            .collect();
        partitions.retain(|(name, _)| !names.contains(name));
        let (partition_names, partition_values): (Vec<_>, _) = partitions.into_iter().unzip();
        names.extend(partition_names);
        if leaves.is_empty() {
            return Err(Error::input("has only nested columns"));
        }
        Ok(Self {
            path: path.to_owned(),
            names,
            leaves,
            partition_values,
            cursors: Vec::new(),
        })
    }

    /// A cursor for each flat one of `columns`, or else for the first column, to count the rows.
    fn open_cursors(&self, columns: &[usize]) -> Result<Vec<ColumnCursor>> {
        let mut leaves: Vec<_> = columns
            .iter()
            .filter_map(|&it| self.leaves.get(it))
            .collect();
        if leaves.is_empty() {
            leaves.push(&self.leaves[0]);
        }
        let open_cursor = |(leaf_index, descriptor): &(usize, ColumnDescPtr)| {
            Ok(ColumnCursor {
                file: open_file(&self.path)?,
                leaf_index: *leaf_index,
                descriptor: descriptor.clone(),
                next_row_group: 0,
                reader: None,
            })
        };
        leaves.into_iter().map(open_cursor).collect()
    }

    /// The batch of `columns`, given those of them that are stored in the file.
    fn add_partitions(&self, stored: Vec<Column>, columns: &[usize]) -> Result<ColumnBatch> {
        let row_count = stored[0].row_count();
        if stored.iter().any(|column| column.row_count() != row_count) {
            return Err(
                Error::input("has columns of different lengths").with_hint("write it again")
            );
        }
        let mut stored = stored.into_iter();
        let get_column = |&column: &usize| match column.checked_sub(self.leaves.len()) {
            Some(partition) => {
                let value = self.partition_values[partition].as_bytes();
                Column::Text {
                    bytes: value.repeat(row_count),
                    offsets: (0..=row_count).map(|row| row * value.len()).collect(),
                }
            }
            None => stored.next().expect("each flat column has been read"),
        };
        Ok(ColumnBatch {
            columns: columns.iter().map(get_column).collect(),
            lines: Vec::new(),
        })
    }
}

impl TypedTable for ParquetTable {
    fn column_names(&self) -> &[String] {
        &self.names
    }

    fn read_sample(&mut self) -> Result<ColumnBatch> {
        let mut cursor = self.open_cursors(&[])?.remove(0);
        let mut stored = Vec::new();
        for (leaf_index, descriptor) in self.leaves.iter().cloned() {
            cursor = ColumnCursor {
                leaf_index,
                descriptor,
                next_row_group: 0,
                reader: None,
                ..cursor
            };
            stored.push(catch_corruption(|| cursor.read(SAMPLE_ROWS))?);
        }
        self.add_partitions(stored, &Vec::from_iter(0..self.names.len()))
    }

    fn read_batch(&mut self, columns: &[usize]) -> Result<Option<ColumnBatch>> {
        if self.cursors.is_empty() {
            self.cursors = self.open_cursors(columns)?;
        }
        let read_next = |cursor: &mut ColumnCursor| catch_corruption(|| cursor.read(BATCH_ROWS));
        let stored = self
            .cursors
            .par_iter_mut()
            .map(read_next)
            .collect::<Result<_>>()?;
        let batch = self.add_partitions(stored, columns)?;
        Ok((batch.row_count() > 0).then_some(batch))
    }
}
