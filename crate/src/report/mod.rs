//! Scores, and the record of a training run. These are plain data, so the page can show them.

pub mod chart;
pub mod html;

use serde::{Deserialize, Serialize};

/// How well a model did on held-out data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Score {
    /// Of its lists, as means over users. Recall divides by the lesser of K and the user's targets.
    Ranking {
        /// The fraction of hidden likes in the top 20.
        #[serde(rename = "recall@20")]
        recall_20: f64,
        /// The fraction of hidden likes in the top 50.
        #[serde(rename = "recall@50")]
        recall_50: f64,
        /// Normalised discounted cumulative gain of the top 50.
        #[serde(rename = "ndcg@50")]
        ndcg_50: f64,
        /// Normalised discounted cumulative gain of the top 100.
        #[serde(rename = "ndcg@100")]
        ndcg_100: f64,
    },
    /// Of its predicted ratings.
    Ratings {
        /// Root mean squared error, pooled over ratings.
        rmse: f64,
    },
}

impl Score {
    /// Each metric with its name. The last is the one that training follows.
    pub fn list_metrics(&self) -> Vec<(&'static str, f64)> {
        match *self {
            Self::Ranking {
                recall_20,
                recall_50,
                ndcg_100,
                ..
            } => {
                vec![
                    ("Recall@20", recall_20),
                    ("Recall@50", recall_50),
                    ("NDCG@100", ndcg_100),
                ]
            }
            Self::Ratings { rmse } => vec![("RMSE", rmse)],
        }
    }

    /// NDCG@100 or RMSE.
    pub fn primary_metric(&self) -> (&'static str, f64) {
        self.list_metrics().pop().expect("a score has figures")
    }

    /// Whether this is the better score.
    pub fn is_better_than(&self, other: &Self) -> bool {
        let this = self.primary_metric().1;
        let that = other.primary_metric().1;
        if matches!(self, Self::Ratings { .. }) {
            this < that
        } else {
            this > that
        }
    }

    /// What to call the baseline that goes with this kind of score.
    pub fn baseline_name(&self) -> &'static str {
        if matches!(self, Self::Ratings { .. }) {
            "biases"
        } else {
            "popularity"
        }
    }
}

/// The state of a run at the end of an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Counted from 1.
    pub epoch: usize,
    /// Seconds of work so far.
    pub seconds: f64,
    /// The mean loss of its steps.
    pub loss: f64,
    /// The score on the validation data, if there is any.
    pub validation: Option<Score>,
}

impl Epoch {
    /// NDCG@100 or RMSE on the validation data.
    pub fn quality(&self) -> Option<f64> {
        Some(self.validation?.primary_metric().1)
    }
}

impl Report {
    /// A curve through the `point` of each epoch that has one.
    pub fn create_series(
        &self,
        class: &str,
        point: impl Fn(&Epoch) -> Option<(f64, f64)>,
    ) -> chart::Series {
        chart::Series {
            class: class.to_owned(),
            points: self.epochs.iter().filter_map(point).collect(),
        }
    }

    /// The baseline's score and name, as a level in a chart of quality.
    pub fn get_baseline_level(&self) -> Option<(f64, String)> {
        self.baseline
            .map(|score| (score.primary_metric().1, score.baseline_name().to_owned()))
    }
}

/// The record of a training run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Where it ran: `cpu`, `gpu`, `ndarray` or `cuda`.
    pub device: String,
    /// Training users.
    pub users: usize,
    /// Items in the catalog.
    pub items: usize,
    /// Distinct pairs trained on.
    pub interactions: usize,
    /// Steps taken.
    pub steps: usize,
    /// From the training matrix to the final weights, validation included.
    pub train_seconds: f64,
    /// With building the batch; without validation and the first five steps.
    pub ms_per_step: f64,
    /// Sampled items in a step, on average.
    pub mean_columns: f64,
    /// The epoch whose weights the model has.
    pub kept_epoch: usize,
    /// The model's score on the validation data.
    pub validation: Option<Score>,
    /// The score there of popularity or, for ratings, of item and user offsets.
    pub baseline: Option<Score>,
    /// The learning curves.
    pub epochs: Vec<Epoch>,
    /// What the validation data was, in words.
    pub validated_on: Option<String>,
    /// How many of the steps came after validation, to learn from the data that was held out for it.
    pub finishing_steps: usize,
    /// Whether the model learned from the validation data after it was scored on it.
    pub learns_from_validation: bool,
    /// For an update, the base model's score on the validation data.
    pub base_validation: Option<Score>,
    /// How the steps ran: `eager`, one operation at a time, or `fused`, as a recorded GPU graph.
    pub step_executor: Option<String>,
    /// Why they were not fused.
    pub eager_reason: Option<String>,
    /// The time of the earliest training events, in seconds since 1970.
    pub first_time: Option<u32>,
    /// The time of the latest training event, in seconds since 1970.
    pub last_time: Option<u32>,
}
