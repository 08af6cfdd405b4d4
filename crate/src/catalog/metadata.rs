//! Titles, years and genres.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::io::{compare_ids, find_id};

/// Articles that MovieLens moves to the end of a title.
const ARTICLES: [&str; 24] = [
    "The", "A", "An", "Le", "La", "Les", "L'", "Un", "Une", "Il", "Lo", "I", "Gli", "El", "Los",
    "Las", "Der", "Die", "Das", "Den", "Det", "De", "O", "Os",
];

/// What is known of an item besides who liked it. It need not be a film.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemMetadata {
    /// The data's own id.
    pub id: String,
    /// The title as it is spoken: "The Matrix".
    pub title: String,
    /// Original and alternative titles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The year of release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub year: Option<u16>,
    /// Its genres.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub genres: Vec<String>,
    /// The number in its IMDb id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imdb: Option<u32>,
    /// The other cells of its row in an item table, by column. A model does not keep
    /// these, since they may be private and soon go stale.
    #[serde(skip)]
    pub attributes: Vec<(Arc<str>, String)>,
}

impl ItemMetadata {
    /// Whether it has a title. An item without one has its id in that field.
    pub fn has_title(&self) -> bool {
        self.title != self.id
    }

    /// Its page on IMDb.
    pub fn imdb_url(&self) -> Option<String> {
        self.imdb
            .map(|imdb| format!("https://www.imdb.com/title/tt{imdb:07}/"))
    }

    /// Parses a title in MovieLens's form: `Postman, The (Postino, Il) (1994)`.
    pub fn parse_listing(id: &str, listing: &str) -> Self {
        let mut rest = listing.trim();
        let mut film = Self {
            id: id.to_owned(),
            ..Self::default()
        };
        if let Some((before, year)) = split_last_parenthesis(rest)
            .and_then(|(before, inside)| Some((before, parse_year(inside)?)))
        {
            (rest, film.year) = (before, Some(year));
        }
        // Without a year it is not MovieLens's form, and brackets may be part of the name.
        while let Some((before, alias)) =
            split_last_parenthesis(rest).filter(|_| film.year.is_some())
        {
            film.aliases.insert(
                0,
                move_article_to_front(alias.trim_start_matches("a.k.a.").trim()),
            );
            rest = before;
        }
        Self {
            title: move_article_to_front(rest),
            ..film
        }
    }
}

impl fmt::Display for ItemMetadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.title)?;
        self.year.map_or(Ok(()), |year| write!(f, " ({year})"))
    }
}

/// One film in someone's list. The page stores these, so it may only gain fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The title, which may be empty if there is an id.
    pub title: String,
    /// The year of release.
    pub year: Option<u16>,
    /// The number in its IMDb id.
    pub imdb: Option<u32>,
    /// Its id in a catalogue.
    pub id: Option<String>,
    /// The rating out of five, or `None` for a film that was only watched.
    pub stars: Option<f32>,
}

impl Entry {
    /// A film with a rating.
    pub fn new(film: &ItemMetadata, stars: Option<f32>) -> Self {
        Self {
            title: film.title.clone(),
            year: film.year,
            imdb: film.imdb,
            id: Some(film.id.clone()),
            stars,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.title.as_str(), &self.id) {
            ("", Some(id)) => f.write_str(id)?,
            ("", None) => f.write_str("(untitled)")?,
            (title, _) => f.write_str(title)?,
        }
        self.year.map_or(Ok(()), |year| write!(f, " ({year})"))
    }
}

/// Splits `before (inside)`.
fn split_last_parenthesis(text: &str) -> Option<(&str, &str)> {
    let (before, inside) = text.strip_suffix(')')?.rsplit_once('(')?;
    (!before.trim().is_empty() && !inside.contains(')')).then(|| (before.trim_end(), inside))
}

/// Reads `1999`, or the start of a series' run: `2007-`.
pub(crate) fn parse_year(text: &str) -> Option<u16> {
    let first = text.trim().split(['-', '–']).next()?;
    first
        .trim_end_matches(".0")
        .parse()
        .ok()
        .filter(|year| (1800..2200).contains(year))
}

fn move_article_to_front(title: &str) -> String {
    // The article may also stand before a subtitle: "Hobbit, The: An Unexpected Journey".
    for end in [title.len()].into_iter().chain(title.find(':')) {
        if let Some((name, article)) = title[..end].rsplit_once(", ")
            && ARTICLES.contains(&article)
        {
            let gap = if article.ends_with('\'') { "" } else { " " };
            return format!("{article}{gap}{name}{}", &title[end..]);
        }
    }
    title.to_owned()
}

/// Item metadata by id. It may hold items without events, and lack some that have them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<ItemMetadata>")]
pub struct Catalog(Vec<ItemMetadata>);

impl Catalog {
    /// The index of the item with this id.
    pub fn position(&self, id: &str) -> Option<usize> {
        find_id(&self.0, id, |metadata| &metadata.id)
    }

    /// The metadata of the item with this id.
    pub fn get_metadata(&self, id: &str) -> Option<&ItemMetadata> {
        self.position(id).map(|index| &self.0[index])
    }

    /// Every genre, in alphabetical order.
    pub fn list_genres(&self) -> Vec<&str> {
        let all: std::collections::BTreeSet<_> = self
            .iter()
            .flat_map(|film| &film.genres)
            .map(String::as_str)
            .collect();
        all.into_iter().collect()
    }

    /// This catalog, with an untitled entry for each of `items` that it lacks, or `None` if it
    /// lacks none.
    pub fn add_untitled(&self, items: &[&str]) -> Option<Self> {
        let untitled = items.iter().filter(|id| self.position(id).is_none());
        let create_untitled = |&id: &&str| ItemMetadata {
            id: id.to_owned(),
            title: id.to_owned(),
            ..ItemMetadata::default()
        };
        let mut rows: Vec<_> = untitled.map(create_untitled).collect();
        if rows.is_empty() {
            return None;
        }
        rows.extend(self.0.iter().cloned());
        Some(rows.into())
    }

    /// The number of items with a title other than their id.
    pub fn count_titles(&self) -> usize {
        self.iter().filter(|metadata| metadata.has_title()).count()
    }
}

impl From<Vec<ItemMetadata>> for Catalog {
    fn from(mut rows: Vec<ItemMetadata>) -> Self {
        // The sort is stable, so the last row of an id is kept.
        rows.reverse();
        rows.sort_by(|a, b| compare_ids(&a.id, &b.id));
        rows.dedup_by(|a, b| a.id == b.id);
        Self(rows)
    }
}

impl std::ops::Deref for Catalog {
    type Target = [ItemMetadata];

    fn deref(&self) -> &[ItemMetadata] {
        &self.0
    }
}
