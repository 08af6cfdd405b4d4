//! The schema of a table. It is inferred once, stored in the model, and applied to every
//! history and target that the model is given later.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{Feedback, Scale, Values};
use crate::{Error, Result};

/// The shape of a file.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumString,
    Display,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Layout {
    /// A user and an item on each line.
    #[default]
    Table,
    /// A user and all their items on each line.
    Lists,
    /// A basket of items on each line, with no user.
    Baskets,
    /// A row for each user, and a column for each item.
    Wide,
}

/// Which column is which. Each is given by its name, or by its number from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnNames {
    /// The column of users.
    pub user: Option<String>,
    /// The column of items.
    pub item: Option<String>,
    /// The column of ratings, counts or weights.
    pub value: Option<String>,
    /// The column of dates.
    pub time: Option<String>,
    /// The column that says what kind of event a row is.
    pub event: Option<String>,
}

/// The weight of each kind of event, written `view=1,cart=3`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventWeights(pub BTreeMap<String, f32>);

impl EventWeights {
    /// The weight of a kind of event, ignoring case.
    pub fn get(&self, kind: &[u8]) -> Result<f32> {
        for (known, &weight) in &self.0 {
            if known.as_bytes().eq_ignore_ascii_case(kind) {
                return Ok(weight);
            }
        }
        let kind = String::from_utf8_lossy(kind);
        Err(Error::input(format!("the event {kind:?} has no weight"))
            .with_hint("add it to `weights`, with 0 to ignore it"))
    }
}

impl FromStr for EventWeights {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_entry = |entry: &str| {
            let (kind, weight) = entry.rsplit_once('=')?;
            let weight: f32 = weight.trim().parse().ok()?;
            weight.is_finite().then(|| (kind.trim().to_owned(), weight))
        };
        let weights = text.split(',').map(parse_entry).collect::<Option<_>>();
        weights.map(Self).ok_or("give weights like view=1,cart=3")
    }
}

/// How a data set was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    /// What the values mean. A model file keeps this under a key of its own.
    #[serde(skip)]
    pub feedback: Feedback,
    /// The shape of the file.
    pub layout: Layout,
    /// The columns that were used.
    pub columns: ColumnNames,
    /// How many columns the file had, if it had no header.
    pub headerless_width: Option<usize>,
    /// Whether any values were ignored on request, so that every pair is a like.
    pub ignores_values: bool,
    /// Whether each row counted as one, because there was no column of counts.
    pub counts_rows: bool,
    /// The value that stands for "not rated".
    pub unrated: Option<f32>,
    /// The weight of each kind of event.
    pub weights: Option<EventWeights>,
    /// The kinds of event that the data had, in lower case, if they all counted the same.
    pub unweighted_events: Vec<String>,
}

/// Overrides for what is otherwise inferred from a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// The shape of the file.
    pub layout: Option<Layout>,
    /// Which column is which.
    pub columns: ColumnNames,
    /// What the values are.
    pub values: Option<Values>,
    /// The rating scale.
    pub scale: Option<Scale>,
    /// The value that stands for "not rated".
    pub unrated: Option<f32>,
    /// The least value that is a like.
    pub like_from: Option<f32>,
    /// The weight of each kind of event.
    pub weights: Option<EventWeights>,
    /// Leave any column of times unused.
    pub ignores_times: bool,
    /// Read only the events of this kind.
    pub only_event: Option<String>,
    /// How the data that this file goes with was read. What its values mean is then not guessed
    /// again, and a row without a rating is kept as [`Feedback::SEEN`].
    pub following: Option<Schema>,
}

impl ReadOptions {
    /// These options, for a file that goes with data that was read as `schema`.
    pub fn following(&self, schema: &Schema) -> Self {
        Self {
            following: Some(schema.clone()),
            ..self.clone()
        }
    }

    /// These options, for a file of which only the users and the items are needed.
    pub fn for_pairs(self) -> Self {
        let ColumnNames { user, item, .. } = self.columns;
        Self {
            layout: self.layout,
            columns: ColumnNames {
                user,
                item,
                ..ColumnNames::default()
            },
            values: Some(Values::Pairs),
            ignores_times: true,
            following: self.following.map(|schema| Schema {
                weights: None,
                ..schema
            }),
            ..Self::default()
        }
    }

    /// Whether any column of values is to be ignored.
    pub fn ignores_values(&self) -> bool {
        let is_inherited = self.following.as_ref().is_some_and(|it| it.ignores_values);
        match self.values {
            Some(values) => values == Values::Pairs,
            None => is_inherited && self.columns.value.is_none(),
        }
    }

    /// The weights that are given, or else those of the schema that is followed.
    pub fn get_event_weights(&self) -> Option<&EventWeights> {
        let inherited = self.following.as_ref().and_then(|it| it.weights.as_ref());
        self.weights.as_ref().or(inherited)
    }
}
