//! The ids, values and events of a history mean what they did in training.

use super::TestDirectory;
use super::logs::parse_item_number;

#[test]
fn an_id_matches_exactly_or_is_unknown() {
    let directory = TestDirectory::with_group_model();
    directory.write(
        "similar-ids.csv",
        "customer,sku\nx,SKU-012\ny,sku_12\nz,SKU-12\n",
    );
    let line = "recommend model --history similar-ids.csv -k 1";
    directory.assert_warns(line, &["2 pairs"]);
    let sources: Vec<_> = directory
        .list_records(line)
        .iter()
        .map(|row| row["source"].clone())
        .collect();
    assert_eq!(sources, ["popular", "popular", "personal"]);
    directory.assert_fails("recommend model --like SKU-012", "no item");
    directory.assert_fails("similar model sku_12", "no item");

    directory.write("deny.txt", "SKU-012\nSKU-13\n");
    let items = directory.list_items("recommend model --like SKU-11 -k 40 --deny deny.txt");
    assert!(items.contains(&"SKU-12".into()) && !items.contains(&"SKU-13".into()));
}

#[test]
fn an_integer_id_may_be_written_as_a_float() {
    let directory = TestDirectory::new();
    directory.write("log.csv", "user,item\na,22423\na,5\nb,22423\nb,6\nc,5\n");
    directory.run("train log.csv --out model");
    directory.write("integer.csv", "user,item\nann,22423\n");
    directory.write("float.csv", "user,item\nann,22423.0\n");
    directory.write("float.jsonl", r#"{"user": "ann", "item": 22423.0}"#);
    let expected = directory.list_records("recommend model --history integer.csv");
    for name in ["float.csv", "float.jsonl"] {
        assert_eq!(
            directory.list_records(&format!("recommend model --history {name}")),
            expected
        );
    }
}

#[test]
fn a_history_in_which_nothing_matches_is_an_error() {
    let directory = TestDirectory::new();
    directory.run("train shop.csv --items filter-operator.csv --out model");
    directory.write("other-shop.csv", "customer,sku\nann,q1\nbob,q2\n");
    directory.write(
        "minutes.txt",
        "Minutes of the meeting\nNothing was decided\n",
    );
    directory.write("page.html", "<html>\n<p>\nLamp 1\n</p>\n</html>\n");
    directory.write("no-ratings.csv", "Date,Name,Year,Letterboxd URI,Rating\n");
    directory.write("readme.md", "# Lamps\n\nLamp 1\n");
    for name in [
        "other-shop.csv",
        "minutes.txt",
        "page.html",
        "readme.md",
        "no-ratings.csv",
        "imdb-ratings.csv",
    ] {
        directory.assert_fails(
            &format!("recommend model --history {name} --out top.csv"),
            name,
        );
    }
    assert!(!directory.resolve_path("top.csv").exists());
}

#[test]
fn five_stars_are_not_dislikes_on_a_ten_point_model() {
    let directory = TestDirectory::new();
    directory.write_rating_logs();
    directory.run("train out-of-ten.csv --out model");
    let line = "recommend model --history out-of-five.csv -k 3";
    directory.assert_fails(line, "--scale 5");
    let items = directory.list_items(&format!("{line} --scale 5"));
    assert!(items.len() == 60 && items.iter().all(|item| parse_item_number(item) <= 10));

    // The hint holds for one person's file too.
    directory.write("person.csv", "item,rating\nm1,5\nm2,4\nm3,5\n");
    directory.assert_fails("recommend model --history person.csv", "--scale 5");
    let items = directory.list_items("recommend model --history person.csv -k 3 --scale 5");
    assert!(items.len() == 3 && items.iter().all(|item| parse_item_number(item) <= 10));
}

#[test]
fn an_event_without_a_weight_is_not_a_like() {
    let directory = TestDirectory::new();
    directory.write(
        "history.csv",
        "user,item,event\nann,p1,like\nann,p2,return\n",
    );
    directory.run("train ignored-verdict.csv --weights like=1,dislike=-1 --out weighted");
    directory.assert_fails(
        "recommend weighted --history history.csv",
        "\"return\" has no weight",
    );
    directory.run("train shop.csv --out unweighted");
    directory.assert_fails("recommend unweighted --history history.csv", "\"return\"");
    directory.write("history.csv", "user,item,event\nann,p1,wish\n");
    directory.assert_warns(
        "recommend unweighted --history history.csv",
        &["no weight", "\"wish\""],
    );
}

#[test]
fn a_film_marked_not_interested_is_never_recommended() {
    let directory = TestDirectory::new();
    directory.run("train --max-items 500 --epochs 5 --out model");
    let export = "Title,Year,imdbID,movieId,Rating,Status\nToy Story,1995,tt0114709,1,5,watched\n";
    directory.write("export.csv", export);
    let line = "recommend model --history export.csv";
    let items = directory.list_items(line);
    directory.write(
        "export.csv",
        format!(
            "{export},,,{},,not interested\n,,,{},,watchlist\n",
            items[0], items[1]
        ),
    );
    let filtered = directory.list_items(line);
    assert!(
        !filtered.contains(&items[0]) && filtered.contains(&items[1]),
        "{filtered:?}"
    );

    // Nested JSON is no supported export, so it must not give a list.
    directory.assert_fails(
        "recommend model --history person-json.json",
        "person-json.json",
    );
}

#[test]
fn a_goodreads_export_has_likes_dislikes_and_unread_books() {
    let directory = TestDirectory::new();
    directory.run("train shop.csv --items filter-operator.csv --out model");
    let items = directory.list_items("recommend model --history person-shelves.csv -k 24");
    assert!(items.len() == 21 && items.contains(&"p17".into()));
    assert_eq!(
        items,
        directory.list_items("recommend model --like p1 p2 --dislike p9 -k 24")
    );
}
