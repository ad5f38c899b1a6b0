//! A filter that runs forwards and then backwards, as steps of the one sum.
//!
//! SciPy pads the signal, and starts each pass in the steady state of its first sample, the *level*. With
//! `H` the filter's gain on a constant, such a pass is `h * (x - level) + H level`, where the convolution
//! has zeros for its edge.
//!
//! Only the last `K` outputs can tell that the forward pass ends with the padding. For all before them,
//! the two passes are one filter of `2 K - 1` taps. Such a long line gets its steady state written out before
//! it instead, so that its level can be a typical sample.

use std::fmt;
use std::ops::Range;

use firnace_kernels::grid::levels::{PadRule, Padded};
use num_complex::Complex64;

use crate::array::{Filter, InOut, MAX_TAPS};
use crate::error::Result;
use crate::exec::{Cutter, Step};
use crate::ops::fir::problem::{Part, Problem};
use crate::runtime::Memory;
use crate::size::{self, even_part, parts};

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

/// The filters that a call takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    Forward,
    /// The forward taps, last first.
    Backward,
    /// The convolution of those two.
    Both,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ZeroPhase {
    /// Its arrays and its outputs. The filter is that of [`Pass::Backward`].
    pub problem: Problem,
    pub padding: Padding,
    /// The samples added at each end: fewer than a line has.
    pub added: usize,
    pub gain: Complex64,
    /// Whether the taps are the whole response. If not, they are as many as a padded line has samples.
    pub is_whole: bool,
}

/// An offset in bytes into a call's input or its output.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ArrayOffset {
    Input(usize),
    Output(usize),
    /// The second working array.
    Second,
}

pub(crate) enum Action {
    Subtract(Subtract),
    /// From working array 0 to that place.
    Filter(Pass, Problem, ArrayOffset),
    Restore(Restore),
}

/// Writes a stretch of each padded line, less its level, to working array 0.
pub(crate) struct Subtract {
    pub from: ArrayOffset,
    /// A problem that reads those lines, for its input's shape, strides and format.
    pub lines: Problem,
    pub padded: Padded,
    /// The index in the padded line of the first sample, and that of the level.
    pub first: i64,
    pub anchor: i64,
    /// The samples of each line of the result.
    pub len: usize,
    /// Which of the two arrays of levels it fills.
    pub levels: usize,
}

/// Writes working array 1, plus each line's levels times their gains, to the output.
pub(crate) struct Restore {
    /// In bytes.
    pub offset: usize,
    /// A problem that writes those lines, for its output's shape, strides and format.
    pub lines: Problem,
    /// An array of levels, and the factor on it.
    pub terms: [(usize, Complex64); 2],
}

/// How a call is cut into pieces, and the scratch memory that one takes.
#[derive(Clone, Copy)]
pub(crate) struct ZeroPhaseCut {
    /// The most outputs of a piece, along each axis.
    shape: [usize; 3],
    /// The size of each of the two working arrays, and of each of the two arrays of levels.
    pub work_bytes: [usize; 2],
    pub level_bytes: usize,
}

impl ZeroPhaseCut {
    pub fn bytes(&self) -> usize {
        self.work_bytes[0] + self.work_bytes[1] + 2 * self.level_bytes
    }
}

impl ZeroPhase {
    /// How many of the first outputs take [`Pass::Both`].
    pub fn in_one_pass(&self) -> usize {
        let Problem { filter: Filter { len, down, .. }, samples, start, length, .. } = self.problem;
        let settled = (samples + self.added + 1).saturating_sub(len + start as usize);
        let repays = self.is_whole && settled >= len && 2 * len <= MAX_TAPS;
        if repays { settled.div_ceil(down).min(length) } else { 0 }
    }

    /// The samples of the steady state that are written out before the padding.
    fn steady(&self) -> usize {
        if self.in_one_pass() > 0 { self.problem.filter.len - 1 } else { 0 }
    }

