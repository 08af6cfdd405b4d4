//! Flags that several commands share.

mod data;
mod filters;
mod holdout;
mod item_table;
mod settings;

use std::str::FromStr;

use crate::DeviceChoice;
use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use data::{DataFlags, ReadFlags, read};
pub use filters::{QueryFlags, read_item_list, search_item};
pub use holdout::{HoldoutFlags, ValidationFlags};
pub use item_table::ItemTableFlags;
pub use settings::{SettingFlags, to_toml};
use strum::VariantNames;

/// Parses one of the library's choices, and lists them in the help.
fn create_choice_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.parse())
}

pub fn parse_finite(text: &str) -> Result<f32> {
    text.parse()
        .ok()
        .filter(|number: &f32| number.is_finite())
        .context("not a finite number")
}

#[derive(Args)]
pub struct DeviceFlag {
    /// Where to train; auto takes a real GPU when the job is large enough to gain
    #[arg(long, default_value = "auto", value_parser = create_choice_parser::<DeviceChoice>())]
    pub device: DeviceChoice,
}
