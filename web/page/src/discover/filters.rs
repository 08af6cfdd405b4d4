//! Genres, years, and the dial from popular to obscure.

use cinecoder::Query;
use leptos::prelude::*;

use crate::browser::storage;
use crate::state::{App, app};

/// The number is the format's version.
const STORED_AS: &str = "cinecoder:1:filter";

/// The fields that the controls set.
const RESTORED_FIELDS: [&str; 4] = ["genres", "from_year", "to_year", "obscurity"];

/// Parses stored filters. Earlier releases stored other fields too, which `Query` would reject.
fn parse_filters(json: &str) -> Option<Query> {
    let mut fields: serde_json::Map<String, serde_json::Value> = serde_json::from_str(json).ok()?;
    fields.retain(|name, _| RESTORED_FIELDS.contains(&name.as_str()));
    let query: Query = serde_json::from_value(fields.into()).ok()?;
    // The year menus can cross, and the list then offers to reset them.
    let without_range = Query {
        to_year: None,
        ..query.clone()
    };
    without_range.validate().is_ok().then_some(query)
}

/// Brings back the last visit's filters, and stores them as they change.
pub fn keep_filters(app: App) {
    let Some(storage) = storage() else { return };
    if let Ok(Some(json)) = storage.get_item(STORED_AS)
        && let Some(filter) = parse_filters(&json)
    {
        app.filter.set(filter);
    }
    // Filters are soon set again, so a refusal to store them is not worth a notice.
    Effect::new(move || {
        let filter = app.filter.get();
        if filter == Query::default() {
            drop(storage.remove_item(STORED_AS));
        } else if let Ok(json) = serde_json::to_string(&filter) {
            drop(storage.set_item(STORED_AS, &json));
        }
    });
}

/// One end of the range of years.
#[derive(Clone, Copy)]
enum Bound {
    From,
    To,
}

impl Bound {
    fn year(self, filter: &Query) -> Option<u16> {
        match self {
            Self::From => filter.from_year,
            Self::To => filter.to_year,
        }
    }

    fn set_year(self, filter: &mut Query, year: Option<u16>) {
        match self {
            Self::From => filter.from_year = year,
            Self::To => filter.to_year = year,
        }
    }

    /// A range starts with the first year of a decade, and ends with the last.
    fn year_of_decade(self, decade: u16) -> u16 {
        match self {
            Self::From => 10 * decade,
            Self::To => 10 * decade + 9,
        }
    }
}

#[component]
pub fn Filters() -> impl IntoView {
    let app = app();
    let genres = move || app.served.with(|served| served.genres.clone());
    let chip = move |genre: String| {
        let genre = StoredValue::new(genre);
        let chosen = move || {
            app.filter
                .with(|filter| filter.genres.contains(&genre.get_value()))
        };
        let toggle = move |_| {
            let genre = genre.get_value();
            app.filter.update(|filter| {
                if filter.genres.contains(&genre) {
                    filter.genres.retain(|other| *other != genre);
                } else {
                    filter.genres.push(genre);
                }
            });
        };
        view! {
            <button class="chip" aria-pressed=move || chosen().to_string() on:click=toggle>
                {genre.get_value()}
            </button>
        }
    };
    // The catalogue's decades, latest first. The 1990s are 199.
    let decades = move || match app.served.with(|served| served.years) {
        Some((first, last)) => (first / 10..=last / 10).rev().collect::<Vec<u16>>(),
        None => Vec::new(),
    };
    let year_menu = move |label: &'static str, bound: Bound| {
        let chosen = move || app.filter.with(|filter| bound.year(filter));
        let choose = move |text: String| {
            let year = text.parse::<u16>().ok();
            app.filter.update(|filter| bound.set_year(filter, year));
        };
        let option = move |decade: u16| {
            let year = bound.year_of_decade(decade);
            view! { <option selected=move || chosen() == Some(year)>{year}</option> }
        };
        view! {
            <label>
                {label}
                <select on:change:target=move |event| choose(event.target().value())>
                    <option>"any year"</option>
                    {move || decades().into_iter().map(option).collect_view()}
                </select>
            </label>
        }
    };
    let set_obscurity = move |value: f64| {
        app.filter.update(|filter| filter.obscurity = value as f32);
    };
    // Until then the list is in the order of popularity itself, which the dial cannot tilt.
    let has_no_taste = move || !app.picks.with(|picks| picks.personal);
    let dial_end = move || {
        if has_no_taste() {
            "Obscure (after your first like)"
        } else {
            "Obscure"
        }
    };
    view! {
        <div class="filters">
            <div class="chips" role="group" aria-label="Genres">
                <For each=genres key=String::clone children=chip/>
            </div>
            {year_menu("From", Bound::From)}
            {year_menu("To", Bound::To)}
            <label class="dial">
                "Popular"
                <input
                    type="range"
                    min="-1"
                    max="1"
                    step="0.1"
                    aria-label="From popular to obscure"
                    disabled=has_no_taste
                    prop:value=move || app.filter.with(|filter| filter.obscurity)
                    on:input:target=move |event| set_obscurity(event.target().value_as_number())
                />
                {dial_end}
            </label>
        </div>
    }
}
