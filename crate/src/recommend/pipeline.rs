//! The inference pipeline: resolve the history, select candidates, score, re-rank, explain.

use rayon::prelude::*;

use super::query::{Answer, Event, Query};
use super::ranking::{RankedList, Request, select_top};
use super::recommender::Recommender;
use super::resolve::{Histories, ListRequest, ResolvedHistory};
use super::selection::Selection;
use crate::data::Item;
use crate::{Diagnostic, Error, Result};

impl Recommender {
    /// A list for one history.
    pub fn recommend(&self, history: &[Event], query: &Query) -> Result<Answer> {
        let history = self.resolve_history(history, query)?;
        let selection = self.select_candidates(query)?;
        let list = self
            .run_pipeline(&[history.to_request(query)], &selection)?
            .remove(0);
        Ok(self.create_answer(&list, &history, &selection))
    }

    /// Scores, re-ranks and explains a list for each request.
    pub(super) fn run_pipeline(
        &self,
        requests: &[Request],
        selection: &Selection,
    ) -> Result<Vec<RankedList>> {
        let depth = requests
            .iter()
            .map(|it| selection.compute_depth(it.query))
            .max();
        let rankings = self.rank(requests, selection, depth.unwrap_or(0))?;
        let finish_list = |(request, ranking): (&Request, _)| {
            let rank_deeper = |depth| Ok(self.rank(&[*request], selection, depth)?.remove(0));
            let mut items = selection.apply_caps_and_paging(ranking, request.query, rank_deeper)?;
            self.add_reasons(request, &mut items)?;
            let source = self.get_scorer().find_source(request.history);
            Ok(RankedList { items, source })
        };
        requests.par_iter().zip(rankings).map(finish_list).collect()
    }

    /// The best `depth` items for each request. Most share one pass over the embedding matrix.
    /// Candidates and content affinity need a score for each item of their own.
    fn rank(
        &self,
        requests: &[Request],
        selection: &Selection,
        depth: usize,
    ) -> Result<Vec<Vec<(Item, f32)>>> {
        let scorer = self.get_scorer();
        let is_batched = |it: &&Request| selection.candidates.is_none() && !self.uses_affinity(it);
        let list_excluded = |it: &Request| {
            let keeps_seen = it.query.keep_seen;
            scorer.list_excluded_items(it.history, it.excluded, keeps_seen)
        };
        let (histories, excluded): (Vec<_>, Vec<_>) = requests
            .iter()
            .filter(is_batched)
            .map(|it| (it.history, list_excluded(it)))
            .unzip();
        let mut batched =
            pollster::block_on(scorer.rank(&histories, &excluded, &selection.offsets, depth))?
                .into_iter();
        let rankings: Vec<_> = requests
            .iter()
            .map(|it| is_batched(&it).then(|| batched.next()))
            .collect();

        let rank_alone = |request: &Request| {
            let (mut items, excluded) = match &selection.candidates {
                Some(candidates) => (candidates.clone(), request.excluded.to_vec()),
                None => (self.model.items().collect(), list_excluded(request)),
            };
            items.retain(|item| selection.contains(*item) && excluded.binary_search(item).is_err());
            let scores = self.score_items(&[*request], std::slice::from_ref(&items), selection)?;
            Ok(select_top(items.into_iter().zip(scores).collect(), depth))
        };
        let rankings = requests.par_iter().zip(rankings);
        rankings
            .map(|(request, ranking)| ranking.flatten().map_or_else(|| rank_alone(request), Ok))
            .collect()
    }

    /// The score of each request's `items`, as it is in that user's list.
    pub(super) fn score_items(
        &self,
        requests: &[Request],
        items: &[Vec<Item>],
        selection: &Selection,
    ) -> Result<Vec<f32>> {
        let histories: Vec<_> = requests.iter().map(|request| request.history).collect();
        let scorer = self.get_scorer();
        let mut scores = pollster::block_on(scorer.score_items_with_fallback(
            &histories,
            items,
            &selection.offsets,
        ))?;
        let mut remaining = &mut scores[..];
        for (request, items) in requests.iter().zip(items) {
            let scores = remaining.split_off_mut(..items.len()).unwrap_or_default();
            if self.uses_affinity(request) {
                let bonuses = self.compute_affinity_bonuses(request.history)?;
                for (score, item) in scores.iter_mut().zip(items) {
                    *score += bonuses[item.index()];
                }
            }
        }
        Ok(scores)
    }

