//! Deciding what a column of values means: from the options, else from the schema that is
//! followed, else from the values themselves. If two meanings fit, it fails with a hint.

use super::{ColumnNames, Feedback, ReadOptions, Scale, Values};
use crate::io::names;
use crate::{Error, Result};

/// The tops of the scales that a few ratings are assumed to be on.
const COMMON_SCALES: [f32; 4] = [1.0, 5.0, 10.0, 100.0];
/// This many ratings show where their scale ends.
const MIN_RATINGS_FOR_SCALE: usize = 50;
/// The values that data sets write for "not rated", apart from 0.
const UNRATED_MARKERS: [f32; 2] = [-1.0, 99.0];

/// What a file says of its own values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ValueHints {
    /// What the name of the column suggests.
    pub(crate) named: Option<Values>,
    /// The whole meaning, from a file that cinecoder wrote.
    pub(crate) declared: Option<Feedback>,
}

impl ValueHints {
    /// What the names of a table's columns say.
    pub(crate) fn from_columns(columns: &ColumnNames, options: &ReadOptions) -> Self {
        let name = columns.value.as_deref().unwrap_or_default();
        let model_schema = options
            .following
            .as_ref()
            .filter(|schema| schema.columns.value.as_deref() == Some(name));
        let named = if columns.event.is_some() && options.get_event_weights().is_some() {
            Some(Values::Counts)
        } else if let Some(schema) = model_schema {
            Some(schema.feedback.values)
        } else if names::is_one_of(name, &[names::RATING]) {
            Some(Values::Ratings)
        } else {
            names::is_one_of(name, &[names::COUNT]).then_some(Values::Counts)
        };
        Self {
            named,
            declared: parse_declaration(name),
        }
    }
}

/// The meaning in a name like `rating:scale=1..10:like-from=6` or `count:like-from=5`.
fn parse_declaration(name: &str) -> Option<Feedback> {
    let (kind, like_from) = name.split_once(":like-from=")?;
    let feedback = match kind.strip_prefix("rating:scale=") {
        Some(scale) => {
            let (lowest, highest) = scale.split_once("..")?;
            Feedback::ratings(lowest.parse().ok()?, highest.parse().ok()?)
        }
        None => Feedback {
            values: Values::Counts,
            ..Feedback::PAIRS
        },
    };
    Some(Feedback {
        like_from: like_from.parse().ok()?,
        ..feedback
    })
}

/// A meaning, and the value that stands for "not rated" under it.
pub(crate) struct ValueSchema {
    pub(crate) feedback: Feedback,
    pub(crate) unrated: Option<f32>,
}

/// The values of a column, less the missing ones and any marker for "not rated".
#[derive(Clone, Copy)]
pub(crate) struct ValueSample<'a> {
    values: &'a [f32],
    unrated: f32,
    pub(crate) lowest: f32,
    pub(crate) highest: f32,
}

