//! Taking up files: stored models, the site's data, and whatever the visitor opens.

use cinecoder::config::{Overrides, overrides};
use cinecoder::data::{Feedback, Schema, Values};
use cinecoder::personal::{Collection, Standing};
use cinecoder::{Device, Error, Holdout, Model, Result};
use cinecoder_protocol::{DataFiles, File, Purpose, Response, Slot};

use super::lab::{Lab, or_refuse};
use super::{Session, or_notice};
use crate::data::Data;
use crate::diagnostics::post_warnings;
use crate::host::{self, post};
use crate::presenter::{self, RecommendationPresenter};
use crate::run::Run;

impl Session {
    /// Gives Discover a model that the site or an earlier visit made.
    pub(super) async fn restore(&mut self, slot: Slot, file: File) -> Result<()> {
        let presenter = RecommendationPresenter::from_bytes(&file.name, &host::read(&file).await?)?;
        match slot {
            Slot::Served => self.discover.serve(presenter, &file.name, &self.profile),
            Slot::Stars => {
                self.discover.stars = Some(presenter);
                self.discover.post_picks(&self.profile)
            }
        }
    }

    /// Gives the Lab its data, and trains whichever model Discover lacks.
    pub(super) async fn start(
        &mut self,
        files: &DataFiles,
        is_own: bool,
        settings: &Overrides,
    ) -> Result<()> {
        let data = Data::read(files, is_own).await?;
        self.take_up(data, None, settings).await
    }

    /// Replaces the data, and Discover's models with ones that are trained on it.
    pub(super) async fn open_data(&mut self, files: DataFiles) -> Result<()> {
        let data = Data::read(&files, true).await?;
        self.take_up(data, Some(files), &[]).await
    }

    /// A file never does more than it was opened for, so importing ratings cannot replace a model.
    pub(super) async fn open(&mut self, file: File, purpose: Purpose) -> Result<()> {
        if purpose == Purpose::Data {
            return self.open_data(DataFiles::from_ratings(file)).await;
        }
        let bytes = host::read(&file).await?;
        if purpose == Purpose::Model || purpose == Purpose::Any && Model::is_model(&bytes) {
            return self.open_model(file, &bytes);
        }
        let in_stars = Schema {
            feedback: Feedback::STARS,
            ..Schema::default()
        };
        match Collection::from_bytes(&file.name, &bytes, &in_stars)? {
            Some(films) if purpose == Purpose::Companion => self.add_second_user(&file, films),
            Some(films) => self.import_ratings(&file, films),
            None if purpose == Purpose::Any => {
                drop(bytes);
                self.open_data(DataFiles::from_ratings(file)).await
            }
            None => Err(Error::file(
                &file.name,
                "is not one person's ratings; to train on it, use Open a data set",
            )),
        }
    }

    fn open_model(&mut self, file: File, bytes: &[u8]) -> Result<()> {
        let name = &file.name;
        let presenter = RecommendationPresenter::from_bytes(name, bytes)?;
        self.stop_following();
        self.discover.serve(presenter, name, &self.profile)?;
        post(Response::News(format!(
            "Recommendations now come from {name}."
        )));
        post(Response::Keep {
            slot: Slot::Served,
            file,
            own: true,
        });
        Ok(())
    }

    /// Imports the visitor's films. A history in which nothing matches the catalog is rejected.
    fn import_ratings(&self, file: &File, films: Collection) -> Result<()> {
        let ranker = self.discover.ranker.as_ref();
        let entry_count = films.0.len();
        let has_history = films
            .0
            .iter()
            .any(|(_, standing)| *standing == Standing::Seen);
        let (films, unmatched) = presenter::match_import(ranker, films, &self.profile.ratings);
        if ranker.is_some() && has_history && unmatched.len() == entry_count {
            let problem =
                "none of its entries matches a film of the model, so nothing was imported";
            return Err(Error::file(&file.name, problem));
        }
        post(Response::Imported { films, unmatched });
        Ok(())
    }

    /// Accepts a second user's films, if they show any preference.
    fn add_second_user(&self, file: &File, films: Collection) -> Result<()> {
        let ranker = self.discover.ranker.as_ref();
        let (films, _) = presenter::match_import(ranker, films, &Default::default());
        let has_preferences =
            ranker.map_or(Ok(false), |it| it.has_preferences(&it.resolve_user(&films)))?;
        if !has_preferences {
            let problem = "has no like or dislike of a film that the model knows";
            return Err(Error::file(&file.name, problem));
        }
        let name = file.name.clone();
        post(Response::Companion { name, films });
        Ok(())
    }

    /// Trains on a data set, unless that cannot be done. If the visitor has just `opened` it,
    /// nothing that was learned from earlier data stays.
    async fn take_up(
        &mut self,
        data: Data,
        opened: Option<DataFiles>,
        settings: &[(String, String)],
    ) -> Result<()> {
        let is_new = opened.is_some();
        let serves = is_new || self.discover.ranker.is_none();
        let device = self.device.clone().unwrap_or_else(Device::cpu);
        let start = |settings: &[(String, String)], device| {
            Run::new(&data.set, settings, Holdout::Auto, device)
        };
        let asked_for = if settings.is_empty() {
            None
        } else {
            or_refuse(settings, start(settings, &device))
        };
        let run = match asked_for {
            Some(run) => run,
            None => {
                let mut run = start(&[], &device)?;
                run.playing = serves;
                run.serving = serves;
                run
            }
        };
        post(Response::Data {
            description: data.description.clone(),
            opened,
        });
        post_warnings(&data.set.diagnostics);
        if data.is_own {
            post_warnings(&run.plan_diagnostics);
        }
        if is_new {
            self.lab = None;
            self.discover = Default::default();
        }
        if self.discover.stars.is_none() && data.set.feedback().values == Values::Ratings {
            self.discover.stars_run =
                or_notice(start(&overrides("preset=ratings"), &Device::cpu()));
        }
        let lab = Lab::new(run, None).await?;
        let data = self.data.insert(data);
        if lab.run.serving {
            self.discover
                .serve(lab.presenter.clone(), &data.name, &self.profile)?;
        } else if serves {
            self.train_for_discover(&lab.presenter).await?;
        }
        self.show(lab)
    }
}
