//! Windowed sincs.

use std::f64::consts::PI;

use super::band::{Band, pass_bands};
use super::checks::{LEN, nyquist, require, require_len, require_positive, tabulate};
use crate::error::Result;

/// Past this, the Bessel function in Kaiser's window overflows.
const MAX_BETA: f64 = 700.0;

/// The taper of a filter or of a frame, which trades a sharp edge against a quiet stop band.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Window {
    /// SciPy's default.
    #[default]
    Hamming,
    /// A raised cosine.
    Hann,
    /// Quieter than Hamming, with a wider transition.
    Blackman,
    /// Adjustable; [`kaiserord`] chooses `beta`.
    Kaiser {
        /// From 0 (no taper) to 700.
        beta: f64,
    },
}

impl Window {
    /// The window for [`Spectra`](crate::Spectra) of `len` samples, as `scipy.signal.get_window` gives it.
    ///
    /// # Errors
    /// A length of zero or past [`Fir::MAX_TAPS`](crate::Fir::MAX_TAPS), or a bad `beta`.
    pub fn periodic(self, len: usize) -> Result<Vec<f64>> {
        self.check(len)?;
        let (place, peak) = (
            |index: usize| if len == 1 { 0.0 } else { 2.0 * index as f64 / len as f64 - 1.0 },
            self.weight(0.0),
        );
        tabulate(len, (0..len).map(|index| self.weight(place(index)) / peak))
    }

    fn check(self, len: usize) -> Result<()> {
        require_len(len as f64)?;
        let Self::Kaiser { beta } = self else { return Ok(()) };
        require((0.0..=MAX_BETA).contains(&beta), "beta", beta, format!("from 0 to {MAX_BETA}"))
    }

    /// The weight at `x`, which runs from -1 to 1 across the window, up to a constant factor.
    pub(crate) fn weight(self, x: f64) -> f64 {
        match self {
            Self::Hamming => 0.54 + 0.46 * (PI * x).cos(),
            Self::Hann => 0.5 + 0.5 * (PI * x).cos(),
            Self::Blackman => 0.42 + 0.5 * (PI * x).cos() + 0.08 * (2.0 * PI * x).cos(),
            Self::Kaiser { beta } => bessel_i0(beta * (1.0 - x * x).sqrt()),
        }
    }
}

/// A windowed sinc of `len` taps with unit gain in its first pass band, as `scipy.signal.firwin`.
///
/// `rate` is the sample rate, SciPy's `fs`. Pass 2 for cutoffs as fractions of the Nyquist frequency.
///
/// # Errors
/// A length of zero or past [`Fir::MAX_TAPS`](crate::Fir::MAX_TAPS); an even length for a band that includes the Nyquist frequency;
/// cutoffs that do not rise strictly between 0 and `rate / 2`; a bad rate or `beta`; a window that leaves
/// nothing of so few taps.
pub fn firwin(len: usize, band: Band, window: Window, rate: f64) -> Result<Vec<f64>> {
    window.check(len)?;
    let passes = pass_bands(band, nyquist(rate)?)?;
    let symmetry_fits = len % 2 == 1 || passes.iter().all(|&(_, high)| high < 1.0);
    require(symmetry_fits, LEN, len as f64, "odd for a high-pass or band-stop filter")?;

    let middle = (len - 1) as f64 / 2.0;
    let lags = || (0..len).map(|index| index as f64 - middle);
    let ideal = |lag: f64| passes.iter().map(move |&(low, high)| sinc(high, lag) - sinc(low, lag));
    let weight = |lag: f64| window.weight(if len == 1 { 0.0 } else { lag / middle });
    let taps = tabulate(len, lags().map(|lag| ideal(lag).sum::<f64>() * weight(lag)))?;

    let unit_gain_at = match passes[0] {
        (0.0, _) => 0.0,
        (_, 1.0) => 1.0,
        (low, high) => (low + high) / 2.0,
    };
    let gain: f64 = lags().zip(&taps).map(|(lag, tap)| tap * (PI * lag * unit_gain_at).cos()).sum();
    let all_ends = len == 2 && matches!(window, Window::Hann | Window::Blackman);
    require(gain.is_normal() && !all_ends, LEN, len as f64, "larger: the window leaves nothing")?;
    Ok(taps.into_iter().map(|tap| tap / gain).collect())
}

