//! From histories to the latent vectors that their scores come from.

use burn::tensor::Tensor;

use super::inputs::{HistoryInputs, TIME_COLUMNS, WeightedItems};
use super::scorer::Scorer;
use crate::backend::{read_tensor, reference, upload_matrix};
use crate::batch::SparseRows;
use crate::config::Loss;
use crate::data::{EmbeddingRow, History, Item};
use crate::model::trend::{self, Like, Term, Terms};
use crate::{Model, Result};

/// The most that is subtracted of the scores that the dislikes alone would give. On held-out users,
/// twice this finds clearly fewer likes and lists only a few dislikes less.
const DISLIKE_WEIGHT: f32 = 0.25;

/// `rows`, each multiplied by its user's factor.
fn scale_rows(rows: Tensor<2>, factors: impl Iterator<Item = f32>) -> Tensor<2> {
    let factors = upload_matrix(factors.collect(), [rows.dims()[0], 1], &rows.device());
    rows * factors
}

impl Scorer<'_> {
    pub(super) fn get_term_weights(self, history: History) -> Terms {
        let trend = self.model.trend.as_ref();
        trend.map_or_else(Terms::create_untimed, |trend| trend.get_weights(history))
    }

    pub(crate) fn create_inputs(self, histories: &[History]) -> HistoryInputs {
        let model = self.model;
        let keeps_seen = model.config.recipe.keeps_seen();
        let clock = model
            .trend
            .as_ref()
            .map(|trend| trend.clock)
            .filter(|_| keeps_seen);
        let is_like = |item, value| model.feedback().is_like(value) && model.is_known(item);
        let likes: Vec<_> = histories
            .iter()
            .map(|&history| trend::collect_likes(history, clock, is_like))
            .collect();
        let encoding = model.get_input_encoding();
        let counts_repeats = keeps_seen && model.item_statistics().full_count.is_none();
        let weight_like = |like: &Like| {
            let weight = encoding.map_or(1.0, |it| it.compute_input_weight(like.value));
            let repeat_factor = if counts_repeats {
                like.count.sqrt()
            } else {
                1.0
            };
            (like.item, weight * repeat_factor)
        };
        let whole = likes
            .iter()
            .map(|likes| likes.iter().map(weight_like).collect())
            .collect();
        HistoryInputs { likes, whole }
    }

    /// The network's latent vector for each input, and each user's rating offset.
    pub(crate) fn run_encoder(self, inputs: &[WeightedItems]) -> Option<(Tensor<2>, Vec<f32>)> {
        let (network, encoding) = self
            .model
            .network
            .as_ref()
            .zip(self.model.get_input_encoding())?;
        let mut rows = SparseRows::default();
        let user_offsets = inputs
            .iter()
            .map(|input| encoding.encode_history(input, &mut rows))
            .collect();
        Some((network.compute_latent(&rows), user_offsets))
    }

    /// [`Scorer::run_encoder`] on the ratings of each history.
    fn encode_ratings(self, histories: &[History]) -> (Tensor<2>, Vec<f32>) {
        let feedback = self.model.feedback();
        let collect_ratings = |history: &History| {
            let ratings = history
                .pairs
                .iter()
                .filter(|&(item, rating)| self.model.is_known(item) && !rating.is_nan());
            ratings
                .map(|(item, rating)| (item, rating.clamp(feedback.origin(), feedback.highest)))
                .collect()
        };
        let inputs: Vec<_> = histories.iter().map(collect_ratings).collect();
        self.run_encoder(&inputs)
            .expect("a ratings model has a network")
    }

    /// Each user's latent vector, `[users, width]`: the network's part, then the weights of the
    /// columns for time, then the scores of the EASE matrix.
    pub(super) fn compute_latent(self, histories: &[History], inputs: &HistoryInputs) -> Tensor<2> {
        let model = self.model;
        if model.predicts_ratings() {
            return self.encode_ratings(histories).0;
        }
        let weights: Vec<_> = histories
            .iter()
            .map(|&it| self.get_term_weights(it))
            .collect();
        let is_timed = model.uses_time() && histories.iter().any(|history| history.has_times());
        let recent = is_timed.then(|| inputs.to_recent());
        let dislikes = Dislikes::from_histories(model, histories);
        // Scores are linear in the latent vector, so the parts of a history can be combined there.
        let combine = |encode: &dyn Fn(&[WeightedItems]) -> Tensor<2>,
                       whole: &[WeightedItems],
                       terms: [Term; 2]| {
            let mut latent = encode(whole);
            if let Some(dislikes) = &dislikes {
                let direction = encode(&dislikes.items) - encode(&[Vec::new()]);
                latent = latent - scale_rows(direction, dislikes.weights.iter().copied());
            }
            let Some(recent) = &recent else {
                return latent;
            };
            let [whole_weights, recent_weights] =
                terms.map(|term| weights.iter().map(move |it| it[term]));
            scale_rows(latent, whole_weights) + scale_rows(encode(recent), recent_weights)
        };

        let mut parts = Vec::new();
        if model.network.is_some() {
            let encode =
                |inputs: &[WeightedItems]| self.run_encoder(inputs).expect("there is a network").0;
            parts.push(combine(&encode, &inputs.whole, [Term::Whole, Term::Latest]));
        }
        if model.uses_time() {
            let values = weights
                .iter()
                .zip(&inputs.likes)
                .flat_map(|(it, likes)| compute_time_weights(it, likes));
            parts.push(upload_matrix(
                values.collect(),
                [histories.len(), TIME_COLUMNS],
                &parts[0].device(),
            ));
        }
        if let Some(ease) = &model.ease {
            let encode = |inputs: &[WeightedItems]| ease.compute_scores(inputs);
            let scores = combine(
                &encode,
                &inputs.to_unweighted(),
                [Term::EaseWhole, Term::EaseLatest],
            );
            let device = parts.first().unwrap_or(&scores).device();
            parts.push(scores.to_device(&device));
        }
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            Tensor::cat(parts, 1)
        }
    }

    /// A rating for each of each history's `items`. For an unknown item it is the user's mean.
    pub(crate) async fn predict_ratings(
        self,
        histories: &[History<'_>],
        items: &[Vec<Option<Item>>],
    ) -> Result<Vec<f32>> {
        let model = self.model;
        model.require_ratings()?;
        let loss = model.config.recipe.autoencoder().map(|it| it.loss);
        let (Some(network), Some(encoding), Some(Loss::Masked(activation))) =
            (&model.network, model.get_input_encoding(), loss)
        else {
            unreachable!("a ratings model has a network and the masked loss");
        };
        let keep_known = |item: &Option<Item>| item.filter(|&item| model.is_known(item));
        let mut entries = SparseRows::<EmbeddingRow>::default();
        for items in items {
            entries.push(
                items
                    .iter()
                    .filter_map(keep_known)
                    .map(|item| (item.to_row(), 0.0)),
            );
        }
        let mut outputs = Vec::new();
        let mut user_offsets = Vec::new();
        if entries.nonzero_count() > 0 {
            let latent;
            (latent, user_offsets) = self.encode_ratings(histories);
            let logits = network.backend.compute_logits(
                &latent,
                network.decoder_embeddings(),
                network.item_bias(),
                &entries,
            );
            outputs = read_tensor(reference::activation(logits, activation).output).await?;
        }
        let feedback = model.feedback();
        let statistics = model.item_statistics();
        let mut outputs = outputs.into_iter();
        let mut ratings = Vec::new();
        for (user, (history, items)) in histories.iter().zip(items).enumerate() {
            let user_mean = std::cell::LazyCell::new(|| {
                statistics.mean + statistics.compute_user_offset(history.pairs.iter())
            });
            for item in items {
                let rating = match keep_known(item).and_then(|item| Some((item, outputs.next()?))) {
                    Some((item, output)) => {
                        output + encoding.item_offset(item) + user_offsets[user]
                    }
                    None => *user_mean,
                };
                ratings.push(rating.clamp(feedback.lowest, feedback.highest));
            }
        }
        Ok(ratings)
    }
}

