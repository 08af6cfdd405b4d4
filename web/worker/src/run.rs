//! One training run, and what the Lab counts as it goes.

use cinecoder::batch::Batch;
use cinecoder::config::{DataStatistics, Settings};
use cinecoder::{
    Dataset, Device, DeviceChoice, Diagnostic, Error, Holdout, Plan, PlanOptions, Recommender,
    ResourceEstimate, Result, Trainer,
};
use cinecoder_protocol::{Progress, RateChange, Response, Setup};

use crate::diagnostics::post_warnings;
use crate::host::{self, now, post};

/// Milliseconds of training between two looks at the page's messages.
const SLICE: f64 = 6.0;

/// The library counts what training needs. A tab also holds copies of the model: the best so far,
/// the validated one, the one that is drawn, and the bytes that are stored.
const WITH_COPIES: u64 = 3;

/// Rejects a run that would not fit, since a tab that runs out of memory is killed without an error.
fn check_memory(estimate: ResourceEstimate) -> Result<()> {
    let needed = WITH_COPIES * estimate.memory + estimate.largest;
    let allowed = host::memory();
    if needed <= allowed {
        return Ok(());
    }
    let [needed, allowed] = [needed, allowed].map(|bytes| bytes as f64 / 1e9);
    let message = format!(
        "the model needs {needed:.1} GB to train, and this tab can count on {allowed:.1} GB"
    );
    Err(Error::input(message).with_hint("choose narrower widths"))
}

/// Tells the page what the Lab's run is training on.
pub fn post_device(device: &Device) {
    let description = match device.kind {
        DeviceChoice::Gpu if device.is_software => "WebGPU, imitated in software",
        DeviceChoice::Gpu => "WebGPU",
        _ => "the CPU, with WebAssembly SIMD",
    };
    post(Response::Device {
        gpu: device.kind == DeviceChoice::Gpu,
        description: description.into(),
    });
}

pub struct Run {
    pub setup: Setup,
    pub trainer: Trainer,
    pub size: DataStatistics,
    /// How the plan uses the data.
    pub plan_diagnostics: Vec<Diagnostic>,
    /// The device in the trainer's report when its diagnostics were last posted.
    reported_device: String,
    /// A recent whole batch. The last of an epoch is only what is left over.
    pub pictured: Option<Batch>,
    /// How many whole batches there have been, and in how many each item was a column.
    pub whole_batches: u32,
    pub sampled: Vec<u32>,
    /// The model before it went on to learn from the validation users, once it has.
    pub validated: Option<Recommender>,
    pub playing: bool,
    /// Whether Discover follows it.
    pub serving: bool,
}

impl Run {
    pub fn new(
        data: &Dataset,
        settings: &[(String, String)],
        holdout: Holdout,
        device: &Device,
    ) -> Result<Self> {
        let setup = Setup {
            settings: settings.to_vec(),
            rate_changes: Vec::new(),
        };
        let settings = Settings {
            inherited: settings.to_vec(),
            given: Vec::new(),
        };
        if settings.resolve_without_data()?.recipe.ease().is_some() {
            let error = Error::input("the page cannot solve the EASE matrix that this recipe has");
            return Err(error.with_hint("train it on the command line, and open the model here"));
        }
        let options = PlanOptions {
            settings,
            holdout,
            ..PlanOptions::default()
        };
        let mut plan = Plan::from_options(data, &options)?;
        check_memory(plan.estimate_resources())?;
        let size = plan.compute_data_statistics();
        let plan_diagnostics = std::mem::take(&mut plan.diagnostics);
        let trainer = Trainer::new(plan, device)?;
        Ok(Self {
            setup,
            size,
            plan_diagnostics,
            reported_device: trainer.report().device.clone(),
            trainer,
            pictured: None,
            whole_batches: 0,
            sampled: vec![0; data.items.len()],
            validated: None,
            playing: true,
            serving: false,
        })
    }

    pub fn is_running(&self) -> bool {
        self.playing && !self.trainer.is_done()
    }

    /// Goes on at another rate, and records that.
    pub fn set_rate(&mut self, rate: f32) -> Result<()> {
        self.trainer.set_rate(rate)?;
        let step = self.trainer.report().steps;
        let changes = &mut self.setup.rate_changes;
        // A rate that no step has used is no part of the run.
        changes.retain(|change| change.step < step);
        changes.push(RateChange { step, rate });
        Ok(())
    }

    /// The latest batch, if it is a whole one of the recipe's own training.
    fn whole_batch(&self) -> Option<&Batch> {
        let whole = self
            .trainer
            .config()
            .recipe
            .training()?
            .batch
            .min(self.size.users);
        self.trainer.get_latest_batch().filter(|batch| {
            batch.users.len() == whole && self.trainer.report().finishing_steps == 0
        })
    }

    /// Posts the trainer's warnings, and its device if the run has moved to another.
    fn post_diagnostics(&mut self) {
        post_warnings(&self.trainer.take_diagnostics());
        let device = &self.trainer.report().device;
        if *device != self.reported_device {
            self.reported_device.clone_from(device);
            post_device(self.trainer.device());
        }
    }

    /// A copy of the model as it is now.
    pub async fn snapshot(&mut self) -> Result<Recommender> {
        let model = self.trainer.snapshot().await;
        self.post_diagnostics();
        model.map(Recommender::new)
    }

    async fn count_step(&mut self) -> Result<()> {
        if self.trainer.report().steps == 0 {
            self.trainer.verify_device().await?;
        }
        let outcome = self.trainer.step().await;
        self.post_diagnostics();
        outcome?;
        if self.validated.is_none() && self.trainer.is_finishing() {
            self.validated = Some(self.snapshot().await?);
        }
        if let (Some(_), Some(batch)) = (self.whole_batch(), self.trainer.get_latest_batch()) {
            self.whole_batches += 1;
            for row in batch.target.rows() {
                self.sampled[row.index()] += 1;
            }
            self.pictured.get_or_insert_with(|| batch.clone());
        }
        Ok(())
    }

    /// One step, unless the run is over.
    pub async fn step(&mut self) -> Result<()> {
        self.train_until(0.0).await
    }

    /// As many steps as fit in a slice of time.
    pub async fn slice(&mut self) -> Result<()> {
        self.train_until(now() + SLICE).await
    }

    async fn train_until(&mut self, end: f64) -> Result<()> {
        while !self.trainer.is_done() {
            self.count_step().await?;
            if now() >= end {
                break;
            }
        }
        if let Some(batch) = self.whole_batch() {
            self.pictured = Some(batch.clone());
        }
        Ok(())
    }

    pub fn progress(&self) -> Progress {
        Progress {
            setup: self.setup.clone(),
            report: self.trainer.report().clone(),
            steps: self.trainer.count_steps(),
            loss: self.trainer.loss(),
            playing: self.is_running(),
            done: self.trainer.is_done(),
            serving: self.serving,
        }
    }
}
