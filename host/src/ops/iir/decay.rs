//! How long a filter remembers a sample.

use firnace_kernels::thread::section::LARGEST_DECAYING_RADIUS;

/// What is left of a sample may be dropped once it is this share of it. That is far under the rounding error of
/// ordinary samples, even after a fill value such as 1e37.
pub(super) const NEGLIGIBLE: f64 = f64::from_bits((1023 - 200) << 52);
/// The same for integers of up to 16 bits, none of which is so much larger than another.
pub(super) const NEGLIGIBLE_OF_INTEGERS: f64 = f64::from_bits((1023 - 72) << 52);

/// A number of samples past which an impulse response sums to under `tolerance` of its whole, unless it never does.
///
/// This is Chernoff's bound. Weighing sample `k` by `growth^k` multiplies the sum by at most
/// `((1 - r) / (1 - r growth))^2` for each pole of radius `r` with its zero, which an all-pass nearly reaches.
pub(super) fn samples(radii: impl Iterator<Item = f64> + Clone, tolerance: f64) -> Option<f64> {
    let largest = radii.clone().fold(f64::EPSILON, f64::max);
    let bound = |share: f64| {
        let growth = largest.powf(-share);
        let gain: f64 = radii.clone().map(|r| ((1.0 - r) / (1.0 - r * growth)).ln()).sum();
        (2.0 * gain - tolerance.ln()) / growth.ln()
    };
    let shares = [0.1, 0.3, 0.6, 0.8, 0.9, 0.97];
    (largest <= LARGEST_DECAYING_RADIUS)
        .then(|| shares.map(bound).into_iter().fold(f64::INFINITY, f64::min).ceil())
}

/// The rounding error of reals of this size.
pub(super) fn rounding(real_bytes: usize) -> f64 {
    if real_bytes == 4 { f64::from(f32::EPSILON) / 2.0 } else { f64::EPSILON / 2.0 }
}
