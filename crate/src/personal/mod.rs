//! One person's films, as Letterboxd, IMDb, MovieLens and the page export them, or as typed.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::catalog::{Entry, ItemMetadata, iter_lines, parse_year};
use crate::data::infer::{self, ValueHints};
use crate::data::{ColumnNames, Feedback, ReadOptions, Schema, is_bundle};
use crate::io::text::{TextStream, is_parquet};
use crate::io::{self, Archive, Sheet, names};
use crate::text::{escape_formula, to_csv, unescape_formula};
use crate::{Error, Result};

/// One person's export never unpacks to more than this.
const MAX_BYTES: usize = 16 << 20;
/// The lists in a Letterboxd archive, from the least to the most authoritative.
const LETTERBOXD: [&str; 5] = [
    "watchlist.csv",
    "watched.csv",
    HEARTS,
    "diary.csv",
    "ratings.csv",
];
const HEARTS: &str = "likes/films.csv";
const IMDB: &str = "const imdbid imdb tconst";
/// IMDb's names for a rating out of ten.
const TEN_POINT_COLUMNS: &str = "yourrating yourated rating10";
/// Columns that only exports with ratings out of five have.
const FIVE_STAR_SITE_COLUMNS: &str = "letterboxduri rewatch tmdbid exclusiveshelf";
/// Goodreads's column that says whether a book has been read. Its rating of 0 is no rating.
const SHELF: &str = "exclusiveshelf";
/// Columns that say something of a film or of one viewing, and so cannot name a person.
const FILM_COLUMNS: &str = "year genre genres director directors note notes review comment comments tags \
    url position description watcheddate type titletype status runtime country language";
/// The columns that the page exports. The last is there only if some film has not been seen.
const OWN_HEADER: [&str; 6] = ["Title", "Year", "imdbID", "movieId", "Rating", "Status"];
const WITHOUT_STATUS: usize = OWN_HEADER.len() - 1;

/// How someone stands towards a film.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// They have watched it, and may have rated it.
    Seen,
    /// It is on their watchlist.
    Wanted,
    /// They are not interested.
    Unwanted,
}

impl Standing {
    /// What an export says in its column of statuses.
    fn to_status(self) -> &'static str {
        match self {
            Self::Seen => "watched",
            Self::Wanted => "watchlist",
            Self::Unwanted => "not interested",
        }
    }

    fn from_status(status: &str) -> Self {
        let mut unseen = [Self::Wanted, Self::Unwanted].into_iter();
        let named = unseen.find(|standing| standing.to_status() == status);
        named.unwrap_or(Self::Seen)
    }
}

/// The films that someone has seen, each once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Export(pub Vec<Entry>);

impl Export {
    /// The seen films of [`Collection::read`]. A mere watchlist is rejected.
    pub fn read(path: &Path, schema: &Schema) -> Result<Option<Self>> {
        let films = Collection::read(path, schema)?;
        films
            .map(|films| films.to_export(&path.display().to_string()))
            .transpose()
    }

    /// The seen films of [`Collection::from_bytes`]. A mere watchlist is rejected.
    pub fn from_bytes(file: &str, bytes: &[u8], schema: &Schema) -> Result<Option<Self>> {
        let films = Collection::from_bytes(file, bytes, schema)?;
        films.map(|films| films.to_export(file)).transpose()
    }

    /// The list as CSV that this reader takes, in columns that Letterboxd's importer knows too.
    pub fn to_csv(&self) -> String {
        to_csv(
            &OWN_HEADER[..WITHOUT_STATUS],
            self.0.iter().map(format_cells),
        )
    }
}

/// All of someone's films, seen or not, each once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Collection(pub Vec<(Entry, Standing)>);

impl Collection {
    /// Reads a file, a Letterboxd zip, or that zip unpacked; see [`Collection::from_bytes`].
    pub fn read(path: &Path, schema: &Schema) -> Result<Option<Self>> {
        Self::read_with(path, &ReadOptions::default().following(schema))
    }

