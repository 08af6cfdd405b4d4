//! Stopping a run, and resuming it as if it had not stopped.

use super::Trainer;
use crate::backend::MatmulPrecision;
use crate::config::Overrides;
use crate::data::Matrix;
use crate::model::{Network, Weights};
use crate::train::progress::Progress;
use crate::{Error, Model, Result};

/// A run between two steps. The order of users and all dropout follow from the seed and the step,
/// so they need no record.
#[derive(Debug)]
pub struct Checkpoint {
    /// The model so far, whose report has the number of steps.
    pub model: Model,
    pub(crate) progress: Progress,
    pub(crate) moments: Weights,
    /// The weights of [`Progress::best`].
    pub(crate) best: Option<Weights>,
}

/// A [`Checkpoint`] that borrows from a run, all in main memory.
pub(crate) struct CheckpointView<'a> {
    pub(crate) model: &'a Model,
    /// `None` if the model's parameters hold their own moments.
    pub(crate) moments: Option<&'a Weights>,
    pub(crate) progress: Progress,
    pub(crate) best: Option<&'a Weights>,
}

impl Checkpoint {
    /// The run's settings. A resumed run inherits them, since a preset may have changed meanwhile.
    pub fn list_settings(&self) -> Overrides {
        self.model.config.all_settings().into_iter().collect()
    }
}

fn compute_checksum<'a>(matrices: impl IntoIterator<Item = &'a Matrix>) -> u32 {
    let mut sum = flate2::Crc::new();
    for row in matrices.into_iter().flat_map(Matrix::rows) {
        sum.update(&(row.len() as u32).to_le_bytes());
        sum.update(bytemuck::cast_slice(row.items()));
        sum.update(bytemuck::cast_slice(row.values()));
    }
    sum.sum()
}

impl Trainer {
    fn compute_checksums(&self) -> [u32; 2] {
        let validation = self.validation().into_iter();
        [
            compute_checksum([self.plan.stages[0].known.pairs()]),
            compute_checksum(validation.flat_map(|held| [held.history.pairs(), &held.target])),
        ]
    }

    /// The run's state, ready to be written. Pausing does not change what the run learns.
    pub(crate) async fn pause(&mut self) -> Result<CheckpointView<'_>> {
        self.solve_ease()?;
        let is_on_gpu = self.refresh_fallback().await?;
        if !is_on_gpu {
            self.solve_ease()?;
            self.synchronize().await?;
        }
        let fallback = self.device_state.fallback.as_ref().filter(|_| is_on_gpu);
        Ok(CheckpointView {
            model: fallback.map_or(&self.model, |it| &it.model),
            moments: fallback.map(|it| &it.moments),
            progress: Progress {
                data: self.compute_checksums(),
                ..self.progress.clone()
            },
            best: self.best_weights.as_ref(),
        })
    }

    /// Rejects a checkpoint of another run, and names what differs.
    fn check_same_run(
        &self,
        Checkpoint {
            model, progress, ..
        }: &Checkpoint,
    ) -> Result<()> {
        let [train, validation] = self.compute_checksums();
        let changed = model.config.find_difference(&self.model.config);
        let has_other_items = model.vocabulary.trained != self.model.vocabulary.trained
            || !model.vocabulary.added.is_empty();
        // Settings follow the data's size, so other data is the likelier cause when the size differs.
        let stage = self.plan.stages.get(progress.stage);
        let is_resized = has_other_items
            || stage.is_none_or(|stage| stage.known.user_count() != model.report.users);
        let report_difference = |difference: &str| {
            Error::input(format!("the checkpoint was made with {difference}"))
                .with_hint("give the same as then, or start from scratch")
        };
        match changed {
            Some((name, [then, now])) if !is_resized => {
                Err(report_difference(&format!("{then}, not {now}")).for_setting(name))
            }
            _ if is_resized || train != progress.data[0] => Err(report_difference(
                "other training data (another file, filter, threshold for likes or holdout)",
            )),
            _ if validation != progress.data[1] => Err(report_difference("other validation data")),
            _ => Ok(()),
        }
    }

    /// Takes a new run to where a checkpoint stopped. Other settings or data are rejected by name.
    pub fn resume(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.check_same_run(&checkpoint)?;
        let before = std::mem::replace(&mut self.progress, checkpoint.progress.clone());
        let stage = self.progress.stage_start..=self.get_stage_end();
        if !stage.contains(&checkpoint.model.report.steps) {
            self.progress = before;
            return Err(Error::input("the checkpoint is past the end of this run"));
        }
        self.keep_as_fallback(&checkpoint)?;
        self.restore(checkpoint)
    }

    /// Continues from a checkpoint of this run, on this run's device.
    pub(super) fn restore(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let Checkpoint {
            mut model,
            progress,
            moments,
            best,
            ..
        } = checkpoint;
        model.report.step_executor = None;
        model.report.device = std::mem::take(&mut self.model.report.device);
        let products = progress
            .products
            .filter(|it| MatmulPrecision::available().contains(it));
        model.network = model.network.map(|network| Network {
            products,
            ..network.into_device(&self.device.burn, moments)
        });
        std::sync::Arc::make_mut(&mut model.vocabulary).catalog = self.plan.catalog.clone();
        self.model = model;
        self.progress = progress;
        self.best_weights = best;
        self.prepare_stage()
    }
}
