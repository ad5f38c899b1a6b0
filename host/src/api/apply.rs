//! Filtering slices and arrays in host memory.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{Array, ArrayD, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension};

use super::layout::{memory_order, place_of, to_dense, write_dense, zeros_in_order};
use super::plan::{Plan, bank_axis};
use crate::dispatch::Task;
use crate::error::Result;
use crate::problem::{Pairing, Sample, Stored};
use crate::size;

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Filters a signal.
    pub fn apply(&self, signal: &[I]) -> Result<Vec<O>> {
        let task = self.signal_task(signal.len())?;
        let mut output = size::zeros(task.outputs())?;
        self.run(&task, signal, &mut output)?;
        Ok(output)
    }

    /// Filters a signal into a slice of [`Plan::output_len`] elements, or that for each filter of a bank.
    pub fn apply_into(&self, signal: &[I], output: &mut [O]) -> Result<()> {
        let task = self.signal_task(signal.len())?;
        size::expect_shape("the output", &[task.outputs()], &[output.len()])?;
        self.run(&task, signal, output)
    }

    /// Filters every line of an array along `axis`.
    ///
    /// An array without gaps is read in place, in whatever order its axes lie in memory, and the
    /// output then has that order too. One with gaps, or negative or zero strides, is copied first.
    pub fn apply_axis<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
    ) -> Result<Array<O, D>> {
        let output = self.apply_dynamic(input.into_dyn(), axis)?;
        Ok(output.into_dimensionality().expect("filtering keeps the number of axes"))
    }

    /// Like [`Plan::apply_axis`], into an array of [`Plan::output_shape`] with any strides.
    pub fn apply_axis_into<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
        output: ArrayViewMut<'_, O, D>,
    ) -> Result<()> {
        size::expect_shape("the output", &self.output_shape(input.shape(), axis)?, output.shape())?;
        let layouts = [(output.shape(), output.strides()), (input.shape(), input.strides())];
        let order = self.axis_order(&layouts, axis);
        self.apply_in_order(input.into_dyn(), axis, output.into_dyn(), &order)
    }

    fn apply_dynamic(&self, input: ArrayViewD<'_, I>, axis: Axis) -> Result<ArrayD<O>> {
        let shape = self.output_shape(input.shape(), axis)?;
        let order = self.axis_order(&[(input.shape(), input.strides())], axis);
        let mut output = zeros_in_order(&shape, &order)?;
        self.apply_in_order(input, axis, output.view_mut(), &order)?;
        Ok(output)
    }

    /// Filters with both arrays seen as row-major once their axes are put in `order`.
    fn apply_in_order(
        &self,
        input: ArrayViewD<'_, I>,
        axis: Axis,
        output: ArrayViewMutD<'_, O>,
        order: &[usize],
    ) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        let input = input.permuted_axes(order);
        let task = self.task(input.shape(), Axis(place_of(axis.0, order)), None)?;
        let input = to_dense(input)?;
        write_dense(output.permuted_axes(order), &mut |output| self.run(&task, &input, output))
    }

    fn run(&self, task: &Task, input: &[I], output: &mut [O]) -> Result<()> {
        task.apply(&self.device().0, cast_slice(input), cast_slice_mut(output))
    }

    /// The order of axes to filter in: the memory order of the first layout that can be used as it
    /// lies. The input's layout is the last.
    fn axis_order(&self, layouts: &[(&[usize], &[isize])], Axis(axis): Axis) -> Vec<usize> {
        let input = layouts[layouts.len() - 1].0;
        let mut row_major: Vec<usize> = (0..input.len()).collect();
        let lines = row_major.iter().filter(|&&other| other != axis).map(|&other| input[other]);
        if self.is_bank_on(lines.fold(1, usize::saturating_mul)) {
            row_major.swap(0, bank_axis(axis));
            return row_major;
        }
        let usable = layouts.iter().find_map(|&(shape, strides)| {
            let order = memory_order(shape, strides)?;
            // Filters are numbered by the other axes, so those must keep their order.
            let numbered = order.iter().filter(|&&other| other != axis && shape[other] > 1);
            (self.pairing == Pairing::Shared || numbered.is_sorted()).then_some(order)
        });
        usable.unwrap_or(row_major)
    }
}
