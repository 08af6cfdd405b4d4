//! Moussawi 2018: training with sampled columns against training with all of them.

use crate::data::Protocol;
use crate::report::{Epoch, Score};
use crate::text::format_thousands;
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::{Experiments, Run, label_reports};
use crate::cli::print::print_result;
use crate::cli::table::Table;
use crate::cli::{describe, html};

const BATCHES: [usize; 4] = [100, 250, 500, 1000];

/// Sampled against full training, and the effect of the batch size (Moussawi 2018)
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder reproduce moussawi ml-20m
  cinecoder reproduce moussawi train_triplets.txt --as msd-large --report msd.html")]
pub struct Moussawi {
    /// Whose filters, epochs, held-out sizes and published figures to use
    #[arg(long = "as", value_name = "SET", default_value = "ml-20m")]
    set: Set,
    /// Users for validation, and as many for the test [default: the paper's, or 15% if that is fewer]
    #[arg(long, value_name = "N")]
    holdout: Option<usize>,
    #[command(flatten)]
    experiments: Experiments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Set {
    #[value(name = "ml-20m")]
    Ml20m,
    Msd,
    MsdLarge,
}

/// The paper's set-up and its Tables 1 to 3. Pairs are without sampling, then with.
struct Published {
    per_user: usize,
    per_item: usize,
    epochs: usize,
    holdout: usize,
    size: &'static str,
    scores: [[f64; 3]; 2],
    columns: [usize; 2],
    /// Batches a second, on eight Xeon cores and on a K80.
    rates: [[f64; 2]; 2],
    speed_ups: [&'static str; 2],
}

impl Set {
    fn get_published(self) -> Published {
        let msd = Published {
            per_user: 20,
            per_item: 200,
            epochs: 80,
            holdout: 50_000,
            size: "571,355 users, 41,140 items, 33.6M interactions, 0.14% filled",
            scores: [[0.2677, 0.3540, 0.3199], [0.2633, 0.3485, 0.3137]],
            columns: [41_140, 15_430],
            rates: [[1.1, 2.5], [10.4, 21.0]],
            speed_ups: ["2.3x", "2.0x"],
        };
        match self {
            Self::Msd => msd,
            Self::MsdLarge => Published {
                per_item: 50,
                size: "629,112 users, 98,485 items, 39.7M interactions, 0.064% filled",
                scores: [[0.2552, 0.3345, 0.3059], [0.2453, 0.3233, 0.2945]],
                columns: [98_485, 18_740],
                rates: [[0.5, 1.6], [4.3, 14.3]],
                speed_ups: ["3.2x", "3.3x"],
                ..msd
            },
            Self::Ml20m => Published {
                per_user: 5,
                per_item: 0,
                epochs: 100,
                holdout: 10_000,
                size: "136,677 users, 20,108 items, 10.0M interactions, 0.36% filled",
                scores: [[0.3890, 0.5226, 0.4212], [0.3884, 0.5215, 0.4193]],
                columns: [20_108, 5_085],
                rates: [[2.1, 5.6], [20.6, 43.5]],
                speed_ups: ["2.6x", "2.1x"],
            },
        }
    }
}

fn get_ndcg_50(epoch: &Epoch) -> Option<f64> {
    match epoch.validation? {
        Score::Ranking { ndcg_50, .. } => Some(ndcg_50),
        Score::Ratings { .. } => None,
    }
}

impl Moussawi {
    pub fn run(self) -> Result<()> {
        let paper = self.set.get_published();
        let experiments = &self.experiments;
        let page = experiments.open_report()?;
        let data = experiments
            .data
            .load(true)?
            .only_likes()
            .with_min_counts(paper.per_user, paper.per_item);
        let held = self
            .holdout
            .unwrap_or(paper.holdout.min(data.users.len() * 15 / 100));
        anyhow::ensure!(
            held > 0,
            "the paper's filters leave {} users, too few to hold any out; check --as",
            data.users.len()
        );
        let protocol = Protocol::Users {
            validation: held,
            test: held,
        };
        let epochs = experiments.epochs.unwrap_or(paper.epochs);
        let figures = describe::tabulate_statistics(&data.compute_statistics());
        print_result(format!(
            "After the paper's filters, with {} users each for validation and test:\n{figures}",
            format_thousands(held)
        ))?;
        print_result(format!("The paper's data: {}\n", paper.size))?;

        let train = |name: &str, more: String| {
            experiments.train(
                name,
                &data,
                protocol,
                &format!("preset=paper epochs={epochs} {more}"),
            )
        };
        let runs = [
            train("full", "sampling=false".into())?,
            train("sampled", String::new())?,
        ];
        let comparison = tabulate_comparison(&runs, &paper)?;
        print_result(&comparison)?;

        // Small batches are slow, and show their overfitting early, so these runs are short.
        let short = epochs.div_ceil(8);
        let study = BATCHES.map(|batch| {
            train(
                &format!("batch {batch}"),
                format!("batch={batch} epochs={short} schedule=constant"),
            )
        });
        let study = study.into_iter().collect::<Result<Vec<_>>>()?;
        let mut batches = Table::default();
        batches.add_row(
            "",
            ["mean columns", "best NDCG@50", "at epoch", "last NDCG@50"],
        );
        for run in &study {
            let scores: Vec<_> = run
                .report
                .epochs
                .iter()
                .filter_map(|epoch| Some((get_ndcg_50(epoch)?, epoch.epoch)))
                .collect();
            let (best, index) = scores
                .iter()
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .context("no validation user has a target")?;
            let columns = format_thousands(run.report.mean_columns as usize);
            batches.add_row(
                &run.name,
                [
                    columns,
                    format!("{best:.4}"),
                    index.to_string(),
                    format!("{:.4}", scores[scores.len() - 1].0),
                ],
            );
        }
        print_result(format!(
            "\nBatch size, over {short} epochs at a constant rate, on the validation users:\n{batches}"
        ))?;

        let Some(mut page) = page else { return Ok(()) };
        let body = [
            html::render_section(
                "Sampled against full",
                &[
                    html::render_learning_curves(&label_reports(&runs)),
                    vec![html::render_table(&comparison)],
                ]
                .concat(),
            ),
            html::render_section(
                "Batch size",
                &[
                    html::render_curves(
                        "Validation NDCG@50",
                        &label_reports(&study),
                        get_ndcg_50,
                        None,
                    ),
                    html::render_table(&batches),
                ],
            ),
        ];
        Ok(page.write_bytes(html::render_page("Moussawi 2018", &body.concat()).as_bytes())?)
    }
}

fn tabulate_comparison(runs: &[Run; 2], paper: &Published) -> Result<Table> {
    let mut table = Table::default();
    table.add_row(
        "test users",
        ["full", "sampled", "paper: full", "paper: sampled"],
    );
    let [Some(full), Some(sampled)] = runs.each_ref().map(|run| run.test) else {
        anyhow::bail!("no test user has a target")
    };
    for (index, (full, sampled)) in full
        .list_metrics()
        .into_iter()
        .zip(sampled.list_metrics())
        .enumerate()
    {
        table.add_row(
            full.0,
            [
                full.1,
                sampled.1,
                paper.scores[0][index],
                paper.scores[1][index],
            ]
            .map(|score| format!("{score:.4}")),
        );
    }
    let columns = runs
        .each_ref()
        .map(|run| run.report.mean_columns.round() as usize);
    table.add_row(
        "mean columns",
        columns
            .into_iter()
            .chain(paper.columns)
            .map(format_thousands),
    );
    let rates = runs.each_ref().map(|run| 1e3 / run.report.ms_per_step);
    let on_gpu = ["gpu", "cuda"].contains(&&*runs[1].report.device);
    table.add_row(
        "batches a second",
        rates
            .into_iter()
            .chain(paper.rates[usize::from(on_gpu)])
            .map(|rate| format!("{rate:.1}")),
    );
    table.add_row(
        "speed-up",
        [
            "",
            &format!("{:.1}x", rates[1] / rates[0]),
            "",
            paper.speed_ups[usize::from(on_gpu)],
        ],
    );
    Ok(table)
}
