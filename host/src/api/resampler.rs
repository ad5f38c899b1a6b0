//! The filters for a change of rate.

use std::ops::RangeInclusive;

use super::fir::{Coefficients, Fir};
use crate::array::Method;
use crate::design::{self, Band, Window};
use crate::error::{Error, Result};
use crate::ops::fir::geometry::check_rate;
use crate::ops::fir::pairing::Pairing;
use crate::ops::resample::{Ratio, ResamplerDesign};
use crate::size;

const PASS_BAND: f64 = 0.91;
const ATTENUATION_DB: f64 = 125.0;

/// How far a variable ratio may stray by default. Clocks differ by far less.
const DRIFT: f64 = 0.01;

/// Designing more taps than this takes longer than most signals take to interpolate.
const MOST_EXACT_TAPS: f64 = (1 << 22) as f64;

impl Fir {
    /// Changes the rate by `up / down`, with every alias and image under -120 dB. The two may be the new rate and the old.
    ///
    /// It is flat within 0.01 dB to 91% of the lower Nyquist frequency. With the factors reduced, that takes
    /// about `181 * max(up, down)` taps. Past a factor of about 23,000 it interpolates between fewer, as
    /// [`Fir::variable_resampler`] does. At equal factors it passes the signal unchanged.
    pub fn resampler(up: usize, down: usize) -> Result<Self> {
        Self::resampler_with(up, down, PASS_BAND, ATTENUATION_DB)
    }

    /// Like [`Fir::resampler`], with the filter of `scipy.signal.resample_poly`.
    ///
    /// That is a Kaiser-windowed low pass of `20 * max(up, down) + 1` taps, which is only 6 dB down at the
    /// lower Nyquist frequency. So it leaves aliases of what lies just above.
    pub fn resample_poly(up: usize, down: usize) -> Result<Self> {
        Self::low_pass_for(reduced(up, down), 1.0, |larger| {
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
        let [up, down] = reduced(up, down);
        let is_usable = up.min(down) > 0 && up / down < Self::MAX_RATE;
        let design = is_usable
            .then(|| ResamplerDesign::new(Ratio::Factors { up, down }, pass_band, attenuation_db));
        if let Some(Ok(design @ ResamplerDesign { sinc, .. })) = design
            && sinc.taps as f64 * up as f64 > MOST_EXACT_TAPS.max(sinc.len() as f64)
        {
            return Ok(Self::interpolating(design));
        }
        Self::exact_resampler([up, down], pass_band, attenuation_db)
    }

    /// Changes the rate by any `ratio`, which is the new rate over the old. A stream may change that by up to 1% as it
    /// runs, to follow two clocks: see [`Live::set_ratio`](crate::Live::set_ratio) and
    /// [`Streaming::set_ratio`](crate::Streaming::set_ratio).
    ///
    /// It interpolates between the phases of [`Fir::resampler`]'s filter, and keeps every alias and image under -120 dB
    /// too. Output `m` belongs to the time of sample `m / ratio`, within 1e-7 samples after 2^40 outputs.
    ///
    /// ```
    /// use firnace::{Device, Fir};
    ///
    /// let plan = Fir::variable_resampler(48_000.3 / 44_100.0)?.plan::<f32>(&Device::auto())?;
    /// assert_eq!(plan.apply(&[0.0; 44_100])?.len(), 48_001);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// It takes the modes `Same`, `Causal` and `Full`, and neither [`Method::Fft`], [`Fir::rate`] nor zero phase.
    ///
    /// # Errors
    ///
    /// A ratio that is not from about 1e-5 to 2^24.
    pub fn variable_resampler(ratio: f64) -> Result<Self> {
        Self::variable_resampler_within(ratio, ratio * (1.0 - DRIFT)..=ratio * (1.0 + DRIFT))
    }

    /// Like [`Fir::variable_resampler`], for a ratio that stays within other `limits`.
    ///
    /// The filter is that of the lowest, so it is flat to 91% of the lowest Nyquist frequency that the input or the output may have.
    pub fn variable_resampler_within(ratio: f64, limits: RangeInclusive<f64>) -> Result<Self> {
        let ratio = Ratio::real(ratio, [*limits.start(), *limits.end()])?;
        ResamplerDesign::new(ratio, PASS_BAND, ATTENUATION_DB).map(Self::interpolating)
    }

    /// For settings that only taps have: this filter with all its phases, if it would interpolate.
    pub(super) fn with_exact_phases(&self) -> Result<Option<Self>> {
        let Coefficients::Resampler(design) = self.source else { return Ok(None) };
        let Ratio::Factors { up, down } = design.ratio else {
            let what =
                "a variable resampler by FFT, with zero phase, at another rate or on an image";
            return Err(Error::unsupported(what, "use Fir::resampler"));
        };
        let exact = Self::exact_resampler([up, down], design.pass_band, design.attenuation_db)?;
        let mut fir = self.clone();
        (fir.source, fir.geometry.taps) = (exact.source, exact.geometry.taps);
        let has_rate = (fir.geometry.up, fir.geometry.down) != (1, 1);
        Ok(Some(if has_rate { fir } else { fir.rate(up, down) }))
    }

    fn interpolating(design: ResamplerDesign) -> Self {
        Self::starting(Coefficients::Resampler(design), Pairing::Shared, 1)
    }

    fn exact_resampler(factors: [usize; 2], pass_band: f64, attenuation_db: f64) -> Result<Self> {
        Self::low_pass_for(factors, (1.0 + pass_band) / 2.0, |larger| {
            design::resampling_order(larger as f64, pass_band, attenuation_db)
        })
    }

    /// `cutoff` is a fraction of the lower Nyquist frequency. `order` gives the length and the `beta` of a
    /// Kaiser window for the larger factor.
    fn low_pass_for(
        [up, down]: [usize; 2],
        cutoff: f64,
        order: impl FnOnce(usize) -> Result<(usize, f64)>,
    ) -> Result<Self> {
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

fn reduced(up: usize, down: usize) -> [usize; 2] {
    let divisor = if up == 0 || down == 0 { 1 } else { num_integer::gcd(up, down) };
    [up / divisor, down / divisor]
}
