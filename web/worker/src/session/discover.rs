//! Discover's two models, and the runs that train them.

use cinecoder::{Model, Recommender, Result};
use cinecoder_protocol::{Card, File, Profile, Response, Slot};

use crate::data::Data;
use crate::host::{self, post};
use crate::presenter::RecommendationPresenter;
use crate::run::Run;

/// A run that nobody watches gives Discover a newer model after this many epochs.
const EPOCHS_BETWEEN_COPIES: usize = 5;

#[derive(Default)]
pub struct Discover {
    pub ranker: Option<RecommendationPresenter>,
    /// The run that the ranker comes from, if that is not the Lab's.
    pub ranker_run: Option<Run>,
    pub stars: Option<RecommendationPresenter>,
    pub stars_run: Option<Run>,
}

fn as_file(name: &str, model: &Model) -> Result<File> {
    Ok(host::file(name, &model.to_bytes()?))
}

/// Has the page store a model for later visits.
pub fn keep(slot: Slot, name: &str, presenter: &RecommendationPresenter, own: bool) -> Result<()> {
    post(Response::Keep {
        slot,
        file: as_file(name, presenter.model())?,
        own,
    });
    Ok(())
}

impl Discover {
    pub fn serve(
        &mut self,
        presenter: RecommendationPresenter,
        origin: &str,
        profile: &Profile,
    ) -> Result<()> {
        post(Response::Served(
            presenter.describe_catalog(origin.to_owned(), profile),
        ));
        self.ranker = Some(presenter);
        self.post_picks(profile)
    }

    /// Takes a newer copy of the model that it follows. The last one is kept.
    pub fn follow(
        &mut self,
        presenter: RecommendationPresenter,
        is_last: bool,
        data: &Data,
        profile: &Profile,
    ) -> Result<()> {
        if is_last {
            keep(Slot::Served, &data.name, &presenter, data.is_own)?;
            return self.serve(presenter, &data.name, profile);
        }
        self.ranker = Some(presenter);
        self.post_picks(profile)
    }

    pub async fn train_ranker(&mut self, data: &Data, profile: &Profile) -> Result<()> {
        let (Some(mut run), Some(presenter)) = (self.ranker_run.take(), self.ranker.clone()) else {
            return Ok(());
        };
        let copies = |run: &Run| run.trainer.report().epochs.len() / EPOCHS_BETWEEN_COPIES;
        let copies_before = copies(&run);
        run.slice().await?;
        let is_done = run.trainer.is_done();
        if is_done || copies(&run) > copies_before {
            self.follow(
                presenter.with_recommender(run.snapshot().await?),
                is_done,
                data,
                profile,
            )?;
        }
        self.ranker_run = (!is_done).then_some(run);
        Ok(())
    }

    pub async fn train_stars(&mut self, data: &Data, profile: &Profile) -> Result<()> {
        let Some(mut run) = self.stars_run.take() else {
            return Ok(());
        };
        run.slice().await?;
        if !run.trainer.is_done() {
            self.stars_run = Some(run);
            return Ok(());
        }
        let model = run.trainer.finish().await?;
        keep(
            Slot::Stars,
            &data.name,
            self.stars
                .insert(RecommendationPresenter::new(Recommender::new(model))),
            data.is_own,
        )?;
        self.post_picks(profile)
    }

    fn predict(&self, cards: &mut [Card], profile: &Profile) -> Result<()> {
        let Some(ranker) = &self.ranker else {
            return Ok(());
        };
        let own_stars = ranker.model().predicts_ratings().then_some(ranker);
        match own_stars.or(self.stars.as_ref()) {
            Some(stars) => stars.add_predictions(ranker, profile, cards),
            None => Ok(()),
        }
    }

    pub fn post_picks(&self, profile: &Profile) -> Result<()> {
        if let Some(presenter) = &self.ranker {
            let mut picks = presenter.create_picks(profile)?;
            self.predict(&mut picks.cards, profile)?;
            post(Response::Picks(picks));
        }
        Ok(())
    }

    pub fn post_film(&self, id: &str, profile: &Profile) -> Result<()> {
        let Some(presenter) = &self.ranker else {
            return Ok(());
        };
        let mut cards = presenter.list_item_and_similar(id, profile)?;
        self.predict(&mut cards, profile)?;
        if !cards.is_empty() {
            post(Response::Film {
                card: cards.remove(0),
                similar: cards,
            });
        }
        Ok(())
    }

    pub fn post_model(&self) -> Result<()> {
        if let Some(presenter) = &self.ranker {
            post(Response::Download(as_file(
                "cinecoder.safetensors",
                presenter.model(),
            )?));
        }
        Ok(())
    }
}
