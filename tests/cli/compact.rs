//! The commands that make a site's files small.

use super::TestDirectory;

#[test]
fn a_compact_model_is_smaller_and_gives_similar_lists() {
    let directory = TestDirectory::new();
    directory.run("train --max-items 1000 --epochs 5 --out exact");
    directory.run("compact exact --out compact");
    assert!(directory.read("compact").len() < directory.read("exact").len() * 6 / 10);
    assert_eq!(
        directory.run_json("inspect compact"),
        directory.run_json("inspect exact")
    );

    let exact = directory.list_items("recommend exact --like 1 2571 -k 20");
    let compact = directory.list_items("recommend compact --like 1 2571 -k 10");
    assert_eq!(compact.len(), 10);
    assert!(compact.iter().all(|item| exact.contains(item)));

    directory.assert_fails("compact exact --out exact", "is an input");
    directory.assert_fails("compact clean.csv --out other", "not a whole");
    assert!(!directory.resolve_path("other").exists());
}

#[test]
fn max_items_keeps_the_most_popular_items_and_no_other_title() {
    let directory = TestDirectory::new();
    directory.write("few.csv", "user,item\na,x\na,y\nb,y\nb,z\nc,y\nc,z\nd,w\n");
    directory.run("subsample few.csv --max-items 2 --out kept.csv");
    let rows = directory.read_rows("kept.csv");
    let pairs: Vec<_> = rows.iter().map(|row| row[..2].concat()).collect();
    assert_eq!(pairs, ["ay", "by", "bz", "cy", "cz"]);
    directory.assert_fails(
        "subsample few.csv --max-items 0 --out kept.csv",
        "--max-items",
    );

    directory.run("train --max-items 300 --epochs 1 --out model");
    assert_eq!(directory.run_json("inspect model")["titles"], 300);
}
