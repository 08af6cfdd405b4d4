//! Which column is which: as the options say, else as in the schema that is followed, else by name,
//! by type or by position.

use foldhash::{HashMap, HashSet};

use super::layout::infer_layout;
use crate::data::{ColumnNames, Layout, ReadOptions};
use crate::io::text::Separator;
use crate::io::{TableSample, is_grouped, names, parse_number};
use crate::{Diagnostic, Error, Result};

/// The index of each column that is used.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Roles {
    pub(super) layout: Layout,
    pub(super) user: usize,
    pub(super) item: usize,
    pub(super) value: Option<usize>,
    pub(super) time: Option<usize>,
    /// The column of events, if they are weighted or filtered.
    pub(super) event: Option<usize>,
    /// The column of events, if they all count the same.
    pub(super) unweighted_event: Option<usize>,
}

fn describe_columns(sample: &TableSample) -> String {
    const MAX_LISTED: usize = 30;
    if sample.header.is_empty() {
        format!("its columns are numbered 1 to {}", sample.column_count())
    } else {
        format!(
            "its columns are {:?}",
            &sample.header[..sample.column_count().min(MAX_LISTED)]
        )
    }
}

/// The column with this name, or with this number from 1.
fn find_column(sample: &TableSample, name: &str) -> Option<usize> {
    let number = name.parse::<usize>().ok();
    let by_number = number.filter(|it| (1..=sample.column_count()).contains(it));
    (sample.header.iter().position(|own| own == name))
        .or(names::position(&sample.header, &[&names::normalize(name)]))
        .or(by_number.map(|number| number - 1))
}

/// The name of a column or, without a header, its number.
fn get_column_name(sample: &TableSample, column: usize) -> String {
    let name = sample.header.get(column).cloned();
    name.unwrap_or_else(|| (column + 1).to_string())
}

/// Whether `column` has one value for each value of `key`, as a release date has for an item.
fn is_determined_by(sample: &TableSample, column: usize, key: usize) -> bool {
    let mut values = HashMap::default();
    let mut pairs = sample
        .rows
        .iter()
        .filter_map(|row| row.get(key).zip(row.get(column)));
    let is_constant = pairs.all(|(key, value)| *values.entry(key).or_insert(value) == value);
    is_constant && 2 * values.len() <= sample.rows.len()
}

/// Whether a numeric column could hold ratings or counts that the user expects to be used.
fn may_hold_feedback(sample: &TableSample, column: usize) -> bool {
    let name = sample.header.get(column).map_or("", String::as_str);
    let is_id = names::normalize(name).ends_with("id");
    let is_attribute = name
        .split(|c: char| !c.is_alphabetic())
        .chain([name])
        .any(|word| names::is_one_of(word, &[names::ATTRIBUTE]));
    sample.is_numeric(column) && !is_id && !is_attribute
}

impl Roles {
    pub(super) fn infer(sample: &TableSample, options: &ReadOptions) -> Result<Self> {
        let names_columns = options.columns != ColumnNames::default();
        let layout = match options.layout {
            Some(layout) => layout,
            None if names_columns => Layout::Table,
            None => infer_layout(sample, options.following.as_ref().map(|it| it.layout))?,
        };
        match layout {
            Layout::Table => Self::infer_for_table(sample, options),
            _ if names_columns || options.weights.is_some() => Err(Error::setting(
                "layout",
                format!("{layout} has no columns to name"),
            )),
            _ => Ok(Self {
                layout,
                ..Self::default()
            }),
        }
    }

