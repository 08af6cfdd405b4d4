//! Which files of a directory or zip hold the data: a published data set's, or the parts of a table
//! as Spark, Hive and Arrow write it, in directories named `column=value`.

use super::archive::{Archive, get_file_name};
use super::names;
use crate::{Error, Result};

/// The files of interactions in published data sets, in order of preference.
const PUBLISHED_FILES: [&str; 5] = [
    "ratings.csv",
    "ratings.dat",
    "u.data",
    "train_triplets.txt",
    "train.txt",
];
/// The Netflix Prize's ratings come in many files, under one of these prefixes.
const NETFLIX_PREFIXES: [&str; 2] = ["combined_data_", "mv_"];
/// What Hive writes for a missing partition value.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

fn is_netflix_file(name: &str, prefix: &str) -> bool {
    name.starts_with(prefix) && name.ends_with(".txt")
}

/// Whether a file or directory of this name is a published data set's, which has titles beside it.
pub(crate) fn has_titles_beside(name: &str) -> bool {
    PUBLISHED_FILES.contains(&name)
        || name == "training_set"
        || NETFLIX_PREFIXES.iter().any(|it| is_netflix_file(name, it))
}

fn is_title_file(name: &str) -> bool {
    names::TITLE_FILES.contains(&name) || name == names::LINKS_FILE
}

fn has_table_extension(name: &str) -> bool {
    let name = name.trim_end_matches(".gz");
    [".csv", ".tsv", ".jsonl", ".parquet"]
        .iter()
        .any(|it| name.ends_with(it))
}

/// Whether a file is named as a tool names a part: Spark's `part-00000`, or Hive's `000000_0`.
fn is_generated_name(name: &str) -> bool {
    let is_hive = name.split_once('_').is_some_and(|(task, _)| {
        task.len() >= 6 && task.bytes().all(|byte| byte.is_ascii_digit()) && !name.contains('.')
    });
    name.starts_with("part-") || is_hive
}

/// Whether reading `path` may read the existing `file`.
#[cfg(feature = "cli")]
pub(crate) fn may_read(path: &std::path::Path, file: &std::path::Path) -> bool {
    let (Ok(path), Ok(file)) = (path.canonicalize(), file.canonicalize()) else {
        return false;
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_part = is_generated_name(&name) || name.ends_with(".parquet");
    let is_descendant =
        file.starts_with(&path) && (has_titles_beside(&name) || is_title_file(&name) || is_part);
    let is_child = file.parent() == Some(&path) && has_table_extension(&name);
    let is_sibling = is_title_file(&name) && file.parent() == path.parent();
    file.is_file() && (file == path || is_descendant || is_child || is_sibling)
}

/// The files of the one table that an archive holds.
pub(crate) fn find_table_files(archive: &Archive) -> Result<Vec<String>> {
    let find_files = |test: &dyn Fn(&str) -> bool| {
        let names = archive.names().iter().filter(|it| test(get_file_name(it)));
        Some(names.cloned().collect::<Vec<_>>()).filter(|names| !names.is_empty())
    };
    let published = PUBLISHED_FILES
        .iter()
        .find_map(|it| find_files(&|name| name == *it));
    let netflix = NETFLIX_PREFIXES
        .iter()
        .find_map(|it| find_files(&|name| is_netflix_file(name, it)));
    let files = match (published, netflix) {
        (Some(files), _) if files.len() > 1 => {
            Err(report_several("data sets", &files[0], &files[1]))
        }
        (Some(files), _) | (None, Some(files)) => Ok(files),
        (None, None) => find_parts(archive),
    };
    files.map_err(|error| error.in_file(archive.format_path("")))
}

fn report_several(kind: &str, first: &str, second: &str) -> Error {
    Error::input(format!(
        "holds several {kind}, such as {first} and {second}"
    ))
    .with_hint("give the path of one")
}

/// The name of a table format whose directory keeps the files of old versions.
fn detect_versioned_format(archive: &Archive) -> Option<&'static str> {
    let has_file = |test: fn(&str) -> bool| archive.names().iter().any(|name| test(name));
    let is_iceberg_data = archive.get_disk_path("").is_some_and(|directory| {
        let metadata = directory
            .join("../metadata")
            .read_dir()
            .into_iter()
            .flatten();
        let mut file_names = metadata.flatten().map(|entry| entry.file_name());
        file_names.any(|name| name.to_string_lossy().ends_with(".metadata.json"))
    });
    if has_file(|name| name.contains("_delta_log/")) {
        Some("a Delta")
    } else if has_file(|name| name.contains(".hoodie/")) {
        Some("a Hudi")
    } else {
        (is_iceberg_data || has_file(|name| name.ends_with(".metadata.json")))
            .then_some("an Iceberg")
    }
}

fn find_parts(archive: &Archive) -> Result<Vec<String>> {
    if let Some(format) = detect_versioned_format(archive) {
        let error = Error::input(format!(
            "is {format} table, whose files include old versions"
        ));
        return Err(error.with_hint("export it as plain Parquet"));
    }
    let is_part = |path: &&String| {
        let name = get_file_name(path);
        let is_hidden = path.split('/').any(|it| it.starts_with('_'));
        let is_table = has_table_extension(name) && !is_title_file(name);
        !is_hidden && (is_generated_name(name) || !parse_partitions(path).is_empty() || is_table)
    };
    let parts: Vec<_> = archive.names().iter().filter(is_part).cloned().collect();
    let Some(first) = parts.first() else {
        let published = PUBLISHED_FILES.join(", ");
        let error = Error::input(format!(
            "holds none of {published} or the Netflix Prize's files"
        ));
        return Err(error.with_hint("give the file's own path"));
    };
    match parts
        .iter()
        .find(|part| get_table_key(part) != get_table_key(first))
    {
        Some(other) => Err(report_several("tables", first, other)),
        None => Ok(parts),
    }
}

/// What the parts of one table share: `train.parquet` and `test.parquet` are two tables.
fn get_table_key(path: &str) -> Vec<&str> {
    let name = get_file_name(path);
    // Tools number their parts, or name them at random. People number their own CSV files too.
    let stem = match name.split(['-', '.']).next() {
        _ if is_generated_name(name) || !parse_partitions(path).is_empty() => "",
        _ if !name.ends_with(".parquet") => name,
        Some(start) if start.len() >= 8 && start.bytes().all(|byte| byte.is_ascii_hexdigit()) => "",
        _ => name
            .split(|c: char| c.is_ascii_digit())
            .next()
            .unwrap_or_default(),
    };
    let directories = path.split('/').rev().skip(1);
    directories
        .filter(|it| !it.contains('='))
        .chain([stem])
        .collect()
}

/// The name and value of each partition column in the directories of `path`.
pub(crate) fn parse_partitions(path: &str) -> Vec<(String, String)> {
    let decode = |text| {
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        decoded.replace(HIVE_NULL, "")
    };
    let directories = path.split('/').rev().skip(1);
    let partitions = directories.filter_map(|it| it.split_once('='));
    partitions
        .map(|(name, value)| (decode(name), decode(value)))
        .collect()
}
