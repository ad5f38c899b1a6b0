//! Which filter each line takes.

use super::problem::{FilterIndex, Part, Problem};
use crate::array::InOut;
use crate::error::{Error, Result};
use crate::size;

/// A bank's problems are not regrouped once each has this many outputs, which hides its launch.
const LARGE_PROBLEM: usize = 1 << 22;

/// How rows of taps are paired with lines of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pairing {
    /// One filter for all lines.
    Shared,
    /// This many filters, one for each line, repeated over any leading axes.
    PerLine(usize),
    /// This many filters, each for every line.
    Bank(usize),
}

/// Problems of one shape at even distances: a fourth axis, for what three cannot express.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Batch {
    pub first: Problem,
    pub count: usize,
    /// From one problem to the next: in the input, in the output, and among the filters.
    steps: [usize; 3],
}

impl Pairing {
    /// How many lines come out for each of the `lines` that go in.
    pub fn fan_out(self, lines: usize) -> usize {
        match self {
            Self::Bank(filters) => filters,
            Self::PerLine(filters) if lines == 1 => filters,
            Self::Shared | Self::PerLine(_) => 1,
        }
    }

    /// Refuses lines that the filters do not broadcast over. `axes` are those that are not filtered.
    pub fn check(self, axes: impl DoubleEndedIterator<Item = usize>) -> Result<()> {
        let Self::PerLine(filters) = self else { return Ok(()) };
        let (mut lines, mut matched, mut has_axes) = (1, filters == 1, false);
        for len in axes.rev() {
            lines = size::product("the number of lines", &[lines, len])?;
            (matched, has_axes) = (matched || lines == filters, true);
        }
        if matched || (has_axes && lines == 1) {
            Ok(())
        } else {
            Err(Error::Lines { filters, lines })
        }
    }

    /// Gives each line of `problem` its filters. A bank's outputs for one filter lie `filter_pitch`
    /// after those for the one before.
    pub fn pair(self, problem: Problem, filter_pitch: usize) -> Batch {
        let Problem { outer, inner, input, output, .. } = problem;
        let mut first = problem;
        match (self, self.fan_out(problem.lines())) {
            (_, filters @ 2..) => {
                (first.outer, first.input.outer, first.output.outer) = (filters, 0, filter_pitch);
                first.filters.per_outer = 1;
                let batch = Batch { first, count: outer, steps: [input.outer, output.outer, 0] };
                if first.outputs() < LARGE_PROBLEM { batch.in_fewest_problems() } else { batch }
            }
            (Self::PerLine(filters @ 2..), _) if filters >= inner && problem.lines() > 0 => {
                first.outer = filters / inner;
                first.filters =
                    FilterIndex { first: 0, per_outer: inner, per_inner: usize::from(inner > 1) };
                let steps = [first.outer * input.outer, first.outer * output.outer, 0];
                Batch { first, count: outer / first.outer, steps }.in_fewest_problems()
            }
            (Self::PerLine(filters @ 2..), _) => {
                (first.inner, first.filters.per_inner) = (filters, 1);
                Batch { first, count: inner / filters, steps: [filters, filters, 0] }
                    .in_fewest_problems()
            }
            _ => problem.into(),
        }
    }
}

impl From<Problem> for Batch {
    fn from(first: Problem) -> Self {
        Self { first, count: 1, steps: [0; 3] }
    }
}

impl Batch {
    pub fn outputs(&self) -> usize {
        self.count * self.first.outputs()
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let Self { first, count, steps: [input, output, filters] } = *self;
        (0..count).map(move |index| {
            let mut problem = first;
            problem.filters.first += index * filters;
            let offsets =
                InOut { input, output }.zip_with(first.sizes(), |step, size| index * step * size);
            Part { problem, offsets }
        })
    }

    /// Trades the fourth axis for `outer` if that is the shorter of the two.
    fn in_fewest_problems(self) -> Self {
        let Self { mut first, count, steps: [input, output, filters] } = self;
        if first.outer >= count {
            return self;
        }
        let steps = [first.input.outer, first.output.outer, first.filters.per_outer];
        (first.input.outer, first.output.outer, first.filters.per_outer) = (input, output, filters);
        Self { count: std::mem::replace(&mut first.outer, count), first, steps }
    }
}
