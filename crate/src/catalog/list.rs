//! Lists of items, such as those to allow or to deny.

use super::metadata::{Entry, ItemMetadata, parse_year};
use crate::io::text::is_parquet;
use crate::io::{Sheet, Table, Value, names};
use crate::{Error, Result};

const MAX_BYTES: usize = 256 << 20;
const COLUMN_NAMES: [&str; 3] = [names::ITEM, "id", names::TITLE];

/// Reads a list of items: an id or a title on each line, a JSON array of them, or a table with a
/// column of them.
pub fn read_list(file: &str, bytes: &[u8]) -> Result<Vec<String>> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    if is_parquet(bytes) {
        return Err(Error::file(
            file,
            "is Parquet, which is not supported for a list of items",
        )
        .with_hint("write it as CSV"));
    }
    if let Ok(values) = serde_json::from_slice::<Vec<Value>>(bytes) {
        return Ok(values.iter().map(|it| it.to_text().into_owned()).collect());
    }
    let mut stream = match Table::from_reader(file, bytes)? {
        Table::Text(stream) => stream,
        Table::Typed(mut table) => {
            let sheet = Sheet::from_table(&mut *table).map_err(|error| error.in_file(file))?;
            let column = sheet.find_column(&COLUMN_NAMES).ok_or_else(|| {
                Error::file(
                    file,
                    format!("has no column of items: its columns are {:?}", sheet.header),
                )
            })?;
            return list_items(file, &sheet, column);
        }
    };
    let too_large = || {
        Error::file(
            file,
            format!("is over {} MB, which is the limit", MAX_BYTES >> 20),
        )
    };
    let text = stream.read_to_string(MAX_BYTES)?.ok_or_else(too_large)?;
    // pandas writes a series with its index first, and the index has no name.
    let has_index = |row: &[String]| row.len() == 2 && row[0].is_empty();
    match Sheet::find_by_names(&text, &COLUMN_NAMES).or_else(|| Sheet::find(&text, has_index)) {
        Some(sheet) => list_items(file, &sheet, sheet.find_column(&COLUMN_NAMES).unwrap_or(1)),
        None => Ok(remove_index_column(
            iter_lines(&text).map(String::from).collect(),
        )),
    }
}

/// The ids or titles in the column at `index`. A title gets the year of its row.
fn list_items(file: &str, sheet: &Sheet, index: usize) -> Result<Vec<String>> {
    if sheet.find_column(&[names::USER]).is_some() {
        let error = Error::file(
            file,
            "has a column of users, and this list would hold for everyone",
        );
        return Err(
            error.with_hint("remove the column, or give each user's own items as `candidates`")
        );
    }
    let years = sheet
        .find_column(&["year"])
        .filter(|_| sheet.find_column(&[names::TITLE]) == Some(index));
    let get_name = |(_, row): &(usize, Vec<String>)| {
        let name = row.get(index).filter(|name| !name.is_empty())?.clone();
        let year = years.and_then(|index| parse_year(row.get(index)?));
        let is_bare = ItemMetadata::parse_listing("", &name).year.is_none();
        Some(
            Entry {
                title: name,
                year: year.filter(|_| is_bare),
                ..Entry::default()
            }
            .to_string(),
        )
    };
    Ok(sheet.rows.iter().filter_map(get_name).collect())
}

/// The lines that hold something, without any quotes around them.
pub(crate) fn iter_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text
        .split(['\n', '\r'])
        .map(|line| line.trim().trim_matches('"'));
    lines.filter(|line| !line.is_empty())
}

/// Removes a first column that only counts the lines from 0.
fn remove_index_column(lines: Vec<String>) -> Vec<String> {
    let rest = |(number, line): (usize, &String)| {
        let (index, rest) = line.split_once([',', ';', '\t'])?;
        (index == number.to_string()).then(|| rest.trim_matches('"').to_owned())
    };
    let rests: Option<Vec<_>> = lines.iter().enumerate().map(rest).collect();
    rests.unwrap_or(lines)
}
