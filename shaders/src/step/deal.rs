//! Making the batch: input dropout, the union of the columns, the transpose, and the encoding.
//!
//! This is cinecoder's `batch` module as three shaders. Only whole numbers are written atomically, so the order in
//! which threads run changes nothing.

use burn_cubecl::cubecl::{self, prelude::*};

use super::layout::{CHUNK, Layout, OFFSET, PROFILE, SCALE, WANTED_COUNT, WANTED_SUM};
use super::order::{CHUNKS, INPUT_DRAW, SEAT, SEATS, TARGETS, find_chunk};
use super::units::{SIDE, UNITS, all_units, cube_sum, cubes_for, draw_of, launch};
use super::workspace::Workspace;
use crate::design::Input;

impl Workspace {
    /// Leaves each chunk's sum of the encoder's rows among the parts.
    pub(super) fn deal_and_encode(&self) {
        let layout = self.layout;
        let dropout = self.recipe.input_dropout;
        launch!(
            self,
            profile_shader,
            self.seats,
            self.order.arg(),
            self.histories.arg(),
            self.columns.arg(),
            self.work.arg(),
            dropout.threshold,
            dropout.keep_chance,
            self.recipe.damping,
            layout,
        );
        launch!(
            self,
            union_shader,
            1,
            self.order.arg(),
            self.columns.arg(),
            self.work.arg(),
            self.recipe.samples,
            layout,
        );
        launch!(
            self,
            encode_shader,
            cubes_for(self.most_chunks * layout.width),
            self.order.arg(),
            self.histories.arg(),
            self.encoder().weights.arg(),
            self.columns.arg(),
            self.grid.arg(),
            self.work.arg(),
            dropout.threshold,
            layout,
        );
    }
}

/// A cube for each seat: marks the user's items, and writes a member's profile.
#[cube(launch_unchecked)]
#[expect(
    clippy::too_many_arguments,
    reason = "a shader takes each buffer by itself"
)]
fn profile_shader(
    order: &[u32],
    histories: &[u32],
    columns: &mut [Atomic<u32>],
    work: &mut [f32],
    hide_below: u32,
    kept: f32,
    damping: f32,
    #[comptime] layout: Layout,
) {
    // First the records of the step before are forgotten.
    let stale = columns[0].load() as usize * layout.record;
    for at in range_stepped(ABSOLUTE_POS, stale, all_units()) {
        if at % layout.record == 0 {
            let item = columns[layout.records + at].load() as usize;
            columns[1 + item].store(0u32);
        } else {
            columns[layout.records + at].store(0u32);
        }
    }

    let seat = CUBE_POS_X as usize;
    let start = order[SEATS + SEAT * seat] as usize;
    let end = start + order[SEATS + SEAT * seat + 1] as usize;
    let draw = draw_of(order[INPUT_DRAW], seat);
    let mut squares = 0.0f32;
    let mut shown_sum = 0.0f32;
    let mut shown_count = 0.0f32;
    let mut wanted_sum = 0.0f32;
    let mut wanted_count = 0.0f32;
    for cell in range_stepped(start + UNIT_POS as usize, end, UNITS) {
        let item = histories[2 * cell];
        let signal = f32::reinterpret(histories[2 * cell + 1]);
        columns[layout.marks + item as usize / 32].fetch_or(1u32 << (item % 32));
        let is_shown = draw_of(draw, item as usize) >= hide_below;
        if is_shown {
            shown_sum += signal;
            shown_count += 1.0;
        }
        if !is_shown || comptime!(!layout.wants_hidden) {
            wanted_sum += signal;
            wanted_count += 1.0;
        }
        if is_shown || comptime!(!layout.masks_shown) {
            if comptime!(layout.input == Input::Unit) {
                squares += signal * signal;
            } else {
                squares += 1.0;
            }
        }
    }

    let mut scale = 1.0f32;
    if comptime!(layout.input != Input::Raw) {
        scale = 1.0f32 / f32::sqrt(f32::max(cube_sum(squares), 1e-12));
    }
    if comptime!(!layout.masks_shown) {
        scale /= kept;
    }
    let mut offset = 0.0f32;
    if comptime!(layout.input == Input::Residual) {
        offset = cube_sum(shown_sum) / (cube_sum(shown_count) + damping);
    }
    let all_wanted = cube_sum(wanted_sum);
    let targets = cube_sum(wanted_count);
    if UNIT_POS == 0 && seat < layout.batch {
        let profile = layout.profiles + PROFILE * seat;
        work[profile + SCALE] = scale;
        work[profile + OFFSET] = offset;
        work[profile + WANTED_SUM] = all_wanted - offset * targets;
        work[profile + WANTED_COUNT] = targets;
    }
}

