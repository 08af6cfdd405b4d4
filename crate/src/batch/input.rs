//! Encodes one history as the network's input and target.

use super::sparse::SparseRows;
use crate::config::{Architecture, Input, Recipe, Target};
use crate::data::{EmbeddingRow, Item, ItemStatistics};
use crate::random::RandomKey;

/// Histories after input dropout. Each matrix has one row per user.
#[derive(Debug, Default)]
pub(super) struct CorruptedBatch {
    /// The network's input.
    pub(super) input: SparseRows<EmbeddingRow>,
    /// The reconstruction target.
    pub(super) target: SparseRows<EmbeddingRow>,
    /// The likes that are neither targets nor negatives. It has no rows if the recipe masks
    /// nothing.
    pub(super) masked: SparseRows<EmbeddingRow>,
}

/// Encodes histories as sparse rows of embedding indices, as a recipe specifies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputEncoding<'a> {
    pub(crate) network: &'a Architecture,
    item_statistics: &'a ItemStatistics,
    pub(crate) predicts_ratings: bool,
    is_weighted: bool,
}

impl<'a> InputEncoding<'a> {
    /// The encoding of `recipe`, or `None` if it has no network.
    pub(crate) fn from_recipe(
        recipe: &'a Recipe,
        item_statistics: &'a ItemStatistics,
    ) -> Option<Self> {
        Some(Self {
            network: recipe.autoencoder()?.network,
            item_statistics,
            predicts_ratings: recipe.predicts_ratings(),
            is_weighted: recipe.ranking().is_some_and(|ranking| ranking.weighted),
        })
    }

    /// The network's input for `value`: the rating, or the input weight of the like.
    #[inline]
    pub(crate) fn compute_input_weight(&self, value: f32) -> f32 {
        if self.predicts_ratings {
            value
        } else if self.is_weighted {
            self.item_statistics.compute_input_weight(value)
        } else {
            1.0
        }
    }

    /// The term of an item's predicted rating that is added outside the network.
    #[inline]
    pub(crate) fn item_offset(&self, item: Item) -> f32 {
        match self.network.input {
            Input::Residual => self.item_statistics.item_mean(item),
            Input::Unit | Input::Raw => 0.0,
        }
    }

    /// Whether only the entries that input dropout hides are targets.
    pub(crate) fn targets_hidden_only(&self) -> bool {
        self.network.target == Target::Hidden && self.network.input_dropout > 0.0
    }

    /// Whether the likes that remain in the input are neither targets nor negatives.
    pub(crate) fn masks_visible_items(&self) -> bool {
        self.targets_hidden_only() && !self.predicts_ratings
    }

    /// Appends the input row for a complete `history` of input weights, as at inference. Returns
    /// the user's offset.
    #[cfg(feature = "engine")]
    pub(crate) fn encode_history(
        &self,
        history: &[(Item, f32)],
        input: &mut SparseRows<EmbeddingRow>,
    ) -> f32 {
        self.push_input(history, history, 1.0, input)
    }

    /// Appends the training rows for a `history` of input weights to `batch`, after input dropout.
    pub(super) fn corrupt_history(
        &self,
        history: &[(Item, f32)],
        key: RandomKey,
        batch: &mut CorruptedBatch,
    ) {
        let dropout = self.network.input_dropout;
        let drop_threshold = RandomKey::compute_threshold(dropout);
        // Each entry is written to both buffers and kept in one, since a branch would be
        // unpredictable.
        let mut buffers = [history, history].concat();
        let (visible, hidden) = buffers.split_at_mut(history.len());
        let mut visible_count = 0;
        for (index, &(item, weight)) in history.iter().enumerate() {
            visible[visible_count] = (item, weight);
            hidden[index - visible_count] = (item, weight);
            visible_count += usize::from(key.derive_key(item.index()).0 >= drop_threshold);
        }
        let visible = &visible[..visible_count];
        let hidden = &hidden[..history.len() - visible_count];
        let user_offset = if self.masks_visible_items() {
            // Predicting hidden likes is the recommendation task itself, so the visible likes are
            // encoded as a complete history.
            batch
                .masked
                .push(visible.iter().map(|&(item, _)| (item.to_row(), 1.0)));
            self.push_input(visible, visible, 1.0, &mut batch.input)
        } else {
            self.push_input(history, visible, 1.0 - dropout, &mut batch.input)
        };
        let targets = if self.targets_hidden_only() {
            hidden
        } else {
            history
        };
        let to_target = |&(item, weight): &(Item, f32)| {
            (item.to_row(), weight - self.item_offset(item) - user_offset)
        };
        batch.target.push(targets.iter().map(to_target));
    }

    /// Appends `visible`, the entries of `full_history` that were kept with `keep_probability`.
    /// Returns the user's offset.
    fn push_input(
        &self,
        full_history: &[(Item, f32)],
        visible: &[(Item, f32)],
        keep_probability: f32,
        input: &mut SparseRows<EmbeddingRow>,
    ) -> f32 {
        let scale = match self.network.input {
            Input::Raw => 1.0,
            Input::Unit => {
                let squared_norm: f32 = full_history.iter().map(|(_, weight)| weight.powi(2)).sum();
                squared_norm.max(1e-12).sqrt().recip()
            }
            Input::Residual => {
                return self.push_residual_input(
                    full_history.len(),
                    visible,
                    keep_probability,
                    input,
                );
            }
        };
        input.push(
            visible
                .iter()
                .map(|&(item, weight)| (item.to_row(), weight * scale / keep_probability)),
        );
        0.0
    }

    /// An item has two rows: one for its rating's residual, and one that marks it as rated.
    fn push_residual_input(
        &self,
        history_length: usize,
        visible: &[(Item, f32)],
        keep_probability: f32,
        input: &mut SparseRows<EmbeddingRow>,
    ) -> f32 {
        let user_offset = self
            .item_statistics
            .compute_user_offset(visible.iter().copied());
        let scale = (history_length as f32).sqrt().recip() / keep_probability;
        input.push(visible.iter().flat_map(|&(item, rating)| {
            let residual = rating - self.item_offset(item) - user_offset;
            [
                (EmbeddingRow(2 * item.0), residual * scale),
                (EmbeddingRow(2 * item.0 + 1), scale),
            ]
        }));
        user_offset
    }
}
