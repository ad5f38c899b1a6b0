//! Filtering memory that is already on the device.

use ndarray::Axis;

use super::plan::{Plan, outputs};
use crate::device::{DeviceBuffer, DeviceView, DeviceView2, DeviceViewMut, DeviceViewMut2};
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::size;

impl<T: Sample> Plan<T> {
    /// Queues the filtering of a signal on the plan's device, and returns without waiting.
    ///
    /// It copies nothing, and allocates nothing once a call of that size has run. The output's
    /// length is as for [`Plan::apply_into`]. A fault shows in the next call that waits.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, T>>,
        output: impl Into<DeviceViewMut<'a, T>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        let problem = self.dense_problem([1, input.len(), 1])?;
        size::expect_shape("the output", &[outputs(&problem)], &[output.len()])?;
        self.enqueue_problem(&problem, input, output)
    }

    /// Like [`Plan::enqueue`], down the columns (axis 0) or along the rows (axis 1) of a 2-D view.
    ///
    /// A [bank](crate::Fir::bank) goes along axis 1 only.
    pub fn enqueue_axis<'a>(
        &self,
        input: impl Into<DeviceView2<'a, T>>,
        Axis(axis): Axis,
        output: impl Into<DeviceViewMut2<'a, T>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        let [rows, columns] = input.shape();
        let problem = match axis {
            0 => self.dense_problem([1, rows, columns])?,
            1 => self.dense_problem([rows, columns, 1])?,
            _ => return Err(Error::Axis { axis, rank: 2 }),
        };
        if axis == 0 {
            self.enqueue_columns(problem, input, output)
        } else {
            self.enqueue_rows(problem, input, output)
        }
    }

    fn enqueue_rows(
        &self,
        mut problem: Problem,
        input: DeviceView2<'_, T>,
        output: DeviceViewMut2<'_, T>,
    ) -> Result<()> {
        size::expect_shape("the output", &[problem.outer, problem.length], &output.shape())?;
        if !self.lines.is_bank() {
            problem.input.outer = input.pitch();
        }
        problem.output.outer = output.pitch();
        self.enqueue_problem(&problem, input.elements, output.elements)
    }

    fn enqueue_columns(
        &self,
        mut problem: Problem,
        input: DeviceView2<'_, T>,
        output: DeviceViewMut2<'_, T>,
    ) -> Result<()> {
        if problem.outer > 1 {
            let reason = "on the device, a bank takes one row and gives a row for each filter";
            return Err(Error::unsupported("a filter bank along axis 0", reason));
        }
        size::expect_shape("the output", &[problem.length, problem.inner], &output.shape())?;
        if problem.inner == 1 && input.pitch().max(output.pitch()) > 1 {
            return self.enqueue_lone_column(&problem, input, output);
        }
        (problem.input.along, problem.input.outer) = (input.pitch(), input.elements.len());
        (problem.output.along, problem.output.outer) = (output.pitch(), output.elements.len());
        self.enqueue_problem(&problem, input.elements, output.elements)
    }

    /// The engines take a single line only if it is dense, so it goes through copies that are.
    fn enqueue_lone_column(
        &self,
        problem: &Problem,
        input: DeviceView2<'_, T>,
        output: DeviceViewMut2<'_, T>,
    ) -> Result<()> {
        let device = self.device();
        device.owns(input.elements.device)?;
        device.owns(output.elements.device)?;
        let Problem { samples, length, .. } = *problem;
        let kept = lock(&self.column).take();
        let [mut from, mut to] = match kept
            .filter(|[from, to]| from.len() >= samples && to.len() >= length)
        {
            Some(buffers) => buffers,
            None => {
                [DeviceBuffer::budgeted(device, samples)?, DeviceBuffer::budgeted(device, length)?]
            }
        };
        let (input_pitch, output_pitch) = (input.pitch(), output.pitch());
        device.copy_rows(
            [samples, 1],
            (input.elements.source, input_pitch),
            (from.view_mut().target, 1),
        )?;
        self.enqueue_problem(problem, from.slice(..samples)?, to.slice_mut(..length)?)?;
        device.copy_rows(
            [length, 1],
            (to.view().source, 1),
            (output.elements.target, output_pitch),
        )?;
        *lock(&self.column) = Some([from, to]);
        Ok(())
    }

    #[inline]
    fn enqueue_problem(
        &self,
        problem: &Problem,
        input: DeviceView<'_, T>,
        output: DeviceViewMut<'_, T>,
    ) -> Result<()> {
        let empty = output.is_empty();
        let operands = self.device().operands(input, output)?;
        if empty { Ok(()) } else { self.engines.enqueue(problem, operands) }
    }
}
