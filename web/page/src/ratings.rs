//! The visitor's ratings, in local storage.
//!
//! Each film has a key of its own, so two tabs never write over each other's work.

use std::collections::BTreeMap;

use cinecoder::catalog::Entry;
use cinecoder::personal::Standing;
use cinecoder::text::format_count;
use cinecoder_protocol::{Card, Rated, UserRatings};
use gloo::events::EventListener;
use gloo::timers::callback::Timeout;
use gloo::utils::window;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Storage, StorageEvent};

use crate::browser::{ask_to_keep_storage, storage};

/// The number is the format's version.
const PREFIX: &str = "cinecoder:1:rating:";
/// How long the latest deed stays on show.
const DEED_MS: u32 = 10_000;

/// A rating to put in place.
#[derive(Clone)]
struct Change {
    key: String,
    /// `None` removes the rating.
    rated: Option<Rated>,
}

/// Something that the visitor did.
#[derive(Clone)]
struct Edit {
    description: String,
    /// The changes that would take it back.
    undo: Vec<Change>,
    /// What it left on record.
    left: BTreeMap<String, Option<Rated>>,
}

/// An edit or an undo, as the visitor is told of it.
#[derive(Clone)]
pub struct Deed {
    pub description: String,
    /// The key of the film, if just one was edited.
    pub film: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Ratings {
    pub all: RwSignal<UserRatings>,
    /// The edits of this visit, oldest first.
    done: RwSignal<Vec<Edit>>,
    /// What was done a moment ago.
    pub latest: RwSignal<Option<Deed>>,
    /// Changes that storage refused. They are tried again with each later one.
    pub unsaved: RwSignal<BTreeMap<String, Option<Rated>>>,
}

/// What can be said of a film.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Stars(f32),
    Unrated(Standing),
}

impl Verdict {
    fn of(rated: &Rated) -> Self {
        match rated.entry.stars {
            Some(stars) => Self::Stars(stars),
            None => Self::Unrated(rated.standing()),
        }
    }

    /// It in a few words, to set beside a title.
    pub fn remark(self) -> String {
        match self {
            Self::Stars(stars) => format!("you gave it {stars}"),
            Self::Unrated(Standing::Seen) => "watched".to_owned(),
            Self::Unrated(Standing::Wanted) => "on your watchlist".to_owned(),
            Self::Unrated(Standing::Unwanted) => "not interested".to_owned(),
        }
    }

    fn description(self, title: &str) -> String {
        match self {
            Self::Stars(stars) => format!("Gave {title} {stars} of 5"),
            Self::Unrated(Standing::Seen) => format!("Marked {title} as watched"),
            Self::Unrated(Standing::Wanted) => format!("Put {title} on your watchlist"),
            Self::Unrated(Standing::Unwanted) => format!("Hid {title}"),
        }
    }
}

fn read(storage: &Storage, name: &str) -> Option<Rated> {
    let json = storage.get_item(name).ok().flatten()?;
    serde_json::from_str(&json).ok()
}

/// Makes `all` agree with what is stored under `name`, if that is a rating's name.
fn refresh(all: &mut UserRatings, storage: &Storage, name: &str) {
    let Some(key) = name.strip_prefix(PREFIX) else {
        return;
    };
    match read(storage, name) {
        Some(rated) => all.insert(key.to_owned(), rated),
        None => all.remove(key),
    };
}

/// Stores or removes a rating, and says whether the browser allowed it.
fn save(storage: &Storage, key: &str, rated: Option<&Rated>) -> bool {
    let name = format!("{PREFIX}{key}");
    let Some(rated) = rated else {
        return storage.remove_item(&name).is_ok();
    };
    serde_json::to_string(rated).is_ok_and(|json| storage.set_item(&name, &json).is_ok())
}

impl Ratings {
    /// Reads what is stored, and follows what other tabs store from now on.
    pub fn load(self) {
        // A timer stops when the next deed's replaces it.
        Effect::new(move |_: Option<Option<Timeout>>| {
            let is_on_show = self.latest.with(Option::is_some);
            is_on_show.then(|| Timeout::new(DEED_MS, move || self.latest.set(None)))
        });
        let Some(storage) = storage() else { return };
        let names = js_sys::Object::keys(&storage)
            .into_iter()
            .filter_map(|name| name.as_string());
        self.all.update(|all| {
            for name in names {
                refresh(all, &storage, &name);
            }
        });
        EventListener::new(&window(), "storage", move |event| {
            // An event may be older than this tab's own latest change, so its value is not used.
            let event = event.unchecked_ref::<StorageEvent>();
            let name = event.key().unwrap_or_default();
            self.all.update(|all| refresh(all, &storage, &name));
        })
        .forget();
    }

