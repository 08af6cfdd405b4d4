//! The library, the command and the server give the same answer to the same request.

use cinecoder::catalog::ItemTable;
use cinecoder::recommend::Event;
use cinecoder::{Model, Query, Recommender};
use serde_json::{Value, json};

use super::TestDirectory;
use super::http::LocalServer;
use super::logs::{DAY, TIMED_SALES, find_last_time};

/// One model and one item table, behind each interface.
struct Interfaces {
    directory: TestDirectory,
    recommender: Recommender,
    server: LocalServer,
}

/// Asserts that `actual`, whose ids are under `id_key`, is the library's list.
#[track_caller]
fn assert_same_list(expected: &Value, actual: &[Value], id_key: &str, context: &str) {
    let expected = expected["items"].as_array().unwrap();
    assert!(!expected.is_empty(), "{context}");
    let describe_entry = |entry: &Value, id_key: &str| {
        let reasons = match &entry["because"] {
            Value::Array(ids) => ids
                .iter()
                .map(|id| id.as_str().unwrap())
                .collect::<Vec<_>>()
                .join("|"),
            joined => joined.as_str().unwrap_or_default().to_owned(),
        };
        format!(
            "{} {} {} {reasons}",
            entry[id_key],
            entry["title"],
            entry["cold_start"] == true || entry["cold_start"] == 1
        )
    };
    let expected_entries: Vec<_> = expected
        .iter()
        .map(|it| describe_entry(it, "item"))
        .collect();
    let actual_entries: Vec<_> = actual.iter().map(|it| describe_entry(it, id_key)).collect();
    assert_eq!(actual_entries, expected_entries, "{context}");
    for (expected, actual) in expected.iter().zip(actual) {
        let difference = expected["score"].as_f64().unwrap() - actual["score"].as_f64().unwrap();
        assert!(
            difference.abs() < 1e-4,
            "{context}: {actual} against {expected}"
        );
    }
}

impl Interfaces {
    /// Trains with `flags` on the timed log. The table has genres, years and cold-start items.
    fn train(flags: &str) -> Self {
        let directory = TestDirectory::new();
        directory.write_sales("timed.csv", &*TIMED_SALES);
        let rows = ('A'..='F').flat_map(|department| {
            (10..52).map(move |number| {
                let [year, price, brand] = [1970 + number, 5 * (number % 8), number % 5];
                let in_stock = if number % 3 == 0 { "no" } else { "yes" };
                format!("{department}{number},Product {department}{number},Genre{department},{year},{price},b{brand},{in_stock}")
            })
        });
        directory.write_lines(
            "items.csv",
            "sku,title,genres,year,price,brand,in_stock",
            rows,
        );
        directory.write("some.txt", "A10\nA12\nB13\nC14\nD15\nA50\n");
        directory.run(&format!(
            "train timed.csv --items items.csv --out model {flags}"
        ));
        let recommender = Recommender::new(Model::load(directory.resolve_path("model")).unwrap());
        let (recommender, _) = recommender
            .with_items(&ItemTable::read(directory.resolve_path("items.csv")).unwrap())
            .unwrap();
        let server = LocalServer::start(directory.create_command("serve model --items items.csv"));
        Self {
            directory,
            recommender,
            server,
        }
    }

    /// `flags` must express `history` and `query`.
    fn assert_same_recommendations(&self, history: &Value, mut query: Value, flags: &str) {
        let events: Vec<Event> = serde_json::from_value(history.clone()).unwrap();
        let parsed_query: Query = serde_json::from_value(query.clone()).unwrap();
        let expected = json!(self.recommender.recommend(&events, &parsed_query).unwrap());

        let rows = self
            .directory
            .list_records(&format!("recommend model --items items.csv {flags}"));
        assert_same_list(&expected, &rows, "item", flags);

        query["history"] = history.clone();
        let body = query.to_string();
        let answer = self.server.send_request("/recommend", Some(&body));
        assert_same_list(
            &expected,
            answer["items"].as_array().unwrap(),
            "item",
            &body,
        );
        assert_eq!(
            [&answer["unknown"], &answer["source"]],
            [&expected["unknown"], &expected["source"]]
        );
    }

