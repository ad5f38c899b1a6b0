//! A difference equation as second-order sections, where that loses no digits.
//!
//! Sections can be scanned, and for a narrow filter they also round far less. But roots can be ill-conditioned, and a
//! long cascade can amplify its own errors. So each result is tried on an impulse, beside the equation itself.

use std::ops::{Add, Mul};

use num_complex::Complex64;

use super::equation::{Equation, last_lag};
use super::roots::roots;
use super::section::Section;
use super::wide::Wide;
use crate::error::Result;
use crate::interrupt;

/// Past this order, a whole filter is seldom a classical design, and its roots take longer than a call.
const MOST_ORDER: usize = 32;
/// A comb of this delay or more rounds far less as it is.
const COMB_DELAY: usize = 3;
/// Feedback whose first lag is this long gives a warp of outputs at a step, and rounds far less than its many sections would.
const LONG_LAG: usize = 32;
/// The sections' error may be this many times the equation's own, plus this many roundings of the peak for each.
const SLACK: f64 = 4.0;
const ROUNDINGS: f64 = 16.0;

/// Up to two roots, as their polynomial.
#[derive(Clone, Copy)]
struct Factor {
    root: Complex64,
    coefficients: [Complex64; 3],
}

/// The whole filter, in `order / 2` sections, rounded up.
///
/// A numerator longer than the denominator stays as it is: it may be a running sum, which is exact as taps. So does that
/// of a filter that does not decay, whose zeros must cancel their poles exactly.
pub(super) fn whole(equation: &Equation, is_real: bool) -> Result<Option<Vec<Section>>> {
    let Equation { forward, feedback, order, .. } = equation;
    let (Some(&(first, gain)), last) = (forward.first(), last_lag(forward)) else {
        return Ok(None);
    };
    if *order > MOST_ORDER {
        return Ok(None);
    }
    let cancelling = feedback.iter().map(|&(lag, factor)| (lag, -factor * gain));
    if first == 0 && forward[1..].iter().copied().eq(cancelling) {
        let mut sections = vec![Section::IDENTITY; order.div_ceil(2)];
        sections[0].b[0] = gain;
        return Ok(Some(sections));
    }
    if equation.delay >= COMB_DELAY || last > last_lag(feedback) || equation.decay(0.5)?.is_none() {
        return Ok(None);
    }
    let (mut b, mut a) =
        (vec![Complex64::ZERO; last + 1], vec![Complex64::ZERO; last_lag(feedback) + 1]);
    forward.iter().for_each(|&(lag, factor)| b[lag] = factor);
    feedback.iter().for_each(|&(lag, factor)| a[lag] = -factor);
    a[0] = Complex64::ONE;
    let poles = match equation.poles()? {
        Some(poles) if equation.delay == 1 => poles.to_vec(),
        _ => roots(&a)?,
    };
    let (poles, mut zeros) =
        (in_leja_order(factors(poles, is_real)), factors(roots(&b[first..])?, is_real));
    let mut sections = Vec::from_iter(poles.iter().map(|pole| {
        let zero = take_best(&mut zeros, |zero| -(zero.root - pole.root).norm());
        Section::new(
            &zero.map_or(Section::IDENTITY.b, |zero| zero.coefficients),
            &pole.coefficients,
        )
    }));
    // The numerator's leading zeros are delays, which take the places that the roots left free.
    for _ in 0..first {
        if let Some(section) = sections.iter_mut().find(|section| section.b[2] == Complex64::ZERO) {
            section.b.rotate_right(1);
        }
    }
    sections.resize(order.div_ceil(2), Section::IDENTITY);
    sections[0].b = sections[0].b.map(|value| value * gain);
    Ok(loses_no_digits(&sections, &b, &a)?.then_some(sections))
}

