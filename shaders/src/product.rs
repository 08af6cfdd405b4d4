//! The browser's matrix product. Each thread sums a square of the result in registers.

use burn::tensor::Tensor;
use burn_cubecl::cubecl::{self, prelude::*};

use crate::buffer::{Buffer, cube};

const SIDE: usize = 4;

#[cube(launch)]
fn product_shader(left: &[f32], right: &[f32], out: &mut [f32], m: usize, k: usize, n: usize) {
    let across = n.div_ceil(SIDE);
    let row = ABSOLUTE_POS / across * SIDE;
    let column = ABSOLUTE_POS % across * SIDE;
    if row < m {
        let mut sums = Array::<f32>::new(SIDE * SIDE);
        let mut others = Array::<f32>::new(SIDE);
        #[unroll]
        for at in 0..SIDE * SIDE {
            sums[at] = 0.0;
        }
        // Beyond an edge it reads the last row or column again, and writes nothing.
        for step in 0..k {
            #[unroll]
            for j in 0..SIDE {
                others[j] = right[step * n + usize::min(column + j, n - 1)];
            }
            #[unroll]
            for i in 0..SIDE {
                let value = left[usize::min(row + i, m - 1) * k + step];
                #[unroll]
                for j in 0..SIDE {
                    sums[i * SIDE + j] += value * others[j];
                }
            }
        }
        #[unroll]
        for at in 0..SIDE * SIDE {
            if row + at / SIDE < m && column + at % SIDE < n {
                out[(row + at / SIDE) * n + column + at % SIDE] = sums[at];
            }
        }
    }
}

/// `[m, k]` times `[k, n]`.
pub fn product(left: &Tensor<2>, right: &Tensor<2>) -> Tensor<2> {
    let [m, k] = left.dims();
    let [_, n] = right.dims();
    let [left, right] = [left, right].map(Buffer::of);
    let out = left.empty([m, n]);
    let cubes = left.cubes(m.div_ceil(SIDE) * n.div_ceil(SIDE));
    product_shader::launch(
        left.client(),
        cubes,
        cube(),
        left.arg(),
        right.arg(),
        out.arg(),
        m,
        k,
        n,
    );
    out.into_tensor()
}
