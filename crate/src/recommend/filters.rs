//! The second stage: which items may be listed, and what is added to their scores for every user.

use std::borrow::Cow;
use std::sync::Arc;

use super::caps::Cap;
use super::condition::{Condition, Field, Operator};
use super::query::Query;
use super::recommender::Recommender;
use super::selection::Selection;
use crate::backend::EXCLUDED;
use crate::{Diagnostic, Error, Result};

/// The user count that is added to an item's own in its popularity penalty, so that the rarest items
/// do not dominate.
const POPULARITY_SMOOTHING: f32 = 5.0;
/// A column that every model has, unless an item table has its own: whether an item is cold-start.
const COLD_START_COLUMN: &str = "cold_start";

impl Recommender {
    /// Applies the filters of `query`, and its re-rankers that are the same for every user.
    pub(super) fn select_candidates(&self, query: &Query) -> Result<Arc<Selection>> {
        self.selections
            .get_or_compute(query, || self.compute_selection(query))
    }

    fn compute_selection(&self, query: &Query) -> Result<Selection> {
        query.validate()?;
        if query.shared_genres == Some(true) && !self.has_genres_or_years() {
            return Err(Error::setting(
                "shared-genres",
                "would have no effect, since the model knows no genres or years",
            ));
        }
        let model = &self.model;
        let scorer = self.get_scorer();
        let mut unknown = Vec::new();
        let mut resolve_ids = |ids: &Vec<String>| self.resolve_ids(ids, &mut unknown);
        let candidates = query.candidates.as_ref().map(&mut resolve_ids);
        let allowed = query.allow.as_ref().map(&mut resolve_ids);
        let create_cap = |(column, &max_count): (&String, &usize)| {
            Ok(Cap::new(&self.get_column("max-per", column)?, max_count))
        };
        let mut selection = Selection {
            offsets: scorer.tables.offsets.clone(),
            candidates,
            caps: query
                .max_per
                .iter()
                .map(create_cap)
                .collect::<Result<_>>()?,
            unknown,
            warnings: Vec::new(),
        };
        if let Some(allowed) = allowed {
            selection.add_to_offsets(
                EXCLUDED,
                model
                    .items()
                    .map(|item| allowed.binary_search(&item).is_err()),
            );
        }
        for (setting, condition) in query.list_conditions() {
            let passes = self.test_condition(setting, &condition, &mut selection.warnings)?;
            selection.add_to_offsets(EXCLUDED, passes.into_iter().map(|passes| !passes));
        }
        for boost in &query.boosts {
            let passes = self.test_condition("boost", &boost.condition, &mut selection.warnings)?;
            selection.add_to_offsets(boost.amount * scorer.get_logit_scale(), passes.into_iter());
        }
        if query.obscurity != 0.0 {
            let weight = query.obscurity * scorer.get_logit_scale();
            for (offset, &count) in selection
                .offsets
                .iter_mut()
                .zip(model.item_statistics().user_counts())
            {
                *offset -= weight * (count as f32 + POPULARITY_SMOOTHING).ln();
            }
        }
        Ok(selection)
    }

    /// The warnings about `query`, or the error that any request with it would give.
    pub fn check_query(&self, query: &Query) -> Result<Vec<Diagnostic>> {
        Ok(self.select_candidates(query)?.warnings.clone())
    }

    /// Each item's cell in `column`, from the first catalog that has it. `setting` names it in errors.
    fn get_column(&self, setting: &str, column: &str) -> Result<Vec<Option<Cow<'_, str>>>> {
        let mut fields = self
            .iter_catalogs()
            .filter_map(|it| Some((it, Field::find(&it.catalog, column)?)));
        let found = fields.next();
        if found.is_none() && column == COLD_START_COLUMN {
            // A cap on this column limits only the cold-start items.
            let trained_cell = (setting != "max-per").then_some("false");
            let get_cell = |item| {
                if self.model.is_cold_start(item) {
                    Some("true")
                } else {
                    trained_cell
                }
            };
            return Ok(self
                .model
                .items()
                .map(|item| get_cell(item).map(Cow::from))
                .collect());
        }
        let (catalog, field) = found.ok_or_else(|| {
            Error::setting(setting, format!("no item table has the column {column:?}"))
                .with_hint("give one with `items`")
        })?;
        Ok(catalog
            .iter_rows(&self.model)
            .map(|row| row.map(|row| field.get_cell(row)))
            .collect())
    }

    /// Whether each item passes `condition`. A value that no item has is probably a typo.
    fn test_condition(
        &self,
        setting: &str,
        condition: &Condition,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<bool>> {
        let Condition {
            column,
            operator,
            values,
        } = condition;
        let cells = self.get_column(setting, column)?;
        let passes: Vec<_> = cells
            .iter()
            .map(|cell| cell.as_ref().is_some_and(|it| condition.accepts(it)))
            .collect();
        if !matches!(operator, Operator::Equal | Operator::NotEqual) {
            let message = || format!("no item passes {condition}");
            warnings.extend(
                (!passes.contains(&true))
                    .then(|| Diagnostic::warning(message()).for_setting(setting)),
            );
            return Ok(passes);
        }
        for value in values {
            let equality = Condition::one_of(column, vec![value.clone()]);
            if cells.iter().flatten().any(|cell| equality.accepts(cell)) {
                continue;
            }
            if setting == "genre" {
                let genres = self
                    .iter_catalogs()
                    .map(|it| it.catalog.list_genres())
                    .find(|it| !it.is_empty());
                let genres = genres.unwrap_or_default().join(", ");
                return Err(Error::setting(
                    setting,
                    format!("no item has the genre {value:?}; the genres are [{genres}]"),
                ));
            }
            warnings.push(
                Diagnostic::warning(format!("no item has {value:?} in the column {column:?}"))
                    .for_setting(setting),
            );
        }
        Ok(passes)
    }
}
