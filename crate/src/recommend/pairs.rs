//! Scores and predicted ratings for given items, in the order in which they are given.

use super::query::{Event, Query};
use super::ranking::Request;
use super::recommender::Recommender;
use super::resolve::Histories;
use crate::Result;
use crate::data::{History, Item, Records};

/// The number of users whose pairs are scored at once.
const BLOCK_USERS: usize = 1024;

impl Recommender {
    /// A score for each row of `pairs`. It is `None` for an item that the model does not know, or
    /// that `query` filters out.
    pub fn score_pairs(
        &self,
        histories: &Histories,
        pairs: &Records,
        query: &Query,
    ) -> Result<Vec<Option<f32>>> {
        let selection = self.select_candidates(query)?;
        let excluded = self.resolve_ids(&query.exclude, &mut Vec::new());
        let keep_selected = |item: &Option<Item>| {
            item.filter(|it| selection.contains(*it) && excluded.binary_search(it).is_err())
        };
        self.map_pairs(histories, pairs, |histories, items| {
            let requests: Vec<_> = histories
                .iter()
                .map(|&history| Request {
                    history,
                    excluded: &excluded,
                    query,
                })
                .collect();
            let selected: Vec<Vec<_>> = items
                .iter()
                .map(|row| row.iter().filter_map(keep_selected).collect())
                .collect();
            let mut scores = self
                .score_items(&requests, &selected, &selection)?
                .into_iter();
            Ok(items
                .iter()
                .flatten()
                .map(|item| keep_selected(item).and_then(|_| scores.next()))
                .collect())
        })
    }

    /// A predicted rating for each row of `pairs`. For an unknown item it is the user's mean.
    pub fn predict_pairs(&self, histories: &Histories, pairs: &Records) -> Result<Vec<f32>> {
        self.model.require_ratings()?;
        self.map_pairs(histories, pairs, |histories, items| {
            pollster::block_on(self.get_scorer().predict_ratings(histories, items))
        })
    }

    /// The rating that a user would give each of `items`, and the ids that are unknown. An unknown
    /// item gets the user's mean.
    pub fn predict(&self, history: &[Event], items: &[String]) -> Result<(Vec<f32>, Vec<String>)> {
        let mut history = self.resolve_history(history, &Query::default())?;
        let items = items
            .iter()
            .map(|id| self.resolve_id(id, &mut history.unknown))
            .collect();
        let ratings = pollster::block_on(
            self.get_scorer()
                .predict_ratings(&[history.get_history()], &[items]),
        )?;
        Ok((ratings, history.unknown))
    }

    /// The network's score for every item, without the fallback or any re-ranker. An item that the
    /// model does not know has minus infinity.
    pub fn score_catalog(&self, history: &[Event]) -> Result<Vec<f32>> {
        let history = self.resolve_history(history, &Query::default())?;
        let scorer = self.get_scorer();
        pollster::block_on(scorer.score_items(
            &[history.get_history()],
            &[self.model.items().collect()],
            &scorer.tables.offsets,
        ))
    }

    /// Groups the rows of `pairs` by user, computes blocks of users, and restores the order of rows.
    fn map_pairs<T: Clone + Default>(
        &self,
        histories: &Histories,
        pairs: &Records,
        compute_block: impl Fn(&[History], &[Vec<Option<Item>>]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mapping: Vec<_> = pairs
            .item_ids
            .iter()
            .map(|id| self.model.find_item(id))
            .collect();
        let get_item = |&row: &usize| mapping.get(pairs.items[row] as usize).copied().flatten();
        let get_history = |rows: &&[usize]| {
            let user = pairs.user_ids.get(pairs.users[rows[0]] as usize);
            user.map(|id| histories.get_history(id)).unwrap_or_default()
        };
        let mut order: Vec<_> = (0..pairs.users.len()).collect();
        order.sort_by_key(|&row| pairs.users[row]);
        let rows_by_user: Vec<_> = order
            .chunk_by(|&a, &b| pairs.users[a] == pairs.users[b])
            .collect();
        let mut results = vec![T::default(); order.len()];
        for block in rows_by_user.chunks(BLOCK_USERS) {
            let items: Vec<_> = block
                .iter()
                .map(|rows| rows.iter().map(get_item).collect())
                .collect();
            let block_histories: Vec<_> = block.iter().map(get_history).collect();
            for (&row, result) in block
                .iter()
                .copied()
                .flatten()
                .zip(compute_block(&block_histories, &items)?)
            {
                results[row] = result;
            }
        }
        Ok(results)
    }
}
