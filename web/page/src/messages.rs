//! What the page says of itself: its status, its notices, and the latest change with its undo.

use cinecoder_protocol::Activity;
use leptos::prelude::*;

use crate::state::app;

#[component]
pub fn Status() -> impl IntoView {
    let app = app();
    let device = move || match app.device.get() {
        Some(device) if device.gpu => "WebGPU",
        _ => "CPU",
    };
    let text = move || match app.activity.get() {
        Activity::Loading => "Loading".to_owned(),
        Activity::Reading => "Reading your file".to_owned(),
        Activity::Training { percent } => format!("Training {percent}% · {}", device()),
        Activity::TrainingStars { percent } => format!("Training stars {percent}%"),
        Activity::Ready => format!("Ready · {}", device()),
        Activity::NoModel => "No model".to_owned(),
        Activity::Stopped(_) => "Stopped".to_owned(),
    };
    let class = move || match app.activity.get() {
        Activity::Ready => "status",
        Activity::Training { .. } => "status busy",
        Activity::Loading | Activity::Reading | Activity::TrainingStars { .. } => "status waiting",
        Activity::NoModel | Activity::Stopped(_) => "status failed",
    };
    let title = move || {
        let device = app.device.get()?;
        Some(format!("Training runs on {}", device.description))
    };
    view! { <p class=class title=title>{text}</p> }
}

/// Notices, and the latest change with a way to take it back. They float, so nothing moves for them.
#[component]
pub fn Messages() -> impl IntoView {
    let app = app();
    let notice = move |text: String| {
        let shown = text.clone();
        view! {
            <p class="notice">
                {shown}
                <button class="quiet" on:click=move |_| app.dismiss(&text)>"Dismiss"</button>
            </p>
        }
    };
    // These two are drawn from the facts themselves, and so last exactly as long.
    let has_unsaved = move || app.ratings.unsaved.with(|unsaved| !unsaved.is_empty());
    let why_stopped = move || match app.activity.get() {
        Activity::Stopped(reason) if has_unsaved() => {
            Some(format!("{reason}. Export your ratings before you reload."))
        }
        Activity::Stopped(reason) => Some(format!("{reason}. Your ratings are safe.")),
        _ => None,
    };
    let reload = |_| drop(window().location().reload());

    let latest = move || {
        let deed = app.ratings.latest.get()?;
        let is_unknown = |key: String| app.picks.with(|picks| picks.unknown.contains(&key));
        let warning = if deed.film.is_some_and(is_unknown) {
            " The model knows nothing about this film, so it will not count."
        } else {
            ""
        };
        Some(format!("{}.{warning}", deed.description))
    };
    let close = move |_| app.ratings.latest.set(None);
    view! {
        <aside class="messages" aria-label="Messages">
            <div role="alert">
                <For each=move || app.notices.get() key=String::clone children=notice/>
                <Show when=move || why_stopped().is_some()>
                    <p class="notice">
                        {why_stopped}
                        <button class="quiet" on:click=reload>"Reload"</button>
                    </p>
                </Show>
                <Show when=has_unsaved>
                    <p class="notice">
                        "This browser's storage is full or blocked, so your latest ratings last \
                         only for this visit. Export them under Your data."
                    </p>
                </Show>
            </div>
            <div role="status">
                <Show when=move || latest().is_some()>
                    <p class="toast">
                        {latest}
                        <Undo label="Undo"/>
                        <button class="quiet" aria-label="Close" on:click=close>"×"</button>
                    </p>
                </Show>
            </div>
        </aside>
    }
}

#[component]
pub fn Undo(label: &'static str) -> impl IntoView {
    let ratings = app().ratings;
    view! {
        <button
            class="quiet"
            title="Ctrl+Z or ⌘Z"
            disabled=move || !ratings.can_undo()
            on:click=move |_| ratings.undo()
        >
            {label}
        </button>
    }
}
