//! The stages of a run. Most runs train from scratch, and then fine-tune on what was held out for
//! validation.

use crate::config::{Config, DataStatistics, Schedule, Training};
use crate::data::{Events, has_many_visitors};
use crate::random::{RandomStream, shuffle};

/// Fine-tuning sees at most this fraction of the histories that training from scratch does.
const FINE_TUNING_FRACTION: f64 = 0.2;

/// How a stage continues from the current weights.
#[derive(Clone, Copy, Debug)]
pub(super) struct FineTuning {
    /// Its peak learning rate, as a fraction of the recipe's.
    rate_fraction: f32,
    max_epochs: usize,
}

impl FineTuning {
    /// For the users of the last days, whom the model should favor, and for new items, whose
    /// embeddings start at zero.
    pub(super) const STRONG: Self = Self {
        rate_fraction: 0.35,
        max_epochs: 6,
    };
    /// For users who are like any others, and should change the model no more than others did.
    pub(super) const GENTLE: Self = Self {
        rate_fraction: 0.15,
        max_epochs: 3,
    };
}

#[derive(Clone, Debug)]
pub(super) struct Stage {
    /// All that the model has learned from by the end of this stage.
    pub(super) known: Events,
    /// The users that its batches are made of.
    pub(super) batched: Events,
    /// `None` for training from scratch.
    fine_tuning: Option<FineTuning>,
}

/// The users of `known` who have at least `min_length` items.
fn select_users(known: &Events, min_length: usize) -> Vec<usize> {
    (0..known.user_count())
        .filter(|&user| known.pairs().row(user).len() >= min_length)
        .collect()
}

impl Stage {
    /// Training on `known` from the initial weights.
    pub(super) fn from_scratch(known: &Events, config: &Config) -> Self {
        let skips_visitors = config.recipe.skips_outliers() && has_many_visitors(known.pairs());
        let users = select_users(known, if skips_visitors { 2 } else { 1 });
        let mut batched = known.without_times();
        if users.len() < known.user_count() {
            batched = batched.select(users.into_iter(), |_| true);
        }
        Self {
            known: known.clone(),
            batched,
            fine_tuning: None,
        }
    }

    /// Fine-tuning on the users who pass `is_selected`. Given their number, `count_replayed` returns
    /// how many others to add at random, so that the model does not forget the rest.
    pub(super) fn fine_tune(
        fine_tuning: FineTuning,
        known: &Events,
        config: &Config,
        is_selected: impl Fn(usize) -> bool,
        count_replayed: impl Fn(usize) -> usize,
    ) -> Option<Self> {
        // An id with a single like costs nothing to create, and the last steps have the most effect.
        let min_length = if config.recipe.skips_outliers() { 2 } else { 1 };
        let (mut users, mut others): (Vec<_>, Vec<_>) = select_users(known, min_length)
            .into_iter()
            .partition(|&user| is_selected(user));
        shuffle(
            &mut others,
            &mut RandomStream::Replay.create_rng(config.seed, 0),
        );
        others.truncate(count_replayed(users.len()));
        users.extend(others);
        let batched = known.without_times().select(users.into_iter(), |_| true);
        (batched.user_count() > 0).then(|| Self {
            known: known.clone(),
            batched,
            fine_tuning: Some(fine_tuning),
        })
    }

    pub(super) fn is_fine_tuning(&self) -> bool {
        self.fine_tuning.is_some()
    }

    pub(super) fn compute_statistics(&self, is_timed: bool) -> DataStatistics {
        DataStatistics {
            is_timed,
            ..DataStatistics::from_matrix(self.batched.pairs())
        }
    }

    /// How this stage is trained, in a run whose recipe has `training`.
    pub(super) fn adapt_training(&self, training: &Training) -> Training {
        let Some(fine_tuning) = self.fine_tuning else {
            return training.clone();
        };
        let history_count =
            FINE_TUNING_FRACTION * training.epochs as f64 * self.known.user_count() as f64;
        let epochs = (history_count / self.batched.user_count() as f64).round() as usize;
        Training {
            epochs: epochs.clamp(1, fine_tuning.max_epochs),
            rate: fine_tuning.rate_fraction * training.rate,
            schedule: Schedule::Linear,
            warmup: 0.05,
            ..training.clone()
        }
    }

    /// The number of its steps. A closed form is solved in one.
    pub(super) fn count_steps(&self, training: Option<&Training>) -> usize {
        training.map_or(1, |training| {
            let steps_per_epoch = self.batched.user_count().div_ceil(training.batch);
            self.adapt_training(training)
                .epochs
                .saturating_mul(steps_per_epoch)
        })
    }
}
