//! A recursive filter's coefficients, and the taps that they stand for.
//!
//! The recursion runs once, on an impulse, in `f64`. Its response is cut where the rest of `sum(abs(h))`
//! is under the samples' rounding error.

use num_complex::Complex64;

use super::poles;
use crate::array::{MAX_TAPS, Sample};
use crate::error::{Error, Result};
use crate::{interrupt, size};

/// The most second-order sections in a filter.
pub const MAX_SECTIONS: usize = poles::MAX_ORDER / 2;

/// A pole this near the unit circle counts as on it, since rounding moves a repeated one that far.
const LARGEST_DECAYING_RADIUS: f64 = 1.0 - 1e-9;

/// To see whether a response has ended, it is followed to this many times the taps that are wanted.
const LOOKAHEAD: usize = 4;

/// So many taps of the longest cascade take about 10 ms.
const TAPS_BETWEEN_CHECKS: usize = 1024;

pub(crate) struct Recursion {
    /// The response of the filter's feed-forward part, which then passes through the stages.
    source: Vec<Complex64>,
    stages: Vec<DifferenceEquation>,
    /// The reals in a coefficient.
    pub parts: usize,
    /// The magnitude of the pole farthest from the origin.
    pub radius: f64,
    /// The response to a constant. It is not finite if a pole lies at 1.
    pub gain: Complex64,
    /// The samples that `sosfiltfilt` or `filtfilt` adds at each end by default.
    pub padding: usize,
}

/// `y[n] = sum of b[k] x[n - k] - sum of a[k] y[n - k]`, as the lags `k` whose coefficients are not zero.
struct DifferenceEquation {
    forward: Vec<(usize, Complex64)>,
    feedback: Vec<(usize, Complex64)>,
}

pub(crate) struct ImpulseResponse {
    /// [`Recursion::parts`] for each tap.
    pub reals: Vec<f64>,
    /// Whether all that follows is negligible.
    pub is_whole: bool,
}

impl Recursion {
    pub fn of_sections<H: Sample>(sections: &[[H; 6]]) -> Result<Self> {
        if sections.is_empty() {
            return Err(Error::unsupported("a filter of no sections", "it needs at least one"));
        }
        size::at_most("the number of sections", sections.len() as u128, MAX_SECTIONS)?;
        let mut recursion = Self::without_poles(vec![Complex64::ONE], parts::<H>(), 0);
        for (index, section) in sections.iter().enumerate() {
            let [b, a] = normalized(&section[..3], &section[3..], Some(index))?;
            recursion.gain *= poles::sum(&b);
            recursion.add_stage(&b, &a)?;
        }
        let zeros_in = |column: usize| {
            sections.iter().filter(|section| section[column] == H::default()).count()
        };
        recursion.padding = 3 * (2 * sections.len() + 1 - zeros_in(2).min(zeros_in(5)));
        Ok(recursion)
    }

    pub fn of_polynomials<H: Sample>(b: &[H], a: &[H]) -> Result<Self> {
        if b.is_empty() || a.is_empty() {
            return Err(Error::unsupported(
                "an empty b or a",
                "each needs at least one coefficient",
            ));
        }
        let longer = b.len().max(a.len());
        size::at_most("the number of coefficients", longer as u128, MAX_TAPS)?;
        let [b, a] = normalized(b, a, None)?;
        let mut recursion = Self::without_poles(b, parts::<H>(), 3 * longer);
        if a.len() > 1 {
            recursion.add_stage(&[Complex64::ONE], &a)?;
        }
        Ok(recursion)
    }

    /// Plain taps, of `parts` reals each.
    pub fn of_taps(reals: &[f64], parts: usize) -> Result<Self> {
        let mut taps: Vec<Complex64> = size::zeros(reals.len() / parts)?;
        for (tap, reals) in taps.iter_mut().zip(reals.chunks_exact(parts)) {
            *tap = Complex64::new(reals[0], reals.get(1).copied().unwrap_or(0.0));
        }
        let padding = 3 * taps.len();
        Ok(Self::without_poles(taps, parts, padding))
    }

