//! The description of a filter.

use std::fmt;
use std::ops::RangeBounds;

use ndarray::ArrayView2;
use num_complex::Complex;

use super::device::Device;
use super::plan::Plan;
use super::taps::Taps;
use super::view::DeviceView;
use super::view_2d::DeviceView2;
use crate::design::{self, Band, Window};
use crate::dispatch::Engines;
use crate::error::{Error, Result};
use crate::gpu::Tuning;
use crate::problem::{self, Edge, Filter, Geometry, Method, Mode, Pairing, Sample, check_rate};
use crate::runtime::Foreign;
use crate::size;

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
    taps: Taps,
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
        Ok(Self::of(Taps::on_host([1, taps.len()], taps.iter())?, |_| Pairing::Shared))
    }

    /// A row of taps for each line of the input.
    ///
    /// Lines are counted in row-major order of the axes that are not filtered, and the rows broadcast
    /// as NumPy's would: `C` rows serve a batch of shape `(B, C, N)`, and on `(1, N)` they are a bank.
    pub fn per_line<H: Sample>(taps: ArrayView2<'_, H>) -> Result<Self> {
        Ok(Self::of(Taps::on_host(taps.dim().into(), taps.iter())?, Pairing::PerLine))
    }

    /// A bank: for each line that goes in, one comes out for each of the `F` rows of taps.
    ///
    /// A slice gives those lines one after another. In an array, the first axis that is not filtered
    /// grows `F` times, filter after filter: `(C, N)` along axis 1 gives `(F * C, L)`, and `(N, C)`
    /// along axis 0 gives `(L, F * C)`.
    pub fn bank<H: Sample>(taps: ArrayView2<'_, H>) -> Result<Self> {
        Ok(Self::of(Taps::on_host(taps.dim().into(), taps.iter())?, Pairing::Bank))
    }

    /// Like [`Fir::new`], from taps on a device, which are copied in the order of its queue.
    ///
    /// They must have the samples' precision, and the plan must be for the same device. On a card,
    /// nothing waits for them, so the plan's calls all run there. A tap that is not finite cannot be
    /// refused there: it may turn any output of its filter into NaN, and no other.
    pub fn on_device<'a, H: Sample>(taps: impl Into<DeviceView<'a, H>>) -> Result<Self> {
        Ok(Self::of(Taps::on_device(taps.into().into())?, |_| Pairing::Shared))
    }

    /// Like [`Fir::per_line`], with taps as for [`Fir::on_device`].
    pub fn per_line_on_device<H: Sample>(taps: DeviceView2<'_, H>) -> Result<Self> {
        Ok(Self::of(Taps::on_device(taps)?, Pairing::PerLine))
    }

    /// Like [`Fir::bank`], with taps as for [`Fir::on_device`].
    pub fn bank_on_device<H: Sample>(taps: DeviceView2<'_, H>) -> Result<Self> {
        Ok(Self::of(Taps::on_device(taps)?, Pairing::Bank))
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

    /// `pair` is given the number of rows.
    fn of(taps: Taps, pair: fn(usize) -> Pairing) -> Self {
        let [rows, len] = taps.shape;
        Self {
            taps,
            pairing: pair(rows),
            geometry: Geometry {
                taps: len,
                mode: Mode::Same,
                correlate: false,
                up: 1,
                down: 1,
                kept: None,
            },
            edge: Edge::Zero,
            method: Method::Auto,
            tuning: Tuning::default(),
            baked: None,
            once: false,
        }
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
    /// `Causal`, and the method may be `Fft` only with at least `up` taps.
    pub fn rate(mut self, up: usize, down: usize) -> Self {
        (self.geometry.up, self.geometry.down) = (up, down);
        self
    }

    /// Keeps only this range of each line's outputs, and spends no work on the others.
    ///
    /// A range that reaches past the last output ends there. [`Fir::plan`] refuses one that ends before
    /// it starts, and such a plan cannot stream.
    ///
    /// ```
    /// use firnace::{Device, Fir, Mode};
    ///
    /// let (a, b) = ([0.0, 1.0, 2.0, 0.0], [1.0, 2.0, 0.0, 0.0]);
    /// // Lag 0 is output `b.len() - 1` of the full correlation.
    /// let lags = Fir::new(&b)?.correlate().mode(Mode::Full).outputs(3 - 1..=3 + 1);
    /// assert_eq!(lags.plan::<f64>(&Device::auto())?.apply(&a)?, [0.0, 2.0, 5.0]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    pub fn outputs(mut self, range: impl RangeBounds<usize>) -> Self {
        self.geometry.kept = Some(size::ends(range.start_bound(), range.end_bound(), usize::MAX));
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
        let filter = Filter {
            len,
            count: self.taps.shape[0],
            skipped: 0,
            up,
            down,
            edge: self.edge.map(|value| T::narrow(value).widen()),
            method: self.method,
            once: self.once,
            is_phase: false,
            real_bytes: size_of::<T::Real>(),
            parts: 1 + usize::from(T::IS_COMPLEX),
            tap_parts: self.taps.parts,
        };
        // A correlation takes the taps in the other order than they were baked in.
        let baked = self.baked.clone().filter(|_| !self.geometry.correlate);
        let mut engines = Engines::new(filter, self.geometry.correlate, self.tuning.clone(), baked);
        self.taps.give::<T>(&mut engines, device)?;
        Ok(Plan::new(device, self.geometry, self.pairing, engines))
    }

    fn check(&self, complex_samples: bool) -> Result<()> {
        self.geometry.check()?;
        if self.method == Method::Fft && self.geometry.up > self.geometry.taps {
            let what =
                format!("Method::Fft with up = {} and fewer taps than that", self.geometry.up);
            return Err(Error::unsupported(what, "use Method::Auto or Method::Direct"));
        }
        let advice = "convert the samples to a complex type";
        match self.edge {
            _ if complex_samples => Ok(()),
            _ if self.taps.parts == 2 => {
                let advice =
                    "convert the samples to a complex type, or plan for one and call Plan::reading";
                Err(Error::unsupported("a complex filter on real samples", advice))
            }
            Edge::Constant(value) if value.im != 0.0 => Err(Error::unsupported(
                format!("the edge constant {value} on real samples"),
                advice,
            )),
            _ => Ok(()),
        }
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
