//! Filters: their description, their plans, and the ways to apply one.

mod apply;
mod engines;
mod enqueue;
mod explanation;
mod geometry;
mod layout;
mod one_off;
mod plan;
mod separable;
mod streaming;

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView2;
use num_complex::Complex;

use crate::backend::accelerator::Foreign;
use crate::design::{self, Band, Window};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::plan::Tuning;
use crate::problem::{Filter, Taps};
use crate::sample::Sample;
use crate::settings::{Edge, Method, Mode};
use crate::size;
use engines::Engines;
pub use explanation::Explanation;
use geometry::{Geometry, Lines};
pub use one_off::{convolve, correlate, resample_poly, upfirdn};
pub use plan::Plan;
pub use separable::Separable;
pub use streaming::Streaming;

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
    lines: Lines,
    geometry: Geometry,
    edge: Edge<Complex<f64>>,
    method: Method,
    tuning: Tuning,
    baked: Option<Foreign>,
}

impl Fir {
    /// The most taps that one filter may have.
    pub const MAX_TAPS: usize = 1 << 26;
    /// The largest factor of a rate change.
    pub const MAX_RATE: usize = 1 << 24;

    /// One filter, for every line of the input.
    ///
    /// # Errors
    ///
    /// No taps, more than [`Fir::MAX_TAPS`], or a tap that is not finite.
    pub fn new<H: Sample>(taps: &[H]) -> Result<Self> {
        Self::from_rows(Lines::Any, [1, taps.len()], taps.iter())
    }

    /// A row of taps for each line of the input.
    ///
    /// Lines are counted in row-major order of the axes that are not filtered.
    pub fn per_line<H: Sample>(taps: ArrayView2<'_, H>) -> Result<Self> {
        Self::from_rows(Lines::Each(taps.nrows()), taps.dim().into(), taps.iter())
    }

    /// A bank: one signal goes in, and a line comes out for each row of taps.
    ///
    /// A slice gives those lines one after another. An array of shape `(1, N)` along axis 1 gives
    /// `(filters, L)`, and one of shape `(N, 1)` along axis 0 gives `(L, filters)`.
    pub fn bank<H: Sample>(taps: ArrayView2<'_, H>) -> Result<Self> {
        Self::from_rows(Lines::Bank(taps.nrows()), taps.dim().into(), taps.iter())
    }

    /// The filter of `scipy.signal.resample_poly`, which changes the rate by `up / down`.
    ///
    /// With the factors reduced, it is a Kaiser-windowed low pass of `20 * max(up, down) + 1` taps.
    /// At equal factors it passes the signal unchanged.
    pub fn resampler(up: usize, down: usize) -> Result<Self> {
        let divisor = if up == 0 || down == 0 { 1 } else { num_integer::gcd(up, down) };
        let (up, down) = (up / divisor, down / divisor);
        geometry::check_rate(up, down)?;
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
        lines: Lines,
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
            lines,
            geometry: Geometry { taps: len, mode: Mode::Same, correlate: false, up: 1, down: 1 },
            edge: Edge::Zero,
            method: Method::Auto,
            tuning: Tuning::default(),
            baked: None,
        })
    }

    pub(crate) fn with_baked(self, baked: Option<Foreign>) -> Self {
        Self { baked, ..self }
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
        let taps =
            if self.complex { Taps::Complex(self.rounded()?) } else { Taps::Real(self.rounded()?) };
        let filter =
            Filter { taps, len, up, down, edge: self.edge.map(T::narrow), method: self.method };
        // A correlation takes the taps in the other order than they were baked in.
        let baked = self.baked.clone().filter(|_| !self.geometry.correlate);
        let engines = Engines::new(device, filter, self.tuning.clone(), baked);
        Ok(Plan::new(self.geometry, self.lines, engines))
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
    fn rounded<H: Sample>(&self) -> Result<Vec<H>> {
        let width = if self.complex { 2 } else { 1 };
        let mut taps = size::zeros::<H>(self.parts.len() / width)?;
        let sign = if self.geometry.correlate { -1.0 } else { 1.0 };
        for (index, (tap, parts)) in taps.iter_mut().zip(self.parts.chunks_exact(width)).enumerate()
        {
            *tap = H::narrow(Complex::new(parts[0], parts.get(1).map_or(0.0, |im| sign * im)));
            finite(index, tap.widen())?;
        }
        if self.geometry.correlate {
            taps.chunks_exact_mut(self.geometry.taps).for_each(<[H]>::reverse);
        }
        Ok(taps)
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
            .field("lines", &self.lines)
            .field("geometry", &self.geometry)
            .field("edge", &self.edge)
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}
