//! The optimiser. Each weight's gradient is summed by the thread that steps it.

use burn_cubecl::cubecl::{self, prelude::*};

use super::errors::is_scored;
use super::layout::{Layout, PROFILE, SCALE};
use super::order::{Kind, STEP, STEPS, TARGETS};
use super::units::{MOST_CUBES, SIDE, UNITS, all_units, cubes_for, launch};
use super::workspace::{Matrix, Workspace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Rule {
    kind: Kind,
    adam: bool,
    width: usize,
}

/// What the gradient of a matrix with rows for the items is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct TableForm {
    rule: Rule,
    item_rows: usize,
    is_dense: bool,
    encodes: bool,
    decodes: bool,
}

/// Two matrices in `work`. A gradient is the transpose of the first times the second.
type Factors = (usize, usize);

/// What the gradient of an inner layer's matrix is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct InnerForm {
    rule: Rule,
    height: usize,
    /// Tied weights have two. A bias has one, whose first matrix is taken to be all ones.
    factors: Vec<Factors>,
}

impl InnerForm {
    fn factors_of(&self, pair: usize) -> Factors {
        self.factors[pair]
    }
}

impl Workspace {
    pub(super) fn update(&self) {
        for (parameter, matrix) in self.matrices.iter().enumerate() {
            let rule = |kind, width| Rule {
                kind,
                adam: self.recipe.adam,
                width,
            };
            let [height, width] = matrix.shape;
            if parameter == self.tables.item_bias {
                self.update_table(matrix, rule(Kind::TableBias, 1), false, true);
                continue;
            }
            let encodes = parameter == self.tables.encoder;
            let decodes = parameter == self.tables.decoder;
            if encodes || decodes {
                self.update_table(matrix, rule(Kind::Table, width), encodes, decodes);
                continue;
            }
            let mut kind = Kind::Inner;
            let mut factors = Vec::new();
            for (at, (block, places)) in self.blocks.iter().zip(&self.places).enumerate() {
                match block.weights.filter(|it| it.parameter == parameter) {
                    Some(it) if it.is_transposed => factors.push((places.d_sums, places.x)),
                    Some(_) => factors.push((places.x, places.d_sums)),
                    None if block.bias == parameter => {
                        kind = if at == 0 {
                            Kind::TableBias
                        } else {
                            Kind::InnerBias
                        };
                        factors.push((0, places.d_sums));
                    }
                    None => {}
                }
            }
            let form = InnerForm {
                rule: rule(kind, width),
                height,
                factors,
            };
            launch!(
                self,
                inner_shader,
                (height * width).div_ceil(SIDE).min(MOST_CUBES),
                self.order.arg(),
                self.work.arg(),
                matrix.weights.arg(),
                matrix.moments.arg(),
                matrix.transposed.as_ref().unwrap_or(&self.unused).arg(),
                form,
                self.layout,
            );
        }
    }

    fn update_table(&self, matrix: &Matrix, rule: Rule, encodes: bool, decodes: bool) {
        let form = TableForm {
            rule,
            item_rows: if encodes { self.layout.item_rows } else { 1 },
            is_dense: self.recipe.is_dense,
            encodes,
            decodes,
        };
        launch!(
            self,
            table_shader,
            cubes_for(matrix.shape[0] * rule.width),
            self.order.arg(),
            self.columns.arg(),
            self.grid.arg(),
            self.d_rows.arg(),
            self.work.arg(),
            matrix.weights.arg(),
            matrix.moments.arg(),
            form,
            self.layout,
        );
    }
}

/// One step on one weight, by the formulas in cinecoder's `Step`. Gives the new weight.
#[cube]
fn optimise(
    order: &[u32],
    weights: &mut [f32],
    moments: &mut [f32],
    at: usize,
    of_loss: f32,
    #[comptime] rule: Rule,
) -> f32 {
    let step = comptime!(STEPS + STEP * rule.kind as usize);
    let rate = f32::reinterpret(order[step]);
    let root = f32::reinterpret(order[step + 1]);
    let beta1 = f32::reinterpret(order[step + 2]);
    let beta2 = f32::reinterpret(order[step + 3]);
    let l2 = f32::reinterpret(order[step + 4]);
    let keep = f32::reinterpret(order[step + 5]);
    let epsilon = f32::reinterpret(order[step + 6]);

    let weight = weights[at];
    let gradient = of_loss + l2 * weight;
    let change = if comptime!(rule.adam) {
        // A row's first moments are followed by its second ones.
        let moment = at + at / rule.width * rule.width;
        let first = beta1 * moments[moment] + (1.0 - beta1) * gradient;
        let second = beta2 * moments[moment + rule.width] + (1.0 - beta2) * gradient * gradient;
        moments[moment] = first;
        moments[moment + rule.width] = second;
        first / (root * f32::sqrt(second) + epsilon)
    } else {
        let velocity = beta1 * moments[at] + gradient;
        moments[at] = velocity;
        velocity
    };
    let new_weight = keep * weight - rate * change;
    weights[at] = new_weight;
    new_weight
}

