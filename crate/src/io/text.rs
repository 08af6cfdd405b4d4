//! From a stream of bytes to blocks of whole records, and from records to fields.

use std::io::{Cursor, Read};

use csv::ByteRecord;

use super::limits::Gunzip;
use crate::{Error, Result};

/// The size of a block, and so the limit on the length of a line.
const BLOCK_SIZE: usize = 4 << 20;

/// What separates fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Separator {
    Byte(u8),
    /// MovieLens's `::`.
    Colons,
    /// Any run of spaces and of this byte.
    SpacesOr(u8),
    /// None: a line is one field, as in JSON Lines.
    Lines,
}

impl Separator {
    /// The separators other than spaces, in order of preference.
    pub(crate) const DELIMITERS: [Self; 5] = [
        Self::Colons,
        Self::Byte(b'\t'),
        Self::Byte(b';'),
        Self::Byte(b'|'),
        Self::Byte(b','),
    ];
    /// Any run of spaces.
    pub(crate) const SPACES: Self = Self::SpacesOr(b' ');

    /// Calls `visit` with the offset and the fields of each record that is not blank.
    pub(crate) fn visit_records<E>(
        self,
        block: &[u8],
        mut visit: impl FnMut(usize, &[&[u8]]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut visit = |offset, fields: &[&[u8]]| {
            let is_blank = fields.iter().all(|field| field.is_empty());
            if is_blank {
                Ok(())
            } else {
                visit(offset, fields)
            }
        };
        if let Self::Byte(byte) = self
            && memchr::memchr(b'"', block).is_some()
        {
            let mut csv = csv::ReaderBuilder::new()
                .has_headers(false)
                .flexible(true)
                .delimiter(byte)
                .from_reader(block);
            let mut record = ByteRecord::new();
            while csv
                .read_byte_record(&mut record)
                .expect("flexible CSV in memory cannot fail")
            {
                let offset = record
                    .position()
                    .map_or(0, |position| position.byte() as usize);
                visit(offset, &record.iter().map(trim_field).collect::<Vec<_>>())?;
            }
            return Ok(());
        }
        // Without quotes, splitting in place is several times as fast as a CSV parser.
        let (bytes, width) = match self {
            Self::Byte(byte) => ([byte; 2], 1),
            Self::Colons => ([b':'; 2], 2),
            Self::SpacesOr(byte) => ([b' ', byte], 1),
            Self::Lines => ([b'\0'; 2], 1),
        };
        let skips_empty_fields = matches!(self, Self::SpacesOr(_));
        let mut fields = Vec::new();
        let mut line = 0;
        let mut field = 0;
        for at in find_field_ends(block, bytes) {
            let ends_line = block.get(at).is_none_or(|&it| it == b'\n' || it == b'\r');
            if at < field || (!ends_line && width == 2 && block.get(at + 1) != Some(&bytes[0])) {
                continue;
            }
            if !skips_empty_fields || at > field {
                fields.push(block[field..at].trim_ascii());
            }
            field = at + if ends_line { 1 } else { width };
            if ends_line {
                visit(line, &fields)?;
                fields.clear();
                line = field;
            }
        }
        Ok(())
    }

    /// The first `limit` records of a block, as text, each with its offset.
    pub(crate) fn sample(self, block: &[u8], limit: usize) -> Vec<(usize, Vec<String>)> {
        let mut rows = Vec::new();
        let _full = self.visit_records(block, |offset, fields| {
            rows.push((
                offset,
                fields
                    .iter()
                    .map(|field| String::from_utf8_lossy(field).into_owned())
                    .collect(),
            ));
            if rows.len() < limit { Ok(()) } else { Err(()) }
        });
        rows
    }
}

/// The offset of each separator and line end, and then the block's length. Fields are so short that
/// marking 64 bytes at once beats a search for each.
fn find_field_ends(block: &[u8], [first, second]: [u8; 2]) -> impl Iterator<Item = usize> {
    /// Multiplying by this gathers the lowest bit of eight bytes in the top one.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let (chunks, rest) = block.as_chunks::<64>();
    // No separator is a letter.
    let mut last = [b'x'; 64];
    last[..rest.len()].copy_from_slice(rest);
    last[rest.len()] = b'\n';
    let mut next = 0;
    let mut marks = 0u64;
    std::iter::from_fn(move || {
        while marks == 0 {
            let chunk = chunks
                .get(next)
                .or((next == chunks.len()).then_some(&last))?;
            let mut ends = [0; 64];
            for (end, &byte) in ends.iter_mut().zip(chunk) {
                *end = u8::from(
                    (byte == first) | (byte == second) | (byte == b'\n') | (byte == b'\r'),
                );
            }
            let eight = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(GATHER) >> 56;
            marks = ends
                .as_chunks()
                .0
                .iter()
                .rfold(0, |marks, bytes| marks << 8 | eight(bytes));
            next += 1;
        }
        let at = (next - 1) * 64 + marks.trailing_zeros() as usize;
        marks &= marks - 1;
        Some(at)
    })
}

/// Trims a field, and the quotes that a parser leaves where a space stood before them.
fn trim_field(field: &[u8]) -> &[u8] {
    match (field.first(), field.trim_ascii()) {
        (Some(b' '), [b'"', inside @ .., b'"']) => inside,
        (_, trimmed) => trimmed,
    }
}

/// A decoder for any part of `bytes`, in the encoding that is detected from the whole.
pub(crate) fn create_decoder(bytes: &[u8]) -> impl Fn(&[u8]) -> String + use<> {
    let mut detector = chardetng::EncodingDetector::new(chardetng::Iso2022JpDetection::Allow);
    detector.feed(bytes, true);
    let encoding = detector.guess(None, chardetng::Utf8Detection::Allow);
    move |part| encoding.decode_without_bom_handling(part).0.into_owned()
}

/// How many lines end in `bytes`.
pub(crate) fn count_lines(bytes: &[u8]) -> usize {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count(),
        count => count,
    }
}

