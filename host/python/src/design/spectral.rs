//! A step of the kind "spectra" or "inverse", as a plan.

use firnace::binding::{self, AnyPlan, BandMatrix, Quantity, SpectralSettings};
use firnace::ndarray::ArrayView;
use firnace::{Detrend, Device, Scaling};
use pyo3::prelude::*;

use super::{Design, element};
use crate::error::{Result, invalid};

/// `firnace._step.Framing`, which explains the fields.
#[derive(FromPyObject)]
pub struct Framing {
    length: usize,
    hop: usize,
    size: usize,
    quantity: String,
    before: i64,
    after: i64,
    detrend: String,
    is_two_sided: bool,
    scale: f64,
    interior: f64,
    time_origin: usize,
    bands: usize,
    averages: bool,
}

impl Framing {
    /// The points of its transforms for each sample.
    pub fn overlap(&self) -> f64 {
        self.size as f64 / self.hop.max(1) as f64
    }
}

impl Design {
    /// `taps` are the window, and then the weights of the bands.
    pub(super) fn spectra(&self, taps: &[f64], device: &Device) -> Result<AnyPlan> {
        let (Self(step, types, _), framing) = (self, &self.0.framing);
        let parts = 1 + usize::from(types.taps.starts_with("complex"));
        let reals = taps.iter().step_by(parts).copied();
        let len = if framing.bands > 0 { framing.length } else { reals.len() };
        let weights = Vec::from_iter(reals.clone().skip(len));
        let bands = (framing.bands > 0).then(|| -> Result<_> {
            let matrix =
                ArrayView::from_shape([framing.bands, weights.len() / framing.bands], &weights);
            Ok(BandMatrix::new(matrix.map_err(invalid)?)?.into())
        });
        let settings = SpectralSettings {
            window: reals.take(len).collect(),
            imaginary: taps.iter().skip(1).step_by(2).take(len * (parts - 1)).copied().collect(),
            scale: framing.scale,
            hop: framing.hop,
            size: framing.size,
            margins: Some([framing.before, framing.after]),
            edge: step.edge(0)?,
            detrend: match &*framing.detrend {
                "" => Detrend::None,
                "constant" => Detrend::Constant,
                "linear" => Detrend::Linear,
                other => return Err(invalid(format!("there is no trend '{other}'"))),
            },
            is_two_sided: framing.is_two_sided,
            quantity: match &*framing.quantity {
                "complex" | "samples" => Quantity::Complex,
                "magnitude" => Quantity::Magnitude,
                "power" => Quantity::Power,
                "cross" => Quantity::Cross,
                "analytic" => Quantity::Analytic,
                other => return Err(invalid(format!("there is no quantity '{other}'"))),
            },
            transforms: framing.quantity != "samples",
            interior: framing.interior,
            time_origin: framing.time_origin,
            bands: bands.transpose()?,
            averages: framing.averages,
            ..SpectralSettings::plain(framing.length)
        };
        let samples = element(&types.samples)?;
        if step.kind == "inverse" {
            return Ok(binding::inverse_spectra(&settings, samples, device)?);
        }
        Ok(binding::spectra(&settings, samples, device)?
            .reading(element(&types.reads)?, Scaling::NONE)?)
    }
}
