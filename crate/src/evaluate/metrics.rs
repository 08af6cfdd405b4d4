//! The ranking metrics, with their standard errors, and RMSE.

use serde::Serialize;

use crate::data::{Item, Matrix};
use crate::report::Score;
use crate::{Error, Result};

/// The metrics that are means over users.
const PER_USER: [&str; 6] = [
    "recall",
    "recall_all",
    "precision",
    "map",
    "ndcg",
    "popularity",
];

/// One figure of an evaluation.
///
/// | Metric | For one user, with `hits` targets among the top `k` |
/// |---|---|
/// | `recall` | `hits / min(k, targets)` |
/// | `recall_all` | `hits / targets` |
/// | `precision` | `hits / k` |
/// | `map` | The sum of the precisions at each hit, over `min(k, targets)` |
/// | `ndcg` | Discounted gain, over that of a perfect list |
/// | `popularity` | The mean fraction of training users who had a listed item |
///
/// `coverage` is the fraction of the known items that are in anyone's list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Measure {
    /// The metric's name.
    pub metric: &'static str,
    /// How far down each list it looks.
    pub k: usize,
    /// Its mean over users.
    pub value: f64,
    /// The standard error of that mean. Coverage has none, nor has a single user.
    pub error: Option<f64>,
}

impl Measure {
    /// Its name with its depth: `ndcg@100`.
    pub fn name(&self) -> String {
        format!("{}@{}", self.metric, self.k)
    }
}

/// One user's value of each of [`PER_USER`].
type UserMetrics = [f64; PER_USER.len()];

/// The ranking metrics of one system, user by user.
#[derive(Clone, Debug)]
pub struct Evaluation {
    depths: Vec<usize>,
    /// For each item, the fraction of training users who had it.
    popularity: Vec<f32>,
    /// For each depth, the values of each user who has a target.
    values: Vec<Vec<UserMetrics>>,
    /// The best rank at which each item was listed.
    best_ranks: Vec<usize>,
}

/// What a hit is worth at a rank, counted from 0.
fn compute_gain(rank: usize) -> f64 {
    (rank as f64 + 2.0).log2().recip()
}

/// A mean, and its standard error if there are several values.
fn compute_mean_and_error(
    values: impl ExactSizeIterator<Item = f64> + Clone,
) -> (f64, Option<f64>) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, (count > 1.0).then(|| (variance / count).sqrt()))
}

impl Evaluation {
    pub(super) fn new(depths: &[usize], popularity: Vec<f32>) -> Result<Self> {
        if depths.is_empty() || depths.contains(&0) {
            return Err(Error::setting("k", "must be 1 or more"));
        }
        Ok(Self {
            depths: depths.to_vec(),
            values: vec![Vec::new(); depths.len()],
            best_ranks: vec![usize::MAX; popularity.len()],
            popularity,
        })
    }

    /// How long a list need be.
    pub(super) fn max_depth(&self) -> usize {
        self.depths.iter().copied().max().unwrap_or(0)
    }

    /// The number of users who have a target.
    pub fn user_count(&self) -> usize {
        self.values.first().map_or(0, Vec::len)
    }

    /// Adds a user's list, best first. `targets` ascend; a user without any is not counted. An item
    /// beyond the catalog is a miss.
    pub(super) fn add_list(&mut self, list: impl Iterator<Item = Item>, targets: &[Item]) {
        if targets.is_empty() {
            return;
        }
        let list: Vec<_> = list.take(self.max_depth()).collect();
        for (rank, item) in list.iter().enumerate() {
            if let Some(best) = self.best_ranks.get_mut(item.index()) {
                *best = rank.min(*best);
            }
        }
        let is_hit = |&rank: &usize| targets.binary_search(&list[rank]).is_ok();
        let all_hits: Vec<_> = (0..list.len()).filter(is_hit).collect();
        let popularity =
            |item: &Item| f64::from(self.popularity.get(item.index()).copied().unwrap_or(0.0));
        for (&k, values) in self.depths.iter().zip(&mut self.values) {
            let top = &list[..k.min(list.len())];
            let hits = &all_hits[..all_hits.partition_point(|&rank| rank < k)];
            let found = hits.len() as f64;
            let possible = k.min(targets.len());
            let precisions = hits
                .iter()
                .zip(1..)
                .map(|(&rank, hit)| f64::from(hit) / (rank + 1) as f64);
            let gained: f64 = hits.iter().copied().map(compute_gain).sum();
            let ideal: f64 = (0..possible).map(compute_gain).sum();
            values.push([
                found / possible as f64,
                found / targets.len() as f64,
                found / k as f64,
                precisions.sum::<f64>() / possible as f64,
                gained / ideal,
                top.iter().map(popularity).sum::<f64>() / top.len().max(1) as f64,
            ]);
        }
    }

    /// Every metric at every depth. It is empty if no user has a target.
    pub fn compute_measures(&self) -> Vec<Measure> {
        let is_known = |item: &usize| self.popularity[*item] > 0.0;
        let known = || (0..self.popularity.len()).filter(is_known);
        let mut measures = Vec::new();
        for (&k, values) in self
            .depths
            .iter()
            .zip(&self.values)
            .filter(|_| self.user_count() > 0)
        {
            for (index, metric) in PER_USER.into_iter().enumerate() {
                let (value, error) =
                    compute_mean_and_error(values.iter().map(|values| values[index]));
                measures.push(Measure {
                    metric,
                    k,
                    value,
                    error,
                });
            }
            let listed = known().filter(|&item| self.best_ranks[item] < k).count();
            let value = listed as f64 / known().count() as f64;
            measures.push(Measure {
                metric: "coverage",
                k,
                value,
                error: None,
            });
        }
        measures
    }

