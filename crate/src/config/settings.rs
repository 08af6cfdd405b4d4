//! Every setting, declared once: its help, name, field, default, domain and scope.
//!
//! The defaults are Moussawi 2018, which is the `paper` preset. A model file omits the settings that
//! do not apply to it or are newer than it, so a new setting's default must change nothing.

use super::Config;
use super::choices::{
    Activation, Input, LossChoice, Optimizer, Preset, RankingLoss, Schedule, Target, Update,
};
use super::registry::{Domain, Scope, Setting, SettingValue, create_setting, declare_settings};

const FRACTION: Domain<f32> = Domain {
    contains: |value| (0.0..1.0).contains(value),
    description: "a number of at least 0 and below 1",
};
const NONNEGATIVE: Domain<f32> = Domain {
    contains: |value| *value >= 0.0 && value.is_finite(),
    description: "a number of 0 or more",
};
pub(super) const POSITIVE: Domain<f32> = Domain {
    contains: |value| *value > 0.0 && value.is_finite(),
    description: "a number above 0",
};
const WIDTHS: Domain<Vec<usize>> = Domain {
    contains: |widths| widths.len() <= 16 && widths.iter().all(|width| (1..=8192).contains(width)),
    description: "up to 16 widths, each from 1 to 8192",
};
const BATCH_SIZE: Domain<usize> = Domain {
    contains: |size| (1..=32_768).contains(size),
    description: "an integer from 1 to 32768",
};
const EPOCH_COUNT: Domain<usize> = Domain {
    contains: |count| (1..=1_000_000).contains(count),
    description: "an integer from 1 to 1000000",
};

const ALWAYS: Scope = Scope {
    applies: |_| true,
    requirement: "",
};
const NETWORK: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.has_network(),
    requirement: "it needs a network, and the ease preset is set by `ridge` alone",
};
const INNER_LAYERS: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.network.hidden.len() > 1,
    requirement: "it needs several widths in `hidden`",
};
const INPUT_DROPOUT: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.has_network() && recipe.network.input_dropout > 0.0,
    requirement: "it needs a network with `input-dropout` above 0",
};
const RANKING_MODEL: Scope = Scope {
    applies: |Config { recipe, .. }| !recipe.predicts_ratings(),
    requirement: "it needs a model that ranks",
};
const RANKING_NETWORK: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.ranking().is_some(),
    requirement: "it needs a network that ranks",
};
const RATINGS: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.predicts_ratings(),
    requirement: "it needs `loss=masked`",
};
const EASE: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.ease().is_some(),
    requirement: "it needs an EASE matrix: `preset=ease`, or `shallow` above 0",
};
const SQUARED_LOSS: Scope = Scope {
    applies: |Config { recipe, .. }| {
        matches!(recipe.ranking_loss(), Some(RankingLoss::Squared { .. }))
    },
    requirement: "it needs `loss=squared`",
};
const SAMPLING: Scope = Scope {
    applies: |Config { recipe, .. }| recipe.uses_sampling(),
    requirement: "it needs a network that ranks with `sampling`",
};
const SAMPLED_LOG_LOSS: Scope = Scope {
    applies: |Config { recipe, .. }| {
        recipe.uses_sampling()
            && recipe
                .ranking_loss()
                .is_some_and(RankingLoss::is_logarithmic)
    },
    requirement: "it needs `sampling`, and the logistic or the multinomial loss",
};
const ADAM: Scope = Scope {
    applies: |Config { recipe, .. }| {
        recipe.has_network() && recipe.training.optimizer == Optimizer::Adam
    },
    requirement: "it needs `optimizer=adam`",
};

