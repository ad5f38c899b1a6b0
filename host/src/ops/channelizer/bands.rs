//! A signal that is split into bands.

use std::ops::Range;

use crate::array::{Format, Volume};
use crate::ops::fir::problem::Problem;

/// Band `b` is the signal shifted by `-b / count` turns a sample, and then summed as `problem` says.
///
/// The problem has one line of complex samples, real taps and zeros past the ends. Each of its outputs stands
/// for a frame, which holds an output of each band.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bands {
    pub problem: Problem,
    pub count: usize,
    /// The branch of the input's sample 0.
    pub first: usize,
}

impl Bands {
    pub fn outputs(&self) -> usize {
        self.problem.length * self.count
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

    /// A range of its frames, from the same input.
    pub fn part(&self, frames: Range<usize>) -> Self {
        Self { problem: self.problem.part([0..1, frames, 0..1]).problem, ..*self }
    }

    /// These frames, computed from a copy of `samples`.
    pub fn on_copy_of(&self, samples: &Range<i64>) -> Self {
        let (problem, first) = (self.problem.on_copy_of(samples), self.branch_of(samples.start));
        Self { problem, first, ..*self }
    }
}
