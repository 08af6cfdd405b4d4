//! Reports as self-contained HTML pages.

use super::chart::{LineChart, escape_html};
use super::{Epoch, Report};

/// A complete HTML document around `body`.
pub fn render_page(title: &str, body: &str) -> String {
    let title = escape_html(title);
    let style = include_str!("report.css");
    let head = r#"<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">"#;
    format!(
        "<!doctype html>\n<html lang=\"en\">{head}<title>{title}</title><style>{style}</style>\n<h1>{title}</h1>\n{body}</html>\n"
    )
}

/// A heading, and `parts` of HTML side by side.
pub fn render_section(heading: &str, parts: &[String]) -> String {
    format!(
        "<h2>{}</h2>\n<section>{}</section>\n",
        escape_html(heading),
        parts.join("\n")
    )
}

/// A figure with `caption` above the HTML `content`.
pub fn render_figure(caption: &str, content: &str) -> String {
    format!(
        "<figure><figcaption>{}</figcaption>{content}</figure>",
        escape_html(caption)
    )
}

/// A chart of `value` by epoch, with a curve for each named run.
pub fn render_curves(
    title: &str,
    runs: &[(&str, &Report)],
    value: impl Fn(&Epoch) -> Option<f64>,
    level: Option<(f64, String)>,
) -> String {
    let create_series = |(index, (_, report)): (usize, &(&str, &Report))| {
        report.create_series(&format!("run{index}"), |epoch| {
            Some((epoch.epoch as f64, value(epoch)?))
        })
    };
    let series = runs.iter().enumerate().map(create_series).collect();
    let chart = LineChart {
        title: title.into(),
        x_label: "epoch".into(),
        series,
        level,
        ..LineChart::default()
    }
    .to_svg();
    let legend_entries = runs.iter().enumerate().filter(|_| runs.len() > 1);
    render_figure(
        title,
        &legend_entries.fold(chart, |html, (index, run)| {
            html + &format!(
                r#"<span class="key run{index}">{}</span>"#,
                escape_html(run.0)
            )
        }),
    )
}

/// Charts of the training loss and the validation metric of `runs`.
pub fn render_learning_curves(runs: &[(&str, &Report)]) -> Vec<String> {
    let validation = runs[0].1.baseline.map(|baseline| {
        render_curves(
            &format!("Validation {}", baseline.primary_metric().0),
            runs,
            Epoch::quality,
            runs[0].1.get_baseline_level(),
        )
    });
    [render_curves(
        "Training loss",
        runs,
        |epoch| Some(epoch.loss),
        None,
    )]
    .into_iter()
    .chain(validation)
    .collect()
}
