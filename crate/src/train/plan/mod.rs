//! Everything that a run needs, decided before it starts: its settings, its split and its stages.

mod holdout;
mod partition;
mod stages;
mod update;

use std::sync::Arc;

pub use holdout::Holdout;
use partition::{Partition, TrainingData};
use stages::Stages;
use update::BaseResult;

use super::resources;
use super::stage::Stage;
use super::time::{TemporalHoldout, find_time_range};
use crate::catalog::Catalog;
use crate::config::{Config, DataStatistics, Settings};
use crate::data::{Dataset, Fingerprint, Protocol, Schema, Task};
use crate::io::Ids;
use crate::text::format_count;
use crate::{Diagnostic, Error, Model, ResourceEstimate, Result};

/// What a plan is made from, besides its data.
#[derive(Clone, Debug, Default)]
pub struct PlanOptions<'a> {
    /// The preset, and overrides of it.
    pub settings: Settings,
    /// What to validate on.
    pub holdout: Holdout<'a>,
    /// A model to fine-tune, with its settings. The data should have been read following its schema.
    pub base_model: Option<Arc<Model>>,
    /// Whether to accept an update that the checks reject.
    pub force: bool,
}

impl PlanOptions<'_> {
    /// The settings, with those of any base model beneath them.
    fn merge_settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        let inherited = self
            .base_model
            .iter()
            .flat_map(|model| model.config().applicable_settings());
        settings.inherited.splice(0..0, inherited);
        settings
    }

    /// Whether the run predicts ratings, which decides how its data is filtered and split.
    pub fn predicts_ratings(&self) -> Result<bool> {
        Ok(self
            .merge_settings()
            .resolve_without_data()?
            .recipe
            .predicts_ratings())
    }
}

/// The base model of an update.
#[derive(Clone, Debug)]
pub(super) struct Update {
    pub(super) base_model: Arc<Model>,
    pub(super) base_result: Option<BaseResult>,
    pub(super) is_forced: bool,
}

/// Settings, and the data split to suit them.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What the first stage learns from, and what is held out.
    pub task: Task,
    /// How the data is used.
    pub diagnostics: Vec<Diagnostic>,
    pub(super) config: Config,
    pub(super) stages: Vec<Stage>,
    /// The number of stages that come before the model learns from any validation data.
    pub(super) validated_stage_count: usize,
    /// Whether the model never learns from the validation data.
    pub(super) is_holdout_permanent: bool,
    pub(super) validated_on: Option<String>,
    pub(super) temporal_holdout: Option<TemporalHoldout>,
    pub(super) update: Option<Update>,
    pub(super) items: Ids,
    /// The items whose events training does not use. They are not cold-start items.
    pub(super) untrained_items: Ids,
    pub(super) catalog: Arc<Catalog>,
    pub(super) schema: Schema,
    pub(super) fingerprint: Fingerprint,
    /// The times of the first and the last event.
    pub(super) time_range: Option<(u32, u32)>,
}

impl Plan {
    /// Fits the preset in `overrides` to `data`. What `protocol` holds out is never learned from;
    /// without one, the holdout is [`Holdout::Auto`].
    pub fn new(
        data: &Dataset,
        overrides: &[(String, String)],
        protocol: Option<Protocol>,
    ) -> Result<Self> {
        let options = PlanOptions {
            settings: overrides.into(),
            holdout: protocol.map_or(Holdout::Auto, Holdout::Permanent),
            ..PlanOptions::default()
        };
        Self::from_options(data, &options)
    }

    /// Plans a run from scratch, or an update of a base model.
    pub fn from_options(data: &Dataset, options: &PlanOptions) -> Result<Self> {
        let settings = options.merge_settings();
        // The task and the seed do not depend on the data, and they decide how it is split.
        let preliminary = settings.resolve_without_data()?;
        let without_crawlers = preliminary
            .recipe
            .skips_outliers()
            .then(|| data.remove_crawlers())
            .flatten();
        let data = without_crawlers.as_ref().map_or(data, |(data, _)| data);
        let (mut training, permanent) =
            partition::remove_permanent_holdout(data, &preliminary, options.holdout)?;
        training.diagnostics.splice(
            0..0,
            without_crawlers.iter().map(|(_, warning)| warning.clone()),
        );

        let mut catalog = data.catalog.clone();
        let (config, partition, stages, update) = match &options.base_model {
            None => {
                let partition = partition::add_temporary_holdout(
                    &mut training,
                    permanent,
                    &preliminary,
                    options.holdout,
                )?;
                let (config, stages) =
                    plan_from_scratch(&mut training, &partition, &settings, &preliminary)?;
                (config, partition, stages, None)
            }
            Some(base) => {
                let config = settings.resolve(DataStatistics::default())?;
                let (partition, stages, update) =
                    plan_update(base, data, &mut training, permanent, &config, options)?;
                if catalog.is_empty() && !base.catalog().is_empty() {
                    let note =
                        Diagnostic::note("Taking titles, years and genres from the base model");
                    training
                        .diagnostics
                        .push(note.with_hint("new items, and any other columns, need `items`"));
                    catalog = base.vocabulary.catalog.clone();
                }
                (config, partition, stages, Some(update))
            }
        };
        let can_stop_early = partition.task.validation.is_some() && update.is_none();
        let config = if can_stop_early {
            config
        } else {
            disable_early_stopping(config, &settings)?
        };
        resources::check_memory(&config, stages.all[0].batched.pairs())?;
        Ok(Self {
            task: partition.task,
            diagnostics: training.diagnostics,
            config,
            stages: stages.all,
            validated_stage_count: stages.validated_count,
            is_holdout_permanent: options.holdout.is_permanent(),
            validated_on: partition.description,
            temporal_holdout: partition.temporal,
            update,
            items: data.items.clone(),
            untrained_items: training.untrained_items,
            catalog,
            schema: data.schema.clone(),
            fingerprint: training.fingerprint,
            time_range: training.time_range,
        })
    }

