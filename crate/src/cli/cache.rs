//! The data sets that can be downloaded, and where they are kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

/// The sets that never change, each with the MD5 that GroupLens publishes for its zip.
pub const SETS: [(&str, &str); 6] = [
    ("ml-100k", "0e33842e24a9c977be4e0107933c0723"),
    ("ml-1m", "c4d9eecfca2ab87c1945afe126590906"),
    ("ml-10m", "ce571fd55effeba0271552578f2648bd"),
    ("ml-20m", "cd245b17a1ae2cc31bb14903e1204af3"),
    ("ml-25m", "6b51fb2759a8657d3bfcbfc42b592ada"),
    ("ml-32m", "d472be332d4daa821edc399621853b57"),
];

/// Where a set is kept.
pub fn get_cache_path(name: &str) -> Result<PathBuf> {
    let directories =
        etcetera::choose_base_strategy().context("there is no home folder to keep downloads in")?;
    Ok(directories
        .cache_dir()
        .join("cinecoder")
        .join(format!("{name}.zip")))
}

/// The path itself or, if there is no such file and it names a set, that set's download.
pub fn resolve_path(path: &Path) -> Result<PathBuf> {
    let set = SETS.into_iter().find(|(name, _)| Path::new(name) == path);
    let Some((name, _)) = set.filter(|_| !path.exists()) else {
        return Ok(path.to_owned());
    };
    let zip = get_cache_path(name)?;
    ensure!(
        zip.exists(),
        "{name}: there is no such file; fetch it with `cinecoder download {name}`"
    );
    Ok(zip)
}
