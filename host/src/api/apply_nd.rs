//! Filtering along several axes, in host memory and on the device.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{Array, ArrayView, ArrayViewMut, Dimension};

use super::explanation::Explanation;
use super::layout::{memory_order, to_dense, write_dense, zeros_in_order};
use super::plan_nd::{Filters, PlanNd};
use super::prepared::{Prepared, workspace_bytes};
use super::taps;
use super::view::{DeviceView, DeviceViewMut, operands};
use crate::dispatch::Task;
use crate::error::Result;
use crate::problem::{Each, Sample, Stored};
use crate::size;

impl<T: Sample, I: Stored, O: Stored> PlanNd<T, I, O> {
    /// Filters an array. Its memory is used as by [`Plan::apply_axis`](crate::Plan::apply_axis).
    pub fn apply<D: Dimension>(&self, input: ArrayView<'_, I, D>) -> Result<Array<O, D>> {
        let shape = self.output_shape(input.shape())?;
        let mut output =
            zeros_in_order(&shape, &self.axis_order(&[(input.shape(), input.strides())]))?;
        self.apply_into(input.into_dyn(), output.view_mut())?;
        Ok(output.into_dimensionality().expect("filtering keeps the number of axes"))
    }

    /// Like [`PlanNd::apply`], into an array of [`PlanNd::output_shape`] with any strides.
    pub fn apply_into<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        output: ArrayViewMut<'_, O, D>,
    ) -> Result<()> {
        size::expect_shape("the output", &self.output_shape(input.shape())?, output.shape())?;
        if output.is_empty() {
            return Ok(());
        }
        let order = self
            .axis_order(&[(output.shape(), output.strides()), (input.shape(), input.strides())]);
        let task = self.task(self.volume(input.shape(), Some(&order))?)?;
        let input = to_dense(input.into_dyn().permuted_axes(&order[..]))?;
        write_dense(output.into_dyn().permuted_axes(&order[..]), &mut |output| {
            task.apply(&self.device().0, cast_slice(&input), cast_slice_mut(output))
        })
    }

    /// The memory order of the first layout that can be used as it lies, or else row-major.
    fn axis_order(&self, layouts: &[(&[usize], &[isize])]) -> Vec<usize> {
        let mut orders =
            layouts.iter().filter_map(|&(shape, strides)| memory_order(shape, strides));
        orders.find(|order| self.allows(order)).unwrap_or_else(|| (0..layouts[0].0.len()).collect())
    }

    /// Queues the filtering of a row-major array of `shape` on the device, as
    /// [`Plan::enqueue_array`](crate::Plan::enqueue_array) does along one axis.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        shape: &[usize],
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let (input, output, task) = (input.into(), output.into(), self.row_major(shape)?);
        size::expect_shape("the input", &[shape.iter().product()], &[input.len()])?;
        size::expect_shape("the output", &[task.outputs()], &[output.len()])?;
        task.enqueue(operands(self.device(), input, output)?)
    }

    /// Says where and how [`PlanNd::apply`] filters a row-major array of `shape`. The method is
    /// [`Method::Fft`](crate::Method::Fft) if that of any axis is.
    pub fn explain(&self, shape: &[usize]) -> Result<Explanation> {
        let task = self.task_to_explain(shape)?;
        Explanation::of(&task, task.choose(&self.device().0))
    }

    /// The same for [`PlanNd::enqueue`].
    pub fn explain_enqueue(&self, shape: &[usize]) -> Result<Explanation> {
        Explanation::of(&self.task_to_explain(shape)?, self.device().queue())
    }

    /// As [`Plan::workspace_bytes`](crate::Plan::workspace_bytes).
    pub fn workspace_bytes(&self, shape: &[usize]) -> Result<usize> {
        workspace_bytes(self.device(), &self.row_major(shape)?)
    }

    /// As [`Plan::prepare`](crate::Plan::prepare).
    pub fn prepare(&self, shape: &[usize]) -> Result<Prepared<'static, T, I, O>> {
        self.prepared(shape, None)
    }

    /// As [`Plan::prepare_in`](crate::Plan::prepare_in).
    pub fn prepare_in<'w>(
        &self,
        shape: &[usize],
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        self.prepared(shape, Some(workspace.into()))
    }

    fn prepared<'w>(
        &self,
        shape: &[usize],
        workspace: Option<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, O>> {
        let prepared = Prepared::new(
            self.device(),
            self.row_major(shape)?,
            shape.iter().product(),
            workspace,
        )?;
        let is_separable = matches!(self.filters, Filters::Passes(_));
        Ok(prepared.refusing_taps(is_separable, taps::refusal_of_separable))
    }

    pub(super) fn row_major(&self, shape: &[usize]) -> Result<Task> {
        self.task(self.volume(shape, None)?)
    }

    /// An empty call is explained as the smallest that is not.
    fn task_to_explain(&self, shape: &[usize]) -> Result<Task> {
        self.row_major(&shape.iter().map(|&len| len.max(1)).collect::<Each<_>>())
    }
}