    /// The stages that lead to a validation score, under other settings for the same task.
    pub fn create_trial(&self, config: Config) -> Result<Self> {
        if config.recipe.predicts_ratings() != self.config.recipe.predicts_ratings() {
            return Err(Error::setting(
                "loss",
                "the data was split for the other task",
            ));
        }
        resources::check_memory(&config, self.stages[0].batched.pairs())?;
        let mut plan = Self {
            config,
            ..self.clone()
        };
        if plan.config.recipe.ranking().is_none() {
            plan.temporal_holdout = None;
            plan.validated_stage_count = 1;
        }
        plan.stages.truncate(plan.validated_stage_count);
        Ok(plan)
    }

    /// What the run is validated on, in words.
    pub fn validated_on(&self) -> Option<&str> {
        self.validated_on.as_deref()
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The statistics of the data that the preset was fitted to.
    pub fn compute_data_statistics(&self) -> DataStatistics {
        self.stages[0].compute_statistics(self.temporal_holdout.is_some())
    }

    /// The work and the memory that the run needs.
    pub fn estimate_resources(&self) -> ResourceEstimate {
        resources::estimate(&self.config, self.stages[0].batched.pairs())
    }
}

fn plan_from_scratch(
    data: &mut TrainingData,
    partition: &Partition,
    settings: &Settings,
    preliminary: &Config,
) -> Result<(Config, Stages)> {
    let first = Stage::from_scratch(&partition.task.train, preliminary);
    let visitor_count = first.known.user_count() - first.batched.user_count();
    if visitor_count > 0 {
        let visitors = format_count(visitor_count, "user");
        let note = format!(
            "{visitors} with a single like count towards popularity, and are kept out of the batches"
        );
        data.diagnostics.push(Diagnostic::note(note));
    }
    let config = settings.resolve(first.compute_statistics(partition.temporal.is_some()))?;
    let stages = stages::create_stages(first, data, partition, &config);
    Ok((config, stages))
}

/// An update fine-tunes on the events before its validation data, and then on all of them.
fn plan_update(
    base: &Arc<Model>,
    dataset: &Dataset,
    data: &mut TrainingData,
    permanent: Partition,
    config: &Config,
    options: &PlanOptions,
) -> Result<(Partition, Stages, Update)> {
    check_compatibility(base.config(), config)?;
    if !options.force {
        update::check_data(base, &dataset.items, data)?;
    }
    let mut partition = update::partition_update(base, dataset, data, permanent, options.holdout)?;
    let validation = partition.task.validation.take();
    let base_evaluation = validation
        .map(|set| update::evaluate_base(base, &dataset.items, &set))
        .transpose()?;
    let (validation, base_result) = base_evaluation.flatten().unzip();
    partition.task.validation = validation;
    partition.description.take_if(|_| base_result.is_none());

    let create_stage = |events| {
        let end = find_time_range(events).map(|(_, end)| end);
        stages::create_update_stage(base, &dataset.items, events, end, config)
    };
    let mut all = Vec::new();
    if partition.task.train.event_count() < data.timed_events.event_count() && base_result.is_some()
    {
        all.push(create_stage(&partition.task.train)?);
    }
    all.push(create_stage(&data.timed_events)?);
    let update = Update {
        base_model: base.clone(),
        base_result,
        is_forced: options.force,
    };
    Ok((
        partition,
        Stages {
            all,
            validated_count: 1,
        },
        update,
    ))
}

/// Rejects a base model whose weights would mean something else under the `new` settings.
fn check_compatibility(base: &Config, new: &Config) -> Result<()> {
    if !base.recipe.has_network() {
        return Err(Error::setting(
            "from",
            "would have no effect, since an ease model is solved from scratch",
        ));
    }
    let preset = (base.preset != new.preset).then_some("preset");
    let Some(name) = preset.or(base.recipe.find_incompatible_setting(&new.recipe)) else {
        return Ok(());
    };
    let value = base.get(name).unwrap_or_default();
    Err(Error::setting(
        name,
        format!("is {value} in the base model, and cannot change"),
    )
    .with_hint("to change it, train from scratch"))
}

fn disable_early_stopping(mut config: Config, settings: &Settings) -> Result<Config> {
    if let Some(name) = ["keep-best", "patience"]
        .into_iter()
        .find(|name| settings.is_enabled(name))
    {
        let error = Error::setting(
            name,
            "would have no effect, since it needs validation data and a run from scratch",
        );
        return Err(error.with_hint("raise `holdout`"));
    }
    config.recipe.training.patience = 0;
    Ok(config)
}
