//! The three large products of a ranking step. A cube takes a tile of the result through the
//! summed dimension a slab at a time, and fetches the next slab while it multiplies this one.

use burn_cubecl::cubecl::{self, prelude::*};

use super::layout::{Layout, TILE};
use super::units::{MOST_CUBES, SIDE, launch, shared_count};
use super::workspace::Workspace;
use crate::buffer::Buffer;

/// A thread sums a square of this side, whose rows and columns are [`SIDE`] apart.
const SQUARE: usize = TILE / SIDE;
/// From one row of a slab to the next. It is odd, so that threads do not queue for a memory bank.
const SLAB_ROW: usize = SIDE + 1;

type Four = Vector<f32, Const<SQUARE>>;

/// A matrix in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Matrix {
    start: usize,
    stride: usize,
    /// Whether it is a table, of which the columns' rows are meant.
    is_gathered: bool,
    /// Whether the product sums over its rows, and not along them.
    sums_rows: bool,
}

/// `[height, depth]` times `[depth, width]`. A size of 0 stands for the number of columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Form {
    left: Matrix,
    right: Matrix,
    out: Matrix,
    height: usize,
    width: usize,
    depth: usize,
    /// The depth is cut into this many parts, whose results lie one after another.
    splits: usize,
}

impl Matrix {
    fn at(start: usize, stride: usize) -> Self {
        Self {
            start,
            stride,
            is_gathered: false,
            sums_rows: false,
        }
    }

    fn table(layout: Layout) -> Self {
        Self {
            is_gathered: true,
            ..Self::at(0, layout.width)
        }
    }

    fn by_rows(self) -> Self {
        Self {
            sums_rows: true,
            ..self
        }
    }
}

impl Workspace {
    /// `z = D hᵀ`, into the grid.
    pub(super) fn logits(&self) {
        let layout = self.layout;
        let form = Form {
            left: Matrix::table(layout),
            right: Matrix::at(layout.code, layout.width),
            out: Matrix::at(0, layout.grid_row),
            height: 0,
            width: layout.batch,
            depth: layout.width,
            splits: 1,
        };
        self.multiply([&self.decoder().weights, &self.work, &self.grid], form);
    }

    /// `dh = dzᵀ D`, into the parts, and `dD = dz h`.
    pub(super) fn gradients(&self) {
        let layout = self.layout;
        let errors = Matrix::at(0, layout.grid_row);
        let d_code = Form {
            left: errors.by_rows(),
            right: Matrix::table(layout).by_rows(),
            out: Matrix::at(layout.parts, layout.width),
            height: layout.batch,
            width: layout.width,
            depth: 0,
            splits: layout.splits(),
        };
        self.multiply([&self.grid, &self.decoder().weights, &self.work], d_code);
        let d_rows = Form {
            left: errors,
            right: Matrix::at(layout.code, layout.width).by_rows(),
            out: Matrix::at(0, layout.width),
            height: 0,
            width: layout.width,
            depth: layout.batch,
            splits: 1,
        };
        self.multiply([&self.grid, &self.work, &self.d_rows], d_rows);
    }

    fn multiply(&self, [left, right, out]: [&Buffer; 3], form: Form) {
        let height = if form.height == 0 {
            self.most_columns
        } else {
            form.height
        };
        let tiles = form.splits * height.div_ceil(TILE) * form.width.div_ceil(TILE);
        launch!(
            self,
            product_shader,
            tiles.min(MOST_CUBES),
            self.columns.arg(),
            left.arg(),
            right.arg(),
            out.arg(),
            form,
            self.layout,
        );
    }
}

/// The part of one of the two matrices that a tile needs.
#[derive(CubeType)]
struct Strip {
    /// Its first row of the result, or column.
    first: usize,
    /// The rows, or columns, of the whole result.
    size: usize,
    /// Where the sum ends.
    end: usize,
}

/// A thread's place in a slab: its step of the sum, and its lane across the tile. Neighbouring
/// threads get neighbouring numbers of the matrix.
#[cube]
fn place_in_slab(#[comptime] matrix: Matrix) -> (usize, usize) {
    let unit = UNIT_POS as usize;
    if comptime!(matrix.sums_rows) {
        (unit / SIDE, unit % SIDE)
    } else {
        (unit % SIDE, unit / SIDE)
    }
}

