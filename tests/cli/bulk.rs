//! Results in bulk, filters from a table, and comparisons.

use serde_json::Value;

use super::TestDirectory;

fn get_number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn lists_given_pairs_and_vectors_agree_on_a_score() {
    let directory = TestDirectory::new();
    directory.run("train --min-per-item 30 --epochs 3 --out model");
    directory.write(
        "who.csv",
        "user,item,rating\nann,1,5\nann,2571,4\nann,356,1\nbob,318,5\n",
    );
    let best = directory.list_records("recommend model --history who.csv -k 1 --why");
    assert_eq!(best[1]["because"], "318");
    let item = best[1]["item"].as_str().unwrap();

    directory.write(
        "pairs.csv",
        format!("user,item\nbob,{item}\nann,unheard\nbob,{item}\n"),
    );
    let scores = directory.list_records("recommend model --history who.csv --candidates pairs.csv");
    assert!(scores.len() == 3 && scores[1]["score"].is_null() && scores[0] == scores[2]);
    assert!((get_number(&scores[0]["score"]) - get_number(&best[1]["score"])).abs() < 1e-4);

    // The product of two embeddings is the score before re-ranking.
    let best =
        directory.list_records("recommend model --history who.csv -k 1 --shared-genres=false");
    let item = best[1]["item"].as_str().unwrap();
    let users = directory.list_records("embed model --history who.csv");
    let items = directory.list_records("embed model");
    let vector = |row: &Value| {
        row["vector"]
            .as_array()
            .unwrap()
            .iter()
            .map(get_number)
            .collect::<Vec<_>>()
    };
    let of_item = vector(items.iter().find(|row| row["item"] == item).unwrap());
    let product: f64 = vector(&users[1])
        .iter()
        .zip(of_item)
        .map(|(a, b)| a * b)
        .sum();
    assert!((product - get_number(&best[1]["score"])).abs() < 1e-4);
    directory.run("embed model --out items.csv");
    assert_eq!(
        directory.read_rows("items.csv")[0].len(),
        1 + vector(&users[0]).len()
    );

    let all = directory.list_records("similar model --all -k 2");
    let first = directory.list_records("similar model 1 -k 2");
    assert!(all.len() == 2 * items.len() && all[0]["similar"] == first[0]["similar"]);
}

#[test]
fn a_table_given_later_filters_on_any_column() {
    let directory = TestDirectory::new();
    directory.run("train clean.csv --out model");
    directory.write(
        "stock.csv",
        "item,name,in stock,aisle\n007,Tea,yes,a\nx1,Jam,no,a\nx2,Oil,yes,b\n",
    );
    let mut items = directory.list_items("recommend model --like 7 --items stock.csv --where in_stock=yes --where aisle=a --where aisle=b");
    items.sort();
    assert_eq!(items, ["007", "x2"]);
    assert!(
        directory
            .run("similar model 7 --items stock.csv --where aisle=b")
            .contains("Oil")
    );
    directory.assert_fails(
        "recommend model --like 7 --items stock.csv --where colour=red",
        "colour",
    );
}

#[test]
fn predict_answers_each_row_in_order() {
    let directory = TestDirectory::new();
    directory.run("train clean.csv --preset ratings --out model");
    directory.write("pairs.csv", "user,item\nz,x2\na,7\nz,x2\nz,unheard\n");
    assert_eq!(
        directory.list_items("predict model --history clean.csv --pairs pairs.csv"),
        ["x2", "7", "x2", "unheard"]
    );
}

#[test]
fn a_models_own_lists_tie_with_it_and_a_leak_is_reported() {
    let directory = TestDirectory::new();
    directory.run("split --before 2010-01-01 --min-per-item 20 --out parts");
    directory.run("train parts/train.csv --epochs 3 --out model");
    directory.run("train --epochs 3 --out leaky");
    directory.run("recommend model --history parts/train.csv -k 100 --out own.csv");
    let command = "evaluate model leaky --lists own.csv --history parts/train.csv --target parts/test_target.csv";
    let report = directory.run_json(command);
    let [leaky, own, ..] = &report["others"].as_array().unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        [&own["lead"]["ndcg@100"], &own["lead_errors"]["ndcg@100"]],
        [0.0, 0.0]
    );
    let lead = get_number(&report["ndcg@100"]) - get_number(&leaky["ndcg@100"]);
    assert!((get_number(&leaky["lead"]["ndcg@100"]) - lead).abs() < 1e-9);
    let notes = directory.capture_stderr(command);
    assert!(
        notes.contains("leaky was trained on events up to 2016")
            && !notes.contains("model was trained")
    );
}

#[test]
fn models_are_scored_on_the_same_targets_in_any_order() {
    let directory = TestDirectory::new();
    directory.run("split --max-items 600 --out parts");
    directory.run("train parts/train.csv --epochs 10 --holdout 0 --out whole");
    directory.run("train parts/train.csv --epochs 10 --holdout 0 --max-items 30 --out partial");
    let files = "--history parts/test_input.csv --target parts/test_target.csv";
    let [whole_first, partial_first] = ["whole partial", "partial whole"]
        .map(|models| directory.run_json(&format!("evaluate {models} {files}")));
    for key in ["ndcg@100", "recall@20"] {
        assert_eq!(whole_first[key], partial_first["others"][0][key]);
        assert_eq!(partial_first[key], whole_first["others"][0][key]);
        assert!(get_number(&whole_first[key]) > get_number(&partial_first[key]));
    }
    assert_eq!(whole_first["users"], partial_first["users"]);
}

#[test]
fn a_model_that_was_trained_on_the_target_users_gets_a_warning() {
    let directory = TestDirectory::new();
    directory.run("split --max-items 600 --out parts");
    directory.run("train parts/train.csv --epochs 2 --out honest");
    // Without times, only the pairs themselves show the leak.
    directory.run("train --max-items 600 --ignore-time --epochs 2 --out leaky");
    let files = "--history parts/test_input.csv --target parts/test_target.csv";
    directory.assert_no_warning(&format!("evaluate honest {files}"));
    directory.assert_warns(
        &format!("evaluate honest leaky {files}"),
        &["leaky was trained on the target users"],
    );
}
