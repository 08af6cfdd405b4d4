//! Requests and answers, in the user's own ids. Flags, JSON, Python keywords and the worker's
//! messages all become a [`Query`].

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::condition::{Boost, Condition, Field, Operator};
use crate::catalog::ItemMetadata;
use crate::io::Value;
use crate::{Diagnostic, Error, Result};

/// One event of a history. In JSON it is an id, or an object with `item` and any of `value`, `time`
/// and `event`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "JsonEvent")]
pub struct Event {
    /// The item's id.
    pub item: String,
    /// The rating or count, as in the training data. With neither this nor a kind, it is a like.
    pub value: Option<f32>,
    /// Seconds since 1970.
    pub time: Option<u32>,
    /// The kind of event, which the model must know from its training data.
    pub kind: Option<String>,
}

impl From<&str> for Event {
    fn from(item: &str) -> Self {
        Self {
            item: item.to_owned(),
            ..Self::default()
        }
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "an id, or an object with an item and any of value, time and event"
)]
enum JsonEvent {
    Id(Value<'static>),
    Object {
        item: Value<'static>,
        value: Option<Value<'static>>,
        time: Option<Value<'static>>,
        event: Option<String>,
    },
}

impl TryFrom<JsonEvent> for Event {
    type Error = Error;

    fn try_from(json: JsonEvent) -> Result<Self> {
        let convert_value = |value: Value| {
            value.to_number(b"").ok_or_else(|| {
                Error::input(format!(
                    "the value {:?} is not a finite number",
                    value.to_text()
                ))
            })
        };
        Ok(match json {
            JsonEvent::Id(item) => Self::from(&*item.to_text()),
            JsonEvent::Object {
                item,
                value,
                time,
                event,
            } => Self {
                item: item.to_text().into_owned(),
                value: value.map(convert_value).transpose()?,
                time: time
                    .filter(|it| !it.is_missing())
                    .map(|it| it.to_time())
                    .transpose()?,
                kind: event,
            },
        })
    }
}

/// What is requested of a list. Items are named by id. In JSON, `null` is a field's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// The number of items. The default is 10, or all of the candidates.
    pub k: Option<usize>,
    /// The number of items to skip first, for paging.
    #[serde(deserialize_with = "deserialize_or_default")]
    pub offset: usize,
    /// Rank only these items, whether or not the history has them.
    #[serde(deserialize_with = "deserialize_optional_texts")]
    pub candidates: Option<Vec<String>>,
    /// Only these items.
    #[serde(deserialize_with = "deserialize_optional_texts")]
    pub allow: Option<Vec<String>>,
    /// Never these items.
    #[serde(deserialize_with = "deserialize_texts")]
    pub exclude: Vec<String>,
    /// Only items that pass these tests. Equalities on one column are alternatives.
    #[serde(
        rename = "where",
        deserialize_with = "deserialize_conditions",
        serialize_with = "serialize_conditions"
    )]
    pub conditions: Vec<Condition>,
    /// Only items of at least one of these genres.
    #[serde(deserialize_with = "deserialize_texts")]
    pub genres: Vec<String>,
    /// Only items from this year on.
    pub from_year: Option<u16>,
    /// Only items up to this year.
    pub to_year: Option<u16>,
    /// For each of these columns, the most items that may share a value.
    #[serde(deserialize_with = "deserialize_or_default")]
    pub max_per: BTreeMap<String, usize>,
    /// Amounts that are added to the scores of some items.
    #[serde(
        rename = "boost",
        deserialize_with = "deserialize_boosts",
        serialize_with = "serialize_boosts"
    )]
    pub boosts: Vec<Boost>,
    /// From -1, which favors popular items, to 1, which favors obscure ones.
    #[serde(deserialize_with = "deserialize_or_default")]
    pub obscurity: f32,
    /// Whether to favor the genres and years of the history's likes. By default that is done for a
    /// short history on a small model, where it helps.
    pub shared_genres: Option<bool>,
    /// Whether the history's own items may be listed. By default they may if the model was trained so.
    pub keep_seen: Option<bool>,
    /// The number of liked items to give as reasons for each item. In JSON, `true` is 2.
    #[serde(rename = "why", deserialize_with = "deserialize_reasons")]
    pub reasons: usize,
}

impl Query {
    /// The number of reasons that `why` gives.
    pub const DEFAULT_REASONS: usize = 2;
    const DEFAULT_K: usize = 10;
    const MAX_BOOST: f32 = 100.0;

    /// The best `k` items, with no filter.
    pub fn top(k: usize) -> Self {
        Self {
            k: Some(k),
            ..Self::default()
        }
    }

    /// The number of items that is requested.
    pub fn resolve_k(&self) -> usize {
        let default = self.candidates.as_ref().map_or(Self::DEFAULT_K, Vec::len);
        self.k.unwrap_or(default)
    }

    /// Rejects values that are out of range.
    pub fn validate(&self) -> Result<()> {
        let error = if !(-1.0..=1.0).contains(&self.obscurity) {
            Error::setting("obscurity", "must be from -1 to 1")
        } else if self
            .from_year
            .zip(self.to_year)
            .is_some_and(|(from, to)| from > to)
        {
            Error::setting("from-year", "is later than the last year")
                .with_hint("change it or `to-year`")
        } else if self.max_per.values().any(|&count| count == 0) {
            Error::setting("max-per", "must be 1 or more")
        } else if !self
            .boosts
            .iter()
            .all(|boost| boost.amount.abs() <= Self::MAX_BOOST)
        {
            Error::setting(
                "boost",
                format!("an amount must be from -{0} to {0}", Self::MAX_BOOST),
            )
        } else {
            return Ok(());
        };
        Err(error)
    }