/// The length and `beta` of a Kaiser filter, as `scipy.signal.kaiserord`.
///
/// Both bands stay within `-ripple_db` decibels of the ideal, outside a transition that is `width` wide in
/// the unit of the sample `rate`. With a rate of 2, `width` is SciPy's.
///
/// # Errors
/// A ripple under 8 dB, where Kaiser's formula fails; a width or rate that is not positive; a filter
/// longer than [`Fir::MAX_TAPS`](crate::Fir::MAX_TAPS).
pub fn kaiserord(ripple_db: f64, width: f64, rate: f64) -> Result<(usize, f64)> {
    let attenuation = ripple_db.abs();
    require(attenuation >= 8.0, "the ripple", ripple_db, "at least 8 dB")?;
    require_positive("the transition width", width)?;
    let len = ((attenuation - 7.95) / 2.285 / (PI * (width / nyquist(rate)?)) + 1.0).ceil();
    require_len(len)?;
    let beta = match attenuation {
        a if a > 50.0 => 0.1102 * (a - 8.7),
        a if a > 21.0 => 0.5842 * (a - 21.0).powf(0.4) + 0.07886 * (a - 21.0),
        _ => 0.0,
    };
    Ok((len as usize, beta))
}

/// The taps of [`Fir::band`](crate::Fir::band).
pub(crate) fn taps_for(band: Band, rate: f64) -> Result<Vec<f64>> {
    /// Kaiser's formula is a fit, and the ripples of two cutoffs add up. So this asks for more than 80 dB.
    const ATTENUATION_DB: f64 = 88.0;
    let passes = pass_bands(band, nyquist(rate)?)?;
    let mut borders: Vec<f64> = passes.into_iter().flat_map(<[f64; 2]>::from).collect();
    borders.insert(0, 0.0);
    borders.push(1.0);
    borders.dedup();
    let narrowest = borders.windows(2).map(|pair| pair[1] - pair[0]).fold(1.0, f64::min);
    let (len, beta) = kaiserord(ATTENUATION_DB, narrowest / 5.0, 2.0)?;
    firwin(len | 1, band, Window::Kaiser { beta }, rate)
}

/// The length and `beta` of a low pass whose taps have `larger` times the lower of two rates.
///
/// Its transition runs from `pass_band` times the lower Nyquist frequency to that frequency.
pub(crate) fn resampling_order(
    larger: f64,
    pass_band: f64,
    attenuation_db: f64,
) -> Result<(usize, f64)> {
    require(pass_band > 0.0 && pass_band < 1.0, "the pass band", pass_band, "between 0 and 1")?;
    let is_attainable = (8.0..=300.0).contains(&attenuation_db);
    require(is_attainable, "the attenuation", attenuation_db, "from 8 to 300 dB")?;
    let (len, beta) = kaiserord(attenuation_db, (1.0 - pass_band) / larger, 2.0)?;
    // An odd length delays by whole samples, which mode Same takes back.
    Ok((len | 1, beta))
}

/// The ideal low-pass response at `lag`.
pub(crate) fn sinc(cutoff: f64, lag: f64) -> f64 {
    if lag == 0.0 { cutoff } else { (PI * cutoff * lag).sin() / (PI * lag) }
}

/// By its power series, whose terms are all positive, so nothing cancels.
fn bessel_i0(x: f64) -> f64 {
    let (mut sum, mut term, mut k) = (1.0, 1.0, 1.0);
    while term > sum * f64::EPSILON / 4.0 {
        term *= x * x / (4.0 * k * k);
        sum += term;
        k += 1.0;
    }
    sum
}
