//! All that the host sends for a step: its members, its random keys and the optimiser's numbers.

use burn_cubecl::cubecl::{self, prelude::*};

use super::layout::{CHUNK, Layout};
use crate::design::Order;

/// The members of this batch, which may be fewer than a full one has.
pub(super) const MEMBERS: usize = 0;
pub(super) const CHUNKS: usize = 1;
/// The draws that input dropout and the layers' dropout follow from.
pub(super) const INPUT_DRAW: usize = 2;
pub(super) const LAYER_DRAW: usize = 3;
/// 1 if the tallies have been read since the step before.
pub(super) const STARTS_TALLIES: usize = 4;
/// The target cells of the batch. The device counts them.
pub(super) const TARGETS: usize = 5;
/// The numbers of each kind of [`Step`](crate::design::Step).
pub(super) const STEPS: usize = 6;
pub(super) const STEP: usize = 7;
/// A *seat* for each member, and then for the rest of their group: where the history starts, its
/// length, and its first chunk.
pub(super) const SEATS: usize = STEPS + 4 * STEP;
pub(super) const SEAT: usize = 3;

/// The kinds of parameter that the optimiser treats differently, in the order of their steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Table,
    TableBias,
    Inner,
    InnerBias,
}

pub(super) fn length(seats: usize) -> usize {
    SEATS + SEAT * (seats + 1)
}

pub(super) fn words(order: Order, batch: usize, seats: usize, starts_tallies: bool) -> Vec<u32> {
    let mut words = vec![0; STEPS];
    words[MEMBERS] = order.members.len() as u32;
    words[INPUT_DRAW] = order.input_draw;
    words[LAYER_DRAW] = order.layer_draw;
    words[STARTS_TALLIES] = starts_tallies.into();
    words.extend(order.steps.into_iter().flatten().map(f32::to_bits));

    let mut histories = order.members;
    histories.resize(batch, 0..0);
    histories.extend(order.others);
    // One more seat, always empty, tells where the last member's chunks end.
    histories.resize(seats + 1, 0..0);
    let mut chunks = 0;
    for (seat, cells) in histories.into_iter().enumerate() {
        words.extend([cells.start, cells.len(), chunks].map(|number| number as u32));
        if seat < batch {
            chunks += cells.len().div_ceil(CHUNK);
        }
    }
    words[CHUNKS] = chunks as u32;
    words
}

#[cube]
pub(super) fn first_chunk(order: &[u32], member: usize) -> usize {
    order[SEATS + SEAT * member + 2] as usize
}

/// Some consecutive cells of one member's history.
#[derive(CubeType)]
pub(super) struct Chunk {
    pub(super) member: usize,
    /// The first, as a cell of the training matrix.
    pub(super) start: usize,
    pub(super) length: usize,
}

#[cube]
pub(super) fn find_chunk(order: &[u32], chunk: usize, #[comptime] layout: Layout) -> Chunk {
    // Its member is the last one whose first chunk is not after it.
    let mut member = 0usize;
    let mut beyond = layout.batch.runtime();
    while member + 1 < beyond {
        let middle = (member + beyond) / 2;
        if first_chunk(order, middle) <= chunk {
            member = middle;
        } else {
            beyond = middle;
        }
    }
    let earlier = (chunk - first_chunk(order, member)) * CHUNK;
    let seat = SEATS + SEAT * member;
    Chunk {
        member,
        start: order[seat] as usize + earlier,
        length: usize::min(order[seat + 1] as usize - earlier, CHUNK),
    }
}
