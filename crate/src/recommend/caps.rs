//! Caps on the number of items that share a value.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::batch::SparseRows;
use crate::data::{Column, Item};

/// At most `max_count` items for each value of one column.
#[derive(Debug)]
pub(super) struct Cap {
    /// The values of each item, as indices. An item with none is not limited.
    values: SparseRows<Column>,
    max_count: usize,
}

impl Cap {
    pub(super) fn new(cells: &[Option<Cow<str>>], max_count: usize) -> Self {
        let mut indices = HashMap::default();
        let mut values = SparseRows::default();
        for cell in cells {
            let item_values = cell
                .as_deref()
                .unwrap_or_default()
                .split('|')
                .map(str::trim);
            values.push(item_values.filter(|value| !value.is_empty()).map(|value| {
                let next_index = Column(indices.len() as u32);
                (*indices.entry(value).or_insert(next_index), 0.0)
            }));
        }
        Self { values, max_count }
    }
}

/// Counts `item` under each of its values, unless that would exceed a cap.
pub(super) fn admit_item(
    caps: &[Cap],
    item: Item,
    counts: &mut HashMap<(usize, Column), usize>,
) -> bool {
    let keys = caps.iter().enumerate().flat_map(|(cap_index, cap)| {
        let (values, _) = cap.values.get_row(item.index());
        values.iter().map(move |&value| (cap_index, value))
    });
    let has_room = keys.clone().all(|key| {
        counts
            .get(&key)
            .is_none_or(|&it| it < caps[key.0].max_count)
    });
    if has_room {
        keys.for_each(|key| *counts.entry(key).or_default() += 1);
    }
    has_room
}
