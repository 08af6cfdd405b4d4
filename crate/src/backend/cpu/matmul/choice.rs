//! Selects the fastest matmul precision for a processor. Its feature flags are not sufficient: some
//! processors that support bfloat16 or int16 are slower in it than in f32.

use serde::{Deserialize, Serialize};

use super::{PackedLatent, TILE_ITEMS, Tile};

/// The operand type of the three large matmuls of a step. All accumulate in 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum MatmulPrecision {
    F32,
    Bfloat16,
    Int16,
}

impl MatmulPrecision {
    /// The precisions that this processor has instructions for.
    pub(crate) fn available() -> Vec<Self> {
        let mut precisions = vec![Self::F32];
        #[cfg(target_arch = "x86_64")]
        precisions.extend(super::bf16::is_available().then_some(Self::Bfloat16));
        #[cfg(any(target_arch = "x86_64", target_arch = "wasm32"))]
        precisions.extend(super::int16::is_available().then_some(Self::Int16));
        precisions
    }

    /// The fastest precision for this processor's microarchitecture. A benchmark would sometimes
    /// choose differently under load, and the same seed would then give different weights.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn detect_fastest() -> Self {
        use std::arch::x86_64::__cpuid;
        /// Zen 3 is AMD's first microarchitecture with two integer multipliers.
        const ZEN_3: u32 = 0x19;
        let is_amd = __cpuid(0).ebx.to_le_bytes() == *b"Auth";
        let signature = __cpuid(1).eax;
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        // On Intel's Xeons, the instruction for bfloat16 is reported to be slower than f32's.
        let has_fast_16_bit = is_amd && family >= ZEN_3;
        let mut reduced_precisions = Self::available()
            .into_iter()
            .filter(|&precision| precision != Self::F32);
        reduced_precisions
            .next()
            .filter(|_| has_fast_16_bit)
            .unwrap_or(Self::F32)
    }

    /// A browser does not identify its processor, so each precision is timed for a few
    /// milliseconds.
    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) fn detect_fastest() -> Self {
        /// Each precision's fastest round is used. A round is long enough for a browser's coarse
        /// clock.
        const ROUND_COUNT: usize = 6;
        const TILES_PER_ROUND: usize = 6;
        static FASTEST: std::sync::LazyLock<MatmulPrecision> = std::sync::LazyLock::new(|| {
            let measure_min_time = |&precision: &MatmulPrecision| {
                let mut benchmark = MatmulBenchmark::new(precision, 128, 128);
                let time_round = |_| {
                    let start = web_time::Instant::now();
                    benchmark.run_tiles(TILES_PER_ROUND);
                    start.elapsed()
                };
                (0..ROUND_COUNT).map(time_round).min()
            };
            let precisions = MatmulPrecision::available().into_iter();
            precisions
                .min_by_key(measure_min_time)
                .unwrap_or(MatmulPrecision::F32)
        });
        *FASTEST
    }
}

/// Repeats the matmuls of one tile that fits in cache.
pub(crate) struct MatmulBenchmark {
    latent: PackedLatent,
    tile: Tile,
    d_latent: Vec<f32>,
}

impl MatmulBenchmark {
    pub(crate) fn new(precision: MatmulPrecision, users: usize, width: usize) -> Self {
        let latent = PackedLatent::new(&vec![0.5; users * width], users, width, precision);
        let mut tile = Tile {
            item_count: TILE_ITEMS,
            ..Tile::default()
        };
        latent.resize_tile(&mut tile);
        tile.rows.fill(0.25);
        Self {
            d_latent: vec![0.0; latent.users * latent.width],
            latent,
            tile,
        }
    }

    /// Returns the number of floating-point operations.
    pub(crate) fn run_tiles(&mut self, tile_count: usize) -> f64 {
        for _ in 0..tile_count {
            self.latent.compute_logits(&mut self.tile);
            self.latent
                .compute_gradients(&mut self.tile, &mut self.d_latent);
        }
        (6 * TILE_ITEMS * self.d_latent.len()) as f64 * tile_count as f64
    }
}
