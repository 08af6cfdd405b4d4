//! The settings `split`, `holdout` and `before`, and how they resolve to a [`Protocol`].

use strum::{EnumString, VariantNames};

use super::{
    Dataset, Item, MIN_HOLDOUT_LIKES, Part, Protocol, ReadOptions, Records, Split, SplitOptions,
};
use crate::{Diagnostic, Error, Result};

/// The unit that is held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum SplitKind {
    /// Whole users, who show four fifths of their likes.
    Users,
    /// Single ratings, at random.
    Ratings,
    /// Everything from a date on.
    Date,
}

/// The settings `split`, `holdout` and `before`. Whatever is not given follows from the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HoldoutRequest {
    /// The unit.
    pub kind: Option<SplitKind>,
    /// How many users or ratings.
    pub size: Option<usize>,
    /// The first second, since 1970, that is held out.
    pub before: Option<u32>,
}

impl HoldoutRequest {
    /// The unit that is requested, or else the one that suits the task.
    pub fn resolve_kind(&self, predicts_ratings: bool) -> Result<SplitKind> {
        match (self.kind, self.before) {
            (None | Some(SplitKind::Date), Some(_)) if self.size.is_some() => {
                Err(Error::setting("holdout", "would have no effect")
                    .with_hint("remove it or `before`"))
            }
            (None | Some(SplitKind::Date), Some(_)) => Ok(SplitKind::Date),
            (Some(_), Some(_)) => {
                Err(Error::setting("before", "is for a split by date")
                    .with_hint("pass `split=date`"))
            }
            (Some(SplitKind::Date), None) => {
                Err(Error::setting("split", "by date needs a date").with_hint("pass `before`"))
            }
            (Some(kind), None) => Ok(kind),
            (None, None) if predicts_ratings => Ok(SplitKind::Ratings),
            (None, None) => Ok(SplitKind::Users),
        }
    }

    /// The protocol that holds out these numbers for validation and for the test.
    pub(crate) fn create_protocol(
        &self,
        kind: SplitKind,
        validation: usize,
        test: usize,
    ) -> Protocol {
        match (self.before, kind) {
            (Some(before), _) => Protocol::Date { before },
            (None, SplitKind::Ratings) => Protocol::Ratings { validation, test },
            (None, _) => Protocol::Users { validation, test },
        }
    }

    /// The data as [`HoldoutRequest::split`] needs it. A split by users takes only likes, and only users
    /// with enough of them. It hides likes at random, so their times would only mislead.
    pub fn prepare(&self, data: Dataset) -> Result<Dataset> {
        if self.resolve_kind(false)? != SplitKind::Users {
            return Ok(data);
        }
        let data = data
            .only_likes()
            .with_min_counts(MIN_HOLDOUT_LIKES, 0)
            .without_times();
        if data.users.is_empty() {
            return Err(
                Error::input(format!("no user has {MIN_HOLDOUT_LIKES} likes"))
                    .with_hint("try `split=ratings`"),
            );
        }
        Ok(data)
    }

    /// The part of each row of `records`, in their order, and notes on the excluded events.
    pub fn assign_parts(
        &self,
        records: &Records,
        options: &ReadOptions,
        keep_seen: bool,
        seed: u64,
    ) -> Result<(Vec<Part>, Vec<Diagnostic>)> {
        let mut records = records.clone();
        let data = self.prepare(Dataset::from_records(records.clone(), options)?)?;
        records.clean_times();
        let split = self.split(&data, keep_seen, seed)?;
        let users: Vec<_> = records
            .user_ids
            .iter()
            .map(|id| data.users.position(id))
            .collect();
        let items: Vec<_> = records
            .item_ids
            .iter()
            .map(|id| data.items.position(id))
            .collect();
        let find_event = |row: usize| {
            let user = (*users.get(records.users[row] as usize)?)?;
            let item = (*items.get(records.items[row] as usize)?)?;
            data.events()
                .find(user, Item(item as u32), records.times.get(row).copied())
        };
        let parts = (0..records.users.len())
            .map(|row| find_event(row).map_or(Part::Unused, |event| split.get_part(event)));
        Ok((parts.collect(), split.left_out.to_diagnostics()))
    }

    /// Parts for training, validation and a test, of which the last two are of one size.
    pub fn split<'a>(&self, data: &'a Dataset, keep_seen: bool, seed: u64) -> Result<Split<'a>> {
        let kind = self.resolve_kind(false)?;
        let default_size = match kind {
            SplitKind::Users => (data.users.len() * 15 / 100).min(10_000),
            SplitKind::Ratings => data.matrix.nonzero_count() / 20,
            SplitKind::Date => data.require_times().map(|()| 0)?,
        };
        let size = self.size.unwrap_or(default_size);
        let options = SplitOptions {
            feedback: data.feedback(),
            likes_only: kind == SplitKind::Users,
            keep_seen,
            seed,
        };
        Split::new(
            data.events(),
            self.create_protocol(kind, size, size),
            options,
        )
    }
}
