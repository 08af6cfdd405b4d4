//! The training loop. It advances a step at a time, so that a progress bar, a chart or a pause
//! button can stand between any two steps.

mod devices;
mod resume;
mod stages;

pub use resume::Checkpoint;
pub(crate) use resume::CheckpointView;
use web_time::Instant;

use super::executor::StepExecutor;
use super::plan::Plan;
use super::progress::{Progress, RunningMean};
use crate::backend::EagerReason;
use crate::batch::Batch;
use crate::data::EvaluationSet;
use crate::evaluate::Review;
use crate::model::Weights;
use crate::report::{Epoch, Report, Score};
use crate::text::format_thousands;
use crate::{Config, Device, DeviceChoice, Diagnostic, Error, Model, Recommender, Result};

/// The first steps warm caches and compile shaders, so they are left out of the time of a step.
const WARM_UP_STEPS: usize = 5;
/// A GPU's losses are read after about this much work, which also keeps its queue short.
const MS_BETWEEN_READS: f64 = 50.0;

/// A run in progress.
#[derive(Debug)]
pub struct Trainer {
    plan: Plan,
    device: Device,
    model: Model,
    device_state: devices::DeviceState,
    /// The steps of the current stage. A closed form has none.
    executor: Option<StepExecutor>,
    /// The steps to take before the losses are next read.
    steps_to_read: usize,
    /// The latest mean loss that was read.
    loss: Option<f64>,
    progress: Progress,
    /// The weights of [`Progress::best`].
    best_weights: Option<Weights>,
    /// The step after which the run ends, if that is before its last.
    step_limit: usize,
}

impl Plan {
    /// Trains on the CPU, to the end.
    pub fn train(self) -> Result<Model> {
        Trainer::new(self, &Device::cpu())?.run(|_| {})
    }
}

impl Trainer {
    /// Trains to the end, calling `on_step` after every step.
    pub fn run(mut self, mut on_step: impl FnMut(&Self)) -> Result<Model> {
        pollster::block_on(async {
            while !self.is_done() {
                self.step().await?;
                on_step(&self);
            }
            self.finish().await
        })
    }

    /// Takes one step, unless the run is done. If that ends an epoch of the recipe's own training,
    /// it validates, and returns the epoch. If a GPU fails, the run resumes on the CPU
    /// from its fallback checkpoint. Any other failure ends it.
    pub async fn step(&mut self) -> Result<Option<Epoch>> {
        if self.is_done() {
            return Ok(None);
        }
        let start = Instant::now();
        let epoch = if self.device.kind == DeviceChoice::Cpu {
            self.run_step(start).await
        } else {
            devices::catch_gpu_panic(self.run_step(start)).await
        };
        let epoch = epoch.or_else(|error| self.recover_from(error).map(|()| None));
        self.model.report.train_seconds += start.elapsed().as_secs_f64();
        if epoch.is_err() {
            self.step_limit = 0;
        }
        epoch
    }

    async fn run_step(&mut self, start: Instant) -> Result<Option<Epoch>> {
        if self.model.report.steps == self.get_stage_end() {
            self.enter_next_stage()?;
        }
        let ease_loss = self.solve_ease()?;
        let ends_epoch = match self.executor {
            Some(_) => self.take_gradient_step().await?,
            None => self.record_closed_form(ease_loss.unwrap_or_default(), start),
        };
        let mut epoch = None;
        if ends_epoch && self.progress.stage == 0 {
            epoch = Some(self.end_epoch(start).await?);
        }
        if self.model.report.steps == self.get_stage_end() {
            self.finish_stage().await?;
        }
        self.update_device().await?;
        Ok(epoch)
    }

    /// One step of gradient descent. Says whether it ends an epoch.
    async fn take_gradient_step(&mut self) -> Result<bool> {
        let start = Instant::now();
        let stage = &self.plan.stages[self.progress.stage];
        let Model {
            config,
            network,
            report,
            ..
        } = &mut self.model;
        let (Some(network), Some(recipe), Some(executor)) =
            (network, config.recipe.autoencoder(), &mut self.executor)
        else {
            unreachable!("only a network has batches");
        };
        let step = report.steps - self.progress.stage_start;
        let rate = stage
            .adapt_training(recipe.training)
            .compute_rate(step, stage.count_steps(Some(recipe.training)));
        // Fine-tuning keeps the optimizer's moments, and so its count of steps.
        let earlier_steps = if stage.is_fine_tuning() {
            report.steps
        } else {
            step
        };
        executor.step(network, config, earlier_steps, rate)?;
        let eager_reason = executor.get_eager_reason();
        report.steps += 1;
        report.finishing_steps +=
            usize::from(self.progress.stage >= self.plan.validated_stage_count);

        let taken = report.steps;
        let is_on_host = network.backend.is_on_host();
        let ends_epoch =
            (step + 1).is_multiple_of(stage.batched.user_count().div_ceil(recipe.training.batch));
        if step == 0 || self.model.report.step_executor.is_none() {
            self.record_executor(eager_reason);
        }
        let is_last = taken >= self.get_stage_end().min(self.step_limit);
        if is_last || ends_epoch && self.validation().is_some() {
            self.flush()?;
        }
        self.steps_to_read = self.steps_to_read.saturating_sub(1);
        let reads = is_last || ends_epoch || is_on_host || self.steps_to_read == 0;
        if reads {
            self.read_loss().await?;
        }
        self.record_step_time(start);
        if reads && taken > WARM_UP_STEPS {
            self.steps_to_read = (MS_BETWEEN_READS / self.model.report.ms_per_step) as usize;
        }
        Ok(ends_epoch)
    }

