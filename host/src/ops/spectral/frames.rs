//! The arrays of one call, forwards and backwards.

use std::ops::Range;

use crate::array::{Conversion, Dimension, Filter, InOut, PerAxis, Role, Volume};
use crate::ops::fir::problem::Problem;

/// Rows that each sum several frames.
#[derive(Clone, Copy)]
pub(super) struct Mean {
    /// The frames of a row, but for a line's last.
    pub group: usize,
    /// The factor on the sums.
    pub factor: f64,
}

/// The frames of some lines. The output has the shape `(outer, rows, inner, width)`.
#[derive(Clone, Copy)]
pub(super) struct FramedLines {
    /// Each of its outputs stands for a frame. Of its output's strides only `outer` counts.
    pub problem: Problem,
    /// The distance between the two signals of a cross spectrum.
    pub apart: Option<usize>,
    pub mean: Option<Mean>,
    pub width: usize,
}

impl FramedLines {
    /// The frames of a row.
    pub fn group(&self) -> usize {
        self.mean.map_or(1, |mean| mean.group)
    }

    /// The rows of a line.
    pub fn rows(&self) -> usize {
        self.problem.length.div_ceil(self.group())
    }

    pub fn outputs(&self) -> usize {
        self.problem.lines() * self.rows() * self.width
    }

    /// These lines with an output that has no gaps.
    pub fn with_dense_output(mut self) -> Self {
        self.problem.output.outer = self.rows() * self.problem.inner * self.width;
        self
    }

    /// Its `outer`, its rows and its `inner`, after an axis for a pair of signals. A row is an element of the output.
    pub fn volume(&self) -> Volume {
        let (problem, group) = (&self.problem, self.group());
        let mut volume = Volume::from(problem);
        let filter = Filter {
            len: problem.filter.span(group),
            down: group * problem.filter.down,
            ..problem.filter
        };
        let start = problem.start + (filter.len - problem.filter.len) as i64;
        volume.axes[1] = Dimension { filter, start, length: self.rows(), ..volume.axes[1] };
        volume.axes[0].strides.output /= self.width;
        volume.axes[1].strides.output = problem.inner;
        if let Some(apart) = self.apart {
            let strides =
                InOut { input: apart, output: problem.outer * volume.axes[0].strides.output };
            volume.axes.insert(0, whole_axis(&problem.filter, 2, strides));
        }
        let mut row = problem.conversion.formats(&problem.filter).output;
        (row.parts, row.bytes) = (row.parts * self.width, row.bytes * self.width);
        volume.conversion.output = Some(row);
        volume
    }

    /// A range of each line's frames, from the same samples.
    pub fn part(mut self, frames: Range<usize>) -> Self {
        self.problem.start += (frames.start * self.problem.filter.down) as i64;
        self.problem.length = frames.len();
        self
    }

    /// A box of the [volume](Self::volume), computed from a dense copy of these `samples`.
    pub fn on_copy_of(&self, outputs: &[Range<usize>], samples: &[Range<i64>]) -> Self {
        let (rows, samples) = (&outputs[outputs.len() - 2], &samples[samples.len() - 3..]);
        let frames = rows.start * self.group()..self.problem.length.min(rows.end * self.group());
        let Problem { filter, start, length, conversion, .. } = self.part(frames).problem;
        let shape = [0, 1, 2].map(|axis| (samples[axis].end - samples[axis].start) as usize);
        let problem = Problem {
            conversion,
            ..Problem::dense(filter, shape, start - samples[1].start, length)
        };
        Self { problem, apart: self.apart.map(|_| shape.iter().product()), ..*self }
            .with_dense_output()
    }
}

/// An axis of the input that each output reads all of.
fn whole_axis(types: &Filter, len: usize, strides: InOut<usize>) -> Dimension {
    let batch = Dimension::batch(types, len, strides);
    Dimension {
        role: Role::Kernel(0),
        filter: Filter { len, ..batch.filter },
        start: len as i64 - 1,
        length: 1,
        ..batch
    }
}

/// Lines that are added up from their frames. The input has the shape `(lines, frames, bins)`.
#[derive(Clone, Copy)]
pub(super) struct OverlappedLines {
    /// Its samples are frames, and its `up` is the hop.
    pub along: Dimension,
    pub lines: usize,
    pub bins: usize,
    pub conversion: Conversion,
}

impl OverlappedLines {
    pub fn pitches(&self) -> InOut<usize> {
        InOut { input: self.along.samples * self.bins, output: self.along.length }
    }

    pub fn volume(&self) -> Volume {
        let types = &self.along.filter;
        let axes = [
            Dimension::batch(types, self.lines, self.pitches()),
            Dimension { strides: InOut { input: self.bins, output: 1 }, ..self.along },
            whole_axis(types, self.bins, InOut::both(1)),
        ];
        Volume { axes: PerAxis::from_slice(&axes), conversion: self.conversion }
    }

    /// A range of each line's outputs on the frames that cover it, and the number of the first of those.
    pub fn part(&self, outputs: &Range<usize>) -> (Dimension, usize) {
        let part = self.along.part(outputs);
        let frames = part.needed();
        (part.on(&frames), frames.start as usize)
    }
}
