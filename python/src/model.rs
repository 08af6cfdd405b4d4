//! A model's answers, as arrays. An item is its index in `list_item_ids`.

use std::path::PathBuf;

use cinecoder::data::Events;
use cinecoder::evaluate::{Comparison, EvaluatedModel};
use cinecoder::recommend::{self, Source};
use cinecoder::report::html;
use cinecoder::text::format_count;
use cinecoder::{Diagnostic, DiagnosticKind, Error, Item, Recommender};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;

use crate::data::{Dataset, ItemTable, Records, Schema};
use crate::diagnostics::{Messages, convert_error, format_diagnostics, reject_argument};
use crate::lists::{Lists, ListsBuilder};
use crate::query::{Query, parse_history};
use crate::runtime::{CancellationToken, run_detached, to_py_bytes};

/// Many users' events, over the items of the model that resolved them.
#[pyclass(frozen)]
pub struct Histories(recommend::Histories);

#[pymethods]
impl Histories {
    fn list_users(&self) -> Vec<&str> {
        self.0.users.iter().map(String::as_str).collect()
    }

    /// Fails if the model has none of the items, and warns if it lacks some.
    fn check_matches(&self) -> PyResult<Messages> {
        let warning = self.0.check_matches().map_err(convert_error)?;
        Ok(format_diagnostics(warning.as_slice()))
    }

    /// For pickling: each user's event count, and each event's item, value and time, all as u32.
    fn to_bytes(&self, py: Python) -> [Py<PyBytes>; 2] {
        let histories = self.0.events.histories();
        let counts: Vec<_> = histories
            .clone()
            .map(|it| it.iter().count() as u32)
            .collect();
        let events = histories.flat_map(|history| history.iter());
        let events: Vec<_> = events
            .map(|(item, value, time)| [item.0, value.to_bits(), time])
            .collect();
        [to_py_bytes(py, &counts), to_py_bytes(py, &events)]
    }

    #[staticmethod]
    fn from_bytes(
        model: &Model,
        users: Vec<String>,
        counts: &[u8],
        events: &[u8],
    ) -> PyResult<Self> {
        let counts: Vec<u32> = bytemuck::pod_collect_to_vec(counts);
        let events: Vec<[u32; 3]> = bytemuck::pod_collect_to_vec(events);
        let mut remaining = &events[..];
        let histories = counts.iter().map(|&count| {
            let history = remaining.split_off(..count as usize).unwrap_or_default();
            history
                .iter()
                .map(|&[item, value, time]| (Item(item), f32::from_bits(value), time))
        });
        let model = model.recommender.model();
        Ok(Self(recommend::Histories {
            users: users.try_into().map_err(reject_argument("users"))?,
            events: Events::from_histories(model.items().len(), model.feedback().values, histories),
            unknown_count: 0,
        }))
    }
}

#[pyclass(frozen)]
pub struct Model {
    /// The model as it was trained, which is what is saved and fine-tuned.
    pub trained: Recommender,
    /// The same with any item table, whose new items are cold-start items.
    recommender: Recommender,
}

impl From<cinecoder::Model> for Model {
    fn from(model: cinecoder::Model) -> Self {
        let trained = Recommender::new(model);
        Self {
            recommender: trained.clone(),
            trained,
        }
    }
}