    fn without_poles(source: Vec<Complex64>, parts: usize, padding: usize) -> Self {
        Self { gain: poles::sum(&source), source, stages: Vec::new(), parts, radius: 0.0, padding }
    }

    fn add_stage(&mut self, b: &[Complex64], a: &[Complex64]) -> Result<()> {
        let terms = |coefficients: &[Complex64], first: usize| {
            let lags = coefficients.iter().copied().enumerate().skip(first);
            lags.filter(|&(_, value)| value != Complex64::ZERO).collect()
        };
        self.radius = self.radius.max(poles::radius(a)?);
        self.gain = self.gain.fdiv(poles::sum(a));
        self.stages.push(DifferenceEquation { forward: terms(b, 0), feedback: terms(a, 1) });
        Ok(())
    }

    pub fn held_bytes(&self) -> usize {
        let terms = |stage: &DifferenceEquation| {
            size_of_val(&*stage.forward) + size_of_val(&*stage.feedback)
        };
        size_of_val(&*self.source) + self.stages.iter().map(terms).sum::<usize>()
    }

    pub fn decays(&self) -> bool {
        self.radius <= LARGEST_DECAYING_RADIUS
    }

    /// The samples in which its slowest part falls by a factor of `e`.
    pub fn time_constant(&self) -> f64 {
        if self.decays() { -1.0 / self.radius.ln() } else { f64::INFINITY }
    }

    /// Whether rounding its coefficients can move its poles far, which it cannot in sections.
    pub fn is_fragile(&self) -> bool {
        self.stages.iter().any(|stage| stage.feedback.len() > 2)
    }

    /// The response for samples of `real_bytes`, or its first `most` taps if it is longer.
    ///
    /// One that grows ends before it would overflow.
    pub fn impulse_response(&self, most: usize, real_bytes: usize) -> Result<ImpulseResponse> {
        let (rounding, largest) = match real_bytes {
            4 => (f64::from(f32::EPSILON) / 2.0, f64::from(f32::MAX)),
            _ => (f64::EPSILON / 2.0, f64::MAX),
        };
        let (mut taps, mut reals) = (self.run()?, Vec::new());
        if self.stages.is_empty() {
            self.source.iter().try_for_each(|&tap| self.append(&mut reals, tap))?;
            return Ok(ImpulseResponse { reals, is_whole: true });
        }

        // Over two time constants a response adds up to more than all that follows, even across a zero
        // crossing. So a stretch that long and negligible shows the end.
        let order: usize = self.stages.iter().map(DifferenceEquation::order).sum();
        let stretch = ((2.0 * self.time_constant()) as usize).saturating_add(order + 1);
        let horizon = if stretch <= LOOKAHEAD * most { LOOKAHEAD * most } else { most };
        let (mut total, mut unstored, mut latest) = (0.0, 0.0, 0.0);
        for (index, tap) in (0..horizon).zip(&mut taps) {
            if index.is_multiple_of(TAPS_BETWEEN_CHECKS) {
                interrupt::check()?;
            }
            let magnitude = self.magnitude(&[tap.re, tap.im]);
            if !self.decays() && index > 0 && (magnitude > largest || magnitude.is_nan()) {
                break;
            }
            (total, latest) = (total + magnitude, latest + magnitude);
            if index < most {
                self.append(&mut reals, tap)?;
            } else {
                unstored += magnitude;
            }
            if (index + 1).is_multiple_of(stretch) {
                let is_past_source = index + 1 - stretch >= self.source.len();
                if is_past_source && total.is_finite() && 16.0 * latest <= rounding * total {
                    return Ok(self.trimmed(reals, rounding * total - unstored - latest));
                }
                latest = 0.0;
            }
        }
        Ok(ImpulseResponse { reals, is_whole: false })
    }

