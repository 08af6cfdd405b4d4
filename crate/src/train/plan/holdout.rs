//! What a run is validated on.

use crate::Result;
use crate::data::{Dataset, HoldoutRequest, Protocol, SplitKind};

/// What a run holds out for validation.
#[derive(Clone, Copy, Debug, Default)]
pub enum Holdout<'a> {
    /// The last days if the recipe uses time and the data allows, and else some users or ratings.
    /// The model learns from that data too after validation.
    #[default]
    Auto,
    /// Data that is held out first, and learned from after validation.
    Temporary(Protocol),
    /// Data that the model never learns from.
    Permanent(Protocol),
    /// A split of the caller's own. Both sets should have been read following the data's schema.
    Given {
        /// What should be predicted.
        target: &'a Dataset,
        /// What is known of its users, if that is not their part of the training data.
        history: Option<&'a Dataset>,
    },
}

impl Holdout<'_> {
    /// The holdout for the settings `split`, `holdout` and `before`. A size or a date makes it
    /// permanent, and a kind alone makes it temporary.
    pub fn from_request(
        request: HoldoutRequest,
        data: &Dataset,
        predicts_ratings: bool,
    ) -> Result<Self> {
        let kind = request.resolve_kind(predicts_ratings)?;
        Ok(match (kind, request.size) {
            _ if request == HoldoutRequest::default() => Self::Auto,
            (_, Some(0)) => Self::Permanent(Protocol::Everything),
            (SplitKind::Users, None) => {
                Self::Temporary(Protocol::default_users(&data.matrix, data.feedback()))
            }
            (SplitKind::Ratings, None) => Self::Temporary(Protocol::default_ratings(&data.matrix)),
            (_, size) => Self::Permanent(request.create_protocol(kind, size.unwrap_or(0), 0)),
        })
    }

    /// Whether the model never learns from the validation data.
    pub(super) fn is_permanent(&self) -> bool {
        matches!(self, Self::Permanent(_) | Self::Given { .. })
    }
}
