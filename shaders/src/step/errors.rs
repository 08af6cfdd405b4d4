//! The output layer: from the code to the loss, and to the gradient of the code.

use burn_cubecl::cubecl::{self, prelude::*};

use super::hidden::activate;
use super::layout::{CHUNK, Layout, NORMALISER, PROFILE, SOFTMAX_SHARES, WANTED_SUM};
use super::order::{CHUNKS, MEMBERS, STARTS_TALLIES, TARGETS, find_chunk};
use super::units::{UNITS, all_units, cube_sum, cubes_for, has_bit, launch, shared_count};
use super::workspace::Workspace;
use crate::design::{Loss, NEVER};

impl Workspace {
    /// Leaves each cell's error in the grid, and the code's gradient among the parts.
    pub(super) fn reconstruct(&self) {
        let layout = self.layout;
        if !layout.predicts_ratings {
            self.logits();
        }
        if self.recipe.loss == Loss::Multinomial {
            launch!(
                self,
                log_sums_shader,
                cubes_for(SOFTMAX_SHARES * layout.batch),
                self.columns.arg(),
                self.grid.arg(),
                self.item_bias().weights.arg(),
                self.work.arg(),
                layout,
            );
            let cubes = cubes_for(layout.batch);
            launch!(self, normalisers_shader, cubes, self.work.arg(), layout);
        }
        launch!(
            self,
            errors_shader,
            self.tallying_cubes(),
            self.order.arg(),
            self.columns.arg(),
            self.decoder().weights.arg(),
            self.item_bias().weights.arg(),
            self.work.arg(),
            self.grid.arg(),
            self.tallies.arg(),
            self.recipe.confidence,
            self.recipe.loss,
            layout,
        );
        if !layout.predicts_ratings {
            return self.gradients();
        }
        launch!(
            self,
            rated_d_code_shader,
            cubes_for(self.most_chunks * layout.width),
            self.order.arg(),
            self.histories.arg(),
            self.columns.arg(),
            self.decoder().weights.arg(),
            self.grid.arg(),
            self.work.arg(),
            layout,
        );
    }
}

/// Adds `exp(z)` to a sum that is kept as `sum exp(peak)`, so that it cannot overflow.
#[cube]
fn add_exponential(peak: &mut f32, sum: &mut f32, z: f32) {
    let higher = f32::max(*peak, z);
    *sum = *sum * f32::exp(*peak - higher) + f32::exp(z - higher);
    *peak = higher;
}

/// A thread for each member and share of the columns. Neighbours read neighbouring logits.
#[cube(launch_unchecked)]
fn log_sums_shader(
    columns: &[u32],
    grid: &[f32],
    bias: &[f32],
    work: &mut [f32],
    #[comptime] layout: Layout,
) {
    for at in range_stepped(ABSOLUTE_POS, SOFTMAX_SHARES * layout.batch, all_units()) {
        let member = at % layout.batch;
        let mut peak = NEVER.runtime();
        let mut sum = 1.0f32;
        for column in range_stepped(at / layout.batch, columns[0] as usize, SOFTMAX_SHARES) {
            let record = layout.records + column * layout.record;
            let item = columns[record] as usize;
            if !(has_bit(columns, record + 1, member) && layout.masks_shown) {
                let z = grid[column * layout.grid_row + member] + bias[item] + work[item];
                add_exponential(&mut peak, &mut sum, z);
            }
        }
        work[layout.parts + at] = peak + f32::ln(sum);
    }
}

#[cube(launch_unchecked)]
fn normalisers_shader(work: &mut [f32], #[comptime] layout: Layout) {
    for member in range_stepped(ABSOLUTE_POS, layout.batch, all_units()) {
        let mut peak = NEVER.runtime();
        let mut sum = 1.0f32;
        for share in 0..SOFTMAX_SHARES {
            let log_sum = work[layout.parts + share * layout.batch + member];
            add_exponential(&mut peak, &mut sum, log_sum);
        }
        work[layout.profiles + PROFILE * member + NORMALISER] = peak + f32::ln(sum);
    }
}

/// A cell's loss and its derivative, by the formulas in cinecoder's `model/loss.rs`.
#[cube]
fn cell_loss(
    z: f32,
    y: f32,
    work: &[f32],
    profile: usize,
    confidence: f32,
    #[comptime] loss: Loss,
) -> (f32, f32) {
    match loss {
        Loss::Logistic => {
            let small = f32::exp(-f32::abs(z));
            let softplus = f32::max(z, 0.0) + f32::ln(1.0 + small);
            let sigmoid = select(z > 0.0, 1.0f32, small) / (1.0 + small);
            (softplus - y * z, sigmoid - y)
        }
        Loss::Multinomial => {
            let log_chance = z - work[profile + NORMALISER];
            let draws = work[profile + WANTED_SUM];
            (-y * log_chance, draws * f32::exp(log_chance) - y)
        }
        Loss::Squared => {
            let weighted = (1.0 + confidence * y) * (z - y);
            (weighted * (z - y), 2.0f32 * weighted)
        }
        Loss::Rated(activation) => {
            let (output, slope) = activate(z, activation);
            ((output - y) * (output - y), 2.0f32 * (output - y) * slope)
        }
    }
}

