//! The guided lesson, and the way into the papers' experiments.

use cinecoder::config::{Overrides, overrides};
use cinecoder_protocol::Request;
use leptos::prelude::*;

use super::experiments::{Experiment, PAPERS, Paper, RACE};
use super::steps::{STEPS, Step};
use crate::address;
use crate::browser::scroll_to;
use crate::engine::send;
use crate::state::{App, app};

/// Starts some runs, one after another. A race would keep them waiting, so it is stopped.
fn run_all(app: App, series: Vec<Overrides>, speed: Option<f64>) {
    send(&Request::Race(None));
    app.speed.set(speed);
    send(&app.runs.ask_for_series(series));
}

/// Goes to the panel that shows the outcome, and takes the topic's text along.
fn present(app: App, topic: &'static str, panel: &'static str) {
    app.runs.topic.set(Some(topic));
    // The text leaves one panel and enters another, which moves them.
    request_animation_frame(move || scroll_to(panel));
}

fn run_step(app: App, step: &Step) {
    let series = step.runs.iter().copied().map(overrides).collect();
    run_all(app, series, step.speed);
    present(app, step.title, step.panel);
}

fn run_experiment(app: App, experiment: &Experiment) {
    if experiment.panel == RACE {
        send(&Request::Race(Some(overrides(experiment.shared))));
    } else {
        let series = experiment
            .variants
            .iter()
            .map(|variant| overrides(&experiment.settings_of(variant)))
            .collect();
        run_all(app, series, None);
    }
    present(app, experiment.name, experiment.panel);
}

#[component]
pub fn Lesson() -> impl IntoView {
    let app = app();
    let at = RwSignal::new(address::lesson().min(STEPS.len() - 1));
    let go_to = move |place: usize| {
        at.set(place);
        address::show_lesson(place);
    };
    let step = move || &STEPS[at.get()];
    let number = move |place: usize| {
        view! {
            <button
                aria-label=format!("Step {}: {}", place + 1, STEPS[place].title)
                aria-current=move || (at.get() == place).then_some("step")
                on:click=move |_| go_to(place)
            >
                {place + 1}
            </button>
        }
    };
    let next_step = move |_| go_to((at.get() + 1) % STEPS.len());
    let chip = move |experiment: &'static Experiment| {
        view! {
            <button
                class="chip"
                title=experiment.question
                on:click=move |_| run_experiment(app, experiment)
            >
                {experiment.name}
            </button>
        }
    };
    let chips = move |paper: &'static Paper| {
        view! {
            <h3>{format!("Experiments after {}", paper.name)}</h3>
            <div class="row">{paper.experiments.iter().map(chip).collect_view()}</div>
        }
    };
    view! {
        <section class="panel lesson" id="lesson">
            <div class="heading">
                <h2>{move || step().title}</h2>
                <div class="steps" role="group" aria-label="Steps of the lesson">
                    {(0..STEPS.len()).map(number).collect_view()}
                </div>
            </div>
            <p class="text">{move || step().text}</p>
            <p class="formula"><span inner_html=move || step().formula></span></p>
            <div class="row">
                <button class="primary" on:click=move |_| run_step(app, step())>
                    {move || step().action}
                </button>
                <button on:click=next_step>"Next step"</button>
            </div>
            <div class="experiments">{PAPERS.iter().map(chips).collect_view()}</div>
        </section>
    }
}
