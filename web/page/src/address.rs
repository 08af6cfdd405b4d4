//! The URL, which holds the view, the Lab's settings and the lesson's step, and never a rating.

use cinecoder::config::{DataStatistics, Overrides, SETTINGS, Settings};
use gloo::utils::{history, window};
use wasm_bindgen::JsValue;
use web_sys::UrlSearchParams;

use crate::state::View;

fn query() -> UrlSearchParams {
    let search = window().location().search().unwrap_or_default();
    UrlSearchParams::new_with_str(&search).expect("any query parses")
}

pub fn view() -> View {
    let hash = window().location().hash().unwrap_or_default();
    View::ALL
        .into_iter()
        .find(|view| view.hash() == hash)
        .unwrap_or_default()
}

/// `gpu` or `cpu`, if the address forces one.
pub fn device() -> Option<String> {
    query().get("device")
}

/// The settings in the address, each written as the library writes it.
pub fn settings() -> cinecoder::Result<Overrides> {
    let query = query();
    let mut given = Overrides::new();
    for setting in SETTINGS.iter() {
        if let Some(value) = query.get(setting.name) {
            given.push((setting.name.to_owned(), value));
        }
    }
    tidy(
        &Settings {
            inherited: given,
            given: Vec::new(),
        },
        DataStatistics::default(),
    )
}

/// Checks settings, and keeps the last value of each that applies, in the library's order and spelling.
pub fn tidy(settings: &Settings, size: DataStatistics) -> cinecoder::Result<Overrides> {
    let mut applying = settings.resolve(size)?.applicable_settings();
    let is_named = |wanted: &&str| {
        settings
            .inherited
            .iter()
            .chain(&settings.given)
            .any(|(name, _)| name == wanted)
    };
    let names = SETTINGS.iter().map(|setting| setting.name).filter(is_named);
    Ok(names
        .filter_map(|name| applying.remove_entry(name))
        .collect())
}

/// Puts the settings in the address.
pub fn show(settings: &Overrides) {
    let query = query();
    for setting in SETTINGS.iter() {
        query.delete(setting.name);
    }
    for (name, value) in settings {
        query.set(name, value);
    }
    replace_query(&query);
}

/// The place of the lesson's step, from 0. The address counts from 1, as the page does.
pub fn lesson() -> usize {
    let number = query().get("lesson").and_then(|text| text.parse().ok());
    number.map_or(0, |number: usize| number.saturating_sub(1))
}

/// Puts the place of the lesson's step in the address.
pub fn show_lesson(place: usize) {
    let query = query();
    query.set("lesson", &(place + 1).to_string());
    replace_query(&query);
}

/// Changes the address without a new entry in the browser's history.
fn replace_query(query: &UrlSearchParams) {
    let query = String::from(query.to_string());
    let separator = if query.is_empty() { "" } else { "?" };

    let location = window().location();
    let path = location.pathname().unwrap_or_default();
    let hash = location.hash().unwrap_or_default();
    let url = format!("{path}{separator}{query}{hash}");
    drop(history().replace_state_with_url(&JsValue::NULL, "", Some(&url)));
}
