//! The candidates of a query with their offsets, its caps and paging, and a cache of recent ones.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::caps::{Cap, admit_item};
use super::query::Query;
use super::ranking::RankedItem;
use crate::data::Item;
use crate::{Diagnostic, Result};

/// Under a cap, a ranking is first this many times as deep as the list. Depth costs far less than a
/// second pass over the embedding matrix.
const INITIAL_DEPTH_FACTOR: usize = 16;
/// A ranking that does not fill its list is repeated this many times as deep.
const DEPTH_GROWTH_FACTOR: usize = 8;
const MAX_CACHED_SELECTIONS: usize = 128;
/// The most offsets in all cached selections together (32 MB).
const MAX_CACHED_OFFSETS: usize = 1 << 23;

/// The part of a query that does not depend on the user, in the model's terms.
#[derive(Debug)]
pub(super) struct Selection {
    /// Each item's offset, with boosts and the popularity penalty, or [`EXCLUDED`].
    pub(super) offsets: Vec<f32>,
    pub(super) candidates: Option<Vec<Item>>,
    pub(super) caps: Vec<Cap>,
    /// The ids in the query that the model does not know.
    pub(super) unknown: Vec<String>,
    pub(super) warnings: Vec<Diagnostic>,
}

impl Selection {
    /// `query` without what may differ between users, so that equal keys give equal selections.
    pub(super) fn get_key(query: &Query) -> Query {
        Query {
            k: None,
            offset: 0,
            exclude: Vec::new(),
            keep_seen: None,
            reasons: 0,
            ..query.clone()
        }
    }

    pub(super) fn contains(&self, item: Item) -> bool {
        self.offsets[item.index()].is_finite()
    }

    /// Adds `amount` to the offset of each item for which `is_affected` has `true`.
    pub(super) fn add_to_offsets(&mut self, amount: f32, is_affected: impl Iterator<Item = bool>) {
        for (offset, is_affected) in self.offsets.iter_mut().zip(is_affected) {
            *offset += if is_affected { amount } else { 0.0 };
        }
    }

    /// The depth of the ranking that is likely to fill the list of `query`.
    pub(super) fn compute_depth(&self, query: &Query) -> usize {
        let factor = if self.caps.is_empty() {
            1
        } else {
            INITIAL_DEPTH_FACTOR
        };
        let length = query.resolve_k().saturating_add(query.offset);
        length.saturating_mul(factor).min(self.offsets.len())
    }

    /// The requested page of `ranking`, without the items that exceed a cap. `rank_deeper` returns a
    /// longer ranking, so that the list is full whenever enough items exist.
    pub(super) fn apply_caps_and_paging(
        &self,
        mut ranking: Vec<(Item, f32)>,
        query: &Query,
        rank_deeper: impl Fn(usize) -> Result<Vec<(Item, f32)>>,
    ) -> Result<Vec<RankedItem>> {
        let k = query.resolve_k();
        let mut depth = self.compute_depth(query);
        loop {
            let is_complete = ranking.len() < depth || depth == self.offsets.len();
            let mut counts = HashMap::default();
            let within_caps = ranking
                .into_iter()
                .filter(|&(item, _)| admit_item(&self.caps, item, &mut counts));
            let page: Vec<_> = within_caps
                .skip(query.offset)
                .take(k)
                .map(RankedItem::from)
                .collect();
            if page.len() == k || is_complete {
                return Ok(page);
            }
            depth = depth
                .saturating_mul(DEPTH_GROWTH_FACTOR)
                .min(self.offsets.len());
            ranking = rank_deeper(depth)?;
        }
    }
}

/// Selections by [`Selection::get_key`], the least recently used first.
#[derive(Debug, Default)]
pub(super) struct SelectionCache(Mutex<Vec<(Query, Arc<Selection>)>>);

impl SelectionCache {
    /// The selection for `query`. `compute` runs outside the lock.
    pub(super) fn get_or_compute(
        &self,
        query: &Query,
        compute: impl FnOnce() -> Result<Selection>,
    ) -> Result<Arc<Selection>> {
        // Lists of ids seldom repeat, and would evict the filters that do.
        if query.candidates.is_some() || query.allow.is_some() {
            return compute().map(Arc::new);
        }
        let key = Selection::get_key(query);
        let lock_entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut entries = lock_entries();
            if let Some(index) = entries.iter().rposition(|(other, _)| *other == key) {
                let selection = entries[index].1.clone();
                entries[index..].rotate_left(1);
                return Ok(selection);
            }
        }
        let selection = Arc::new(compute()?);
        let offset_count = selection.offsets.len() * (1 + selection.caps.len());
        let capacity = (MAX_CACHED_OFFSETS / offset_count.max(1)).clamp(1, MAX_CACHED_SELECTIONS);
        let mut entries = lock_entries();
        entries.push((key, selection.clone()));
        let excess_count = entries.len().saturating_sub(capacity);
        entries.drain(..excess_count);
        Ok(selection)
    }
}