    /// How far this system is above `other` on the same users. Since each user is compared with
    /// themselves, the error is far smaller than either system's own.
    pub fn subtract(&self, other: &Self) -> Vec<Measure> {
        let mut measures = Vec::new();
        for ((&k, ours), theirs) in self.depths.iter().zip(&self.values).zip(&other.values) {
            for (index, metric) in PER_USER.into_iter().enumerate() {
                let differences = ours
                    .iter()
                    .zip(theirs)
                    .map(|(ours, theirs)| ours[index] - theirs[index]);
                let (value, error) = compute_mean_and_error(differences);
                measures.push(Measure {
                    metric,
                    k,
                    value,
                    error,
                });
            }
        }
        measures
    }
}

/// `predictions` follow the cells of `target`, row by row. A cell without a rating is left out.
pub(super) fn compute_rmse(
    predictions: impl Iterator<Item = f32>,
    target: &Matrix,
) -> Option<Score> {
    let ratings = target.rows().flat_map(|row| row.values());
    let errors = predictions
        .zip(ratings)
        .map(|(predicted, rating)| f64::from(predicted - rating));
    let squares: Vec<_> = errors
        .filter(|error| !error.is_nan())
        .map(|error| error * error)
        .collect();
    let rmse = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
    (!squares.is_empty()).then_some(Score::Ratings { rmse })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Item `i` of 1,000 was had by `i + 1` of 10,000 users.
    fn find_measure(users: &[(Vec<u32>, Vec<u32>)], metric: &str, k: usize) -> (f64, Option<f64>) {
        let popularity = (1..=1000u16).map(|users| f32::from(users) / 1e4).collect();
        let mut rankings = Evaluation::new(&[k, 200], popularity).unwrap();
        for (list, targets) in users {
            rankings.add_list(
                list.iter().copied().map(Item),
                &targets.iter().copied().map(Item).collect::<Vec<_>>(),
            );
        }
        let found = rankings
            .compute_measures()
            .into_iter()
            .find(|found| (found.metric, found.k) == (metric, k))
            .unwrap();
        let rounded = |figure: f64| (figure * 1e4).round() / 1e4;
        (rounded(found.value), found.error.map(rounded))
    }

    #[test]
    fn ranking_metrics_match_a_case_worked_by_hand() {
        // Hits at ranks 1, 3, 31 and 63, and one miss. Their gains are 1, 1/2, 1/5 and 1/6;
        // five hits at the top would gain 1 + 0.63093 + 0.5 + 0.43068 + 0.38685 = 2.94846.
        let user = [((0..100).collect(), vec![0, 2, 30, 62, 500])];
        for (metric, k, expected) in [
            ("recall", 20, 0.4),
            ("recall", 50, 0.6),
            ("recall", 2, 0.5),
            ("recall_all", 2, 0.2),
            ("ndcg", 50, 0.5766),
            ("ndcg", 100, 0.6331),
            ("precision", 20, 0.1),
            // (1/1 + 2/3 + 3/31) / 5
            ("map", 50, 0.3527),
            ("coverage", 20, 0.02),
            // (1 + 2 + 3) / 3 of 10,000
            ("popularity", 3, 0.0002),
        ] {
            assert_eq!(
                find_measure(&user, metric, k),
                (expected, None),
                "{metric}@{k}"
            );
        }
    }

    #[test]
    fn users_weigh_the_same_and_those_without_targets_are_left_out() {
        // Scores of 1 and 0 have a deviation of the root of a half, and so an error of a half.
        let users = [
            (vec![7], vec![7]),
            (vec![1], vec![2, 3, 4]),
            (vec![5], vec![]),
        ];
        assert_eq!(find_measure(&users, "ndcg", 100), (0.5, Some(0.5)));
        assert_eq!(find_measure(&users, "coverage", 100), (0.002, None));
        assert_eq!(
            Evaluation::new(&[1], Vec::new())
                .unwrap()
                .compute_measures(),
            []
        );
    }

    #[test]
    fn a_paired_difference_takes_each_user_against_themselves() {
        let evaluation = |lists: [u32; 3]| {
            let mut evaluation = Evaluation::new(&[1], vec![0.5; 2]).unwrap();
            for listed in lists {
                evaluation.add_list([Item(listed)].into_iter(), &[Item(1)]);
            }
            evaluation
        };
        // The differences are 1, 0 and 0: a mean of a third, and a variance of a third.
        let recall = evaluation([1, 1, 0]).subtract(&evaluation([0, 1, 0]))[0];
        assert!((recall.value - 1.0 / 3.0).abs() < 1e-12);
        assert!((recall.error.unwrap() - 1.0 / 3.0).abs() < 1e-12);
    }

    #[test]
    fn rmse_pools_ratings_and_not_users() {
        let target = Matrix::from_rows(
            3,
            [
                vec![(Item(0), 5.0)],
                vec![(Item(0), 1.0), (Item(1), 2.0), (Item(2), 3.0)],
            ],
        );
        assert_eq!(
            compute_rmse([1.0, 1.0, 2.0, 3.0].into_iter(), &target),
            Some(Score::Ratings { rmse: 2.0 })
        );
    }
}
