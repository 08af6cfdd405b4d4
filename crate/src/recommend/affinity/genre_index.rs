//! Each item's genres and year, and how common those are in the training data.

use crate::Model;

/// Items this many years apart have no proximity.
const PROXIMITY_YEARS: usize = 10;

/// The catalog as indices. Genres are in alphabetical order, and years are counted from the earliest.
#[derive(Debug)]
pub(in crate::recommend) struct GenreIndex {
    /// Each item's genres.
    pub(super) genres: Vec<Vec<usize>>,
    /// For each genre, the negative log of its fraction of the training data.
    pub(super) genre_rarities: Vec<f32>,
    /// Each item's year.
    pub(super) years: Vec<Option<usize>>,
    /// For each year, the proximity of a random like from the training data.
    pub(super) mean_year_proximity: Vec<f32>,
}

impl GenreIndex {
    pub(super) fn from_model(model: &Model) -> Self {
        let names = model.catalog().list_genres();
        let rows: Vec<_> = model.items().map(|item| model.get_metadata(item)).collect();
        let genres: Vec<_> = rows
            .iter()
            .map(|row| encode_genres(row.map_or(&[], |it| &it.genres), &names))
            .collect();
        let calendar_years = rows.iter().map(|row| row.and_then(|it| it.year));
        let earliest = calendar_years.clone().flatten().min().unwrap_or(0);
        let years: Vec<_> = calendar_years
            .map(|year| Some(usize::from(year? - earliest)))
            .collect();
        let counts = model.item_statistics().user_counts();
        Self {
            genre_rarities: compute_rarities(&genres, counts, names.len()),
            mean_year_proximity: compute_mean_proximity(&years, counts),
            genres,
            years,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.genre_rarities.is_empty() && self.mean_year_proximity.is_empty()
    }
}

/// The distinct indices of `genres` among the sorted `names`.
fn encode_genres(genres: &[String], names: &[&str]) -> Vec<usize> {
    let mut indices = Vec::new();
    for genre in genres {
        if let Ok(index) = names.binary_search(&genre.as_str())
            && !indices.contains(&index)
        {
            indices.push(index);
        }
    }
    indices
}

fn compute_rarities(genres: &[Vec<usize>], counts: &[u32], genre_count: usize) -> Vec<f32> {
    let mut sizes = vec![1.0_f64; genre_count];
    let mut total = 1.0_f64;
    for (genres, &count) in genres.iter().zip(counts) {
        total += f64::from(count);
        for &genre in genres {
            sizes[genre] += f64::from(count);
        }
    }
    sizes
        .iter()
        .map(|size| (total / size).ln() as f32)
        .collect()
}

fn compute_mean_proximity(years: &[Option<usize>], counts: &[u32]) -> Vec<f32> {
    let year_count = years.iter().flatten().max().map_or(0, |latest| latest + 1);
    // Each item gets one more like, so that no item's year has probability zero.
    let dated = years
        .iter()
        .zip(counts)
        .filter_map(|(&year, &count)| Some((year?, count as f32 + 1.0)));
    let total: f32 = dated.clone().map(|(_, likes)| likes).sum();
    compute_year_proximity(year_count, dated.map(|(year, likes)| (year, likes / total)))
}

/// For each year, the sum of the weights of `likes` under a triangular kernel of [`PROXIMITY_YEARS`].
pub(super) fn compute_year_proximity(
    year_count: usize,
    likes: impl Iterator<Item = (usize, f32)>,
) -> Vec<f32> {
    let mut sums = vec![0.0; year_count];
    for (year, weight) in likes {
        let first = year.saturating_sub(PROXIMITY_YEARS);
        let end = year_count.min(year + PROXIMITY_YEARS);
        for (sum, other) in sums[first..end].iter_mut().zip(first..) {
            *sum += weight * (1.0 - year.abs_diff(other) as f32 / PROXIMITY_YEARS as f32);
        }
    }
    sums
}
