//! Each endpoint's answers and errors.

use serde_json::json;

use super::process::{ServerProcess, list_ids};
use super::shop::{ITEM_COUNT, create_shop};
use crate::cli::TestDirectory;

#[test]
fn a_compact_model_is_served() {
    let directory = TestDirectory::new();
    directory.run("train --preset ratings --epochs 2 --out exact");
    directory.run("compact exact --out model");
    let server = ServerProcess::start(&directory, "");
    assert_eq!(
        server.recommend_ids(&json!({"history": [1, 2571], "k": 5})),
        directory.list_items("recommend model --like 1 2571 -k 5")
    );
}

#[test]
fn answers_equal_the_commands() {
    let directory = TestDirectory::new();
    directory.run("train --preset ratings --epochs 2 --out model");
    let server = ServerProcess::start(&directory, "");
    let history = json!([1, {"item": "2571", "value": 5, "time": 1_700_000_000}, "absent"]);
    let answer =
        server.post_recommend(&json!({"history": history, "k": 5, "where": {"genre": ["Comedy"]}}));
    assert_eq!(
        list_ids(&answer),
        directory.list_items("recommend model --like 1 2571 -k 5 --genre Comedy")
    );
    assert_eq!(
        [&answer["unknown"], &answer["source"], &answer["warnings"]],
        [&json!(["absent"]), &json!("personal"), &json!([])]
    );
    assert_eq!(
        server.recommend_ids(&json!({"history": [1], "candidates": [1556, 318]})),
        ["318", "1556"]
    );
    assert_eq!(
        server.get_path("/similar/1?k=3")["items"][0]["item"],
        directory.list_records("similar model 1")[0]["similar"]
    );
    let predictions =
        server.send_request("POST /predict", &[], r#"{"history": [1], "items": [318]}"#);
    assert!(predictions.expect_success()["items"][0]["prediction"].as_f64() > Some(4.0));
}

#[test]
fn invalid_requests_get_a_json_error() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv");
    let long_history = json!({"history": vec![1; 10_001]}).to_string();
    let long_value = json!({"history": [], "where": {"brand": "b".repeat(1001)}}).to_string();
    let large_body = " ".repeat((1 << 20) + 1);
    for (line, body, status, fragment) in [
        ("POST /recommend", "{", 400, "JSON"),
        ("POST /recommend", "{}", 422, "`history` or `user`"),
        (
            "POST /recommend",
            r#"{"history": [], "history": []}"#,
            422,
            "duplicate",
        ),
        (
            "POST /recommend",
            r#"{"history": [], "k": 1001}"#,
            422,
            "1 to 1000",
        ),
        (
            "POST /recommend",
            r#"{"history": [], "offset": 10001}"#,
            422,
            "offset",
        ),
        (
            "POST /recommend",
            r#"{"history": [], "top": 1}"#,
            422,
            "`top`",
        ),
        (
            "POST /recommend",
            r#"{"history": [], "where": {"color": "red"}}"#,
            422,
            "color",
        ),
        (
            "POST /recommend",
            r#"{"history": [], "where": ["price<cheap"]}"#,
            422,
            "needs a number",
        ),
        (
            "POST /recommend",
            r#"{"history": [], "max_per": {"brand": 0}}"#,
            422,
            "max_per",
        ),
        ("POST /recommend", r#"{"user": "c1"}"#, 422, "--history"),
        ("POST /recommend", &long_history, 422, "10000 entries"),
        ("POST /recommend", &long_value, 422, "1000 bytes"),
        ("POST /recommend", &large_body, 413, "limit"),
        (
            "POST /predict",
            r#"{"history": [], "items": ["s1"]}"#,
            422,
            "--preset ratings",
        ),
        ("GET /recommend", "", 405, "endpoint"),
        ("GET /similar/absent", "", 404, "absent"),
        ("GET /similar/s1?max_per=brand", "", 422, "category=2"),
        ("GET /elsewhere", "", 404, "endpoint"),
    ] {
        let response = server.send_request(line, &[], body);
        let has_fragment = response.body["error"]
            .as_str()
            .is_some_and(|error| error.contains(fragment));
        assert!(
            response.status == status && has_fragment,
            "expected {status} with {fragment:?}: {response:?}"
        );
    }
}

#[test]
fn health_identifies_the_model() {
    let directory = create_shop();
    let checksum = cinecoder::Model::load(directory.resolve_path("model"))
        .unwrap()
        .compute_checksum()
        .unwrap();
    let expected = json!({
        "status": "ok",
        "items": ITEM_COUNT,
        "reloads": 0,
        "checksum": format!("{checksum:08x}"),
        "preset": "fast",
        "last_event": "2023-11-14T22:13:20Z",
    });
    assert_eq!(
        ServerProcess::start(&directory, "").get_path("/health"),
        expected
    );
}

#[test]
fn responses_have_the_fields_that_openapi_lists() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "");
    let spec = server.get_path("/openapi.json");
    for (path, method, response) in [
        (
            "/recommend",
            "post",
            server.post_recommend(&json!({"history": ["s1"]})),
        ),
        ("/similar/{id}", "get", server.get_path("/similar/s1")),
        ("/health", "get", server.get_path("/health")),
    ] {
        let schema = &spec["paths"][path][method]["responses"]["200"]["content"]["application/json"]
            ["schema"];
        let [expected, actual] = [&schema["properties"], &response].map(|object| {
            object
                .as_object()
                .unwrap()
                .keys()
                .collect::<std::collections::BTreeSet<_>>()
        });
        assert_eq!(actual, expected, "{path}");
    }
}

#[test]
fn metrics_start_at_zero_and_count_by_route() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "");
    let read_metrics = || {
        [
            r#"requests_total{route="/recommend",status="200"}"#,
            r#"request_seconds_count{route="/recommend"}"#,
            r#"requests_total{route="/recommend",status="503"}"#,
            r#"request_seconds_count{route="/similar/{*id}"}"#,
            r#"reloads_total{outcome="refused"}"#,
            "stale",
        ]
        .map(|series| server.read_metric(series))
    };
    assert_eq!(read_metrics(), [0; 6]);
    server.post_recommend(&json!({"history": ["s1"]}));
    assert_eq!(read_metrics(), [1, 1, 0, 0, 0, 0]);
    assert_eq!(
        server.read_metric("last_event_timestamp_seconds"),
        1_700_000_000
    );
}
