//! The description of a filter.

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView2;
use num_complex::Complex;

use super::device::Device;
use super::plan::Plan;
use crate::design::{self, Band, Window};
use crate::dispatch::Engines;
use crate::error::{Error, Result};
use crate::gpu::Tuning;
use crate::problem::{self, Edge, Filter, Geometry, Method, Mode, Pairing, Sample, check_rate};
use crate::runtime::Foreign;
use crate::size::{self, Bytes};

/// A finite impulse response filter: taps and settings, not yet tied to a sample type or a device.
///
/// Taps may be of any [`Sample`] type, and are rounded to the precision of the plan. Real taps go
/// with any samples, complex taps with complex ones. The settings start as [`Mode::Same`],
/// [`Edge::Zero`], [`Method::Auto`] and no rate change, and are checked by [`Fir::plan`].
///
/// ```
/// use firnace::{Device, Edge, Fir};
///
/// let smooth = Fir::new(&[0.25, 0.5, 0.25])?.edge(Edge::Nearest).plan::<f32>(&Device::auto())?;
/// assert_eq!(smooth.apply(&[4.0, 8.0, 4.0])?, [5.0, 6.0, 5.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a filter does nothing until it is planned"]
pub struct Fir {
    /// Row after row. A complex tap is its two parts.
    parts: Arc<Vec<f64>>,
    complex: bool,
    rows: usize,
    pub(super) pairing: Pairing,
    pub(super) geometry: Geometry,
    edge: Edge<Complex<f64>>,
    method: Method,
    tuning: Tuning,
    baked: Option<Foreign>,
    once: bool,
}

impl Fir {
    /// The most taps that one filter may have.
    pub const MAX_TAPS: usize = problem::MAX_TAPS;
    /// The largest factor of a rate change.
    pub const MAX_RATE: usize = problem::MAX_RATE;

    /// One filter, for every line of the input.
    ///
    /// # Errors
    ///
    /// No taps, more than [`Fir::MAX_TAPS`], or a tap that is not finite.
    pub fn new<H: Sample>(taps: &[H]) -> Result<Self> {
        Self::from_rows(Pairing::Shared, [1, taps.len()], taps.iter())
    }

    /// A row of taps for each line of the input.
    ///
    /// Lines are counted in row-major order of the axes that are not filtered, and the rows broadcast
    /// as NumPy's would: `C` rows serve a batch of shape `(B, C, N)`, and on `(1, N)` they are a bank.
    pub fn per_line<H: Sample>(taps: ArrayView2<'_, H>) -> Result<Self> {
        Self::from_rows(Pairing::PerLine(taps.nrows()), taps.dim().into(), taps.iter())
    }

    /// A bank: for each line that goes in, one comes out for each of the `F` rows of taps.
    ///
    /// A slice gives those lines one after another. In an array, the first axis that is not filtered
    /// grows `F` times, filter after filter: `(C, N)` along axis 1 gives `(F * C, L)`, and `(N, C)`
    /// along axis 0 gives `(L, F * C)`.
    pub fn bank<H: Sample>(taps: ArrayView2<'_, H>) -> Result<Self> {
        Self::from_rows(Pairing::Bank(taps.nrows()), taps.dim().into(), taps.iter())
    }

    /// The filter of `scipy.signal.resample_poly`, which changes the rate by `up / down`.
    ///
    /// With the factors reduced, it is a Kaiser-windowed low pass of `20 * max(up, down) + 1` taps.
    /// At equal factors it passes the signal unchanged.
    pub fn resampler(up: usize, down: usize) -> Result<Self> {
        let divisor = if up == 0 || down == 0 { 1 } else { num_integer::gcd(up, down) };
        let (up, down) = (up / divisor, down / divisor);
        check_rate(up, down)?;
        let larger = up.max(down);
        if larger == 1 {
            return Ok(Self::new(&[1.0])?.method(Method::Direct));
        }
        let len = size::at_most(
            "the number of taps to resample with",
            20 * larger as u128 + 1,
            Self::MAX_TAPS,
        )?;
        let band = Band::Lowpass(1.0 / larger as f64);
        let mut taps = design::firwin(len, band, Window::Kaiser { beta: 5.0 }, 2.0)?;
        taps.iter_mut().for_each(|tap| *tap *= up as f64);
        Ok(Self::new(&taps)?.rate(up, down))
    }

