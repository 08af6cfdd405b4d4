//! Checkpoints, written periodically and on Ctrl-C, and resuming from them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::destination;
use super::print::{format_diagnostic, print_note, print_warning};
use crate::config::Overrides;
use crate::{Checkpoint, DiagnosticKind, OutputFile, Trainer};

/// Unless told how often to save, saving takes at most one part in this many of the time.
const MIN_INTERVAL_PER_SAVE_TIME: f64 = 20.0;
const DEFAULT_INTERVAL_SECONDS: f64 = 30.0;

#[derive(Debug, thiserror::Error)]
#[error("interrupted; the run is saved in {0}, and the same command with --resume carries it on")]
pub struct Interrupted(String);

#[derive(Args)]
pub struct CheckpointFlags {
    /// Carry on from MODEL.checkpoint, with the same data and settings
    #[arg(long)]
    resume: bool,
    /// Seconds between checkpoints [default: 30, or more if saving is slow]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    checkpoint_every: Option<f64>,
}

fn parse_seconds(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|&seconds| seconds >= 0.0)
        .context("give 0 or more seconds")
}

/// The checkpoint of one run.
pub struct Checkpoints {
    path: PathBuf,
    /// `None` if the model goes to a pipe.
    file: Option<OutputFile>,
    /// The one that the run carries on from, until it has.
    previous: Option<Checkpoint>,
    every: Option<f64>,
    saved_at: Instant,
    saving_seconds: f64,
    interrupted: Arc<AtomicBool>,
}

impl CheckpointFlags {
    /// The checkpoint that goes beside a model.
    pub fn open(
        &self,
        model: &Path,
        out: &OutputFile,
        inputs: &[Option<&Path>],
    ) -> Result<Checkpoints> {
        let is_requested = self.resume || self.checkpoint_every.is_some();
        ensure!(
            !(is_requested && out.is_stream()),
            "--resume and --checkpoint-every need --out to be a file"
        );
        let path = model.with_added_extension("checkpoint");
        let name = path.display().to_string();
        let mut file = (!out.is_stream())
            .then(|| destination::open_output(&path, inputs))
            .transpose()?;
        if let Some(file) = &mut file {
            file.copy_permissions_from(model);
        }
        let mut previous = None;
        if self.resume && path.exists() {
            previous = Some(Checkpoint::read(
                &name,
                File::open(&path).context(name.clone())?,
            )?);
        } else if self.resume {
            print_note(format!(
                "There is no {name}, so the run starts from the beginning"
            ));
        }
        Ok(Checkpoints {
            path,
            file,
            previous,
            every: self.checkpoint_every,
            saved_at: Instant::now(),
            saving_seconds: 0.0,
            interrupted: Arc::default(),
        })
    }
}

impl Checkpoints {
    /// The settings of the run that is resumed, if any.
    pub fn list_settings(&self) -> Overrides {
        self.previous
            .iter()
            .flat_map(Checkpoint::list_settings)
            .collect()
    }

    /// Resumes if asked to, and from here on catches Ctrl-C.
    pub fn start(&mut self, trainer: &mut Trainer) -> Result<()> {
        if let Some(previous) = self.previous.take() {
            trainer
                .resume(previous)
                .context(self.path.display().to_string())?;
            print_note(format!(
                "Carrying on from step {} of {}",
                trainer.report().steps,
                trainer.count_steps()
            ));
        } else if self.exists() {
            self.rename_previous()?;
        }
        self.saved_at = Instant::now();
        // A closed form has no steps to stop between.
        if self.file.is_some() && trainer.config().recipe.training().is_some() {
            for signal in [SIGINT, SIGTERM] {
                // A second signal does not wait for the checkpoint.
                signal_hook::flag::register_conditional_shutdown(
                    signal,
                    130,
                    self.interrupted.clone(),
                )?;
                signal_hook::flag::register(signal, self.interrupted.clone())?;
            }
        }
        Ok(())
    }

    fn exists(&self) -> bool {
        self.file.is_some() && self.path.exists()
    }

    /// A forgotten `--resume` must not cost the run that it was meant for.
    fn rename_previous(&self) -> Result<()> {
        let name = self.path.display().to_string();
        let mut numbered = (1..).map(|number| self.path.with_added_extension(number.to_string()));
        let backup = numbered
            .find(|path| !path.exists())
            .expect("some number is free");
        std::fs::rename(&self.path, &backup).context(name.clone())?;
        print_note(format!(
            "Starting afresh. An earlier run's checkpoint is now {}; to carry that on, name it {name} and pass --resume",
            backup.display()
        ));
        Ok(())
    }

    /// Saves the run if it is time to, or if it has been interrupted, which then ends it.
    pub fn after_step(&mut self, trainer: &mut Trainer) -> Result<()> {
        let is_interrupted = self.interrupted.load(Relaxed);
        let wait = self.every.unwrap_or(
            DEFAULT_INTERVAL_SECONDS.max(MIN_INTERVAL_PER_SAVE_TIME * self.saving_seconds),
        );
        let is_due = is_interrupted || self.saved_at.elapsed().as_secs_f64() >= wait;
        let Some(file) = self.file.as_mut().filter(|_| is_due && !trainer.is_done()) else {
            return Ok(());
        };
        let name = self.path.display().to_string();
        let start = Instant::now();
        let saved = file.write(|out| pollster::block_on(trainer.write_checkpoint(&name, out)));
        self.saving_seconds = start.elapsed().as_secs_f64();
        self.saved_at = Instant::now();
        match saved {
            Ok(()) if is_interrupted => Err(Interrupted(name).into()),
            Err(error) if is_interrupted => {
                Err(error).context("interrupted, and the run could not be saved")
            }
            // The disk may have space again by the end, and the trainer recovers from a GPU failure.
            Err(error) if error.kind() != DiagnosticKind::Diverged => {
                print_warning(format!(
                    "no checkpoint could be saved, and training continues: {}",
                    format_diagnostic(&error)
                ));
                Ok(())
            }
            saved => Ok(saved?),
        }
    }

    /// Deletes the checkpoint, once the model has been written.
    pub fn remove(self) -> Result<()> {
        if self.exists() {
            std::fs::remove_file(&self.path).with_context(|| self.path.display().to_string())?;
        }
        Ok(())
    }
}
