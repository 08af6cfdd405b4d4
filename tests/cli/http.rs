//! A server on a free loopback port, for tests that compare it with other interfaces.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

pub struct LocalServer {
    child: Child,
    url: String,
    agent: ureq::Agent,
}

impl LocalServer {
    /// Runs `command`, which must be `serve`, and waits until it listens.
    pub fn start(mut command: Command) -> Self {
        command
            .args(["--host", "127.0.0.1", "--port", "0"])
            .env_remove("CINECODER_TOKEN");
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let mut log = Vec::new();
        let url = lines.find_map(|line| {
            log.push(line.clone());
            line.strip_prefix("Listening on ").map(String::from)
        });
        std::thread::spawn(|| lines.for_each(drop));
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false);
        let url = url.unwrap_or_else(|| panic!("the server exited: {log:?}"));
        Self {
            child,
            url,
            agent: config.build().into(),
        }
    }

    /// Sends a POST request with `body`, or else a GET request, and asserts that it succeeds.
    #[track_caller]
    pub fn send_request(&self, path: &str, body: Option<&str>) -> Value {
        let url = format!("{}{path}", self.url);
        let response = match body {
            Some(body) => self.agent.post(url).send(body),
            None => self.agent.get(url).call(),
        };
        let mut response = response.unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert_eq!(response.status(), 200, "{path} {body:?}: {text}");
        text.parse().unwrap_or_else(|_| text.into())
    }
}

impl Drop for LocalServer {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
