//! The step executor: it takes a batch, steps the network on it, and accumulates the losses.

use std::sync::OnceLock;

use burn::tensor::Tensor;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::{
    EagerReason, FusedStep, FusedStepInput, OptimizerStep, StepTotals, read_tensor,
};
use crate::batch::{Batch, Sampler};
use crate::config::Autoencoder;
use crate::model::{Network, StepKey};
use crate::{Config, Result};

/// The steps of one stage. It belongs to one network, whose parameters must not move meanwhile.
#[derive(Debug)]
pub(crate) struct StepExecutor {
    sampler: Sampler,
    /// It is chosen at the first step, since recording a graph is slow.
    mode: Option<Mode>,
    /// A smaller pool for the steps, if they cannot keep all threads busy.
    thread_pool: Option<ThreadPool>,
    /// The batch of the latest step. One that a GPU built is built again here on demand.
    latest_batch: OnceLock<Option<Batch>>,
}

#[derive(Debug)]
enum Mode {
    /// One operation at a time, on batches from the host.
    Eager(EagerReason, Box<UnreadLosses>),
    /// One recorded GPU graph, which builds its own batches.
    Fused(Box<dyn FusedStep>),
}

/// Steps whose losses are still on the device. Reading each at once would block the host.
#[derive(Debug, Default)]
struct UnreadLosses {
    sum: Option<Tensor<1>>,
    totals: StepTotals,
}

impl StepExecutor {
    /// An executor whose next batch is the one after `step_count` steps.
    pub(crate) fn new(mut sampler: Sampler, step_count: usize) -> Self {
        sampler.seek(step_count);
        Self {
            sampler,
            mode: None,
            thread_pool: None,
            latest_batch: OnceLock::new(),
        }
    }

    /// Limits the steps' thread pool to `max_threads`. Additional workers would only busy-wait.
    pub(crate) fn limit_threads(mut self, max_threads: usize) -> Self {
        if max_threads < rayon::current_num_threads() {
            self.thread_pool = ThreadPoolBuilder::new()
                .num_threads(max_threads)
                .build()
                .ok();
        }
        self
    }

    /// Why the steps are eager. It is `None` if they are fused, or if none has been taken.
    pub(crate) fn get_eager_reason(&self) -> Option<EagerReason> {
        match self.mode {
            Some(Mode::Eager(reason, _)) => Some(reason),
            Some(Mode::Fused(_)) | None => None,
        }
    }

    /// One step on the next batch, after `previous_steps` of the optimizer.
    pub(crate) fn step(
        &mut self,
        network: &mut Network,
        config: &Config,
        previous_steps: usize,
        rate: f32,
    ) -> Result<()> {
        let recipe = config.recipe.autoencoder().expect("there is a network");
        let refeeds = config.recipe.uses_refeeding();
        let key = StepKey {
            seed: config.seed,
            number: previous_steps * (1 + usize::from(refeeds)) + 1,
        };
        let mode = match &mut self.mode {
            Some(mode) => mode,
            None => self
                .mode
                .insert(choose_mode(network, recipe, refeeds, &self.sampler)?),
        };
        self.latest_batch.take();
        match mode {
            Mode::Fused(fused) => {
                let step = OptimizerStep::new(recipe.training, key.number, rate);
                fused.step(FusedStepInput {
                    hand: self.sampler.next_batch_indices(),
                    layer_draw: key.draw(),
                    step,
                    inner_step: step.scale_rate(recipe.training.inner_rate),
                })
            }
            Mode::Eager(_, unread) => {
                let mut step_eagerly = || {
                    let batch = self.sampler.next_batch();
                    unread.totals.columns += batch.target.rows().len() as f64;
                    // Dropout can leave a tiny batch with no target.
                    if batch.target.by_user.nonzero_count() > 0 {
                        let train_step = if refeeds {
                            Network::train_step_with_refeeding
                        } else {
                            Network::train_step
                        };
                        unread.add(train_step(network, &batch, recipe, key, rate));
                    }
                    self.latest_batch = Some(batch).into();
                };
                match &self.thread_pool {
                    Some(pool) => pool.install(step_eagerly),
                    None => step_eagerly(),
                }
                Ok(())
            }
        }
    }

    /// Applies deferred updates and submits queued steps, so that the weights can be read.
    pub(crate) fn flush(&self, network: &mut Network) -> Result<()> {
        network.flush();
        match &self.mode {
            Some(Mode::Fused(fused)) => fused.submit(),
            Some(Mode::Eager(..)) | None => Ok(()),
        }
    }

    /// Waits for the steps since the last call, and returns their totals.
    pub(crate) async fn read_totals(&mut self) -> Result<StepTotals> {
        match &mut self.mode {
            None => Ok(StepTotals::default()),
            Some(Mode::Fused(fused)) => fused.read_totals().await,
            Some(Mode::Eager(_, unread)) => {
                let UnreadLosses { sum, mut totals } = *std::mem::take(unread);
                if let Some(sum) = sum {
                    totals.loss = read_tensor(sum).await?[0].into();
                }
                Ok(totals)
            }
        }
    }

    pub(crate) fn get_latest_batch(&self) -> Option<&Batch> {
        self.latest_batch
            .get_or_init(|| self.sampler.rebuild_latest_batch())
            .as_ref()
    }
}

fn choose_mode(
    network: &mut Network,
    recipe: Autoencoder,
    refeeds: bool,
    sampler: &Sampler,
) -> Result<Mode> {
    let recording = if network.backend.is_on_host() {
        Err(EagerReason::Device)
    } else if refeeds {
        Err(EagerReason::Refeeding)
    } else {
        network.record_step(recipe, sampler)?
    };
    Ok(recording.map_or_else(|reason| Mode::Eager(reason, Box::default()), Mode::Fused))
}

impl UnreadLosses {
    fn add(&mut self, loss: Tensor<1>) {
        self.sum = Some(match self.sum.take() {
            Some(sum) => sum + loss,
            None => loss,
        });
        self.totals.steps += 1;
    }
}
