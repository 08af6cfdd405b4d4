//! How an item table is joined, and which of its items are cold-start items.

use super::TestDirectory;

/// Asserts that `model` gives each item `p{n}` the title `Lamp {n}`.
#[track_caller]
fn assert_has_lamp_titles(directory: &TestDirectory) {
    let rows = directory.list_records("recommend model --like p1 -k 24");
    assert_eq!(rows.len(), 23);
    for row in rows {
        assert_eq!(
            row["title"],
            row["item"].as_str().unwrap().replace('p', "Lamp ")
        );
    }
    assert_eq!(directory.run_json("inspect model")["titles"], 24);
}

#[test]
fn a_table_is_joined_on_the_column_whose_ids_match() {
    let directory = TestDirectory::new();
    let stderr = directory.capture_stderr("train shop.csv --items items-other-ids.csv --out model");
    assert!(
        stderr.contains("24 of 24 items") && stderr.contains("article_code"),
        "{stderr}"
    );
    assert_has_lamp_titles(&directory);
}

#[test]
fn a_dropped_item_is_not_a_cold_start_item_of_a_later_table() {
    let directory = TestDirectory::new();
    let events = (0..200).map(|index| format!("u{},p{}", index / 5, index % 8));
    directory.write_lines(
        "events.csv",
        "user,item",
        events.chain(["u0,rare".to_owned()]),
    );
    let ids = (0..8)
        .map(|item| format!("p{item}"))
        .chain(["rare".into(), "new".into()]);
    directory.write_lines(
        "stock.csv",
        "item,category",
        ids.map(|id| format!("{id},lamps")),
    );
    directory.run("train events.csv --min-per-item 2 --out model");
    let rows = directory.list_records("recommend model --like p1 -k 20 --items stock.csv");
    let is_listed = |id: &str| rows.iter().any(|row| row["item"] == id);
    assert!(is_listed("new") && !is_listed("rare"), "{rows:?}");
}

#[test]
fn a_table_with_few_matching_ids_is_rejected_unless_its_column_is_named() {
    let directory = TestDirectory::new();
    let rows = (22..46).map(|item| format!("p{item},Sofa {item}"));
    directory.write_lines("sofas.csv", "id,title", rows);
    directory.assert_fails(
        "train shop.csv --items sofas.csv --out model",
        "only 2 of 24 items",
    );
    directory.assert_fails(
        "train shop.csv --items sofas.csv --out model",
        "--items-id-column",
    );
    directory.assert_fails(
        "train shop.csv --items sofas.csv --items-id-column code --out model",
        "no column \"code\"",
    );
    assert!(!directory.resolve_path("model").exists());
    let stderr = directory.capture_stderr(
        "train shop.csv --items items-other-ids.csv --items-id-column id --out model",
    );
    assert!(
        stderr.contains("2 of 24 items, by column \"id\""),
        "{stderr}"
    );

    directory.run("train shop.csv --out model");
    let line = "recommend model --like p1 -k 50 --items sofas.csv";
    directory.assert_fails(line, "--items-id-column");
    assert!(
        directory
            .run(&format!("{line} --items-id-column id"))
            .contains("Sofa 22")
    );
}

#[test]
fn titles_come_from_a_column_of_product_names_and_ids_are_not_titles() {
    let directory = TestDirectory::new();
    directory.run("train shop.csv --items items-title-column.csv --out model");
    assert_has_lamp_titles(&directory);

    directory.write(
        "untitled.csv",
        directory
            .read_text("items-title-column.csv")
            .replace("prod_name", "shelf"),
    );
    assert!(
        directory
            .capture_stderr("train shop.csv --items untitled.csv --out model")
            .contains("no titles")
    );
    assert_eq!(directory.run_json("inspect model")["titles"], 0);
}

#[test]
fn nested_genres_and_release_dates_are_parsed() {
    let directory = TestDirectory::new();
    directory.run("train shop.csv --items items-nested-genres.csv --out model");
    directory.assert_fails(
        "recommend model --like p1 --genre Loud",
        "[Bright, Calm, Retro]",
    );
    assert_eq!(
        directory
            .list_items("recommend model --like p1 -k 24 --genre Calm")
            .len(),
        16
    );
    let rows = directory.list_records("recommend model --like p1 --from-year 2002 --to-year 2002");
    assert!(rows.iter().any(|row| row["item"] == "p2"));
    assert!(
        rows.iter()
            .all(|row| row["title"].as_str().unwrap().ends_with("(2002)"))
    );
}

#[test]
fn the_last_row_of_a_duplicate_id_counts_and_is_named() {
    let directory = TestDirectory::with_group_model();
    directory.write_extended("duplicate-item.csv", "groups-items.csv", "SKU-2,cat0,no\n");
    let line = "recommend model --like SKU-1 -k 40 --items duplicate-item.csv --where in_stock=yes";
    directory.assert_warns(line, &["duplicate", "SKU-2"]);
    let items = directory.list_items(line);
    assert!(items.len() == 38 && !items.contains(&"SKU-2".into()));
}

#[test]
fn a_ragged_row_is_a_warning_with_its_line() {
    let directory = TestDirectory::new();
    directory.write_extended("ragged.csv", "filter-operator.csv", "p24,Lamp, tall,4,10\n");
    directory.assert_warns(
        "inspect shop.csv --items ragged.csv",
        &["ragged.csv, line 26"],
    );
}

#[test]
fn only_an_item_without_events_is_a_cold_start_item() {
    let directory = TestDirectory::new();
    directory.write_group_log();
    directory.write_extended("rare-items.csv", "groups.csv", "c0,RARE-1\nc4,RARE-1\n");
    directory.write_extended(
        "table.csv",
        "groups-items.csv",
        "RARE-1,cat0,yes\nNEW-1,cat0,yes\n",
    );
    directory.run("train rare-items.csv --items table.csv --min-per-item 10 --out model");
    directory.write("history.csv", "customer,sku\nann,SKU-1\nann,SKU-2\n");
    for history in [
        "--like SKU-1 SKU-2",
        "--history history.csv",
        "--like SKU-1 SKU-2 --obscurity 1",
    ] {
        let rows = directory.list_records(&format!("recommend model {history} -k 100 --why"));
        assert!(rows.len() == 39 && rows.iter().all(|row| row["item"] != "RARE-1"));
        let (cold, warm): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row["cold_start"] == 1);
        assert!(cold.len() == 1 && cold[0]["item"] == "NEW-1", "{cold:?}");
        assert_eq!(cold[0]["because"].as_str().unwrap_or_default(), "");
        assert!(warm[0]["because"].as_str().unwrap().starts_with("SKU-"));
    }
    let table = directory.run("recommend model --like SKU-1 SKU-2 -k 100 --why");
    let line = table.lines().find(|line| line.contains("NEW-1")).unwrap();
    assert!(line.contains("cold") && !line.contains("because"), "{line}");
}
