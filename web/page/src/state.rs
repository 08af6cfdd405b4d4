//! Everything that the views show, as signals.

use cinecoder::Query;
use cinecoder::catalog::Entry;
use cinecoder_protocol::{Activity, Card, Insight, List, Picks, Progress, Served, UserRatings};
use gloo::timers::callback::Timeout;
use leptos::prelude::*;

use crate::ratings::Ratings;
use crate::runs::Runs;

/// Recommendations on show at first, and added by "Show more".
const PAGE: usize = 12;
/// How long good news stays on show.
const NEWS_MS: u32 = 12_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Discover,
    Lab,
    Yours,
}

impl View {
    pub const ALL: [Self; 3] = [Self::Discover, Self::Lab, Self::Yours];

    /// The end of the view's address.
    pub fn hash(self) -> &'static str {
        match self {
            Self::Discover => "#discover",
            Self::Lab => "#lab",
            Self::Yours => "#yours",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Discover => "Discover",
            Self::Lab => "Lab",
            Self::Yours => "Your data",
        }
    }
}

/// Where training happens.
#[derive(Clone)]
pub struct Device {
    pub gpu: bool,
    pub description: String,
}

/// A search, and what it found.
#[derive(Clone, Default)]
pub struct Found {
    pub query: String,
    /// Whether only the films on the map were searched.
    pub on_map: bool,
    pub cards: Vec<Card>,
}

/// A film, and those like it.
#[derive(Clone)]
pub struct OpenFilm {
    pub card: Card,
    pub similar: Vec<Card>,
}

/// How a file of the visitor's ratings matched the catalogue.
#[derive(Clone)]
pub struct Imported {
    pub matched: usize,
    /// How many of all its films are ones to watch.
    pub wanted: usize,
    pub unmatched: Vec<Entry>,
}

/// Someone whom the visitor watches films with. Their ratings are not stored.
#[derive(Clone)]
pub struct Companion {
    /// The name of their file.
    pub name: String,
    pub films: UserRatings,
}

#[derive(Clone, Copy, Default)]
pub struct App {
    pub view: RwSignal<View>,
    pub activity: RwSignal<Activity>,
    /// Things that went wrong or changed, until the visitor moves on.
    pub notices: RwSignal<Vec<String>>,
    pub device: RwSignal<Option<Device>>,
    /// The training data, in words.
    pub data: RwSignal<String>,
    pub credit: RwSignal<String>,

    pub ratings: Ratings,
    pub companion: RwSignal<Option<Companion>>,
    /// The list that was last asked for.
    pub list: RwSignal<List>,
    /// The genres, years and obscurity that the visitor has chosen.
    pub filter: RwSignal<Query>,
    /// How many times the list has been lengthened.
    pub more: RwSignal<usize>,
    pub served: RwSignal<Served>,
    pub picks: RwSignal<Picks>,
    /// The latest search.
    pub found: RwSignal<Found>,
    /// The film in the dialog.
    pub film: RwSignal<Option<OpenFilm>>,
    /// The latest import.
    pub imported: RwSignal<Option<Imported>>,

    /// The Lab's runs.
    pub runs: Runs,
    /// Steps a second, if there is a limit.
    pub speed: RwSignal<Option<f64>>,
    pub insight: RwSignal<Insight>,
    pub race: RwSignal<Vec<Progress>>,
}

/// The state, from within any view.
pub fn app() -> App {
    expect_context()
}

impl App {
    /// Says that something went wrong.
    pub fn notify(self, text: impl Into<String>) {
        let text = text.into();
        self.dismiss(&text);
        self.notices.update(|notices| notices.push(text));
    }

    /// Says for a while that something went well.
    pub fn announce(self, text: String) {
        self.notify(text.clone());
        Timeout::new(NEWS_MS, move || self.dismiss(&text)).forget();
    }

    pub fn dismiss(self, text: &str) {
        self.notices
            .update(|notices| notices.retain(|notice| notice != text));
    }

    /// The visitor has moved on, so what was said before may no longer hold.
    pub fn clear_notices(self) {
        self.notices.set(Vec::new());
    }

    /// Leads the visitor to a view, with the notices that are on show.
    pub fn go_to(self, view: View) {
        self.view.set(view);
        drop(window().location().set_hash(view.hash()));
    }

    pub fn show_list(self, list: List) {
        self.list.set(list);
        self.more.set(0);
    }

    /// How many recommendations the visitor has asked to see.
    pub fn list_length(self) -> usize {
        PAGE * (1 + self.more.get())
    }
}
