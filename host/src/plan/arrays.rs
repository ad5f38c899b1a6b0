//! Calls on typed slices, arrays and views, which every typed plan shares.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndarray::{Array, ArrayD, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Dimension};

use super::any_plan::AnyPlan;
use super::layout::{memory_order, to_dense, write_dense, zeros_in_order};
use crate::array::{InOut, PerAxis};
use crate::device::{DeviceView, DeviceView2, DeviceViewMut, DeviceViewMut2, operands};
use crate::error::Result;
use crate::exec::Arrays;
use crate::size;

impl AnyPlan {
    pub(crate) fn apply_slice<I: Pod, O: Pod>(&self, input: &[I]) -> Result<Vec<O>> {
        let mut output = size::zeros(self.call(&[input.len()], None)?.outputs())?;
        self.apply_slice_into(input, &mut output)?;
        Ok(output)
    }

    pub(crate) fn apply_slice_into<I: Pod, O: Pod>(
        &self,
        input: &[I],
        output: &mut [O],
    ) -> Result<()> {
        self.apply_bytes((&[input.len()], None, None), cast_slice(input), cast_slice_mut(output))
    }

    /// The order in memory to run in: that of the first of these shapes and strides that needs no copy.
    pub fn axis_order(
        &self,
        layouts: &[(&[usize], &[isize])],
        axis: Option<usize>,
    ) -> PerAxis<usize> {
        let (operation, input) = (self.operation(), layouts[layouts.len() - 1].0);
        let mut orders =
            layouts.iter().filter_map(|&(shape, strides)| memory_order(shape, strides));
        let usable = orders.find(|order| operation.takes_order(input, axis, order));
        usable.unwrap_or_else(|| operation.own_order(input, axis))
    }

    pub(crate) fn apply_array<I: Pod, O: Pod, D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Option<usize>,
    ) -> Result<Array<O, D>> {
        let shape = self.output_shape(input.shape(), axis)?;
        let order = self.axis_order(&[(input.shape(), input.strides())], axis);
        let mut output = zeros_in_order(&shape, &order)?;
        self.apply_in_order(input.into_dyn(), axis, output.view_mut(), &order)?;
        Ok(output.into_dimensionality().expect("filtering keeps the number of axes"))
    }

    /// For an operation whose output has axes of its own. That is row-major.
    pub(crate) fn apply_rows<I: Pod, O: Pod>(
        &self,
        input: ArrayViewD<'_, I>,
        axis: usize,
    ) -> Result<ArrayD<O>> {
        let shape = self.output_shape(input.shape(), Some(axis))?;
        let mut output = size::zeros(shape.iter().product())?;
        self.apply_rows_into(input, axis, &mut output)?;
        Ok(ArrayD::from_shape_vec(&shape[..], output).expect("it has that size"))
    }

    pub(crate) fn apply_rows_into<I: Pod, O: Pod>(
        &self,
        input: ArrayViewD<'_, I>,
        axis: usize,
        output: &mut [O],
    ) -> Result<()> {
        let call =
            self.call_on(&self.arrays(input.shape(), Some(axis)), input.len(), output.len())?;
        call.apply(&self.device().0, cast_slice(&to_dense(input.view())?), cast_slice_mut(output))
    }

    pub(crate) fn apply_array_into<I: Pod, O: Pod, D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Option<usize>,
        output: ArrayViewMut<'_, O, D>,
    ) -> Result<()> {
        size::expect_shape("the output", &self.output_shape(input.shape(), axis)?, output.shape())?;
        let layouts = [(output.shape(), output.strides()), (input.shape(), input.strides())];
        let order = self.axis_order(&layouts, axis);
        self.apply_in_order(input.into_dyn(), axis, output.into_dyn(), &order)
    }

    fn apply_in_order<I: Pod, O: Pod>(
        &self,
        input: ArrayViewD<'_, I>,
        axis: Option<usize>,
        output: ArrayViewMutD<'_, O>,
        order: &[usize],
    ) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        let arrays = Arrays { order: Some(order), ..self.arrays(input.shape(), axis) };
        // The call comes first, so that nothing is copied for one that is refused.
        let (call, input) =
            (self.operation().call(&arrays)?, to_dense(input.permuted_axes(order))?);
        write_dense(output.permuted_axes(order), &mut |output| {
            call.apply(&self.device().0, cast_slice(&input), cast_slice_mut(output))
        })
    }

    /// For row-major arrays without gaps.
    pub(crate) fn enqueue<I: Pod, O: Pod>(
        &self,
        input: DeviceView<'_, I>,
        (shape, axis): (&[usize], Option<usize>),
        output: DeviceViewMut<'_, O>,
    ) -> Result<()> {
        let call = self.call_on(&self.arrays(shape, axis), input.len(), output.len())?;
        call.enqueue(operands(self.device(), input, output)?)
    }

    /// For rows with any pitches.
    pub(crate) fn enqueue_rows<I: Pod, O: Pod>(
        &self,
        input: DeviceView2<'_, I>,
        axis: Option<usize>,
        output: DeviceViewMut2<'_, O>,
    ) -> Result<()> {
        let shape = input.shape();
        let pitches = Some(InOut { input: input.pitch(), output: output.pitch() });
        size::expect_shape("the output", &self.output_shape(&shape, axis)?, &output.shape())?;
        let call = self.operation().call(&Arrays { pitches, ..self.arrays(&shape, axis) })?;
        call.enqueue(operands(self.device(), input.elements, output.elements)?)
    }
}
