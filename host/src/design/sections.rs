//! Recursive filters, designed as second-order sections.

use std::f64::consts::PI;

use num_complex::Complex64;

use super::band::{Band, pass_bands};
use super::checks::{nyquist, require, require_positive};
use crate::error::Result;

/// Past this, the last sections amplify the rounding errors of the first beyond use.
const MAX_ORDER: usize = 64;

/// A Butterworth filter with the response of `scipy.signal.butter`, for
/// [`Iir::sections`](crate::Iir::sections).
///
/// It is 3 dB down at each cutoff, and a band has twice `order` poles. `rate` is the sample rate, as
/// for [`firwin`](super::firwin). The rows need not be SciPy's own, which put all the gain in the first.
///
/// ```
/// use firnace::design::{Band, butterworth};
///
/// assert_eq!(butterworth(3, Band::Bandpass(300.0, 6000.0), 30_000.0)?.len(), 3);
/// # Ok::<(), firnace::Error>(())
/// ```
///
/// # Errors
/// An order outside 1 to 64; cutoffs that do not rise strictly between 0 and `rate / 2`; a bad rate.
pub fn butterworth(order: usize, band: Band, rate: f64) -> Result<Vec<[f64; 6]>> {
    let is_offered = (1..=MAX_ORDER).contains(&order);
    require(is_offered, "the order", order as f64, format!("from 1 to {MAX_ORDER}"))?;
    pass_bands(band, nyquist(rate)?)?;
    // The bilinear transform moves this analog frequency to the cutoff.
    let warp = |cutoff: f64| (PI * (cutoff / rate)).tan();

    let mut sections = Vec::new();
    for pole in prototype(order) {
        let is_real = pole.im == 0.0;
        match band {
            Band::Lowpass(cutoff) | Band::Highpass(cutoff) => {
                let (corner, is_low) = (warp(cutoff), matches!(band, Band::Lowpass(_)));
                sections.push(match (is_real, is_low) {
                    (true, true) => first_order([0.0, corner], corner),
                    (true, false) => first_order([1.0, 0.0], corner),
                    (false, true) => second_order([0.0, 0.0, corner * corner], pair(corner * pole)),
                    (false, false) => second_order([1.0, 0.0, 0.0], pair(corner * pole)),
                });
            }
            Band::Bandpass(low, high) | Band::Bandstop(low, high) => {
                let (width, centre_squared) = (warp(high) - warp(low), warp(low) * warp(high));
                let numerator = match band {
                    Band::Bandpass(..) => [0.0, width, 0.0],
                    _ => [1.0, 0.0, centre_squared],
                };
                if is_real {
                    sections.push(second_order(numerator, [width, centre_squared]));
                    continue;
                }
                // The pole splits into the roots of `s^2 - width * pole * s + centre^2`. The smaller
                // comes from their product, since a difference would cancel in a wide band.
                let half = pole * (width / 2.0);
                let larger = half * (1.0 + (1.0 - centre_squared / (half * half)).sqrt());
                let poles = [larger, centre_squared / larger];
                sections.extend(poles.map(|pole| second_order(numerator, pair(pole))));
            }
        }
    }
    let is_finite = sections.as_flattened().iter().all(|value| value.is_finite());
    require(is_finite, "the sample rate", rate, "nearer to the cutoffs")?;
    Ok(sections)
}

/// One section that removes `frequency`, as `scipy.signal.iirnotch`, for
/// [`Iir::sections`](crate::Iir::sections).
///
/// Between its 3 dB points, the notch is `frequency / quality` wide.
///
/// # Errors
/// A frequency or a width that is not strictly between 0 and `rate / 2`; a bad rate.
pub fn notch(frequency: f64, quality: f64, rate: f64) -> Result<Vec<[f64; 6]>> {
    let [(_, centre)] = pass_bands(Band::Lowpass(frequency), nyquist(rate)?)?[..] else {
        unreachable!("a low pass has one band")
    };
    require_positive("the quality", quality)?;
    let narrow_enough = format!("above {centre}, for a notch narrower than the whole band");
    require(quality > centre, "the quality", quality, narrow_enough)?;
    let gain = 1.0 / (1.0 + (PI * centre / quality / 2.0).tan());
    let middle = -2.0 * gain * (PI * centre).cos();
    Ok(vec![[gain, middle, gain, 1.0, middle, 2.0 * gain - 1.0]])
}

/// The poles of the analog low pass with a cutoff of 1, one of each conjugate pair, the most damped first.
fn prototype(order: usize) -> impl Iterator<Item = Complex64> {
    let steps = (1 - order % 2..order).step_by(2);
    steps.map(move |step| -Complex64::cis(PI * step as f64 / (2 * order) as f64))
}

/// `[p, q]` of the polynomial `s^2 + p s + q` whose roots are `pole` and its conjugate.
fn pair(pole: Complex64) -> [f64; 2] {
    [-2.0 * pole.re, pole.norm_sqr()]
}

/// The bilinear transform of a numerator, highest power first, over `s + corner`.
fn first_order([linear, constant]: [f64; 2], corner: f64) -> [f64; 6] {
    [constant + linear, constant - linear, 0.0, corner + 1.0, corner - 1.0, 0.0]
        .map(|value| value / (corner + 1.0))
}

/// The digital section for `numerator` over `s^2 + p s + q`.
pub(super) fn second_order(numerator: [f64; 3], [p, q]: [f64; 2]) -> [f64; 6] {
    let in_z = |[square, linear, constant]: [f64; 3]| {
        [square + linear + constant, 2.0 * (constant - square), square - linear + constant]
    };
    let ([b0, b1, b2], [a0, a1, a2]) = (in_z(numerator), in_z([1.0, p, q]));
    [b0, b1, b2, a0, a1, a2].map(|value| value / a0)
}
