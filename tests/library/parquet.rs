//! Parquet, and directories of parts. Apache Arrow wrote the fixtures, from the rows of `clean.csv`.

use cinecoder::Dataset;

use super::{assert_fails, get_input_path, list_pairs, parse_dataset};

fn read_fixture(path: impl AsRef<std::path::Path>) -> cinecoder::Result<Dataset> {
    Dataset::read(
        get_input_path("../fixtures").join(path),
        &Default::default(),
    )
}

#[test]
fn files_and_partitioned_directories_read_like_the_csv() {
    let clean = read_fixture("../inputs/clean.csv").unwrap();
    // Snappy with timestamps; zstd with decimals, dates, a list and a null; Spark's layout by item.
    for name in ["plain.parquet", "typed.parquet", "partitioned"] {
        let data = read_fixture(name).unwrap();
        assert_eq!(list_pairs(&data), list_pairs(&clean), "{name}");
        // The first of February 2024 is day 19,754, and each row is a day after the one before.
        assert!(
            data.events()
                .times()
                .iter()
                .map(|time| time / 86_400 - 19_754)
                .eq([4, 3, 5, 6, 7, 1, 2, 0]),
            "{name}"
        );
    }
}

#[test]
fn parts_of_csv_are_one_table_and_other_directories_are_not() {
    let read_directory = |files: &[(&str, &[u8])]| {
        let directory = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            std::fs::create_dir_all(directory.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(directory.path().join(name), contents).unwrap();
        }
        read_fixture(directory.path())
    };
    let parts: [(&str, &[u8]); 5] = [
        ("_SUCCESS", b""),
        ("part-00000-9f.csv", b"user,item\n"),
        ("part-00001-9f.csv", b"user,item\na,1\n"),
        ("part-00002-9f.csv", b"user,item\nb,2\n"),
        ("_temporary/part-00003-9f.csv", b"user,item\nc,3\n"),
    ];
    assert_eq!(
        list_pairs(&read_directory(&parts).unwrap()),
        ["a 1 1", "b 2 1"]
    );
    let plain = std::fs::read(get_input_path("../fixtures/plain.parquet")).unwrap();
    assert_fails(
        read_directory(&[("train.parquet", &plain), ("test.parquet", &plain)]),
        &["several tables"],
    );
    assert_fails(
        read_directory(&[("all.csv", b"user,item\na,1\n"), ("sample.parquet", &plain)]),
        &["several tables"],
    );
    assert_eq!(
        read_directory(&[("day=1/000000_0", &plain)])
            .unwrap()
            .matrix
            .nonzero_count(),
        8
    );
    assert_fails(
        read_directory(&[("part-0.parquet", &plain), ("_delta_log/0.json", b"{}")]),
        &["Delta"],
    );
    assert_fails(
        read_directory(&[("rating=1/part-0.csv", b"user,item\na,1\n")]),
        &["\"rating\" in directory names"],
    );
    assert_fails(
        read_directory(&[("cut.parquet", &plain[..plain.len() / 2])]),
        &["cut.parquet", "Parquet"],
    );
    assert_fails(parse_dataset(&plain), &["is Parquet"]);
}

#[test]
fn a_flipped_byte_never_panics() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut rejected_count = 0;
    for name in ["plain", "typed"] {
        let whole = std::fs::read(get_input_path(&format!("../fixtures/{name}.parquet"))).unwrap();
        for _ in 0..1000 {
            let mut bytes = whole.clone();
            let offset = rng.usize(..whole.len());
            bytes[offset] ^= 1 << rng.u8(..8);
            std::fs::write(&file, bytes).unwrap();
            rejected_count += usize::from(read_fixture(file.path()).is_err());
        }
    }
    assert!(rejected_count > 200);
}
