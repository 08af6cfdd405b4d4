//! Flags that fill a [`Query`], and the model that they apply to.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::ItemTableFlags;
use crate::catalog::read_list;
use crate::cli::print::{print_diagnostics, print_warning};
use crate::recommend::{Boost, Condition};
use crate::text::format_thousands;
use crate::{Item, Model, Query, Recommender};

#[derive(Args)]
#[command(next_help_heading = "Filters and rules")]
pub struct QueryFlags {
    /// Only the items in this file of ids or titles
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// Never the items in this file
    #[arg(long, value_name = "FILE")]
    deny: Option<PathBuf>,
    #[command(flatten)]
    items: ItemTableFlags,
    /// Only items that pass a test such as 'price<=20', with = != < <= > >=. Repeat it: equalities on one column are alternatives
    #[arg(long = "where", value_name = "EXPRESSION")]
    conditions: Vec<Condition>,
    /// Only items of one of these genres
    #[arg(long, num_args = 1..)]
    genre: Vec<String>,
    /// Only items from this year on
    #[arg(long, value_name = "YEAR")]
    from_year: Option<u16>,
    /// Only items up to this year
    #[arg(long, value_name = "YEAR")]
    to_year: Option<u16>,
    /// At most N items for each value of a column
    #[arg(long, value_name = "COLUMN=N", value_parser = parse_cap)]
    max_per: Vec<(String, usize)>,
    /// Add to the score of the items that pass a test, as 'brand=Acme:0.5'
    #[arg(long, value_name = "EXPRESSION:AMOUNT")]
    boost: Vec<Boost>,
    /// Skip this many items, for paging
    #[arg(long, value_name = "N", default_value_t)]
    offset: usize,
}

fn parse_cap(text: &str) -> Result<(String, usize)> {
    const HINT: &str = "write it like category=2";
    let (column, count) = text.rsplit_once('=').context(HINT)?;
    Ok((
        column.trim().to_owned(),
        count.trim().parse().ok().context(HINT)?,
    ))
}

impl QueryFlags {
    /// The process ends after one answer, and dropping the model would only delay that.
    pub fn load_recommender(&self, model: &Path) -> Result<ManuallyDrop<Recommender>> {
        let mut recommender = Recommender::new(Model::load(model)?);
        if let Some(table) = self.items.read()? {
            let (joined, diagnostics) = recommender.with_items(&table)?;
            print_diagnostics(diagnostics);
            recommender = joined.with_cold_start_items()?;
        }
        Ok(ManuallyDrop::new(recommender))
    }

    pub fn to_query(&self, recommender: &Recommender) -> Result<Query> {
        let read_ids = |path: &Option<PathBuf>| {
            path.as_ref()
                .map(|path| read_item_list(path, recommender))
                .transpose()
        };
        Ok(Query {
            allow: read_ids(&self.allow)?,
            exclude: read_ids(&self.deny)?.unwrap_or_default(),
            conditions: self.conditions.clone(),
            genres: self.genre.clone(),
            from_year: self.from_year,
            to_year: self.to_year,
            max_per: self.max_per.iter().cloned().collect(),
            boosts: self.boost.clone(),
            offset: self.offset,
            ..Query::default()
        })
    }

    pub fn list_inputs(&self) -> [Option<&Path>; 3] {
        [&self.allow, &self.deny, &self.items.path].map(Option::as_deref)
    }
}

/// The ids of the items in a file of ids or titles, with a warning about any that the model lacks.
pub fn read_item_list(path: &Path, recommender: &Recommender) -> Result<Vec<String>> {
    let file = path.display().to_string();
    let names = read_list(&file, &std::fs::read(path).context(file.clone())?)?;
    if names.is_empty() {
        print_warning(format!("{file} is empty: it names no item"));
    }
    let mut matches: Vec<_> = names
        .iter()
        .map(|name| recommender.search_all(name))
        .collect();
    if matches.iter().all(Vec::is_empty) {
        // It may be a table without a header, whose first column holds the items.
        let first_cells = names
            .iter()
            .filter_map(|line| line.split([',', ';', '\t']).next());
        matches = first_cells
            .map(|name| recommender.search_all(name))
            .collect();
    }
    let unknown: Vec<_> = names
        .iter()
        .zip(&matches)
        .filter(|(_, items)| items.is_empty())
        .collect();
    if let Some((first, _)) = unknown.first() {
        let [skipped, total] = [unknown.len(), names.len()].map(format_thousands);
        print_warning(format!(
            "{file}: skipped {skipped} of {total} names that the model lacks, such as {first:?}"
        ));
    }
    let get_id = |item| recommender.model().get_id(item).to_owned();
    Ok(matches.into_iter().flatten().map(get_id).collect())
}

/// The item that a typed name means, with a note if it could have meant another.
pub fn search_item(recommender: &Recommender, name: &str) -> Result<Item> {
    let result = recommender.search(name)?;
    print_diagnostics(result.note);
    Ok(result.item)
}
