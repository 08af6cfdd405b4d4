//! The ranking losses of one sampled item: replaces its logits with the loss's gradient, in place.
//!
//! Nearly every entry is a negative, so one vectorised pass treats all entries as negatives, and
//! the few positives are corrected afterwards.

use super::math::{LANES, exp_negative, has_fused_multiply_add, ln_1p, sum_lanes};
use crate::backend::{FusedLoss, Objective};
use crate::data::BatchRow;

/// A loss and its per-user state, padded to a multiple of `LANES` users.
pub(super) struct BatchLoss {
    pub(super) kind: FusedLoss,
    /// The extra weight of likes under the squared loss.
    confidence: f32,
    /// The factor that turns the sum over users into a mean.
    scale: f32,
    /// Each user's multiplier for the gradient of a negative. It is zero in the padding.
    weights: Vec<f32>,
    /// The log of the softmax's normaliser, or zero for the other losses.
    pub(super) log_normalisers: Vec<f32>,
    has_fma: bool,
}

impl BatchLoss {
    pub(super) fn new(
        kind: FusedLoss,
        confidence: f32,
        objective: &Objective,
        padded_users: usize,
    ) -> Self {
        let likes = &objective.target.by_user;
        let scale = objective.compute_scale();
        let target_sum = |user| match kind {
            FusedLoss::Multinomial => likes.get_row(user).1.iter().sum(),
            FusedLoss::Logistic | FusedLoss::Squared => 1.0,
        };
        let mut weights: Vec<_> = (0..likes.count())
            .map(|user| target_sum(user) * scale)
            .collect();
        weights.resize(padded_users, 0.0);
        Self {
            kind,
            confidence,
            scale,
            weights,
            log_normalisers: vec![0.0; padded_users],
            has_fma: has_fused_multiply_add(),
        }
    }

    /// Replaces a sampled item's `logits`, which do not yet include `bias`, with the gradient of
    /// the loss. Returns the item's loss and the gradient of its bias.
    #[inline(always)]
    pub(super) fn compute_gradient(
        &self,
        logits: &mut [f32],
        bias: f32,
        (users, targets): (&[BatchRow], &[f32]),
        positive_logits: &mut Vec<f32>,
    ) -> (f32, f32) {
        positive_logits.clear();
        positive_logits.extend(users.iter().map(|user| logits[user.index()] + bias));
        let (mut loss, mut d_bias) = match self.kind {
            FusedLoss::Logistic if self.has_fma => {
                self.compute_negative_losses(logits, bias, compute_logistic_loss::<true>)
            }
            FusedLoss::Logistic => {
                self.compute_negative_losses(logits, bias, compute_logistic_loss::<false>)
            }
            FusedLoss::Multinomial => {
                self.compute_negative_losses(logits, bias, compute_multinomial_loss)
            }
            FusedLoss::Squared => self.compute_negative_losses(logits, bias, compute_squared_loss),
        };
        for ((user, &z), &y) in users.iter().zip(positive_logits.iter()).zip(targets) {
            let (loss_correction, gradient_correction) = if self.kind == FusedLoss::Squared {
                let weight = 1.0 + self.confidence * y;
                (
                    weight * (z - y).powi(2) - z * z,
                    2.0 * (weight * (z - y) - z),
                )
            } else {
                (y * (self.log_normalisers[user.index()] - z), -y)
            };
            loss += loss_correction * self.scale;
            d_bias += gradient_correction * self.scale;
            logits[user.index()] += gradient_correction * self.scale;
        }
        (loss, d_bias)
    }

    #[inline(always)]
    fn compute_negative_losses(
        &self,
        logits: &mut [f32],
        bias: f32,
        loss_function: impl Fn(f32) -> (f32, f32),
    ) -> (f32, f32) {
        let mut losses = [0.0; LANES];
        let mut gradients = [0.0; LANES];
        let users = self
            .weights
            .as_chunks::<LANES>()
            .0
            .iter()
            .zip(self.log_normalisers.as_chunks::<LANES>().0);
        for (logits, (&weights, &log_normalisers)) in
            logits.as_chunks_mut::<LANES>().0.iter_mut().zip(users)
        {
            let mut values = *logits;
            for lane in 0..LANES {
                let (loss, gradient) = loss_function(values[lane] + bias - log_normalisers[lane]);
                values[lane] = gradient * weights[lane];
                losses[lane] += loss * weights[lane];
                gradients[lane] += values[lane];
            }
            *logits = values;
        }
        (
            sum_lanes(std::hint::black_box(losses)),
            sum_lanes(std::hint::black_box(gradients)),
        )
    }
}

/// A negative's loss and gradient: `softplus(z)` and `sigmoid(z)`.
#[inline(always)]
fn compute_logistic_loss<const FMA: bool>(z: f32) -> (f32, f32) {
    let exp_neg_abs = exp_negative::<FMA>(-z.abs());
    let positive_part = if z > 0.0 { z } else { 0.0 };
    let numerator = if z > 0.0 { 1.0 } else { exp_neg_abs };
    (
        positive_part + ln_1p::<FMA>(exp_neg_abs),
        numerator / (1.0 + exp_neg_abs),
    )
}

/// The log normaliser is already subtracted from `z`.
#[inline(always)]
fn compute_multinomial_loss(z: f32) -> (f32, f32) {
    (0.0, exp_negative::<false>(if z > 0.0 { 0.0 } else { z }))
}

#[inline(always)]
fn compute_squared_loss(z: f32) -> (f32, f32) {
    (z * z, 2.0 * z)
}

/// For each user, a running `log(sum(exp(z)))` that cannot overflow.
pub(super) struct LogSumExp {
    max_logits: Vec<f32>,
    /// The sums of `exp(z - max_logit)`.
    sums: Vec<f32>,
}

impl LogSumExp {
    pub(super) fn new(users: usize) -> Self {
        Self {
            max_logits: vec![f32::MIN; users],
            sums: vec![0.0; users],
        }
    }

    #[inline(always)]
    pub(super) fn add_logits(&mut self, logits: &[f32], bias: f32) {
        for ((max_logit, sum), logit) in self.max_logits.iter_mut().zip(&mut self.sums).zip(logits)
        {
            let z = logit + bias;
            let ratio = exp_negative::<false>(-(z - *max_logit).abs());
            (*max_logit, *sum) = if z > *max_logit {
                (z, *sum * ratio + 1.0)
            } else {
                (*max_logit, *sum + ratio)
            };
        }
    }

    pub(super) fn finish(&self) -> Vec<f32> {
        self.max_logits
            .iter()
            .zip(&self.sums)
            .map(|(max_logit, sum)| max_logit + sum.ln())
            .collect()
    }
}
