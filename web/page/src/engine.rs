//! The worker: starting it, talking to it, and replacing it when it fails.

use std::cell::RefCell;

use cinecoder::config::Overrides;
use cinecoder_protocol::{
    Activity, DataFiles, File, List, Profile, Request, Response, Served, Slot, create_card_query,
};
use gloo::events::EventListener;
use gloo::utils::window;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{ErrorEvent, MessageEvent, RequestCache, Worker, WorkerOptions, WorkerType};

use crate::models::{self, Kept};
use crate::site::Site;
use crate::state::{App, Companion, Device, Found, Imported, OpenFilm, View};
use crate::{address, browser};

/// After this many failures, another worker would only fail too.
const ATTEMPTS: usize = 3;
/// The first loads the others.
const WORKER_FILES: [&str; 3] = [
    "./cinecoder-worker_loader.js",
    "./cinecoder-worker.js",
    "./cinecoder-worker_bg.wasm",
];

/// How far a worker has come.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Stage {
    #[default]
    Loading,
    /// It takes requests, but has yet to be given all its models and its data.
    Listening,
    Started,
}

struct Connection {
    worker: Worker,
    /// A listener stops listening when it is dropped.
    _listeners: [EventListener; 2],
}

#[derive(Default)]
struct Engine {
    connection: Option<Connection>,
    stage: Stage,
    /// The visitor's files wait until the worker has started, or the site's would replace them.
    waiting: Vec<JsValue>,
    failures: usize,
    site_id: String,
    /// The visitor's own data set, which a new worker has to be given again.
    own_data: Option<DataFiles>,
    /// Whether the stored models are older than that data set.
    awaits_model: bool,
}

thread_local! {
    static ENGINE: RefCell<Engine> = RefCell::default();
}

fn message(request: &Request) -> JsValue {
    serde_wasm_bindgen::to_value(request).expect("requests are plain data")
}

fn post(worker: &Worker, message: &JsValue) {
    worker
        .post_message(message)
        .expect("plain data can be posted");
}

/// Sends a request. Without a worker it is dropped: a new one is told the page's state afresh.
pub fn send(request: &Request) {
    let is_file = matches!(request, Request::Open(..) | Request::OpenData(_));
    ENGINE.with_borrow_mut(|engine| {
        if is_file && engine.stage < Stage::Started {
            engine.waiting.push(message(request));
        } else if engine.stage >= Stage::Listening
            && let Some(Connection { worker, .. }) = &engine.connection
        {
            post(worker, &message(request));
        }
    });
}

/// Starts a worker, and keeps it told of the visitor and the view.
pub fn connect(app: App) {
    Effect::new(move || send(&profile(app)));
    Effect::new(move || send(&Request::Watch(app.view.get() == View::Lab)));
    Effect::new(move || send(&Request::Speed(app.speed.get())));
    if !window().is_secure_context() {
        app.notify(
            "This address is plain HTTP, where browsers withhold WebGPU, \
             so training runs on the CPU.",
        );
    }
    spawn(app);
}

fn profile(app: App) -> Request {
    let companion = app.companion.get().map(|companion| companion.films);
    Request::Profile(Profile {
        ratings: app.ratings.all.get(),
        companion: companion.unwrap_or_default(),
        list: app.list.get(),
        query: create_card_query(app.filter.get(), app.list_length()),
    })
}

/// Starts the Lab over with other settings. The run so far stays in the charts.
pub fn restart(app: App, settings: Overrides, play: bool) {
    app.clear_notices();
    send(&app.runs.ask_for(settings, play));
}

/// Forgets the stored models and the visitor's data set, and goes back to the site's default.
pub async fn start_over(app: App) {
    app.clear_notices();
    if models::forget().await.is_err() {
        app.notify("The stored model could not be removed.");
    }
    ENGINE.with_borrow_mut(|engine| {
        engine.own_data = None;
        engine.awaits_model = false;
    });
    app.runs.forget();
    spawn(app);
}

fn stop() {
    ENGINE.with_borrow_mut(|engine| {
        engine.stage = Stage::Loading;
        if let Some(connection) = engine.connection.take() {
            connection.worker.terminate();
        }
    });
}

fn give_up(app: App, reason: String) {
    app.clear_notices();
    app.activity.set(Activity::Stopped(reason));
}

