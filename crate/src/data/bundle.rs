//! A data set as one small file, for the page to download.
//!
//! A bundle is gzip around a line that names the format, a line of JSON, and then each user's
//! cells: their number, the gaps between their items, and a code for each value, as LEB128.

use std::io::{BufRead, BufReader, Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use super::{Dataset, Feedback, Records, Values};
use crate::catalog::Catalog;
use crate::io::{Gunzip, Ids};
use crate::{Error, Result};

const MAGIC: &str = "cinecoder bundle ";
const VERSION: &str = "1";
/// Far beyond what a browser can train on.
const MAX_BYTES: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    users: Ids,
    items: Ids,
    feedback: Feedback,
    #[serde(rename = "catalogue")]
    catalog: Catalog,
    /// The distinct values, which cells refer to by position.
    values: Vec<f32>,
    /// How the data was first read, in words.
    reading: String,
}

fn write_varint(out: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn read_varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u32> {
    let mut number = 0;
    for shift in (0..32).step_by(7) {
        let byte = bytes.next()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

impl Dataset {
    /// The data without its dates, compressed. [`Dataset::from_bytes`] reads it back.
    pub fn to_bundle(&self) -> Vec<u8> {
        let mut values = self.matrix.values.clone();
        values.sort_unstable_by(f32::total_cmp);
        values.dedup();
        let mut cells = Vec::new();
        for row in self.matrix.rows() {
            write_varint(&mut cells, row.len() as u32);
            let mut next = 0;
            for item in row.items {
                write_varint(&mut cells, item.0 - next);
                next = item.0 + 1;
            }
            for value in row.values {
                write_varint(
                    &mut cells,
                    values.partition_point(|known| known < value) as u32,
                );
            }
        }
        let header = Header {
            users: self.users.clone(),
            items: self.items.clone(),
            feedback: self.feedback(),
            catalog: (*self.catalog).clone(),
            values,
            reading: self.summary.clone(),
        };
        let header = serde_json::to_string(&header).expect("the head is plain data");
        let mut out = GzEncoder::new(Vec::new(), Compression::best());
        writeln!(out, "{MAGIC}{VERSION}\n{header}")
            .and_then(|()| out.write_all(&cells))
            .and_then(|()| out.finish())
            .expect("writing to memory cannot fail")
    }
}

pub(crate) fn is_bundle(start: &[u8]) -> bool {
    let mut magic = [0; MAGIC.len()];
    GzDecoder::new(start).read_exact(&mut magic).is_ok() && magic == MAGIC.as_bytes()
}

pub(super) fn read(file: &str, source: impl Read) -> Result<Records> {
    let corrupt = || Error::file(file, "the bundle is corrupt").with_hint("write it again");
    let mut source = BufReader::new(Gunzip::new(source).take(MAX_BYTES));
    let mut first = String::new();
    source.read_line(&mut first).map_err(|_| corrupt())?;
    if first.trim_end().strip_prefix(MAGIC) != Some(VERSION) {
        let problem = "the bundle was written by a newer cinecoder; upgrade to read it";
        return Err(Error::file(file, problem));
    }
    let mut header = String::new();
    let mut cells = Vec::new();
    source.read_line(&mut header).map_err(|_| corrupt())?;
    source.read_to_end(&mut cells).map_err(|_| corrupt())?;
    let header: Header = serde_json::from_str(&header).map_err(|_| corrupt())?;

    let mut records = unpack(&header, &mut cells.into_iter()).ok_or_else(corrupt)?;
    if header.feedback.values == Values::Pairs {
        records.values.clear();
    }
    records.user_ids = header.users.to_vec();
    records.item_ids = header.items.to_vec();
    records.source.name = file.to_owned();
    records.source.description = "a bundle".to_owned();
    records.source.hints.declared = Some(header.feedback);
    records.source.catalog = header.catalog;
    Ok(records)
}

fn unpack(header: &Header, bytes: &mut impl Iterator<Item = u8>) -> Option<Records> {
    let mut records = Records::default();
    for user in 0..header.users.len() as u32 {
        let cells = read_varint(bytes)?;
        let mut next = 0u32;
        for _ in 0..cells {
            let item = next.checked_add(read_varint(bytes)?)?;
            header.items.get(item as usize)?;
            records.users.push(user);
            records.items.push(item);
            next = item + 1;
        }
        for _ in 0..cells {
            records
                .values
                .push(*header.values.get(read_varint(bytes)? as usize)?);
        }
    }
    bytes.next().is_none().then_some(records)
}
