//! The tile's matmuls in bfloat16 with f32 accumulation, using AVX-512 BF16, which on some
//! processors performs twice as many multiplications per cycle as f32.
//!
//! The instruction multiplies *pairs* of elements that are adjacent in the reduction dimension.
//! Each matrix is therefore packed as `u32` pairs in one of two layouts: *along* its rows, or
//! *across* two rows.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use rayon::prelude::*;

use super::{TILE_ITEMS, Tile};
use crate::backend::cpu::math::LANES;

/// The rows of the output that one call of the micro-kernel holds in registers.
const KERNEL_ROWS: usize = 8;

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw")
}

/// Sixteen pairs: one register, on one cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct CacheLine([u32; LANES]);

/// A matrix of pairs.
#[derive(Default)]
struct PairMatrix {
    lines: Vec<CacheLine>,
    /// The row stride in cache lines. It is odd, so that rows do not map to the same cache sets.
    stride: usize,
}

impl PairMatrix {
    fn resize(&mut self, rows: usize, pairs: usize) {
        self.stride = pairs.div_ceil(LANES) | 1;
        self.lines.resize(
            self.lines.len().max(rows * self.stride),
            CacheLine::default(),
        );
    }

    /// Packs `[rows, width]` as `[rows, width / 2]`.
    #[target_feature(enable = "avx512f,avx512bf16")]
    fn pack_along_rows(&mut self, values: &[f32], width: usize) {
        self.resize(values.len() / width, width / 2);
        for (row, lines) in values
            .chunks_exact(width)
            .zip(self.lines.chunks_exact_mut(self.stride))
        {
            for (vectors, line) in row.as_chunks::<LANES>().0.chunks(2).zip(lines) {
                *line = to_cache_line(convert_to_bf16(&vectors[0], &vectors[vectors.len() - 1]));
            }
        }
    }

    /// Packs `[rows, width]` as `[rows / 2, width]`.
    #[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
    fn pack_across_rows(&mut self, values: &[f32], width: usize) {
        self.resize(values.len() / width / 2, width);
        // SAFETY: both types are 64 bytes that may hold any bits.
        let interleave: __m512i = unsafe {
            transmute(std::array::from_fn::<u16, 32, _>(|lane| {
                (lane / 2 + lane % 2 * LANES) as u16
            }))
        };
        for (rows, lines) in values
            .chunks_exact(2 * width)
            .zip(self.lines.chunks_exact_mut(self.stride))
        {
            let (even, odd) = rows.as_chunks::<LANES>().0.split_at(width / LANES);
            for ((even, odd), line) in even.iter().zip(odd).zip(lines) {
                *line = to_cache_line(_mm512_permutexvar_epi16(
                    interleave,
                    convert_to_bf16(even, odd),
                ));
            }
        }
    }
}

/// Rounds 32 floats to bfloat16, `low` first.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn convert_to_bf16(low: &[f32; LANES], high: &[f32; LANES]) -> __m512i {
    // SAFETY: each load reads the sixteen floats of its array, and the cast keeps the size.
    unsafe {
        transmute(_mm512_cvtne2ps_pbh(
            _mm512_loadu_ps(high.as_ptr()),
            _mm512_loadu_ps(low.as_ptr()),
        ))
    }
}

#[inline(always)]
fn to_cache_line(register: __m512i) -> CacheLine {
    // SAFETY: both types are 64 bytes that may hold any bits.
    unsafe { transmute(register) }
}

/// `out[m, n] = sum over k of a[m, k] b[k, n]`, added to `out` if `accumulate`. The rows of `out`
/// have length `n`. If `is_transposed`, `a` is stored as `[k, m]`.
#[target_feature(enable = "avx512f,avx512bf16")]
fn matmul_into(
    out: &mut [f32],
    accumulate: bool,
    [m, n, k]: [usize; 3],
    a: &PairMatrix,
    is_transposed: bool,
    b: &PairMatrix,
) {
    let [a_rows, a_pairs] = if is_transposed { [k, m] } else { [m, k] };
    let a_stride = a.stride * LANES;
    assert!(m % KERNEL_ROWS == 0 && n % LANES == 0 && m * n <= out.len());
    assert!(a_pairs <= a_stride && a_rows * a.stride <= a.lines.len());
    assert!(n <= b.stride * LANES && k * b.stride <= b.lines.len());
    let a_strides = if is_transposed {
        [1, a_stride]
    } else {
        [a_stride, 1]
    };
    let mut first_vector = 0;
    let vectors = n / LANES;
    while first_vector < vectors {
        // Use blocks of three vectors where possible, and avoid blocks of one.
        let vector_count = if vectors - first_vector == 4 {
            2
        } else {
            (vectors - first_vector).min(3)
        };
        let kernel = [
            run_micro_kernel::<1>,
            run_micro_kernel::<2>,
            run_micro_kernel::<3>,
        ][vector_count - 1];
        for row in (0..m).step_by(KERNEL_ROWS) {
            // SAFETY: by the assertions above, rows `row..row + KERNEL_ROWS` and vectors
            // `first_vector..first_vector + vector_count` are in bounds of all three matrices, for
            // each of the `k` steps.
            unsafe {
                let out = out.as_mut_ptr().add(row * n + first_vector * LANES);
                let a = a.lines.as_ptr().cast::<u32>().add(row * a_strides[0]);
                kernel(
                    (out, n, accumulate),
                    (a, a_strides),
                    (b.lines.as_ptr().add(first_vector), b.stride),
                    k,
                );
            }
        }
        first_vector += vector_count;
    }
}

