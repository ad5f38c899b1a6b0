//! The description of a kernel of several dimensions.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{ArrayView, Axis, Dimension};
use num_complex::Complex;

use super::fir::Fir;
use super::line;
use super::plan_nd::PlanNd;
use crate::array::{Edge, Element, Method, Mode, Role, Sample, dense_strides};
use crate::device::{Device, DeviceView};
use crate::error::{Error, Result};
use crate::ops::fir::axes::{AxesFilter, FilteredAxis};
use crate::ops::fir::geometry::Geometry;
use crate::plan::AnyPlan;
use crate::plan::layout::to_dense;
use crate::size;

/// A kernel of several dimensions: to [`PlanNd`] what a [`Fir`] is to a [`Plan`](crate::Plan).
///
/// The mode places the outputs along each of its axes, and one edge rule extends them all. The types of
/// its taps and its first settings are those of a [`Fir`].
///
/// ```
/// use firnace::ndarray::{Axis, array};
/// use firnace::{Device, FirNd};
///
/// let kernel = FirNd::new(array![[1.0, 2.0], [3.0, 5.0]].view())?;
/// let plan = kernel.plan::<f32>(&[Axis(0), Axis(1)], &Device::auto())?;
/// assert_eq!(plan.apply(array![[1.0, 2.0], [3.0, 4.0]].view())?, array![[1.0, 4.0], [6.0, 21.0]]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a filter does nothing until it is planned"]
pub struct FirNd {
    /// All taps as one row, and the settings that the axes share.
    pub(super) flat: Fir,
    shape: Vec<usize>,
    /// One for each axis, unless the wrong number of origins was given.
    modes: Vec<Mode>,
}

impl FirNd {
    /// Copies the taps, in row-major order.
    ///
    /// # Errors
    ///
    /// No taps or no axes, more than [`Fir::MAX_TAPS`] in all, or a tap that is not finite.
    pub fn new<H: Sample, D: Dimension>(taps: ArrayView<'_, H, D>) -> Result<Self> {
        size::at_most("the number of taps", taps.len() as u128, Fir::MAX_TAPS)?;
        Self::of(taps.shape(), || Fir::new(&to_dense(taps.view().into_dyn())?))
    }

    /// From a row-major array of `shape` on a device, as [`Fir::on_device`] takes its taps.
    pub fn on_device<'a, H: Sample>(
        taps: impl Into<DeviceView<'a, H>>,
        shape: &[usize],
    ) -> Result<Self> {
        let taps = taps.into();
        size::expect_shape(
            "the taps",
            &[size::product("the number of taps", shape)?],
            &[taps.len()],
        )?;
        Self::of(shape, || Fir::on_device(taps))
    }

    pub(super) fn of(shape: &[usize], flat: impl FnOnce() -> Result<Fir>) -> Result<Self> {
        if shape.is_empty() {
            return Err(Error::unsupported("a kernel of 0 dimensions", "it needs at least one"));
        }
        Ok(Self { flat: flat()?, shape: shape.to_vec(), modes: vec![Mode::Same; shape.len()] })
    }

    /// Chooses which outputs to give, along every axis.
    ///
    /// [`Mode::Valid`] needs the array to be at least as large as the kernel on every axis, or the reverse.
    pub fn mode(self, mode: Mode) -> Self {
        Self { modes: vec![mode; self.shape.len()], ..self }
    }

    /// Chooses [`Mode::Centered`], with an origin for each axis of the kernel, as `scipy.ndimage.convolve`.
    pub fn centered(self, origins: &[isize]) -> Self {
        Self { modes: origins.iter().map(|&origin| Mode::Centered { origin }).collect(), ..self }
    }

    /// As [`Fir::edge`].
    pub fn edge(self, edge: Edge<f64>) -> Self {
        Self { flat: self.flat.edge(edge), ..self }
    }

    /// As [`Fir::complex_edge`].
    pub fn complex_edge(self, edge: Edge<Complex<f64>>) -> Self {
        Self { flat: self.flat.complex_edge(edge), ..self }
    }

    /// As [`Fir::method`].
    pub fn method(self, method: Method) -> Self {
        Self { flat: self.flat.method(method), ..self }
    }

    /// Correlates instead of convolving: the taps are reversed along every axis, and conjugated.
    pub fn correlate(self) -> Self {
        Self { flat: self.flat.correlate(), ..self }
    }

    /// Overrides the GPU planner.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn tuning(self, tuning: crate::exec::Tuning) -> Self {
        Self { flat: self.flat.tuning(tuning), ..self }
    }

    /// Makes a plan that lays the kernel's axes, in order, along these `axes` of an array.
    ///
    /// # Errors
    ///
    /// Those of [`Fir::plan`]; an axis named twice; and other than one axis, and one origin, for each of
    /// the kernel's.
    pub fn plan<T: Sample>(&self, axes: &[Axis], device: &Device) -> Result<PlanNd<T>> {
        Ok(PlanNd(self.plan_any(axes, Element::of::<T>(), device)?, PhantomData))
    }

    /// [`FirNd::plan`] for samples of a type that is a value.
    #[doc(hidden)]
    pub fn plan_any(&self, axes: &[Axis], samples: Element, device: &Device) -> Result<AnyPlan> {
        for (count, what, reason) in [
            (axes.len(), "axes", "name one of the array's for each of the kernel's"),
            (self.modes.len(), "origins", "give one for each of its axes"),
        ] {
            if count != self.shape.len() {
                return Err(Error::unsupported(
                    format!("a kernel of shape {:?} with {count} {what}", self.shape),
                    reason,
                ));
            }
        }
        let flat = line::whole(&self.flat.plan_any(samples, device)?)?;
        let strides = dense_strides(self.shape.iter().copied());
        let filtered = (0..axes.len()).map(|index| {
            let geometry =
                Geometry { taps: self.shape[index], mode: self.modes[index], ..flat.geometry };
            geometry.check()?;
            Ok(FilteredAxis { axis: axes[index].0, geometry, role: Role::Kernel(strides[index]) })
        });
        Ok(AnyPlan::new(
            AxesFilter::new(filtered.collect::<Result<_>>()?, vec![flat.backends])?,
            device,
        ))
    }
}

impl fmt::Debug for FirNd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FirNd")
            .field("shape", &self.shape)
            .field("modes", &self.modes)
            .finish_non_exhaustive()
    }
}
