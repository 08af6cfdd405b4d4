//! Play, pause, step, reset and speed, with the run's figures.

use cinecoder::text::format_thousands;
use cinecoder_protocol::{Progress, Request};
use leptos::prelude::*;

use super::race;
use crate::engine::{restart, send};
use crate::state::app;

struct Speed {
    /// Steps a second, if there is a limit.
    limit: Option<f64>,
    name: &'static str,
}

const SPEEDS: [Speed; 4] = [
    Speed {
        limit: Some(2.0),
        name: "2 steps/s",
    },
    Speed {
        limit: Some(10.0),
        name: "10 steps/s",
    },
    Speed {
        limit: Some(40.0),
        name: "40 steps/s",
    },
    Speed {
        limit: None,
        name: "Full speed",
    },
];

fn loss(run: &Progress) -> String {
    match run.loss {
        Some(loss) if loss < 10.0 => format!("{loss:.3}"),
        Some(loss) => format!("{loss:.0}"),
        None => "–".to_owned(),
    }
}

fn quality(run: &Progress) -> String {
    let Some(score) = run.report.validation else {
        return "–".to_owned();
    };
    let (_, value) = score.primary_metric();
    format!("{value:.3}")
}

#[component]
pub fn Transport() -> impl IntoView {
    let app = app();
    let playing = move || app.runs.progress.with(|run| run.playing);
    let done = move || app.runs.progress.with(|run| run.done);
    let reset = move |play: bool| restart(app, app.runs.settings.get(), play);
    let play_or_pause = move |_| {
        if done() {
            reset(true);
        } else {
            send(&Request::Play(!playing()));
        }
    };
    let step = move |_| {
        if done() {
            reset(false);
        }
        send(&Request::Step);
    };
    let figure = move |name: &'static str, value: fn(&Progress) -> String| {
        view! {
            <div>
                <dt>{name}</dt>
                <dd id=name.to_lowercase()>{move || app.runs.progress.with(value)}</dd>
            </div>
        }
    };
    let option = move |Speed { limit, name }: Speed| {
        view! { <option selected=move || app.speed.get() == limit>{name}</option> }
    };
    let choose_speed = move |index: i32| app.speed.set(SPEEDS[index as usize].limit);
    let refusal = move || {
        let text = format!("Those settings were not used: {}.", app.runs.refusal.get()?);
        Some(view! {
            <p class="aside refusal" role="alert">
                {text}
                <button class="quiet" on:click=move |_| app.runs.refusal.set(None)>"OK"</button>
            </p>
        })
    };
    view! {
        <section class="transport" aria-label="Training">
            <div class="row">
                <button class="primary play" on:click=play_or_pause>
                    {move || if playing() { "Pause" } else { "Play" }}
                </button>
                <button on:click=step>"Step"</button>
                <button on:click=move |_| reset(false)>"Reset"</button>
                <select
                    aria-label="Speed"
                    on:change:target=move |event| choose_speed(event.target().selected_index())
                >
                    {SPEEDS.map(option)}
                </select>
            </div>
            <dl>
                {figure("Epoch", |run| run.report.epochs.len().to_string())}
                {figure("Step", |run| format_thousands(run.report.steps))}
                {figure("Loss", loss)}
                {figure("Quality", quality)}
                {figure("Pace", |run| format!("{:.1} ms", run.report.ms_per_step))}
            </dl>
            <progress
                aria-label="Progress"
                max=move || app.runs.progress.with(|run| run.steps.max(1))
                value=move || app.runs.progress.with(|run| run.report.steps)
            ></progress>
            <Show when=move || race::is_on(app)>
                <p class="aside" role="status">
                    "This run cannot play until the race is over, so that the clocks are fair."
                    <button class="quiet" on:click=|_| send(&Request::Race(None))>
                        "Stop the race"
                    </button>
                </p>
            </Show>
            {refusal}
        </section>
    }
}
