//! Title search, for text that a person typed and for personal exports. No other input is matched
//! as a title.

use std::sync::Arc;

use super::query::Event;
use super::recommender::{Recommender, get_or_compute};
use crate::catalog::{Entry, ItemMetadata, TitleIndex, TitleMatch};
use crate::data::{Feedback, Item};
use crate::{Diagnostic, Error, Result};

/// The item that a typed name means.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchResult {
    /// The item.
    pub item: Item,
    /// A note, if the name could have meant another.
    pub note: Option<Diagnostic>,
}

/// A personal export, in a model's terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MatchedEntries {
    /// The ratings on the model's scale, with [`Feedback::SEEN`] for what was only watched. If
    /// nothing was rated, what was watched counts as liked.
    pub history: Vec<Event>,
    /// The entries that the model does not have.
    pub unmatched: Vec<Entry>,
}

impl Recommender {
    /// The index of the model's titles. An item without a title is listed under its id.
    pub fn get_title_index(&self) -> &TitleIndex {
        get_or_compute::<Arc<TitleIndex>>(&self.cache.title_index, || {
            let vocabulary = &self.model.vocabulary;
            let ids: Vec<_> = vocabulary.iter_ids().map(String::as_str).collect();
            let catalog = vocabulary
                .catalog
                .add_untitled(&ids)
                .map_or_else(|| vocabulary.catalog.clone(), Arc::new);
            Arc::new(TitleIndex::new(catalog, |metadata| {
                self.count_users(metadata)
            }))
        })
    }

    /// Takes the title index of another snapshot of the same run, which saves building it again.
    pub fn reuse_title_index(&self, other: &Self) {
        if Arc::ptr_eq(
            &self.model.vocabulary.catalog,
            &other.model.vocabulary.catalog,
        ) && let Some(index) = other.cache.title_index.get()
        {
            self.cache.title_index.get_or_init(|| index.clone());
        }
    }

    /// The number of training users who had an item.
    pub fn count_users(&self, metadata: &ItemMetadata) -> u32 {
        let item = self.model.find_item(&metadata.id);
        item.map_or(0, |item| self.model.item_statistics().count(item))
    }

    /// A history that likes the item of each id or title; see [`Recommender::search`].
    pub fn search_likes(&self, names: &[impl AsRef<str>]) -> Result<Vec<Event>> {
        let find_like = |name: &str| Ok(self.model.get_id(self.search(name)?.item).into());
        names.iter().map(|name| find_like(name.as_ref())).collect()
    }

    /// The item that an id or a title means. An error lists the candidates for an ambiguous title,
    /// and the nearest titles for an unknown one.
    pub fn search(&self, name: &str) -> Result<SearchResult> {
        let name = name.trim();
        if let Some(item) = self.model.find_item(name) {
            let namesake = self
                .model
                .catalog()
                .iter()
                .find(|it| it.title == name && it.id != name);
            let note = namesake.map(|namesake| {
                Diagnostic::note(format!("Taking {name} as the id of {}; for the item with that title, write \"{namesake}\"", self.get_name(item)))
            });
            return Ok(SearchResult { item, note });
        }
        let message = format!("no item has the id or title {name:?}");
        if self.model.catalog().count_titles() == 0 {
            return Err(Error::lookup(message + ", and the model has no titles")
                .with_hint("train it with `items`"));
        }
        let titles = self.get_title_index();
        let catalog = titles.catalog();
        let format_rows = |rows: &[usize]| {
            let lines = rows
                .iter()
                .take(10)
                .map(|&row| format!("\n  {}  (id {})", catalog[row], catalog[row].id));
            lines.collect::<String>()
        };
        let (metadata, note) = match titles.match_title(name) {
            TitleMatch::Exactly(row) if catalog[row].has_title() => (&catalog[row], None),
            TitleMatch::Likely(row) if catalog[row].has_title() => {
                let note = format!(
                    "Taking {name:?} as {} (id {})",
                    catalog[row], catalog[row].id
                );
                (&catalog[row], Some(Diagnostic::note(note)))
            }
            TitleMatch::OneOf(rows) if !rows.is_empty() => {
                return Err(Error::lookup(format!(
                    "{name:?} could be several items; add the year, or give the id:{}",
                    format_rows(&rows)
                )));
            }
            _ => {
                let mut nearest = titles.find(name, 5);
                if nearest.is_empty() {
                    nearest.extend(titles.find_nearest(name));
                }
                let heading = if nearest.is_empty() {
                    ""
                } else {
                    "; the nearest are:"
                };
                return Err(Error::lookup(format!(
                    "{message}{heading}{}",
                    format_rows(&nearest)
                )));
            }
        };
        let item = self.model.find_item(&metadata.id);
        let item = item.ok_or_else(|| {
            Error::lookup(format!(
                "the model knows nothing of {metadata}: nobody rated it"
            ))
        })?;
        Ok(SearchResult { item, note })
    }

