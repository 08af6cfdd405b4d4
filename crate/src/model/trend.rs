//! The use of time: what a user did lately counts for more, and so does a trending item.
//!
//! With times, an item's score is a weighted sum of the [`Term`]s below. The weights are fitted to
//! the last days of the training data, in `train/time`.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::data::{Events, History, Item, NO_TIME};

/// In the latest likes, one counts half as much as another that is this many ranks nearer the end.
const HALF_LIFE_IN_RANKS: f32 = 5.0;
/// A like with more than this many later ones has a weight of zero.
const MAX_RECENT_LIKES: usize = 60;
/// An item's recent likes halve in weight this many times within one window.
const HALVINGS_IN_A_WINDOW: f32 = 4.0;
/// A history of at most this many items is scored without the fitted weights.
const MAX_SHORT_HISTORY: usize = 4;
/// With this many more items, the fitted weights count half.
const HALF_BLEND_LENGTH: f32 = 5.0;
/// The part of a short history's score that comes from its latest likes, and not from all equally.
const SHORT_LATEST_FRACTION: f32 = 0.8;

/// One part of a score. A *window* is the stretch of last days that the weights were fitted to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Term {
    /// The network's score for the whole history, less the item's bias.
    Whole,
    /// The same for the latest likes.
    Latest,
    /// The item-to-item table's score for the whole history.
    EaseWhole,
    /// The same for the latest likes.
    EaseLatest,
    /// The item's bias.
    Bias,
    /// The log of its recent likes.
    Trending,
    /// The log of all its likes.
    Size,
    /// How young its likes are, from 0 to 1.
    Fresh,
    /// `Size` times the log of the history's length. Heavy users reach further down the tail.
    SizeByLength,
    /// `Fresh` times that. Heavy users have seen the old, and wait for the new.
    FreshByLength,
    /// 1 for an item of the user's own. This and those below are zero for any other item.
    Own,
    /// The log of how often they have had it.
    OwnCount,
    /// The log of how often they have had it lately.
    OwnLately,
    /// The log of the history's length, since among many items each is less likely to come again.
    OwnByLength,
    /// `Whole`, which for an item that the network was shown means something else.
    OwnWhole,
    /// `Trending`, which may matter less for a staple than for a discovery.
    OwnTrending,
}

/// A number for each [`Term`]: their values for one user and item, or their weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms(pub(crate) [f32; Terms::COUNT]);

impl Terms {
    pub(crate) const COUNT: usize = Term::OwnTrending as usize + 1;

    /// The weights that make no use of time: the model's own score, and a bonus for repeats.
    pub(crate) fn create_untimed() -> Self {
        let mut weights = Self::default();
        weights[Term::Whole] = 1.0;
        weights[Term::EaseWhole] = 1.0;
        weights[Term::Bias] = 1.0;
        weights[Term::Own] = 1.0;
        weights[Term::OwnCount] = 2.0;
        weights
    }

    /// The untimed weights, with the latest likes in place of most of the whole history.
    fn create_for_short_history() -> Self {
        let mut weights = Self::create_untimed();
        for (whole, latest) in [
            (Term::Whole, Term::Latest),
            (Term::EaseWhole, Term::EaseLatest),
        ] {
            weights[whole] = 1.0 - SHORT_LATEST_FRACTION;
            weights[latest] = SHORT_LATEST_FRACTION;
        }
        weights
    }

    #[inline]
    pub(crate) fn dot(&self, other: &Self) -> f32 {
        self.0.iter().zip(&other.0).map(|(a, b)| a * b).sum()
    }
}

impl Index<Term> for Terms {
    type Output = f32;

    fn index(&self, term: Term) -> &f32 {
        &self.0[term as usize]
    }
}

impl IndexMut<Term> for Terms {
    fn index_mut(&mut self, term: Term) -> &mut f32 {
        &mut self.0[term as usize]
    }
}

/// The moment that a model recommends for, and its unit of time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// The end of the training data, in seconds since 1970.
    pub(crate) now: u32,
    /// The length of a window, in seconds.
    pub(crate) window: u32,
}

impl Clock {
    /// How many windows ago something happened.
    #[inline]
    fn compute_age(self, time: u32) -> f32 {
        self.now.saturating_sub(time) as f32 / self.window.max(1) as f32
    }
}

/// The recent popularity of each item at one moment, and the weights of the terms.
#[derive(Clone, Debug)]
pub(crate) struct Trend {
    pub(crate) clock: Clock,
    /// `None` if time did not help on the last days.
    pub(crate) weights: Option<Terms>,
    /// For each item, its likes, faded by their age.
    pub(crate) recent: Vec<f32>,
    /// For each item, 1 if all its likes are of this moment, and near 0 if they are windows old.
    pub(crate) fresh: Vec<f32>,
}

