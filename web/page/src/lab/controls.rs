//! The settings, each with the library's own line of help.

use cinecoder::Config;
use cinecoder::config::{DataStatistics, Settings, find_setting};
use cinecoder_protocol::format_diagnostic;
use leptos::prelude::*;

use super::command::Command;
use crate::address;
use crate::engine::{restart, send};
use crate::state::{App, app};

const SHARES: &[&str] = &[
    "0", "0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8", "0.9",
];
/// The presets that include EASE, which only the command line solves.
const NATIVE_ONLY: [&str; 2] = ["best", "ease"];
const BATCHES: &[&str] = &["4", "8", "16", "32", "64", "128", "256", "500"];
const RATES: &[&str] = &[
    "0.0001", "0.0003", "0.001", "0.003", "0.005", "0.01", "0.03", "0.1",
];
const EPOCHS: &[&str] = &["1", "2", "5", "10", "20", "30", "50", "100", "200"];

/// A setting that the Lab has a control for.
struct Offered {
    name: &'static str,
    label: &'static str,
    /// The values of its slider, if it has one.
    stops: &'static [&'static str],
}

impl Offered {
    const fn slider(
        name: &'static str,
        label: &'static str,
        stops: &'static [&'static str],
    ) -> Self {
        Self { name, label, stops }
    }

    /// A switch, a menu or a text box, as the setting's choices suggest.
    const fn plain(name: &'static str, label: &'static str) -> Self {
        Self {
            name,
            label,
            stops: &[],
        }
    }
}

const OFFERED: [Offered; 14] = [
    Offered::plain("preset", "Recipe"),
    Offered::plain("hidden", "Widths"),
    Offered::plain("activation", "Activation"),
    Offered::plain("loss", "Loss"),
    Offered::slider("input-dropout", "Input dropout", SHARES),
    Offered::slider("layer-dropout", "Layer dropout", SHARES),
    Offered::slider("code-dropout", "Code dropout", SHARES),
    Offered::slider("batch", "Batch", BATCHES),
    Offered::slider("rate", "Learning rate", RATES),
    Offered::slider("epochs", "Epochs", EPOCHS),
    Offered::plain("sampling", "Negative sampling"),
    Offered::plain("tied", "Tied weights"),
    Offered::plain("refeed", "Dense refeeding"),
    Offered::plain("seed", "Seed"),
];

fn size(app: App) -> DataStatistics {
    app.runs
        .fitted
        .with(|run| run.as_ref().map(|run| run.size))
        .unwrap_or_default()
}

/// The settings in full, as the controls have them.
pub fn chosen(app: App) -> Option<Config> {
    Settings {
        inherited: app.runs.settings.get(),
        given: Vec::new(),
    }
    .resolve(size(app))
    .ok()
}

fn change(app: App, name: &str, value: String) -> cinecoder::Result<()> {
    let mut settings = app.runs.settings.get_untracked();
    if name == "preset" {
        // A recipe is a fresh start; only the seed outlives it.
        settings.retain(|(other, _)| other == "seed");
    }
    let settings = Settings {
        inherited: settings,
        given: vec![(name.to_owned(), value)],
    };
    let size = untrack(|| size(app));
    let rate = settings
        .resolve(size)?
        .recipe
        .training()
        .map(|training| training.rate);
    let settings = address::tidy(&settings, size)?;

    let run = app.runs.progress.get_untracked();
    let is_under_way = run.report.steps > 0 && !run.done;
    match rate {
        Some(rate) if name == "rate" && is_under_way => {
            send(&app.runs.ask_for_rate(rate, settings));
        }
        _ => restart(app, settings, run.playing || run.done),
    }
    Ok(())
}

/// The position of the last stop that is not above `value`.
fn stop_for(stops: &[&str], value: &str) -> usize {
    let number = |text: &str| text.parse::<f32>().unwrap_or(0.0);
    stops
        .iter()
        .rposition(|stop| number(stop) <= number(value))
        .unwrap_or(0)
}

