//! Trained models, in IndexedDB. Each is a model file, with a version of its own inside.
//!
//! A file is stored as bytes, since Safari's private windows refuse blobs.

use cinecoder_protocol::{File, Slot};
use gloo::utils::window;
use js_sys::{Array, Promise};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, IdbDatabase, IdbObjectStore, IdbRequest, IdbTransactionMode};

const DATABASE: &str = "cinecoder";
const VERSION: u32 = 1;
const STORE: &str = "models";

#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub file: File,
    /// Names the site's data, if the model was trained on that by default. Other data outdates it.
    pub site: Option<String>,
}

async fn answer(request: &IdbRequest) -> Result<JsValue, JsValue> {
    JsFuture::from(Promise::new(&mut |resolve, reject| {
        request.set_onsuccess(Some(&resolve));
        request.set_onerror(Some(&reject));
    }))
    .await?;
    request.result()
}

/// Does one thing with the store, and waits until that is on disk.
async fn transact(
    mode: IdbTransactionMode,
    act: impl FnOnce(IdbObjectStore) -> Result<IdbRequest, JsValue>,
) -> Result<JsValue, JsValue> {
    let factory = window().indexed_db()?.ok_or(JsValue::NULL)?;
    let opening = factory.open_with_u32(DATABASE, VERSION)?;
    let opened = opening.clone();
    let create = Closure::once_into_js(move || {
        opened
            .result()?
            .unchecked_into::<IdbDatabase>()
            .create_object_store(STORE)
    });
    opening.set_onupgradeneeded(Some(create.unchecked_ref()));
    let database: IdbDatabase = answer(&opening).await?.unchecked_into();
    let transaction = database.transaction_with_str_and_mode(STORE, mode)?;
    let request = act(transaction.object_store(STORE)?)?;
    // A full disk shows only when the transaction ends.
    let ended = JsFuture::from(Promise::new(&mut |resolve, reject| {
        transaction.set_oncomplete(Some(&resolve));
        transaction.set_onabort(Some(&reject));
    }));
    database.close();
    ended.await?;
    request.result()
}

fn name(slot: Slot) -> JsValue {
    match slot {
        Slot::Served => JsValue::from("served"),
        Slot::Stars => JsValue::from("stars"),
    }
}

pub async fn get(slot: Slot) -> Option<Kept> {
    let reading = transact(IdbTransactionMode::Readonly, |store| store.get(&name(slot)));
    let value = reading.await.ok()?;
    let mut kept: Kept = serde_wasm_bindgen::from_value(value).ok()?;
    // Earlier versions stored a blob, which can be the one part of a new blob just as bytes can.
    let parts = Array::of1(&kept.file.blob);
    kept.file.blob = Blob::new_with_buffer_source_sequence(&parts).ok()?.into();
    Some(kept)
}

pub async fn put(slot: Slot, mut kept: Kept) -> Result<(), JsValue> {
    let reading = kept.file.blob.unchecked_ref::<Blob>().array_buffer();
    kept.file.blob = JsFuture::from(reading).await?;
    let value = serde_wasm_bindgen::to_value(&kept)?;
    transact(IdbTransactionMode::Readwrite, |store| {
        store.put_with_key(&value, &name(slot))
    })
    .await?;
    Ok(())
}

pub async fn remove(slot: Slot) -> Result<(), JsValue> {
    transact(IdbTransactionMode::Readwrite, |store| {
        store.delete(&name(slot))
    })
    .await?;
    Ok(())
}

pub async fn forget() -> Result<(), JsValue> {
    transact(IdbTransactionMode::Readwrite, |store| store.clear()).await?;
    Ok(())
}
