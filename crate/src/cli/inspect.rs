//! `cinecoder inspect`

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::describe::{print_summary, tabulate_settings, tabulate_statistics};
use super::options::DataFlags;
use super::print::{self, print_result};
use super::table::Table;
use crate::Model;
use crate::data::HistogramBin;
use crate::text::format_thousands;

/// Describe a data set, with histograms, or a model
#[derive(Args)]
#[command(
    after_help = "Examples:\n  cinecoder inspect ratings.csv\n  cinecoder inspect films.safetensors --json"
)]
pub struct Inspect {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Describe the likes alone, as Moussawi's Table 1 does with --min-per-user 5
    #[arg(long)]
    likes: bool,
    #[command(flatten)]
    data: DataFlags,
}

fn is_model(path: &Path) -> bool {
    let mut start = [0; 9];
    let read = path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok();
    (read && Model::is_model(&start)) || path.extension().is_some_and(|end| end == "safetensors")
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        if let Some(path) = self.data.data.as_deref().filter(|path| is_model(path)) {
            let model = Model::load(path)?;
            if self.json {
                let more = json!({ "config": model.config(), "parameters": model.count_parameters(), "titles": model.catalog().count_titles() });
                return print::print_json(&print::merge_objects([json!(model.report), more]));
            }
            print_summary(&model)?;
            return print_result(format!(
                "\n{} parameters, with these settings:\n{}",
                format_thousands(model.count_parameters()),
                tabulate_settings(model.config())
            ));
        }
        let data = self.data.load(self.likes)?;
        let statistics = if self.likes { data.only_likes() } else { data }.compute_statistics();
        if self.json {
            return print::print_json(&json!(statistics));
        }
        print_result(tabulate_statistics(&statistics))?;
        if !statistics.per_month.is_empty() {
            print_result(format!(
                "\nInteractions a month, January to December\n{}",
                tabulate_months(&statistics.per_month)
            ))?;
        }
        print_result(format!(
            "\nUsers by their number of interactions\n{}",
            tabulate_histogram(&statistics.per_user)
        ))?;
        print_result(format!(
            "\nItems by their number of interactions\n{}",
            tabulate_histogram(&statistics.per_item)
        ))
    }
}

fn tabulate_histogram(bars: &[HistogramBin]) -> Table {
    let mut table = Table::default();
    let max_count = bars.iter().map(|bar| bar.count).max().unwrap_or(1);
    bars.iter().for_each(|bar| {
        table.add_row(
            &bar.label,
            [
                format_thousands(bar.count),
                "█".repeat((bar.count * 48).div_ceil(max_count)),
            ],
        )
    });
    table
}

/// A row for each year, with a column as high as each month's count.
fn tabulate_months(months: &[HistogramBin]) -> Table {
    let mut table = Table::default();
    let max_count = months.iter().map(|bar| bar.count).max().unwrap_or(1);
    for year in months.chunk_by(|a, b| a.label[..4] == b.label[..4]) {
        let column = |month: usize| {
            let count = year
                .iter()
                .find(|bar| bar.label.ends_with(&format!("-{month:02}")))
                .map_or(0, |bar| bar.count);
            [
                "   ", "▁▁ ", "▂▂ ", "▃▃ ", "▄▄ ", "▅▅ ", "▆▆ ", "▇▇ ", "██ ",
            ][(count * 8).div_ceil(max_count)]
        };
        table.add_row(
            &year[0].label[..4],
            [
                format_thousands(year.iter().map(|bar| bar.count).sum()),
                (1..=12).map(column).collect(),
            ],
        );
    }
    table
}