    fn infer_for_table(sample: &TableSample, options: &ReadOptions) -> Result<Self> {
        // Column numbers carry over only between files without a header, and of one width.
        let headerless_width = sample.header.is_empty().then(|| sample.column_count());
        let model_schema = options
            .following
            .as_ref()
            .filter(|it| it.headerless_width == headerless_width);
        let inherited = model_schema
            .map(|it| it.columns.clone())
            .unwrap_or_default();
        let given = &options.columns;
        let find_role = |role: &str,
                         given: &Option<String>,
                         inherited: &Option<String>,
                         common_names: &[&str]| {
            let Some(name) = given else {
                let as_in_model = inherited
                    .as_ref()
                    .and_then(|name| find_column(sample, name));
                return Ok(as_in_model.or(names::position(&sample.header, common_names)));
            };
            find_column(sample, name).map(Some).ok_or_else(|| {
                let message = format!("there is no column {name:?}: {}", describe_columns(sample));
                Error::input(message).for_setting(&format!("{role}-column"))
            })
        };
        let user = find_role("user", &given.user, &inherited.user, &[names::USER])?;
        let item = find_role(
            "item",
            &given.item,
            &inherited.item,
            &[names::ITEM, names::ITEM_BY_NAME],
        )?;
        let value = find_role(
            "value",
            &given.value,
            &inherited.value,
            &[names::RATING, names::COUNT, names::VALUE],
        )?;
        let time = find_role("time", &given.time, &inherited.time, &[names::TIME])?;
        let event = find_role("event", &given.event, &inherited.event, &[names::EVENT])?;

        let is_index = |column: usize| {
            sample
                .header
                .get(column)
                .is_some_and(|it| names::is_index(it))
        };
        let mut spare: Vec<_> = (0..sample.column_count()).collect();
        spare.retain(|&column| {
            ![user, item, value, time, event].contains(&Some(column)) && !is_index(column)
        });
        // Columns without names come in the order user, item, value, time.
        let is_unnamed = |&column: &usize| {
            sample
                .header
                .get(column)
                .is_none_or(|it| it.parse::<u8>().is_ok())
        };
        let is_positional = spare.iter().all(is_unnamed);
        let mut require_role = |role: &str, found: Option<usize>, may_take_last: bool| match found {
            Some(column) => Ok(column),
            None if spare.len() == 1 && may_take_last || is_positional && !spare.is_empty() => {
                Ok(spare.remove(0))
            }
            None => Err(Error::input(format!(
                "has no {role} column: {}",
                describe_columns(sample)
            ))
            .with_hint_values("name it with `{}-column`", &[&role])),
        };
        let (user, item) = match (
            require_role("user", user, item.is_some()),
            require_role("item", item, true),
        ) {
            (Err(error), Err(_)) => {
                return Err(
                    error.with_hint("name the columns with `user-column` and `item-column`")
                );
            }
            (user, item) => (user?, item?),
        };
        if user == item {
            return Err(Error::input("has one column for both user and item")
                .with_hint("check `user-column` and `item-column`"));
        }

        let mut roles = Self {
            layout: Layout::Table,
            user,
            item,
            value,
            time,
            event,
            unweighted_event: None,
        };
        roles.choose_event(sample, options)?;
        spare.retain(|&column| 2 * sample.iter_values(column).count() > sample.rows.len());
        roles.time = time.or_else(|| roles.infer_time(sample, &spare, is_positional));
        spare.retain(|&column| Some(column) != roles.time);
        roles.time.take_if(|_| options.ignores_times);

        if options.ignores_values() && given.value.is_some() {
            return Err(Error::setting("value-column", "would have no effect")
                .with_hint("remove it or `values=pairs`"));
        }
        // The weights of events multiply a column of values only on request.
        let is_weighted = roles.event.is_some() && options.get_event_weights().is_some();
        if options.ignores_values()
            || is_weighted && given.value.is_none() && inherited.value.is_none()
        {
            roles.value = None;
        } else if value.is_none() {
            roles.value = infer_value(sample, &spare, is_positional, options)?;
        }
        Ok(roles)
    }

    fn choose_event(&mut self, sample: &TableSample, options: &ReadOptions) -> Result<()> {
        let is_requested = options.weights.is_some() || options.only_event.is_some();
        if is_requested && self.event.is_none() {
            let error = Error::input(format!(
                "has no column of events: {}",
                describe_columns(sample)
            ));
            return Err(error.with_hint("name it with `event-column`"));
        }
        if !is_requested && options.get_event_weights().is_none() {
            if options.columns.event.is_some() {
                return Err(Error::setting("event-column", "would have no effect")
                    .with_hint("pass `weights` too, like view=1,cart=3"));
            }
            self.unweighted_event = self.event.take();
        }
        Ok(())
    }

    /// The one column of dates that describes the event, and not its user or its item.
    fn infer_time(
        &self,
        sample: &TableSample,
        spare: &[usize],
        is_positional: bool,
    ) -> Option<usize> {
        if is_positional {
            let is_time = |text: &str| match parse_number(text.as_bytes()) {
                Some(number) => number > 1e7,
                None => {
                    text.contains(['-', '/', ':', '.'])
                        && text.contains(|c: char| c.is_ascii_digit())
                }
            };
            return spare
                .iter()
                .copied()
                .find(|&column| sample.is_mostly(column, is_time));
        }
        let is_event_time = |&column: &usize| {
            let name = names::normalize(&get_column_name(sample, column));
            let names_attribute = ["release", "birth", "publish", "launch", "signup", "regist"]
                .iter()
                .any(|it| name.contains(it));
            sample.has_dates(column)
                && !names_attribute
                && !is_determined_by(sample, column, self.item)
        };
        let mut candidates = spare.iter().copied().filter(is_event_time);
        candidates.next().filter(|_| candidates.next().is_none())
    }

