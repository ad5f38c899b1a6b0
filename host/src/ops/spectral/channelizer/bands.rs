//! A signal that is split into bands.

use std::ops::Range;

use crate::array::{Format, InOut, Volume};
use crate::exec::Piece;
use crate::ops::fir::problem::{ALONG, Problem};

/// Band `b` is the signal shifted by `-b / count` turns a sample, and then summed as `problem` says.
///
/// The problem has complex samples, real taps and zeros past the ends. Each of its outputs stands for a frame, which
/// holds an output of each band.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bands {
    pub problem: Problem,
    pub count: usize,
    /// The branch of the input's sample 0.
    pub first: usize,
}

impl Bands {
    pub fn outputs(&self) -> usize {
        self.problem.outputs() * self.count
    }

    pub fn frame_bytes(&self) -> usize {
        self.count * self.problem.filter.sample_bytes()
    }

    /// The problem with a whole frame as the element of its output, for cutting it into pieces.
    pub fn volume(&self) -> Volume {
        let (mut volume, plain) =
            (Volume::from(&self.problem), Format::plain(&self.problem.filter));
        volume.conversion.output =
            Some(Format { parts: 2 * self.count, bytes: self.frame_bytes(), ..plain });
        volume
    }

    /// The index of one of the input's samples, modulo `count`.
    pub fn branch_of(&self, sample: i64) -> usize {
        (sample + self.first as i64).rem_euclid(self.count as i64) as usize
    }

    /// A box of its frames, and how many bytes into the input and the output that starts.
    pub fn part(&self, frames: [Range<usize>; 3]) -> (Self, InOut<usize>) {
        let part = self.problem.part(frames);
        (
            Self { problem: part.problem, ..*self },
            InOut { output: part.offsets.output * self.count, ..part.offsets },
        )
    }

    /// A piece of it as the kernels see it, with both arrays dense.
    pub fn of_piece(&self, piece: &Piece) -> Self {
        Self {
            problem: self.problem.of_piece(piece),
            first: self.branch_of(piece.samples[ALONG].start),
            ..*self
        }
    }
}
