//! Which outputs a kernel takes together because they meet the same taps.

use std::fmt;

use firnace_kernels::grid::phases::Repeats;

use crate::array::Edge;
use crate::ops::fir::problem::Problem;

/// The kernels step over periods by 32-bit offsets.
const LONGEST_PERIOD: usize = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub enum Repeating {
    /// Outputs at one index of different lines.
    Lines,
    /// Outputs of one line that lie this far apart.
    Periods(usize),
}

impl Repeating {
    /// The ways that suit `problem`, when a period is cut into tiles of `tile` outputs.
    pub fn ways(problem: &Problem, tile: usize) -> impl Iterator<Item = Self> + use<> {
        let (shortest, advance) = problem.filter.period();
        let tiles = |period: &usize| problem.length.div_ceil(*period) * period.div_ceil(tile);
        let fewest = (tile / shortest).max(1);
        // A longer period can fill its last tile better, but leaves fewer of them to a line.
        let most = (problem.length / shortest / 128).clamp(fewest, 8 * fewest);
        let most = most.min(LONGEST_PERIOD / shortest.max(advance));
        let period = (fewest..=most)
            .step_by(fewest.div_ceil(4))
            .map(|count| count * shortest)
            .min_by_key(tiles);
        let lines = (problem.filters.per_outer == 0 || problem.outer == 1).then_some(Self::Lines);
        lines.into_iter().chain(period.map(Self::Periods))
    }

    pub fn of(self, Problem { filter, length, outer, .. }: &Problem) -> Repeats {
        let [count, period, advance] = match self {
            Self::Lines => [*outer, *length, 0],
            Self::Periods(period) => {
                [length.div_ceil(period), period, period * filter.down / filter.up]
            }
        };
        Repeats { count: count as u32, period: period as u32, advance: advance as u32 }
    }

    /// How many times over a launch takes those repeats.
    pub fn outer(self, problem: &Problem) -> usize {
        if let Self::Lines = self { 1 } else { problem.outer }
    }

    /// The most samples that a kernel reads for `outputs` neighbouring outputs of a repeat.
    pub fn span(self, problem: &Problem, outputs: usize) -> usize {
        let span = problem.filter.span(outputs);
        let clips = matches!(self, Self::Lines) && problem.filter.edge == Edge::Zero;
        if clips { span.min(problem.samples) } else { span }
    }
}

impl fmt::Display for Repeating {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lines => write!(f, "rows"),
            Self::Periods(period) => write!(f, "periods of {period}"),
        }
    }
}
