//! The forms in which a title may be written, reduced so that they can be compared.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const ARTICLES: [&str; 3] = ["the", "a", "an"];
const NUMBER_WORDS: [&str; 13] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen",
];
const NUMERALS: [&str; 13] = [
    "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii",
];

/// A title's words in lower case, without accents, ligatures or punctuation.
pub(crate) fn split_words(title: &str) -> Vec<String> {
    let mut folded = String::with_capacity(title.len());
    let add = |c: char| match c {
        '&' | '+' => folded.push_str(" and "),
        'æ' | 'Æ' => folded.push_str("ae"),
        'œ' | 'Œ' => folded.push_str("oe"),
        'ø' | 'Ø' => folded.push('o'),
        'ß' => folded.push_str("ss"),
        '\'' | '’' | '.' => {}
        c if c.is_alphanumeric() => folded.extend(c.to_lowercase()),
        _ => folded.push(' '),
    };
    if title.is_ascii() {
        title.chars().for_each(add);
    } else {
        title
            .nfkd()
            .filter(|&c| !is_combining_mark(c))
            .for_each(add);
    }
    folded.split_whitespace().map(String::from).collect()
}

pub(super) fn is_article(word: &str) -> bool {
    ARTICLES.contains(&word)
}

/// The words after any leading article.
pub(super) fn strip_article(words: &[String]) -> &[String] {
    match words {
        [first, rest @ ..] if is_article(first) && !rest.is_empty() => rest,
        all => all,
    }
}

/// The number that a word stands for, in digits, in letters or in Roman numerals.
pub(super) fn parse_number_word(word: &str) -> Option<usize> {
    let index = |list: [&str; 13]| list.iter().position(|known| *known == word);
    index(NUMBER_WORDS)
        .or(index(NUMERALS))
        .map(|index| index + 1)
        .or(word.parse().ok())
}

/// What is left of a title once spacing, a leading article and the way of writing a number no
/// longer count: "The Godfather: Part II" is `godfather2`.
pub(super) fn compute_key(title: &str) -> String {
    let words = split_words(title);
    let words = strip_article(&words);
    let mut key = String::with_capacity(title.len());
    for (index, word) in words.iter().enumerate() {
        let is_before_a_number = || {
            words
                .get(index + 1)
                .is_some_and(|next| parse_number_word(next).is_some())
        };
        match parse_number_word(word) {
            // "I" starts many titles, and there it is no numeral.
            Some(number) if index > 0 || word != "i" => key += &number.to_string(),
            _ if index > 0 && word == "part" && is_before_a_number() => {}
            _ => key += word,
        }
    }
    key
}

/// The title before any subtitle.
pub(super) fn get_main_title(title: &str) -> Option<&str> {
    Some(title.split_once(": ")?.0)
}

/// The keys of the shorter names that a title goes by. A subtitle alone must have two words, since
/// "Retribution" is some other film than "Resident Evil: Retribution".
pub(super) fn list_short_keys(title: &str) -> Vec<String> {
    let is_telling = |part: &&str| split_words(part).len() > 1;
    let parts: Vec<_> = title
        .split(": ")
        .flat_map(|part| part.split(" - "))
        .collect();
    let mut names = Vec::new();
    if let [first, .., last] = parts[..] {
        names.push(first.to_owned());
        names.push(format!("{first} {last}"));
        names.extend(
            parts[1..]
                .iter()
                .copied()
                .filter(is_telling)
                .map(String::from),
        );
    }
    names.extend(title.split_once(" (").map(|(before, _)| before.to_owned()));
    let after_possessive = ["'s ", "’s ", "s' "]
        .iter()
        .find_map(|mark| title.split_once(mark));
    names.extend(
        after_possessive
            .map(|(_, rest)| rest)
            .filter(is_telling)
            .map(String::from),
    );
    names.iter().map(|name| compute_key(name)).collect()
}

/// Whether `typed` is `name` with one slip. Short titles differ by a letter too often ("Joker",
/// "Poker"), so in those only two swapped letters are one. Numbers must agree.
pub(super) fn is_one_typo_from(typed: &str, name: &str) -> bool {
    const MIN_LENGTH_FOR_ANY_TYPO: usize = 8;
    if typed.len().abs_diff(name.len()) > 1 || strsim::osa_distance(typed, name) != 1 {
        return false;
    }
    let digits = |text: &str| text.matches(char::is_numeric).collect::<String>();
    let is_swap = strsim::hamming(typed, name) == Ok(2);
    digits(typed) == digits(name) && (is_swap || typed.len() >= MIN_LENGTH_FOR_ANY_TYPO)
}
