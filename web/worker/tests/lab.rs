//! The Lab's side of the session, without a browser.
#![cfg(not(target_family = "wasm"))]

mod common;

use cinecoder::Model;
use cinecoder::config::overrides;
use cinecoder_protocol::{Progress, RateChange, Request, Response, Slot};
use cinecoder_worker::Session;
use cinecoder_worker::native::take_posted;
use common::{ask, start, started};

fn reset(settings: &str, play: bool) -> Request {
    Request::Reset {
        settings: overrides(settings),
        play,
    }
}

fn last_progress(posted: Vec<Response>) -> Progress {
    let progress = |response| match response {
        Response::Progress(progress) => Some(progress),
        _ => None,
    };
    posted.into_iter().rev().find_map(progress).unwrap()
}

#[test]
fn a_run_too_large_for_a_tab_is_refused_and_leaves_the_last_as_it_was() {
    let (mut session, _) = started();
    let before = last_progress(ask(&mut session, reset("epochs=1", true)).unwrap());

    let posted = ask(&mut session, reset("hidden=4096", true)).unwrap();
    let [Response::Refused { settings, reason }] = &posted[..] else {
        panic!("{posted:?}")
    };
    assert_eq!(*settings, overrides("hidden=4096"));
    assert!(reason.contains("GB"), "{reason}");

    let after = last_progress(ask(&mut session, Request::Play(false)).unwrap());
    assert_eq!(after.setup.settings, overrides("epochs=1"));
    assert_eq!(after.report, before.report);
}

#[test]
fn a_recipe_with_ease_is_rejected_and_the_default_trains_instead() {
    for preset in ["preset=best", "preset=ease"] {
        let mut request = start();
        if let Request::Start { settings, .. } = &mut request {
            *settings = overrides(preset);
        }
        let mut session = Session::default();
        pollster::block_on(session.handle(request)).unwrap();
        let posted = take_posted();
        let is_rejection = |it: &Response| matches!(it, Response::Refused { reason, .. } if reason.contains("EASE"));
        assert!(posted.iter().any(is_rejection));
        let progress = last_progress(posted);
        assert!(progress.serving && progress.setup.settings.is_empty());
    }
}

#[test]
fn serving_a_model_that_is_worse_than_the_baseline_warns() {
    let (mut session, _) = started();
    for (settings, is_worse) in [("", false), ("preset=paper epochs=1 rate=0.000001", true)] {
        ask(&mut session, reset(settings, true)).unwrap();
        let posted = ask(&mut session, Request::Serve).unwrap();
        let Some(Response::News(text)) = posted.last() else {
            panic!("{posted:?}")
        };
        assert_eq!(text.contains("worse than the baseline"), is_worse, "{text}");
    }
}

#[test]
fn a_run_records_each_rate_that_it_has_used() {
    let (mut session, _) = started();
    ask(&mut session, reset("rate=0.01 epochs=2", false)).unwrap();
    ask(&mut session, Request::Step).unwrap();
    ask(&mut session, Request::Rate(0.1)).unwrap();
    let run = last_progress(ask(&mut session, Request::Rate(0.03)).unwrap());
    assert_eq!(run.setup.settings, overrides("rate=0.01 epochs=2"));
    assert_eq!(
        run.setup.rate_changes,
        [RateChange {
            step: 1,
            rate: 0.03
        }]
    );
    assert_eq!(run.setup.latest(), overrides("epochs=2 rate=0.03"));
}

#[test]
fn discover_gets_a_trained_model_though_the_labs_run_is_held_up() {
    for hindrance in [Request::Play(false), Request::Step, Request::Rate(0.1)] {
        let mut session = Session::default();
        pollster::block_on(session.handle(start())).unwrap();
        let posted = ask(&mut session, hindrance).unwrap();
        let kept = posted.iter().find_map(|response| match response {
            Response::Keep {
                slot: Slot::Served,
                file,
                ..
            } => Some(Model::from_bytes("kept", &file.blob).unwrap()),
            _ => None,
        });
        let kept = kept.expect("Discover's run has ended");
        assert_eq!(kept.report.users, 671);
        assert_eq!(kept.config().get("rate").unwrap(), "0.01");
    }
}
