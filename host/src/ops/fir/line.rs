//! Taps along one axis, which each call names.

use std::fmt;
use std::sync::Arc;

use super::backends::Backends;
use super::geometry::Geometry;
use super::line_call::LineCall;
use super::pairing::Pairing;
use super::problem::Problem;
use crate::array::{Conversion, Element, Filter, InOut, PerAxis};
use crate::error::{Error, Result};
use crate::exec::cache::Arena;
use crate::exec::{AnyCall, Arrays, Operation, any_call};
use crate::size;

/// One or more FIR filters along one axis. The backends hold a row of taps for each, and the pairing says
/// which lines each one filters.
#[derive(Clone)]
pub(crate) struct LineFilter {
    pub geometry: Geometry,
    pub pairing: Pairing,
    pub backends: Arc<Backends>,
}

/// All that a filter along one axis has but its coefficients.
#[derive(Clone, Copy)]
pub(crate) struct LineSettings {
    pub filter: Filter,
    pub geometry: Geometry,
    pub pairing: Pairing,
}

impl LineSettings {
    /// The problem of one filter on a dense array of shape `[outer, samples, inner]`.
    #[inline]
    pub fn problem(&self, shape: [usize; 3], conversion: Conversion) -> Result<Problem> {
        let ([outer, samples, inner], filter) = (shape, self.filter);
        let ((start, length), bytes) = (self.geometry.outputs(samples)?, filter.sample_bytes());
        size::product("the input's size in bytes", &[outer, samples, inner, bytes])?;
        let copies = self.pairing.fan_out(outer.saturating_mul(inner));
        size::product("the number of lines", &[copies, outer, inner])?;
        size::product("the output's size in bytes", &[copies, outer, length, inner, bytes])?;
        Ok(Problem { conversion, ..Problem::dense(filter, shape, start, length) })
    }

    /// The problem of a call, with the distance between a bank's outputs for one filter and the next.
    pub fn problem_of(&self, arrays: &Arrays<'_>) -> Result<(Problem, usize)> {
        let (mut shape, mut axis) = (PerAxis::from(arrays.shape), arrays.axis.unwrap_or(0));
        if let Some(order) = arrays.order {
            shape = order.iter().map(|&axis| shape[axis]).collect();
            axis = order.iter().position(|&other| other == axis).unwrap_or(axis);
        }
        if shape.len() == 1 && arrays.axis.is_some() {
            // Only a slice takes a bank's outputs without an axis for them.
            self.output_shape(&shape, arrays.axis)?;
        }
        let mut problem = self.problem(self.split_shape(&shape, axis)?, arrays.conversion)?;
        let down_columns = axis == 0 && shape.len() > 1;
        match arrays.pitches {
            Some(InOut { input, output }) if down_columns => {
                (problem.input.along, problem.output.along) = (input, output)
            }
            Some(InOut { input, output }) => {
                (problem.input.outer, problem.output.outer) = (input, output)
            }
            None if down_columns => {
                problem.output.along =
                    problem.inner.saturating_mul(self.pairing.fan_out(problem.inner));
            }
            None => {}
        }
        let all_rows = problem.outer.saturating_mul(problem.output.outer);
        Ok((problem, if down_columns { problem.inner } else { all_rows }))
    }

    /// A row-major shape as the sizes before, at and after one axis.
    fn split_shape(&self, shape: &[usize], axis: usize) -> Result<[usize; 3]> {
        let Some((before, [samples, after @ ..])) = shape.split_at_checked(axis) else {
            return Err(Error::Axis { axis, rank: shape.len() });
        };
        self.pairing.check(before.iter().chain(after).copied())?;
        let product = |axes| size::product("the number of lines", axes);
        let (outer, inner) = (product(before)?, product(after)?);
        size::product("the number of lines", &[outer, inner])?;
        Ok([outer, *samples, inner])
    }

