//! Opening a data set: a path, bytes, a stream, or the one that is bundled.

use std::io::{Cursor, Read};
use std::path::Path;

use super::{Dataset, ReadOptions, Records, bundle, read};
use crate::catalog::Catalog;
use crate::io::{Archive, Table, is_zip, open_archive, parts, text};
use crate::{Error, Result};

/// The bytes from which the format of a stream is detected.
const PEEKED_BYTES: u64 = 1024;

impl Records {
    /// Reads a file, or a directory or zip as MovieLens, the Netflix Prize or the Million Song
    /// Dataset publish them, or as Spark writes it. Titles are taken from beside a published file.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let file = path.display().to_string();
        let mut records = match open_archive(path)? {
            Some(mut archive) => Self::from_archive(&mut archive, options)?,
            None if text::is_parquet(&text::read_signature(path)?) => {
                read::read_table(&file, Table::open(path, Vec::new())?, options)?
            }
            None => Self::from_reader(
                &file,
                std::fs::File::open(path).map_err(Error::io(&file))?,
                options,
            )?,
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if records.source.catalog.is_empty() && parts::has_titles_beside(&name) {
            let path = std::path::absolute(path).map_err(Error::io(&file))?;
            let mut siblings = Archive::from_directory(path.parent().unwrap_or(&path), 0)?;
            records.source.catalog = Catalog::find_published(&mut siblings)?;
        }
        Ok(records)
    }

    /// Reads a stream, which `file` names in errors. A zip, whose index is at its end, is first
    /// read into memory.
    pub fn from_reader(file: &str, source: impl Read, options: &ReadOptions) -> Result<Self> {
        let (start, mut source) = text::peek(file, source, PEEKED_BYTES)?;
        if bundle::is_bundle(&start) {
            return bundle::read(file, source);
        }
        if !is_zip(&start) {
            return read::read_table(file, Table::from_reader(file, source)?, options);
        }
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes).map_err(Error::io(file))?;
        let mut archive = Archive::from_zip(file, Cursor::new(&bytes))?;
        if archive.is_workbook() {
            return read::read_table(file, Table::from_reader(file, &bytes[..])?, options);
        }
        Self::from_archive(&mut archive, options)
    }

    fn from_archive(archive: &mut Archive, options: &ReadOptions) -> Result<Self> {
        let mut records = read::read_archive(archive, options)?;
        records.source.catalog = Catalog::find_published(archive)?;
        Ok(records)
    }
}

impl Dataset {
    /// Who made the bundled data, and on what terms it may be used.
    pub const BUNDLED_CREDIT: &str = "MovieLens ml-latest-small (October 2016) by GroupLens Research; \
        Harper and Konstan 2015. For research and teaching; commercial use needs GroupLens's permission.";

    /// MovieLens `ml-latest-small`: 100,004 ratings by 671 users, with 9,125 titles.
    pub fn bundled() -> Self {
        Self::read_bundled(&ReadOptions::default()).expect("the bundled data is valid")
    }

    /// The bundled data, read with other options, such as another threshold for likes.
    pub fn read_bundled(options: &ReadOptions) -> Result<Self> {
        let zip = include_bytes!("../../data/ml-latest-small.zip");
        Self::from_bytes("ml-latest-small.zip", zip, options)
    }

    /// Reads anything that [`Records::read`] takes.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::from_records(Records::read(path, options)?, options)
    }

    /// Reads a file from memory. `file` names it in errors.
    pub fn from_bytes(file: &str, bytes: &[u8], options: &ReadOptions) -> Result<Self> {
        Self::from_records(Records::from_reader(file, bytes, options)?, options)
    }
}
