//! Rows of results, streamed as CSV, JSON Lines or Parquet.

mod lists;
mod parquet;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::{Serialize, Serializer};

pub use lists::ListLayout;

use super::{destination, print};
use crate::OutputFile;
use crate::text::{TerminalSafeWriter, escape_formula};

type Out<'a> = &'a mut (dyn Write + Send);
/// Takes one row after another.
pub type Sink<'a> = &'a mut dyn FnMut(&[Field]) -> Result<()>;
/// A column's name, and a field that shows its type.
pub type Column<'a> = (&'static str, Field<'a>);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    #[value(aliases = ["ndjson", "json"])]
    Jsonl,
    #[value(alias = "pq")]
    Parquet,
}

/// Where rows go.
#[derive(Args)]
pub struct Destination {
    /// Write rows to this file [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How to write them [default: by the ending of --out, or else csv]
    #[arg(long)]
    format: Option<Format>,
}

/// A [`Destination`] that has been found writable.
pub struct Rows {
    file: Option<OutputFile>,
    format: Format,
}

/// One value of a row.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Field<'a> {
    /// Written exactly as it is.
    Id(&'a str),
    /// Kept from running as a formula, where a spreadsheet may open it.
    Text(&'a str),
    Integer(u32),
    Number(f32),
    Optional(Option<f32>),
    /// A list or, in CSV, a column for each number.
    Vector(&'a [f32]),
}

impl Destination {
    /// Whether rows were asked for, where a table for the terminal would do too.
    pub fn is_given(&self) -> bool {
        self.out.is_some() || self.format.is_some()
    }

    pub fn open(&self, inputs: &[Option<&Path>]) -> Result<Rows> {
        let infer_format =
            |path: &PathBuf| Format::from_str(path.extension()?.to_str()?, true).ok();
        let format = self.format.or(self.out.as_ref().and_then(infer_format));
        if let (Some(path), None) = (&self.out, format) {
            destination::check_extension(
                path,
                "--out takes .csv, .jsonl or .parquet, and any ending with --format",
            )?;
        }
        let file = self
            .out
            .as_ref()
            .map(|path| destination::open_output(path, inputs))
            .transpose()?;
        Ok(Rows {
            file,
            format: format.unwrap_or(Format::Csv),
        })
    }
}

impl Rows {
    /// Writes the rows that `fill` gives, to a file whole or not at all.
    pub fn write(self, columns: &[Column], fill: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
        let write = |out: Out| match self.format {
            Format::Csv => write_csv(out, columns, fill),
            Format::Jsonl => write_json_lines(out, columns, fill),
            Format::Parquet => parquet::write(out, columns, fill),
        };
        let written = match self.file {
            Some(mut file) => file.write(write),
            None if io::stdout().is_terminal() => write(&mut TerminalSafeWriter::new(io::stdout())),
            None => {
                let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
                write(&mut out).and_then(|()| Ok(out.flush()?))
            }
        };
        written.map_err(|error| match print::find_io_error_kind(&error) {
            Some(kind) => io::Error::new(
                kind,
                format!(
                    "the rows could not be written: {}",
                    print::format_error(&error)
                ),
            )
            .into(),
            None => error,
        })
    }
}

fn write_json_lines(
    out: Out,
    columns: &[Column],
    fill: impl FnOnce(Sink) -> Result<()>,
) -> Result<()> {
    let mut line = Vec::new();
    fill(&mut |row| {
        line.clear();
        let names = columns.iter().map(|&(name, _)| name);
        serde_json::Serializer::new(&mut line).collect_map(names.zip(row))?;
        line.push(b'\n');
        Ok(out.write_all(&line)?)
    })
}

/// A row whose text a spreadsheet will not run.
struct EscapedField<'a>(&'a Field<'a>);

impl Serialize for EscapedField<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Field::Text(text) => escape_formula(text).serialize(serializer),
            field => field.serialize(serializer),
        }
    }
}

fn write_csv(out: Out, columns: &[Column], fill: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .has_headers(false)
        .buffer_capacity(1 << 16)
        .from_writer(out);
    let names = |&(name, field): &Column| match field {
        Field::Vector(numbers) => (1..=numbers.len())
            .map(|number| format!("{name}_{number}"))
            .collect(),
        _ => vec![name.to_owned()],
    };
    csv.write_record(columns.iter().flat_map(names))?;
    fill(&mut |row| Ok(csv.serialize(row.iter().map(EscapedField).collect::<Vec<_>>())?))?;
    Ok(csv.flush()?)
}
