//! A value means the same in every command.

use super::TestDirectory;

#[test]
fn a_history_is_read_as_the_training_data_was() {
    let directory = TestDirectory::new();
    directory.run("train counts.csv --like-from 5 --out model");
    // The four plays of b items are too few to be likes.
    assert!(
        directory
            .list_items("recommend model --history counts-history.csv -k 3")
            .iter()
            .all(|item| item.starts_with('a'))
    );
    assert!(
        directory
            .capture_stderr("recommend model --history counts-history-headerless.csv")
            .contains("as counts, liked from 5")
    );
    directory.assert_fails(
        "recommend model --history counts-history.csv --like-from 1",
        "no effect",
    );

    directory.run("train one-row-a-play.csv --like-from 2 --out model");
    let rows = directory.list_records("recommend model --like a0 a1 a2 -k 3");
    assert!(
        rows.iter()
            .all(|row| row["item"].as_str().unwrap().starts_with('a') && row["source"].is_null())
    );
}

#[test]
fn a_dislike_is_one_whatever_the_threshold() {
    let directory = TestDirectory::new();
    directory.run("train --like-from 1 --epochs 10 --out model");
    directory.write("sequel.txt", "3114\n");
    let score = |flags: &str| {
        directory.list_records(&format!(
            "recommend model --candidates sequel.txt --like 2571 {flags}"
        ))[0]["score"]
            .as_f64()
    };
    assert!(score("--dislike 1") < score("") && score("") < score("1"));
}

#[test]
fn ten_points_are_the_same_with_and_without_a_column_of_users() {
    let directory = TestDirectory::new();
    directory.run("train ten-point.csv --out model");
    directory.write("named.csv", "user,item,rating\nyou,7,4\nyou,x1,5\n");
    directory.write("alone.csv", "item,rating\n7,4\nx1,5\n");
    assert_eq!(
        directory.list_records("recommend model --history named.csv"),
        directory.list_records("recommend model --history alone.csv")
    );
}

#[test]
fn a_split_keeps_its_threshold_for_likes() {
    let directory = TestDirectory::new();
    directory.run("split --like-from 3 --out parts");
    assert_eq!(
        directory.run_json("inspect parts/train.csv")["positives"],
        directory.read_rows("parts/train.csv").len()
    );
}

#[test]
fn events_have_weights_and_one_kind_can_be_the_target() {
    let directory = TestDirectory::new();
    directory.write(
        "log.csv",
        "user,item,type\na,x,view\na,y,buy\nb,x,buy\nb,z,view\nc,y,view\nc,z,buy\n",
    );
    directory.write("next.csv", "user,item,type\na,z,view\nb,y,buy\n");
    directory.assert_fails(
        "train log.csv --event-column type --weights view=1 --out model",
        "\"buy\" has no weight",
    );
    directory.run("train log.csv --event-column type --weights view=1,buy=6 --out model");
    let users = |flags: &str| {
        directory.run_json(&format!(
            "evaluate model --history log.csv --target next.csv {flags}"
        ))["users"]
            .clone()
    };
    assert_eq!([users(""), users("--target-event buy")], [2, 1]);
}

#[test]
fn a_file_of_every_setting_keeps_working() {
    let directory = TestDirectory::new();
    directory.write("tuned.toml", "preset = \"fast\"\nridge = 500\nrefeed = false\nconfidence = 10\nkeep-best = true\nepochs = 2\n");
    assert_eq!(
        directory.run_json("train clean.csv --config tuned.toml --holdout 0 --out model")["config"]
            ["epochs"],
        "2"
    );
}
