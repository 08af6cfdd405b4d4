//! From tables to [`Records`].
//!
//! [`roles`] decides which column is which. [`lines`] converts delimited text, a block to a thread,
//! and [`columns`] converts typed columns, a column to a thread.

mod accumulators;
mod columns;
mod conversion;
mod layout;
mod lines;
mod roles;

pub(super) use accumulators::{EventKinds, InvalidTimes};
pub use columns::FrameReader;

use super::{ReadOptions, Records};
use crate::Result;
use crate::io::{Archive, Table, parts, text};
use conversion::RecordsBuilder;

impl RecordsBuilder {
    /// Appends the rows of one table. `file` names it in errors.
    fn append_table(&mut self, file: &str, table: Table, options: &ReadOptions) -> Result<()> {
        let result = match table {
            Table::Text(text) => self.append_text(file, text, options),
            Table::Typed(mut table) => self.append_typed(file, &mut *table, options),
        };
        result.map_err(|error| error.in_file(file))
    }
}

/// The records of one table.
pub(super) fn read_table(file: &str, table: Table, options: &ReadOptions) -> Result<Records> {
    let mut builder = RecordsBuilder::default();
    builder.append_table(file, table, options)?;
    builder.finish(file)
}

/// The records of the one table that an archive holds.
pub(super) fn read_archive(archive: &mut Archive, options: &ReadOptions) -> Result<Records> {
    let names = parts::find_table_files(archive)?;
    let mut builder = RecordsBuilder::default();
    for name in &names {
        let file = archive.format_path(name);
        if let Some(table) = open_part(archive, name, names.len() > 1)? {
            builder.append_table(&file, table, options)?;
        }
    }
    let mut records = builder.finish(&archive.format_path(""))?;
    let files = match &names[..] {
        [name] => name.clone(),
        _ => format!("{} files", names.len()),
    };
    records.source.description = format!("{files}, {}", records.source.description);
    Ok(records)
}

/// Opens one of an archive's files, unless it is an empty part of a larger table.
fn open_part<'a>(
    archive: &'a mut Archive,
    name: &str,
    has_siblings: bool,
) -> Result<Option<Table<'a>>> {
    const PEEKED_BYTES: usize = 1 << 10;
    let file = archive.format_path(name);
    let partitions = parts::parse_partitions(name);
    let disk_path = archive.get_disk_path(name);
    let (start, source) = text::peek(&file, archive.open(name)?, PEEKED_BYTES as u64)?;
    if let Some(path) = disk_path.filter(|_| text::is_parquet(&start)) {
        return Table::open(&path, partitions).map(Some);
    }
    if let Some((column, _)) = partitions
        .iter()
        .find(|(it, _)| crate::io::names::has_role(it))
    {
        let message = format!(
            "keeps its column {column:?} in directory names, which only Parquet on disk may"
        );
        return Err(
            crate::Error::file(file, message).with_hint("write it as Parquet, or unpartitioned")
        );
    }
    // Spark writes a part for each partition, even for one without rows.
    let has_only_words = start
        .iter()
        .all(|byte| byte.is_ascii() && !byte.is_ascii_digit());
    let is_one_line = start.len() < PEEKED_BYTES && text::count_lines(start.trim_ascii()) == 0;
    if has_siblings && is_one_line && has_only_words {
        return Ok(None);
    }
    Table::from_reader(&file, source).map(Some)
}
