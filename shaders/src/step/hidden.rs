//! The hidden layers: one launch takes a [`Block`] forward, and one takes it back.
//! Each has a cube for each member.

use burn_cubecl::cubecl::{self, prelude::*};

use super::layout::{Layout, Places};
use super::order::{LAYER_DRAW, first_chunk};
use super::units::{UNITS, cube_sum, draw_of, launch};
use super::workspace::Workspace;
use crate::design::{Activation, Block};

/// Where a matrix with a row for each member comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    /// The parts hold a row for each chunk of a member's history.
    Chunks,
    /// The parts hold this many whole matrices.
    Splits(usize),
    /// It is at this place.
    At(usize),
}

/// What is compiled into the shaders of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Form {
    places: Places,
    normalises: bool,
    multiplies: bool,
    activation: Activation,
    /// The stream of its dropout, if it has any.
    dropout: Option<usize>,
    /// Forward this is its input, and backward the gradient of its output.
    source: Source,
    /// What the residual path adds to the result.
    residual: Option<usize>,
}

impl Workspace {
    fn form(&self, at: usize, source: Source, residual: Option<usize>) -> Form {
        let block = &self.blocks[at];
        Form {
            places: self.places[at],
            normalises: block.normalises,
            multiplies: block.weights.is_some(),
            activation: block.activation,
            dropout: (block.dropout.keep_chance < 1.0).then_some(block.stream),
            source,
            residual,
        }
    }

    /// A block's weights with a row for each of its inputs or, going back, each of its outputs.
    fn weights_of(&self, block: &Block, goes_back: bool) -> BufferArg {
        let Some(weights) = block.weights else {
            return self.unused.arg();
        };
        let matrix = &self.matrices[weights.parameter];
        match &matrix.transposed {
            Some(transposed) if weights.is_transposed != goes_back => transposed.arg(),
            _ => matrix.weights.arg(),
        }
    }

    pub(super) fn forward(&self) {
        let mut source = Source::Chunks;
        for (at, block) in self.blocks.iter().enumerate() {
            let residual = block.adds.map(|earlier| self.places[earlier].y);
            launch!(
                self,
                forward_shader,
                self.layout.batch,
                self.order.arg(),
                self.weights_of(block, false),
                self.matrices[block.bias].weights.arg(),
                self.work.arg(),
                block.dropout.threshold,
                block.dropout.keep_chance,
                self.recipe.least_square,
                self.form(at, source, residual),
                self.layout,
            );
            source = Source::At(self.places[at].y);
        }
    }

    /// From the code's gradient, which is among the parts, to the gradient of the sums.
    pub(super) fn backward(&self) {
        let mut source = if self.layout.predicts_ratings {
            Source::Chunks
        } else {
            Source::Splits(self.layout.splits())
        };
        for (at, block) in self.blocks.iter().enumerate().rev() {
            let before = at.saturating_sub(1);
            let adder = self.blocks.iter().position(|it| it.adds == Some(before));
            let d_x = self.places[before].d_y;
            launch!(
                self,
                backward_shader,
                self.layout.batch,
                self.order.arg(),
                self.weights_of(block, true),
                self.work.arg(),
                d_x,
                self.form(at, source, adder.map(|later| self.places[later].d_y)),
                self.layout,
            );
            source = Source::At(d_x);
        }
    }
}

/// An activation's value and slope.
#[cube]
pub(super) fn activate(x: f32, #[comptime] activation: Activation) -> (f32, f32) {
    match activation {
        Activation::Tanh => {
            // Some GPUs divide two exponentials, which overflow far beyond where tanh is 1.
            let y = f32::tanh(x.clamp(-15.0, 15.0));
            (y, 1.0f32 - y * y)
        }
        Activation::Bent { gain, leak, curve } => {
            let gain = comptime!(f32::from_bits(gain));
            let leak = comptime!(f32::from_bits(leak));
            let curve = comptime!(f32::from_bits(curve));
            let curved = f32::exp(f32::min(x, 0.0)) * curve;
            (
                select(x > 0.0, x * gain, x * leak + curved - curve),
                select(x > 0.0, gain, curved + leak),
            )
        }
    }
}

/// One number of this cube's row.
#[cube]
fn fetch(
    order: &[u32],
    work: &[f32],
    unit: usize,
    #[comptime] width: usize,
    #[comptime] source: Source,
    #[comptime] layout: Layout,
) -> f32 {
    let member = CUBE_POS_X as usize;
    let mut sum = 0.0f32;
    match source {
        Source::Chunks => {
            for chunk in first_chunk(order, member)..first_chunk(order, member + 1) {
                sum += work[layout.parts + chunk * width + unit];
            }
        }
        Source::Splits(splits) => {
            for split in 0..splits {
                sum += work[layout.parts + (split * layout.batch + member) * width + unit];
            }
        }
        Source::At(place) => {
            sum = work[place + member * width + unit];
        }
    }
    sum
}

