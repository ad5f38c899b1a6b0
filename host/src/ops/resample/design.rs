//! A resampler before it has a sample type.

use super::resampler::Resampler;
use super::sinc::Sinc;
use super::timing::Ratio;
use crate::array::{Filter, Mode};
use crate::error::{Error, Result};
use crate::ops::fir::geometry::Geometry;

/// The filter, and what it was designed for.
#[derive(Clone, Copy)]
pub(crate) struct ResamplerDesign {
    pub sinc: Sinc,
    pub ratio: Ratio,
    pub pass_band: f64,
    pub attenuation_db: f64,
}

impl ResamplerDesign {
    pub fn new(ratio: Ratio, pass_band: f64, attenuation_db: f64) -> Result<Self> {
        let sinc = Sinc::new(ratio.limits()[0], pass_band, attenuation_db)?;
        Ok(Self { sinc, ratio, pass_band, attenuation_db })
    }

    pub fn interpolating(&self, filter: Filter, geometry: Geometry) -> Result<Resampler> {
        if !matches!(geometry.mode, Mode::Full | Mode::Same | Mode::Causal) {
            let what = format!("a resampler in mode {:?}", geometry.mode);
            return Err(Error::unsupported(what, "use mode Full, Same or Causal"));
        }
        Ok(Resampler::new(self.sinc, self.ratio, filter, geometry))
    }
}
