//! Famous films to tap. The grid holds still, and a row beneath it follows the taps.

use cinecoder::data::Feedback;
use cinecoder_protocol::Card;
use leptos::ev::MouseEvent;
use leptos::prelude::*;

use super::card::genre_class;
use super::stars::is_single;
use crate::ratings::Verdict;
use crate::state::app;

const GRID: usize = 16;
const ROW: usize = 8;

#[component]
pub fn Starters(starting: RwSignal<bool>) -> impl IntoView {
    let app = app();
    let first = RwSignal::new(0_usize);
    let grid = Memo::new(move |_| {
        app.served.with(|served| {
            let count = served.starters.len();
            let round = served.starters.iter().cycle().skip(first.get());
            round.take(GRID.min(count)).cloned().collect::<Vec<Card>>()
        })
    });
    let row = Memo::new(move |_| {
        let mut cards = app.picks.with(|picks| picks.to_rate.clone());
        grid.with(|grid| {
            cards.retain(|card| grid.iter().all(|shown| shown.film.id != card.film.id));
        });
        cards
    });
    let show_others = move |_| first.update(|first| *first += GRID);
    view! {
        <section class="starters" aria-labelledby="starters">
            <div class="heading">
                <h2 id="starters">"Tap the films you love"</h2>
                <button on:click=show_others>"Show others"</button>
                <button on:click=move |_| starting.set(false)>"Done"</button>
            </div>
            <ul>{(0..GRID).map(|place| tile(grid, place)).collect_view()}</ul>
            <Show when=move || !row.with(Vec::is_empty)>
                <p class="fact">"Then perhaps you love these too"</p>
                <ul class="following">{(0..ROW).map(|place| tile(row, place)).collect_view()}</ul>
            </Show>
        </section>
    }
}

/// A tile keeps its place and takes new contents, so that the keyboard's focus survives a tap.
fn tile(cards: Memo<Vec<Card>>, place: usize) -> impl IntoView {
    let app = app();
    let card = Memo::new(move |_| cards.with(|cards| cards.get(place).cloned()));
    let has_film = move || card.with(Option::is_some);
    let card = move || card.get().unwrap_or_default();
    let verdict = move || app.ratings.verdict(&card().key);
    let loved =
        move || matches!(verdict(), Some(Verdict::Stars(stars)) if Feedback::STARS.is_like(stars));
    let toggle = move |click: MouseEvent| {
        // Giving the verdict that is on record removes it.
        let given = match verdict() {
            Some(on_record) if loved() => on_record,
            _ => Verdict::Stars(Feedback::STARS.like_value()),
        };
        if is_single(&click) {
            app.ratings.toggle(&card(), given);
        }
    };
    view! {
        <Show when=has_film fallback=|| view! { <li class="tile empty"></li> }>
            <li>
                <button
                    class=move || format!("tile {}", genre_class(&card().film))
                    aria-pressed=move || loved().to_string()
                    on:click=toggle
                >
                    <strong>{move || card().film.title}</strong>
                    <span>{move || card().film.year}</span>
                </button>
            </li>
        </Show>
    }
}
