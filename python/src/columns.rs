//! A frame's columns, copied from Python's buffers.

use cinecoder::io::{self, ColumnBatch, Value};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::diagnostics::reject_argument;

/// Consecutive rows of one column. The call that receives it leaves it empty.
#[pyclass]
pub struct Column(io::Column);

#[pymethods]
impl Column {
    #[classattr]
    const NULL_INTEGER: i64 = io::NULL_INTEGER;

    #[staticmethod]
    fn from_integers(py: Python, values: PyBuffer<i64>) -> PyResult<Self> {
        Ok(Self(io::Column::Integer(values.to_vec(py)?)))
    }

    #[staticmethod]
    fn from_floats(py: Python, values: PyBuffer<f64>) -> PyResult<Self> {
        Ok(Self(io::Column::Float(values.to_vec(py)?)))
    }

    #[staticmethod]
    fn from_times(py: Python, seconds: PyBuffer<i64>) -> PyResult<Self> {
        Ok(Self(io::Column::Time(seconds.to_vec(py)?)))
    }

    #[staticmethod]
    fn from_text(py: Python, bytes: PyBuffer<u8>, offsets: PyBuffer<i64>) -> PyResult<Self> {
        let offsets = offsets
            .to_vec(py)?
            .into_iter()
            .map(|offset| offset as usize)
            .collect();
        Ok(Self(io::Column::Text {
            bytes: bytes.to_vec(py)?,
            offsets,
        }))
    }

    #[staticmethod]
    fn from_dictionary(py: Python, values: &mut Self, codes: PyBuffer<u32>) -> PyResult<Self> {
        Ok(Self(io::Column::Dictionary {
            values: Box::new(values.take()),
            codes: codes.to_vec(py)?,
        }))
    }
}

impl Column {
    fn take(&mut self) -> io::Column {
        std::mem::replace(&mut self.0, io::Column::Mixed(Vec::new()))
    }
}

pub fn take_batch(columns: Vec<PyRefMut<Column>>) -> ColumnBatch {
    ColumnBatch {
        columns: columns
            .into_iter()
            .map(|mut column| column.take())
            .collect(),
        lines: Vec::new(),
    }
}

/// Each value of a JSON array as the text that a CSV file would hold, which is also the value as an id.
#[pyfunction]
pub fn format_values(json: &str) -> PyResult<Vec<String>> {
    let values: Vec<serde_json::Value> =
        serde_json::from_str(json).map_err(reject_argument("values"))?;
    Ok(values
        .into_iter()
        .map(|value| Value::from(value).to_text().into_owned())
        .collect())
}
