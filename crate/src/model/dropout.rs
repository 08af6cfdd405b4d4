//! Dropout of hidden units, and its random keys.

use crate::random::{RandomKey, RandomStream};

/// The seed and step number from which a training step's dropout is derived.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepKey {
    pub(crate) seed: u64,
    /// The optimiser's step, from 1.
    pub(crate) number: usize,
}

impl StepKey {
    pub(crate) fn draw(self) -> RandomKey {
        RandomStream::Dropout.create_key(self.seed, self.number as u64)
    }
}

/// Inverted dropout: the mask is 0 for a dropped unit, and `1 / keep_probability` for the others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dropout {
    pub(super) keep_probability: f32,
    /// The index that distinguishes this layer's random keys from those of other layers.
    pub(super) stream: usize,
}

impl Dropout {
    pub(super) const NONE: Self = Self {
        keep_probability: 1.0,
        stream: 0,
    };

    pub(super) fn create_mask(
        self,
        step: StepKey,
        [user_count, width]: [usize; 2],
    ) -> Option<Vec<f32>> {
        if self.keep_probability >= 1.0 {
            return None;
        }
        let layer_key = step.draw().derive_key(self.stream);
        let drop_threshold = RandomKey::compute_threshold(1.0 - self.keep_probability);
        let scale = self.keep_probability.recip();
        let mut mask = Vec::with_capacity(user_count * width);
        for batch_row in 0..user_count {
            let row_key = layer_key.derive_key(batch_row);
            let is_kept = |unit| row_key.derive_key(unit).0 >= drop_threshold;
            mask.extend((0..width).map(|unit| if is_kept(unit) { scale } else { 0.0 }));
        }
        Some(mask)
    }
}
