//! Runs that are interrupted, killed or out of disk.
#![cfg(unix)]

use std::fs::Permissions;
use std::io::Cursor;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use cinecoder::{Checkpoint, Model};

use super::TestDirectory;
use crate::library::read_weights;

const RUN: &str = "train --device cpu --threads 2 --hidden 32 --epochs 60 --checkpoint-every 0";

/// Starts a run, and waits for a checkpoint of its own.
fn start_training(directory: &TestDirectory, flags: &str) -> Child {
    let saved = || std::fs::read(directory.resolve_path("model.checkpoint")).ok();
    let before = saved();
    let mut child = directory
        .create_command(&format!("{RUN} --out model {flags}"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while saved().is_none() || saved() == before {
        assert!(
            child.try_wait().unwrap().is_none(),
            "the run ended before it could be stopped"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

fn assert_resume_matches_uninterrupted_run(directory: &TestDirectory) {
    let plain = RUN.replace("--checkpoint-every 0", "");
    directory.run(&format!("{plain} --out model --resume"));
    directory.run(&format!("{plain} --out uninterrupted"));
    let [resumed, uninterrupted] =
        ["model", "uninterrupted"].map(|name| Model::load(directory.resolve_path(name)).unwrap());
    assert!(
        read_weights(resumed) == read_weights(uninterrupted)
            && !directory.resolve_path("model.checkpoint").exists()
    );
}

#[test]
fn ctrl_c_saves_and_resuming_gives_the_same_weights() {
    let directory = TestDirectory::new();
    let child = start_training(&directory, "");
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(130)
            && String::from_utf8_lossy(&output.stderr).contains("--resume")
    );
    assert!(!directory.resolve_path("model").exists());

    directory.assert_fails(
        &format!("{RUN} --out model --resume --rate 0.5"),
        "--rate: the checkpoint was made with 0.01",
    );
    directory.assert_fails(
        &format!("{RUN} --out model --resume --like-from 3"),
        "other training data",
    );
    assert!(
        directory
            .run("recommend model.checkpoint --like 1")
            .contains("id ")
    );
    assert_resume_matches_uninterrupted_run(&directory);
}

#[test]
fn twenty_kills_leave_only_files_that_open() {
    let directory = TestDirectory::new();
    let mut rng = fastrand::Rng::with_seed(1);
    directory.run("train clean.csv --out model");
    let previous = directory.read("model");
    for _ in 0..20 {
        let mut child = start_training(&directory, "--resume");
        std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        Checkpoint::read(
            "checkpoint",
            Cursor::new(&directory.read("model.checkpoint")),
        )
        .unwrap();
        assert!(directory.read("model") == previous);
    }
    assert_resume_matches_uninterrupted_run(&directory);
}

#[test]
fn a_run_without_resume_keeps_an_earlier_checkpoint() {
    let directory = TestDirectory::new();
    directory.write("model.checkpoint", "hours of work");
    directory.run("train clean.csv --out model");
    assert_eq!(directory.read("model.checkpoint.1"), b"hours of work");
}

#[test]
fn a_full_disk_leaves_the_earlier_model() {
    let directory = TestDirectory::new();
    directory.run("train clean.csv --out model");
    // A limit on the size of files makes a write fail halfway, as a full disk does.
    let script = format!(
        "trap '' XFSZ; ulimit -f 100; exec '{}' train --epochs 1 --out model",
        env!("CARGO_BIN_EXE_cinecoder")
    );
    let previous = directory.read("model");
    let output = Command::new("sh")
        .args(["-c", &script])
        .current_dir(directory.resolve_path(""))
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("model: ")
    );
    assert!(directory.read("model") == previous);
}

#[test]
fn a_second_run_with_the_same_output_is_rejected_and_modifies_nothing() {
    let directory = TestDirectory::new();
    let mut child = start_training(&directory, "--epochs 6000");
    directory.assert_fails("train clean.csv --out model", "another run");
    assert!(directory.resolve_path("model.checkpoint").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    // The next run takes over whatever the killed one was writing.
    directory.run("train clean.csv --out model");
    let names = directory
        .resolve_path("")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(
        names
            .filter(|name| name.starts_with('.') || name.ends_with(".partial"))
            .count(),
        0
    );
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let directory = TestDirectory::new();
    let script = format!(
        "trap '' HUP; \"$CLI\" {RUN} --out model & \
         while [ ! -e model.checkpoint ] && [ ! -e model ]; do sleep 0.01; done; kill -HUP $!; wait $!"
    );
    assert!(
        directory.run_script(&script).status.success() && directory.resolve_path("model").exists()
    );
}

#[test]
fn a_checkpoint_has_the_permissions_of_its_model() {
    let directory = TestDirectory::new();
    directory.run("train clean.csv --out model");
    std::fs::set_permissions(
        directory.resolve_path("model"),
        Permissions::from_mode(0o600),
    )
    .unwrap();
    let get_mode = |name| {
        directory
            .resolve_path(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    let mut child = start_training(&directory, "--epochs 6000");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(get_mode("model.checkpoint"), 0o600);
    directory.run("train clean.csv --out model");
    assert_eq!(get_mode("model"), 0o600);
}

#[test]
fn a_model_that_cannot_be_written_does_not_cost_the_checkpoint() {
    let directory = TestDirectory::new();
    let mut child = start_training(&directory, "");
    child.kill().unwrap();
    child.wait().unwrap();
    let checkpoint = directory.read("model.checkpoint");
    let command = RUN.replace("--checkpoint-every 0", "");
    let output = directory.run_script(&format!(
        "trap '' XFSZ; ulimit -f 100; exec \"$CLI\" {command} --out model --resume"
    ));
    assert_eq!(output.status.code(), Some(1));
    assert!(
        directory.read("model.checkpoint") == checkpoint
            && !directory.resolve_path("model").exists()
    );
}
