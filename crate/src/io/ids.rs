//! The ids of users and items: how they are encoded while a table is read, and how they are resolved.

use std::cmp::Ordering;

use foldhash::HashMap;

use super::column::{Column, NULL_INTEGER};
use super::numbers::is_missing;
use super::text::create_decoder;
use super::value::Value;
use crate::{Error, Result};

/// The index of a user or an item that a row does not name.
pub const MISSING: u32 = u32::MAX;
/// Integer ids below this are looked up in an array, which is faster than hashing them.
const MAX_DENSE_ID: usize = 1 << 22;
/// Below this, a whole float is spelled like the integer that it equals.
const MAX_EXACT_FLOAT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Distinct ids, which are opaque text: `007` and `7` differ.
///
/// They are sorted by length and then alphabetically. Numbers thus sort numerically, and an id's
/// index does not depend on the order of a file's rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Ids(Vec<String>);

/// The order of [`Ids`].
pub(crate) fn compare_ids(a: &str, b: &str) -> Ordering {
    (a.len(), a).cmp(&(b.len(), b))
}

/// Splits a decimal number into its integer part, and whether its fraction is zero.
fn split_decimal(id: &str) -> Option<(&str, bool)> {
    let (integer, fraction) = id.split_once('.')?;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    (is_digits(integer.trim_start_matches('-')) && is_digits(fraction))
        .then(|| (integer, fraction.bytes().all(|digit| digit == b'0')))
}

/// Rewrites `22423.0` as `22423`, as it was before a tool stored the column as floats. A column
/// that also has an id like `1.5` is left as it is.
pub(crate) fn normalize_ids(ids: &mut [String]) {
    let mut decimals = ids.iter().filter_map(|id| split_decimal(id));
    if decimals.all(|(_, is_whole)| is_whole) {
        for id in ids {
            let length = split_decimal(id).map_or(id.len(), |(integer, _)| integer.len());
            id.truncate(length);
        }
    }
}

/// The id resolver: the index of `id` among `sorted`, which is in the order of [`compare_ids`].
pub(crate) fn find_id<T>(sorted: &[T], id: &str, get_id: impl Fn(&T) -> &String) -> Option<usize> {
    let find_exact = |id: &str| {
        sorted
            .binary_search_by(|it| compare_ids(get_id(it), id))
            .ok()
    };
    find_exact(id).or_else(|| match split_decimal(id) {
        Some((integer, is_whole)) => find_exact(integer).filter(|_| is_whole),
        None => id
            .parse::<i128>()
            .ok()
            .and_then(|_| find_exact(&format!("{id}.0"))),
    })
}

impl Ids {
    /// Sorts and deduplicates `ids`. Also returns the new index of each.
    pub(crate) fn from_unsorted(mut ids: Vec<String>) -> (Self, Vec<u32>) {
        let mut order: Vec<usize> = (0..ids.len()).collect();
        order.sort_by(|&a, &b| compare_ids(&ids[a], &ids[b]));
        let mut sorted = Vec::with_capacity(ids.len());
        let mut new_indices = vec![0; ids.len()];
        for index in order {
            if sorted.last() != Some(&ids[index]) {
                sorted.push(std::mem::take(&mut ids[index]));
            }
            new_indices[index] = sorted.len() as u32 - 1;
        }
        (Self(sorted), new_indices)
    }

    /// The ids at `indices`, which ascend.
    pub(crate) fn select(&self, indices: impl Iterator<Item = usize>) -> Self {
        Self(indices.map(|index| self.0[index].clone()).collect())
    }

    /// The index of `id`. It matches exactly, except that `22423.0` and `22423` are one number.
    pub fn position(&self, id: &str) -> Option<usize> {
        find_id(&self.0, id, |id| id)
    }
}

impl std::ops::Deref for Ids {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl TryFrom<Vec<String>> for Ids {
    type Error = &'static str;

    fn try_from(ids: Vec<String>) -> Result<Self, Self::Error> {
        let is_ascending = ids.is_sorted_by(|a, b| compare_ids(a, b).is_lt());
        is_ascending
            .then_some(Self(ids))
            .ok_or("ids repeat or are out of order")
    }
}

/// Assigns consecutive indices to ids in order of appearance. The ids stay bytes until all are
/// known, so that their text encoding is detected once.
#[derive(Default)]
pub(crate) struct IdEncoder {
    /// Ids of up to seven bytes, packed with their length. They are most ids, and hash faster.
    short_ids: HashMap<u64, u32>,
    long_ids: HashMap<Box<[u8]>, u32>,
    /// The index of each integer id below [`MAX_DENSE_ID`], or [`MISSING`]. It saves formatting each row.
    dense_ids: Vec<u32>,
    /// The same for all other integers.
    integer_ids: HashMap<i64, u32>,
    /// Every id, each followed by a newline.
    joined_ids: Vec<u8>,
    previous: Option<(u64, u32)>,
}

impl IdEncoder {
    pub(crate) fn id_count(&self) -> usize {
        self.short_ids.len() + self.long_ids.len()
    }

    /// The index of `id`, or [`MISSING`].
    #[inline(always)]
    pub(crate) fn encode(&mut self, id: &[u8]) -> Result<u32> {
        let pack = |key: u64, &byte: &u8| key << 8 | u64::from(byte);
        let packed = (id.len() < 8).then(|| id.iter().fold(id.len() as u64, pack));
        let known = match (packed, self.previous) {
            (Some(key), Some((previous, index))) if key == previous => return Ok(index),
            (Some(key), _) => self.short_ids.get(&key),
            (None, _) => self.long_ids.get(id),
        };
        let index = match known {
            Some(&index) => index,
            None => self.insert(id, packed)?,
        };
        self.previous = packed.map(|key| (key, index));
        Ok(index)
    }

