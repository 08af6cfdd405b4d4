//! A search for settings within a time budget: the presets first, then changes to the best so far.

use std::collections::BTreeMap;

use web_time::{Duration, Instant};

use super::plan::Plan;
use super::trainer::Trainer;
use crate::config::{Overrides, Preset, Settings};
use crate::random::RandomStream;
use crate::report::Score;
use crate::{Config, Device, DeviceChoice, DiagnosticKind, Error, Result};

/// A run's length is judged after this long.
const MIN_TIME_BEFORE_ESTIMATE: Duration = Duration::from_millis(500);
/// The search ends after this many changes in a row that were tried before or cannot run.
const MAX_FAILED_PROPOSALS: usize = 200;

/// A change of a setting by one step up or down.
#[derive(Clone, Copy)]
enum Mutation {
    /// Multiply or divide by this.
    Scale(f32),
    /// Add or subtract this.
    Shift(f32),
    /// Double or halve each whole number.
    Double,
    /// Swap one of these words for the other.
    Swap(&'static str, &'static str),
}

/// The settings that the search changes.
const MUTATIONS: [(&str, Mutation); 12] = [
    ("ridge", Mutation::Scale(1.7)),
    ("shallow", Mutation::Scale(2.0)),
    ("rate", Mutation::Scale(1.7)),
    ("decay", Mutation::Scale(2.0)),
    ("l2", Mutation::Scale(2.0)),
    ("input-dropout", Mutation::Shift(0.1)),
    ("layer-dropout", Mutation::Shift(0.1)),
    ("epochs", Mutation::Double),
    ("hidden", Mutation::Double),
    ("batch", Mutation::Double),
    ("target", Mutation::Swap("all", "hidden")),
    ("tied", Mutation::Swap("false", "true")),
];

impl Mutation {
    /// The value after the move, if that is another. It may be out of range.
    fn apply(self, value: &str, up: bool) -> Option<String> {
        let moved = match self {
            Self::Scale(factor) => {
                let number: f32 = value.parse().ok().filter(|&number| number > 0.0)?;
                format!("{:.1e}", if up { number * factor } else { number / factor })
            }
            Self::Shift(amount) => {
                let number: f32 = value.parse().ok()?;
                format!("{:.2}", if up { number + amount } else { number - amount })
            }
            Self::Double => {
                let doubled = |text: &str| {
                    text.parse()
                        .ok()
                        .map(|it: usize| if up { 2 * it } else { it.div_ceil(2) }.to_string())
                };
                value
                    .split(',')
                    .map(doubled)
                    .collect::<Option<Vec<_>>>()?
                    .join(",")
            }
            Self::Swap(one, other) => if value == one { other } else { one }.to_owned(),
        };
        (moved != value).then_some(moved)
    }
}

/// Settings that were tried to the end.
#[derive(Clone, Debug)]
pub struct Trial {
    /// All its settings.
    pub config: Config,
    /// Its score on the validation data.
    pub score: Score,
    /// How long it trained.
    pub seconds: f64,
}

/// A search in progress. Each item is a finished trial.
#[derive(Debug)]
pub struct Tuner {
    plan: Plan,
    fixed: Settings,
    device: DeviceChoice,
    deadline: Instant,
    /// The presets that are yet to be tried, the next one last.
    presets: Vec<Preset>,
    /// Everything that was started, finished or not.
    tried: Vec<Config>,
    leaderboard: Vec<Trial>,
    /// The presets that gave no trial, and why.
    skipped: Vec<(Preset, Error)>,
    /// The multiplications a second that the CPU has shown, for judging what cannot be interrupted.
    speed: f64,
    rng: fastrand::Rng,
}

impl Tuner {
    /// A search on `plan`'s split, that leaves the `fixed` settings as they are.
    pub fn new(
        mut plan: Plan,
        fixed: &Settings,
        device: DeviceChoice,
        budget: Duration,
    ) -> Result<Self> {
        if plan.task.validation.is_none() {
            return Err(
                Error::setting("holdout", "tuning needs validation data").with_hint("raise it")
            );
        }
        plan.task.test = None;
        let is_fixed = |name_to_find: &str| {
            fixed
                .inherited
                .iter()
                .chain(&fixed.given)
                .any(|(name, _)| name == name_to_find)
        };
        let presets = if is_fixed("preset") {
            vec![plan.config().preset]
        } else if is_fixed("hidden") {
            vec![Preset::Best, Preset::Fast]
        } else {
            vec![Preset::Best, Preset::Ease, Preset::Fast]
        };
        let too_long = || Error::setting("time", "is too long");
        Ok(Self {
            rng: RandomStream::Search.create_rng(plan.config().seed, 0),
            plan,
            fixed: fixed.clone(),
            device,
            deadline: Instant::now().checked_add(budget).ok_or_else(too_long)?,
            presets,
            tried: Vec::new(),
            leaderboard: Vec::new(),
            skipped: Vec::new(),
            speed: 1e10,
        })
    }

