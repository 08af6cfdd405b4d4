//! Which threads answer a request. Plain requests are batched, and expensive ones have a lane of their
//! own, so that they delay only each other.

use std::sync::Arc;

use super::batcher::Batcher;
use super::error::ApiError;
use super::lane::Lane;
use super::requests::{RecommendRequest, iter_rule_values};
use super::snapshot::{Snapshot, SnapshotCell};
use crate::recommend::{Answer, ListRequest};
use crate::{Query, Result};

/// With the limit on a body, this bounds memory.
pub const MAX_IN_FLIGHT: usize = 256;
const MAX_EXPENSIVE_IN_FLIGHT: usize = 64;
/// A batch is ranked to its greatest `k + offset`, so deeper requests are answered alone.
const MAX_BATCHED_DEPTH: usize = 200;
/// The most history entries times listed items for which reasons take only milliseconds.
const MAX_STANDARD_REASON_PAIRS: usize = 20_000;
/// Each value of a rule costs a pass over the item table, and a long value counts as several.
const MAX_STANDARD_RULE_PASSES: usize = 32;
const BYTES_PER_RULE_PASS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CostClass {
    Batched,
    Standard,
    Expensive,
}

fn classify_cost(query: &Query, history_length: usize) -> CostClass {
    /// Reasons re-encode the history about this many times, however short the list.
    const REASON_PASSES: usize = 50;
    let k = query.resolve_k();
    let rule_passes: usize = iter_rule_values(query)
        .map(|value| 1 + value.len() / BYTES_PER_RULE_PASS)
        .sum();
    let reason_pairs = if query.reasons > 0 {
        history_length * (k + REASON_PASSES)
    } else {
        0
    };
    if reason_pairs > MAX_STANDARD_REASON_PAIRS || rule_passes > MAX_STANDARD_RULE_PASSES {
        CostClass::Expensive
    } else if query.reasons > 0
        || query.candidates.is_some()
        || k + query.offset > MAX_BATCHED_DEPTH
    {
        CostClass::Standard
    } else {
        CostClass::Batched
    }
}

fn answer_batch(snapshot: &Snapshot, requests: &[RecommendRequest]) -> Vec<Result<Answer>> {
    let requests = requests.iter().map(|request| ListRequest {
        user: snapshot.histories.as_deref().zip(request.user.as_deref()),
        history: &request.history,
        query: &request.query,
    });
    snapshot
        .recommender
        .recommend_batch(&requests.collect::<Vec<_>>())
}

pub struct Scheduler {
    snapshots: Arc<SnapshotCell>,
    batcher: Batcher<RecommendRequest, Result<Answer>>,
    standard_lane: Lane,
    expensive_lane: Lane,
}

impl Scheduler {
    pub fn start(snapshots: Arc<SnapshotCell>) -> anyhow::Result<Self> {
        let core_count = rayon::current_num_threads();
        let batch_snapshots = snapshots.clone();
        let answer = move |requests: &[RecommendRequest]| {
            answer_batch(&batch_snapshots.get_snapshot(), requests)
        };
        Ok(Self {
            snapshots,
            batcher: Batcher::start(core_count.div_ceil(2), MAX_IN_FLIGHT, answer)?,
            standard_lane: Lane::start(core_count, MAX_IN_FLIGHT)?,
            expensive_lane: Lane::start(core_count.div_ceil(4), MAX_EXPENSIVE_IN_FLIGHT)?,
        })
    }

    pub async fn recommend(&self, request: RecommendRequest) -> Result<Answer, ApiError> {
        let cost = classify_cost(
            &request.query,
            self.count_stored_events(&request)? + request.history.len(),
        );
        if cost == CostClass::Batched {
            return Ok(self.batcher.submit(request).await??);
        }
        self.run_in_lane(cost, move |snapshot| {
            answer_batch(snapshot, &[request]).remove(0)
        })
        .await
    }

    fn count_stored_events(&self, request: &RecommendRequest) -> Result<usize, ApiError> {
        let Some(user) = &request.user else {
            return Ok(0);
        };
        match &self.snapshots.get_snapshot().histories {
            Some(histories) => Ok(histories.get_history(user).events.len()),
            None => Err(ApiError::invalid(
                "user: the server has no histories; start it with --history FILE, or send history",
            )),
        }
    }

    pub async fn find_similar(&self, id: String, query: Query) -> Result<Answer, ApiError> {
        self.run_in_lane(classify_cost(&query, 1), move |snapshot| {
            snapshot.recommender.similar(&id, &query)
        })
        .await
    }

    /// Runs a short job that cannot be batched.
    pub async fn run_job<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.run_in_lane(CostClass::Standard, job).await
    }

    async fn run_in_lane<T: Send + 'static>(
        &self,
        cost: CostClass,
        job: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let lane = if cost == CostClass::Expensive {
            &self.expensive_lane
        } else {
            &self.standard_lane
        };
        let snapshots = self.snapshots.clone();
        Ok(lane
            .submit(move || job(&snapshots.get_snapshot()))
            .await??)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_are_classified_by_cost() {
        for (query, history_length, expected) in [
            (json!({}), 10_000, CostClass::Batched),
            (
                json!({"where": ["price<=20"], "max_per": {"category": 2}, "offset": 10}),
                20,
                CostClass::Batched,
            ),
            (json!({"offset": 1000}), 20, CostClass::Standard),
            (json!({"candidates": [1, 2]}), 20, CostClass::Standard),
            (json!({"why": true}), 20, CostClass::Standard),
            (json!({"why": true}), 5000, CostClass::Expensive),
            (json!({"why": true, "k": 1000}), 20, CostClass::Expensive),
            (
                json!({"where": {"brand": vec!["Acme"; 100]}}),
                20,
                CostClass::Expensive,
            ),
        ] {
            let cost = classify_cost(
                &serde_json::from_value(query.clone()).unwrap(),
                history_length,
            );
            assert_eq!(cost, expected, "{query} with {history_length} events");
        }
    }
}
