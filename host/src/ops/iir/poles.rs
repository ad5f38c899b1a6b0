//! How far a denominator's poles lie from the origin.
//!
//! Aberth's method refines all roots at once: each takes Newton's step, pushed away from the others.
//! The poles of a narrow filter crowd so closely that `f64` cannot tell which side of the unit circle they
//! lie on, so the polynomial is evaluated in twice that precision.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::wide::Wide;
use crate::error::Result;
use crate::size;

/// The search takes time in the square of the order.
pub(super) const MAX_ORDER: usize = 2048;
const MAX_ROUNDS: usize = 200;

/// The largest magnitude among the roots of `denominator`, which starts with 1. Without any it is 0.
pub(super) fn radius(denominator: &[Complex64]) -> Result<f64> {
    // A comb is a short polynomial in a long delay.
    let lags = (1..denominator.len()).filter(|&lag| denominator[lag] != Complex64::ZERO);
    let (delay, last) = lags.fold((0, 0), |(delay, _), lag| (num_integer::gcd(delay, lag), lag));
    if last == 0 {
        return Ok(0.0);
    }
    size::at_most("the order of the denominator", (last / delay) as u128, MAX_ORDER)?;
    let polynomial: Vec<_> = denominator[..=last].iter().copied().step_by(delay).collect();
    let largest = roots(&polynomial).iter().map(|root| root.norm()).fold(0.0, f64::max);
    Ok(largest.powf(1.0 / delay as f64))
}

/// The sum of `coefficients`, of which a narrow filter's nearly cancel.
pub(super) fn sum(coefficients: &[Complex64]) -> Complex64 {
    coefficients.iter().fold(Wide::default(), |sum, &term| sum + term.into()).rounded()
}

fn roots(polynomial: &[Complex64]) -> Vec<Complex64> {
    let order = polynomial.len() - 1;
    // A start that is symmetric about the real axis would stay so.
    let start = |index| Complex64::cis((TAU * index as f64 + 1.0) / order as f64);
    let mut roots: Vec<_> = (0..order).map(start).collect();
    let mut moving: Vec<_> = (0..order).collect();
    for _ in 0..MAX_ROUNDS {
        moving.retain(|&index| {
            let root = roots[index];
            let Some(pull) = logarithmic_derivative(polynomial, root) else { return false };
            let others = roots[..index].iter().chain(&roots[index + 1..]);
            let step = (pull - others.map(|other| (root - other).inv()).sum::<Complex64>()).inv();
            if step.is_finite() {
                roots[index] -= step;
            }
            step.norm() > 4.0 * f64::EPSILON * root.norm().max(1.0)
        });
    }
    roots
}

/// `p'(z) / p(z)`, unless `p(z)` is lost in its rounding error.
fn logarithmic_derivative(polynomial: &[Complex64], z: Complex64) -> Option<Complex64> {
    if z.norm_sqr() <= 1.0 {
        return by_horner(polynomial.iter(), z);
    }
    // Powers of `z` could overflow, so this takes the reversed polynomial at `1 / z`.
    let (inverse, order) = (z.inv(), (polynomial.len() - 1) as f64);
    Some(inverse * (order - inverse * by_horner(polynomial.iter().rev(), inverse)?))
}

fn by_horner<'a>(
    coefficients: impl Iterator<Item = &'a Complex64>,
    z: Complex64,
) -> Option<Complex64> {
    let (magnitude, zero) = (z.norm(), Wide::default());
    let (value, slope, bound) =
        coefficients.fold((zero, zero, 0.0), |(value, slope, bound), &c| {
            (value * z + c.into(), slope * z + value, bound * magnitude + c.l1_norm())
        });
    let (value, slope) = (value.rounded(), slope.rounded());
    (value.norm() > 4.0 * f64::EPSILON.powi(2) * bound).then(|| slope.fdiv(value))
}
