//! One filter along one axis.

use std::ops::Range;

use crate::array::{Conversion, Dimension, Edge, Filter, InOut, Method, Role};
use crate::exec::Piece;

/// The axes of a problem's shape. It filters along the middle one.
pub(super) const OUTER: usize = 0;
pub(crate) const ALONG: usize = 1;
pub(super) const INNER: usize = 2;

/// The sum along the middle axis of an array of shape `(outer, samples, inner)`.
///
/// A backend gets no count of zero. Every index, `start + length * down` and `samples * up` fit in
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
    pub conversion: Conversion,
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
    pub offsets: InOut<usize>,
}

impl Strides {
    /// The strides of an array without gaps.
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
        let (filters, conversion) = Default::default();
        Self { filter, samples, start, length, outer, inner, input, output, filters, conversion }
    }

    /// The axis that is filtered.
    pub fn along(&self) -> Dimension {
        let Self { filter, samples, start, length, input, output, .. } = *self;
        Dimension {
            role: Role::Pass(0),
            filter,
            samples,
            start,
            length,
            strides: InOut { input: input.along, output: output.along },
        }
    }

    /// The sizes of an element of the input and of the output.
    pub fn sizes(&self) -> InOut<usize> {
        self.conversion.sizes(&self.filter)
    }

    /// Its `outer`, `length` and `inner`.
    pub fn shape(&self) -> [usize; 3] {
        [self.outer, self.length, self.inner]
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

    /// Whether several filters take the same input.
    pub fn is_bank(&self) -> bool {
        self.input.outer == 0 && self.outer > 1
    }

    /// The bytes that it must read and write.
    pub fn bytes(&self) -> f64 {
        let lines = if self.is_bank() { self.inner } else { self.lines() };
        let samples = self.filter.span(self.length).min(self.samples);
        let InOut { input, output } = self.sizes().map(|size| size as f64);
        lines as f64 * samples as f64 * input + self.outputs() as f64 * output
    }

    /// The problem with each complex line as two real ones, if the taps are real. Those share a filter,
    /// so `filters.per_inner` counts pairs.
    pub fn of_tap_type(&self) -> Self {
        let each = self.filter.parts / self.filter.tap_parts;
        let scaled =
            |Strides { outer, along }| Strides { outer: each * outer, along: each * along };
        let filter = Filter { parts: self.filter.tap_parts, ..self.filter };
        Self {
            filter,
            inner: each * self.inner,
            input: scaled(self.input),
            output: scaled(self.output),
            ..*self
        }
    }

    /// The outputs of each phase as a problem for transforms. Its filters are numbered by filter and
    /// then by phase, and phase `p` has every `up`-th of the reversed taps from `p` on.
    pub fn phases(&self) -> impl ExactSizeIterator<Item = Part> {
        let Self { filter: Filter { len, up, down, .. }, filters, .. } = *self;
        let (largest, period) = (self.largest_phase(), self.filter.period().0);
        (0..period.min(self.length)).map(move |first| {
            let oldest = self.start + 1 - len as i64 + (first * down) as i64;
            let phase = (-oldest).rem_euclid(up as i64) as usize;
            let mut problem = largest;
            problem.filter.len = (len - phase).div_ceil(up);
            problem.start = (oldest + phase as i64) / up as i64 + problem.filter.len as i64 - 1;
            problem.length = (self.length - first).div_ceil(period);
            problem.filters.first = filters.first * up + phase;
            let output = first * self.output.along * self.filter.sample_bytes();
            Part { problem, offsets: InOut { input: 0, output } }
        })
    }

    /// A problem with as many taps and outputs as any of [`Problem::phases`].
    pub fn largest_phase(&self) -> Self {
        let (Filter { count, up, .. }, (period, down)) = (self.filter, self.filter.period());
        let FilterIndex { first, per_outer, per_inner } = self.filters;
        Self {
            filter: Filter {
                len: self.filter.reach(),
                count: count * up,
                up: 1,
                down,
                method: Method::Fft,
                is_phase: true,
                ..self.filter
            },
            start: self.start.div_euclid(up as i64),
            length: self.length.div_ceil(period),
            output: Strides { along: self.output.along * period, ..self.output },
            filters: FilterIndex {
                first: first * up,
                per_outer: per_outer * up,
                per_inner: per_inner * up,
            },
            ..*self
        }
    }

    /// The problem without the taps that meet only the zeros past the signal's ends, if those are many.
    ///
    /// The cuts fall on round numbers, so that signals of about one length share their spectra.
    pub fn trimmed(mut self) -> Self {
        let Filter { len, up, down, edge, .. } = self.filter;
        if edge != Edge::Zero || up > 1 {
            return self;
        }
        // Reversed tap `j` meets sample `oldest + m * down + j` for output `m`.
        let (oldest, last) = (self.window().start, ((self.length - 1) * down) as i64);
        let within = |tap: i64| tap.clamp(0, len as i64) as usize;
        let (first, end) = (within(-oldest - last), within(self.samples as i64 - oldest));
        // Each tap stays in its chain, and as well aligned as it was.
        let round = ((end - first).next_power_of_two() / 8)
            .max(4)
            .next_multiple_of(self.filter.partial_sums());
        let (first, end) = (first / round * round, end.next_multiple_of(round).min(len));
        if first < end && 4 * (end - first) <= 3 * len {
            (self.filter.skipped, self.filter.len) = (first, end - first);
            self.start -= (len - end) as i64;
        }
        self
    }

    /// The problem as one row, if each output is its own sample times one and the same tap.
    pub fn as_scaling(&self) -> Option<Self> {
        let Self { filter, samples, length, inner, conversion, .. } = *self;
        // Past the ends of a line of one sample, all other taps meet zeros.
        let tap = if samples == 1 && filter.edge == Edge::Zero { -self.window().start } else { 0 };
        let is_one_tap = (filter.len == 1 && self.start == 0 && filter.down == 1)
            || (samples == 1 && filter.edge == Edge::Zero && (0..filter.len as i64).contains(&tap));
        let dense = Strides::dense(samples, inner);
        let is_alike =
            filter.count == 1 && !conversion.shift.turns() && filter.method != Method::Fft;
        (is_one_tap
            && is_alike
            && (filter.up, length, self.input, self.output) == (1, samples, dense, dense))
            .then(|| {
                let filter = Filter {
                    len: 1,
                    skipped: tap as usize,
                    down: 1,
                    method: Method::Direct,
                    ..filter
                };
                Self {
                    conversion,
                    ..Self::dense(filter, [1, self.outputs(), 1], 0, self.outputs())
                }
            })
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
        let offsets = InOut { input, output }
            .zip_with(self.sizes(), |first, size| (first + inner.start) * size);
        Part { problem, offsets }
    }

    /// The shape of parts that hold at most about twice the `count`-th of its outputs.
    pub fn cut_in(&self, mut count: usize) -> [usize; 3] {
        [self.outer, self.length, self.inner].map(|len| {
            let cuts = count.clamp(1, len);
            count = count.div_ceil(cuts);
            len.div_ceil(cuts)
        })
    }

    /// Its outputs, computed from a dense copy of the extended signal's `samples`.
    pub fn on_copy_of(&self, samples: &Range<i64>) -> Self {
        let len = (samples.end - samples.start) as usize;
        let mut input = Strides::dense(len, self.inner);
        if self.input.outer == 0 {
            input.outer = 0;
        }
        let start = self.start - samples.start * self.filter.up as i64;
        let conversion =
            Conversion { shift: self.conversion.shift.from(samples.start), ..self.conversion };
        Self { samples: len, start, input, conversion, ..*self }
    }

    /// A piece of it as the kernels see it, with both arrays dense.
    pub fn of_piece(&self, piece: &Piece) -> Self {
        let part = self.part([0, 1, 2].map(|axis| piece.outputs[axis].clone())).problem;
        Self {
            output: Strides::dense(part.length, part.inner),
            ..part.on_copy_of(&piece.samples[ALONG])
        }
    }

    /// The problem in up to three steps, with plain arrays without gaps between them: a copy that converts the
    /// samples, the sum, and a copy that converts the outputs.
    pub fn in_steps(&self) -> (Option<Self>, Self, Option<Self>) {
        let copy = Filter {
            parts: self.filter.parts,
            edge: self.filter.edge,
            ..Filter::pointwise(self.filter.real_bytes)
        };
        let (mut sum, Self { outer, inner, conversion, .. }) = (*self, *self);
        let load = conversion.changes_input().then(|| {
            let samples = if self.turns_edges() { self.window() } else { self.along().copied() };
            sum = self.on_copy_of(&samples);
            let (outer, length) = (if self.is_bank() { 1 } else { outer }, sum.samples);
            let (output, conversion) = (Strides::dense(length, inner), conversion.of_input());
            Self { filter: copy, start: samples.start, length, outer, output, conversion, ..*self }
        });
        let store = conversion.output.map(|_| {
            sum.output = Strides::dense(self.length, inner);
            let (samples, input, conversion) = (self.length, sum.output, conversion.of_output());
            Self { filter: copy, samples, start: 0, input, conversion, ..*self }
        });
        (load, Self { conversion: Conversion::default(), ..sum }, store)
    }

    /// Whether a shift turns the samples past the ends, so that the edge rule cannot make them afterwards.
    fn turns_edges(&self) -> bool {
        self.conversion.shift.turns() && self.filter.edge != Edge::Zero
    }

    /// The most bytes in the two arrays between those steps, for any part of this shape.
    pub fn bytes_between(&self, [outer, length, inner]: [usize; 3]) -> InOut<usize> {
        let samples = if self.turns_edges() {
            self.filter.span(length)
        } else {
            self.along().most_copied(length)
        };
        let samples = if self.conversion.changes_input() { samples } else { 0 };
        let outputs = if self.conversion.output.is_some() { length } else { 0 };
        let lines = InOut { input: if self.is_bank() { 1 } else { outer }, output: outer };
        lines.zip_with(InOut { input: samples, output: outputs }, |lines, len| {
            [len, inner, self.filter.sample_bytes()].into_iter().fold(lines, usize::saturating_mul)
        })
    }
}
