//! Rows as Parquet.

use std::sync::Arc;

use anyhow::Result;
use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::{Column, Field, Out, Sink};

/// A row group is held in memory until it has this many values.
const GROUP: usize = 1 << 20;

/// One column of a row group. Only the list of its own type is used.
#[derive(Default)]
struct Held {
    texts: Vec<ByteArray>,
    wholes: Vec<i32>,
    numbers: Vec<f32>,
    /// Parquet's definition levels: 1 where there is a number.
    present: Vec<i16>,
    /// Its repetition levels: 1 where a number continues a list.
    continues: Vec<i16>,
}

impl Held {
    /// Adds a field, and gives the number of its values.
    fn push(&mut self, field: Field) -> usize {
        match field {
            Field::Id(text) | Field::Text(text) => self.texts.push(text.into()),
            Field::Integer(whole) => self.wholes.push(whole as i32),
            Field::Number(number) => self.numbers.push(number),
            Field::Optional(number) => {
                self.numbers.extend(number);
                self.present.push(number.is_some().into());
            }
            Field::Vector(numbers) => {
                self.numbers.extend(numbers);
                self.present.extend(numbers.iter().map(|_| 1));
                self.continues
                    .extend((0..numbers.len()).map(|at| i16::from(at > 0)));
                return numbers.len();
            }
        }
        1
    }
}

fn declaration(&(name, field): &Column) -> String {
    match field {
        Field::Id(_) | Field::Text(_) => format!("required binary {name} (STRING);"),
        Field::Integer(_) => format!("required int32 {name};"),
        Field::Number(_) => format!("required float {name};"),
        Field::Optional(_) => format!("optional float {name};"),
        Field::Vector(_) => format!(
            "required group {name} (LIST) {{ repeated group list {{ required float element; }} }}"
        ),
    }
}

fn write_group(file: &mut SerializedFileWriter<Out>, columns: &mut [Held]) -> Result<()> {
    fn levels(levels: &[i16]) -> Option<&[i16]> {
        (!levels.is_empty()).then_some(levels)
    }
    let mut group = file.next_row_group()?;
    for held in columns.iter_mut().map(std::mem::take) {
        let mut column = group.next_column()?.expect("the schema has each column");
        match column.untyped() {
            ColumnWriter::Int32ColumnWriter(writer) => writer.write_batch(&held.wholes, None, None),
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                writer.write_batch(&held.texts, None, None)
            }
            ColumnWriter::FloatColumnWriter(writer) => writer.write_batch(
                &held.numbers,
                levels(&held.present),
                levels(&held.continues),
            ),
            _ => unreachable!("no other type is declared"),
        }?;
        column.close()?;
    }
    group.close()?;
    Ok(())
}

pub(super) fn write(
    out: Out,
    columns: &[Column],
    fill: impl FnOnce(Sink) -> Result<()>,
) -> Result<()> {
    let declarations: String = columns.iter().map(declaration).collect();
    let schema =
        parquet::schema::parser::parse_message_type(&format!("message rows {{ {declarations} }}"))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    let mut held: Vec<_> = columns.iter().map(|_| Held::default()).collect();
    let mut values = 0;
    fill(&mut |row| {
        for (column, &field) in held.iter_mut().zip(row) {
            values += column.push(field);
        }
        if values >= GROUP {
            write_group(&mut file, &mut held)?;
            values = 0;
        }
        Ok(())
    })?;
    if values > 0 {
        write_group(&mut file, &mut held)?;
    }
    file.close()?;
    Ok(())
}
