//! Events as CSV that reads back with the same meaning.

use std::io::{self, Write};

use super::infer::{self, ValueHints};
use super::{Dataset, Feedback, ReadOptions, Values};

impl Dataset {
    /// Writes the events whose position passes `keep` as CSV, with the values and dates that there are.
    pub fn write_csv(&self, out: impl Write, keep: impl Fn(usize) -> bool) -> io::Result<()> {
        let log = &self.events.log;
        let times = self.events.times();
        let value_name = self.name_value_column(&keep);
        let mut header = vec!["user", "item"];
        header.extend(value_name.as_deref());
        header.extend((!times.is_empty()).then_some("timestamp"));

        let mut csv = csv::WriterBuilder::new()
            .has_headers(false)
            .from_writer(out);
        csv.write_record(header)?;
        for (user, id) in self.users.iter().enumerate() {
            for event in log.entry_range(user).filter(|&event| keep(event)) {
                let item = self.items.get(log.items[event].index());
                let value = value_name.as_ref().map(|_| log.values[event]);
                csv.serialize((id, item, value.as_slice(), times.get(event).as_slice()))?;
            }
        }
        csv.flush()
    }

    /// The header of the column of values. Where those values alone would be understood in another
    /// way, it states their meaning: `rating:scale=1..10:like-from=6`.
    fn name_value_column(&self, keep: impl Fn(usize) -> bool) -> Option<String> {
        let feedback = self.feedback();
        let name = match feedback.values {
            Values::Pairs => return None,
            Values::Counts => "count",
            Values::Ratings => "rating",
        };
        let all = &self.events.log.values;
        let written: Vec<_> = (0..all.len())
            .filter(|&event| keep(event))
            .map(|event| all[event])
            .collect();
        let hints = ValueHints {
            named: Some(feedback.values),
            declared: None,
        };
        let inferred = infer::infer_values(&written, hints, &ReadOptions::default());
        let Feedback {
            lowest,
            highest,
            like_from,
            ..
        } = feedback;
        let is_plain = inferred.is_ok_and(|inferred| {
            let same_scale = inferred.feedback.highest == highest
                && inferred.feedback.origin() == feedback.origin();
            inferred.unrated.is_none()
                && inferred.feedback.like_from == like_from
                && (feedback.values == Values::Counts || same_scale)
        });
        Some(match feedback.values {
            _ if is_plain || written.is_empty() => name.to_owned(),
            Values::Ratings => format!("{name}:scale={lowest}..{highest}:like-from={like_from}"),
            _ => format!("{name}:like-from={like_from}"),
        })
    }
}