    /// Records which executor runs, and warns if a GPU cannot use the fused one.
    fn record_executor(&mut self, eager_reason: Option<EagerReason>) {
        let report = &mut self.model.report;
        let reason = eager_reason.map(|reason| reason.to_string());
        let is_new = std::mem::replace(&mut report.eager_reason, reason.clone()) != reason;
        report.step_executor = Some(if reason.is_some() { "eager" } else { "fused" }.into());
        if let Some(reason) = eager_reason.filter(|&it| is_new && it != EagerReason::Device) {
            self.add_diagnostic(Diagnostic::warning(format!(
                "the GPU runs each operation by itself, which is slower, since {reason}"
            )));
        }
    }

    fn record_step_time(&mut self, start: Instant) {
        let taken = self.model.report.steps;
        if taken == WARM_UP_STEPS + 1 {
            self.progress.step_seconds = 0.0;
        }
        self.progress.step_seconds += start.elapsed().as_secs_f64();
        let timed = if taken > WARM_UP_STEPS {
            taken - WARM_UP_STEPS
        } else {
            taken
        };
        self.model.report.ms_per_step = 1e3 * self.progress.step_seconds / timed as f64;
    }

    /// Records that EASE alone has been solved, which is the whole of its stage.
    fn record_closed_form(&mut self, loss: f64, start: Instant) -> bool {
        let report = &mut self.model.report;
        report.steps += 1;
        report.finishing_steps += self.progress.stage;
        report.mean_columns = report.items as f64;
        report.step_executor = Some("eager".into());
        self.loss = Some(loss);
        self.progress.epoch_losses = RunningMean(loss, 1);
        self.record_step_time(start);
        true
    }

    fn flush(&mut self) -> Result<()> {
        match (&self.executor, &mut self.model.network) {
            (Some(executor), Some(network)) => executor.flush(network),
            _ => Ok(()),
        }
    }

    /// Brings the weights and the loop's numbers up to date. That does not change what is learned.
    async fn synchronize(&mut self) -> Result<()> {
        self.read_loss().await?;
        self.progress.products = self.model.network.as_ref().and_then(|it| it.products);
        self.flush()
    }

    async fn read_loss(&mut self) -> Result<()> {
        let Some(executor) = &mut self.executor else {
            return Ok(());
        };
        let totals = executor.read_totals().await?;
        let report = &mut self.model.report;
        self.progress.columns += totals.columns;
        report.mean_columns = self.progress.columns / report.steps.max(1) as f64;
        if totals.steps == 0 {
            return Ok(());
        }
        let losses = RunningMean(totals.loss, totals.steps);
        self.loss = Some(losses.compute_mean());
        self.progress.epoch_losses.add(losses);
        if losses.compute_mean().is_finite() {
            Ok(())
        } else {
            Err(Error::diverged())
        }
    }

    /// The model's score on the validation data, as it is now.
    async fn validate(&self) -> Result<Option<Score>> {
        let Some(holdout) = self.validation() else {
            return Ok(None);
        };
        let score = self.model.evaluate_on_device(holdout).await?;
        if score.primary_metric().1.is_finite() {
            Ok(Some(score))
        } else {
            Err(Error::diverged())
        }
    }

    async fn end_epoch(&mut self, step_start: Instant) -> Result<Epoch> {
        let epoch = self.model.report.epochs.len() + 1;
        let validation = self.validate().await?;
        if let Some(score) = validation {
            self.keep_if_best(score, epoch).await?;
        }
        let report = &mut self.model.report;
        let entry = Epoch {
            epoch,
            seconds: report.train_seconds + step_start.elapsed().as_secs_f64(),
            loss: std::mem::take(&mut self.progress.epoch_losses).compute_mean(),
            validation,
        };
        report.kept_epoch = epoch;
        report.validation = validation;
        report.epochs.push(entry);
        Ok(entry)
    }

