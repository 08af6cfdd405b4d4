//! `cinecoder reproduce`: each paper's experiments, with our table beside the published one.

mod alhadlaq;
mod moussawi;

use std::path::PathBuf;

use crate::config::overrides;
use crate::data::Protocol;
use crate::report::{Report, Score};
use crate::{Dataset, OutputFile, Plan};
use anyhow::Result;
use clap::{Args, Subcommand};

use crate::cli::destination;
use crate::cli::options::{DataFlags, DeviceFlag};
use crate::cli::print::print_note;
use crate::cli::progress;

/// Rerun a paper's experiments on the given data
#[derive(Subcommand)]
pub enum Reproduce {
    Moussawi(moussawi::Moussawi),
    Alhadlaq(alhadlaq::Alhadlaq),
}

impl Reproduce {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Moussawi(paper) => paper.run(),
            Self::Alhadlaq(paper) => paper.run(),
        }
    }
}

#[derive(Args)]
struct Experiments {
    /// Epochs of each run [default: the paper's]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Decides the split and the runs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Also write a page with every run's curves
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    data: DataFlags,
}

/// A finished run.
struct Run {
    name: String,
    report: Report,
    test: Option<Score>,
}

impl Experiments {
    fn open_report(&self) -> Result<Option<OutputFile>> {
        self.report
            .as_ref()
            .map(|path| destination::open_output(path, &self.data.list_inputs()))
            .transpose()
    }

    /// Trains with `settings`, which are like `preset=paper batch=100`, and scores any test data.
    fn train(&self, name: &str, data: &Dataset, protocol: Protocol, settings: &str) -> Result<Run> {
        let overrides = overrides(&format!("seed={} {settings}", self.seed));
        let mut plan = Plan::new(data, &overrides, Some(protocol))?;
        let test = plan.task.test.take();
        let model = progress::Run::open(plan, self.device.device)?.finish(name, |_| Ok(()))?;
        print_note(format!("{name}: {:.0} s", model.report.train_seconds));
        Ok(Run {
            name: name.to_owned(),
            test: test.map(|test| model.evaluate(&test)).transpose()?,
            report: model.report,
        })
    }
}

fn label_reports<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<(&'a str, &'a Report)> {
    runs.into_iter()
        .map(|run| (run.name.as_str(), &run.report))
        .collect()
}
