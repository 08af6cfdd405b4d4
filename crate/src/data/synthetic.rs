//! Generated data in the shape of the papers' sets. It has no preferences in it, so it measures speed
//! and memory and nothing else.

use rayon::prelude::*;

use super::{Dataset, Events, Feedback, Item, Matrix, Schema};
use crate::io::Ids;
use crate::random::RandomStream;

/// The size of a data set, and how unevenly its items are shared out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// Users.
    pub users: usize,
    /// Items.
    pub items: usize,
    /// Distinct pairs, roughly.
    pub interactions: usize,
    /// The mean number of items that 500 users have between them.
    pub columns: usize,
    /// Whether the pairs carry ratings.
    pub rated: bool,
}

impl Shape {
    /// The shapes that have names. The first three are Moussawi's Tables 1 and 3.
    pub const NAMED: [(&str, Self); 5] = [
        (
            "ml-20m",
            Self {
                users: 136_677,
                items: 20_108,
                interactions: 10_000_000,
                columns: 5_085,
                rated: false,
            },
        ),
        (
            "msd",
            Self {
                users: 571_355,
                items: 41_140,
                interactions: 33_600_000,
                columns: 15_430,
                rated: false,
            },
        ),
        (
            "msd-large",
            Self {
                users: 629_112,
                items: 98_485,
                interactions: 39_700_000,
                columns: 18_740,
                rated: false,
            },
        ),
        (
            "netflix",
            Self {
                users: 480_189,
                items: 17_770,
                interactions: 100_480_507,
                columns: 9_500,
                rated: true,
            },
        ),
        (
            "million",
            Self {
                users: 500_000,
                items: 1_000_000,
                interactions: 25_000_000,
                columns: 20_000,
                rated: false,
            },
        ),
    ];

    /// The probability that a user has each item: a power law, made as steep as gives `columns`.
    fn compute_probabilities(&self) -> Vec<f64> {
        let per_user = self.interactions as f64 / self.users as f64;
        let law = |steepness: f64| {
            let weights: Vec<_> = (0..self.items)
                .map(|rank| (rank as f64 + 100.0).powf(-steepness))
                .collect();
            let scale = per_user / weights.iter().sum::<f64>();
            weights
                .into_iter()
                .map(|weight| (weight * scale).min(0.9))
                .collect::<Vec<_>>()
        };
        let mut flat = 0.0;
        let mut steep = 4.0;
        for _ in 0..20 {
            let middle = (flat + steep) / 2.0;
            let columns: f64 = law(middle)
                .iter()
                .map(|probability| 1.0 - (1.0 - probability).powi(500))
                .sum();
            if columns > self.columns as f64 {
                flat = middle;
            } else {
                steep = middle;
            }
        }
        law(flat)
    }

    /// Generates the data.
    pub fn generate(&self, seed: u64) -> Dataset {
        let probabilities = self.compute_probabilities();
        // Popular items are scattered over the ids, as in real data.
        let mut item_by_rank: Vec<_> = (0..self.items as u32).map(Item).collect();
        crate::random::shuffle(
            &mut item_by_rank,
            &mut RandomStream::Synthetic.create_rng(seed, u64::MAX),
        );
        let row = |user: usize| {
            let mut rng = RandomStream::Synthetic.create_rng(seed, user as u64);
            let mut cells = Vec::new();
            let mut rank = 0;
            // Probabilities only fall, so skip ahead at the current one and thin what is landed on.
            while let Some(&bound) = probabilities.get(rank) {
                rank = rank.saturating_add(((1.0 - rng.f64()).ln() / (-bound).ln_1p()) as usize);
                if probabilities
                    .get(rank)
                    .is_some_and(|probability| rng.f64() * bound < *probability)
                {
                    cells.push((
                        item_by_rank[rank],
                        if self.rated {
                            f32::from(rng.u8(1..=5))
                        } else {
                            1.0
                        },
                    ));
                }
                rank = rank.saturating_add(1);
            }
            cells.sort_unstable_by_key(|cell| cell.0);
            cells
        };
        let mut matrix = Matrix::new(self.items);
        for start in (0..self.users).step_by(4096) {
            let rows: Vec<_> = (start..self.users.min(start + 4096))
                .into_par_iter()
                .map(row)
                .collect();
            rows.into_iter().for_each(|row| matrix.push(row));
        }
        let numbered =
            |count: usize| Ids::from_unsorted((1..=count).map(|id| id.to_string()).collect()).0;
        let feedback = if self.rated {
            Feedback::ratings(1.0, 5.0)
        } else {
            Feedback::PAIRS
        };
        let events = Events::new(matrix, Vec::new(), feedback.values);
        Dataset {
            users: numbered(self.users),
            items: numbered(self.items),
            matrix: events.pairs.clone(),
            catalog: Default::default(),
            schema: Schema {
                feedback,
                ..Schema::default()
            },
            summary: "generated".into(),
            events,
            diagnostics: Vec::new(),
            filtered_items: Vec::new(),
        }
    }
}
