//! The map of films: t-SNE on the model's nearest neighbours. Each update starts from the last
//! one's places, so the map forms as the model does.

use cinecoder::recommend::Event;
use cinecoder::{Item, Result};
use cinecoder_protocol::{Map, Profile};

use crate::presenter::RecommendationPresenter;

const FILMS: usize = 400;
const NEIGHBOURS: usize = 6;
/// Turning by this many radians from one point to the next fills a disc evenly.
const GOLDEN_ANGLE: f32 = 2.399_963;
/// t-SNE's exaggeration of the pull between neighbours. Pulling harder at first lets groups find
/// each other before they spread out.
const EARLY_EXAGGERATION: f32 = 3.0;
const LATE_EXAGGERATION: f32 = 1.5;
const MOMENTUM: f32 = 0.8;
const LEARNING_RATE: f32 = 0.5;

/// Two films on the map.
struct Pair {
    a: usize,
    b: usize,
    /// From `b` to `a`.
    gap: [f32; 2],
    /// Student's t kernel: 1 / (1 + distance²).
    closeness: f32,
}

impl Pair {
    fn new(places: &[[f32; 2]], a: usize, b: usize) -> Self {
        let dx = places[a][0] - places[b][0];
        let dy = places[a][1] - places[b][1];
        Self {
            a,
            b,
            gap: [dx, dy],
            closeness: 1.0 / (1.0 + dx * dx + dy * dy),
        }
    }

    /// Adds equal and opposite forces along the gap.
    fn add_force(&self, forces: &mut [[f32; 2]], strength: f32) {
        for (axis, gap) in self.gap.into_iter().enumerate() {
            forces[self.a][axis] += gap * strength;
            forces[self.b][axis] -= gap * strength;
        }
    }
}

/// The films most like `film`, nearest first, from its row of similarities.
fn nearest(film: usize, similarities: &[f32]) -> Vec<usize> {
    let nearest_first = |a: &usize, b: &usize| similarities[*b].total_cmp(&similarities[*a]);
    let mut others: Vec<_> = (0..similarities.len())
        .filter(|&other| other != film)
        .collect();
    if others.len() > NEIGHBOURS {
        others.select_nth_unstable_by(NEIGHBOURS, nearest_first);
        others.truncate(NEIGHBOURS);
    }
    others.sort_by(nearest_first);
    others
}

#[derive(Default)]
pub struct Layout {
    items: Vec<Item>,
    places: Vec<[f32; 2]>,
    velocities: Vec<[f32; 2]>,
}

impl Layout {
    /// The best-known films, spread evenly over a disc.
    fn start(&mut self, counts: &[u32]) {
        self.items = (0..counts.len() as u32)
            .map(Item)
            .filter(|item| counts[item.index()] > 0)
            .collect();
        self.items
            .sort_by_key(|item| std::cmp::Reverse(counts[item.index()]));
        self.items.truncate(FILMS);
        let on_spiral = |at: usize| {
            let radius = 0.05 * (at as f32).sqrt();
            let angle = at as f32 * GOLDEN_ANGLE;
            [radius * angle.cos(), radius * angle.sin()]
        };
        self.places = (0..self.items.len()).map(on_spiral).collect();
        self.velocities = vec![[0.0; 2]; self.items.len()];
    }

    pub fn holds(&self, item: Item) -> bool {
        self.items.contains(&item)
    }

