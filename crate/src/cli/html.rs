//! The tables of reports, and the page of `train --report`.

use super::describe;
use super::table::Table;
use crate::Model;
use crate::data::Statistics;
use crate::evaluate::{Review, Slice};
use crate::report::Report;
use crate::report::chart::{escape_html, render_histogram};
pub use crate::report::html::{
    render_curves, render_figure, render_learning_curves, render_page, render_section,
};
use crate::text::format_thousands;

pub fn render_table(table: &Table) -> String {
    let row = |row: &Vec<String>| {
        format!(
            "<tr>{}",
            row.iter()
                .map(|cell| format!("<td>{}", escape_html(cell)))
                .collect::<String>()
        )
    };
    format!(
        "<table>{}</table>",
        table.0.iter().map(row).collect::<String>()
    )
}

fn render_slices(caption: &str, slices: &[Slice]) -> String {
    let mut rows = Table::default();
    rows.add_row("", ["users", "NDCG@100", "standard error"]);
    for Slice { label, users, ndcg } in slices {
        let error = ndcg
            .error
            .map_or(String::new(), |error| format!("{error:.4}"));
        rows.add_row(
            label,
            [
                format_thousands(*users),
                format!("{:.4}", ndcg.value),
                error,
            ],
        );
    }
    render_figure(caption, &render_table(&rows))
}

/// How the lists of the validation users turned out.
fn render_review(review: &Review) -> String {
    let mut coverage = Table::default();
    for measure in &review.coverage {
        coverage.add_row(
            format!("top {}", measure.k),
            [format!("{:.1}%", 100.0 * measure.value)],
        );
    }
    let scores = [
        render_slices("By the length of the history", &review.by_length),
        render_slices("By the popularity of the target", &review.by_popularity),
        render_figure(
            "Coverage: the share of items that are in anyone's list",
            &render_table(&coverage),
        ),
    ];
    let mut samples = Vec::new();
    for sample in &review.samples {
        let mut rows = Table::default();
        for ((name, is_hit), rank) in sample.listed.iter().zip(1..) {
            rows.add_row(rank, [name.as_str(), if *is_hit { "a hit" } else { "" }]);
        }
        samples.push(render_figure(
            &format!("For someone who liked {}", sample.liked.join("; ")),
            &render_table(&rows),
        ));
    }
    render_section("Where it does well", &scores) + &render_section("Sample lists", &samples)
}

/// The page of `train --report`.
pub fn render_training_report(
    model: &Model,
    review: Option<&Review>,
    statistics: &Statistics,
) -> String {
    let report = &model.report;
    let mut curves = render_learning_curves(&[("", report)]);
    if let Some((score, baseline)) = report.validation.zip(report.baseline) {
        curves.push(render_table(&Table::from_scores("", &score, &baseline)));
    }
    let histograms = [
        ("Interactions a month", "month", &statistics.per_month),
        (
            "Users by their number of interactions",
            "interactions",
            &statistics.per_user,
        ),
        (
            "Items by their number of interactions",
            "interactions",
            &statistics.per_item,
        ),
    ];
    let mut data = Vec::new();
    for (title, axis, bars) in histograms.into_iter().filter(|(.., bars)| !bars.is_empty()) {
        data.push(render_figure(title, &render_histogram(title, axis, bars)));
    }
    data.push(render_table(&describe::tabulate_statistics(statistics)));
    let body = [
        render_section("Learning", &curves),
        review.map(render_review).unwrap_or_default(),
        render_section("Data", &data),
        render_section(
            "Settings",
            &[render_table(&describe::tabulate_settings(model.config()))],
        ),
    ];
    let Report {
        train_seconds,
        device,
        ..
    } = report;
    let title = format!(
        "cinecoder: preset {}, {train_seconds:.1} seconds on the {device}",
        model.config().preset
    );
    render_page(&title, &body.concat())
}
