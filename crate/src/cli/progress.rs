//! Training behind a progress bar.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::print::{print_diagnostic, print_diagnostics, print_warning};
use crate::{Device, DeviceChoice, Model, Plan, Trainer};

/// A run that has its device.
pub struct Run {
    pub trainer: Trainer,
    /// How long the device took to open.
    opening_seconds: f64,
}

impl Run {
    pub fn open(plan: Plan, device: DeviceChoice) -> Result<Self> {
        print_diagnostics(&plan.diagnostics);
        let start = Instant::now();
        let device = pollster::block_on(Device::open(device, plan.estimate_resources()))?;
        if device.is_software {
            print_warning(format!(
                "{device} imitates a GPU in software, and is slower than --device cpu"
            ));
        }
        Ok(Self {
            opening_seconds: start.elapsed().as_secs_f64(),
            trainer: Trainer::new(plan, &device)?,
        })
    }

    /// Trains to the end.
    pub fn finish(
        self,
        label: &str,
        mut after_step: impl FnMut(&mut Trainer) -> Result<()>,
    ) -> Result<Model> {
        let mut trainer = self.trainer;
        let bar = create_progress_bar(&trainer, label)?;
        while !trainer.is_done() {
            pollster::block_on(trainer.step())?;
            bar.set_message(trainer.format_status());
            bar.set_length(trainer.count_steps() as u64);
            bar.set_position(trainer.report().steps as u64);
            for diagnostic in trainer.take_diagnostics() {
                bar.suspend(|| print_diagnostic(&diagnostic));
            }
            after_step(&mut trainer)?;
        }
        print_diagnostics(trainer.take_diagnostics());
        let mut model = pollster::block_on(trainer.finish())?;
        model.report.train_seconds += self.opening_seconds;
        Ok(model)
    }
}

fn create_progress_bar(trainer: &Trainer, label: &str) -> Result<ProgressBar> {
    let bar = ProgressBar::new(trainer.count_steps() as u64)
        .with_prefix(label.to_owned())
        .with_position(trainer.report().steps as u64)
        .with_finish(ProgressFinish::AndClear);
    if trainer.config().recipe.training().is_some() {
        bar.set_style(ProgressStyle::with_template(
            "{prefix} {bar:24} {msg}  {eta} left",
        )?);
    } else {
        bar.set_style(ProgressStyle::with_template(
            "{prefix} {spinner} solving in closed form  {elapsed}",
        )?);
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    Ok(bar)
}
