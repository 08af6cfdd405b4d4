//! The sparse matrix of users by items.

use std::ops::Range;

use super::Item;

/// One user's items, ascending, and the rating or count of each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row<'a> {
    pub(crate) items: &'a [Item],
    pub(crate) values: &'a [f32],
}

impl<'a> Row<'a> {
    /// The items.
    pub fn items(self) -> &'a [Item] {
        self.items
    }

    /// One value for each item.
    pub fn values(self) -> &'a [f32] {
        self.values
    }

    /// Each item with its value.
    pub fn iter(self) -> impl Iterator<Item = (Item, f32)> + Clone + 'a {
        self.items.iter().copied().zip(self.values.iter().copied())
    }

    /// Whether it has this item.
    pub fn contains(self, item: Item) -> bool {
        self.items.binary_search(&item).is_ok()
    }

    /// How many items there are.
    pub fn len(self) -> usize {
        self.items.len()
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.items.is_empty()
    }
}

/// Compressed sparse rows: a row for each user, and a cell for each item that they rated.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub(crate) starts: Vec<usize>,
    pub(crate) items: Vec<Item>,
    pub(crate) values: Vec<f32>,
    pub(crate) width: usize,
}

impl Matrix {
    /// A matrix over `width` items with no users yet.
    pub fn new(width: usize) -> Self {
        Self {
            starts: vec![0],
            items: Vec::new(),
            values: Vec::new(),
            width,
        }
    }

    /// A matrix of the given rows; see [`Matrix::push`].
    pub fn from_rows<R: IntoIterator<Item = (Item, f32)>>(
        width: usize,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let mut matrix = Self::new(width);
        for row in rows {
            matrix.push(row);
        }
        matrix
    }

    /// Adds a user. Cells may come in any order. Of an item that is given twice, the last value
    /// counts, and an item beyond the matrix's width is left out.
    pub fn push(&mut self, cells: impl IntoIterator<Item = (Item, f32)>) {
        let start = self.items.len();
        for (item, value) in cells {
            if item.index() < self.width {
                self.items.push(item);
                self.values.push(value);
            }
        }
        if !self.items[start..].is_sorted_by(|a, b| a < b) {
            let items = self.items.drain(start..);
            let values = self.values.drain(start..);
            let mut latest_first: Vec<_> = items.zip(values).rev().collect();
            latest_first.sort_by_key(|&(item, _)| item);
            latest_first.dedup_by_key(|&mut (item, _)| item);
            for (item, value) in latest_first {
                self.items.push(item);
                self.values.push(value);
            }
        }
        self.end_row();
    }

    /// Makes a row of the cells that have been added since the last one.
    pub(crate) fn end_row(&mut self) {
        self.starts.push(self.items.len());
    }

    /// The number of rows.
    pub fn user_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of items that a row could hold.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of cells that hold a value.
    pub fn nonzero_count(&self) -> usize {
        self.items.len()
    }

    /// Where a user's cells lie among all cells.
    pub(crate) fn entry_range(&self, user: usize) -> Range<usize> {
        if user < self.user_count() {
            self.starts[user]..self.starts[user + 1]
        } else {
            0..0
        }
    }

    /// One user's cells. A user beyond the last has none.
    pub fn row(&self, user: usize) -> Row<'_> {
        Row {
            items: &self.items[self.entry_range(user)],
            values: &self.values[self.entry_range(user)],
        }
    }

    /// Every user's cells, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.user_count()).map(|user| self.row(user))
    }

    /// How many users each item has.
    pub fn count_users_by_item(&self) -> Vec<u32> {
        let mut counts = vec![0; self.width];
        for item in &self.items {
            counts[item.index()] += 1;
        }
        counts
    }
}
