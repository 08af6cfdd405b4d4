//! Columns, layouts and file formats are read correctly, or rejected with a flag that works.

use super::TestDirectory;
use crate::library::get_input_path;

/// The users, items, interactions and positives of `shop.csv`.
const SHOP_COUNTS: [u64; 4] = [30, 24, 150, 150];

#[test]
fn json_arrays_and_spreadsheets_hold_the_same_events_as_csv() {
    let directory = TestDirectory::new();
    assert_eq!(directory.inspect_counts("shop.csv"), SHOP_COUNTS);
    for name in ["json-array.json", "sheet.xlsx"] {
        assert_eq!(directory.inspect_counts(name), SHOP_COUNTS, "{name}");
        let [actual, expected] =
            [name, "shop.csv"].map(|it| directory.run_json(&format!("inspect {it}")));
        assert_eq!(actual["per_month"], expected["per_month"], "{name}");
        directory.assert_no_warning(&format!("inspect {name}"));
    }
}

#[test]
fn a_date_column_is_used_whatever_its_name() {
    let directory = TestDirectory::new();
    let report = directory.run_json("train unnamed-date.csv --out model");
    // 2024-03-01 and 2024-06-28.
    assert_eq!(
        [&report["first_time"], &report["last_time"]],
        [1_709_251_200, 1_719_532_800]
    );
    assert!(
        directory
            .capture_stderr("inspect unnamed-date.csv")
            .contains("bought_on")
    );

    directory.write(
        "two-dates.csv",
        "user,item,paid_on,sent_on\na,x,2024-01-01,2024-02-01\nb,y,2024-01-02,2024-02-02\n",
    );
    directory.assert_warns(
        "inspect two-dates.csv",
        &["paid_on", "sent_on", "--time-column"],
    );
    directory.assert_no_warning("inspect two-dates.csv --time-column paid_on");
    directory.write("no-dates.csv", "user,item,date\na,x,\nb,y,\n");
    directory.assert_warns("inspect no-dates.csv", &["\"date\" is empty"]);
}

#[test]
fn an_event_column_is_never_ignored_in_silence() {
    let directory = TestDirectory::new();
    directory.assert_fails("inspect ignored-verdict.csv", "--weights like=1,dislike=-1");
    assert_eq!(
        directory.inspect_counts("ignored-verdict.csv --weights like=1,dislike=-1"),
        [30, 24, 150, 115]
    );
    directory.assert_warns("inspect events.csv", &["\"event\"", "--weights"]);
}

#[test]
fn a_price_is_no_rating_and_unused_columns_are_named() {
    let directory = TestDirectory::new();
    assert_eq!(directory.inspect_counts("price-column.csv"), SHOP_COUNTS);
    let stderr = directory.capture_stderr("inspect price-column.csv");
    assert!(
        stderr
            .lines()
            .any(|it| it.starts_with("Unused columns") && it.contains("price")),
        "{stderr}"
    );
}

#[test]
fn rows_without_a_user_are_counted_in_a_warning() {
    TestDirectory::new().assert_warns("inspect python-missing-users.csv", &["75 rows"]);
}

#[test]
fn a_header_may_have_digits_in_its_names() {
    let directory = TestDirectory::new();
    directory.assert_fails(
        "inspect digit-in-header.csv",
        "--user-column and --item-column",
    );
    let counts = directory.inspect_counts(
        "digit-in-header.csv --user-column Email --item-column Line_sku --values pairs",
    );
    assert_eq!(counts, SHOP_COUNTS);
    directory.write(
        "books.csv",
        "reader,ISBN13\nann,9780000000019\nbob,9780000000019\n",
    );
    assert_eq!(directory.inspect_counts("books.csv"), [2, 1, 2, 2]);
}

#[test]
fn one_basket_a_line_needs_its_layout() {
    let directory = TestDirectory::new();
    directory.assert_fails("inspect basket-lines.csv", "--layout baskets");
    assert_eq!(
        directory.inspect_counts("basket-lines.csv --layout baskets"),
        [30, 37, 102, 102]
    );
}

#[test]
fn spaces_and_tabs_may_be_mixed() {
    assert_eq!(
        TestDirectory::new().inspect_counts("mixed-separators.txt"),
        [30, 24, 150, 52]
    );
}

#[test]
fn a_wide_table_may_have_an_item_named_score_and_histories_follow_its_layout() {
    let directory = TestDirectory::new();
    assert_eq!(directory.inspect_counts("wide-usual-word.csv"), SHOP_COUNTS);
    directory.run("train wide-usual-word.csv --out model");
    directory.write("history.csv", "user,band a,score\nann,1,1\n");
    let items = directory.list_items("recommend model --history history.csv -k 24");
    assert!(
        items.len() == 22 && !items.contains(&"score".into()),
        "{items:?}"
    );
}

#[test]
fn joined_exports_must_have_one_order_of_columns() {
    let directory = TestDirectory::new();
    directory.write("same.csv", "user,item\na,x\nuser,item\nb,y\n");
    assert_eq!(directory.inspect_counts("same.csv"), [2, 2, 2, 2]);
    directory.write("reordered.csv", "user,item\na,x\nitem,user\ny,b\n");
    directory.assert_fails("inspect reordered.csv", "reordered.csv, line 3");
}

/// Writes a copy of one Parquet file to each of `paths`.
fn write_parquet_parts(directory: &TestDirectory, paths: &[&str]) {
    for path in paths.iter().map(|path| directory.resolve_path(path)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::copy(get_input_path("../fixtures/plain.parquet"), path).unwrap();
    }
}

#[test]
fn hive_parts_need_no_extension() {
    let directory = TestDirectory::new();
    write_parquet_parts(&directory, &["plain.parquet", "hive/000000_0"]);
    for path in ["hive", "hive/000000_0"] {
        assert_eq!(
            directory.inspect_counts(path),
            directory.inspect_counts("plain.parquet")
        );
    }
}

#[test]
fn tables_that_keep_old_versions_are_rejected() {
    let directory = TestDirectory::new();
    for (format, metadata) in [
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Delta", "_delta_log/0.json"),
    ] {
        let table = format.to_lowercase();
        let paths = ["data/part-0.parquet", "data/part-1.parquet", metadata]
            .map(|it| format!("{table}/{it}"));
        write_parquet_parts(&directory, &paths.each_ref().map(String::as_str));
        directory.assert_fails(&format!("inspect {table}"), format);
    }
    directory.assert_fails("inspect iceberg/data", "Iceberg");
}
