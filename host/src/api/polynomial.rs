//! A polynomial at every element of an array.

use std::fmt;
use std::marker::PhantomData;

use crate::array::Sample;
use crate::device::{Device, DeviceView, DeviceViewMut};
use crate::error::Result;
use crate::exec::Explanation;
use crate::ops::polynomial::PowerSeries;
use crate::plan::AnyPlan;
use crate::runtime::Foreign;

/// A polynomial in `f32` or `f64`, ready to evaluate on one device.
///
/// Coefficients come highest power first, as in `numpy.polyval`. Every device uses Horner's rule
/// with one FMA a coefficient, and so gives the same bits. The sum starts at the first coefficient,
/// not at zero as NumPy's does, so an infinite point need not give NaN.
///
/// ```
/// use firnace::{Device, Polynomial};
///
/// let parabola = Polynomial::new(&[2.0, -3.0, 1.0], &Device::auto())?; // 2x² - 3x + 1
/// assert_eq!(parabola.apply(&[0.0, 1.0, 4.0])?, [1.0, 0.0, 21.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct Polynomial<T: Sample<Real = T>>(AnyPlan, PhantomData<T>);

impl<T: Sample<Real = T>> Polynomial<T> {
    /// Copies the coefficients. This is cheap: the first call on a GPU compiles the kernel.
    ///
    /// # Errors
    ///
    /// No coefficients, or more than `u32::MAX`.
    pub fn new(coefficients: &[T], device: &Device) -> Result<Self> {
        Self::with_kernel(coefficients, None, device)
    }

    pub(crate) fn with_kernel(
        given: &[T],
        baked: Option<Foreign>,
        device: &Device,
    ) -> Result<Self> {
        Ok(Self(AnyPlan::new(PowerSeries::new(given, baked)?, device), PhantomData))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// Where and how a call on a slice of `len` points runs. The method is always [`Method::Direct`](crate::Method::Direct).
    pub fn explain(&self, len: usize) -> Result<Explanation> {
        self.0.explain(&[len], None)
    }

    /// The value at each of the points.
    pub fn apply(&self, points: &[T]) -> Result<Vec<T>> {
        self.0.apply_slice(points)
    }

    /// Like [`Polynomial::apply`], into a slice of the same length.
    pub fn apply_into(&self, points: &[T], values: &mut [T]) -> Result<()> {
        self.0.apply_slice_into(points, values)
    }

    /// Queues the same on the device's own memory, with no copy and no wait.
    pub fn enqueue<'a>(
        &self,
        points: impl Into<DeviceView<'a, T>>,
        values: impl Into<DeviceViewMut<'a, T>>,
    ) -> Result<()> {
        let points = points.into();
        self.0.enqueue(points, (&[points.len()], None), values.into())
    }
}

impl<T: Sample<Real = T>> fmt::Debug for Polynomial<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Polynomial").field(&self.0).finish()
    }
}
