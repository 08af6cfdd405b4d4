//! Driving the session as the page drives it, without a browser.

use cinecoder::{Dataset, Result};
use cinecoder_protocol::{DataFiles, Request, Response};
use cinecoder_worker::Session;
use cinecoder_worker::native::{file, take_posted};

/// Sends a request, lets the worker run until it is idle, and gives all that it posted.
pub fn ask(session: &mut Session, request: Request) -> Result<Vec<Response>> {
    pollster::block_on(session.handle(request))?;
    while session.wait().is_some() {
        pollster::block_on(session.work())?;
    }
    Ok(take_posted())
}

/// The request that starts a session on the bundled data.
pub fn start() -> Request {
    let bundle = file("MovieLens", &Dataset::bundled().to_bundle());
    Request::Start {
        device: "cpu".into(),
        data: Some(DataFiles::from_ratings(bundle)),
        own: false,
        settings: Vec::new(),
    }
}

/// A first visit, once all its training is over.
pub fn started() -> (Session, Vec<Response>) {
    let mut session = Session::default();
    let posted = ask(&mut session, start()).unwrap();
    (session, posted)
}
