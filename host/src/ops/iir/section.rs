//! A second-order section, and the numbers that the scans take in its place.

use firnace_kernels::Complex;
use firnace_kernels::thread::section::{fill_table, layout};
use num_complex::Complex64;

use super::wide::Wide;

/// `(b0 + b1 / z + b2 / z^2) / (1 + a1 / z + a2 / z^2)`.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Zeroable)]
pub(crate) struct Section {
    pub b: [Complex64; 3],
    /// `a1` and `a2`.
    pub a: [Complex64; 2],
}

/// The pairs of [`layout`].
pub(super) type SectionTable = [[Complex64; 2]; layout::PAIRS as usize];

impl Section {
    pub const IDENTITY: Self =
        Self { b: [Complex64::ONE, Complex64::ZERO, Complex64::ZERO], a: [Complex64::ZERO; 2] };

    /// From up to three coefficients each. `a` starts with 1.
    pub(super) fn new(b: &[Complex64], a: &[Complex64]) -> Self {
        let at = |coefficients: &[Complex64], lag: usize| {
            coefficients.get(lag).copied().unwrap_or_default()
        };
        Self { b: [0, 1, 2].map(|lag| at(b, lag)), a: [1, 2].map(|lag| at(a, lag)) }
    }

    /// The poles are `centre +- sqrt(spread)`.
    pub(super) fn centre_and_spread(&self) -> (Complex64, Complex64) {
        let centre = -self.a[0] / 2.0;
        (centre, (Wide::from(centre) * centre - self.a[1].into()).rounded())
    }

    pub(super) fn poles(&self) -> [Complex64; 2] {
        let (centre, spread) = self.centre_and_spread();
        let root = spread.sqrt();
        [centre + root, centre - root]
    }

    /// The magnitudes of its poles.
    pub(super) fn radii(&self) -> [f64; 2] {
        self.poles().map(|pole| if pole.is_nan() { f64::INFINITY } else { pole.norm() })
    }

    /// Its gain alone, if its zeros cancel poles that would amplify the rounding errors of their difference.
    pub(super) fn cancelled(&self) -> Option<Self> {
        let Self { b: [gain, rest @ ..], a } = *self;
        let grows = || self.radii().iter().any(|&radius| radius > 1.0);
        (rest == a.map(|a| a * gain) && grows()).then(|| Self::new(&[gain], &[]))
    }

    /// The magnitude of its response where `1 / z` is `delay`.
    pub(super) fn gain(&self, delay: Complex64) -> f64 {
        let Self { b: [b0, b1, b2], a: [a1, a2] } = *self;
        (b0 + delay * (b1 + delay * b2)).norm() / (1.0 + delay * (a1 + delay * a2)).norm()
    }

    /// Its response to `sign^n`. It is not finite if a pole lies at `sign`.
    pub(super) fn gain_at(&self, sign: f64) -> Wide {
        let Self { b: [b0, b1, b2], a: [a1, a2] } = *self;
        Wide::total([b0, b1 * sign, b2]) / Wide::total([Complex64::ONE, a1 * sign, a2])
    }

    /// SciPy's state under a constant input of `level`, which becomes the output.
    pub(super) fn steady_state(&self, level: &mut Wide) -> [Wide; 2] {
        let input = std::mem::replace(level, *level * self.gain_at(1.0));
        [*level - input * self.b[0], input * self.b[2] - *level * self.a[1]]
    }

    /// For threads of `thread_len` samples.
    pub(super) fn table(&self, [s1, s2]: [Wide; 2], thread_len: usize) -> SectionTable {
        let mut table = [[Complex64::ZERO; 2]; layout::PAIRS as usize];
        table[layout::STEADY as usize] = [s1, s2 + s1 * (-self.a[0] / 2.0)].map(Wide::rounded);
        if self.is_real() {
            let (b, a) = (self.b.map(|b| b.re), self.a.map(|a| a.re));
            fill_table(b, a, thread_len, |index, pair| {
                table[index as usize] = pair.map(Complex64::from)
            });
        } else {
            let given = |value: Complex64| Complex::new(value.re, value.im);
            fill_table(self.b.map(given), self.a.map(given), thread_len, |index, pair| {
                table[index as usize] = pair.map(|value| Complex64::new(value.re, value.im));
            });
        }
        table
    }

    pub(super) fn is_real(&self) -> bool {
        self.b.iter().chain(&self.a).all(|value| value.im == 0.0)
    }
}
