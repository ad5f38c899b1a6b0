//! One filter along one axis.

use std::ops::Range;

use super::filter::Filter;

/// The sum along the middle axis of an array of shape `(outer, samples, inner)`.
///
/// An engine gets no count of zero. Every index, `start + length * down` and `samples * up` fit in
/// an `i64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Problem {
    pub filter: Filter,
    pub samples: usize,
    pub start: i64,
    pub length: usize,
    pub outer: usize,
    pub inner: usize,
    pub input: Strides,
    pub output: Strides,
    pub filters: FilterIndex,
}

/// Element `(o, i, c)` lies at `o * outer + i * along + c`.
///
/// An input's `outer` may be 0, which runs one signal against a bank of filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Strides {
    pub outer: usize,
    pub along: usize,
}

/// Line `(o, c)` takes filter number `first + o * per_outer + c * per_inner`. All zero for one filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FilterIndex {
    pub first: usize,
    pub per_outer: usize,
    pub per_inner: usize,
}

/// A problem within a larger one, and how many bytes into the input and the output it starts.
pub(crate) struct Part {
    pub problem: Problem,
    pub offsets: [usize; 2],
}

/// `0..total` in ranges that are `most` long at most.
pub(crate) fn parts(total: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..total).step_by(most).map(move |start| start..start + most.min(total - start))
}

impl Strides {
    /// Those of an array without gaps.
    pub fn dense(len: usize, inner: usize) -> Self {
        Self { outer: len.saturating_mul(inner), along: inner }
    }

    /// The elements from the first of an array of `shape` to its last.
    pub fn extent(self, [outer, len, inner]: [usize; 3]) -> usize {
        (outer - 1) * self.outer + (len - 1) * self.along + inner
    }
}

impl Problem {
    /// One filter between two arrays without gaps.
    pub fn dense(
        filter: Filter,
        [outer, samples, inner]: [usize; 3],
        start: i64,
        length: usize,
    ) -> Self {
        let (input, output) = (Strides::dense(samples, inner), Strides::dense(length, inner));
        let filters = FilterIndex::default();
        Self { filter, samples, start, length, outer, inner, input, output, filters }
    }

    pub fn lines(&self) -> usize {
        self.outer * self.inner
    }

    pub fn outputs(&self) -> usize {
        self.lines() * self.length
    }

    /// Whether each line is contiguous, in the input and in the output.
    pub fn is_rows(&self) -> bool {
        (self.inner, self.input.along, self.output.along) == (1, 1, 1)
    }

    /// The samples under the outputs, those past the signal's ends included.
    pub fn window(&self) -> Range<i64> {
        self.filter.window(self.start, self.length)
    }

    /// The outputs in these ranges of `outer`, `length` and `inner`.
    pub fn part(&self, [outer, along, inner]: [Range<usize>; 3]) -> Part {
        let FilterIndex { first, per_outer, per_inner } = self.filters;
        let first = first + outer.start * per_outer + inner.start * per_inner;
        let problem = Self {
            start: self.start + (along.start * self.filter.down) as i64,
            length: along.len(),
            outer: outer.len(),
            inner: inner.len(),
            filters: FilterIndex { first, ..self.filters },
            ..*self
        };
        let input = outer.start * self.input.outer;
        let output = outer.start * self.output.outer + along.start * self.output.along;
        let offsets = [input, output].map(|at| (at + inner.start) * self.filter.sample_bytes());
        Part { problem, offsets }
    }

    /// The same outputs from a dense copy of the extended signal's `samples`.
    pub fn on_copy_of(&self, samples: &Range<i64>) -> Self {
        let len = (samples.end - samples.start) as usize;
        let mut input = Strides::dense(len, self.inner);
        if self.input.outer == 0 {
            input.outer = 0;
        }
        let start = self.start - samples.start * self.filter.up as i64;
        Self { samples: len, start, input, ..*self }
    }
}
