//! Items that the same users like, by the cosine between their decoder embeddings.

use burn::tensor::Tensor;

use super::query::{Answer, Query, Source};
use super::ranking::{RankedItem, Request};
use super::recommender::{Recommender, get_or_compute};
use super::selection::Selection;
use crate::backend::{
    self, EXCLUDED, Matmul, RankRequest, Readout, read_tensor, upload_indices, upload_matrix,
};
use crate::batch::SparseRows;
use crate::data::{Events, Item, NO_TIME};
use crate::model::Network;
use crate::{Diagnostic, Error, Result};

/// An item's similarities are halved at this many users, since a rare item's embedding is noisy.
const SHRINKAGE_USERS: f32 = 4.0;
/// A cold-start item is shrunk like one with this many users.
const COLD_START_USERS: f32 = 4.0;
/// A boost of one logit adds this to a cosine.
const COSINE_PER_LOGIT: f32 = 0.1;
/// The number of items whose neighbors are ranked at once.
const BLOCK_ITEMS: usize = 1024;

impl Recommender {
    /// The items most like the one with this id. A score is a cosine, shrunk for items with few
    /// users; or, for EASE alone, the weight from the one item to the other.
    pub fn similar(&self, id: &str, query: &Query) -> Result<Answer> {
        let item = self
            .model
            .find_item(id)
            .ok_or_else(|| Error::lookup(format!("no item has the id {id:?}")))?;
        let mut items = Vec::new();
        let warnings = self.similar_to_all(&[item], query, |_, list| {
            items = self.describe_items(list);
            Ok::<_, Error>(())
        })?;
        Ok(Answer {
            items,
            unknown: Vec::new(),
            source: Source::Personal,
            warnings,
        })
    }

    /// Passes each of `items` and its most similar items to `consume`. Returns the warnings about `query`.
    pub fn similar_to_all<E: From<Error>>(
        &self,
        items: &[Item],
        query: &Query,
        mut consume: impl FnMut(Item, &[RankedItem]) -> Result<(), E>,
    ) -> Result<Vec<Diagnostic>, E> {
        if let Some(&unknown) = items.iter().find(|&&item| !self.model.is_known(item)) {
            let name = self.get_name(unknown);
            return Err(Error::lookup(format!(
                "the model knows nothing of {name}: too few training users had it"
            ))
            .into());
        }
        let query = Query {
            shared_genres: Some(false),
            reasons: 0,
            obscurity: 0.0,
            ..query.clone()
        };
        let selection = self.select_candidates(&query)?;
        let excluded = self.resolve_ids(&query.exclude, &mut Vec::new());
        for block in items.chunks(BLOCK_ITEMS) {
            let lists = match &self.model.network {
                Some(network) => {
                    self.rank_by_cosine(network, block, &excluded, &query, &selection)?
                }
                None => self.rank_by_ease_weight(block, &excluded, &query, &selection)?,
            };
            for (&item, list) in block.iter().zip(lists) {
                consume(item, &list)?;
            }
        }
        Ok(selection.warnings.clone())
    }

    fn rank_by_cosine(
        &self,
        network: &Network,
        items: &[Item],
        excluded: &[Item],
        query: &Query,
        selection: &Selection,
    ) -> Result<Vec<Vec<RankedItem>>> {
        let scorer = self.get_scorer();
        let boost_scale = COSINE_PER_LOGIT / scorer.get_logit_scale();
        let compute_offset = |item: Item| {
            let is_candidate = selection
                .candidates
                .as_ref()
                .is_none_or(|it| it.binary_search(&item).is_ok());
            let is_allowed =
                selection.contains(item) && is_candidate && excluded.binary_search(&item).is_err();
            let boost = selection.offsets[item.index()] - scorer.tables.offsets[item.index()];
            if is_allowed {
                boost * boost_scale
            } else {
                EXCLUDED
            }
        };
        let offsets: Vec<_> = self.model.items().map(compute_offset).collect();
        let rank = |items: &[Item], k: usize| {
            let mut adjustments = SparseRows::default();
            items
                .iter()
                .for_each(|&item| adjustments.push([(item, EXCLUDED)]));
            let readout = Readout {
                table: Some(self.get_shrunk_directions(network)),
                direct: None,
            };
            let request = RankRequest {
                readout,
                offsets: &offsets,
                adjustments: &adjustments,
                k: k.max(1),
            };
            let directions = self.select_directions(network, items);
            pollster::block_on(
                backend::select_backend(&directions.device()).rank(directions, request),
            )
        };
        let rankings = items
            .iter()
            .zip(rank(items, selection.compute_depth(query))?);
        rankings
            .map(|(&item, ranking)| {
                selection.apply_caps_and_paging(ranking, query, |depth| {
                    Ok(rank(&[item], depth)?.remove(0))
                })
            })
            .collect()
    }

