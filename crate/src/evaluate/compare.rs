//! Several systems on the same users and targets: models, baselines, and lists from elsewhere.

use std::path::Path;

use foldhash::HashMap;
use serde_json::{Value, json};

use super::metrics::{Evaluation, Measure};
use super::targets::{SkippedTargets, TargetSpace, Targets, find_leak};
use super::{evaluate_biases, report_no_targets};
use crate::data::{ColumnNames, Dataset, Item, ReadOptions, Records};
use crate::io::Ids;
use crate::recommend::Histories;
use crate::report::Score;
use crate::text::format_count;
use crate::{Diagnostic, Error, Model, Query, Recommender, Result};

/// Stands in a list for an item that no model has.
const UNKNOWN_ITEM: Item = Item(u32::MAX);

/// A model to compare.
#[derive(Clone, Copy, Debug)]
pub struct EvaluatedModel<'a> {
    /// Its name in results.
    pub name: &'a str,
    /// The model.
    pub recommender: &'a Recommender,
    /// The histories, read following this model's schema.
    pub history: &'a Dataset,
}

/// The scores of one system.
#[derive(Clone, Debug)]
pub enum SystemScores {
    /// The ranking metrics, user by user.
    Ranking(Evaluation),
    /// The RMSE.
    Ratings(Score),
}

/// A system's name and scores.
#[derive(Clone, Debug)]
pub struct System {
    /// Its name in results.
    pub name: String,
    /// Its scores.
    pub scores: SystemScores,
}

/// Systems that are scored on the same targets: the likes, or the ratings, of the items that any of
/// the models was trained on. A model that lacks an item misses it.
#[derive(Debug)]
pub struct Comparison {
    items: Ids,
    targets: Targets,
    /// An evaluation with no users, which each system's starts as.
    template: Evaluation,
    /// The models, then any other lists, and last the baselines.
    pub systems: Vec<System>,
    baseline_count: usize,
    /// What was skipped, and any leak.
    pub diagnostics: Vec<Diagnostic>,
}

impl Comparison {
    /// Scores `models` and the first one's baselines. `target` should have been read following the
    /// first model's schema. By default, repeats are targets if the first model keeps seen items.
    pub fn new(
        models: &[EvaluatedModel],
        target: &Dataset,
        depths: &[usize],
        keep_seen: Option<bool>,
    ) -> Result<Self> {
        let first = models
            .first()
            .ok_or_else(|| Error::input("there is no model to score"))?;
        let first_model = first.recommender.model();
        let all_models = || models.iter().map(|it| it.recommender.model());
        if all_models().any(|model| model.predicts_ratings() != first_model.predicts_ratings()) {
            return Err(Error::input(
                "a model that ranks and one that predicts ratings cannot be compared",
            ));
        }
        let (items, _) = Ids::from_unsorted(
            all_models()
                .flat_map(|it| it.vocabulary.iter_ids().cloned())
                .collect(),
        );
        let get_fraction = |id: &String| {
            let fractions =
                all_models().filter_map(|it| Some(it.compute_user_fraction(it.find_item(id)?)));
            fractions
                .into_iter()
                .find(|&fraction| fraction > 0.0)
                .unwrap_or(0.0)
        };
        let popularity: Vec<_> = items.iter().map(get_fraction).collect();
        let keeps_seen = keep_seen.unwrap_or(first_model.config().recipe.keeps_seen());
        let space = TargetSpace {
            items: &items,
            is_trained: popularity.iter().map(|&fraction| fraction > 0.0).collect(),
            feedback: first_model.feedback(),
            predicts_ratings: first_model.predicts_ratings(),
            keeps_seen,
        };
        let targets = space.create_targets(target, &[first.history])?;
        if targets.set.target.nonzero_count() == 0 {
            return Err(report_no_targets());
        }
        let mut diagnostics = targets.skipped.to_diagnostics();
        for model in models {
            let leak = find_leak(model.recommender.model(), target, &targets, &items);
            diagnostics.extend(leak.map(|leak| {
                Diagnostic::warning(format!(
                    "{} {leak}, and its scores are too good",
                    model.name
                ))
            }));
        }
        let mut comparison = Self {
            template: Evaluation::new(depths, popularity)?,
            items,
            targets,
            systems: Vec::new(),
            baseline_count: 0,
            diagnostics,
        };
        for model in models {
            let scores = comparison.score_model(model, keeps_seen)?;
            comparison.systems.push(System {
                name: model.name.to_owned(),
                scores,
            });
        }
        comparison.add_baselines(first, keeps_seen)?;
        comparison.baseline_count = comparison.systems.len() - models.len();
        Ok(comparison)
    }

