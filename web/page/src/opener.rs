//! Handing the visitor's files to the worker, whether they were chosen or dropped.

use cinecoder_protocol::{DataFiles, File, Purpose, Request};
use gloo::events::{EventListener, EventListenerOptions};
use gloo::utils::window;
use leptos::prelude::*;
use wasm_bindgen::JsCast;

use crate::engine::send;
use crate::state::{App, app};

fn open(app: App, list: Option<web_sys::FileList>, purpose: Purpose) {
    let Some(list) = list else { return };
    let files: Vec<File> = (0..list.length())
        .filter_map(|at| list.get(at))
        .map(|file| File {
            name: file.name(),
            blob: file.into(),
        })
        .collect();
    app.clear_notices();
    if matches!(purpose, Purpose::Data | Purpose::Any)
        && let Some(data) = DataFiles::among(&files)
    {
        send(&Request::OpenData(data));
    } else {
        for file in files {
            send(&Request::Open(file, purpose));
        }
    }
}

/// Opens files that are dropped anywhere on the page.
pub fn accept_dropped_files(app: App) {
    // Unless both events are cancelled, the browser leaves the page to show the file.
    for name in ["dragover", "drop"] {
        let options = EventListenerOptions::enable_prevent_default();
        EventListener::new_with_options(&window(), name, options, move |event| {
            event.prevent_default();
            if name == "drop" {
                let transfer = event.unchecked_ref::<web_sys::DragEvent>().data_transfer();
                open(
                    app,
                    transfer.and_then(|transfer| transfer.files()),
                    Purpose::Any,
                );
            }
        })
        .forget();
    }
}

#[component]
pub fn Opener(label: &'static str, purpose: Purpose) -> impl IntoView {
    let app = app();
    let is_primary = purpose != Purpose::Companion;
    let takes_several = matches!(purpose, Purpose::Ratings | Purpose::Data);
    // A file that is dropped on the button has the button's purpose, not the page's `Any`.
    let open_dropped = move |event: web_sys::DragEvent| {
        event.prevent_default();
        event.stop_propagation();
        let files = event.data_transfer().and_then(|transfer| transfer.files());
        open(app, files, purpose);
    };
    view! {
        <label class="button" class:primary=is_primary on:drop=open_dropped>
            {label}
            <input
                type="file"
                class="unseen"
                multiple=takes_several
                on:change:target=move |event| {
                    open(app, event.target().files(), purpose);
                    event.target().set_value("");
                }
            />
        </label>
    }
}
