//! Output: formats, lists of allowed items, cold-start users, and the model file in Python.

use std::process::Command;

use parquet::file::reader::SerializedFileReader;
use serde_json::{Value, json};

use super::TestDirectory;
use crate::library::get_input_path;

fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn every_format_holds_the_same_rows() {
    let directory = TestDirectory::new();
    directory.write("titles.csv", "item,title\n007,\"=1+1, \"\"quoted\"\"\"\n");
    directory.write("who.csv", "user,item\n+01,7\n");
    directory.run("train clean.csv --items titles.csv --out model");
    for format in ["csv", "jsonl", "parquet"] {
        directory.run(&format!(
            "recommend model --history who.csv --out top.{format}"
        ));
    }
    directory.assert_fails(
        "recommend model --history who.csv --out top.csv.gz",
        "would hold plain CSV",
    );
    directory.write(
        "clean.parquet",
        std::fs::read(get_input_path("../fixtures/plain.parquet")).unwrap(),
    );
    assert_eq!(
        directory.run("recommend model --history clean.parquet"),
        directory.run("recommend model --history clean.csv")
    );
    let rows = parse_json_lines(&String::from_utf8(directory.read("top.jsonl")).unwrap());
    let row = rows.iter().find(|row| row["item"] == "007").unwrap();
    assert_eq!(
        (rows.len(), &row["user"], &row["title"]),
        (3, &json!("+01"), &json!("=1+1, \"quoted\""))
    );
    let text = |field: &Value| {
        field
            .as_str()
            .map_or_else(|| field.to_string(), String::from)
    };
    let expected: Vec<_> = rows
        .iter()
        .map(|row| {
            ["user", "item", "rank"]
                .map(|name| text(&row[name]))
                .to_vec()
        })
        .collect();
    assert!(
        directory
            .read_rows("top.csv")
            .iter()
            .map(|row| &row[..3])
            .eq(&expected)
    );
    let parquet = SerializedFileReader::try_from(directory.resolve_path("top.parquet").as_path())
        .unwrap()
        .into_iter();
    let fields = |row: parquet::record::Row| {
        row.get_column_iter()
            .take(3)
            .map(|(_, field)| field.to_string().replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        parquet.map(|row| fields(row.unwrap())).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn a_cold_start_user_gets_the_popular_items_marked_as_such() {
    let directory = TestDirectory::new();
    directory.write(
        "plays.csv",
        "user,item\na,x\nb,x\nc,x\nd,x\na,y\nb,y\nc,z\n",
    );
    directory.write("who.csv", "user,item\nfan,z\nnew,unheard\n");
    directory.write("nobody.csv", "user,item\nnew,unheard\n");
    for preset in ["fast", "ease"] {
        directory.run(&format!("train plays.csv --preset {preset} --out model"));
        let both = directory.run("recommend model --history who.csv");
        assert!(
            both.ends_with("new,x,1,1.0,popular\nnew,y,2,0.5,popular\nnew,z,3,0.25,popular\n"),
            "{both}"
        );
        directory.assert_fails("recommend model --history nobody.csv", "none of the items");
        assert_eq!(both.matches(",personal").count(), 2);
    }
}

#[test]
fn allow_and_deny_lists_filter_a_list_without_padding() {
    let directory = TestDirectory::new();
    directory.run("train --epochs 2 --out model");
    directory.write(
        "allow.txt",
        "\u{feff}1\r\n\r\nFargo\r\nThe Good, the Bad and the Ugly\r\n2571\r\nno such film\r\n",
    );
    directory.write("deny.csv", "note;movieId\nsold out;2571\n");
    directory.write("none.txt", "");
    let items = |flags: &str| {
        let rows = parse_json_lines(
            &directory.run(&format!("recommend model --like 1 --format jsonl {flags}")),
        );
        rows.iter()
            .map(|row| row["item"].as_str().unwrap().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert!(
        items("--allow allow.txt --deny deny.csv")
            .iter()
            .eq(["1201", "608"])
    );
    directory.write("bare.csv", "608,sold out\n");
    assert!(items("--allow bare.csv").iter().eq(["608"]));
    assert!(items("--allow none.txt").is_empty() && items("--deny none.txt").len() == 10);
}

/// `cargo xtask test` sets `PYTHON` to one that has numpy.
fn assert_numpy_agrees(directory: &TestDirectory, model: &str, settings: &str) {
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let output = Command::new(python)
        .arg(get_input_path("../../crate/examples/score.py"))
        .arg(directory.resolve_path(model))
        .args(["1", "2571"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let numpy_output = String::from_utf8(output.stdout).unwrap();
    directory.write("fan.csv", "user,item,rating\nann,1,5\nann,2571,5\n");
    let rows = directory.list_records(&format!("recommend {model} --history fan.csv"));
    assert_eq!(numpy_output.lines().count(), 10);
    for (line, row) in numpy_output.lines().zip(rows) {
        let (item, score) = line.split_once(' ').unwrap();
        let difference = row["score"].as_f64().unwrap() - score.parse::<f64>().unwrap();
        assert!(
            row["item"] == item && difference.abs() < 1e-4,
            "{settings}, {model}: {line}, {row}"
        );
    }
}

#[test]
fn numpy_alone_gives_the_same_scores() {
    let directory = TestDirectory::new();
    directory.run("subsample --users 100 --min-per-item 50 --out few.csv");
    for settings in [
        "fast",
        "best --epochs 3 --hidden 16,8,4 --skip --tied",
        "ease",
        "paper --epochs 3 --hidden 16,8 --activation selu",
    ] {
        directory.run(&format!("train few.csv --out model --preset {settings}"));
        assert_numpy_agrees(&directory, "model", settings);
        // A compact table of items to items has equal scores, whose order is not fixed.
        if settings != "ease" {
            directory.run("compact model --out compact");
            assert_numpy_agrees(&directory, "compact", settings);
        }
    }
}
