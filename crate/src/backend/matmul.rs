//! Matrix multiplication.
//!
//! This is burn's matmul with two changes. On the CPU, a matmul of an inner layer's size is
//! partitioned across threads. In a browser, one small shader replaces burn's GPU kernels, which
//! mostly target hardware that WebGPU does not expose and would be a seventh of the page's
//! download.

use std::ops::Range;

use burn::backend::Flex;
use burn::backend::ops::FloatTensorOps;
use burn::tensor::Tensor;
use rayon::prelude::*;

use super::select_backend;

/// The values of `m * k * n` at which a matmul benefits from several threads but burn uses one.
const PARALLEL_TERM_RANGE: Range<usize> = 1 << 20..192 * 192 * 192;
/// The minimum number of rows in one thread's partition.
const MIN_ROWS_PER_THREAD: usize = 16;

pub(crate) trait Matmul {
    /// `[m, k]` times `[k, n]`.
    fn matmul_tuned(self, other: Self) -> Self;
}

impl Matmul for Tensor<2> {
    fn matmul_tuned(self, other: Self) -> Self {
        if select_backend(&self.device()).is_on_host() {
            return matmul_on_cpu(self, other);
        }
        #[cfg(all(feature = "gpu", target_family = "wasm"))]
        return cinecoder_shaders::product(&self, &other);
        #[cfg(not(all(feature = "gpu", target_family = "wasm")))]
        self.matmul(other)
    }
}

fn matmul_on_cpu(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    let row_count = left.dims()[0];
    let terms_per_row = right.shape().num_elements();
    let [left, right] = [left, right].map(|tensor| {
        tensor
            .try_into_primitive::<Flex>()
            .expect("both operands are CPU tensors")
    });
    let rows_per_thread = row_count
        .div_ceil(rayon::current_num_threads())
        .max(MIN_ROWS_PER_THREAD);
    if rows_per_thread >= row_count
        || !PARALLEL_TERM_RANGE.contains(&row_count.saturating_mul(terms_per_row))
    {
        return Tensor::from_primitive::<Flex>(Flex::float_matmul(left, right));
    }
    let multiply_partition = |first_row: usize| {
        Flex::float_matmul(
            left.narrow(0, first_row, rows_per_thread.min(row_count - first_row)),
            right.clone(),
        )
    };
    let partitions = (0..row_count)
        .into_par_iter()
        .step_by(rows_per_thread)
        .map(multiply_partition)
        .collect();
    Tensor::from_primitive::<Flex>(Flex::float_cat(partitions, 0))
}
