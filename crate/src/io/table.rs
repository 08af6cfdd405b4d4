//! Opening a table in any format, which is detected from its first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::archive::{Archive, is_zip};
use super::column::TypedTable;
use super::json::{JsonTable, is_json};
use super::text::{TextStream, is_parquet, peek, read_signature};
use crate::{Error, Result};

/// An open table.
pub(crate) enum Table<'a> {
    /// Delimited text, which is parsed in place.
    Text(TextStream<'a>),
    Typed(Box<dyn TypedTable + 'a>),
}

impl<'a> Table<'a> {
    /// Opens a file on disk. `partitions` are columns that its directory names hold.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub(crate) fn open(path: &Path, partitions: Vec<(String, String)>) -> Result<Self> {
        let file = path.display().to_string();
        if is_parquet(&read_signature(path)?) {
            #[cfg(feature = "parquet")]
            return match super::parquet::ParquetTable::open(path, partitions) {
                Ok(table) => Ok(Self::Typed(Box::new(table))),
                Err(error) => Err(error.in_file(file)),
            };
        }
        Self::from_reader(&file, File::open(path).map_err(Error::io(&file))?)
    }

    /// Opens a stream. `file` names it in errors.
    pub(crate) fn from_reader(file: &str, source: impl Read + 'a) -> Result<Self> {
        let (signature, mut source) = peek(file, source, 4)?;
        let table = if is_zip(&signature) {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes).map_err(Error::io(file))?;
            Archive::from_zip(file, std::io::Cursor::new(&bytes))?.check_workbook()?;
            open_workbook(bytes)
        } else {
            let text = TextStream::open(file, source)?;
            if !is_json(text.peek_lines()) {
                return Ok(Self::Text(text));
            }
            JsonTable::open(text).map(|table| Box::new(table) as _)
        };
        table.map(Self::Typed).map_err(|error| error.in_file(file))
    }
}

#[cfg(feature = "spreadsheet")]
fn open_workbook<'a>(bytes: Vec<u8>) -> Result<Box<dyn TypedTable + 'a>> {
    Ok(Box::new(super::spreadsheet::Worksheet::open(bytes)?))
}

#[cfg(not(feature = "spreadsheet"))]
fn open_workbook<'a>(_: Vec<u8>) -> Result<Box<dyn TypedTable + 'a>> {
    Err(Error::input("is a spreadsheet").with_hint("save it as CSV"))
}
