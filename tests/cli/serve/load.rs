//! Idle connections, overload, expensive requests and shutdown.

use std::io::{Read, Write};

use serde_json::json;

use super::process::{ServerProcess, finish_request};
use super::shop::{ITEM_COUNT, create_shop};

const PLAIN_BODY: &str = r#"{"history": ["s1"]}"#;

/// Starts a server under `ulimit` with these arguments.
#[cfg(unix)]
fn start_with_ulimit(directory: &crate::cli::TestDirectory, arguments: &str) -> ServerProcess {
    let mut command = std::process::Command::new("sh");
    let script = format!(r#"ulimit {arguments} && exec "$0" serve model --port 0"#);
    command
        .args(["-c", &script, env!("CARGO_BIN_EXE_cinecoder")])
        .current_dir(directory.resolve_path(""));
    ServerProcess::spawn(command, "", "")
}

#[test]
fn stalled_connections_time_out() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "");
    let without_body = server.begin_recommend(PLAIN_BODY);
    let streams = [
        "",
        "GET /health HTTP/1.1\r\nHo",
        "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ]
    .map(|sent| {
        let mut stream = server.connect();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    });
    let were_answered = streams.map(|mut stream| {
        let mut received = String::new();
        stream
            .read_to_string(&mut received)
            .expect("the server closes the connection");
        received.starts_with("HTTP/1.1 200")
    });
    assert_eq!(were_answered, [false, false, true]);
    assert_eq!(finish_request(without_body, "").status, 503);
}

#[test]
#[cfg(unix)]
fn the_descriptor_limit_is_raised() {
    let directory = create_shop();
    let server = start_with_ulimit(&directory, "-Sn 100");
    let idle: Vec<_> = (0..150).map(|_| server.connect()).collect();
    assert!(server.read_metric("connections") >= idle.len() as u64);
}

#[test]
#[cfg(unix)]
fn at_the_connection_limit_idle_connections_are_evicted() {
    let directory = create_shop();
    let server = start_with_ulimit(&directory, "-n 100");
    let in_flight = server.begin_recommend(PLAIN_BODY);
    let _idle: Vec<_> = (0..150).map(|_| server.connect()).collect();
    assert_eq!(server.get_path("/health")["status"], "ok");
    assert!(server.read_metric("connections") <= 100 - 64);
    // Had the idle connections only timed out, this older request would have timed out too.
    assert_eq!(finish_request(in_flight, PLAIN_BODY).status, 200);
}

#[test]
fn overload_gives_503_and_spares_health_and_metrics() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "");
    let in_flight: Vec<_> = (0..256)
        .map(|_| server.begin_recommend(PLAIN_BODY))
        .collect();
    let response = server.send_request("GET /similar/s1", &[], "");
    assert_eq!(
        (response.status, response.get_header("retry-after")),
        (503, Some("1"))
    );
    assert_eq!(server.get_path("/health")["status"], "ok");
    assert_eq!(
        server.read_metric(r#"requests_total{route="/similar/{*id}",status="503"}"#),
        1
    );
    for stream in in_flight {
        finish_request(stream, PLAIN_BODY).expect_success();
    }
    assert_eq!(server.send_request("GET /similar/s1", &[], "").status, 200);
}

#[test]
fn other_requests_overtake_a_queue_of_expensive_ones() {
    const EXPENSIVE_COUNT: u64 = 40;
    let directory = create_shop();
    let mut command = directory.create_command("serve model --port 0");
    command.env("RAYON_NUM_THREADS", "2");
    let server = ServerProcess::spawn(command, "", "");
    let history: Vec<_> = (0..10_000)
        .map(|index| format!("s{}", index % ITEM_COUNT))
        .collect();
    let body =
        json!({"history": history, "k": ITEM_COUNT, "keep_seen": true, "why": true}).to_string();
    let mut streams: Vec<_> = (0..EXPENSIVE_COUNT)
        .map(|_| server.begin_recommend(&body))
        .collect();
    for stream in &mut streams {
        stream.write_all(body.as_bytes()).unwrap();
    }
    // Once one is answered, the others are in the queue.
    finish_request(streams.remove(0), "").expect_success();
    server.get_path("/similar/s1");
    server.post_recommend(&json!({"history": ["s1"], "candidates": ["s2"], "why": true}));
    server.post_recommend(&json!({"history": ["s1"]}));
    let answered_count = server.read_metric(r#"request_seconds_count{route="/recommend"}"#) - 2;
    assert!(
        answered_count < EXPENSIVE_COUNT,
        "the other requests waited for all expensive ones"
    );
}

#[test]
#[cfg(unix)]
fn sigterm_finishes_the_requests_in_flight() {
    let directory = create_shop();
    let mut server = ServerProcess::start(&directory, "");
    let mut idle = server.connect();
    let in_flight = server.begin_recommend(PLAIN_BODY);
    server.send_signal("TERM");
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    assert_eq!(finish_request(in_flight, PLAIN_BODY).status, 200);
    assert!(server.child.wait().unwrap().success());
}
