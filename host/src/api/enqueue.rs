//! Filtering memory that is already on the device.

use ndarray::Axis;

use super::explanation::Explanation;
use super::plan::Plan;
use super::prepared::{Prepared, workspace_bytes};
use super::taps;
use super::view::{DeviceView, DeviceViewMut, operands};
use super::view_2d::{DeviceView2, DeviceViewMut2};
use crate::dispatch::Task;
use crate::error::Result;
use crate::problem::{Sample, Stored};
use crate::size;

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Queues the filtering of a signal on the plan's device, and returns without waiting.
    ///
    /// It copies nothing, and allocates nothing once a call of that size has run. The output's
    /// length is as for [`Plan::apply_into`]. A fault shows in the next call that waits.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let input = input.into();
        self.enqueue_dense(&self.signal_task(input.len())?, input, output.into())
    }

    /// Like [`Plan::enqueue`], down the columns (axis 0) or along the rows (axis 1) of a 2-D view.
    pub fn enqueue_axis<'a>(
        &self,
        input: impl Into<DeviceView2<'a, I>>,
        axis: Axis,
        output: impl Into<DeviceViewMut2<'a, O>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        let mut shape = input.shape();
        self.reshape(&mut shape, axis)?;
        size::expect_shape("the output", &shape, &output.shape())?;
        let task = self.task(&input.shape(), axis, Some([input.pitch(), output.pitch()]))?;
        task.enqueue(operands(self.device(), input.elements, output.elements)?)
    }

    /// Like [`Plan::enqueue`], along any axis of an array of any `shape`.
    ///
    /// The array is row-major without gaps, and so is the output, of [`Plan::output_shape`].
    pub fn enqueue_array<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        shape: &[usize],
        axis: Axis,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let input = input.into();
        let task = self.task_on(input.len(), shape, axis)?;
        self.enqueue_dense(&task, input, output.into())
    }

    /// Says where and how [`Plan::enqueue_array`] filters an array of `shape`.
    pub fn explain_enqueue(&self, shape: &[usize], axis: Axis) -> Result<Explanation> {
        Explanation::of(&self.task_to_explain(shape, axis)?, self.device().queue())
    }

    /// The bytes of workspace that [`Plan::prepare_in`] needs for `shape`. It is often 0.
    pub fn workspace_bytes(&self, shape: &[usize], axis: Axis) -> Result<usize> {
        workspace_bytes(self.device(), &self.array_task(shape, axis)?)
    }

    /// Compiles the kernels, makes the tables and allocates the workspace for arrays of `shape`.
    ///
    /// It waits for the device's queue, so that no later call has to.
    pub fn prepare(&self, shape: &[usize], axis: Axis) -> Result<Prepared<'static, T, I, O>> {
        self.prepared(shape, axis, None)
    }

    /// Like [`Plan::prepare`], with at least [`Plan::workspace_bytes`] of the plan's device, at any
    /// alignment.
    pub fn prepare_in<'w>(
        &self,
        shape: &[usize],
        axis: Axis,
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        self.prepared(shape, axis, Some(workspace.into()))
    }

    fn prepared<'w>(
        &self,
        shape: &[usize],
        axis: Axis,
        workspace: Option<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        let (task, samples) =
            (self.array_task(shape, axis)?, size::product("the input's size", shape)?);
        let prepared = Prepared::new(self.device(), task, samples, workspace)?;
        Ok(prepared.refusing_taps(self.response.is_some(), taps::refusal_of_response))
    }

    /// For an input of `len` elements, which must be as many as `shape` has.
    pub(super) fn task_on(&self, len: usize, shape: &[usize], axis: Axis) -> Result<Task> {
        let task = self.array_task(shape, axis)?;
        size::expect_shape("the input", &[size::product("the input's size", shape)?], &[len])?;
        Ok(task)
    }

    fn enqueue_dense(
        &self,
        task: &Task,
        input: DeviceView<'_, I>,
        output: DeviceViewMut<'_, O>,
    ) -> Result<()> {
        size::expect_shape("the output", &[task.outputs()], &[output.len()])?;
        task.enqueue(operands(self.device(), input, output)?)
    }
}
