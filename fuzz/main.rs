//! Feeds libFuzzer's bytes to the parser that `PARSER` names. Run it with `cargo xtask fuzz`.
#![no_main]

use std::io::Write;
use std::sync::LazyLock;

use cinecoder::Dataset;
use cinecoder::catalog::{ItemTable, TitleIndex, read_list};
use cinecoder::data::{HoldoutRequest, Schema};
use cinecoder::personal::Export;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER is set"));

/// Any data set that is read must also support statistics, writing and splitting.
fn fuzz_table(bytes: &[u8]) {
    let Ok(data) = Dataset::from_bytes("fuzz", bytes, &Default::default()) else {
        return;
    };
    data.compute_statistics();
    data.write_csv(std::io::sink(), |_| true)
        .expect("a sink takes anything");
    let _ = HoldoutRequest::default()
        .split(&data, false, 1)
        .map(|split| split.build_task());
}

/// Compresses `bytes` first, since the fuzzer cannot produce gzip's checksum.
fn fuzz_bundle(bytes: &[u8]) {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    let compressed = gzip.write_all(bytes).and_then(|()| gzip.finish());
    fuzz_table(&compressed.expect("writing to memory cannot fail"));
}

fn fuzz_titles(bytes: &[u8]) {
    let _ = read_list("fuzz", bytes);
    let Ok(item_table) = ItemTable::from_bytes("fuzz", bytes) else {
        return;
    };
    let search = TitleIndex::new(item_table.to_catalog().into(), |_| 1);
    for item in search.catalog().iter().take(3) {
        search.find(&item.title, 3);
        search.match_title(&item.title);
    }
}

fn fuzz_export(bytes: &[u8]) {
    let Ok(Some(export)) = Export::from_bytes("fuzz", bytes, &Schema::default()) else {
        return;
    };
    export.to_csv();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match PARSER.as_str() {
    "table" => fuzz_table(bytes),
    "bundle" => fuzz_bundle(bytes),
    "titles" => fuzz_titles(bytes),
    "export" => fuzz_export(bytes),
    other => panic!("there is no parser {other}"),
});