/// One number of `row` times `weights`, which is `[height, width]`.
#[cube]
fn times(
    row: &[f32],
    weights: &[f32],
    unit: usize,
    #[comptime] height: usize,
    #[comptime] width: usize,
) -> f32 {
    let mut sum = 0.0f32;
    for at in 0..height {
        sum += row[at] * weights[at * width + unit];
    }
    sum
}

/// `y = dropout(activation(norm(x) W + b)) + residual`
#[cube(launch_unchecked)]
#[expect(
    clippy::too_many_arguments,
    reason = "a shader takes each buffer by itself"
)]
fn forward_shader(
    order: &[u32],
    weights: &[f32],
    bias: &[f32],
    work: &mut [f32],
    drop_below: u32,
    keep_chance: f32,
    least_square: f32,
    #[comptime] form: Form,
    #[comptime] layout: Layout,
) {
    let member = CUBE_POS_X as usize;
    let places = comptime!(form.places);
    let mut x = Shared::<[f32]>::new_slice(places.inputs);
    let mut squares = 0.0f32;
    for unit in range_stepped(UNIT_POS as usize, places.inputs, UNITS) {
        let value = fetch(order, &*work, unit, places.inputs, form.source, layout);
        x[unit] = value;
        squares += value * value;
    }
    let mut norm = 1.0f32;
    if comptime!(form.normalises) {
        let mean_square = cube_sum(squares) / comptime!(places.inputs as f32);
        norm = 1.0f32 / f32::sqrt(mean_square + least_square);
    }
    if comptime!(form.multiplies) {
        if UNIT_POS == 0 {
            work[places.norms + member] = norm;
        }
        for unit in range_stepped(UNIT_POS as usize, places.inputs, UNITS) {
            work[places.x + member * places.inputs + unit] = x[unit] * norm;
        }
        sync_cube();
    }

    for unit in range_stepped(UNIT_POS as usize, places.outputs, UNITS) {
        let sum = if comptime!(form.multiplies) {
            times(&x, weights, unit, places.inputs, places.outputs) * norm
        } else {
            x[unit]
        };
        let (value, slope) = activate(sum + bias[unit], form.activation);
        let mut mask = 1.0f32;
        if comptime!(form.dropout.is_some()) {
            let of_layer = draw_of(order[LAYER_DRAW], comptime!(form.dropout.unwrap_or(0)));
            let is_kept = draw_of(draw_of(of_layer, member), unit) >= drop_below;
            mask = select(is_kept, 1.0f32 / keep_chance, 0.0f32);
        }
        let at = member * places.outputs + unit;
        let mut y = value * mask;
        if comptime!(form.residual.is_some()) {
            y += work[comptime!(form.residual.unwrap_or(0)) + at];
        }
        work[places.y + at] = y;
        work[places.slope + at] = slope * mask;
    }
}

/// From the gradient of a block's output to that of its sums and, at `d_x`, of its input.
#[cube(launch_unchecked)]
fn backward_shader(
    order: &[u32],
    weights: &[f32],
    work: &mut [f32],
    d_x: usize,
    #[comptime] form: Form,
    #[comptime] layout: Layout,
) {
    let member = CUBE_POS_X as usize;
    let places = comptime!(form.places);
    let mut d_sums = Shared::<[f32]>::new_slice(places.outputs);
    for unit in range_stepped(UNIT_POS as usize, places.outputs, UNITS) {
        let at = member * places.outputs + unit;
        let d_y = fetch(order, &*work, unit, places.outputs, form.source, layout);
        let d_sum = d_y * work[places.slope + at];
        work[places.d_y + at] = d_y;
        work[places.d_sums + at] = d_sum;
        d_sums[unit] = d_sum;
    }
    if comptime!(form.multiplies) {
        sync_cube();
        let row = member * places.inputs;
        let mut along_x = 0.0f32;
        for unit in range_stepped(UNIT_POS as usize, places.inputs, UNITS) {
            let gradient = times(&d_sums, weights, unit, places.outputs, places.inputs);
            work[d_x + row + unit] = gradient;
            along_x += gradient * work[places.x + row + unit];
        }
        if comptime!(form.normalises) {
            along_x = cube_sum(along_x) / comptime!(places.inputs as f32);
        }
        for unit in range_stepped(UNIT_POS as usize, places.inputs, UNITS) {
            let mut gradient = work[d_x + row + unit];
            if comptime!(form.normalises) {
                gradient -= work[places.x + row + unit] * along_x;
                gradient *= work[places.norms + member];
            }
            if comptime!(form.residual.is_some()) {
                gradient += work[comptime!(form.residual.unwrap_or(0)) + row + unit];
            }
            work[d_x + row + unit] = gradient;
        }
    }
}
