//! Ranking: from latent vectors to scores, and from scores to the top K items.

use burn::tensor::Tensor;
use cinecoder_shaders::design::NEVER;

use super::matmul::Matmul;
use super::transfer::PendingResult;
use super::transfer::{upload_indices, upload_matrix};
use crate::batch::{SampledItems, SparseRows};
use crate::data::{Column, Index, Item};

/// The maximum number of scores on a device at one time (64 MB).
const MAX_SCORES_PER_BLOCK: usize = 1 << 24;
/// An offset or adjustment that excludes the item from the top K.
pub(crate) const EXCLUDED: f32 = f32::NEG_INFINITY;

/// Items with their scores, in descending order of score.
pub(crate) type ScoredItems = Vec<(Item, f32)>;
/// The top K of each user, once the device has computed them.
pub(crate) type PendingTopK<'a> = PendingResult<'a, Vec<ScoredItems>>;

/// Maps a latent vector to scores. Its leading elements are multiplied with each item's embedding,
/// and each remaining element is added to the score of one of the `direct` items.
#[derive(Clone, Copy)]
pub(crate) struct Readout<'a> {
    /// `[items, width]`
    pub(crate) table: Option<&'a Tensor<2>>,
    pub(crate) direct: Option<&'a SampledItems>,
}

impl Readout<'_> {
    /// The number of latent elements that are multiplied with the embedding matrix.
    pub(crate) fn embedding_width(&self) -> usize {
        self.table.map_or(0, |embeddings| embeddings.dims()[1])
    }

    /// The total length of a latent vector.
    pub(crate) fn latent_width(&self) -> usize {
        self.embedding_width() + self.direct.map_or(0, |direct| direct.rows().len())
    }

    /// The scores of all `item_count` items. `[users, items]`
    fn compute_scores(&self, latent: Tensor<2>, item_count: usize) -> Tensor<2> {
        let device = latent.device();
        let embedding_scores = self.table.map(|embeddings| {
            latent
                .clone()
                .narrow(1, 0, self.embedding_width())
                .matmul_tuned(embeddings.clone().transpose())
        });
        let direct_scores = self.direct.map(|direct| {
            // An item without a direct score reads the zero that is appended to the latent vector.
            let score_index = |item: Item| match direct.find(item.to_row()) {
                Some(sampled_item) => {
                    Column::from_index(self.embedding_width() + sampled_item.index())
                }
                None => Column::from_index(self.latent_width()),
            };
            let score_indices: Vec<_> = Item::all(item_count).map(score_index).collect();
            let zeros = Tensor::zeros([latent.dims()[0], 1], &device);
            Tensor::cat(vec![latent, zeros], 1).select(1, upload_indices(&score_indices, &device))
        });
        embedding_scores
            .into_iter()
            .chain(direct_scores)
            .reduce(Tensor::add)
            .expect("a readout has `table`, `direct` or both")
    }
}

/// A request to rank. An item's score is the readout's score, plus the item's offset, plus the
/// user's adjustment for it, if any.
#[derive(Clone, Copy)]
pub(crate) struct RankRequest<'a> {
    pub(crate) readout: Readout<'a>,
    /// One offset for each item, which may be [`EXCLUDED`].
    pub(crate) offsets: &'a [f32],
    /// For each user, items in ascending order, and the values added to their scores.
    pub(crate) adjustments: &'a SparseRows<Item>,
    /// From 1 to the number of items.
    pub(crate) k: usize,
}

impl RankRequest<'_> {
    /// Yields the index of the first user and the scores, without adjustments, of each block of
    /// users.
    pub(super) fn score_blocks(
        &self,
        latent: Tensor<2>,
    ) -> impl Iterator<Item = (usize, Tensor<2>)> {
        let [user_count, _] = latent.dims();
        let item_count = self.offsets.len();
        let offsets = self
            .offsets
            .iter()
            .map(|offset| offset.max(NEVER))
            .collect();
        let offsets = upload_matrix(offsets, [1, item_count], &latent.device());
        let block_size = (MAX_SCORES_PER_BLOCK / item_count).max(1);
        (0..user_count).step_by(block_size).map(move |first_user| {
            let latent =
                latent
                    .clone()
                    .narrow(0, first_user, block_size.min(user_count - first_user));
            (
                first_user,
                self.readout.compute_scores(latent, item_count) + offsets.clone(),
            )
        })
    }
}

/// Selects the top `k` from a stream of scores in ascending item order.
pub(super) struct TopK {
    k: usize,
    candidates: ScoredItems,
    /// A score must exceed this to be a candidate.
    pub(super) threshold: f32,
}

impl TopK {
    pub(super) fn new(k: usize) -> Self {
        Self {
            k,
            candidates: Vec::with_capacity(2 * k),
            threshold: f32::NEG_INFINITY,
        }
    }

    /// Orders by descending score, then by ascending item index.
    fn compare_ranks(a: &(Item, f32), b: &(Item, f32)) -> std::cmp::Ordering {
        b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
    }

    #[inline]
    pub(super) fn push_score(&mut self, item: usize, score: f32) {
        if score > self.threshold {
            self.candidates.push((Item(item as u32), score));
            if self.candidates.len() == 2 * self.k {
                self.threshold = self
                    .candidates
                    .select_nth_unstable_by(self.k - 1, Self::compare_ranks)
                    .1
                    .1;
                self.candidates.truncate(self.k);
            }
        }
    }

    /// Combines the candidates of both. No score may be pushed afterwards.
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.candidates.extend(other.candidates);
        self
    }

    pub(super) fn finish(mut self) -> ScoredItems {
        self.candidates.sort_unstable_by(Self::compare_ranks);
        self.candidates.truncate(self.k);
        self.candidates
    }
}
