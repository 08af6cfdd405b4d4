//! Finding films by name, and matching other sites' exports.

use std::io::Write;

use cinecoder::catalog::Entry;
use cinecoder::personal::Export;
use cinecoder::recommend::Event;

use super::{RECOMMENDER, assert_fails, create_star_schema, get_input_path};

fn parse_export(bytes: &[u8]) -> cinecoder::Result<Option<Export>> {
    Export::from_bytes("export", bytes, &create_star_schema())
}

fn match_bytes(bytes: &[u8]) -> (Vec<String>, Vec<String>) {
    super::people::match_export(&parse_export(bytes).unwrap().unwrap())
}

#[test]
fn letterboxd_and_imdb_exports_match_the_right_films() {
    let (matched, unmatched) =
        match_bytes(&std::fs::read(get_input_path("letterboxd-ratings.csv")).unwrap());
    assert_eq!(
        matched,
        ["2571 4.5", "4973 5", "47 4", "1201 5", "1196 4", "293 1.5"]
    );
    assert_eq!(
        unmatched,
        ["Dune (2021)", "Parasite (2019)", "An Unfinished Short"]
    );
    let (matched, unmatched) =
        match_bytes(&std::fs::read(get_input_path("imdb-ratings.csv")).unwrap());
    assert_eq!(matched, ["2571 4.5", "4973 5", "6 2.5"]);
    assert_eq!(unmatched, ["Pilot (2021)"]);
}

#[test]
fn other_layouts_of_exports() {
    for text in [
        "\"position\",\"const\",\"Title\",\"You rated\",\"Year\"\n\"1\",\"tt0133093\",\"Matrix\",\"4\",\"1999\"\n",
        "Const,Your Rating,Title,Original Title,Year\ntt0133093,4,Matriks,The Matrix,1999\n",
        "movie_id,imdb_id,tmdb_id,rating,average_rating,title\n2571,0133093,603,2.0,4.2,\"Matrix, The (1999)\"\n",
        "Date,Name,Year,Rating,Rewatch\n2024-01-01,The Matrix,2000,2,\n",
        "item;rating\n2571;2,0\n",
    ] {
        assert_eq!(match_bytes(text.as_bytes()).0, ["2571 2"], "{text}");
    }
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in [
        ("deleted/ratings.csv", "Name,Year,Rating\nFargo,1996,1\n"),
        ("ratings.csv", "Name,Year,Rating\nHeat,1995,4\n"),
        ("watched.csv", "Name,Year\nCasino,1995\n"),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    assert_eq!(
        match_bytes(zip.finish().unwrap().get_ref()).0,
        ["6 4", "16"]
    );
}

#[test]
fn an_export_reads_back_and_holds_no_formula() {
    let entry = Entry {
        title: "=1+1, \"so\"".into(),
        year: Some(1999),
        imdb: Some(42),
        id: Some("-7".into()),
        stars: Some(3.5),
    };
    let csv = Export(vec![entry.clone()]).to_csv();
    assert!(csv.contains("\"'=1+1") && csv.contains("'-7"));
    assert_eq!(parse_export(csv.as_bytes()).unwrap().unwrap().0, [entry]);
}

#[test]
fn search_tolerates_typos_accents_and_articles() {
    let search = RECOMMENDER.get_title_index();
    for (typed, id) in [
        ("the matirx", "2571"),
        ("AMÉLIE", "4973"),
        ("leon", "293"),
        ("godfater", "858"),
        ("shawsh", "318"),
        ("walle", "60069"),
        ("good bad ugly", "1201"),
        ("psycho 1998", "2389"),
    ] {
        assert_eq!(search.catalog()[search.find(typed, 1)[0]].id, id, "{typed}");
    }
}

#[test]
fn a_name_must_mean_one_film() {
    assert_eq!(
        RECOMMENDER
            .search_likes(&["2571", "matrix", "Matrix, The (1999)", "the matrix 1999"])
            .unwrap(),
        ["2571"; 4].map(Event::from)
    );
    assert_fails(
        RECOMMENDER.search_likes(&["Sabrina"]),
        &["several", "Sabrina (1954)", "Sabrina (1995)"],
    );
    assert_fails(
        RECOMMENDER.search_likes(&["The Matricks"]),
        &["nearest", "The Matrix (1999)"],
    );
    assert_fails(RECOMMENDER.search_likes(&["zzzzqq"]), &["no item"]);
}

#[test]
fn only_one_persons_ratings_are_an_export() {
    assert_eq!(
        match_bytes(b"Title,Year,My Rating\nHeat,1995.0,4\n").0,
        ["6 4"]
    );
    assert_eq!(match_bytes(b"Film,Rating\nHeat (1995),4\n").0, ["6 4"]);
    for many in [
        "who,item,rating\na,1,4\nb,2,5\n",
        "who,title,rating\na,Heat,4\nb,Heat,5\n",
    ] {
        assert_eq!(parse_export(many.as_bytes()).unwrap(), None);
    }
    assert_fails(
        parse_export(b"movieId,title,genres\n6,Heat (1995),Crime\n"),
        &["without ratings"],
    );
}
