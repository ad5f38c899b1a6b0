//! Which frequencies pass.

use super::checks::require;
use crate::error::Result;

/// The frequencies that a filter lets through. Cutoffs are in the unit of the sample rate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Band {
    /// The frequencies below the cutoff.
    Lowpass(f64),
    /// The frequencies above the cutoff. As taps, it needs an odd number.
    Highpass(f64),
    /// The frequencies between a low and a high cutoff.
    Bandpass(f64, f64),
    /// The frequencies outside a low and a high cutoff. As taps, it needs an odd number.
    Bandstop(f64, f64),
}

/// The ends of each pass band, as fractions of the Nyquist frequency.
pub(super) fn pass_bands(band: Band, nyquist: f64) -> Result<Vec<(f64, f64)>> {
    let fraction = |cutoff: f64| {
        let range = format!("above 0 and below the Nyquist frequency, {nyquist}");
        require(cutoff > 0.0 && cutoff < nyquist, "the cutoff", cutoff, range)
            .map(|()| cutoff / nyquist)
    };
    let rising = |low: f64, high: f64| {
        let fractions = (fraction(low)?, fraction(high)?);
        require(low < high, "the first cutoff", low, format!("below the second, {high}"))
            .map(|()| fractions)
    };
    Ok(match band {
        Band::Lowpass(cutoff) => vec![(0.0, fraction(cutoff)?)],
        Band::Highpass(cutoff) => vec![(fraction(cutoff)?, 1.0)],
        Band::Bandpass(low, high) => vec![rising(low, high)?],
        Band::Bandstop(low, high) => {
            let (low, high) = rising(low, high)?;
            vec![(0.0, low), (high, 1.0)]
        }
    })
}
