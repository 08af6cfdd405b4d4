//! Vectors for a vector database. The dot product of a user's and an item's is the item's score.

use burn::tensor::Tensor;

use super::query::{Event, Query};
use super::recommender::Recommender;
use crate::backend::read_tensor;
use crate::data::{Events, History, Item};
use crate::{Error, Result};

/// Rows of numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Vectors {
    /// The length of a row.
    pub width: usize,
    /// The rows, concatenated.
    pub values: Vec<f32>,
}

impl Recommender {
    fn get_embeddings(&self) -> Result<&Tensor<2>> {
        let embeddings = self.get_scorer().tables.embeddings.as_ref();
        embeddings.ok_or_else(|| {
            Error::input("an ease model has no vectors").with_hint("train a preset with a network")
        })
    }

    /// The items that the model knows, and a vector for each. Its last number is the item's offset.
    pub fn embed_items(&self) -> Result<(Vec<Item>, Vectors)> {
        let embeddings = self.get_embeddings()?;
        let [_, width] = embeddings.dims();
        let embeddings = pollster::block_on(read_tensor(embeddings.clone()))?;
        let items: Vec<_> = self
            .model
            .items()
            .filter(|&item| self.model.is_listable(item))
            .collect();
        let mut values = Vec::with_capacity(items.len() * (width + 1));
        for item in &items {
            values.extend(&embeddings[item.index() * width..][..width]);
            values.push(self.get_scorer().tables.offsets[item.index()]);
        }
        Ok((
            items,
            Vectors {
                width: width + 1,
                values,
            },
        ))
    }

    /// A vector for each user. Its last number is 1.
    pub fn embed_users(&self, histories: &Events) -> Result<Vectors> {
        let [_, width] = self.get_embeddings()?.dims();
        let mut values = Vec::with_capacity(histories.user_count() * (width + 1));
        for block in self.get_scorer().iter_blocks(histories, 1) {
            let latents = self.compute_latents(&block).narrow(1, 0, width);
            for latent in pollster::block_on(read_tensor(latents))?.chunks(width) {
                values.extend(latent);
                values.push(1.0);
            }
        }
        Ok(Vectors {
            width: width + 1,
            values,
        })
    }

    /// The latent vector of one history: the last hidden layer's output, then any weights for time,
    /// and then the scores of any EASE matrix.
    pub fn compute_latent_vector(&self, history: &[Event]) -> Result<Vec<f32>> {
        let history = self.resolve_history(history, &Query::default())?;
        pollster::block_on(read_tensor(self.compute_latents(&[history.get_history()])))
    }

    fn compute_latents(&self, histories: &[History]) -> Tensor<2> {
        let scorer = self.get_scorer();
        scorer.compute_latent(histories, &scorer.create_inputs(histories))
    }

    /// The parts of this model's lists that the dot product of two vectors lacks.
    pub fn list_parts_outside_vectors(&self) -> Vec<&'static str> {
        let recipe = &self.model.config().recipe;
        let mut parts = Vec::from_iter(recipe.ease().map(|_| "the scores of the EASE matrix"));
        parts.push(if recipe.keeps_seen() {
            "the bonus for a user's own items"
        } else {
            "the removal of a user's own items"
        });
        parts.extend(
            self.has_genres_or_years()
                .then_some("the affinity for genres and years"),
        );
        parts.push("the popular items that a cold-start user gets");
        parts
    }
}
