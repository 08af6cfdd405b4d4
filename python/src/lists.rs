//! Ranked lists as flat arrays. An item is its index in the model.

use cinecoder::recommend::{Answer, RankedItem, Source};
use cinecoder::{Diagnostic, Item, Model};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::diagnostics::{Messages, format_diagnostics};
use crate::runtime::to_py_bytes;

#[derive(Default)]
pub struct ListsBuilder {
    lengths: Vec<u32>,
    is_popular: Vec<u8>,
    items: Vec<Item>,
    scores: Vec<f32>,
    reason_counts: Vec<u32>,
    reasons: Vec<Item>,
}

/// Concatenated lists. Python receives it as a dict.
#[derive(IntoPyObject)]
pub struct Lists {
    /// `[lists]`, u32
    lengths: Py<PyBytes>,
    /// `[lists]`, bool
    is_popular: Py<PyBytes>,
    /// `[entries]`, u32
    items: Py<PyBytes>,
    /// `[entries]`, f32
    scores: Py<PyBytes>,
    /// `[entries]`, u32, if reasons were requested
    reason_counts: Py<PyBytes>,
    /// `[reasons]`, u32
    reasons: Py<PyBytes>,
    messages: Messages,
}

impl ListsBuilder {
    pub fn push(&mut self, list: &[RankedItem], source: Source) {
        self.lengths.push(list.len() as u32);
        self.is_popular.push((source == Source::Popular).into());
        self.items.extend(list.iter().map(|entry| entry.item));
        self.scores.extend(list.iter().map(|entry| entry.score));
        for reasons in list.iter().filter_map(|entry| entry.because.as_ref()) {
            self.reason_counts.push(reasons.len() as u32);
            self.reasons.extend(reasons);
        }
    }

    pub fn push_answer(&mut self, answer: &Answer, model: &Model) {
        let find_item = |id: &String| {
            model
                .find_item(id)
                .expect("an answer names the model's items")
        };
        let entries = answer.items.iter().map(|entry| RankedItem {
            item: find_item(&entry.item),
            score: entry.score,
            because: entry
                .because
                .as_ref()
                .map(|ids| ids.iter().map(find_item).collect()),
        });
        self.push(&entries.collect::<Vec<_>>(), answer.source);
    }

    pub fn finish(self, py: Python, diagnostics: &[Diagnostic]) -> Lists {
        Lists {
            lengths: to_py_bytes(py, &self.lengths),
            is_popular: to_py_bytes(py, &self.is_popular),
            items: to_py_bytes(py, &self.items),
            scores: to_py_bytes(py, &self.scores),
            reason_counts: to_py_bytes(py, &self.reason_counts),
            reasons: to_py_bytes(py, &self.reasons),
            messages: format_diagnostics(diagnostics),
        }
    }
}