fn spawn(app: App) {
    stop();
    app.activity.set(Activity::Loading);
    let options = WorkerOptions::new();
    options.set_type(WorkerType::Module);
    let Ok(worker) = Worker::new_with_options(WORKER_FILES[0], &options) else {
        give_up(
            app,
            "This browser would not start the training worker".into(),
        );
        return;
    };
    // Each reply is handled in a task of its own, since it may replace these very listeners.
    let on_message = EventListener::new(&worker, "message", move |event| {
        let message = event.unchecked_ref::<MessageEvent>().data();
        let response = serde_wasm_bindgen::from_value(message)
            .unwrap_or_else(|error| Response::Crashed(error.to_string()));
        spawn_local(receive(app, response));
    });
    let on_error = EventListener::new(&worker, "error", move |event| {
        let cause = match event.dyn_ref::<ErrorEvent>() {
            Some(error) => error.message(),
            None => "its code could not be loaded".to_owned(),
        };
        spawn_local(receive(app, Response::Crashed(cause)));
    });
    let connection = Connection {
        worker,
        _listeners: [on_message, on_error],
    };
    ENGINE.with_borrow_mut(|engine| engine.connection = Some(connection));
}

/// The device to ask for. An empty name leaves the choice to the worker.
fn wanted_device() -> String {
    let has_failed = ENGINE.with_borrow(|engine| engine.failures > 0);
    if has_failed || !window().is_secure_context() {
        "cpu".to_owned()
    } else {
        address::device().unwrap_or_default()
    }
}

fn current_worker() -> Option<Worker> {
    ENGINE.with_borrow(|engine| Some(engine.connection.as_ref()?.worker.clone()))
}

/// The visitor's own model comes first, then the site's, and then one trained on the site's data.
async fn best_model(app: App, site: &Site, slot: Slot, has_own_data: bool) -> Option<File> {
    let kept = match models::get(slot).await {
        Some(Kept { file, site: None }) => return Some(file),
        _ if has_own_data => return None,
        kept => kept,
    };
    let current = kept.filter(|kept| kept.site.as_ref() == Some(&site.id));
    site.model(app, slot)
        .await
        .or(current.map(|kept| kept.file))
}

/// Gives a new worker the page's state, each model as it arrives, and last of all its data.
async fn start(app: App) {
    // Another worker may replace this one while files arrive, and must not be sent them twice.
    let Some(worker) = current_worker() else {
        return;
    };
    let tell = |request: Request| post(&worker, &message(&request));
    ENGINE.with_borrow_mut(|engine| engine.stage = Stage::Listening);
    tell(untrack(|| profile(app)));
    tell(Request::Speed(app.speed.get_untracked()));

    let site = Site::read(app).await;
    app.credit.set(site.credit.clone());
    ENGINE.with_borrow_mut(|engine| engine.site_id = site.id.clone());
    let own_data = ENGINE.with_borrow(|engine| engine.own_data.clone());
    let own = own_data.is_some();

    let mut empty_slots = Vec::new();
    if !ENGINE.with_borrow(|engine| engine.awaits_model) {
        for slot in [Slot::Served, Slot::Stars] {
            match best_model(app, &site, slot, own).await {
                Some(file) => tell(Request::Restore(slot, file)),
                None => empty_slots.push(slot),
            }
        }
    }
    let data = if own { own_data } else { site.data(app).await };
    // With nothing to train on, a model of the site's earlier data is better than none.
    if data.is_none() {
        for slot in empty_slots {
            if let Some(kept) = models::get(slot).await {
                tell(Request::Restore(slot, kept.file));
            }
        }
    }
    tell(Request::Start {
        device: wanted_device(),
        data,
        own,
        settings: app.runs.settings.get_untracked(),
    });
    tell(Request::Watch(app.view.get_untracked() == View::Lab));

    if current_worker().as_ref() == Some(&worker) {
        ENGINE.with_borrow_mut(|engine| {
            engine.stage = Stage::Started;
            for file in engine.waiting.drain(..) {
                post(&worker, &file);
            }
        });
    }
}

/// The worker is of another build than the page. If a cache gave it, so would a plain reload.
async fn refuse_worker(app: App) {
    stop();
    for path in WORKER_FILES {
        drop(browser::fetch(path, RequestCache::Reload).await);
    }
    give_up(app, "This site has been updated".into());
}

