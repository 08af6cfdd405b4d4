//! The map of films.

use cinecoder::report::chart::escape_html;
use cinecoder_protocol::{Card, GENRES, Map};
use leptos::ev::MouseEvent;
use leptos::prelude::*;

use crate::discover::{SearchBox, genre_class};
use crate::state::app;

const MARGIN: f32 = 24.0;
/// A window narrower than this gets the narrow canvas, so that the labels stay legible.
const PHONE_WIDTH: f64 = 600.0;
/// How many of the best-known films may be labelled while none is selected.
const FAMOUS_LABELS: usize = 70;
/// Of those, only films with a title of fewer bytes than this are.
const LONG_TITLE: usize = 26;

#[derive(Clone, Copy)]
struct Canvas {
    width: f32,
    height: f32,
}

impl Canvas {
    const NARROW: Self = Self {
        width: 360.0,
        height: 440.0,
    };
    const WIDE: Self = Self {
        width: 800.0,
        height: 500.0,
    };

    fn for_window() -> Self {
        let width = window().inner_width().ok().and_then(|width| width.as_f64());
        if width.is_some_and(|width| width < PHONE_WIDTH) {
            Self::NARROW
        } else {
            Self::WIDE
        }
    }

    /// The pixel of a place whose coordinates are from 0 to 1.
    fn pixel(self, [x, y]: [f32; 2]) -> [f32; 2] {
        let x = MARGIN + x * (self.width - 2.0 * MARGIN);
        let y = MARGIN + y * (self.height - 2.0 * MARGIN);
        [x.round(), y.round()]
    }
}

/// The room that a label takes up.
struct LabelBox {
    x: f32,
    y: f32,
    half_width: f32,
}

impl LabelBox {
    const HEIGHT: f32 = 26.0;
    const CHARACTER_WIDTH: f32 = 6.8;
    const PADDING: f32 = 10.0;

    fn is_clear_of(&self, other: &Self) -> bool {
        let is_beside = (other.x - self.x).abs() > other.half_width + self.half_width;
        let is_above_or_below = (other.y - self.y).abs() > Self::HEIGHT;
        is_beside || is_above_or_below
    }
}

/// Places labels so that none covers an earlier one.
struct Labels {
    canvas: Canvas,
    taken: Vec<LabelBox>,
}