    /// The histories of the target's users, in `model`'s terms.
    fn resolve_histories(&self, model: &EvaluatedModel) -> Histories {
        let all = model.recommender.resolve_histories(model.history);
        let rows = self
            .targets
            .users
            .iter()
            .map(|user| all.users.position(user).unwrap_or(usize::MAX));
        Histories {
            users: self.targets.users.clone(),
            events: all.events.select(rows, |_| true),
            unknown_count: 0,
        }
    }

    fn find_item(&self, id: &str) -> Item {
        self.items
            .position(id)
            .map_or(UNKNOWN_ITEM, |index| Item(index as u32))
    }

    fn map_to_model(&self, model: &Model) -> impl Fn(Item) -> Option<Item> + use<> {
        let mapping: Vec<_> = self.items.iter().map(|id| model.find_item(id)).collect();
        move |item| mapping[item.index()]
    }

    fn score_model(&self, evaluated: &EvaluatedModel, keeps_seen: bool) -> Result<SystemScores> {
        let recommender = evaluated.recommender;
        let model = recommender.model();
        let histories = self.resolve_histories(evaluated);
        let target = &self.targets.set.target;
        if model.predicts_ratings() {
            let score = recommender.get_scorer().evaluate_ratings(
                &histories.events,
                target,
                self.map_to_model(model),
            );
            return pollster::block_on(score).map(SystemScores::Ratings);
        }
        let shared_items: Vec<_> = model
            .vocabulary
            .iter_ids()
            .map(|id| self.find_item(id))
            .collect();
        let query = Query {
            keep_seen: Some(keeps_seen),
            ..Query::top(self.template.max_depth())
        };
        let mut evaluation = self.template.clone();
        let mut targets = target.rows();
        recommender.recommend_all(&histories, &query, |_, list| {
            let items = list
                .items
                .iter()
                .map(|entry| shared_items[entry.item.index()]);
            evaluation.add_list(items, targets.next().unwrap_or_default().items());
            Ok::<_, Error>(())
        })?;
        Ok(SystemScores::Ranking(evaluation))
    }

    /// Adds the biases or the most popular items and, if the model's data had times, the trending ones.
    fn add_baselines(&mut self, evaluated: &EvaluatedModel, keeps_seen: bool) -> Result<()> {
        let model = evaluated.recommender.model();
        let set = &self.targets.set;
        if model.predicts_ratings() {
            let history = self.resolve_histories(evaluated).events;
            let score = evaluate_biases(
                model.item_statistics(),
                model.feedback(),
                &history,
                &set.target,
                self.map_to_model(model),
            )?;
            self.systems.push(System {
                name: score.baseline_name().into(),
                scores: SystemScores::Ratings(score),
            });
            return Ok(());
        }
        let popular = model.item_statistics().rank_by_popularity();
        let trending = model.trend.as_ref().map(|trend| {
            let mut order = popular.clone();
            order.sort_by(|a, b| trend.recent[b.index()].total_cmp(&trend.recent[a.index()]));
            ("trending", order)
        });
        for (name, order) in [("popularity", popular)].into_iter().chain(trending) {
            let order: Vec<_> = order
                .into_iter()
                .map(|item| self.find_item(model.get_id(item)))
                .collect();
            let mut evaluation = self.template.clone();
            for (history, target) in set.history.pairs().rows().zip(set.target.rows()) {
                let list = order
                    .iter()
                    .copied()
                    .filter(|&item| keeps_seen || !history.contains(item));
                evaluation.add_list(list, target.items());
            }
            self.systems.push(System {
                name: name.into(),
                scores: SystemScores::Ranking(evaluation),
            });
        }
        Ok(())
    }