/// This thread's numbers of the slab that starts at step `slab` of the sum. Beyond it they are 0.
#[cube]
fn fetch(
    values: &[f32],
    columns: &[u32],
    strip: &Strip,
    slab: usize,
    #[comptime] matrix: Matrix,
    #[comptime] layout: Layout,
) -> Four {
    let (step, lane) = place_in_slab(matrix);
    let along = usize::min(slab + step, strip.end - 1);
    let mut four = Four::new(0.0f32);
    #[unroll]
    for at in 0..SQUARE {
        // Beyond an edge it reads the last row or column again, and the result is not written.
        let across = usize::min(strip.first + lane + at * SIDE, strip.size - 1);
        let mut row = if comptime!(matrix.sums_rows) {
            along
        } else {
            across
        };
        let place = if comptime!(matrix.sums_rows) {
            across
        } else {
            along
        };
        if comptime!(matrix.is_gathered) {
            row = columns[layout.records + row * layout.record] as usize;
        }
        let value = values[matrix.start + row * matrix.stride + place];
        four.insert(at, select(slab + step < strip.end, value, 0.0f32));
    }
    four
}

#[cube(launch_unchecked)]
fn product_shader(
    columns: &[u32],
    left: &[f32],
    right: &[f32],
    out: &mut [f32],
    #[comptime] form: Form,
    #[comptime] layout: Layout,
) {
    let mut left_slab = Shared::<[Four]>::new_slice(SIDE * SLAB_ROW);
    let mut right_slab = Shared::<[Four]>::new_slice(SIDE * SLAB_ROW);
    let count = shared_count(columns);
    let height = select(form.height == 0, count, form.height);
    let depth = select(form.depth == 0, count, form.depth);
    let split_depth = depth.div_ceil(form.splits * SIDE) * SIDE;
    let across = comptime!(form.width.div_ceil(TILE));
    let down = height.div_ceil(TILE);
    let my_row = UNIT_POS as usize / SIDE;
    let my_column = UNIT_POS as usize % SIDE;
    let (left_step, left_lane) = place_in_slab(form.left);
    let (right_step, right_lane) = place_in_slab(form.right);

    let tiles = form.splits * down * across;
    for tile in range_stepped(CUBE_POS_X as usize, tiles, CUBE_COUNT_X as usize) {
        let split = tile / across / down;
        let start = split * split_depth;
        let end = usize::min(start + split_depth, depth);
        let rows = Strip {
            first: tile / across % down * TILE,
            size: height,
            end,
        };
        let others = Strip {
            first: tile % across * TILE,
            size: form.width.runtime(),
            end,
        };
        let mut sums = Array::<Four>::new(SQUARE);
        #[unroll]
        for at in 0..SQUARE {
            sums[at] = Four::new(0.0f32);
        }
        let mut next_left = fetch(left, columns, &rows, start, form.left, layout);
        let mut next_right = fetch(right, columns, &others, start, form.right, layout);
        for slab in range_stepped(start, end, SIDE) {
            left_slab[left_step * SLAB_ROW + left_lane] = next_left;
            right_slab[right_step * SLAB_ROW + right_lane] = next_right;
            sync_cube();
            next_left = fetch(left, columns, &rows, slab + SIDE, form.left, layout);
            next_right = fetch(right, columns, &others, slab + SIDE, form.right, layout);
            #[unroll]
            for step in 0..SIDE {
                let of_left = left_slab[step * SLAB_ROW + my_row];
                let of_right = right_slab[step * SLAB_ROW + my_column];
                #[unroll]
                for at in 0..SQUARE {
                    sums[at] += Four::new(of_left.extract(at)) * of_right;
                }
            }
            sync_cube();
        }
        #[unroll]
        for at in 0..SQUARE * SQUARE {
            let row = rows.first + my_row + at / SQUARE * SIDE;
            let column = others.first + my_column + at % SQUARE * SIDE;
            if row < height && column < form.width {
                out[form.out.start + (split * height + row) * form.out.stride + column] =
                    sums[at / SQUARE].extract(at % SQUARE);
            }
        }
    }
}
