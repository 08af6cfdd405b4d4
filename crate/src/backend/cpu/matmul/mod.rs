//! The three matmuls of a tile: the logits, the gradient of the embeddings, and the gradient of the
//! latent vectors.

#[cfg(target_arch = "x86_64")]
mod bf16;
mod choice;
#[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
mod int16;

pub(crate) use choice::{MatmulBenchmark, MatmulPrecision};

use super::math::LANES;

/// The number of sampled items that go through all three matmuls together, while they are in cache.
pub(super) const TILE_ITEMS: usize = 128;

/// A strided matrix view of a slice.
#[derive(Clone, Copy)]
pub(super) struct MatrixView<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> MatrixView<'a> {
    /// A view of `rows` rows of `width` elements, `stride` elements apart.
    pub(super) fn new(values: &'a [f32], rows: usize, width: usize, stride: usize) -> Self {
        assert!(rows == 0 || (rows - 1) * stride + width <= values.len());
        Self {
            values,
            shape: [rows, width],
            strides: [stride, 1],
        }
    }

    pub(super) fn transposed(self) -> Self {
        let [rows, columns] = self.shape;
        let [row_stride, column_stride] = self.strides;
        Self {
            values: self.values,
            shape: [columns, rows],
            strides: [column_stride, row_stride],
        }
    }
}

/// `out = a b`, or `out += a b` if `accumulate`, on this thread. The rows of `out` are `stride`
/// elements apart.
#[expect(unsafe_code)]
pub(super) fn matmul_into(
    out: &mut [f32],
    stride: usize,
    accumulate: bool,
    a: MatrixView,
    b: MatrixView,
) {
    let [m, k] = a.shape;
    let [depth, n] = b.shape;
    assert!(k == depth && n <= stride && (m == 0 || (m - 1) * stride + n <= out.len()));
    let [a_row, a_column] = a.strides.map(|stride| stride as isize);
    let [b_row, b_column] = b.strides.map(|stride| stride as isize);
    // SAFETY: `MatrixView::new` and the assertion above keep all three matrices within their slices,
    // and `out` is borrowed uniquely, with rows that do not overlap.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            m, n, k, out.as_mut_ptr(), 1, stride as isize, accumulate, a.values.as_ptr(), a_column, a_row,
            b.values.as_ptr(), b_column, b_row, 1.0, 1.0, false, false, false, gemm::Parallelism::None,
        );
    };
}

/// A batch's latent vectors, packed for matmuls. `users` and `width` are zero-padded to multiples
/// of `LANES`.
pub(super) struct PackedLatent {
    pub(super) users: usize,
    pub(super) width: usize,
    storage: LatentStorage,
}

enum LatentStorage {
    /// The padded values, and the `[users, width]` before padding.
    F32(Vec<f32>, [usize; 2]),
    #[cfg(target_arch = "x86_64")]
    Bfloat16(bf16::PackedLatent),
    #[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
    Int16(int16::PackedLatent),
}

/// One thread's scratch buffers. Each matrix has one row for each sampled item of the tile.
#[derive(Default)]
pub(super) struct Tile {
    /// The number of sampled items in the tile.
    pub(super) item_count: usize,
    /// The items' embeddings: `[TILE_ITEMS, width]`.
    pub(super) rows: Vec<f32>,
    /// The logits, later overwritten by the loss's gradient: `[TILE_ITEMS, users]`.
    pub(super) logits: Vec<f32>,
    /// `[TILE_ITEMS, width]`
    pub(super) d_rows: Vec<f32>,
    #[cfg(target_arch = "x86_64")]
    bf16: bf16::PackedTile,
    #[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
    int16: int16::PackedTile,
}

impl PackedLatent {
    pub(super) fn new(
        values: &[f32],
        users: usize,
        width: usize,
        precision: MatmulPrecision,
    ) -> Self {
        let padded_users = users.next_multiple_of(LANES);
        let padded_width = width.next_multiple_of(LANES);
        let mut padded = vec![0.0; padded_users * padded_width];
        for (destination, source) in padded.chunks_mut(padded_width).zip(values.chunks(width)) {
            destination[..width].copy_from_slice(source);
        }
        let storage = match precision {
            #[cfg(target_arch = "x86_64")]
            MatmulPrecision::Bfloat16 => LatentStorage::Bfloat16(bf16::PackedLatent::new(
                &padded,
                padded_users,
                padded_width,
            )),
            #[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
            MatmulPrecision::Int16 => LatentStorage::Int16(int16::PackedLatent::new(
                &padded,
                padded_users,
                padded_width,
            )),
            _ => LatentStorage::F32(padded, [users, width]),
        };
        Self {
            users: padded_users,
            width: padded_width,
            storage,
        }
    }

    /// Resizes and zeroes the buffers of `tile` for this batch.
    pub(super) fn resize_tile(&self, tile: &mut Tile) {
        for (matrix, width) in [
            (&mut tile.rows, self.width),
            (&mut tile.logits, self.users),
            (&mut tile.d_rows, self.width),
        ] {
            matrix.clear();
            matrix.resize(TILE_ITEMS * width, 0.0);
        }
    }

    /// `logits = rows latentᵀ`
    pub(super) fn compute_logits(&self, tile: &mut Tile) {
        match &self.storage {
            LatentStorage::F32(values, [users, width]) => {
                let latent = MatrixView::new(values, *users, *width, self.width);
                let rows = MatrixView::new(&tile.rows, tile.item_count, *width, self.width);
                matmul_into(
                    &mut tile.logits,
                    self.users,
                    false,
                    rows,
                    latent.transposed(),
                );
            }
            #[cfg(target_arch = "x86_64")]
            LatentStorage::Bfloat16(latent) => latent.compute_logits(tile),
            #[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
            LatentStorage::Int16(latent) => latent.compute_logits(tile),
        }
    }

    /// `d_rows = d_logits latent` and `d_latent += d_logitsᵀ rows`, where `d_logits` is stored in
    /// `tile.logits` and `d_latent` is `[users, width]`.
    pub(super) fn compute_gradients(&self, tile: &mut Tile, d_latent: &mut [f32]) {
        match &self.storage {
            LatentStorage::F32(values, [users, width]) => {
                let latent = MatrixView::new(values, *users, *width, self.width);
                let rows = MatrixView::new(&tile.rows, tile.item_count, *width, self.width);
                let d_logits = MatrixView::new(&tile.logits, tile.item_count, *users, self.users);
                matmul_into(&mut tile.d_rows, self.width, false, d_logits, latent);
                matmul_into(d_latent, self.width, true, d_logits.transposed(), rows);
            }
            #[cfg(target_arch = "x86_64")]
            LatentStorage::Bfloat16(latent) => latent.compute_gradients(tile, d_latent),
            #[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
            LatentStorage::Int16(latent) => latent.compute_gradients(tile, d_latent),
        }
    }
}
