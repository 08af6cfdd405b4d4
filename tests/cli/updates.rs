//! `train --from` never replaces a model with a worse one.

use serde_json::Value;

use super::TestDirectory;
use super::logs::{
    DATE_TIME, DAY, START, Sale, TIMED_HEADER, TIMED_SALES, find_last_time, format_time,
};

/// The end of the base model's data, ten days before that of the whole log.
fn get_base_end() -> u32 {
    (find_last_time(&TIMED_SALES) / DAY - 10) * DAY
}

/// A directory with the whole log in `timed.csv`, and `base` trained on `earlier.csv`.
fn train_base_model() -> TestDirectory {
    let directory = TestDirectory::new();
    let base_end = get_base_end();
    directory.write_sales("timed.csv", &*TIMED_SALES);
    directory.write_sales(
        "earlier.csv",
        TIMED_SALES.iter().filter(|sale| sale.time < base_end),
    );
    assert_eq!(
        directory.run_json("train earlier.csv --out base")["uses_time"],
        true
    );
    directory
}

/// Asserts that an update of `base` in place is rejected for `reason`, and that `--force` accepts it.
#[track_caller]
fn assert_rejected_unless_forced(directory: &TestDirectory, arguments: &str, reason: &str) {
    let base = directory.read("base");
    let command = format!("train {arguments} --from base --out base");
    directory.assert_fails(&command, reason);
    directory.assert_fails(&command, "--force");
    assert!(directory.read("base") == base && !directory.resolve_path("base.checkpoint").exists());
    directory.run(&format!(
        "train {arguments} --from base --force --out forced"
    ));
    assert!(directory.read("forced") != base);
}

fn get_ndcg(score: &Value) -> f64 {
    score["ndcg@100"].as_f64().unwrap()
}

#[test]
fn a_clean_update_replaces_its_base_and_reports_both_scores() {
    let directory = train_base_model();
    directory.assert_no_warning("train timed.csv --from base --out update");
    let report = directory.run_json("train timed.csv --from base --out base");
    assert_eq!(report["uses_time"], true);
    assert!(get_ndcg(&report["validation"]) > 0.9 * get_ndcg(&report["base_validation"]));
    assert_eq!(
        directory.run_json("inspect base")["last_time"],
        find_last_time(&TIMED_SALES)
    );
}

#[test]
fn an_export_that_lost_most_items_is_rejected() {
    let directory = TestDirectory::new();
    directory.write_group_log();
    directory.run("train groups.csv --items groups-items.csv --out base");
    let rows = (0..30).map(|row| format!("c{},SKU-{}", row / 3 * 4, 1 + row % 6));
    directory.write_lines("partial-export.csv", "customer,sku", rows);
    assert_rejected_unless_forced(&directory, "partial-export.csv", "lacks the items");
}

#[test]
fn a_truncated_export_is_rejected() {
    let directory = train_base_model();
    directory.write_sales("truncated.csv", &TIMED_SALES[..TIMED_SALES.len() * 3 / 10]);
    assert_rejected_unless_forced(&directory, "truncated.csv", "of the base model's events");
}

#[test]
fn an_export_that_ends_earlier_is_rejected() {
    let directory = train_base_model();
    let end = get_base_end() - 5 * DAY;
    directory.write_sales(
        "stale.csv",
        TIMED_SALES.iter().filter(|sale| sale.time < end),
    );
    assert_rejected_unless_forced(&directory, "stale.csv", "the data ends on");
}

#[test]
fn an_export_without_times_is_rejected() {
    let directory = train_base_model();
    let pairs = TIMED_SALES
        .iter()
        .map(|sale| format!("{},{}", sale.user, sale.item));
    directory.write_lines("pairs.csv", "customer,sku", pairs);
    assert_rejected_unless_forced(&directory, "pairs.csv", "had times");
    let unreadable = TIMED_SALES
        .iter()
        .map(|sale| sale.to_row_with_time("########"));
    directory.write_lines("unreadable.csv", TIMED_HEADER, unreadable);
    assert_rejected_unless_forced(&directory, "unreadable.csv", "had times");
}

#[test]
fn a_bulk_import_on_the_last_day_is_rejected() {
    let directory = train_base_model();
    let last_day = find_last_time(&TIMED_SALES) / DAY * DAY;
    let imported = TIMED_SALES.iter().step_by(4).map(|sale| Sale {
        time: last_day + sale.time % DAY,
        ..sale.clone()
    });
    directory.write_sales(
        "import.csv",
        TIMED_SALES.iter().chain(&imported.collect::<Vec<_>>()),
    );
    assert_rejected_unless_forced(&directory, "import.csv", "bulk import");
}