/// One setting's control. `place` tells apart two controls of the same setting.
#[component]
pub fn Control(
    name: &'static str,
    #[prop(default = "setting")] place: &'static str,
) -> impl IntoView {
    let app = app();
    let Offered { label, stops, .. } = OFFERED
        .into_iter()
        .find(|offered| offered.name == name)
        .expect("the setting is on offer");
    let setting = find_setting(name).expect("the setting exists");
    let help = setting.help;
    let choices = setting.choices();
    let refusal = RwSignal::new(None::<String>);
    let dragged = RwSignal::new(None::<&str>);
    // A memo, so that news of the run does not write over what is being typed.
    let current = Memo::new(move |_| {
        chosen(app)
            .and_then(|config| config.get(name))
            .unwrap_or_default()
    });
    let value = move || {
        // A refused change puts the control back as it was.
        refusal.track();
        current.get()
    };
    let set = move |text: String| {
        dragged.set(None);
        let error = change(app, name, text).err();
        refusal.set(error.map(|error| format!("Not changed: {}.", format_diagnostic(&error))));
    };
    let id = format!("{place}-{name}");
    let hint = format!("{place}-{name}-help");
    let input = if setting.is_switch() {
        view! {
            <input
                type="checkbox"
                role="switch"
                prop:checked=move || value() == "true"
                on:change:target=move |event| set(event.target().checked().to_string())
            />
        }
        .into_any()
    } else if !choices.is_empty() {
        let options = choices
            .iter()
            .filter(|choice| !NATIVE_ONLY.contains(choice))
            .map(|&choice| view! { <option selected=move || value() == choice>{choice}</option> })
            .collect_view();
        view! {
            <select prop:value=value on:change:target=move |event| set(event.target().value())>
                {options}
            </select>
        }
        .into_any()
    } else if stops.is_empty() {
        view! {
            <input
                type="text"
                spellcheck="false"
                prop:value=value
                on:change:target=move |event| set(event.target().value())
            />
        }
        .into_any()
    } else {
        let drag_to = move |position: f64| dragged.set(Some(stops[position as usize]));
        let release_at = move |position: f64| set(stops[position as usize].to_owned());
        view! {
            <input
                type="range"
                max=stops.len() - 1
                aria-valuetext=value
                prop:value=move || stop_for(stops, &value())
                on:input:target=move |event| drag_to(event.target().value_as_number())
                on:change:target=move |event| release_at(event.target().value_as_number())
            />
        }
        .into_any()
    };
    let slider_text = move || dragged.get().map_or_else(value, String::from);
    let readout = (!stops.is_empty()).then(|| view! { <span class="value">{slider_text}</span> });
    let effect = if name == "rate" {
        "Applies at once."
    } else {
        "Restarts the run."
    };
    let alert = move || {
        refusal
            .get()
            .map(|text| view! { <p class="refusal" role="alert">{text}</p> })
    };
    view! {
        <div class="control">
            <label for=id.clone()>{label}</label>
            {readout}
            {input.attr("id", id).attr("aria-describedby", hint.clone())}
            <p id=hint>{help} ". " <em>{effect}</em></p>
            {alert}
        </div>
    }
}

/// The settings. On a narrow screen they are a sheet, which opens under the charts.
#[component]
pub fn Controls() -> impl IntoView {
    let app = app();
    let is_open = RwSignal::new(false);
    let device = move || {
        let device = app.device.get()?;
        Some(format!("Training runs on {}.", device.description))
    };
    view! {
        <section class="panel controls" class:open=move || is_open.get() id="settings">
            <h2>"Settings"</h2>
            <button
                class="handle"
                aria-expanded=move || is_open.get().to_string()
                on:click=move |_| is_open.set(!is_open.get())
            >
                {move || if is_open.get() { "Hide the settings" } else { "Settings" }}
            </button>
            <div class="sheet">
                <p class="fact" id="device">{device}</p>
                {OFFERED.map(|Offered { name, .. }| view! { <Control name/> })}
                <Command/>
            </div>
        </section>
    }
}