    /// Whether each line gives several outputs, one for each filter.
    fn is_bank_on(&self, shape: &[usize], axis: usize) -> bool {
        let others = shape.iter().enumerate().filter(|&(other, _)| other != axis);
        let lines = others.fold(1, |lines: usize, (_, &len)| lines.saturating_mul(len));
        matches!(self.pairing, Pairing::Bank(_)) || self.pairing.fan_out(lines) > 1
    }

    /// As [`Operation::output_shape`].
    pub fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        let (mut output, axis) = (PerAxis::from(shape), axis.unwrap_or(0));
        let [_, samples, _] = self.split_shape(shape, axis)?;
        output[axis] = self.geometry.length(samples)?;
        if self.is_bank_on(shape, axis) {
            let reason = "it needs an axis for its outputs; pass a slice, or the shape (1, N)";
            let refusal = || Error::unsupported("a filter bank on a 1-D array", reason);
            let lines = output.get_mut(bank_axis(axis)).ok_or_else(refusal)?;
            *lines = size::product("the number of lines", &[*lines, self.filter.count])?;
        }
        Ok(output)
    }

    /// As [`Operation::takes_order`].
    pub fn takes_order(&self, shape: &[usize], axis: Option<usize>, order: &[usize]) -> bool {
        !self.is_bank_on(shape, axis.unwrap_or(0))
            && (self.pairing == Pairing::Shared || Self::keeps_lines(shape, axis, order))
    }

    /// Whether the lines keep their numbers in this order, which filters and states go by.
    pub fn keeps_lines(shape: &[usize], axis: Option<usize>, order: &[usize]) -> bool {
        order.iter().filter(|&&other| other != axis.unwrap_or(0) && shape[other] > 1).is_sorted()
    }
}

impl LineFilter {
    #[inline]
    pub fn settings(&self) -> LineSettings {
        LineSettings {
            filter: self.backends.filter,
            geometry: self.geometry,
            pairing: self.pairing,
        }
    }

    /// The call for a problem on rows. A bank writes all rows of one filter before the next filter's.
    pub fn call_on_rows(&self, problem: Problem) -> LineCall<&Backends> {
        let batch = self.pairing.pair(problem, problem.outer * problem.output.outer);
        LineCall { backends: &*self.backends, batch }
    }
}

/// The axis that a bank's outputs are laid along: the first that is not filtered.
fn bank_axis(filtered: usize) -> usize {
    usize::from(filtered == 0)
}

impl Operation for LineFilter {
    fn types(&self) -> &Filter {
        &self.backends.filter
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        self.settings().output_shape(shape, axis)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let (problem, filter_pitch) = self.settings().problem_of(arrays)?;
        let batch = self.pairing.pair(self.backends.trimmed(problem), filter_pitch);
        Ok(any_call(LineCall { backends: &*self.backends, batch }))
    }

    fn held_bytes(&self) -> usize {
        self.backends.held_bytes()
    }

    fn takes_order(&self, shape: &[usize], axis: Option<usize>, order: &[usize]) -> bool {
        self.settings().takes_order(shape, axis, order)
    }

    fn own_order(&self, shape: &[usize], axis: Option<usize>) -> PerAxis<usize> {
        let (mut order, axis) = (PerAxis::from_iter(0..shape.len()), axis.unwrap_or(0));
        if self.settings().is_bank_on(shape, axis) {
            order.swap(0, bank_axis(axis));
        }
        order
    }

    fn widens(&self, element: Element) -> bool {
        element.widens_in(self.types())
    }

    fn table_arena(&self) -> Option<&Arena> {
        self.backends.table_arena()
    }
}

impl fmt::Debug for LineFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LineFilter").field(&self.settings()).finish()
    }
}

impl fmt::Debug for LineSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LineSettings")
            .field("pairing", &self.pairing)
            .field("geometry", &self.geometry)
            .field("edge", &self.filter.edge)
            .field("method", &self.filter.method)
            .finish()
    }
}