    /// [`Collection::read`], with `options` that say what the ratings mean, such as their scale.
    pub fn read_with(path: &Path, options: &ReadOptions) -> Result<Option<Self>> {
        if let Some(archive) = io::open_archive(path)? {
            return Self::from_archive(archive, options);
        }
        if !path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES as u64)
        {
            return Ok(None);
        }
        let bytes = std::fs::read(path).map_err(Error::io(path.display()))?;
        Self::parse_bytes(&path.display().to_string(), &bytes, options)
    }

    /// Reads a table, a list of titles or a Letterboxd zip. It returns `None` if the file may hold
    /// several people. Values are understood as in `schema`, unless a site's own scale is known.
    pub fn from_bytes(file: &str, bytes: &[u8], schema: &Schema) -> Result<Option<Self>> {
        Self::parse_bytes(file, bytes, &ReadOptions::default().following(schema))
    }

    fn parse_bytes(file: &str, bytes: &[u8], options: &ReadOptions) -> Result<Option<Self>> {
        if is_parquet(bytes) || is_bundle(bytes) {
            return Ok(None);
        }
        if io::is_zip(bytes) {
            return Self::from_archive(
                Archive::from_zip(file, std::io::Cursor::new(bytes))?,
                options,
            );
        }
        let films = read_films(file, bytes, options)?;
        Ok(films.map(Self::merge_duplicates))
    }

    fn from_archive(mut archive: Archive, options: &ReadOptions) -> Result<Option<Self>> {
        // Deleted entries are in directories below the lists themselves.
        let lists = LETTERBOXD.iter().filter_map(|name| archive.find(name));
        let Some(top) = lists.min_by_key(|name| name.matches('/').count()) else {
            return Ok(None);
        };
        let directory = &top[..top.rfind('/').map_or(0, |slash| slash + 1)];
        let mut all = Vec::new();
        for list in LETTERBOXD {
            let name = format!("{directory}{list}");
            if !archive.names().contains(&name) {
                continue;
            }
            let Some(mut films) =
                read_films(&archive.format_path(&name), archive.open(&name)?, options)?
            else {
                return Ok(None);
            };
            if list == HEARTS {
                for (entry, _) in &mut films {
                    entry.stars = Some(Feedback::STARS.like_value());
                }
            }
            all.extend(films);
        }
        Ok(Some(Self::merge_duplicates(all)))
    }

    /// Each film once, with the last rating that it was given. One that was ever seen stays so.
    fn merge_duplicates(films: Vec<(Entry, Standing)>) -> Self {
        let mut indices = HashMap::default();
        let mut merged: Vec<(Entry, Standing)> = Vec::new();
        for (entry, standing) in films {
            let film = (
                entry.title.clone(),
                entry.year,
                entry.imdb,
                entry.id.clone(),
            );
            let index = *indices.entry(film).or_insert(merged.len());
            match merged.get_mut(index) {
                Some((earlier, earlier_standing)) => {
                    earlier.stars = entry.stars.or(earlier.stars);
                    if *earlier_standing != Standing::Seen {
                        *earlier_standing = standing;
                    }
                }
                None => merged.push((entry, standing)),
            }
        }
        Self(merged)
    }

    /// The films that have this `standing`.
    pub fn filter_by_standing(&self, standing: Standing) -> Vec<Entry> {
        let films = self.0.iter().filter(|(_, own)| *own == standing);
        films.map(|(entry, _)| entry.clone()).collect()
    }

    /// The films that have been seen. A mere watchlist is rejected, and `file` names it in the error.
    pub fn to_export(&self, file: &str) -> Result<Export> {
        let seen = self.filter_by_standing(Standing::Seen);
        if seen.is_empty() && !self.filter_by_standing(Standing::Wanted).is_empty() {
            let error = Error::file(
                file,
                "is a watchlist, of films yet to be seen, and says nothing of taste",
            );
            return Err(error.with_hint("to rank its films, give it as `allow`"));
        }
        Ok(Export(seen))
    }

    /// The films as CSV that this reader takes. Other sites would take them all for watched.
    pub fn to_csv(&self) -> String {
        if self
            .0
            .iter()
            .all(|(_, standing)| *standing == Standing::Seen)
        {
            let rows = self.0.iter().map(|(entry, _)| format_cells(entry));
            return to_csv(&OWN_HEADER[..WITHOUT_STATUS], rows);
        }
        let rows = self
            .0
            .iter()
            .map(|(entry, standing)| (format_cells(entry), standing.to_status()));
        to_csv(&OWN_HEADER, rows)
    }
}

