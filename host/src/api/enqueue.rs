//! Filtering memory that is already on the device.

use ndarray::Axis;

use super::plan::Plan;
use super::prepared::Prepared;
use crate::array::{Sample, Stored};
use crate::device::{DeviceView, DeviceView2, DeviceViewMut, DeviceViewMut2};
use crate::error::Result;
use crate::exec::Explanation;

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
        self.0.enqueue(input, (&[input.len()], None), output.into())
    }

    /// Like [`Plan::enqueue`], down the columns (axis 0) or along the rows (axis 1) of a 2-D view.
    pub fn enqueue_axis<'a>(
        &self,
        input: impl Into<DeviceView2<'a, I>>,
        axis: Axis,
        output: impl Into<DeviceViewMut2<'a, O>>,
    ) -> Result<()> {
        self.0.enqueue_rows(input.into(), Some(axis.0), output.into())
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
        self.0.enqueue(input.into(), (shape, Some(axis.0)), output.into())
    }

    /// Says where and how [`Plan::enqueue_array`] filters an array of `shape`.
    pub fn explain_enqueue(&self, shape: &[usize], axis: Axis) -> Result<Explanation> {
        self.0.explain_enqueue(shape, Some(axis.0))
    }

    /// The bytes of workspace that [`Plan::prepare_in`] needs for `shape`. It is often 0.
    pub fn workspace_bytes(&self, shape: &[usize], axis: Axis) -> Result<usize> {
        self.0.workspace_bytes(shape, Some(axis.0))
    }

    /// Compiles the kernels, makes the tables and allocates the workspace for arrays of `shape`.
    ///
    /// It waits for the device's queue, so that no later call has to.
    pub fn prepare(&self, shape: &[usize], axis: Axis) -> Result<Prepared<'static, T, I, O>> {
        Prepared::new(&self.0, shape, Some(axis.0), None)
    }

    /// Like [`Plan::prepare`], with at least [`Plan::workspace_bytes`] of the plan's device, at any
    /// alignment.
    pub fn prepare_in<'w>(
        &self,
        shape: &[usize],
        axis: Axis,
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        Prepared::new(&self.0, shape, Some(axis.0), Some(workspace.into()))
    }
}
