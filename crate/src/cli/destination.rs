//! Files that a command writes.

use std::path::Path;

use anyhow::{Result, ensure};
use same_file::Handle;

use super::{cache, print};
use crate::OutputFile;

fn is_read_from(input: &Path, output: &Path) -> bool {
    if input == Path::new("-") {
        return output.is_file()
            && Handle::stdin()
                .is_ok_and(|stdin| Handle::from_path(output).is_ok_and(|file| file == stdin));
    }
    cache::resolve_path(input).is_ok_and(|input| crate::io::parts::may_read(&input, output))
}

/// A file to write, claimed now so that no work is wasted, and never one of the command's inputs.
pub fn open_output(path: &Path, inputs: &[Option<&Path>]) -> Result<OutputFile> {
    let is_an_input = inputs
        .iter()
        .flatten()
        .any(|input| is_read_from(input, path));
    ensure!(
        !is_an_input,
        "{} is an input of this command; write to another file",
        path.display()
    );
    let file = OutputFile::new(path)?;
    if file.is_standard_output() {
        print::reserve_standard_output();
    }
    Ok(file)
}

/// Refuses to write CSV under a name that promises something else.
pub fn check_extension(path: &Path, hint: &str) -> Result<()> {
    let others = [
        "gz", "zip", "zst", "tsv", "xls", "xlsx", "json", "jsonl", "parquet", "pq", "arrow",
        "feather",
    ];
    let misleads = path
        .extension()
        .is_some_and(|end| others.iter().any(|other| end.eq_ignore_ascii_case(other)));
    ensure!(!misleads, "{} would hold plain CSV; {hint}", path.display());
    Ok(())
}
