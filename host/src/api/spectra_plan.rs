//! Spectra that are ready to run.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{ArrayD, ArrayView, Axis, Dimension, aview1};

use super::prepared::Prepared;
use super::streaming::Streaming;
use crate::array::{Element, Sample, Scaling, Stored};
use crate::device::{Device, DeviceView, DeviceViewMut};
use crate::error::Result;
use crate::exec::Explanation;
use crate::plan::AnyPlan;

/// [`Spectra`](crate::Spectra) for samples `T` on one device. It reads `I`, writes `O`, and is shared as a
/// [`Plan`](crate::Plan) is.
///
/// The frames take the place of the axis that a call names, and the bins are a new last axis. An output depends on its own frame alone.
///
/// ```
/// use firnace::ndarray::{Array2, Axis};
/// use firnace::{Device, Scaling, Spectra};
///
/// let plan = Spectra::new(&[1.0; 4])?.hop(4).power::<f32>(&Device::auto())?.reading::<i16>(Scaling::NONE)?;
/// let stereo = Array2::from_elem((12, 2), 5_i16);
/// let power = plan.apply_axis(stereo.view(), Axis(0))?;
/// assert_eq!((power.shape(), power[[0, 0, 0]]), (&[3, 2, 3][..], 400.0));
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct SpectraPlan<T, I, O>(AnyPlan, PhantomData<(T, I, O)>);

impl<T, I, O> SpectraPlan<T, I, O> {
    pub(super) fn new(plan: AnyPlan) -> Self {
        Self(plan, PhantomData)
    }
}

impl<T: Sample, I: Stored, O: Stored> SpectraPlan<T, I, O> {
    /// As [`Plan::reading`](crate::Plan::reading). A plan in `f64` reads `f32` too. An inverse reads nothing else.
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<SpectraPlan<T, S, O>> {
        self.0.reading(Element::of::<S>(), scaling).map(SpectraPlan::new)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The shape of the output, for an input of `shape`.
    pub fn output_shape(&self, shape: &[usize], axis: Axis) -> Result<Vec<usize>> {
        Ok(self.0.output_shape(shape, Some(axis.0))?.to_vec())
    }

    /// Says where and how [`SpectraPlan::apply_axis`] takes an array of `shape`.
    pub fn explain(&self, shape: &[usize], axis: Axis) -> Result<Explanation> {
        self.0.explain(shape, Some(axis.0))
    }

    /// Takes one signal.
    pub fn apply(&self, signal: &[I]) -> Result<ArrayD<O>> {
        self.apply_axis(aview1(signal), Axis(0))
    }

    /// Takes each line of an array along `axis`. An array that is not row-major is copied first.
    pub fn apply_axis<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
    ) -> Result<ArrayD<O>> {
        self.0.apply_rows(input.into_dyn(), axis.0)
    }

    /// Like [`SpectraPlan::apply_axis`], into a slice that holds such an array in row-major order.
    pub fn apply_into<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
        output: &mut [O],
    ) -> Result<()> {
        self.0.apply_rows_into(input.into_dyn(), axis.0, output)
    }

    /// Queues a row-major array of `shape` on the device, as [`Plan::enqueue_array`](crate::Plan::enqueue_array) does.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        shape: &[usize],
        axis: Axis,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        self.0.enqueue(input.into(), (shape, Some(axis.0)), output.into())
    }

    /// As [`Plan::workspace_bytes`](crate::Plan::workspace_bytes).
    pub fn workspace_bytes(&self, shape: &[usize], axis: Axis) -> Result<usize> {
        self.0.workspace_bytes(shape, Some(axis.0))
    }

    /// As [`Plan::prepare`](crate::Plan::prepare).
    pub fn prepare(&self, shape: &[usize], axis: Axis) -> Result<Prepared<'static, T, I, O>> {
        Prepared::new(&self.0, shape, Some(axis.0), None)
    }

    /// As [`Plan::prepare_in`](crate::Plan::prepare_in).
    pub fn prepare_in<'w>(
        &self,
        shape: &[usize],
        axis: Axis,
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        Prepared::new(&self.0, shape, Some(axis.0), Some(workspace.into()))
    }

    /// Starts a stream of `channels` signals, whose outputs come in whole frames. Any chunking gives the bits of one call on
    /// the same device.
    ///
    /// # Errors
    ///
    /// Those of [`Plan::streaming`](crate::Plan::streaming); a mean, a cross spectrum or an inverse.
    pub fn streaming(&self, channels: usize) -> Result<Streaming<T, I, O>> {
        Streaming::new(&self.0, channels)
    }
}

impl<T, I, O> fmt::Debug for SpectraPlan<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SpectraPlan").field(&self.0).finish()
    }
}
