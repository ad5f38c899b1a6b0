//! Calls that take a recursive filter's state, and leave the next.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{Array, ArrayView, Axis, Dimension};

use super::plan::Plan;
use crate::array::{Sample, Stored};
use crate::error::{Error, Result};
use crate::exec::Arrays;
use crate::ops::iir::causal::{CallState, RecursiveFilter};
use crate::ops::iir::pass::StateKind;
use crate::plan::AnyPlan;
use crate::plan::layout::to_dense;
use crate::size;

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// The numbers in the state of one line: two for each section, or one less than the longer of `b` and `a` has.
    ///
    /// # Errors
    ///
    /// A plan that is not a causal [`Iir`](crate::Iir)'s.
    pub fn state_len(&self) -> Result<usize> {
        state_len(&self.0)
    }

    /// Like [`Plan::apply`], from a `state` that it then replaces: SciPy's `zi` and `zf`.
    ///
    /// As in SciPy, a NaN enters the state for good. For memory on a device, use a [stream](Plan::streaming).
    ///
    /// ```
    /// use firnace::{Device, Iir};
    ///
    /// let plan = Iir::new(&[1.0, 2.0], &[2.0, -1.0])?.plan::<f32>(&Device::auto())?;
    /// let mut state = [5.0];
    /// assert_eq!(plan.apply_with_state(&[1.0, 0.0, 3.0], &mut state)?, [5.5, 3.75, 3.375]);
    /// assert_eq!(state, [4.6875]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    pub fn apply_with_state(&self, signal: &[I], state: &mut [T::Double]) -> Result<Vec<O>> {
        Ok(self.apply_axis_with_state(signal.into(), Axis(0), state)?.into_raw_vec_and_offset().0)
    }

    /// Like [`Plan::apply_with_state`], for every line along `axis`.
    ///
    /// `state` holds one line's after another, in row-major order of the other axes. The output is row-major.
    pub fn apply_axis_with_state<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
        state: &mut [T::Double],
    ) -> Result<Array<O, D>> {
        let (mut shape, lengths) =
            (input.raw_dim(), self.0.output_shape(input.shape(), Some(axis.0))?);
        shape.slice_mut().copy_from_slice(&lengths);
        let (mut output, samples) =
            (size::zeros(shape.size())?, to_dense(input.view().into_dyn())?);
        let layout = (input.shape(), Some(axis.0), None);
        apply_bytes_with_state(
            &self.0,
            layout,
            cast_slice(&samples),
            cast_slice_mut(&mut output),
            cast_slice_mut(state),
        )?;
        Ok(Array::from_shape_vec(shape, output).expect("it has that size"))
    }
}

/// The filter, with what its calls do with their state.
fn recursive(plan: &AnyPlan) -> Result<(&RecursiveFilter, CallState)> {
    let advice = "only an Iir has one, without zero phase or a setting that makes taps of it";
    let filter: &RecursiveFilter =
        plan.downcast().ok_or_else(|| Error::unsupported("a state for this filter", advice))?;
    Ok((filter, filter.state.unwrap_or(CallState { kind: StateKind::SciPy, resumes: true })))
}

/// As [`Plan::state_len`].
pub fn state_len(plan: &AnyPlan) -> Result<usize> {
    let (filter, state) = recursive(plan)?;
    Ok(filter.state_reals(state.kind)? / filter.settings.filter.parts)
}

/// [`AnyPlan::apply_bytes`] with a state, as the reals of its numbers.
pub fn apply_bytes_with_state(
    plan: &AnyPlan,
    (shape, axis, order): (&[usize], Option<usize>, Option<&[usize]>),
    input: &[u8],
    output: &mut [u8],
    state: &mut [f64],
) -> Result<()> {
    let ((filter, use_of_state), arrays) =
        (recursive(plan)?, Arrays { order, ..plan.arrays(shape, axis) });
    plan.call_on_bytes(&arrays, input, output)?;
    filter.call_with(&arrays, Some(use_of_state))?.apply_with_state(
        &plan.device().0,
        input,
        output,
        state,
    )
}
