//! The description of short-time spectra.

use std::sync::Arc;

use ndarray::ArrayView2;

use super::spectra_plan::SpectraPlan;
use crate::array::{Edge, Element, Mode, Sample};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::reference::widen;
use crate::ops::spectral::{
    BandMatrix, Detrend, InverseOperation, MAX_SIZE, Quantity, SpectralOperation, SpectralSettings,
};
use crate::plan::AnyPlan;
use crate::size;

/// Short-time spectra: a signal is cut into *frames*, and each is detrended, windowed and transformed, in one pass.
///
/// Each of [`stft`](Self::stft), [`magnitude`](Self::magnitude), [`power`](Self::power), [`welch`](Self::welch),
/// [`cross`](Self::cross), [`csd`](Self::csd) and [`inverse`](Self::inverse) checks the settings, and makes a plan. Real
/// samples give the bins from 0 to half the sample rate, and complex ones all, in the order of an FFT's.
///
/// ```
/// use firnace::design::Window;
/// use firnace::{Detrend, Device, Spectra};
///
/// let tone: Vec<f32> = (0..8000).map(|n| (std::f32::consts::TAU * (n % 8) as f32 / 8.0).sin()).collect();
/// let spectra = Spectra::new(&Window::Hann.periodic(256)?)?.detrend(Detrend::Constant).density(8000.0);
/// let density = spectra.welch::<f32>(&Device::auto())?.apply(&tone)?;
///
/// // A bin is 31.25 Hz wide, and the tone's power of one half lies around 1000 Hz.
/// assert!((31.25 * (density[31] + density[32] + density[33]) - 0.5).abs() < 1e-5);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "spectra are not computed until they are planned"]
pub struct Spectra {
    settings: SpectralSettings,
    units: Units,
}

#[derive(Clone, Copy, Debug)]
enum Units {
    Plain,
    Spectrum,
    Density { rate: f64 },
}

impl Spectra {
    /// The most samples in a frame with its padding, and from one frame to the next.
    pub const MAX_SIZE: usize = MAX_SIZE;

    /// Frames as long as `window`, which overlap by half and lie within the signal. They are not detrended or scaled.
    ///
    /// # Errors
    ///
    /// A window that is empty, or longer than [`Spectra::MAX_SIZE`].
    pub fn new<H: Sample>(window: &[H]) -> Result<Self> {
        let len = size::at_most("the length of a frame", window.len() as u128, MAX_SIZE)?;
        if len == 0 {
            return Err(Error::unsupported("an empty window", "it needs at least one sample"));
        }
        let complex = if H::IS_COMPLEX { window } else { &[] };
        let settings = SpectralSettings {
            window: window.iter().map(|&value| widen(value).re).collect(),
            imaginary: complex.iter().map(|&value| widen(value).im).collect(),
            hop: len - len / 2,
            ..SpectralSettings::plain(len)
        };
        Ok(Self { settings, units: Units::Plain })
    }

    /// Starts a frame every `hop` samples.
    pub fn hop(mut self, hop: usize) -> Self {
        self.settings.hop = hop;
        self
    }

    /// Pads each frame with zeros to `size` samples. Any size works, and products of 2, 3, 5 and 7 are the fastest.
    pub fn size(mut self, size: usize) -> Self {
        self.settings.size = size;
        self
    }

    /// Subtracts each frame's mean or its straight line. However large that is, the rest keeps its digits.
    pub fn detrend(mut self, detrend: Detrend) -> Self {
        self.settings.detrend = detrend;
        self
    }

    /// Places the frames as a filter's windows. [`Mode::Same`] centres frame `n` on sample `n * hop`.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// Chooses what frames find past the signal's ends, in place of zeros.
    pub fn edge(mut self, edge: Edge<f64>) -> Self {
        self.settings.edge = edge.map(Into::into);
        self
    }

    /// Gives the negative frequencies of real samples too. A complex window always does.
    pub fn two_sided(mut self) -> Self {
        self.settings.is_two_sided = true;
        self
    }

    /// Scales powers as a density per hertz at this sample `rate`, as SciPy's `scaling="density"` does.
    ///
    /// One-sided powers then include the negative frequencies.
    pub fn density(self, rate: f64) -> Self {
        Self { units: Units::Density { rate }, ..self }
    }

    /// Scales powers so that a tone's bin holds its mean square, as SciPy's `scaling="spectrum"` does.
    pub fn mean_square(self) -> Self {
        Self { units: Units::Spectrum, ..self }
    }

    /// Gives a sum for each band, in place of the magnitudes or powers of the bins: a mel spectrogram, for one.
    ///
    /// `weights` has a row for each band, and a column for each bin.
    pub fn bands<H: Sample<Real = H> + Into<f64>>(
        mut self,
        weights: ArrayView2<'_, H>,
    ) -> Result<Self> {
        self.settings.bands = Some(Arc::new(BandMatrix::new(weights)?));
        Ok(self)
    }

    /// The frequency of each bin for samples `T`, in the unit of the sample `rate`.
    pub fn frequencies<T: Sample>(&self, rate: f64) -> Vec<f64> {
        let (size, is_one_sided) = (self.settings.size.min(MAX_SIZE), self.is_one_sided::<T>());
        let turns = |bin: usize| {
            bin as f64 - if is_one_sided || 2 * bin < size { 0.0 } else { size as f64 }
        };
        let bins = if is_one_sided { size / 2 + 1 } else { size };
        (0..bins).map(|bin| turns(bin) * rate / size as f64).collect()
    }

