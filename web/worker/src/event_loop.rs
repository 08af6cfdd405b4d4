//! The worker's event loop in a browser.

use cinecoder::DiagnosticKind;
use cinecoder_protocol::{Activity, Request, Response, format_diagnostic};
use js_sys::Function;
use wasm_bindgen::prelude::*;
use web_sys::{MessageChannel, MessageEvent};

use crate::Session;
use crate::browser::{post, scope};

/// See `web/build.rs`.
fn run_constructors() {
    let constructors = js_sys::Reflect::get(&wasm_bindgen::exports(), &"__wasm_call_ctors".into());
    let constructors: Function = constructors.expect("they are exported").unchecked_into();
    constructors
        .call0(&JsValue::NULL)
        .expect("they do not throw");
}

/// What the event loop handles.
enum Task {
    Request(Box<Request>),
    Work,
}

/// Sends a [`Task::Work`] after a delay.
struct Timer {
    callback: Function,
    /// Unlike a timer, a message to oneself has no least delay and is not slowed in a hidden tab.
    channel: MessageChannel,
    timeout_handle: Option<i32>,
    /// Whether such a message is on its way.
    is_pending: bool,
}

impl Timer {
    fn new(tasks: async_channel::Sender<Task>) -> Self {
        let callback = Closure::<dyn Fn()>::new(move || drop(tasks.try_send(Task::Work)));
        let callback: Function = callback.into_js_value().unchecked_into();
        let channel = MessageChannel::new().expect("workers have message channels");
        channel.port1().set_onmessage(Some(&callback));
        Self {
            callback,
            channel,
            timeout_handle: None,
            is_pending: false,
        }
    }

    fn set(&mut self, milliseconds: Option<i32>) {
        if let Some(handle) = self.timeout_handle.take() {
            scope().clear_timeout_with_handle(handle);
        }
        match milliseconds.filter(|_| !self.is_pending) {
            Some(..=0) => {
                self.is_pending = self.channel.port2().post_message(&JsValue::NULL).is_ok()
            }
            Some(wait) => {
                self.timeout_handle = scope()
                    .set_timeout_with_callback_and_timeout_and_arguments_0(&self.callback, wait)
                    .ok()
            }
            None => {}
        }
    }
}

/// Answers the page, and trains in between, for as long as the worker lives.
pub fn listen() {
    run_constructors();
    std::panic::set_hook(Box::new(|panic| post(Response::Crashed(panic.to_string()))));
    let (send, tasks) = async_channel::unbounded();
    let mut timer = Timer::new(send.clone());
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
        let request =
            serde_wasm_bindgen::from_value(event.data()).expect("the page is of this version");
        drop(send.try_send(Task::Request(request)));
    });
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    post(Response::Ready {
        version: env!("CINECODER_SOURCES").into(),
    });

    wasm_bindgen_futures::spawn_local(async move {
        let mut session = Session::default();
        let mut reported = Activity::default();
        let mut report = |activity: Activity| {
            if activity != reported {
                reported = activity.clone();
                post(Response::Activity(activity));
            }
        };
        while let Ok(task) = tasks.recv().await {
            let outcome = match task {
                Task::Request(request) => {
                    if matches!(*request, Request::Open(..) | Request::OpenData(_)) {
                        report(Activity::Reading);
                    }
                    session.handle(*request).await
                }
                Task::Work => {
                    timer.is_pending = false;
                    session.work().await
                }
            };
            match outcome {
                Ok(()) => {}
                Err(error) if error.kind() == DiagnosticKind::Device => {
                    return post(Response::Crashed(format_diagnostic(&error)));
                }
                Err(error) => post(Response::Notice(format_diagnostic(&error))),
            }
            report(session.activity());
            timer.set(session.wait());
        }
    });
}