    /// The finished trials, the best first.
    pub fn leaderboard(&self) -> &[Trial] {
        &self.leaderboard
    }

    /// The presets that could not be run as they are, each with the reason.
    pub fn skipped(&self) -> &[(Preset, Error)] {
        &self.skipped
    }

    /// The next preset, or else one or two changes to a trial that did well.
    fn propose_settings(&mut self) -> Option<Settings> {
        let mut inherited = match self.presets.pop() {
            Some(preset) => vec![("preset".into(), preset.to_string())],
            None => self.mutate_leader()?,
        };
        inherited.extend(self.fixed.inherited.iter().cloned());
        Some(Settings {
            inherited,
            given: self.fixed.given.clone(),
        })
    }

    fn mutate_leader(&mut self) -> Option<Overrides> {
        let mut leader = self.leaderboard.first()?;
        // At times it is the best of another preset, which may only be badly set.
        if self.rng.u8(..3) == 0 {
            let preset = self.rng.choice(&self.leaderboard)?.config.preset;
            leader = self
                .leaderboard
                .iter()
                .find(|trial| trial.config.preset == preset)?;
        }
        let mut settings: BTreeMap<_, _> = leader.config.applicable_settings();
        let has_network = leader.config.recipe.training().is_some();
        for _ in 0..self.rng.u8(1..=2) {
            let up = self.rng.bool();
            let moves = MUTATIONS
                .iter()
                .filter(|(name, _)| has_network || *name == "ridge");
            let possible: Vec<_> = moves
                .filter_map(|&(name, mutation)| {
                    Some((name, mutation.apply(settings.get(name)?, up)?))
                })
                .collect();
            let (name, value) = self.rng.choice(possible)?;
            settings.insert(name.to_owned(), value);
        }
        Some(settings.into_iter().collect())
    }

    /// Trains, unless that would take more than the time that is left.
    async fn run_trial(&mut self, config: Config) -> Result<Option<Trial>> {
        let plan = self.plan.create_trial(config)?;
        let job = plan.estimate_resources();
        let start = Instant::now();
        let may_abort = !self.leaderboard.is_empty();
        let allowed = self.deadline.saturating_duration_since(start).as_secs_f64();
        if may_abort && job.cpu_only && job.work / self.speed > allowed {
            return Ok(None);
        }
        let device = if job.cpu_only {
            Device::cpu()
        } else {
            Device::open(self.device, job).await?
        };
        let mut trainer = Trainer::new(plan, &device)?;
        while !trainer.is_done() {
            trainer.step().await?;
            let expected = trainer.report().ms_per_step / 1e3 * trainer.count_steps() as f64;
            let is_too_long = start.elapsed() > MIN_TIME_BEFORE_ESTIMATE && expected > allowed
                || Instant::now() > self.deadline;
            if is_too_long && may_abort && !trainer.is_done() {
                return Ok(None);
            }
        }
        let report = trainer.report();
        if device.kind == DeviceChoice::Cpu {
            self.speed = self.speed.max(job.work / report.train_seconds);
        }
        let trial = |score| Trial {
            config: trainer.config().clone(),
            score,
            seconds: report.train_seconds,
        };
        Ok(report.validation.map(trial))
    }
}

impl Iterator for Tuner {
    type Item = Result<Trial>;

    /// The first trial is finished whatever the budget, so that there is always a winner.
    fn next(&mut self) -> Option<Self::Item> {
        for _ in 0..MAX_FAILED_PROPOSALS {
            if !self.leaderboard.is_empty() && Instant::now() >= self.deadline {
                return None;
            }
            let preset = self.presets.last().copied();
            let outcome = match self
                .propose_settings()?
                .resolve(self.plan.compute_data_statistics())
            {
                Ok(config) if self.tried.contains(&config) => continue,
                Ok(config) => {
                    self.tried.push(config.clone());
                    pollster::block_on(self.run_trial(config))
                }
                Err(error) => Err(error),
            };
            let why = match outcome {
                Ok(Some(trial)) => {
                    let rank = self
                        .leaderboard
                        .partition_point(|other| !trial.score.is_better_than(&other.score));
                    self.leaderboard.insert(rank, trial.clone());
                    return Some(Ok(trial));
                }
                Ok(None) => Error::setting("time", "is too short for it"),
                // Settings that do not fit, or that diverge, are merely bad settings.
                Err(error)
                    if matches!(
                        error.kind(),
                        DiagnosticKind::Setting | DiagnosticKind::Diverged
                    ) =>
                {
                    error
                }
                Err(error) => return Some(Err(error)),
            };
            self.skipped.extend(preset.map(|preset| (preset, why)));
        }
        None
    }
}