    pub fn verdict(self, key: &str) -> Option<Verdict> {
        self.all.with(|all| all.get(key).map(Verdict::of))
    }

    /// Records a verdict or, if it is the one on record, removes it.
    pub fn toggle(self, card: &Card, verdict: Verdict) {
        self.toggle_entry(&card.key, Entry::new(&card.film, None), verdict);
    }

    /// The same for an entry. One that is on record under this key keeps its spelling.
    pub fn toggle_entry(self, key: &str, entry: Entry, verdict: Verdict) {
        let stored = self.all.with_untracked(|all| all.get(key).cloned());
        let on_record = stored.as_ref().map(Verdict::of);
        let title = entry.title.clone();
        let entry = stored.map_or(entry, |rated| rated.entry);
        let key = key.to_owned();
        if on_record == Some(verdict) {
            let removal = Change { key, rated: None };
            self.edit(format!("Removed {title}"), vec![removal]);
            return;
        }
        let (stars, standing) = match verdict {
            Verdict::Stars(stars) => (Some(stars), Standing::Seen),
            // Only other stars replace stars.
            Verdict::Unrated(_) if entry.stars.is_some() => return,
            Verdict::Unrated(standing) => (None, standing),
        };
        let entry = Entry { stars, ..entry };
        let rated = Some(Rated::new(entry, standing, js_sys::Date::now()));
        self.edit(verdict.description(&title), vec![Change { key, rated }]);
    }

    /// Adds imported films, but for those of which more is on record.
    pub fn import(self, films: UserRatings) {
        let description = format!("Imported {}", format_count(films.len(), "film"));
        let mut changes = Vec::new();
        for (key, rated) in films {
            if self
                .all
                .with_untracked(|all| rated.outweighs(all.get(&key)))
            {
                let rated = Some(rated);
                changes.push(Change { key, rated });
            }
        }
        self.edit(description, changes);
    }

    pub fn clear(self) {
        let keys: Vec<String> = self.all.with_untracked(|all| all.keys().cloned().collect());
        let removals = keys.into_iter().map(|key| Change { key, rated: None });
        self.edit("Removed all ratings".into(), removals.collect());
    }

    pub fn can_undo(self) -> bool {
        !self.done.with(Vec::is_empty)
    }

    pub fn undo(self) {
        let Some(edit) = self.done.try_update(Vec::pop).flatten() else {
            return;
        };
        // What another tab has changed since then stays.
        let is_unchanged = |change: &Change| {
            self.all
                .with_untracked(|all| all.get(&change.key) == edit.left[&change.key].as_ref())
        };
        let is_whole = edit.undo.iter().all(is_unchanged);
        let changes = edit.undo.iter().filter(|change| is_unchanged(change));
        self.apply(changes.cloned().collect());
        let rest = if is_whole {
            ""
        } else {
            ", but for what another tab has changed since"
        };
        self.latest.set(Some(Deed {
            description: format!("Took back “{}”{rest}", edit.description),
            film: None,
        }));
    }

    fn edit(self, description: String, changes: Vec<Change>) {
        if self.done.with_untracked(Vec::is_empty) {
            ask_to_keep_storage();
        }
        let film = match &changes[..] {
            [only] => Some(only.key.clone()),
            _ => None,
        };
        self.latest.set(Some(Deed {
            description: description.clone(),
            film,
        }));
        let left = changes
            .iter()
            .map(|change| (change.key.clone(), change.rated.clone()))
            .collect();
        let undo = self.apply(changes);
        self.done.update(|done| {
            done.push(Edit {
                description,
                undo,
                left,
            })
        });
    }

    /// Makes the changes, and returns those that would take them back.
    fn apply(self, changes: Vec<Change>) -> Vec<Change> {
        self.unsaved.update(|unsaved| {
            for change in &changes {
                unsaved.insert(change.key.clone(), change.rated.clone());
            }
            if let Some(storage) = storage() {
                unsaved.retain(|key, rated| !save(&storage, key, rated.as_ref()));
            }
        });
        let mut all = self.all.write();
        let mut undo = Vec::new();
        for Change { key, rated } in changes {
            let before = match rated {
                Some(rated) => all.insert(key.clone(), rated),
                None => all.remove(&key),
            };
            undo.push(Change { key, rated: before });
        }
        undo
    }
}
