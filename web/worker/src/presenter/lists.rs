//! The visitor's lists: new films, their watchlist, and films for two.

use std::collections::HashSet;

use cinecoder::catalog::{Entry, ItemMetadata};
use cinecoder::recommend::Scored;
use cinecoder::{Item, Query, Result};
use cinecoder_protocol::{Card, Limit, List, Picks, Profile};

use super::{RecommendationPresenter, ResolvedUser};

/// The card of a film that the catalog lacks.
fn create_unmatched_card(key: &str, entry: &Entry) -> Card {
    let without_year = Entry {
        year: None,
        ..entry.clone()
    };
    Card {
        film: ItemMetadata {
            title: without_year.to_string(),
            year: entry.year,
            imdb: entry.imdb,
            ..ItemMetadata::default()
        },
        key: key.to_owned(),
        ..Card::default()
    }
}

impl RecommendationPresenter {
    /// The list that `profile` selects, and all that is shown with it.
    pub fn create_picks(&self, profile: &Profile) -> Result<Picks> {
        let user = self.resolve_user(&profile.ratings);
        let list_cards = |query: &Query| match profile.list {
            List::New => self.list_new_items(&user, query),
            List::Watchlist => self.list_watchlist(&user, query, profile),
            List::Together => self.list_together(&user, query, profile),
        };
        let cards = list_cards(&profile.query)?;

        let mut in_the_way = Vec::new();
        if cards.is_empty() {
            for limit in [Limit::Genres, Limit::Years, Limit::Both] {
                let mut relaxed = profile.query.clone();
                limit.remove_from(&mut relaxed);
                let is_redundant = limit == Limit::Both && !in_the_way.is_empty();
                if !is_redundant && !list_cards(&relaxed)?.is_empty() {
                    in_the_way.push(limit);
                }
            }
        }
        Ok(Picks {
            list: profile.list,
            cards,
            in_the_way,
            to_rate: self.list_next_to_rate(&user)?,
            personal: self.has_preferences(&user)?,
            unknown: user.unknown,
        })
    }

    /// The best of the items that the user has neither rated nor marked.
    pub fn list_new_items(&self, user: &ResolvedUser, query: &Query) -> Result<Vec<Card>> {
        let exclude = [&query.exclude[..], &user.watchlist, &user.hidden].concat();
        self.recommend_cards(
            user,
            &Query {
                exclude,
                ..query.clone()
            },
        )
    }

    /// The watchlist, best first, and then those of its films that the model cannot rank.
    fn list_watchlist(
        &self,
        user: &ResolvedUser,
        query: &Query,
        profile: &Profile,
    ) -> Result<Vec<Card>> {
        let allow = Some(user.watchlist.clone());
        let mut cards = self.recommend_cards(
            user,
            &Query {
                allow,
                ..query.clone()
            },
        )?;
        let mut listed: HashSet<String> = cards.iter().map(|card| card.key.clone()).collect();
        for (key, rated) in profile.ratings.iter().filter(|(_, rated)| rated.wanted) {
            if cards.len() >= query.resolve_k() {
                break;
            }
            let card = match self.match_entry(&rated.entry) {
                Some(metadata) => self.create_card(metadata, user),
                None => create_unmatched_card(key, &rated.entry),
            };
            // A rating of the same film under another key takes precedence.
            let is_current = card.key == *key;
            if is_current && query.accepts_metadata(&card.film) && listed.insert(key.clone()) {
                cards.push(card);
            }
        }
        Ok(cards)
    }

    fn list_together(
        &self,
        user: &ResolvedUser,
        query: &Query,
        profile: &Profile,
    ) -> Result<Vec<Card>> {
        let Some(mut query) = self.adapt_query(query) else {
            return Ok(Vec::new());
        };
        let second_user = self.resolve_user(&profile.companion);
        query
            .exclude
            .extend(user.hidden.iter().chain(&second_user.hidden).cloned());
        // A card has room for one reason for each user.
        query.reasons = query.reasons.min(1);
        let histories = [&user.history[..], &second_user.history];
        let list = self.recommender.recommend_together(histories, &query)?;
        let list_titles = |items: &[Item]| {
            items
                .iter()
                .map(|&item| self.get_metadata(item).title.clone())
                .collect()
        };
        let cards = list.iter().map(|entry| Card {
            because: list_titles(&entry.because[0]),
            because_theirs: list_titles(&entry.because[1]),
            ..self.create_card(self.get_metadata(entry.item), user)
        });
        Ok(cards.collect())
    }

    fn recommend_cards(&self, user: &ResolvedUser, query: &Query) -> Result<Vec<Card>> {
        let Some(query) = self.adapt_query(query) else {
            return Ok(Vec::new());
        };
        let get_title = |id: &String| self.get_metadata_by_id(id).title.clone();
        let create_card = |entry: &Scored| Card {
            because: entry.because.iter().flatten().map(get_title).collect(),
            ..self.create_card(self.get_metadata_by_id(&entry.item), user)
        };
        let answer = self.recommender.recommend(&user.history, &query)?;
        Ok(answer.items.iter().map(create_card).collect())
    }

    /// `query` without the parts that this model would reject, or `None` if no item can pass it.
    /// The page's filters outlive a model, and its two year menus can cross.
    pub(super) fn adapt_query(&self, query: &Query) -> Option<Query> {
        let model = self.model();
        let rows = || model.items().filter_map(|item| model.get_metadata(item));
        let mut adapted = query.clone();
        adapted
            .shared_genres
            .take_if(|_| !self.recommender.has_genres_or_years());
        adapted
            .genres
            .retain(|genre| rows().any(|row| row.genres.contains(genre)));

        let lacks_genres = adapted.genres.is_empty() && !query.genres.is_empty();
        let years = query.from_year.unwrap_or(u16::MIN)..=query.to_year.unwrap_or(u16::MAX);
        let lacks_years = query.from_year.or(query.to_year).is_some()
            && !rows()
                .filter_map(|row| row.year)
                .any(|year| years.contains(&year));
        (!lacks_genres && !lacks_years).then_some(adapted)
    }
}
