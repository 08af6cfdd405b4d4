//! Random numbers keyed by seed, purpose and index, so that each value is the same on every device
//! and independent of the values generated before it.

use fastrand::Rng;

/// The purpose of a random stream. The variant's discriminant is part of the key, so the order is
/// fixed.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "engine"), expect(dead_code))]
pub(crate) enum RandomStream {
    Split,
    Subsample,
    Synthetic,
    Order,
    Corruption,
    Weights,
    Dropout,
    Search,
    Replay,
    Trend,
}

impl RandomStream {
    /// The generator for one `index` (an epoch, a step or a layer) of this stream.
    pub(crate) fn create_rng(self, seed: u64, index: u64) -> Rng {
        let mut key = 0;
        for part in [seed, self as u64, index] {
            key = Rng::with_seed(key ^ part).u64(..);
        }
        Rng::with_seed(key)
    }

    /// The random key for one `index` of this stream.
    pub(crate) fn create_key(self, seed: u64, index: u64) -> RandomKey {
        RandomKey(self.create_rng(seed, index).u32(..))
    }
}

/// 2³² divided by the golden ratio, whose multiples are the most evenly distributed.
const GOLDEN_RATIO_INCREMENT: u32 = 0x9e37_79b9;
/// The multipliers of a well-mixing 32-bit hash, from Wellons's Hash Prospector.
const HASH_MULTIPLIERS: [u32; 2] = [0x21f0_aaad, 0x735a_2d97];

/// A counter-based random number: a hash of indices such as a step, a batch row and an item. Any
/// thread on any device can compute it, in any order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RandomKey(pub(crate) u32);

impl RandomKey {
    /// The child key for `index`.
    #[inline(always)]
    pub(crate) fn derive_key(self, index: usize) -> Self {
        let mut bits = self
            .0
            .wrapping_add((index as u32 + 1).wrapping_mul(GOLDEN_RATIO_INCREMENT));
        bits = (bits ^ (bits >> 16)).wrapping_mul(HASH_MULTIPLIERS[0]);
        bits = (bits ^ (bits >> 15)).wrapping_mul(HASH_MULTIPLIERS[1]);
        Self(bits ^ (bits >> 15))
    }

    /// The value that a key is less than with the given `probability`.
    pub(crate) fn compute_threshold(probability: f32) -> u32 {
        (f64::from(probability) * 2f64.powi(32)) as u32
    }
}

/// Fisher-Yates with 32-bit random numbers: `Rng::shuffle` gives a different order on wasm than on
/// native targets.
pub(crate) fn shuffle<T>(values: &mut [T], rng: &mut Rng) {
    for last in 1..values.len() {
        values.swap(last, rng.u32(..=last as u32) as usize);
    }
}
