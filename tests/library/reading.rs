//! Tables as people save them.

use std::io::Write;

use cinecoder::Dataset;
use cinecoder::data::{ColumnNames, ReadOptions, Values};

use super::{assert_fails, get_input_path, list_pairs, parse_dataset};

fn read_sample(name: &str) -> cinecoder::Result<Dataset> {
    Dataset::read(get_input_path(name), &ReadOptions::default())
}

#[test]
fn sample_files_give_their_counts() {
    for (name, likes) in [
        ("clean.csv", 5),
        ("item-first.csv", 5),
        ("spreadsheet.csv", 5),
        ("rerated.csv", 5),
        ("ten-point.csv", 5),
        ("plays.tsv", 8),
        ("pairs-only.csv", 8),
    ] {
        let data = read_sample(name).unwrap();
        assert_eq!(
            [
                data.users.len(),
                data.items.len(),
                data.matrix.nonzero_count(),
                data.count_likes()
            ],
            [3, 4, 8, likes],
            "{name}"
        );
    }
    for name in ["item-first.csv", "spreadsheet.csv", "rerated.csv"] {
        assert_eq!(
            list_pairs(&read_sample(name).unwrap()),
            list_pairs(&read_sample("clean.csv").unwrap()),
            "{name}"
        );
    }
    assert_fails(
        read_sample("bad-rating.csv"),
        &["bad-rating.csv, line 6", "inf"],
    );
}