/// The line, from 1, of the record that [`Separator::records`] found at `offset`.
pub(crate) fn find_line_number(block: &[u8], offset: usize) -> usize {
    let blank = block[offset..]
        .iter()
        .take_while(|byte| b"\r\n".contains(byte))
        .count();
    count_lines(&block[..offset + blank]) + 1
}

pub(crate) fn is_parquet(start: &[u8]) -> bool {
    start.starts_with(b"PAR1")
}

/// The first bytes of a file on disk. A pipe gives none, since reading would consume them.
pub(crate) fn read_signature(path: &std::path::Path) -> Result<Vec<u8>> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let file = std::fs::File::open(path).map_err(Error::io(path.display()))?;
    Ok(peek(&path.display().to_string(), file, 4)?.0)
}

/// The first `length` bytes of a stream, and the stream from its start.
pub(crate) fn peek<R: Read>(
    file: &str,
    mut source: R,
    length: u64,
) -> Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    source
        .by_ref()
        .take(length)
        .read_to_end(&mut start)
        .map_err(Error::io(file))?;
    Ok((start.clone(), Cursor::new(start).chain(source)))
}

/// A stream of text, unpacked, in an encoding whose separators and line ends are ASCII.
pub(crate) struct TextStream<'a> {
    file: String,
    source: Box<dyn Read + 'a>,
    /// Bytes that have been read and not yet returned.
    pending: Vec<u8>,
    ended: bool,
}

impl<'a> TextStream<'a> {
    pub(crate) fn open(file: &str, source: impl Read + 'a) -> Result<Self> {
        let (start, source) = peek(file, source, 4)?;
        let source: Box<dyn Read> = match start[..] {
            _ if is_parquet(&start) => {
                return Err(Error::file(
                    file,
                    "is Parquet, which is read only from a file or directory on disk, and not in the page",
                ));
            }
            [0x1f, 0x8b, ..] => Box::new(Gunzip::new(source)),
            _ => Box::new(source),
        };
        let source = Box::new(
            encoding_rs_io::DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(source),
        );
        let mut text = Self {
            file: file.to_owned(),
            source,
            pending: Vec::new(),
            ended: false,
        };
        text.fill()?;
        if text.ended && text.pending.trim_ascii().is_empty() {
            return Err(Error::file(file, "is empty"));
        }
        if memchr::memchr(0, &text.pending).is_some() {
            return Err(Error::file(
                file,
                "is not a text file; give CSV in UTF-8, a zip or a gzip",
            ));
        }
        Ok(text)
    }

    fn fill(&mut self) -> Result<()> {
        if !self.ended {
            self.pending.reserve(BLOCK_SIZE);
            let read = self
                .source
                .by_ref()
                .take(BLOCK_SIZE as u64)
                .read_to_end(&mut self.pending);
            self.ended = read.map_err(Error::io(&self.file))? < BLOCK_SIZE;
        }
        Ok(())
    }

    /// The text's first whole lines.
    pub(crate) fn peek_lines(&self) -> &[u8] {
        let end = memchr::memrchr2(b'\n', b'\r', &self.pending).filter(|_| !self.ended);
        &self.pending[..end.unwrap_or(self.pending.len())]
    }

    /// The rest of the stream, or `None` if that is over `max_bytes`.
    pub(crate) fn read_all(&mut self, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        while !self.ended && self.pending.len() <= max_bytes {
            self.fill()?;
        }
        Ok((self.pending.len() <= max_bytes).then(|| std::mem::take(&mut self.pending)))
    }

    /// [`TextStream::read_all`], decoded.
    pub(crate) fn read_to_string(&mut self, max_bytes: usize) -> Result<Option<String>> {
        Ok(self
            .read_all(max_bytes)?
            .map(|bytes| create_decoder(&bytes)(&bytes)))
    }

    /// The next block of whole records.
    pub(crate) fn read_block(&mut self, separator: Separator) -> Result<Option<Vec<u8>>> {
        if self.ended {
            return Ok(Some(std::mem::take(&mut self.pending)).filter(|block| !block.is_empty()));
        }
        let mut end = 0;
        if memchr::memchr(b'"', &self.pending).is_some() {
            // A line end may lie within quotes, which only the parser can tell.
            let _ = separator.visit_records::<()>(&self.pending, |offset, _| {
                end = offset;
                Ok(())
            });
        } else if let Some(last) = memchr::memrchr2(b'\n', b'\r', &self.pending) {
            end = last + 1;
        }
        if end == 0 {
            let problem = format!(
                "has a line of over {} MB; look for a quote that is not closed",
                BLOCK_SIZE >> 20
            );
            return Err(Error::file(&self.file, problem));
        }
        let rest = self.pending.split_off(end);
        let block = std::mem::replace(&mut self.pending, rest);
        self.fill()?;
        Ok(Some(block))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn field_ends_are_those_of_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let block: Vec<_> = (0..length)
                .map(|_| b",\n\r;1a\0\xac"[rng.usize(..8)])
                .collect();
            let expected = (0..length)
                .filter(|&at| b",\n\r".contains(&block[at]))
                .chain([length]);
            assert!(
                super::find_field_ends(&block, [b','; 2]).eq(expected),
                "{block:?}"
            );
        }
    }
}
