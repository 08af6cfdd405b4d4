//! EASE (Steck 2019): a weight from each item to each other item. A history's scores are the sum
//! of its items' rows.

#[cfg(not(target_family = "wasm"))]
mod solve;

use std::sync::Arc;

use burn::tensor::{Device, Tensor};

use crate::Result;
use crate::backend::{self, upload_matrix};
use crate::batch::{SampledItems, SparseRows};
use crate::config::Ease;
use crate::data::{EmbeddingRow, Item, Matrix};

/// The EASE matrix. It has a closed form and is not trained, so it stays on the CPU, and clones
/// share its memory.
#[derive(Clone, Debug)]
pub(crate) struct EaseMatrix {
    /// The items that have a row and a column.
    pub(crate) items: Arc<SampledItems>,
    /// `[from, to]`
    pub(crate) weights: Tensor<2>,
}

impl EaseMatrix {
    /// The most popular `recipe.item_count` items with a nonzero count (all of them if that is 0),
    /// ascending.
    pub(crate) fn choose_items(counts: &[u32], recipe: &Ease) -> Vec<EmbeddingRow> {
        let mut items: Vec<_> = EmbeddingRow::all(counts.len())
            .filter(|row| counts[row.index()] > 0)
            .collect();
        if recipe.item_count > 0 {
            items.sort_by_key(|row| std::cmp::Reverse(counts[row.index()]));
            items.truncate(recipe.item_count);
            items.sort_unstable();
        }
        items
    }

    /// `items` must be ascending, and less than `item_count`.
    pub(crate) fn new(item_count: usize, items: &[EmbeddingRow], weights: Vec<f32>) -> Self {
        Self {
            items: SampledItems::from_rows(item_count, items.iter().copied()),
            weights: upload_matrix(weights, [items.len(); 2], &Device::flex()),
        }
    }

    /// Fits the EASE matrix to `train`. Also returns its squared error averaged over the users.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn solve(train: &Matrix, recipe: &Ease) -> Result<(Self, f64)> {
        let items = Self::choose_items(&train.count_users_by_item(), recipe);
        let (weights, loss) = solve::solve_closed_form(train, &items, recipe)?;
        Ok((Self::new(train.width(), &items, weights), loss))
    }

    /// The solver is omitted from the page, to which it would add more code than the rest of
    /// training.
    #[cfg(target_family = "wasm")]
    pub(crate) fn solve(_: &Matrix, _: &Ease) -> Result<(Self, f64)> {
        let message = "the browser build cannot solve an EASE matrix; train on the command line, then open the model here";
        Err(crate::Error::setting("shallow", message))
    }

    pub(crate) fn contains(&self, item: Item) -> bool {
        self.items.find(item.to_row()).is_some()
    }

    /// For each history of weighted items, the scores of [`EaseMatrix::items`].
    pub(crate) fn compute_scores(&self, histories: &[Vec<(Item, f32)>]) -> Tensor<2> {
        let to_ease_entry = |&(item, weight): &(Item, f32)| {
            Some((EmbeddingRow(self.items.find(item.to_row())?.0), weight))
        };
        let mut input = SparseRows::default();
        for history in histories {
            input.push(history.iter().filter_map(to_ease_entry));
        }
        backend::select_backend(&self.weights.device()).encode_input(&self.weights, &input)
    }
}
