//! Histories as the input of the encoder.

use crate::data::Item;
use crate::model::trend::{self, Like};

/// The columns that time appends to the embeddings: `Bias`, `Trending`, `Size` and `Fresh`.
pub(super) const TIME_COLUMNS: usize = 4;

/// Items, each with its input weight.
pub(super) type WeightedItems = Vec<(Item, f32)>;

/// Some users' likes, as a ranking model receives them.
pub(crate) struct HistoryInputs {
    pub(crate) likes: Vec<Vec<Like>>,
    /// Each whole history, for the network.
    pub(crate) whole: Vec<WeightedItems>,
}

impl HistoryInputs {
    /// Each whole history, for the EASE matrix, which has no input weights.
    pub(crate) fn to_unweighted(&self) -> Vec<WeightedItems> {
        let drop_weights = |likes: &Vec<Like>| likes.iter().map(|like| (like.item, 1.0)).collect();
        self.likes.iter().map(drop_weights).collect()
    }

    /// The latest likes of each history, weighted by recency.
    pub(crate) fn to_recent(&self) -> Vec<WeightedItems> {
        self.likes
            .iter()
            .map(|likes| trend::weight_by_recency(likes))
            .collect()
    }
}
