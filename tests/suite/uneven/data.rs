//! Taps of one sign or of both, and samples that are anything but noise.

use firnace::Complex;
use firnace::ndarray::ArrayD;
use proptest::prelude::*;

use crate::common::{Value, noise};

#[derive(Clone, Copy, Debug)]
pub enum TapKind {
    Noise,
    /// A Gaussian to four deviations.
    Bell,
    NegativeBox,
}

impl TapKind {
    pub fn any() -> impl Strategy<Value = Self> {
        prop_oneof![2 => Just(Self::Noise), 2 => Just(Self::Bell), 1 => Just(Self::NegativeBox)]
    }
}

/// Their magnitudes sum to 1.
pub fn taps<T: Value>(kind: TapKind, len: usize, seed: u64) -> Vec<T> {
    let deviations = |tap: usize| 8.0 * (tap as f64 + 0.5) / len as f64 - 4.0;
    let taps: Vec<Complex<f64>> = match kind {
        TapKind::Noise => crate::common::widened(&noise::<T>(len, seed)),
        TapKind::Bell => {
            (0..len).map(|tap| (-deviations(tap).powi(2) / 2.0).exp().into()).collect()
        }
        TapKind::NegativeBox => vec![(-1.0).into(); len],
    };
    let norm: f64 = taps.iter().map(|tap| tap.norm()).sum();
    taps.into_iter().map(|tap| T::rounded(tap / norm)).collect()
}

/// Patches a little larger than a `window`, each of its own kind and at a level of its own.
pub fn uneven<T: Value>(shape: &[usize], window: &[usize], seed: u64) -> ArrayD<T> {
    let len = shape.iter().product();
    let (values, draws) = (noise::<Complex<f64>>(len, seed), noise::<f64>(len + 2, seed ^ 1));
    let mut next = 0;
    ArrayD::from_shape_fn(shape, |at| {
        let sizes = window.iter().map(|len| len + len / 2);
        let patch = sizes.enumerate().fold(0, |patch, (axis, size)| patch * 17 + at[axis] / size);
        let [kind, level] = [0, 1].map(|which| (draws[(2 * patch + which) % len] + 1.0) / 2.0);
        let (value, is_rare) =
            (values[next], draws[next].abs() * (window.iter().product::<usize>() as f64) < 1.0);
        next += 1;
        let level = 10_f64.powf(12.0 * level - 6.0);
        T::rounded(match (12.0 * kind) as u32 {
            0 | 1 => 0.0.into(),
            2 | 3 => Complex::new(level, level),
            4 => (level * value.re.abs()).into(),
            5 => (-level * value.re.powi(8)).into(),
            6 => (level * f64::from(is_rare)).into(),
            7 => level * (1.0 + 1e-5 * value),
            8 if is_rare => [9.97e36, -9999.0, 1e20][next % 3].into(),
            9 if is_rare => [f64::NAN, f64::INFINITY][next % 2].into(),
            _ => level * value,
        })
    })
}