declare_settings! {
    first: create_setting!(
        "preset", "The recipe that the other settings start from", preset: Preset, Domain::ANY, ALWAYS
    ),
    last: create_setting!(
        "seed", "Seeds the split, the initial weights, the order of users and all dropout",
        seed: u64, Domain::ANY, ALWAYS
    ),

    /// The layers of an autoencoder, and its input and target.
    network: Architecture {
        /// Widths of the encoder's layers, such as 128,256,256; the decoder mirrors them
        "hidden" => hidden: Vec<usize> = vec![200], WIDTHS, ALWAYS;
        /// The function after each hidden layer
        "activation" => activation: Activation = Activation::Tanh, Domain::ANY, NETWORK;
        /// The decoder reuses the encoder's weights, transposed
        "tied" => tied: bool = false, Domain::ANY, NETWORK;
        /// With several widths, make the inner layers residual: they add to a linear path
        "skip" => residual: bool = false, Domain::ANY, INNER_LAYERS;
        /// How a history is encoded as the network's input
        "input" => input: Input = Input::Unit, Domain::ANY, NETWORK;
        /// Fraction of a history that is dropped from the input at each step
        "input-dropout" => input_dropout: f32 = 0.5, FRACTION, NETWORK;
        /// Whether the target is the whole history, or only the part that dropout hid
        "target" => target: Target = Target::All, Domain::ANY, INPUT_DROPOUT;
        /// Fraction of units dropped after each encoder layer
        "layer-dropout" => layer_dropout: f32 = 0.0, FRACTION, NETWORK;
        /// Fraction of units dropped in the latent vector alone
        "code-dropout" => code_dropout: f32 = 0.0, FRACTION, NETWORK;
        /// What training minimizes; masked predicts ratings, the others rank
        "loss" => loss: LossChoice = LossChoice::Ranking(RankingLoss::Logistic), Domain::ANY, NETWORK;
        /// Initialize each item's bias to the log of its popularity
        "prior" => prior: bool = false, Domain::ANY, NETWORK;
    }

    /// EASE (Steck 2019): a weight from each item to each other item.
    ease: Ease {
        /// The weight of an item-to-item matrix (EASE) whose scores add to the network's; 0 has none
        "shallow" => weight: f32 = 0.0, NONNEGATIVE, RANKING_MODEL;
        /// How many of the most popular items the EASE matrix holds; 0 is all
        "shallow-items" => item_count: usize = 0, Domain::ANY, EASE;
        /// The L2 penalty of the EASE matrix, which the paper calls lambda
        "ridge" => ridge: f32 = 100.0, POSITIVE, EASE;
    }

    /// The settings of a network that ranks items (Moussawi 2018).
    ranking: Ranking {
        /// Extra weight on likes in the squared loss
        "confidence" => confidence: f32 = 3.0, NONNEGATIVE, SQUARED_LOSS;
        /// Score only the items that a user in the batch liked, not the whole catalog
        "sampling" => sampling: bool = true, Domain::ANY, RANKING_NETWORK;
        /// Sample the items of this many users, then step on one batch of them at a time; 0 is one batch
        "group" => group: usize = 0, Domain::ANY, SAMPLING;
        /// Correct the logits, in training, for popular items being sampled more often
        "correction" => correction: bool = false, Domain::ANY, SAMPLED_LOG_LOSS;
        /// Use neither the recency of interactions nor trending items
        "ignore-time" => ignore_time: bool = true, Domain::ANY, RANKING_NETWORK;
        /// Learn and recommend repeats too, as for groceries or music
        "keep-seen" => keep_seen: bool = false, Domain::ANY, RANKING_NETWORK;
        /// Give a larger count or weight a larger input weight
        "weighted" => weighted: bool = false, Domain::ANY, RANKING_NETWORK;
        /// Embed cold-start items from the genres, years, categories and words in the item table
        "features" => features: bool = false, Domain::ANY, RANKING_NETWORK;
        /// Exclude crawlers from training, and one-time visitors from the batches
        "skip-outliers" => skip_outliers: bool = false, Domain::ANY, RANKING_NETWORK;
    }

    /// The settings of a network that predicts ratings (Alhadlaq and Kunna 2018).
    ratings: Ratings {
        /// Apply the activation to predicted ratings too
        "output-activation" => output_activation: bool = false, Domain::ANY, RATINGS;
        /// After each step, take a second one on the network's own dense output
        "refeed" => refeed: bool = false, Domain::ANY, RATINGS;
    }

    /// Gradient descent.
    training: Training {
        /// Users in each step
        "batch" => batch: usize = 500, BATCH_SIZE, NETWORK;
        /// Passes over the training users
        "epochs" => epochs: usize = 100, EPOCH_COUNT, NETWORK;
        /// The rule that turns gradients into updates
        "optimizer" => optimizer: Optimizer = Optimizer::Adam, Domain::ANY, NETWORK;
        /// Whether items outside the batch are updated too (dense) or not (rows)
        "update" => update: Update = Update::Dense, Domain::ANY, NETWORK;
        /// The peak learning rate
        "rate" => rate: f32 = 0.001, POSITIVE, NETWORK;
        /// The learning rate of the inner layers, as a fraction of the embeddings'
        "inner-rate" => inner_rate: f32 = 1.0, NONNEGATIVE, INNER_LAYERS;
        /// How the learning rate decays over the run
        "schedule" => schedule: Schedule = Schedule::Step, Domain::ANY, NETWORK;
        /// Fraction of the run over which the learning rate rises from zero
        "warmup" => warmup: f32 = 0.0, FRACTION, NETWORK;
        /// Momentum, which is also Adam's first beta
        "momentum" => momentum: f32 = 0.9, FRACTION, NETWORK;
        /// Adam's second beta
        "beta2" => beta2: f32 = 0.999, FRACTION, ADAM;
        /// L2 penalty, added to the gradient of weights but not of biases
        "l2" => l2: f32 = 0.00002, NONNEGATIVE, NETWORK;
        /// Decoupled weight decay, as in AdamW
        "decay" => decay: f32 = 0.0, NONNEGATIVE, NETWORK;
        /// End with the weights that validated best, not the last ones
        "keep-best" => keep_best: bool = false, Domain::ANY, NETWORK;
        /// Stop after this many epochs without a better validation score, and keep the best; 0 never stops
        "patience" => patience: usize = 0, Domain::ANY, NETWORK;
        /// Multiply in 16 bits where the processor is faster that way; sums and weights keep 32
        "bf16" => bf16: bool = true, Domain::ANY, NETWORK;
    }
}
