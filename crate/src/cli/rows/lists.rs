//! Ranked lists as rows.

use anyhow::Result;

use super::{Column, Field, Sink};
use crate::recommend::{RankedItem, Source};
use crate::{Query, Recommender};

/// Which columns the rows of lists have, besides the four that all do.
pub struct ListLayout<'a> {
    recommender: &'a Recommender,
    first_rank: u32,
    has_titles: bool,
    has_sources: bool,
    has_reasons: bool,
    has_cold_start_items: bool,
}

impl<'a> ListLayout<'a> {
    pub fn new(recommender: &'a Recommender, query: &Query, has_cold_start_users: bool) -> Self {
        let model = recommender.model();
        Self {
            recommender,
            first_rank: query.offset.min(model.items().len()) as u32 + 1,
            has_titles: recommender.has_titles(),
            has_sources: has_cold_start_users,
            has_reasons: query.reasons > 0,
            has_cold_start_items: model.items().any(|item| model.is_cold_start(item)),
        }
    }

    /// `key` names the column of what a list is for, and `item` that of its entries.
    pub fn list_columns(&self, key: &'static str, item: &'static str) -> Vec<Column<'static>> {
        let mut columns = vec![
            (key, Field::Id("")),
            (item, Field::Id("")),
            ("rank", Field::Integer(0)),
            ("score", Field::Number(0.0)),
        ];
        columns.extend(self.has_titles.then_some(("title", Field::Text(""))));
        columns.extend(self.has_sources.then_some(("source", Field::Id(""))));
        columns.extend(self.has_reasons.then_some(("because", Field::Text(""))));
        columns.extend(
            self.has_cold_start_items
                .then_some(("cold_start", Field::Integer(0))),
        );
        columns
    }

    pub fn write(&self, key: &str, list: &[RankedItem], source: Source, sink: Sink) -> Result<()> {
        let model = self.recommender.model();
        for (entry, rank) in list.iter().zip(self.first_rank..) {
            let reasons = entry
                .because
                .iter()
                .flatten()
                .map(|&item| model.get_id(item));
            let reasons = reasons.collect::<Vec<_>>().join("|");
            let get_title = || self.recommender.get_title(entry.item).unwrap_or_default();
            let mut row = Vec::with_capacity(8);
            row.extend([
                Field::Id(key),
                Field::Id(model.get_id(entry.item)),
                Field::Integer(rank),
                Field::Number(entry.score),
            ]);
            row.extend(self.has_titles.then(|| Field::Text(get_title())));
            row.extend(self.has_sources.then(|| Field::Id(source.into())));
            row.extend(self.has_reasons.then_some(Field::Text(&reasons)));
            row.extend(
                self.has_cold_start_items
                    .then(|| Field::Integer(model.is_cold_start(entry.item).into())),
            );
            sink(&row)?;
        }
        Ok(())
    }
}