async fn receive(app: App, response: Response) {
    match response {
        Response::Ready { version } if version == env!("CINECODER_SOURCES") => start(app).await,
        Response::Ready { .. } => refuse_worker(app).await,
        Response::Activity(activity) => app.activity.set(activity),
        Response::Device { gpu, description } => app.device.set(Some(Device { gpu, description })),
        Response::Data {
            description,
            opened,
        } => {
            app.data.set(description.clone());
            if let Some(files) = opened {
                app.announce(format!("Training on {description}"));
                adopt_data(app, files).await;
            }
        }
        Response::Served(served) => show_catalogue(app, served),
        Response::Picks(picks) => app.picks.set(picks),
        Response::Found {
            query,
            on_map,
            cards,
        } => app.found.set(Found {
            query,
            on_map,
            cards,
        }),
        Response::Film { card, similar } => app.film.set(Some(OpenFilm { card, similar })),
        Response::Imported { films, unmatched } => {
            app.imported.set(Some(Imported {
                matched: films.len().saturating_sub(unmatched.len()),
                wanted: films.values().filter(|rated| rated.wanted).count(),
                unmatched,
            }));
            app.ratings.import(films);
            app.go_to(View::Yours);
        }
        Response::Companion { name, films } => {
            app.companion.set(Some(Companion { name, films }));
            app.show_list(List::Together);
        }
        Response::Started { config, size } => app.runs.begin(config, size),
        Response::Refused { settings, reason } => app.runs.refuse(&settings, reason),
        Response::Progress(progress) => {
            if let Some(next) = app.runs.follow(progress) {
                send(&next);
            }
        }
        Response::Insight(insight) => app.insight.set(*insight),
        Response::Race(race) => app.race.set(race),
        Response::Keep { slot, file, own } => store_model(app, slot, file, own).await,
        Response::Download(file) => browser::download(&file.name, file.blob.unchecked_ref()),
        Response::News(text) => app.announce(text),
        Response::Notice(text) => app.notify(text),
        Response::Crashed(cause) => recover(app, &cause),
    }
}

fn show_catalogue(app: App, served: Served) {
    // A filter whose control is about to go could not be switched off.
    app.filter.update(|filter| {
        filter.genres.retain(|genre| served.genres.contains(genre));
        if served.years.is_none() {
            filter.from_year = None;
            filter.to_year = None;
        }
    });
    app.served.set(served);
}

/// The worker has begun to train on a data set of the visitor's.
async fn adopt_data(app: App, files: DataFiles) {
    app.runs.forget();
    ENGINE.with_borrow_mut(|engine| {
        engine.own_data = Some(files);
        engine.awaits_model = true;
    });
    // The new data may have no ratings, and then nothing would replace the earlier data's stars.
    drop(models::remove(Slot::Stars).await);
}

/// Keeps a model for the next visit. The site's default never replaces the visitor's `own`.
async fn store_model(app: App, slot: Slot, file: File, own: bool) {
    let site = if own {
        browser::ask_to_keep_storage();
        None
    } else {
        // Another tab may have stored the visitor's own model meanwhile.
        let stored = models::get(slot).await;
        if stored.is_some_and(|kept| kept.site.is_none()) {
            return;
        }
        Some(ENGINE.with_borrow(|engine| engine.site_id.clone()))
    };
    if models::put(slot, Kept { file, site }).await.is_err() {
        app.notify(
            "The model could not be stored, perhaps because storage is full. \
             It works for this visit.",
        );
    } else if own && slot == Slot::Served {
        ENGINE.with_borrow_mut(|engine| engine.awaits_model = false);
    }
}

/// Replaces a worker that has failed, unless too many have.
fn recover(app: App, cause: &str) {
    stop();
    app.runs
        .progress
        .update(|progress| progress.playing = false);
    app.race.set(Vec::new());
    ENGINE.with_borrow_mut(|engine| engine.failures += 1);
    let failure = format!("Training stopped: {}", cause.trim_end_matches('.'));
    if ENGINE.with_borrow(|engine| engine.failures < ATTEMPTS) {
        app.notify(format!(
            "{failure}. It has started again on the CPU, with your ratings."
        ));
        spawn(app);
    } else {
        give_up(app, failure);
    }
}
