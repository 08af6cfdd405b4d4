//! Finding films by title: as someone types, for a whole title, and for the lines of an export.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::metadata::{Catalog, Entry, ItemMetadata, parse_year};
use super::title::{self, compute_key, is_article, split_words, strip_article};

/// Longer queries are cut here, which bounds the cost of a search.
const MAX_QUERY_BYTES: usize = 200;
/// Of films that share a title, one with this many times the users of any other is the one meant.
const POPULARITY_FACTOR: u32 = 4;

/// A title or an alias.
#[derive(Clone, Debug)]
struct IndexedTitle {
    key: String,
    /// Its words, less any leading article.
    words: String,
    film: usize,
}

/// An index over a catalogue. Films are given as positions in that catalogue.
#[derive(Clone, Debug)]
pub struct TitleIndex {
    films: Arc<Catalog>,
    /// How many users each film has.
    popularity: Vec<u32>,
    /// In the order of their keys.
    names: Vec<IndexedTitle>,
    by_imdb: HashMap<u32, usize>,
}

/// What a whole title, as typed, means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TitleMatch {
    /// The only film of that name.
    Exactly(usize),
    /// The film that was most likely meant, which the person should be told of.
    Likely(usize),
    /// One of these films, or none if there are none.
    OneOf(Vec<usize>),
}

/// How surely a line of an export means a film. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum MatchConfidence {
    Exact,
    Near,
}

/// The cost of taking `typed` for `word`, or for its start.
fn compute_word_cost(typed: &str, word: &str) -> Option<usize> {
    if word.starts_with(typed) {
        return Some(usize::from(word != typed));
    }
    if typed.len().max(word.len()) <= 8
        && title::parse_number_word(typed)
            .is_some_and(|it| title::parse_number_word(word) == Some(it))
    {
        return Some(0);
    }
    let allowed = typed.len() / 4;
    if allowed == 0 {
        return (typed.len() == 3 && title::is_one_typo_from(typed, word)).then_some(4);
    }
    // Each letter that the word lacks is a typo at least, which rules most words out cheaply.
    let allowed = allowed.min(2);
    let lacking = typed.chars().filter(|&c| !word.contains(c)).count();
    if word.len() + allowed < typed.len() || lacking > allowed {
        return None;
    }
    let start = &word[..word.floor_char_boundary(typed.len())];
    let typos = strsim::osa_distance(typed, word).min(strsim::osa_distance(typed, start));
    (typos <= allowed).then_some(4 * typos)
}

fn truncate_query(query: &str) -> &str {
    &query[..query.floor_char_boundary(MAX_QUERY_BYTES)]
}

impl TitleIndex {
    /// Indexes a catalogue. `popularity` gives the number of users that a film has.
    pub fn new(films: Arc<Catalog>, popularity: impl Fn(&ItemMetadata) -> u32) -> Self {
        let names = films.par_iter().enumerate().flat_map_iter(|(film, known)| {
            let names = [&known.title].into_iter().chain(&known.aliases);
            names.map(move |name| IndexedTitle {
                key: compute_key(name),
                words: strip_article(&split_words(name)).join(" "),
                film,
            })
        });
        let mut names: Vec<_> = names.filter(|name| !name.key.is_empty()).collect();
        names.par_sort_unstable_by(|a, b| (&a.key, a.film).cmp(&(&b.key, b.film)));
        let with_imdb = films
            .iter()
            .enumerate()
            .filter_map(|(index, film)| Some((film.imdb?, index)));
        Self {
            popularity: films.iter().map(popularity).collect(),
            by_imdb: with_imdb.collect(),
            names,
            films,
        }
    }

    /// The catalogue.
    pub fn catalog(&self) -> &Catalog {
        &self.films
    }

    /// The films with a name of this key.
    fn find_by_key(&self, key: &str) -> Vec<usize> {
        let start = self.names.partition_point(|name| name.key.as_str() < key);
        let names = self.names[start..]
            .iter()
            .take_while(|name| name.key == key);
        let mut films: Vec<_> = names.map(|name| name.film).collect();
        films.dedup();
        films
    }

    /// The films of a year, or of any, that go by a shorter name of this key.
    fn find_by_short_key(&self, key: &str, year: Option<u16>) -> Vec<usize> {
        let fits = |&index: &usize| {
            let film = &self.films[index];
            (year.is_none() || film.year == year)
                && title::list_short_keys(&film.title)
                    .iter()
                    .any(|it| it == key)
        };
        (0..self.films.len()).filter(fits).collect()
    }

