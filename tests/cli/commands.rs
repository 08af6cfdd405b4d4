//! Each command's main job, and its failures.

use std::process::Stdio;

use serde_json::Value;

use super::TestDirectory;

#[test]
fn the_bare_command_trains_and_recommends() {
    let text = TestDirectory::new().run("");
    assert!(
        ["NDCG@100", "popularity", "The Lion King (1994)"]
            .iter()
            .all(|word| text.contains(word)),
        "{text}"
    );
}

#[test]
fn evaluate_agrees_with_a_count_of_what_recommend_wrote() {
    let directory = TestDirectory::new();
    directory.run("split --out parts");
    let report = directory.run_json("train parts/train.csv --holdout 0 --out model");
    assert!(
        [
            "load_seconds",
            "train_seconds",
            "ms_per_step",
            "mean_columns"
        ]
        .iter()
        .all(|key| report[key].as_f64() > Some(0.0))
    );
    assert_eq!(
        (&report["device"], &report["validation"]),
        (&"cpu".into(), &Value::Null)
    );
    directory.run("recommend model --history parts/test_input.csv -k 20 --out top.csv");
    let top = directory.read_rows("top.csv");
    let targets = directory.read_rows("parts/test_target.csv");
    let recall = |own: &[Vec<String>]| {
        own.iter()
            .filter(|target| top.iter().any(|row| row[..2] == target[..2]))
            .count() as f64
            / own.len().min(20) as f64
    };
    let recalls: Vec<_> = targets.chunk_by(|a, b| a[0] == b[0]).map(recall).collect();
    let score = directory
        .run_json("evaluate model --history parts/test_input.csv --target parts/test_target.csv");
    assert!(
        (score["recall@20"].as_f64().unwrap() - recalls.iter().sum::<f64>() / recalls.len() as f64)
            .abs()
            < 1e-9
    );
    assert!(score["ndcg@100"].as_f64() > score["baseline"]["ndcg@100"].as_f64());
    assert_eq!(
        score,
        directory.run_json("evaluate model --history parts/test_input.csv --target parts/test_target.csv --threads 1")
    );
}

#[test]
fn evaluate_agrees_with_the_error_of_what_predict_wrote() {
    let directory = TestDirectory::new();
    directory.run("split --before 2015-01-01 --out parts");
    directory.run("train parts/train.csv --preset ratings --epochs 5 --out model");
    directory.run(
        "predict model --history parts/train.csv --pairs parts/test_target.csv --out predictions.csv",
    );
    let predictions = directory.read_rows("predictions.csv");
    let targets = directory.read_rows("parts/test_target.csv");
    assert!(
        predictions
            .iter()
            .map(|row| &row[..2])
            .eq(targets.iter().map(|row| &row[..2]))
    );
    let value = |row: &Vec<String>| row[2].parse::<f64>().unwrap();
    assert!(
        predictions
            .iter()
            .all(|row| (0.5..=5.0).contains(&value(row)))
    );
    let squares: f64 = predictions
        .iter()
        .zip(&targets)
        .map(|(prediction, target)| (value(prediction) - value(target)).powi(2))
        .sum();
    let score = directory
        .run_json("evaluate model --history parts/train.csv --target parts/test_target.csv");
    assert!(
        (score["rmse"].as_f64().unwrap() - (squares / targets.len() as f64).sqrt()).abs() < 1e-5
    );
}

