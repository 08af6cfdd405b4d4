//! One film, with those like it.

use cinecoder_protocol::{Card, Request};
use gloo::events::EventListener;
use leptos::html::Dialog;
use leptos::prelude::*;

use super::card::{FilmCard, details, genre_class};
use crate::browser::add_step_back;
use crate::engine::send;
use crate::messages::Messages;
use crate::ratings::Verdict;
use crate::state::app;

#[component]
pub fn FilmDialog() -> impl IntoView {
    let app = app();
    let dialog = NodeRef::<Dialog>::new();
    let card = Memo::new(move |_| app.film.get().map(|film| film.card).unwrap_or_default());
    let similar = move || app.film.get().map(|film| film.similar).unwrap_or_default();
    // The browser closes the dialog by itself on Escape, and says so only with the next frame. By
    // then another film may have come, so both of these ask the element whether it is open.
    Effect::new(move || {
        let has_film = app.film.with(Option::is_some);
        let Some(dialog) = dialog.get() else { return };
        if !has_film {
            dialog.close();
        } else if !dialog.open() {
            drop(dialog.show_modal());
            add_step_back();
        }
    });
    EventListener::new(&window(), "popstate", move |_| app.film.set(None)).forget();
    let closed = move |_| {
        if dialog.get_untracked().is_some_and(|dialog| !dialog.open()) {
            app.film.set(None);
        }
    };
    let neighbour = move |card: Card| {
        let key = card.key.clone();
        let verdict = Memo::new(move |_| app.ratings.verdict(&key).map(Verdict::remark));
        let mark = move || verdict.get().map(|remark| view! { <em>{remark}</em> });
        let id = card.film.id.clone();
        let open = move |_| send(&Request::Film { id: id.clone() });
        view! {
            <li>
                <button class=format!("tile {}", genre_class(&card.film)) on:click=open>
                    <strong>{card.film.title.clone()}</strong>
                    <span>{details(&card.film)}</span>
                    {mark}
                </button>
            </li>
        }
    };
    view! {
        <dialog node_ref=dialog aria-label=move || card.get().film.title on:close=closed>
            <FilmCard card in_dialog=true/>
            <div class="similar">
                <div class="heading">
                    <h2>"Similar films"</h2>
                    <button on:click=move |_| app.film.set(None)>"Close"</button>
                </div>
                <ul>{move || similar().into_iter().map(neighbour).collect_view()}</ul>
            </div>
            <Show when=move || app.film.with(Option::is_some)><Messages/></Show>
        </dialog>
    }
}
