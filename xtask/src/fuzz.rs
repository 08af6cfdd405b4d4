//! Coverage-guided fuzzing of our own parsers, built without burn.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cinecoder::Dataset;
use xshell::{Shell, cmd};

use crate::tools;

const PARSERS: [&str; 4] = ["table", "bundle", "titles", "export"];
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares --cfg fuzzing";
/// Layouts that the sample files lack.
const SEEDS: [&str; 6] = [
    "1:\n6,3,2005-09-06\n2:\n7,5,2004-01-02\n",
    "0 1 2 3\n1 2\n2 4 5\n",
    "1::Toy Story (1995)::Animation|Comedy\n2::Postman, The (Postino, Il) (1994)::Drama\n",
    "72,1974,At Home Among Strangers, A Stranger Among His Own\n",
    "movieId,title,genres,year\n1,\"Amélie (a.k.a. X) (2001)\",Comedy|Romance,2001\n",
    "user;item;plays;date\na;b;1 234;31/01/2024 1:05 PM\n",
];
const LIMITS: [&str; 4] = [
    "-max_len=4096",
    "-timeout=5",
    "-rss_limit_mb=1024",
    "-malloc_limit_mb=256",
];

/// Writes the inputs that the fuzzer starts from, besides the tests' own.
fn seed_corpus(shell: &Shell, corpus: &Path) -> Result<()> {
    for (at, seed) in SEEDS.iter().enumerate() {
        shell.write_file(corpus.join(at.to_string()), seed)?;
    }
    let sample = shell.current_dir().join("tests/inputs/clean.csv");
    let compressed = Dataset::read(sample, &Default::default())?.to_bundle();
    // Changes to compressed bytes would seldom get past gzip.
    let mut bundle = Vec::new();
    flate2::read::GzDecoder::new(&compressed[..]).read_to_end(&mut bundle)?;
    shell.write_file(corpus.join("bundle"), bundle)?;
    Ok(())
}

pub fn run(shell: &Shell, parser: &str, seconds: &str) -> Result<()> {
    ensure!(
        PARSERS.contains(&parser),
        "the parsers are {}",
        PARSERS.join(", ")
    );
    let folder = tools::target(shell).join("fuzz");
    let corpus = shell.create_dir(folder.join(parser))?;
    seed_corpus(shell, &corpus)?;

    // Naming the target keeps the instrumentation out of build scripts.
    let about = cmd!(shell, "rustc -vV").quiet().read()?;
    let host = about
        .lines()
        .find_map(|line| line.strip_prefix("host: "))
        .context("rustc names no host")?;
    let fuzzer = cmd!(
        shell,
        "cargo run --package cinecoder-fuzz --features link --target {host} --target-dir {folder} --"
    );
    fuzzer
        .args(LIMITS)
        .arg(format!("-max_total_time={seconds}"))
        .arg(format!("-artifact_prefix={}/", folder.display()))
        .arg(corpus)
        .arg("tests/inputs")
        .env("RUSTFLAGS", COVERAGE)
        // In the profile, so that it reaches libFuzzer's own C++ too.
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "2")
        .env("PARSER", parser)
        .env("RAYON_NUM_THREADS", "1")
        .run()?;
    Ok(())
}