/// An entry's cells under the page's own header.
fn format_cells(entry: &Entry) -> impl serde::Serialize {
    let title = escape_formula(&entry.title).into_owned();
    let imdb = entry.imdb.map(|imdb| format!("tt{imdb:07}"));
    let id = entry
        .id
        .as_deref()
        .map(|id| escape_formula(id).into_owned());
    (title, entry.year, imdb, id, entry.stars)
}

/// The films of one file, or `None` if it may hold several people.
fn read_films(
    file: &str,
    source: impl std::io::Read,
    options: &ReadOptions,
) -> Result<Option<Vec<(Entry, Standing)>>> {
    let Some(text) = TextStream::open(file, source)?.read_to_string(MAX_BYTES)? else {
        return Ok(None);
    };
    let is_json = text.trim_start().starts_with('{') || io::is_json(text.as_bytes());
    let mut films = match Sheet::find_by_names(&text, &[names::TITLE, IMDB, names::ITEM]) {
        Some(sheet) if !is_json && !may_have_several_users(&sheet) => {
            parse_sheet(file, &sheet, options)?
        }
        None if io::is_plain_list(&text) => {
            let entries = iter_lines(&text).map(parse_typed_entry);
            entries.map(|entry| (entry, Standing::Seen)).collect()
        }
        _ => return Ok(None),
    };
    // Letterboxd's watchlist differs from its list of watched films by its name alone.
    let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
    if name.to_lowercase().contains("watchlist")
        && films.iter().all(|(entry, _)| entry.stars.is_none())
    {
        for (_, standing) in &mut films {
            *standing = Standing::Wanted;
        }
    }
    Ok(Some(films))
}

fn parse_typed_entry(line: &str) -> Entry {
    Entry {
        id: Some(line.to_owned()),
        ..Entry::default()
    }
}

/// Whether a table has a column of users, or one of unknown meaning that could be.
fn may_have_several_users(sheet: &Sheet) -> bool {
    if sheet.find_column(&[names::USER]).is_some() {
        return true;
    }
    if sheet.find_column(&[IMDB, FIVE_STAR_SITE_COLUMNS]).is_some() {
        return false;
    }
    let distinct = |index: usize| sheet.iter_cells(index).collect::<HashSet<_>>().len();
    let title = sheet.find_column(&[names::TITLE]);
    let has_distinct_titles = title.is_some_and(|index| distinct(index) == sheet.rows.len());
    let could_name_people = |index: usize| {
        let name = &sheet.header[index];
        let is_known = names::is_index(name)
            || names::has_role(name)
            || names::is_one_of(name, &[names::TITLE, FILM_COLUMNS])
            || find_rating_column(sheet) == Some(index);
        let is_one_a_film = has_distinct_titles && distinct(index) == sheet.rows.len();
        !is_known
            && !is_one_a_film
            && distinct(index) > 1
            && sheet.iter_cells(index).all(|cell| !cell.is_empty())
    };
    (0..sheet.header.len()).any(could_name_people)
}

/// The column of the person's own ratings or counts.
fn find_rating_column(sheet: &Sheet) -> Option<usize> {
    let is_own = |name: &String| {
        let name = name.to_lowercase();
        let has = |word: &&str| name.contains(word);
        ["rating", "stars"].iter().any(has) && !["average", "imdb"].iter().any(has)
    };
    (sheet.find_column(&[TEN_POINT_COLUMNS, names::RATING]))
        .or(sheet.header.iter().position(is_own))
        .or(sheet.find_column(&[names::COUNT, names::VALUE]))
}

