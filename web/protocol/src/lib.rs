//! The messages between the page and its worker.
//!
//! The worker holds the data and the models, and does all that takes time. The page holds the
//! visitor's ratings and settings, so a worker that fails can be replaced and nothing is lost.

mod files;
mod films;
mod lab;

use cinecoder::catalog::Entry;
use cinecoder::config::{DataStatistics, Overrides};
use cinecoder::{Config, Diagnostic, DiagnosticKind, Query};
pub use files::{DataFiles, File, Purpose};
pub use films::{
    Card, GENRES, Limit, List, Picks, Rated, Served, UserRatings, create_card_query, key,
    lead_genre,
};
pub use lab::{BatchView, Insight, Map, Mark, Progress, RateChange, Setup, Trace};
use serde::{Deserialize, Serialize};

/// The text of an error or a warning for the page. The Lab offers the training settings, but no
/// option for reading a file, so a hint that names such an option is omitted.
pub fn format_diagnostic(diagnostic: &Diagnostic) -> String {
    let format_setting = |name: &str, value: Option<&str>| match value {
        Some(value) => format!("“{name}” as {value}"),
        None => format!("“{name}”"),
    };
    let format_without_hint = || diagnostic.clone().without_hint().format(format_setting);
    match diagnostic.kind() {
        DiagnosticKind::Input if diagnostic.hint_names_setting() => {
            format!("{}. The page cannot use it as it is", format_without_hint())
        }
        DiagnosticKind::Warning | DiagnosticKind::Note if diagnostic.hint_names_setting() => {
            format_without_hint()
        }
        _ => diagnostic.format(format_setting),
    }
}

/// What the worker is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    #[default]
    Loading,
    /// It is reading one of the visitor's files.
    Reading,
    Training {
        percent: usize,
    },
    /// Only the model that predicts stars is still training.
    TrainingStars {
        percent: usize,
    },
    Ready,
    /// It has neither a model nor data to train one on.
    NoModel,
    /// There is no worker, for this reason, and none will come.
    Stopped(String),
}

/// The two models that Discover uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    /// The one that ranks.
    Served,
    /// The one that predicts stars.
    Stars,
}

/// All that the visitor has told us.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub ratings: UserRatings,
    /// The ratings of someone whom they watch films with.
    pub companion: UserRatings,
    pub list: List,
    /// What is requested of the list. The worker adds the items that the list type excludes.
    pub query: Query,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// A model that the site or an earlier visit made. Discover uses it at once.
    Restore(Slot, File),
    /// Follows any such models. Whichever is missing is trained.
    Start {
        device: String,
        data: Option<DataFiles>,
        /// Whether the data is the visitor's.
        own: bool,
        settings: Overrides,
    },
    /// A file from the visitor: their own ratings, a data set or a model.
    Open(File, Purpose),
    /// A data set from the visitor.
    OpenData(DataFiles),
    Profile(Profile),
    Search {
        query: String,
        on_map: bool,
    },
    /// One film and those like it.
    Film {
        id: String,
    },
    /// Replaces the Lab's run.
    Reset {
        settings: Overrides,
        play: bool,
    },
    Play(bool),
    Step,
    /// Steps a second, or as fast as it goes.
    Speed(Option<f64>),
    Rate(f32),
    /// Whether the Lab is on show, and so needs its pictures.
    Watch(bool),
    NextUser,
    /// Starts a race of sampled against full training with these settings, or stops one.
    Race(Option<Overrides>),
    /// Makes the Lab's model Discover's.
    Serve,
    /// Asks for Discover's model as a file.
    Download,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    /// The worker's files have no hash in their names, so a cache could pair one with another page.
    Ready {
        version: String,
    },
    Activity(Activity),
    /// Where training happens.
    Device {
        gpu: bool,
        description: String,
    },
    /// What is trained on. `opened` is set if the visitor has just brought it.
    Data {
        description: String,
        opened: Option<DataFiles>,
    },
    Served(Served),
    Picks(Picks),
    Found {
        query: String,
        on_map: bool,
        cards: Vec<Card>,
    },
    Film {
        card: Card,
        similar: Vec<Card>,
    },
    Imported {
        films: UserRatings,
        /// Those of them that the catalogue lacks.
        unmatched: Vec<Entry>,
    },
    /// The ratings of someone to watch with, and the name of their file.
    Companion {
        name: String,
        films: UserRatings,
    },
    /// A new run is at its start.
    Started {
        config: Config,
        size: DataStatistics,
    },
    /// The Lab could not start a run with these settings. The run on show is as it was.
    Refused {
        settings: Overrides,
        reason: String,
    },
    Progress(Progress),
    Insight(Box<Insight>),
    /// The sampled run, then the full one.
    Race(Vec<Progress>),
    /// A model to store for the next visit. `own` is set unless it is the site's default.
    Keep {
        slot: Slot,
        file: File,
        own: bool,
    },
    Download(File),
    /// Something that has gone as the visitor asked.
    News(String),
    /// Something that has not; the worker carries on.
    Notice(String),
    /// The worker cannot carry on.
    Crashed(String),
}
