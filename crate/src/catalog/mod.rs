//! The metadata of items: item tables, lists of items, and the index of titles.

mod item_table;
mod list;
mod metadata;
mod published;
mod search;
mod title;

pub use item_table::ItemTable;
pub(crate) use list::iter_lines;
pub use list::read_list;
pub(crate) use metadata::parse_year;
pub use metadata::{Catalog, Entry, ItemMetadata};
pub use search::{TitleIndex, TitleMatch};
#[cfg(feature = "engine")]
pub(crate) use title::split_words;