    fn filter_by_year(&self, mut films: Vec<usize>, year: Option<u16>) -> Vec<usize> {
        films.retain(|&index| year.is_none() || self.films[index].year == year);
        films
    }

    /// The only one of some films, or the one that is far better known than the rest.
    fn choose_most_popular(&self, films: &[usize]) -> Option<usize> {
        let &best = films.iter().max_by_key(|&&index| self.popularity[index])?;
        let is_far_behind = |&index: &usize| {
            self.popularity[index]
                .max(1)
                .saturating_mul(POPULARITY_FACTOR)
                <= self.popularity[best]
        };
        films
            .iter()
            .filter(|&&index| index != best)
            .all(is_far_behind)
            .then_some(best)
    }

    /// The films that have just this title, and this year if it ends in one.
    pub fn find_exact(&self, title: &str) -> Vec<usize> {
        let asked = ItemMetadata::parse_listing("", truncate_query(title));
        let found = self.filter_by_year(self.find_by_key(&compute_key(&asked.title)), asked.year);
        let bare_year = asked
            .title
            .rsplit_once(' ')
            .and_then(|(name, last)| Some((name, parse_year(last)?)));
        match bare_year {
            Some((name, year)) if found.is_empty() => {
                self.filter_by_year(self.find_by_key(&compute_key(name)), Some(year))
            }
            _ => found,
        }
    }

    /// The film that someone means by a whole title. No match is preferred to a wrong one.
    pub fn match_title(&self, title: &str) -> TitleMatch {
        let mut found = self.find_exact(title);
        if let [only] = found[..] {
            return TitleMatch::Exactly(only);
        }
        let asked = ItemMetadata::parse_listing("", truncate_query(title));
        let key = compute_key(&asked.title);
        if found.is_empty() {
            found = self.find_by_short_key(&key, asked.year);
            // A series goes by the name of its first film, if that is also its best known.
            let first = found.iter().min_by_key(|&&index| self.films[index].year);
            let is_series = |&index: &usize| {
                title::get_main_title(&self.films[index].title)
                    .is_some_and(|main| title::compute_key(main) == key)
            };
            if first == found.iter().max_by_key(|&&index| self.popularity[index])
                && let Some(&first) = first.filter(|first| is_series(first))
            {
                return TitleMatch::Likely(first);
            }
        }
        if found.is_empty() {
            // The slip may be in the article.
            let with_article = key.strip_prefix("teh").or(key.strip_prefix("hte"));
            let slips = self.names.iter().filter(|name| {
                with_article == Some(&name.key) || title::is_one_typo_from(&key, &name.key)
            });
            found = self.filter_by_year(slips.map(|name| name.film).collect(), asked.year);
            found.dedup();
        }
        match self.choose_most_popular(&found) {
            Some(best) => TitleMatch::Likely(best),
            None => TitleMatch::OneOf(found),
        }
    }

    /// The films that best fit what someone has typed so far, the better known first.
    pub fn find(&self, query: &str, limit: usize) -> Vec<usize> {
        let typed = split_words(truncate_query(query));
        let typed = strip_article(&typed);
        let whole = typed.join(" ");
        let key = compute_key(truncate_query(query));
        if key.is_empty() {
            return Vec::new();
        }
        let cost = |name: &IndexedTitle| {
            if name.key == key {
                return Some(0);
            }
            let word = |word: &String| {
                let year = self.films[name.film].year;
                if year.is_some() && word.parse().ok() == year {
                    return Some(0);
                }
                let closest = name
                    .words
                    .split(' ')
                    .filter_map(|own| compute_word_cost(word, own))
                    .min();
                let is_spare = || {
                    typed.len() > 1 && (is_article(word) || title::is_one_typo_from(word, "the"))
                };
                closest.or_else(|| is_spare().then_some(1))
            };
            let by_words = typed.iter().map(word).sum::<Option<usize>>();
            let by_words =
                by_words.map(|cost| cost + if name.words.starts_with(&whole) { 1 } else { 2 });
            by_words.or(name.key.starts_with(&key).then_some(2))
        };
        let rank = |name: &IndexedTitle| {
            let popularity_bonus = 0.6 * (self.popularity[name.film] as f32).ln_1p();
            Some((
                cost(name)? as f32 - popularity_bonus + name.key.len() as f32 * 1e-3,
                name.film,
            ))
        };
        let mut found: Vec<_> = self.names.iter().filter_map(rank).collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = HashSet::default();
        let films = found.into_iter().map(|(_, film)| film);
        films
            .filter(|&film| seen.insert(film))
            .take(limit)
            .collect()
    }

