//! A filter along several axes that is ready to run.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use firnace_kernels::grid::separable::Join;
use ndarray::{Array, ArrayView, ArrayViewMut, Axis, Dimension};

use super::fir::Fir;
use super::prepared::Prepared;
use super::{line, taps};
use crate::array::{Element, Role, Sample, Scaling, Shift, Stored};
use crate::device::{Device, DeviceView, DeviceViewMut};
use crate::error::{Error, Result};
use crate::exec::Explanation;
use crate::ops::fir::axes::{AxesFilter, FilteredAxis};
use crate::ops::fir::line::LineFilter;
use crate::ops::fir::pairing::Pairing;
use crate::plan::AnyPlan;

/// A filter along several axes of an array, for samples `T` on one device: a [`FirNd`](crate::FirNd), a
/// [`Fir`] for each axis, or a [`RankFilter`](crate::RankFilter).
///
/// It takes arrays of any size that have those axes. The others are a batch, such as an image's colours,
/// first or last. Like a [`Plan`](crate::Plan), it reads `I` and writes `O`, and threads may share it.
///
/// ```
/// use firnace::ndarray::{Array3, Axis};
/// use firnace::{Device, Fir, PlanNd, Scaling};
///
/// // Blurs a colour image of bytes, and halves its size.
/// let blur = Fir::gaussian(1.0)?.rate(1, 2);
/// let plan = PlanNd::<f32>::separable(&[(Axis(0), &blur), (Axis(1), &blur)], &Device::auto())?;
/// let plan = plan.reading::<u8>(Scaling::NONE)?.writing::<u8>(Scaling::NONE)?;
/// assert_eq!(plan.apply(Array3::from_elem((6, 8, 3), 200).view())?, Array3::from_elem((3, 4, 3), 200));
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct PlanNd<T, I = T, O = T>(pub(super) AnyPlan, pub(super) PhantomData<(T, I, O)>);

impl<T: Sample> PlanNd<T> {
    /// Plans a filter for each of some axes. Each has its own taps, mode, edge, rate and method.
    ///
    /// They are applied from the lowest axis to the highest, which shows only under
    /// [`Edge::Constant`](crate::Edge::Constant). Between them the samples stay `T`. Short filters on the
    /// last two take one pass over memory together.
    ///
    /// # Errors
    ///
    /// Those of [`Fir::plan`]; no filter; an axis named twice; and a filter with several rows of taps.
    pub fn separable(filters: &[(Axis, &Fir)], device: &Device) -> Result<Self> {
        Ok(Self(separable(filters, Element::of::<T>(), device)?, PhantomData))
    }
}

impl<T: Sample, I: Stored, O: Stored> PlanNd<T, I, O> {
    /// As [`Plan::reading`](crate::Plan::reading).
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<PlanNd<T, S, O>> {
        Ok(PlanNd(self.0.reading(Element::of::<S>(), scaling)?, PhantomData))
    }

    /// As [`Plan::writing`](crate::Plan::writing).
    pub fn writing<S: Stored>(self, scaling: Scaling) -> Result<PlanNd<T, I, S>> {
        Ok(PlanNd(self.0.writing(Element::of::<S>(), scaling)?, PhantomData))
    }
}

impl<T, I: Pod, O: Pod> PlanNd<T, I, O> {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// As [`Plan::set_taps`](crate::Plan::set_taps), with a kernel's taps in row-major order. A separable
    /// filter is refused.
    pub fn set_taps<'a, H: Sample>(&mut self, taps: impl Into<DeviceView<'a, H>>) -> Result<()> {
        taps::replace(&mut self.0, taps.into().into())
    }

    /// The shape of the output, for an input of `shape`.
    pub fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(self.0.output_shape(shape, None)?.to_vec())
    }

    /// Filters an array. Its memory is used as by [`Plan::apply_axis`](crate::Plan::apply_axis).
    pub fn apply<D: Dimension>(&self, input: ArrayView<'_, I, D>) -> Result<Array<O, D>> {
        self.0.apply_array(input, None)
    }

    /// Like [`PlanNd::apply`], into an array of [`PlanNd::output_shape`] with any strides.
    pub fn apply_into<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        output: ArrayViewMut<'_, O, D>,
    ) -> Result<()> {
        self.0.apply_array_into(input, None, output)
    }

    /// Queues the filtering of a row-major array of `shape` on the device, as
    /// [`Plan::enqueue_array`](crate::Plan::enqueue_array) does along one axis.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        shape: &[usize],
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        self.0.enqueue(input.into(), (shape, None), output.into())
    }

    /// Says where and how [`PlanNd::apply`] filters a row-major array of `shape`. The method is
    /// [`Method::Fft`](crate::Method::Fft) if that of any axis is.
    pub fn explain(&self, shape: &[usize]) -> Result<Explanation> {
        self.0.explain(shape, None)
    }

    /// Says where and how [`PlanNd::enqueue`] would run.
    pub fn explain_enqueue(&self, shape: &[usize]) -> Result<Explanation> {
        self.0.explain_enqueue(shape, None)
    }

    /// As [`Plan::workspace_bytes`](crate::Plan::workspace_bytes).
    pub fn workspace_bytes(&self, shape: &[usize]) -> Result<usize> {
        self.0.workspace_bytes(shape, None)
    }

    /// As [`Plan::prepare`](crate::Plan::prepare).
    pub fn prepare(&self, shape: &[usize]) -> Result<Prepared<'static, T, I, O>> {
        Prepared::new(&self.0, shape, None, None)
    }

    /// As [`Plan::prepare_in`](crate::Plan::prepare_in).
    pub fn prepare_in<'w>(
        &self,
        shape: &[usize],
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        Prepared::new(&self.0, shape, None, Some(workspace.into()))
    }
}

impl<T, I, O> fmt::Debug for PlanNd<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PlanNd").field(&self.0).finish()
    }
}

/// [`PlanNd::separable`] for samples of a type that is a value.
pub fn separable(filters: &[(Axis, &Fir)], samples: Element, device: &Device) -> Result<AnyPlan> {
    if filters.is_empty() {
        return Err(Error::unsupported("a separable filter along no axis", "name at least one"));
    }
    Ok(AnyPlan::new(passes(filters, samples, device)?, device))
}

/// Two separable filters on the last two axes of an array, joined in one pass. It runs only on a GPU.
///
/// All four go [by parts](super::binding::by_parts), and those along one axis differ only in their taps.
pub fn two_terms(
    [first, second]: [&[(Axis, &Fir)]; 2],
    join: Join,
    samples: Element,
    device: &Device,
) -> Result<AnyPlan> {
    let filter = passes(first, samples, device)?.joined(join, passes(second, samples, device)?)?;
    Ok(AnyPlan::new(filter, device))
}

fn passes(filters: &[(Axis, &Fir)], samples: Element, device: &Device) -> Result<AxesFilter> {
    let pass = |(number, &(Axis(axis), fir)): (usize, &(Axis, &Fir))| {
        let plan = fir.with_exact_phases()?.as_ref().unwrap_or(fir).plan_any(samples, device)?;
        let LineFilter { geometry, pairing, backends } = line::whole(&plan)?;
        if pairing != Pairing::Shared || plan.conversion.shift != Shift::default() {
            let what = "a separable filter with several rows of taps, or a frequency shift";
            return Err(Error::unsupported(what, "apply a plan along each axis instead"));
        }
        Ok((FilteredAxis { axis, geometry, role: Role::Pass(number) }, backends))
    };
    let (filtered, passes) = filters.iter().enumerate().map(pass).collect::<Result<_>>()?;
    AxesFilter::new(filtered, passes)
}
