//! The Lab's run, its pictures, and the race.

use cinecoder::config::{Overrides, overrides};
use cinecoder::data::Protocol;
use cinecoder::{Device, Error, Holdout, Query, Result};
use cinecoder_protocol::{
    Card, Insight, Profile, Response, Slot, create_card_query, format_diagnostic,
};

use super::{LAST_ROUNDS, ROUNDS, Session, discover};
use crate::host::{now, post};
use crate::insight;
use crate::map::Layout;
use crate::presenter::RecommendationPresenter;
use crate::run::{Run, post_device};

const LIST_LENGTH: usize = 10;

/// The Lab's run, and a recent copy of its model.
pub struct Lab {
    pub run: Run,
    pub presenter: RecommendationPresenter,
    layout: Layout,
    pub traced_user: usize,
}

impl Lab {
    /// `earlier` presents another model of the same data.
    pub async fn new(mut run: Run, earlier: Option<&RecommendationPresenter>) -> Result<Self> {
        let recommender = run.snapshot().await?;
        let presenter = match earlier {
            Some(earlier) => earlier.with_recommender(recommender),
            None => RecommendationPresenter::new(recommender),
        };
        // Later copies share this index.
        presenter.recommender.get_title_index();
        Ok(Self {
            run,
            presenter,
            layout: Layout::default(),
            traced_user: 0,
        })
    }

    pub fn search_map(&self, query: &str, profile: &Profile) -> Vec<Card> {
        let model = self.presenter.model();
        self.presenter.search_titles(query, profile, |film| {
            model
                .find_item(&film.id)
                .is_some_and(|item| self.layout.holds(item))
        })
    }

    fn insight(&mut self, profile: &Profile, rounds: usize) -> Result<Insight> {
        let Self {
            run,
            presenter,
            layout,
            traced_user,
        } = self;
        let user = presenter.resolve_user(&profile.ratings);
        let validated = run.validated.as_ref().unwrap_or(&presenter.recommender);
        let trace = |holdout| insight::trace(holdout, *traced_user, validated, presenter);
        Ok(Insight {
            batch: insight::batch(run, presenter),
            trace: run.trainer.validation().map(trace).transpose()?,
            map: layout.update(presenter, profile, rounds)?,
            picks: presenter
                .list_new_items(&user, &create_card_query(Query::default(), LIST_LENGTH))?,
        })
    }

    /// Why Discover should not be given this run's model, if it should not.
    fn unfit(&self) -> Option<&'static str> {
        let run = self.run.progress();
        let first_loss = run
            .report
            .epochs
            .first()
            .map_or(f64::MAX, |epoch| epoch.loss);
        let is_far_off =
            run.report
                .validation
                .zip(run.report.baseline)
                .is_some_and(|(score, baseline)| {
                    self.presenter.model().predicts_ratings()
                        && score.primary_metric().1 > 1.5 * baseline.primary_metric().1
                });
        let has_diverged =
            run.has_failed() || is_far_off || run.loss.is_some_and(|loss| loss > 10.0 * first_loss);
        has_diverged.then_some(
            "This run has diverged, so Discover keeps its model. Try a lower learning rate.",
        )
    }
}

/// The run, or else nothing, and the page is told why its `settings` were refused.
pub(super) fn or_refuse(settings: &[(String, String)], run: Result<Run>) -> Option<Run> {
    let refuse = |error: &Error| {
        post(Response::Refused {
            settings: settings.to_vec(),
            reason: format_diagnostic(error),
        });
    };
    run.inspect_err(refuse).ok()
}

impl Session {
    pub(super) async fn reset(&mut self, settings: &Overrides, playing: bool) -> Result<()> {
        let (Some(data), Some(device)) = (&self.data, &self.device) else {
            return Ok(());
        };
        let run = Run::new(&data.set, settings, Holdout::Auto, device);
        let Some(mut run) = or_refuse(settings, run) else {
            return Ok(());
        };
        run.playing = playing;
        let lab = Lab::new(run, self.lab.as_ref().map(|lab| &lab.presenter)).await?;
        self.show(lab)
    }

    /// Makes this the Lab's run. One that Discover was following goes on unseen.
    pub(super) fn show(&mut self, lab: Lab) -> Result<()> {
        post_device(lab.run.trainer.device());
        post(Response::Started {
            config: lab.run.trainer.config().clone(),
            size: lab.run.size,
        });
        post(Response::Progress(lab.run.progress()));
        if let Some(before) = self.lab.replace(lab)
            && before.run.serving
            && !before.run.trainer.is_done()
        {
            self.discover.ranker_run = Some(before.run);
        }
        self.post_insight(0)
    }

    pub(super) fn set_playing(&mut self, playing: bool) {
        if let Some(lab) = &mut self.lab {
            lab.run.playing = playing;
        }
    }

