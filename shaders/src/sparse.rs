//! The sparse forward operations.

use burn::tensor::Tensor;
use burn_cubecl::cubecl::{self, prelude::*};

use crate::buffer::{Buffer, Lists, cube, search};

#[cube(launch)]
fn sum_rows_shader(
    table: &[f32],
    index: &[u32],
    weights: &[f32],
    sums: &mut [f32],
    lists: usize,
    width: usize,
) {
    if ABSOLUTE_POS < lists * width {
        let list = ABSOLUTE_POS / width;
        let mut sum = 0.0f32;
        for cell in index[list] as usize..index[list + 1] as usize {
            let row = index[lists + 1 + cell] as usize;
            sum += weights[cell] * table[row * width + ABSOLUTE_POS % width];
        }
        sums[ABSOLUTE_POS] = sum;
    }
}

/// For each list, the weighted sum of its rows of `table`.
pub fn sum_rows(table: &Tensor<2>, input: Lists, weights: &[f32]) -> Tensor<2> {
    let count = input.starts.len() - 1;
    let width = table.dims()[1];
    let table = Buffer::of(table);
    let index = table.index(input);
    let weights = table.upload(weights.to_vec());
    let sums = table.empty([count, width]);
    let cubes = table.cubes(count * width);
    sum_rows_shader::launch(
        table.client(),
        cubes,
        cube(),
        table.arg(),
        index.arg(),
        weights.arg(),
        sums.arg(),
        count,
        width,
    );
    sums.into_tensor()
}

#[cube(launch)]
fn logits_shader(
    code: &[f32],
    table: &[f32],
    bias: &[f32],
    index: &[u32],
    logits: &mut [f32],
    users: usize,
    width: usize,
) {
    if ABSOLUTE_POS < index[users] as usize {
        let user = search(index, 0, users + 1, ABSOLUTE_POS + 1) - 1;
        let row = index[users + 1 + ABSOLUTE_POS] as usize;
        let mut sum = bias[row];
        for unit in 0..width {
            sum += code[user * width + unit] * table[row * width + unit];
        }
        logits[ABSOLUTE_POS] = sum;
    }
}

/// For each cell, its user's code times its row of `table`, plus its `bias`.
pub fn logits(code: &Tensor<2>, table: &Tensor<2>, bias: &Tensor<2>, cells: Lists) -> Tensor<1> {
    let [users, width] = code.dims();
    let [code, table, bias] = [code, table, bias].map(Buffer::of);
    let index = code.index(cells);
    let logits = code.empty([cells.indices.len()]);
    let cubes = code.cubes(cells.indices.len());
    logits_shader::launch(
        code.client(),
        cubes,
        cube(),
        code.arg(),
        table.arg(),
        bias.arg(),
        index.arg(),
        logits.arg(),
        users,
        width,
    );
    logits.into_tensor()
}
