//! What a [`Recipe`] means: which of its parts apply, and whether they are consistent.

use super::choices::{Activation, Input, Loss, LossChoice, RankingLoss, Schedule};
use super::settings::{Architecture, Ease, POSITIVE, Ranking, Recipe, Training};
use crate::{Error, Result};

/// The parts of a recipe that a network is trained by.
#[derive(Clone, Copy, Debug)]
pub struct Autoencoder<'a> {
    /// The layers.
    pub network: &'a Architecture,
    /// How they are trained.
    pub training: &'a Training,
    /// What training minimizes.
    pub loss: Loss,
}

impl Recipe {
    /// Whether there is an autoencoder, and not only an EASE matrix.
    pub fn has_network(&self) -> bool {
        !self.network.hidden.is_empty()
    }

    /// The autoencoder, unless the recipe is EASE alone.
    pub fn autoencoder(&self) -> Option<Autoencoder<'_>> {
        let loss = match self.ranking_loss() {
            Some(loss) => Loss::Ranking(loss),
            None if self.ratings.output_activation => Loss::Masked(self.network.activation),
            None => Loss::Masked(Activation::None),
        };
        self.has_network().then_some(Autoencoder {
            network: &self.network,
            training: &self.training,
            loss,
        })
    }

    /// How the autoencoder is trained, if there is one.
    pub fn training(&self) -> Option<&Training> {
        self.has_network().then_some(&self.training)
    }

    /// The loss of a network that ranks.
    pub fn ranking_loss(&self) -> Option<RankingLoss> {
        match self.network.loss {
            _ if !self.has_network() => None,
            LossChoice::Masked => None,
            LossChoice::Ranking(RankingLoss::Squared { .. }) => Some(RankingLoss::Squared {
                confidence: self.ranking.confidence,
            }),
            LossChoice::Ranking(loss) => Some(loss),
        }
    }

    /// The settings of a network that ranks.
    pub fn ranking(&self) -> Option<&Ranking> {
        self.ranking_loss().map(|_| &self.ranking)
    }

    /// The EASE matrix, alone or beside a network.
    pub fn ease(&self) -> Option<&Ease> {
        let has_ease = !self.has_network() || self.ranking().is_some() && self.ease.weight > 0.0;
        has_ease.then_some(&self.ease)
    }

    /// Whether the model predicts ratings, and so learns from all of them and not only from likes.
    pub fn predicts_ratings(&self) -> bool {
        self.has_network() && self.network.loss == LossChoice::Masked
    }

    /// Whether a step scores only the sampled items, and not the whole catalog.
    pub fn uses_sampling(&self) -> bool {
        self.ranking().is_some_and(|ranking| ranking.sampling)
    }

    /// Whether the times of events are used, where the data has them.
    pub fn uses_time(&self) -> bool {
        self.ranking().is_some_and(|ranking| !ranking.ignore_time)
    }

    /// Whether each step is followed by one on the network's own dense output.
    pub fn uses_refeeding(&self) -> bool {
        self.ratings.refeed
    }

    /// Whether an item of a user's history may be recommended again.
    pub fn keeps_seen(&self) -> bool {
        self.ranking.keep_seen
    }

    /// Whether crawlers and one-time visitors are excluded.
    pub fn skips_outliers(&self) -> bool {
        self.ranking.skip_outliers
    }

    /// The number of users whose items are sampled together, if the network samples.
    pub fn sampling_group_size(&self) -> Option<usize> {
        let size = self.ranking.group.max(self.training.batch);
        self.uses_sampling().then_some(size)
    }

    /// Changes the learning rate.
    pub fn set_rate(&mut self, rate: f32) -> Result<()> {
        if !self.has_network() {
            return Err(Error::setting("rate", "needs a network"));
        }
        self.training.rate = POSITIVE.parse("rate", &rate.to_string())?;
        Ok(())
    }

    /// The first setting that a warm start cannot change, because the weights of a model with
    /// this recipe would mean something else under `other`.
    pub fn find_incompatible_setting(&self, other: &Self) -> Option<&'static str> {
        let [own, new] = [&self.network, &other.network];
        let differences = [
            ("hidden", own.hidden != new.hidden),
            ("activation", own.activation != new.activation),
            ("tied", own.tied != new.tied),
            ("skip", own.residual != new.residual),
            ("input", own.input != new.input),
            ("loss", own.loss != new.loss),
            ("keep-seen", self.keeps_seen() != other.keeps_seen()),
            ("ignore-time", self.uses_time() != other.uses_time()),
        ];
        let mut differences = differences.into_iter();
        differences.find_map(|(name, differs)| differs.then_some(name))
    }

    /// Rejects settings that conflict with each other.
    pub(super) fn validate(&self) -> Result<()> {
        let has_residual_input = self.network.input == Input::Residual;
        let group = self.ranking.group;
        let error = if !self.has_network() && self.ease.weight == 0.0 {
            Error::setting("shallow", "must be above 0 in a model without a network")
        } else if group > 0 && group < self.training.batch {
            Error::setting("group", "must be 0, or at least the batch size")
        } else if has_residual_input && !self.predicts_ratings() {
            Error::setting("input", "residual input needs ratings").with_hint("pass `loss=masked`")
        } else if has_residual_input && self.network.tied {
            Error::setting("tied", "residual input has two embeddings for each item")
                .with_hint("pass `input=raw` to tie")
        } else if self.uses_refeeding() && self.network.input != Input::Raw {
            Error::setting("refeed", "needs raw input").with_hint("pass `input=raw`")
        } else {
            return Ok(());
        };
        Err(error)
    }
}

impl Training {
    /// The learning rate at `step`, counted from 0, of a run of `step_count` steps.
    pub fn compute_rate(&self, step: usize, step_count: usize) -> f32 {
        let is_past = |tenths: u128| step as u128 * 10 >= step_count as u128 * tenths;
        let decay_factor = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => 1.0 - step as f32 / step_count.max(1) as f32,
            Schedule::Step if is_past(8) => 0.01,
            Schedule::Step if is_past(6) => 0.1,
            Schedule::Step => 1.0,
        };
        let warmup_steps = (self.warmup * step_count as f32).max(1.0);
        let warmup_factor = (step as f32 + 1.0) / warmup_steps;
        self.rate * decay_factor * warmup_factor.min(1.0)
    }
}

impl Architecture {
    /// The rows of the encoder's embedding matrix: one for each item, or two under residual input.
    pub fn count_input_rows(&self, item_count: usize) -> usize {
        match self.input {
            Input::Residual => 2 * item_count,
            Input::Unit | Input::Raw => item_count,
        }
    }
}
