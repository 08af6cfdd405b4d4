//! The index spaces. Each has a type of its own, so that one cannot be taken for another.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// A position in one of the index spaces.
pub trait Index: Pod + Ord + Send + Sync {
    /// The position, for indexing.
    fn index(self) -> usize;
    /// The value at a position.
    fn from_index(position: usize) -> Self;
}

macro_rules! index_space {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            /// The position, for indexing.
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// The first `count` positions.
            pub fn all(count: usize) -> impl ExactSizeIterator<Item = Self> + Clone {
                (0..count as u32).map(Self)
            }
        }

        impl Index for $name {
            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }

            #[inline(always)]
            fn from_index(position: usize) -> Self {
                Self(position as u32)
            }
        }
    };
}

index_space! {
    /// An item's position in a data set or model. It is never the item's own id.
    Item
}

index_space! {
    /// A row of an embedding matrix. An item has one, or two under residual input.
    EmbeddingRow
}

index_space! {
    /// An embedding row's index among the sampled items of a batch.
    Column
}

index_space! {
    /// A user's position in a batch.
    BatchRow
}

impl Item {
    /// Its row in a matrix that has one row for each item.
    #[inline(always)]
    pub fn to_row(self) -> EmbeddingRow {
        EmbeddingRow(self.0)
    }
}

impl EmbeddingRow {
    /// Its item, in a matrix that has one row for each item.
    #[inline(always)]
    pub fn to_item(self) -> Item {
        Item(self.0)
    }
}