    fn is_one_sided<T: Sample>(&self) -> bool {
        !(self.settings.is_two_sided || T::IS_COMPLEX) && self.settings.imaginary.is_empty()
    }

    /// Plans the complex spectrum of each frame.
    pub fn stft<T: Sample>(&self, device: &Device) -> Result<SpectraPlan<T, T, T::Complex>> {
        self.plan(Quantity::Complex, false, device)
    }

    /// Plans its magnitude.
    pub fn magnitude<T: Sample>(&self, device: &Device) -> Result<SpectraPlan<T, T, T::Real>> {
        self.plan(Quantity::Magnitude, false, device)
    }

    /// Plans its power: a spectrogram.
    pub fn power<T: Sample>(&self, device: &Device) -> Result<SpectraPlan<T, T, T::Real>> {
        self.plan(Quantity::Power, false, device)
    }

    /// Plans the mean power over all frames, by Welch's method. The output has no axis of frames.
    pub fn welch<T: Sample>(&self, device: &Device) -> Result<SpectraPlan<T, T, T::Real>> {
        self.plan(Quantity::Power, true, device)
    }

    /// Plans the conjugate of one signal's spectra times another's. The input's first axis holds the two.
    pub fn cross<T: Sample>(&self, device: &Device) -> Result<SpectraPlan<T, T, T::Complex>> {
        self.plan(Quantity::Cross, false, device)
    }

    /// Plans the mean of [`Spectra::cross`] over all frames.
    pub fn csd<T: Sample>(&self, device: &Device) -> Result<SpectraPlan<T, T, T::Complex>> {
        self.plan(Quantity::Cross, true, device)
    }

    /// Plans the way back from [`Spectra::stft`], by overlap-add, to the signal whose spectra are the nearest.
    ///
    /// The input's last two axes are the frames and the bins, whichever axis a call names. The output has all
    /// samples that the frames cover from the signal's start on. A trend is not restored, nor a sample that every window zeroes.
    pub fn inverse<T: Sample>(
        &self,
        device: &Device,
    ) -> Result<SpectraPlan<T::Complex, T::Complex, T>> {
        let window = self.settings.imaginary.iter().map(|value| -value).collect();
        let settings = SpectralSettings {
            imaginary: window,
            scale: self.scale()?.recip(),
            averages: true,
            ..self.settings.clone()
        };
        inverse_spectra(&settings, Element::of::<T>(), device).map(SpectraPlan::new)
    }

    /// Plans the analytic signal of real lines of `len` samples, as `scipy.signal.hilbert` gives it.
    ///
    /// A line is one frame, so its outputs lie along a new last axis.
    pub fn analytic<T: Sample<Real = T>>(
        len: usize,
        device: &Device,
    ) -> Result<SpectraPlan<T, T, T::Complex>> {
        // The Hilbert transform of a constant is 0, so this only keeps the digits under an offset.
        let settings = SpectralSettings {
            quantity: Quantity::Analytic,
            detrend: Detrend::Constant,
            ..SpectralSettings::plain(len)
        };
        spectra(&settings, Element::of::<T>(), device).map(SpectraPlan::new)
    }

    fn plan<T: Sample, O>(
        &self,
        quantity: Quantity,
        averages: bool,
        device: &Device,
    ) -> Result<SpectraPlan<T, T, O>> {
        let is_power = matches!(quantity, Quantity::Power | Quantity::Cross)
            && !matches!(self.units, Units::Plain);
        let interior = if self.is_one_sided::<T>() && is_power { 2.0 } else { 1.0 };
        let settings = SpectralSettings {
            quantity,
            averages,
            interior,
            scale: self.scale()?,
            ..self.settings.clone()
        };
        spectra(&settings, Element::of::<T>(), device).map(SpectraPlan::new)
    }

    /// The factor on the window.
    fn scale(&self) -> Result<f64> {
        let parts = [&self.settings.window, &self.settings.imaginary];
        let square: f64 = match self.units {
            Units::Plain => return Ok(1.0),
            Units::Spectrum => parts.iter().map(|part| part.iter().sum::<f64>().powi(2)).sum(),
            Units::Density { rate } => {
                rate * parts
                    .iter()
                    .flat_map(|part| part.iter())
                    .map(|value| value * value)
                    .sum::<f64>()
            }
        };
        if !(square > 0.0 && square.is_finite()) {
            let reason = "the sample rate must be positive, and the window's sum finite and not 0";
            return Err(Error::unsupported(format!("scaling by {:?}", self.units), reason));
        }
        Ok(square.sqrt().recip())
    }
}

/// Plans spectra for samples of a type that is a value.
pub fn spectra(settings: &SpectralSettings, samples: Element, device: &Device) -> Result<AnyPlan> {
    let operation = SpectralOperation::new(settings, samples)?;
    let (output, mut plan) = (operation.output_format(), AnyPlan::new(operation, device));
    plan.conversion.output = Some(output);
    Ok(plan)
}

/// Plans their overlap-add, under the window as it is given. `samples` is the type of its output.
pub fn inverse_spectra(
    settings: &SpectralSettings,
    samples: Element,
    device: &Device,
) -> Result<AnyPlan> {
    let operation = InverseOperation::new(settings, samples)?;
    let (output, mut plan) = (operation.output_format(), AnyPlan::new(operation, device));
    plan.conversion.output = Some(output);
    Ok(plan)
}
