//! The tile's matmuls in 16-bit integers, of which AVX2 and WebAssembly multiply twice as many per
//! instruction as of floats.
//!
//! Each vector along the reduction dimension is scaled to the norm [`TARGET_NORM`] and rounded. By
//! the Cauchy-Schwarz inequality no sum can then overflow, and a typical element keeps eleven bits.
//! The instruction multiplies *pairs*, so the first half of a vector is paired with its second
//! half.
#![expect(unsafe_code)]

use super::{TILE_ITEMS, Tile};
use crate::backend::cpu::math::{LANES, dot, simd};

const TARGET_NORM: f32 = 32_000.0;
/// Added to a squared norm, which may have underflowed to zero.
const SQUARED_NORM_EPSILON: f32 = 1e-30;
/// The number of output rows that are accumulated in registers together.
const KERNEL_ROWS: usize = 4;

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::x86_64::*;

    /// The number of pairs in two registers.
    pub(super) const KERNEL_COLUMNS: usize = 16;
    pub(super) type Register = __m256i;

    pub(in super::super) fn is_available() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    /// Adds the dot product of `pair` and each of `pairs` to the corresponding lane of `sums`.
    ///
    /// # Safety
    /// The instructions must be available.
    #[inline(always)]
    pub(super) unsafe fn multiply_add_pairs(
        sums: Register,
        pair: u32,
        pairs: Register,
    ) -> Register {
        // SAFETY: the caller guarantees that the instructions are available.
        unsafe {
            _mm256_add_epi32(
                sums,
                _mm256_madd_epi16(_mm256_set1_epi32(pair as i32), pairs),
            )
        }
    }
}

#[cfg(target_arch = "wasm32")]
mod registers {
    use std::arch::wasm32::*;

    pub(super) const KERNEL_COLUMNS: usize = 8;
    pub(super) type Register = v128;

    pub(in super::super) fn is_available() -> bool {
        cfg!(target_feature = "simd128")
    }

    /// # Safety
    /// The instructions must be available.
    #[inline(always)]
    pub(super) unsafe fn multiply_add_pairs(
        sums: Register,
        pair: u32,
        pairs: Register,
    ) -> Register {
        i32x4_add(sums, i32x4_dot_i16x8(u32x4_splat(pair), pairs))
    }
}

pub(super) use registers::is_available;
use registers::{KERNEL_COLUMNS, Register, multiply_add_pairs};

/// Sixteen pairs on one cache line, so that no load straddles two.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u32; LANES]);

/// Vectors quantized to pairs of 16-bit integers.
#[derive(Default)]
struct QuantizedMatrix {
    /// Rows of `stride` pairs. A vector is a row or a column, depending on how it was packed.
    lines: Vec<CacheLine>,
    stride: usize,
    /// The dequantization factor of each vector.
    inverse_scales: Vec<f32>,
}

#[inline(always)]
fn compute_scale(squared_norm: f32) -> f32 {
    // Unlike `max`, the addition propagates NaN, so that divergence is detected.
    TARGET_NORM / (squared_norm + SQUARED_NORM_EPSILON).sqrt()
}

#[inline(always)]
fn pack_pair(first: f32, second: f32) -> u32 {
    // Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    (first + ROUNDING_BIAS).to_bits() & 0xffff | (second + ROUNDING_BIAS).to_bits() << 16
}

impl QuantizedMatrix {
    #[inline(always)]
    fn as_pairs(&self) -> &[u32] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    fn resize(&mut self, rows: usize, pairs: usize) {
        // An odd number of cache lines, so that rows do not compete for the same cache sets.
        self.stride = (pairs.div_ceil(LANES) | 1) * LANES;
        let lines = self.lines.len().max(rows * self.stride / LANES);
        self.lines.resize(lines, CacheLine::default());
        self.inverse_scales.clear();
    }

