//! Holding data out, for validation and for testing.

use std::ops::Range;

use fastrand::Rng;

use super::{Events, Feedback, Matrix};
use crate::random::{RandomStream, shuffle};
use crate::text::format_count;
use crate::{Diagnostic, Error, Result};

/// A held-out user needs this many likes, so that a fifth of them is at least one.
pub const MIN_HOLDOUT_LIKES: usize = 5;

/// How data is held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Nothing is held out.
    Everything,
    /// Whole users, who give four fifths of their likes and hide the rest (Liang et al. 2018).
    Users {
        /// Users for validation.
        validation: usize,
        /// Users for testing.
        test: usize,
    },
    /// Single ratings, at random.
    Ratings {
        /// Ratings for validation.
        validation: usize,
        /// Ratings for testing.
        test: usize,
    },
    /// Everything from a date on; its users are halved into validation and test.
    Date {
        /// The first second, since 1970, that is held out.
        before: u32,
    },
}

impl Protocol {
    /// Validation on the default number of users: enough for a stable score, and too few to affect training.
    pub fn default_users(pairs: &Matrix, feedback: Feedback) -> Self {
        let validation = (find_eligible_users(pairs, feedback).len() * 15 / 100).min(1_000);
        Self::Users {
            validation,
            test: 0,
        }
    }

    /// Validation on the default number of single ratings.
    pub fn default_ratings(pairs: &Matrix) -> Self {
        let validation = (pairs.nonzero_count() / 50).min(50_000);
        Self::Ratings {
            validation,
            test: 0,
        }
    }
}

/// The role of one event in a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Not a like, in a split of likes.
    Unused,
    /// Held out, but no use as a target: training never sees its user or its item, or has the pair.
    Excluded,
    /// Trained on.
    Train,
    /// Shown to the model for a validation user.
    ValidationInput,
    /// To be predicted in validation.
    ValidationTarget,
    /// Shown to the model for a test user.
    TestInput,
    /// To be predicted in the test.
    TestTarget,
}

/// What a model is shown of some users, and what it should then predict. The rows correspond.
#[derive(Clone, Debug)]
pub struct EvaluationSet {
    /// What is shown.
    pub history: Events,
    /// What is hidden.
    pub target: Matrix,
}

/// A split as matrices.
#[derive(Clone, Debug)]
pub struct Task {
    /// The users to train on; none is empty.
    pub train: Events,
    /// For following training and choosing settings.
    pub validation: Option<EvaluationSet>,
    /// For the final score.
    pub test: Option<EvaluationSet>,
}

/// The held-out events that cannot be targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExcludedEvents {
    /// Those of a user or an item that training never sees.
    pub unseen: usize,
    /// Those of a pair that training has too.
    pub repeated: usize,
}

impl ExcludedEvents {
    /// A note for each kind of event that was excluded.
    pub fn to_diagnostics(&self) -> Vec<Diagnostic> {
        let describe = |count: usize, kind: &str| {
            let message = format!("Left out {} {kind}", format_count(count, "held-out event"));
            (count > 0).then(|| Diagnostic::note(message))
        };
        let unseen = describe(self.unseen, "of users or items that training never sees");
        let repeated = describe(self.repeated, "of pairs that training has too");
        let repeated = repeated.map(|note| note.with_hint("to keep those, pass `keep-seen`"));
        unseen.into_iter().chain(repeated).collect()
    }
}

/// What a split needs to know besides its protocol.
#[derive(Clone, Copy, Debug)]
pub struct SplitOptions {
    /// What the values mean.
    pub feedback: Feedback,
    /// Whether only likes are used, as in ranking.
    pub likes_only: bool,
    /// Whether a pair that training has may be a later target too.
    pub keep_seen: bool,
    /// Decides who and what is held out.
    pub seed: u64,
}

impl SplitOptions {
    fn is_usable(&self, value: f32) -> bool {
        !value.is_nan() && (!self.likes_only || self.feedback.is_like(value))
    }
}

/// A role for every event.
#[derive(Clone, Debug)]
pub struct Split<'a> {
    events: &'a Events,
    parts: Vec<Part>,
    /// What was held out and cannot be scored.
    pub left_out: ExcludedEvents,
}

/// The users who have enough likes to be held out.
fn find_eligible_users(pairs: &Matrix, feedback: Feedback) -> Vec<usize> {
    let has_enough = |&user: &usize| {
        let likes = pairs
            .row(user)
            .values
            .iter()
            .filter(|&&value| feedback.is_like(value));
        likes.count() >= MIN_HOLDOUT_LIKES
    };
    (0..pairs.user_count()).filter(has_enough).collect()
}

