//! A list for two users who will watch together.

use super::query::{Event, Query};
use super::ranking::select_top;
use super::recommender::Recommender;
use crate::Result;
use crate::data::Item;

/// An item of a list for two.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedRecommendation {
    /// The item.
    pub item: Item,
    /// For each user, the liked items that contribute most to its score.
    pub because: [Vec<Item>; 2],
}

impl Recommender {
    /// The best items that neither history has, by the sum of their scores in each user's own list.
    /// A logit is close to a log-probability, so that ranks by the probability that both like it.
    pub fn recommend_together(
        &self,
        histories: [&[Event]; 2],
        query: &Query,
    ) -> Result<Vec<SharedRecommendation>> {
        let selection = self.select_candidates(query)?;
        let resolved = [
            self.resolve_history(histories[0], query)?,
            self.resolve_history(histories[1], query)?,
        ];
        let requests = resolved.each_ref().map(|history| history.to_request(query));
        let is_new = |item: &Item| {
            requests.iter().all(|it| {
                !it.history.pairs.contains(*item) && it.excluded.binary_search(item).is_err()
            })
        };
        let items: Vec<_> = self
            .model
            .items()
            .filter(|item| selection.contains(*item) && is_new(item))
            .collect();
        let scores = self.score_items(&requests, &[items.clone(), items.clone()], &selection)?;
        let (first, second) = scores.split_at(items.len());
        let sums = first
            .iter()
            .zip(second)
            .map(|(first, second)| first + second);
        let top = select_top(items.into_iter().zip(sums).collect(), query.resolve_k());

        let listed: Vec<_> = top.iter().map(|&(item, _)| Some(item)).collect();
        let reasons = self
            .find_reasons(&requests[0], &listed)?
            .into_iter()
            .zip(self.find_reasons(&requests[1], &listed)?);
        let entries = top.into_iter().zip(reasons);
        Ok(entries
            .map(|((item, _), because)| SharedRecommendation {
                item,
                because: because.into(),
            })
            .collect())
    }
}
