//! Times never make a list worse.

use std::collections::BTreeMap;

use super::TestDirectory;
use super::logs::{
    DATE_TIME, DAY, Sale, TIMED_HEADER, TIMED_SALES, find_last_time, format_time,
    generate_seasonal_sales,
};

fn train_timed_model() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_sales("timed.csv", &*TIMED_SALES);
    assert_eq!(
        directory.run_json("train timed.csv --out model")["uses_time"],
        true
    );
    directory
}

#[test]
fn dates_far_in_the_future_are_skipped_with_a_warning() {
    let directory = train_timed_model();
    let rows = TIMED_SALES.iter().enumerate().map(|(row, sale)| {
        let time = format_time(sale.time, DATE_TIME);
        sale.to_row_with_time(if row % 333 == 0 {
            "2099-12-31 00:00:00"
        } else {
            &time
        })
    });
    directory.write_lines("future-dates.csv", TIMED_HEADER, rows);
    directory.assert_warns("train future-dates.csv --out dirty", &["skipped 70 times"]);
    let [clean, dirty] = ["inspect model", "inspect dirty"].map(|line| directory.run_json(line));
    assert_eq!(clean["last_time"], dirty["last_time"]);
    assert_eq!(clean["validated_on"], dirty["validated_on"]);
    let [clean, dirty] = [clean, dirty].map(|it| it["validation"]["ndcg@100"].as_f64().unwrap());
    assert!(dirty > 0.95 * clean, "{dirty} against {clean}");
}

#[test]
fn fourteen_digits_are_a_date_and_a_time() {
    let directory = TestDirectory::new();
    directory.write_sales("timed.csv", &*TIMED_SALES);
    let rows = TIMED_SALES
        .iter()
        .map(|sale| sale.to_row_with_time(&format_time(sale.time, "%Y%m%d%H%M%S")));
    directory.write_lines("fourteen-digit-dates.csv", TIMED_HEADER, rows);
    let report = directory.run_json("inspect fourteen-digit-dates.csv");
    assert_eq!(report["per_month"][0]["label"], "2023-11");
    assert_eq!(report, directory.run_json("inspect timed.csv"));
}

#[test]
fn events_with_equal_times_have_equal_weights() {
    let directory = train_timed_model();
    let time = find_last_time(&TIMED_SALES);
    let departments = ["AB", "CD", "EF"]
        .into_iter()
        .flat_map(|user| user.chars().map(move |it| (user, it)));
    let rows = departments.flat_map(|(user, department)| {
        (10..20).map(move |item| format!("{user},{department}{item},{time}"))
    });
    directory.write_lines("tied-times.csv", TIMED_HEADER, rows);
    let lists = directory.list_items_by_user("recommend model --history tied-times.csv -k 20");
    assert_eq!(lists.len(), 3);
    for (user, items) in lists {
        for department in user.chars() {
            let count = items
                .iter()
                .filter(|item| item.starts_with(department))
                .count();
            assert!((4..=16).contains(&count), "{user}: {items:?}");
        }
    }
}

#[test]
fn one_event_with_its_time_gets_related_items() {
    let directory = train_timed_model();
    let end = find_last_time(&TIMED_SALES);
    let rows = [("recent", end), ("old", end - 1000 * DAY)]
        .map(|(user, time)| format!("{user},C10,{time}"));
    directory.write_lines("history.csv", TIMED_HEADER, rows);
    let lists = directory.list_items_by_user("recommend model --history history.csv");
    let untimed = directory.list_items("recommend model --like C10");
    assert_eq!([&lists["recent"], &lists["old"]], [&untimed; 2]);
    // One item in six is from this department.
    assert!(
        untimed.iter().filter(|item| item.starts_with('C')).count() >= 5,
        "{untimed:?}"
    );
}

#[test]
fn users_with_one_event_cannot_push_an_item_to_the_top() {
    let directory = TestDirectory::new();
    let mut sales = generate_seasonal_sales();
    directory.write_sales("customers.csv", &sales);
    let time = find_last_time(&sales) - 60;
    sales.extend((0..30).map(|visitor| Sale {
        user: format!("v{visitor}"),
        item: "PUSHED".into(),
        time,
    }));
    directory.write_sales("one-event-visitors.csv", &sales);
    assert_eq!(
        directory.run_json("train one-event-visitors.csv --out model")["uses_time"],
        true
    );
    let top_items = directory.list_items("recommend model --history customers.csv -k 1");
    let pushed_count = top_items.iter().filter(|item| *item == "PUSHED").count();
    assert!(
        top_items.len() == 800 && pushed_count <= 40,
        "{pushed_count}"
    );
}

#[test]
fn a_cold_start_user_gets_the_trending_items() {
    let directory = TestDirectory::new();
    let sales = generate_seasonal_sales();
    directory.write_sales("sales.csv", &sales);
    directory.run("train sales.csv --out model");
    let start = find_last_time(&sales) - 14 * DAY;
    let mut recent_counts = BTreeMap::<_, usize>::new();
    for sale in sales.iter().filter(|sale| sale.time > start) {
        *recent_counts.entry(&sale.item).or_default() += 1;
    }
    directory.write("history.csv", "customer,sku\nregular,P1\nnew,unknown\n");
    let lists = directory.list_items_by_user("recommend model --history history.csv");
    assert!(
        lists["new"]
            .iter()
            .all(|item| recent_counts.get(item) >= Some(&10)),
        "{lists:?}"
    );
}

#[test]
fn a_model_is_not_said_to_learn_from_data_after_its_cutoff() {
    let directory = TestDirectory::new();
    directory.write_sales("timed.csv", &*TIMED_SALES);
    let command = "train timed.csv --before 2024-02-01 --out model";
    let summary = directory.run(command);
    assert!(
        summary.contains("NDCG") && !summary.contains("that data too"),
        "{summary}"
    );
    let report = directory.run_json("inspect model");
    assert_eq!(report["learns_from_validation"], false);
    assert!(report["last_time"].as_u64().unwrap() < 1_706_745_600);
}