#[test]
fn ways_of_saving_a_table_do_not_change_it() {
    let clean = "user,item,rating\nzoé,1,4.5\nzoé,2,2\nrené müller,1,5\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(clean.as_bytes()).unwrap();
    let texts = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(',', "\t"),
        clean.replace(',', " | "),
        clean.replace(',', ";").replace('.', ","),
        clean.replace("4.5", "\"4,5\""),
        clean.replace("zoé", " \"zoé\""),
        clean.replace('\n', ",,\n\n"),
        clean.replace("user,item,rating", "USER_ID,Movie Id,Stars"),
        clean.replace("user,item,rating\n", ""),
        clean.replace("user,item,rating\n", "").replace(',', "::"),
        clean.replace("zoé,2", "user,item,rating\nzoé,2") + "bo,7,\n",
        format!(
            "sep=,\nEach user and item, exported\n\n{}",
            clean.trim_end()
        ),
    ];
    let encoded = [
        encoding_rs::WINDOWS_1252.encode(clean).0.into_owned(),
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        gzip.finish().unwrap(),
    ];
    for bytes in texts.into_iter().map(String::into_bytes).chain(encoded) {
        let data = parse_dataset(&bytes)
            .unwrap_or_else(|error| panic!("{error}: {:?}", String::from_utf8_lossy(&bytes)));
        assert_eq!(
            list_pairs(&data),
            ["zoé 1 4.5", "zoé 2 2", "rené müller 1 5"],
            "{:?}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn bad_tables_are_rejected_with_the_cause() {
    for (text, words) in [
        ("", &["empty"][..]),
        ("user,item,rating\n", &["no rows"]),
        ("user\n1\n2\n", &["one column"]),
        (
            "user,rating\n1,5\n2,4\n",
            &["no item column", "`item-column"],
        ),
        (
            "who,what,rating\n1,1,5\n2,2,4\n",
            &["no user column", "`user-column"],
        ),
        ("user,item,note\n1,1,5\n2,2,4\n", &["note", "`value-column"]),
        (
            "user,item,vote\n1,1,5\n2,2,NA\n3,3,1\n",
            &["vote", "`value-column"],
        ),
        (
            "user,item,liked\n1,1,yes\n2,2,No\n",
            &["liked", "`value-column"],
        ),
        (
            "user,item,rating\r\n1,1,5\r\n\r\n2,2,inf\r\n",
            &["line 4", "inf"],
        ),
        (
            "user,item,rating\n1,1,5\n2,2,4,5\n",
            &["line 3", "4 fields"],
        ),
        ("user,item,rating\n1,1,5\n2,2\n", &["line 3", "2 fields"]),
        (
            "user,item,rating\n1,,5\n",
            &["no rows with a user, an item"],
        ),
        ("user,item,rating\n1,\"1,5\n2,2,4\n", &["line 2"]),
        (
            "user,item,rating\n1,1,5\n1,2,45\n1,3,4\n",
            &["45", "`scale"],
        ),
        (
            "user,item,rating,date\n1,1,5,01/02/2024\n1,1,2,02/01/2024\n",
            &["line 2", "01/02/2024"],
        ),
        ("\0\0\0binary", &["not a text file"]),
    ] {
        assert_fails(parse_dataset(text), words);
    }
    assert_fails(
        parse_dataset(format!("user,item\n1,1\n1,{}", "x".repeat(9 << 20))),
        &["line of over"],
    );
}

#[test]
fn the_latest_rating_wins_however_dates_are_written() {
    for (early, late) in [
        ("999999999", "1000000000"),
        ("1600000000000", "1600000001000"),
        ("2020-12-31", "2021-01-01"),
        ("2021-01-01 09:00:00", "2021-01-01T10:00:00"),
        ("2021-01-01T10:00:00+02:00", "2021-01-01T09:00:00Z"),
        ("31/12/2020", "01/01/2021"),
        ("12/31/20", "1/1/21"),
        ("31.12.2020", "01.01.2021"),
        ("31 December 2020", "1 Jan 2021"),
    ] {
        assert_eq!(
            list_pairs(
                &parse_dataset(format!(
                    "user,item,rating,date\na,b,5,{late}\na,b,1,{early}\n"
                ))
                .unwrap()
            ),
            ["a b 5"],
            "{late}"
        );
    }
    assert_eq!(
        list_pairs(&parse_dataset("user,artist,title,plays\na,x,b,\"1,005\"\na,x,b,1\n").unwrap()),
        ["a b 1006"]
    );
}

#[test]
fn a_spreadsheets_serial_days_are_dates() {
    assert_eq!(
        parse_dataset("user;item;date\na;b;44329\na;c;44329,5\n")
            .unwrap()
            .events()
            .times(),
        [1_620_864_000, 1_620_907_200]
    );
}

#[test]
fn options_resolve_an_ambiguous_file() {
    let options = ReadOptions {
        columns: ColumnNames {
            user: Some("who".into()),
            item: Some("1".into()),
            value: Some("note".into()),
            ..ColumnNames::default()
        },
        scale: "20".parse().ok(),
        ..ReadOptions::default()
    };
    let data = Dataset::from_bytes("notes", b"what,who,note\nx,a,16\ny,a,15\n", &options).unwrap();
    assert_eq!(
        (
            list_pairs(&data),
            data.count_likes(),
            data.feedback().values
        ),
        (vec!["a x 16".into(), "a y 15".into()], 1, Values::Ratings)
    );
}

#[test]
fn blocks_are_cut_between_records_and_lines_are_counted_across_them() {
    const ROWS: usize = 300_000;
    let format_row = |index: usize| format!("{},{index},4,\"a note, of\ntwo lines\"\n", index % 7);
    let text =
        "user,item,rating,note\n".to_owned() + &(0..ROWS).map(format_row).collect::<String>();
    assert_eq!(parse_dataset(&text).unwrap().matrix.nonzero_count(), ROWS);
    assert_fails(
        parse_dataset(text + "1,1,five,\n"),
        &[&format!("line {}", 2 * ROWS + 2), "five"],
    );
}

#[test]
fn an_id_that_starts_like_a_byte_order_mark_is_still_an_id() {
    let data = parse_dataset(b"user,item\na,\xfe\xffx\nb,y\n").unwrap();
    assert!(data.items.len() == 2 && data.items.position("y").is_some());
}