    /// The columns that are read, ascending.
    pub(super) fn list_used_columns(&self) -> Vec<usize> {
        let roles = [
            Some(self.user),
            Some(self.item),
            self.value,
            self.time,
            self.event,
            self.unweighted_event,
        ];
        let mut columns: Vec<_> = roles.into_iter().flatten().collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The bytes that may separate the thousands of a count. A point may if every sample is then an
    /// integer and some have no point, which decimals of a fixed length would have.
    pub(super) fn detect_thousands_marks(&self, sample: &TableSample) -> &'static [u8] {
        let samples = || {
            self.value
                .into_iter()
                .flat_map(|column| sample.iter_values(column))
        };
        let is_small = |text: &str| text.parse::<i16>().is_ok_and(|count| count.abs() < 1000);
        let are_integers =
            samples().all(|text| is_small(text) || is_grouped(text.as_bytes(), b"."));
        let is_typed = sample.separator.is_none();
        if are_integers && samples().any(is_small) && !is_typed {
            b",' ."
        } else {
            b",' "
        }
    }

    pub(super) fn get_names(&self, sample: &TableSample) -> ColumnNames {
        if self.layout != Layout::Table {
            return ColumnNames::default();
        }
        let get_name = |column: usize| get_column_name(sample, column);
        ColumnNames {
            user: Some(get_name(self.user)),
            item: Some(get_name(self.item)),
            value: self.value.map(get_name),
            time: self.time.map(get_name),
            event: self.event.map(get_name),
        }
    }

    /// The layout or the columns, in words.
    pub(super) fn describe(&self, sample: &TableSample) -> String {
        match self.layout {
            Layout::Lists => "a user and their items on each line".into(),
            Layout::Baskets => match super::layout::detect_padding(sample) {
                Some(padding) => format!("a basket on each line, padded with {padding}"),
                None => "a basket on each line".into(),
            },
            Layout::Wide => "a row for each user and a column for each item".into(),
            Layout::Table => {
                let ColumnNames {
                    user,
                    item,
                    value,
                    time,
                    event,
                } = self.get_names(sample);
                let used: Vec<_> = [user, item, value, event, time]
                    .into_iter()
                    .flatten()
                    .collect();
                format!("columns {}", used.join(", "))
            }
        }
    }

    /// What was assumed or left unused, and how to change it.
    pub(super) fn list_assumptions(
        &self,
        sample: &TableSample,
        options: &ReadOptions,
    ) -> Vec<Diagnostic> {
        match self.layout {
            Layout::Lists if options.layout.is_none() => {
                let note = Diagnostic::note("Each line is read as a user and their items");
                vec![note.with_hint("if it is one event, pass `layout=table`")]
            }
            Layout::Table if sample.header.is_empty() => vec![self.describe_positions(sample)],
            Layout::Table => self
                .describe_unused_columns(sample, options)
                .into_iter()
                .collect(),
            _ => Vec::new(),
        }
    }

    fn describe_positions(&self, sample: &TableSample) -> Diagnostic {
        let [user, item] =
            [self.user, self.item].map(|it| sample.iter_values(it).next().unwrap_or_default());
        let hint = if sample.separator == Some(Separator::SPACES) {
            "to swap them pass `user-column={}` `item-column={}`, or for lists `layout=lists`"
        } else {
            "to swap them pass `user-column={}` `item-column={}`"
        };
        Diagnostic::note(format!(
            "There is no header: first user {user:?}, first item {item:?}"
        ))
        .with_hint_values(hint, &[&(self.item + 1), &(self.user + 1)])
    }

    fn describe_unused_columns(
        &self,
        sample: &TableSample,
        options: &ReadOptions,
    ) -> Option<Diagnostic> {
        let used: HashSet<_> = self.list_used_columns().into_iter().collect();
        let mut unused: Vec<_> = (0..sample.column_count()).collect();
        unused.retain(|column| !used.contains(column) && !names::is_index(&sample.header[*column]));
        let unused_names: Vec<_> = unused
            .iter()
            .map(|&column| &sample.header[column])
            .collect();
        let message = format!("Unused columns: {unused_names:?}");
        let lacks_time = self.time.is_none() && !options.ignores_times;
        if lacks_time && unused.iter().any(|&column| sample.has_dates(column)) {
            return Some(
                Diagnostic::warning(message)
                    .with_hint("if one holds the times of the events, name it with `time-column`"),
            );
        }
        (!unused.is_empty()).then(|| Diagnostic::note(message))
    }
}

/// A column is the values by its position only if it directly follows the ids.
fn infer_value(
    sample: &TableSample,
    spare: &[usize],
    is_positional: bool,
    options: &ReadOptions,
) -> Result<Option<usize>> {
    let follows_pairs = options
        .following
        .as_ref()
        .is_some_and(|it| it.columns.value.is_none() && it.columns.user.is_some());
    match spare
        .iter()
        .copied()
        .find(|&column| may_hold_feedback(sample, column))
    {
        Some(column) if is_positional && column == spare[0] => Ok(Some(column)),
        Some(column) if !follows_pairs => {
            let name = sample
                .header
                .get(column)
                .map_or((column + 1).to_string(), |name| format!("{name:?}"));
            Err(
                Error::input(format!("has numbers in column {name}")).with_hint_values(
                    "pass `value-column={}` if they are ratings or counts, or else `values=pairs`",
                    &[&name],
                ),
            )
        }
        _ => Ok(None),
    }
}