    #[cold]
    fn insert(&mut self, id: &[u8], packed: Option<u64>) -> Result<u32> {
        if is_missing(id) {
            return Ok(MISSING);
        }
        if id.contains(&b'\n') {
            let error = Error::input("an id runs over several lines");
            return Err(error.with_hint("look for a quote that is not closed"));
        }
        let index = self.id_count() as u32;
        match packed {
            Some(key) => self.short_ids.insert(key, index),
            None => self.long_ids.insert(id.into(), index),
        };
        self.joined_ids.extend(id);
        self.joined_ids.push(b'\n');
        Ok(index)
    }

    /// Appends the index of each row of `column` to `indices`.
    pub(crate) fn encode_column(&mut self, column: &Column, indices: &mut Vec<u32>) -> Result<()> {
        indices.reserve(column.row_count());
        match column {
            Column::Integer(ids) => {
                for &id in ids {
                    indices.push(self.encode_integer(id)?);
                }
            }
            Column::Float(ids) => {
                for &id in ids {
                    indices.push(match id as i64 {
                        integer if integer as f64 == id && id.abs() < MAX_EXACT_FLOAT => {
                            self.encode_integer(integer)?
                        }
                        _ => self.encode_value(&Value::Float(id))?,
                    });
                }
            }
            Column::Text { bytes, offsets } => self.encode_texts(bytes, offsets, indices)?,
            Column::Dictionary { values, codes } => {
                self.encode_dictionary(values, codes, indices)?
            }
            Column::Time(_) | Column::Mixed(_) => {
                for row in 0..column.row_count() {
                    indices.push(self.encode_value(&column.get(row))?);
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn encode_value(&mut self, id: &Value) -> Result<u32> {
        self.encode(id.to_text().as_bytes())
    }

    /// A repeat of the previous row needs no lookup, and trimmed ASCII needs no decoding.
    fn encode_texts(
        &mut self,
        bytes: &[u8],
        offsets: &[usize],
        indices: &mut Vec<u32>,
    ) -> Result<()> {
        let mut previous: (&[u8], u32) = (b"", MISSING);
        for range in offsets.windows(2) {
            let id = bytes.get(range[0]..range[1]).unwrap_or_default();
            if id.last() != previous.0.last() || id != previous.0 {
                let is_trimmed = [id.first(), id.last()]
                    .into_iter()
                    .flatten()
                    .all(u8::is_ascii_graphic);
                let index = if is_trimmed && id.is_ascii() {
                    self.encode(id)?
                } else {
                    self.encode_value(&Value::Text(String::from_utf8_lossy(id)))?
                };
                previous = (id, index);
            }
            indices.push(previous.1);
        }
        Ok(())
    }

    /// Encodes each entry of `values` at its first use, so that unused categories get no index.
    fn encode_dictionary(
        &mut self,
        values: &Column,
        codes: &[u32],
        indices: &mut Vec<u32>,
    ) -> Result<()> {
        let mut cache = vec![None; values.row_count()];
        for code in codes.iter().map(|&code| code as usize) {
            indices.push(match cache.get_mut(code) {
                None => MISSING,
                Some(Some(index)) => *index,
                Some(entry) => *entry.insert(self.encode_value(&values.get(code))?),
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn encode_integer(&mut self, id: i64) -> Result<u32> {
        let cached = match usize::try_from(id) {
            Ok(offset @ ..MAX_DENSE_ID) => self
                .dense_ids
                .get(offset)
                .filter(|&&index| index != MISSING),
            _ => self.integer_ids.get(&id),
        };
        match cached {
            Some(&index) => Ok(index),
            None => self.insert_integer(id),
        }
    }

    #[cold]
    fn insert_integer(&mut self, id: i64) -> Result<u32> {
        let index = match id {
            NULL_INTEGER => MISSING,
            _ => self.encode_value(&Value::Integer(id.into()))?,
        };
        if let Ok(offset @ ..MAX_DENSE_ID) = usize::try_from(id) {
            self.dense_ids
                .resize(self.dense_ids.len().max(offset + 1), MISSING);
            self.dense_ids[offset] = index;
        } else {
            self.integer_ids.insert(id, index);
        }
        Ok(index)
    }

    fn iter_ids(&self) -> impl Iterator<Item = &[u8]> {
        let ids = self.joined_ids.split(|&byte| byte == b'\n');
        ids.take(self.id_count())
    }

    /// Adds the ids of `other`, and appends its `indices`, translated to this encoder's, to `out`.
    pub(crate) fn merge(&mut self, other: &Self, indices: &[u32], out: &mut Vec<u32>) {
        let own_indices: Vec<_> = other.iter_ids().flat_map(|id| self.encode(id)).collect();
        let translate = |&index: &u32| *own_indices.get(index as usize).unwrap_or(&MISSING);
        out.extend(indices.iter().map(translate));
    }

    /// The ids as text, by index. Two indices may have the same id after [`normalize_ids`].
    pub(crate) fn decode_ids(&self) -> Vec<String> {
        let decode = create_decoder(&self.joined_ids);
        let mut ids: Vec<_> = self.iter_ids().map(decode).collect();
        normalize_ids(&mut ids);
        ids
    }
}