    fn rank_by_ease_weight(
        &self,
        items: &[Item],
        excluded: &[Item],
        query: &Query,
        selection: &Selection,
    ) -> Result<Vec<Vec<RankedItem>>> {
        let feedback = self.model.feedback();
        let single_likes = items
            .iter()
            .map(|&item| [(item, feedback.like_value(), NO_TIME)]);
        let events =
            Events::from_histories(self.model.items().len(), feedback.values, single_likes);
        let requests: Vec<_> = events
            .histories()
            .map(|history| Request {
                history,
                excluded,
                query,
            })
            .collect();
        let lists = self.run_pipeline(&requests, selection)?.into_iter();
        Ok(lists
            .map(|list| {
                list.items
                    .into_iter()
                    .filter(|entry| entry.score > 0.0)
                    .collect()
            })
            .collect())
    }

    /// The cosine between each two of `items`, row by row.
    pub fn compute_cosines(&self, items: &[Item]) -> Result<Vec<f32>> {
        let network = self.model.network.as_ref();
        let network =
            network.ok_or_else(|| Error::input("an ease model has no embeddings to compare"))?;
        if items.is_empty() || !items.iter().all(|&item| self.model.is_known(item)) {
            return Err(Error::lookup(
                "give some items, all of which the model knows",
            ));
        }
        let directions = self.select_directions(network, items);
        pollster::block_on(read_tensor(
            directions.clone().matmul_tuned(directions.transpose()),
        ))
    }

    /// Some rows of [`Recommender::get_shrunk_directions`], at unit length again.
    fn select_directions(&self, network: &Network, items: &[Item]) -> Tensor<2> {
        let directions = self.get_shrunk_directions(network);
        normalize_rows(
            directions
                .clone()
                .select(0, upload_indices(items, &directions.device())),
        )
    }

    /// Each item's direction, shrunk by its number of users. The mean embedding is subtracted first,
    /// since it encodes only that most items are not liked.
    fn get_shrunk_directions(&self, network: &Network) -> &Tensor<2> {
        get_or_compute(&self.cache.directions, || {
            let embeddings = network.decoder_embeddings().clone();
            let device = embeddings.device();
            let counts = self.model.item_statistics().user_counts();
            let total = counts.iter().map(|&count| f64::from(count)).sum::<f64>() as f32;
            let fractions = counts.iter().map(|&count| count as f32 / total).collect();
            let mean = upload_matrix(fractions, [1, counts.len()], &device)
                .matmul_tuned(embeddings.clone());
            let compute_shrinkage = |&count: &u32| {
                let user_count = if count == 0 {
                    COLD_START_USERS
                } else {
                    count as f32
                };
                user_count / (user_count + SHRINKAGE_USERS)
            };
            let shrinkage = upload_matrix(
                counts.iter().map(compute_shrinkage).collect(),
                [counts.len(), 1],
                &device,
            );
            normalize_rows(embeddings - mean) * shrinkage
        })
    }
}

fn normalize_rows(rows: Tensor<2>) -> Tensor<2> {
    let lengths = (rows.clone() * rows.clone()).sum_dim(1).sqrt();
    rows / (lengths + 1e-12)
}
