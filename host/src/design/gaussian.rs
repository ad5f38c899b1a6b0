//! The Gaussian bell and its derivatives.

use super::checks::{require, require_len, require_positive, tabulate};
use crate::error::Result;

/// The highest order of a Gaussian's derivative.
pub const MAX_DERIVATIVE: usize = 64;

/// The taps of `scipy.ndimage.gaussian_filter1d`: a bell of deviation `sigma` that sums to 1.
///
/// It reaches `truncate` deviations to each side; SciPy's default is 4. A `sigma` of 0 gives the one
/// tap 1, which leaves a signal as it is.
///
/// ```
/// assert_eq!(firnace::design::gaussian(2.0, 4.0)?.len(), 17);
/// # Ok::<(), firnace::Error>(())
/// ```
///
/// # Errors
/// A negative `sigma`, a `truncate` that is not positive, or a filter longer than
/// [`Fir::MAX_TAPS`](crate::Fir::MAX_TAPS).
pub fn gaussian(sigma: f64, truncate: f64) -> Result<Vec<f64>> {
    gaussian_derivative(sigma, 0, truncate)
}

/// A derivative of [`gaussian`]'s bell, as taps to convolve with. `order` is SciPy's.
///
/// A `sigma` of 0 gives the one tap 1 at any order, since `gaussian_filter` skips such an axis.
///
/// # Errors
/// Those of [`gaussian`]; an order past 64; a `sigma` so small that the derivative overflows.
pub fn gaussian_derivative(sigma: f64, order: usize, truncate: f64) -> Result<Vec<f64>> {
    require(sigma >= 0.0 && sigma.is_finite(), "sigma", sigma, "finite, and 0 or more")?;
    require_positive("truncate", truncate)?;
    require(
        order <= MAX_DERIVATIVE,
        "the order",
        order as f64,
        format!("at most {MAX_DERIVATIVE}"),
    )?;
    if sigma == 0.0 {
        return Ok(vec![1.0]);
    }
    let radius = (truncate * sigma + 0.5).floor();
    require_len(2.0 * radius + 1.0)?;
    let deviations = || (-(radius as i64)..=radius as i64).map(|lag| lag as f64 / sigma);
    let mut taps = tabulate(2 * radius as usize + 1, deviations().map(|x| (-0.5 * x * x).exp()))?;
    let (sum, scale) = (taps.iter().sum::<f64>(), (-sigma).powi(order as i32));
    for (tap, x) in taps.iter_mut().zip(deviations()) {
        *tap = *tap / sum * hermite(order, x) / scale;
    }
    let is_finite = taps.iter().all(|tap| tap.is_finite());
    require(is_finite, "sigma", sigma, format!("larger for a derivative of order {order}"))?;
    Ok(taps)
}

/// The polynomial that `order` derivatives of `exp(-x^2 / 2)` bring down, but for its sign.
fn hermite(order: usize, x: f64) -> f64 {
    (0..order).fold((0.0, 1.0), |(before, last), n| (last, x * last - n as f64 * before)).1
}
