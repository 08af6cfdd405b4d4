//! The first stage: from ids, values and kinds of event to a model's items and scale.

use super::query::{Event, Query, Source};
use super::ranking::Request;
use super::recommender::Recommender;
use crate::data::{Dataset, Events, Feedback, History, Item, NO_TIME, Values};
use crate::io::{Ids, names};
use crate::text::format_count;
use crate::{Diagnostic, Error, Model, Result};

/// Many users' histories, over a model's items and on its scale.
#[derive(Clone, Debug)]
pub struct Histories {
    /// The id of each user.
    pub users: Ids,
    /// Each user's events.
    pub events: Events,
    /// The number of pairs that were skipped because the model lacks their item.
    pub unknown_count: usize,
}

impl Histories {
    /// Fails if the model has none of the items, and warns if it lacks some.
    pub fn check_matches(&self) -> Result<Option<Diagnostic>> {
        if self.unknown_count > 0 && self.events.event_count() == 0 {
            return Err(
                Error::input("the model has none of the items of the history")
                    .with_hint("check the ids, and `item-column`"),
            );
        }
        let pairs = format_count(self.unknown_count, "pair");
        let message =
            format!("skipped {pairs} of the history, whose items the model does not have");
        Ok((self.unknown_count > 0).then(|| Diagnostic::warning(message)))
    }

    /// A user's history, which is empty for an unknown user.
    pub fn get_history(&self, user: &str) -> History<'_> {
        let index = self.users.position(user);
        index
            .map(|index| self.events.history(index))
            .unwrap_or_default()
    }
}

/// One request of [`Recommender::recommend_batch`].
#[derive(Clone, Copy, Debug)]
pub struct ListRequest<'a> {
    /// Histories from [`Recommender::resolve_histories`], and the id of the user whose events to use.
    pub user: Option<(&'a Histories, &'a str)>,
    /// Further events, oldest first. Those without a time are later than all of the user's.
    pub history: &'a [Event],
    /// What is requested.
    pub query: &'a Query,
}

/// One request's history and exclusions.
pub(super) struct ResolvedHistory {
    events: Events,
    excluded: Vec<Item>,
    pub(super) unknown: Vec<String>,
    pub(super) warnings: Vec<Diagnostic>,
}

impl ResolvedHistory {
    pub(super) fn get_history(&self) -> History<'_> {
        self.events.history(0)
    }

    pub(super) fn to_request<'a>(&'a self, query: &'a Query) -> Request<'a> {
        Request {
            history: self.get_history(),
            excluded: &self.excluded,
            query,
        }
    }
}

impl Recommender {
    /// The item with this id, if the model has learned anything of it. Otherwise the id is appended
    /// to `unknown`.
    pub(super) fn resolve_id(&self, id: &str, unknown: &mut Vec<String>) -> Option<Item> {
        let item = self
            .model
            .find_item(id)
            .filter(|&item| self.model.is_known(item));
        if item.is_none() {
            unknown.push(id.to_owned());
        }
        item
    }

    /// The distinct items of `ids` that can be listed, ascending. The others are appended to `unknown`.
    pub(super) fn resolve_ids(&self, ids: &[String], unknown: &mut Vec<String>) -> Vec<Item> {
        let mut items = Vec::with_capacity(ids.len());
        for id in ids {
            match self
                .model
                .find_item(id)
                .filter(|&item| self.model.is_listable(item))
            {
                Some(item) => items.push(item),
                None => unknown.push(id.clone()),
            }
        }
        items.sort_unstable();
        items.dedup();
        items
    }

    pub(super) fn resolve_history(
        &self,
        history: &[Event],
        query: &Query,
    ) -> Result<ResolvedHistory> {
        self.append_history(History::default(), history, query)
    }

    pub(super) fn resolve_request(&self, request: &ListRequest) -> Result<ResolvedHistory> {
        let Some((histories, user)) = request.user else {
            return self.resolve_history(request.history, request.query);
        };
        if histories.events.pairs().width() != self.model.items().len() {
            return Err(Error::input(
                "the histories were resolved for a model with other items",
            ));
        }
        let mut resolved =
            self.append_history(histories.get_history(user), request.history, request.query)?;
        if histories.users.position(user).is_none() {
            resolved.warnings.push(Diagnostic::warning(format!(
                "unknown user {user:?}: the histories have no events for this id"
            )));
        }
        Ok(resolved)
    }

    /// `stored`, followed by the events of `history`.
    fn append_history(
        &self,
        stored: History,
        history: &[Event],
        query: &Query,
    ) -> Result<ResolvedHistory> {
        let feedback = self.model.feedback();
        let mut unknown = Vec::new();
        let mut events = Vec::with_capacity(history.len());
        // `NO_TIME` sorts first, which would make the current session older than any stored event.
        let last_stored_time = stored
            .times
            .iter()
            .copied()
            .max()
            .filter(|&time| time != NO_TIME);
        let model_time = self
            .model
            .trend
            .as_ref()
            .map_or(NO_TIME, |trend| trend.clock.now);
        for (position, event) in (1..).zip(history) {
            let default_time = last_stored_time.map_or(NO_TIME, |time| {
                time.max(model_time).saturating_add(position)
            });
            let value = self.resolve_value(event)?;
            // An item that the model cannot score still counts in the user's mean rating.
            let item = self
                .resolve_id(&event.item, &mut unknown)
                .or_else(|| self.model.find_item(&event.item));
            events.extend(item.map(|item| (item, value, event.time.unwrap_or(default_time))));
        }
        let max_rating = events
            .iter()
            .map(|&(_, value, _)| value)
            .fold(f32::NAN, f32::max);
        let warning = feedback.find_shorter_scale(max_rating).filter(|_| stored.pairs.is_empty()).map(|top| {
            Diagnostic::warning(format!("the history has no rating above {top}, and is read on the model's scale, which ends at {}", feedback.highest))
        });
        Ok(ResolvedHistory {
            events: Events::from_histories(
                self.model.items().len(),
                feedback.values,
                [stored.iter().chain(events)],
            ),
            excluded: self.resolve_ids(&query.exclude, &mut unknown),
            unknown,
            warnings: warning.into_iter().collect(),
        })
    }

