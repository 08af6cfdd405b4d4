//! Alhadlaq and Kunna 2018: width, depth, tying, dropout and refeeding, then the best on all data.

use crate::data::Protocol;
use crate::io::parse_date;
use crate::report::Score;
use crate::text::format_thousands;
use crate::{Dataset, DiagnosticKind, Error};
use anyhow::{Context, Result};
use clap::Args;

use super::{Experiments, Run, label_reports};
use crate::cli::html;
use crate::cli::print::{print_note, print_result};
use crate::cli::table::Table;

/// Each experiment's name, its changes to the preset, and the paper's development RMSE on Netflix.
const EXPERIMENTS: [(&str, &str, &str); 11] = [
    ("128", "hidden=128 layer-dropout=0", "1.084"),
    ("256", "hidden=256 layer-dropout=0", ""),
    ("512", "hidden=512 layer-dropout=0", ""),
    ("128,256,256", "layer-dropout=0", "0.951"),
    ("256,256,512", "hidden=256,256,512 layer-dropout=0", ""),
    ("512,512,1024", "hidden=512,512,1024 layer-dropout=0", ""),
    ("tied", "tied=true layer-dropout=0", "0.984"),
    ("dropout 0.2", "", "0.939"),
    ("dropout 0.5", "layer-dropout=0.5", ""),
    ("dropout 0.8", "layer-dropout=0.8", ""),
    ("dropout 0.2, refed", "refeed=true", "0.947"),
];
/// The paper's figures, by the experiments that each compares.
const FIGURES: [(&str, &[usize]); 5] = [
    ("Width", &[0, 1, 2]),
    ("Depth", &[3, 4, 5]),
    ("Tying", &[3, 6]),
    ("Dropout", &[3, 7, 8, 9]),
    ("Refeeding", &[7, 10]),
];
const PUBLISHED_TEST: &str = "0.943";

/// Width, depth, tying, dropout and refeeding on a subsample, then the best on all (Alhadlaq and Kunna 2018)
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder reproduce alhadlaq netflix --report curves.html
  cinecoder reproduce alhadlaq ml-1m --users 3000 --before 2002-01-01")]
pub struct Alhadlaq {
    /// Users in the subsample, drawn as by `cinecoder subsample`
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    users: usize,
    /// The first day that is held out [default: the start of the last months that hold 1% of the ratings]
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    before: Option<u32>,
    #[command(flatten)]
    experiments: Experiments,
}

fn find_last_months(data: &Dataset) -> Result<u32> {
    data.require_times()?;
    let months = data.compute_statistics().per_month;
    let mut held = 0;
    let month = months.iter().rfind(|month| {
        held += month.count;
        held * 100 >= data.matrix.nonzero_count()
    });
    let day = format!("{}-01", month.context("the data has no ratings")?.label);
    print_note(format!("Holding out all from {day} on"));
    Ok(parse_date(&day)?)
}

fn format_rmse(score: Option<Score>) -> String {
    score.map_or(String::new(), |score| {
        format!("{:.3}", score.primary_metric().1)
    })
}

fn get_validation_rmse(run: &Run) -> f64 {
    run.report
        .validation
        .map_or(f64::MAX, |score| score.primary_metric().1)
}

/// A run's row of the table, with its two curves in brief.
fn format_cells(run: &Run, published: &str) -> Vec<String> {
    let report = &run.report;
    let epochs = &run.report.epochs;
    let curve = |value: &dyn Fn(usize) -> String| {
        [1, 2, 3, 4]
            .map(|part| value((epochs.len() * part).div_ceil(4) - 1))
            .join(" ")
    };
    let curves = [
        curve(&|index| format!("{:.3}", epochs[index].loss.sqrt())),
        curve(&|index| format_rmse(epochs[index].validation)),
    ];
    [
        format_rmse(report.validation),
        published.to_owned(),
        report.kept_epoch.to_string(),
    ]
    .into_iter()
    .chain(curves)
    .collect()
}

impl Alhadlaq {
    pub fn run(self) -> Result<()> {
        let page = self.experiments.open_report()?;
        let data = self.experiments.data.load(false)?;
        let protocol = Protocol::Date {
            before: self.before.map_or_else(|| find_last_months(&data), Ok)?,
        };
        let epochs = self
            .experiments
            .epochs
            .map_or(String::new(), |epochs| format!("epochs={epochs}"));
        let train = |name: &str, data: &Dataset, changes: &str| {
            self.experiments.train(
                name,
                data,
                protocol,
                &format!("preset=ratings-paper {epochs} {changes}"),
            )
        };

        let mini = data.clone().subsample(self.users, self.experiments.seed);
        let mut table = Table::default();
        let mut runs = Vec::new();
        table.add_row(
            "",
            [
                "best dev RMSE",
                "paper",
                "at epoch",
                "training, by quarter",
                "dev, by quarter",
            ],
        );
        for (name, changes, published) in EXPERIMENTS {
            let run = match train(name, &mini, changes) {
                Err(error)
                    if error.downcast_ref().map(Error::kind) == Some(DiagnosticKind::Diverged) =>
                {
                    None
                }
                run => Some(run?),
            };
            table.add_row(
                name,
                run.as_ref().map_or_else(
                    || vec!["diverged".into(), published.into()],
                    |run| format_cells(run, published),
                ),
            );
            runs.push(run);
        }
        let finished = runs
            .iter()
            .zip(EXPERIMENTS)
            .filter_map(|(run, experiment)| Some((run.as_ref()?, experiment.1)));
        let (best, changes) = finished
            .min_by(|a, b| get_validation_rmse(a.0).total_cmp(&get_validation_rmse(b.0)))
            .context("every run diverged")?;
        table.add_row("biases alone", [format_rmse(best.report.baseline)]);
        print_result(format!(
            "On {} users (the paper: 50,000 of Netflix's):\n{table}",
            format_thousands(mini.users.len())
        ))?;

        let whole = train(&format!("{} on all users", best.name), &data, changes)?;
        let mut result = Table::default();
        result.add_row("", ["dev RMSE", "test RMSE", "paper's test RMSE"]);
        result.add_row(
            &whole.name,
            [
                format_rmse(whole.report.validation),
                format_rmse(whole.test),
                PUBLISHED_TEST.into(),
            ],
        );
        result.add_row("biases alone", [format_rmse(whole.report.baseline)]);
        print_result(format!("\n{result}"))?;

        let Some(mut page) = page else { return Ok(()) };
        let figure = |(title, members): (&str, &[usize])| {
            let runs = label_reports(members.iter().filter_map(|&index| runs[index].as_ref()));
            (!runs.is_empty())
                .then(|| html::render_section(title, &html::render_learning_curves(&runs)))
        };
        let mut body = html::render_table(&table)
            + &FIGURES.into_iter().filter_map(figure).collect::<String>();
        body += &html::render_section(
            "All users",
            &[
                html::render_learning_curves(&label_reports([&whole])),
                vec![html::render_table(&result)],
            ]
            .concat(),
        );
        Ok(page.write_bytes(html::render_page("Alhadlaq and Kunna 2018", &body).as_bytes())?)
    }
}
