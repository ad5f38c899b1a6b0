//! A plan made ready for one shape, with a workspace of its own.

#![allow(unsafe_code, reason = "a raw stream is the caller's to vouch for")]

#[cfg(feature = "cuda")]
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::taps;
use crate::array::Sample;
use crate::device::{DeviceView, DeviceView2, DeviceViewMut, operands};
use crate::error::Result;
use crate::exec::Explanation;
use crate::plan::{AnyHandle, AnyPlan};
use crate::size;

/// A filter that is ready for arrays of one shape, made by [`Plan::prepare`](crate::Plan::prepare)
/// or [`PlanNd::prepare`](crate::PlanNd::prepare).
///
/// On a GPU, its calls allocate nothing, compile nothing and wait for nothing, so a CUDA graph can
/// capture them. It keeps its plan's tables alive, and such a graph may be replayed for as long as
/// it lives. Handles of one plan share nothing that a call writes, and so run side by side.
///
/// ```
/// use firnace::ndarray::Axis;
/// use firnace::{Device, DeviceBuffer, Fir, Mode};
///
/// let device = Device::auto();
/// let plan = Fir::new(&[1.0, 10.0])?.mode(Mode::Causal).plan::<f32>(&device)?;
/// let mut stereo = plan.prepare(&[2, 2], Axis(0))?;
///
/// let input = DeviceBuffer::from_slice(&device, &[1.0, 2.0, 3.0, 4.0])?;
/// let mut output = DeviceBuffer::zeroed(&device, 4)?;
/// stereo.enqueue(&input, &mut output)?;
/// assert_eq!(output.to_vec()?, [1.0, 2.0, 13.0, 24.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub struct Prepared<'w, T, I = T, O = T> {
    handle: AnyHandle,
    marker: PhantomData<(&'w mut [u8], T, I, O)>,
}

impl<'w, T, I: Pod, O: Pod> Prepared<'w, T, I, O> {
    pub(super) fn new(
        plan: &AnyPlan,
        shape: &[usize],
        axis: Option<usize>,
        workspace: Option<DeviceViewMut<'w, u8>>,
    ) -> Result<Self> {
        Ok(Self { handle: AnyHandle::new(plan, shape, axis, workspace)?, marker: PhantomData })
    }

    /// Says where and how its calls run.
    pub fn explain(&self) -> Result<Explanation> {
        self.handle.call()?.explain(self.handle.plan.device().queue())
    }

    /// Queues a call on its device's own queue. Both arrays are row-major, without gaps.
    pub fn enqueue<'a>(
        &mut self,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        self.check(input.len(), output.len())?;
        let device = self.handle.plan.device().clone();
        self.handle.enqueue(operands(&device, input, output)?)
    }

    /// Like [`Prepared::enqueue`], on a `CUstream` or `cudaStream_t` of yours.
    ///
    /// Null is the default stream, and the per-thread stream is taken too. The views may be of any
    /// queue of the same GPU. Calls on one handle run in the order given, whatever their streams.
    /// Only a graph's replays are left for you to order.
    ///
    /// # Errors
    ///
    /// Those of [`Prepared::enqueue`]. A device that is not a GPU is refused.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of the GPU's primary context. Whatever wrote `input` must have
    /// finished, or be queued on it. Until the work has finished, the two views and a borrowed
    /// workspace must not be freed or written elsewhere, nor `output` read. If a graph captures the
    /// call, the same holds for each replay, and the handle must outlive the last one.
    #[cfg(feature = "cuda")]
    pub unsafe fn enqueue_on<'a>(
        &mut self,
        stream: *mut c_void,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        self.check(input.len(), output.len())?;
        self.handle.plan.device().reaches(input.device())?;
        self.handle.plan.device().reaches(output.device())?;
        // Only views on the CPU have no address, and the CPU is refused.
        let [input, output] = [input.address(), output.address()].map(Option::unwrap_or_default);
        // SAFETY: by the caller's promise. The views have the handle's types and sizes.
        unsafe { self.handle.enqueue_on(stream, [input, output, 0]) }
    }

    /// As [`Plan::set_taps`](crate::Plan::set_taps), between the calls before it and those after it.
    ///
    /// The plan that it came from must have been dropped, and must have been one that takes new taps. A
    /// kernel of several dimensions takes them as one row.
    pub fn set_taps<'a, H: Sample>(&mut self, taps: impl Into<DeviceView2<'a, H>>) -> Result<()> {
        let taps = taps.into();
        match taps::checked(&self.handle.plan, taps)? {
            // SAFETY: the taps were checked, and go on the device's own stream.
            Some(address) => unsafe { self.handle.set_taps_at(None, address, taps.pitch()) },
            None => taps::replace(&mut self.handle.plan, taps),
        }
    }

    /// Like [`Prepared::set_taps`], on a stream of yours. The view is of the plan's device.
    ///
    /// # Safety
    ///
    /// As for [`Prepared::enqueue_on`], with `taps` as the input.
    #[cfg(feature = "cuda")]
    pub unsafe fn set_taps_on<'a, H: Sample>(
        &mut self,
        stream: *mut c_void,
        taps: impl Into<DeviceView2<'a, H>>,
    ) -> Result<()> {
        self.handle.check_card()?;
        let taps = taps.into();
        let address = taps::checked(&self.handle.plan, taps)?.unwrap_or_default();
        // SAFETY: the taps were checked, and the caller vouches for the stream.
        unsafe { self.handle.set_taps_at(Some(stream), address, taps.pitch()) }
    }

    /// Gives later calls another workspace, as [`Plan::prepare_in`](crate::Plan::prepare_in) takes one.
    ///
    /// A workspace holds nothing from call to call, so each may have its own, from a pool of yours.
    pub fn set_workspace(&mut self, workspace: impl Into<DeviceViewMut<'w, u8>>) -> Result<()> {
        self.handle.set_workspace(workspace.into())
    }

    fn check(&self, input: usize, output: usize) -> Result<()> {
        size::expect_shape("the input", &[self.handle.lengths.input], &[input])?;
        size::expect_shape("the output", &[self.handle.lengths.output], &[output])
    }
}

impl<T, I, O> fmt::Debug for Prepared<'_, T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared")
            .field("device", self.handle.plan.device())
            .field("samples", &self.handle.lengths.input)
            .field("outputs", &self.handle.lengths.output)
            .finish_non_exhaustive()
    }
}
