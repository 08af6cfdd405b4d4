//! A split of the user's own: a table of histories, and a table of what should be predicted.

use crate::data::{Dataset, EvaluationSet, Events, Feedback, Item, Matrix, NO_TIME, Values};
use crate::io::Ids;
use crate::text::{format_count, format_date};
use crate::{Diagnostic, Error, Model, Result};

/// Targets with their users' histories.
#[derive(Clone, Debug)]
pub(crate) struct Targets {
    /// The id of each row of `set`.
    pub(crate) users: Ids,
    pub(crate) set: EvaluationSet,
    pub(crate) skipped: SkippedTargets,
}

/// The parts of a split that could not be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct SkippedTargets {
    /// Pairs of the target that the history or the training data has too.
    pub seen: usize,
    /// Pairs of the target whose item no model was trained on.
    pub unknown_targets: usize,
    /// Pairs of the target that are not likes, or for a ratings model have no rating.
    pub not_liked: usize,
    /// Pairs of the history whose item is unknown.
    pub unknown_history: usize,
    /// Users of the target who have no history.
    #[serde(rename = "strangers")]
    pub cold_start_users: usize,
}

impl SkippedTargets {
    /// A note for each kind of pair that was skipped.
    pub fn to_diagnostics(&self) -> Vec<Diagnostic> {
        let pair_counts = [
            (
                self.seen,
                "of the target that the history or the training data has too",
            ),
            (
                self.unknown_targets,
                "of the target, whose items the model does not have",
            ),
            (self.not_liked, "of the target without a like or a rating"),
            (
                self.unknown_history,
                "of the history, whose items the model does not have",
            ),
        ];
        let skipped = pair_counts.into_iter().filter(|&(count, _)| count > 0);
        let notes =
            skipped.map(|(count, kind)| format!("Skipped {} {kind}", format_count(count, "pair")));
        let users = format_count(self.cold_start_users, "user");
        let cold_start = (self.cold_start_users > 0)
            .then(|| format!("No history for {users}, who get the cold-start list"));
        notes.chain(cold_start).map(Diagnostic::note).collect()
    }
}

/// The items and the scale that targets are translated to.
pub(crate) struct TargetSpace<'a> {
    pub(crate) items: &'a Ids,
    /// For each item, whether it can be a target of a ranking.
    pub(crate) is_trained: Vec<bool>,
    pub(crate) feedback: Feedback,
    pub(crate) predicts_ratings: bool,
    pub(crate) keeps_seen: bool,
}

impl TargetSpace<'_> {
    /// Also returns the number of pairs whose item is unknown.
    fn project(&self, data: &Dataset) -> (Events, usize) {
        let find_item = |id: &String| Some(Item(self.items.position(id)? as u32));
        let mapping: Vec<_> = data.items.iter().map(find_item).collect();
        let events = data.project(&mapping, self.items.len(), &self.feedback);
        let unknown_count = data
            .matrix
            .nonzero_count()
            .saturating_sub(events.pairs().nonzero_count());
        (events, unknown_count)
    }

    /// The first of `seen` holds the histories. No pair of any of them is a target, unless repeats are.
    pub(crate) fn create_targets(&self, target: &Dataset, seen: &[&Dataset]) -> Result<Targets> {
        if self.predicts_ratings && target.feedback().values != Values::Ratings {
            return Err(Error::input(
                "the target has no ratings to compare predictions with",
            ));
        }
        let (target_events, unknown_targets) = self.project(target);
        let (seen_events, unknown_counts): (Vec<_>, Vec<_>) =
            seen.iter().map(|data| self.project(data)).unzip();
        let mut skipped = SkippedTargets {
            unknown_targets,
            unknown_history: unknown_counts[0],
            ..SkippedTargets::default()
        };
        let find_row =
            |source: usize, user: &str| seen[source].users.position(user).unwrap_or(usize::MAX);
        let mut matrix = Matrix::new(self.items.len());
        for (user, row) in target.users.iter().zip(target_events.pairs().rows()) {
            let get_seen_row =
                |source: usize| seen_events[source].pairs().row(find_row(source, user));
            let seen_rows: Vec<_> = (0..seen.len()).map(get_seen_row).collect();
            skipped.cold_start_users += usize::from(seen_rows[0].is_empty());
            matrix.push(row.iter().filter(|&(item, value)| {
                let counter = if !self.keeps_seen && seen_rows.iter().any(|row| row.contains(item))
                {
                    &mut skipped.seen
                } else if value.is_nan() || !self.predicts_ratings && !self.feedback.is_like(value)
                {
                    &mut skipped.not_liked
                } else if !self.predicts_ratings && !self.is_trained[item.index()] {
                    &mut skipped.unknown_targets
                } else {
                    return true;
                };
                *counter += 1;
                false
            }));
        }
        if matrix.nonzero_count() == 0 && skipped.seen > 0 {
            return Err(Error::input(
                "every pair of the target is in the history or the training data",
            )
            .with_hint("hold them out of it"));
        }
        if skipped.cold_start_users == target.users.len() {
            return Err(
                Error::input("the history has nothing of the target's users")
                    .with_hint("check the ids"),
            );
        }
        let history =
            seen_events[0].select(target.users.iter().map(|user| find_row(0, user)), |_| true);
        Ok(Targets {
            users: target.users.clone(),
            set: EvaluationSet {
                history,
                target: matrix,
            },
            skipped,
        })
    }
}

/// Why `model`'s score on `targets` would be too good, if it has learned from them or from their
/// time. `target` is the data that they come from, and `items` their ids.
pub(crate) fn find_leak(
    model: &Model,
    target: &Dataset,
    targets: &Targets,
    items: &Ids,
) -> Option<String> {
    let first_time = target
        .events()
        .times()
        .iter()
        .copied()
        .filter(|&time| time != NO_TIME)
        .min();
    if let Some((last_time, first_time)) = model.report.last_time.zip(first_time)
        && last_time > first_time
        && !model.predicts_ratings()
    {
        let [last, first] = [last_time, first_time].map(format_date);
        return Some(format!(
            "was trained on events up to {last}, and the target starts on {first}, so it has seen the future"
        ));
    }
    // A repeat is in the training data without being a leak.
    let rows = targets
        .set
        .target
        .rows()
        .zip(targets.set.history.pairs().rows());
    let new_pairs = rows.map(|(target, history)| {
        target
            .iter()
            .filter(move |&(item, _)| !history.contains(item))
    });
    let new_pairs = Matrix::from_rows(items.len(), new_pairs);
    let [user_ids, item_ids] = [&targets.users, items].map(|ids| ids.iter().map(String::as_str));
    let overlaps = model
        .vocabulary
        .fingerprint
        .overlaps(&new_pairs, user_ids, item_ids);
    overlaps.then(|| "was trained on the target users' own targets".into())
}
