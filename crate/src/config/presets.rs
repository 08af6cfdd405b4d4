//! The presets: functions from the statistics of the training data to a recipe.
//!
//! The papers' presets have the published values. Ours were chosen on validation data.

use super::choices::{Activation, Input, LossChoice, Optimizer, Preset, Schedule, Target, Update};
use super::settings::Recipe;
use super::statistics::{DataStatistics, Position};

/// The number of users from which inner layers improve the score.
const MIN_USERS_FOR_DEPTH: usize = 10_000;

/// From the bundled data's user count to MovieLens 20M's.
fn locate_users(data: DataStatistics) -> Position {
    data.locate_users(600.0, 90_000.0)
}

/// From a long tail, like Gowalla's, to the density of MovieLens 20M.
fn locate_density(data: DataStatistics) -> Position {
    data.locate_density(20.0, 300.0)
}

impl Preset {
    pub(super) fn create_recipe(self, data: DataStatistics) -> Recipe {
        let is_deep = data.users >= MIN_USERS_FOR_DEPTH;
        match self {
            Self::Paper => create_paper(data),
            Self::RatingsPaper => create_ratings_paper(data),
            Self::Ease => create_ease(data),
            Self::Ratings => create_ratings(data),
            Self::Fast if is_deep => create_deep_fast(data),
            Self::Fast => create_shallow_fast(data),
            Self::Best if is_deep => create_deep_best(data),
            Self::Best => create_shallow_best(data),
        }
    }
}

/// Moussawi 2018, whose values are the defaults of the settings.
fn create_paper(data: DataStatistics) -> Recipe {
    let mut recipe = Recipe::default();
    // The penalty competes with co-occurrence counts, which grow with the density.
    recipe.ease.ridge = locate_density(data).interpolate(100.0, 500.0);
    recipe
}

/// Alhadlaq and Kunna 2018.
fn create_ratings_paper(data: DataStatistics) -> Recipe {
    let mut recipe = create_paper(data);
    recipe.network.hidden = vec![128, 256, 256];
    recipe.network.activation = Activation::Selu;
    recipe.network.input = Input::Raw;
    recipe.network.input_dropout = 0.0;
    recipe.network.layer_dropout = 0.2;
    recipe.network.loss = LossChoice::Masked;
    recipe.ratings.output_activation = true;
    recipe.training.batch = 32;
    recipe.training.optimizer = Optimizer::Sgd;
    recipe.training.rate = 0.005;
    recipe.training.schedule = Schedule::Constant;
    recipe.training.l2 = 0.0;
    recipe.training.keep_best = true;
    recipe
}

/// Steck 2019.
fn create_ease(data: DataStatistics) -> Recipe {
    let mut recipe = create_paper(data);
    recipe.network.hidden.clear();
    recipe.ease.weight = 1.0;
    recipe
}

/// The optimizer settings that let a run converge within a few epochs.
fn create_short_run(data: DataStatistics) -> Recipe {
    let mut recipe = create_paper(data);
    recipe.training.update = Update::Rows;
    recipe.training.schedule = Schedule::Linear;
    // A high learning rate is safe only after Adam's moments have been estimated.
    recipe.training.warmup = 0.05;
    recipe.training.beta2 = 0.99;
    // Decoupled weight decay replaces it.
    recipe.training.l2 = 0.0;
    recipe
}

/// What `fast` and `best` share at every size.
fn create_ranking(data: DataStatistics) -> Recipe {
    const MIN_STEPS_PER_EPOCH: usize = 16;
    let users = locate_users(data);
    let max_batch = data.users.max(1).div_ceil(MIN_STEPS_PER_EPOCH);
    let mut recipe = create_short_run(data);
    recipe.network.prior = true;
    recipe.ranking.correction = true;
    recipe.ranking.ignore_time = false;
    recipe.ranking.weighted = true;
    recipe.ranking.features = true;
    recipe.ranking.skip_outliers = true;
    recipe.training.batch = users.interpolate_size(32.0, 256.0).min(max_batch);
    recipe.training.epochs = users.interpolate_count(30.0, 3.0);
    recipe.training.rate = 0.01;
    recipe
}

fn create_shallow_fast(data: DataStatistics) -> Recipe {
    let density = data.locate_density(12.0, 24.0);
    let mut recipe = create_ranking(data);
    recipe.network.hidden = vec![
        data.locate_users(600.0, 4000.0)
            .interpolate_size(96.0, 176.0),
    ];
    // With very few likes per item, dropout regularizes better than weight decay.
    recipe.network.input_dropout = density.interpolate(0.7, 0.5);
    recipe.training.decay = density.interpolate(0.02, 0.1);
    recipe
}