/// The feedback alone, in steps of the equation's delay.
pub(super) fn feedback(equation: &Equation, is_real: bool) -> Result<Option<Vec<Section>>> {
    let all_pole = |a: &[Complex64]| Section::new(&[Complex64::ONE], a);
    if equation.pole_count() <= 2 {
        return Ok(Some(vec![all_pole(&equation.denominator())]));
    }
    if equation.feedback[0].0 >= LONG_LAG && equation.pole_count() > LONG_LAG {
        return Ok(None);
    }
    let Some(poles) = equation.poles()? else { return Ok(None) };
    let poles = in_leja_order(factors(poles.to_vec(), is_real));
    let sections = Vec::from_iter(poles.iter().map(|pole| all_pole(&pole.coefficients)));
    Ok(loses_no_digits(&sections, &[Complex64::ONE], &equation.denominator())?.then_some(sections))
}

fn take_best<T>(values: &mut Vec<T>, score: impl Fn(&T) -> f64) -> Option<T> {
    let best =
        (0..values.len()).max_by(|&a, &b| score(&values[a]).total_cmp(&score(&values[b])))?;
    Some(values.swap_remove(best))
}

/// Pairs each root with the one nearest to its conjugate.
fn factors(mut roots: Vec<Complex64>, is_real: bool) -> Vec<Factor> {
    let next = || {
        let first = take_best(&mut roots, |root| root.im.abs())?;
        let second =
            take_best(&mut roots, |root| -(root - first.conj()).norm_sqr()).unwrap_or_default();
        let coefficients =
            [Complex64::ONE, -(first + second), (Wide::from(first) * second).rounded()];
        let root = Complex64::new(first.re, first.im.abs());
        Some(Factor {
            root,
            coefficients: coefficients.map(|value| if is_real { value.re.into() } else { value }),
        })
    };
    std::iter::from_fn(next).collect()
}

/// Each is as far as can be from those before it, which keeps the signal between sections small.
fn in_leja_order(factors: Vec<Factor>) -> Vec<Factor> {
    let mut scored =
        Vec::from_iter(factors.into_iter().map(|factor| (factor, factor.root.norm().ln())));
    let next = || {
        let (chosen, _) = take_best(&mut scored, |(_, score)| *score)?;
        let [_, linear, constant] = chosen.coefficients;
        for (Factor { root, .. }, score) in &mut scored {
            *score += ((*root + linear) * *root + constant).norm().ln();
        }
        Some(chosen)
    };
    std::iter::from_fn(next).collect()
}

fn loses_no_digits(sections: &[Section], b: &[Complex64], a: &[Complex64]) -> Result<bool> {
    let len = 4 * a.len();
    let mut impulse = vec![Complex64::ZERO; len];
    impulse[0] = Complex64::ONE;
    let exact = filtered(b, a, &Vec::from_iter(impulse.iter().map(|&value| Wide::from(value))))?;
    let direct = filtered(b, a, &impulse)?;
    let cascaded = sections.iter().try_fold(impulse, |signal, Section { b, a: [a1, a2] }| {
        filtered(b, &[Complex64::ONE, *a1, *a2], &signal)
    })?;
    // A sum shows a NaN, where a maximum would not.
    let error = |found: &[Complex64]| -> f64 {
        found.iter().zip(&exact).map(|(found, exact)| (found - exact.rounded()).norm()).sum()
    };
    let size: f64 = exact.iter().map(|value| value.rounded().norm()).sum();
    Ok(error(&cascaded)
        <= SLACK * error(&direct) + ROUNDINGS * sections.len() as f64 * f64::EPSILON * size)
}

/// The textbook recursion, in the precision of `V`.
fn filtered<V>(b: &[Complex64], a: &[Complex64], signal: &[V]) -> Result<Vec<V>>
where
    V: Copy + Default + Add<Output = V> + Mul<Complex64, Output = V>,
{
    let mut outputs: Vec<V> = Vec::with_capacity(signal.len());
    for now in 0..signal.len() {
        if now.is_multiple_of(1024) {
            interrupt::check()?;
        }
        let forward = signal[..=now].iter().rev().zip(b).map(|(&sample, &factor)| sample * factor);
        let feedback = outputs.iter().rev().zip(&a[1..]).map(|(&output, &factor)| output * -factor);
        outputs.push(forward.chain(feedback).fold(V::default(), Add::add));
    }
    Ok(outputs)
}
