//! Your data: files in and out, the model in use, and every rating.

use std::collections::BTreeSet;

use cinecoder::personal::{Collection, Export, Standing};
use cinecoder::text::{escape_formula, format_count, to_csv};
use cinecoder_protocol::{Card, Purpose, Request, UserRatings};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;

use crate::browser::download_csv;
use crate::discover::Stars;
use crate::engine::{self, send};
use crate::messages::Undo;
use crate::opener::Opener;
use crate::ratings::Verdict;
use crate::state::{Imported, app};

/// Ratings listed at first, and added by "Show more".
const ROWS: usize = 50;

/// All that the visitor has said, which an import restores.
fn ratings_csv(all: &UserRatings) -> String {
    let films = all
        .values()
        .map(|rated| (rated.entry.clone(), rated.standing()));
    Collection(films.collect()).to_csv()
}

/// Only the films that the visitor has watched, since Letterboxd takes every row for one.
fn watched_csv(all: &UserRatings) -> String {
    let watched = all
        .values()
        .filter(|rated| rated.standing() == Standing::Seen);
    Export(watched.map(|rated| rated.entry.clone()).collect()).to_csv()
}

/// A recommendation as it is exported. The fields are in the order of the columns.
#[derive(Serialize)]
struct PickRow {
    rank: usize,
    title: String,
    year: Option<u16>,
    genres: String,
    predicted: Option<String>,
    because: String,
    link: Option<String>,
}

fn picks_csv(cards: &[Card]) -> String {
    let header = [
        "Rank",
        "Title",
        "Year",
        "Genres",
        "Predicted",
        "Because you liked",
        "Link",
    ];
    let rows = cards.iter().zip(1..).map(|(card, rank)| PickRow {
        rank,
        title: escape_formula(&card.film.title).into_owned(),
        year: card.film.year,
        genres: escape_formula(&card.film.genres.join("|")).into_owned(),
        predicted: card.predicted.map(|stars| format!("{stars:.1}")),
        because: escape_formula(&card.because.join("; ")).into_owned(),
        link: card.film.imdb_url(),
    });
    to_csv(&header, rows)
}

fn import_summary(
    Imported {
        matched,
        wanted,
        unmatched,
    }: Imported,
) -> impl IntoView {
    let counts = format!("{matched} matched, {} did not", unmatched.len());
    let remark =
        (!unmatched.is_empty()).then_some(" Those are kept, and count once a model knows them.");
    let watchlist =
        (wanted > 0).then(|| format!(" The file lists {} to watch.", format_count(wanted, "film")));
    let missing = unmatched
        .iter()
        .map(|entry| view! { <li>{entry.to_string()}</li> })
        .collect_view();
    view! {
        <div class="imported" role="status">
            <p><b>{counts}</b> "." {remark} {watchlist}</p>
            <ul tabindex="0" aria-label="Not in the catalogue">{missing}</ul>
        </div>
    }
}

#[component]
pub fn Yours() -> impl IntoView {
    let app = app();
    let export_ratings = move |_| {
        let csv = app.ratings.all.with(ratings_csv);
        download_csv("ratings.csv", &csv);
    };
    let export_watched = move |_| {
        let csv = app.ratings.all.with(watched_csv);
        download_csv("watched.csv", &csv);
    };
    let export_picks = move |_| {
        let csv = app.picks.with(|picks| picks_csv(&picks.cards));
        download_csv("recommendations.csv", &csv);
    };
    let imported = move || app.imported.get().map(import_summary);
    let model_in_use = move || {
        let origin = app.served.with(|served| served.origin.clone());
        if origin.is_empty() {
            "There is no model yet.".to_owned()
        } else {
            format!("Recommendations come from {origin}.")
        }
    };
    let start_over = move |_| {
        let question = "This removes the stored model, and cannot be undone. Go on?";
        if window().confirm_with_message(question).unwrap_or(false) {
            spawn_local(engine::start_over(app));
        }
    };
    view! {
        <section class="hero">
            <div>
                <h1>"Your data"</h1>
                <p class="lede">
                    "Choose a file below, or drop it anywhere on the page. \
                     It is read here and sent nowhere."
                </p>
            </div>
        </section>
        <div class="trio">
            <section class="panel">
                <h2>"Your ratings"</h2>
                <p>
                    "Bring them, and your watchlist, from Letterboxd (the zip or a CSV from it), \
                     IMDb or MovieLens."
                </p>
                <p class="fact">
                    "A browser may clear them. Safari does after seven days of use without a \
                     visit here, so export a copy now and then."
                </p>
                <div class="row">
                    <Opener label="Import ratings" purpose=Purpose::Ratings/>
                    <button on:click=export_ratings>"Export ratings"</button>
                    <button on:click=export_watched>"Export for Letterboxd"</button>
                    <button on:click=export_picks>"Export recommendations"</button>
                </div>
                {imported}
            </section>
            <section class="panel">
                <h2>"Training data"</h2>
                <p>
                    "Train on a MovieLens zip, or on any CSV of users, items and ratings. \
                     Choose a movies.csv with it for the titles. Large files are subsampled."
                </p>
                <p class="fact" id="data-in-use">{app.data}</p>
                <div class="row"><Opener label="Open a data set" purpose=Purpose::Data/></div>
            </section>
            <section class="panel">
                <h2>"The model"</h2>
                <p>
                    "The page and the command line share one file, \
                     so a model trained at full scale works here."
                </p>
                <p class="fact" id="model-in-use">{model_in_use}</p>
                <div class="row">
                    <Opener label="Open a model" purpose=Purpose::Model/>
                    <button on:click=|_| send(&Request::Download)>"Download the model"</button>
                    <button on:click=start_over>"Back to the default"</button>
                </div>
            </section>
        </div>
        <AllRatings/>
    }
}

