//! Top K for a few users at a time, over embeddings that are packed once.
//!
//! A general matmul packs the embedding matrix in every call, which for a server's small batches
//! costs more than the multiplication. The arithmetic is the same f32, and a user's dot products do
//! not depend on the size of the batch.

use burn::tensor::Tensor;
use pulp::{Simd, WithSimd};

use super::ranking::{compare_ranks, select_top};
use crate::backend::{HostTensor, RankRequest};
use crate::data::Item;

/// The items of one panel: two of the widest SIMD vectors.
const PANEL_ITEMS: usize = 32;
/// The users of one pass. With two accumulators each, they fit AVX2's sixteen registers.
const USERS_PER_PASS: usize = 6;

/// One number for each item of a panel.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct PanelRow([f32; PANEL_ITEMS]);

/// An embedding matrix as `[panels, width, PANEL_ITEMS]`, padded with zeros.
#[derive(Debug)]
pub(super) struct PackedEmbeddings {
    rows: Vec<PanelRow>,
    width: usize,
}

impl PackedEmbeddings {
    /// In a larger batch, a general matmul amortizes its packing.
    pub(super) const MAX_USERS: usize = 64;

    /// Packs `[items, width]`.
    pub(super) fn from_tensor(embeddings: &Tensor<2>) -> Self {
        let [item_count, width] = embeddings.dims();
        let mut rows = vec![PanelRow::default(); item_count.div_ceil(PANEL_ITEMS) * width];
        for (item, embedding) in HostTensor::from_tensor(embeddings)
            .values()
            .chunks(width)
            .enumerate()
        {
            for (row, &value) in rows[item / PANEL_ITEMS * width..].iter_mut().zip(embedding) {
                row.0[item % PANEL_ITEMS] = value;
            }
        }
        Self { rows, width }
    }

    /// Each user's best items, as a back end ranks them. It runs on this thread.
    pub(super) fn rank(&self, latent: &Tensor<2>, request: RankRequest) -> Vec<Vec<(Item, f32)>> {
        let [user_count, latent_width] = latent.dims();
        let latent = HostTensor::from_tensor(latent);
        let users: Vec<_> = latent.values().chunks(latent_width).collect();
        let panel_count = self.rows.len() / self.width;
        let pass_size = user_count.div_ceil(user_count.div_ceil(USERS_PER_PASS));
        let mut scores = vec![PanelRow::default(); pass_size * panel_count];
        let direct_items = request
            .readout
            .direct
            .map_or(&[][..], |direct| direct.rows());
        let mut lists = Vec::with_capacity(user_count);
        for users in users.chunks(pass_size) {
            pulp::Arch::new().dispatch(MatmulPass {
                embeddings: self,
                users,
                scores: &mut scores,
            });
            for (user, scores) in users.iter().zip(scores.chunks_mut(panel_count)) {
                let scores: &mut [f32] = bytemuck::cast_slice_mut(scores);
                for (row, direct_score) in direct_items.iter().zip(&user[self.width..]) {
                    scores[row.index()] += direct_score;
                }
                let (items, adjustments) = request.adjustments.get_row(lists.len());
                for (item, adjustment) in items.iter().zip(adjustments) {
                    scores[item.index()] += adjustment;
                }
                lists.push(select_top_scores(scores, request.offsets, request.k));
            }
        }
        lists
    }
}

/// The dot products of at most [`USERS_PER_PASS`] users with every item.
struct MatmulPass<'a> {
    embeddings: &'a PackedEmbeddings,
    users: &'a [&'a [f32]],
    /// `[users, panels]`
    scores: &'a mut [PanelRow],
}

impl WithSimd for MatmulPass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.users.len() {
            1 => self.multiply_panels::<S, 1>(simd),
            2 => self.multiply_panels::<S, 2>(simd),
            3 => self.multiply_panels::<S, 3>(simd),
            4 => self.multiply_panels::<S, 4>(simd),
            5 => self.multiply_panels::<S, 5>(simd),
            _ => self.multiply_panels::<S, USERS_PER_PASS>(simd),
        }
    }
}

