//! The re-ranker for content affinity: the genres and the years that one user's likes share.
//!
//! A few likes tell a network little. On small data it answers three horror films with the classics
//! that horror fans also like, while the catalog knows what the three share. The weights were chosen
//! on held-out users with 3 to 10 likes; `docs/method.md` has the figures.

mod genre_index;
mod quota;

pub(super) use genre_index::GenreIndex;
use genre_index::compute_year_proximity;

use super::query::Source;
use super::ranking::Request;
use super::recommender::{Recommender, get_or_compute};
use crate::Result;
use crate::data::{History, Item};

/// The weight of the affinity for genres, in logits.
const GENRE_WEIGHT: f32 = 0.6;
/// The weight of the affinity for years, in logits.
const YEAR_WEIGHT: f32 = 0.4;
/// A user's years are smoothed with this many likes from the distribution of all users.
const PRIOR_LIKES: f32 = 3.0;
/// The weights are halved at this many training users, since a network learns the same from enough
/// of them. From there on, affinity is off by default.
const LARGE_MODEL_USERS: usize = 20_000;
/// It is also off by default for a longer history, and for a larger catalog, where its pass over all
/// items for each user would be slow.
const MAX_DEFAULT_HISTORY: usize = 10;
const MAX_DEFAULT_ITEMS: usize = 20_000;
/// EASE alone gives small scores for a few likes, which the full weights would dominate.
const EASE_ONLY_FACTOR: f32 = 0.2;

/// One user's affinity for genres and years.
pub(super) struct ContentAffinity<'a> {
    index: &'a GenreIndex,
    /// For each genre, its likes less its dislikes, over one more than all likes (or all dislikes,
    /// if those are more). It lies between -1 and 1.
    genre_fractions: Vec<f32>,
    /// For each year, the proximity of the likes to it.
    year_proximity: Vec<f32>,
    /// The number of likes that have a year.
    dated_like_count: f32,
    /// The size of one logit of affinity in the model's scores.
    scale: f32,
}

impl Recommender {
    fn get_genre_index(&self) -> &GenreIndex {
        get_or_compute(&self.cache.genre_index, || {
            GenreIndex::from_model(&self.model)
        })
    }

    /// Whether any item has a genre or a year, which [`Query::shared_genres`](super::Query) needs.
    pub fn has_genres_or_years(&self) -> bool {
        let mut rows = self.model.catalog().iter();
        rows.any(|row| row.year.is_some() || !row.genres.is_empty())
    }

    pub(super) fn uses_affinity(&self, request: &Request) -> bool {
        let is_default = || {
            self.model.report.users < LARGE_MODEL_USERS
                && self.model.items().len() <= MAX_DEFAULT_ITEMS
                && request.history.pairs.len() <= MAX_DEFAULT_HISTORY
                && !self.get_genre_index().is_empty()
        };
        request.query.shared_genres.unwrap_or_else(is_default)
            && self.get_scorer().find_source(request.history) == Source::Personal
    }

    /// What is added to each item's score: the user's affinity, and the boosts that fill their genre
    /// quotas. No filter changes it, so a filter only removes items from the order.
    pub(super) fn compute_affinity_bonuses(&self, history: History) -> Result<Vec<f32>> {
        let affinity = self.compute_affinity(history.pairs.iter());
        let mut bonuses: Vec<_> = self
            .model
            .items()
            .map(|item| affinity.compute_bonus(item))
            .collect();
        self.add_quota_boosts(history, &affinity, &mut bonuses)?;
        Ok(bonuses)
    }

    pub(super) fn compute_affinity(
        &self,
        pairs: impl Iterator<Item = (Item, f32)>,
    ) -> ContentAffinity<'_> {
        let model = &self.model;
        let index = self.get_genre_index();
        let mut votes = vec![0.0_f32; index.genre_rarities.len()];
        let mut liked_years = Vec::new();
        let mut like_count = 0.0_f32;
        let mut dislike_count = 0.0_f32;
        for (item, value) in pairs.filter(|&(item, _)| model.is_known(item)) {
            let vote = if model.feedback().is_like(value) {
                like_count += 1.0;
                liked_years.extend(index.years[item.index()]);
                1.0
            } else if model.feedback().is_dislike(value) {
                dislike_count += 1.0;
                -1.0
            } else {
                continue;
            };
            for &genre in &index.genres[item.index()] {
                votes[genre] += vote;
            }
        }
        let denominator = 1.0 + like_count.max(dislike_count);
        let size_factor =
            LARGE_MODEL_USERS as f32 / (LARGE_MODEL_USERS + model.report.users) as f32;
        let model_factor = if model.network.is_none() {
            EASE_ONLY_FACTOR
        } else {
            1.0
        };
        let year_weights = liked_years.iter().map(|&year| (year, 1.0));
        ContentAffinity {
            index,
            genre_fractions: votes.iter().map(|votes| votes / denominator).collect(),
            year_proximity: compute_year_proximity(index.mean_year_proximity.len(), year_weights),
            dated_like_count: liked_years.len() as f32,
            scale: size_factor * model_factor * self.get_scorer().get_logit_scale(),
        }
    }
}

impl ContentAffinity<'_> {
    /// What is added to an item's score.
    pub(super) fn compute_bonus(&self, item: Item) -> f32 {
        let genres = self.index.genres[item.index()].iter();
        let genre_term: f32 = genres.map(|&genre| self.compute_genre_term(genre)).sum();
        let year_term =
            self.index.years[item.index()].map_or(0.0, |year| self.compute_year_term(year));
        self.scale * (GENRE_WEIGHT * genre_term + YEAR_WEIGHT * year_term)
    }

    /// The fraction is squared, keeping its sign, so that a genre that occurs by chance has little effect.
    fn compute_genre_term(&self, genre: usize) -> f32 {
        let fraction = self.genre_fractions[genre];
        fraction * fraction.abs() * self.index.genre_rarities[genre]
    }

    /// The log of how much closer this user's likes are to a year than all users' likes.
    fn compute_year_term(&self, year: usize) -> f32 {
        let relative_proximity = self.year_proximity[year] / self.index.mean_year_proximity[year];
        ((relative_proximity + PRIOR_LIKES) / (self.dated_like_count + PRIOR_LIKES)).ln()
    }
}
