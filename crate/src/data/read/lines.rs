//! Converting delimited text to records, a block of lines to a thread.

use rayon::prelude::*;

use super::conversion::{Conversion, RecordsBuilder, report_invalid_value};
use super::layout::detect_padding;
use super::roles::Roles;
use crate::data::{Layout, NO_TIME, ReadOptions, Records};
use crate::io::text::{self, Separator, TextStream};
use crate::io::{
    HeaderHints, TableSample, TimeFormat, is_missing, parse_grouped_number, parse_netflix_heading,
};
use crate::{Error, Result};

/// Whole lines of a file.
struct Block {
    bytes: Vec<u8>,
    /// The offset of its first record.
    start: usize,
    /// The item of the ratings before the block's first heading.
    heading: Vec<u8>,
    /// The number of its first basket.
    first_basket: usize,
}

/// Parses any block of one file.
struct LineParser {
    conversion: Conversion,
    separator: Separator,
    /// Whether items are on lines of their own, as in the Netflix Prize.
    has_headings: bool,
    /// The id that fills short baskets.
    padding: Option<&'static str>,
    /// For each byte, whether a name of the header starts with it.
    starts_header_name: [bool; 256],
}

fn create_netflix_conversion(options: &ReadOptions) -> Conversion {
    Conversion {
        sample: TableSample {
            separator: Some(Separator::Byte(b',')),
            start: 0,
            header: ["user", "rating", "date", "heading"]
                .map(String::from)
                .to_vec(),
            rows: Vec::new(),
        },
        roles: Roles {
            item: 3,
            value: (!options.ignores_values()).then_some(1),
            time: Some(2),
            ..Roles::default()
        },
        time_format: TimeFormat::default(),
        thousands_marks: b"",
        options: options.clone(),
    }
}

fn infer_conversion(block: &[u8], options: &ReadOptions) -> Result<(Conversion, Separator)> {
    let model_user_column = options
        .following
        .as_ref()
        .map(|schema| &schema.columns.user);
    let names = [&options.columns.user, &options.columns.item]
        .into_iter()
        .chain(model_user_column);
    let hints = HeaderHints {
        column_names: names
            .flatten()
            .map(String::as_str)
            .filter(|it| it.parse::<usize>().is_err())
            .collect(),
        has_header: options.layout == Some(Layout::Wide),
        has_no_header: options.layout == Some(Layout::Baskets),
        allows_spaces: options.layout.is_some(),
    };
    let (sample, separator) = TableSample::from_text(block, &hints)?;
    let is_specified =
        options.layout.is_some() || options.columns.user.is_some() || options.following.is_some();
    if !is_specified && sample.may_have_header(block) {
        return Err(Error::input(format!("starts with {:?}", sample.rows[0])).with_hint(
            "if that is a header, name its columns with `user-column` and `item-column`, and if it is data, pass `layout=table`",
        ));
    }
    let mut conversion = Conversion::new(sample, options)?;
    if let Some(column) = conversion.roles.time
        && !conversion
            .sample
            .iter_values(column)
            .all(|it| conversion.time_format.accepts(it))
    {
        // The rows of one day leave the order of day and month open, so the whole block is searched.
        let rows = separator.sample(&block[conversion.sample.start..], usize::MAX);
        let times = rows
            .iter()
            .filter_map(|(_, row)| Some(row.get(column)?.as_str()));
        conversion.time_format = TimeFormat::detect(times.filter(|it| !is_missing(it.as_bytes())));
    }
    Ok((conversion, separator))
}

impl LineParser {
    fn new(block: &[u8], options: &ReadOptions) -> Result<Self> {
        let mut lines = block
            .trim_ascii_start()
            .split(|byte| b"\r\n".contains(byte));
        let has_headings = lines.next().and_then(parse_netflix_heading).is_some();
        let (conversion, separator) = if has_headings {
            (create_netflix_conversion(options), Separator::Byte(b','))
        } else {
            infer_conversion(block, options)?
        };
        let mut starts_header_name = [false; 256];
        for &byte in conversion
            .sample
            .header
            .iter()
            .filter_map(|it| it.as_bytes().first())
        {
            starts_header_name[usize::from(byte)] = true;
        }
        Ok(Self {
            padding: detect_padding(&conversion.sample),
            conversion,
            separator,
            has_headings,
            starts_header_name,
        })
    }

    /// The last `17:` line of a block, which the next block's first ratings belong to.
    fn find_last_heading(&self, block: &[u8]) -> Option<Vec<u8>> {
        let colon = self.has_headings.then(|| memchr::memrchr(b':', block))??;
        let start = memchr::memrchr2(b'\n', b'\r', &block[..colon]).map_or(0, |end| end + 1);
        Some(block[start..colon].trim_ascii().to_vec())
    }

