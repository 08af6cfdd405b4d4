//! From files to a snapshot. A rejected file leaves its previous version in the snapshot, and does not
//! block the others.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::completeness::{FileStamp, FileVersion, check_columns};
use super::snapshot::Snapshot;
use crate::catalog::ItemTable;
use crate::cli::options::{ItemTableFlags, ReadFlags};
use crate::recommend::Histories;
use crate::{Diagnostic, Model, Recommender};

pub struct SourceFiles {
    pub model: PathBuf,
    pub items: ItemTableFlags,
    pub history: Option<PathBuf>,
    pub read: ReadFlags,
}

impl SourceFiles {
    /// The stamps of the model, the item table and the histories.
    pub fn read_stamps(&self) -> [FileStamp; 3] {
        let paths = [
            Some(&self.model),
            self.items.path.as_ref(),
            self.history.as_ref(),
        ];
        paths.map(|path| {
            path.map(|path| FileStamp::from_path(path))
                .unwrap_or_default()
        })
    }
}

/// A file as the watcher last saw it.
#[derive(Clone, Copy)]
pub struct Observation {
    pub stamp: FileStamp,
    /// The time since the stamp changed. It is zero while the file is changing.
    pub age: Duration,
}

impl Observation {
    pub fn is_stable(&self) -> bool {
        !self.age.is_zero()
    }

    fn check_unchanged(&self, path: &Path) -> Result<()> {
        ensure!(
            FileStamp::from_path(path) == self.stamp,
            "{}: changed while it was being read",
            path.display()
        );
        Ok(())
    }
}

/// A model without the item table.
#[derive(Clone)]
struct LoadedModel {
    recommender: Recommender,
    checksum: u32,
    stamp: FileStamp,
}

impl LoadedModel {
    fn load(path: &Path, stamp: FileStamp) -> Result<Self> {
        let model = Model::load(path)?;
        Ok(Self {
            checksum: model.compute_checksum()?,
            recommender: Recommender::new(model),
            stamp,
        })
    }
}

/// One snapshot, and what it was built from.
#[derive(Clone)]
struct LoadedFiles {
    model: LoadedModel,
    table: Option<Arc<ItemTable>>,
    table_version: FileVersion,
    history_version: FileVersion,
    /// Whether the histories were read for an earlier model, and so lack the events of new items.
    has_transferred_histories: bool,
    snapshot: Arc<Snapshot>,
}

/// What one reload rejected and noted.
#[derive(Default)]
pub struct ReloadReport {
    pub errors: Vec<anyhow::Error>,
    pub diagnostics: Vec<Diagnostic>,
}

impl ReloadReport {
    fn record_error<T>(&mut self, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if !self
            .errors
            .iter()
            .any(|other| other.to_string() == error.to_string())
        {
            self.errors.push(error);
        }
        None
    }
}

/// What a reload starts from.
#[derive(Clone, Copy)]
struct ReloadRequest {
    table: Observation,
    history: Observation,
    /// Whether every file is read, and accepted however much it has lost.
    is_forced: bool,
}

pub struct Loader {
    pub files: SourceFiles,
    loaded: LoadedFiles,
}

fn join_table(
    model: &LoadedModel,
    table: Option<&ItemTable>,
) -> Result<(Recommender, Vec<Diagnostic>)> {
    Ok(match table {
        Some(table) => model.recommender.with_items(table)?,
        None => (model.recommender.clone(), Vec::new()),
    })
}

fn describe_table(files: &SourceFiles, stamp: FileStamp, recommender: &Recommender) -> FileVersion {
    let table = files.items.path.as_ref().zip(recommender.get_item_table());
    table
        .map(|(path, rows)| FileVersion::new(path, stamp, rows.len()))
        .unwrap_or_default()
}

