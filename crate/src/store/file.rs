//! Writing a file so that it is either whole or untouched, and by one process at a time.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::model::MODEL;
use super::tensors::Reader;
use crate::text::TerminalSafeWriter;
use crate::{Error, Model, Result};

/// A path that has been claimed for writing.
///
/// New contents go to `NAME.partial`, which then takes the name. That file is locked from the start,
/// so a second writer is rejected at once; and if its process is killed, the next writer takes it over.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    /// Nothing for a pipe or a device, which cannot be replaced and is appended to.
    partial: Option<PathBuf>,
    /// The partial file, while it is there and ours.
    claim: Option<File>,
    /// The file whose permissions the new contents get, if it exists.
    permissions_source: PathBuf,
}

/// Whether a path names something that is open already, or that is no plain file.
fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|start| path.starts_with(start))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

impl OutputFile {
    /// Claims `path`, so that a fault is known before a long run and not after.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir()
            || path
                .as_os_str()
                .to_string_lossy()
                .ends_with(std::path::is_separator)
        {
            return Err(Error::file(
                path.display(),
                "is a directory; name a file to write",
            ));
        }
        if is_stream(path) {
            return Ok(Self {
                path: path.to_owned(),
                partial: None,
                permissions_source: path.to_owned(),
                claim: None,
            });
        }
        // A link is written through, not replaced.
        let path = if path.is_symlink() {
            path.canonicalize().unwrap_or(path.to_owned())
        } else {
            path.to_owned()
        };
        let mut output = Self {
            partial: Some(path.with_added_extension("partial")),
            permissions_source: path.clone(),
            path,
            claim: None,
        };
        output.open()?;
        Ok(output)
    }

    /// Gives the new contents the permissions of `source`, as a checkpoint gets those of its model.
    pub fn copy_permissions_from(&mut self, source: &Path) {
        self.permissions_source = source.to_owned();
    }

    /// Whether this is a pipe or a device.
    pub fn is_stream(&self) -> bool {
        self.partial.is_none()
    }

    /// Whether this is the process's standard output, where nothing else should then go.
    pub fn is_standard_output(&self) -> bool {
        self.is_stream()
            && Handle::stdout()
                .is_ok_and(|stdout| Handle::from_path(&self.path).is_ok_and(|own| own == stdout))
    }

    fn convert_error(&self) -> impl FnOnce(io::Error) -> Error + use<> {
        Error::io(self.path.display().to_string())
    }

    /// The file that new contents go to, empty.
    fn open(&mut self) -> Result<File> {
        let Some(partial) = &self.partial else {
            return OpenOptions::new()
                .append(true)
                .open(&self.path)
                .map_err(self.convert_error());
        };
        let unwritable = |cause: io::Error| {
            let problem = format!(
                "cannot be written ({}); check that its directory exists and is yours",
                cause.kind()
            );
            Error::file(self.path.display(), problem)
        };
        while self.claim.is_none() {
            if partial.is_symlink() {
                return Err(Error::file(
                    partial.display(),
                    "is a link, and in the way; remove it",
                ));
            }
            let file = OpenOptions::new()
                .append(true)
                .create(true)
                .open(partial)
                .map_err(unwritable)?;
            // Some file systems have no locks, and there the write goes ahead without one.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(Error::file(
                    self.path.display(),
                    "is being written by another run; wait for that, or name another file",
                ));
            }
            // The last owner may have renamed the file between our opening and our locking it.
            let opened = file
                .try_clone()
                .and_then(Handle::from_file)
                .map_err(self.convert_error())?;
            if Handle::from_path(partial).is_ok_and(|named| named == opened) {
                self.claim = Some(file);
            }
        }
        let file = self.claim.as_ref().expect("the file has been claimed");
        file.set_len(0)
            .and_then(|()| file.try_clone())
            .map_err(self.convert_error())
    }

    /// Writes the new contents, without yet putting them in the old ones' place.
    pub fn prepare<E: From<Error>>(
        &mut self,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), E>,
    ) -> Result<(), E> {
        let file = self.open()?;
        if file.is_terminal() {
            return fill(&mut TerminalSafeWriter::new(file));
        }
        let mut out = BufWriter::with_capacity(1 << 16, file);
        if let Some((partial, old)) = self.claim.as_ref().zip(
            self.permissions_source
                .metadata()
                .or_else(|_| self.path.metadata())
                .ok(),
        ) {
            partial
                .set_permissions(old.permissions())
                .map_err(self.convert_error())?;
        }
        // A full disk may be reported only when the data is synchronized, which must precede any commit.
        let synchronize = |out: &mut BufWriter<File>| {
            out.flush()
                .and_then(|()| self.claim.iter().try_for_each(File::sync_all))
        };
        let written =
            fill(&mut out).and_then(|()| Ok(synchronize(&mut out).map_err(self.convert_error())?));
        if written.is_err() {
            // What was written would only fill the disk.
            drop(out.into_parts());
            self.open()?;
        }
        written
    }

    /// Gives what [`OutputFile::prepare`] wrote the file's name.
    pub fn commit(&mut self) -> Result<()> {
        if let (Some(partial), Some(_)) = (&self.partial, &self.claim) {
            std::fs::rename(partial, &self.path).map_err(self.convert_error())?;
            self.claim = None;
        }
        Ok(())
    }

    /// Writes the file. A failure leaves any earlier one as it was.
    pub fn write<E: From<Error>>(
        &mut self,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), E>,
    ) -> Result<(), E> {
        self.prepare(fill)?;
        Ok(self.commit()?)
    }

    /// [`OutputFile::write`] for contents that are already in memory.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.prepare_bytes(bytes)?;
        self.commit()
    }

    /// [`OutputFile::prepare`] for contents that are already in memory.
    pub fn prepare_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let failed = self.convert_error();
        self.prepare(|out| out.write_all(bytes).map_err(failed))
    }

    /// [`OutputFile::prepare`] for a model.
    pub fn prepare_model(&mut self, model: &Model) -> Result<()> {
        let tensors = pollster::block_on(model.collect_tensors())?;
        let failed = self.convert_error();
        self.prepare(|out| tensors.write(out).map_err(failed))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let (Some(partial), Some(_)) = (&self.partial, &self.claim) {
            let _ = std::fs::remove_file(partial);
        }
    }
}

impl Model {
    /// Writes the model file. A failure leaves any earlier file at `path` as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = OutputFile::new(path)?;
        file.prepare_model(self)?;
        file.commit()
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = path.display().to_string();
        if !path.is_file() {
            return Self::from_bytes(&file, &std::fs::read(path).map_err(Error::io(&file))?);
        }
        let source = File::open(path).map_err(Error::io(&file))?;
        Self::read(
            &file,
            &mut Reader::open(source).map_err(|cause| MODEL.report_corruption(&file, cause))?,
        )
    }
}
