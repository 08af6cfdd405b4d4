//! The checks that keep an update (`from`) from replacing its base model with a worse one.

use super::holdout::Holdout;
use super::partition::{Partition, TrainingData};
use crate::data::{Dataset, EvaluationSet, Events, Item, Matrix, NO_TIME, Protocol, Split};
use crate::evaluate::{Evaluation, SCORE_DEPTHS, find_leak};
use crate::io::Ids;
use crate::model::Trend;
use crate::report::Score;
use crate::text::{format_date, format_duration, format_thousands};
use crate::{Diagnostic, Error, Model, Result};

const DAY: u32 = 86_400;
/// The data must keep this fraction of the base model's events, in the period that they share.
const MIN_EVENT_FRACTION: f64 = 2.0 / 3.0;
/// It must keep the items that have this fraction of the base model's recent likes.
const MIN_ITEM_FRACTION: f64 = 0.75;
/// A new day with this many times the events of the busiest earlier one is a bulk import.
const MAX_DAY_FACTOR: usize = 4;
/// That comparison needs this many earlier days.
const MIN_EARLIER_DAYS: usize = 14;
/// An update is clearly worse if it loses this fraction of the base's NDCG and two standard errors.
const MAX_NDCG_LOSS: f64 = 0.1;
/// A ratings model is clearly worse if its RMSE grows by this fraction.
const MAX_RMSE_GROWTH: f64 = 0.05;
/// With fewer validation users, no difference is clear.
const MIN_COMPARED_USERS: usize = 20;

fn reject_update(reason: String) -> Error {
    Error::setting("from", format!("the update is rejected, since {reason}"))
        .with_hint("check the data, or pass `force` to accept it")
}

/// Rejects data that is a truncated or corrupt export of what `base` was trained on.
pub(super) fn check_data(base: &Model, items: &Ids, data: &TrainingData) -> Result<()> {
    let reason = find_time_fault(base, data)
        .or_else(|| find_lost_items(base, items, &data.timed_events))
        .or_else(|| find_lost_events(base, data));
    reason.map_or(Ok(()), |reason| Err(reject_update(reason)))
}

fn find_time_fault(base: &Model, data: &TrainingData) -> Option<String> {
    let base_end = base.report.last_time?;
    let Some((_, end)) = data.time_range else {
        return Some("the base model's data had times, and this data has none".into());
    };
    if end.saturating_add(DAY) < base_end {
        return Some(format!(
            "the data ends on {}, and the base model's on {}",
            format_date(end),
            format_date(base_end)
        ));
    }
    let mut day_counts = vec![0; (end / DAY) as usize + 1];
    for &time in data
        .timed_events
        .times()
        .iter()
        .filter(|&&time| time != NO_TIME && time <= end)
    {
        day_counts[(time / DAY) as usize] += 1;
    }
    let (earlier, later) = day_counts.split_at_checked((base_end / DAY) as usize)?;
    let earlier_max = *earlier.iter().max()?;
    let (later_max, day) = later.iter().copied().zip(base_end / DAY..).max()?;
    let is_import = earlier.iter().filter(|&&count| count > 0).count() >= MIN_EARLIER_DAYS
        && later_max > MAX_DAY_FACTOR * earlier_max;
    is_import.then(|| {
        let [count, earlier_count] = [later_max, earlier_max].map(format_thousands);
        format!("{} has {count} events, like a bulk import, and no earlier day has over {earlier_count}", format_date(day * DAY))
    })
}

/// Items count by their recent likes, since a rolling window drops those that no longer sell.
fn find_lost_items(base: &Model, items: &Ids, events: &Events) -> Option<String> {
    let counts = events.pairs().count_users_by_item();
    let get_weight = |item: Item| match &base.trend {
        Some(trend) => f64::from(trend.recent.get(item.index()).copied().unwrap_or(0.0)),
        None => f64::from(base.item_statistics().count(item)),
    };
    let is_kept = |item: &Item| {
        items
            .position(base.get_id(*item))
            .is_some_and(|index| counts[index] > 0)
    };
    let fraction = base.items().filter(is_kept).map(get_weight).sum::<f64>()
        / base.items().map(get_weight).sum::<f64>();
    (fraction < MIN_ITEM_FRACTION).then(|| {
        format!(
            "the data lacks the items of {:.0}% of the base model's likes",
            100.0 * (1.0 - fraction)
        )
    })
}

/// Events are compared in the base model's last days or, without a trend, in the shared period.
fn find_lost_events(base: &Model, data: &TrainingData) -> Option<String> {
    let sum_recent = |trend: &Trend| trend.recent.iter().map(|&it| f64::from(it)).sum::<f64>();
    let fraction = match &base.trend {
        Some(trend) => {
            sum_recent(&Trend::from_events(&data.timed_events, trend.clock, None))
                / sum_recent(trend)
        }
        None => {
            let base_range = base.report.first_time.zip(base.report.last_time);
            let shared_fraction = base_range.zip(data.time_range).map_or(
                1.0,
                |((base_start, base_end), (start, _))| {
                    (f64::from(base_end.saturating_sub(start))
                        / f64::from((base_end - base_start).max(1)))
                    .min(1.0)
                },
            );
            data.events.pairs().nonzero_count() as f64
                / (shared_fraction * base.report.interactions as f64)
        }
    };
    (fraction < MIN_EVENT_FRACTION).then(|| {
        format!(
            "the data has only {:.0}% of the base model's events",
            100.0 * fraction
        )
    })
}

