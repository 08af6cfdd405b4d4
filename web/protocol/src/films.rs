//! Films and ratings, as the page shows them.

use std::collections::BTreeMap;

use cinecoder::Query;
use cinecoder::catalog::{Entry, ItemMetadata};
use cinecoder::personal::Standing;
use serde::{Deserialize, Serialize};

/// Genres with a colour of their own, from the one that says most about a film to the least.
pub const GENRES: [&str; 13] = [
    "Animation",
    "Horror",
    "Documentary",
    "Sci-Fi",
    "Western",
    "Musical",
    "Fantasy",
    "Crime",
    "Romance",
    "Action",
    "Thriller",
    "Comedy",
    "Drama",
];

/// The genre whose colour a film takes.
pub fn lead_genre(film: &ItemMetadata) -> Option<&'static str> {
    GENRES
        .into_iter()
        .find(|genre| film.genres.iter().any(|own| own == genre))
}

/// What a rating is stored under. It does not depend on a catalogue where that can be helped.
pub fn key(entry: &Entry) -> String {
    entry.imdb.map_or_else(
        || format!("{entry}|{}", entry.id.as_deref().unwrap_or("")),
        |imdb| format!("tt{imdb}"),
    )
}

/// What the visitor has said of one film. This is the stored format, so it may only gain fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rated {
    /// The film, with any stars.
    pub entry: Entry,
    /// Not watched, and not wanted either.
    pub unwanted: bool,
    /// Not watched, but on the watchlist.
    #[serde(default)]
    pub wanted: bool,
    /// When, in milliseconds since 1970.
    pub at: f64,
}

/// All that one person has said, by the key that each is stored under.
pub type UserRatings = BTreeMap<String, Rated>;

impl Rated {
    pub fn new(entry: Entry, standing: Standing, at: f64) -> Self {
        Self {
            entry,
            unwanted: standing == Standing::Unwanted,
            wanted: standing == Standing::Wanted,
            at,
        }
    }

    pub fn standing(&self) -> Standing {
        if self.unwanted {
            Standing::Unwanted
        } else if self.wanted {
            Standing::Wanted
        } else {
            Standing::Seen
        }
    }

    /// Its precedence: stars, then "watched", then "not interested", then the watchlist.
    pub fn weight(&self) -> u8 {
        match (self.entry.stars, self.standing()) {
            (Some(_), _) => 3,
            (None, Standing::Seen) => 2,
            (None, Standing::Unwanted) => 1,
            (None, Standing::Wanted) => 0,
        }
    }

    /// Whether an import may put this in the place of what is `on_record`.
    pub fn outweighs(&self, on_record: Option<&Self>) -> bool {
        on_record.is_none_or(|other| self.weight() >= other.weight())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub film: ItemMetadata,
    /// The visitor's rating of it is, or would be, stored under this.
    pub key: String,
    /// Whether the model has learned anything of it.
    pub known: bool,
    /// The liked films that its score would miss most.
    pub because: Vec<String>,
    /// The same for the visitor's companion, in a list for two.
    pub because_theirs: Vec<String>,
    /// How many training users had it, in words.
    pub renown: String,
    /// Out of five.
    pub predicted: Option<f32>,
}

/// The lists that Discover can show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum List {
    /// Films of which the visitor has said nothing.
    #[default]
    New,
    Watchlist,
    /// Films for the visitor and their companion.
    Together,
}

/// A part of a filter that can leave a list empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Genres,
    Years,
    Both,
}

impl Limit {
    /// Removes this limit from `query`.
    pub fn remove_from(self, query: &mut Query) {
        if self != Self::Years {
            query.genres.clear();
        }
        if self != Self::Genres {
            query.from_year = None;
            query.to_year = None;
        }
    }
}

/// The query for `k` cards: the visitor's `filters`, with content affinity and reasons.
pub fn create_card_query(filters: Query, k: usize) -> Query {
    Query {
        k: Some(k),
        shared_genres: Some(true),
        reasons: Query::DEFAULT_REASONS,
        ..filters
    }
}

/// The visitor's list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picks {
    pub list: List,
    pub cards: Vec<Card>,
    /// If there are no cards: each limit without which there would be some.
    pub in_the_way: Vec<Limit>,
    /// Famous films that someone of their taste has probably seen, to rate next.
    pub to_rate: Vec<Card>,
    /// Whether any of their ratings counted.
    pub personal: bool,
    /// The keys of their ratings that the model knows nothing about.
    pub unknown: Vec<String>,
}

/// Discover's model and its catalogue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Served {
    /// Where the model comes from.
    pub origin: String,
    pub films: usize,
    pub genres: Vec<String>,
    /// The first and the last year of release.
    pub years: Option<(u16, u16)>,
    /// Well-known films of many kinds and decades.
    pub starters: Vec<Card>,
}
