//! The list of films: which one is on show, its cards, and why it may have none.

use cinecoder_protocol::{Limit, List, Purpose};
use leptos::prelude::*;

use super::card::FilmCard;
use super::filters::Filters;
use crate::opener::Opener;
use crate::state::app;

#[component]
pub fn FilmList(starting: RwSignal<bool>) -> impl IntoView {
    let app = app();
    let count = Memo::new(move |_| app.picks.with(|picks| picks.cards.len()));
    // A card keeps its place and takes new contents, so that the keyboard's focus survives a rating.
    let slot = move |place: usize| {
        let card = Memo::new(move |_| {
            app.picks
                .with(|picks| picks.cards.get(place).cloned().unwrap_or_default())
        });
        view! { <li><FilmCard card/></li> }
    };
    let has_given_stars = move || {
        app.ratings
            .all
            .with(|all| all.values().any(|rated| rated.entry.stars.is_some()))
    };
    let is_personal = move || app.picks.with(|picks| picks.personal);
    let heading = move || match app.picks.with(|picks| picks.list) {
        List::Watchlist => "Your watchlist",
        List::Together => "For the two of you",
        List::New if is_personal() => "For you",
        List::New if has_given_stars() => "Popular, until you like something",
        List::New => "Popular, until you rate something",
    };
    let has_rated_in_vain = move || has_given_stars() && !is_personal() && count.get() > 0;
    let is_empty = move || count.get() == 0 && app.served.with(|served| served.films > 0);
    let may_have_more = move || count.get() >= app.list_length();
    let show_more = move |_| app.more.update(|more| *more += 1);
    view! {
        <section class="picks" aria-labelledby="picks">
            <div class="heading">
                <h2 id="picks">{heading}</h2>
                <Show when=move || !starting.get()>
                    <button on:click=move |_| starting.set(true)>"Rate famous films"</button>
                </Show>
            </div>
            <Switch/>
            <Show when=has_rated_in_vain>
                <p class="fact">
                    "Your ratings say nothing of your taste yet. Give a film that the model knows \
                     four stars or more, or two and a half or fewer."
                </p>
            </Show>
            <Filters/>
            <ol class="cards">
                <For each=move || 0..count.get() key=|place| *place children=slot/>
            </ol>
            <Show when=is_empty><WhyEmpty/></Show>
            <Show when=may_have_more>
                <button class="more" on:click=show_more>"Show more"</button>
            </Show>
        </section>
    }
}

/// The choice among the lists, and of someone to share one with.
#[component]
fn Switch() -> impl IntoView {
    let app = app();
    let chip = move |name: &'static str, list: List| {
        let is_chosen = move || (app.list.get() == list).to_string();
        let choose = move |_| app.show_list(list);
        view! { <button class="chip" aria-pressed=is_chosen on:click=choose>{name}</button> }
    };
    let has_companion = move || app.companion.with(Option::is_some);
    let companion = move || {
        app.companion.with(|companion| {
            let name = &companion.as_ref()?.name;
            Some(format!("with {name}, for this visit"))
        })
    };
    let part = move |_| {
        app.show_list(List::New);
        app.companion.set(None);
    };
    let invitation =
        || view! { <Opener label="Add a friend's ratings" purpose=Purpose::Companion/> };
    view! {
        <div class="row lists" role="group" aria-label="Lists">
            {chip("New films", List::New)}
            {chip("Watchlist", List::Watchlist)}
            <Show when=has_companion fallback=invitation>
                {chip("Together", List::Together)}
                <span class="fact">{companion}</span>
                <button class="quiet" on:click=part>"Forget their ratings"</button>
            </Show>
        </div>
    }
}

#[component]
fn WhyEmpty() -> impl IntoView {
    let app = app();
    let reason = move || {
        app.picks.with(|picks| match picks.list {
            _ if !picks.in_the_way.is_empty() => "No film is left with these filters.",
            List::Watchlist => {
                "Your watchlist is empty. Choose “Want to watch” on a film, \
                 or import Letterboxd's watchlist under Your data."
            }
            List::New | List::Together => "No film is left to recommend.",
        })
    };
    let cure = move |limit: Limit| {
        let name = match limit {
            Limit::Genres => "Allow any genre",
            Limit::Years => "Allow any year",
            Limit::Both => "Allow any genre and year",
        };
        let lift = move |_| app.filter.update(|filter| limit.remove_from(filter));
        view! { <button on:click=lift>{name}</button> }
    };
    let limits = Memo::new(move |_| app.picks.with(|picks| picks.in_the_way.clone()));
    view! {
        <div class="empty-note">
            <p>{reason}</p>
            <div class="row">{move || limits.get().into_iter().map(cure).collect_view()}</div>
        </div>
    }
}