/// The ratings' keys: the new ones, latest first, and then those listed `before`. So changing a
/// rating moves nothing.
fn listing_order(all: &UserRatings, before: &[String]) -> Vec<String> {
    let listed: BTreeSet<&String> = before.iter().collect();
    let mut new: Vec<_> = all
        .iter()
        .filter(|(key, _)| !listed.contains(key))
        .collect();
    new.sort_by(|(_, a), (_, b)| b.at.total_cmp(&a.at));

    let new_keys = new.into_iter().map(|(key, _)| key);
    let kept_keys = before.iter().filter(|key| all.contains_key(*key));
    new_keys.chain(kept_keys).cloned().collect()
}

#[component]
fn AllRatings() -> impl IntoView {
    let app = app();
    let rows = RwSignal::new(ROWS);
    let count = move || app.ratings.all.with(|all| all.len());
    let keys = Memo::new(move |before: Option<&Vec<String>>| {
        let before = before.map(Vec::as_slice).unwrap_or_default();
        app.ratings.all.with(|all| listing_order(all, before))
    });
    let shown_keys = move || {
        let limit = rows.get();
        keys.with(|keys| keys[..keys.len().min(limit)].to_vec())
    };
    let row = move |key: String| {
        let entry = app.ratings.all.with_untracked(|all| {
            all.get(&key)
                .map(|rated| rated.entry.clone())
                .unwrap_or_default()
        });
        let title = entry.to_string();
        let key = StoredValue::new(key);
        let entry = StoredValue::new(entry);
        let verdict = Signal::derive(move || app.ratings.verdict(&key.get_value()));
        let toggle = move |verdict: Verdict| {
            app.ratings
                .toggle_entry(&key.get_value(), entry.get_value(), verdict);
        };
        let rate = move |stars: f32| toggle(Verdict::Stars(stars));
        let remove = move |_| {
            if let Some(on_record) = verdict.get() {
                toggle(on_record);
            }
        };
        let is_unknown = move || {
            app.picks
                .with(|picks| picks.unknown.contains(&key.get_value()))
        };
        let remark = move || match verdict.get() {
            Some(unrated @ Verdict::Unrated(_)) => unrated.remark(),
            _ if is_unknown() => "the model knows nothing about it".to_owned(),
            _ => String::new(),
        };
        view! {
            <li>
                <p><strong>{title.clone()}</strong> <span>{remark}</span></p>
                <Stars title=Signal::stored(title) verdict on_rate=rate/>
                <button class="quiet" on:click=remove>"Remove"</button>
            </li>
        }
    };
    let heading = move || format_count(count(), "film");
    let is_empty = move || count() == 0;
    let remove_all = move |_| app.ratings.clear();
    let has_more = move || count() > rows.get();
    let show_more = move |_| rows.update(|rows| *rows += ROWS);
    view! {
        <section class="rated" aria-labelledby="rated">
            <div class="heading">
                <h2 id="rated">{heading}</h2>
                <Undo label="Take back the last change"/>
                <button disabled=is_empty on:click=remove_all>"Remove all"</button>
            </div>
            <ul><For each=shown_keys key=String::clone children=row/></ul>
            <Show when=has_more>
                <button class="more" on:click=show_more>"Show more"</button>
            </Show>
        </section>
    }
}