/// The partition of an update, whose validation data neither it nor `base` has learned from.
pub(super) fn partition_update(
    base: &Model,
    dataset: &Dataset,
    data: &mut TrainingData,
    mut permanent: Partition,
    holdout: Holdout,
) -> Result<Partition> {
    let base_end = base.report.last_time;
    let leak = match (holdout, &permanent.given) {
        (Holdout::Temporary(_), _) => {
            return Err(Error::setting(
                "split",
                "cannot be used, since the base model has seen this data",
            )
            .with_hint("remove it, or pass `before`"));
        }
        (Holdout::Auto, _) => {
            let partition = split_after_base(base, data);
            if partition.is_none() {
                let note = "The update is not validated, since no returning user has an event that is later than the base model";
                data.diagnostics.push(Diagnostic::note(note));
            }
            return Ok(partition.unwrap_or(permanent));
        }
        (Holdout::Given { target, .. }, Some(targets)) => {
            find_leak(base, target, targets, &dataset.items)
        }
        (Holdout::Permanent(Protocol::Date { before }), _)
            if base_end.is_some_and(|end| end < before) =>
        {
            None
        }
        _ => permanent
            .task
            .validation
            .as_ref()
            .map(|_| "may have learned from the held-out data".into()),
    };
    if let Some(leak) = leak {
        data.diagnostics.push(Diagnostic::warning(format!(
            "no score is reported, since the base model {leak}"
        )));
        (
            permanent.task.validation,
            permanent.task.test,
            permanent.description,
        ) = (None, None, None);
    }
    Ok(permanent)
}

/// Holds out the last days that come after the base model's data.
fn split_after_base(base: &Model, data: &TrainingData) -> Option<Partition> {
    let (_, end) = data.time_range?;
    let window_start = base
        .trend
        .as_ref()
        .map_or(0, |trend| end.saturating_sub(trend.clock.window));
    let before = window_start.max(base.report.last_time?.checked_add(1)?);
    let mut split = Split::new(&data.timed_events, Protocol::Date { before }, data.options).ok()?;
    split.merge_test_into_validation();
    let description = format!(
        "the last {}",
        format_duration((end + 1).saturating_sub(before))
    );
    Some(Partition::from_task(split.build_task(), Some(description)))
}

/// The base model's result on an update's validation data.
#[derive(Clone, Debug)]
pub(in crate::train) struct BaseResult {
    pub(in crate::train) score: Score,
    /// The metrics of each user, for a model that ranks.
    evaluation: Option<Evaluation>,
}

/// Restricts `set` to the items that `base` was trained on, so that both models have the same
/// targets, and scores `base` on it. It is `None` if no target is left.
pub(super) fn evaluate_base(
    base: &Model,
    items: &Ids,
    set: &EvaluationSet,
) -> Result<Option<(EvaluationSet, BaseResult)>> {
    let mapping: Vec<_> = items
        .iter()
        .map(|id| {
            base.find_item(id)
                .filter(|&it| base.item_statistics().count(it) > 0)
        })
        .collect();
    let mapping = &mapping;
    let shared_rows = set.target.rows().map(|row| {
        row.iter()
            .filter(move |(item, _)| mapping[item.index()].is_some())
    });
    let shared = EvaluationSet {
        history: set.history.clone(),
        target: Matrix::from_rows(items.len(), shared_rows),
    };
    if shared.target.nonzero_count() == 0 {
        return Ok(None);
    }
    let item_count = base.items().len();
    let log = &set.history.log;
    let translated_rows = shared.target.rows().map(|row| {
        row.iter()
            .filter_map(move |(item, value)| Some((mapping[item.index()]?, value)))
    });
    let translated = EvaluationSet {
        history: set
            .history
            .translate(item_count, set.history.values, |event| {
                Some((mapping[log.items[event].index()]?, log.values[event]))
            }),
        target: Matrix::from_rows(item_count, translated_rows),
    };
    let result = if base.predicts_ratings() {
        BaseResult {
            score: base.evaluate(&translated)?,
            evaluation: None,
        }
    } else {
        let evaluation = pollster::block_on(base.evaluate_lists(&translated, &SCORE_DEPTHS))?;
        BaseResult {
            score: evaluation.to_score()?,
            evaluation: Some(evaluation),
        }
    };
    Ok(Some((shared, result)))
}

impl BaseResult {
    /// Scores the `update` on `set`, and rejects it if it is clearly worse, unless it `is_forced`.
    pub(in crate::train) async fn compare(
        &self,
        update: &Model,
        set: &EvaluationSet,
        is_forced: bool,
    ) -> Result<Score> {
        let (metric, base_value) = self.score.primary_metric();
        let (score, is_worse) = match &self.evaluation {
            Some(base) => {
                let evaluation = update.evaluate_lists(set, &SCORE_DEPTHS).await?;
                let loss = base
                    .subtract(&evaluation)
                    .into_iter()
                    .rfind(|it| it.metric == "ndcg");
                let is_clear =
                    |value: f64, error: f64| value > (MAX_NDCG_LOSS * base_value).max(2.0 * error);
                let is_worse = loss.is_some_and(|loss| {
                    loss.error.is_some_and(|error| is_clear(loss.value, error))
                });
                (evaluation.to_score()?, is_worse)
            }
            None => {
                let score = update.evaluate_on_device(set).await?;
                (
                    score,
                    score.primary_metric().1 > (1.0 + MAX_RMSE_GROWTH) * base_value,
                )
            }
        };
        if is_worse && !is_forced && set.target.user_count() >= MIN_COMPARED_USERS {
            let (_, value) = score.primary_metric();
            return Err(reject_update(format!(
                "its {metric} is {value:.4} on events that neither model has seen, and the base model's is {base_value:.4}"
            )));
        }
        Ok(score)
    }
}
