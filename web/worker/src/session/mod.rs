//! The worker's state, and what it does with each request.

mod discover;
mod files;
mod lab;
mod work;

use cinecoder::{Device, ResourceEstimate, Result};
use cinecoder_protocol::{Profile, Request, Response, format_diagnostic};
use discover::Discover;
use lab::Lab;
use work::Pace;

use crate::data::Data;
use crate::host::post;
use crate::run::{Run, post_device};

/// Rounds of the map's layout: when the Lab comes on show, as training goes, and at its end.
const FIRST_ROUNDS: usize = 200;
const ROUNDS: usize = 30;
const LAST_ROUNDS: usize = 300;

#[derive(Default)]
pub struct Session {
    device: Option<Device>,
    data: Option<Data>,
    profile: Profile,
    discover: Discover,
    lab: Option<Lab>,
    /// Whether the Lab is on show, and so needs its pictures.
    is_watched: bool,
    /// The sampled run and the full one.
    race: Vec<Run>,
    pace: Pace,
}

/// Tells the visitor of a failure that the rest can do without.
fn or_notice<T>(result: Result<T>) -> Option<T> {
    result
        .inspect_err(|error| post(Response::Notice(format_diagnostic(error))))
        .ok()
}

impl Session {
    pub async fn handle(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Restore(slot, file) => self.restore(slot, file).await?,
            Request::Start {
                device,
                data,
                own,
                settings,
            } => {
                self.open_device(&device).await;
                if let Some(files) = data {
                    self.start(&files, own, &settings).await?;
                }
            }
            Request::Open(file, purpose) => self.open(file, purpose).await?,
            Request::OpenData(files) => self.open_data(files).await?,
            Request::Profile(profile) => {
                self.profile = profile;
                self.discover.post_picks(&self.profile)?;
                self.post_insight(0)?;
            }
            Request::Search { query, on_map } => self.search(query, on_map),
            Request::Film { id } => self.discover.post_film(&id, &self.profile)?,
            Request::Reset { settings, play } => self.reset(&settings, play).await?,
            Request::Play(playing) => {
                self.set_playing(playing);
                self.refresh().await?;
            }
            Request::Step => {
                self.set_playing(false);
                self.advance(true).await?;
            }
            Request::Speed(speed) => self.pace.speed = speed,
            Request::Rate(rate) => self.set_rate(rate).await?,
            Request::Watch(is_watched) => {
                self.is_watched = is_watched;
                self.post_insight(FIRST_ROUNDS)?;
            }
            Request::NextUser => {
                if let Some(lab) = &mut self.lab {
                    lab.traced_user += 1;
                }
                self.post_insight(0)?;
            }
            Request::Race(settings) => self.start_race(settings)?,
            Request::Serve => self.serve_the_labs_model()?,
            Request::Download => self.discover.post_model()?,
        }
        Ok(())
    }

    async fn open_device(&mut self, device: &str) {
        let choice = device.parse().unwrap_or_default();
        let device = or_notice(Device::open(choice, ResourceEstimate::default()).await)
            .unwrap_or_else(Device::cpu);
        post_device(&device);
        self.device = Some(device);
    }

    fn search(&self, query: String, on_map: bool) {
        let cards = match (&self.discover.ranker, &self.lab) {
            (_, Some(lab)) if on_map => lab.search_map(&query, &self.profile),
            (Some(presenter), _) => presenter.search_titles(&query, &self.profile, |_| true),
            // The page asks again once there is a catalogue.
            _ => return,
        };
        post(Response::Found {
            query,
            on_map,
            cards,
        });
    }
}
