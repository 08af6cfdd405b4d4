//! EASE's closed form.
//!
//! With `P` the inverse of `XᵀX + λI`, the weight from item `i` to item `j` is `-P[i, j] / P[j, j]`,
//! and zero from an item to itself.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::batch::{BatchMatrix, SampledItems, SparseRows};
use crate::config::Ease;
use crate::data::{EmbeddingRow, Matrix};
use crate::{Error, Result};

/// The size of the square blocks in which the triangle is mirrored, so that source and destination
/// stay in cache.
const BLOCK_SIZE: usize = 64;

/// Returns the EASE matrix over `items`, multiplied by `recipe.weight`, and its squared error
/// averaged over the users.
pub(super) fn solve_closed_form(
    train: &Matrix,
    items: &[EmbeddingRow],
    recipe: &Ease,
) -> Result<(Vec<f32>, f64)> {
    let size = items.len();
    let columns = SampledItems::from_rows(train.width(), items.iter().copied());
    let mut by_user = SparseRows::default();
    for row in train.rows() {
        let rows = row.items().iter().map(|item| item.to_row());
        by_user.push(
            rows.filter(|&row| columns.find(row).is_some())
                .map(|row| (row, 1.0)),
        );
    }
    // P = (XᵀX + λI)⁻¹
    let mut system = compute_gram(&BatchMatrix::new(by_user, columns));
    for diagonal in system.iter_mut().step_by(size + 1) {
        *diagonal += recipe.ridge;
    }
    let mut weights = vec![0.0; size * size];
    invert_in_place(&mut system, &mut weights, size)?;

    let diagonal: Vec<_> = system.iter().step_by(size + 1).copied().collect();
    let fill_block = |(block, rows): (usize, &mut [f32])| {
        let mut squared_norm = 0.0;
        for start in (0..size).step_by(BLOCK_SIZE) {
            for (row, i) in rows.chunks_mut(size).zip(block * BLOCK_SIZE..) {
                for j in start..size.min(start + BLOCK_SIZE) {
                    let weight = if i == j {
                        0.0
                    } else {
                        -system[i.min(j) * size + i.max(j)] / diagonal[j]
                    };
                    row[j] = recipe.weight * weight;
                    squared_norm += f64::from(weight * weight);
                }
            }
        }
        squared_norm
    };
    let squared_norms: Vec<f64> = weights
        .par_chunks_mut(BLOCK_SIZE * size)
        .enumerate()
        .map(fill_block)
        .collect();
    // At the optimum, an item's squared error and its penalty add up to `1 / P[j, j] - λ`.
    let objective: f64 = diagonal
        .iter()
        .map(|entry| f64::from(entry.recip() - recipe.ridge))
        .sum();
    Ok((
        weights,
        (objective - f64::from(recipe.ridge) * squared_norms.iter().sum::<f64>())
            / train.user_count() as f64,
    ))
}

/// The lower triangle of `XᵀX`, column by column.
fn compute_gram(likes: &BatchMatrix) -> Vec<f32> {
    let size = likes.rows().len();
    let SparseRows {
        starts, indices, ..
    } = &likes.by_user;
    let columns: Vec<_> = indices
        .iter()
        .map(|&row| likes.columns.get_index(row))
        .collect();
    let mut gram = vec![0.0; size * size];
    gram.par_chunks_mut(size)
        .enumerate()
        .for_each(|(column, cooccurrences)| {
            let (users, _) = likes.by_column.get_row(column);
            for user in users {
                let user_items =
                    &columns[starts[user.index()] as usize..starts[user.index() + 1] as usize];
                let start = user_items.partition_point(|other| other.index() < column);
                for other in &user_items[start..] {
                    cooccurrences[other.index()] += 1.0;
                }
            }
        });
    gram
}

/// Replaces the lower triangle of a positive definite matrix with its inverse's.
fn invert_in_place(matrix: &mut [f32], workspace: &mut [f32], size: usize) -> Result<()> {
    let parallelism = Par::rayon(0);
    let mut matrix = MatMut::from_column_major_slice_mut(matrix, size, size);
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f32>(
        size,
        parallelism,
        Default::default(),
    ));
    cholesky_in_place(
        matrix.as_mut(),
        Default::default(),
        parallelism,
        MemStack::new(&mut scratch),
        Default::default(),
    )
    .map_err(|_| {
        Error::setting(
            "ridge",
            "is too small: the Gram matrix of this data is not positive definite; increase it",
        )
    })?;
    invert_lower_triangular(
        MatMut::from_column_major_slice_mut(workspace, size, size),
        matrix.as_ref(),
        parallelism,
    );
    let inverse_factor = MatRef::from_column_major_slice(workspace, size, size);
    let lower = BlockStructure::TriangularLower;
    let upper = BlockStructure::TriangularUpper;
    matmul(
        matrix,
        lower,
        Accum::Replace,
        inverse_factor.transpose(),
        upper,
        inverse_factor,
        lower,
        1.0,
        parallelism,
    );
    Ok(())
}
