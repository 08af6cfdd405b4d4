//! `cinecoder tune`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::destination;
use super::options::{DataFlags, DeviceFlag, SettingFlags, ValidationFlags, to_toml};
use super::print::{self, format_diagnostic, print_diagnostic, print_note, print_result};
use super::table::Table;
use crate::config::{DataStatistics, overrides};
use crate::{Config, PlanOptions, Trial, Tuner};

const MAX_LISTED_TRIALS: usize = 10;

/// Search presets and settings on validation data, and write the winner for `train --config`
#[derive(Args)]
#[command(
    after_help = "A setting that is given stays as it is; with --preset, only that preset is tuned.

Examples:
  cinecoder tune ratings.csv --time 5m
  cinecoder train ratings.csv --config tuned.toml --out films.safetensors
  cinecoder tune ratings.csv --preset ratings --time 90s --out stars.toml"
)]
pub struct Tune {
    /// How long to search, as 90s, 5m or 2h. The first run is finished even if it takes longer
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    time: Duration,
    /// Where to write the winner's settings
    #[arg(long, value_name = "FILE.toml", default_value = "tuned.toml")]
    out: PathBuf,
    /// Print the leaderboard as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    validation: ValidationFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

fn parse_duration(text: &str) -> Result<Duration> {
    const HINT: &str = "give a time like 90s, 5m or 2h";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).context(HINT)?);
    let seconds_each = match unit {
        "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => anyhow::bail!(HINT),
    };
    let seconds = seconds_each * number.trim().parse::<f64>().ok().context(HINT)?;
    anyhow::ensure!((0.0..=1e7).contains(&seconds), HINT);
    Ok(Duration::from_secs_f64(seconds))
}

/// A trial's preset, and the settings in which it differs from that.
fn format_trial_settings(config: &Config, size: DataStatistics) -> Result<String> {
    let defaults =
        Config::resolve(&overrides(&format!("preset={}", config.preset)), size)?.all_settings();
    let mut text = config.preset.to_string();
    for (name, value) in config.applicable_settings() {
        if defaults[&name] != value {
            text += &format!(" --{name} {value}");
        }
    }
    Ok(text)
}

impl Tune {
    pub fn run(self) -> Result<()> {
        let fixed = self.settings.read()?;
        let inputs = [
            &self.data.list_inputs()[..],
            &self.validation.list_inputs(),
            &[self.settings.file()],
        ]
        .concat();
        let mut out = destination::open_output(&self.out, &inputs)?;
        let data = self
            .data
            .load(!fixed.resolve_without_data()?.recipe.predicts_ratings())?;
        let plan = self.validation.create_plan(
            &data,
            &self.data,
            PlanOptions {
                settings: fixed.clone(),
                ..PlanOptions::default()
            },
        )?;
        drop(data);
        plan.diagnostics.iter().for_each(print_diagnostic);
        if let Some(data) = plan.validated_on() {
            print_note(format!("Validating on {data}"));
        }
        let size = plan.compute_data_statistics();
        let mut tuner = Tuner::new(plan, &fixed, self.device.device, self.time)?;
        while let Some(Trial {
            config,
            score,
            seconds,
        }) = tuner.next().transpose()?
        {
            let (metric, value) = score.primary_metric();
            let leads = tuner.leaderboard()[0].config == config;
            let mark = if leads { "*" } else { " " };
            print_note(format!(
                "{metric} {value:.4}{mark} {seconds:.1} s  {}",
                format_trial_settings(&config, size)?
            ));
            // Written at each new leader, so that a search that is cut short has not been wasted.
            if leads && !out.is_stream() {
                out.write_bytes(format_config_file(&tuner.leaderboard()[0]).as_bytes())?;
            }
        }
        for (preset, error) in tuner.skipped() {
            print_note(format!("Left out {preset}: {}", format_diagnostic(error)));
        }
        let board = tuner.leaderboard();
        let winner = board
            .first()
            .context("no run finished; check the settings that were given")?;
        if out.is_stream() {
            out.write_bytes(format_config_file(winner).as_bytes())?;
        }
        print_note(format!(
            "Wrote {}; train with --config {0}",
            self.out.display()
        ));
        if self.json {
            let entry = |trial: &Trial| json!({ "validation": trial.score, "train_seconds": trial.seconds, "config": trial.config });
            return print::print_json(
                &json!({ "leaderboard": board.iter().map(entry).collect::<Vec<_>>() }),
            );
        }
        let mut table = Table::default();
        table.add_row("", [winner.score.primary_metric().0, "seconds", "settings"]);
        for (trial, rank) in board.iter().take(MAX_LISTED_TRIALS).zip(1..) {
            let (_, value) = trial.score.primary_metric();
            table.add_row(
                rank,
                [
                    format!("{value:.4}"),
                    format!("{:.1}", trial.seconds),
                    format_trial_settings(&trial.config, size)?,
                ],
            );
        }
        print_result(format!(
            "Runs finished: {}. A winner's validation score flatters it a little.\n{table}",
            board.len()
        ))
    }
}

fn format_config_file(trial: &Trial) -> String {
    let (metric, value) = trial.score.primary_metric();
    format!(
        "# Validation {metric} {value:.4}\n{}",
        to_toml(&trial.config)
    )
}