impl<'a> Split<'a> {
    /// Splits `events`. Under any protocol but the one by date, a pair's events stay together.
    pub fn new(events: &'a Events, protocol: Protocol, options: SplitOptions) -> Result<Self> {
        let mut split = Self {
            events,
            parts: vec![Part::Unused; events.event_count()],
            left_out: ExcludedEvents::default(),
        };
        match protocol {
            Protocol::Date { before } => split.split_by_date(before, options)?,
            _ => split.assign_all_to_train(options),
        }
        let rng = &mut RandomStream::Split.create_rng(options.seed, 0);
        match protocol {
            Protocol::Date { .. } => split.halve_later_users(rng)?,
            _ if !split.parts.contains(&Part::Train) => {
                let found = options.feedback;
                return Err(Error::input(format!("the data holds no likes ({found})"))
                    .with_hint("lower `like-from` or the filters"));
            }
            Protocol::Everything => {}
            Protocol::Users { validation, test } => split.hold_out_users(
                find_eligible_users(events.pairs(), options.feedback),
                validation,
                test,
                rng,
            )?,
            Protocol::Ratings { validation, test } => {
                split.hold_out_pairs(validation, test, rng)?
            }
        }
        Ok(split)
    }

    /// The role of the event at a position.
    pub fn get_part(&self, event: usize) -> Part {
        self.parts.get(event).copied().unwrap_or(Part::Unused)
    }

    fn get_user_parts(&self, user: usize) -> &[Part] {
        &self.parts[self.events.log.entry_range(user)]
    }

    /// The items that have an event in `part`.
    #[cfg(feature = "engine")]
    pub(crate) fn find_items_with(&self, part: Part) -> impl Iterator<Item = super::Item> {
        let mut is_found = vec![false; self.events.log.width()];
        for (item, &own) in self.events.log.items.iter().zip(&self.parts) {
            is_found[item.index()] |= own == part;
        }
        super::Item::all(is_found.len()).filter(move |item| is_found[item.index()])
    }

    /// Makes every test target a validation target.
    #[cfg(feature = "engine")]
    pub(crate) fn merge_test_into_validation(&mut self) {
        for user in 0..self.events.user_count() {
            self.reassign(user, Part::TestTarget, Part::ValidationTarget);
        }
    }

    pub(crate) fn find_users_with(&self, part: Part) -> impl Iterator<Item = usize> {
        (0..self.events.user_count()).filter(move |&user| self.get_user_parts(user).contains(&part))
    }

    /// Whether any of a user's events is held out of training.
    #[cfg(feature = "engine")]
    pub(crate) fn has_held_out_events(&self, user: usize) -> bool {
        let is_withheld = |part: &Part| !matches!(part, Part::Train | Part::Unused);
        self.get_user_parts(user).iter().any(is_withheld)
    }

    /// Builds the matrices.
    pub fn build_task(&self) -> Task {
        let holdout = |input: Part, target: Part| {
            let is_shown =
                |event: usize| self.parts[event] == input || self.parts[event] == Part::Train;
            let users: Vec<_> = self.find_users_with(target).collect();
            let hidden = self
                .events
                .select(users.iter().copied(), |event| self.parts[event] == target);
            (!users.is_empty()).then(|| EvaluationSet {
                history: self.events.select(users.into_iter(), is_shown),
                target: hidden.pairs().clone(),
            })
        };
        let is_trained_on = |event: usize| self.parts[event] == Part::Train;
        let has_empty_rows = self.events.log.rows().any(|row| row.is_empty());
        let train = if !has_empty_rows && self.parts.iter().all(|&part| part == Part::Train) {
            self.events.clone()
        } else {
            self.events
                .select(self.find_users_with(Part::Train), is_trained_on)
        };
        Task {
            train,
            validation: holdout(Part::ValidationInput, Part::ValidationTarget),
            test: holdout(Part::TestInput, Part::TestTarget),
        }
    }

    fn assign_all_to_train(&mut self, options: SplitOptions) {
        let events = self.events;
        let part = |&value: &f32| {
            if options.is_usable(value) {
                Part::Train
            } else {
                Part::Unused
            }
        };
        if events.event_count() == events.pairs().nonzero_count() {
            self.parts = events.log.values.iter().map(part).collect();
            return;
        }
        let pairs = events.iter_all_pair_ranges();
        for (repeats, value) in pairs.zip(&events.pairs().values) {
            self.parts[repeats].fill(part(value));
        }
    }

    /// Cuts each pair's events at a time, and only then merges each side. So what someone did
    /// before the cut stays in training, whatever they did after it.
    fn split_by_date(&mut self, before: u32, options: SplitOptions) -> Result<()> {
        let events = self.events;
        if events.times().is_empty() {
            return Err(Error::setting(
                "before",
                "needs dates, and the data has none",
            ));
        }
        for repeats in events.iter_all_pair_ranges() {
            let cut = repeats.start
                + events.times[repeats.clone()].partition_point(|&time| time < before);
            let past = repeats.start..cut;
            let future = cut..repeats.end;
            if options.is_usable(events.merge_values(past.clone())) {
                self.parts[past.clone()].fill(Part::Train);
            }
            if !options.is_usable(events.merge_values(future.clone())) {
                continue;
            }
            if past.is_empty() || options.keep_seen {
                self.parts[future].fill(Part::ValidationTarget);
            } else {
                self.left_out.repeated += future.len();
                self.parts[future].fill(Part::Excluded);
            }
        }
        self.exclude_unseen_users();
        self.exclude_unseen_items();
        Ok(())
    }

