//! Filtering slices and arrays in host memory.

use ndarray::{Array, ArrayView, ArrayViewMut, Axis, Dimension};

use super::plan::Plan;
use crate::array::{Sample, Stored};
use crate::error::Result;

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Filters a signal.
    pub fn apply(&self, signal: &[I]) -> Result<Vec<O>> {
        self.0.apply_slice(signal)
    }

    /// Filters a signal into a slice of [`Plan::output_len`] elements, or that for each filter of a bank.
    pub fn apply_into(&self, signal: &[I], output: &mut [O]) -> Result<()> {
        self.0.apply_slice_into(signal, output)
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
        self.0.apply_array(input, Some(axis.0))
    }

    /// Like [`Plan::apply_axis`], into an array of [`Plan::output_shape`] with any strides.
    pub fn apply_axis_into<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
        output: ArrayViewMut<'_, O, D>,
    ) -> Result<()> {
        self.0.apply_array_into(input, Some(axis.0), output)
    }
}
