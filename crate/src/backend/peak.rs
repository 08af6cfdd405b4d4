//! Measures a device's peak matmul throughput, as a baseline for a training step.

use burn::tensor::{Device, Tensor};
use web_time::Instant;

use super::cpu::{MatmulBenchmark, MatmulPrecision};
use super::matmul::Matmul;
use super::select_backend;
use super::transfer::read_tensor;
use crate::Result;

/// The row and column count of square matrices that saturate a GPU.
const MATRIX_SIZE: usize = 2048;
/// The approximate duration of the benchmark.
const BENCHMARK_SECONDS: f64 = 1.0;

/// The maximum throughput over several rounds of matmuls, in GFLOP/s.
pub(super) fn measure_gflops(device: &Device, bf16: bool) -> Result<f64> {
    let start = Instant::now();
    let mut max_gflops = 0.0f64;
    let mut matmul_count = 1;
    // The first round compiles shaders, so there is always a second.
    while matmul_count < 4 || start.elapsed().as_secs_f64() < BENCHMARK_SECONDS {
        let round_start = Instant::now();
        let operations = if select_backend(device).is_on_host() {
            run_cpu_matmuls(bf16)
        } else {
            run_device_matmuls(device, matmul_count)?
        };
        max_gflops = max_gflops.max(operations / round_start.elapsed().as_secs_f64() / 1e9);
        matmul_count = (2 * matmul_count).min(128);
    }
    Ok(max_gflops)
}

/// Runs matmuls on every CPU thread. Returns the number of floating-point operations.
fn run_cpu_matmuls(bf16: bool) -> f64 {
    let precision = if bf16 {
        MatmulPrecision::detect_fastest()
    } else {
        MatmulPrecision::F32
    };
    let operations = rayon::broadcast(|_| MatmulBenchmark::new(precision, 384, 192).run_tiles(100));
    operations.into_iter().sum()
}

/// Runs `matmul_count` square matmuls and waits for the result. Returns the number of
/// floating-point operations.
fn run_device_matmuls(device: &Device, matmul_count: u32) -> Result<f64> {
    let averaging_matrix =
        Tensor::<2>::full([MATRIX_SIZE, MATRIX_SIZE], 1.0 / MATRIX_SIZE as f32, device);
    let mut result = averaging_matrix.clone();
    for _ in 0..matmul_count {
        result = result.matmul_tuned(averaging_matrix.clone());
    }
    pollster::block_on(read_tensor(result.sum()))?;
    Ok(2.0 * (MATRIX_SIZE as f64).powi(3) * f64::from(matmul_count))
}
