//! The built command, run as a user would run it.

mod bulk;
mod checkpoints;
mod commands;
mod compact;
mod contract;
mod docs;
mod download;
mod files;
mod filters;
mod formats;
mod histories;
mod http;
mod item_tables;
mod logs;
mod meaning;
mod results;
mod serve;
mod times;
mod updates;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

use crate::library::get_input_path;

/// A temporary working directory with a copy of the input files.
struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        let files = ["", "meaning", "person", "schema"]
            .into_iter()
            .flat_map(|name| get_input_path(name).read_dir().unwrap());
        for file in files
            .map(Result::unwrap)
            .filter(|file| file.path().is_file())
        {
            std::fs::copy(file.path(), directory.0.path().join(file.file_name())).unwrap();
        }
        directory
    }

    /// An underscore within an argument that starts with a capital stands for a space.
    fn create_command(&self, line: &str) -> Command {
        let argument = |word: &str| {
            if word.starts_with(char::is_uppercase) {
                word.replace('_', " ")
            } else {
                word.to_owned()
            }
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_cinecoder"));
        command
            .env("XDG_CACHE_HOME", self.resolve_path("cache"))
            .env("NO_PROXY", "127.0.0.1");
        command
            .current_dir(self.0.path())
            .args(line.split_whitespace().map(argument));
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.create_command(line).output().unwrap();
        assert!(
            status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }

    /// Runs a script in which `$CLI` is the command.
    #[cfg(unix)]
    fn run_script(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell
            .env("CLI", env!("CARGO_BIN_EXE_cinecoder"))
            .current_dir(self.0.path());
        shell.args(["-c", script]).output().unwrap()
    }

    /// What a command that succeeds prints on standard error.
    #[track_caller]
    fn capture_stderr(&self, line: &str) -> String {
        let output = self.create_command(line).output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{line}: {notes}");
        notes
    }

    /// The rows that a command writes.
    #[track_caller]
    fn list_records(&self, line: &str) -> Vec<Value> {
        let text = self.run(&format!("{line} --format jsonl"));
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// The items that a command lists.
    #[track_caller]
    fn list_items(&self, line: &str) -> Vec<String> {
        self.list_records(line)
            .iter()
            .map(|row| row["item"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The items that a command lists for each user.
    #[track_caller]
    fn list_items_by_user(&self, line: &str) -> BTreeMap<String, Vec<String>> {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        for row in self.list_records(line) {
            let [user, item] = ["user", "item"].map(|key| row[key].as_str().unwrap().to_owned());
            lists.entry(user).or_default().push(item);
        }
        lists
    }

    /// The numbers of users, items, interactions and positives that `inspect` reports.
    #[track_caller]
    fn inspect_counts(&self, arguments: &str) -> [u64; 4] {
        let report = self.run_json(&format!("inspect {arguments}"));
        ["users", "items", "interactions", "positives"].map(|key| report[key].as_u64().unwrap())
    }

    /// The `warning:` lines of a command that succeeds.
    #[track_caller]
    fn list_warnings(&self, line: &str) -> Vec<String> {
        let stderr = self.capture_stderr(line);
        let warnings = stderr.lines().filter(|it| it.starts_with("warning:"));
        warnings.map(String::from).collect()
    }

    /// Asserts that a command succeeds with a warning that contains all of `fragments`.
    #[track_caller]
    fn assert_warns(&self, line: &str, fragments: &[&str]) {
        let warnings = self.list_warnings(line);
        let is_expected = |warning: &String| fragments.iter().all(|it| warning.contains(it));
        assert!(
            warnings.iter().any(is_expected),
            "{line}: expected {fragments:?} in {warnings:?}"
        );
    }

    #[track_caller]
    fn assert_no_warning(&self, line: &str) {
        assert_eq!(self.list_warnings(line), [""; 0], "{line}");
    }

    #[track_caller]
    fn run_json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).parse().unwrap()
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, expected: &str) {
        let output = self.create_command(line).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2))
                && stderr.contains(expected)
                && output.stdout.is_empty(),
            "{line}: {stderr}"
        );
    }

    fn resolve_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.resolve_path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.resolve_path(name)).unwrap()
    }

    fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn write_lines(&self, name: &str, header: &str, rows: impl IntoIterator<Item = String>) {
        let lines = [header.to_owned()].into_iter().chain(rows);
        self.write(name, lines.map(|line| line + "\n").collect::<String>());
    }

    /// A CSV file without quotes, less its header.
    fn read_rows(&self, name: &str) -> Vec<Vec<String>> {
        self.read_text(name)
            .lines()
            .skip(1)
            .map(|line| line.split(',').map(String::from).collect())
            .collect()
    }
}
