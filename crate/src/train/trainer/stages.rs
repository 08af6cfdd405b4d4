//! Starting a run, and going from one of its stages to the next.

use std::sync::Arc;

use web_time::Instant;

use super::Trainer;
use crate::batch::Sampler;
use crate::data::ItemStatistics;
use crate::io::Ids;
use crate::model::trend::Clock;
use crate::model::{EaseMatrix, Network, Trend, Vocabulary};
use crate::report::Report;
use crate::train::executor::StepExecutor;
use crate::train::plan::Plan;
use crate::train::stage::Stage;
use crate::train::{resources, time, warm_start};
use crate::{Config, Device, DeviceChoice, Model, Result};

/// A network at the start of the recipe's own training on `stage`.
fn initialize_network(config: &Config, stage: &Stage, device: &Device) -> Option<Network> {
    let baseline = ItemStatistics::from_matrix(stage.batched.pairs(), crate::data::Values::Ratings);
    let recipe = config.recipe.autoencoder()?;
    Some(Network::initialize(
        recipe,
        &baseline,
        stage.batched.user_count(),
        config.seed,
        &device.burn,
    ))
}

impl Trainer {
    /// A run at its start.
    pub fn new(plan: Plan, device: &Device) -> Result<Self> {
        let start = Instant::now();
        device.check_capacity(plan.estimate_resources())?;
        let stage = &plan.stages[0];
        let baseline =
            ItemStatistics::from_matrix(stage.known.pairs(), plan.schema.feedback.values);
        let network = match (&plan.update, plan.config.recipe.autoencoder()) {
            (Some(update), Some(recipe)) => Some(warm_start::initialize_network(
                &update.base_model,
                recipe,
                &plan.items,
                &baseline,
                stage.known.user_count(),
                &device.burn,
            )?),
            _ => initialize_network(&plan.config, stage, device),
        };
        let vocabulary = Vocabulary {
            trained: plan.items.clone(),
            added: Ids::default(),
            filtered: Ids::from_unsorted(
                plan.untrained_items
                    .iter()
                    .filter(|id| plan.items.position(id).is_none())
                    .cloned()
                    .collect(),
            )
            .0,
            is_cold_start: Vec::new(),
            is_input_only: Vec::new(),
            catalog: plan.catalog.clone(),
            schema: plan.schema.clone(),
            item_statistics: baseline,
            fingerprint: plan.fingerprint.clone(),
        };
        let model = Model {
            report: Report {
                device: device.kind.to_string(),
                items: plan.items.len(),
                validated_on: plan.validated_on.clone(),
                first_time: plan.time_range.map(|(start, _)| start),
                last_time: plan.time_range.map(|(_, end)| end),
                learns_from_validation: !plan.is_holdout_permanent
                    && plan.stages.len() > plan.validated_stage_count,
                ..Report::default()
            },
            config: plan.config.clone(),
            vocabulary: Arc::new(vocabulary),
            network,
            ease: None,
            trend: None,
        };
        let mut trainer = Self {
            plan,
            device: device.clone(),
            model,
            device_state: Default::default(),
            executor: None,
            steps_to_read: 0,
            loss: None,
            progress: Default::default(),
            best_weights: None,
            step_limit: usize::MAX,
        };
        trainer.prepare_stage()?;
        trainer.model.report.baseline = trainer.evaluate_baseline()?;
        trainer.model.report.train_seconds = start.elapsed().as_secs_f64();
        Ok(trainer)
    }

    /// The steps of a stage. A second run of the recipe stops where the first validated best.
    pub(super) fn count_stage_steps(&self, stage: usize) -> usize {
        let training = self.model.config.recipe.training();
        let all = self.plan.stages[stage].count_steps(training);
        match (training, self.progress.best) {
            (Some(training), Some((_, epoch)))
                if stage > 0 && !self.plan.stages[stage].is_fine_tuning() =>
            {
                all / training.epochs * epoch
            }
            _ => all,
        }
    }

    /// The step at which the current stage ends.
    pub(super) fn get_stage_end(&self) -> usize {
        match self.progress.stopped {
            Some(stopped) if self.progress.stage == 0 => stopped,
            _ => self
                .progress
                .stage_start
                .saturating_add(self.count_stage_steps(self.progress.stage)),
        }
    }

    /// Prepares the current stage's next step, and counts its data.
    pub(super) fn prepare_stage(&mut self) -> Result<()> {
        let stage = &self.plan.stages[self.progress.stage];
        let report = &mut self.model.report;
        report.users = stage.known.user_count();
        report.interactions = stage.known.pairs().nonzero_count();
        let steps = report.steps - self.progress.stage_start;
        if self.model.network.is_some() {
            let mut executor = StepExecutor::new(self.create_sampler()?, steps);
            if self.device.kind == DeviceChoice::Cpu {
                executor = executor.limit_threads(resources::count_useful_threads(
                    self.config(),
                    stage.batched.pairs(),
                ));
            }
            self.executor = Some(executor);
        }
        Ok(())
    }

