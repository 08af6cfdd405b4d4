//! No command corrupts a file, a log or a terminal.
#![cfg(unix)]

use super::TestDirectory;

#[test]
fn standard_output_is_appended_to_and_holds_the_file_alone() {
    let directory = TestDirectory::new();
    directory.write("log", "yesterday\n");
    assert!(
        directory
            .run_script("\"$CLI\" subsample clean.csv --out /dev/stdout >> log")
            .status
            .success()
    );
    directory.run("subsample clean.csv --out copy.csv");
    assert_eq!(
        directory.read("log"),
        [&b"yesterday\n"[..], &directory.read("copy.csv")].concat()
    );
    assert!(
        directory
            .run_script("\"$CLI\" train clean.csv --out /dev/stdout > model")
            .status
            .success()
    );
    assert_eq!(directory.run_json("inspect model")["users"], 3);
}

#[test]
fn the_file_behind_standard_input_is_an_input() {
    let directory = TestDirectory::new();
    let before = directory.read("clean.csv");
    let output = directory.run_script("\"$CLI\" train - --out clean.csv < clean.csv");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("is an input")
            && directory.read("clean.csv") == before
    );
}

#[test]
fn two_kinds_of_split_are_not_mixed_in_one_directory() {
    let directory = TestDirectory::new();
    directory.run("split --out parts");
    let before = directory.read("parts/train.csv");
    directory.assert_fails(
        "split --before 2015-01-01 --out parts",
        "another kind of split",
    );
    assert!(directory.read("parts/train.csv") == before);
    assert!(
        directory
            .capture_stderr("split --before 2015-01-01 --out dated")
            .contains("Left out")
    );
}

/// `script` gives the command a terminal.
#[test]
#[cfg(target_os = "linux")]
fn escape_codes_reach_a_file_but_never_a_terminal() {
    let directory = TestDirectory::new();
    directory.write("odd.csv", "user,item\na,x\na,\u{1b}[2J\u{9b}\nb,x\n");
    directory.run("train odd.csv --out model");
    assert!(
        directory
            .run("recommend model --history odd.csv")
            .contains('\u{1b}')
    );
    for command in [
        "recommend model --history odd.csv",
        "subsample odd.csv --out /dev/stdout",
    ] {
        let shown = String::from_utf8(
            directory
                .run_script(&format!("script -qec '\"$CLI\" {command}' /dev/null"))
                .stdout,
        )
        .unwrap();
        assert!(
            shown.contains("[2J") && !shown.contains(['\u{1b}', '\u{9b}']),
            "{shown:?}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_whose_output_or_report_fails_replaces_no_file() {
    let directory = TestDirectory::new();
    directory.run("train clean.csv --out model --report report.html");
    let read_files = || ["model", "report.html"].map(|name| directory.read(name));
    let original = read_files();
    for flags in [
        "--report report.html > /dev/full",
        "--report report.html --json > /dev/full",
        "--report /dev/full",
    ] {
        let output = directory.run_script(&format!("\"$CLI\" train shop.csv --out model {flags}"));
        assert_eq!(output.status.code(), Some(1), "{flags}");
        assert!(read_files() == original, "{flags}");
    }
}

#[test]
fn a_model_with_corrupt_tensors_is_rejected() {
    let directory = TestDirectory::new();
    directory.run("train shop.csv --out model");
    let mut model = directory.read("model");
    // The tensors follow the header and its 8-byte length. The largest are matrices of weights.
    let header_length = u64::from_le_bytes(*model.first_chunk().unwrap()) as usize;
    let middle = (8 + header_length).midpoint(model.len());
    model[middle] ^= 1;
    directory.write("flipped", &model);
    model[middle..][..400].fill(0);
    directory.write("zeroed", &model);
    for name in ["flipped", "zeroed"] {
        directory.assert_fails(&format!("recommend {name} --like p1"), "checksum");
    }
}
