//! The popularity and the mean rating of each item.

use super::{Item, Matrix, Values};

/// An offset is shrunk as if this many more ratings had shown none.
pub(crate) const DAMPING: f32 = 10.0;
/// One like in this many has the full input weight, so that a few huge counts do not dwarf the rest.
const FULL_WEIGHT_QUANTILE: usize = 500;

/// Item statistics of the training data. They are the baselines that a model has to beat, and
/// what residual input is measured from.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemStatistics {
    /// How many training users have each item.
    pub(crate) counts: Vec<u32>,
    /// Each item's mean rating, shrunk towards the mean of all.
    pub(crate) means: Vec<f32>,
    /// The mean of all ratings.
    pub(crate) mean: f32,
    /// The count at which a like has the full input weight, if the values are counts.
    pub(crate) full_count: Option<f32>,
}

impl ItemStatistics {
    /// Measures the training data.
    pub fn from_matrix(train: &Matrix, values: Values) -> Self {
        let counts = train.count_users_by_item();
        let mut sums = vec![0.0; train.width()];
        for (item, &value) in train.items.iter().zip(&train.values) {
            sums[item.index()] += f64::from(value);
        }
        let mean = sums.iter().sum::<f64>() / train.nonzero_count().max(1) as f64;
        let damping = f64::from(DAMPING);
        let shrunk = |(sum, &count): (&f64, &u32)| {
            ((sum + damping * mean) / (f64::from(count) + damping)) as f32
        };
        let full_count = || {
            let mut values = train.values.clone();
            let index = values.len() / FULL_WEIGHT_QUANTILE;
            *values
                .select_nth_unstable_by(index, |a, b| b.total_cmp(a))
                .1
        };
        Self {
            means: sums.iter().zip(&counts).map(shrunk).collect(),
            counts,
            mean: mean as f32,
            full_count: (values == Values::Counts && train.nonzero_count() > 0)
                .then(full_count)
                .filter(|&count| count > 0.0),
        }
    }

    /// How many training users have each item.
    pub fn user_counts(&self) -> &[u32] {
        &self.counts
    }

    /// How many training users have an item.
    #[inline]
    pub fn count(&self, item: Item) -> u32 {
        self.counts.get(item.index()).copied().unwrap_or(0)
    }

    /// The items that training users had, from the most popular down.
    pub fn rank_by_popularity(&self) -> Vec<Item> {
        let mut items: Vec<_> = Item::all(self.counts.len())
            .filter(|&item| self.count(item) > 0)
            .collect();
        items.sort_by_key(|&item| std::cmp::Reverse(self.count(item)));
        items
    }

    /// An item's shrunken mean rating.
    #[inline]
    pub fn item_mean(&self, item: Item) -> f32 {
        self.means.get(item.index()).copied().unwrap_or(self.mean)
    }

    /// How far above the items' means someone with these ratings tends to be.
    pub fn compute_user_offset(&self, ratings: impl Iterator<Item = (Item, f32)>) -> f32 {
        let mut sum = 0.0;
        let mut count = DAMPING;
        for (item, rating) in ratings.filter(|(_, rating)| !rating.is_nan()) {
            sum = sum + rating - self.item_mean(item);
            count += 1.0;
        }
        sum / count
    }

    /// The input weight of a like with this count, from 0 to 1. It grows ever more slowly with the count.
    #[inline]
    pub(crate) fn compute_input_weight(&self, count: f32) -> f32 {
        match self.full_count {
            Some(full) if count < full => (count.max(0.0).ln_1p() / full.ln_1p()).sqrt(),
            _ => 1.0,
        }
    }
}
