//! A server process, and an HTTP client with control over each connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::cli::TestDirectory;

/// A wait that is longer than this counts as a hang.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct ServerProcess {
    pub child: Child,
    address: String,
    /// Its standard error, since it began to listen.
    log: Arc<Mutex<String>>,
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[track_caller]
pub fn wait_until(description: &str, is_done: impl Fn() -> bool) {
    for _ in 0..HANG_TIMEOUT.as_millis() / POLL_INTERVAL.as_millis() {
        if is_done() {
            return;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    panic!("timed out waiting for {description}");
}

impl ServerProcess {
    /// Serves the file `model` of `directory`.
    pub fn start(directory: &TestDirectory, flags: &str) -> Self {
        Self::spawn(
            directory.create_command(&format!("serve model --port 0 {flags}")),
            "",
            "",
        )
    }

    /// Runs `command`, and waits until it listens. An empty `token` or `user_secret` is none.
    pub fn spawn(mut command: Command, token: &str, user_secret: &str) -> Self {
        command
            .env("CINECODER_TOKEN", token)
            .env("CINECODER_USER_SECRET", user_secret);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let mut startup_log = String::new();
        let address = lines.find_map(|line| {
            startup_log += &line;
            line.strip_prefix("Listening on http://").map(String::from)
        });
        let log = Arc::<Mutex<String>>::default();
        let shared_log = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| *shared_log.lock().unwrap() += &(line + "\n"))
        });
        Self {
            child,
            address: address.unwrap_or_else(|| panic!("the server exited: {startup_log}")),
            log,
        }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(HANG_TIMEOUT)).unwrap();
        stream
    }

    /// Sends the head of a request. `line` is its method and path.
    pub fn send_head(&self, line: &str, headers: &[&str], body_length: usize) -> TcpStream {
        let mut head =
            format!("{line} HTTP/1.1\r\nConnection: close\r\nContent-Length: {body_length}\r\n");
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        head.extend(headers.iter().flat_map(|header| [header, "\r\n"]));
        let mut stream = self.connect();
        stream.write_all((head + "\r\n").as_bytes()).unwrap();
        stream
    }

    /// Sends the head of a `/recommend` request, and returns once the server is waiting for its body.
    pub fn begin_recommend(&self, body: &str) -> TcpStream {
        const CONTINUE: &[u8; 25] = b"HTTP/1.1 100 Continue\r\n\r\n";
        let mut stream = self.send_head("POST /recommend", &["Expect: 100-continue"], body.len());
        let mut interim_response = [0; CONTINUE.len()];
        stream.read_exact(&mut interim_response).unwrap();
        assert_eq!(&interim_response, CONTINUE);
        stream
    }

    pub fn send_request(&self, line: &str, headers: &[&str], body: &str) -> Response {
        finish_request(self.send_head(line, headers, body.len()), body)
    }

    /// The body of a successful GET request.
    #[track_caller]
    pub fn get_path(&self, path: &str) -> Value {
        self.send_request(&format!("GET {path}"), &[], "")
            .expect_success()
    }

    /// The body of a successful `/recommend` request.
    #[track_caller]
    pub fn post_recommend(&self, request: &Value) -> Value {
        self.send_request("POST /recommend", &[], &request.to_string())
            .expect_success()
    }

    #[track_caller]
    pub fn recommend_ids(&self, request: &Value) -> Vec<String> {
        list_ids(&self.post_recommend(request))
    }

    /// The value of one series of `/metrics`, named without the prefix.
    #[track_caller]
    pub fn read_metric(&self, series: &str) -> u64 {
        let text = self.get_path("/metrics");
        let prefix = format!("cinecoder_{series} ");
        let value = text
            .as_str()
            .unwrap()
            .lines()
            .find_map(|line| line.strip_prefix(&prefix));
        value
            .unwrap_or_else(|| panic!("no series {series} in {text}"))
            .parse()
            .unwrap()
    }

    #[track_caller]
    pub fn wait_for_health(&self, field: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        wait_until(&format!("{field} = {expected}"), || {
            self.get_path("/health")[field] == expected
        });
    }

    #[track_caller]
    pub fn wait_for_log(&self, fragment: &str) {
        wait_until(fragment, || self.log.lock().unwrap().contains(fragment));
    }

    #[cfg(unix)]
    pub fn send_signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    head: String,
    /// JSON, or else a string.
    pub body: Value,
}

impl Response {
    /// `name` is in lower case.
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn expect_success(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }
}

/// Sends the body, and reads the response.
pub fn finish_request(mut stream: TcpStream, body: &str) -> Response {
    // A server that rejects a request need not read all of it.
    drop(stream.write_all(body.as_bytes()));
    let mut text = String::new();
    drop(stream.read_to_string(&mut text));
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Response {
        status: head[9..12].parse().unwrap(),
        head: head.to_owned(),
        body: body.parse().unwrap_or_else(|_| body.into()),
    }
}

pub fn list_ids(answer: &Value) -> Vec<String> {
    let entries = answer["items"].as_array().unwrap().iter();
    entries
        .map(|entry| entry["item"].as_str().unwrap().to_owned())
        .collect()
}
