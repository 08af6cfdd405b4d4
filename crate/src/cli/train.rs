//! `cinecoder train`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::checkpoints::CheckpointFlags;
use super::options::{DataFlags, DeviceFlag, SettingFlags, ValidationFlags};
use super::print::{self, print_note, print_result};
use super::progress::Run;
use super::table::Table;
use super::{describe, destination, html};
use crate::data::EvaluationSet;
use crate::{Model, OutputFile, PlanOptions};

/// Train a model
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder train ml-20m --out films.safetensors
  cinecoder train events.csv --event-column type --weights view=1,cart=3,purchase=6 --out shop.safetensors
  cinecoder train events.csv --from yesterday.safetensors --out today.safetensors
  cinecoder train ml-20m --preset paper --sampling false --out baseline.safetensors
  cinecoder train netflix --preset ratings-paper --before 2005-12-01 --out deep.safetensors --report deep.html")]
pub struct Train {
    /// Where to write the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Fine-tune this model, with new users and items
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// Accept an update that the checks reject
    #[arg(long, requires = "from")]
    force: bool,
    /// Also write a page with the learning curves, sample lists, the data's histograms and the settings
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    checkpoint_flags: CheckpointFlags,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    validation: ValidationFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let mut options = PlanOptions {
            settings: self.settings.read()?,
            base_model: self
                .from
                .as_ref()
                .map(Model::load)
                .transpose()?
                .map(Arc::new),
            force: self.force,
            ..PlanOptions::default()
        };
        let predicts_ratings = options.predicts_ratings()?;
        let inputs = [
            &self.data.list_inputs()[..],
            &self.validation.list_inputs(),
            &[self.settings.file()],
        ]
        .concat();
        let to_absolute = |path: &PathBuf| std::path::absolute(path).ok();
        ensure!(
            self.report.as_ref().and_then(to_absolute) != to_absolute(&self.out),
            "--report and --out name the same file; change one"
        );
        let mut model_file = destination::open_output(&self.out, &inputs)?;
        let report_inputs = [&inputs[..], &[self.from.as_deref()]].concat();
        let open_report = |path: &PathBuf| destination::open_output(path, &report_inputs);
        let mut report_file = self.report.as_ref().map(open_report).transpose()?;
        let mut checkpoints = self
            .checkpoint_flags
            .open(&self.out, &model_file, &inputs)?;
        options
            .settings
            .inherited
            .splice(0..0, checkpoints.list_settings());

        let start = Instant::now();
        let mut read_options = self.data.read_flags.to_read_options();
        read_options.following = options
            .base_model
            .as_ref()
            .map(|model| model.schema().clone());
        read_options.ignores_times =
            options.settings.is_enabled("ignore-time") && !self.validation.needs_times();
        let data = self.data.load_with(&read_options, !predicts_ratings)?;
        let load_seconds = start.elapsed().as_secs_f64();
        let statistics = report_file.is_some().then(|| data.compute_statistics());

        let start = Instant::now();
        let mut plan = self.validation.create_plan(&data, &self.data, options)?;
        drop(data);
        let test_set = plan.task.test.take();
        let planning_seconds = start.elapsed().as_secs_f64();
        let mut run = Run::open(plan, self.device.device)?;
        checkpoints.start(&mut run.trainer)?;
        let mut review = None;
        let mut model = run.finish("training", |trainer| {
            if report_file.is_some() && review.is_none() {
                review = pollster::block_on(trainer.review())?;
            }
            checkpoints.after_step(trainer)
        })?;
        model.report.train_seconds += planning_seconds;

        // No file is replaced until all that can fail has been done.
        model_file.prepare_model(&model)?;
        if let Some((file, statistics)) = report_file.as_mut().zip(statistics) {
            let page = html::render_training_report(&model, review.as_ref(), &statistics);
            file.prepare_bytes(page.as_bytes())?;
        }
        match self.print_results(&model, test_set.as_ref(), load_seconds) {
            Err(error) if !print::is_broken_pipe(&error) => return Err(error),
            _ => model_file.commit()?,
        }
        report_file.as_mut().map(OutputFile::commit).transpose()?;
        print_note(format!("Wrote {}", self.out.display()));
        checkpoints.remove()
    }

    fn print_results(
        &self,
        model: &Model,
        test_set: Option<&EvaluationSet>,
        load_seconds: f64,
    ) -> Result<()> {
        let test_score = test_set.map(|set| model.evaluate(set)).transpose()?;
        if self.json {
            let fields = json!({ "load_seconds": load_seconds, "config": model.config(), "uses_time": model.uses_time(), "test": test_score });
            return print::print_json(&print::merge_objects([json!(model.report), fields]));
        }
        describe::print_summary(model)?;
        if let Some((set, score)) = test_set.zip(test_score) {
            print_result(format!(
                "\n{}",
                Table::from_scores("test", &score, &model.evaluate_baseline(set)?)
            ))?;
        }
        Ok(())
    }
}
