//! What a file's values and shape mean, and that they mean the same in a history.

use std::collections::BTreeSet;

use cinecoder::catalog::{ItemTable, read_list};
use cinecoder::data::{ColumnNames, HoldoutRequest, Layout, Part, ReadOptions, Values};
use cinecoder::io::parse_date;
use cinecoder::{Dataset, Model, Query, Recommender};
use fastrand::Rng;

use super::{
    assert_fails, format_diagnostics, get_input_path, list_pairs, parse_dataset, train_on_all,
};

fn read_sample(name: &str, options: &ReadOptions) -> cinecoder::Result<Dataset> {
    Dataset::read(get_input_path("meaning").join(name), options)
}

fn read_with_defaults(name: &str) -> Dataset {
    read_sample(name, &ReadOptions::default()).unwrap()
}

fn compute_counts(data: &Dataset) -> [usize; 4] {
    [
        data.users.len(),
        data.items.len(),
        data.matrix.nonzero_count(),
        data.count_likes(),
    ]
}

fn select_columns(user: &str, item: &str) -> ReadOptions {
    let columns = ColumnNames {
        user: Some(user.into()),
        item: Some(item.into()),
        ..ColumnNames::default()
    };
    ReadOptions {
        columns,
        ..ReadOptions::default()
    }
}

#[test]
fn ordinary_files_give_their_counts_and_report_skipped_rows() {
    for (name, expected, words) in [
        (
            "unrated-minus-one.csv",
            [39, 24, 234, 153],
            "86 rows without a value (-1",
        ),
        (
            "scale-signed.csv",
            [40, 24, 320, 68],
            "values -9.97 to 9.98",
        ),
        ("scale-four.txt", [40, 24, 320, 143], "out of 4"),
        ("weights.csv", [40, 24, 320, 320], "counts"),
        ("missing-values.csv", [2, 2, 2, 2], "2 rows without a value"),
        (
            "guest-orders.csv",
            [8, 23, 64, 64],
            "16 rows without a user",
        ),
        ("events.csv", [40, 24, 320, 320], "visitorid"),
        ("reviews.jsonl", [10, 8, 30, 12], "ratings"),
        ("wide-matrix.csv", [27, 8, 51, 51], "a column for each item"),
        ("equal-lists.txt", [3, 4, 6, 6], "`layout=table`"),
        (
            "item-first-headerless.csv",
            [8, 60, 120, 101],
            r#"user "B000000003", first item "A0000000001EEF"; to swap"#,
        ),
    ] {
        let data = read_with_defaults(name);
        assert_eq!(compute_counts(&data), expected, "{name}");
        let description = format!(
            "{}\n{}",
            data.summary,
            format_diagnostics(&data.diagnostics)
        );
        assert!(description.contains(words), "{name}: {description}");
    }
    assert_eq!(
        list_pairs(&read_with_defaults("thousands-points.csv")),
        ["a x 14000", "a y 1200", "b x 3"]
    );
    assert_eq!(
        list_pairs(&read_with_defaults("short-offsets.csv"))[0],
        "a 1 5"
    );
    for mark in ["NA", "NULL", "NaN", "n/a", "\\N"] {
        assert_eq!(
            list_pairs(&parse_dataset(format!("user,item,rating\na,x,5\nb,y,{mark}\n")).unwrap()),
            ["a x 5"]
        );
    }
}

#[test]
fn nothing_above_zero_on_a_signed_scale_and_no_weight_is_a_dislike() {
    for name in ["scale-signed.csv", "weights.csv", "unrated-minus-one.csv"] {
        let data = read_with_defaults(name);
        let mut values = data.matrix.rows().flat_map(|row| row.values());
        assert!(
            values.all(|&value| value <= 0.0 || !data.feedback().is_dislike(value)),
            "{name}"
        );
    }
}

#[test]
fn an_ambiguous_file_is_rejected_and_the_hint_works() {
    assert_fails(
        read_sample("steam-headerless.csv", &ReadOptions::default()),
        &["`value-column=4`", "`values=pairs`"],
    );
    let as_pairs = ReadOptions {
        values: Some(Values::Pairs),
        ..ReadOptions::default()
    };
    assert_eq!(
        compute_counts(&read_sample("steam-headerless.csv", &as_pairs).unwrap()),
        [10, 8, 30, 30]
    );
    assert_fails(
        read_sample("unknown-header.csv", &ReadOptions::default()),
        &["buyer", "`user-column`"],
    );
    assert_eq!(
        compute_counts(
            &read_sample("unknown-header.csv", &select_columns("buyer", "thing")).unwrap()
        ),
        [2, 2, 3, 3]
    );
    assert_eq!(
        compute_counts(
            &read_sample("item-first-headerless.csv", &select_columns("2", "1")).unwrap()
        )[..2],
        [60, 8]
    );
    let as_table = ReadOptions {
        layout: Some(Layout::Table),
        ..ReadOptions::default()
    };
    assert_eq!(
        read_sample("equal-lists.txt", &as_table)
            .unwrap()
            .matrix
            .nonzero_count(),
        3
    );

    let rows: String = (0..90)
        .map(|row| format!("{row},x,{}\n", [0, 0, 8][row % 3]))
        .collect();
    let zeros = format!("user,item,rating\n{rows}");
    assert_fails(parse_dataset(&zeros), &["`unrated=0`"]);
    let unrated = ReadOptions {
        unrated: Some(0.0),
        ..ReadOptions::default()
    };
    assert_eq!(
        Dataset::from_bytes("zeros", zeros.as_bytes(), &unrated)
            .unwrap()
            .matrix
            .nonzero_count(),
        30
    );
}

