//! The files of titles that come with MovieLens and the Netflix Prize.

use super::metadata::{ItemMetadata, parse_year};
use crate::{Error, Result};

/// MovieLens 100K's genre flags, after the one for "unknown".
const GENRES_100K: [&str; 18] = [
    "Action",
    "Adventure",
    "Animation",
    "Children",
    "Comedy",
    "Crime",
    "Documentary",
    "Drama",
    "Fantasy",
    "Film-Noir",
    "Horror",
    "Musical",
    "Mystery",
    "Romance",
    "Sci-Fi",
    "Thriller",
    "War",
    "Western",
];

/// The films of `text`, if its first line has one of the published formats.
pub(super) fn parse_published(text: &str) -> Option<Result<Vec<ItemMetadata>>> {
    let lines = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty());
    let (_, first) = lines.clone().next()?;
    let parsers = [parse_movielens_1m, parse_movielens_100k, parse_netflix];
    let parse = parsers.into_iter().find(|parse| parse(first).is_some())?;
    let report_line = |line| {
        Error::input("is not laid out like the first line")
            .at_line(line)
            .with_hint("fix or remove it")
    };
    Some(
        lines
            .map(|(line, text)| parse(text).ok_or_else(|| report_line(line)))
            .collect(),
    )
}

/// MovieLens's genres, without its placeholders. Its older sets write "Children's".
pub(super) fn normalize_film_genres<'a>(genres: impl Iterator<Item = &'a str>) -> Vec<String> {
    let genres = genres
        .map(str::trim)
        .filter(|it| !["", "(no genres listed)", "IMAX"].contains(it));
    genres
        .map(|genre| genre.trim_end_matches("'s").to_owned())
        .collect()
}

/// `1::Toy Story (1995)::Animation|Comedy`
fn parse_movielens_1m(line: &str) -> Option<ItemMetadata> {
    let (id, rest) = line.split_once("::")?;
    let (title, genres) = rest.rsplit_once("::")?;
    Some(ItemMetadata {
        genres: normalize_film_genres(genres.split('|')),
        ..ItemMetadata::parse_listing(id, title)
    })
}

/// `1|Toy Story (1995)|01-Jan-1995||http://...|0|0|0|1|...`
fn parse_movielens_100k(line: &str) -> Option<ItemMetadata> {
    let fields: [&str; 24] = line.split('|').collect::<Vec<_>>().try_into().ok()?;
    let flagged = GENRES_100K
        .iter()
        .zip(&fields[6..])
        .filter(|(_, flag)| flag.trim() == "1");
    Some(ItemMetadata {
        genres: flagged.map(|(genre, _)| (*genre).to_owned()).collect(),
        ..ItemMetadata::parse_listing(fields[0], fields[1])
    })
}

/// `72,1974,At Home Among Strangers, A Stranger Among His Own`: commas in a title are not quoted.
fn parse_netflix(line: &str) -> Option<ItemMetadata> {
    let (id, rest) = line.split_once(',')?;
    let (year, title) = rest.split_once(',')?;
    let film = ItemMetadata {
        id: id.to_owned(),
        title: title.trim().to_owned(),
        year: parse_year(year),
        ..ItemMetadata::default()
    };
    (id.parse::<u32>().is_ok() && (film.year.is_some() || year == "NULL")).then_some(film)
}
