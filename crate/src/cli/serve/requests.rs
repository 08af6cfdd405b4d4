//! What clients send, and the limits on it.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::error::ApiError;
use crate::Query;
use crate::io::Value;
use crate::recommend::Event;

pub const MAX_BODY_BYTES: usize = 1 << 20;
/// The most entries in a history or in a list of ids.
const MAX_LIST_LENGTH: usize = 10_000;
const MAX_K: usize = 1_000;
const MAX_OFFSET: usize = 10_000;
/// The most values in `where`, `genres`, `boost` and `max_per` together.
const MAX_RULE_VALUES: usize = 200;
const MAX_RULE_VALUE_BYTES: usize = 1_000;

/// The body of `POST /recommend`: the fields of a [`Query`], and whose list it is.
#[derive(Debug, Default)]
pub struct RecommendRequest {
    pub user: Option<String>,
    pub user_signature: Option<String>,
    pub history: Vec<Event>,
    pub query: Query,
}

/// A JSON object without the fields that are not a [`Query`]'s, which it stores as they pass.
/// `#[serde(flatten)]` would buffer the body, and accept unknown fields.
struct QueryFields<A> {
    map: A,
    user: Option<Value<'static>>,
    user_signature: Option<String>,
    history: Option<Vec<Event>>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for QueryFields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            let is_duplicate = match key.as_str() {
                "user" => std::mem::replace(&mut self.user, self.map.next_value()?).is_some(),
                "user_signature" => {
                    std::mem::replace(&mut self.user_signature, self.map.next_value()?).is_some()
                }
                "history" => std::mem::replace(&mut self.history, self.map.next_value()?).is_some(),
                _ => return seed.deserialize(key.into_deserializer()).map(Some),
            };
            if is_duplicate {
                return Err(A::Error::custom(format_args!("duplicate field `{key}`")));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

struct RecommendVisitor;

impl<'de> Visitor<'de> for RecommendVisitor {
    type Value = RecommendRequest;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with history, user or both")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut fields = QueryFields {
            map,
            user: None,
            user_signature: None,
            history: None,
        };
        let query = Query::deserialize(MapAccessDeserializer::new(&mut fields))?;
        if fields.user.is_none() && fields.history.is_none() {
            return Err(A::Error::custom("missing field `history` or `user`"));
        }
        Ok(RecommendRequest {
            user: fields.user.map(|id| id.to_text().into_owned()),
            user_signature: fields.user_signature,
            history: fields.history.unwrap_or_default(),
            query,
        })
    }
}

impl<'de> Deserialize<'de> for RecommendRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RecommendVisitor)
    }
}

impl RecommendRequest {
    pub fn check_limits(&self) -> Result<(), ApiError> {
        check_length("history", &self.history)?;
        check_query_limits(&self.query)
    }
}

/// The body of `POST /predict`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PredictRequest {
    pub history: Vec<Event>,
    #[serde(deserialize_with = "deserialize_ids")]
    pub items: Vec<String>,
}

fn deserialize_ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let ids = Vec::<Value<'static>>::deserialize(deserializer)?;
    Ok(ids.iter().map(|id| id.to_text().into_owned()).collect())
}

impl PredictRequest {
    pub fn check_limits(&self) -> Result<(), ApiError> {
        check_length("history", &self.history)?;
        check_length("items", &self.items)
    }
}

/// Parses the query string of `GET /similar/ID`.
pub fn parse_similar_query(parameters: Vec<(String, String)>) -> Result<Query, ApiError> {
    let mut query = Query::default();
    for (name, value) in parameters {
        let reject_integer = |_| {
            ApiError::invalid(format!(
                "invalid value {value:?} for {name}: expected an integer within its range"
            ))
        };
        match name.as_str() {
            "k" => query.k = Some(value.parse().map_err(reject_integer)?),
            "offset" => query.offset = value.parse().map_err(reject_integer)?,
            "from_year" => query.from_year = Some(value.parse().map_err(reject_integer)?),
            "to_year" => query.to_year = Some(value.parse().map_err(reject_integer)?),
            "genres" => query.genres.push(value),
            "exclude" => query.exclude.push(value),
            "where" => query.conditions.push(value.parse()?),
            "boost" => query.boosts.push(value.parse()?),
            "max_per" => {
                let (column, count) = value.rsplit_once('=').ok_or_else(|| {
                    ApiError::invalid(format!(
                        "invalid value {value:?} for max_per: expected one like category=2"
                    ))
                })?;
                query
                    .max_per
                    .insert(column.to_owned(), count.parse().map_err(reject_integer)?);
            }
            _ => {
                return Err(ApiError::invalid(format!(
                    "unknown parameter {name:?}; see /openapi.json"
                )));
            }
        }
    }
    check_query_limits(&query)?;
    Ok(query)
}

/// Each value of the rules of `query`. A cap, or a condition without a value, counts as its column.
pub fn iter_rule_values(query: &Query) -> impl Iterator<Item = &String> {
    let conditions = query
        .conditions
        .iter()
        .chain(query.boosts.iter().map(|boost| &boost.condition));
    let values = conditions.flat_map(|it| {
        it.values
            .iter()
            .chain(it.values.is_empty().then_some(&it.column))
    });
    values.chain(&query.genres).chain(query.max_per.keys())
}