impl MatmulPass<'_> {
    #[inline(always)]
    fn multiply_panels<S: Simd, const USERS: usize>(self, simd: S) {
        let PackedEmbeddings { rows, width } = self.embeddings;
        let panel_count = rows.len() / width;
        // [width, USERS]
        let latent: Vec<[f32; USERS]> = (0..*width)
            .map(|column| std::array::from_fn(|user| self.users[user][column]))
            .collect();
        for (panel_index, panel) in rows.chunks_exact(*width).enumerate() {
            for pair in 0..PANEL_ITEMS / (2 * S::F32_LANES) {
                let mut sums = [[simd.splat_f32s(0.0); 2]; USERS];
                for (row, factors) in panel.iter().zip(&latent) {
                    let vectors = &S::as_simd_f32s(&row.0).0[2 * pair..][..2];
                    for (sums, &factor) in sums.iter_mut().zip(factors) {
                        let factor = simd.splat_f32s(factor);
                        sums[0] = simd.mul_add_e_f32s(factor, vectors[0], sums[0]);
                        sums[1] = simd.mul_add_e_f32s(factor, vectors[1], sums[1]);
                    }
                }
                for (user, sums) in sums.iter().enumerate() {
                    let scores = &mut self.scores[user * panel_count + panel_index].0;
                    S::as_mut_simd_f32s(scores).0[2 * pair..][..2].copy_from_slice(sums);
                }
            }
        }
    }
}

/// The `k` items with the highest finite sum of score and offset.
fn select_top_scores(scores: &[f32], offsets: &[f32], k: usize) -> Vec<(Item, f32)> {
    let mut candidates = Vec::with_capacity(2 * k + PANEL_ITEMS);
    let mut threshold = f32::NEG_INFINITY;
    for (panel, (scores, offsets)) in scores
        .chunks(PANEL_ITEMS)
        .zip(offsets.chunks(PANEL_ITEMS))
        .enumerate()
    {
        let sums = scores
            .iter()
            .zip(offsets)
            .map(|(score, offset)| score + offset);
        // Without a branch for each item, this test vectorizes, and it rejects most panels.
        if !sums.clone().fold(false, |any, sum| any | (sum > threshold)) {
            continue;
        }
        let items = ((panel * PANEL_ITEMS) as u32..).map(Item);
        candidates.extend(items.zip(sums).filter(|&(_, sum)| sum > threshold));
        if candidates.len() >= 2 * k {
            let (_, last, _) = candidates.select_nth_unstable_by(k - 1, compare_ranks);
            threshold = last.1;
            candidates.truncate(k);
        }
    }
    select_top(candidates, k)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::backend::{self, EXCLUDED, Readout, upload_matrix};
    use crate::batch::{SampledItems, SparseRows};
    use crate::data::EmbeddingRow;

    #[test]
    fn ranking_equals_the_backend_for_every_batch_size() {
        let [item_count, width] = [203, 9];
        let device = Device::flex();
        let mut rng = fastrand::Rng::with_seed(1);
        // Sums of small integers are exact in any order, and they have many ties.
        let mut draw_values =
            |count: usize| Vec::from_iter((0..count).map(|_| f32::from(rng.i8(-4..5))));
        let embeddings = upload_matrix(
            draw_values(item_count * width),
            [item_count, width],
            &device,
        );
        let packed = PackedEmbeddings::from_tensor(&embeddings);
        let direct = SampledItems::from_rows(item_count, EmbeddingRow::all(item_count).step_by(50));
        let readout = Readout {
            table: Some(&embeddings),
            direct: Some(&direct),
        };
        let mut offsets = draw_values(item_count);
        offsets[30..70].fill(EXCLUDED);
        for (user_count, k) in
            (1..=2 * USERS_PER_PASS + 1).zip([1, 10, item_count].into_iter().cycle())
        {
            let shape = [user_count, readout.latent_width()];
            let latent = upload_matrix(draw_values(shape[0] * shape[1]), shape, &device);
            let mut adjustments = SparseRows::default();
            for user in 0..user_count as u32 {
                adjustments.push([(Item(user), EXCLUDED), (Item(200), 20.0)]);
            }
            let request = RankRequest {
                readout,
                offsets: &offsets,
                adjustments: &adjustments,
                k,
            };
            let expected =
                pollster::block_on(backend::select_backend(&device).rank(latent.clone(), request))
                    .unwrap();
            assert_eq!(
                packed.rank(&latent, request),
                expected,
                "{user_count} users, k = {k}"
            );
        }
    }
}
