//! What stands in for the browser when the session is tested.

use std::cell::RefCell;
use std::time::UNIX_EPOCH;

use cinecoder::Result;
use cinecoder_protocol::{File, Response};

thread_local! {
    static POSTED: RefCell<Vec<Response>> = RefCell::default();
}

pub(crate) fn post(response: Response) {
    POSTED.with_borrow_mut(|posted| posted.push(response));
}

/// What has been posted on this thread since the last call.
pub fn take_posted() -> Vec<Response> {
    POSTED.take()
}

pub(crate) fn now() -> f64 {
    1e3 * UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub(crate) fn memory() -> u64 {
    2_000_000_000
}

pub(crate) async fn read(file: &File) -> Result<Vec<u8>> {
    Ok(file.blob.clone())
}

pub fn file(name: &str, bytes: &[u8]) -> File {
    File {
        name: name.to_owned(),
        blob: bytes.to_vec(),
    }
}
