//! Scoring models, baselines and other systems' lists on held-out data.

mod compare;
mod metrics;
mod review;
mod targets;

pub use compare::{Comparison, EvaluatedModel, System, SystemScores, read_lists};
use metrics::compute_rmse;
pub use metrics::{Evaluation, Measure};
pub use review::{Review, SampleList, Slice};
pub use targets::SkippedTargets;
pub(crate) use targets::{TargetSpace, Targets, find_leak};

use crate::data::{EvaluationSet, Events, Feedback, Item, ItemStatistics, Matrix, Row};
use crate::recommend::{Scorer, ScoringTables};
use crate::report::Score;
use crate::{Error, Model, Result};

/// The depths of a [`Score`].
pub(crate) const SCORE_DEPTHS: [usize; 3] = [20, 50, 100];
/// The number of users whose ratings are predicted at once.
const BLOCK_USERS: usize = 4096;

fn report_no_targets() -> Error {
    Error::input("there is nothing to score: no target is of an item that the model knows")
        .with_hint("check the ids")
}

impl Evaluation {
    /// Recall and NDCG at [`SCORE_DEPTHS`].
    pub(crate) fn to_score(&self) -> Result<Score> {
        let measures = self.compute_measures();
        let get_value = |metric, k| {
            let measure = measures.iter().find(|it| (it.metric, it.k) == (metric, k));
            measure.map(|it| it.value).ok_or_else(report_no_targets)
        };
        Ok(Score::Ranking {
            recall_20: get_value("recall", 20)?,
            recall_50: get_value("recall", 50)?,
            ndcg_50: get_value("ndcg", 50)?,
            ndcg_100: get_value("ndcg", 100)?,
        })
    }
}

impl Scorer<'_> {
    /// Recall and NDCG or, for a ratings model, RMSE, without blocking on the device.
    pub(crate) async fn evaluate(self, set: &EvaluationSet) -> Result<Score> {
        if self.model.predicts_ratings() {
            return self.evaluate_ratings(&set.history, &set.target, Some).await;
        }
        self.evaluate_lists(set, &SCORE_DEPTHS).await?.to_score()
    }

    /// The RMSE on `target`, whose items `to_model_item` translates.
    async fn evaluate_ratings(
        self,
        history: &Events,
        target: &Matrix,
        to_model_item: impl Fn(Item) -> Option<Item>,
    ) -> Result<Score> {
        let mut predictions = Vec::new();
        for first in (0..target.user_count()).step_by(BLOCK_USERS) {
            let users = first..target.user_count().min(first + BLOCK_USERS);
            let histories: Vec<_> = users.clone().map(|user| history.history(user)).collect();
            let list_items = |user| {
                target
                    .row(user)
                    .items()
                    .iter()
                    .copied()
                    .map(&to_model_item)
                    .collect()
            };
            let items: Vec<_> = users.map(list_items).collect();
            predictions.extend(self.predict_ratings(&histories, &items).await?);
        }
        compute_rmse(predictions.into_iter(), target).ok_or_else(report_no_targets)
    }

    pub(crate) async fn evaluate_lists(
        self,
        set: &EvaluationSet,
        depths: &[usize],
    ) -> Result<Evaluation> {
        let mut evaluation = self.model.create_evaluation(depths)?;
        let mut targets = set.target.rows();
        for block in self.iter_blocks(&set.history, evaluation.max_depth()) {
            let excluded: Vec<_> = block
                .iter()
                .map(|&history| self.list_excluded_items(history, &[], None))
                .collect();
            let lists = self
                .rank(
                    &block,
                    &excluded,
                    &self.tables.offsets,
                    evaluation.max_depth(),
                )
                .await?;
            for (list, target) in lists.iter().zip(&mut targets) {
                evaluation.add_list(
                    list.iter().map(|&(item, _)| item),
                    &self.model.select_targets(target),
                );
            }
        }
        Ok(evaluation)
    }
}

/// The RMSE of each item's mean rating plus the user's offset.
fn evaluate_biases(
    statistics: &ItemStatistics,
    feedback: Feedback,
    history: &Events,
    target: &Matrix,
    to_model_item: impl Fn(Item) -> Option<Item>,
) -> Result<Score> {
    let mut predictions = Vec::new();
    for (history, target) in history.histories().zip(target.rows()) {
        let offset = statistics.compute_user_offset(history.pairs.iter());
        let predict = |&item: &Item| {
            let mean =
                to_model_item(item).map_or(statistics.mean, |item| statistics.item_mean(item));
            (mean + offset).clamp(feedback.lowest, feedback.highest)
        };
        predictions.extend(target.items().iter().map(predict));
    }
    compute_rmse(predictions.into_iter(), target).ok_or_else(report_no_targets)
}

impl Model {
    /// Recall and NDCG over the whole catalog or, for a ratings model, RMSE.
    pub fn evaluate(&self, set: &EvaluationSet) -> Result<Score> {
        pollster::block_on(self.evaluate_on_device(set))
    }

    /// [`Model::evaluate`] for a model that may be on a GPU.
    pub(crate) async fn evaluate_on_device(&self, set: &EvaluationSet) -> Result<Score> {
        let tables = ScoringTables::from_model(self).await?;
        Scorer {
            model: self,
            tables: &tables,
        }
        .evaluate(set)
        .await
    }

    /// The same score for the most popular items or, for ratings, for item and user offsets.
    pub fn evaluate_baseline(&self, set: &EvaluationSet) -> Result<Score> {
        if self.predicts_ratings() {
            return evaluate_biases(
                self.item_statistics(),
                self.feedback(),
                &set.history,
                &set.target,
                Some,
            );
        }
        let order = self.item_statistics().rank_by_popularity();
        let keeps_seen = self.config.recipe.keeps_seen();
        let mut evaluation = self.create_evaluation(&SCORE_DEPTHS)?;
        for (history, target) in set.history.histories().zip(set.target.rows()) {
            let list = order
                .iter()
                .copied()
                .filter(|&item| keeps_seen || !history.pairs.contains(item));
            evaluation.add_list(list, &self.select_targets(target));
        }
        evaluation.to_score()
    }

    /// Every ranking metric at each of `depths`, over the whole catalog less each user's history.
    pub fn measure(&self, set: &EvaluationSet, depths: &[usize]) -> Result<Vec<Measure>> {
        let measures = pollster::block_on(self.evaluate_lists(set, depths))?.compute_measures();
        (!measures.is_empty())
            .then_some(measures)
            .ok_or_else(report_no_targets)
    }

    pub(crate) async fn evaluate_lists(
        &self,
        set: &EvaluationSet,
        depths: &[usize],
    ) -> Result<Evaluation> {
        let tables = ScoringTables::from_model(self).await?;
        Scorer {
            model: self,
            tables: &tables,
        }
        .evaluate_lists(set, depths)
        .await
    }

    fn create_evaluation(&self, depths: &[usize]) -> Result<Evaluation> {
        Evaluation::new(
            depths,
            self.items()
                .map(|item| self.compute_user_fraction(item))
                .collect(),
        )
    }

    /// A user's targets: their likes, of the items that training users had.
    fn select_targets(&self, row: Row) -> Vec<Item> {
        let is_target = |&(item, value): &(Item, f32)| {
            self.feedback().is_like(value) && self.item_statistics().count(item) > 0
        };
        row.iter().filter(is_target).map(|(item, _)| item).collect()
    }
}
