//! A breakdown of a model's lists: where it does well, how much it covers, and some samples.

use super::metrics::Measure;
use crate::data::{EvaluationSet, Item, Matrix};
use crate::{Recommender, Result};

const SAMPLE_COUNT: usize = 4;
const SAMPLE_LIKES: usize = 5;
const SAMPLE_LENGTH: usize = 10;

/// How a model's lists scored on parts of an evaluation set.
#[derive(Clone, Debug)]
pub struct Review {
    /// Its score for users with short, medium and long histories.
    pub by_length: Vec<Slice>,
    /// Its score on the targets that are rare, medium and popular items.
    pub by_popularity: Vec<Slice>,
    /// The fraction of items that are in any list, at several depths.
    pub coverage: Vec<Measure>,
    /// The lists of a few users, evenly spaced through the set.
    pub samples: Vec<SampleList>,
}

/// One user's list.
#[derive(Clone, Debug)]
pub struct SampleList {
    /// The names of their latest few likes.
    pub liked: Vec<String>,
    /// The name of each listed item, and whether it was a target.
    pub listed: Vec<(String, bool)>,
}

/// The score of one part of an evaluation set.
#[derive(Clone, Debug)]
pub struct Slice {
    /// Which part.
    pub label: String,
    /// The number of its users.
    pub users: usize,
    /// The model's NDCG@100 there.
    pub ndcg: Measure,
}

impl Review {
    /// Reviews a model's lists for `set`.
    pub fn new(recommender: &Recommender, set: &EvaluationSet) -> Result<Self> {
        let model = recommender.model();
        let mut coverage = model.measure(set, &[10, 100])?;
        coverage.retain(|measure| measure.metric == "coverage");
        let lengths = [(1, 9), (10, 29), (30, 99), (100, 299), (300, usize::MAX)];
        let user_counts = [
            (1, 9),
            (10, 99),
            (100, 999),
            (1_000, 9_999),
            (10_000, usize::MAX),
        ];
        let get_length = |user, _| set.history.history(user).pairs.len();
        let get_user_count = |_, item| model.item_statistics().count(item) as usize;
        let user_count = set.target.user_count();
        let sampled_users = (0..user_count).step_by(user_count.div_ceil(SAMPLE_COUNT).max(1));
        Ok(Self {
            by_length: score_slices(recommender, set, "likes", &lengths, get_length)?,
            by_popularity: score_slices(recommender, set, "users", &user_counts, get_user_count)?,
            coverage,
            samples: sampled_users
                .map(|user| create_sample(recommender, set, user))
                .collect::<Result<_>>()?,
        })
    }
}

fn create_sample(
    recommender: &Recommender,
    set: &EvaluationSet,
    user: usize,
) -> Result<SampleList> {
    let scorer = recommender.get_scorer();
    let history = set.history.history(user);
    let mut likes: Vec<_> = history
        .iter()
        .filter(|&(_, value, _)| scorer.model.feedback().is_like(value))
        .collect();
    likes.sort_by_key(|&(.., time)| std::cmp::Reverse(time));
    let excluded = [scorer.list_excluded_items(history, &[], None)];
    let lists = pollster::block_on(scorer.rank(
        &[history],
        &excluded,
        &scorer.tables.offsets,
        SAMPLE_LENGTH,
    ))?;
    let get_name = |item| recommender.get_name(item).to_owned();
    let targets = set.target.row(user);
    Ok(SampleList {
        liked: likes
            .iter()
            .take(SAMPLE_LIKES)
            .map(|&(item, ..)| get_name(item))
            .collect(),
        listed: lists[0]
            .iter()
            .map(|&(item, _)| (get_name(item), targets.contains(item)))
            .collect(),
    })
}

/// The score on the targets for which `get_size` is in each of `ranges`.
fn score_slices(
    recommender: &Recommender,
    set: &EvaluationSet,
    unit: &str,
    ranges: &[(usize, usize)],
    get_size: impl Fn(usize, Item) -> usize,
) -> Result<Vec<Slice>> {
    let mut slices = Vec::new();
    for &(low, high) in ranges {
        let get_size = &get_size;
        let rows = set.target.rows().enumerate();
        let rows = rows.map(|(user, row)| {
            row.iter()
                .filter(move |&(item, _)| (low..=high).contains(&get_size(user, item)))
        });
        let part = EvaluationSet {
            history: set.history.clone(),
            target: Matrix::from_rows(set.target.width(), rows),
        };
        let evaluation =
            pollster::block_on(recommender.get_scorer().evaluate_lists(&part, &[100]))?;
        let label = if high == usize::MAX {
            format!("{low} {unit} or more")
        } else {
            format!("{low} to {high} {unit}")
        };
        let ndcg = evaluation
            .compute_measures()
            .into_iter()
            .find(|it| it.metric == "ndcg");
        slices.extend(ndcg.map(|ndcg| Slice {
            label,
            users: evaluation.user_count(),
            ndcg,
        }));
    }
    Ok(slices)
}
