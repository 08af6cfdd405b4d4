//! Top K over the catalogue, computed for one block of users and one tile of items at a time.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::host::HostTensor;
use super::math::{LANES, simd};
use super::matmul::{MatrixView, matmul_into};
use crate::backend::rank::{RankRequest, ScoredItems, TopK};

const USERS_PER_BLOCK: usize = 128;
const ITEMS_PER_TILE: usize = 1024;

/// A block of users. One task scores it against one partition of the catalogue.
struct UserBlock<'a> {
    request: RankRequest<'a>,
    embeddings: Option<&'a [f32]>,
    first_user: usize,
    /// `[users, latent width]`
    latent: &'a [f32],
}

pub(crate) fn rank_items(latent: &Tensor<2>, request: RankRequest) -> Vec<ScoredItems> {
    let latent = HostTensor::from_tensor(latent);
    let embeddings = request.readout.table.map(HostTensor::from_tensor);
    let embeddings = embeddings.as_ref().map(HostTensor::values);
    // If there are fewer user blocks than threads, the items are partitioned too.
    let partition_count =
        (rayon::current_num_threads() / latent.rows.div_ceil(USERS_PER_BLOCK).max(1)).max(1);
    let partition_size = request
        .offsets
        .len()
        .div_ceil(partition_count)
        .next_multiple_of(ITEMS_PER_TILE);
    let rank_block = |(block, latent): (usize, &[f32])| {
        let user_block = UserBlock {
            request,
            embeddings,
            first_user: block * USERS_PER_BLOCK,
            latent,
        };
        let partitions = request.offsets.par_chunks(partition_size).enumerate();
        let partial_results = partitions
            .map(|(index, offsets)| user_block.select_top_k(index * partition_size, offsets));
        let merge_results =
            |a: Vec<TopK>, b: Vec<TopK>| a.into_iter().zip(b).map(|(a, b)| a.merge(b)).collect();
        partial_results
            .reduce_with(merge_results)
            .into_iter()
            .flatten()
            .map(TopK::finish)
    };
    let blocks = latent
        .values()
        .par_chunks(USERS_PER_BLOCK * latent.width)
        .enumerate();
    blocks.flat_map_iter(rank_block).collect()
}

impl UserBlock<'_> {
    /// Each user's top K among the items `start..start + offsets.len()`.
    fn select_top_k(&self, start: usize, offsets: &[f32]) -> Vec<TopK> {
        let users = self.latent.len() / self.request.readout.latent_width();
        let mut top_k: Vec<_> = (0..users).map(|_| TopK::new(self.request.k)).collect();
        let adjustments_from_start = |user: usize| {
            let (items, values) = self.request.adjustments.get_row(self.first_user + user);
            let skipped = items.partition_point(|item| item.index() < start);
            items[skipped..].iter().zip(&values[skipped..]).peekable()
        };
        let mut adjustments: Vec<_> = (0..users).map(adjustments_from_start).collect();
        let mut scores = vec![0.0; users * ITEMS_PER_TILE];
        for (offsets, first_item) in offsets
            .chunks(ITEMS_PER_TILE)
            .zip((start..).step_by(ITEMS_PER_TILE))
        {
            if !offsets.iter().any(|offset| offset.is_finite()) {
                continue;
            }
            self.score_tile(&mut scores, first_item, offsets.len());
            let users = scores
                .chunks_mut(ITEMS_PER_TILE)
                .zip(&mut top_k)
                .zip(&mut adjustments);
            simd!(for ((scores, top_k), adjustments) in users {
                let end = first_item + offsets.len();
                while let Some((item, adjustment)) =
                    adjustments.next_if(|(item, _)| item.index() < end)
                {
                    if let Some(tile_index) = item.index().checked_sub(first_item) {
                        scores[tile_index] += adjustment;
                    }
                }
                push_scores(top_k, &scores[..offsets.len()], offsets, first_item);
            });
        }
        top_k
    }

    /// Writes the readout's scores for `item_count` items from `first_item` to `scores`, which is
    /// `[users, ITEMS_PER_TILE]`.
    fn score_tile(&self, scores: &mut [f32], first_item: usize, item_count: usize) {
        let readout = self.request.readout;
        let width = readout.embedding_width();
        let latent_width = readout.latent_width();
        match self.embeddings {
            Some(embeddings) => {
                let latent = MatrixView::new(
                    self.latent,
                    self.latent.len() / latent_width,
                    width,
                    latent_width,
                );
                let rows =
                    MatrixView::new(&embeddings[first_item * width..], item_count, width, width);
                matmul_into(scores, ITEMS_PER_TILE, false, latent, rows.transposed());
            }
            None => scores.fill(0.0),
        }
        let Some(direct) = readout.direct.map(|direct| direct.rows()) else {
            return;
        };
        let direct_start = direct.partition_point(|row| row.index() < first_item);
        let direct_end = direct.partition_point(|row| row.index() < first_item + item_count);
        for (scores, latent) in scores
            .chunks_mut(ITEMS_PER_TILE)
            .zip(self.latent.chunks(latent_width))
        {
            for (row, score) in direct[direct_start..direct_end]
                .iter()
                .zip(&latent[width + direct_start..])
            {
                scores[row.index() - first_item] += score;
            }
        }
    }
}

#[inline(always)]
fn push_scores(top_k: &mut TopK, scores: &[f32], offsets: &[f32], first_item: usize) {
    let (vectors, remainder) = scores.as_chunks::<LANES>();
    let vector_offsets = offsets.as_chunks::<LANES>().0;
    for (index, (scores, offsets)) in vectors.iter().zip(vector_offsets).enumerate() {
        // Few scores exceed the threshold, so compare a whole SIMD vector before any single lane.
        let mut candidate_mask = 0u16;
        for lane in 0..LANES {
            candidate_mask |= u16::from(scores[lane] + offsets[lane] > top_k.threshold) << lane;
        }
        while candidate_mask != 0 {
            let lane = candidate_mask.trailing_zeros() as usize;
            top_k.push_score(
                first_item + index * LANES + lane,
                scores[lane] + offsets[lane],
            );
            candidate_mask &= candidate_mask - 1;
        }
    }
    for index in scores.len() - remainder.len()..scores.len() {
        top_k.push_score(first_item + index, scores[index] + offsets[index]);
    }
}