    /// The film whose whole title is spelt most like `title`, if any is at all close.
    pub fn find_nearest(&self, title: &str) -> Option<usize> {
        let key = compute_key(truncate_query(title));
        let distance = |name: &&IndexedTitle| {
            // Of equally close titles, people more often get the start right.
            let common_start = name
                .key
                .bytes()
                .zip(key.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            (strsim::osa_distance(&name.key, &key), Reverse(common_start))
        };
        let nearest = self.names.iter().min_by_key(distance)?;
        (2 * distance(&nearest).0 < key.len()).then_some(nearest.film)
    }

    /// The film that each line of someone's export means. A line that only nearly matches a film
    /// gives way to one that matches it exactly, as a short does to the feature of its name.
    pub fn identify_all(&self, entries: &[Entry]) -> Vec<Option<usize>> {
        let matches: Vec<_> = entries
            .par_iter()
            .map(|entry| self.match_entry(entry))
            .collect();
        let exact = matches
            .iter()
            .flatten()
            .filter(|(_, confidence)| *confidence == MatchConfidence::Exact);
        let taken: HashSet<_> = exact.map(|&(film, _)| film).collect();
        let stands = |&(film, confidence): &(usize, MatchConfidence)| {
            confidence == MatchConfidence::Exact || !taken.contains(&film)
        };
        matches
            .into_iter()
            .map(|found| found.filter(stands).map(|(film, _)| film))
            .collect()
    }

    /// The one film that a line of someone's export means, if the catalogue has it.
    pub fn identify(&self, entry: &Entry) -> Option<usize> {
        self.match_entry(entry).map(|(film, _)| film)
    }

    fn match_entry(&self, entry: &Entry) -> Option<(usize, MatchConfidence)> {
        if let Some(&film) = entry.imdb.and_then(|imdb| self.by_imdb.get(&imdb)) {
            return Some((film, MatchConfidence::Exact));
        }
        let title = truncate_query(&entry.title);
        let key = compute_key(title);
        let named = self.find_by_key(&key);
        // An id is trusted unless the title says that it belongs to some other catalogue.
        if let Some(film) = entry.id.as_deref().and_then(|id| self.films.position(id))
            && (key.is_empty()
                || self.films[film].title == self.films[film].id
                || named.contains(&film))
        {
            return Some((film, MatchConfidence::Exact));
        }
        if key.is_empty() {
            // A column called "film" may hold titles, and so may a plain list.
            let name = entry
                .id
                .as_deref()
                .filter(|id| id.contains(char::is_alphabetic))?;
            let listed = ItemMetadata::parse_listing("", name);
            let year = entry.year.or(listed.year);
            return self.match_entry(&Entry {
                title: listed.title,
                year,
                id: None,
                ..entry.clone()
            });
        }
        if entry.year.is_some()
            && let Some(film) =
                self.choose_most_popular(&self.filter_by_year(named.clone(), entry.year))
        {
            return Some((film, MatchConfidence::Exact));
        }
        let may_be = |&index: &usize| entry.imdb.is_none() || self.films[index].imdb.is_none();
        let mut near: Vec<_> = named
            .into_iter()
            .filter(|&index| self.is_near_in_year(index, entry))
            .collect();
        if near.is_empty() && entry.year.is_some() {
            near = self.find_by_short_key(&key, entry.year);
            for short in title::list_short_keys(title) {
                near.extend(self.filter_by_year(self.find_by_key(&short), entry.year));
            }
        }
        near.retain(may_be);
        Some((self.choose_most_popular(&near)?, MatchConfidence::Near))
    }

    /// Sites disagree by a year on when a film came out, but never by more: that is a remake. With
    /// the year off, the title must agree to the word, as "Captive" is not "The Captive".
    fn is_near_in_year(&self, film: usize, entry: &Entry) -> bool {
        let film = &self.films[film];
        let Some((asked, known)) = entry.year.zip(film.year) else {
            return true;
        };
        let mut names = [&film.title].into_iter().chain(&film.aliases);
        asked.abs_diff(known) == 1
            && names.any(|name| split_words(name) == split_words(&entry.title))
    }
}