fn parse_sheet(file: &str, sheet: &Sheet, options: &ReadOptions) -> Result<Vec<(Entry, Standing)>> {
    let rating = find_rating_column(sheet);
    if rating.is_none() && sheet.find_column(&["genres tmdbid"]).is_some() {
        let error = Error::file(file, "is a list of films without ratings");
        return Err(error.with_hint("give a file of ratings, or the whole zip"));
    }
    let title = sheet.find_column(&[names::TITLE]);
    let imdb = sheet.find_column(&[IMDB]);
    let id = sheet.find_column(&[names::ITEM]);
    let released = sheet.find_column(&["year"]);
    let stars = match rating.filter(|_| !sheet.rows.is_empty()) {
        Some(index) => convert_to_stars(file, sheet, index, options)?,
        None => vec![None; sheet.rows.len()],
    };
    let entry = |((_, row), stars): (&(usize, Vec<String>), Option<f32>)| {
        let cell = |index: Option<usize>| {
            Some(unescape_formula(row.get(index?)?)).filter(|cell| !cell.is_empty())
        };
        let listed = ItemMetadata::parse_listing("", cell(title).unwrap_or_default());
        Entry {
            year: cell(released).and_then(parse_year).or(listed.year),
            title: listed.title,
            imdb: cell(imdb).and_then(|text| text.trim_start_matches("tt").parse().ok()),
            id: cell(id).map(String::from),
            stars,
        }
    };
    let has_statuses = sheet.header == OWN_HEADER;
    // In IMDb's watchlist and other lists, only a rating shows that a film has been seen.
    let is_imdb_list = imdb.is_some() && sheet.find_column(&["position"]).is_some();
    let with_standing = |(entry, status): (Entry, &str)| {
        let standing = match entry.stars {
            None if has_statuses => Standing::from_status(status),
            None if is_imdb_list || status == "to-read" => Standing::Wanted,
            _ => Standing::Seen,
        };
        (entry, standing)
    };
    let entries = sheet.rows.iter().zip(stars).map(entry);
    let statuses = sheet.iter_cells(sheet.find_column(&[SHELF]).unwrap_or(WITHOUT_STATUS));
    Ok(entries.zip(statuses).map(with_standing).collect())
}

/// Whether the page wrote this table.
fn is_page_export(sheet: &Sheet) -> bool {
    sheet.header == OWN_HEADER || sheet.header == OWN_HEADER[..WITHOUT_STATUS]
}

/// The column at `index` as stars out of five.
fn convert_to_stars(
    file: &str,
    sheet: &Sheet,
    index: usize,
    options: &ReadOptions,
) -> Result<Vec<Option<f32>>> {
    let value = |(text, (line, _)): (&str, &(usize, _))| match io::parse_number(text.as_bytes()) {
        Some(value) => Ok(value),
        None if io::is_missing(text.as_bytes()) => Ok(Feedback::SEEN),
        None => Err(
            Error::file(file, format!("the rating {text:?} is not a number"))
                .at_line(*line)
                .with_hint("fix the line"),
        ),
    };
    let values = sheet
        .iter_cells(index)
        .zip(&sheet.rows)
        .map(value)
        .collect::<Result<Vec<_>>>()?;
    let mut options = options.clone();
    let columns = ColumnNames {
        value: Some(sheet.header[index].clone()),
        ..ColumnNames::default()
    };
    let hints = ValueHints::from_columns(&columns, &options);
    if names::is_one_of(&sheet.header[index], &[TEN_POINT_COLUMNS]) {
        options.scale = options.scale.or("10".parse().ok());
    } else if sheet.find_column(&[FIVE_STAR_SITE_COLUMNS]).is_some() || is_page_export(sheet) {
        options.scale = options.scale.or("5".parse().ok());
    }
    if sheet.find_column(&[SHELF]).is_some() {
        options.unrated = Some(0.0);
    }
    if options.scale.is_some() {
        options.following = None;
    }
    let meaning =
        infer::infer_values(&values, hints, &options).map_err(|error| error.in_file(file))?;
    let stars = |value: f32| {
        let stars = meaning.feedback.convert(value, &Feedback::STARS);
        Some(stars).filter(|stars| !stars.is_nan() && Some(value) != meaning.unrated)
    };
    Ok(values.into_iter().map(stars).collect())
}
