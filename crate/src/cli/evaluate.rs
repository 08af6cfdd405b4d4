//! `cinecoder evaluate`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::options::{self, ReadFlags};
use super::print::{print_diagnostics, print_json, print_result};
use super::table::Table;
use crate::data::ReadOptions;
use crate::evaluate::{Comparison, EvaluatedModel, Evaluation, SystemScores, read_lists};
use crate::{Dataset, Measure, Model, Recommender};

const DEFAULT_DEPTHS: [usize; 3] = [20, 50, 100];

/// Score models on held-out data, beside the baselines and other systems' lists
#[derive(Args)]
#[command(
    after_help = "recall divides a user's hits by the lesser of K and their targets; recall_all divides by all their targets.

Examples:
  cinecoder evaluate places.safetensors --history gowalla/train.txt --target gowalla/test.txt -k 10,20
  cinecoder evaluate films.safetensors --history split/test_input.csv --target split/test_target.csv
  cinecoder evaluate new.safetensors old.safetensors --lists als.csv --history past.csv --target next.csv"
)]
pub struct Evaluate {
    /// Files from `cinecoder train`. All else is compared with the first
    #[arg(value_name = "MODEL", required = true)]
    models: Vec<PathBuf>,
    /// What the model is shown of each user
    #[arg(long, value_name = "FILE")]
    history: PathBuf,
    /// What it should predict
    #[arg(long, value_name = "FILE")]
    target: PathBuf,
    /// Take only this kind of event as a target
    #[arg(long, value_name = "KIND")]
    target_event: Option<String>,
    /// Another system's lists, as rows of user and item, with a rank or a score or else in order
    #[arg(long, value_name = "FILE")]
    lists: Vec<PathBuf>,
    /// Count repeats as targets, and let lists have them [default: if the model was trained with it]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    keep_seen: Option<bool>,
    /// How far down each list to look, such as 10 or 10,20 [default: 20,50,100]
    #[arg(short, value_name = "K", value_delimiter = ',')]
    k: Vec<usize>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read_flags: ReadFlags,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let comparison = self.compare()?;
        print_diagnostics(&comparison.diagnostics);
        if self.json {
            return print_json(&comparison.to_json());
        }
        let mut rankings = Vec::new();
        let mut ratings = Table::default();
        ratings.add_row("", ["rmse"]);
        for system in &comparison.systems {
            match &system.scores {
                SystemScores::Ranking(evaluation) => rankings.push((&*system.name, evaluation)),
                SystemScores::Ratings(score) => ratings.add_score(&system.name, score),
            }
        }
        let Some((&(name, first), others)) = rankings.split_first() else {
            return print_result(ratings);
        };
        print_result(tabulate_metrics(name, first, others))?;
        print_result(format!(
            "\nHow far {name} is ahead, user by user, with the standard error:\n{}",
            tabulate_leads(first, others)
        ))?;
        print_result(
            "\nrecall divides by the lesser of K and a user's targets; recall_all by all their targets.",
        )
    }

    fn compare(&self) -> Result<Comparison> {
        let mut loaded: Vec<(String, Recommender, Dataset)> = Vec::new();
        for path in &self.models {
            let model = Model::load(path)?;
            let same_schema = loaded
                .iter()
                .find(|(_, other, _)| other.model().schema() == model.schema());
            let history = match same_schema {
                Some((.., history)) => history.clone(),
                None => self.read_flags.read_for(&model, &self.history)?,
            };
            let name = if self.models.len() == 1 {
                "autoencoder".into()
            } else {
                path.display().to_string()
            };
            loaded.push((name, Recommender::new(model), history));
        }
        let first = loaded[0].1.model();
        let has_list_flags =
            !self.k.is_empty() || !self.lists.is_empty() || self.keep_seen.is_some();
        ensure!(
            !(first.predicts_ratings() && has_list_flags),
            "-k, --lists and --keep-seen would have no effect, since a ratings model is scored by RMSE"
        );
        let target_options = ReadOptions {
            only_event: self.target_event.clone(),
            ..self.read_flags.to_read_options().following(first.schema())
        };
        let target = options::read(&self.target, &target_options)?;
        let models: Vec<_> = loaded
            .iter()
            .map(|(name, recommender, history)| EvaluatedModel {
                name,
                recommender,
                history,
            })
            .collect();
        let depths = if self.k.is_empty() {
            &DEFAULT_DEPTHS[..]
        } else {
            &self.k
        };
        let mut comparison = Comparison::new(&models, &target, depths, self.keep_seen)?;
        for path in &self.lists {
            comparison.add_lists(&path.display().to_string(), &read_lists(path)?);
        }
        Ok(comparison)
    }
}

fn tabulate_metrics(name: &str, first: &Evaluation, others: &[(&str, &Evaluation)]) -> Table {
    let format_value =
        |value: Option<f64>| value.map_or(String::new(), |value| format!("{value:.4}"));
    let other_measures: Vec<_> = others
        .iter()
        .map(|(_, other)| other.compute_measures())
        .collect();
    let mut table = Table::default();
    table.add_row(
        "",
        [name, "standard error"]
            .into_iter()
            .chain(others.iter().map(|(name, _)| *name)),
    );
    for (index, measure) in first.compute_measures().into_iter().enumerate() {
        let other_values = other_measures
            .iter()
            .map(|measures| Some(measures[index].value));
        table.add_row(
            measure.name(),
            [Some(measure.value), measure.error]
                .into_iter()
                .chain(other_values)
                .map(format_value),
        );
    }
    table
}

fn tabulate_leads(first: &Evaluation, others: &[(&str, &Evaluation)]) -> Table {
    let is_shown = |measure: &Measure| ["recall", "ndcg"].contains(&measure.metric);
    let format_lead =
        |lead: Measure| format!("{:+.4} ± {:.4}", lead.value, lead.error.unwrap_or(f64::NAN));
    let mut table = Table::default();
    table.add_row(
        "",
        first
            .compute_measures()
            .into_iter()
            .filter(is_shown)
            .map(|measure| measure.name()),
    );
    for (name, other) in others {
        table.add_row(
            name,
            first
                .subtract(other)
                .into_iter()
                .filter(is_shown)
                .map(format_lead),
        );
    }
    table
}