    /// An event's value on the scale of the training data.
    fn resolve_value(&self, event: &Event) -> Result<f32> {
        let schema = self.model.schema();
        let feedback = schema.feedback;
        let reject = |problem: String| {
            Error::input(format!("item {:?} of the history: {problem}", event.item))
        };
        let reject_kind =
            |kind: &str| reject(format!("the model has no weight for the event {kind:?}"));
        let weight = match (&event.kind, &schema.weights) {
            (Some(kind), Some(weights)) => Some(
                weights
                    .get(kind.as_bytes())
                    .map_err(|_| reject_kind(kind))?,
            ),
            (Some(kind), None)
                if !schema
                    .unweighted_events
                    .contains(&kind.to_ascii_lowercase()) =>
            {
                return Err(reject_kind(kind).with_hint("omit the event, or train with `weights`"));
            }
            _ => None,
        };
        Ok(match (event.value, weight) {
            (Some(value), _) if value.is_infinite() => {
                return Err(reject("its value is not finite".into()));
            }
            (Some(value), _) if Some(value) == schema.unrated => Feedback::SEEN,
            (value, Some(weight)) => value.unwrap_or(1.0) * weight,
            (None, None) => feedback.like_value(),
            // A model of bare pairs has no scale, so only the sign of a value has a meaning.
            (Some(value), None) if feedback.values == Values::Pairs && value > 0.0 => {
                feedback.like_value()
            }
            (Some(value), None)
                if feedback.values == Values::Ratings && value > feedback.like_value() =>
            {
                let top = feedback.highest;
                return Err(reject(format!(
                    "{value} is above the model's scale, which ends at {top}"
                )));
            }
            (Some(value), None) => value,
        })
    }

    /// A data set's users as histories. It should have been read
    /// [`following`](crate::data::ReadOptions::following) the model's schema. Its items are ids,
    /// unless their column is named as one of titles.
    pub fn resolve_histories(&self, data: &Dataset) -> Histories {
        let model = &self.model;
        let item_column = data.schema.columns.item.as_deref().unwrap_or_default();
        let has_titles = names::is_one_of(item_column, &[names::TITLE]);
        let find_by_title = |title: &str| match has_titles.then(|| self.find_by_title(title))?[..] {
            [item] => Some(item),
            _ => None,
        };
        let mapping: Vec<_> = data
            .items
            .iter()
            .map(|id| model.find_item(id).or_else(|| find_by_title(id)))
            .collect();
        let pair_counts = mapping.iter().zip(data.matrix.count_users_by_item());
        let unknown_counts = pair_counts.filter(|(item, _)| item.is_none());
        Histories {
            users: data.users.clone(),
            unknown_count: unknown_counts.map(|(_, count)| count as usize).sum(),
            events: data.project(&mapping, model.items().len(), &model.feedback()),
        }
    }

    /// `histories`, which were resolved for the model `source`, over this model's items. Events whose
    /// item only `source` has are dropped.
    pub fn transfer_histories(&self, histories: &Histories, source: &Model) -> Result<Histories> {
        let model = &self.model;
        let [source_feedback, feedback] = [source.feedback(), model.feedback()];
        if source_feedback.values != feedback.values {
            return Err(Error::input(format!(
                "the histories hold {source_feedback}, and the model takes {feedback}"
            )));
        }
        let mapping: Vec<_> = source
            .items()
            .map(|item| model.find_item(source.get_id(item)))
            .collect();
        let log = &histories.events.log;
        let events = histories
            .events
            .translate(model.items().len(), feedback.values, |event| {
                let item = (*mapping.get(log.items[event].index())?)?;
                Some((item, source_feedback.convert(log.values[event], &feedback)))
            });
        let dropped_count =
            histories.events.pairs().nonzero_count() - events.pairs().nonzero_count();
        Ok(Histories {
            users: histories.users.clone(),
            events,
            unknown_count: histories.unknown_count + dropped_count,
        })
    }

    /// The number of users who get the popular items, since their history shows no preference.
    pub fn count_cold_start_users(&self, histories: &Histories) -> usize {
        let sources = histories
            .events
            .histories()
            .map(|it| self.get_scorer().find_source(it));
        sources.filter(|&source| source == Source::Popular).count()
    }

    /// What a list for `history` would be based on.
    pub fn find_source(&self, history: &[Event]) -> Result<Source> {
        let history = self.resolve_history(history, &Query::default())?;
        Ok(self.get_scorer().find_source(history.get_history()))
    }
}
