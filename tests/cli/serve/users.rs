//! Lists by user id, from `--history`.

use serde_json::{Value, json};

use super::process::{ServerProcess, list_ids};
use super::shop::{create_shop, format_orders, list_orders, replace_file};
use crate::cli::TestDirectory;

fn list_events(customer: usize) -> Vec<Value> {
    let orders = list_orders(customer).into_iter();
    orders
        .map(|(item, time)| json!({"item": format!("s{item}"), "time": time}))
        .collect()
}

#[test]
fn a_user_gets_the_answer_for_their_stored_history() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--history orders.csv");
    for (customer, why) in [(1, false), (299, true)] {
        assert_eq!(
            server.post_recommend(&json!({"user": format!("c{customer}"), "why": why})),
            server.post_recommend(&json!({"history": list_events(customer), "why": why}))
        );
    }
}

#[test]
fn a_history_is_appended_to_the_users() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--history orders.csv");
    let session = json!({"item": "s2", "time": 1_700_000_001});
    let expected = server
        .post_recommend(&json!({"history": ([list_events(1), vec![session.clone()]].concat())}));
    assert_ne!(server.post_recommend(&json!({"user": "c1"})), expected);
    assert_eq!(
        server.post_recommend(&json!({"user": "c1", "history": [session]})),
        expected
    );
    assert_eq!(
        server.post_recommend(&json!({"user": "c1", "history": ["s2"]})),
        expected
    );
}

#[test]
fn an_appended_rating_without_a_time_replaces_the_stored_one() {
    let directory = TestDirectory::new();
    directory.run("train --preset ratings --epochs 2 --out model");
    directory.write(
        "ratings.csv",
        "user,item,rating,timestamp\n7,1,1,1500000000\n7,318,5,1500000001\n",
    );
    let server = ServerProcess::start(&directory, "--history ratings.csv");
    let rating = json!({"item": 1, "value": 5});
    assert_eq!(
        server.post_recommend(&json!({"user": 7, "history": [rating]})),
        server.post_recommend(&json!({"history": [rating, {"item": 318, "value": 5}]}))
    );
}

#[test]
fn an_unknown_user_gets_the_cold_start_list_until_the_file_has_them() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--history orders.csv");
    let answer = server.post_recommend(&json!({"user": "newcomer"}));
    assert_eq!(
        list_ids(&answer),
        server.recommend_ids(&json!({"history": []}))
    );
    assert_eq!(answer["source"], "popular");
    assert!(
        answer["warnings"][0]
            .as_str()
            .unwrap()
            .contains("unknown user")
    );

    replace_file(
        &directory,
        "orders.csv",
        format_orders("s") + "newcomer,s1,1700000000\n",
    );
    server.wait_for_health("reloads", 1);
    let answer = server.post_recommend(&json!({"user": "newcomer"}));
    assert_eq!(
        [&answer["source"], &answer["warnings"]],
        [&json!("personal"), &json!([])]
    );
}

#[test]
fn concurrent_requests_get_their_own_lists() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv --history orders.csv");
    let create_request = |customer: usize| json!({"user": format!("c{customer}"), "k": 1 + customer % 5, "where": [format!("price>={}", customer % 2 * 50)]});
    let requests: Vec<_> = (0..48).map(create_request).collect();
    let expected: Vec<_> = requests
        .iter()
        .map(|request| server.recommend_ids(request))
        .collect();
    let actual: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = requests
            .iter()
            .map(|request| scope.spawn(|| server.recommend_ids(request)))
            .collect();
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    });
    assert_eq!(actual, expected);
}
