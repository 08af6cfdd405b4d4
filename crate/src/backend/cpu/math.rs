//! Arithmetic written so that the compiler vectorises it: no branches, no calls, no reordering.

use super::host::get_row;
use crate::backend::reference::ActivationCoefficients;
use crate::config::Activation;
use crate::data::Index;

/// The number of floats in the widest SIMD vector. Reductions use this many partial sums on every
/// processor.
pub(super) const LANES: usize = 16;

/// Runs a block compiled for the widest instruction set of this processor. Functions that it calls
/// must be `#[inline(always)]` to be compiled likewise.
macro_rules! simd {
    ($body:expr) => {
        $crate::backend::cpu::math::dispatch_simd(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use simd;

/// The bound makes `kernel` a plain `FnOnce`. Any other closure is called through a shim, which is
/// not inlined and so is compiled for the baseline instruction set.
#[inline(always)]
pub(super) fn dispatch_simd<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}

/// Whether [`dispatch_simd`] has an FMA instruction. Without one, `mul_add` is a slow library call.
pub(super) fn has_fused_multiply_add() -> bool {
    !cfg!(target_family = "wasm") && !matches!(pulp::Arch::new(), pulp::Arch::Scalar)
}

#[inline(always)]
pub(super) fn multiply_add<const FMA: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

/// `exp(x)` for `x <= 0`, with a relative error under 1e-6. `x` is clamped to -60, so that
/// multiplying by the result does not produce slow denormal numbers.
#[inline(always)]
pub(super) fn exp_negative<const FMA: bool>(x: f32) -> f32 {
    use std::f32::consts::{LN_2, LOG2_E};
    // Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    let exponent = if x < -60.0 { -60.0 } else { x } * LOG2_E;
    let rounded = exponent + ROUNDING_BIAS;
    let fraction = exponent - (rounded - ROUNDING_BIAS);
    let mut power = 0.001_333_44;
    for coefficient in [0.009_671_67, 0.055_504_84, 0.240_222_4, LN_2, 1.0] {
        power = multiply_add::<FMA>(power, fraction, coefficient);
    }
    power * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// `ln(1 + x)` for `x` from 0 to 1, to within 1e-5 (Abramowitz and Stegun 4.1.43). It is used only
/// for the reported loss, never for a gradient.
#[inline(always)]
pub(super) fn ln_1p<const FMA: bool>(x: f32) -> f32 {
    let mut sum = 0.032_158_45;
    for coefficient in [-0.136_062_8, 0.289_474_8, -0.491_909, 0.999_495_6] {
        sum = multiply_add::<FMA>(sum, x, coefficient);
    }
    sum * x
}

/// An activation in a form that vectorises.
#[derive(Clone, Copy)]
pub(super) enum ActivationKernel {
    Tanh,
    /// Two linear segments, which need no exponential.
    PiecewiseLinear(ActivationCoefficients),
    Exponential(ActivationCoefficients),
}

impl ActivationKernel {
    pub(super) fn new(activation: Activation) -> Self {
        match ActivationCoefficients::from_activation(activation) {
            _ if activation == Activation::Tanh => Self::Tanh,
            coefficients if coefficients.curve == 0.0 => Self::PiecewiseLinear(coefficients),
            coefficients => Self::Exponential(coefficients),
        }
    }

    /// The value and the derivative at `x`.
    #[inline(always)]
    pub(super) fn evaluate_with_slope(self, x: f32) -> (f32, f32) {
        match self {
            Self::Tanh => {
                let exponential = exp_negative::<false>(-2.0 * x.abs());
                let tanh = ((1.0 - exponential) / (1.0 + exponential)).copysign(x);
                (tanh, 1.0 - tanh * tanh)
            }
            Self::PiecewiseLinear(ActivationCoefficients { gain, leak, .. }) => {
                let slope = if x > 0.0 { gain } else { leak };
                (slope * x, slope)
            }
            Self::Exponential(ActivationCoefficients { gain, leak, curve }) => {
                let linear_slope = if x > 0.0 { gain } else { leak };
                let curve = if x > 0.0 { 0.0 } else { curve };
                let exponential = curve * exp_negative::<false>(-x.abs());
                (
                    linear_slope * x + (exponential - curve),
                    linear_slope + exponential,
                )
            }
        }
    }

    /// Applies the activation and the dropout mask to one row of `sums + bias`, and multiplies
    /// `masks` in place by the derivative.
    #[inline(always)]
    pub(super) fn apply_to_row(
        self,
        outputs: &mut [f32],
        masks: &mut [f32],
        sums: &[f32],
        bias: &[f32],
    ) {
        #[inline(always)]
        fn apply_elementwise(
            kernel: ActivationKernel,
            outputs: &mut [f32],
            masks: &mut [f32],
            sums: &[f32],
            bias: &[f32],
        ) {
            for (((output, mask), sum), bias) in outputs.iter_mut().zip(masks).zip(sums).zip(bias) {
                let (value, slope) = kernel.evaluate_with_slope(sum + bias);
                *output = value * *mask;
                *mask *= slope;
            }
        }
        // Each arm compiles to a specialized loop without this match.
        match self {
            Self::Tanh => apply_elementwise(Self::Tanh, outputs, masks, sums, bias),
            Self::PiecewiseLinear(coefficients) => apply_elementwise(
                Self::PiecewiseLinear(coefficients),
                outputs,
                masks,
                sums,
                bias,
            ),
            Self::Exponential(coefficients) => {
                apply_elementwise(Self::Exponential(coefficients), outputs, masks, sums, bias)
            }
        }
    }
}

/// The sum of a vector's lanes, by pairwise reduction.
#[inline(always)]
pub(super) fn sum_lanes(lanes: [f32; LANES]) -> f32 {
    let eight: [f32; 8] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 8]);
    let four: [f32; 4] = std::array::from_fn(|lane| eight[lane] + eight[lane + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}

#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    // Without `black_box`, the compiler would vectorise the loop above to fit the pairwise
    // reduction.
    sum_lanes(std::hint::black_box(sums))
        + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `sum += weight * values`
#[inline(always)]
pub(super) fn add_scaled(sum: &mut [f32], weight: f32, values: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

/// Adds the rows of `matrix` at `indices`, each multiplied by its weight, to `sum`.
#[inline(always)]
pub(super) fn add_rows(
    sum: &mut [f32],
    matrix: &[f32],
    (indices, weights): (&[impl Index], &[f32]),
) {
    // Four at a time, so that `sum` is loaded and stored a quarter as often.
    let width = sum.len();
    let (indices, indices_rest) = indices.as_chunks::<4>();
    let (weights, weights_rest) = weights.as_chunks::<4>();
    for (indices, w) in indices.iter().zip(weights) {
        let [a, b, c, d] = [
            get_row(matrix, width, indices[0]),
            get_row(matrix, width, indices[1]),
            get_row(matrix, width, indices[2]),
            get_row(matrix, width, indices[3]),
        ];
        for ((((sum, a), b), c), d) in sum.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum += (w[0] * a + w[1] * b) + (w[2] * c + w[3] * d);
        }
    }
    for (&index, &weight) in indices_rest.iter().zip(weights_rest) {
        add_scaled(sum, weight, get_row(matrix, width, index));
    }
}

/// Prefetches memory that will be read shortly. The hardware prefetcher cannot predict the order of
/// embedding rows.
#[inline(always)]
pub(super) fn prefetch(_values: &[f32]) {
    #[cfg(target_arch = "x86_64")]
    for line in _values.chunks(LANES) {
        // SAFETY: a prefetch is a hint that accesses nothing, and SSE is part of x86-64.
        #[expect(unsafe_code)]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(
                line.as_ptr().cast(),
            );
        }
    }
}