fn warn_of_unknown_ids(ids: &[String]) -> Option<Diagnostic> {
    let first = ids.first()?;
    let count = format_count(ids.len(), "unknown id");
    Some(Diagnostic::warning(format!(
        "skipped {count}, such as {first:?}"
    )))
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        run_detached(py, || cinecoder::Model::load(path).map(Self::from))
    }

    #[staticmethod]
    fn from_bytes(py: Python, file: &[u8]) -> PyResult<Self> {
        run_detached(py, || {
            cinecoder::Model::from_bytes("the model", file).map(Self::from)
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        run_detached(py, || self.trained.model().save(path))
    }

    fn to_bytes(&self, py: Python) -> PyResult<Py<PyBytes>> {
        let file = run_detached(py, || self.trained.model().to_bytes())?;
        Ok(to_py_bytes(py, &file))
    }

    fn with_items(&self, py: Python, table: &ItemTable) -> PyResult<(Self, Messages)> {
        run_detached(py, || {
            let (joined, diagnostics) = self.trained.with_items(&table.0)?;
            let model = Self {
                trained: self.trained.clone(),
                recommender: joined.with_cold_start_items()?,
            };
            Ok((model, format_diagnostics(&diagnostics)))
        })
    }

    fn schema(&self) -> Schema {
        Schema(self.trained.model().schema().clone())
    }

    fn list_item_ids(&self) -> Vec<&str> {
        let model = self.recommender.model();
        model.items().map(|item| model.get_id(item)).collect()
    }

    /// Each item's title, or `None` if no item has one.
    fn list_titles(&self) -> Option<Vec<Option<&str>>> {
        let titles = self
            .recommender
            .model()
            .items()
            .map(|item| self.recommender.get_title(item));
        self.recommender.has_titles().then(|| titles.collect())
    }

    /// Whether each item is a cold-start item, or `None` if none is.
    fn list_cold_start_flags(&self) -> Option<Vec<bool>> {
        let model = self.recommender.model();
        let flags: Vec<_> = model
            .items()
            .map(|item| model.is_cold_start(item))
            .collect();
        flags.contains(&true).then_some(flags)
    }

    /// The ids of the item that has `name` as its id, or else of all with exactly that title.
    fn search_ids(&self, py: Python, name: &str) -> PyResult<Vec<&str>> {
        let items = run_detached(py, || Ok(self.recommender.search_all(name)))?;
        Ok(items
            .into_iter()
            .map(|item| self.recommender.model().get_id(item))
            .collect())
    }

    /// Its report and its settings, as JSON.
    fn describe(&self) -> String {
        let model = self.trained.model();
        json!({ "report": model.report, "settings": model.config().applicable_settings() })
            .to_string()
    }

    /// Its learning curves, as an HTML page.
    fn render_curves(&self) -> String {
        let model = self.trained.model();
        let curves = html::render_learning_curves(&[("", &model.report)]);
        let title = format!("cinecoder: preset {}", model.config().preset);
        html::render_page(&title, &html::render_section("Learning", &curves))
    }

    fn resolve_histories(&self, py: Python, data: &Dataset) -> PyResult<Histories> {
        run_detached(py, || {
            Ok(Histories(self.recommender.resolve_histories(&data.0)))
        })
    }

    /// `histories`, which `source` has resolved, over this model's items.
    fn transfer_histories(
        &self,
        py: Python,
        histories: &Histories,
        source: &Self,
    ) -> PyResult<Histories> {
        let source = source.recommender.model();
        run_detached(py, || {
            self.recommender.transfer_histories(&histories.0, source)
        })
        .map(Histories)
    }

    fn check_query(&self, py: Python, query: &Query) -> PyResult<Messages> {
        let warnings = run_detached(py, || self.recommender.check_query(&query.0))?;
        Ok(format_diagnostics(&warnings))
    }

    /// One list. With `user`, which is stored histories and an id, `history` is appended to that user's.
    fn recommend(
        &self,
        py: Python,
        history: &str,
        user: Option<(PyRef<Histories>, String)>,
        query: &Query,
    ) -> PyResult<Lists> {
        let history = parse_history(history)?;
        let user = user.as_ref().map(|(histories, id)| (&histories.0, id));
        let mut answer = run_detached(py, || match user {
            Some((histories, id)) => self
                .recommender
                .recommend_for_user(histories, id, &history, &query.0),
            None => self.recommender.recommend(&history, &query.0),
        })?;
        answer.warnings.extend(warn_of_unknown_ids(&answer.unknown));
        let mut lists = ListsBuilder::default();
        lists.push_answer(&answer, self.recommender.model());
        Ok(lists.finish(py, &answer.warnings))
    }

    /// A list for each user of `histories`, in order.
    fn recommend_all(
        &self,
        py: Python,
        histories: &Histories,
        query: &Query,
        token: &CancellationToken,
    ) -> PyResult<Lists> {
        let mut lists = ListsBuilder::default();
        let warnings = run_detached(py, || {
            self.recommender
                .recommend_all(&histories.0, &query.0, |_, list| {
                    lists.push(&list.items, list.source);
                    token.require_active()
                })
        })?;
        Ok(lists.finish(py, &warnings))
    }

    /// A list for each of `ids`, in order.
    fn find_similar(
        &self,
        py: Python,
        ids: Vec<String>,
        query: &Query,
        token: &CancellationToken,
    ) -> PyResult<Lists> {
        let find_item = |id: &String| {
            let item = self.recommender.model().find_item(id);
            item.ok_or_else(|| {
                Error::new(DiagnosticKind::Lookup, format!("no item has the id {id:?}"))
            })
        };
        let mut lists = ListsBuilder::default();
        let warnings = run_detached(py, || {
            let items = ids.iter().map(find_item).collect::<Result<Vec<_>, _>>()?;
            self.recommender
                .similar_to_all(&items, &query.0, |_, list| {
                    lists.push(list, Source::Personal);
                    token.require_active()
                })
        })?;
        Ok(lists.finish(py, &warnings))
    }

    /// An f32 for each row of `pairs`: its score, or NaN.
    fn score_pairs(
        &self,
        py: Python,
        histories: &Histories,
        pairs: &Records,
        query: &Query,
    ) -> PyResult<Py<PyBytes>> {
        let scores = run_detached(py, || {
            self.recommender
                .score_pairs(&histories.0, &pairs.0, &query.0)
        })?;
        let scores: Vec<_> = scores
            .into_iter()
            .map(|score| score.unwrap_or(f32::NAN))
            .collect();
        Ok(to_py_bytes(py, &scores))
    }

    /// An f32 for each row of `pairs`.
    fn predict_pairs(
        &self,
        py: Python,
        histories: &Histories,
        pairs: &Records,
    ) -> PyResult<Py<PyBytes>> {
        let ratings = run_detached(py, || {
            self.recommender.predict_pairs(&histories.0, &pairs.0)
        })?;
        Ok(to_py_bytes(py, &ratings))
    }

    fn predict(
        &self,
        py: Python,
        history: &str,
        items: Vec<String>,
    ) -> PyResult<(Vec<f32>, Messages)> {
        let history = parse_history(history)?;
        let (ratings, unknown) = run_detached(py, || self.recommender.predict(&history, &items))?;
        Ok((
            ratings,
            format_diagnostics(warn_of_unknown_ids(&unknown).as_slice()),
        ))
    }

    fn explain(
        &self,
        py: Python,
        history: &str,
        items: Vec<String>,
        reason_count: usize,
    ) -> PyResult<Vec<Vec<String>>> {
        let history = parse_history(history)?;
        run_detached(py, || {
            self.recommender.explain(&history, &items, reason_count)
        })
    }

    /// The scores, as JSON.
    fn evaluate(
        &self,
        py: Python,
        history: &Dataset,
        target: &Dataset,
        depths: Vec<usize>,
        keep_seen: Option<bool>,
    ) -> PyResult<(String, Messages)> {
        let model = EvaluatedModel {
            name: "the model",
            recommender: &self.recommender,
            history: &history.0,
        };
        run_detached(py, || {
            let comparison = Comparison::new(&[model], &target.0, &depths, keep_seen)?;
            Ok((
                comparison.to_json().to_string(),
                format_diagnostics(&comparison.diagnostics),
            ))
        })
    }

    /// The items that have a vector as u32, and those vectors as f32.
    fn embed_items(&self, py: Python) -> PyResult<[Py<PyBytes>; 2]> {
        let (items, vectors) = run_detached(py, || self.recommender.embed_items())?;
        Ok([to_py_bytes(py, &items), to_py_bytes(py, &vectors.values)])
    }

    /// A vector of f32 for each user of `histories`.
    fn embed_users(&self, py: Python, histories: &Histories) -> PyResult<Py<PyBytes>> {
        let vectors = run_detached(py, || self.recommender.embed_users(&histories.0.events))?;
        Ok(to_py_bytes(py, &vectors.values))
    }
}
