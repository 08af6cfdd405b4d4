//! The Lab's runs: the one on show, the earlier ones, and those that an experiment has yet to make.
//!
//! The controls change at once, but results change only when the worker says so, and they come
//! with the settings that made them. So no result can stand under another run's name.

use cinecoder::Config;
use cinecoder::config::{DataStatistics, Overrides};
use cinecoder_protocol::{Progress, Request};
use leptos::prelude::*;

/// The most earlier runs that stay in the charts.
const PAST_RUNS: usize = 5;

/// What the worker made of a run's settings.
#[derive(Clone)]
pub struct Fitted {
    /// The settings in full.
    pub config: Config,
    /// The size of the training data.
    pub size: DataStatistics,
}

/// A run that is over, kept for comparison.
#[derive(Clone, Debug, PartialEq)]
pub struct PastRun {
    /// Counts the runs on the chart, and picks a colour.
    pub number: usize,
    pub progress: Progress,
}

#[derive(Clone, Copy, Default)]
pub struct Runs {
    /// The changes to the preset, as the controls, the command and the address have them.
    pub settings: RwSignal<Overrides>,
    /// The run on show.
    pub fitted: RwSignal<Option<Fitted>>,
    pub progress: RwSignal<Progress>,
    pub past: RwSignal<Vec<PastRun>>,
    /// Why the settings that were last asked for could not be used.
    pub refusal: RwSignal<Option<String>>,
    /// The name of the lesson's step, or of the experiment, whose text stands by its outcome.
    pub topic: RwSignal<Option<&'static str>>,
    /// The runs of a series that have not ended, with the one under way first.
    series: RwSignal<Vec<Overrides>>,
    /// Whether the next run to begin has the charts to itself.
    clears_charts: RwSignal<bool>,
}

impl Runs {
    fn reset(self, settings: Overrides, play: bool) -> Request {
        self.refusal.set(None);
        self.settings.set(settings.clone());
        Request::Reset { settings, play }
    }

    fn drop_series(self) {
        self.series.set(Vec::new());
        self.clears_charts.set(false);
    }

    /// The request for one run.
    pub fn ask_for(self, settings: Overrides, play: bool) -> Request {
        self.drop_series();
        self.reset(settings, play)
    }

    /// The request for the first of some runs, which follow each other on clean charts.
    pub fn ask_for_series(self, series: Vec<Overrides>) -> Request {
        let first = series[0].clone();
        self.series.set(series);
        self.clears_charts.set(true);
        self.reset(first, true)
    }

    /// The request for the run on show to go on at another `rate`, which `settings` include.
    pub fn ask_for_rate(self, rate: f32, settings: Overrides) -> Request {
        self.drop_series();
        self.refusal.set(None);
        self.settings.set(settings);
        Request::Rate(rate)
    }

    /// A new run has begun. The one before stays in the charts, if it has a curve.
    pub fn begin(self, config: Config, size: DataStatistics) {
        let before = self.progress.get_untracked();
        self.progress.set(Progress::default());
        self.fitted.set(Some(Fitted { config, size }));
        if self.clears_charts.get_untracked() {
            self.clears_charts.set(false);
            self.past.set(Vec::new());
        } else if !before.report.epochs.is_empty() {
            self.remember(before);
        }
    }

    fn remember(self, progress: Progress) {
        self.past.update(|past| {
            let number = past.last().map_or(0, |run| run.number + 1);
            past.push(PastRun { number, progress });
            if past.len() > PAST_RUNS {
                past.remove(0);
            }
        });
    }

    /// The worker could not use these settings, so the controls go back to the run on show.
    pub fn refuse(self, settings: &Overrides, reason: String) {
        // Newer settings are on their way to the worker, and get an answer of their own.
        if self.settings.with_untracked(|asked| asked != settings) {
            return;
        }
        self.drop_series();
        let on_show = self.progress.with_untracked(|run| run.setup.latest());
        self.settings.set(on_show);
        self.refusal.set(Some(reason));
    }

    /// Takes news of the run on show. If that ends a run of a series, it asks for the next.
    pub fn follow(self, progress: Progress) -> Option<Request> {
        let is_of_series = self
            .series
            .with_untracked(|series| series.first() == Some(&progress.setup.settings));
        let moves_on = is_of_series && progress.done;
        self.progress.set(progress);
        if !moves_on {
            return None;
        }
        self.series.update(|series| drop(series.remove(0)));
        let next = self
            .series
            .with_untracked(|series| series.first().cloned())?;
        Some(self.reset(next, true))
    }

    /// Forgets all settings and results, which mean nothing for other data.
    pub fn forget(self) {
        self.drop_series();
        self.refusal.set(None);
        self.settings.set(Vec::new());
        self.progress.set(Progress::default());
        self.past.set(Vec::new());
    }
}
