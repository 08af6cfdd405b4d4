//! The layouts in which the papers' data is published, with synthetic contents.

use cinecoder::Dataset;
use cinecoder::data::{HistogramBin, Values};

use super::{BUNDLED, assert_fails, list_pairs, parse_dataset};

fn read_directory(files: &[(&str, &[u8])]) -> cinecoder::Result<Dataset> {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    Dataset::read(directory.path(), &Default::default())
}

fn list_titles(data: &Dataset) -> Vec<String> {
    data.catalog
        .iter()
        .map(|film| format!("{film} {}", film.genres.join("/")))
        .collect()
}

#[test]
fn the_bundled_data_has_the_counts_in_its_readme() {
    assert_eq!(
        [
            BUNDLED.users.len(),
            BUNDLED.matrix.nonzero_count(),
            BUNDLED.catalog.len()
        ],
        [671, 100_004, 9_125]
    );
    let film = BUNDLED.catalog.get_metadata("2571").unwrap();
    assert_eq!(
        (film.to_string().as_str(), film.imdb),
        ("The Matrix (1999)", Some(133_093))
    );
}

#[test]
fn netflix_in_both_layouts() {
    let names: (_, &[u8]) = (
        "movie_titles.txt",
        b"1,2003,Caf\xe9 Society, Part \"One\"\n2,NULL,Les Mis\xe9rables\n",
    );
    let one = "1:\n10,3,2005-09-06\n11,5,2005-05-13\n";
    let two = "2:\n10,4,2005-12-01\n";
    let apart = read_directory(&[
        names,
        ("training_set/mv_0000001.txt", one.as_bytes()),
        ("training_set/mv_0000002.txt", two.as_bytes()),
    ])
    .unwrap();
    let joined = read_directory(&[
        names,
        ("combined_data_1.txt", [one, two].concat().as_bytes()),
    ])
    .unwrap();
    for data in [apart, joined] {
        assert_eq!(list_pairs(&data), ["10 1 3", "10 2 4", "11 1 5"]);
        assert_eq!(
            list_titles(&data),
            ["Café Society, Part \"One\" (2003) ", "Les Misérables "]
        );
        assert_eq!(data.events().times()[1], 1_133_395_200);
    }
}

#[test]
fn a_netflix_film_may_span_blocks() {
    let ratings: String = (0..500_000)
        .map(|user| format!("{user},3,2005-09-06\n"))
        .collect();
    assert_eq!(
        parse_dataset(format!("1:\n{ratings}2:\n5,1,2005-09-06\n"))
            .unwrap()
            .matrix
            .count_users_by_item(),
        [500_000, 1]
    );
}

#[test]
fn movielens_1m_and_100k() {
    let million = read_directory(&[
        ("ratings.dat", b"1::7::4.5::978300760\n2::7::3::978302109\n"),
        (
            "movies.dat",
            b"7::Cit\xe9 perdue, La: Le d\xe9but (1995)::Children's|Drama\n",
        ),
    ]);
    let hundred = read_directory(&[
        ("u.data", b"1\t7\t4.5\t881250949\n2\t7\t3\t891717742\n"),
        ("u.item", b"7|Cit\xe9 perdue, La: Le d\xe9but (1995)|01-Jan-1995||x|0|0|0|0|1|0|0|0|1|0|0|0|0|0|0|0|0|0|0\n"),
    ]);
    for data in [million.unwrap(), hundred.unwrap()] {
        assert_eq!(list_pairs(&data), ["1 7 4.5", "2 7 3"]);
        assert_eq!(
            list_titles(&data),
            ["La Cité perdue: Le début (1995) Children/Drama"]
        );
    }
}

#[test]
fn song_triplets_are_counts_and_lists_are_pairs() {
    let songs = read_directory(&[(
        "train_triplets.txt",
        b"a0f\tSOA\t1\na0f\tSOB\t3\nb1e\tSOA\t1\n",
    )])
    .unwrap();
    assert_eq!(
        (songs.feedback().values, songs.count_likes()),
        (Values::Counts, 3)
    );
    assert_eq!(
        list_pairs(&parse_dataset("0 1 2 3 4\n1 2\n2 0 3\n").unwrap()).len(),
        7
    );
}

#[test]
fn a_directory_must_hold_one_data_set() {
    assert_fails(read_directory(&[("notes.md", b"x")]), &["holds none of"]);
    assert_fails(
        read_directory(&[("a/ratings.csv", b"1,1"), ("b/ratings.csv", b"2,2")]),
        &["several data sets"],
    );
}

#[test]
fn filters_take_items_first_and_then_users_in_one_pass() {
    let data = parse_dataset("user,item\na,x\na,y\na,z\nb,x\nb,w\nc,y\n")
        .unwrap()
        .with_min_counts(2, 2);
    assert_eq!(list_pairs(&data), ["a x 1", "a y 1"]);
}

#[test]
fn histograms_match_a_count_by_hand() {
    let text = "user,item,rating,date\na,x,5,2020-11-30\na,y,1,2020-11-01\na,z,4,2021-01-01\nb,x,4,2021-01-31\n";
    let statistics = parse_dataset(text).unwrap().compute_statistics();
    let format_bins = |bins: &[HistogramBin]| {
        bins.iter()
            .map(|bin| format!("{}: {}", bin.label, bin.count))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        format_bins(&statistics.per_month),
        ["2020-11: 2", "2020-12: 0", "2021-01: 2"]
    );
    assert_eq!(format_bins(&statistics.per_user), ["1: 1", "2-3: 1"]);
    assert_eq!(format_bins(&statistics.per_item), ["1: 2", "2-3: 1"]);
    assert_eq!((statistics.positives, statistics.density), (3, 4.0 / 6.0));
}
