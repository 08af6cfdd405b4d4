//! The command that matches the settings.

use cinecoder::text::format_thousands;
use leptos::prelude::*;

use crate::engine::restart;
use crate::state::app;

#[component]
pub fn Command() -> impl IntoView {
    let app = app();
    let command = move || {
        let mut flags = String::new();
        for (name, value) in app.runs.settings.get() {
            flags += &format!(" --{name} {value}");
        }
        format!("cinecoder train{flags} --out model.safetensors")
    };
    let copy = move |_| drop(window().navigator().clipboard().write_text(&command()));
    // Browsers withhold the clipboard on plain HTTP; the text can still be selected.
    let copy_button = window()
        .is_secure_context()
        .then(|| view! { <button on:click=copy>"Copy"</button> });

    // Settings cannot express a change of rate, so a run that has had one cannot be repeated.
    let last_change = Memo::new(move |_| {
        app.runs
            .progress
            .with(|run| run.setup.rate_changes.last().copied())
    });
    let heading = move || match last_change.get() {
        Some(_) => "A fresh run at this rate, in a terminal",
        None => "The same run in a terminal",
    };
    let caveat = move || {
        let change = last_change.get()?;
        let text = format!(
            "This run's rate became {} after step {}. The command and the address have that rate \
             from the start, so their results will differ.",
            change.rate,
            format_thousands(change.step)
        );
        Some(view! {
            <p class="fact">{text}</p>
            <button on:click=move |_| restart(app, app.runs.settings.get(), true)>
                "Start afresh at this rate"
            </button>
        })
    };
    view! {
        <h3>{heading}</h3>
        <code id="command">{command}</code>
        <p class="fact">
            "Add a path to train on data other than the bundled set. \
             This page's address holds the settings too."
        </p>
        {copy_button}
        {caveat}
    }
}
