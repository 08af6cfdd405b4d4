//! Genre quotas: a genre that most of a user's likes have gets the same fraction of their top ten.
//!
//! No fixed boost does that, since westerns need far more than dramas, and a small model more than a
//! large one. So a genre's items are boosted together, by the least amount that fills its quota.

use super::ContentAffinity;
use crate::data::{History, Item};
use crate::{Recommender, Result};

/// A genre has a quota above this fraction. A single like has exactly this, and so creates none.
const MIN_FRACTION: f32 = 0.5;
/// The ranks that quotas divide.
const RANK_COUNT: usize = 10;
/// No quota is larger than this, which leaves room for other items.
const MAX_QUOTA: usize = 8;
/// Boosting one genre can displace another, so each is boosted this many times.
const ROUNDS: usize = 3;
/// How far an item is boosted past the one that it must displace, in logits.
const MARGIN: f32 = 0.01;

struct GenreQuota {
    genre: usize,
    /// How many of the first [`RANK_COUNT`] items must have it.
    item_count: usize,
}

impl ContentAffinity<'_> {
    /// The rarest genre comes last, so that its boost is applied last.
    fn list_quotas(&self) -> Vec<GenreQuota> {
        let dominant = self
            .genre_fractions
            .iter()
            .enumerate()
            .filter(|(_, it)| **it > MIN_FRACTION);
        let create_quota = |(genre, fraction): (usize, &f32)| GenreQuota {
            genre,
            item_count: MAX_QUOTA.min((fraction * RANK_COUNT as f32).round() as usize),
        };
        let mut quotas: Vec<_> = dominant.map(create_quota).collect();
        let rarities = &self.index.genre_rarities;
        quotas.sort_by(|a, b| rarities[a.genre].total_cmp(&rarities[b.genre]));
        quotas
    }
}

impl Recommender {
    pub(super) fn add_quota_boosts(
        &self,
        history: History,
        affinity: &ContentAffinity,
        bonuses: &mut [f32],
    ) -> Result<()> {
        let quotas = affinity.list_quotas();
        if quotas.is_empty() {
            return Ok(());
        }
        let scorer = self.get_scorer();
        let is_new = |&item: &Item| self.model.is_listable(item) && !history.pairs.contains(item);
        let items = [self.model.items().filter(is_new).collect::<Vec<_>>()];
        let scores =
            pollster::block_on(scorer.score_items(&[history], &items, &scorer.tables.offsets))?;
        let genres = &affinity.index.genres;
        for quota in (0..ROUNDS).flat_map(|_| &quotas) {
            let has_genre = |item: Item| genres[item.index()].contains(&quota.genre);
            let entries = items[0]
                .iter()
                .zip(&scores)
                .map(|(&item, score)| (has_genre(item), score + bonuses[item.index()]));
            let boost = quota.compute_boost(entries, MARGIN * scorer.get_logit_scale());
            for item in self
                .model
                .items()
                .filter(|&item| boost > 0.0 && has_genre(item))
            {
                bonuses[item.index()] += boost;
            }
        }
        Ok(())
    }
}

impl GenreQuota {
    /// The least boost that fills the quota, given whether each item has the genre, and its score.
    /// It is 0 if the quota is full, or if too few such items are left.
    fn compute_boost(&self, entries: impl Iterator<Item = (bool, f32)>, margin: f32) -> f32 {
        let mut scores = [Vec::new(), Vec::new()];
        for (has_genre, score) in entries {
            scores[usize::from(has_genre)].push(score);
        }
        let [others, members] = scores;
        let last_member = find_score_at_rank(members, self.item_count - 1);
        let first_displaced = find_score_at_rank(others, RANK_COUNT - self.item_count);
        let gap = first_displaced
            .zip(last_member)
            .map(|(displaced, member)| displaced + margin - member);
        gap.unwrap_or(0.0).max(0.0)
    }
}

/// The score at `rank`, counted from 0 at the highest.
fn find_score_at_rank(mut scores: Vec<f32>, rank: usize) -> Option<f32> {
    (rank < scores.len()).then(|| *scores.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1)
}