    /// Adds another system's lists: its rows in the order of their values, which are ranks, or else
    /// in their own order. A user without a list scores zero.
    pub fn add_lists(&mut self, name: &str, records: &Records) {
        let get_rank = |row: usize| records.values.get(row).copied().unwrap_or(0.0);
        let mut rows: Vec<_> = records.iter_pairs().enumerate().collect();
        rows.sort_by(|(a, _), (b, _)| get_rank(*a).total_cmp(&get_rank(*b)));
        let mut lists = HashMap::<&str, Vec<Item>>::default();
        for (_, (user, id)) in rows {
            let item = self.find_item(id);
            let list = lists.entry(user).or_default();
            if list.len() < self.template.max_depth()
                && (item == UNKNOWN_ITEM || !list.contains(&item))
            {
                list.push(item);
            }
        }
        let mut evaluation = self.template.clone();
        let mut missing_count = 0;
        for (user, target) in self
            .targets
            .users
            .iter()
            .zip(self.targets.set.target.rows())
        {
            let list = lists.remove(user.as_str());
            missing_count += usize::from(list.is_none());
            evaluation.add_list(list.into_iter().flatten(), target.items());
        }
        if missing_count > 0 {
            let users = format_count(missing_count, "user");
            self.diagnostics.push(Diagnostic::warning(format!(
                "{name} has no list for {users}, who score nothing there"
            )));
        }
        let system = System {
            name: name.to_owned(),
            scores: SystemScores::Ranking(evaluation),
        };
        self.systems
            .insert(self.systems.len() - self.baseline_count, system);
    }

    /// What could not be used.
    pub fn skipped(&self) -> SkippedTargets {
        self.targets.skipped
    }

    /// The first model's metrics, such as `ndcg@100`, with their errors; the first baseline's as
    /// `baseline`; and under `others`, each other system's metrics and the first model's lead over it.
    pub fn to_json(&self) -> Value {
        let format_values = |measures: &[Measure]| -> Value {
            measures.iter().map(|it| (it.name(), it.value)).collect()
        };
        let format_errors = |measures: &[Measure]| -> Value {
            measures
                .iter()
                .filter_map(|it| Some((it.name(), it.error?)))
                .collect()
        };
        let format_scores = |system: &System| match &system.scores {
            SystemScores::Ranking(evaluation) => format_values(&evaluation.compute_measures()),
            SystemScores::Ratings(score) => json!(score),
        };
        let baseline_index = self.systems.len() - self.baseline_count;
        let mut report = format_scores(&self.systems[0]);
        report["baseline"] = format_scores(&self.systems[baseline_index]);
        let mut others = Vec::new();
        for (index, system) in self.systems.iter().enumerate().skip(1) {
            let mut entry = format_scores(system);
            entry["name"] = json!(system.name);
            match (&self.systems[0].scores, &system.scores) {
                (SystemScores::Ranking(first), SystemScores::Ranking(other)) => {
                    let lead = first.subtract(other);
                    entry["lead"] = format_values(&lead);
                    entry["lead_errors"] = format_errors(&lead);
                }
                _ if index == baseline_index => continue,
                _ => {}
            }
            others.push(entry);
        }
        if let SystemScores::Ranking(first) = &self.systems[0].scores {
            report["users"] = json!(first.user_count());
            report["standard_errors"] = format_errors(&first.compute_measures());
        }
        report["others"] = json!(others);
        report["skipped"] = json!(self.targets.skipped);
        report
    }
}

/// Reads another system's lists: rows of a user and an item, with a column named `rank` or `score`,
/// or else in order. The records' values then ascend along each list.
pub fn read_lists(path: &Path) -> Result<Records> {
    let read_with_column = |name: &str| {
        let columns = ColumnNames {
            value: Some(name.into()),
            ..ColumnNames::default()
        };
        match Records::read(
            path,
            &ReadOptions {
                columns,
                ..ReadOptions::default()
            },
        ) {
            Err(error) if error.line().is_none() => Ok(None),
            result => result.map(Some),
        }
    };
    if let Some(ranked) = read_with_column("rank")? {
        return Ok(ranked);
    }
    let Some(mut scored) = read_with_column("score")? else {
        return Records::read(path, &ReadOptions::default().for_pairs());
    };
    scored.values.iter_mut().for_each(|score| *score = -*score);
    Ok(scored)
}
