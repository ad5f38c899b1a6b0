//! A second-order section, and the numbers that the scans take in its place.

use firnace_kernels::thread::section::{GROUP, layout};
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
    fn centre_and_spread(&self) -> (Complex64, Wide) {
        let centre = -self.a[0] / 2.0;
        (centre, Wide::from(centre) * centre - self.a[1].into())
    }

    /// The magnitudes of its poles.
    pub(super) fn radii(&self) -> [f64; 2] {
        let (centre, spread) = self.centre_and_spread();
        let root = spread.rounded().sqrt();
        [centre + root, centre - root]
            .map(|pole| if pole.is_nan() { f64::INFINITY } else { pole.norm() })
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

    /// For threads of `thread_len` samples. Each entry is rounded once, so that no error builds up over a long decay.
    pub(super) fn table(&self, thread_len: usize) -> SectionTable {
        let (Self { b: [b0, b1, b2], a: [a1, a2] }, (centre, spread)) =
            (*self, self.centre_and_spread());
        let mut table = [[Complex64::ZERO; 2]; layout::PAIRS as usize];
        let coefficients =
            [[b0, b1], [b2, -a1], [-a2, centre], [spread.rounded(), Complex64::ZERO]];
        table[layout::COEFFICIENTS as usize..][..4].copy_from_slice(&coefficients);
        let centred = |[s1, s2]: [Wide; 2]| [s1, s2 + s1 * centre];
        table[layout::STEADY as usize] =
            centred(self.steady_state(&mut Complex64::ONE.into())).map(Wide::rounded);

        let after_one = |b: Complex64, a: Complex64| Wide::from(b) - Wide::from(a) * b0;
        let mut state = centred([after_one(b1, a1), after_one(b2, a2)]);
        for weights in table[layout::WEIGHTS as usize..][..GROUP].iter_mut().rev() {
            let [u, v] = state;
            (*weights, state) =
                (state.map(Wide::rounded), [u * centre + v, v * centre + u * spread]);
        }

        let product = |[alpha, beta]: [Wide; 2], [gamma, delta]: [Wide; 2]| {
            [alpha * gamma + beta * delta * spread, alpha * delta + beta * gamma]
        };
        // The powers of an unstable filter stay finite, so that silence stays zero.
        let rounded = |power: [Wide; 2]| match power.map(Wide::rounded) {
            [alpha, beta] if alpha.is_finite() && (beta * spread.rounded()).is_finite() => {
                [alpha, beta]
            }
            _ => [f64::MAX.into(), Complex64::ZERO],
        };
        let (one, mut over_thread) = (Wide::from(Complex64::ONE), Default::default());
        let (doublings, multiples) = table[layout::DOUBLINGS as usize..]
            .split_at_mut((layout::MULTIPLES - layout::DOUBLINGS) as usize);
        let mut power = [centre.into(), one];
        for (log2, entry) in (0..).zip(doublings) {
            over_thread = if log2 == thread_len.ilog2() { power } else { over_thread };
            (*entry, power) = (rounded(power), product(power, power));
        }
        let mut power = [one, Wide::default()];
        for entry in multiples {
            (*entry, power) = (rounded(power), product(power, over_thread));
        }
        table
    }
}