    /// Packs the rows of `[rows, width]`, as `[rows, width / 2]`.
    #[inline(always)]
    fn pack_rows(&mut self, values: &[f32], width: usize) {
        self.resize(values.len() / width, width / 2);
        let packed =
            bytemuck::cast_slice_mut::<_, u32>(&mut self.lines).chunks_exact_mut(self.stride);
        for (row, pairs) in values.chunks_exact(width).zip(packed) {
            let scale = compute_scale(dot(row, row));
            self.inverse_scales.push(scale.recip());
            let (firsts, seconds) = row.split_at(width / 2);
            for ((destination, first), second) in pairs.iter_mut().zip(firsts).zip(seconds) {
                *destination = pack_pair(first * scale, second * scale);
            }
        }
    }

    /// Packs the columns of `[rows, width]`, as `[rows / 2, width]`.
    #[inline(always)]
    fn pack_columns(&mut self, values: &[f32], width: usize) {
        self.resize(values.len() / width / 2, width);
        let (upper, lower) = values.split_at(values.len() / 2);
        let halves = || upper.chunks_exact(width).zip(lower.chunks_exact(width));
        let scales = &mut self.inverse_scales;
        scales.resize(width, 0.0);
        for (firsts, seconds) in halves() {
            for ((squared_norm, first), second) in scales.iter_mut().zip(firsts).zip(seconds) {
                *squared_norm += first * first + second * second;
            }
        }
        for squared_norm in scales.iter_mut() {
            *squared_norm = compute_scale(*squared_norm);
        }
        let packed =
            bytemuck::cast_slice_mut::<_, u32>(&mut self.lines).chunks_exact_mut(self.stride);
        for ((firsts, seconds), pairs) in halves().zip(packed) {
            let operands = firsts.iter().zip(seconds).zip(scales.iter());
            for (destination, ((first, second), scale)) in pairs.iter_mut().zip(operands) {
                *destination = pack_pair(first * scale, second * scale);
            }
        }
        for scale in scales {
            *scale = scale.recip();
        }
    }
}

/// `out[m, n]` is vector `m` of `left` times vector `n` of `right`, each of `depth` pairs.
/// `right` was packed by columns. If `left` was too, the result is added to `out`.
///
/// # Safety
/// The instructions must be available.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn matmul_into<const BY_COLUMNS: bool>(
    out: &mut [f32],
    left: &QuantizedMatrix,
    right: &QuantizedMatrix,
    depth: usize,
) {
    let left_pairs = left.as_pairs();
    let right_pairs = right.as_pairs();
    let m = left.inverse_scales.len();
    let n = right.inverse_scales.len();
    let [row_stride, depth_stride] = if BY_COLUMNS {
        [1, left.stride]
    } else {
        [left.stride, 1]
    };
    assert!(m.is_multiple_of(KERNEL_ROWS) && n.is_multiple_of(KERNEL_COLUMNS) && n <= right.stride);
    assert!((m - 1) * row_stride + (depth - 1) * depth_stride < left_pairs.len());
    assert!(depth * right.stride <= right_pairs.len());
    for (column, column_scales) in (0..)
        .step_by(KERNEL_COLUMNS)
        .zip(right.inverse_scales.as_chunks::<KERNEL_COLUMNS>().0)
    {
        for (row, row_scales) in (0..)
            .step_by(KERNEL_ROWS)
            .zip(left.inverse_scales.as_chunks::<KERNEL_ROWS>().0)
        {
            let mut sums: [[Register; 2]; KERNEL_ROWS] = bytemuck::Zeroable::zeroed();
            for step in 0..depth {
                // SAFETY: the caller guarantees that the instructions are available, and by the
                // assertions above these rows and columns are in bounds of both matrices at every
                // step.
                unsafe {
                    let right_registers = right_pairs.as_ptr().add(step * right.stride + column);
                    let right_registers = right_registers.cast::<[Register; 2]>().read_unaligned();
                    for (offset, sums) in sums.iter_mut().enumerate() {
                        let pair_index = (row + offset) * row_stride + step * depth_stride;
                        let pair = *left_pairs.get_unchecked(pair_index);
                        sums[0] = multiply_add_pairs(sums[0], pair, right_registers[0]);
                        sums[1] = multiply_add_pairs(sums[1], pair, right_registers[1]);
                    }
                }
            }
            for (offset, (sums, row_scale)) in sums.into_iter().zip(row_scales).enumerate() {
                let sums: [i32; KERNEL_COLUMNS] = bytemuck::cast(sums);
                let out = &mut out[(row + offset) * n + column..][..KERNEL_COLUMNS];
                let previous: [f32; KERNEL_COLUMNS] = if BY_COLUMNS {
                    std::array::from_fn(|lane| out[lane])
                } else {
                    [-0.0; KERNEL_COLUMNS]
                };
                out.copy_from_slice(&std::array::from_fn::<_, KERNEL_COLUMNS, _>(|lane| {
                    previous[lane] + sums[lane] as f32 * (row_scale * column_scales[lane])
                }));
            }
        }
    }
}

