//! The description of a filter.

mod planning;

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use ndarray::ArrayView2;
use num_complex::Complex;

use super::taps::Taps;
use crate::array::{Edge, Method, Mode, Sample};
use crate::design::{self, Band};
use crate::device::{DeviceView, DeviceView2};
use crate::error::Result;
use crate::exec::Tuning;
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::pairing::Pairing;
use crate::ops::iir::causal::CallState;
use crate::ops::iir::pass::Padding;
use crate::ops::iir::recursion::Recursion;
use crate::ops::resample::ResamplerDesign;
use crate::runtime::Foreign;
use crate::{array, size};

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
    pub(super) source: Coefficients,
    pub(super) pairing: Pairing,
    pub(super) geometry: Geometry,
    edge: Edge<Complex<f64>>,
    method: Method,
    tuning: Tuning,
    baked: Option<Foreign>,
    once: bool,
    zero_phase: Option<(Padding, Option<usize>)>,
    shift: Option<f64>,
    /// For a plan whose calls each take a state and leave one.
    pub(super) state: Option<CallState>,
    /// As in a [`Filter`].
    pub(super) in_chunks: bool,
    pub(super) skips_zeros: bool,
    pub(super) gain: Option<f64>,
    pub(super) is_box: bool,
}

#[derive(Clone)]
pub(super) enum Coefficients {
    Taps(Taps),
    /// The geometry counts it as one tap.
    Recursion(Arc<Recursion>),
    /// So it does this, and keeps its rates at 1.
    Resampler(ResamplerDesign),
}

impl Fir {
    /// The most taps that one filter may have.
    pub const MAX_TAPS: usize = array::MAX_TAPS;
    /// The largest factor of a rate change.
    pub const MAX_RATE: usize = array::MAX_RATE;

    /// One filter, for every line of the input.
    ///
    /// # Errors
    ///
    /// No taps, more than [`Fir::MAX_TAPS`], or a tap that is not finite.
    pub fn new<H: Sample>(taps: &[H]) -> Result<Self> {
        Ok(Self::of(Taps::on_host([1, taps.len()], taps.iter())?, |_| Pairing::Shared))
    }

    /// A low-pass, high-pass, band-pass or band-stop filter, for cutoffs in the unit of the sample `rate`.
    ///
    /// Its gain is a half at each cutoff. A tenth of the narrowest band away from those, it is flat within 0.001 dB on one
    /// side and under -80 dB on the other. It does not delay the signal. [`design`](crate::design) makes other filters.
    ///
    /// # Errors
    ///
    /// Cutoffs that do not rise strictly between 0 and `rate / 2`, or a band so narrow that it takes too many taps.
    pub fn band(band: Band, rate: f64) -> Result<Self> {
        Self::new(&design::taps_for(band, rate)?)
    }

    /// The blur of `scipy.ndimage.gaussian_filter1d`, with a deviation of `sigma` samples and [`Edge::Reflect`].
    ///
    /// # Errors
    ///
    /// Those of [`design::gaussian`].
    pub fn gaussian(sigma: f64) -> Result<Self> {
        Ok(Self::new(&design::gaussian(sigma, 4.0)?)?.edge(Edge::Reflect))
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
    /// They must have the samples' precision, and the plan must be for the same device. On a GPU,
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

    /// [`Iir::sections`](crate::Iir::sections), with all the settings of a `Fir`. The mode is [`Mode::Causal`], and must stay so.
    ///
    /// A change of rate with `up`, a forced method and most edges make it run as the taps of its impulse response.
    /// If it does not decay, it then takes up to 16,384 samples, and gives [`Error::DoesNotDecay`](crate::Error::DoesNotDecay) for more.
    pub fn sections<H: Sample>(sections: &[[H; 6]]) -> Result<Self> {
        Recursion::of_sections(sections, 1).map(Self::of_recursion)
    }

    /// Like [`Fir::sections`], for [`Iir::new`](crate::Iir::new).
    pub fn recursive<H: Sample>(b: &[H], a: &[H]) -> Result<Self> {
        Recursion::of_polynomials(b, a, 1).map(Self::of_recursion)
    }

    pub(super) fn of_recursion(recursion: Recursion) -> Self {
        let pairing =
            if recursion.count == 1 { Pairing::Shared } else { Pairing::PerLine(recursion.count) };
        Self::starting(Coefficients::Recursion(Arc::new(recursion)), pairing, 1).mode(Mode::Causal)
    }

    /// `pair` is given the number of rows.
    pub(super) fn of(taps: Taps, pair: fn(usize) -> Pairing) -> Self {
        let [rows, len] = taps.shape;
        Self::starting(Coefficients::Taps(taps), pair(rows), len)
    }

    pub(super) fn starting(source: Coefficients, pairing: Pairing, len: usize) -> Self {
        Self {
            source,
            pairing,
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
            zero_phase: None,
            shift: None,
            state: None,
            in_chunks: false,
            skips_zeros: false,
            gain: None,
            is_box: false,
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

    /// Multiplies sample `n` by `exp(2 pi i * turns_per_sample * n)` as it is loaded.
    ///
    /// That comes after the edge rule, so `n` is negative before the signal, and before a change of rate. The
    /// phase does not drift: at sample 2^40 it is within 1e-6 radians. The plan must be for complex samples,
    /// and may be [reading](crate::Plan::reading) real ones.
    ///
    /// ```
    /// use firnace::{Complex, Device, Fir, Scaling};
    ///
    /// let plan = Fir::new(&[1.0])?.shift(0.25).plan::<Complex<f32>>(&Device::auto())?;
    /// let turned = plan.reading::<f32>(Scaling::NONE)?.apply(&[1.0, 2.0, 3.0])?;
    /// assert_eq!(turned, [Complex::new(1.0, 0.0), Complex::new(0.0, 2.0), Complex::new(-3.0, 0.0)]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    pub fn shift(mut self, turns_per_sample: f64) -> Self {
        self.shift = Some(turns_per_sample);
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

    /// Filters forwards and then backwards, as `scipy.signal.sosfiltfilt` and `filtfilt` do.
    ///
    /// That squares the filter's gain and delays nothing. Each line is padded by `len` samples at both
    /// ends, or by SciPy's number for `None`, and must be longer than that. There is an output for each
    /// sample, which [`Fir::rate`] may thin as `scipy.signal.decimate` does.
    ///
    /// It takes one filter with taps on the host, and no mode, edge or `up`. A recursive one runs as a recursion,
    /// whatever the method. Such a plan cannot stream; see [`Plan::reach`](crate::Plan::reach).
    ///
    /// ```
    /// use firnace::{Device, Fir, Padding};
    ///
    /// let smooth = Fir::new(&[0.5, 0.5])?.zero_phase(Padding::Even, Some(1));
    /// assert_eq!(smooth.plan::<f32>(&Device::auto())?.apply(&[0.0, 8.0, 0.0, 0.0])?, [4.0, 4.0, 2.0, 0.0]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    pub fn zero_phase(mut self, padding: Padding, len: Option<usize>) -> Self {
        self.zero_phase = Some((padding, len));
        self
    }

    /// Overrides the GPU planner.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.tuning = tuning;
        self
    }
}

impl fmt::Debug for Fir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fir")
            .field("pairing", &self.pairing)
            .field("geometry", &self.geometry)
            .field("edge", &self.edge)
            .field("method", &self.method)
            .field("zero_phase", &self.zero_phase)
            .field("shift", &self.shift)
            .finish_non_exhaustive()
    }
}
