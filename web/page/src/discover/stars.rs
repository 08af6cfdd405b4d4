//! Five stars, in halves, for the pointer and the keyboard.

use leptos::ev::{KeyboardEvent, MouseEvent};
use leptos::html::Div;
use leptos::prelude::*;

use crate::ratings::Verdict;

const HALF_STAR: f32 = 0.5;
const MOST_STARS: f32 = 5.0;

/// The second click of a double one would fall on the film that slides into this place.
pub fn is_single(click: &MouseEvent) -> bool {
    click.detail() < 2
}

/// A rating can take a film off the list, so arrow keys only choose, and Enter confirms.
#[component]
pub fn Stars(
    title: Signal<String>,
    verdict: Signal<Option<Verdict>>,
    on_rate: impl Fn(f32) + Copy + 'static,
) -> impl IntoView {
    let element = NodeRef::<Div>::new();
    let choice = RwSignal::new(None);
    let given = move || match verdict.get() {
        Some(Verdict::Stars(stars)) => stars,
        _ => 0.0,
    };
    let shown = move || choice.get().unwrap_or_else(given);
    let in_words = move || {
        if shown() == 0.0 {
            "not rated".to_owned()
        } else {
            format!("{} of 5 stars", shown())
        }
    };
    let under_pointer = move |event: &MouseEvent| {
        let bounds = element.get_untracked()?.get_bounding_client_rect();
        let from_left = f64::from(event.client_x()) - bounds.left();
        let halves = (10.0 * from_left / bounds.width()).ceil() as f32;
        Some((halves * HALF_STAR).clamp(HALF_STAR, MOST_STARS))
    };
    let rate = move |stars: Option<f32>| {
        choice.set(None);
        if let Some(stars) = stars {
            on_rate(stars);
        }
    };
    let on_key = move |event: KeyboardEvent| {
        if event.ctrl_key() || event.meta_key() || event.alt_key() {
            return;
        }
        match event.key().as_str() {
            "ArrowRight" | "ArrowUp" => choice.set(Some((shown() + HALF_STAR).min(MOST_STARS))),
            "ArrowLeft" | "ArrowDown" => choice.set(Some((shown() - HALF_STAR).max(HALF_STAR))),
            // A held key would rate each film that slides into this place.
            _ if event.repeat() => return,
            "Enter" | " " => rate(choice.get()),
            digit @ ("1" | "2" | "3" | "4" | "5") => rate(digit.parse::<u8>().ok().map(f32::from)),
            _ => return,
        }
        event.prevent_default();
    };
    view! {
        <div
            class="stars"
            role="slider"
            tabindex="0"
            node_ref=element
            title="Click, press 1 to 5, or use the arrow keys and Enter"
            aria-label=move || format!("Your rating of {}", title.get())
            aria-valuemin="0"
            aria-valuemax="5"
            aria-valuenow=move || shown().to_string()
            aria-valuetext=in_words
            style=move || format!("--stars: {}", shown())
            on:mousemove=move |event| choice.set(under_pointer(&event))
            on:mouseleave=move |_| choice.set(None)
            on:blur=move |_| choice.set(None)
            on:click=move |event| rate(under_pointer(&event).filter(|_| is_single(&event)))
            on:keydown=on_key
        ></div>
    }
}
