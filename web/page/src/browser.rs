//! Small things that only the browser can do.

use gloo::timers::callback::Timeout;
use gloo::utils::{document, history, window};
use js_sys::{Array, Promise, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, HtmlAnchorElement, HtmlElement, ReadableStreamDefaultReader, RequestCache, RequestInit,
    Response, ScrollRestoration, Storage, Url,
};

/// A transfer that has brought nothing for this long has stalled.
const STALL_MS: i32 = 30_000;
/// How long the browser has to start a download before its blob is let go.
const DOWNLOAD_MS: u32 = 60_000;
/// Without it, Excel garbles accented titles.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// What a promise gives, unless that takes so long that it will never come.
async fn unless_stalled(promise: Promise) -> Result<JsValue, JsValue> {
    let stalled = Promise::new(&mut |_, reject| {
        drop(window().set_timeout_with_callback_and_timeout_and_arguments_0(&reject, STALL_MS));
    });
    let rivals = Array::of2(&promise, &stalled);
    JsFuture::from(Promise::race(&rivals)).await
}

/// Reads piece by piece, since only that tells a slow transfer from a dead one.
async fn body(response: &Response) -> Result<Blob, JsValue> {
    let stream = response.body().ok_or(JsValue::NULL)?;
    let reader: ReadableStreamDefaultReader = stream.get_reader().unchecked_into();
    let pieces = Array::new();
    loop {
        let outcome = unless_stalled(reader.read()).await?;
        let piece = Reflect::get(&outcome, &"value".into())?;
        if piece.is_undefined() {
            return Blob::new_with_buffer_source_sequence(&pieces);
        }
        pieces.push(&piece);
    }
}

/// One of the site's own files, or why it could not be had.
pub async fn fetch(path: &str, cache: RequestCache) -> Result<Blob, String> {
    let failed = |_| format!("{path} did not arrive");
    let options = RequestInit::new();
    options.set_cache(cache);
    let fetching = unless_stalled(window().fetch_with_str_and_init(path, &options));
    let response: Response = fetching.await.map_err(failed)?.unchecked_into();
    if !response.ok() {
        let status = response.status();
        return Err(format!("{path} is missing from this site (HTTP {status})"));
    }
    body(&response).await.map_err(failed)
}

/// Local storage, unless the browser blocks it.
pub fn storage() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

/// Asks the browser not to clear what the site has stored. It is free to refuse.
pub fn ask_to_keep_storage() {
    drop(window().navigator().storage().persist());
}

/// Gives the Back button a step to take within this view, unless it has one.
pub fn add_step_back() {
    if !history().state().is_ok_and(|state| state.is_truthy()) {
        drop(history().set_scroll_restoration(ScrollRestoration::Manual));
        drop(history().push_state(&JsValue::TRUE, ""));
    }
}

/// Moves the keyboard's focus to the first element that a selector finds.
pub fn focus(selector: &str) {
    if let Ok(Some(element)) = document().query_selector(selector) {
        drop(element.unchecked_into::<HtmlElement>().focus());
    }
}

/// Offers a blob as a file to save.
pub fn download(name: &str, blob: &Blob) {
    let url = Url::create_object_url_with_blob(blob).expect("a blob has a URL");
    let link: HtmlAnchorElement = document()
        .create_element("a")
        .expect("`a` is an element")
        .unchecked_into();
    link.set_href(&url);
    link.set_download(name);
    link.click();
    Timeout::new(DOWNLOAD_MS, move || drop(Url::revoke_object_url(&url))).forget();
}

pub fn download_csv(name: &str, text: &str) {
    let marked = format!("{BYTE_ORDER_MARK}{text}");
    let blob = gloo::file::Blob::new_with_options(marked.as_str(), Some("text/csv"));
    download(name, blob.as_ref());
}

/// Brings an element into view, as smoothly as the style sheet allows.
pub fn scroll_to(id: &str) {
    if let Some(element) = document().get_element_by_id(id) {
        element.scroll_into_view();
    }
}
