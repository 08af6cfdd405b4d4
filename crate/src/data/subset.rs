//! Smaller data sets from larger ones.

use std::cmp::Reverse;
use std::sync::Arc;

use super::outliers::find_crawlers;
use super::{Dataset, Item, Row};
use crate::Diagnostic;
use crate::random::{RandomStream, shuffle};
use crate::text::format_count;

impl Dataset {
    /// Only the pairs that count as likes.
    pub fn only_likes(self) -> Self {
        let feedback = self.feedback();
        self.filter_pairs(|_, _, value| feedback.is_like(value))
    }

    /// The same data, as if its times were not known.
    pub fn without_times(self) -> Self {
        Self {
            events: self.events.without_times(),
            ..self
        }
    }

    /// Keeps the items that `per_item` users have, then the users left with `per_user` items.
    /// It is one pass, as in the papers, so an item may end up with fewer users than requested.
    pub fn with_min_counts(self, per_user: usize, per_item: usize) -> Self {
        if per_user <= 1 && per_item <= 1 {
            return self;
        }
        let counts = self.matrix.count_users_by_item();
        let is_common = |item: Item| counts[item.index()] as usize >= per_item;
        let has_enough =
            |row: Row| row.items.iter().filter(|&&item| is_common(item)).count() >= per_user;
        let is_active: Vec<_> = self.matrix.rows().map(has_enough).collect();
        self.filter_pairs(|user, item, _| is_active[user] && is_common(item))
    }

    /// Keeps the `max_count` items that the most users have, and no other item's title.
    pub fn with_top_items(self, max_count: usize) -> Self {
        let counts = self.matrix.count_users_by_item();
        let mut by_popularity: Vec<_> = (0..counts.len()).collect();
        by_popularity.sort_by_key(|&item| Reverse(counts[item]));
        let mut is_kept = vec![false; counts.len()];
        for item in by_popularity.into_iter().take(max_count) {
            is_kept[item] = true;
        }
        let kept = self.filter_pairs(|_, item, _| is_kept[item.index()]);
        let metadata = kept
            .items
            .iter()
            .filter_map(|id| kept.catalog.get_metadata(id));
        let metadata: Vec<_> = metadata.cloned().collect();
        Self {
            catalog: Arc::new(metadata.into()),
            ..kept
        }
    }

    /// A random `users` of the users, with all that they rated.
    pub fn subsample(self, users: usize, seed: u64) -> Self {
        let mut order: Vec<_> = (0..self.matrix.user_count()).collect();
        shuffle(&mut order, &mut RandomStream::Subsample.create_rng(seed, 0));
        let mut is_sampled = vec![false; order.len()];
        for user in order.into_iter().take(users) {
            is_sampled[user] = true;
        }
        self.filter_pairs(|user, _, _| is_sampled[user])
    }

    /// Removes the users who have far more items than a person could, and the items that only they
    /// have. It returns `None` if there are none, and else a warning too.
    pub fn remove_crawlers(&self) -> Option<(Self, Diagnostic)> {
        let crawlers = find_crawlers(&self.matrix);
        let example = &self.users[*crawlers.first()?];
        let count = format_count(crawlers.len(), "user");
        let message =
            format!("left out {count} with far more items than a person has, such as {example:?}");
        let data = self
            .clone()
            .retain(|user, _, _| crawlers.binary_search(&user).is_err());
        Some((data, Diagnostic::warning(message)))
    }

    /// [`Dataset::retain`], which also records the items that it removes.
    fn filter_pairs(self, keep: impl Fn(usize, Item, f32) -> bool) -> Self {
        let previous_items = self.items.clone();
        let mut data = self.retain(keep);
        let removed = previous_items
            .iter()
            .filter(|id| data.items.position(id).is_none());
        data.filtered_items.extend(removed.cloned());
        data
    }

    /// Keeps the pairs that pass `keep`, given their user, item and value, with all their events;
    /// and the users and items that still have one.
    fn retain(self, keep: impl Fn(usize, Item, f32) -> bool) -> Self {
        let events = &self.events;
        let mut is_kept = vec![false; events.event_count()];
        let mut is_item_kept = vec![false; self.items.len()];
        let mut users = Vec::new();
        for (user, row) in self.matrix.rows().enumerate() {
            for ((item, value), repeats) in row.iter().zip(events.iter_pair_ranges(user)) {
                if keep(user, item, value) {
                    is_kept[repeats].fill(true);
                    is_item_kept[item.index()] = true;
                }
            }
            if is_kept[events.log.entry_range(user)].contains(&true) {
                users.push(user);
            }
        }
        let items: Vec<_> = (0..is_item_kept.len())
            .filter(|&item| is_item_kept[item])
            .collect();
        let mut new_items = vec![Item(0); is_item_kept.len()];
        for (&old, new) in items.iter().zip(Item::all(items.len())) {
            new_items[old] = new;
        }
        let kept = events.select(users.iter().copied(), |event| is_kept[event]);
        let renumbered = |event: usize| {
            Some((
                new_items[kept.log.items[event].index()],
                kept.log.values[event],
            ))
        };
        let events = kept.translate(items.len(), kept.values, renumbered);
        Self {
            users: self.users.select(users.into_iter()),
            items: self.items.select(items.into_iter()),
            matrix: events.pairs.clone(),
            events,
            ..self
        }
    }
}
