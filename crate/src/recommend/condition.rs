//! Conditions on the columns of an item table, such as `price<=20`.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use strum::{Display, EnumString};

use crate::catalog::ItemMetadata;
use crate::io::{Value, is_missing, names, parse_number};
use crate::{Error, Result};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[expect(missing_docs, reason = "each is documented by its symbol")]
pub enum Operator {
    #[strum(to_string = "=", serialize = "==")]
    Equal,
    #[strum(to_string = "!=", serialize = "<>")]
    NotEqual,
    #[strum(to_string = "<")]
    Less,
    #[strum(to_string = "<=")]
    LessOrEqual,
    #[strum(to_string = ">")]
    Greater,
    #[strum(to_string = ">=")]
    GreaterOrEqual,
}

/// A test of one column. An item whose cell is empty, or that has no row, fails every test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// The name of the column.
    pub column: String,
    /// How its cells are compared.
    pub operator: Operator,
    /// What they are compared with. Several values are alternatives.
    pub values: Vec<String>,
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let column = text[..text.find(['=', '<', '>'])?].trim_end_matches('!');
            let rest = &text[column.len()..];
            let split_symbol = |length: usize| {
                let (symbol, value) = rest.split_at_checked(length)?;
                Some((symbol.parse().ok()?, value))
            };
            let (operator, value) = split_symbol(2).or_else(|| split_symbol(1))?;
            let condition = Self {
                column: column.trim().to_owned(),
                operator,
                values: vec![value.trim().to_owned()],
            };
            (!condition.column.is_empty()).then_some(condition)
        };
        let condition = parse().ok_or_else(|| {
            Error::input(format!(
                "invalid condition {text:?}: expected one like category=Shoes or price<=20"
            ))
        })?;
        let is_ordering = !matches!(condition.operator, Operator::Equal | Operator::NotEqual);
        if is_ordering && parse_ordered(&condition.values[0]).is_none() {
            return Err(Error::input(format!(
                "invalid condition {text:?}: {} needs a number or a date",
                condition.operator
            )));
        }
        Ok(condition)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.column,
            self.operator,
            self.values.join("|")
        )
    }
}

/// A number or a date, as something that can be compared.
fn parse_ordered(text: &str) -> Option<f64> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    let parse_decimal_comma = || {
        text.replace(',', ".")
            .parse()
            .ok()
            .filter(|_| parse_number(text.as_bytes()).is_some())
    };
    let parse_time = || Value::Text(text.into()).to_time().ok().map(f64::from);
    number.or_else(parse_decimal_comma).or_else(parse_time)
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    (is_any(["true", "yes", "y", "t", "1"]).then_some(true))
        .or(is_any(["false", "no", "n", "f", "0"]).then_some(false))
}

/// Text is equal whatever its case, `true` equals `yes`, and `20` equals `20.00`.
fn is_equal(cell: &str, value: &str) -> bool {
    let is_same_boolean = || parse_boolean(value).is_some_and(|it| parse_boolean(cell) == Some(it));
    let has_fraction = || cell.contains('.') || value.contains('.');
    let is_same_number = || value.parse::<f64>().is_ok_and(|it| cell.parse() == Ok(it));
    let is_same_text = || !value.is_ascii() && cell.to_lowercase() == value.to_lowercase();
    cell.eq_ignore_ascii_case(value)
        || is_same_boolean()
        || has_fraction() && is_same_number()
        || is_same_text()
}

impl Condition {
    /// The condition that `column` equals one of `values`.
    pub fn one_of(column: &str, values: Vec<String>) -> Self {
        Self {
            column: column.to_owned(),
            operator: Operator::Equal,
            values,
        }
    }

    /// Whether a cell passes. It may list several values, with bars between them.
    pub(super) fn accepts(&self, cell: &str) -> bool {
        let has_value = |value: &String| {
            is_equal(cell, value)
                || cell.contains('|') && cell.split('|').any(|it| is_equal(it.trim(), value))
        };
        let has_order = |test: fn(Ordering) -> bool| {
            let compare = |value: &String| parse_ordered(cell)?.partial_cmp(&parse_ordered(value)?);
            self.values.iter().filter_map(compare).any(test)
        };
        let is_number = |value: &String| parse_number(value.as_bytes()).is_some();
        match self.operator {
            Operator::Equal => self.values.iter().any(has_value),
            _ if cell.is_empty() => false,
            // `NA` is a missing number, but it may be a region.
            Operator::NotEqual
                if is_missing(cell.as_bytes()) && self.values.iter().all(is_number) =>
            {
                false
            }
            Operator::NotEqual => !self.values.iter().any(has_value),
            Operator::Less => has_order(Ordering::is_lt),
            Operator::LessOrEqual => has_order(Ordering::is_le),
            Operator::Greater => has_order(Ordering::is_gt),
            Operator::GreaterOrEqual => has_order(Ordering::is_ge),
        }
    }
}

/// An amount that is added to the score of each item that passes a condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Boost {
    /// Which items are boosted.
    pub condition: Condition,
    /// In logits, so 0.7 doubles an item's odds. It may be negative.
    pub amount: f32,
}

impl FromStr for Boost {
    type Err = Error;

    /// Parses `brand=Acme:0.5`.
    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .rsplit_once(':')
            .and_then(|(condition, amount)| Some((condition, amount.trim().parse().ok()?)));
        let (condition, amount) = parts.ok_or_else(|| {
            Error::input(format!(
                "invalid boost {text:?}: expected one like brand=Acme:0.5"
            ))
        })?;
        Ok(Self {
            condition: condition.parse()?,
            amount,
        })
    }
}

/// Where an item's metadata has the values of one column.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Attribute(usize),
    Genres,
    Year,
    Title,
}

impl Field {
    /// The field of `rows` that `column` names, if any row has a value for it.
    pub(super) fn find(rows: &[ItemMetadata], column: &str) -> Option<Self> {
        let column = names::normalize(column);
        let mut attributes = rows.first()?.attributes.iter();
        if let Some(index) = attributes.position(|(name, _)| names::normalize(name) == column) {
            return Some(Self::Attribute(index));
        }
        let field = match column.as_str() {
            "genre" | "genres" => Self::Genres,
            "year" => Self::Year,
            "title" | "name" => Self::Title,
            _ => return None,
        };
        rows.iter()
            .any(|row| !field.get_cell(row).is_empty())
            .then_some(field)
    }

    pub(super) fn get_cell(self, row: &ItemMetadata) -> Cow<'_, str> {
        match self {
            Self::Attribute(index) => row
                .attributes
                .get(index)
                .map_or("", |(_, cell)| cell)
                .into(),
            Self::Genres => row.genres.join("|").into(),
            Self::Year => row
                .year
                .map_or(String::new(), |year| year.to_string())
                .into(),
            Self::Title => if row.has_title() { &row.title } else { "" }.into(),
        }
    }
}
