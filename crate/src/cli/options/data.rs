//! Flags that name data, and say how to read it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::{ItemTableFlags, create_choice_parser, parse_finite};
use crate::cli::cache;
use crate::cli::print::{print_diagnostics, print_note};
use crate::data::{ColumnNames, EventWeights, Layout, ReadOptions, Records, Scale, Values};
use crate::recommend::Histories;
use crate::text::format_thousands;
use crate::{Dataset, Model, Recommender};

/// How to read a file whose schema cannot be inferred.
#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Reading data")]
pub struct ReadFlags {
    /// The file's shape: a row for each event, a list of items for each user, a basket on each line, or a column for each item
    #[arg(long, value_parser = create_choice_parser::<Layout>())]
    layout: Option<Layout>,
    /// The column of users, by name or by number from 1
    #[arg(long, value_name = "COLUMN")]
    user_column: Option<String>,
    /// The column of items
    #[arg(long, value_name = "COLUMN")]
    item_column: Option<String>,
    /// The column of ratings, counts or weights
    #[arg(long, value_name = "COLUMN")]
    value_column: Option<String>,
    /// The column of dates
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// The column that says what kind of event a row is
    #[arg(long, value_name = "COLUMN")]
    event_column: Option<String>,
    /// What each kind of event is worth, as view=1,cart=3,purchase=6
    #[arg(long, value_name = "KIND=WEIGHT,...")]
    weights: Option<EventWeights>,
    /// What the values are; pairs ignores them
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Values>())]
    values: Option<Values>,
    /// The rating scale, as its top (10) or both its ends (-10..10) [default: from the ratings]
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    scale: Option<Scale>,
    /// The value that stands for "not rated"
    #[arg(long, value_name = "VALUE", value_parser = parse_finite, allow_negative_numbers = true)]
    unrated: Option<f32>,
    /// The least value that is a like [default: four fifths of the scale, or any count above 0]
    #[arg(long, value_name = "VALUE", value_parser = parse_finite, allow_negative_numbers = true)]
    like_from: Option<f32>,
}

impl ReadFlags {
    pub fn to_read_options(&self) -> ReadOptions {
        ReadOptions {
            layout: self.layout,
            columns: ColumnNames {
                user: self.user_column.clone(),
                item: self.item_column.clone(),
                value: self.value_column.clone(),
                time: self.time_column.clone(),
                event: self.event_column.clone(),
            },
            values: self.values,
            scale: self.scale,
            unrated: self.unrated,
            like_from: self.like_from,
            weights: self.weights.clone(),
            ..ReadOptions::default()
        }
    }

    /// Whether any flag applies only to a table of many users.
    pub fn describes_table(&self) -> bool {
        self.layout.is_some()
            || self.weights.is_some()
            || self.to_read_options().columns != ColumnNames::default()
    }

    /// Reads a file as a model's training data was read.
    pub fn read_for(&self, model: &Model, path: &Path) -> Result<Dataset> {
        read(path, &self.to_read_options().following(model.schema()))
    }

    /// Reads many users' histories for a model.
    pub fn read_histories(&self, recommender: &Recommender, path: &Path) -> Result<Histories> {
        let histories = recommender.resolve_histories(&self.read_for(recommender.model(), path)?);
        print_diagnostics(
            histories
                .check_matches()
                .map_err(|error| error.in_file(path.display()))?,
        );
        Ok(histories)
    }

    /// Reads a file's users and items alone, in the order of its rows.
    pub fn read_pairs_for(&self, model: &Model, path: &Path) -> Result<Records> {
        read_records(
            path,
            &self.to_read_options().following(model.schema()).for_pairs(),
        )
    }
}

/// Reads a path, or standard input for `-`.
fn read_records(path: &Path, options: &ReadOptions) -> Result<Records> {
    if path == Path::new("-") {
        return Ok(Records::from_reader(
            "standard input",
            std::io::stdin().lock(),
            options,
        )?);
    }
    Ok(Records::read(cache::resolve_path(path)?, options)?)
}

fn print_schema(name: impl std::fmt::Display, mut data: Dataset) -> Dataset {
    let [users, items, cells] = [
        data.users.len(),
        data.items.len(),
        data.matrix.nonzero_count(),
    ]
    .map(format_thousands);
    print_note(format!(
        "Read {name}: {users} users, {items} items, {cells} pairs ({})",
        data.summary
    ));
    print_diagnostics(data.diagnostics.drain(..));
    data
}

/// Reads a data set, and says how it was read.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let data = Dataset::from_records(read_records(path, options)?, options)?;
    Ok(print_schema(path.display(), data))
}

/// A data set to work on.
#[derive(Args, Default)]
pub struct DataFlags {
    /// A CSV, JSON Lines or Parquet file, a directory or zip, the name of a download, or - for standard input [default: the bundled data]
    pub data: Option<PathBuf>,
    #[command(flatten)]
    pub items: ItemTableFlags,
    /// Keep only this many items, those with the most users, and only their titles
    #[arg(long, value_name = "N")]
    max_items: Option<NonZeroUsize>,
    /// Drop items with fewer interactions than this (likes, when ranking)
    #[arg(long, value_name = "N", default_value_t)]
    min_per_item: usize,
    /// Then drop users with fewer than this
    #[arg(long, value_name = "N", default_value_t)]
    min_per_user: usize,
    #[command(flatten)]
    pub read_flags: ReadFlags,
}

impl DataFlags {
    /// Reads and filters the data. With `likes`, the two minimums count likes alone.
    pub fn load(&self, likes: bool) -> Result<Dataset> {
        self.load_with(&self.read_flags.to_read_options(), likes)
    }

    pub fn load_with(&self, options: &ReadOptions, likes: bool) -> Result<Dataset> {
        let mut data = match &self.data {
            Some(path) => read(path, options)?,
            None => print_schema(
                "the bundled MovieLens data",
                Dataset::read_bundled(options)?,
            ),
        };
        if let Some(table) = self.items.read()? {
            data = data.with_items(&table)?;
            print_diagnostics(data.diagnostics.drain(..));
        }
        let has_minimum = self.min_per_user.max(self.min_per_item) > 1;
        if !has_minimum && self.max_items.is_none() {
            return Ok(data);
        }
        if let Some(most) = self.max_items {
            data = data.with_top_items(most.get());
        }
        if has_minimum && likes {
            data = data.only_likes();
        }
        data = data.with_min_counts(self.min_per_user, self.min_per_item);
        ensure!(
            !data.users.is_empty(),
            "the filters leave nothing; lower --min-per-user or --min-per-item"
        );
        let [users, items] = [data.users.len(), data.items.len()].map(format_thousands);
        print_note(format!("The filters leave {users} users and {items} items"));
        Ok(data)
    }

    pub fn list_inputs(&self) -> [Option<&Path>; 2] {
        [self.data.as_deref(), self.items.path.as_deref()]
    }
}
