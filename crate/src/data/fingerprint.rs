//! A sketch of the pairs that a model was trained on, which shows whether test data leaked into it.
//!
//! It is a count sketch reduced to signs. Each bit is a majority vote of at least four pairs, so
//! hundreds of pairs together can be recognized, and a single user's cannot.

use super::Matrix;

const PAIRS_PER_BIT: usize = 4;
const MAX_BYTES: usize = 4096;
/// The standard score above which pairs are taken to have been trained on.
const MIN_Z_SCORE: f64 = 4.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fingerprint(pub(crate) Vec<u8>);

/// FNV-1a, which unlike the hashers of maps is the same in every release.
fn hash_id(id: &str) -> u64 {
    let append_byte = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    id.bytes().fold(0xcbf2_9ce4_8422_2325, append_byte)
}

/// The sum of the random signs of the pairs in each of `bucket_count` buckets.
fn sum_signs<'a>(
    pairs: &Matrix,
    user_ids: impl Iterator<Item = &'a str>,
    item_ids: impl Iterator<Item = &'a str>,
    bucket_count: usize,
) -> Vec<i32> {
    let item_hashes: Vec<_> = item_ids.map(hash_id).collect();
    let mut sums = vec![0; bucket_count];
    for (user, row) in user_ids.zip(pairs.rows()) {
        let user_hash = hash_id(user).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        for item in row.items() {
            let product = u128::from(user_hash ^ item_hashes[item.index()]) * 0xd6e8_feb8_6659_fd93;
            let hash = (product >> 64) as u64 ^ product as u64;
            let bucket = ((hash >> 32) * bucket_count as u64) >> 32;
            sums[bucket as usize] += (hash & 2) as i32 - 1;
        }
    }
    sums
}

impl Fingerprint {
    /// The sketch of `pairs`, whose rows and items have these ids.
    pub(crate) fn new<'a>(
        pairs: &Matrix,
        user_ids: impl Iterator<Item = &'a str>,
        item_ids: impl Iterator<Item = &'a str>,
    ) -> Self {
        let byte_count = (pairs.nonzero_count() / PAIRS_PER_BIT / 8).min(MAX_BYTES);
        if byte_count == 0 {
            return Self::default();
        }
        let sums = sum_signs(pairs, user_ids, item_ids, 8 * byte_count);
        let pack_signs = |sums: &[i32]| {
            sums.iter()
                .rfold(0, |byte, &sum| byte << 1 | u8::from(sum > 0))
        };
        Self(sums.chunks(8).map(pack_signs).collect())
    }

    /// Whether many of `pairs` were among those of this sketch.
    pub(crate) fn overlaps<'a>(
        &self,
        pairs: &Matrix,
        user_ids: impl Iterator<Item = &'a str>,
        item_ids: impl Iterator<Item = &'a str>,
    ) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let sums = sum_signs(pairs, user_ids, item_ids, 8 * self.0.len());
        let get_sign = |bucket: usize| i32::from(self.0[bucket / 8] >> (bucket % 8) & 1) * 2 - 1;
        let agreement: i32 = sums
            .iter()
            .enumerate()
            .map(|(bucket, sum)| sum * get_sign(bucket))
            .sum();
        f64::from(agreement) > MIN_Z_SCORE * (pairs.nonzero_count() as f64).sqrt()
    }
}