/// A cube for each column: puts the loss's gradient in the grid, and sums it for the bias.
/// Each cube tallies its loss and its columns, until the host reads them.
#[cube(launch_unchecked)]
#[expect(
    clippy::too_many_arguments,
    reason = "a shader takes each buffer by itself"
)]
fn errors_shader(
    order: &[u32],
    columns: &[u32],
    table: &[f32],
    bias: &[f32],
    work: &[f32],
    grid: &mut [f32],
    tallies: &mut [f32],
    confidence: f32,
    #[comptime] loss: Loss,
    #[comptime] layout: Layout,
) {
    let cube = CUBE_POS_X as usize;
    let members = order[MEMBERS] as usize;
    let counted = select(layout.predicts_ratings, order[TARGETS], order[MEMBERS]);
    let scale = 1.0f32 / u32::max(counted, 1u32) as f32;
    let mut losses = 0.0f32;
    let mut scored_columns = 0.0f32;
    for column in range_stepped(cube, shared_count(columns), CUBE_COUNT_X as usize) {
        let record = layout.records + column * layout.record;
        let item = columns[record] as usize;
        let row = column * layout.grid_row;
        // `work` starts with the shifts.
        let whole_bias = bias[item] + work[item];
        let mut errors = 0.0f32;
        for member in range_stepped(UNIT_POS as usize, layout.batch, UNITS) {
            let is_wanted = has_bit(columns, record + 1 + layout.words, member);
            let counts = if comptime!(layout.predicts_ratings) {
                is_wanted
            } else {
                member < members && !(has_bit(columns, record + 1, member) && layout.masks_shown)
            };
            let mut error = 0.0f32;
            if counts {
                let mut z = whole_bias;
                if comptime!(layout.predicts_ratings) {
                    let code = layout.code + member * layout.width;
                    for unit in 0..layout.width {
                        z += work[code + unit] * table[item * layout.width + unit];
                    }
                } else {
                    z += grid[row + member];
                }
                let mut y = 0.0f32;
                if is_wanted {
                    y = grid[row + layout.batch + member];
                }
                let profile = layout.profiles + PROFILE * member;
                let (value, slope) = cell_loss(z, y, work, profile, confidence, loss);
                losses += value;
                error = slope * scale;
            }
            grid[row + member] = error;
            errors += error;
        }
        let d_bias = cube_sum(errors);
        if UNIT_POS == 0 {
            grid[row + 2 * layout.batch] = d_bias;
            if is_scored(columns, record, layout) {
                scored_columns += 1.0;
            }
        }
    }
    let all_losses = cube_sum(losses) * scale;
    if UNIT_POS == 0 {
        if order[STARTS_TALLIES] == 1 {
            tallies[2 * cube] = 0.0;
            tallies[2 * cube + 1] = 0.0;
        }
        tallies[2 * cube] += all_losses;
        tallies[2 * cube + 1] += scored_columns;
    }
}

/// Whether the loss has any cell of a column. Under the masked loss, some are only shown.
#[cube]
pub(super) fn is_scored(columns: &[u32], record: usize, #[comptime] layout: Layout) -> bool {
    let mut wanted = comptime!(u32::from(!layout.predicts_ratings)).runtime();
    if comptime!(layout.predicts_ratings) {
        for word in 0..layout.words {
            wanted |= columns[record + 1 + layout.words + word];
        }
    }
    wanted != 0
}

/// Under the masked loss, a chunk's part of the code's gradient is its rows times their errors.
#[cube(launch_unchecked)]
fn rated_d_code_shader(
    order: &[u32],
    histories: &[u32],
    columns: &[u32],
    table: &[f32],
    grid: &[f32],
    work: &mut [f32],
    #[comptime] layout: Layout,
) {
    let numbers = order[CHUNKS] as usize * layout.width;
    for at in range_stepped(ABSOLUTE_POS, numbers, all_units()) {
        let chunk = find_chunk(order, at / layout.width, layout);
        let mut sum = 0.0f32;
        for place in 0..CHUNK {
            let cell = chunk.start + usize::min(place, chunk.length - 1);
            let item = histories[2 * cell] as usize;
            let column = columns[1 + item] as usize - 1;
            let error = grid[column * layout.grid_row + chunk.member];
            let term = error * table[item * layout.width + at % layout.width];
            sum += select(place < chunk.length, term, 0.0f32);
        }
        work[layout.parts + at] = sum;
    }
}
