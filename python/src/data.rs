//! Reading: the options, a table's records, and the data set that they make.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use cinecoder::catalog;
use cinecoder::data::{self, ColumnNames, HoldoutRequest, Part};
use cinecoder::io::Value;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;

use crate::columns::{Column, take_batch};
use crate::diagnostics::{
    Messages, convert_error, format_diagnostics, parse_keyword, reject_argument,
};
use crate::runtime::{run_detached, to_py_bytes};

/// How a model's training data was read.
#[pyclass(frozen)]
pub struct Schema(pub data::Schema);

#[pymethods]
impl Schema {
    /// The name of each role's column, as JSON.
    fn format_columns(&self) -> String {
        json!(self.0.columns).to_string()
    }
}

#[pyclass(frozen)]
pub struct ReadOptions(data::ReadOptions);

fn parse_optional<T: FromStr<Err: Display>>(
    keywords: &BTreeMap<String, String>,
    name: &str,
) -> PyResult<Option<T>> {
    keywords
        .get(name)
        .map(|text| parse_keyword(name, text))
        .transpose()
}

#[pymethods]
impl ReadOptions {
    #[new]
    fn new(
        keywords: BTreeMap<String, String>,
        ignores_times: bool,
        following: Option<&Schema>,
    ) -> PyResult<Self> {
        let get_column = |role: &str| keywords.get(role).cloned();
        Ok(Self(data::ReadOptions {
            layout: parse_optional(&keywords, "layout")?,
            columns: ColumnNames {
                user: get_column("user"),
                item: get_column("item"),
                value: get_column("value"),
                time: get_column("time"),
                event: get_column("event"),
            },
            values: parse_optional(&keywords, "values")?,
            scale: parse_optional(&keywords, "scale")?,
            unrated: parse_optional(&keywords, "unrated")?,
            like_from: parse_optional(&keywords, "like_from")?,
            weights: parse_optional(&keywords, "weights")?,
            ignores_times,
            following: following.map(|schema| schema.0.clone()),
            ..data::ReadOptions::default()
        }))
    }

    /// These options, for a table of which only the users and the items are needed.
    fn for_pairs(&self) -> Self {
        Self(self.0.clone().for_pairs())
    }
}

/// It holds `None` once it has returned its records.
#[pyclass]
pub struct FrameReader(Option<data::FrameReader>);

fn report_finished() -> PyErr {
    PyRuntimeError::new_err("the reader has finished")
}

#[pymethods]
impl FrameReader {
    #[classattr]
    const SAMPLE_ROWS: usize = data::FrameReader::SAMPLE_ROWS;

    #[new]
    fn new(
        names: Vec<String>,
        sample: Vec<PyRefMut<Column>>,
        options: &ReadOptions,
    ) -> PyResult<Self> {
        let reader = data::FrameReader::new(&names, &take_batch(sample), &options.0);
        Ok(Self(Some(reader.map_err(convert_error)?)))
    }

    fn required_columns(&self) -> PyResult<Vec<usize>> {
        Ok(self
            .0
            .as_ref()
            .ok_or_else(report_finished)?
            .required_columns()
            .to_vec())
    }

    fn schema(&self) -> PyResult<Schema> {
        Ok(Schema(
            self.0
                .as_ref()
                .ok_or_else(report_finished)?
                .schema()
                .clone(),
        ))
    }

    fn append(&mut self, py: Python, columns: Vec<PyRefMut<Column>>) -> PyResult<()> {
        let reader = self.0.as_mut().ok_or_else(report_finished)?;
        let batch = take_batch(columns);
        run_detached(py, || reader.append(&batch))
    }

    fn finish(&mut self, py: Python) -> PyResult<Records> {
        let reader = self.0.take().ok_or_else(report_finished)?;
        run_detached(py, || reader.finish()).map(Records)
    }
}

/// Rows in their original order.
#[pyclass]
pub struct Records(pub data::Records);

