//! Discover: rate a few films, and get a list.

mod card;
mod dialog;
mod filters;
mod list;
mod search;
mod stars;
mod starters;

pub use card::genre_class;
use cinecoder::text::format_thousands;
use cinecoder_protocol::{Activity, Card, Request};
pub use dialog::FilmDialog;
pub use filters::keep_filters;
use leptos::prelude::*;
pub use search::SearchBox;
pub use stars::Stars;

use crate::browser;
use crate::engine::send;
use crate::state::app;

/// Someone with this many ratings is not offered starters unless they ask.
const ENOUGH: usize = 8;

#[component]
pub fn Discover() -> impl IntoView {
    let app = app();
    let starting = RwSignal::new(app.ratings.all.with_untracked(|all| all.len() < ENOUGH));
    let has_given_up =
        move || matches!(app.activity.get(), Activity::NoModel | Activity::Stopped(_));
    let catalogue = move || {
        app.served.with(|served| {
            let films = format_thousands(served.films);
            match served.years {
                Some((_, last)) => format!("The catalogue has {films} films and ends in {last}."),
                None if served.films > 0 => format!("The catalogue has {films} items."),
                None if has_given_up() => "The catalogue could not be loaded.".to_owned(),
                None => "Loading the catalogue…".to_owned(),
            }
        })
    };
    let open = |card: Card| send(&Request::Film { id: card.film.id });
    let skip = |_| browser::focus(".picks .stars");
    view! {
        <section class="hero">
            <div>
                <h1>"What should you watch next?"</h1>
                <p class="lede">
                    "A neural network in this tab learns your taste. "
                    <span>{catalogue}</span>
                </p>
            </div>
            <SearchBox label="Search for a film to rate" on_map=false on_pick=open/>
        </section>
        <button class="skip" on:click=skip>"Skip to the list"</button>
        <Show when=move || starting.get()><starters::Starters starting/></Show>
        <list::FilmList starting/>
    }
}
