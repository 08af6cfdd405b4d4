//! Filters, caps, boosts and paging mean what they say.

use super::TestDirectory;
use super::logs::parse_item_number;

/// In the table, item `p{n}` has a stock of `[0, 4, 9][n % 3]` and a price of `10 * (n % 4 + 1)`.
const RECOMMEND: &str = "recommend model --like p1 --items filter-operator.csv";
const SIMILAR: &str = "similar model p1 --items filter-operator.csv";

fn train_shop_model() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.run("train shop.csv --out model");
    directory
}

/// The item numbers in `column` of a command's rows, in order.
#[track_caller]
fn list_numbers(directory: &TestDirectory, line: &str, column: &str) -> Vec<u32> {
    let rows = directory.list_records(line);
    rows.iter()
        .map(|row| parse_item_number(row[column].as_str().unwrap()))
        .collect()
}

#[test]
fn every_operator_selects_the_items_that_pass_it() {
    type Predicate = fn(u32, u32) -> bool;
    let directory = train_shop_model();
    let cases: [(&str, Predicate); 9] = [
        ("stock!=0", |stock, _| stock != 0),
        ("stock=0", |stock, _| stock == 0),
        ("price<20", |_, price| price < 20),
        ("price<=20", |_, price| price <= 20),
        ("price>20", |_, price| price > 20),
        ("price>=20", |_, price| price >= 20),
        ("price=20.00", |_, price| price == 20),
        (
            "price>10 --where price<40 --where stock>0",
            |stock, price| price > 10 && price < 40 && stock > 0,
        ),
        ("stock!=0 --where stock!=9", |stock, _| stock == 4),
    ];
    for (command, column) in [(RECOMMEND, "item"), (SIMILAR, "similar")] {
        let all = list_numbers(&directory, &format!("{command} -k 24"), column);
        assert_eq!(all.len(), 23);
        for (condition, passes) in cases {
            let mut expected = all.clone();
            expected.retain(|&item| passes([0, 4, 9][item as usize % 3], 10 * (item % 4 + 1)));
            let line = format!("{command} -k 24 --where {condition}");
            assert_eq!(list_numbers(&directory, &line, column), expected, "{line}");
        }
    }
    directory.assert_no_warning(&format!("{RECOMMEND} --where stock!=0"));
}

#[test]
fn a_value_that_no_item_has_is_a_warning_and_an_invalid_condition_an_error() {
    let directory = train_shop_model();
    directory.assert_warns(
        &format!("{RECOMMEND} --where stock=7"),
        &["--where", "\"7\"", "stock"],
    );
    directory.assert_warns(&format!("{RECOMMEND} --where price<5"), &["price<5"]);
    directory.assert_warns(
        &format!("{RECOMMEND} --boost stock=7:1"),
        &["--boost", "\"7\""],
    );
    directory.assert_warns(&format!("{SIMILAR} --where stock=7"), &["\"7\""]);
    let bulk = "recommend model --history shop.csv --items filter-operator.csv --where stock=7";
    assert_eq!(directory.list_warnings(bulk).len(), 1);
    for (flags, expected) in [
        ("--where stock", "invalid condition"),
        ("--where price<cheap", "needs a number"),
        ("--max-per colour=2", "colour"),
        ("--max-per stock=0", "--max-per"),
        ("--max-per stock", "--max-per"),
        ("--boost stock=0", "invalid boost"),
        ("--boost stock=0:NaN", "--boost"),
    ] {
        directory.assert_fails(&format!("{RECOMMEND} {flags}"), expected);
    }
}

#[test]
fn true_matches_yes() {
    let directory = TestDirectory::with_group_model();
    let line = "recommend model --like SKU-1 --items groups-items.csv --where in_stock=true";
    directory.assert_no_warning(line);
    assert_eq!(
        directory.list_items(line),
        directory.list_items("recommend model --like SKU-1")
    );
}

