//! What surrounds every view: navigation, the keys that work anywhere, and the credit.

use cinecoder_protocol::format_diagnostic;
use gloo::events::{EventListener, EventListenerOptions};
use gloo::utils::window;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlInputElement, KeyboardEvent};

use crate::discover::{Discover, FilmDialog, keep_filters};
use crate::lab::Lab;
use crate::messages::{Messages, Status};
use crate::state::{App, View, app};
use crate::yours::Yours;
use crate::{address, engine, opener};

fn follow_address(app: App) {
    EventListener::new(&window(), "hashchange", move |_| {
        // What was said in one view is stale in another, unless the page itself led there.
        if address::view() != app.view.get_untracked() {
            app.clear_notices();
            app.ratings.latest.set(None);
            app.view.set(address::view());
        }
        window().scroll_to_with_x_and_y(0.0, 0.0);
    })
    .forget();
}

/// Whether a key was pressed in a box of text, which has an undo of its own.
fn is_typing(event: &KeyboardEvent) -> bool {
    let input = event
        .target()
        .and_then(|target| target.dyn_into::<HtmlInputElement>().ok());
    input.is_some_and(|input| input.type_() == "search" && !input.value().is_empty())
}

fn follow_keys(app: App) {
    let options = EventListenerOptions::enable_prevent_default();
    EventListener::new_with_options(&window(), "keydown", options, move |event| {
        let Some(event) = event.dyn_ref::<KeyboardEvent>() else {
            return;
        };
        let is_command = (event.ctrl_key() || event.meta_key()) && !event.shift_key();
        let shows_ratings = app.view.get_untracked() != View::Lab;
        if is_command && event.key() == "z" && shows_ratings && !is_typing(event) {
            event.prevent_default();
            app.ratings.undo();
        }
        // Held down, Enter would press a button for each film that slides under it.
        if event.repeat() && event.key() == "Enter" {
            event.prevent_default();
        }
    })
    .forget();
}

#[component]
pub fn Shell() -> impl IntoView {
    let app = App::default();
    provide_context(app);
    app.ratings.load();
    keep_filters(app);
    app.view.set(address::view());
    match address::settings() {
        Ok(settings) => app.runs.settings.set(settings),
        Err(error) => app.notify(format!(
            "The settings in this address were not used: {}.",
            format_diagnostic(&error)
        )),
    }
    follow_address(app);
    follow_keys(app);
    opener::accept_dropped_files(app);
    Effect::new(move || {
        app.view.track();
        app.runs.settings.with(address::show);
    });
    engine::connect(app);

    let tab = move |target: View| {
        let is_current = move || (app.view.get() == target).then_some("page");
        view! { <a href=target.hash() aria-current=is_current>{target.name()}</a> }
    };
    let current = Memo::new(move |_| app.view.get());
    view! {
        <header class="top">
            <a class="brand" href="#discover">
                <img src="icon.svg" alt="" width="26" height="26"/>
                "cinecoder"
            </a>
            <nav aria-label="Views">{View::ALL.map(tab)}</nav>
            <Status/>
        </header>
        <main>
            {move || match current.get() {
                View::Discover => view! { <Discover/> }.into_any(),
                View::Lab => view! { <Lab/> }.into_any(),
                View::Yours => view! { <Yours/> }.into_any(),
            }}
        </main>
        <Footer/>
        // An open dialog makes all else inert, so it shows the messages itself.
        <Show when=move || app.film.with(Option::is_none)><Messages/></Show>
        <FilmDialog/>
    }
}

#[component]
fn Footer() -> impl IntoView {
    let app = app();
    view! {
        <footer>
            <p>
                "Everything happens in this browser. Your ratings never leave it, unless you "
                <a href="#yours">"export a copy"</a>
                " to keep them safe."
            </p>
            <p>{app.credit} " " <a href="data/README.txt">"The data's licence"</a></p>
        </footer>
    }
}
