//! One axis of a call: its outputs, and the samples that they read.

use std::ops::Range;

use super::filter::Filter;
use super::in_out::InOut;
use super::settings::Edge;

/// What is done along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing: each output lies where its sample does.
    Batch,
    /// The call's filter of this number.
    Pass(usize),
    /// One axis of a kernel, whose taps lie this far apart in their table.
    Kernel(usize),
}

/// The one sum along one axis. The filter of a batch has a single tap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dimension {
    pub role: Role,
    pub filter: Filter,
    pub samples: usize,
    pub start: i64,
    pub length: usize,
    /// In elements. The input's stride may be 0, for a bank.
    pub strides: InOut<usize>,
}

impl Dimension {
    /// `length` lines of the samples of `filter`.
    pub fn batch(filter: &Filter, length: usize, strides: InOut<usize>) -> Self {
        let filter = Filter { parts: filter.parts, ..Filter::pointwise(filter.real_bytes) };
        Self { role: Role::Batch, filter, samples: length, start: 0, length, strides }
    }

    pub fn is_filtered(&self) -> bool {
        self.role != Role::Batch
    }

    /// The samples under the outputs, those past the signal's ends included.
    pub fn window(&self) -> Range<i64> {
        self.filter.window(self.start, self.length)
    }

    /// A range of its outputs, from the same samples.
    pub fn part(self, outputs: &Range<usize>) -> Self {
        Self {
            start: self.start + (outputs.start * self.filter.down) as i64,
            length: outputs.len(),
            ..self
        }
    }

    /// Its outputs, computed from `samples` alone.
    pub fn on(self, samples: &Range<i64>) -> Self {
        let start = self.start - samples.start * self.filter.up as i64;
        Self { samples: (samples.end - samples.start) as usize, start, ..self }
    }

    /// The range of the signal's own samples in which the edge rule finds what it would in all of them.
    pub fn needed(&self) -> Range<i64> {
        let (Range { start, end }, len) = (self.window(), self.samples as i64);
        let (start, end) = match self.filter.edge {
            Edge::Wrap if start < 0 || end > len => (0, len),
            Edge::Reflect | Edge::Mirror => (start.min(2 * len - end - 1), end.max(1 - start)),
            _ => (start, end),
        };
        start.clamp(0, len - 1)..end.clamp(1, len)
    }

    /// The fewest samples whose copy stands in for the signal. They reach past its ends only where the
    /// edge rule repeats samples from far away, so a copy never needs a value that its format lacks.
    pub fn copied(&self) -> Range<i64> {
        let (window, needed) = (self.window(), self.needed());
        match self.strides.input {
            0 => 0..1,
            _ if needed.end - needed.start > window.end - window.start => window,
            _ => needed,
        }
    }

    /// The most that are [`copied`](Self::copied) for any `outputs` neighbours.
    pub fn most_copied(&self, outputs: usize) -> usize {
        if self.strides.input == 0 { 1 } else { self.filter.span(outputs).min(self.samples) }
    }
}
