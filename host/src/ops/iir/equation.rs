//! A filter as its numerator and denominator, which may be long and sparse.

use std::sync::OnceLock;

use num_complex::Complex64;

use super::decay;
use super::roots::roots;
use super::wide::Wide;
use crate::error::Result;
use crate::exec::cache::kept;
use crate::size;

/// The search for roots takes time in the square of the order.
const MOST_POLES: usize = 2048;

/// A lag, with its factor.
pub(super) type Term = (usize, Complex64);

/// `y[n]` is the sum of the `forward` terms on `x`, and of the `feedback` terms on `y`.
pub(crate) struct Equation {
    /// The lags rise, and no factor is zero. Those of the feedback are `-a[k]`.
    pub(super) forward: Vec<Term>,
    pub(super) feedback: Vec<Term>,
    /// The length of SciPy's state.
    pub(super) order: usize,
    /// What the feedback's lags are multiples of. A comb is a short polynomial in a long delay.
    pub(super) delay: usize,
    poles: OnceLock<Vec<Complex64>>,
}

impl Equation {
    /// `a` starts with 1.
    pub(super) fn new(b: &[Complex64], a: &[Complex64]) -> Result<Self> {
        let terms = |coefficients: &[Complex64], first: usize, sign: f64| -> Result<_> {
            let all = coefficients.iter().enumerate().skip(first);
            let present = all.filter(|(_, value)| **value != Complex64::ZERO);
            let mut terms = Vec::new();
            size::reserve(&mut terms, present.clone().count())?;
            terms.extend(present.map(|(lag, value)| (lag, value * sign)));
            Ok(terms)
        };
        let (forward, feedback) = (terms(b, 0, 1.0)?, terms(a, 1, -1.0)?);
        let delay = feedback.iter().fold(0, |delay, &(lag, _)| num_integer::gcd(delay, lag)).max(1);
        Ok(Self {
            forward,
            feedback,
            order: b.len().max(a.len()) - 1,
            delay,
            poles: OnceLock::new(),
        })
    }

    /// The order of the denominator, in steps of the delay.
    pub(super) fn pole_count(&self) -> usize {
        last_lag(&self.feedback) / self.delay
    }

    /// The denominator in steps of the delay.
    pub(super) fn denominator(&self) -> Vec<Complex64> {
        let mut polynomial = vec![Complex64::ZERO; self.pole_count() + 1];
        polynomial[0] = Complex64::ONE;
        self.feedback.iter().for_each(|&(lag, factor)| polynomial[lag / self.delay] = -factor);
        polynomial
    }

    /// The roots of [`Equation::denominator`], unless there are too many to look for.
    pub(super) fn poles(&self) -> Result<Option<&[Complex64]>> {
        let find = || kept(&self.poles, || roots(&self.denominator())).map(Vec::as_slice);
        (self.pole_count() <= MOST_POLES).then(find).transpose()
    }

    /// The magnitudes of the poles in steps of the delay, or one bound on them all.
    fn radii(&self) -> Result<Vec<f64>> {
        if let Some(poles) = self.poles()? {
            return Ok(poles.iter().map(|pole| pole.norm()).collect());
        }
        // Each output is at most this share of the largest that it reads.
        let share: f64 = self.feedback.iter().map(|(_, factor)| factor.norm()).sum();
        Ok(vec![share.powf(1.0 / self.pole_count() as f64)])
    }

    /// The magnitude of the pole farthest from the origin.
    pub(super) fn radius(&self) -> Result<f64> {
        Ok(self.radii()?.into_iter().fold(0.0, f64::max).powf(1.0 / self.delay as f64))
    }

    /// As [`decay::samples`].
    pub(super) fn decay(&self, tolerance: f64) -> Result<Option<usize>> {
        let steps = decay::samples(self.radii()?.into_iter(), tolerance);
        Ok(steps.map(|steps| ((steps * self.delay as f64) as usize).saturating_add(self.order + 1)))
    }

    /// Its response to a constant. It is not finite if a pole lies at 1.
    pub(super) fn gain(&self) -> Wide {
        let sum = |terms: &[Term]| Wide::total(terms.iter().map(|&(_, factor)| factor));
        sum(&self.forward) / (Wide::from(Complex64::ONE) - sum(&self.feedback))
    }

    /// SciPy's state under a constant input of 1, from its last value to its first.
    pub(super) fn steady_state_backwards(&self) -> impl Iterator<Item = Complex64> {
        let (gain, mut sum) = (self.gain(), Wide::default());
        let [mut forward, mut feedback] =
            [&self.forward, &self.feedback].map(|terms| terms.iter().rev().peekable());
        (1..=self.order).rev().map(move |lag| {
            if let Some(&(_, factor)) = forward.next_if(|term| term.0 == lag) {
                sum = sum + factor.into();
            }
            if let Some(&(_, factor)) = feedback.next_if(|term| term.0 == lag) {
                sum = sum + gain * factor;
            }
            sum.rounded()
        })
    }

    pub(super) fn held_bytes(&self) -> usize {
        size_of_val(&*self.forward)
            + size_of_val(&*self.feedback)
            + self.poles.get().map_or(0, |poles| size_of_val(&**poles))
    }
}

pub(super) fn last_lag(terms: &[Term]) -> usize {
    terms.last().map_or(0, |&(lag, _)| lag)
}
