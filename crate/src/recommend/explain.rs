//! The last stage: the liked items without which an item's score would fall most.

use foldhash::HashSet;

use super::query::{Event, Query};
use super::ranking::{RankedItem, Request};
use super::recommender::Recommender;
use crate::Result;
use crate::data::{Events, Item, NO_TIME};

/// Each candidate reason costs a pass over the whole history, so a long one is reduced to this many.
const MAX_CANDIDATES: usize = 48;

impl Recommender {
    /// For each of `items`, the ids of at most `reason_count` liked items without which its score
    /// would fall, the most important first.
    pub fn explain(
        &self,
        history: &[Event],
        items: &[String],
        reason_count: usize,
    ) -> Result<Vec<Vec<String>>> {
        let query = Query {
            reasons: reason_count,
            ..Query::default()
        };
        let history = self.resolve_history(history, &query)?;
        let items: Vec<_> = items.iter().map(|id| self.model.find_item(id)).collect();
        let get_ids = |liked: Vec<Item>| {
            liked
                .into_iter()
                .map(|it| self.model.get_id(it).to_owned())
                .collect()
        };
        Ok(self
            .find_reasons(&history.to_request(&query), &items)?
            .into_iter()
            .map(get_ids)
            .collect())
    }

    pub(super) fn add_reasons(&self, request: &Request, list: &mut [RankedItem]) -> Result<()> {
        if request.query.reasons > 0 {
            let items: Vec<_> = list.iter().map(|entry| Some(entry.item)).collect();
            for (entry, reasons) in list.iter_mut().zip(self.find_reasons(request, &items)?) {
                entry.because = Some(reasons);
            }
        }
        Ok(())
    }

    /// A cold-start item gets no reasons, since no user has liked it together with anything.
    pub(super) fn find_reasons(
        &self,
        request: &Request,
        items: &[Option<Item>],
    ) -> Result<Vec<Vec<Item>>> {
        let model = &self.model;
        let history = request.history;
        let is_reason =
            |&(item, value): &(Item, f32)| model.feedback().is_like(value) && model.is_known(item);
        let mut liked: Vec<_> = history
            .pairs
            .iter()
            .filter(is_reason)
            .map(|(item, _)| item)
            .collect();
        let keep_explainable = |item: &Option<Item>| {
            item.filter(|&it| model.is_listable(it) && !model.is_cold_start(it))
        };
        let explainable: Vec<_> = items.iter().filter_map(keep_explainable).collect();
        if liked.is_empty() || explainable.is_empty() || request.query.reasons == 0 {
            return Ok(vec![Vec::new(); items.len()]);
        }
        if liked.len() > MAX_CANDIDATES {
            liked = self.select_candidate_reasons(&liked, &explainable)?;
        }
        // The history without each like in turn, and last the whole history.
        let omissions = || liked.iter().copied().map(Some).chain([None]);
        let omit_item = |omitted: Option<Item>| {
            history
                .iter()
                .filter(move |&(item, ..)| Some(item) != omitted)
        };
        let mut scores = self.score_under_each_history(omissions().map(omit_item), &explainable)?;
        if self.uses_affinity(request) {
            // The boost of a genre quota is due to no single like, so it is left out.
            for (variant, omitted) in omissions().enumerate() {
                let affinity = self.compute_affinity(
                    history
                        .pairs
                        .iter()
                        .filter(|&(item, _)| Some(item) != omitted),
                );
                for (scores, &item) in scores.iter_mut().zip(&explainable) {
                    scores[variant] += affinity.compute_bonus(item);
                }
            }
        }
        let select_reasons = |scores: Vec<f32>| {
            let full_score = scores[liked.len()];
            let losses: Vec<_> = scores[..liked.len()]
                .iter()
                .map(|score| full_score - score)
                .collect();
            let contributing = argsort_descending(&losses)
                .into_iter()
                .filter(|&index| losses[index] > 0.0);
            contributing
                .take(request.query.reasons)
                .map(|index| liked[index])
                .collect()
        };
        let mut reasons = scores.into_iter().map(select_reasons);
        Ok(items
            .iter()
            .map(|item| {
                keep_explainable(item)
                    .and_then(|_| reasons.next())
                    .unwrap_or_default()
            })
            .collect())
    }

    /// For each item in turn, the likes that would give it the highest score on their own.
    fn select_candidate_reasons(&self, liked: &[Item], items: &[Item]) -> Result<Vec<Item>> {
        let single_likes = liked
            .iter()
            .map(|&item| [(item, self.model.feedback().like_value(), NO_TIME)]);
        let scores = self.score_under_each_history(single_likes, items)?;
        let orders: Vec<_> = scores
            .iter()
            .map(|scores| argsort_descending(scores))
            .collect();
        let interleaved =
            (0..liked.len()).flat_map(|rank| orders.iter().map(move |order| order[rank]));
        let mut selected = HashSet::default();
        let distinct = interleaved.filter(|&index| selected.insert(index));
        Ok(distinct
            .take(MAX_CANDIDATES)
            .map(|index| liked[index])
            .collect())
    }

    /// For each of `items`, its score under each history.
    fn score_under_each_history(
        &self,
        histories: impl Iterator<Item = impl IntoIterator<Item = (Item, f32, u32)>>,
        items: &[Item],
    ) -> Result<Vec<Vec<f32>>> {
        let events = Events::from_histories(
            self.model.items().len(),
            self.model.feedback().values,
            histories,
        );
        let scorer = self.get_scorer();
        let mut scores_by_item = vec![Vec::new(); items.len()];
        for block in scorer.iter_blocks(&events, items.len()) {
            let block_items = vec![items.to_vec(); block.len()];
            let scores = pollster::block_on(scorer.score_items(
                &block,
                &block_items,
                &scorer.tables.offsets,
            ))?;
            for (index, score) in scores.into_iter().enumerate() {
                scores_by_item[index % items.len()].push(score);
            }
        }
        Ok(scores_by_item)
    }
}

/// The indices of `values`, from the highest value down.
fn argsort_descending(values: &[f32]) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}
