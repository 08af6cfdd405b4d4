//! Dividing a data set into what a run learns from, and what it is validated and tested on.

use super::holdout::Holdout;
use crate::config::Config;
use crate::data::{
    Dataset, EvaluationSet, Events, Fingerprint, Part, Protocol, Split, SplitOptions, Task, Values,
};
use crate::evaluate::{TargetSpace, Targets};
use crate::io::Ids;
use crate::text::{format_count, format_duration, format_thousands};
use crate::train::time::{TemporalHoldout, find_time_range};
use crate::{Diagnostic, Error, Result};

/// The fraction of repeated events from which `keep-seen` is suggested.
const MIN_REPEAT_FRACTION: f64 = 0.15;

/// The data without its permanent holdout.
pub(super) struct TrainingData {
    /// All that the model may learn from, with any times.
    pub(super) timed_events: Events,
    /// The same, without times if the recipe does not use them.
    pub(super) events: Events,
    pub(super) options: SplitOptions,
    /// The times of the first and the last event.
    pub(super) time_range: Option<(u32, u32)>,
    pub(super) fingerprint: Fingerprint,
    /// The items whose events training does not use, such as those with only low ratings.
    pub(super) untrained_items: Ids,
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// What the stages before validation learn from, and what they are scored on.
pub(super) struct Partition {
    pub(super) task: Task,
    /// The validation data in words.
    pub(super) description: Option<String>,
    /// The last days, if the weights of time are fitted on them.
    pub(super) temporal: Option<TemporalHoldout>,
    /// For each user of the training data, whether a temporary holdout has any of their events.
    pub(super) is_held_out: Vec<bool>,
    /// The targets of [`Holdout::Given`].
    pub(super) given: Option<Targets>,
}

impl Partition {
    pub(super) fn from_task(task: Task, description: Option<String>) -> Self {
        Self {
            task,
            description,
            temporal: None,
            is_held_out: Vec::new(),
            given: None,
        }
    }

    fn from_split(split: &Split, protocol: Protocol) -> Self {
        let mut task = split.build_task();
        // What is hidden at random is not what comes next, so time does not help to predict it.
        if !matches!(protocol, Protocol::Date { .. }) {
            for set in task.validation.iter_mut().chain(&mut task.test) {
                set.history = set.history.without_times();
            }
        }
        let describe = |set: &EvaluationSet| match protocol {
            Protocol::Users { .. } => format_count(set.target.user_count(), "held-out user"),
            Protocol::Date { .. } => "the held-out dates".into(),
            _ => format_count(set.target.nonzero_count(), "held-out rating"),
        };
        let description = task.validation.as_ref().map(describe);
        Self::from_task(task, description)
    }
}

fn split_events(events: &Events, protocol: Protocol, options: SplitOptions) -> Result<Split<'_>> {
    if !options.likes_only
        && matches!(protocol, Protocol::Users { validation, test } if validation > 0 || test > 0)
    {
        return Err(Error::setting(
            "split",
            "a ratings model is scored on held-out ratings or dates, not users",
        ));
    }
    Split::new(events, protocol, options)
}