/// The micro-kernel: accumulates `KERNEL_ROWS` rows by `VECTOR_COUNT` vectors of the output in
/// registers.
///
/// # Safety
/// Each pointer must be valid for that block and for `depth` steps, at its strides.
#[target_feature(enable = "avx512f,avx512bf16")]
unsafe fn run_micro_kernel<const VECTOR_COUNT: usize>(
    (out, out_stride, accumulate): (*mut f32, usize, bool),
    (a, [a_row, a_step]): (*const u32, [usize; 2]),
    (b, b_step): (*const CacheLine, usize),
    depth: usize,
) {
    // SAFETY: the caller guarantees valid pointers, and the casts are between 64-byte vectors.
    unsafe {
        let mut sums = [[_mm512_setzero_ps(); VECTOR_COUNT]; KERNEL_ROWS];
        for step in 0..depth {
            let right = b
                .add(step * b_step)
                .cast::<[__m512bh; VECTOR_COUNT]>()
                .read();
            for (row, sums) in sums.iter_mut().enumerate() {
                let left = transmute::<__m512i, __m512bh>(_mm512_set1_epi32(
                    *a.add(row * a_row + step * a_step) as i32,
                ));
                for (sum, &right) in sums.iter_mut().zip(&right) {
                    *sum = _mm512_dpbf16_ps(*sum, left, right);
                }
            }
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (vector, sum) in sums.into_iter().enumerate() {
                let out = out.add(row * out_stride + vector * LANES);
                _mm512_storeu_ps(
                    out,
                    if accumulate {
                        _mm512_add_ps(sum, _mm512_loadu_ps(out))
                    } else {
                        sum
                    },
                );
            }
        }
    }
}

/// A tile's matrices as pairs.
#[derive(Default)]
pub(super) struct PackedTile {
    left: PairMatrix,
    right: PairMatrix,
}

/// The latent vectors as pairs. A value exists only if the processor supports the instructions.
pub(super) struct PackedLatent {
    users: usize,
    width: usize,
    /// `[width / 2, users]`
    for_logits: PairMatrix,
    /// `[users / 2, width]`
    for_gradients: PairMatrix,
}

impl PackedLatent {
    /// Packs `[users, width]`. Both must be multiples of `LANES`.
    pub(super) fn new(values: &[f32], users: usize, width: usize) -> Self {
        assert!(is_available());
        let mut by_user = PairMatrix::default();
        let mut for_logits = PairMatrix::default();
        let mut for_gradients = PairMatrix::default();
        // SAFETY: the instructions were detected above.
        rayon::join(
            || unsafe { by_user.pack_along_rows(values, width) },
            || unsafe { for_gradients.pack_across_rows(values, width) },
        );
        for_logits.resize(width / 2, users);
        for_logits
            .lines
            .par_chunks_mut(for_logits.stride)
            .enumerate()
            .with_min_len(LANES)
            .for_each(|(pair, lines)| {
                let slots = lines.iter_mut().flat_map(|line| &mut line.0);
                slots
                    .zip(by_user.lines.chunks(by_user.stride))
                    .for_each(|(slot, user)| *slot = user[pair / LANES].0[pair % LANES]);
            });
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
        let PackedTile { left, .. } = &mut tile.bf16;
        // Zeroed padding rows give zero logits, which add nothing to any gradient.
        tile.rows[tile.item_count * self.width..padded_items * self.width].fill(0.0);
        // SAFETY: `self` exists, so the processor has the instructions.
        unsafe {
            left.pack_along_rows(&tile.rows[..padded_items * self.width], self.width);
            matmul_into(
                &mut tile.logits,
                false,
                [padded_items, self.users, self.width / 2],
                left,
                false,
                &self.for_logits,
            );
        }
    }

    pub(super) fn compute_gradients(&self, tile: &mut Tile, d_latent: &mut [f32]) {
        let padded_items = tile
            .item_count
            .next_multiple_of(KERNEL_ROWS)
            .min(TILE_ITEMS);
        let PackedTile { left, right } = &mut tile.bf16;
        let d_logits = &tile.logits[..padded_items * self.users];
        let rows = &tile.rows[..padded_items * self.width];
        // SAFETY: `self` exists, so the processor has the instructions.
        unsafe {
            left.pack_along_rows(d_logits, self.users);
            matmul_into(
                &mut tile.d_rows,
                false,
                [padded_items, self.width, self.users / 2],
                left,
                false,
                &self.for_gradients,
            );
            left.pack_across_rows(d_logits, self.users);
            right.pack_across_rows(rows, self.width);
            matmul_into(
                d_latent,
                true,
                [self.users, self.width, padded_items / 2],
                left,
                true,
                right,
            );
        }
    }
}
