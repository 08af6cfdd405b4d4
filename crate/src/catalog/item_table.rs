//! Item tables, and how one is joined with the ids of a data set or a model.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::metadata::{Catalog, ItemMetadata, parse_year};
use super::published::{normalize_film_genres, parse_published};
use crate::io::{Archive, ColumnBatch, Sheet, Table, TimeFormat, names, normalize_ids};
use crate::text::{format_count, format_date, format_thousands};
use crate::{Diagnostic, Error, Result};

/// The most bytes that an item table may unpack to.
const MAX_BYTES: usize = 256 << 20;
const ID_NAMES: [&str; 2] = [names::ITEM, "id"];
const TITLE_NAMES: [&str; 2] = [
    names::TITLE,
    "productname prodname itemname articlename producttitle itemtitle booktitle trackname displayname description",
];
const RELEASE_DATE_NAMES: &str =
    "releasedate released releaseyear publicationdate yearofpublication";
const FILM_ID_NAMES: &str = "movieid movie filmid film movietitle filmtitle";

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Contents {
    /// A file in a fixed format, whose ids are known.
    Published(Vec<ItemMetadata>),
    Sheet(Sheet),
}

/// A table with a row for each item, before its id column is chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemTable {
    /// Its name in messages.
    name: String,
    contents: Contents,
    /// The IMDb number of each id, from MovieLens's `links.csv`.
    imdb_numbers: BTreeMap<String, u32>,
    /// The column of ids, by name. With this, the table is accepted however few ids match.
    pub id_column: Option<String>,
}

fn read_contents(file: &str, table: Table) -> Result<Contents> {
    let contents = match table {
        Table::Typed(mut table) => Sheet::from_table(&mut *table).map(Contents::Sheet),
        Table::Text(mut stream) => match stream.read_to_string(MAX_BYTES)? {
            Some(text) => parse_contents(&text),
            None => Err(Error::input(format!(
                "is over {} MB, which is the limit for an item table",
                MAX_BYTES >> 20
            ))),
        },
    };
    contents.map_err(|error| error.in_file(file))
}

fn parse_contents(text: &str) -> Result<Contents> {
    if let Some(films) = parse_published(text) {
        return films.map(Contents::Published);
    }
    let sheet = Sheet::find_by_names(text, &[ID_NAMES, TITLE_NAMES].concat()).or_else(|| {
        Sheet::find(text, |row| {
            row.len() > 1
                && row
                    .iter()
                    .all(|it| it.is_empty() || it.starts_with(char::is_alphabetic))
        })
    });
    sheet.map(Contents::Sheet).ok_or_else(|| {
        Error::input("has no column of items")
            .with_hint("its header should be like \"item,title,category\"")
    })
}

impl ItemTable {
    fn new(name: &str, contents: Contents) -> Self {
        Self {
            name: name.to_owned(),
            contents,
            imdb_numbers: BTreeMap::new(),
            id_column: None,
        }
    }

    /// Reads a table from memory. `file` names it in messages.
    pub fn from_bytes(file: &str, bytes: &[u8]) -> Result<Self> {
        Ok(Self::new(
            file,
            read_contents(file, Table::from_reader(file, bytes)?)?,
        ))
    }

    /// The table of a data frame with these column `names`.
    pub fn from_frame(names: Vec<String>, rows: &ColumnBatch) -> Self {
        let mut sheet = Sheet {
            header: names,
            rows: Vec::new(),
        };
        sheet.append(rows);
        Self::new("the frame of items", Contents::Sheet(sheet))
    }

