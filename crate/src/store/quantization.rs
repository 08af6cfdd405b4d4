//! A matrix in a byte for each weight, for the compact model file.
//!
//! Each row has a step size, and each weight is quantized to an integer multiple of it.

/// The most steps that a byte holds, either way from zero.
const MAX_LEVEL: f32 = 127.0;
/// No step is less than this fraction of the matrix's typical weight. Finer ones hardly improve the
/// lists, and these leave few distinct bytes, so that gzip saves a further quarter.
const MIN_SCALE: f32 = 0.1;

pub(super) struct QuantizedMatrix {
    /// `[rows, width]`
    pub(super) multiples: Vec<i8>,
    /// `[rows]`
    pub(super) steps: Vec<f32>,
}

fn compute_rms(weights: &[f32]) -> f32 {
    let squares = weights.iter().map(|&weight| f64::from(weight).powi(2));
    (squares.sum::<f64>() / weights.len() as f64).sqrt() as f32
}

impl QuantizedMatrix {
    pub(super) fn from_weights(weights: &[f32], width: usize) -> Self {
        // Even a matrix of zeros needs a step to divide by.
        let min_scale = (MIN_SCALE * compute_rms(weights)).max(f32::MIN_POSITIVE);
        let mut multiples = Vec::with_capacity(weights.len());
        let mut steps = Vec::new();
        for row in weights.chunks(width) {
            let largest = row.iter().map(|weight| weight.abs()).fold(0.0, f32::max);
            let step = min_scale.max(largest / MAX_LEVEL);
            multiples.extend(row.iter().map(|weight| (weight / step).round() as i8));
            steps.push(step);
        }
        Self { multiples, steps }
    }

    pub(super) fn dequantize(&self, width: usize) -> Vec<f32> {
        let mut weights = Vec::with_capacity(self.multiples.len());
        for (row, step) in self.multiples.chunks(width).zip(&self.steps) {
            weights.extend(row.iter().map(|&multiple| f32::from(multiple) * step));
        }
        weights
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_weight_moves_by_more_than_half_a_step() {
        // The first weight is so far above the rest that its row needs a step of its own.
        let mut weights: Vec<_> = (0..4000).map(|index| (index as f32).sin()).collect();
        weights[0] = -127.0;
        let quantized = QuantizedMatrix::from_weights(&weights, 4);
        assert_eq!((quantized.steps[0], quantized.multiples[0]), (1.0, -127));
        assert!(quantized.steps[1] < 0.3);
        for (index, again) in quantized.dequantize(4).into_iter().enumerate() {
            assert!((again - weights[index]).abs() <= 0.501 * quantized.steps[index / 4]);
        }
    }

    #[test]
    fn zeros_stay_zeros() {
        assert_eq!(
            QuantizedMatrix::from_weights(&[0.0; 6], 3).dequantize(3),
            [0.0; 6]
        );
    }
}
