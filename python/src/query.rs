//! Requests, which arrive as the JSON that the server takes.

use cinecoder::recommend::Event;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

use crate::diagnostics::{convert_error, reject_argument};

#[pyclass(frozen)]
pub struct Query(pub cinecoder::Query);

#[pymethods]
impl Query {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let query: cinecoder::Query = serde_json::from_str(json).map_err(|error| {
            find_invalid_keyword(json).unwrap_or_else(|| reject_argument("keywords")(error))
        })?;
        query.validate().map_err(convert_error)?;
        Ok(Self(query))
    }

    #[getter]
    fn reason_count(&self) -> usize {
        self.0.reasons
    }
}

/// The exception for the first field of `json` that is invalid on its own, since serde's errors do
/// not name their field.
fn find_invalid_keyword(json: &str) -> Option<PyErr> {
    let defaults = json!(cinecoder::Query::default());
    let fields: Map<String, Value> = serde_json::from_str(json).ok()?;
    fields.into_iter().find_map(|(name, value)| {
        let error = serde_json::from_value::<cinecoder::Query>(json!({ &name: value })).err()?;
        Some(match defaults.get(&name) {
            Some(_) => reject_argument(&name)(error),
            None => PyTypeError::new_err(format!("unexpected keyword argument '{name}'")),
        })
    })
}

pub fn parse_history(json: &str) -> PyResult<Vec<Event>> {
    // An error from a `Value` has no line and column, which would refer to text that the user never saw.
    let events = serde_json::from_str(json).and_then(serde_json::from_value);
    events.map_err(reject_argument("history"))
}