    /// The item with this id, or else every item with exactly this title.
    pub fn search_all(&self, name: &str) -> Vec<Item> {
        self.model
            .find_item(name)
            .map_or_else(|| self.find_by_title(name), |item| vec![item])
    }

    pub(super) fn find_by_title(&self, title: &str) -> Vec<Item> {
        if self.model.catalog().is_empty() {
            return Vec::new();
        }
        let titles = self.get_title_index();
        let rows = titles
            .find_exact(title)
            .into_iter()
            .map(|row| &titles.catalog()[row]);
        rows.filter(|row| row.has_title())
            .filter_map(|row| self.model.find_item(&row.id))
            .collect()
    }

    /// Matches a personal export against the model's items.
    pub fn match_entries(&self, entries: &[Entry]) -> MatchedEntries {
        let titles = self.get_title_index();
        let rows = titles
            .identify_all(entries)
            .into_iter()
            .map(|row| Some(&titles.catalog()[row?]));
        // An untitled item matches by its exact id alone: `SKU-012` is not `SKU-12`.
        let matches = entries.iter().zip(rows);
        self.create_history(matches.map(|(entry, row)| {
            (
                entry,
                row.filter(|metadata| is_valid_match(entry, metadata)),
            )
        }))
    }

    /// The history of entries that have each been matched to an item's metadata, or to none.
    pub fn create_history<'a>(
        &self,
        entries: impl Iterator<Item = (&'a Entry, Option<&'a ItemMetadata>)>,
    ) -> MatchedEntries {
        let feedback = self.model.feedback();
        let mut matched = MatchedEntries::default();
        let mut has_ratings = false;
        for (entry, metadata) in entries {
            has_ratings |= entry.stars.is_some();
            let value = entry.stars.map_or(Feedback::SEEN, |stars| {
                Feedback::STARS.convert(stars, &feedback)
            });
            match metadata.filter(|it| self.model.find_item(&it.id).is_some()) {
                Some(metadata) => matched.history.push(Event {
                    value: Some(value),
                    ..metadata.id.as_str().into()
                }),
                None => matched.unmatched.push(entry.clone()),
            }
        }
        // Of an item that occurs twice the last entry counts, and that should be a rating.
        matched
            .history
            .sort_by_key(|event| event.value.is_some_and(|value| !value.is_nan()));
        let mut seen = foldhash::HashSet::default();
        matched.history.reverse();
        matched
            .history
            .retain(|event| seen.insert(event.item.clone()));
        matched.history.reverse();
        for event in matched.history.iter_mut().filter(|_| !has_ratings) {
            event.value = None;
        }
        matched
    }
}

fn is_valid_match(entry: &Entry, metadata: &ItemMetadata) -> bool {
    let is_same_id =
        |id: &str| crate::io::find_id(std::slice::from_ref(&metadata.id), id, |it| it).is_some();
    metadata.has_title() || is_same_id(&entry.title) || entry.id.as_deref().is_some_and(is_same_id)
}
