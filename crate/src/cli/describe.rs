//! Models, settings, data and lists, in words and tables.

use anyhow::Result;

use super::print::{print_result, print_warning};
use super::table::Table;
use crate::config::SETTINGS;
use crate::data::Statistics;
use crate::recommend::Scored;
use crate::report::Report;
use crate::text::{format_count, format_thousands};
use crate::{Config, Model};

/// Says how a model was trained, and how it did beside its baseline.
pub fn print_summary(model: &Model) -> Result<()> {
    let report = &model.report;
    let Report {
        train_seconds,
        device,
        ms_per_step,
        ..
    } = report;
    let [users, items, cells] =
        [report.users, report.items, report.interactions].map(format_thousands);
    let kind = if model.predicts_ratings() {
        "ratings"
    } else {
        "likes"
    };
    let preset = model.config().preset;
    print_result(format!(
        "Preset {preset} trained on {cells} {kind} by {users} users, over {items} items."
    ))?;
    if model.config().recipe.training().is_some() {
        let epochs = format_count(report.epochs.len(), "epoch");
        let columns = format_thousands(report.mean_columns.round() as usize);
        print_result(format!(
            "{epochs} took {train_seconds:.1} s on the {device}: {ms_per_step:.2} ms and {columns} columns a step."
        ))?;
    } else {
        print_result(format!(
            "Solving it took {train_seconds:.1} s on the {device}."
        ))?;
    }
    if report.kept_epoch != report.epochs.len() {
        print_result(format!(
            "Epoch {} validated best, and the model stops there.",
            report.kept_epoch
        ))?;
    }
    if model.uses_time() {
        print_result("Recent likes, and items that are rising, count for more.")?;
    }
    let Some((score, baseline)) = report.validation.zip(report.baseline) else {
        return Ok(());
    };
    if let Some(data) = &report.validated_on {
        let then = if report.learns_from_validation {
            ", and then learned from that data too"
        } else {
            ""
        };
        print_result(format!("It was validated on {data}{then}."))?;
    }
    let mut table = Table::from_scores("validation", &score, &baseline);
    if let Some(base_score) = &report.base_validation {
        table.add_score("base model", base_score);
    }
    print_result(format!("\n{table}"))?;
    if baseline.is_better_than(&score) {
        print_warning(
            "the model does worse than its baseline; it may need more epochs, another rate or more data.",
        );
    }
    Ok(())
}

/// The settings that apply.
pub fn tabulate_settings(config: &Config) -> Table {
    let applicable = config.applicable_settings();
    let mut table = Table::default();
    for setting in SETTINGS.iter() {
        if let Some(value) = applicable.get(setting.name) {
            table.add_row(setting.name, [value]);
        }
    }
    table
}

pub fn tabulate_statistics(statistics: &Statistics) -> Table {
    let mut table = Table::default();
    table.add_row("users", [format_thousands(statistics.users)]);
    table.add_row("items", [format_thousands(statistics.items)]);
    table.add_row("interactions", [format_thousands(statistics.interactions)]);
    table.add_row("likes", [format_thousands(statistics.positives)]);
    table.add_row("titles", [format_thousands(statistics.titles)]);
    table.add_row(
        "cells filled",
        [format!("{:.3}%", 100.0 * statistics.density)],
    );
    table
}

/// A list for the terminal.
pub fn tabulate_items(entries: &[Scored]) -> Table {
    let mut table = Table::default();
    for (entry, rank) in entries.iter().zip(1..) {
        let score = format!("{:.3}", entry.score);
        let marker = if entry.cold_start {
            " (cold start)"
        } else {
            ""
        };
        match &entry.title {
            Some(title) => {
                table.add_row(rank, [title, &score, &format!("id {}{marker}", entry.item)])
            }
            None => table.add_row(rank, [&entry.item, &score, marker.trim_start()]),
        }
    }
    table
}
