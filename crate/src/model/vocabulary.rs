//! What a model knows of its items, and of how its data was read.

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::data::{Fingerprint, Index, Item, ItemStatistics, Schema};
use crate::io::Ids;

#[derive(Clone, Debug)]
pub(crate) struct Vocabulary {
    /// The items of the training data. They are the same [`Item`]s in the data and in the model.
    pub(crate) trained: Ids,
    /// Those that only the catalog has. They come after the others.
    pub(crate) added: Ids,
    /// The ids that had events, but were filtered out of the training data. They are not items.
    pub(crate) filtered: Ids,
    /// For each item, whether its embedding comes from its features alone. It may be empty.
    pub(crate) is_cold_start: Vec<bool>,
    /// For each item, whether it has events but no like. Its embedding then comes from its features
    /// too, so that it counts in a history, but it is never listed. It may be empty.
    pub(crate) is_input_only: Vec<bool>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) schema: Schema,
    pub(crate) item_statistics: ItemStatistics,
    pub(crate) fingerprint: Fingerprint,
}

impl Vocabulary {
    pub(crate) fn len(&self) -> usize {
        self.trained.len() + self.added.len()
    }

    pub(crate) fn iter_ids(&self) -> impl Iterator<Item = &String> {
        self.trained.iter().chain(self.added.iter())
    }

    pub(crate) fn find_item(&self, id: &str) -> Option<Item> {
        let added = || Some(self.trained.len() + self.added.position(id)?);
        self.trained
            .position(id)
            .or_else(added)
            .map(Item::from_index)
    }

    pub(crate) fn get_id(&self, item: Item) -> Option<&str> {
        let added = || self.added.get(item.index() - self.trained.len());
        self.trained
            .get(item.index())
            .or_else(added)
            .map(String::as_str)
    }
}
