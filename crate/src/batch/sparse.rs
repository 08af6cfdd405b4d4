//! A batch's sparse matrices, indexed both by user and by sampled item.

use std::sync::Arc;

use crate::data::{BatchRow, Column, EmbeddingRow, Index};

/// A matrix in compressed sparse row (CSR) format, with indices in the index space `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows<I> {
    /// The start offset of each row, followed by the end offset of the last.
    pub(crate) starts: Vec<u32>,
    pub(crate) indices: Vec<I>,
    /// A weight for each index.
    pub(crate) values: Vec<f32>,
}

impl<I> Default for SparseRows<I> {
    fn default() -> Self {
        Self {
            starts: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
        }
    }
}

impl<I: Index> SparseRows<I> {
    /// Appends a row.
    pub fn push(&mut self, entries: impl IntoIterator<Item = (I, f32)>) {
        // Unlike a `for` loop, this runs a chain of adapters as one loop.
        entries.into_iter().for_each(|(index, value)| {
            self.indices.push(index);
            self.values.push(value);
        });
        self.starts.push(self.indices.len() as u32);
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of nonzero entries in all rows.
    pub fn nonzero_count(&self) -> usize {
        self.indices.len()
    }

    /// The indices and weights of `row`. A row that is out of range is empty.
    #[inline]
    pub fn get_row(&self, row: usize) -> (&[I], &[f32]) {
        let Some(&[start, end, ..]) = self.starts.get(row..) else {
            return (&[], &[]);
        };
        let entry_range = start as usize..end as usize;
        (
            &self.indices[entry_range.clone()],
            &self.values[entry_range],
        )
    }

    /// Every nonzero entry, as `(row, index, weight)`.
    pub fn entries(&self) -> impl Iterator<Item = (usize, I, f32)> {
        (0..self.count()).flat_map(|row| {
            let (indices, values) = self.get_row(row);
            indices
                .iter()
                .zip(values)
                .map(move |(&index, &value)| (row, index, value))
        })
    }
}

/// The bitset of 64 consecutive embedding rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct BitsetWord {
    /// One bit per row, set if the row is sampled.
    present: u64,
    /// The number of sampled rows before this word.
    rank: u32,
}

/// The embedding rows that a step uses. A row's index among them is its [`Column`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SampledItems {
    rows: Vec<EmbeddingRow>,
    words: Vec<BitsetWord>,
}

impl SampledItems {
    /// The union of `rows`, in an embedding matrix of `row_count` rows. This implements negative
    /// sampling.
    pub(crate) fn from_rows(
        row_count: usize,
        rows: impl Iterator<Item = EmbeddingRow>,
    ) -> Arc<Self> {
        let mut words = vec![BitsetWord::default(); row_count.div_ceil(64)];
        rows.for_each(|row| words[row.index() / 64].present |= 1 << (row.0 % 64));
        let mut rows = Vec::new();
        for (word, first_row) in words.iter_mut().zip((0..).step_by(64)) {
            word.rank = rows.len() as u32;
            let mut remaining_bits = word.present;
            while remaining_bits != 0 {
                rows.push(EmbeddingRow(first_row + remaining_bits.trailing_zeros()));
                remaining_bits &= remaining_bits - 1;
            }
        }
        Arc::new(Self { rows, words })
    }

    /// The embedding rows, ascending.
    #[inline]
    pub fn rows(&self) -> &[EmbeddingRow] {
        &self.rows
    }

    /// The index of `row` among the sampled items, if it is sampled.
    #[inline]
    pub fn find(&self, row: EmbeddingRow) -> Option<Column> {
        let word = self.words.get(row.index() / 64)?;
        (word.present >> (row.0 % 64) & 1 == 1).then(|| self.get_index(row))
    }

    /// The index of `row` among the sampled items. `row` must be sampled.
    #[inline]
    pub(crate) fn get_index(&self, row: EmbeddingRow) -> Column {
        let word = self.words[row.index() / 64];
        let lower_bits = (1 << (row.0 % 64)) - 1;
        Column(word.rank + (word.present & lower_bits).count_ones())
    }
}

/// A sparse `[users, sampled items]` matrix.
#[derive(Clone, Debug)]
pub struct BatchMatrix {
    /// The sampled items, which are the matrix's columns.
    pub columns: Arc<SampledItems>,
    /// For each user, the embedding rows of the nonzero entries.
    pub by_user: SparseRows<EmbeddingRow>,
    /// For each sampled item, its users, ascending.
    pub by_column: SparseRows<BatchRow>,
}

impl BatchMatrix {
    /// Builds the transposed index by counting sort. Every index in `by_user` must be in `columns`.
    pub(crate) fn new(by_user: SparseRows<EmbeddingRow>, columns: Arc<SampledItems>) -> Self {
        let entry_columns: Vec<_> = by_user
            .indices
            .iter()
            .map(|&row| columns.get_index(row))
            .collect();
        let mut starts = vec![0; columns.rows.len() + 1];
        for column in &entry_columns {
            starts[column.index() + 1] += 1;
        }
        for column in 1..starts.len() {
            starts[column] += starts[column - 1];
        }
        let mut next_offsets = starts.clone();
        let mut by_column = SparseRows {
            starts,
            indices: vec![BatchRow(0); by_user.nonzero_count()],
            values: vec![0.0; by_user.nonzero_count()],
        };
        for (user, entry_range) in BatchRow::all(by_user.count()).zip(by_user.starts.windows(2)) {
            for entry in entry_range[0] as usize..entry_range[1] as usize {
                let offset = &mut next_offsets[entry_columns[entry].index()];
                by_column.indices[*offset as usize] = user;
                by_column.values[*offset as usize] = by_user.values[entry];
                *offset += 1;
            }
        }
        Self {
            columns,
            by_user,
            by_column,
        }
    }

    /// The number of users.
    pub fn user_count(&self) -> usize {
        self.by_user.count()
    }

    /// The embedding rows of the sampled items.
    pub fn rows(&self) -> &[EmbeddingRow] {
        &self.columns.rows
    }
}
