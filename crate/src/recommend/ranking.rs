//! Requests and lists by item index, as the stages of the pipeline exchange them.

use super::query::{Query, Source};
use crate::data::{History, Item};

/// An item of a list, by its index in the model.
#[derive(Clone, Debug, PartialEq)]
pub struct RankedItem {
    /// The item.
    pub item: Item,
    /// Higher is better. Scores compare within one list only.
    pub score: f32,
    /// The liked items that contribute most to its score, if reasons were requested.
    pub because: Option<Vec<Item>>,
}

impl From<(Item, f32)> for RankedItem {
    fn from((item, score): (Item, f32)) -> Self {
        Self {
            item,
            score,
            because: None,
        }
    }
}

/// One user's list.
#[derive(Clone, Debug, PartialEq)]
pub struct RankedList {
    /// The best first.
    pub items: Vec<RankedItem>,
    /// What it is based on.
    pub source: Source,
}

/// What differs between the users who share a candidate selection.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) history: History<'a>,
    /// The items of [`Query::exclude`], ascending.
    pub(super) excluded: &'a [Item],
    pub(super) query: &'a Query,
}

/// Orders by descending score, and then by ascending item.
pub(super) fn compare_ranks(a: &(Item, f32), b: &(Item, f32)) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

/// The best `count` of some scored items, in the order of [`compare_ranks`].
pub(super) fn select_top(mut items: Vec<(Item, f32)>, count: usize) -> Vec<(Item, f32)> {
    if count < items.len() {
        items.select_nth_unstable_by(count, compare_ranks);
        items.truncate(count);
    }
    items.sort_unstable_by(compare_ranks);
    items
}