    fn halve_later_users(&mut self, rng: &mut Rng) -> Result<()> {
        let mut users: Vec<_> = self.find_users_with(Part::ValidationTarget).collect();
        if users.is_empty() {
            let problem =
                "no user has events before this date and new ones after it; choose another";
            return Err(Error::setting("before", problem));
        }
        shuffle(&mut users, rng);
        for &user in &users[..users.len() / 2] {
            self.reassign(user, Part::ValidationTarget, Part::TestTarget);
        }
        Ok(())
    }

    fn hold_out_users(
        &mut self,
        mut users: Vec<usize>,
        validation: usize,
        test: usize,
        rng: &mut Rng,
    ) -> Result<()> {
        let held = validation.saturating_add(test);
        if held > 0 && held >= users.len() {
            let problem = format!(
                "cannot hold out {held} users: only {} have {MIN_HOLDOUT_LIKES} likes, \
                 and some must be left to train on",
                users.len()
            );
            return Err(Error::setting("holdout", problem));
        }
        shuffle(&mut users, rng);
        let roles = |rank: usize| {
            if rank < test {
                (Part::TestInput, Part::TestTarget)
            } else {
                (Part::ValidationInput, Part::ValidationTarget)
            }
        };
        for (rank, &user) in users[..held].iter().enumerate() {
            let (input, _) = roles(rank);
            self.reassign(user, Part::Train, input);
        }
        self.exclude_unseen_items();
        for (rank, &user) in users[..held].iter().enumerate() {
            let (input, target) = roles(rank);
            let is_shown = |repeats: &Range<usize>| self.parts[repeats.start] == input;
            let mut pairs: Vec<_> = self
                .events
                .iter_pair_ranges(user)
                .filter(is_shown)
                .collect();
            shuffle(&mut pairs, rng);
            pairs.truncate(pairs.len() / MIN_HOLDOUT_LIKES);
            for repeats in pairs {
                self.parts[repeats].fill(target);
            }
        }
        Ok(())
    }

    /// Selection sampling: one pass, exact counts, and no list of all pairs.
    fn hold_out_pairs(&mut self, validation: usize, test: usize, rng: &mut Rng) -> Result<()> {
        let events = self.events;
        let pairs = || events.iter_all_pair_ranges();
        let mut left = pairs()
            .filter(|repeats| self.parts[repeats.start] == Part::Train)
            .count() as u64;
        let mut to_hold = validation.saturating_add(test) as u64;
        let mut to_test = test as u64;
        if to_hold >= left {
            let problem = format!("cannot hold out {to_hold} of {left} ratings and still train");
            return Err(Error::setting("holdout", problem));
        }
        for repeats in pairs() {
            if self.parts[repeats.start] != Part::Train {
                continue;
            }
            let draw = rng.u64(..left);
            if draw < to_test {
                self.parts[repeats].fill(Part::TestTarget);
                to_test -= 1;
                to_hold -= 1;
            } else if draw < to_hold {
                self.parts[repeats].fill(Part::ValidationTarget);
                to_hold -= 1;
            }
            left -= 1;
        }
        self.exclude_unseen_users();
        self.exclude_unseen_items();
        Ok(())
    }

    fn reassign(&mut self, user: usize, from: Part, to: Part) {
        for part in &mut self.parts[self.events.log.entry_range(user)] {
            if *part == from {
                *part = to;
            }
        }
    }

    fn exclude_event(&mut self, event: usize) {
        if !matches!(self.parts[event], Part::Unused | Part::Excluded) {
            self.parts[event] = Part::Excluded;
            self.left_out.unseen += 1;
        }
    }

    fn exclude_unseen_users(&mut self) {
        for user in 0..self.events.user_count() {
            if !self.get_user_parts(user).contains(&Part::Train) {
                for event in self.events.log.entry_range(user) {
                    self.exclude_event(event);
                }
            }
        }
    }

    fn exclude_unseen_items(&mut self) {
        let log = &self.events.log;
        let mut is_seen = vec![false; log.width()];
        for (item, &part) in log.items.iter().zip(&self.parts) {
            is_seen[item.index()] |= part == Part::Train;
        }
        for (event, item) in log.items.iter().enumerate() {
            if !is_seen[item.index()] {
                self.exclude_event(event);
            }
        }
    }
}