/// A thread for each weight: of all items' rows, or of the columns' alone.
#[cube(launch_unchecked)]
#[expect(
    clippy::too_many_arguments,
    reason = "a shader takes each buffer by itself"
)]
fn table_shader(
    order: &[u32],
    columns: &[u32],
    grid: &[f32],
    d_rows: &[f32],
    work: &[f32],
    weights: &mut [f32],
    moments: &mut [f32],
    #[comptime] form: TableForm,
    #[comptime] layout: Layout,
) {
    let width = comptime!(form.rule.width);
    let of_item = comptime!(form.item_rows * width);
    let items = select(form.is_dense, layout.items, columns[0] as usize);
    // Dropout can leave a tiny batch with nothing to predict.
    let count = select(order[TARGETS] > 0, items * of_item, 0usize);
    for at in range_stepped(ABSOLUTE_POS, count, all_units()) {
        let unit = at % width;
        let mut item = at / of_item;
        let mut number = item + 1;
        if comptime!(form.is_dense) {
            number = columns[1 + item] as usize;
        } else {
            item = columns[layout.records + item * layout.record] as usize;
        }

        let mut gradient = 0.0f32;
        let mut moves = form.is_dense.runtime();
        if number > 0 {
            let column = number - 1;
            let record = layout.records + column * layout.record;
            let row = column * layout.grid_row;
            if comptime!(form.decodes) {
                moves = moves || is_scored(columns, record, layout);
                if comptime!(form.rule.kind == Kind::TableBias) {
                    gradient += grid[row + 2 * layout.batch];
                } else if comptime!(layout.predicts_ratings) {
                    for word in 0..layout.words {
                        let mut left = columns[record + 1 + layout.words + word];
                        while left != 0 {
                            let member = 32 * word + u32::trailing_zeros(left) as usize;
                            gradient +=
                                grid[row + member] * work[layout.code + member * width + unit];
                            left &= left - 1;
                        }
                    }
                } else {
                    gradient += d_rows[column * width + unit];
                }
            }
            if comptime!(form.encodes) {
                // An item's second row, if it has one, only marks it as rated.
                let is_mark = at % of_item >= width;
                for word in 0..layout.words {
                    let mut left = columns[record + 1 + word];
                    moves = moves || left != 0;
                    while left != 0 {
                        let member = 32 * word + u32::trailing_zeros(left) as usize;
                        let signal = select(is_mark, 1.0f32, grid[row + layout.batch + member]);
                        let input = signal * work[layout.profiles + PROFILE * member + SCALE];
                        gradient += input * work[layout.d_sums + member * width + unit];
                        left &= left - 1;
                    }
                }
            }
        }
        if moves {
            let place = item * of_item + at % of_item;
            optimise(order, weights, moments, place, gradient, form.rule);
        }
    }
}

/// A cube takes [`SIDE`] weights at a time, and shares the members among [`SIDE`] threads for each.
#[cube(launch_unchecked)]
fn inner_shader(
    order: &[u32],
    work: &[f32],
    weights: &mut [f32],
    moments: &mut [f32],
    transposed: &mut [f32],
    #[comptime] form: InnerForm,
    #[comptime] layout: Layout,
) {
    let mut shares = Shared::<[f32]>::new_slice(UNITS);
    let rule = comptime!(form.rule);
    let height = comptime!(form.height);
    let count = comptime!(height * rule.width);
    let unit = UNIT_POS as usize;
    let stride = CUBE_COUNT_X as usize * SIDE;
    for first in range_stepped(CUBE_POS_X as usize * SIDE, count, stride) {
        let at = usize::min(first + unit % SIDE, count - 1);
        let row = at / rule.width;
        let column = at % rule.width;
        let mut sum = 0.0f32;
        #[unroll]
        for pair in 0..comptime!(form.factors.len()) {
            let left = comptime!(form.factors_of(pair).0);
            let right = comptime!(form.factors_of(pair).1);
            for round in 0..comptime!(layout.batch.div_ceil(SIDE)) {
                let seat = round * SIDE + unit / SIDE;
                let member = usize::min(seat, layout.batch - 1);
                let mut term = work[right + member * rule.width + column];
                if comptime!(rule.kind == Kind::Inner) {
                    term *= work[left + member * height + row];
                }
                sum += select(seat < layout.batch, term, 0.0f32);
            }
        }
        shares[unit] = sum;
        sync_cube();
        if unit < SIDE && first + unit < count && order[TARGETS] > 0 {
            let mut gradient = 0.0f32;
            #[unroll]
            for share in 0..SIDE {
                gradient += shares[share * SIDE + unit];
            }
            let weight = optimise(order, weights, moments, at, gradient, rule);
            if comptime!(rule.kind == Kind::Inner) {
                transposed[column * height + row] = weight;
            }
        }
        sync_cube();
    }
}