    /// The batches of the current stage.
    pub(super) fn create_sampler(&self) -> Result<Sampler> {
        let stage = &self.plan.stages[self.progress.stage];
        let config = self.config();
        let seed = if stage.is_fine_tuning() {
            config.seed.wrapping_add(self.progress.stage as u64)
        } else {
            config.seed
        };
        Sampler::new(
            &stage.batched,
            &config.recipe,
            self.model.item_statistics(),
            seed,
        )
    }

    pub(super) fn enter_next_stage(&mut self) -> Result<()> {
        self.progress.stage += 1;
        self.progress.stage_start = self.model.report.steps;
        let stage = &self.plan.stages[self.progress.stage];
        let model = &mut self.model;
        if stage.known.event_count()
            != self.plan.stages[self.progress.stage - 1]
                .known
                .event_count()
        {
            let baseline =
                ItemStatistics::from_matrix(stage.known.pairs(), model.feedback().values);
            if let (Some(network), Some(recipe), true) = (
                &mut model.network,
                model.config.recipe.autoencoder(),
                stage.is_fine_tuning(),
            ) {
                // Each bias moves as the item's popularity has, which matters most for a new item.
                let before = Network::compute_prior_biases(
                    recipe,
                    &model.vocabulary.item_statistics,
                    model.report.users,
                );
                let after =
                    Network::compute_prior_biases(recipe, &baseline, stage.known.user_count());
                network.shift_item_bias(
                    after
                        .iter()
                        .zip(before)
                        .map(|(after, before)| after - before)
                        .collect(),
                );
            }
            Arc::make_mut(&mut model.vocabulary).item_statistics = baseline;
            model.ease = None;
        }
        if !stage.is_fine_tuning() {
            // The old network goes first, so that the two are never in memory together.
            self.executor = None;
            model.network = None;
            model.network = initialize_network(&model.config, stage, &self.device);
        }
        self.prepare_stage()
    }

    /// Solves any item-to-item table, the first time that it is needed. Gives its loss in that case.
    pub(super) fn solve_ease(&mut self) -> Result<Option<f64>> {
        let (Some(recipe), None) = (self.model.config.recipe.ease(), &self.model.ease) else {
            return Ok(None);
        };
        let (table, loss) =
            EaseMatrix::solve(self.plan.stages[self.progress.stage].known.pairs(), recipe)?;
        self.model.ease = Some(table);
        Ok(Some(loss))
    }

    pub(super) async fn finish_stage(&mut self) -> Result<()> {
        let stage = self.progress.stage;
        if let (Some(weights), Some((score, epoch)), Some(network)) = (
            self.best_weights.take(),
            self.progress.best,
            &mut self.model.network,
        ) {
            network.write(weights);
            self.model.report.validation = Some(score);
            self.model.report.kept_epoch = epoch;
        }
        if stage + 1 == self.plan.validated_stage_count {
            self.fit_time_weights().await?;
            self.compare_with_base().await?;
        }
        if stage + 1 < self.plan.stages.len() {
            return Ok(());
        }
        if stage >= self.plan.validated_stage_count || self.plan.update.is_some() {
            self.update_trend();
        }
        if self.plan.is_holdout_permanent && (stage > 0 || self.model.trend.is_some()) {
            self.model.report.validation = self.validate().await?;
            self.model.report.baseline = self.evaluate_baseline()?;
        }
        Ok(())
    }

    async fn fit_time_weights(&mut self) -> Result<()> {
        let Some(temporal) = &self.plan.temporal_holdout else {
            return Ok(());
        };
        let past = &self.plan.stages[self.progress.stage].known;
        let score = time::fit_time_weights(&mut self.model, past, temporal).await?;
        let is_validated_on_time = self
            .validation()
            .is_some_and(|it| !it.history.times().is_empty());
        if !self.plan.is_holdout_permanent && is_validated_on_time {
            self.model.report.validation = Some(score);
        }
        Ok(())
    }

    /// Scores an update, and rejects it if it is clearly worse than its base model.
    async fn compare_with_base(&mut self) -> Result<()> {
        if self.plan.update.is_some() {
            self.update_trend();
        }
        if let (Some(update), Some(set)) = (&self.plan.update, &self.plan.task.validation)
            && let Some(base) = &update.base_result
        {
            self.model.report.validation =
                Some(base.compare(&self.model, set, update.is_forced).await?);
            self.model.report.base_validation = Some(base.score);
        }
        Ok(())
    }

    /// Measures the items at the end of the stage's data, and keeps the weights that were fitted.
    fn update_trend(&mut self) {
        let base_trend = self
            .plan
            .update
            .as_ref()
            .and_then(|it| it.base_model.trend.as_ref());
        let known = &self.plan.stages[self.progress.stage].known;
        let is_last_stage = self.progress.stage + 1 == self.plan.stages.len();
        let time_range = if is_last_stage {
            self.plan.time_range
        } else {
            time::find_time_range(known)
        };
        if let Some((trend, (_, now))) = self.model.trend.as_ref().or(base_trend).zip(time_range) {
            self.model.trend = Some(Trend::from_events(
                known,
                Clock { now, ..trend.clock },
                trend.weights,
            ));
        }
    }

    fn evaluate_baseline(&self) -> Result<Option<crate::report::Score>> {
        self.validation()
            .map(|set| self.model.evaluate_baseline(set))
            .transpose()
    }
}