    fn from_rows<'a, H: Sample>(
        pairing: Pairing,
        [rows, len]: [usize; 2],
        taps: impl Iterator<Item = &'a H>,
    ) -> Result<Self> {
        if rows == 0 || len == 0 {
            return Err(Error::NoTaps);
        }
        size::at_most("the number of taps", len as u128, Self::MAX_TAPS)?;
        let width = if H::IS_COMPLEX { 2 } else { 1 };
        let mut parts = size::zeros(size::product("the number of taps", &[rows, len, width])?)?;
        for (index, (parts, tap)) in parts.chunks_exact_mut(width).zip(taps).enumerate() {
            let tap = finite(index, tap.widen())?;
            parts.copy_from_slice(&[tap.re, tap.im][..width]);
        }
        Ok(Self {
            parts: Arc::new(parts),
            complex: H::IS_COMPLEX,
            rows,
            pairing,
            geometry: Geometry { taps: len, mode: Mode::Same, correlate: false, up: 1, down: 1 },
            edge: Edge::Zero,
            method: Method::Auto,
            tuning: Tuning::default(),
            baked: None,
            once: false,
        })
    }

    pub(crate) fn with_baked(self, baked: Option<Foreign>) -> Self {
        Self { baked, ..self }
    }

    /// For a plan that makes one call.
    pub(super) fn once(self) -> Self {
        Self { once: true, ..self }
    }

    /// Chooses which outputs to give.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.geometry.mode = mode;
        self
    }

    /// Chooses how the signal continues past its ends.
    pub fn edge(self, edge: Edge<f64>) -> Self {
        self.complex_edge(edge.map(Complex::from))
    }

    /// Like [`Fir::edge`], for a constant with an imaginary part.
    pub fn complex_edge(mut self, edge: Edge<Complex<f64>>) -> Self {
        self.edge = edge;
        self
    }

    /// Forces how the sum is computed.
    pub fn method(mut self, method: Method) -> Self {
        self.method = method;
        self
    }

    /// Correlates instead of convolving: the taps are reversed and conjugated.
    pub fn correlate(mut self) -> Self {
        self.geometry.correlate = true;
        self
    }

    /// Puts `up - 1` zeros after each sample, filters, and keeps every `down`-th output.
    ///
    /// Only the outputs kept are computed. With `up` above 1, the mode must be `Full`, `Same` or
    /// `Causal`, and the method not `Fft`.
    pub fn rate(mut self, up: usize, down: usize) -> Self {
        (self.geometry.up, self.geometry.down) = (up, down);
        self
    }

    /// Overrides the GPU planner.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.tuning = tuning;
        self
    }

    /// Checks the settings and makes a plan for samples of type `T` on `device`.
    ///
    /// This is cheap. Tables are computed and kernels compiled by the first call that needs them.
    pub fn plan<T: Sample>(&self, device: &Device) -> Result<Plan<T>> {
        self.check(T::IS_COMPLEX)?;
        let Geometry { taps: len, up, down, .. } = self.geometry;
        let taps = if self.complex { self.rounded::<T>() } else { self.rounded::<T::Real>() }?;
        let filter = Filter {
            len,
            count: self.rows,
            skipped: 0,
            up,
            down,
            edge: self.edge.map(|value| T::narrow(value).widen()),
            method: self.method,
            once: self.once,
            real_bytes: size_of::<T::Real>(),
            parts: 1 + usize::from(T::IS_COMPLEX),
            tap_parts: 1 + usize::from(self.complex),
        };
        // A correlation takes the taps in the other order than they were baked in.
        let baked = self.baked.clone().filter(|_| !self.geometry.correlate);
        let engines = Engines::new(filter, taps, self.tuning.clone(), baked);
        Ok(Plan::new(device, self.geometry, self.pairing, engines))
    }

    fn check(&self, complex_samples: bool) -> Result<()> {
        self.geometry.check()?;
        if self.method == Method::Fft && self.geometry.up > 1 {
            let what = format!("Method::Fft with up = {}", self.geometry.up);
            return Err(Error::unsupported(what, "use Method::Auto or Method::Direct"));
        }
        let advice = "convert the samples to a complex type";
        match self.edge {
            _ if complex_samples => Ok(()),
            _ if self.complex => {
                Err(Error::unsupported("a complex filter on real samples", advice))
            }
            Edge::Constant(value) if value.im != 0.0 => Err(Error::unsupported(
                format!("the edge constant {value} on real samples"),
                advice,
            )),
            _ => Ok(()),
        }
    }

    /// The taps that the sum is taken with, in the plan's precision.
    fn rounded<H: Sample>(&self) -> Result<Bytes> {
        let width = if self.complex { 2 } else { 1 };
        let mut bytes = Bytes::zeroed(size::bytes_of::<H>(self.parts.len() / width)?)?;
        let taps: &mut [H] = bytemuck::cast_slice_mut(&mut bytes);
        let sign = if self.geometry.correlate { -1.0 } else { 1.0 };
        for (index, (tap, parts)) in taps.iter_mut().zip(self.parts.chunks_exact(width)).enumerate()
        {
            *tap = H::narrow(Complex::new(parts[0], parts.get(1).map_or(0.0, |im| sign * im)));
            if !tap.widen().is_finite() {
                let value = parts.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
                return Err(Error::TapNotFinite { index, value: value.unwrap_or_default() });
            }
        }
        if self.geometry.correlate {
            taps.chunks_exact_mut(self.geometry.taps).for_each(<[H]>::reverse);
        }
        Ok(bytes)
    }
}

fn finite(index: usize, tap: Complex<f64>) -> Result<Complex<f64>> {
    match [tap.re, tap.im].into_iter().find(|part| !part.is_finite()) {
        Some(value) => Err(Error::TapNotFinite { index, value }),
        None => Ok(tap),
    }
}

impl fmt::Debug for Fir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fir")
            .field("pairing", &self.pairing)
            .field("geometry", &self.geometry)
            .field("edge", &self.edge)
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}
