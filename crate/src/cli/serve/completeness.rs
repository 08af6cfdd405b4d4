//! Whether a new version of a file is complete. Half of a CSV file parses as well as a whole one, so
//! it is compared with the version that is being served.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};

use crate::catalog::{Catalog, ItemMetadata};
use crate::io::names;
use crate::text::format_thousands;

/// A file that was overwritten in place with fewer rows must stay unchanged for this long.
const SETTLE_TIME: Duration = Duration::from_secs(5);
/// A file with fewer rows than this may lose any fraction of them.
const MIN_CHECKED_ROWS: usize = 20;
const OVERRIDE_HINT: &str = "if that is intended, send the server SIGHUP";

/// The metadata that changes when a file is written or replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileStamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode number and the creation time, which a rename changes and a write does not.
    identity: (u64, Option<SystemTime>),
}

impl FileStamp {
    /// A missing file has the default stamp.
    pub fn from_path(path: &Path) -> Self {
        let Ok(metadata) = path.metadata() else {
            return Self::default();
        };
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            identity: (inode, metadata.created().ok()),
        }
    }
}

/// One version of a file, as it was read.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileVersion {
    pub stamp: FileStamp,
    row_count: usize,
    /// `None` unless it is plain text.
    ends_with_newline: Option<bool>,
}

fn test_final_newline(path: &Path) -> Option<bool> {
    const TAIL_BYTES: u64 = 64;
    // Opening a named pipe would block.
    let length = path
        .metadata()
        .ok()
        .filter(|metadata| metadata.is_file())?
        .len();
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))
        .ok()?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    let is_text = tail
        .iter()
        .all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    is_text.then(|| tail.ends_with(b"\n"))
}

impl FileVersion {
    pub fn new(path: &Path, stamp: FileStamp, row_count: usize) -> Self {
        Self {
            stamp,
            row_count,
            ends_with_newline: test_final_newline(path),
        }
    }

    /// Fails if this version of `path`, unchanged for `age`, looks like only a part of a file.
    pub fn check_complete(&self, served: &Self, path: &Path, age: Duration) -> Result<()> {
        if self.row_count >= served.row_count || self.stamp == served.stamp {
            return Ok(());
        }
        let [row_count, served_count] = [self.row_count, served.row_count].map(format_thousands);
        let summary = format!(
            "{}: has {row_count} rows, down from {served_count}",
            path.display()
        );
        if served.ends_with_newline == Some(true) && self.ends_with_newline == Some(false) {
            bail!("{summary}, and ends within a line; {OVERRIDE_HINT}");
        }
        if served.row_count >= MIN_CHECKED_ROWS && 2 * self.row_count <= served.row_count {
            bail!("{summary}, so it may be truncated; {OVERRIDE_HINT}");
        }
        if self.stamp.identity == served.stamp.identity && age < SETTLE_TIME {
            bail!(
                "{summary}, and may still be being written; it is loaded after {} seconds without a change",
                SETTLE_TIME.as_secs()
            );
        }
        Ok(())
    }
}

/// The columns that a request can use.
fn list_columns(catalog: &Catalog) -> BTreeSet<&str> {
    let attributes = catalog.iter().take(1).flat_map(|row| &row.attributes);
    let standard_columns = [
        ("title", catalog.iter().any(ItemMetadata::has_title)),
        ("year", catalog.iter().any(|row| row.year.is_some())),
        ("genres", catalog.iter().any(|row| !row.genres.is_empty())),
    ];
    let present = standard_columns
        .into_iter()
        .filter_map(|(name, is_present)| is_present.then_some(name));
    attributes.map(|(name, _)| &**name).chain(present).collect()
}

/// Fails if `table`, from `path`, lacks a column of `served`, which would fail every filter on it.
pub fn check_columns(table: &Catalog, served: &Catalog, path: &Path) -> Result<()> {
    let columns: BTreeSet<_> = list_columns(table)
        .into_iter()
        .map(names::normalize)
        .collect();
    match list_columns(served)
        .into_iter()
        .find(|name| !columns.contains(&names::normalize(name)))
    {
        Some(name) => bail!(
            "{}: has lost the column {name:?}; {OVERRIDE_HINT}",
            path.display()
        ),
        None => Ok(()),
    }
}
