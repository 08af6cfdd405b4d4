//! From bytes to typed columns: CSV, JSON, Parquet, spreadsheets and archives.
//!
//! Every id, number and time that enters the library is converted here, whether it comes from a
//! file, a data frame or a request. A delimited file is parsed in place, and each field is converted
//! like a [`Value::Text`].

mod archive;
mod column;
mod dates;
mod header;
mod ids;
mod json;
mod limits;
pub(crate) mod names;
mod numbers;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod parts;
mod sheet;
#[cfg(feature = "spreadsheet")]
mod spreadsheet;
mod table;
pub(crate) mod text;
mod value;

pub(crate) use archive::{Archive, is_zip, open_archive};
pub use column::{Column, ColumnBatch, NULL_INTEGER};
pub(crate) use column::{SAMPLE_ROWS, TypedTable};
pub(crate) use dates::TimeFormat;
pub use dates::parse_date;
pub(crate) use header::{HeaderHints, TableSample, is_plain_list, parse_netflix_heading};
pub(crate) use ids::{IdEncoder, compare_ids, find_id, normalize_ids};
pub use ids::{Ids, MISSING};
pub(crate) use json::is_json;
pub(crate) use limits::Gunzip;
pub(crate) use numbers::{is_grouped, is_missing, parse_grouped_number, parse_number};
#[cfg(feature = "cli")]
pub(crate) use parquet::IS_DECODING;
pub(crate) use sheet::Sheet;
pub(crate) use table::Table;
pub use value::Value;
