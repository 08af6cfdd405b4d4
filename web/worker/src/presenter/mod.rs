//! Converts a user's stored ratings to a history, and a `Recommender`'s answers to cards.

mod lists;
mod starters;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use cinecoder::catalog::{Entry, ItemMetadata};
use cinecoder::data::Feedback;
use cinecoder::personal::{Collection, Standing};
use cinecoder::recommend::{Event, Source};
use cinecoder::text::format_thousands;
use cinecoder::{Item, Model, Recommender, Result};
use cinecoder_protocol::{Card, Profile, Rated, Served, UserRatings, key};

use crate::host::now;

const MAX_MATCHES: usize = 8;
const SIMILAR_COUNT: usize = 8;

/// One user's ratings, in one model's ids.
#[derive(Default)]
pub struct ResolvedUser {
    pub history: Vec<Event>,
    watchlist: Vec<String>,
    hidden: Vec<String>,
    /// The storage key of each rating, by its item's id.
    keys: HashMap<String, String>,
    /// The keys of the ratings of items that the model does not know.
    unknown: Vec<String>,
}

impl ResolvedUser {
    /// The key that the user's rating of an item is, or would be, stored under.
    fn get_key(&self, metadata: &ItemMetadata) -> String {
        match self.keys.get(&metadata.id) {
            Some(stored) => stored.clone(),
            None => key(&Entry::new(metadata, None)),
        }
    }
}

#[derive(Clone)]
pub struct RecommendationPresenter {
    pub recommender: Recommender,
    /// The catalog row that each entry matched, by the entry's key.
    matched_rows: Rc<RefCell<HashMap<String, Option<usize>>>>,
}

/// An id alone never matches a film with an untitled item, which may be of any other data set.
fn is_valid_match(entry: &Entry, metadata: &ItemMetadata) -> bool {
    let is_titled_entry = entry.id.as_ref() != Some(&entry.title);
    entry.title.is_empty()
        || entry.title == metadata.title
        || is_titled_entry && metadata.has_title()
}

/// The imported films, each under the key that it has among those `stored`, and those of them that
/// the catalog lacks. The latter are kept too, since a later model may know them.
pub fn match_import(
    presenter: Option<&RecommendationPresenter>,
    Collection(imported): Collection,
    stored: &UserRatings,
) -> (UserRatings, Vec<Entry>) {
    let (entries, standings): (Vec<Entry>, Vec<Standing>) = imported.into_iter().unzip();
    let matches = match presenter {
        Some(presenter) => presenter.match_entries(&entries),
        None => vec![None; entries.len()],
    };
    let user = presenter
        .map(|it| it.resolve_user(stored))
        .unwrap_or_default();

    // A film that an earlier catalog had is stored under that catalog's key.
    let stored_by_title: HashMap<_, _> = stored
        .iter()
        .filter(|(_, rated)| rated.entry.year.is_some())
        .map(|(key, rated)| {
            (
                (rated.entry.title.to_lowercase(), rated.entry.year),
                (key, &rated.entry),
            )
        })
        .collect();
    let find_stored = |entry: &Entry| {
        let &(key, other) = stored_by_title.get(&(entry.title.to_lowercase(), entry.year))?;
        let is_same_film = entry
            .imdb
            .zip(other.imdb)
            .is_none_or(|(own, other)| own == other);
        is_same_film.then(|| {
            (
                key.clone(),
                Entry {
                    stars: entry.stars,
                    ..other.clone()
                },
            )
        })
    };

    let mut ratings = UserRatings::new();
    let mut unmatched = Vec::new();
    for ((entry, standing), metadata) in entries.into_iter().zip(standings).zip(matches) {
        let (storage_key, entry) = match metadata {
            Some(metadata) => (user.get_key(metadata), Entry::new(metadata, entry.stars)),
            None => {
                unmatched.push(entry.clone());
                find_stored(&entry).unwrap_or_else(|| (key(&entry), entry))
            }
        };
        let rated = Rated::new(entry, standing, now());
        if rated.outweighs(ratings.get(&storage_key)) {
            ratings.insert(storage_key, rated);
        }
    }
    (ratings, unmatched)
}

