//! The sections of an equalizer, with the responses of Robert Bristow-Johnson's Audio EQ Cookbook.
//!
//! Each is an analog filter whose frequency is 1, after the bilinear transform. None allocates, so a live callback may call them.

use std::f64::consts::PI;

use super::checks::{nyquist, require, require_positive};
use super::sections::second_order;
use crate::error::Result;

/// Past this many decibels, a section's zeros or poles are lost in rounding.
const MOST_DECIBELS: f64 = 200.0;

/// A section that changes `frequency` by `gain_db`, and leaves both ends of the band as they are.
///
/// A higher `quality` makes it narrower: at half the gain in decibels, it is about `frequency / quality` wide.
///
/// ```
/// use firnace::design::{bell, high_shelf};
///
/// let equalizer = [bell(1000.0, 1.4, 3.0, 48_000.0)?, high_shelf(8000.0, 0.7, -2.0, 48_000.0)?];
/// let filter = firnace::Iir::sections(&equalizer)?;
/// # Ok::<(), firnace::Error>(())
/// ```
///
/// # Errors
/// A frequency that is not strictly between 0 and `rate / 2`; a bad quality or rate; a gain past 200 dB either way.
pub fn bell(frequency: f64, quality: f64, gain_db: f64, rate: f64) -> Result<[f64; 6]> {
    let gain = half_gain(gain_db)?;
    section([1.0, gain, 1.0], [1.0, 1.0 / gain, 1.0], frequency, quality, rate)
}

/// A section that changes the low end by `gain_db`, and `frequency` by half that.
///
/// A `quality` of `1 / sqrt(2)` is the steepest without an overshoot. The errors are those of [`bell`].
pub fn low_shelf(frequency: f64, quality: f64, gain_db: f64, rate: f64) -> Result<[f64; 6]> {
    let gain = half_gain(gain_db)?;
    section(
        [1.0, gain.sqrt(), gain].map(|term| gain * term),
        [gain, gain.sqrt(), 1.0],
        frequency,
        quality,
        rate,
    )
}

/// Like [`low_shelf`], for the high end.
pub fn high_shelf(frequency: f64, quality: f64, gain_db: f64, rate: f64) -> Result<[f64; 6]> {
    let gain = half_gain(gain_db)?;
    section(
        [gain, gain.sqrt(), 1.0].map(|term| gain * term),
        [1.0, gain.sqrt(), gain],
        frequency,
        quality,
        rate,
    )
}

/// A section that changes no level, and turns `frequency` by half a cycle. The errors are those of [`bell`].
pub fn all_pass(frequency: f64, quality: f64, rate: f64) -> Result<[f64; 6]> {
    section([1.0, -1.0, 1.0], [1.0; 3], frequency, quality, rate)
}

/// The factor of half so many decibels.
fn half_gain(gain_db: f64) -> Result<f64> {
    require(gain_db.abs() <= MOST_DECIBELS, "the gain", gain_db, "within 200 dB of 0")?;
    Ok(10_f64.powf(gain_db / 40.0))
}

/// Both polynomials have the highest power first. Their middle terms are still to be divided by the quality.
fn section(
    numerator: [f64; 3],
    denominator: [f64; 3],
    frequency: f64,
    quality: f64,
    rate: f64,
) -> Result<[f64; 6]> {
    let is_inside = frequency > 0.0 && frequency < nyquist(rate)?;
    require(is_inside, "the frequency", frequency, "between 0 and half the sample rate")?;
    require_positive("the quality", quality)?;
    let warped = (PI * (frequency / rate)).tan();
    let scaled = |[square, linear, constant]: [f64; 3]| {
        [square, linear * warped / quality, constant * warped * warped]
            .map(|term| term / denominator[0])
    };
    let [_, linear, constant] = scaled(denominator);
    let section = second_order(scaled(numerator), [linear, constant]);
    require(section.iter().all(|value| value.is_finite()), "the quality", quality, "larger")?;
    Ok(section)
}
