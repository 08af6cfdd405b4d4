//! What a file's numbers mean, and which of them count as likes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The kind of number beside each pair of user and item.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, Display, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Values {
    /// No number: every pair is a like.
    Pairs,
    /// Plays, clicks, purchases or weights, which add up.
    Counts,
    /// Stars or points.
    Ratings,
}

impl Values {
    /// The one value of a pair's events, given from the earliest to the latest.
    pub(crate) fn merge(self, values: &[f32]) -> f32 {
        let mut given = values.iter().copied().filter(|value| !value.is_nan());
        let merged = match self {
            Self::Counts => given.reduce(|sum, count| (sum + count).clamp(f32::MIN, f32::MAX)),
            Self::Pairs | Self::Ratings => given.next_back(),
        };
        merged.unwrap_or(Feedback::SEEN)
    }
}

/// A rating scale, written as its top (`10`) or as both its ends (`-10..10`).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// The lowest rating, if it is stated.
    pub low: Option<f32>,
    /// The highest rating.
    pub high: f32,
}

impl FromStr for Scale {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "give the scale's top, like 10, or its ends, like -10..10";
        let parse_number = |text: &str| text.trim().parse::<f32>().map_err(|_| HINT);
        let (low, high) = match text.split_once("..") {
            Some((low, high)) => (Some(parse_number(low)?), parse_number(high)?),
            None => (None, parse_number(text)?),
        };
        let span = high - low.unwrap_or(0.0);
        if span > 0.0 && span.is_finite() && high > 0.0 {
            Ok(Self { low, high })
        } else {
            Err(HINT)
        }
    }
}

/// How to understand a data set's values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// The kind of value.
    pub values: Values,
    /// The lowest rating or count.
    pub lowest: f32,
    /// The top of the rating scale, or the highest count.
    pub highest: f32,
    /// The least value that is a like.
    pub like_from: f32,
}

impl Default for Feedback {
    fn default() -> Self {
        Self::PAIRS
    }
}

impl Feedback {
    /// Bare pairs.
    pub const PAIRS: Self = Self {
        values: Values::Pairs,
        lowest: 1.0,
        highest: 1.0,
        like_from: 1.0,
    };
    /// Half a star to five stars.
    pub const STARS: Self = Self {
        values: Values::Ratings,
        lowest: 0.5,
        highest: 5.0,
        like_from: 4.0,
    };
    /// The value, in a history, of an item that was seen and not rated. It only keeps the item
    /// off the list. It is NaN, so it is neither above nor below any threshold.
    pub const SEEN: f32 = f32::NAN;
    /// The threshold at which any count above zero is a like.
    pub(crate) const ANY_COUNT: f32 = f32::MIN_POSITIVE;

    /// Ratings, of which the top fifth of the scale are likes.
    pub fn ratings(lowest: f32, highest: f32) -> Self {
        let mut feedback = Self {
            lowest,
            highest,
            ..Self::STARS
        };
        feedback.like_from = feedback.interpolate_rating(0.8);
        feedback
    }

    /// Where the scale is measured from. One that starts at 1 is measured from 0, so that four
    /// stars of five are four fifths.
    pub(crate) fn origin(&self) -> f32 {
        self.lowest.min(0.0)
    }

    /// The rating that lies a `fraction` of the way up the scale. It is rounded, so that a rating on
    /// a threshold stays on it.
    fn interpolate_rating(&self, fraction: f64) -> f32 {
        let span = f64::from(self.highest) - f64::from(self.origin());
        let rating = f64::from(self.origin()) + fraction * span;
        ((rating * 1e4).round() / 1e4) as f32
    }

    /// The top of a shorter scale that ratings up to `max_rating` could be on, if these are ratings.
    pub(crate) fn find_shorter_scale(&self, max_rating: f32) -> Option<f32> {
        let is_candidate = |&top: &f32| max_rating <= top && 2.0 * top <= self.highest;
        let top = [5.0, 10.0].into_iter().find(is_candidate);
        top.filter(|_| self.values == Values::Ratings && self.origin() == 0.0)
    }

    /// Whether all its numbers are finite and in order.
    pub(crate) fn is_valid(&self) -> bool {
        let numbers = [self.lowest, self.highest, self.like_from];
        numbers.iter().all(|number| number.is_finite()) && self.lowest <= self.highest
    }

    /// Whether a value is a like.
    #[inline]
    pub fn is_like(&self, value: f32) -> bool {
        value >= self.like_from
    }

    /// Whether a value is a rating in the lower half of its scale or, if it is no rating, below zero.
    pub fn is_dislike(&self, value: f32) -> bool {
        let is_low = match self.values {
            Values::Ratings => value <= self.origin().midpoint(self.highest),
            Values::Pairs | Values::Counts => value < 0.0,
        };
        is_low && !self.is_like(value)
    }

    /// A value that is a like, whatever the threshold.
    pub fn like_value(&self) -> f32 {
        match self.values {
            Values::Ratings => self.highest.max(self.like_from),
            Values::Pairs | Values::Counts => self.like_from.max(1.0),
        }
    }

    /// A value that is a dislike, whatever the threshold.
    pub fn dislike_value(&self) -> f32 {
        if self.values == Values::Ratings && self.is_dislike(self.lowest) {
            self.lowest
        } else {
            self.like_from.min(self.origin()) - 1.0
        }
    }

    /// One of these values as a value of `other` that says the same.
    pub fn convert(&self, value: f32, other: &Self) -> f32 {
        let same_scale = self.highest == other.highest && self.origin() == other.origin();
        match (self.values, other.values) {
            (Values::Counts, Values::Counts) => value,
            (Values::Ratings, Values::Ratings) if same_scale => value,
            (Values::Ratings, Values::Ratings) => {
                let above_origin = f64::from(value - self.origin());
                other.interpolate_rating(above_origin / f64::from(self.highest - self.origin()))
            }
            _ if self.is_like(value) => other.like_value(),
            _ if self.is_dislike(value) => other.dislike_value(),
            _ => Self::SEEN,
        }
    }
}

impl fmt::Display for Feedback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.values {
            Values::Pairs => write!(f, "bare pairs, each a like"),
            Values::Counts if self.like_from == Self::ANY_COUNT => {
                write!(f, "counts, liked above 0")
            }
            Values::Counts => write!(f, "counts, liked from {}", self.like_from),
            Values::Ratings => {
                let (top, like_from) = (self.highest, self.like_from);
                write!(f, "ratings out of {top}, liked from {like_from}")
            }
        }
    }
}