#[test]
fn one_person_gets_a_list_with_reasons() {
    let directory = TestDirectory::new();
    directory.run("train --out model");
    assert!(
        directory
            .run("recommend model --like Toy_Story 588 --genre animation --why")
            .contains("because you liked")
    );
    assert!(
        directory
            .run("similar model The_Godfather")
            .contains("The Godfather: Part II (1974)")
    );
    let cartoons =
        |flags: &str| directory.list_items(&format!("recommend model --like 1 588 6377 {flags}"));
    assert_eq!(cartoons(""), cartoons("--shared-genres"));
    assert_ne!(cartoons(""), cartoons("--shared-genres=false"));
    let list = directory.run("recommend model --history letterboxd-ratings.csv -k 99999");
    assert!(list.contains("Fargo (1996)") && !list.contains("The Matrix (1999)"));
    directory.assert_fails("recommend model --like The_Matricks", "The Matrix (1999)");
    directory.assert_fails("recommend model --like 1 --genre Opera", "Western");
    directory.assert_fails(
        "predict model --history clean.csv --pairs clean.csv",
        "--preset ratings",
    );

    let mut closed = directory
        .create_command("recommend model --like 1 -k 9000")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(closed.stdout.take());
    let output = closed.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn ids_round_trip_and_titles_are_escaped() {
    let directory = TestDirectory::new();
    directory.write("titles.csv", "item,title\n007,=cmd()\n7,Seven\n");
    directory.write("who.csv", "user,item\n00,7\n00,nothing\n");
    directory.run("train clean.csv --items titles.csv --out model");
    directory.run("recommend model --history who.csv -k 50 --out top.csv");
    let mut rows: Vec<_> = directory
        .read_rows("top.csv")
        .iter()
        .map(|row| format!("{} {} {}", row[0], row[1], row[4]))
        .collect();
    rows.sort();
    assert_eq!(rows, ["00 007 '=cmd()", "00 x1 ", "00 x2 "]);
}

#[test]
fn failures_name_their_cause_and_modify_no_file() {
    let directory = TestDirectory::new();
    directory.run("train clean.csv --out model");
    let model = directory.read("model");
    let data = directory.read("clean.csv");
    directory.write("empty.csv", "");
    directory.write("short.csv", "user,rating\n1,5\n");
    directory.write("cut", &model[..model.len() / 2]);
    for (line, expected) in [
        ("train empty.csv --out model", "empty.csv: is empty"),
        ("train absent.csv --out model", "absent.csv"),
        ("train short.csv --out model", "no item column"),
        ("train bad-rating.csv --out model", "line 6"),
        (
            "train clean.csv --holdout 50 --out model",
            "cannot hold out 50",
        ),
        (
            "train --preset ratings-paper --rate 50 --out model",
            "diverged",
        ),
        ("train --out absent/model", "cannot be written"),
        ("train clean.csv --out clean.csv", "is an input"),
        ("subsample . --out clean.csv", "is an input"),
        ("train clean.csv --out new --report ./new", "the same file"),
        (
            "train clean.csv --before 2020-01-01 --out model",
            "needs dates",
        ),
        ("recommend cut --like 7", "not a whole cinecoder model"),
        ("inspect cut", "not a whole cinecoder model"),
        ("recommend model --like 8", "no item"),
        (
            "train clean.csv --keep-best --holdout 0 --out model",
            "--keep-best: would have no effect",
        ),
        (
            "train clean.csv --ridge 5 --out model",
            "--ridge: would have no effect",
        ),
        (
            "train pairs-only.csv --scale 5 --out model",
            "--scale: would have no effect",
        ),
        (
            "recommend model --like 7 --from-year 1990",
            "--from-year: no item table has the column \"year\"",
        ),
    ] {
        directory.assert_fails(line, expected);
    }
    assert!(directory.read("model") == model && directory.read("clean.csv") == data);
}

#[test]
fn flags_override_a_settings_file_and_the_report_is_self_contained() {
    let directory = TestDirectory::new();
    directory.write(
        "settings.toml",
        "preset = \"paper\"\nhidden = [8, 4]\nepochs = 9\ninput_dropout = 0.25\n",
    );
    directory
        .run("train --config settings.toml --epochs 2 --tied --out model --report report.html");
    let config = &directory.run_json("inspect model")["config"];
    assert_eq!(
        ["preset", "hidden", "epochs", "input-dropout", "tied"]
            .map(|name| config[name].as_str().unwrap()),
        ["paper", "8,4", "2", "0.25", "true"]
    );
    let page = String::from_utf8(directory.read("report.html")).unwrap();
    assert!(
        page.matches("<svg").count() == 5
            && !page.contains("http")
            && [
                "input-dropout",
                "Sample lists",
                "Coverage",
                "length of the history"
            ]
            .iter()
            .all(|expected| page.contains(expected))
    );
}

#[test]
fn inspect_and_subsample_count_alike() {
    let directory = TestDirectory::new();
    let counts = |line| {
        ["users", "items", "interactions", "positives"]
            .map(|key| directory.run_json(line)[key].as_u64().unwrap())
    };
    assert_eq!(counts("inspect spreadsheet.csv"), [3, 4, 8, 5]);
    directory.run("subsample --users 50 --out few.csv");
    directory.run("subsample --users 50 --out few.bundle");
    assert!(
        counts("inspect few.csv") == counts("inspect few.bundle")
            && counts("inspect few.csv")[0] == 50
    );
    assert!(
        ["a month", "Users by", "Items by"]
            .iter()
            .all(|heading| directory.run("inspect few.csv").contains(heading))
    );
}

#[test]
fn both_papers_can_be_rerun_and_timed() {
    let directory = TestDirectory::new();
    let first = directory.run("reproduce moussawi --epochs 2 --report first.html");
    assert!(
        ["0.4193", "speed-up", "batch 1000"]
            .iter()
            .all(|word| first.contains(word)),
        "{first}"
    );
    let second = directory
        .run("reproduce alhadlaq --epochs 1 --users 200 --before 2010-01-01 --report second.html");
    assert!(
        ["0.939", "refed", "on all users"]
            .iter()
            .all(|word| second.contains(word)),
        "{second}"
    );
    assert_eq!(
        String::from_utf8(directory.read("second.html"))
            .unwrap()
            .matches("<svg")
            .count(),
        12
    );
    let bench = directory.run_json("bench --shape ml-20m --times 0.1 --steps 10 --hidden 16");
    assert!(bench["ratio_of_columns"].as_f64() > Some(3.0));
}

#[test]
fn a_custom_split_gives_the_same_score_in_training_and_after() {
    let directory = TestDirectory::new();
    directory.write(
        "train.txt",
        "0 1 2 3\n1 2 3\n2 1 4 5 6\n3 4 6\n4 3 5 1 2 6\n",
    );
    directory.write("test.txt", "0 4 5\n1 1\n3 5 2 1\n");
    let report = directory.run_json(
        "train train.txt --preset ease --ridge 1 --validation-target test.txt --out model",
    );
    let score = directory.run_json("evaluate model --history train.txt --target test.txt -k 1,100");
    assert_eq!(report["validation"]["ndcg@100"], score["ndcg@100"]);
    // Every item is in a list of 100, so all six targets are found.
    assert_eq!(score["recall_all@100"], 1.0);
    assert!((score["precision@100"].as_f64().unwrap() - 0.02).abs() < 1e-12);
    assert!(
        score["standard_errors"]["map@1"].is_number()
            && score["baseline"]["coverage@1"].is_number()
    );

    // Pairs that training has too are no targets, and other users' ids are no split.
    directory.write("overlap.txt", "0 4 5 1 2\n1 1\n3 5 2 1\n");
    directory.write("unknown-users.csv", "user,item\nu0,4\n");
    let overlap =
        directory.run_json("evaluate -k 1,100 model --history train.txt --target overlap.txt");
    assert_eq!(score["ndcg@100"], overlap["ndcg@100"]);
    assert_eq!(overlap["skipped"]["seen"], 2);
    directory.assert_fails(
        "train train.txt --validation-target train.txt --out model",
        "every pair of the target",
    );
    directory.assert_fails(
        "train train.txt --validation-target unknown-users.csv --out model",
        "check the ids",
    );
}

#[test]
fn the_best_trial_of_a_search_is_reproducible() {
    let directory = TestDirectory::new();
    directory.run("subsample --users 120 --min-per-item 40 --out few.csv");
    let board = directory.run_json("tune few.csv --time 3s --seed 5")["leaderboard"].take();
    let scores: Vec<_> = board
        .as_array()
        .unwrap()
        .iter()
        .map(|trial| trial["validation"]["ndcg@100"].as_f64().unwrap())
        .collect();
    assert!(
        scores.is_sorted_by(|a, b| a >= b)
            && board
                .as_array()
                .unwrap()
                .iter()
                .all(|trial| trial["config"]["seed"] == "5")
    );
    let again = directory.run_json("train few.csv --config tuned.toml --out model");
    assert_eq!(
        (&again["validation"], &again["config"]),
        (&board[0]["validation"], &board[0]["config"])
    );
    directory.assert_fails("tune few.csv --time soon", "like 90s");
    directory.assert_fails("tune few.csv --holdout 0", "needs validation data");
}

#[test]
fn completions_list_the_commands_and_the_settings() {
    let script = TestDirectory::new().run("completions bash");
    assert!(script.contains("recommend") && script.contains("--input-dropout"));
}
