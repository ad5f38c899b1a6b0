//! One run of a recursive filter along some lines.

use std::ops::Range;

use firnace_kernels::block::stored::Encoding;
pub(crate) use firnace_kernels::grid::cascade::Start;

use crate::array::{Format, InOut};
use crate::ops::fir::problem::{Part, Problem};

/// How a zero-phase filter extends a signal `a b c d` at both ends. These are SciPy's `padtype`s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// `2a-c 2a-b | a b c d`, which keeps the slope.
    #[default]
    Odd,
    /// `c b | a b c d`, as [`Edge::Mirror`](crate::Edge::Mirror).
    Even,
    /// `a a | a b c d`, as [`Edge::Nearest`](crate::Edge::Nearest).
    Constant,
    /// No samples are added.
    None,
}

/// The state that a pass leaves for another, line after line, in `f64` or its complex numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StateKind {
    /// SciPy's `zi`, which a NaN enters for good.
    SciPy,
    /// That of the form which runs best, and then the count of NaNs still to give.
    Stream,
}

/// A *position* is an index in a padded line, whose own samples start at 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    /// The arrays, and the outputs that are kept: those at the positions `start + m * down`. Its `filters` number the
    /// lines, and so their states. Line `n` has filter `n` modulo their count.
    pub problem: Problem,
    /// It runs over `steps` positions from `first` on, or down to `first` if it is backward.
    pub first: i64,
    pub steps: usize,
    pub is_backward: bool,
    pub padding: Padding,
    pub start: Start,
    pub state_kind: StateKind,
    /// Whether it leaves its last state.
    pub saves: bool,
    /// Whether the samples were stored as integers, before any earlier pass.
    pub is_of_integers: bool,
}

impl Pass {
    /// Forwards over all samples of `problem`, with no state left.
    pub fn over(problem: Problem, start: Start) -> Self {
        Self {
            problem,
            first: 0,
            steps: problem.samples,
            is_backward: false,
            padding: Padding::None,
            start,
            state_kind: StateKind::Stream,
            saves: false,
            is_of_integers: is_of_integers(&problem),
        }
    }

    pub fn has_state(&self) -> bool {
        self.saves || self.start == Start::Resumed
    }

    pub fn formats(&self) -> InOut<Format> {
        self.problem.conversion.formats(&self.problem.filter)
    }

    /// The positions of these steps.
    pub fn positions(&self, steps: Range<usize>) -> Range<i64> {
        let skipped = if self.is_backward { self.steps - steps.end } else { steps.start };
        self.first + skipped as i64..self.first + (skipped + steps.len()) as i64
    }

    /// The outputs that are kept at these positions.
    pub fn outputs_at(&self, positions: &Range<i64>) -> Range<usize> {
        let Problem { start, length, filter, .. } = self.problem;
        let before =
            |position: i64| ((position - start).max(0) as usize).div_ceil(filter.down).min(length);
        before(positions.start)..before(positions.end)
    }

    /// These lines, with how many bytes into the arrays they start.
    pub fn of_lines(&self, outer: Range<usize>, inner: Range<usize>) -> (Self, InOut<usize>) {
        let Part { problem, offsets } = self.problem.part([outer, 0..self.problem.length, inner]);
        (Self { problem, ..*self }, offsets)
    }

    /// The outputs of these steps, with their range. It starts `run_up` steps early, from rest unless that is the first.
    pub fn of_steps(&self, steps: Range<usize>, run_up: usize) -> (Self, Range<usize>) {
        let Problem { outer, inner, .. } = self.problem;
        let (outputs, early) =
            (self.outputs_at(&self.positions(steps.clone())), steps.start.saturating_sub(run_up));
        let pass = Self {
            problem: self.problem.part([0..outer, outputs.clone(), 0..inner]).problem,
            first: self.positions(early..steps.end).start,
            steps: steps.end - early,
            start: if early == 0 { self.start } else { Start::Rest },
            saves: self.saves && steps.end == self.steps,
            ..*self
        };
        (pass, outputs)
    }
}

pub(super) fn is_of_integers(problem: &Problem) -> bool {
    let encoding = problem.conversion.formats(&problem.filter).input.encoding;
    matches!(encoding, Encoding::U8 | Encoding::I8 | Encoding::U16 | Encoding::I16)
}

/// Where a line's state lies among those of all lines.
#[derive(Clone, Copy)]
pub(crate) struct StateLayout {
    /// The numbers of the filter's state.
    pub values: usize,
    pub has_count: bool,
}

impl StateLayout {
    /// The numbers of a line.
    pub fn pitch(self) -> usize {
        self.values + usize::from(self.has_count)
    }
}