    pub(super) async fn set_rate(&mut self, rate: f32) -> Result<()> {
        let Some(lab) = &mut self.lab else {
            return Ok(());
        };
        lab.run.set_rate(rate)?;
        self.part_from_discover()?;
        self.refresh().await
    }

    /// If Discover follows the Lab's run, it gets a default run of its own instead. It keeps the
    /// model that it has until that run gives it another.
    fn part_from_discover(&mut self) -> Result<()> {
        if let (Some(lab), Some(data)) = (&mut self.lab, &self.data)
            && lab.run.serving
            && !lab.run.trainer.is_done()
        {
            let run = Run::new(&data.set, &[], Holdout::Auto, &Device::cpu())?;
            self.discover.ranker_run = Some(run);
            lab.run.serving = false;
        }
        Ok(())
    }

    /// Trains the default recipe beside the Lab's run, which is some other.
    pub(super) async fn train_for_discover(
        &mut self,
        labs: &RecommendationPresenter,
    ) -> Result<()> {
        let Some(data) = &self.data else {
            return Ok(());
        };
        let mut run = Run::new(&data.set, &[], Holdout::Auto, &Device::cpu())?;
        self.discover.serve(
            labs.with_recommender(run.snapshot().await?),
            &data.name,
            &self.profile,
        )?;
        self.discover.ranker_run = Some(run);
        Ok(())
    }

    pub(super) fn stop_following(&mut self) {
        if let Some(lab) = &mut self.lab {
            lab.run.serving = false;
        }
        self.discover.ranker_run = None;
    }

    pub(super) fn serve_the_labs_model(&mut self) -> Result<()> {
        const ORIGIN: &str = "your run in the Lab";
        let Some(lab) = &self.lab else {
            return Ok(());
        };
        if let Some(reason) = lab.unfit() {
            return Err(Error::input(reason));
        }
        let mut news = "Discover now uses this run's model.".to_owned();
        let report = lab.run.trainer.report();
        if let (Some(score), Some(baseline)) = (report.validation, report.baseline)
            && baseline.is_better_than(&score)
        {
            news += &format!(
                " It scores worse than the baseline ({}).",
                baseline.baseline_name()
            );
        }
        let presenter = lab.presenter.clone();
        discover::keep(Slot::Served, ORIGIN, &presenter, true)?;
        self.stop_following();
        self.discover.serve(presenter, ORIGIN, &self.profile)?;
        post(Response::News(news));
        Ok(())
    }

    /// Stops any race, and starts one with these settings.
    pub(super) fn start_race(&mut self, settings: Option<Overrides>) -> Result<()> {
        for run in &mut self.race {
            run.playing = false;
        }
        if let (Some(settings), Some(data), Some(device)) = (settings, &self.data, &self.device) {
            // The race ends with its curves, so neither entrant learns from the held-out users.
            let held_out = Holdout::Permanent(Protocol::default_users(
                &data.set.matrix,
                data.set.feedback(),
            ));
            let entrant = |sampling: bool| {
                let changes = overrides(&format!("sampling={sampling} ignore-time=true"));
                Run::new(
                    &data.set,
                    &[settings.clone(), changes].concat(),
                    held_out,
                    device,
                )
            };
            self.race = vec![entrant(true)?, entrant(false)?];
        }
        self.post_race();
        Ok(())
    }

    pub(super) fn post_race(&self) {
        post(Response::Race(
            self.race.iter().map(Run::progress).collect(),
        ));
    }

    /// Copies the Lab's model, and shows what it makes of things now.
    pub(super) async fn refresh(&mut self) -> Result<()> {
        // Discover does not wait for a run that the visitor has paused or slowed.
        let is_paused = self.lab.as_ref().is_some_and(|lab| !lab.run.playing);
        if is_paused || self.pace.speed.is_some() {
            self.part_from_discover()?;
        }
        let (Some(lab), Some(data)) = (&mut self.lab, &self.data) else {
            return Ok(());
        };
        post(Response::Progress(lab.run.progress()));
        lab.presenter = lab.presenter.with_recommender(lab.run.snapshot().await?);
        let is_done = lab.run.trainer.is_done();
        if lab.run.serving {
            lab.run.serving = !is_done;
            self.discover
                .follow(lab.presenter.clone(), is_done, data, &self.profile)?;
        }
        self.post_insight(if is_done { LAST_ROUNDS } else { ROUNDS })?;
        self.pace.refreshed_at = now();
        Ok(())
    }

    /// Sends the Lab its pictures, if it is on show, after moving the map for some `rounds`.
    pub(super) fn post_insight(&mut self, rounds: usize) -> Result<()> {
        if self.is_watched
            && let Some(lab) = &mut self.lab
        {
            post(Response::Insight(Box::new(
                lab.insight(&self.profile, rounds)?,
            )));
        }
        Ok(())
    }
}