    /// Without as many of the last taps as add up to `allowance`. If that is negative, some are missing.
    fn trimmed(&self, mut reals: Vec<f64>, mut allowance: f64) -> ImpulseResponse {
        let negligible = reals[self.parts..].rchunks_exact(self.parts);
        let is_whole = allowance >= 0.0;
        let dropped = negligible.take_while(|tap| {
            allowance -= self.magnitude(tap);
            allowance >= 0.0
        });
        let kept = reals.len() - dropped.count() * self.parts;
        reals.truncate(kept);
        ImpulseResponse { reals, is_whole }
    }

    fn magnitude(&self, tap: &[f64]) -> f64 {
        if self.parts == 1 { tap[0].abs() } else { tap[0].hypot(tap[1]) }
    }

    fn append(&self, reals: &mut Vec<f64>, tap: Complex64) -> Result<()> {
        size::reserve(reals, self.parts)?;
        reals.extend(&[tap.re, tap.im][..self.parts]);
        Ok(())
    }

    /// The impulse response, without end.
    fn run(&self) -> Result<impl Iterator<Item = Complex64>> {
        let ring = (1 + self.stages.iter().map(DifferenceEquation::order).max().unwrap_or(0))
            .next_power_of_two();
        // The latest values of the source, and of each stage's output.
        let mut rings: Vec<Complex64> = size::zeros(ring * (self.stages.len() + 1))?;
        Ok((0_usize..).map(move |now| {
            let place =
                |signal: usize, lag: usize| signal * ring + (now.wrapping_sub(lag) & (ring - 1));
            let mut value = self.source.get(now).copied().unwrap_or_default();
            rings[place(0, 0)] = value;
            for (index, DifferenceEquation { forward, feedback }) in self.stages.iter().enumerate()
            {
                value = Complex64::ZERO;
                for &(lag, factor) in forward {
                    value += factor * rings[place(index, lag)];
                }
                for &(lag, factor) in feedback {
                    value -= factor * rings[place(index + 1, lag)];
                }
                // A stage that has died away would linger in subnormal numbers, which are slow.
                if value.l1_norm() < f64::MIN_POSITIVE {
                    value = Complex64::ZERO;
                }
                rings[place(index + 1, 0)] = value;
            }
            value
        }))
    }
}

impl DifferenceEquation {
    fn order(&self) -> usize {
        let last = [self.forward.last(), self.feedback.last()];
        last.into_iter().flatten().map(|&(lag, _)| lag).max().unwrap_or(0)
    }
}

fn parts<H: Sample>() -> usize {
    1 + usize::from(H::IS_COMPLEX)
}

/// `b` and `a`, divided by `a[0]`.
fn normalized<H: Sample>(b: &[H], a: &[H], section: Option<usize>) -> Result<[Vec<Complex64>; 2]> {
    let refuse = |name: char, index: usize, value: f64, requirement| {
        let place = section.map_or(String::new(), |section| format!(" of section {section}"));
        Err(Error::Coefficient { name: format!("{name}[{index}]{place}"), value, requirement })
    };
    let (leading, mut both) = (a[0].widen(), [size::zeros(b.len())?, size::zeros(a.len())?]);
    if leading == Complex64::ZERO {
        return refuse('a', 0, 0.0, "other than zero");
    }
    // The denominator comes first, so that a bad `a[0]` is not blamed on `b`.
    for (name, given, side) in [('a', a, 1), ('b', b, 0)] {
        for (index, (value, place)) in given.iter().zip(&mut both[side]).enumerate() {
            let value = value.widen();
            *place = if leading.im == 0.0 { value / leading.re } else { value.fdiv(leading) };
            let shown = if value.im.is_finite() { value.re } else { value.im };
            if !value.is_finite() {
                return refuse(name, index, shown, "finite");
            }
            if !place.is_finite() {
                return refuse(name, index, shown, "finite once it is divided by a[0]");
            }
        }
    }
    Ok(both)
}
