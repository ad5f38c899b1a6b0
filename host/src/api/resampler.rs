//! The filters for a change of rate.

use super::fir::Fir;
use crate::array::Method;
use crate::design::{self, Band, Window};
use crate::error::Result;
use crate::ops::fir::geometry::check_rate;
use crate::size;

impl Fir {
    /// Changes the rate by `up / down`, with every alias and image under -120 dB.
    ///
    /// It is flat within 0.01 dB to 91% of the lower Nyquist frequency. With the factors reduced, that takes
    /// about `181 * max(up, down)` taps. At equal factors it passes the signal unchanged.
    pub fn resampler(up: usize, down: usize) -> Result<Self> {
        Self::resampler_with(up, down, 0.91, 125.0)
    }

    /// Like [`Fir::resampler`], with the filter of `scipy.signal.resample_poly`.
    ///
    /// That is a Kaiser-windowed low pass of `20 * max(up, down) + 1` taps, which is only 6 dB down at the
    /// lower Nyquist frequency. So it leaves aliases of what lies just above.
    pub fn resample_poly(up: usize, down: usize) -> Result<Self> {
        Self::low_pass_for(up, down, 1.0, |larger| {
            let len = 20 * larger as u128 + 1;
            Ok((size::at_most("the number of taps to resample with", len, Self::MAX_TAPS)?, 5.0))
        })
    }

    /// Like [`Fir::resampler`], with a filter that is designed for a pass band and an attenuation.
    ///
    /// It is flat up to `pass_band` times the lower of the two Nyquist frequencies, and about
    /// `attenuation_db` down from that frequency on. [`Fir::resampler`] takes 0.91 and 125.
    ///
    /// # Errors
    ///
    /// A pass band outside 0 to 1, an attenuation outside 8 to 300 dB, or more than [`Fir::MAX_TAPS`] taps.
    pub fn resampler_with(
        up: usize,
        down: usize,
        pass_band: f64,
        attenuation_db: f64,
    ) -> Result<Self> {
        Self::low_pass_for(up, down, (1.0 + pass_band) / 2.0, |larger| {
            design::resampling_order(larger, pass_band, attenuation_db)
        })
    }

    /// `cutoff` is a fraction of the lower Nyquist frequency. `order` gives the length and the `beta` of a
    /// Kaiser window for the larger factor.
    fn low_pass_for(
        up: usize,
        down: usize,
        cutoff: f64,
        order: impl FnOnce(usize) -> Result<(usize, f64)>,
    ) -> Result<Self> {
        let divisor = if up == 0 || down == 0 { 1 } else { num_integer::gcd(up, down) };
        let (up, down) = (up / divisor, down / divisor);
        check_rate(up, down)?;
        let larger = up.max(down);
        let (len, beta) = order(larger)?;
        if larger == 1 {
            return Ok(Self::new(&[1.0])?.method(Method::Direct));
        }
        let band = Band::Lowpass(cutoff / larger as f64);
        let mut taps = design::firwin(len, band, Window::Kaiser { beta }, 2.0)?;
        taps.iter_mut().for_each(|tap| *tap *= up as f64);
        Ok(Self::new(&taps)?.rate(up, down))
    }
}