/// Removes what the model must never learn from. The partition trains on all the rest.
pub(super) fn remove_permanent_holdout(
    data: &Dataset,
    config: &Config,
    holdout: Holdout,
) -> Result<(TrainingData, Partition)> {
    let recipe = &config.recipe;
    let feedback = data.feedback();
    if recipe.predicts_ratings() && feedback.values != Values::Ratings {
        return Err(
            Error::input(format!("this needs ratings, but the data holds {feedback}"))
                .with_hint("use a ranking preset"),
        );
    }
    if data.items.len() != data.events().pairs().width() || !feedback.is_valid() {
        return Err(Error::input(
            "the data's items or scale have been changed, and no longer fit it",
        ));
    }
    let options = SplitOptions {
        feedback,
        likes_only: !recipe.predicts_ratings(),
        keep_seen: recipe.keeps_seen(),
        seed: config.seed,
    };
    let protocol = match holdout {
        Holdout::Permanent(protocol) => protocol,
        _ => Protocol::Everything,
    };
    if matches!(protocol, Protocol::Date { .. }) {
        data.require_times()?;
    }
    let split = split_events(data.events(), protocol, options)?;
    let mut partition = Partition::from_split(&split, protocol);
    let timed_events = partition.task.train.clone();
    if !recipe.uses_time() {
        partition.task.train = timed_events.without_times();
    }
    let mut diagnostics = split.left_out.to_diagnostics();
    if let Holdout::Given { target, history } = holdout {
        let space = TargetSpace {
            items: &data.items,
            is_trained: timed_events
                .pairs()
                .count_users_by_item()
                .iter()
                .map(|&count| count > 0)
                .collect(),
            feedback,
            predicts_ratings: recipe.predicts_ratings(),
            keeps_seen: recipe.keeps_seen(),
        };
        let targets =
            space.create_targets(target, &Vec::from_iter(history.into_iter().chain([data])))?;
        diagnostics.extend(targets.skipped.to_diagnostics());
        partition.task.validation = Some(targets.set.clone());
        partition.description = Some("the given targets".into());
        partition.given = Some(targets);
    }
    if recipe.ranking().is_some() && !recipe.keeps_seen() {
        diagnostics.extend(suggest_keeping_repeats(&timed_events));
    }
    let user_ids = split
        .find_users_with(Part::Train)
        .map(|user| data.users[user].as_str());
    let unused_items = split
        .find_items_with(Part::Unused)
        .map(|item| data.items[item.index()].clone());
    let training = TrainingData {
        events: partition.task.train.clone(),
        options,
        time_range: find_time_range(&timed_events),
        fingerprint: Fingerprint::new(
            timed_events.pairs(),
            user_ids,
            data.items.iter().map(String::as_str),
        ),
        untrained_items: Ids::from_unsorted(
            unused_items
                .chain(data.filtered_items.iter().cloned())
                .collect(),
        )
        .0,
        timed_events,
        diagnostics,
    };
    Ok((training, partition))
}

/// Also holds out what is learned from after validation: the last days, some users or some ratings.
pub(super) fn add_temporary_holdout(
    data: &mut TrainingData,
    permanent: Partition,
    config: &Config,
    holdout: Holdout,
) -> Result<Partition> {
    let TrainingData {
        events,
        options,
        diagnostics,
        ..
    } = data;
    let events = &*events;
    let find_last_days = |events| {
        config
            .recipe
            .uses_time()
            .then(|| TemporalHoldout::split_off(events, *options))
            .flatten()
    };
    let mut last_days = find_last_days(events);
    if config.recipe.uses_time() && last_days.is_none() && data.time_range.is_some() {
        let note = "Too few users come back in the last days to fit the weights of time, so it is not used";
        diagnostics.push(Diagnostic::note(note));
    }
    let protocol = match holdout {
        Holdout::Temporary(protocol) => Some(protocol),
        Holdout::Auto if last_days.is_some() => None,
        Holdout::Auto if options.likes_only => {
            Some(Protocol::default_users(events.pairs(), options.feedback))
        }
        Holdout::Auto => Some(Protocol::default_ratings(events.pairs())),
        Holdout::Permanent(_) | Holdout::Given { .. } => None,
    };
    let mut partition = permanent;
    if let Some(protocol) = protocol {
        let split = split_events(events, protocol, *options)?;
        partition = Partition::from_split(&split, protocol);
        partition.is_held_out = (0..events.user_count())
            .map(|user| split.has_held_out_events(user))
            .collect();
        last_days =
            last_days.and_then(|_| TemporalHoldout::split_off(&partition.task.train, *options));
    }
    if let Some((past, temporal)) = last_days {
        if matches!(holdout, Holdout::Auto) {
            partition.task.validation = Some(temporal.validation.clone());
            partition.description = Some(format!(
                "the last {}",
                format_duration(temporal.clock.window)
            ));
        }
        partition.task.train = past;
        partition.temporal = Some(temporal);
    }
    Ok(partition)
}

fn suggest_keeping_repeats(events: &Events) -> Option<Diagnostic> {
    let fraction = 1.0 - events.pairs().nonzero_count() as f64 / events.event_count() as f64;
    (fraction >= MIN_REPEAT_FRACTION).then(|| {
        let like_count = format_thousands(events.event_count());
        Diagnostic::note(format!("{:.0}% of the {like_count} likes are repeats. Lists will hold only what is new to a user", 100.0 * fraction))
            .with_hint("to learn and recommend repeats too, pass `keep-seen`")
    })
}
