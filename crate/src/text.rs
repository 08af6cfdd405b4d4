//! Text formatting that every interface shares.

use std::borrow::Cow;
use std::io::{self, Write};

/// A whole number with its thousands separated: `100,004`.
pub fn format_thousands(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_thousands(number / 1000), number % 1000),
    }
}

/// A number and its noun: `1 row`, `1,200 rows`.
pub fn format_count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", format_thousands(number))
}

/// A Unix time as its UTC date: `2024-01-31`.
pub fn format_date(seconds: u32) -> String {
    let time = chrono::DateTime::from_timestamp(seconds.into(), 0).unwrap_or_default();
    time.date_naive().to_string()
}

/// A duration in whole days or, below two days, in whole hours.
pub fn format_duration(seconds: u32) -> String {
    const HOUR: usize = 3_600;
    match seconds as usize {
        seconds if seconds >= 48 * HOUR => format_count(seconds.div_ceil(24 * HOUR), "day"),
        seconds => format_count(seconds.div_ceil(HOUR), "hour"),
    }
}

/// A writer that blanks control characters, so that ids and titles cannot control a terminal.
#[derive(Debug)]
pub struct TerminalSafeWriter<W> {
    out: W,
    previous: u8,
}

impl<W> TerminalSafeWriter<W> {
    /// Wraps a writer of UTF-8.
    pub fn new(out: W) -> Self {
        Self { out, previous: 0 }
    }
}

impl<W: Write> Write for TerminalSafeWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let blank_control = |&byte: &u8| match (std::mem::replace(&mut self.previous, byte), byte) {
            (_, b'\n') => byte,
            (_, 0..0x20 | 0x7f) => b' ',
            // The controls from U+0080 to U+009F become no-break spaces.
            (0xc2, 0x80..0xa0) => 0xa0,
            _ => byte,
        };
        let sanitized: Vec<_> = bytes.iter().map(blank_control).collect();
        self.out.write_all(&sanitized).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Text that a spreadsheet will not run as a formula.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Undoes [`escape_formula`].
pub(crate) fn unescape_formula(text: &str) -> &str {
    match text.strip_prefix('\'') {
        Some(rest) if escape_formula(rest) != rest => rest,
        _ => text,
    }
}

/// A header and rows of plain values as CSV.
pub fn to_csv(header: &[&str], rows: impl Iterator<Item = impl serde::Serialize>) -> String {
    let mut csv = csv::WriterBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_writer(Vec::new());
    csv.write_record(header)
        .expect("writing to memory cannot fail");
    for row in rows {
        csv.serialize(row).expect("rows are plain values");
    }
    let bytes = csv.into_inner().expect("writing to memory cannot fail");
    String::from_utf8_lossy(&bytes).into_owned()
}