#[test]
fn max_per_keeps_the_best_items_of_each_value_and_fills_the_list() {
    let directory = train_shop_model();
    for (command, column) in [(RECOMMEND, "item"), (SIMILAR, "similar")] {
        let mut expected = list_numbers(&directory, &format!("{command} -k 24"), column);
        let mut counts = [0; 4];
        expected.retain(|&item| {
            counts[item as usize % 4] += 1;
            counts[item as usize % 4] <= 2
        });
        let list_capped = |flags| {
            list_numbers(
                &directory,
                &format!("{command} --max-per price=2 {flags}"),
                column,
            )
        };
        assert_eq!(list_capped("-k 24"), expected);
        assert_eq!(list_capped("-k 7"), expected[..7]);
        assert_eq!(list_capped("-k 3 --offset 4"), expected[4..7]);
    }
}

#[test]
fn a_boost_adds_its_amount_to_the_items_that_match() {
    let directory = train_shop_model();
    let list_scores = |flags: &str| {
        let mut scores = [0.0; 24];
        for row in directory.list_records(&format!("{RECOMMEND} -k 24 {flags}")) {
            scores[parse_item_number(row["item"].as_str().unwrap()) as usize] =
                row["score"].as_f64().unwrap();
        }
        scores
    };
    let plain = list_scores("");
    let boosted = list_scores("--boost stock=0:0.5 --boost price>=40:-2");
    for item in (0..24).filter(|&item| item != 1) {
        let expected = 0.5 * f64::from(item % 3 == 0) - 2.0 * f64::from(item % 4 == 3);
        assert!(
            (boosted[item] - plain[item] - expected).abs() < 1e-4,
            "p{item}"
        );
    }
    let top = list_numbers(
        &directory,
        &format!("{RECOMMEND} -k 8 --boost stock=0:50"),
        "item",
    );
    assert!(top.len() == 8 && top.iter().all(|item| item % 3 == 0));
}

#[test]
fn pages_join_into_the_whole_list() {
    let directory = train_shop_model();
    for command in [RECOMMEND, SIMILAR] {
        let get_page =
            |offset| directory.list_records(&format!("{command} -k 10 --offset {offset}"));
        assert_eq!(
            [0, 10, 20, 30].map(get_page).concat(),
            directory.list_records(&format!("{command} -k 24"))
        );
    }
    let first_page = directory.list_items_by_user("recommend model --history shop.csv -k 6");
    let second_half =
        directory.list_items_by_user("recommend model --history shop.csv -k 3 --offset 3");
    assert_eq!(first_page.len(), 30);
    assert!(
        first_page
            .iter()
            .all(|(user, items)| items[3..] == second_half[user])
    );
}

#[test]
fn an_empty_deny_file_is_a_warning() {
    let directory = train_shop_model();
    for contents in ["", "sku\n"] {
        directory.write("sold-out.csv", contents);
        directory.assert_warns(
            "recommend model --like p1 --deny sold-out.csv",
            &["sold-out.csv"],
        );
    }
    directory.write("sold-out.csv", "sku\np2\n");
    directory.assert_no_warning("recommend model --like p1 --deny sold-out.csv");
}

#[test]
fn a_missing_number_fails_every_comparison() {
    let directory = train_shop_model();
    directory.write(
        "stock.csv",
        "sku,stock,region\np2,n/a,NA\np3,NaN,EU\np4,,EU\np5,3,EU\np6,0,EU\n",
    );
    let list_items = |condition| {
        directory.list_items(&format!(
            "recommend model --like p1 --items stock.csv --where {condition}"
        ))
    };
    assert_eq!(list_items("stock!=0"), ["p5"]);
    assert_eq!(list_items("stock>0"), ["p5"]);
    assert_eq!(list_items("region!=EU"), ["p2"]);
}

#[test]
fn a_list_of_items_may_be_json() {
    let directory = train_shop_model();
    for contents in [
        r#"["p2", "p3"]"#,
        r#"[{"sku": "p2"}, {"sku": "p3"}]"#,
        "{\"sku\": \"p2\"}\n{\"sku\": \"p3\"}\n",
    ] {
        directory.write("allow.json", contents);
        let mut items = directory.list_items("recommend model --like p1 --allow allow.json");
        items.sort();
        assert_eq!(items, ["p2", "p3"], "{contents}");
    }
    directory.write("deny.json", r#"[{"code": "p2"}]"#);
    directory.assert_fails(
        "recommend model --like p1 --deny deny.json",
        "no column of items",
    );
}
