//! One typed value, and its conversions to an id, a number and a time.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer};

use super::dates::TimeFormat;
use super::numbers::{is_missing, parse_grouped_number};
use crate::{Error, Result};

/// One cell of a table, or one field of a request.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value<'a> {
    /// No value.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Integer(i128),
    /// A floating-point number. NaN is no value.
    Float(f64),
    /// Seconds since 1970.
    Time(i64),
    /// Text, which may spell any of the others.
    Text(Cow<'a, str>),
}

impl Value<'_> {
    /// Whether it stands for no value, as `NA` and `NULL` do.
    pub fn is_missing(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Float(number) => number.is_nan(),
            Self::Text(text) => is_missing(text.trim().as_bytes()),
            Self::Bool(_) | Self::Integer(_) | Self::Time(_) => false,
        }
    }

    /// The text that a CSV file would hold, which is also the value as an id. A whole float has no
    /// fraction, because pandas stores an integer column with missing values as floats.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.trim().into(),
            Self::Null => "".into(),
            Self::Bool(value) => value.to_string().into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Float(number) if number.is_nan() => "".into(),
            // A widened f32 keeps its own digits: 19.99, and not 19.989999771118164.
            &Self::Float(number) if number.fract() != 0.0 && f64::from(number as f32) == number => {
                (number as f32).to_string().into()
            }
            Self::Float(number) => number.to_string().into(),
            &Self::Time(seconds) => chrono::DateTime::from_timestamp(seconds, 0)
                .map_or(seconds.to_string(), |time| time.naive_utc().to_string())
                .into(),
        }
    }

    /// A finite number, or NaN if it is missing. `marks` may separate its thousands.
    #[inline]
    pub(crate) fn to_number(&self, marks: &[u8]) -> Option<f32> {
        let number = match *self {
            Self::Null => f32::NAN,
            Self::Bool(value) => value.into(),
            Self::Integer(number) => number as f32,
            Self::Float(number) => number as f32,
            Self::Time(_) => return None,
            Self::Text(ref text) => parse_grouped_number(text.trim().as_bytes(), marks)?,
        };
        (!number.is_infinite()).then_some(number)
    }

    /// Seconds since 1970, if it is a time that a `u32` holds.
    #[inline]
    pub(crate) fn to_time_in(&self, format: TimeFormat) -> Option<u32> {
        match *self {
            Self::Null | Self::Bool(_) => None,
            Self::Integer(number) => format.convert_integer(number.try_into().ok()?),
            Self::Float(number) => format.convert_float(number),
            Self::Time(seconds) => seconds.try_into().ok(),
            Self::Text(ref text) => format.parse(text.trim().as_bytes()),
        }
    }

    /// Seconds since 1970, from an ISO 8601 time, from digits like `20240131`, or from a Unix time
    /// in seconds or a finer unit.
    pub fn to_time(&self) -> Result<u32> {
        self.to_time_in(TimeFormat::default()).ok_or_else(|| {
            let text = self.to_text();
            Error::input(format!(
                "invalid time {text:?}: expected a Unix time, or one like 2015-01-31T12:00:00Z"
            ))
        })
    }

    /// A cell that lists several values, such as an item's genres, with bars between them.
    pub fn from_list(values: impl Iterator<Item = Self>) -> Self {
        let texts: Vec<_> = values.map(|value| value.to_text().into_owned()).collect();
        Self::Text(texts.join("|").into())
    }
}

impl From<serde_json::Value> for Value<'_> {
    /// An object stands for its `name`, as in TMDB's lists of genres.
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(value),
            Json::Number(number) => match number.as_i128() {
                Some(integer) => Self::Integer(integer),
                None => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => Self::Text(text.into()),
            Json::Array(values) => Self::from_list(values.into_iter().map(Self::from)),
            Json::Object(mut fields) => fields.remove("name").map_or(Self::Null, Self::from),
        }
    }
}

struct ScalarVisitor;

impl de::Visitor<'_> for ScalarVisitor {
    type Value = Value<'static>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string, a number or a boolean")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Value::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Value::Text(text.to_owned().into()))
    }
}

impl<'de> Deserialize<'de> for Value<'static> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}