    /// Pieces whose working arrays take about `bytes` together, unless one line's filter needs more.
    pub fn cut(&self, bytes: usize) -> Result<ZeroPhaseCut> {
        let Problem { filter, samples, length, outer, inner, .. } = self.problem;
        Step::check_count((outer * inner) as u128 * samples as u128)?;
        // Kernels count a piece's samples in 31 bits.
        let (room, overlap) = ((bytes / filter.sample_bytes()).min(1 << 28), 2 * (filter.len - 1));
        // With no levels to restore, one pass writes the output itself. Only a line's end then takes array 1.
        let is_lean = self.gain == Complex64::ZERO && self.in_one_pass() > 0;
        let lengths = |outputs: usize| {
            let window = ((outputs - 1) * filter.down + 1 + overlap)
                .min(samples + 2 * self.added + self.steady());
            [window, if is_lean { filter.len } else { window }]
        };
        let mut cutter = Cutter::new(&[outer, length, inner], |piece| {
            piece[0] * lengths(piece[1]).iter().sum::<usize>() * piece[2]
        });
        // A shorter stretch would spend more than a fifth of its time on the overlap.
        for (axis, least) in [(0, 1), (1, 4 * overlap / filter.down), (2, 1)] {
            cutter.shrink(axis, least, room);
        }
        let [outer, outputs, inner] = [0, 1, 2].map(|axis| cutter.piece[axis]);
        let aligned = |len: usize| {
            let bytes = size::product("a piece", &[outer, len, inner, filter.sample_bytes()])?;
            Ok(bytes.next_multiple_of(Memory::ALIGNMENT))
        };
        let [window, between] = lengths(outputs);
        let work_bytes = [aligned(window)?, aligned(between)?];
        Ok(ZeroPhaseCut { shape: [outer, outputs, inner], work_bytes, level_bytes: aligned(1)? })
    }

    /// Gives `take` each step in turn.
    pub fn for_each_action(
        &self,
        cut: &ZeroPhaseCut,
        take: &mut dyn FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        let (Problem { outer, length, inner, .. }, merged) = (self.problem, self.in_one_pass());
        for (outputs, in_one_pass) in [(0..merged, true), (merged..length, false)] {
            if outputs.is_empty() {
                continue;
            }
            for outer in parts(outer, cut.shape[0]) {
                for along in parts(outputs.len(), even_part(outputs.len(), cut.shape[1])) {
                    let along = outputs.start + along.start..outputs.start + along.end;
                    for inner in parts(inner, cut.shape[2]) {
                        let piece = self.problem.part([outer.clone(), along.clone(), inner]);
                        self.actions_of(&piece, in_one_pass, take)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn actions_of(
        &self,
        &Part { problem: piece, offsets: InOut { input, output } }: &Part,
        in_one_pass: bool,
        take: &mut dyn FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        let Problem { filter, start, length, outer, inner, .. } = piece;
        let (window, reach) = (self.window(&piece), filter.len as i64 - 1);
        let shape = |len: i64| [outer, len as usize, inner];
        let padded = shape(window.end - window.start);
        take(Action::Subtract(Subtract {
            from: ArrayOffset::Input(input),
            lines: piece,
            padded: self.padded(piece.samples),
            first: window.start,
            anchor: if self.steady() > 0 { Padded::ANY } else { -(self.added as i64) },
            len: padded[1],
            levels: 0,
        }))?;

        let (lead, gain) = (start - window.start, self.gain);
        let (pass, last, second_term) = if in_one_pass {
            let both = Filter { len: 2 * filter.len - 1, ..filter };
            (Pass::Both, Problem::dense(both, padded, lead + reach, length), (0, Complex64::ZERO))
        } else {
            let between @ [_, len, _] = shape(window.end - start);
            let forward = Problem::dense(Filter { down: 1, ..filter }, padded, lead, len);
            take(Action::Filter(Pass::Forward, forward.trimmed(), ArrayOffset::Second))?;
            take(Action::Subtract(Subtract {
                from: ArrayOffset::Second,
                lines: Problem::dense(filter, between, 0, len),
                padded: self.padded(len),
                first: 0,
                anchor: len as i64 - 1,
                len,
                levels: 1,
            }))?;
            (Pass::Backward, Problem::dense(filter, between, reach, length), (1, gain))
        };
        if gain == Complex64::ZERO {
            let conversion = piece.conversion.of_output();
            let last = Problem { output: piece.output, conversion, ..last };
            return take(Action::Filter(pass, last.trimmed(), ArrayOffset::Output(output)));
        }
        take(Action::Filter(pass, last.trimmed(), ArrayOffset::Second))?;
        take(Action::Restore(Restore {
            offset: output,
            lines: piece,
            terms: [(0, gain * gain), second_term],
        }))
    }

    /// The samples of the padded line that a piece's outputs depend on.
    fn window(&self, piece: &Problem) -> Range<i64> {
        let (behind, added) = (piece.window(), self.added as i64);
        let end = behind.end + piece.filter.len as i64 - 1;
        behind.start.max(-added - self.steady() as i64)..end.min(piece.samples as i64 + added)
    }

    fn padded(&self, samples: usize) -> Padded {
        let rule = match self.padding {
            Padding::Odd => PadRule::Odd,
            Padding::Even => PadRule::Even,
            Padding::Constant | Padding::None => PadRule::Constant,
        };
        Padded { samples: samples as i64, added: self.added as i64, rule }
    }
}

impl fmt::Display for ZeroPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "zero phase in {}",
            if self.in_one_pass() > 0 { "one pass" } else { "two passes" }
        )
    }
}