    /// Keeps the weights that validate best, and stops once patience has run out, if the recipe asks.
    async fn keep_if_best(&mut self, score: Score, epoch: usize) -> Result<()> {
        let training = self
            .model
            .config
            .recipe
            .training()
            .filter(|it| it.keep_best || it.patience > 0);
        let (Some(training), Some(network), None) =
            (training, &self.model.network, &self.plan.update)
        else {
            return Ok(());
        };
        match self.progress.best {
            Some((best, best_epoch)) if !score.is_better_than(&best) => {
                if epoch - best_epoch == training.patience {
                    self.progress.stopped = Some(self.model.report.steps);
                }
            }
            _ => {
                self.best_weights = Some(network.read().await?);
                self.progress.best = Some((score, epoch));
            }
        }
        Ok(())
    }

    /// A copy of the model on the CPU: as it is now or, once the run is done, as it is to be kept.
    pub async fn snapshot(&mut self) -> Result<Model> {
        let start = Instant::now();
        self.solve_ease()?;
        let copy = devices::catch_gpu_panic(async {
            self.flush()?;
            self.model.copy_to_host().await
        });
        let mut model = match copy.await {
            Ok(model) => model,
            Err(error) => {
                self.recover_from(error)?;
                self.solve_ease()?;
                self.model.copy_to_host().await?
            }
        };
        if self.model.report.steps >= self.count_steps() {
            model
                .embed_cold_start_items(&self.plan.untrained_items)
                .await?;
        }
        model.report.train_seconds += start.elapsed().as_secs_f64();
        Ok(model)
    }

    /// The last [`Trainer::snapshot`], which need not copy what is on the CPU already.
    pub async fn finish(mut self) -> Result<Model> {
        if self.model.report.steps < self.count_steps() || self.device.kind != DeviceChoice::Cpu {
            return self.snapshot().await;
        }
        let start = Instant::now();
        let Self {
            mut model, plan, ..
        } = self;
        if let Some(network) = &mut model.network {
            network.end_training()?;
        }
        model.embed_cold_start_items(&plan.untrained_items).await?;
        model.report.train_seconds += start.elapsed().as_secs_f64();
        Ok(model)
    }

    /// Whether the last step has been taken.
    pub fn is_done(&self) -> bool {
        self.model.report.steps >= self.count_steps().min(self.step_limit)
    }

    /// Whether validation is over, and any steps that are left learn from its data.
    pub fn is_finishing(&self) -> bool {
        let stages_done =
            self.progress.stage + usize::from(self.model.report.steps >= self.get_stage_end());
        stages_done >= self.plan.validated_stage_count
            && self.plan.stages.len() > self.plan.validated_stage_count
    }

    /// Ends the run after this many steps, without changing its schedule.
    pub fn limit_steps(&mut self, steps: usize) {
        self.step_limit = self.step_limit.min(steps);
    }

    /// The steps of the whole run.
    pub fn count_steps(&self) -> usize {
        let later = self.progress.stage + 1..self.plan.stages.len();
        later
            .map(|stage| self.count_stage_steps(stage))
            .fold(self.get_stage_end(), usize::saturating_add)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.model.config
    }

    /// Changes the learning rate from the next step on.
    pub fn set_rate(&mut self, rate: f32) -> Result<()> {
        self.model.config.recipe.set_rate(rate)
    }

    /// The record so far.
    pub fn report(&self) -> &Report {
        &self.model.report
    }

    /// The latest loss that has been read from the device.
    pub fn loss(&self) -> Option<f64> {
        self.loss
    }

    /// The run's progress, in a line for a progress bar.
    pub fn format_status(&self) -> String {
        let report = self.report();
        let Some(training) = self.config().recipe.training() else {
            return "solving in closed form".into();
        };
        let mut line = match self.progress.stage {
            0 => format!(
                "epoch {}/{}",
                (report.epochs.len() + 1).min(training.epochs),
                training.epochs
            ),
            _ => "finishing".into(),
        };
        if let Some(loss) = self.loss {
            line += &format!("  loss {loss:.3}");
        }
        if let Some((name, value)) = report.validation.map(|score| score.primary_metric()) {
            line += &format!("  {name} {value:.4}");
        }
        let users_a_second = 1e3 * training.batch.min(report.users) as f64 / report.ms_per_step;
        line + &format!("  {} users/s", format_thousands(users_a_second as usize))
    }

    /// A review of the validation users' lists. There is one only just after the last step
    /// that has not learned from them.
    pub async fn review(&mut self) -> Result<Option<Review>> {
        let is_at_validation =
            (self.is_finishing() || self.is_done()) && self.report().finishing_steps == 0;
        if !is_at_validation || self.validation().is_none() || self.model.predicts_ratings() {
            return Ok(None);
        }
        let recommender = Recommender::new(self.snapshot().await?);
        self.validation()
            .map(|set| Review::new(&recommender, set))
            .transpose()
    }

    /// The batch of the latest step.
    pub fn get_latest_batch(&self) -> Option<&Batch> {
        self.executor.as_ref()?.get_latest_batch()
    }

    /// The data held out for validation.
    pub fn validation(&self) -> Option<&EvaluationSet> {
        self.plan.task.validation.as_ref()
    }
}
