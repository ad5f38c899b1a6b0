//! A filter that is ready to run.

use std::fmt;
use std::marker::PhantomData;

use ndarray::Axis;

use super::{line, taps};
use crate::array::{Element, Sample, Scaling, Stored};
use crate::device::{Device, DeviceView2};
use crate::error::Result;
use crate::exec::Explanation;
use crate::ops::resample::Resampler;
use crate::plan::AnyPlan;

/// A [`Fir`](crate::Fir) for one sample type on one device.
///
/// It takes signals of any length and shape, picks a kernel for each call, and keeps its tables from
/// call to call. Clones share them, and any number of threads may use one plan at once. It reads `I` and
/// writes `O`, which are `T` unless [`Plan::reading`] and [`Plan::writing`] change them.
///
/// ```
/// use firnace::ndarray::{Axis, array};
/// use firnace::{Device, Fir, Mode};
///
/// let difference = Fir::new(&[1.0, -1.0])?.mode(Mode::Valid).plan::<f64>(&Device::auto())?;
/// assert_eq!(difference.apply(&[1.0, 4.0, 9.0])?, [3.0, 5.0]);
///
/// let image = array![[1.0, 2.0], [11.0, 22.0]];
/// assert_eq!(difference.apply_axis(image.view(), Axis(0))?, array![[10.0, 20.0]]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan<T: Sample, I = T, O = T>(pub(super) AnyPlan, pub(super) PhantomData<(T, I, O)>);

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// This plan, for an input that is stored as `S`, and converted as it is loaded.
    ///
    /// The result is that of converting first. An edge's constant is a sample, not a stored number. A plan for
    /// complex samples also reads real ones. A plan in `f64` needs [`Scaling::NONE`] for any narrower type. It then takes
    /// `f32`, and integers if it is real. An [`Iir`](crate::Iir)'s takes every type.
    ///
    /// ```
    /// use firnace::{Device, Fir, Mode, Scaling};
    ///
    /// let plan = Fir::new(&[1.0, 1.0])?.mode(Mode::Valid).plan::<f32>(&Device::auto())?;
    /// let plan = plan.reading::<u8>(Scaling { scale: 0.5, offset: 128.0 })?;
    /// assert_eq!(plan.apply(&[128, 129, 0])?, [0.5, -63.5]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A type that does not go with `T`, a scale of 0, or numbers that are not finite.
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<Plan<T, S, O>> {
        Ok(Plan(self.0.reading(Element::of::<S>(), scaling)?, PhantomData))
    }

    /// This plan, for an output that is stored as `S`, as `sample / scale + offset`.
    ///
    /// That is rounded to the nearest `S`, or the even one of two. Integers saturate, and take NaN as 0.
    ///
    /// # Errors
    ///
    /// Those of [`Plan::reading`], and a real type for complex samples.
    pub fn writing<S: Stored>(self, scaling: Scaling) -> Result<Plan<T, I, S>> {
        Ok(Plan(self.0.writing(Element::of::<S>(), scaling)?, PhantomData))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// Replaces the taps by as many others on the plan's device, in the order of its queue.
    ///
    /// They are of the plan's precision, and complex only if the old ones were. On a GPU this neither
    /// waits nor, once the plan has run, allocates; all else is as for [`Fir::on_device`](crate::Fir::on_device).
    ///
    /// ```
    /// use firnace::{Device, DeviceBuffer, Fir, Mode};
    ///
    /// let device = Device::auto();
    /// let mut plan = Fir::new(&[1.0, 0.0])?.mode(Mode::Causal).plan::<f32>(&device)?;
    /// plan.set_taps(DeviceBuffer::from_slice(&device, &[0.0f32, 1.0])?.view())?;
    /// assert_eq!(plan.apply(&[1.0, 2.0])?, [0.0, 1.0]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Taps of another shape, type or device, and a plan whose taps are baked into a kernel. No clone,
    /// stream or [`Prepared`](crate::Prepared) handle may be sharing the old taps.
    pub fn set_taps<'a, H: Sample>(&mut self, taps: impl Into<DeviceView2<'a, H>>) -> Result<()> {
        taps::replace(&mut self.0, taps.into())
    }

    /// The length of an output line, for an input line of `samples`.
    pub fn output_len(&self, samples: usize) -> Result<usize> {
        match self.0.downcast::<Resampler>() {
            Some(resampler) => Ok(resampler.outputs(samples)?.len()),
            None => line::settings(&self.0).geometry.length(samples),
        }
    }

    /// How far the filter reaches: an output depends on no sample that is this many from its place, or more.
    ///
    /// So a long signal can be filtered in pieces that overlap by this much, even with zero phase. Under
    /// [`Edge::Wrap`](crate::Edge::Wrap), its two ends are neighbours.
    ///
    /// # Errors
    ///
    /// A recursive filter that does not decay.
    pub fn reach(&self) -> Result<usize> {
        line::reach(&self.0)
    }

    /// The shape of the output, for an input of `shape` that is filtered along `axis`.
    pub fn output_shape(&self, shape: &[usize], axis: Axis) -> Result<Vec<usize>> {
        Ok(self.0.output_shape(shape, Some(axis.0))?.to_vec())
    }

    /// Says where and how [`Plan::apply`] filters a signal of `samples`.
    ///
    /// This describes a call on host memory, which [`Device::auto`] may keep on the CPU. For one on
    /// device memory, see [`Plan::explain_enqueue`].
    pub fn explain(&self, samples: usize) -> Result<Explanation> {
        self.0.explain(&[samples], None)
    }

    /// Says where and how [`Plan::apply_axis`] filters a row-major array of `shape`.
    ///
    /// Like [`Plan::explain`], this describes a call on host memory.
    pub fn explain_axis(&self, shape: &[usize], axis: Axis) -> Result<Explanation> {
        self.0.explain(shape, Some(axis.0))
    }
}

impl<T: Sample, I, O> fmt::Debug for Plan<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.0).finish()
    }
}
