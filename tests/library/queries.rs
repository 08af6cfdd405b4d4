//! Ids, events and conditions in a request mean exactly what they say.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use cinecoder::catalog::{Entry, ItemTable};
use cinecoder::data::ReadOptions;
use cinecoder::recommend::{Condition, Event, Source};
use cinecoder::{Dataset, DiagnosticKind, Query, Recommender};

use super::{assert_fails, format_diagnostics, list_ids, parse_dataset, train_on_all};

const ITEMS: &str = "\
sku,price,stock,on_sale,released,tags
SKU-10,5,0,yes,2023-01-31,red|blue
SKU-11,20.00,3,no,2023-06-01,red
SKU-12,20.5,0,yes,2024-01-01,green
SKU-13,100,12,no,2024-06-01,blue
SKU-14,,,,,
";

/// A model of the items of [`ITEMS`], and of `SKU-15`, which has no row there.
static SHOP: LazyLock<Recommender> = LazyLock::new(|| {
    let mut text = "user,item\n".to_owned();
    for user in 0..60 {
        for step in 0..3 {
            writeln!(text, "u{user},SKU-{}", 10 + (user + step) % 6).unwrap();
        }
    }
    let model = train_on_all(&parse_dataset(text).unwrap(), "epochs=2").unwrap();
    let table = ItemTable::from_bytes("items.csv", ITEMS.as_bytes()).unwrap();
    Recommender::new(model).with_items(&table).unwrap().0
});

fn create_query(conditions: &[&str]) -> Query {
    let conditions = conditions
        .iter()
        .map(|text| text.parse().unwrap())
        .collect();
    Query {
        conditions,
        keep_seen: Some(true),
        ..Query::default()
    }
}

#[test]
fn each_operator_selects_the_items_that_pass() {
    for (conditions, expected) in [
        (&["stock=0"][..], &[10, 12][..]),
        (&["stock!=0"], &[11, 13]),
        (&["price=20"], &[11]),
        (&["price<20"], &[10]),
        (&["price<=20"], &[10, 11]),
        (&["price>20"], &[12, 13]),
        (&["price >= 20"], &[11, 12, 13]),
        (&["price>5", "price<100"], &[11, 12]),
        (&["price<=20", "stock!=0"], &[11]),
        (&["stock=3", "stock=12"], &[11, 13]),
        (&["stock!=3", "stock!=12"], &[10, 12]),
        (&["on_sale=true"], &[10, 12]),
        (&["on_sale!=false"], &[10, 12]),
        (&["released<2024-01-01"], &[10, 11]),
        (&["tags=blue"], &[10, 13]),
        (&["tags!=red"], &[12, 13]),
    ] {
        let expected: BTreeSet<_> = expected
            .iter()
            .map(|number| format!("SKU-{number}"))
            .collect();
        let query = create_query(conditions);
        let history = [Event::from("SKU-15")];
        let answers = [
            SHOP.recommend(&history, &query),
            SHOP.recommend(&[], &query),
            SHOP.similar("SKU-15", &query),
        ];
        for answer in answers {
            assert_eq!(answer.as_ref().unwrap().warnings, [], "{conditions:?}");
            assert_eq!(
                BTreeSet::from_iter(list_ids(answer)),
                expected,
                "{conditions:?}"
            );
        }
    }
}

#[test]
fn an_unmatched_value_is_a_warning_and_an_invalid_condition_is_an_error() {
    for (condition, expected) in [("tags=purple", "\"purple\""), ("price>1000", "price>1000")] {
        let answer = SHOP.recommend(&[], &create_query(&[condition])).unwrap();
        assert!(answer.items.is_empty() && format_diagnostics(&answer.warnings).contains(expected));
        assert_eq!(answer.warnings[0].kind(), DiagnosticKind::Warning);
    }
    assert_fails(
        SHOP.recommend(&[], &create_query(&["colour=red"])),
        &["`where`", "\"colour\""],
    );
    for text in ["price", "=5", "price<cheap", "price>="] {
        assert_fails(text.parse::<Condition>(), &["invalid condition", text]);
    }
}

#[test]
fn an_id_matches_exactly_or_is_unknown() {
    assert_eq!(
        SHOP.find_source(&["SKU-12".into()]).unwrap(),
        Source::Personal
    );
    for id in ["SKU-012", "sku-12", "SKU12", "SKU 12"] {
        let answer = SHOP.recommend(&[id.into()], &Query::default()).unwrap();
        assert_eq!(
            (answer.source, answer.unknown),
            (Source::Popular, vec![id.to_owned()])
        );
        assert_fails(SHOP.similar(id, &Query::default()), &[id]);
        assert_fails(SHOP.search(id), &[id]);

        let query = Query {
            exclude: vec![id.into()],
            ..Query::default()
        };
        assert!(
            list_ids(SHOP.recommend(&[], &query)).contains(&"SKU-12".into()),
            "{id}"
        );
        let histories = SHOP.resolve_histories(&Dataset::from_rows([("ann", id)]).unwrap());
        assert_fails(histories.check_matches(), &["none of the items"]);
        let entry = Entry {
            title: id.into(),
            year: None,
            imdb: None,
            id: None,
            stars: None,
        };
        assert_eq!(SHOP.match_entries(&[entry]).history, [], "{id}");
    }
}

#[test]
fn an_integral_float_is_the_same_id_as_its_integer() {
    let data = Dataset::from_rows([("ann", "22423"), ("ann", "7"), ("bo", "7")]).unwrap();
    let recommender = Recommender::new(train_on_all(&data, "epochs=1").unwrap());
    for json in [
        "[22423]",
        "[22423.0]",
        r#"["22423.0"]"#,
        r#"[{"item": 22423.0}]"#,
    ] {
        let history: Vec<Event> = serde_json::from_str(json).unwrap();
        let answer = recommender.recommend(&history, &Query::default()).unwrap();
        assert_eq!(
            (answer.source, answer.unknown.len()),
            (Source::Personal, 0),
            "{json}"
        );
    }
}

#[test]
fn an_event_without_a_weight_is_rejected() {
    let create_history = |kind: &str| {
        [Event {
            kind: Some(kind.into()),
            .."SKU-10".into()
        }]
    };
    let text =
        "user,item,event\nann,SKU-10,view\nann,SKU-11,cart\nbo,SKU-10,cart\nbo,SKU-12,view\n";
    let options = ReadOptions {
        weights: "view=1,cart=3".parse().ok(),
        ..ReadOptions::default()
    };
    let data = Dataset::from_bytes("events.csv", text.as_bytes(), &options).unwrap();
    let weighted = Recommender::new(train_on_all(&data, "epochs=1").unwrap());
    assert_eq!(
        weighted.find_source(&create_history("cart")).unwrap(),
        Source::Personal
    );
    for recommender in [&weighted, &SHOP] {
        let answer = recommender.recommend(&create_history("refund"), &Query::default());
        assert_fails(answer, &["no weight", "\"refund\""]);
    }
}
