//! JSON Lines, and JSON arrays of objects.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::{Deserializer, Map};

use super::column::{ColumnBatch, SAMPLE_ROWS, TypedTable};
use super::text::{Separator, TextStream, count_lines};
use super::value::Value;
use crate::{Error, Result};

/// The objects of an array that are held at once.
const BATCH_ROWS: usize = 1 << 15;

type Object = Map<String, serde_json::Value>;

/// Whether a text that starts with `start` is JSON.
pub(crate) fn is_json(start: &[u8]) -> bool {
    match start.trim_ascii_start() {
        [b'{', ..] => true,
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b']', ..]),
        _ => false,
    }
}

/// The unread part of the file.
enum Remainder<'a> {
    Lines(TextStream<'a>),
    Array { bytes: Vec<u8>, offset: usize },
}

/// A table with an object for each row. Its columns are the keys of the first objects.
pub(super) struct JsonTable<'a> {
    keys: Vec<String>,
    remainder: Remainder<'a>,
    /// The line at which the remainder starts.
    line: usize,
    /// Objects that have been parsed and not yet returned, each with its line.
    pending: Vec<(usize, Object)>,
}

fn report_invalid_object(line: usize) -> Error {
    Error::input("is not a JSON object")
        .at_line(line)
        .with_hint("write an array of objects, or one whole object on each line")
}

impl<'a> JsonTable<'a> {
    pub(super) fn open(mut text: TextStream<'a>) -> Result<Self> {
        let mut line = 1;
        let remainder = if text.peek_lines().trim_ascii_start().starts_with(b"{") {
            Remainder::Lines(text)
        } else {
            let bytes = text.read_all(usize::MAX)?.unwrap_or_default();
            let offset = memchr::memchr(b'[', &bytes).map_or(0, |bracket| bracket + 1);
            line += count_lines(&bytes[..offset]);
            Remainder::Array { bytes, offset }
        };
        let mut table = Self {
            keys: Vec::new(),
            remainder,
            line,
            pending: Vec::new(),
        };
        table.pending = table.parse_objects()?;
        let sample = table.pending.iter().take(SAMPLE_ROWS);
        let keys: BTreeSet<_> = sample.flat_map(|(_, object)| object.keys()).collect();
        table.keys = keys.into_iter().cloned().collect();
        Ok(table)
    }

    /// The next objects. There are none only at the end.
    fn parse_objects(&mut self) -> Result<Vec<(usize, Object)>> {
        match &mut self.remainder {
            Remainder::Lines(text) => {
                while let Some(block) = text.read_block(Separator::Lines)? {
                    let objects = parse_lines(&block, self.line)?;
                    self.line += count_lines(&block);
                    if !objects.is_empty() {
                        return Ok(objects);
                    }
                }
                Ok(Vec::new())
            }
            Remainder::Array { bytes, offset } => parse_elements(bytes, offset, &mut self.line),
        }
    }

    fn collect_columns(&self, objects: &[(usize, Object)], columns: &[usize]) -> ColumnBatch {
        ColumnBatch::from_rows(objects, columns, |object, column| {
            let json = object.get(&self.keys[column]).cloned();
            json.map_or(Value::Null, Value::from)
        })
    }
}

fn parse_lines(block: &[u8], first_line: usize) -> Result<Vec<(usize, Object)>> {
    let newline = if block.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = (first_line..).zip(block.split(|&byte| byte == newline));
    let lines: Vec<_> = lines
        .filter(|(_, text)| !text.trim_ascii().is_empty())
        .collect();
    let parse_line = |(line, text): (usize, &[u8])| {
        let object = serde_json::from_slice(text).map_err(|_| report_invalid_object(line))?;
        Ok((line, object))
    };
    let results: Vec<_> = lines.into_par_iter().map(parse_line).collect();
    results.into_iter().collect()
}

/// The next elements of the array in `bytes`. It advances `offset` and `line`.
fn parse_elements(
    bytes: &[u8],
    offset: &mut usize,
    line: &mut usize,
) -> Result<Vec<(usize, Object)>> {
    let mut objects = Vec::new();
    while objects.len() < BATCH_ROWS {
        let rest = &bytes[*offset..];
        let is_delimiter = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b',';
        let (delimiter, element) = rest.split_at(rest.iter().take_while(is_delimiter).count());
        if element.starts_with(b"]") && element.trim_ascii_end().len() == 1 {
            break;
        }
        *line += count_lines(delimiter);
        let mut stream = Deserializer::from_slice(element).into_iter::<Object>();
        let object = stream.next().and_then(Result::ok);
        objects.push((*line, object.ok_or_else(|| report_invalid_object(*line))?));
        *line += count_lines(&element[..stream.byte_offset()]);
        *offset += delimiter.len() + stream.byte_offset();
    }
    Ok(objects)
}

impl TypedTable for JsonTable<'_> {
    fn column_names(&self) -> &[String] {
        &self.keys
    }

    fn read_sample(&mut self) -> Result<ColumnBatch> {
        let sample = &self.pending[..self.pending.len().min(SAMPLE_ROWS)];
        Ok(self.collect_columns(sample, &Vec::from_iter(0..self.keys.len())))
    }

    fn read_batch(&mut self, columns: &[usize]) -> Result<Option<ColumnBatch>> {
        let mut objects = std::mem::take(&mut self.pending);
        if objects.is_empty() {
            objects = self.parse_objects()?;
        }
        Ok((!objects.is_empty()).then(|| self.collect_columns(&objects, columns)))
    }
}
