//! Numbers as people and spreadsheets write them.

/// What databases, R and pandas write for a missing value.
const MISSING: [&str; 9] = ["", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "\\N"];

pub(crate) fn is_missing(field: &[u8]) -> bool {
    MISSING.iter().any(|word| word.as_bytes() == field)
}

/// A finite number, written with a decimal point or a decimal comma; or a yes or a no.
#[inline(always)]
pub(crate) fn parse_number(field: &[u8]) -> Option<f32> {
    match *field {
        [whole @ b'0'..=b'9'] => Some(f32::from(whole - b'0')),
        [whole @ b'0'..=b'9', b'.' | b',', tenth @ b'0'..=b'9'] => {
            Some(f32::from((whole - b'0') * 10 + tenth - b'0') / 10.0)
        }
        _ => parse_long_number(field),
    }
}

fn parse_long_number(field: &[u8]) -> Option<f32> {
    let is = |word: &str| word.as_bytes().eq_ignore_ascii_case(field);
    let with_point = || String::from_utf8_lossy(field).replace(',', ".");
    match fast_float2::parse(field).or_else(|_| fast_float2::parse(with_point())) {
        Ok(number) => Some(number).filter(|number: &f32| number.is_finite()),
        Err(_) if is("yes") || is("true") => Some(1.0),
        Err(_) => (is("no") || is("false")).then_some(0.0),
    }
}

/// Whether `field` is digits in threes, separated by one of `marks`: `1,234`.
pub(crate) fn is_grouped(field: &[u8], marks: &[u8]) -> bool {
    let mut groups = field.split(|byte| marks.contains(byte));
    let is_leading_group = |first: &[u8]| (1..=3).contains(&first.len()) && first[0] != b'0';
    field.len() > 4
        && groups.next().is_some_and(is_leading_group)
        && groups.all(|group| group.len() == 3)
}

/// A number whose thousands may be separated by one of `marks`, or NaN for a missing value.
#[inline(always)]
pub(crate) fn parse_grouped_number(field: &[u8], marks: &[u8]) -> Option<f32> {
    if marks.is_empty() || !is_grouped(field, marks) {
        return parse_number(field).or_else(|| is_missing(field).then_some(f32::NAN));
    }
    let digits: Vec<_> = field
        .iter()
        .copied()
        .filter(|byte| !marks.contains(byte))
        .collect();
    parse_number(&digits)
}
