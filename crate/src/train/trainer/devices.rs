//! Moving a run between devices: to a GPU that proves right and faster, and back from one that fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;
use std::time::Duration;

use web_time::Instant;

use super::{Checkpoint, Trainer};
use crate::model::Weights;
use crate::train::executor::StepExecutor;
use crate::{Device, DeviceChoice, Diagnostic, DiagnosticKind, Error, Result};

/// The CPU's step time is known after this many steps.
const STEPS_BEFORE_BENCHMARK: usize = 12;
/// Opening a GPU and compiling its shaders takes a second or two, which a shorter run cannot repay.
/// In a browser it takes longer, and delays the visitor's lists meanwhile.
const MIN_REMAINING_TIME: Duration =
    Duration::from_secs(if cfg!(target_family = "wasm") { 15 } else { 4 });
/// The GPU is timed over this many steps, after one that compiles its shaders.
const BENCHMARK_STEPS: usize = 8;
/// It must take at most this fraction of the CPU's time, since so short a benchmark is noisy.
const MAX_TIME_FRACTION: f64 = 0.8;
/// The GPU and the CPU are compared over this many steps on the same batches.
const VERIFIED_STEPS: usize = 3;
/// Their losses may differ by this fraction.
const LOSS_TOLERANCE: f64 = 0.005;
/// Each matrix may differ by this fraction of the norm of its update. Adam amplifies rounding where
/// a gradient is near zero.
const UPDATE_TOLERANCE: f64 = 0.1;
/// A run on a GPU is copied to main memory this often, or less often if copies are slow.
const FALLBACK_INTERVAL: Duration = Duration::from_secs(20);
const MAX_COPY_TIME_FRACTION: f64 = 0.02;

/// What a run keeps in order to change its device.
#[derive(Debug, Default)]
pub(super) struct DeviceState {
    /// The steps since the run began or resumed.
    step_count: usize,
    /// The host checkpoint that is restored after a GPU failure. If `None`, training restarts from step 0.
    pub(super) fallback: Option<Checkpoint>,
    next_fallback_time: Option<Instant>,
    diagnostics: Vec<Diagnostic>,
}

/// Runs `work`. A GPU that runs out of memory panics, and this returns that as an error.
pub(super) async fn catch_gpu_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| {
        let polled = catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)));
        polled.unwrap_or_else(|_| Poll::Ready(Err(Error::device("the driver panicked"))))
    })
    .await
}

/// The Euclidean distance between two matrices.
fn compute_distance(a: &[f32], b: &[f32]) -> f64 {
    let squares = a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2));
    squares.sum::<f64>().sqrt()
}