#[test]
fn item_tables_and_item_lists_are_read() {
    let shows = ItemTable::read(get_input_path("meaning/genres-commas.csv"))
        .unwrap()
        .to_catalog();
    assert_eq!(
        shows.get_metadata("2").unwrap().genres,
        ["Action", "Comedy"]
    );
    let goods = ItemTable::from_bytes("goods", b"sku,name,category\n1,\"Battery, A\",Men's\n")
        .unwrap()
        .to_catalog();
    assert_eq!(goods[0].title, "Battery, A");
    let query = Query {
        conditions: vec!["category=Men's".parse().unwrap()],
        ..Query::default()
    };
    assert_eq!(
        goods
            .iter()
            .filter(|row| query.accepts_metadata(row))
            .count(),
        1
    );
    let series = std::fs::read(get_input_path("meaning/deny-with-index.csv")).unwrap();
    assert_eq!(read_list("deny", &series).unwrap(), ["318", "356"]);
    assert_fails(
        read_list("allow", b"user,item\nann,1\n"),
        &["column of users"],
    );
}

#[test]
fn a_pair_is_split_before_its_repeats_are_merged() {
    let data = read_with_defaults("repeats-across-a-date.csv");
    let by_date = HoldoutRequest {
        before: parse_date("2021-01-01").ok(),
        ..HoldoutRequest::default()
    };
    for (keep_seen, later) in [(false, Part::Excluded), (true, Part::ValidationTarget)] {
        let split = by_date.split(&data, keep_seen, 1).unwrap();
        // Ann's two events of the item a come first among hers.
        let before_ann = data
            .events()
            .histories()
            .take(data.users.position("ann").unwrap());
        let first: usize = before_ann.map(|history| history.events.len()).sum();
        assert_eq!(split.get_part(first), Part::Train);
        assert!(
            split.get_part(first + 1) == later
                || keep_seen && split.get_part(first + 1) == Part::TestTarget
        );
    }
}

fn collect_likes(
    rows: impl Iterator<Item = (cinecoder::Item, f32)>,
    model: &Model,
) -> BTreeSet<String> {
    rows.filter(|&(_, value)| model.feedback().is_like(value))
        .map(|(item, _)| model.get_id(item).to_owned())
        .collect()
}

/// A way of writing values: the column's name, the values, and the options that go with them.
fn generate_value_format(rng: &mut Rng) -> (&'static str, &'static [&'static str], ReadOptions) {
    let mut options = ReadOptions::default();
    let (name, values, threshold): (_, &[_], _) = match rng.u8(..8) {
        0 => ("rating", &["1", "2", "3", "4", "5"], 2.0),
        1 => (
            "rating",
            &["-1", "1", "2", "3", "4", "5", "7", "8", "10"],
            3.0,
        ),
        2 => ("rating", &["-10", "-3.5", "0.5", "4", "6", "9.5"], 0.5),
        3 => ("plays", &["1", "1", "2", "3", "4", "40"], 5.0),
        4 => ("value", &["0.33", "0.67", "1"], 1.0),
        5 => ("quantity", &["-2", "1", "2", "3"], 2.0),
        6 => {
            options.unrated = Some(0.0);
            ("rating", &["0", "0", "2", "4", "6", "8", "10"], 4.0)
        }
        _ => {
            options.columns.event = Some("type".into());
            options.weights = "view=1,cart=3,return=-4".parse().ok();
            ("type", &["view", "view", "cart", "return"], 3.0)
        }
    };
    options.like_from = rng.bool().then_some(threshold);
    (name, values, options)
}

#[test]
fn a_users_training_rows_give_the_same_likes_as_a_history() {
    for seed in 0..80 {
        let mut rng = Rng::with_seed(seed);
        let (name, values, options) = generate_value_format(&mut rng);
        let header = if rng.u8(..3) > 0 || name == "type" {
            format!("user,item,{name}\n")
        } else {
            String::new()
        };
        let mut generate_rows = |user: usize| -> String {
            (0..rng.usize(1..12))
                .map(|_| {
                    format!(
                        "u{user},i{},{}\n",
                        rng.u8(..12),
                        rng.choice(values).unwrap()
                    )
                })
                .collect()
        };
        let users: Vec<_> = (0..40).map(&mut generate_rows).collect();
        let text = format!("user,item,{name}\n{}", users.concat());
        let data = Dataset::from_bytes("train", text.as_bytes(), &options).unwrap();
        let saved = train_on_all(&data, "epochs=1 hidden=2")
            .unwrap()
            .to_bytes()
            .unwrap();
        let recommender = Recommender::new(Model::from_bytes("model", &saved).unwrap());
        let model = recommender.model();

        for (user, rows) in users.iter().enumerate() {
            let Some(row) = data.users.position(&format!("u{user}")) else {
                continue;
            };
            let text = format!("{header}{rows}");
            let read_history = |scale| {
                let options = ReadOptions {
                    scale,
                    ..ReadOptions::default()
                }
                .following(model.schema());
                Dataset::from_bytes("history", text.as_bytes(), &options)
            };
            // Low ratings on a ten-point scale could be five-star ratings, so they need the scale.
            let own = read_history(None).or_else(|error| {
                assert_fails(Err::<(), _>(error), &["no rating above 5", "`scale=10`"]);
                read_history("10".parse().ok())
            });
            let own = own.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{header}{rows}"));
            let history = recommender.resolve_histories(&own).events;
            assert_eq!(
                collect_likes(history.pairs().row(0).iter(), model),
                collect_likes(data.matrix.row(row).iter(), model),
                "seed {seed}: {header}{rows}"
            );
        }

        let mut written = Vec::new();
        data.write_csv(&mut written, |_| true).unwrap();
        assert_eq!(
            parse_dataset(written).unwrap().count_likes(),
            data.count_likes(),
            "seed {seed}"
        );
    }
}
