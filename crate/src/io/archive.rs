//! The files of a directory or a zip, behind one interface.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use super::limits;
use super::text::read_signature;
use crate::{Error, Result};

trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

enum Store<'a> {
    Directory(PathBuf),
    Zip(zip::ZipArchive<Box<dyn Source + 'a>>),
}

/// Named files.
pub(crate) struct Archive<'a> {
    file: String,
    /// Paths within the archive, the shallowest first.
    names: Vec<String>,
    store: Store<'a>,
}

pub(crate) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04")
}

/// The directory or zip at `path`, if that is what it is. A workbook is not an archive.
pub(crate) fn open_archive(path: &Path) -> Result<Option<Archive<'static>>> {
    if path.is_dir() {
        return Archive::from_directory(path, 2).map(Some);
    }
    if !is_zip(&read_signature(path)?) {
        return Ok(None);
    }
    let file = File::open(path).map_err(Error::io(path.display()))?;
    let archive = Archive::from_zip(&path.display().to_string(), BufReader::new(file))?;
    Ok((!archive.is_workbook()).then_some(archive))
}

pub(super) fn get_file_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

fn list_files(directory: &Path, prefix: &str, depth: usize, names: &mut Vec<String>) -> Result<()> {
    for entry in directory
        .read_dir()
        .map_err(Error::io(directory.display()))?
    {
        let entry = entry.map_err(Error::io(directory.display()))?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if !entry.path().is_dir() {
            names.push(name);
        } else if depth > 0 {
            // A partitioned table has a level for each of its columns.
            let deeper =
                usize::from(!get_file_name(&name).contains('=') || name.matches('/').count() > 8);
            list_files(&entry.path(), &format!("{name}/"), depth - deeper, names)?;
        }
    }
    Ok(())
}

impl<'a> Archive<'a> {
    fn new(file: String, mut names: Vec<String>, store: Store<'a>) -> Self {
        names.retain(|name| !get_file_name(name).starts_with('.'));
        names.sort_by_cached_key(|name| (name.matches('/').count(), name.clone()));
        Self { file, names, store }
    }

    /// A directory, and its subdirectories down to `depth`.
    pub(crate) fn from_directory(path: &Path, depth: usize) -> Result<Self> {
        let mut names = Vec::new();
        list_files(path, "", depth, &mut names)?;
        Ok(Self::new(
            path.display().to_string(),
            names,
            Store::Directory(path.to_owned()),
        ))
    }

    pub(crate) fn from_zip(file: &str, source: impl Read + Seek + 'a) -> Result<Self> {
        let report_corruption = |cause| {
            Error::file(file, format!("cannot be opened as a zip ({cause})"))
                .with_hint("fetch it again")
        };
        let zip =
            zip::ZipArchive::new(Box::new(source) as Box<dyn Source>).map_err(report_corruption)?;
        let names = zip
            .file_names()
            .map(|name| name.map(String::from))
            .collect::<Result<Vec<_>, _>>()
            .map_err(report_corruption)?;
        if names.iter().any(|name| name == "content.xml") {
            let error = Error::file(file, "is an OpenDocument spreadsheet");
            return Err(error.with_hint("save it as CSV or as .xlsx"));
        }
        Ok(Self::new(file.to_owned(), names, Store::Zip(zip)))
    }

    pub(crate) fn is_workbook(&self) -> bool {
        matches!(self.store, Store::Zip(_)) && self.names.iter().any(|it| it == "xl/workbook.xml")
    }

    /// Rejects a zip that is not a workbook, or that is past the limit on compression.
    pub(super) fn check_workbook(mut self) -> Result<()> {
        if !self.is_workbook() {
            let error = Error::file(&self.file, "is a zip, and not a table");
            return Err(error.with_hint("unpack it"));
        }
        for name in self.names.clone() {
            self.open(&name)?;
        }
        Ok(())
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// The path of the shallowest file with this name.
    pub(crate) fn find(&self, file_name: &str) -> Option<String> {
        self.names
            .iter()
            .find(|name| get_file_name(name) == file_name)
            .cloned()
    }

    /// The path of one of the files, for a message.
    pub(crate) fn format_path(&self, name: &str) -> String {
        format!("{}/{name}", self.file.trim_end_matches('/'))
            .trim_end_matches('/')
            .to_owned()
    }

    /// The path of one of the files on disk, unless it is in a zip.
    pub(crate) fn get_disk_path(&self, name: &str) -> Option<PathBuf> {
        if let Store::Directory(directory) = &self.store {
            Some(directory.join(name))
        } else {
            None
        }
    }

    pub(crate) fn open(&mut self, name: &str) -> Result<Box<dyn Read + '_>> {
        let label = self.format_path(name);
        Ok(match &mut self.store {
            Store::Directory(path) => {
                Box::new(File::open(path.join(name)).map_err(Error::io(label))?)
            }
            Store::Zip(zip) => {
                let file = zip
                    .by_name(name)
                    .map_err(|cause| Error::file(&label, cause))?;
                let packed = file.compressed_size();
                let size = file.size();
                limits::check_compression_ratio(packed, size).map_err(Error::io(label))?;
                // One byte more lets the checksum fail on a file that is larger than it claims.
                Box::new(file.take(size.saturating_add(1)))
            }
        })
    }
}
