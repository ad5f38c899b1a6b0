//! One-line calls, each on [`Device::auto`]. To filter again and again, keep a [`Plan`](crate::Plan).

use super::fir::Fir;
use crate::array::{Mode, Sample};
use crate::device::Device;
use crate::error::Result;

/// Convolves a signal with taps, as `scipy.signal.convolve` does, on the GPU if there is one and it pays.
///
/// ```
/// use firnace::{Mode, convolve};
///
/// assert_eq!(convolve(&[1.0, 2.0, 3.0], &[1.0, 10.0], Mode::Full)?, [1.0, 12.0, 23.0, 30.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub fn convolve<T: Sample, H: Sample>(signal: &[T], taps: &[H], mode: Mode) -> Result<Vec<T>> {
    apply_once(Fir::new(taps)?.mode(mode), signal)
}

/// Like [`convolve`] with the taps reversed and conjugated, as `scipy.signal.correlate`.
///
/// ```
/// use firnace::{Mode, correlate};
///
/// assert_eq!(correlate(&[1.0, 2.0, 3.0], &[1.0, 10.0], Mode::Valid)?, [21.0, 32.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub fn correlate<T: Sample, H: Sample>(signal: &[T], taps: &[H], mode: Mode) -> Result<Vec<T>> {
    apply_once(Fir::new(taps)?.mode(mode).correlate(), signal)
}

/// Upsamples, filters and downsamples, as `scipy.signal.upfirdn`. The taps come first, as there.
///
/// ```
/// assert_eq!(firnace::upfirdn(&[1.0, 1.0], &[1.0, 2.0], 2, 1)?, [1.0, 1.0, 2.0, 2.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub fn upfirdn<T: Sample, H: Sample>(
    taps: &[H],
    signal: &[T],
    up: usize,
    down: usize,
) -> Result<Vec<T>> {
    apply_once(Fir::new(taps)?.mode(Mode::Full).rate(up, down), signal)
}

/// Changes a signal's rate by `up / down`, as `scipy.signal.resample_poly` with its default filter.
///
/// That filter leaves aliases. For sound and radio, use [`resample`].
///
/// ```
/// let at_48_khz = firnace::resample_poly(&[0.0f32; 441], 48_000, 44_100)?;
/// assert_eq!(at_48_khz.len(), 480);
/// # Ok::<(), firnace::Error>(())
/// ```
pub fn resample_poly<T: Sample>(signal: &[T], up: usize, down: usize) -> Result<Vec<T>> {
    apply_once(Fir::resample_poly(up, down)?, signal)
}

/// Changes a signal's sample rate, with every alias and image under -120 dB. See [`Fir::resampler`].
///
/// ```
/// let at_48_khz = firnace::resample(&[0.0f32; 441], 44_100, 48_000)?;
/// assert_eq!(at_48_khz.len(), 480);
/// # Ok::<(), firnace::Error>(())
/// ```
pub fn resample<T: Sample>(signal: &[T], from_rate: usize, to_rate: usize) -> Result<Vec<T>> {
    apply_once(Fir::resampler(to_rate, from_rate)?, signal)
}

fn apply_once<T: Sample>(fir: Fir, signal: &[T]) -> Result<Vec<T>> {
    fir.once().plan(&Device::auto())?.apply(signal)
}