fn check_length<T>(name: &str, list: &[T]) -> Result<(), ApiError> {
    (list.len() <= MAX_LIST_LENGTH).ok_or_else(|| {
        ApiError::invalid(format!(
            "{name} has over {MAX_LIST_LENGTH} entries, which is the limit"
        ))
    })
}

fn check_query_limits(query: &Query) -> Result<(), ApiError> {
    check_length(
        "candidates",
        query.candidates.as_deref().unwrap_or_default(),
    )?;
    check_length("allow", query.allow.as_deref().unwrap_or_default())?;
    check_length("exclude", &query.exclude)?;
    let max_k = if query.candidates.is_some() {
        MAX_LIST_LENGTH
    } else {
        MAX_K
    };
    let message = if query.k.is_some_and(|k| !(1..=max_k).contains(&k)) {
        format!("k must be from 1 to {max_k}")
    } else if query.offset > MAX_OFFSET {
        format!("offset must be from 0 to {MAX_OFFSET}")
    } else if iter_rule_values(query).count() > MAX_RULE_VALUES {
        format!(
            "where, genres, boost and max_per have over {MAX_RULE_VALUES} values, which is the limit"
        )
    } else if iter_rule_values(query).any(|value| value.len() > MAX_RULE_VALUE_BYTES) {
        format!(
            "a value of where, genres, boost or max_per is over {MAX_RULE_VALUE_BYTES} bytes, which is the limit"
        )
    } else {
        return Ok(());
    };
    Err(ApiError::invalid(message))
}

/// `openapi.json` against the types and the limits above.
#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::{Map, Value, json};

    use super::*;

    fn get_spec(pointer: &str) -> Value {
        let spec: Value = include_str!("openapi.json").parse().unwrap();
        spec.pointer(pointer).unwrap().clone()
    }

    fn get_properties(schema: &str) -> Map<String, Value> {
        serde_json::from_value(get_spec(&format!(
            "/components/schemas/{schema}/properties"
        )))
        .unwrap()
    }

    /// Whether a request with this one field, and a history, is accepted.
    fn accepts_field(name: &str, value: &Value) -> bool {
        let mut body = json!({"history": []});
        body[name] = value.clone();
        let request = serde_json::from_value::<RecommendRequest>(body);
        request.is_ok_and(|it| it.check_limits().is_ok() && it.query.validate().is_ok())
    }

    #[test]
    fn openapi_lists_exactly_the_fields_of_a_recommend_request() {
        let query = serde_json::to_value(Query::default()).unwrap();
        let query_fields = query.as_object().unwrap().keys().map(String::as_str);
        let expected: BTreeSet<_> = query_fields
            .chain(["history", "user", "user_signature"])
            .collect();
        assert_eq!(
            get_properties("RecommendRequest")
                .keys()
                .map(String::as_str)
                .collect::<BTreeSet<_>>(),
            expected
        );
    }

    #[test]
    fn openapi_has_the_types_and_bounds_of_each_field() {
        for (name, schema) in get_properties("RecommendRequest") {
            let examples = schema["examples"].as_array().unwrap();
            assert!(
                examples.iter().all(|example| accepts_field(&name, example)),
                "{name}"
            );
            let types = schema["type"].as_array().unwrap();
            for (kind, sample) in [
                ("string", json!("a=b")),
                ("array", json!([])),
                ("object", json!({})),
            ] {
                assert_eq!(
                    accepts_field(&name, &sample),
                    types.contains(&json!(kind)),
                    "{name} as {kind}"
                );
            }
            for (keyword, step) in [("minimum", -1), ("maximum", 1)] {
                if let Some(bound) = schema[keyword].as_i64() {
                    let accepted =
                        [bound, bound + step].map(|value| accepts_field(&name, &json!(value)));
                    assert_eq!(accepted, [true, false], "{name}'s {keyword}");
                }
            }
            if let Some(max_length) = schema["maxItems"].as_u64() {
                let accepted = [0, 1].map(|excess| {
                    accepts_field(&name, &json!(vec!["a=b"; max_length as usize + excess]))
                });
                assert_eq!(accepted, [true, false], "{name}'s maxItems");
            }
        }
    }

    #[test]
    fn openapi_examples_of_the_other_requests_are_accepted() {
        let properties = get_properties("PredictRequest").into_iter();
        let body = properties
            .map(|(name, schema)| (name, schema["examples"][0].clone()))
            .collect();
        assert!(
            serde_json::from_value::<PredictRequest>(body)
                .unwrap()
                .check_limits()
                .is_ok()
        );

        let parameters = get_spec("/paths/~1similar~1{id}/get/parameters");
        for parameter in parameters
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["in"] == "query")
        {
            let example = &parameter["schema"]["examples"][0];
            let value = example[0]
                .as_str()
                .map_or(example.to_string(), String::from);
            let query = parse_similar_query(vec![(
                parameter["name"].as_str().unwrap().to_owned(),
                value,
            )]);
            assert_ne!(query.unwrap(), Query::default(), "{parameter}");
        }
    }
}