#[test]
fn an_update_that_validates_worse_than_its_base_is_rejected() {
    let directory = train_base_model();
    assert_rejected_unless_forced(&directory, "timed.csv --rate 100", "neither model has seen");
}

#[test]
fn a_rolling_window_is_accepted() {
    let directory = train_base_model();
    let base_end = get_base_end();
    for (name, end) in [("first.csv", base_end), ("second.csv", base_end + 10 * DAY)] {
        let window = end - 45 * DAY..end;
        directory.write_sales(
            name,
            TIMED_SALES
                .iter()
                .filter(|sale| window.contains(&sale.time)),
        );
    }
    // The window is the base model's whole data, or else shorter than it.
    directory.run("train first.csv --out windowed");
    for base in ["windowed", "base"] {
        let report = directory.run_json(&format!("train second.csv --from {base} --out {base}"));
        assert!(
            report["first_time"].as_u64() > Some((START + 30 * DAY).into()),
            "{base}"
        );
        assert!(
            get_ndcg(&report["validation"]) > get_ndcg(&report["baseline"]),
            "{base}"
        );
    }
}

#[test]
fn a_few_invalid_dates_are_skipped_and_the_update_keeps_its_times() {
    let directory = train_base_model();
    let clean_score =
        get_ndcg(&directory.run_json("train timed.csv --from base --out update")["validation"]);
    for (invalid_time, period, expected_warning) in [
        ("0000-00-00 00:00:00", TIMED_SALES.len(), "skipped 1 date"),
        ("2099-12-31 00:00:00", 333, "skipped 69 times"),
    ] {
        let rows = TIMED_SALES.iter().enumerate().map(|(row, sale)| {
            let time = format_time(sale.time, DATE_TIME);
            sale.to_row_with_time(if row % period == 100 {
                invalid_time
            } else {
                &time
            })
        });
        directory.write_lines("dirty.csv", TIMED_HEADER, rows);
        let command = "train dirty.csv --from base --out update";
        directory.assert_warns(command, &["dirty.csv", expected_warning]);
        let report = directory.run_json(command);
        assert_eq!(report["uses_time"], true);
        assert!(get_ndcg(&report["validation"]) > 0.95 * clean_score);
    }
}

#[test]
fn an_update_reports_no_score_on_events_that_its_base_has_seen() {
    let directory = train_base_model();
    let create_command = |before: u32| {
        format!(
            "train timed.csv --from base --before {} --out update",
            format_time(before, "%Y-%m-%d")
        )
    };
    let earlier_cutoff = create_command(get_base_end() - 15 * DAY);
    directory.assert_fails(&earlier_cutoff, "the update is rejected");
    let leaking = earlier_cutoff + " --force";
    directory.assert_warns(&leaking, &["no score is reported"]);
    let report = directory.run_json(&leaking);
    assert!(report["validation"].is_null() && report["test"].is_null());
    assert!(!directory.run(&leaking).contains("NDCG"));

    let report = directory.run_json(&create_command(get_base_end() + DAY));
    assert!(get_ndcg(&report["validation"]) > 0.0);
    assert!(
        directory.run_json("train earlier.csv --from base --out update")["validation"].is_null()
    );
}

#[test]
fn an_update_without_times_learns_from_new_users() {
    let directory = TestDirectory::with_group_model();
    // 300 new customers buy the same known items, from two groups that had no customer in common.
    let rows = (0..300)
        .flat_map(|user| [1, 2, 3, 31, 32, 33].map(|item| format!("new{user},SKU-{item}\n")));
    directory.write_extended("grown.csv", "groups.csv", &rows.collect::<String>());
    assert_eq!(
        directory.run_json("train grown.csv --from model --out update")["users"],
        600
    );
    let count_other_group = |model: &str| {
        let items =
            directory.list_items(&format!("recommend {model} --like SKU-1 SKU-2 SKU-3 -k 3"));
        items
            .iter()
            .filter(|item| ["SKU-31", "SKU-32", "SKU-33"].contains(&item.as_str()))
            .count()
    };
    assert_eq!(count_other_group("model"), 0);
    assert!(count_other_group("update") >= 2);
}

#[test]
fn force_needs_a_base_model() {
    TestDirectory::new().assert_fails("train clean.csv --force --out model", "--from");
}