#[pymethods]
impl Records {
    #[staticmethod]
    fn read(py: Python, path: PathBuf, options: &ReadOptions) -> PyResult<Self> {
        run_detached(py, || data::Records::read(path, &options.0)).map(Self)
    }

    /// Each row's user and item.
    fn list_pairs(&self) -> (Vec<&str>, Vec<&str>) {
        self.0.iter_pairs().unzip()
    }

    /// Each row's seconds since 1970, as u32.
    fn times(&self, py: Python) -> Py<PyBytes> {
        to_py_bytes(py, self.0.times())
    }

    /// Each row's part, as a u8 index into the fields of Python's `Split`.
    fn assign_parts(
        &self,
        py: Python,
        options: &ReadOptions,
        holdout: HoldoutKeywords,
        keep_seen: bool,
        seed: u64,
    ) -> PyResult<(Py<PyBytes>, Messages)> {
        let request = holdout.parse()?;
        let (parts, diagnostics) = run_detached(py, || {
            request.assign_parts(&self.0, &options.0, keep_seen, seed)
        })?;
        let get_field_index = |part: Part| match part {
            Part::Train => 0,
            Part::ValidationInput => 1,
            Part::ValidationTarget => 2,
            Part::TestInput => 3,
            Part::TestTarget => 4,
            Part::Excluded | Part::Unused => u8::MAX,
        };
        let indices: Vec<_> = parts.into_iter().map(get_field_index).collect();
        Ok((to_py_bytes(py, &indices), format_diagnostics(&diagnostics)))
    }
}

/// The keywords `split` and `holdout`, and `before` as JSON.
#[derive(FromPyObject)]
pub struct HoldoutKeywords(Option<String>, Option<usize>, String);

impl HoldoutKeywords {
    pub fn parse(self) -> PyResult<HoldoutRequest> {
        let Self(kind, size, before) = self;
        let before: Option<Value> =
            serde_json::from_str(&before).map_err(reject_argument("before"))?;
        Ok(HoldoutRequest {
            kind: kind.map(|kind| parse_keyword("split", &kind)).transpose()?,
            size,
            before: before
                .map(|it| it.to_time())
                .transpose()
                .map_err(reject_argument("before"))?,
        })
    }
}

#[pyclass(frozen)]
pub struct ItemTable(pub catalog::ItemTable);

#[pymethods]
impl ItemTable {
    #[staticmethod]
    fn read(py: Python, path: PathBuf, id_column: Option<String>) -> PyResult<Self> {
        let mut table = run_detached(py, || catalog::ItemTable::read(path))?;
        table.id_column = id_column;
        Ok(Self(table))
    }

    #[staticmethod]
    fn from_columns(
        names: Vec<String>,
        columns: Vec<PyRefMut<Column>>,
        id_column: Option<String>,
    ) -> Self {
        let mut table = catalog::ItemTable::from_frame(names, &take_batch(columns));
        table.id_column = id_column;
        Self(table)
    }

    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        serde_json::from_str(json)
            .map(Self)
            .map_err(reject_argument("items"))
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(reject_argument("items"))
    }
}

#[pyclass(frozen)]
pub struct Dataset(pub cinecoder::Dataset);

#[pymethods]
impl Dataset {
    /// It leaves `records` empty.
    #[new]
    fn new(
        py: Python,
        records: &mut Records,
        options: &ReadOptions,
        items: Option<&ItemTable>,
    ) -> PyResult<Self> {
        let records = std::mem::take(&mut records.0);
        run_detached(py, || {
            let data = cinecoder::Dataset::from_records(records, &options.0)?;
            match items {
                Some(table) => data.with_items(&table.0).map(Self),
                None => Ok(Self(data)),
            }
        })
    }

    /// How it was read, and then what was skipped or assumed.
    fn list_messages(&self) -> Messages {
        let mut messages = vec![(false, format!("Read {}", self.0.summary))];
        messages.extend(format_diagnostics(&self.0.diagnostics));
        messages
    }

    /// `pairs`, `counts` or `ratings`.
    fn get_value_kind(&self) -> String {
        self.0.feedback().values.to_string()
    }
}
