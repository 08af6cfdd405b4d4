//! Input beyond the stated limits.

use std::io::{Cursor, Write};

use super::{assert_fails, parse_dataset};

#[test]
fn a_decompression_bomb_is_rejected() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(format!("a,b{}\n", " ".repeat(1 << 20)).as_bytes())
        .unwrap();
    // Members of a gzip follow one another: this is ten gigabytes.
    assert_fails(
        parse_dataset(gzip.finish().unwrap().repeat(10_000)),
        &["200 times its size"],
    );

    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("ratings.csv", zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(&b"a,b\n".repeat(17 << 20)).unwrap();
    assert_fails(
        parse_dataset(zip.finish().unwrap().into_inner()),
        &["ratings.csv", "200 times its size"],
    );
}

#[test]
fn an_oversized_line_is_rejected() {
    assert_fails(
        parse_dataset(format!("user,item\na,b\nc,{}", "d".repeat(9 << 20))),
        &["a line of over 4 MB"],
    );
}