impl RecommendationPresenter {
    pub fn new(recommender: Recommender) -> Self {
        Self {
            recommender,
            matched_rows: Rc::default(),
        }
    }

    /// Reads a model file, which `name` names in errors.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Model::from_bytes(name, bytes)
            .map(Recommender::new)
            .map(Self::new)
    }

    /// A presenter of another model of the same data. It shares this one's title lookups.
    pub fn with_recommender(&self, recommender: Recommender) -> Self {
        recommender.reuse_title_index(&self.recommender);
        Self {
            recommender,
            matched_rows: self.matched_rows.clone(),
        }
    }

    pub fn model(&self) -> &Model {
        self.recommender.model()
    }

    pub fn get_metadata(&self, item: Item) -> &ItemMetadata {
        self.get_metadata_by_id(self.model().get_id(item))
    }

    /// The metadata of one of the model's items.
    fn get_metadata_by_id(&self, id: &str) -> &ItemMetadata {
        let catalog = self.recommender.get_title_index().catalog();
        catalog
            .get_metadata(id)
            .expect("the title index has every item")
    }

    fn match_entry(&self, entry: &Entry) -> Option<&ItemMetadata> {
        let titles = self.recommender.get_title_index();
        let mut matched_rows = self.matched_rows.borrow_mut();
        let row = *matched_rows
            .entry(key(entry))
            .or_insert_with(|| titles.identify(entry));
        let metadata = &titles.catalog()[row?];
        is_valid_match(entry, metadata).then_some(metadata)
    }

    fn match_entries(&self, entries: &[Entry]) -> Vec<Option<&ItemMetadata>> {
        let titles = self.recommender.get_title_index();
        let mut matches = Vec::new();
        for (entry, row) in entries.iter().zip(titles.identify_all(entries)) {
            let metadata = row.map(|row| &titles.catalog()[row]);
            matches.push(metadata.filter(|metadata| is_valid_match(entry, metadata)));
        }
        matches
    }

    /// Whether the model has learned anything of an item.
    fn is_known(&self, metadata: &ItemMetadata) -> bool {
        let item = self.model().find_item(&metadata.id);
        item.is_some_and(|item| self.model().is_known(item))
    }

    pub fn resolve_user(&self, ratings: &UserRatings) -> ResolvedUser {
        let mut matches: Vec<_> = ratings
            .iter()
            .map(|(key, rated)| (key, rated, self.match_entry(&rated.entry)))
            .collect();
        // Of two ratings that match one item the last counts, so the more reliable one goes last.
        matches.sort_by_key(|&(_, rated, metadata)| {
            let has_same_year = metadata.is_some_and(|it| it.year == rated.entry.year);
            (has_same_year, rated.weight(), rated.at as u64)
        });

        let mut user = ResolvedUser::default();
        let mut seen = Vec::new();
        for (key, rated, metadata) in matches {
            let id = metadata
                .filter(|it| self.is_known(it))
                .map(|it| it.id.clone());
            if let Some(metadata) = metadata {
                user.keys.insert(metadata.id.clone(), key.clone());
            }
            if rated.entry.stars.is_some() && id.is_none() {
                user.unknown.push(key.clone());
            }
            match rated.standing() {
                Standing::Seen => seen.push((&rated.entry, metadata)),
                Standing::Wanted => user.watchlist.extend(id),
                Standing::Unwanted => user.hidden.extend(id),
            }
        }
        user.history = self.recommender.create_history(seen.into_iter()).history;
        user
    }

    /// Whether the user's lists are personal, and not the cold-start fallback.
    pub fn has_preferences(&self, user: &ResolvedUser) -> Result<bool> {
        Ok(self.recommender.find_source(&user.history)? == Source::Personal)
    }

    fn create_card(&self, metadata: &ItemMetadata, user: &ResolvedUser) -> Card {
        let verb = if self.model().predicts_ratings() {
            "Rated"
        } else {
            "Liked"
        };
        let people = match self.recommender.count_users(metadata) {
            0 => "nobody".to_owned(),
            1 => "1 person".to_owned(),
            count => format!("{} people", format_thousands(count as usize)),
        };
        Card {
            film: metadata.clone(),
            key: user.get_key(metadata),
            known: self.is_known(metadata),
            renown: format!("{verb} by {people} in the data"),
            ..Card::default()
        }
    }

    fn has_same_items(&self, other: &Model) -> bool {
        let own = self.model();
        own.items().len() == other.items().len()
            && own
                .items()
                .all(|item| own.get_id(item) == other.get_id(item))
    }

    /// Fills in predicted stars on the `ranker`'s cards. If that was trained on other data, its
    /// ids mean nothing here, and items are matched by title.
    pub fn add_predictions(
        &self,
        ranker: &Self,
        profile: &Profile,
        cards: &mut [Card],
    ) -> Result<()> {
        let shares_items = self.has_same_items(ranker.model());
        let matcher = if shares_items { ranker } else { self };

        // Films that were only watched may count as likes, but not as five stars.
        let entries = profile.ratings.values().map(|rated| &rated.entry);
        let starred = entries.filter(|entry| entry.stars.is_some());
        let matches = starred.map(|entry| (entry, matcher.match_entry(entry)));
        let history = self.recommender.create_history(matches).history;

        let mut ids = Vec::new();
        let mut predictable = Vec::new();
        for card in cards {
            if (shares_items || card.film.has_title())
                && let Some(metadata) = matcher.match_entry(&Entry::new(&card.film, None))
                && self.is_known(metadata)
            {
                ids.push(metadata.id.clone());
                predictable.push(card);
            }
        }
        if ids.is_empty() {
            return Ok(());
        }
        let (ratings, _) = self.recommender.predict(&history, &ids)?;
        for (card, rating) in predictable.into_iter().zip(ratings) {
            card.predicted = Some(self.model().feedback().convert(rating, &Feedback::STARS));
        }
        Ok(())
    }

    pub fn search_titles(
        &self,
        text: &str,
        profile: &Profile,
        is_allowed: impl Fn(&ItemMetadata) -> bool,
    ) -> Vec<Card> {
        let titles = self.recommender.get_title_index();
        let user = self.resolve_user(&profile.ratings);
        let rows = titles.find(text, usize::MAX).into_iter();
        rows.map(|row| &titles.catalog()[row])
            .filter(|metadata| is_allowed(metadata))
            .take(MAX_MATCHES)
            .map(|metadata| self.create_card(metadata, &user))
            .collect()
    }

    /// An item's card, then those of the most similar items that pass the filters and that the
    /// user has neither seen nor hidden.
    pub fn list_item_and_similar(&self, id: &str, profile: &Profile) -> Result<Vec<Card>> {
        let Some(metadata) = self
            .recommender
            .get_title_index()
            .catalog()
            .get_metadata(id)
        else {
            return Ok(Vec::new());
        };
        let user = self.resolve_user(&profile.ratings);
        let mut rows = vec![metadata];
        if self.is_known(metadata)
            && let Some(mut query) = self.adapt_query(&profile.query)
        {
            let seen = user.history.iter().map(|event| &event.item);
            query.exclude.extend(seen.chain(&user.hidden).cloned());
            query.k = Some(SIMILAR_COUNT);
            let similar = self.recommender.similar(id, &query)?.items;
            rows.extend(similar.iter().map(|it| self.get_metadata_by_id(&it.item)));
        }
        Ok(rows
            .into_iter()
            .map(|it| self.create_card(it, &user))
            .collect())
    }

    pub fn describe_catalog(&self, origin: String, profile: &Profile) -> Served {
        let catalog = self.recommender.get_title_index().catalog();
        let user = self.resolve_user(&profile.ratings);
        let years = || catalog.iter().filter_map(|metadata| metadata.year);
        let starters = self.select_starters().into_iter();
        Served {
            origin,
            films: catalog.len(),
            genres: catalog
                .list_genres()
                .into_iter()
                .map(String::from)
                .collect(),
            years: years().min().zip(years().max()),
            starters: starters.map(|it| self.create_card(it, &user)).collect(),
        }
    }
}
