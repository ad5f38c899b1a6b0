//! The roots of a polynomial.
//!
//! Aberth's method refines all roots at once: each takes Newton's step, pushed away from the others.
//! The poles of a narrow filter crowd so closely that `f64` cannot tell which side of the unit circle they
//! lie on, so the polynomial is evaluated in twice that precision.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::wide::Wide;
use crate::error::Result;
use crate::exec::simd::vectorised;
use crate::interrupt;

const MAX_ROUNDS: usize = 200;
/// From within its cloud, Newton's method finds a repeated root in fewer.
const NEWTON_STEPS: usize = 4;

/// The coefficients come highest power first, and neither the first nor the last is zero.
pub(super) fn roots(polynomial: &[Complex64]) -> Result<Vec<Complex64>> {
    let order = polynomial.len() - 1;
    // A start that is symmetric about the real axis would stay so.
    let start = |index| Complex64::cis((TAU * index as f64 + 1.0) / order as f64);
    let mut roots: Vec<_> = (0..order).map(start).collect();
    let (mut moving, mut blurred) = (Vec::from_iter(0..order), Vec::new());
    for _ in 0..MAX_ROUNDS {
        interrupt::check()?;
        moving.retain(|&index| {
            let root = roots[index];
            let Some(pull) = logarithmic_derivative(polynomial, root) else {
                blurred.push(index);
                return false;
            };
            let others = roots[..index].iter().chain(&roots[index + 1..]);
            let step = (pull - others.map(|other| (root - other).inv()).sum::<Complex64>()).inv();
            if step.is_finite() {
                roots[index] -= step;
            }
            step.norm_sqr() > (4.0 * f64::EPSILON).powi(2) * root.norm_sqr().max(1.0)
        });
    }
    while let Some(&first) = blurred.first() {
        interrupt::check()?;
        let is_near = |&other: &usize| {
            let between = (roots[first] + roots[other]) / 2.0;
            other == first || logarithmic_derivative(polynomial, between).is_none()
        };
        let cloud: Vec<usize>;
        (cloud, blurred) = blurred.iter().copied().partition(is_near);
        let centre =
            cloud.iter().map(|&index| roots[index]).sum::<Complex64>() / cloud.len() as f64;
        let root = repeated_root(polynomial, centre, cloud.len());
        cloud.into_iter().for_each(|index| roots[index] = root);
    }
    Ok(roots)
}

/// A repeated root leaves a cloud of estimates where the polynomial is lost in rounding. It is a simple root of a derivative.
fn repeated_root(polynomial: &[Complex64], mut root: Complex64, multiplicity: usize) -> Complex64 {
    let mut derivative = polynomial.to_vec();
    for _ in 1..multiplicity {
        derivative.pop();
        for (power, coefficient) in (1..).zip(derivative.iter_mut().rev()) {
            *coefficient *= f64::from(power);
        }
    }
    for _ in 0..NEWTON_STEPS {
        let step = logarithmic_derivative(&derivative, root).map(|pull| pull.inv());
        root -= step.filter(|step| step.is_finite()).unwrap_or_default();
    }
    root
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
    let (magnitude, mut bound) = (z.norm_sqr().sqrt(), 0.0);
    let [mut value, mut slope] = [Wide::default(); 2];
    // This inlines the fused multiply-adds.
    vectorised(
        #[inline(always)]
        || {
            for &c in coefficients {
                (value, slope) = (value * z + c.into(), slope * z + value);
                bound = bound * magnitude + c.l1_norm();
            }
        },
    );
    let (value, slope) = (value.rounded(), slope.rounded());
    (value.norm() > 4.0 * f64::EPSILON.powi(2) * bound).then(|| slope.fdiv(value))
}