    /// Whether a row repeats the header, as in files that were concatenated.
    #[inline]
    fn is_repeated_header(&self, fields: &[&[u8]]) -> Result<bool> {
        match fields.last() {
            Some([byte, ..]) if self.starts_header_name[usize::from(*byte)] => {
                self.compare_with_header(fields)
            }
            _ => Ok(false),
        }
    }

    fn compare_with_header(&self, fields: &[&[u8]]) -> Result<bool> {
        let header = &self.conversion.sample.header;
        if !header
            .iter()
            .any(|name| fields.last() == Some(&name.as_bytes()))
        {
            return Ok(false);
        }
        let decode = |field: &&[u8]| text::create_decoder(field)(field).replace('\u{feff}', "");
        let names: Vec<_> = fields.iter().map(decode).collect();
        if names == *header {
            return Ok(true);
        }
        let is_reordered = names.len() > 1 && names.iter().all(|name| header.contains(name));
        (!is_reordered).ok_or_else(|| {
            Error::input(format!(
                "is another header, with the columns {names:?} in place of {header:?}"
            ))
            .with_hint("give the exports the same order of columns before you join them")
        })?;
        Ok(false)
    }

    /// A block's records. Lines in errors are counted from the start of the block.
    fn parse_block(&self, block: &Block) -> Result<RecordsBuilder> {
        let roles = &self.conversion.roles;
        let mut rows = RecordsBuilder::default();
        let mut heading = block.heading.clone();
        let mut baskets = block.first_basket..;
        self.separator
            .visit_records(&block.bytes[block.start..], |offset, fields| {
                let find_line = || text::find_line_number(&block.bytes, block.start + offset);
                let result = match (roles.layout, fields) {
                    (_, [[id @ .., b':']]) if self.has_headings => {
                        heading = id.to_vec();
                        Ok(())
                    }
                    _ if self.has_headings => {
                        self.append_row(fields, &heading, &mut rows, find_line)
                    }
                    _ if self
                        .is_repeated_header(fields)
                        .map_err(|it| it.at_line(find_line()))? =>
                    {
                        Ok(())
                    }
                    (Layout::Table, _) => {
                        let item = fields.get(roles.item).copied().unwrap_or_default();
                        self.append_row(fields, item, &mut rows, find_line)
                    }
                    (Layout::Lists, _) => append_list(fields[0], &fields[1..], None, &mut rows),
                    (Layout::Baskets, _) => {
                        let user = baskets.next().unwrap_or_default().to_string();
                        append_list(user.as_bytes(), fields, self.padding, &mut rows)
                    }
                    (Layout::Wide, _) => self.append_wide(fields, &mut rows),
                };
                result.map_err(|error| error.at_line(find_line()))
            })?;
        Ok(rows)
    }

