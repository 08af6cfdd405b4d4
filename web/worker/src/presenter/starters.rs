//! Famous films to rate first: a spread of them for anyone, and then more like those tapped.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use cinecoder::catalog::ItemMetadata;
use cinecoder::{Item, Query, Result};
use cinecoder_protocol::{Card, create_card_query, lead_genre};

use super::{RecommendationPresenter, ResolvedUser};

const STARTERS: usize = 48;
/// Films that follow the visitor's taps. The page leaves out those that its grid has already.
const FOLLOWING: usize = 24;
/// They come from this many of the most popular films, since one can rate only what one has seen.
const FAMOUS: usize = 400;
/// Titles that share this many letters are taken to be of one series.
const SERIES_LETTERS: usize = 8;
/// The 1960s, which stand for all earlier decades too.
const FIRST_DECADE: u16 = 196;

fn series(film: &ItemMetadata) -> String {
    let title = film.title.trim_start_matches("The ");
    title.chars().take(SERIES_LETTERS).collect()
}

impl RecommendationPresenter {
    /// The items that training users had, the most popular first.
    fn rank_by_popularity(&self) -> Vec<Item> {
        let users = |item: &Item| self.model().item_statistics().count(*item);
        let mut items: Vec<Item> = self
            .model()
            .items()
            .filter(|item| users(item) > 0)
            .collect();
        items.sort_by_key(|item| Reverse(users(item)));
        items
    }

    /// Each decade's most popular films, one of a series. The latest decade comes first.
    fn shortlists(&self) -> Vec<Vec<&ItemMetadata>> {
        let mut decades = BTreeMap::<Option<u16>, Vec<&ItemMetadata>>::new();
        let mut taken = HashSet::new();
        for item in self.rank_by_popularity() {
            let film = self.get_metadata(item);
            let decade = film.year.map(|year| (year / 10).max(FIRST_DECADE));
            let shortlist = decades.entry(decade).or_default();
            if shortlist.len() < STARTERS && taken.insert(series(film)) {
                shortlist.push(film);
            }
        }
        // The few films without a year are no decade, unless no film has one.
        if decades.len() > 1 {
            decades.remove(&None);
        }
        decades.into_values().rev().collect()
    }

    /// The decades take turns to add a popular film. Each film of a genre makes the next one
    /// count for less.
    pub(super) fn select_starters(&self) -> Vec<&ItemMetadata> {
        let mut shortlists = self.shortlists();
        let mut starters: Vec<&ItemMetadata> = Vec::new();
        while starters.len() < STARTERS && !shortlists.is_empty() {
            for shortlist in &mut shortlists {
                let appeal = |&index: &usize| {
                    let film = shortlist[index];
                    let genre = lead_genre(film);
                    let alike = starters.iter().filter(|other| lead_genre(other) == genre);
                    self.recommender.count_users(film) as usize / (1 + alike.count())
                };
                if let Some(best) = (0..shortlist.len()).rev().max_by_key(appeal) {
                    starters.push(shortlist.remove(best));
                }
            }
            shortlists.retain(|shortlist| !shortlist.is_empty());
        }
        starters.truncate(STARTERS);
        starters
    }

    /// The famous films that best suit what the visitor has rated so far.
    pub(super) fn list_next_to_rate(&self, user: &ResolvedUser) -> Result<Vec<Card>> {
        if !self.has_preferences(user)? {
            return Ok(Vec::new());
        }
        let famous = self.rank_by_popularity().into_iter().take(FAMOUS);
        let query = Query {
            allow: Some(
                famous
                    .map(|item| self.model().get_id(item).to_owned())
                    .collect(),
            ),
            reasons: 0,
            ..create_card_query(Query::default(), FOLLOWING)
        };
        self.list_new_items(user, &query)
    }
}