/// One user's weights for the columns for time.
fn compute_time_weights(weights: &Terms, likes: &[Like]) -> [f32; TIME_COLUMNS] {
    let length = trend::compute_length_term(likes);
    [
        // The offsets already hold the bias once.
        weights[Term::Bias] - 1.0,
        weights[Term::Trending],
        weights[Term::Size] + length * weights[Term::SizeByLength],
        weights[Term::Fresh] + length * weights[Term::FreshByLength],
    ]
}

/// A ranking model is trained on likes and has no input for a dislike. So the dislikes are encoded
/// as likes, and a fraction of that latent vector is subtracted.
struct Dislikes {
    items: Vec<WeightedItems>,
    weights: Vec<f32>,
}

impl Dislikes {
    /// `None` if no history has a dislike.
    fn from_histories(model: &Model, histories: &[History]) -> Option<Self> {
        let feedback = model.feedback();
        let compute_weight = |history: &History| {
            let values = history.pairs.values().iter();
            let like_count = values.clone().filter(|&&it| feedback.is_like(it)).count() as f32;
            let dislike_count = values.filter(|&&it| feedback.is_dislike(it)).count() as f32;
            DISLIKE_WEIGHT * (dislike_count / (like_count + dislike_count).max(1.0)).sqrt()
        };
        let weights: Vec<_> = histories.iter().map(compute_weight).collect();
        let collect_dislikes = |history: &History| {
            let dislikes = history
                .pairs
                .iter()
                .filter(|&(item, value)| feedback.is_dislike(value) && model.is_known(item));
            dislikes.map(|(item, _)| (item, 1.0)).collect()
        };
        weights.iter().any(|&weight| weight != 0.0).then(|| Self {
            items: histories.iter().map(collect_dislikes).collect(),
            weights,
        })
    }
}
