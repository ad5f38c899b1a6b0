//! Test data of any sample type.

use std::fmt::Display;
use std::ops::Mul;

use firnace::reference::widen;
use firnace::{Complex, Sample};

/// A sample type, with the precision that is promised for it.
pub trait Value: Sample + Mul<Output = Self> {
    const COMPLEX: bool;
    const EPSILON: f64;
    /// The bound on an FFT's relative L2 error on noise.
    const FFT_L2: f64;

    /// Rounds, and drops the imaginary part for a real type.
    fn rounded(value: Complex<f64>) -> Self;

    fn real(value: f64) -> Self {
        Self::rounded(value.into())
    }
}

macro_rules! value {
    ($real:ident, $fft_l2:literal) => {
        impl Value for $real {
            const COMPLEX: bool = false;
            const EPSILON: f64 = $real::EPSILON as f64;
            const FFT_L2: f64 = $fft_l2;

            fn rounded(value: Complex<f64>) -> Self {
                value.re as _
            }
        }

        impl Value for Complex<$real> {
            const COMPLEX: bool = true;
            const EPSILON: f64 = $real::EPSILON as f64;
            const FFT_L2: f64 = $fft_l2;

            fn rounded(value: Complex<f64>) -> Self {
                Complex::new(value.re as _, value.im as _)
            }
        }
    };
}

value!(f32, 1e-6);
value!(f64, 1e-14);

/// Uniform in [-1, 1), in each part.
pub fn noise<T: Value>(len: usize, seed: u64) -> Vec<T> {
    let mut next = uniform(seed);
    (0..len).map(|_| T::rounded(Complex::new(next(), next()))).collect()
}

/// Whole numbers from -8 to 8, in each part.
pub fn integers<T: Value>(len: usize, seed: u64) -> Vec<T> {
    let mut next = uniform(seed);
    (0..len)
        .map(|_| T::rounded(Complex::new((8.0 * next()).round(), (8.0 * next()).round())))
        .collect()
}

/// The high bits of a linear congruential generator, which are the same on every machine.
fn uniform(seed: u64) -> impl FnMut() -> f64 {
    let mut state = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state as i64 >> 11) as f64 / (1_u64 << 52) as f64
    }
}

/// Real numbers as samples.
pub fn values<T: Value>(numbers: &[f64]) -> Vec<T> {
    numbers.iter().map(|&number| T::real(number)).collect()
}

pub fn widened<T: Sample>(samples: &[T]) -> Vec<Complex<f64>> {
    samples.iter().copied().map(widen).collect()
}

/// Whether `found` is within `bound` of `exact`, or like it is not finite.
pub fn agrees(found: Complex<f64>, exact: Complex<f64>, bound: f64) -> bool {
    if exact.is_finite() { (found - exact).norm() <= bound } else { !found.is_finite() }
}

/// `|found - exact| / |exact|` in the L2 norm.
pub fn relative_l2(found: &[Complex<f64>], exact: &[Complex<f64>]) -> f64 {
    assert_eq!(found.len(), exact.len());
    let error: f64 = found.iter().zip(exact).map(|(found, exact)| (found - exact).norm_sqr()).sum();
    (error / exact.iter().map(Complex::norm_sqr).sum::<f64>()).sqrt()
}

/// Any NaN counts as equal to any other.
#[track_caller]
pub fn assert_same_bits<T: Value>(left: &[T], right: &[T], context: impl Display) {
    assert_eq!(left.len(), right.len(), "{context}: the lengths differ");
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    for (index, (&left, &right)) in left.iter().zip(right).enumerate() {
        let (a, b) = (widen(left), widen(right));
        assert!(
            same(a.re, b.re) && same(a.im, b.im),
            "{context}: at {index}, {left:?} is not {right:?}"
        );
    }
}
