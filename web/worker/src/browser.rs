//! The browser's side of the worker: messages, blobs and the clock.

use cinecoder::{Error, Result};
use cinecoder_protocol::{File, Response};
use js_sys::{Array, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::DedicatedWorkerGlobalScope;

/// The bytes that a tab can count on. A phone ends a tab without warning, so it gets far fewer.
const COMPUTERS_MEMORY: u64 = 2_000_000_000;
const PHONES_MEMORY: u64 = 600_000_000;
/// The most of that which a file may be, since it takes several times its size to read.
const FILES_SHARE: f64 = 0.3;

#[wasm_bindgen]
extern "C" {
    type Blob;
    #[wasm_bindgen(constructor)]
    fn new(parts: &Array) -> Blob;
    #[wasm_bindgen(method, getter)]
    fn size(this: &Blob) -> f64;
    #[wasm_bindgen(method, js_name = arrayBuffer)]
    fn array_buffer(this: &Blob) -> Promise;
}

/// The bytes that this tab can count on.
pub fn memory() -> u64 {
    let navigator = scope().navigator();
    let agent = navigator.user_agent().unwrap_or_default();
    let is_mobile = ["Mobi", "Android", "iPad"]
        .into_iter()
        .any(|mark| agent.contains(mark));
    // Only some browsers say.
    let gigabytes = js_sys::Reflect::get(&navigator, &"deviceMemory".into()).ok();
    let is_small = gigabytes
        .and_then(|value| value.as_f64())
        .is_some_and(|size| size <= 2.0);
    if is_mobile || is_small {
        PHONES_MEMORY
    } else {
        COMPUTERS_MEMORY
    }
}

pub async fn read(file: &File) -> Result<Vec<u8>> {
    let blob: &Blob = file.blob.unchecked_ref();
    let reject = |problem: String| Error::file(&file.name, problem);
    let largest = FILES_SHARE * memory() as f64;
    if blob.size() > largest {
        return Err(reject(format!(
            "is over {:.0} MB, which is too large for a page on this device",
            largest / 1e6
        )));
    }
    let buffer = JsFuture::from(blob.array_buffer())
        .await
        .map_err(|_| reject("could not be read; choose it again".into()))?;
    Ok(Uint8Array::new(&buffer).to_vec())
}

pub fn file(name: &str, bytes: &[u8]) -> File {
    let blob = Blob::new(&Array::of1(&Uint8Array::from(bytes)));
    File {
        name: name.to_owned(),
        blob: blob.into(),
    }
}

pub fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

pub fn post(response: Response) {
    let message = serde_wasm_bindgen::to_value(&response).expect("responses are plain data");
    scope()
        .post_message(&message)
        .expect("plain data can be posted");
}

/// Milliseconds since 1970.
pub fn now() -> f64 {
    js_sys::Date::now()
}