    /// Reads a table, and IMDb ids from a `links.csv` beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let read_file = |path: &Path| {
            read_contents(&path.display().to_string(), Table::open(path, Vec::new())?)
        };
        let path = path.as_ref();
        let mut table = Self::new(&path.display().to_string(), read_file(path)?);
        let links = path.with_file_name(names::LINKS_FILE);
        if links.is_file() {
            table.add_links(&read_file(&links)?);
        }
        Ok(table)
    }

    fn add_links(&mut self, links: &Contents) {
        if let Contents::Sheet(sheet) = links
            && let Some(imdb_column) = sheet.find_column(&["imdbid"])
        {
            let rows = sheet
                .iter_cells(find_named_id_column(sheet))
                .zip(sheet.iter_cells(imdb_column));
            self.imdb_numbers = rows
                .filter_map(|(id, imdb)| Some((id.to_owned(), imdb.parse().ok()?)))
                .collect();
        }
    }

    /// The catalog, with the ids of the column that is named as one.
    pub fn to_catalog(&self) -> Catalog {
        self.create_catalog(match &self.contents {
            Contents::Published(films) => films.clone(),
            Contents::Sheet(sheet) => convert_rows(sheet, find_named_id_column(sheet)),
        })
    }

    fn create_catalog(&self, mut rows: Vec<ItemMetadata>) -> Catalog {
        for row in &mut rows {
            row.imdb = self.imdb_numbers.get(&row.id).copied().or(row.imdb);
        }
        rows.into()
    }

    /// The catalog for `item_count` items, whose ids pass `is_item`, and a description of the join.
    /// It fails if few ids match, since the table then belongs to other data.
    pub fn join(
        &self,
        item_count: usize,
        is_item: impl Fn(&str) -> bool,
    ) -> Result<(Catalog, Vec<Diagnostic>)> {
        let (rows, columns) = match &self.contents {
            Contents::Published(films) => (films.clone(), String::new()),
            Contents::Sheet(sheet) => {
                let id_column = self.choose_id_column(sheet, item_count, &is_item)?;
                (
                    convert_rows(sheet, id_column),
                    describe_columns(sheet, id_column),
                )
            }
        };
        let mut diagnostics = self.find_row_faults(&rows);
        let catalog = self.create_catalog(rows);
        let match_count = catalog.iter().filter(|row| is_item(&row.id)).count();
        let [matches, items] = [match_count, item_count].map(format_thousands);
        let is_enough =
            is_enough_matches(match_count, item_count, catalog.len()) || self.id_column.is_some();
        if match_count == 0 || !is_enough {
            let error = Error::file(
                &self.name,
                format!("has a row for only {matches} of {items} items{columns}"),
            );
            return Err(error.with_hint("check that it belongs to this data, or name its column of ids with `items-id-column`"));
        }
        let note = format!(
            "Joined {}: it has a row for {matches} of {items} items{columns}",
            self.name
        );
        diagnostics.insert(0, Diagnostic::note(note));
        Ok((catalog, diagnostics))
    }

    /// The requested column, else the one that is named as an id if it matches, else the unique
    /// column that matches the most items.
    fn choose_id_column(
        &self,
        sheet: &Sheet,
        item_count: usize,
        is_item: impl Fn(&str) -> bool,
    ) -> Result<usize> {
        if let Some(name) = &self.id_column {
            return sheet
                .find_column(&[&names::normalize(name)])
                .ok_or_else(|| {
                    Error::setting(
                        "items-id-column",
                        format!("there is no column {name:?} among {:?}", sheet.header),
                    )
                });
        }
        let count_matches = |column: usize| {
            let distinct: HashSet<_> = sheet.iter_cells(column).collect();
            let match_count = distinct.iter().filter(|id| is_item(id)).count();
            let is_match = is_enough_matches(match_count, item_count, distinct.len());
            is_match.then_some((match_count, distinct.len()))
        };
        let named = find_named_id_column(sheet);
        if count_matches(named).is_some() {
            return Ok(named);
        }
        let others =
            (0..sheet.header.len()).filter(|&column| !names::is_index(&sheet.header[column]));
        let matching = others.filter_map(|column| Some((count_matches(column)?, column)));
        let unique = matching
            .filter(|&((_, distinct_count), _)| 10 * distinct_count >= 9 * sheet.rows.len());
        Ok(unique.max().map_or(named, |(_, column)| column))
    }

    /// A warning for duplicate ids, and one for rows whose length is not the header's.
    fn find_row_faults(&self, rows: &[ItemMetadata]) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        let mut ids = HashSet::default();
        let duplicates: Vec<_> = rows.iter().filter(|row| !ids.insert(&row.id)).collect();
        if let Some(first) = duplicates.first() {
            let count = format_count(duplicates.len(), "row");
            let message = format!(
                "has {count} with a duplicate id, such as {:?}, and the last row of an id counts",
                first.id
            );
            warnings.push(Diagnostic::warning(message).in_file(&self.name));
        }
        if let Contents::Sheet(sheet) = &self.contents {
            let ragged: Vec<_> = sheet
                .rows
                .iter()
                .filter(|(_, row)| row.len() != sheet.header.len())
                .collect();
            if let Some((line, _)) = ragged.first() {
                let count = format_count(ragged.len(), "row");
                let warning = Diagnostic::warning(format!(
                    "this is the first of {count} without {} fields",
                    sheet.header.len()
                ));
                warnings.push(
                    warning
                        .in_file(&self.name)
                        .at_line(*line)
                        .with_hint("quote any field that holds the separator"),
                );
            }
        }
        warnings
    }
}

impl Catalog {
    /// The titles that a published data set has in `archive`. It is empty if there are none.
    pub(crate) fn find_published(archive: &mut Archive) -> Result<Self> {
        let Some(name) = names::TITLE_FILES
            .iter()
            .find_map(|name| archive.find(name))
        else {
            return Ok(Self::default());
        };
        let links = archive.find(names::LINKS_FILE);
        let mut read_file = |name: &str| {
            let file = archive.format_path(name);
            read_contents(&file, Table::from_reader(&file, archive.open(name)?)?)
        };
        let mut table = ItemTable::new(&name, read_file(&name)?);
        if let Some(links) = links {
            table.add_links(&read_file(&links)?);
        }
        Ok(table.to_catalog())
    }
}

/// Whether half of the smaller side matches: a table may list only some items, or many more.
fn is_enough_matches(match_count: usize, item_count: usize, row_count: usize) -> bool {
    match_count > 0 && 2 * match_count >= item_count.min(row_count)
}

