//! Top K on the device, so that only K items a user are read back.

use burn::tensor::Tensor;
use burn_cubecl::cubecl::{self, prelude::*};

use crate::buffer::{Buffer, Lists, UNITS, cube};
use crate::design::NEVER;

/// The best of every `UNITS`th score, from this thread's own; the first of equals.
#[cube]
fn best_of_share(
    scores: &mut [f32],
    first: usize,
    items: usize,
    peaks: &mut [f32],
    places: &mut [u32],
) {
    let mut peak = NEVER.runtime();
    let mut place = 0u32;
    let mut item = UNIT_POS as usize;
    while item < items {
        if scores[first + item] > peak {
            peak = scores[first + item];
            place = item as u32;
        }
        item += UNITS;
    }
    peaks[UNIT_POS as usize] = peak;
    places[UNIT_POS as usize] = place;
}

/// A cube for each user. Each thread keeps the best of its share of the items. In each round the
/// best of those is taken, and its thread alone looks again. Items come back as floats, which
/// hold them exactly up to 2^24.
#[cube(launch)]
fn top_shader(
    scores: &mut [f32],
    seen: &[u32],
    top: &mut [f32],
    users: usize,
    items: usize,
    #[comptime] k: usize,
) {
    let mut peaks = Shared::<[f32]>::new_slice(UNITS);
    let mut places = Shared::<[u32]>::new_slice(UNITS);
    let mut winner = Shared::<[u32]>::new_slice(1usize);
    let first = CUBE_POS * items;
    if CUBE_POS < users {
        for cell in seen[CUBE_POS] as usize..seen[CUBE_POS + 1] as usize {
            let item = seen[users + 1 + cell] as usize;
            if item % UNITS == UNIT_POS as usize {
                scores[first + item] = NEVER;
            }
        }
        best_of_share(scores, first, items, &mut peaks, &mut places);
    }
    for round in 0..k {
        sync_cube();
        if UNIT_POS == 0 && CUBE_POS < users {
            let mut best = 0usize;
            for unit in 1..UNITS {
                if peaks[unit] > peaks[best]
                    || (peaks[unit] == peaks[best] && places[unit] < places[best])
                {
                    best = unit;
                }
            }
            top[2 * (CUBE_POS * k + round)] = places[best] as f32;
            top[2 * (CUBE_POS * k + round) + 1] = peaks[best];
            winner[0] = best as u32;
        }
        sync_cube();
        if UNIT_POS == winner[0] && CUBE_POS < users {
            scores[first + places[UNIT_POS as usize] as usize] = NEVER;
            best_of_share(scores, first, items, &mut peaks, &mut places);
        }
    }
}

/// The best `k` of each row of `scores` that it has not `seen`, each as its item and its score.
/// Where there are too few, the scores are [`NEVER`]. `[users, 2 k]`
pub fn top(scores: Tensor<2>, seen: Lists, k: usize) -> Tensor<2> {
    let [users, items] = scores.dims();
    let scores = Buffer::of(&scores);
    let seen = scores.index(seen);
    let top = scores.empty([users, 2 * k]);
    top_shader::launch(
        scores.client(),
        scores.cubes(users * UNITS),
        cube(),
        scores.arg(),
        seen.arg(),
        top.arg(),
        users,
        items,
        k,
    );
    top.into_tensor()
}
