//! The description of a recursive filter.

use std::ops::RangeBounds;

use ndarray::{ArrayView2, ArrayView3};

use super::fir::Fir;
use super::plan::Plan;
use crate::array::{Edge, Sample};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::iir::pass::Padding;
use crate::ops::iir::recursion::Recursion;
use crate::plan::layout::to_dense;
use crate::size;

/// A recursive filter, with the results of `scipy.signal.sosfilt` and `lfilter`.
///
/// Its poles may lie anywhere. The coefficients, the state and the arithmetic are in `f64`, whatever the samples. Only
/// a large call on a GPU may take `f32` samples through a quick filter in `f32`, where the error stays under 1e-6.
///
/// A filter that decays recovers from a sample that is not finite: that counts as zero, and makes
/// [`Plan::reach`] outputs NaN. In one that does not, it reaches every later output.
///
/// ```
/// use firnace::{Device, Iir};
///
/// let halving = Iir::sections(&[[1.0, 0.0, 0.0, 1.0, -0.5, 0.0]])?;
/// assert_eq!(halving.plan::<f32>(&Device::auto())?.apply(&[8.0, 0.0, 1.0])?, [8.0, 4.0, 3.0]);
///
/// let integrator = Iir::new(&[1.0], &[1.0, -1.0])?;
/// assert_eq!(integrator.plan::<f64>(&Device::auto())?.apply(&[1.0; 20_000])?[19_999], 20_000.0);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a filter does nothing until it is planned"]
pub struct Iir(Fir);

impl Iir {
    /// From second-order sections, each `[b0, b1, b2, a0, a1, a2]`.
    ///
    /// # Errors
    ///
    /// No sections or more than 1024, a coefficient that is not finite, or an `a0` of zero.
    pub fn sections<H: Sample>(sections: &[[H; 6]]) -> Result<Self> {
        Fir::sections(sections).map(Self)
    }

    /// From a numerator and a denominator, which may be long and sparse.
    ///
    /// Rounding the coefficients of a long denominator moves its poles, and can make a narrow filter unstable. So
    /// design sections where you can.
    pub fn new<H: Sample>(b: &[H], a: &[H]) -> Result<Self> {
        Fir::recursive(b, a).map(Self)
    }

    /// Sections for each line of the input, in the shape `(lines, sections, 6)`.
    ///
    /// Lines are counted in row-major order of the axes that are not filtered. `C` filters serve a batch of shape `(B, C, N)`.
    pub fn sections_per_line<H: Sample>(sections: ArrayView3<'_, H>) -> Result<Self> {
        let (lines, len, _) = sections.dim();
        size::expect_shape("the sections", &[lines, len, 6], sections.shape())?;
        let recursion =
            Recursion::of_sections(to_dense(sections.into_dyn())?.as_chunks().0, lines)?;
        Ok(Self(Fir::of_recursion(recursion)))
    }

    /// A row of `b` and one of `a` for each line, as in [`Iir::sections_per_line`].
    pub fn per_line<H: Sample>(b: ArrayView2<'_, H>, a: ArrayView2<'_, H>) -> Result<Self> {
        if a.nrows() != b.nrows() {
            return Err(Error::shape("the denominators", &[b.nrows(), a.ncols()], a.shape()));
        }
        let recursion = Recursion::of_polynomials(
            &to_dense(b.view().into_dyn())?,
            &to_dense(a.into_dyn())?,
            b.nrows(),
        )?;
        Ok(Self(Fir::of_recursion(recursion)))
    }

    /// Starts each line as if its first sample had lasted for ever, and not from rest.
    ///
    /// That is SciPy's `zi = sosfilt_zi(sos) * x[0]`. A filter with a pole at 1 has no such state.
    pub fn steady_start(self) -> Self {
        Self(self.0.edge(Edge::Nearest))
    }

    /// Keeps every `down`-th output.
    pub fn down(self, down: usize) -> Self {
        Self(self.0.rate(1, down))
    }

    /// As [`Fir::shift`].
    pub fn shift(self, turns_per_sample: f64) -> Self {
        Self(self.0.shift(turns_per_sample))
    }

    /// As [`Fir::outputs`]. The recursion still runs over the samples before them.
    pub fn outputs(self, range: impl RangeBounds<usize>) -> Self {
        Self(self.0.outputs(range))
    }

    /// As [`Fir::zero_phase`].
    pub fn zero_phase(self, padding: Padding, len: Option<usize>) -> Self {
        Self(self.0.zero_phase(padding, len))
    }

    /// Checks the settings and makes a plan for samples of type `T` on `device`.
    pub fn plan<T: Sample>(&self, device: &Device) -> Result<Plan<T>> {
        self.0.plan(device)
    }
}

/// For the settings and the types that take taps. See [`Fir::sections`].
impl From<Iir> for Fir {
    fn from(iir: Iir) -> Self {
        iir.0
    }
}