    fn assert_all_recommendations_agree(&self) {
        let some = ["A10", "A12", "B13", "C14", "D15", "A50"];
        let end = find_last_time(&TIMED_SALES);
        let events = [
            ("A10", end - 30 * DAY),
            ("B11", end - DAY),
            ("unknown", end),
            ("C12", end),
        ];
        let timed_history = json!(events.map(|(item, time)| json!({"item": item, "time": time})));
        let rows = events.map(|(item, time)| format!("ann,{item},{time}"));
        self.directory
            .write_lines("history.csv", "customer,sku,timestamp", rows);
        for (query, flags) in [
            (json!({}), ""),
            (json!({"k": 300, "why": true}), "-k 300 --why"),
            (json!({"k": 4, "offset": 3}), "-k 4 --offset 3"),
            (
                json!({"where": ["price<=20", "in_stock!=no"]}),
                "--where price<=20 --where in_stock!=no",
            ),
            (
                json!({"where": {"brand": ["b1", "b2"], "in_stock": true}}),
                "--where brand=b1 --where brand=b2 --where in_stock=yes",
            ),
            (
                json!({"genres": ["GenreD"], "from_year": 1990, "to_year": 2005}),
                "--genre GenreD --from-year 1990 --to-year 2005",
            ),
            (
                json!({"max_per": {"brand": 1}, "boost": {"price>25": 0.5}}),
                "--max-per brand=1 --boost price>25:0.5",
            ),
            (json!({"allow": some}), "--allow some.txt"),
            (json!({"exclude": some, "k": 100}), "--deny some.txt -k 100"),
            (
                json!({"obscurity": 0.5, "keep_seen": true}),
                "--obscurity 0.5 --keep-seen",
            ),
            (json!({"shared_genres": true}), "--shared-genres"),
            (json!({"shared_genres": false}), "--shared-genres=false"),
        ] {
            self.assert_same_recommendations(
                &json!(["A10", "B11"]),
                query.clone(),
                &format!("--like A10 B11 {flags}"),
            );
            self.assert_same_recommendations(
                &timed_history,
                query,
                &format!("--history history.csv {flags}"),
            );
        }
        let query = json!({"candidates": some, "why": true});
        self.assert_same_recommendations(
            &json!(["A10", "B11"]),
            query,
            "--like A10 B11 --candidates some.txt --why",
        );
    }

    fn assert_all_similar_items_agree(&self) {
        for (query, flags, parameters) in [
            (json!({}), "", ""),
            (
                json!({"k": 4, "offset": 2}),
                "-k 4 --offset 2",
                "?k=4&offset=2",
            ),
            (
                json!({"where": {"in_stock": "yes"}}),
                "--where in_stock=yes",
                "?where=in_stock=yes",
            ),
        ] {
            let query: Query = serde_json::from_value(query).unwrap();
            let expected = json!(self.recommender.similar("A10", &query).unwrap());
            let rows = self
                .directory
                .list_records(&format!("similar model A10 --items items.csv {flags}"));
            assert_same_list(&expected, &rows, "similar", flags);
            let answer = self
                .server
                .send_request(&format!("/similar/A10{parameters}"), None);
            assert_same_list(
                &expected,
                answer["items"].as_array().unwrap(),
                "item",
                parameters,
            );
        }
    }
}

#[test]
fn every_interface_agrees_on_an_autoencoder() {
    let interfaces = Interfaces::train("");
    interfaces.assert_all_recommendations_agree();
    interfaces.assert_all_similar_items_agree();
}

#[test]
fn every_interface_agrees_on_ease() {
    let interfaces = Interfaces::train("--preset ease");
    interfaces.assert_all_recommendations_agree();
    interfaces.assert_all_similar_items_agree();
}