    /// Moves the films for some `rounds`, and says where they are.
    pub fn update(
        &mut self,
        presenter: &RecommendationPresenter,
        profile: &Profile,
        rounds: usize,
    ) -> Result<Map> {
        if self.items.is_empty() {
            self.start(presenter.model().item_statistics().user_counts());
        }
        let similarities = presenter.recommender.compute_cosines(&self.items)?;
        let neighbours: Vec<_> = similarities
            .chunks(self.items.len())
            .enumerate()
            .map(|(film, row)| nearest(film, row))
            .collect();
        for round in 0..rounds {
            let is_early = 2 * round < rounds;
            let exaggeration = if is_early {
                EARLY_EXAGGERATION
            } else {
                LATE_EXAGGERATION
            };
            self.descend(&neighbours, exaggeration);
        }

        let places = self.scaled();
        let user = presenter.resolve_user(&profile.ratings);
        let model = presenter.model();
        let is_like = |event: &&Event| {
            event
                .value
                .is_none_or(|value| model.feedback().is_like(value))
        };
        let likes = user.history.iter().filter(is_like);
        let liked_items: Vec<_> = likes
            .filter_map(|event| model.find_item(&event.item))
            .collect();
        let liked = (0..self.items.len())
            .filter(|&index| liked_items.contains(&self.items[index]))
            .collect();
        let visitor = if presenter.has_preferences(&user)? {
            Some(self.visitor(presenter, &user.history, &places)?)
        } else {
            None
        };
        let films = self
            .items
            .iter()
            .map(|&item| presenter.get_metadata(item).clone())
            .collect();
        Ok(Map {
            films,
            places,
            neighbours,
            liked,
            visitor,
        })
    }

    /// One step of gradient descent: neighbours attract, and all pairs repel.
    fn descend(&mut self, neighbours: &[Vec<usize>], exaggeration: f32) {
        let count = self.places.len();
        let mut pushes = vec![[0.0; 2]; count];
        let mut pulls = vec![[0.0; 2]; count];
        // Not quite zero, since it divides, and a map of one film has no pairs.
        let mut total_closeness = 1e-9;
        for (a, neighbours) in neighbours.iter().enumerate() {
            for b in 0..a {
                let pair = Pair::new(&self.places, a, b);
                pair.add_force(&mut pushes, pair.closeness * pair.closeness);
                total_closeness += 2.0 * pair.closeness;
            }
            for &b in neighbours {
                let pair = Pair::new(&self.places, a, b);
                let strength = pair.closeness * exaggeration / (2 * NEIGHBOURS) as f32;
                pair.add_force(&mut pulls, strength);
            }
        }
        for film in 0..count {
            for axis in 0..2 {
                let push = pushes[film][axis] * count as f32 / total_closeness;
                let force = push - pulls[film][axis];
                let velocity = MOMENTUM * self.velocities[film][axis] + LEARNING_RATE * force;
                self.velocities[film][axis] = velocity;
                self.places[film][axis] += velocity;
            }
        }
    }

    /// The places, stretched to run from 0 to 1 along each axis.
    fn scaled(&self) -> Vec<[f32; 2]> {
        let mut scaled = self.places.clone();
        for axis in [0, 1] {
            let coordinates = self.places.iter().map(|place| place[axis]);
            let low = coordinates.clone().fold(f32::MAX, f32::min);
            let high = coordinates.fold(f32::MIN, f32::max);
            let span = (high - low).max(1e-6);
            for place in &mut scaled {
                place[axis] = (place[axis] - low) / span;
            }
        }
        scaled
    }

    /// The visitor's place: amid the films whose scores their ratings raise most.
    fn visitor(
        &self,
        presenter: &RecommendationPresenter,
        history: &[Event],
        places: &[[f32; 2]],
    ) -> Result<[f32; 2]> {
        let own = presenter.recommender.score_catalog(history)?;
        let anyone = presenter.recommender.score_catalog(&[])?;
        let gain = |film: usize| {
            let item = self.items[film].index();
            own[item] - anyone[item]
        };
        let mut raised: Vec<usize> = (0..self.items.len()).collect();
        raised.sort_by(|&a, &b| gain(b).total_cmp(&gain(a)));
        raised.truncate(NEIGHBOURS);
        let mean = |axis: usize| {
            let sum: f32 = raised.iter().map(|&film| places[film][axis]).sum();
            sum / raised.len() as f32
        };
        Ok([mean(0), mean(1)])
    }
}