/// The column that is named as an id, or else the first that is not an index.
fn find_named_id_column(sheet: &Sheet) -> usize {
    let first = sheet.header.iter().position(|name| !names::is_index(name));
    sheet.find_column(&ID_NAMES).or(first).unwrap_or(0)
}

fn describe_columns(sheet: &Sheet, id_column: usize) -> String {
    let id_name = sheet.header.get(id_column).map_or("", String::as_str);
    match sheet.find_column(&TITLE_NAMES) {
        Some(column) => format!(
            ", by column {id_name:?}, with titles from {:?}",
            sheet.header[column]
        ),
        None => format!(", by column {id_name:?}, with no titles"),
    }
}

/// The genres of a cell like `A|B`, `A, B`, `['A', 'B']` or `[{'id': 1, 'name': 'A'}]`.
fn split_genres(cell: &str, has_bars: bool) -> Vec<&str> {
    fn trim_quotes(text: &str) -> &str {
        text.trim_matches([' ', '\'', '"', '[', ']', '{', '}'])
    }
    let genres: Vec<_> = if cell.starts_with("[{") {
        let fields = cell
            .split([',', '{', '}'])
            .filter_map(|field| field.split_once(':'));
        fields
            .filter(|(key, _)| trim_quotes(key) == "name")
            .map(|(_, name)| trim_quotes(name))
            .collect()
    } else if cell.starts_with('[') {
        cell.split(',').map(trim_quotes).collect()
    } else {
        cell.split(if has_bars { '|' } else { ',' })
            .map(str::trim)
            .collect()
    };
    genres
        .into_iter()
        .filter(|genre| !genre.is_empty())
        .collect()
}

/// The year of a cell that holds a year or a date.
fn parse_release_year(cell: &str) -> Option<u16> {
    let parse_date = || TimeFormat::detect([cell].into_iter()).parse(cell.as_bytes());
    let find_four_digits = || {
        cell.split(|c: char| !c.is_ascii_digit())
            .find_map(parse_year)
    };
    find_four_digits()
        .or_else(|| parse_year(&format_date(parse_date().filter(|_| cell.len() > 7)?)))
}

/// The rows that have an id. Text is kept as it is written, unless the table is one of films.
fn convert_rows(sheet: &Sheet, id_column: usize) -> Vec<ItemMetadata> {
    let title_column = sheet.find_column(&TITLE_NAMES);
    let year_column = sheet.find_column(&["year"]);
    let date_column = sheet.find_column(&[RELEASE_DATE_NAMES]);
    let genre_column = sheet.find_column(&["genres genre"]);
    let titles = title_column
        .into_iter()
        .flat_map(|column| sheet.iter_cells(column));
    let dated_titles = titles.filter(|title| {
        title.ends_with(')') && ItemMetadata::parse_listing("", title).year.is_some()
    });
    let holds_films = sheet.find_column(&[FILM_ID_NAMES]).is_some()
        || 2 * dated_titles.count() > sheet.rows.len();
    let has_bars =
        genre_column.is_some_and(|column| sheet.iter_cells(column).any(|it| it.contains('|')));
    let is_attribute = |column: &usize| {
        ![Some(id_column), title_column, year_column, genre_column].contains(&Some(*column))
    };
    let attributes: Vec<(usize, Arc<str>)> = (0..sheet.header.len())
        .filter(is_attribute)
        .map(|column| (column, sheet.header[column].as_str().into()))
        .collect();
    let mut ids: Vec<_> = sheet.iter_cells(id_column).map(String::from).collect();
    normalize_ids(&mut ids);

    let convert_row = |(id, (_, row)): (String, &(usize, Vec<String>))| {
        let get_cell =
            |column: Option<usize>| column.and_then(|it| row.get(it)).map_or("", String::as_str);
        let title = Some(get_cell(title_column))
            .filter(|it| !it.is_empty())
            .unwrap_or(&id);
        let genres = split_genres(get_cell(genre_column), has_bars).into_iter();
        let mut metadata = if holds_films {
            ItemMetadata {
                genres: normalize_film_genres(genres),
                ..ItemMetadata::parse_listing(&id, title)
            }
        } else {
            ItemMetadata {
                title: title.to_owned(),
                id: id.clone(),
                genres: genres.map(String::from).collect(),
                ..ItemMetadata::default()
            }
        };
        let release_year = || {
            Some(get_cell(date_column))
                .filter(|it| !it.is_empty())
                .and_then(parse_release_year)
        };
        metadata.year = parse_year(get_cell(year_column))
            .or(metadata.year)
            .or_else(release_year);
        let get_attribute =
            |(column, name): &(usize, Arc<str>)| (name.clone(), get_cell(Some(*column)).to_owned());
        metadata.attributes = attributes.iter().map(get_attribute).collect();
        metadata
    };
    let rows = ids
        .into_iter()
        .zip(&sheet.rows)
        .filter(|(id, _)| !id.is_empty());
    rows.map(convert_row).collect()
}