    fn create_answer(
        &self,
        list: &RankedList,
        history: &ResolvedHistory,
        selection: &Selection,
    ) -> Answer {
        let mut seen = foldhash::HashSet::default();
        let unknown = history.unknown.iter().chain(&selection.unknown);
        Answer {
            items: self.describe_items(&list.items),
            unknown: unknown.filter(|id| seen.insert(*id)).cloned().collect(),
            source: list.source,
            warnings: [&history.warnings[..], &selection.warnings].concat(),
        }
    }

    /// A list for one user of `histories`, with `history` appended to their events. An unknown user
    /// has no events, and gets a warning.
    pub fn recommend_for_user(
        &self,
        histories: &Histories,
        user: &str,
        history: &[Event],
        query: &Query,
    ) -> Result<Answer> {
        self.recommend_batch(&[ListRequest {
            user: Some((histories, user)),
            history,
            query,
        }])
        .remove(0)
    }

    /// [`Recommender::recommend_batch`] for requests that bring their whole history.
    pub fn recommend_each(&self, requests: &[(&[Event], &Query)]) -> Vec<Result<Answer>> {
        let requests = requests.iter().map(|&(history, query)| ListRequest {
            user: None,
            history,
            query,
        });
        self.recommend_batch(&requests.collect::<Vec<_>>())
    }

    /// A list for each of several requests. Those with the same filters share one pass over the
    /// embedding matrix, which is most of what a request costs.
    pub fn recommend_batch(&self, requests: &[ListRequest]) -> Vec<Result<Answer>> {
        let mut answers = Vec::from_iter(requests.iter().map(|_| None));
        let mut groups: Vec<(Query, Vec<(usize, ResolvedHistory)>)> = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            let key = Selection::get_key(request.query);
            match (
                self.resolve_request(request),
                groups.iter_mut().find(|it| it.0 == key),
            ) {
                (Err(error), _) => answers[index] = Some(Err(error)),
                (Ok(history), Some((_, group))) => group.push((index, history)),
                (Ok(history), None) => groups.push((key, vec![(index, history)])),
            }
        }
        for (key, group) in groups {
            let members: Vec<_> = group
                .iter()
                .map(|(index, it)| it.to_request(requests[*index].query))
                .collect();
            let result = self
                .select_candidates(&key)
                .and_then(|selection| Ok((self.run_pipeline(&members, &selection)?, selection)));
            for (member, (index, history)) in group.iter().enumerate() {
                answers[*index] = Some(match &result {
                    Ok((lists, selection)) => {
                        Ok(self.create_answer(&lists[member], history, selection))
                    }
                    Err(error) => Err(error.clone()),
                });
            }
        }
        answers.into_iter().flatten().collect()
    }

    /// Passes each user's id and list to `consume`, in order, without holding all lists at once.
    /// Returns the warnings about `query`.
    pub fn recommend_all<E: From<Error>>(
        &self,
        histories: &Histories,
        query: &Query,
        mut consume: impl FnMut(&str, &RankedList) -> Result<(), E>,
    ) -> Result<Vec<Diagnostic>, E> {
        if query.candidates.is_some() {
            return Err(Error::setting(
                "candidates",
                "for many users must be pairs of a user and an item",
            )
            .into());
        }
        let selection = self.select_candidates(query)?;
        let excluded = self.resolve_ids(&query.exclude, &mut Vec::new());
        let mut users = histories.users.iter();
        for block in self
            .get_scorer()
            .iter_blocks(&histories.events, selection.compute_depth(query))
        {
            let create_request = |history| Request {
                history,
                excluded: &excluded,
                query,
            };
            let requests: Vec<_> = block.into_iter().map(create_request).collect();
            for (list, user) in self
                .run_pipeline(&requests, &selection)?
                .iter()
                .zip(&mut users)
            {
                consume(user, list)?;
            }
        }
        Ok(selection.warnings.clone())
    }
}