fn create_shallow_best(data: DataStatistics) -> Recipe {
    let users = locate_users(data);
    let mut recipe = create_ranking(data);
    recipe.network.hidden = vec![256];
    recipe.network.target = Target::Hidden;
    // EASE adds more to the network on sparser data.
    recipe.ease.weight = data.locate_density(8.0, 60.0).interpolate(12.0, 3.0);
    recipe.ease.item_count = 4000;
    recipe.training.epochs = users.interpolate_count(40.0, 16.0);
    recipe.training.update = Update::Dense;
    // More users need less regularization.
    recipe.training.l2 = users.interpolate(0.002, 0.00005);
    recipe
}

/// The residual network of `fast` and `best`, from [`MIN_USERS_FOR_DEPTH`] users on.
fn create_deep(data: DataStatistics) -> Recipe {
    let mut recipe = create_ranking(data);
    recipe.network.activation = Activation::Relu;
    // With only hidden likes as targets, the identity map gains nothing, so tying is safe.
    recipe.network.target = Target::Hidden;
    recipe.network.tied = true;
    recipe.network.residual = true;
    recipe
}

fn create_deep_fast(data: DataStatistics) -> Recipe {
    let density = locate_density(data);
    let mut recipe = create_deep(data);
    // Sparse data needs wide embeddings, and cannot train a wide inner layer.
    recipe.network.hidden = vec![
        density.interpolate_size(192.0, 96.0),
        density.interpolate_size(32.0, 128.0),
    ];
    // It overfits sooner, so it gets more dropout and more weight decay.
    recipe.network.layer_dropout = density.interpolate_to_zero(0.4);
    recipe.training.decay = density.interpolate(0.15, 0.03);
    // A rare item's embedding gets few updates, so they must be large.
    recipe.training.rate = density.interpolate(0.04, 0.025);
    recipe.training.inner_rate = density.interpolate(0.1, 0.2);
    // Sparse data also needs more users in a batch to sample enough negatives.
    recipe.training.batch = density.interpolate_size(448.0, 128.0);
    // Small data gets more epochs, until the model has seen 175,000 histories.
    let min_epochs = (175_000.0 / data.users as f64).round() as usize;
    recipe.training.epochs = density.interpolate_count(10.0, 2.0).max(min_epochs);
    recipe
}

/// The same reasons hold as for `fast`, with a larger network and a longer run.
fn create_deep_best(data: DataStatistics) -> Recipe {
    let density = locate_density(data);
    let mut recipe = create_deep(data);
    recipe.network.hidden = vec![
        density.interpolate_size(448.0, 320.0),
        density.interpolate_size(64.0, 512.0),
    ];
    recipe.network.input_dropout = 0.45;
    recipe.network.layer_dropout = density.interpolate_to_zero(0.55);
    recipe.ease.weight = density.interpolate(4.0, 2.0);
    // In a long tail, the same fraction of the likes is spread over more items.
    recipe.ease.item_count = density.interpolate_count(8000.0, 4000.0);
    recipe.training.rate = density.interpolate(0.04, 0.02);
    recipe.training.inner_rate = 0.1;
    recipe.training.decay = density.interpolate(0.15, 0.1);
    recipe.training.batch = density.interpolate_size(512.0, 256.0);
    recipe.training.epochs = (1_500_000 / data.users).clamp(6, 16);
    if data.is_timed {
        // The future is predicted for the training users themselves. EASE and a long run overfit:
        // they learn those users' future likes as negatives.
        let fast = create_deep_fast(data).training;
        recipe.ease.weight = 0.0;
        recipe.network.input_dropout = 0.7;
        recipe.training.batch = fast.batch;
        recipe.training.epochs = fast.epochs * 3 / 2;
    }
    recipe
}

fn create_ratings(data: DataStatistics) -> Recipe {
    let users = locate_users(data);
    let mut recipe = create_short_run(data);
    // The width and the batch size stop growing at about 20,000 users.
    recipe.network.hidden = vec![users.interpolate_size(96.0, 400.0).min(256)];
    recipe.training.batch = users.interpolate_size(64.0, 1280.0).min(512);
    recipe.network.input = Input::Residual;
    recipe.network.input_dropout = 0.4;
    recipe.network.target = Target::Hidden;
    recipe.network.loss = LossChoice::Masked;
    recipe.training.epochs = users.interpolate_count(40.0, 8.0);
    recipe.training.update = Update::Dense;
    recipe.training.rate = 0.005;
    // Residuals are mostly noise, so few users need strong weight decay.
    recipe.training.decay = users.interpolate(3.0, 0.4);

    // In a long tail, dense updates would cost far more than the ratings do, and a few ratings
    // would fill a wide embedding with noise.
    let steps_per_epoch = data.users.div_ceil(recipe.training.batch);
    if data.items.saturating_mul(steps_per_epoch) > 2 * data.interactions {
        recipe.training.update = Update::Rows;
        recipe.network.hidden = vec![
            data.locate_density(4.0, 600.0)
                .interpolate_size(16.0, 256.0),
        ];
    }
    recipe
}
