//! People's own lists, against the bundled catalog.

use std::io::Write;

use cinecoder::Dataset;
use cinecoder::catalog::Entry;
use cinecoder::personal::{Collection, Export, Standing};
use cinecoder::recommend::Event;

use super::{RECOMMENDER, assert_fails, create_star_schema, get_input_path};

/// The ids that match, with any stars, and the titles that do not.
pub fn match_export(Export(entries): &Export) -> (Vec<String>, Vec<String>) {
    let matched = RECOMMENDER.match_entries(entries);
    let format_event = |event: &Event| match event.value {
        Some(stars) if stars.is_nan() => event.item.clone(),
        value => format!("{} {}", event.item, value.unwrap_or(5.0)),
    };
    let (watched, rated): (Vec<_>, Vec<_>) = matched
        .history
        .iter()
        .map(format_event)
        .partition(|text| !text.contains(' '));
    (
        [rated, watched].concat(),
        matched.unmatched.iter().map(Entry::to_string).collect(),
    )
}

fn is_like(event: &Event) -> bool {
    event
        .value
        .is_none_or(|value| RECOMMENDER.model().feedback().is_like(value))
}

fn read_export(name: &str) -> cinecoder::Result<Option<Export>> {
    Export::read(&get_input_path("person").join(name), &create_star_schema())
}

fn list_matched_ids(name: &str) -> Vec<String> {
    let (matched, _) = match_export(&read_export(name).unwrap().unwrap());
    matched
        .iter()
        .map(|text| text.split(' ').next().unwrap().to_owned())
        .collect()
}

#[test]
fn titles_match_approximately_and_no_match_is_preferred_to_a_wrong_one() {
    assert_eq!(
        list_matched_ids("title-spellings.csv"),
        [
            "112183", "122886", "94777", "93272", "1080", "1059", "37386", "27773"
        ]
    );
    assert_eq!(list_matched_ids("title-wrong-film.csv"), [""; 0]);
    assert_eq!(list_matched_ids("imdb-id-differs.csv"), ["6003", "114342"]);
    assert_eq!(list_matched_ids("letterboxd-list.csv"), ["3503", "1343"]);
    let (matched, unmatched) =
        match_export(&read_export("short-and-feature.csv").unwrap().unwrap());
    assert_eq!(
        (&*matched[0], &*unmatched[0]),
        ("112552 5", "Whiplash (2013)")
    );
    for (typed, id) in [
        ("godfather 2", "1221"),
        ("starwars", "260"),
        ("teh godfather", "858"),
        ("Psycho", "1219"),
    ] {
        let matched = RECOMMENDER.search(typed).unwrap();
        assert_eq!(RECOMMENDER.model().get_id(matched.item), id, "{typed}");
    }
    assert!(
        RECOMMENDER
            .search("Psycho")
            .unwrap()
            .note
            .unwrap()
            .to_string()
            .contains("1960")
    );
}

#[test]
fn hearts_are_likes_and_each_film_counts_once_zipped_or_not() {
    let directory = tempfile::tempdir().unwrap();
    let zip = std::fs::File::open(get_input_path("person/letterboxd-hearts.zip")).unwrap();
    zip::ZipArchive::new(zip)
        .unwrap()
        .extract(&directory)
        .unwrap();
    let zipped = read_export("letterboxd-hearts.zip").unwrap().unwrap();
    assert_eq!(
        Export::read(directory.path(), &create_star_schema())
            .unwrap()
            .unwrap(),
        zipped
    );
    let history = RECOMMENDER.match_entries(&zipped.0).history;
    assert_eq!(history.iter().filter(|event| is_like(event)).count(), 3);
    assert_eq!(
        history
            .iter()
            .map(|event| &event.item)
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        zipped.0.len()
    );
}

#[test]
fn a_viewing_history_counts_and_a_watchlist_does_not() {
    assert_fails(read_export("watchlist.csv"), &["watchlist", "`allow`"]);
    let imdb =
        b"Position,Const,Created,Title,Year,Your Rating\n1,tt0133093,2024-01-01,The Matrix,1999,\n";
    assert_fails(
        Export::from_bytes("list.csv", imdb, &create_star_schema()),
        &["watchlist"],
    );
    for name in ["viewing-history.csv", "title-list.txt", "notes.txt"] {
        let history = RECOMMENDER
            .match_entries(&read_export(name).unwrap().unwrap().0)
            .history;
        assert!(history.len() >= 3 && history.iter().all(is_like), "{name}");
        assert!(
            Dataset::read(get_input_path("person").join(name), &Default::default()).is_err(),
            "{name}"
        );
    }
}

#[test]
fn two_users_are_not_an_export_and_a_hundred_point_scale_is_converted() {
    assert_eq!(read_export("buyer.csv").unwrap(), None);
    assert_eq!(
        Dataset::read(get_input_path("person/buyer.csv"), &Default::default())
            .unwrap()
            .users
            .len(),
        2
    );
    let criticker =
        b"Score,Film Name,Year,IMDB ID\n90,The Matrix,1999,tt0133093\n30,Heat,1995,tt0113277\n";
    assert_eq!(
        match_export(
            &Export::from_bytes("rankings.csv", criticker, &create_star_schema())
                .unwrap()
                .unwrap()
        )
        .0,
        ["2571 4.5", "6 1.5"]
    );
}

#[test]
fn the_limit_on_an_export_counts_unpacked_bytes() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"Name,Year,Rating\n").unwrap();
    gzip.write_all(&b"Heat,1995,4\n".repeat(2 << 20)).unwrap();
    let export = Export::from_bytes("large.gz", &gzip.finish().unwrap(), &create_star_schema());
    assert!(!matches!(export, Ok(Some(_))));
}

#[test]
fn the_watchlist_in_a_letterboxd_zip_is_kept_apart_from_what_was_seen() {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in [
        ("watchlist.csv", "Name,Year\nAlien,1979\nHeat,1995\n"),
        ("ratings.csv", "Name,Year,Rating\nHeat,1995,4\n"),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let zipped = zip.finish().unwrap().into_inner();
    let all = Collection::from_bytes("mine.zip", &zipped, &create_star_schema());
    let all = all.unwrap().unwrap();
    let standings: Vec<_> = all.0.iter().map(|(_, standing)| *standing).collect();
    assert_eq!(standings, [Standing::Wanted, Standing::Seen]);

    // Neither the zip nor the page's export of it puts a film to watch in a history.
    for bytes in [zipped, all.to_csv().into_bytes()] {
        let seen = Export::from_bytes("mine", &bytes, &create_star_schema());
        assert_eq!(match_export(&seen.unwrap().unwrap()).0, ["6 4"]);
    }
}
