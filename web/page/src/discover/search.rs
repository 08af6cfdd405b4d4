//! A search box with its list of matches.

use cinecoder_protocol::{Card, Request};
use leptos::ev::KeyboardEvent;
use leptos::prelude::*;

use super::card::{details, genre_class};
use crate::engine::send;
use crate::state::app;

#[component]
pub fn SearchBox(
    label: &'static str,
    on_map: bool,
    on_pick: impl Fn(Card) + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let app = app();
    let query = RwSignal::new(String::new());
    let active = RwSignal::new(0);
    let open = RwSignal::new(false);
    // Enter may come before the matches for what was typed, and then waits for them.
    let confirmed = RwSignal::new(false);
    Effect::new(move || {
        app.served.track();
        send(&Request::Search {
            query: query.get(),
            on_map,
        });
    });
    let cards = Memo::new(move |_| {
        app.found.with(|found| {
            if found.on_map == on_map {
                found.cards.clone()
            } else {
                Vec::new()
            }
        })
    });
    let answered = move || {
        app.found
            .with(|found| query.with(|query| *query == found.query))
    };
    let showing = move || open.get() && query.with(|query| !query.trim().is_empty());
    let pick = move |place: usize| {
        if let Some(card) = cards.with_untracked(|cards| cards.get(place).cloned()) {
            query.set(String::new());
            on_pick(card);
        }
    };
    Effect::new(move || {
        if confirmed.get() && answered() {
            confirmed.set(false);
            pick(active.get_untracked());
        }
    });
    let on_key = move |event: KeyboardEvent| {
        let count = cards.with(Vec::len).max(1);
        match event.key().as_str() {
            "ArrowDown" => active.update(|active| *active = (*active + 1) % count),
            "ArrowUp" => active.update(|active| *active = (*active + count - 1) % count),
            "Enter" => confirmed.set(true),
            "Escape" => query.set(String::new()),
            _ => return,
        }
        event.prevent_default();
    };
    let option = move |(place, card): (usize, Card)| {
        view! {
            <li
                id=format!("match-{place}")
                role="option"
                class=genre_class(&card.film)
                aria-selected=move || (active.get() == place).to_string()
                on:mousedown=move |event| {
                    event.prevent_default();
                    pick(place);
                }
            >
                <strong>{card.film.title.clone()}</strong>
                <span>{details(&card.film)}</span>
            </li>
        }
    };
    let nothing_found = move || showing() && answered() && cards.with(Vec::is_empty);
    let listing = move || showing() && !cards.with(Vec::is_empty);
    // A film may be missing because it is too new.
    let catalogue_end = move || match app.served.with(|served| served.years) {
        Some((_, last)) if !on_map => Some(format!(" The catalogue ends in {last}.")),
        _ => None,
    };
    let active_id = move || listing().then(|| format!("match-{}", active.get()));
    view! {
        <div class="search">
            <input
                type="search"
                role="combobox"
                placeholder=label
                aria-label=label
                aria-controls="matches"
                aria-autocomplete="list"
                aria-expanded=move || listing().to_string()
                aria-activedescendant=active_id
                autocomplete="off"
                prop:value=query
                on:input:target=move |event| {
                    query.set(event.target().value());
                    active.set(0);
                }
                on:focus=move |_| open.set(true)
                on:blur=move |_| open.set(false)
                on:keydown=on_key
            />
            <ul
                id="matches"
                class="popup"
                role="listbox"
                aria-label="Matches"
                hidden=move || !listing()
            >
                {move || cards.get().into_iter().enumerate().map(option).collect_view()}
            </ul>
            <Show when=nothing_found>
                <p class="popup" role="status">"No such film here." {catalogue_end}</p>
            </Show>
        </div>
    }
}
