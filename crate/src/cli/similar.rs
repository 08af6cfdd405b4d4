//! `cinecoder similar`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::describe;
use super::options::{QueryFlags, search_item};
use super::print::{print_diagnostics, print_result};
use super::rows::{Destination, ListLayout};
use crate::Query;
use crate::recommend::Source;

/// List the items most like one item, or like each
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder similar films.safetensors \"Toy Story\" -k 5
  cinecoder similar shop.safetensors --all --items stock.csv --where in_stock=yes --out similar.parquet

Rows have item,similar,rank,score, and the similar item's title where that is known.")]
pub struct Similar {
    /// A file from `cinecoder train`
    model: PathBuf,
    /// The item
    #[arg(value_name = "ID_OR_TITLE", required_unless_present = "all")]
    item: Option<String>,
    /// A list for every item that the model knows
    #[arg(long, conflicts_with = "item")]
    all: bool,
    /// How many items
    #[arg(short, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    k: u64,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    query_flags: QueryFlags,
}

impl Similar {
    pub fn run(self) -> Result<()> {
        let mut inputs = vec![Some(&*self.model)];
        inputs.extend(self.query_flags.list_inputs());
        let out = self.destination.open(&inputs)?;
        let recommender = self.query_flags.load_recommender(&self.model)?;
        let model = recommender.model();
        let query = Query {
            k: Some(self.k as usize),
            ..self.query_flags.to_query(&recommender)?
        };
        let items = match &self.item {
            Some(name) => vec![search_item(&recommender, name)?],
            None => model.items().filter(|&item| model.is_known(item)).collect(),
        };
        if !self.all && !self.destination.is_given() {
            let answer = recommender.similar(model.get_id(items[0]), &query)?;
            print_diagnostics(&answer.warnings);
            return print_result(describe::tabulate_items(&answer.items));
        }
        let layout = ListLayout::new(&recommender, &query, false);
        out.write(&layout.list_columns("item", "similar"), |sink| {
            let write_list =
                |item, list: &[_]| layout.write(model.get_id(item), list, Source::Personal, sink);
            print_diagnostics(recommender.similar_to_all(&items, &query, write_list)?);
            Ok(())
        })
    }
}
