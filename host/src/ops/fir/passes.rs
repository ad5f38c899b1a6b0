//! A volume as problems along one axis at a time, and back.

use std::ops::Range;

use super::problem::{Part, Problem, Strides};
use crate::array::{Dimension, InOut, PerAxis, Role, Volume, boxes};

impl Volume {
    /// Of a filter for each axis, those along these `axes`. The earlier axes have had theirs, and arrays
    /// between two steps are plain and have no gaps.
    pub fn step(&self, axes: Range<usize>) -> Self {
        let mut step = self.clone();
        for (number, axis) in
            step.axes.iter_mut().enumerate().filter(|(number, _)| !axes.contains(number))
        {
            let len = if number < axes.start { axis.length } else { axis.samples };
            *axis = Dimension::batch(&axis.filter, len, axis.strides);
        }
        if self.filtered().any(|axis| axis < axes.start) {
            step = step.with_dense_input();
            step.conversion = step.conversion.of_output();
        }
        if self.filtered().any(|axis| axis >= axes.end) {
            step = step.with_dense_output();
            step.conversion = step.conversion.of_input();
        }
        step.merged()
    }

    /// A volume with one filtered axis as problems of one shape, and the number of its filter.
    pub fn lines(&self) -> (usize, impl Iterator<Item = Part> + use<>) {
        let (mut others, sizes) = (self.axes.clone(), self.sizes());
        let along = others.remove(self.filtered().next().expect("one axis is filtered"));
        let unit = Dimension::batch(&along.filter, 1, InOut::both(0));
        let is_inner = self
            .axes
            .last()
            .is_some_and(|last| !last.is_filtered() && last.strides == InOut::both(1));
        let inner = if is_inner { others.pop().unwrap_or(unit) } else { unit };
        let longest = (0..others.len()).max_by_key(|&axis| others[axis].length);
        let outer = longest.map_or(unit, |axis| others.remove(axis));

        let shape = [outer.length, along.samples, inner.length];
        let mut problem = Problem::dense(along.filter, shape, along.start, along.length);
        let InOut { input, output } =
            outer.strides.zip_with(along.strides, |outer, along| Strides { outer, along });
        if longest.is_some() {
            (problem.input.outer, problem.output.outer) = (input.outer, output.outer);
        } else {
            problem.input.outer = input.along * along.samples;
            problem.output.outer = output.along * along.length;
        }
        (problem.input.along, problem.output.along, problem.conversion) =
            (input.along, output.along, self.conversion);

        let shape: PerAxis<usize> = others.iter().map(|axis| axis.length).collect();
        let ones = shape.iter().map(|_| 1).collect();
        let parts = boxes(shape, ones).map(move |place| {
            let first = others.iter().zip(&place).fold(InOut::both(0), |first, (axis, at)| {
                first.zip_with(axis.strides, |first, stride| first + at.start * stride)
            });
            Part { problem, offsets: first.zip_with(sizes, |first, size| first * size) }
        });
        (if let Role::Pass(number) = along.role { number } else { 0 }, parts)
    }
}

impl From<&Problem> for Volume {
    /// Its `outer`, its lines and its `inner`, without the filters of each line.
    fn from(problem: &Problem) -> Self {
        let &Problem { filter, outer, inner, input, output, conversion, .. } = problem;
        let outer =
            Dimension::batch(&filter, outer, InOut { input: input.outer, output: output.outer });
        let axes = [outer, problem.along(), Dimension::batch(&filter, inner, InOut::both(1))];
        Self { axes: axes.into_iter().collect(), conversion }
    }
}
