//! Fitting the terms' weights: softmax regression, by Newton's method.
//!
//! A user's targets are taken as draws from a softmax over the catalogue. That alone would spend
//! its effort on targets that no list could reach, so later rounds weigh each target by how near
//! the top it already is, as NDCG does.

use rayon::prelude::*;

use super::sample::UserSample;
use crate::model::trend::{Term, Terms};

const TERM_COUNT: usize = Terms::COUNT;
const ROUNDS: usize = 4;
const MAX_NEWTON_STEPS: usize = 12;
/// The L2 penalty towards the starting weights. It also keeps the weight of an unused term at zero.
const RIDGE: f64 = 0.3;

/// The loss, and its first and second derivatives with respect to the weights.
#[derive(Clone, Default)]
struct Derivatives {
    loss: f64,
    gradient: [f64; TERM_COUNT],
    hessian: [[f64; TERM_COUNT]; TERM_COUNT],
}

/// The log of each candidate's probability under the softmax.
fn compute_log_probabilities(sample: &UserSample, weights: &Terms) -> Vec<f32> {
    let mut logits: Vec<_> = sample
        .iter()
        .map(|it| weights.dot(&it.terms) + it.log_weight)
        .collect();
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let normaliser = largest
        + logits
            .iter()
            .map(|logit| (logit - largest).exp())
            .sum::<f32>()
            .ln();
    logits.iter_mut().for_each(|logit| *logit -= normaliser);
    logits
}

/// How much each candidate counts as a target. Every user counts about the same, as in NDCG@100.
fn compute_importance(sample: &UserSample, weights: Option<&Terms>) -> Vec<f32> {
    let targets = sample.iter().filter(|it| it.is_target).count();
    let ideal_gain: f32 = (0..targets.min(100))
        .map(|index| (index as f32 + 2.0).log2().recip())
        .sum();
    let mut importance: Vec<_> = sample
        .iter()
        .map(|it| f32::from(it.is_target) / ideal_gain)
        .collect();
    let Some(weights) = weights else {
        return importance;
    };
    for (importance, log_probability) in importance
        .iter_mut()
        .zip(compute_log_probabilities(sample, weights))
    {
        let expected_rank = (-log_probability).min(60.0).exp();
        *importance /= expected_rank.ln_1p().powi(2);
    }
    importance
}

fn differentiate_user(sample: &UserSample, importance: &[f32], weights: &Terms) -> Derivatives {
    let mut found = Derivatives::default();
    let log_probabilities = compute_log_probabilities(sample, weights);
    let draws: f32 = importance.iter().sum();
    let mut mean = [0.0f32; TERM_COUNT];
    for (candidate, log_probability) in sample.iter().zip(&log_probabilities) {
        let probability = log_probability.exp();
        for (mean, term) in mean.iter_mut().zip(&candidate.terms.0) {
            *mean += probability * term;
        }
    }
    // The gradient is the expected terms less the targets' terms. The Hessian is their covariance.
    let mut covariance = [[0.0f32; TERM_COUNT]; TERM_COUNT];
    for ((candidate, &log_probability), &importance) in
        sample.iter().zip(&log_probabilities).zip(importance)
    {
        let apart: [f32; TERM_COUNT] =
            std::array::from_fn(|term| candidate.terms.0[term] - mean[term]);
        let probability = log_probability.exp();
        for (row, &first) in covariance.iter_mut().zip(&apart) {
            for (entry, second) in row.iter_mut().zip(&apart) {
                *entry += probability * first * second;
            }
        }
        if importance > 0.0 {
            found.loss -= f64::from(importance * log_probability);
            for (gradient, apart) in found.gradient.iter_mut().zip(apart) {
                *gradient -= f64::from(importance * apart);
            }
        }
    }
    found.hessian = covariance.map(|row| row.map(|entry| f64::from(draws * entry)));
    found
}

fn differentiate_all(
    samples: &[UserSample],
    importance: &[Vec<f32>],
    weights: &Terms,
    start: &Terms,
) -> Derivatives {
    let users = samples.par_iter().zip(importance);
    // Summed in the users' order, so that the number of threads changes nothing.
    let parts: Vec<_> = users
        .map(|(sample, importance)| differentiate_user(sample, importance, weights))
        .collect();
    let mut all = Derivatives::default();
    for part in &parts {
        all.loss += part.loss;
        for term in 0..TERM_COUNT {
            all.gradient[term] += part.gradient[term];
            for other in 0..TERM_COUNT {
                all.hessian[term][other] += part.hessian[term][other];
            }
        }
    }
    for term in 0..TERM_COUNT {
        let moved = f64::from(weights.0[term] - start.0[term]);
        all.loss += RIDGE / 2.0 * moved * moved;
        all.gradient[term] += RIDGE * moved;
        all.hessian[term][term] += RIDGE;
    }
    all
}

/// The Hessian's inverse times the gradient. The Hessian is positive definite, so Gauss-Jordan
/// elimination needs no pivoting.
fn solve_newton_step(
    Derivatives {
        mut gradient,
        mut hessian,
        ..
    }: Derivatives,
) -> [f64; TERM_COUNT] {
    for pivot in 0..TERM_COUNT {
        let pivot_row = hessian[pivot];
        for row in (0..TERM_COUNT).filter(|&row| row != pivot) {
            let factor = hessian[row][pivot] / pivot_row[pivot];
            for (entry, above) in hessian[row].iter_mut().zip(pivot_row) {
                *entry -= factor * above;
            }
            gradient[row] -= factor * gradient[pivot];
        }
    }
    std::array::from_fn(|term| gradient[term] / hessian[term][term])
}

fn minimize(
    samples: &[UserSample],
    importance: &[Vec<f32>],
    mut weights: Terms,
    start: &Terms,
) -> Terms {
    let negligible = 1e-4 * samples.len() as f64;
    let mut here = differentiate_all(samples, importance, &weights, start);
    for _ in 0..MAX_NEWTON_STEPS {
        let step = solve_newton_step(here.clone());
        let expected_gain: f64 = step
            .iter()
            .zip(here.gradient)
            .map(|(step, slope)| step * slope)
            .sum();
        if expected_gain < negligible {
            break;
        }
        // A step that overshoots is halved until it does not.
        let try_step = |halvings: i32| {
            let moved = |term: usize| weights.0[term] - (step[term] * 0.5f64.powi(halvings)) as f32;
            let tried = Terms(std::array::from_fn(moved));
            let there = differentiate_all(samples, importance, &tried, start);
            (there.loss <= here.loss).then_some((tried, there))
        };
        let Some(better) = (0..10).find_map(try_step) else {
            break;
        };
        (weights, here) = better;
    }
    weights
}

/// The weights that best put the samples' targets first, unless they are not finite.
pub(super) fn fit_weights(samples: &[UserSample]) -> Option<Terms> {
    let mut start = Terms::default();
    start[Term::Whole] = 0.6;
    start[Term::Bias] = 0.6;
    let mut weights = start;
    for round in 0..ROUNDS {
        let so_far = (round > 0).then_some(&weights);
        let mut importance: Vec<_> = samples
            .par_iter()
            .map(|sample| compute_importance(sample, so_far))
            .collect();
        let total: f64 = importance
            .iter()
            .flatten()
            .map(|&amount| f64::from(amount))
            .sum();
        for amount in importance.iter_mut().flatten() {
            *amount *= (samples.len() as f64 / total) as f32;
        }
        weights = minimize(samples, &importance, weights, &start);
    }
    weights
        .0
        .iter()
        .all(|weight| weight.is_finite())
        .then_some(weights)
}
