//! Dates and times, as seconds since 1970.

use chrono::{DateTime, NaiveDate, NaiveTime};

use crate::{Error, Result};

/// Date formats other than ISO 8601. A file's format is detected from its first rows.
const DATE_FORMATS: [&str; 18] = [
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
    "%a %b %d %Y",
];
const CLOCK_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// A spreadsheet's serial numbers for the days from 1970 to 2064.
const SERIAL_DAYS: std::ops::Range<f64> = 25_569.0..60_000.0;

/// How one table writes its times. Numbers and ISO 8601 are always accepted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimeFormat {
    date_format: Option<&'static str>,
    /// Numbers are a spreadsheet's days since 1900, and not Unix times.
    is_serial: bool,
}

impl TimeFormat {
    /// The format that parses the most `samples`. It has no date format if two such formats give
    /// different days, as for `01/02/2024`.
    pub(crate) fn detect<'a>(samples: impl Iterator<Item = &'a str>) -> Self {
        let samples: Vec<_> = samples.collect();
        let is_serial_day =
            |text: &&&str| parse_float(text).is_some_and(|it| SERIAL_DAYS.contains(&it));
        let serial_count = samples.iter().filter(is_serial_day).count();
        let number_count = samples.iter().filter_map(|text| parse_float(text)).count();
        let is_serial = 2 * serial_count > samples.len() && serial_count == number_count;

        let mut unparsed = samples;
        unparsed.retain(|text| !Self::default().accepts(text));
        unparsed.dedup();
        let parse_all = |format| -> Vec<_> {
            unparsed
                .iter()
                .map(|text| parse_formatted(text, format))
                .collect()
        };
        let results = DATE_FORMATS.map(|format| (format, parse_all(format)));
        let count_parsed = |times: &[Option<u32>]| times.iter().flatten().count();
        let max_count = results.iter().map(|(_, times)| count_parsed(times)).max();
        let mut best = results
            .iter()
            .filter(|(_, times)| Some(count_parsed(times)) == max_count);
        let first = best.next().filter(|_| max_count > Some(0));
        let agreed = first.filter(|first| best.all(|other| other.1 == first.1));
        Self {
            date_format: agreed.map(|first| first.0),
            is_serial,
        }
    }

    pub(crate) fn accepts(self, text: &str) -> bool {
        self.parse(text.as_bytes()).is_some()
    }

    /// Whether `text` is written as a date in some format, and is not merely a number.
    pub(crate) fn is_written_date(text: &str) -> bool {
        let has_format = |format| parse_formatted(text, format).is_some();
        parse_float(text).is_none()
            && (Self::default().accepts(text) || DATE_FORMATS.into_iter().any(has_format))
    }

    #[inline(always)]
    pub(crate) fn parse(self, field: &[u8]) -> Option<u32> {
        match parse_digits(field) {
            Some(number) => self.convert_integer(number),
            None => self.parse_text(field),
        }
    }

    /// Digits like `20240201` or `20240201093000`, or a Unix time whose unit follows from its size.
    #[inline]
    pub(crate) fn convert_integer(self, mut number: u64) -> Option<u32> {
        if self.is_serial {
            return self.convert_float(number as f64);
        }
        if let Some(time) = convert_calendar_digits(number) {
            return Some(time);
        }
        while number > u64::from(u32::MAX) {
            number /= 1000;
        }
        Some(number as u32)
    }

    pub(super) fn convert_float(self, number: f64) -> Option<u32> {
        if self.is_serial {
            let seconds = (number - SERIAL_DAYS.start) * 86_400.0;
            return SERIAL_DAYS
                .contains(&number)
                .then_some(seconds.round() as u32);
        }
        (number.is_finite() && number >= 0.0).then(|| self.convert_integer(number as u64))?
    }

    fn parse_text(self, field: &[u8]) -> Option<u32> {
        if let [year @ .., b'-', m1, m2, b'-', d1, d2] = field
            && year.len() == 4
        {
            let [month, day] = [[*m1, *m2], [*d1, *d2]].map(|digits| parse_digits(&digits));
            return convert_date(parse_digits(year)?, month?, day?, NaiveTime::MIN);
        }
        let text = std::str::from_utf8(field).ok()?;
        (self
            .date_format
            .and_then(|format| parse_formatted(text, format)))
        .or_else(|| parse_with_offset(text))
        .or_else(|| parse_formatted(text, "%Y-%m-%d").filter(|_| field.get(4) == Some(&b'-')))
        .or_else(|| self.convert_float(parse_float(text)?))
    }
}

fn parse_float(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok()
}

#[inline]
fn parse_digits(field: &[u8]) -> Option<u64> {
    let append_digit = |number: u64, byte: &u8| {
        byte.is_ascii_digit()
            .then(|| number * 10 + u64::from(byte - b'0'))
    };
    (1..20)
        .contains(&field.len())
        .then(|| field.iter().try_fold(0, append_digit))?
}

/// `YYYYMMDD`, `YYYYMMDDhhmm` or `YYYYMMDDhhmmss`. As Unix times these would be in the 1970s.
#[inline]
fn convert_calendar_digits(number: u64) -> Option<u32> {
    let digits = match number {
        19_700_101..21_000_101 => number * 1_000_000,
        197_001_010_000..210_001_010_000 => number * 100,
        19_700_101_000_000..21_000_101_000_000 => number,
        _ => return None,
    };
    let get_pair = |index: u32| digits / 100u64.pow(index) % 100;
    let [second, minute, hour] = [0, 1, 2].map(|index| get_pair(index) as u32);
    let clock = NaiveTime::from_hms_opt(hour, minute, second)?;
    convert_date(digits / 100u64.pow(5), get_pair(4), get_pair(3), clock)
}

/// An ISO 8601 time whose offset is written `Z`, `+02`, `+0200` or `+02:00`.
fn parse_with_offset(text: &str) -> Option<u32> {
    let formats = ["%Y-%m-%dT%H:%M:%S%.f %#z", "%Y-%m-%d %H:%M:%S%.f %#z"];
    let parse = |format| DateTime::parse_from_str(text, format).ok();
    let time = formats.into_iter().find_map(parse)?;
    time.timestamp().try_into().ok()
}

fn convert_date(year: u64, month: u64, day: u64, clock: NaiveTime) -> Option<u32> {
    let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
    to_unix_time(date, clock)
}

fn to_unix_time(date: NaiveDate, clock: NaiveTime) -> Option<u32> {
    date.and_time(clock).and_utc().timestamp().try_into().ok()
}

/// A date in `date_format`, and optionally a time of day.
fn parse_formatted(text: &str, date_format: &str) -> Option<u32> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, date_format).ok()?;
    if rest.is_empty() {
        return to_unix_time(date, NaiveTime::MIN);
    }
    let clock = rest
        .strip_prefix([' ', 'T', ','])?
        .trim()
        .trim_end_matches(" UTC");
    let parse_clock = |format: &&str| NaiveTime::parse_from_str(clock, format).ok();
    to_unix_time(date, CLOCK_FORMATS.iter().find_map(parse_clock)?)
}

/// The first second, since 1970, of a day written as `2015-01-31`.
pub fn parse_date(text: &str) -> Result<u32> {
    parse_formatted(text, "%Y-%m-%d")
        .ok_or_else(|| Error::input(format!("{text:?} is not a date like 2015-01-31")))
}
