//! What the worker does between requests: it shares its time among the runs.

use cinecoder::Result;
use cinecoder_protocol::{Activity, Response};

use super::Session;
use crate::host::{now, post};
use crate::run::Run;

/// Milliseconds between two reports of progress.
const REPORT_EVERY: f64 = 80.0;
/// Milliseconds between two fresh copies of a model in training.
const REFRESH_EVERY: f64 = 400.0;

/// How fast the Lab's run may go, and when things last happened, in milliseconds since 1970.
#[derive(Default)]
pub struct Pace {
    /// Steps a second, if there is a limit.
    pub speed: Option<f64>,
    pub refreshed_at: f64,
    stepped_at: f64,
    reported_at: f64,
    /// The Lab's run and Discover's take turns.
    is_labs_turn: bool,
}

impl Pace {
    /// Whether to report progress now, which is noted if so.
    fn reports(&mut self, is_news: bool) -> bool {
        let is_due = is_news || now() > self.reported_at + REPORT_EVERY;
        if is_due {
            self.reported_at = now();
        }
        is_due
    }
}

fn percent_done(run: &Run) -> usize {
    100 * run.trainer.report().steps / run.trainer.count_steps().max(1)
}

impl Session {
    /// What it is doing between requests.
    pub fn activity(&self) -> Activity {
        let labs_run = self.lab.as_ref().map(|lab| &lab.run);
        let playing = self
            .race
            .iter()
            .chain(labs_run)
            .find(|run| run.is_running());
        if let Some(run) = playing.or(self.discover.ranker_run.as_ref()) {
            let percent = percent_done(run);
            Activity::Training { percent }
        } else if let Some(run) = &self.discover.stars_run {
            let percent = percent_done(run);
            Activity::TrainingStars { percent }
        } else if self.device.is_none() {
            Activity::Loading
        } else if self.discover.ranker.is_none() {
            Activity::NoModel
        } else {
            Activity::Ready
        }
    }

    /// Milliseconds until there is work, if there will be any.
    pub fn wait(&self) -> Option<i32> {
        let trains_for_discover =
            self.discover.ranker_run.is_some() || self.discover.stars_run.is_some();
        if trains_for_discover || self.race.iter().any(Run::is_running) {
            return Some(0);
        }
        self.lab_wait()
            .map(|milliseconds| milliseconds.ceil() as i32)
    }

    fn lab_wait(&self) -> Option<f64> {
        self.lab.as_ref().filter(|lab| lab.run.is_running())?;
        Some(
            self.pace
                .speed
                .map_or(0.0, |speed| self.pace.stepped_at + 1e3 / speed - now()),
        )
    }

    /// One slice of whatever is most pressing.
    pub async fn work(&mut self) -> Result<()> {
        // The entrants take turns, and each has a clock of its own.
        let seconds = |run: &Run| run.trainer.report().train_seconds;
        let entrants = self.race.iter_mut().filter(|run| run.is_running());
        if let Some(behind) = entrants.min_by(|a, b| seconds(a).total_cmp(&seconds(b))) {
            let outcome = behind.slice().await;
            if self.pace.reports(behind.trainer.is_done()) {
                self.post_race();
            }
            return outcome;
        }
        let is_lab_due = self
            .lab_wait()
            .is_some_and(|milliseconds| milliseconds <= 0.0);
        let has_rival = self.discover.ranker_run.is_some();
        if is_lab_due && (self.pace.is_labs_turn || !has_rival) {
            self.pace.is_labs_turn = false;
            return self.advance(self.pace.speed.is_some()).await;
        }
        self.pace.is_labs_turn = true;
        match &self.data {
            Some(data) if has_rival => self.discover.train_ranker(data, &self.profile).await,
            Some(data) => self.discover.train_stars(data, &self.profile).await,
            None => Ok(()),
        }
    }

    /// Takes the Lab's run on by one step, or by a slice of time.
    pub(super) async fn advance(&mut self, one_step: bool) -> Result<()> {
        let Some(run) = self
            .lab
            .as_mut()
            .map(|lab| &mut lab.run)
            .filter(|run| !run.trainer.is_done())
        else {
            return Ok(());
        };
        self.pace.stepped_at = now();
        let outcome = if one_step {
            run.step().await
        } else {
            run.slice().await
        };
        let has_halted = !run.is_running();
        let is_seen = self.is_watched || run.serving;
        if self.pace.reports(has_halted) {
            post(Response::Progress(run.progress()));
        }
        outcome?;
        if has_halted || (is_seen && now() > self.pace.refreshed_at + REFRESH_EVERY) {
            self.refresh().await?;
        }
        Ok(())
    }
}
