//! `cinecoder split` and `cinecoder subsample`

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::destination;
use super::options::{DataFlags, HoldoutFlags};
use super::print::{print_diagnostic, print_result};
use super::table::Table;
use crate::data::{Part, SplitKind};
use crate::text::format_thousands;

const PARTS: [(&str, Part); 5] = [
    ("train.csv", Part::Train),
    ("validation_target.csv", Part::ValidationTarget),
    ("test_target.csv", Part::TestTarget),
    ("validation_input.csv", Part::ValidationInput),
    ("test_input.csv", Part::TestInput),
];

/// Write a data set's training, validation and test parts as CSV files
#[derive(Args)]
#[command(
    after_help = "A split by users keeps only likes, and only users with five of them. It hides likes at random, so it
writes no times.

Examples:
  cinecoder split ml-20m --out split
  cinecoder split ml-1m --split ratings --out split
  cinecoder split netflix --before 2005-12-01 --out split"
)]
pub struct WriteSplit {
    /// The directory to write to
    #[arg(long, value_name = "DIRECTORY")]
    out: PathBuf,
    /// Decides who and what is held out
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// In a split by date, keep later repeats of a pair as targets
    #[arg(long, requires = "before")]
    keep_seen: bool,
    #[command(flatten)]
    holdout_flags: HoldoutFlags,
    #[command(flatten)]
    data: DataFlags,
}

impl WriteSplit {
    pub fn run(self) -> Result<()> {
        let request = self.holdout_flags.to_request();
        let by_users = request.resolve_kind(false)? == SplitKind::Users;
        let (parts, unused) = PARTS.split_at(if by_users { 5 } else { 3 });
        if let Some((stale, _)) = unused.iter().find(|(name, _)| self.out.join(name).exists()) {
            bail!(
                "{} is from another kind of split, and would be mixed with this one; remove it, or name another directory",
                self.out.join(stale).display()
            );
        }
        let data = request.prepare(self.data.load(by_users)?)?;
        let split = request.split(&data, self.keep_seen, self.seed)?;
        split
            .left_out
            .to_diagnostics()
            .iter()
            .for_each(print_diagnostic);

        std::fs::create_dir_all(&self.out).with_context(|| self.out.display().to_string())?;
        let mut files = Vec::new();
        let mut table = Table::default();
        for &(name, part) in parts {
            let path = self.out.join(name);
            let belongs = |event: usize| split.get_part(event) == part;
            let mut file = destination::open_output(&path, &self.data.list_inputs())?;
            file.prepare(|out| {
                data.write_csv(out, belongs)
                    .with_context(|| path.display().to_string())
            })?;
            files.push(file);
            table.add_row(
                path.display(),
                [format_thousands(
                    (0..data.events().event_count())
                        .filter(|&event| belongs(event))
                        .count(),
                )],
            );
        }
        // No old file is replaced until every new one is whole.
        for mut file in files {
            file.commit()?;
        }
        print_result(table)
    }
}

/// Write a random share of a data set's users, as CSV or as a bundle for the page
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder subsample netflix --users 50000 --out mini.csv
  cinecoder subsample ml-20m --users 1000 --max-items 4000 --out films.bundle")]
pub struct Subsample {
    /// How many users to keep [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    users: Option<u64>,
    /// The file to write. One that ends in .bundle is compressed, and holds the titles too
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Decides who is kept
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    data: DataFlags,
}

impl Subsample {
    pub fn run(self) -> Result<()> {
        destination::check_extension(&self.out, "name it .csv or .bundle")?;
        let mut out = destination::open_output(&self.out, &self.data.list_inputs())?;
        let users = self.users.map_or(usize::MAX, |users| users as usize);
        let data = self.data.load(false)?.subsample(users, self.seed);
        if self.out.extension().is_some_and(|end| end == "bundle") {
            out.write_bytes(&data.to_bundle())?;
        } else {
            out.write(|out| {
                data.write_csv(out, |_| true)
                    .with_context(|| self.out.display().to_string())
            })?;
        }
        let [users, items, cells] = [
            data.users.len(),
            data.items.len(),
            data.matrix.nonzero_count(),
        ]
        .map(format_thousands);
        print_result(format!(
            "Wrote {}: {users} users, {items} items, {cells} pairs",
            self.out.display()
        ))
    }
}