impl Trainer {
    /// The device that the run is on now.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The diagnostics since the last call, such as that the run has changed its device.
    pub fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.device_state.diagnostics)
    }

    pub(super) fn add_diagnostic(&mut self, diagnostic: Diagnostic) {
        self.device_state.diagnostics.push(diagnostic);
    }

    /// After each step: tries a GPU once, keeps a fallback while on one, and leaves it at the end.
    pub(super) async fn update_device(&mut self) -> Result<()> {
        self.device_state.step_count += 1;
        if self.device.kind == DeviceChoice::Cpu {
            if self.device.may_migrate && self.device_state.step_count == STEPS_BEFORE_BENCHMARK {
                let step_seconds = self.report().ms_per_step / 1e3;
                let remaining_steps = self.count_steps().min(self.step_limit) - self.report().steps;
                if step_seconds * remaining_steps as f64 >= MIN_REMAINING_TIME.as_secs_f64()
                    && let Some(gpu) =
                        Device::open_hardware_gpu(self.plan.estimate_resources()).await
                {
                    self.try_gpu(gpu, step_seconds).await?;
                }
            }
            return Ok(());
        }
        if self.is_done() {
            // The remaining work then cannot fail with the GPU. The report still describes it.
            let last = self.copy_to_host().await?;
            let step_executor = self.model.report.step_executor.clone();
            self.move_to(Device::cpu(), last)?;
            self.model.report.step_executor = step_executor;
            return Ok(());
        }
        let now = Instant::now();
        if *self
            .device_state
            .next_fallback_time
            .get_or_insert(now + FALLBACK_INTERVAL)
            <= now
        {
            self.device_state.fallback = Some(self.copy_to_host().await?);
            let interval = now.elapsed().div_f64(MAX_COPY_TIME_FRACTION);
            self.device_state.next_fallback_time =
                Some(Instant::now() + interval.max(FALLBACK_INTERVAL));
        }
        Ok(())
    }

    /// Moves to `gpu` if it is faster and agrees with the CPU. Both are tested on copies, so a run
    /// that stays is not changed.
    async fn try_gpu(&mut self, gpu: Device, cpu_step_seconds: f64) -> Result<()> {
        let step_seconds = catch_gpu_panic(self.benchmark_step(&gpu, cpu_step_seconds)).await;
        if step_seconds
            .as_ref()
            .is_ok_and(|&seconds| seconds >= MAX_TIME_FRACTION * cpu_step_seconds)
        {
            return Ok(());
        }
        let verification = match step_seconds {
            Ok(_) => catch_gpu_panic(self.verify_gpu(&gpu)).await,
            Err(error) => Err(error),
        };
        if let Err(error) = verification {
            let message = format!(
                "the run stays on the CPU, since {gpu} failed its trial steps: {}",
                error.without_hint()
            );
            self.add_diagnostic(Diagnostic::warning(message));
            return Ok(());
        }
        self.device_state.fallback = Some(self.copy_to_host().await?);
        let copy = self.copy_to_host().await?;
        self.add_diagnostic(Diagnostic::note(format!(
            "The run has moved to {gpu}, which agrees with the CPU and is faster"
        )));
        self.model.report.device = gpu.kind.to_string();
        self.move_to(gpu, copy)
    }

    async fn benchmark_step(&mut self, gpu: &Device, cpu_step_seconds: f64) -> Result<f64> {
        let copy = self.copy_to_host().await?;
        let network = copy.model.network.expect("only a network has many steps");
        let mut network = network.into_device(&gpu.burn, copy.moments);
        let mut executor = StepExecutor::new(self.create_sampler()?, 0);
        let mut seconds = 0.0;
        // The first round compiles, and the second is enough to reveal a slow adapter.
        for (round, step_count) in [1, 1, BENCHMARK_STEPS].into_iter().enumerate() {
            let start = Instant::now();
            for step in 0..step_count {
                executor.step(&mut network, self.config(), step, 0.0)?;
            }
            executor.read_totals().await?;
            seconds = start.elapsed().as_secs_f64() / step_count as f64;
            if round > 0 && seconds > BENCHMARK_STEPS as f64 * cpu_step_seconds {
                break;
            }
        }
        Ok(seconds)
    }

    /// Checks a GPU that the run was started on, as `auto` checks one before it moves there. If its
    /// trial steps differ from the CPU's, the run resumes on the CPU with a warning.
    pub async fn verify_device(&mut self) -> Result<()> {
        if self.device.kind == DeviceChoice::Cpu || self.model.network.is_none() {
            return Ok(());
        }
        let gpu = self.device.clone();
        let verification = catch_gpu_panic(self.verify_gpu(&gpu)).await;
        verification.or_else(|error| self.recover_from(error))
    }

    /// Fails unless the next steps give the same loss and weights on `gpu` as on the CPU in f32.
    async fn verify_gpu(&mut self, gpu: &Device) -> Result<()> {
        let (cpu_loss, cpu_weights) = self.run_trial_steps(&Device::cpu()).await?;
        let (gpu_loss, gpu_weights) = self.run_trial_steps(gpu).await?;
        let is_close = |difference: f64, limit: f64| difference <= limit + 1e-6;
        if !is_close((gpu_loss - cpu_loss).abs(), LOSS_TOLERANCE * cpu_loss.abs()) {
            return Err(Error::device(format!(
                "its loss is {gpu_loss:.4}, and the CPU's {cpu_loss:.4}"
            )));
        }
        let network = self
            .model
            .network
            .as_ref()
            .expect("only a network has many steps");
        let matrices = network
            .read()
            .await?
            .into_iter()
            .zip(cpu_weights)
            .zip(gpu_weights);
        for (spec, ((initial, cpu), gpu)) in network.spec.parameter_specs.0.iter().zip(matrices) {
            if !is_close(
                compute_distance(&gpu, &cpu),
                UPDATE_TOLERANCE * compute_distance(&cpu, &initial),
            ) {
                return Err(Error::device(format!(
                    "its update of {} differs from the CPU's",
                    spec.name
                )));
            }
        }
        Ok(())
    }

    /// The total loss of the next [`VERIFIED_STEPS`] on a copy of the run, and the weights after them.
    async fn run_trial_steps(&mut self, device: &Device) -> Result<(f64, Weights)> {
        let Checkpoint { model, moments, .. } = self.copy_to_host().await?;
        let mut config = model.config;
        config.recipe.training.bf16 = false;
        let mut network = model
            .network
            .expect("only a network has many steps")
            .into_device(&device.burn, moments);
        let first_step = model.report.steps;
        let mut executor = StepExecutor::new(self.create_sampler()?, first_step);
        for step in first_step..first_step + VERIFIED_STEPS {
            executor.step(
                &mut network,
                &config,
                step,
                0.1 * config.recipe.training.rate,
            )?;
        }
        executor.flush(&mut network)?;
        Ok((executor.read_totals().await?.loss, network.read().await?))
    }

    /// The whole run as it is now, in main memory.
    async fn copy_to_host(&mut self) -> Result<Checkpoint> {
        self.synchronize().await?;
        let moments = match &self.model.network {
            Some(network) => network.read_moments().await?,
            None => Vec::new(),
        };
        Ok(Checkpoint {
            model: self.model.copy_to_host().await?,
            progress: self.progress.clone(),
            moments,
            best: self.best_weights.clone(),
        })
    }

    /// On a GPU, makes the fallback checkpoint current or, if the GPU fails, resumes on the CPU.
    /// Returns whether the run is still on the GPU.
    pub(super) async fn refresh_fallback(&mut self) -> Result<bool> {
        if self.device.kind == DeviceChoice::Cpu {
            return Ok(false);
        }
        match catch_gpu_panic(self.copy_to_host()).await {
            Ok(copy) => self.device_state.fallback = Some(copy),
            Err(error) => self.recover_from(error)?,
        }
        Ok(self.device.kind != DeviceChoice::Cpu)
    }

    fn move_to(&mut self, device: Device, mut checkpoint: Checkpoint) -> Result<()> {
        self.device = device;
        // The learning rate may have been changed since the checkpoint, and the time has been spent.
        checkpoint.model.config = self.model.config.clone();
        checkpoint.model.report.train_seconds = self.model.report.train_seconds;
        self.restore(checkpoint)
    }

    /// After a GPU failure, resumes on the CPU from the fallback checkpoint. Other errors are returned.
    pub(super) fn recover_from(&mut self, error: Error) -> Result<()> {
        if error.kind() != DiagnosticKind::Device {
            return Err(error);
        }
        let failed_step = self.report().steps;
        match self.device_state.fallback.take() {
            Some(fallback) => self.move_to(Device::cpu(), fallback)?,
            None => {
                let mut restarted = Self::new(self.plan.clone(), &Device::cpu())?;
                restarted.model.config = self.model.config.clone();
                restarted.model.report.train_seconds += self.model.report.train_seconds;
                restarted.step_limit = self.step_limit;
                *self = restarted;
            }
        }
        self.model.report.device = self.device.kind.to_string();
        let step = self.report().steps;
        self.add_diagnostic(Diagnostic::warning(format!(
            "the GPU failed at step {failed_step} ({error}). Resuming on the CPU from step {step}"
        )));
        Ok(())
    }

    /// Keeps a copy of the checkpoint that a run resumes from, in case its GPU fails at once.
    pub(super) fn keep_as_fallback(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        if self.device.kind != DeviceChoice::Cpu {
            self.device_state.fallback = Some(Checkpoint {
                // It is in main memory, so this does not block.
                model: pollster::block_on(checkpoint.model.copy_to_host())?,
                progress: checkpoint.progress.clone(),
                moments: checkpoint.moments.clone(),
                best: checkpoint.best.clone(),
            });
        }
        Ok(())
    }
}

#[cfg(all(test, feature = "gpu"))]
mod tests;