    /// Every condition, with those on genres and years, and with equalities on one column merged.
    /// Each comes with the name of its setting.
    pub(super) fn list_conditions(&self) -> Vec<(&'static str, Condition)> {
        let mut conditions: Vec<(_, Condition)> = Vec::new();
        for condition in &self.conditions {
            let is_alternative = |(_, other): &&mut (_, Condition)| {
                [other.operator, condition.operator] == [Operator::Equal; 2]
                    && other.column == condition.column
            };
            match conditions.iter_mut().find(is_alternative) {
                Some((_, other)) => other.values.extend(condition.values.clone()),
                None => conditions.push(("where", condition.clone())),
            }
        }
        if !self.genres.is_empty() {
            conditions.push(("genre", Condition::one_of("genre", self.genres.clone())));
        }
        let year_bounds = [
            ("from-year", Operator::GreaterOrEqual, self.from_year),
            ("to-year", Operator::LessOrEqual, self.to_year),
        ];
        for (setting, operator, year) in year_bounds {
            let create_bound = |year: u16| Condition {
                operator,
                ..Condition::one_of("year", vec![year.to_string()])
            };
            conditions.extend(year.map(|year| (setting, create_bound(year))));
        }
        conditions
    }

    /// Whether an item with this metadata passes the conditions, the genres and the years.
    pub fn accepts_metadata(&self, metadata: &ItemMetadata) -> bool {
        self.list_conditions().iter().all(|(_, condition)| {
            let field = Field::find(std::slice::from_ref(metadata), &condition.column);
            field.is_some_and(|field| condition.accepts(&field.get_cell(metadata)))
        })
    }
}

/// One value, or a list of them.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a value or a list of values")]
enum JsonValues {
    One(Value<'static>),
    List(Vec<Value<'static>>),
}

impl JsonValues {
    fn into_texts(self) -> Vec<String> {
        let values = match self {
            Self::One(value) => vec![value],
            Self::List(values) => values,
        };
        values.iter().map(|it| it.to_text().into_owned()).collect()
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a list of conditions like \"price<=20\", or an object of columns and values"
)]
enum JsonConditions {
    Expressions(JsonValues),
    Equalities(BTreeMap<String, JsonValues>),
}

fn deserialize_or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn deserialize_optional_texts<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(JsonValues::into_texts))
}

fn deserialize_texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(deserialize_optional_texts(deserializer)?.unwrap_or_default())
}

fn deserialize_conditions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Condition>, D::Error> {
    match Option::deserialize(deserializer)? {
        None => Ok(Vec::new()),
        Some(JsonConditions::Expressions(expressions)) => {
            let texts = expressions.into_texts().into_iter();
            texts
                .map(|text| text.parse().map_err(D::Error::custom))
                .collect()
        }
        Some(JsonConditions::Equalities(columns)) => {
            let columns = columns.into_iter();
            Ok(columns
                .map(|(column, values)| Condition::one_of(&column, values.into_texts()))
                .collect())
        }
    }
}

fn serialize_conditions<S: Serializer>(
    conditions: &[Condition],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let expressions: Vec<_> = conditions
        .iter()
        .flat_map(|it| {
            it.values
                .iter()
                .map(|value| format!("{}{}{value}", it.column, it.operator))
        })
        .collect();
    expressions.serialize(serializer)
}

fn deserialize_boosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Boost>, D::Error> {
    let amounts: BTreeMap<String, f32> = deserialize_or_default(deserializer)?;
    let parse_boost = |(expression, amount): (String, f32)| {
        let condition = expression.parse().map_err(D::Error::custom)?;
        Ok(Boost { condition, amount })
    };
    amounts.into_iter().map(parse_boost).collect()
}

fn serialize_boosts<S: Serializer>(boosts: &[Boost], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        boosts
            .iter()
            .map(|it| (it.condition.to_string(), it.amount)),
    )
}

fn deserialize_reasons<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    const MAX_REASONS: f64 = 48.0;
    match Option::<Value>::deserialize(deserializer)? {
        None | Some(Value::Bool(false)) => Ok(0),
        Some(Value::Bool(true)) => Ok(Query::DEFAULT_REASONS),
        Some(Value::Integer(count @ 0..)) if count as f64 <= MAX_REASONS => Ok(count as usize),
        Some(_) => Err(D::Error::custom(format!(
            "why must be a boolean, or an integer from 0 to {MAX_REASONS}"
        ))),
    }
}

/// What a list is based on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    /// The user's history.
    Personal,
    /// Popularity, for a cold-start user. A score is then the item's fraction of the training
    /// users or, for a model that uses time, of the recent likes.
    Popular,
}

/// An item of a list.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scored {
    /// Its id.
    pub item: String,
    /// Higher is better. Scores compare within one list only.
    pub score: f32,
    /// Its title, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Whether it has no events, so that its score comes from its features.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cold_start: bool,
    /// The ids of the liked items that contribute most to its score, if reasons were requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub because: Option<Vec<String>>,
}

/// A list for one history, or for one item.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// The best first.
    pub items: Vec<Scored>,
    /// The ids in the request that the model does not know. They were skipped.
    pub unknown: Vec<String>,
    /// What the list is based on.
    pub source: Source,
    /// What may be wrong with the request. Each interface formats these itself.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}