impl Trend {
    /// Measures the items, from the likes up to the clock's `now`.
    pub(crate) fn from_events(likes: &Events, clock: Clock, weights: Option<Terms>) -> Self {
        const FADED_AFTER_WINDOWS: f32 = 5.0;
        let items = likes.pairs().width();
        let mut recent = vec![0.0f64; items];
        let mut total_age = vec![0.0f64; items];
        let mut dated = vec![0u32; items];
        let mut undamped = 0.0;
        let mut faded = Vec::new();
        // An id with a single item costs nothing to create, so it cannot make an item trend.
        for history in likes.histories().filter(|history| history.pairs.len() > 1) {
            faded.clear();
            for (item, &time) in history.events.items().iter().zip(history.times) {
                if time == NO_TIME || time > clock.now {
                    continue;
                }
                let age = clock.compute_age(time);
                total_age[item.index()] += f64::from(age);
                dated[item.index()] += 1;
                if age < FADED_AFTER_WINDOWS {
                    faded.push((item, f64::from((-HALVINGS_IN_A_WINDOW * age).exp2())));
                }
            }
            // Many likes by one user count for less than as many likes by as many users.
            let activity: f64 = faded.iter().map(|(_, weight)| weight).sum();
            for (item, weight) in &faded {
                recent[item.index()] += weight / (1.0 + activity).sqrt();
            }
            undamped += activity;
        }
        let back_to_likes = undamped / recent.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let freshness = |(total_age, &dated): (&f64, &u32)| match dated {
            0 => 0.0,
            _ => (1.0 + 10.0 * total_age / f64::from(dated)).recip() as f32,
        };
        Self {
            clock,
            weights,
            recent: recent
                .iter()
                .map(|recent| (recent * back_to_likes) as f32)
                .collect(),
            fresh: total_age.iter().zip(&dated).map(freshness).collect(),
        }
    }

    /// The weights of the terms for one history. They are fitted mostly to long histories, and
    /// would bury the neighbors of a short one under trending items. So a short history is scored
    /// by its own items alone, and the fitted weights take over as it grows.
    pub(crate) fn get_weights(&self, history: History) -> Terms {
        let has_times = history.times.iter().any(|&time| time != NO_TIME);
        let Some(fitted) = self.weights.filter(|_| has_times) else {
            return Terms::create_untimed();
        };
        let excess_length = history.pairs.len().saturating_sub(MAX_SHORT_HISTORY) as f32;
        let fitted_fraction = excess_length / (excess_length + HALF_BLEND_LENGTH);
        let short = Terms::create_for_short_history();
        Terms(std::array::from_fn(|term| {
            fitted_fraction * fitted.0[term] + (1.0 - fitted_fraction) * short.0[term]
        }))
    }

    /// Each of `item_count` items' fraction of the recent likes.
    pub(crate) fn compute_recent_fractions(&self, item_count: usize) -> Vec<f32> {
        let total = self.recent.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let mut fractions: Vec<_> = self.recent.iter().map(|recent| recent / total).collect();
        fractions.resize(item_count, 0.0);
        fractions
    }

    /// An item's values of `Trending`, `Size` and `Fresh`, given its number of users.
    pub(crate) fn compute_item_terms(&self, item: Item, count: u32) -> [f32; 3] {
        let of = |values: &[f32]| values.get(item.index()).copied().unwrap_or(0.0);
        [
            (of(&self.recent) + 0.3).ln(),
            (count as f32 + 10.0).ln(),
            of(&self.fresh),
        ]
    }
}

/// One item of a user's likes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Like {
    pub(crate) item: Item,
    pub(crate) value: f32,
    /// The number of its events.
    pub(crate) count: f32,
    /// That number, with each event halved for every window of its age.
    pub(crate) lately: f32,
    /// The time of the last.
    pub(crate) time: u32,
}

/// The pairs of a history that pass `is_like`.
pub(crate) fn collect_likes(
    history: History,
    clock: Option<Clock>,
    is_like: impl Fn(Item, f32) -> bool,
) -> Vec<Like> {
    let runs = history.events.items().chunk_by(|a, b| a == b);
    let mut likes = Vec::with_capacity(history.pairs.len());
    let mut end = 0;
    for ((item, value), run) in history.pairs.iter().zip(runs) {
        end += run.len();
        if !is_like(item, value) {
            continue;
        }
        let times = history.times.get(end - run.len()..end).unwrap_or_default();
        let lately = |clock: Clock| {
            times
                .iter()
                .map(|&time| (-clock.compute_age(time)).exp2())
                .sum()
        };
        likes.push(Like {
            item,
            value,
            count: run.len() as f32,
            lately: clock.map_or(0.0, lately),
            time: times.last().copied().unwrap_or(NO_TIME),
        });
    }
    likes
}

/// The latest likes, each weighted by its rank from the end. Likes with equal times share the mean
/// weight of their ranks, so that no score depends on the order of ids.
pub(crate) fn weight_by_recency(likes: &[Like]) -> Vec<(Item, f32)> {
    let mut latest_first: Vec<_> = likes.iter().collect();
    latest_first.sort_by_key(|like| std::cmp::Reverse(like.time));
    let mut weighted = Vec::new();
    for tied in latest_first.chunk_by(|a, b| a.time == b.time) {
        if weighted.len() >= MAX_RECENT_LIKES {
            break;
        }
        let ranks = weighted.len()..weighted.len() + tied.len();
        let total: f32 = ranks
            .map(|rank| (-(rank as f32) / HALF_LIFE_IN_RANKS).exp2())
            .sum();
        weighted.extend(
            tied.iter()
                .map(|like| (like.item, total / tied.len() as f32)),
        );
    }
    weighted
}

/// The log of a history's length, measured from that of some fifty likes.
pub(crate) fn compute_length_term(likes: &[Like]) -> f32 {
    (likes.len().max(1) as f32).ln() - 4.0
}