/// Reads the events of `path`. Only the index over the model's items stays in memory.
fn read_histories(
    flags: &ReadFlags,
    path: &Path,
    stamp: FileStamp,
    recommender: &Recommender,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<(Arc<Histories>, FileVersion)> {
    let data = flags.read_for(recommender.model(), path)?;
    let histories = recommender.resolve_histories(&data);
    diagnostics.extend(
        histories
            .check_matches()
            .map_err(|error| error.in_file(path.display()))?,
    );
    Ok((
        Arc::new(histories),
        FileVersion::new(path, stamp, data.events().event_count()),
    ))
}

fn create_snapshot(
    model: &LoadedModel,
    recommender: Recommender,
    histories: Option<Arc<Histories>>,
) -> Arc<Snapshot> {
    recommender.pack_embeddings();
    Arc::new(Snapshot {
        recommender,
        histories,
        checksum: model.checksum,
        loaded_at: SystemTime::now(),
    })
}

fn has_same_items(a: &Model, b: &Model) -> bool {
    a.items()
        .map(|item| a.get_id(item))
        .eq(b.items().map(|item| b.get_id(item)))
}

impl Loader {
    /// Loads every file, or fails. Also returns the notes and warnings about them.
    pub fn load(files: SourceFiles) -> Result<(Self, Vec<Diagnostic>)> {
        let [model_stamp, table_stamp, history_stamp] = files.read_stamps();
        let model = LoadedModel::load(&files.model, model_stamp)?;
        let table = files.items.read()?.map(Arc::new);
        let (recommender, mut diagnostics) = join_table(&model, table.as_deref())?;
        let recommender = recommender.with_cold_start_items()?;
        let read = |path| {
            read_histories(
                &files.read,
                path,
                history_stamp,
                &recommender,
                &mut diagnostics,
            )
        };
        let (histories, history_version) = files.history.as_deref().map(read).transpose()?.unzip();
        let loaded = LoadedFiles {
            table,
            table_version: describe_table(&files, table_stamp, &recommender),
            history_version: history_version.unwrap_or_default(),
            has_transferred_histories: false,
            snapshot: create_snapshot(&model, recommender, histories),
            model,
        };
        Ok((Self { files, loaded }, diagnostics))
    }

    pub fn get_snapshot(&self) -> Arc<Snapshot> {
        self.loaded.snapshot.clone()
    }

    /// The stamps of the files that are being served, in the order of [`SourceFiles::read_stamps`].
    pub fn get_stamps(&self) -> [FileStamp; 3] {
        [
            self.loaded.model.stamp,
            self.loaded.table_version.stamp,
            self.loaded.history_version.stamp,
        ]
    }

    /// Reads the files that have changed, and keeps as many of them as are valid together.
    pub fn reload(
        &mut self,
        [model, table, history]: [Observation; 3],
        is_forced: bool,
    ) -> ReloadReport {
        let mut report = ReloadReport::default();
        let files = &self.files;
        let [model_stamp, table_stamp, _] = self.get_stamps();
        let is_due =
            |file: Observation, served| file.is_stable() && (is_forced || file.stamp != served);
        let load_model = || {
            let loaded = LoadedModel::load(&files.model, model.stamp)?;
            model.check_unchanged(&files.model).map(|()| loaded)
        };
        let read_table = |path: &Path| {
            let loaded = files.items.read()?;
            table.check_unchanged(path).map(|()| loaded.map(Arc::new))
        };
        let new_model = is_due(model, model_stamp)
            .then(load_model)
            .and_then(|result| report.record_error(result));
        let table_path = files
            .items
            .path
            .as_deref()
            .filter(|_| is_due(table, table_stamp));
        let new_table = table_path.and_then(|path| report.record_error(read_table(path))?);

        let request = ReloadRequest {
            table,
            history,
            is_forced,
        };
        let model_choices = new_model.iter().map(Some).chain([None]);
        let choices = model_choices.flat_map(|model| {
            new_table
                .iter()
                .map(Some)
                .chain([None])
                .map(move |table| (model, table))
        });
        for (model, table) in choices {
            let result = self.combine_files(model, table, request, &mut report);
            if let Some(loaded) = report.record_error(result) {
                self.loaded = loaded;
                break;
            }
            report.diagnostics.clear();
        }
        report
    }

    /// The served files, with those that are given in their place, and with the newest valid histories.
    fn combine_files(
        &self,
        new_model: Option<&LoadedModel>,
        new_table: Option<&Arc<ItemTable>>,
        request: ReloadRequest,
        report: &mut ReloadReport,
    ) -> Result<LoadedFiles> {
        let served = &self.loaded.snapshot;
        let mut loaded = self.loaded.clone();
        loaded.model = new_model.cloned().unwrap_or(loaded.model);
        loaded.table = new_table.cloned().or(loaded.table);
        let mut recommender = served.recommender.clone();
        let is_rejoined = new_model.is_some() || new_table.is_some();
        if is_rejoined {
            (recommender, report.diagnostics) = join_table(&loaded.model, loaded.table.as_deref())?;
            if new_table.is_some() {
                loaded.table_version = self.check_table(&recommender, request)?;
            }
            recommender = recommender.with_cold_start_items()?;
        }
        let has_new_items =
            new_model.is_some() || !has_same_items(recommender.model(), served.recommender.model());
        let new_histories =
            self.update_histories(&mut loaded, &recommender, has_new_items, request, report)?;
        if is_rejoined || new_histories.is_some() {
            loaded.snapshot = create_snapshot(
                &loaded.model,
                recommender,
                new_histories.or(served.histories.clone()),
            );
        }
        Ok(loaded)
    }

    /// The version of the new item table that `recommender` has, if it can replace the served one.
    fn check_table(
        &self,
        recommender: &Recommender,
        request: ReloadRequest,
    ) -> Result<FileVersion> {
        let version = describe_table(&self.files, request.table.stamp, recommender);
        if !request.is_forced
            && let Some(path) = &self.files.items.path
            && let Some(table) = recommender.get_item_table()
            && let Some(served_table) = self.loaded.snapshot.recommender.get_item_table()
        {
            version.check_complete(&self.loaded.table_version, path, request.table.age)?;
            check_columns(table, served_table, path)?;
        }
        Ok(version)
    }

    /// The histories for `recommender`, or `None` if the served ones still apply. If their file is
    /// rejected, the served events are transferred to the new items.
    fn update_histories(
        &self,
        loaded: &mut LoadedFiles,
        recommender: &Recommender,
        has_new_items: bool,
        request: ReloadRequest,
        report: &mut ReloadReport,
    ) -> Result<Option<Arc<Histories>>> {
        let served = &self.loaded.snapshot;
        let Some((path, served_histories)) =
            self.files.history.as_ref().zip(served.histories.as_ref())
        else {
            return Ok(None);
        };
        let file = request.history;
        let is_outdated = has_new_items
            || loaded.has_transferred_histories
            || file.stamp != loaded.history_version.stamp;
        if file.is_stable() && (is_outdated || request.is_forced) {
            let result = read_histories(
                &self.files.read,
                path,
                file.stamp,
                recommender,
                &mut report.diagnostics,
            )
            .and_then(|(histories, version)| {
                file.check_unchanged(path)?;
                if !request.is_forced {
                    version.check_complete(&loaded.history_version, path, file.age)?;
                }
                Ok((histories, version))
            });
            if let Some((histories, version)) = report.record_error(result) {
                loaded.history_version = version;
                loaded.has_transferred_histories = false;
                return Ok(Some(histories));
            }
        }
        if !has_new_items {
            return Ok(None);
        }
        let histories =
            recommender.transfer_histories(served_histories, served.recommender.model())?;
        histories
            .check_matches()
            .map_err(|error| error.in_file(path.display()))?;
        loaded.has_transferred_histories = true;
        Ok(Some(Arc::new(histories)))
    }
}