/// The marks of 32 items. Without sampling, every item is a column.
#[cube]
fn marks_of(
    columns: &[u32],
    word: usize,
    #[comptime] samples: bool,
    #[comptime] layout: Layout,
) -> u32 {
    if comptime!(samples) {
        columns[layout.marks + word]
    } else {
        let items = usize::min(layout.items - 32 * word, 32usize) as u32;
        u32::MAX >> (32 - items)
    }
}

/// One cube numbers the marked items in ascending order, and counts the batch's targets.
#[cube(launch_unchecked)]
fn union_shader(
    order: &mut [u32],
    columns: &mut [u32],
    work: &[f32],
    #[comptime] samples: bool,
    #[comptime] layout: Layout,
) {
    let unit = UNIT_POS as usize;
    let words = comptime!(layout.items.div_ceil(32));
    let share = comptime!(words.div_ceil(UNITS));
    let end = usize::min((unit + 1) * share, words);
    let mut count = 0u32;
    for word in unit * share..end {
        count += u32::count_ones(marks_of(&*columns, word, samples, layout));
    }

    // A thread's first column comes after those of all the threads before it.
    let mut counts = Shared::<[u32]>::new_slice(UNITS);
    let mut row_counts = Shared::<[u32]>::new_slice(SIDE);
    counts[unit] = count;
    sync_cube();
    let mut column = 0u32;
    for earlier in unit / SIDE * SIDE..unit {
        column += counts[earlier];
    }
    if unit % SIDE == SIDE - 1 {
        row_counts[unit / SIDE] = column + count;
    }
    sync_cube();
    for row in 0..unit / SIDE {
        column += row_counts[row];
    }

    for word in unit * share..end {
        let mut left = marks_of(&*columns, word, samples, layout);
        columns[layout.marks + word] = 0;
        while left != 0 {
            let item = 32 * word as u32 + u32::trailing_zeros(left);
            columns[layout.records + column as usize * layout.record] = item;
            // An item's column counts from 1, so that 0 means none.
            column += 1;
            columns[1 + item as usize] = column;
            left &= left - 1;
        }
    }

    let mut targets = 0.0f32;
    for member in range_stepped(unit, layout.batch, UNITS) {
        targets += work[layout.profiles + PROFILE * member + WANTED_COUNT];
    }
    let all_targets = cube_sum(targets);
    if unit == UNITS - 1 {
        columns[0] = column;
        order[TARGETS] = all_targets as u32;
    }
}

#[cube(launch_unchecked)]
#[expect(
    clippy::too_many_arguments,
    reason = "a shader takes each buffer by itself"
)]
fn encode_shader(
    order: &[u32],
    histories: &[u32],
    table: &[f32],
    columns: &mut [Atomic<u32>],
    grid: &mut [f32],
    work: &mut [f32],
    hide_below: u32,
    #[comptime] layout: Layout,
) {
    let chunks = order[CHUNKS] as usize;

    // The transpose: a thread for each cell tells its column of it.
    for at in range_stepped(ABSOLUTE_POS, chunks * CHUNK, all_units()) {
        let chunk = find_chunk(order, at / CHUNK, layout);
        if at % CHUNK < chunk.length {
            let member = chunk.member;
            let cell = chunk.start + at % CHUNK;
            let item = histories[2 * cell] as usize;
            let column = columns[1 + item].load() as usize - 1;
            let offset = work[layout.profiles + PROFILE * member + OFFSET];
            grid[column * layout.grid_row + layout.batch + member] =
                f32::reinterpret(histories[2 * cell + 1]) - offset;

            let word = layout.records + column * layout.record + 1 + member / 32;
            let bit = 1u32 << (member as u32 % 32);
            let is_shown = draw_of(draw_of(order[INPUT_DRAW], member), item) >= hide_below;
            if is_shown {
                columns[word].fetch_or(bit);
            }
            if !is_shown || comptime!(!layout.wants_hidden) {
                columns[word + layout.words].fetch_or(bit);
            }
        }
    }

    // The encoding: a thread for each number of each chunk's sum.
    for at in range_stepped(ABSOLUTE_POS, chunks * layout.width, all_units()) {
        let chunk = find_chunk(order, at / layout.width, layout);
        let profile = layout.profiles + PROFILE * chunk.member;
        let offset = work[profile + OFFSET];
        let draw = draw_of(order[INPUT_DRAW], chunk.member);
        let mut sum = 0.0f32;
        // With no branch in the loop, all of its rows are fetched at once.
        for place in 0..CHUNK {
            let cell = chunk.start + usize::min(place, chunk.length - 1);
            let item = histories[2 * cell] as usize;
            let signal = f32::reinterpret(histories[2 * cell + 1]) - offset;
            let weight = item * layout.item_rows * layout.width + at % layout.width;
            let mut term = signal * table[weight];
            if comptime!(layout.input == Input::Residual) {
                term += table[weight + layout.width];
            }
            let is_shown = draw_of(draw, item) >= hide_below;
            sum += select(is_shown && place < chunk.length, term, 0.0f32);
        }
        work[layout.parts + at] = sum * work[profile + SCALE];
    }
}