impl Labels {
    /// A label above `place`, or nothing if there is no room.
    fn add(&mut self, place: [f32; 2], text: &str, class: &str) -> String {
        let [x, y] = self.canvas.pixel(place);
        let text_width = LabelBox::CHARACTER_WIDTH * text.chars().count() as f32;
        let half_width = text_width / 2.0 + LabelBox::PADDING;
        // `clamp` would panic on a label that is wider than the canvas.
        let x = x.min(self.canvas.width - half_width).max(half_width);
        let label = LabelBox { x, y, half_width };
        if !self.taken.iter().all(|other| label.is_clear_of(other)) {
            return String::new();
        }
        self.taken.push(label);
        let baseline = y - 11.0;
        let text = escape_html(text);
        format!(r#"<text class="{class}" x="{x}" y="{baseline}">{text}</text>"#)
    }
}

/// Lines from a film to its nearest neighbours.
fn links(map: &Map, film: usize, canvas: Canvas) -> String {
    let [x1, y1] = canvas.pixel(map.places[film]);
    let mut svg = String::new();
    for &neighbour in &map.neighbours[film] {
        let [x2, y2] = canvas.pixel(map.places[neighbour]);
        svg += &format!(r#"<path class="link" d="M{x1} {y1}L{x2} {y2}"/>"#);
    }
    svg
}

/// A dot for each film. The better known are larger, and come last so that they lie on top.
fn dots(map: &Map, selected: Option<usize>, canvas: Canvas) -> String {
    let mut svg = String::new();
    for (film, (about, &place)) in map.films.iter().zip(&map.places).enumerate().rev() {
        let [x, y] = canvas.pixel(place);
        let class = genre_class(about);
        let title = escape_html(&about.to_string());
        let is_ringed = map.liked.contains(&film) || selected == Some(film);
        let ringed = if is_ringed { " ringed" } else { "" };
        let least_radius = canvas.width / 200.0 + 1.0;
        let radius = (least_radius + 60.0 / (film as f32 + 20.0)).round();
        svg += &format!(r#"<circle class="{class}{ringed}" data-film="{film}" "#);
        svg += &format!(r#"cx="{x}" cy="{y}" r="{radius}"><title>{title}</title></circle>"#);
    }
    svg
}

/// The films that should have a label, the most wanted first.
fn films_to_label(map: &Map, selected: Option<usize>) -> Vec<usize> {
    let mut films = Vec::new();
    if let Some(film) = selected {
        films.push(film);
        films.extend_from_slice(&map.neighbours[film]);
    }
    films.extend_from_slice(&map.liked);
    if selected.is_none() {
        let famous = 0..map.films.len().min(FAMOUS_LABELS);
        films.extend(famous.filter(|&film| map.films[film].title.len() < LONG_TITLE));
    }
    films
}

fn draw(map: &Map, selected: Option<usize>, canvas: Canvas) -> String {
    let Canvas { width, height } = canvas;
    let mut svg = format!(
        r#"<svg viewBox="0 0 {width} {height}" role="img" aria-label="A map of well-known films">"#
    );
    if let Some(film) = selected {
        svg += &links(map, film, canvas);
    }
    svg += &dots(map, selected, canvas);

    let mut labels = Labels {
        canvas,
        taken: Vec::new(),
    };
    if let Some(place) = map.visitor {
        let [x, y] = canvas.pixel(place);
        svg += &format!(r#"<path class="visitor" d="M{x} {y}m0 -9l9 9l-9 9l-9 -9z"/>"#);
        svg += &labels.add(place, "You", "you");
    }
    for film in films_to_label(map, selected) {
        svg += &labels.add(map.places[film], &map.films[film].title, "");
    }
    svg + "</svg>"
}

fn caption(map: &Map, selected: Option<usize>) -> String {
    let Some(film) = selected else {
        return format!(
            "The {} best-known films, placed by what the network has learned. \
             It is never told their genres. Click one, or search.",
            map.films.len()
        );
    };
    let nearest: Vec<_> = map.neighbours[film]
        .iter()
        .map(|&other| map.films[other].title.as_str())
        .collect();
    format!("Nearest to {}: {}.", map.films[film], nearest.join("; "))
}

#[component]
pub fn FilmMap() -> impl IntoView {
    let app = app();
    let id = RwSignal::new(None::<String>);
    let map = Memo::new(move |_| app.insight.with(|insight| insight.map.clone()));
    let selected = move || {
        let id = id.get()?;
        map.with(|map| map.films.iter().position(|film| film.id == id))
    };
    let select = move |card: Card| id.set(Some(card.film.id));
    let click = move |event: MouseEvent| {
        let film = event_target::<web_sys::Element>(&event)
            .get_attribute("data-film")
            .and_then(|film| film.parse::<usize>().ok());
        id.set(film.map(|film| map.with(|map| map.films[film].id.clone())));
    };
    let canvas = RwSignal::new(Canvas::for_window());
    let resizing = window_event_listener(leptos::ev::resize, move |_| {
        canvas.set(Canvas::for_window())
    });
    on_cleanup(move || resizing.remove());
    let picture = move || map.with(|map| draw(map, selected(), canvas.get()));
    let legend_entry = |genre: &'static str| {
        view! { <li class=format!("genre-{}", genre.to_ascii_lowercase())>{genre}</li> }
    };
    view! {
        <section class="panel" id="map">
            <div class="heading">
                <h2>"The map"</h2>
                <SearchBox label="Find a film on the map" on_map=true on_pick=select/>
            </div>
            <p class="summary">{move || map.with(|map| caption(map, selected()))}</p>
            <div class="map" on:click=click inner_html=picture></div>
            <ul class="legend genres">{GENRES.map(legend_entry)}</ul>
        </section>
    }
}
