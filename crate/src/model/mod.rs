//! The model: an autoencoder, an EASE matrix, or both.
//!
//! Start at [`network`], whose `forward` and `train_step` are the papers' method. [`layers`] has the
//! hidden layers, [`spec`] assembles them, and [`loss`] has the losses. [`ease`] is the item-to-item
//! matrix, [`trend`] the use of time, and [`features`] the embeddings of cold-start items.

mod dropout;
mod ease;
mod features;
mod fusion;
mod layers;
mod loss;
mod network;
mod output;
mod parameters;
mod spec;
#[cfg(test)]
mod tests;
pub(crate) mod trend;
mod vocabulary;

use std::sync::Arc;

pub(crate) use dropout::StepKey;
pub(crate) use ease::EaseMatrix;
pub(crate) use network::Network;
pub(crate) use parameters::{ParameterSpec, Weights, is_all_finite};
pub(crate) use spec::NetworkSpec;
pub(crate) use trend::Trend;
pub(crate) use vocabulary::Vocabulary;

use crate::batch::InputEncoding;
use crate::catalog::{Catalog, ItemMetadata};
use crate::config::Config;
use crate::data::{Feedback, Item, ItemStatistics, Schema};
use crate::report::Report;
use crate::{Error, Result};

/// A trained model: weights, ids and configuration. A [`Recommender`](crate::Recommender) gets scores
/// from it. It stores no users, so a new history needs no retraining.
#[derive(Debug)]
pub struct Model {
    /// The record of its training.
    pub report: Report,
    pub(crate) config: Config,
    pub(crate) vocabulary: Arc<Vocabulary>,
    pub(crate) network: Option<Network>,
    pub(crate) ease: Option<EaseMatrix>,
    pub(crate) trend: Option<Trend>,
}

impl Model {
    /// The settings that it was trained with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// How its training data was read. Histories are read in the same way.
    pub fn schema(&self) -> &Schema {
        &self.vocabulary.schema
    }

    /// The scale of the ratings, and what a like is.
    pub fn feedback(&self) -> Feedback {
        self.vocabulary.schema.feedback
    }

    /// The popularity and the mean rating of each item.
    pub fn item_statistics(&self) -> &ItemStatistics {
        &self.vocabulary.item_statistics
    }

    /// The metadata of items, where the data came with any.
    pub fn catalog(&self) -> &Catalog {
        &self.vocabulary.catalog
    }

    /// Every item that has an id.
    pub fn items(&self) -> impl ExactSizeIterator<Item = Item> + Clone + use<> {
        Item::all(self.vocabulary.len())
    }

    /// The item with this id.
    pub fn find_item(&self, id: &str) -> Option<Item> {
        self.vocabulary.find_item(id)
    }

    /// An item's id. It is empty for an item that is not this model's.
    pub fn get_id(&self, item: Item) -> &str {
        self.vocabulary.get_id(item).unwrap_or_default()
    }

    /// An item's title, year and genres, if they are known.
    pub fn get_metadata(&self, item: Item) -> Option<&ItemMetadata> {
        self.vocabulary
            .catalog
            .get_metadata(self.vocabulary.get_id(item)?)
    }

    /// Whether it has learned anything of an item, from users or from the item's features. Only
    /// such items count in a history.
    #[inline]
    pub fn is_known(&self, item: Item) -> bool {
        match (&self.network, &self.ease) {
            (None, Some(ease)) => ease.contains(item),
            _ => {
                self.item_statistics().count(item) > 0
                    || self.is_cold_start(item)
                    || self.is_input_only(item)
            }
        }
    }

    /// Whether an item can be in a list: it is known, and was not merely disliked.
    #[inline]
    pub fn is_listable(&self, item: Item) -> bool {
        self.is_known(item) && !self.is_input_only(item)
    }

    #[inline]
    fn is_input_only(&self, item: Item) -> bool {
        self.vocabulary.is_input_only.get(item.index()) == Some(&true)
    }

    /// Whether an item has no events, and an embedding from its features alone.
    #[inline]
    pub fn is_cold_start(&self, item: Item) -> bool {
        self.vocabulary.is_cold_start.get(item.index()) == Some(&true)
    }

    /// Whether it predicts ratings.
    pub fn predicts_ratings(&self) -> bool {
        self.config.recipe.predicts_ratings()
    }

    /// Fails unless it predicts ratings.
    pub fn require_ratings(&self) -> Result<()> {
        self.predicts_ratings().ok_or_else(|| {
            Error::input("this model ranks items")
                .with_hint("to predict ratings, train with `preset=ratings`")
        })
    }

    /// Whether it uses the times in a history.
    pub fn uses_time(&self) -> bool {
        self.trend
            .as_ref()
            .is_some_and(|trend| trend.weights.is_some())
    }

    /// The number of weights and biases.
    pub fn count_parameters(&self) -> usize {
        let matrices = self
            .network
            .iter()
            .flat_map(|network| &network.spec.parameter_specs.0);
        let network_count: usize = matrices
            .map(|matrix| matrix.shape[0] * matrix.shape[1])
            .sum();
        network_count
            + self
                .ease
                .as_ref()
                .map_or(0, |ease| ease.items.rows().len().pow(2))
    }

    /// The fraction of training users who had an item.
    pub(crate) fn compute_user_fraction(&self, item: Item) -> f32 {
        self.item_statistics().count(item) as f32 / self.report.users.max(1) as f32
    }

    /// A copy of this model in main memory.
    pub(crate) async fn copy_to_host(&self) -> Result<Self> {
        let mut copy = None;
        if let Some((network, recipe)) = self.network.as_ref().zip(self.config.recipe.autoencoder())
        {
            copy = Some(network.with_weights(recipe.network, network.read().await?));
        }
        Ok(Self {
            report: self.report.clone(),
            config: self.config.clone(),
            vocabulary: self.vocabulary.clone(),
            network: copy,
            ease: self.ease.clone(),
            trend: self.trend.clone(),
        })
    }

    pub(crate) fn get_input_encoding(&self) -> Option<InputEncoding<'_>> {
        InputEncoding::from_recipe(&self.config.recipe, self.item_statistics())
    }
}