    /// In a wide table, an empty cell and a zero both stand for no event.
    fn append_wide(&self, fields: &[&[u8]], rows: &mut RecordsBuilder) -> Result<()> {
        self.check_width(fields, 0)?;
        for (field, item) in fields.iter().zip(&self.conversion.sample.header).skip(1) {
            let value = self.parse_value(field)?;
            if value != 0.0 && !value.is_nan() {
                rows.records.values.push(value);
                rows.push_pair(fields[0], item.as_bytes())?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn append_row(
        &self,
        fields: &[&[u8]],
        item: &[u8],
        rows: &mut RecordsBuilder,
        find_line: impl Fn() -> usize,
    ) -> Result<()> {
        let Conversion {
            roles,
            options,
            time_format,
            ..
        } = &self.conversion;
        let get_field = |index: usize| fields.get(index).copied().unwrap_or_default();
        let last_required = roles
            .value
            .unwrap_or(if self.has_headings { 0 } else { roles.item });
        self.check_width(fields, last_required)?;
        let records = &mut rows.records;
        let mut value = roles
            .value
            .map(|index| self.parse_value(get_field(index)))
            .transpose()?;
        if let Some(kind) = roles.event.map(get_field) {
            if !self.conversion.includes_event(kind) {
                return Ok(());
            }
            if let Some(weights) = options.get_event_weights() {
                value = Some(value.unwrap_or(1.0) * weights.get(kind)?);
            }
        }
        if let Some(kind) = roles.unweighted_event.map(get_field) {
            records.source.event_kinds.insert(kind);
        }
        if let Some(value) = value {
            records.values.push(value);
        }
        if let Some(text) = roles.time.map(get_field) {
            records.times.push(match time_format.parse(text) {
                Some(time) => time,
                None if is_missing(text) => NO_TIME,
                None => records
                    .source
                    .invalid_times
                    .record(text, || Some(find_line())),
            });
        }
        rows.push_pair(get_field(roles.user), item)
    }

    #[inline(always)]
    fn check_width(&self, fields: &[&[u8]], last_required: usize) -> Result<()> {
        let width = self.conversion.sample.column_count() - usize::from(self.has_headings);
        if fields.len() > last_required && fields.iter().skip(width).all(|field| field.is_empty()) {
            return Ok(());
        }
        Err(report_field_count(fields.len(), width))
    }

    #[inline(always)]
    fn parse_value(&self, field: &[u8]) -> Result<f32> {
        parse_grouped_number(field, self.conversion.thousands_marks)
            .ok_or_else(|| report_invalid_value(field))
    }
}

#[cold]
fn report_field_count(actual: usize, expected: usize) -> Error {
    Error::input(format!("has {actual} fields where {expected} are expected"))
        .with_hint("fix the line, quoting any field that holds the separator")
}

fn append_list(
    user: &[u8],
    items: &[&[u8]],
    padding: Option<&str>,
    rows: &mut RecordsBuilder,
) -> Result<()> {
    let is_item = |item: &&&[u8]| !item.is_empty() && Some(**item) != padding.map(str::as_bytes);
    items
        .iter()
        .filter(is_item)
        .try_for_each(|item| rows.push_pair(user, item))
}

impl RecordsBuilder {
    pub(super) fn append_text(
        &mut self,
        file: &str,
        mut text: TextStream,
        options: &ReadOptions,
    ) -> Result<()> {
        let parser = LineParser::new(text.peek_lines(), options)?;
        self.begin_table(file, &parser.conversion)?;
        let has_baskets = parser.conversion.roles.layout == Layout::Baskets;
        let mut start = parser.conversion.sample.start;
        let mut heading = Vec::new();
        let mut previous_lines = 0;
        loop {
            let mut blocks = Vec::new();
            while blocks.len() < 2 * rayon::current_num_threads()
                && let Some(bytes) = text.read_block(parser.separator)?
            {
                let next_heading = parser
                    .find_last_heading(&bytes)
                    .unwrap_or_else(|| heading.clone());
                let first_basket = self.line_count + 1;
                if has_baskets {
                    self.line_count +=
                        text::count_lines(&bytes) + usize::from(!bytes.ends_with(b"\n"));
                }
                blocks.push(Block {
                    start: std::mem::take(&mut start).min(bytes.len()),
                    heading: std::mem::replace(&mut heading, next_heading),
                    first_basket,
                    bytes,
                });
            }
            if blocks.is_empty() {
                return Ok(());
            }
            let parse =
                |block: Block| (parser.parse_block(&block), text::count_lines(&block.bytes));
            let mut parts = Vec::new();
            for (part, line_count) in blocks.into_par_iter().map(parse).collect::<Vec<_>>() {
                let part = part.map_err(|error| {
                    let line = previous_lines + error.line().unwrap_or_default();
                    error.at_line(line)
                })?;
                self.merge_findings(&part.records, previous_lines);
                parts.push(part);
                previous_lines += line_count;
            }
            self.merge_rows(&parts);
            self.check_size()?;
        }
    }

    /// Adds the invalid times and the kinds of event of a block that follows `previous_lines`.
    fn merge_findings(&mut self, block: &Records, previous_lines: usize) {
        let source = &mut self.records.source;
        source.invalid_times.count += block.source.invalid_times.count;
        if let Some((text, line)) = block.source.invalid_times.first.clone() {
            let line = line.map(|line| previous_lines + line);
            source.invalid_times.first.get_or_insert((text, line));
        }
        for kind in &block.source.event_kinds.0 {
            source.event_kinds.insert(kind.as_bytes());
        }
    }

    /// Appends parsed blocks, a column to a thread.
    fn merge_rows(&mut self, parts: &[Self]) {
        let Self {
            user_ids,
            item_ids,
            records,
            ..
        } = self;
        let Records {
            users,
            items,
            values,
            times,
            ..
        } = records;
        rayon::scope(|scope| {
            scope.spawn(|_| {
                parts
                    .iter()
                    .for_each(|it| user_ids.merge(&it.user_ids, &it.records.users, users))
            });
            scope.spawn(|_| {
                parts
                    .iter()
                    .for_each(|it| item_ids.merge(&it.item_ids, &it.records.items, items))
            });
            scope.spawn(|_| {
                parts
                    .iter()
                    .for_each(|it| values.extend(&it.records.values))
            });
            scope.spawn(|_| parts.iter().for_each(|it| times.extend(&it.records.times)));
        });
    }
}
