//! Fitting the weights of time on a temporal holdout: the last days of the training data.
//!
//! The network is first trained on the days before those. Its scores, and the items that were
//! trending then, are weighted so that they predict what users liked next.

mod fit;
mod sample;
mod window;

pub(super) use window::{TemporalHoldout, find_time_range};

use crate::data::Events;
use crate::model::Trend;
use crate::model::trend::Terms;
use crate::recommend::{Scorer, ScoringTables};
use crate::report::Score;
use crate::{Model, Result};

/// Gives `model`, which was trained on `past`, the weights that fit the last days; or none, if time
/// does not help there. Returns its score on users that those weights were not fitted to.
pub(super) async fn fit_time_weights(
    model: &mut Model,
    past: &Events,
    temporal: &TemporalHoldout,
) -> Result<Score> {
    let clock = temporal.get_clock_at_cutoff();
    model.trend = Some(Trend::from_events(past, clock, None));
    let plain = model.evaluate_on_device(&temporal.validation).await?;

    let tables = ScoringTables::from_model(model).await?;
    let scorer = Scorer {
        model,
        tables: &tables,
    };
    let mut samples = sample::draw_samples(scorer, &temporal.fit_set).await?;
    let more_samples = sample::draw_samples(scorer, &temporal.validation).await?;
    let first_weights = fit::fit_weights(&samples);

    set_weights(model, first_weights);
    let with_time = model.evaluate_on_device(&temporal.validation).await?;
    if !with_time.is_better_than(&plain) {
        set_weights(model, None);
        return Ok(plain);
    }
    samples.extend(more_samples);
    set_weights(model, fit::fit_weights(&samples));
    Ok(with_time)
}

fn set_weights(model: &mut Model, weights: Option<Terms>) {
    if let Some(trend) = &mut model.trend {
        trend.weights = weights;
    }
}
