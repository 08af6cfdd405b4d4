//! The settings whose values are enumerations.

use std::str::FromStr;

use strum::{Display, EnumString, VariantNames};

/// A complete recipe. Any of its settings can be overridden.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Preset {
    /// Ranking, with settings that follow the size of the data.
    #[default]
    Fast,
    /// Ranking, exactly as in Moussawi 2018.
    Paper,
    /// Ranking, as accurate as a few minutes of training allow.
    Best,
    /// Ranking by an item-to-item matrix that is solved in closed form (Steck 2019).
    Ease,
    /// Rating prediction, with settings that follow the size of the data.
    Ratings,
    /// Rating prediction, exactly as in Alhadlaq and Kunna 2018.
    RatingsPaper,
}

/// The function applied after a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Activation {
    /// The hyperbolic tangent.
    Tanh,
    /// The scaled exponential linear unit.
    Selu,
    /// `max(x, 0)`.
    Relu,
    /// `x` above zero, `exp(x) - 1` below.
    Elu,
    /// `x` above zero, `0.01 x` below.
    LeakyRelu,
    /// `x`.
    None,
}

/// What a ranking model minimizes. Each one's formula is in `model/loss.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum RankingLoss {
    /// Binary cross-entropy for each user and sampled item.
    Logistic,
    /// A user's likes are draws from a softmax over the sampled items.
    Multinomial,
    /// Squared error, with more weight on likes.
    Squared {
        /// The extra weight.
        confidence: f32,
    },
}

impl RankingLoss {
    /// Whether it makes a logit a log-probability, and not a probability.
    pub fn is_logarithmic(self) -> bool {
        matches!(self, Self::Logistic | Self::Multinomial)
    }
}

/// The value of the setting `loss`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossChoice {
    /// A loss that ranks.
    Ranking(RankingLoss),
    /// The squared error over rated entries, which predicts ratings.
    Masked,
}

impl LossChoice {
    const MASKED_NAME: &str = "masked";

    pub(super) fn list_variants() -> Vec<&'static str> {
        [RankingLoss::VARIANTS, &[Self::MASKED_NAME]].concat()
    }
}

impl FromStr for LossChoice {
    type Err = strum::ParseError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name == Self::MASKED_NAME {
            return Ok(Self::Masked);
        }
        name.parse().map(Self::Ranking)
    }
}

impl std::fmt::Display for LossChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Ranking(loss) => loss.fmt(f),
            Self::Masked => f.write_str(Self::MASKED_NAME),
        }
    }
}

/// What a network minimizes, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// A loss over every user and sampled item.
    Ranking(RankingLoss),
    /// The squared error over rated entries, after an activation.
    Masked(Activation),
}

/// How a history is encoded as the network's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Input {
    /// The row scaled to unit length.
    Unit,
    /// The row as it is: ratings, or 1 for each like.
    Raw,
    /// Ratings less the item's and the user's offset, beside an indicator for each rated item.
    Residual,
}

/// What the network must reconstruct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Target {
    /// The whole history.
    All,
    /// What input dropout hid, if there is any. The rest is masked, so the identity map
    /// gains nothing.
    Hidden,
}

/// The rule that turns gradients into weight updates.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Optimizer {
    /// Kingma and Ba 2014, with epsilon 1e-8.
    Adam,
    /// Gradient descent with momentum.
    Sgd,
}

/// Which rows of an embedding matrix a step updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Update {
    /// All: rows outside the batch still decay and move by their momentum.
    Dense,
    /// Those of the batch's items.
    Rows,
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Schedule {
    /// Tenfold drops at 60% and at 80% of the run.
    Step,
    /// Linear decay to zero.
    Linear,
    /// No change.
    Constant,
}
