//! The stages of a run, and what each of them learns from.

use super::partition::{Partition, TrainingData};
use crate::config::Config;
use crate::data::Events;
use crate::io::Ids;
use crate::train::stage::{FineTuning, Stage};
use crate::{Error, Model, Result};

/// With fewer users than this, fine-tuning learns the last days' new items less well than training
/// from scratch, which is then cheap.
const MIN_USERS_FOR_FINE_TUNING: usize = 10_000;
/// Each validation user is learned beside this many others, so that the model forgets none.
const REPLAY_FACTOR: usize = 20;

/// The stages of a run.
pub(super) struct Stages {
    pub(super) all: Vec<Stage>,
    /// The number of them that come before the model learns from any validation data.
    pub(super) validated_count: usize,
}

fn is_active_since(events: &Events, user: usize, since: u32) -> bool {
    events.history(user).times.iter().any(|&time| time >= since)
}

/// `first`, and the stages by the end of which the model has learned from all of `data`.
pub(super) fn create_stages(
    first: Stage,
    data: &TrainingData,
    partition: &Partition,
    config: &Config,
) -> Stages {
    let events = &data.events;
    let is_held_out = |user: usize| partition.is_held_out.get(user) == Some(&true);
    let refit = || Some(Stage::from_scratch(events, config));
    let is_large = first.batched.user_count() >= MIN_USERS_FOR_FINE_TUNING;
    let mut all = vec![first];
    let last = match &partition.temporal {
        Some(temporal) if is_large => {
            // The weights of time are fitted to a model that was also last tuned on recent users.
            let past = &partition.task.train;
            let since = temporal.get_cutoff().saturating_sub(temporal.clock.window);
            all.extend(Stage::fine_tune(
                FineTuning::STRONG,
                past,
                config,
                |user| is_active_since(past, user, since),
                |_| 0,
            ));
            let is_new =
                |user| is_active_since(events, user, temporal.get_cutoff()) || is_held_out(user);
            Stage::fine_tune(FineTuning::STRONG, events, config, is_new, |_| 0).or_else(refit)
        }
        Some(_) => refit(),
        None if partition.task.train.event_count() == events.event_count() => None,
        None if !config.recipe.has_network() => refit(),
        None => Stage::fine_tune(FineTuning::GENTLE, events, config, is_held_out, |count| {
            REPLAY_FACTOR * count.max(1)
        }),
    };
    let validated_count = all.len();
    all.extend(last);
    Stages {
        all,
        validated_count,
    }
}

/// A stage that fine-tunes `base` on `events`, which end at `end`: on the users who have been active
/// since it was trained, and those who have an item that it lacks. Without times, any user may be new.
pub(super) fn create_update_stage(
    base: &Model,
    items: &Ids,
    events: &Events,
    end: Option<u32>,
    config: &Config,
) -> Result<Stage> {
    let is_new = |id: &String| {
        base.find_item(id)
            .is_none_or(|item| base.item_statistics().count(item) == 0)
    };
    let is_new_item: Vec<_> = items.iter().map(is_new).collect();
    // A model with a trend was last tuned on the users of its last days, and so is its update.
    let window = base.trend.as_ref().map(|trend| trend.clock.window);
    let since = base
        .report
        .last_time
        .zip(end)
        .map(|(last, end)| last.min(end.saturating_sub(window.unwrap_or(0))));
    let has_changed = |user: usize| {
        let has_new_item = events
            .pairs()
            .row(user)
            .items()
            .iter()
            .any(|item| is_new_item[item.index()]);
        has_new_item
            || since.is_none_or(|since| is_active_since(events, user, since.saturating_add(1)))
    };
    let favors_recent = window.and(since).is_some();
    let count_replayed = |changed_count: usize| {
        if favors_recent && events.user_count() >= MIN_USERS_FOR_FINE_TUNING && changed_count > 0 {
            0
        } else {
            (3 * changed_count).max(events.user_count().div_ceil(5))
        }
    };
    let fine_tuning = if favors_recent || is_new_item.contains(&true) {
        FineTuning::STRONG
    } else {
        FineTuning::GENTLE
    };
    let stage = Stage::fine_tune(fine_tuning, events, config, has_changed, count_replayed);
    stage
        .filter(|_| is_new_item.contains(&false))
        .ok_or_else(|| {
            Error::setting("from", "that model has none of this data's items")
                .with_hint("check that the two belong together")
        })
}
