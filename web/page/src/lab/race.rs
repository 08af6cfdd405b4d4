//! Sampled against full training, on the clock.

use cinecoder::report::chart::LineChart;
use cinecoder::text::format_thousands;
use cinecoder_protocol::{Progress, Request};
use leptos::prelude::*;

use super::controls::chosen;
use super::experiments::RACE;
use super::note::Note;
use crate::engine::send;
use crate::state::{App, app};

#[derive(Clone, Copy)]
struct Entrant {
    name: &'static str,
    /// The class that gives it its colour.
    class: &'static str,
}

/// In the order in which the worker reports them.
const ENTRANTS: [Entrant; 2] = [
    Entrant {
        name: "Sampled",
        class: "now",
    },
    Entrant {
        name: "Full",
        class: "past0",
    },
];
/// The pace of the first few steps says little.
const WARM_UP_STEPS: usize = 5;

/// Races the Lab's settings or, if those predict ratings and so sample nothing, the defaults.
fn start(app: App) {
    let ranks = chosen(app).is_some_and(|config| !config.recipe.predicts_ratings());
    let settings = if ranks {
        app.runs.settings.get()
    } else {
        Vec::new()
    };
    send(&Request::Race(Some(settings)));
}

/// Whether the race is on, and so has the worker to itself.
pub fn is_on(app: App) -> bool {
    app.race.with(|race| race.iter().any(|run| run.playing))
}

fn chart(race: &[Progress]) -> String {
    let mut series = Vec::new();
    for (run, entrant) in race.iter().zip(ENTRANTS) {
        let curve = run.report.create_series(entrant.class, |epoch| {
            Some((epoch.seconds, epoch.quality()?))
        });
        series.push(curve);
    }
    LineChart {
        title: "NDCG@100 by seconds of training".into(),
        x_label: "seconds".into(),
        x_end: 2.0,
        series,
        level: race.first().and_then(|run| run.report.get_baseline_level()),
        log_x: false,
    }
    .to_svg()
}

fn pace(run: &Progress) -> String {
    let report = &run.report;
    if report.steps == 0 {
        // A space that does not collapse keeps the line's height.
        return "\u{a0}".to_owned();
    }
    format!(
        "{:.1} s · {:.1} ms and {} films a step",
        report.train_seconds,
        report.ms_per_step,
        format_thousands(report.mean_columns as usize)
    )
}

fn summary(race: &[Progress]) -> String {
    match race {
        [sampled, full] if full.report.steps > WARM_UP_STEPS => {
            let speed_up = full.report.ms_per_step / sampled.report.ms_per_step;
            format!("A sampled step is {speed_up:.1} times as fast.")
        }
        _ => "Two copies of the network start from the same weights and take turns, \
              each on its own clock."
            .to_owned(),
    }
}

#[component]
pub fn Race() -> impl IntoView {
    let app = app();
    let running = move || is_on(app);
    let start_or_stop = move |_| {
        if running() {
            send(&Request::Race(None));
        } else {
            start(app);
        }
    };
    let lane = move |place: usize| {
        let run = Memo::new(move |_| {
            app.race
                .with(|race| race.get(place).cloned().unwrap_or_default())
        });
        let Entrant { name, class } = ENTRANTS[place];
        view! {
            <div class=format!("lane {class}")>
                <b>{name}</b>
                <progress
                    aria-label=name
                    max=move || run.with(|run| run.steps.max(1))
                    value=move || run.with(|run| run.report.steps)
                ></progress>
                <span>{move || run.with(pace)}</span>
            </div>
        }
    };
    view! {
        <section class="panel" id=RACE>
            <div class="heading">
                <h2>"The race"</h2>
                <button class="primary" on:click=start_or_stop>
                    {move || if running() { "Stop the race" } else { "Start the race" }}
                </button>
            </div>
            <Note panel=RACE/>
            <div class="pair">
                <div>
                    {lane(0)}
                    {lane(1)}
                    <p class="summary">{move || app.race.with(|race| summary(race))}</p>
                </div>
                <figure>
                    <figcaption>"NDCG@100 against the clock"</figcaption>
                    <div inner_html=move || app.race.with(|race| chart(race))></div>
                </figure>
            </div>
        </section>
    }
}
