//! Negative sampling, drawn from the batch of the latest step.

use cinecoder::batch::compute_sampling_probability;
use cinecoder::config::Recipe;
use cinecoder::report::chart::{LineChart, Series};
use cinecoder::text::format_thousands;
use cinecoder_protocol::BatchView;
use leptos::prelude::*;

use super::controls::{Control, chosen};
use super::note::Note;
use crate::state::app;

const WIDTH: f32 = 800.0;
/// The height of each of the two matrices.
const STRIP: f32 = 96.0;
/// The height of the gap between them.
const FUNNEL: f32 = 56.0;
/// The top of the lower matrix.
const LOWER: f32 = STRIP + FUNNEL;
/// The lower matrix is drawn to scale, unless that would be narrower than this.
const NARROWEST: f32 = 40.0;
/// The most lines in the funnel.
const FUNNEL_LINES: usize = 90;
const CLOSE_UP_USERS: usize = 12;
/// The straight pieces in a curve of chances.
const CURVE_PIECES: i32 = 60;

/// The whole matrix above, its columns that are in use below, and lines that lead from one to the
/// other.
fn collapse(batch: &BatchView) -> String {
    let count = batch.columns.len();
    let narrow = (WIDTH * count as f32 / batch.items as f32).max(NARROWEST);
    let left = (WIDTH - narrow) / 2.0;
    let upper_x = |column: u32| {
        let item = batch.columns[column as usize];
        (WIDTH * item as f32 / batch.items as f32) as u32
    };
    let lower_x = |column: u32| (left + narrow * column as f32 / count as f32) as u32;
    let row_height = STRIP / batch.rows.len() as f32;
    // One cell, as a stroke in each matrix.
    let strokes = |user: usize, column: u32| {
        let height = row_height.ceil() as u32;
        let upper_y = (user as f32 * row_height) as u32;
        let lower_y = LOWER as u32 + upper_y;
        let upper = format!("M{} {upper_y}v{height}", upper_x(column));
        let lower = format!("M{} {lower_y}v{height}", lower_x(column));
        format!("{upper}{lower}")
    };
    let mut shown_cells = String::new();
    let mut dropped_cells = String::new();
    for (user, [shown, dropped]) in batch.rows.iter().enumerate() {
        for &column in shown {
            shown_cells += &strokes(user, column);
        }
        for &column in dropped {
            dropped_cells += &strokes(user, column);
        }
    }

    let middle = STRIP + FUNNEL / 2.0;
    let mut funnel = String::new();
    for column in (0..count as u32).step_by(count / FUNNEL_LINES + 1) {
        let from = upper_x(column);
        let to = lower_x(column);
        funnel += &format!("M{from} {STRIP}C{from} {middle} {to} {middle} {to} {LOWER}");
    }

    let ground = if batch.negatives {
        "negative"
    } else {
        "skipped"
    };
    let height = LOWER + STRIP;
    let label = "The batch's matrix, narrowed to its columns";
    let dropped = format!(r#"<path class="dropped" d="{dropped_cells}"/>"#);
    let shown = format!(r#"<path class="shown" d="{shown_cells}"/>"#);
    format!(
        r#"<svg class="collapse" viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{label}">
        <rect class="skipped" width="{WIDTH}" height="{STRIP}"/><path class="funnel" d="{funnel}"/>
        <rect class="{ground}" x="{left}" y="{LOWER}" width="{narrow}" height="{STRIP}"/>{dropped}{shown}</svg>"#
    )
}

/// A cell of the close-up. Its name is for those who cannot see colours.
fn cell(class: &'static str, name: &'static str) -> impl IntoView {
    view! { <td class=class><span class="unseen">{name}</span></td> }
}

fn close_up(batch: &BatchView) -> impl IntoView + use<> {
    let film = |(column, title): &(u32, String)| {
        let user_cell = |[shown, dropped]: &[Vec<u32>; 2]| {
            if shown.contains(column) {
                cell("shown", "positive")
            } else if dropped.contains(column) {
                cell("dropped", "dropped")
            } else if batch.negatives {
                cell("negative", "negative")
            } else {
                cell("skipped", "not scored")
            }
        };
        let users = batch.rows.iter().take(CLOSE_UP_USERS);
        let cells = users.map(user_cell).collect_view();
        view! { <tr><th scope="row">{title.clone()}</th>{cells}</tr> }
    };
    batch.close_up.iter().map(film).collect_view()
}

/// A film's chance of being in a batch: the paper's bound, the formula, and what was `observed`.
fn chances(batch: usize, users: usize, observed: &[(f64, f64)]) -> String {
    let mut bound = Vec::new();
    let mut formula = Vec::new();
    for piece in 0..=CURVE_PIECES {
        // From one user to all of them, evenly on a log scale.
        let exponent = f64::from(piece) / f64::from(CURVE_PIECES);
        let likes = (users as f64).powf(exponent).round();
        let at_most = (likes * batch as f64 / users as f64).min(1.0);
        let chance = compute_sampling_probability(likes as u32, batch, users);
        bound.push((likes, at_most));
        formula.push((likes, f64::from(chance)));
    }
    let mut series = vec![
        Series {
            class: "level".into(),
            points: bound,
        },
        Series {
            class: "now".into(),
            points: formula,
        },
    ];
    for &point in observed {
        series.push(Series {
            class: "dot".into(),
            points: vec![point],
        });
    }
    LineChart {
        title: "A film's chance of being sampled, by its popularity".into(),
        x_label: "people who like the film".into(),
        log_x: true,
        series,
        ..LineChart::default()
    }
    .to_svg()
}

/// How many users a step's columns are drawn from.
fn users_behind_columns(recipe: &Recipe) -> Option<usize> {
    let batch_size = recipe.training().map(|training| training.batch);
    recipe.sampling_group_size().or(batch_size)
}

fn summarise(batch: &BatchView) -> String {
    let users = batch.users;
    let scored = batch.columns.len();
    let counts = format!(
        "{} of {} films",
        format_thousands(scored),
        format_thousands(batch.items)
    );
    if !batch.negatives {
        format!(
            "These {users} people are scored on {counts}. \
             The masked loss looks at rated cells alone, so it has no negatives."
        )
    } else if scored == batch.items {
        format!("Sampling is off, so each of these {users} people is scored on {counts}.")
    } else {
        let percent = 100 * scored / batch.items;
        format!(
            "This step scores {counts}, or {percent}%: \
             just those that one of its {users} people likes."
        )
    }
}

#[component]
pub fn Sampling() -> impl IntoView {
    let app = app();
    let batch = Memo::new(move |_| {
        app.insight.with(|insight| {
            insight
                .batch
                .clone()
                .filter(|batch| !batch.columns.is_empty())
        })
    });
    let summary = move || {
        batch.with(|batch| match batch {
            Some(batch) => summarise(batch),
            None => "Press Step to draw a batch.".to_owned(),
        })
    };
    let strips = move || batch.with(|batch| batch.as_ref().map(collapse).unwrap_or_default());
    let close_up_rows = move || batch.with(|batch| batch.as_ref().map(close_up));
    let plot = move || {
        let size = chosen(app)
            .and_then(|config| users_behind_columns(&config.recipe))
            .unwrap_or(1);
        let users = app
            .runs
            .fitted
            .with(|run| run.as_ref().map_or(1, |run| run.size.users));
        batch.with(|batch| match batch {
            Some(batch) => chances(size, users, &batch.observed),
            None => chances(size, users, &[]),
        })
    };
    view! {
        <section class="panel" id="sampling">
            <h2>"Negative sampling"</h2>
            <Note panel="sampling"/>
            <p class="summary">{summary}</p>
            <ul class="legend">
                <li class="shown">"Positive"</li>
                <li class="dropped">"Positive, dropped from the input"</li>
                <li class="negative">"Sampled negative"</li>
                <li class="skipped">"Not scored"</li>
            </ul>
            <figure>
                <figcaption>
                    "A row for each person and a column for each film, \
                     before and after the empty columns go"
                </figcaption>
                <div class="strips" inner_html=strips></div>
            </figure>
            <div class="pair">
                <figure>
                    <figcaption>
                        "Close up: some of those films, for the first few people"
                    </figcaption>
                    <div class="close-up"><table><tbody>{close_up_rows}</tbody></table></div>
                </figure>
                <figure id="chance-chart">
                    <figcaption>"Chance of being sampled"</figcaption>
                    <div inner_html=plot></div>
                    <p class="fact">
                        "The line is the formula, the dashes are the paper's upper bound, \
                         and the dots are what this run has drawn."
                    </p>
                    <Control name="batch" place="chance"/>
                </figure>
            </div>
        </section>
    }
}