impl<'a> ValueSample<'a> {
    pub(crate) fn new(values: &'a [f32], unrated: Option<f32>) -> Self {
        let unrated = unrated.unwrap_or(f32::NAN);
        let mut lowest = f32::MAX;
        let mut highest = f32::MIN;
        for &value in values {
            // `min` and `max` ignore NaN.
            let value = if value == unrated { f32::NAN } else { value };
            lowest = lowest.min(value);
            highest = highest.max(value);
        }
        Self {
            values,
            unrated,
            lowest,
            highest,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lowest > self.highest
    }

    fn count_where(&self, test: impl Fn(f32) -> bool) -> usize {
        let counts = |&&value: &&f32| !value.is_nan() & (value != self.unrated) & test(value);
        self.values.iter().filter(counts).count()
    }

    fn compute_fraction(&self, test: impl Fn(f32) -> bool) -> f64 {
        self.count_where(test) as f64 / self.count_where(|_| true) as f64
    }

    /// Ratings crowd the upper half of a short scale. Counts crowd at 1, and have a long tail.
    fn infer_kind(&self) -> Result<Values> {
        let is_fine_grained = self.count_where(|value| (2.0 * value).fract() != 0.0) > 0;
        let is_mostly_ones =
            self.lowest >= 1.0 && self.compute_fraction(|value| value == 1.0) > 0.5;
        if self.highest > 10.0 || is_mostly_ones {
            Ok(Values::Counts)
        } else if self.lowest < 0.0 || !is_fine_grained {
            Ok(Values::Ratings)
        } else if self.highest <= 1.0 {
            Ok(Values::Counts)
        } else {
            let Self {
                lowest, highest, ..
            } = self;
            Err(Error::input(format!(
                "has values from {lowest} to {highest}, which may be ratings or weights"
            ))
            .with_hint("pass `values=ratings` or `values=counts`"))
        }
    }

    /// The scale that the ratings are on.
    fn infer_scale(&self) -> Result<Feedback> {
        const HINT: &str = "fix it, or pass `scale` with the scale's top, or `values=counts`";
        let magnitude = self.highest.max(-self.lowest);
        let Some(index) = COMMON_SCALES.iter().position(|&top| magnitude <= top) else {
            return Err(
                Error::input(format!("a rating of {magnitude} is on no common scale"))
                    .with_hint(HINT),
            );
        };
        // One typo must not move every other rating to a longer scale.
        if let Some(&min_fraction) = [0.0, 0.0, 0.05, 0.5]
            .get(index)
            .filter(|fraction| **fraction > 0.0)
        {
            let shorter = COMMON_SCALES[index - 1];
            if self.compute_fraction(|value| value.abs() > shorter) < min_fraction {
                return Err(Error::input(format!(
                    "most ratings are at most {shorter}, but one is {magnitude}"
                ))
                .with_hint(HINT));
            }
        }
        let shows_its_top =
            magnitude <= 20.0 && self.count_where(|_| true) >= MIN_RATINGS_FOR_SCALE;
        let top = if shows_its_top {
            magnitude.ceil().max(1.0)
        } else {
            COMMON_SCALES[index]
        };
        // A scale that goes well below zero is taken to be symmetric.
        let lowest = if self.lowest <= -top / 2.0 {
            -top
        } else {
            self.lowest
        };
        Ok(Feedback::ratings(lowest, top))
    }

    fn check_scale(&self, scale: Scale) -> Result<Feedback> {
        let low = scale.low.unwrap_or(self.lowest.min(scale.high));
        let extremes = [self.highest, self.lowest];
        match extremes
            .into_iter()
            .find(|rating| !(low..=scale.high).contains(rating))
        {
            Some(rating) if !self.is_empty() => Err(Error::input(format!(
                "a rating of {rating} is off the scale, which ends at {}",
                scale.high
            ))
            .with_hint_values(
                "fix it, change `scale`, or pass `unrated={}` if it stands for no rating",
                &[&rating],
            )),
            _ => Ok(Feedback::ratings(low, scale.high)),
        }
    }

    fn fits(&self, feedback: &Feedback) -> bool {
        self.lowest >= feedback.origin() && self.highest <= feedback.highest
    }

    /// Rejects ratings that fit a model's scale only as dislikes, since they may be out of five.
    fn check_scale_is_unambiguous(&self, feedback: &Feedback) -> Result<()> {
        const MIN_RATINGS: usize = 3;
        match feedback.find_shorter_scale(self.highest) {
            Some(top) if self.count_where(|_| true) >= MIN_RATINGS => {
                let model_top = feedback.highest;
                let message =
                    format!("has no rating above {top}, and the model's scale ends at {model_top}");
                Err(Error::input(message)
                    .with_hint_values("pass `scale={}` or `scale={}`", &[&top, &model_top]))
            }
            _ => Ok(()),
        }
    }

    /// Zero is the worst rating in some sets and "not rated" in others. The latter shows as far
    /// more zeros than there are ratings just above.
    fn check_zeros(&self, top: f32) -> Result<()> {
        if self.lowest != 0.0 || top <= 2.0 {
            return Ok(());
        }
        let zeros = self.count_where(|value| value == 0.0);
        let next = self.count_where(|value| value > 0.0 && value <= (top / 10.0).max(1.0));
        if zeros <= 2 * next {
            return Ok(());
        }
        Err(Error::input(format!("has a rating of 0 on {zeros} of its rows")).with_hint_values("pass `unrated=0` if that means not rated, or `scale=0..{}` if it is the worst rating", &[&top]))
    }
}

/// A marker for "not rated" that lies well apart from all the ratings.
fn find_unrated_marker(all: &ValueSample, kind: Option<Values>) -> Option<f32> {
    let is_separated = |&mark: &f32| {
        if mark != all.lowest && mark != all.highest {
            return false;
        }
        let rest = ValueSample::new(all.values, Some(mark));
        let is_apart = if mark < 0.0 {
            rest.lowest >= 0.0 && rest.highest > 2.0
        } else {
            !rest.is_empty() && rest.highest <= 10.0
        };
        is_apart && kind.or(rest.infer_kind().ok()) == Some(Values::Ratings)
    };
    UNRATED_MARKERS.into_iter().find(is_separated)
}

/// What `values` mean. They are empty if the file has no column of them.
pub(crate) fn infer_values(
    values: &[f32],
    hints: ValueHints,
    options: &ReadOptions,
) -> Result<ValueSchema> {
    let model_schema = options.following.as_ref();
    let model_kind = model_schema.map(|schema| schema.feedback.values);
    let kind = if values.is_empty() {
        let counted_rows = model_schema.is_some_and(|schema| schema.counts_rows);
        match options.values {
            Some(Values::Ratings) => {
                return Err(Error::input("has no column of ratings")
                    .with_hint("name it with `value-column`"));
            }
            Some(kind) => Some(kind),
            None if counted_rows => Some(Values::Counts),
            None => Some(Values::Pairs),
        }
    } else {
        (options.values)
            .or(options.scale.map(|_| Values::Ratings))
            .or(hints.declared.map(|declared| declared.values))
            .or(hints.named)
            .or(model_kind.filter(|&kind| kind != Values::Pairs))
    };
    reject_ineffective_options(kind, options)?;

    let model_schema = model_schema.filter(|_| kind == model_kind);
    let mut unrated = options
        .unrated
        .or(model_schema.and_then(|schema| schema.unrated));
    let mut sample = ValueSample::new(values, unrated);
    let known = match (hints.declared, model_schema) {
        _ if options.scale.is_some() => None,
        (Some(declared), _) if kind == Some(declared.values) => Some(declared),
        (_, Some(schema)) if kind != Some(Values::Ratings) || sample.fits(&schema.feedback) => {
            sample.check_scale_is_unambiguous(&schema.feedback)?;
            Some(schema.feedback)
        }
        _ => None,
    };
    let is_open = known.is_none() && options.scale.is_none() && unrated.is_none();
    if is_open && let Some(mark) = find_unrated_marker(&sample, kind) {
        unrated = Some(mark);
        sample = ValueSample::new(values, unrated);
    }
    let mut feedback = match (known, kind.map_or_else(|| sample.infer_kind(), Ok)?) {
        (Some(known), _) => known,
        (None, Values::Pairs) => Feedback::PAIRS,
        (None, Values::Counts) => Feedback {
            values: Values::Counts,
            lowest: if sample.is_empty() {
                1.0
            } else {
                sample.lowest
            },
            highest: if sample.is_empty() {
                1.0
            } else {
                sample.highest
            },
            like_from: Feedback::ANY_COUNT,
        },
        (None, Values::Ratings) => match options.scale {
            Some(scale) => sample.check_scale(scale)?,
            None if sample.is_empty() => Feedback::STARS,
            None => {
                let scale = sample.infer_scale()?;
                if unrated.is_none() {
                    sample.check_zeros(scale.highest)?;
                }
                scale
            }
        },
    };
    if options.following.is_none() {
        feedback.like_from = options.like_from.unwrap_or(feedback.like_from);
    }
    if !feedback.is_valid() {
        return Err(Error::input(
            "is given a scale or a threshold that is not a finite number",
        ));
    }
    Ok(ValueSchema { feedback, unrated })
}

/// Rejects an option that has no effect for this kind of value.
fn reject_ineffective_options(kind: Option<Values>, options: &ReadOptions) -> Result<()> {
    let is_bare = kind == Some(Values::Pairs);
    let followed = options
        .following
        .as_ref()
        .map(|schema| schema.feedback.like_from);
    if options
        .like_from
        .zip(followed)
        .is_some_and(|(given, followed)| given != followed)
    {
        Err(Error::setting(
            "like-from",
            "would have no effect, since the file is read as the training data was",
        ))
    } else if options.scale.is_some()
        && kind != Some(Values::Ratings)
        && !(is_bare && followed.is_some())
    {
        Err(Error::setting(
            "scale",
            "would have no effect, since the file is not read as ratings",
        ))
    } else if is_bare && options.unrated.is_some() {
        Err(Error::setting(
            "unrated",
            "would have no effect, since the file is read as bare pairs",
        ))
    } else if is_bare && options.like_from.is_some() && followed.is_none() {
        Err(Error::setting(
            "like-from",
            "would have no effect, since the file is read as bare pairs",
        )
        .with_hint("to count each row as one, pass `values=counts` too"))
    } else {
        Ok(())
    }
}
