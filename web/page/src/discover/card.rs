//! A film's card. There are no posters, so type and the colour of its genre stand in.

use cinecoder::catalog::ItemMetadata;
use cinecoder::personal::Standing;
use cinecoder_protocol::{Card, Request, lead_genre};
use leptos::prelude::*;

use super::stars::{Stars, is_single};
use crate::engine::send;
use crate::ratings::Verdict;
use crate::state::app;

/// The most genres that a card names.
const NAMED_GENRES: usize = 2;
/// A title of more bytes than this is set in smaller type.
const LONG_TITLE: usize = 34;

/// The class that gives a film its hue.
pub fn genre_class(film: &ItemMetadata) -> String {
    let genre = lead_genre(film).unwrap_or("none");
    format!("genre-{}", genre.to_ascii_lowercase())
}

/// The year, and the genres that say most.
pub fn details(film: &ItemMetadata) -> String {
    let lead = lead_genre(film);
    let others = film
        .genres
        .iter()
        .map(String::as_str)
        .filter(|&genre| Some(genre) != lead);
    let genres = lead.into_iter().chain(others).take(NAMED_GENRES);

    let mut parts = Vec::new();
    if let Some(year) = film.year {
        parts.push(year.to_string());
    }
    parts.extend(genres.map(String::from));
    parts.join(" · ")
}

/// The line under a card's title: as a rule, why the film is recommended.
fn explanation(card: &Card, in_dialog: bool) -> AnyView {
    if !card.known {
        return "The model knows nothing about this film, so rating it will not change your list."
            .into_any();
    }
    if let Some(theirs) = card.because_theirs.first() {
        let yours = card
            .because
            .first()
            .map(|yours| view! { "you liked " <b>{yours.clone()}</b> " and " });
        return view! { "Because " {yours} "they liked " <b>{theirs.clone()}</b> }.into_any();
    }
    match &card.because[..] {
        [] if in_dialog => {
            let alias = card.film.aliases.first();
            alias
                .map(|alias| format!("Also known as {alias}"))
                .into_any()
        }
        [] => card.renown.clone().into_any(),
        [first, rest @ ..] => {
            let second = rest
                .first()
                .map(|second| view! { " and " <b>{second.clone()}</b> });
            view! { "Because you liked " <b>{first.clone()}</b>{second} }.into_any()
        }
    }
}

#[component]
pub fn FilmCard(card: Memo<Card>, #[prop(optional)] in_dialog: bool) -> impl IntoView {
    let app = app();
    let title = move || card.with(|card| card.film.title.clone());
    let verdict = move || card.with(|card| app.ratings.verdict(&card.key));
    let toggle = move |verdict: Verdict| app.ratings.toggle(&card.get_untracked(), verdict);
    let rate = move |stars: f32| toggle(Verdict::Stars(stars));
    let is_long = move || title().len() > LONG_TITLE;
    let why = move || card.with(|card| explanation(card, in_dialog));
    let predicted = move || {
        let stars = card.with(|card| card.predicted);
        stars.map(|stars| view! { "predicted " <b>{format!("{stars:.1}")}</b> })
    };
    // Nothing but other stars replaces stars.
    let has_stars = move || matches!(verdict(), Some(Verdict::Stars(_)));
    let verdict_button = move |name: &'static str, standing: Standing| {
        let meaning = Verdict::Unrated(standing);
        let is_pressed = move || (verdict() == Some(meaning)).to_string();
        let press = move |click| {
            if is_single(&click) {
                toggle(meaning);
            }
        };
        view! {
            <button class="quiet" aria-pressed=is_pressed disabled=has_stars on:click=press>
                {name}
            </button>
        }
    };
    let imdb_link = move || {
        let url = card.with(|card| card.film.imdb_url());
        url.map(|url| {
            view! { <a class="quiet" href=url target="_blank" rel="noreferrer">"IMDb"</a> }
        })
    };
    let show_similar = move |_| {
        let id = card.with_untracked(|card| card.film.id.clone());
        send(&Request::Film { id });
    };
    let is_unknown = move || card.with(|card| !card.known);
    let similar_button = (!in_dialog).then(|| {
        view! { <button class="quiet" disabled=is_unknown on:click=show_similar>"Similar"</button> }
    });
    view! {
        <article
            class=move || card.with(|card| format!("card {}", genre_class(&card.film)))
            data-genres=move || card.with(|card| card.film.genres.join(" "))
        >
            <div class="plate">
                <h3 class:long=is_long>{title}</h3>
                <p>{move || card.with(|card| details(&card.film))}</p>
                {verdict_button("Want to watch", Standing::Wanted)}
            </div>
            <p class="why">{why}</p>
            <div class="rate">
                <Stars title=Signal::derive(title) verdict=Signal::derive(verdict) on_rate=rate/>
                <p class="predicted">{predicted}</p>
            </div>
            <div class="actions">
                {verdict_button("Watched", Standing::Seen)}
                {verdict_button("Not interested", Standing::Unwanted)}
                {similar_button}
                {imdb_link}
            </div>
        </article>
    }
}