/// A tile's matrices as pairs.
#[derive(Default)]
pub(super) struct PackedTile {
    left: QuantizedMatrix,
    right: QuantizedMatrix,
}

/// The latent vectors as pairs. A value exists only if the processor supports the instructions.
pub(super) struct PackedLatent {
    users: usize,
    width: usize,
    /// A vector for each user: `[width / 2, users]`.
    for_logits: QuantizedMatrix,
    /// A vector for each latent dimension: `[users / 2, width]`.
    for_gradients: QuantizedMatrix,
}

impl PackedLatent {
    /// Packs `[users, width]`. Both must be multiples of `LANES`.
    pub(super) fn new(values: &[f32], users: usize, width: usize) -> Self {
        assert!(is_available());
        let mut by_user = QuantizedMatrix::default();
        let mut for_gradients = QuantizedMatrix::default();
        simd!({
            by_user.pack_rows(values, width);
            for_gradients.pack_columns(values, width);
        });
        let mut for_logits = QuantizedMatrix::default();
        for_logits.resize(width / 2, users);
        let rows =
            bytemuck::cast_slice_mut::<_, u32>(&mut for_logits.lines).chunks_mut(for_logits.stride);
        for (offset, row) in rows.enumerate() {
            for (destination, user_pairs) in row
                .iter_mut()
                .zip(by_user.as_pairs().chunks(by_user.stride))
            {
                *destination = user_pairs[offset];
            }
        }
        for_logits.inverse_scales = by_user.inverse_scales;
        Self {
            users,
            width,
            for_logits,
            for_gradients,
        }
    }

    pub(super) fn compute_logits(&self, tile: &mut Tile) {
        let padded_items = tile
            .item_count
            .next_multiple_of(KERNEL_ROWS)
            .min(TILE_ITEMS);
        let PackedTile { left, .. } = &mut tile.int16;
        // Zeroed padding rows give zero logits, which add nothing to any gradient.
        tile.rows[tile.item_count * self.width..padded_items * self.width].fill(0.0);
        simd!(left.pack_rows(&tile.rows[..padded_items * self.width], self.width));
        // SAFETY: `self` exists, so the processor has the instructions.
        unsafe { matmul_into::<false>(&mut tile.logits, left, &self.for_logits, self.width / 2) };
    }

    pub(super) fn compute_gradients(&self, tile: &mut Tile, d_latent: &mut [f32]) {
        let padded_items = tile
            .item_count
            .next_multiple_of(KERNEL_ROWS)
            .min(TILE_ITEMS);
        let PackedTile { left, right } = &mut tile.int16;
        let d_logits = &tile.logits[..padded_items * self.users];
        simd!(left.pack_rows(d_logits, self.users));
        // SAFETY: `self` exists, so the processor has the instructions.
        unsafe {
            matmul_into::<false>(&mut tile.d_rows, left, &self.for_gradients, self.users / 2)
        };
        simd!({
            left.pack_columns(d_logits, self.users);
            right.pack_columns(&tile.rows[..padded_items * self.width], self.width);
        });
        // SAFETY: as above.
        unsafe { matmul_into::<true>(d_latent, left, right, padded_items / 2) };
    }
}
