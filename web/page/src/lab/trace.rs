//! One held-out person's way through the network.

use cinecoder::text::format_thousands;
use cinecoder_protocol::{Mark, Request};
use leptos::prelude::*;

use super::note::Note;
use crate::engine::send;
use crate::state::app;

/// A held-out film counts as found if it is this high on the list.
const FOUND: usize = 100;
/// The most units of the code that are drawn.
const DRAWN_UNITS: usize = 256;

fn mark_class(mark: Mark) -> &'static str {
    match mark {
        Mark::Shown => "shown",
        Mark::Dropped => "dropped",
        Mark::HeldOut => "held",
        Mark::Other => "skipped",
    }
}

/// For those who cannot see colours.
fn mark_name(mark: Mark) -> &'static str {
    match mark {
        Mark::Shown => "shown",
        Mark::Dropped => "dropped",
        Mark::HeldOut => "held out",
        Mark::Other => "new",
    }
}

fn entry(title: String, mark: Mark, remark: String) -> impl IntoView {
    view! {
        <li class=mark_class(mark)>
            <span title=title.clone()>{title.clone()}</span>
            <small>{remark}</small>
        </li>
    }
}

/// The code as a grid: a unit's colour is its sign, and its shade is its size.
fn code(units: &[f32]) -> impl IntoView + use<> {
    let largest = units.iter().map(|unit| unit.abs()).fold(1e-6, f32::max);
    let cell = |&unit: &f32| {
        let is_negative = unit < 0.0;
        let opacity = 0.08 + 0.92 * unit.abs() / largest;
        view! { <i class:below=is_negative style=format!("opacity: {opacity:.2}")></i> }
    };
    units.iter().take(DRAWN_UNITS).map(cell).collect_view()
}

#[component]
pub fn Trace() -> impl IntoView {
    let app = app();
    let trace = Memo::new(move |_| {
        app.insight
            .with(|insight| insight.trace.clone().unwrap_or_default())
    });
    let input = move || {
        let film = |(title, mark): (String, Mark)| entry(title, mark, mark_name(mark).into());
        trace.get().input.into_iter().map(film).collect_view()
    };
    let scores = move || {
        let film = |(title, score, mark): (String, f32, Mark)| {
            entry(title, mark, format!("{} {score:.1}", mark_name(mark)))
        };
        trace.get().scores.into_iter().map(film).collect_view()
    };
    let held_out = move || {
        let film = |(title, rank): (String, usize)| {
            let mark = if rank <= FOUND {
                Mark::HeldOut
            } else {
                Mark::Other
            };
            entry(title, mark, format!("no. {}", format_thousands(rank)))
        };
        trace.get().held_out.into_iter().map(film).collect_view()
    };
    let found = move || {
        trace.with(|trace| {
            let films = &trace.held_out;
            let hits = films.iter().filter(|(_, rank)| *rank <= FOUND).count();
            format!("{hits} of these {} made the top {FOUND}", films.len())
        })
    };
    let code_size = move || trace.with(|trace| format!("{} numbers", trace.code.len()));
    view! {
        <section class="panel" id="trace">
            <div class="heading">
                <h2>"One person, start to finish"</h2>
                <button on:click=|_| send(&Request::NextUser)>"Another person"</button>
            </div>
            <Note panel="trace"/>
            <p>
                <b>"How can reconstructing the input recommend anything new? "</b>
                "The network is shown only part of a history, through a code too small to list it, \
                 and is asked for all of it. "
                "So it learns what goes with what. \
                 The films that it expects and does not find are the recommendations."
            </p>
            <div class="stages">
                <div>
                    <h3>"Input"</h3>
                    <p class="fact">"Dropout hides some"</p>
                    <ul class="marked" tabindex="0" aria-label="Input">{input}</ul>
                </div>
                <div>
                    <h3>"Code"</h3>
                    <p class="fact">{code_size}</p>
                    <div class="code" role="img" aria-label="The code, as a grid of shades">
                        {move || trace.with(|trace| code(&trace.code))}
                    </div>
                </div>
                <div>
                    <h3>"Highest scores"</h3>
                    <p class="fact">"Of every film"</p>
                    <ol class="marked" tabindex="0" aria-label="Highest scores">{scores}</ol>
                </div>
                <div>
                    <h3>"Held out"</h3>
                    <p class="fact">{found}</p>
                    <ul class="marked" tabindex="0" aria-label="Held out">{held_out}</ul>
                </div>
            </div>
        </section>
    }
}
