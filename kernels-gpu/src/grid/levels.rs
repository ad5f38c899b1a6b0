//! The steps around the passes of a zero-phase filter.
//!
//! A pass starts in the steady state of one sample, its line's *level*. [`subtract`] takes the level from
//! the padded line, so that an ordinary filter with zeros for its edge can do the pass, and a large
//! offset costs no digits. [`restore`] adds the filter's response to the levels back.

use crate::block::segment::Packed;
use crate::block::stored::Stored;
use crate::thread::index::Divisor;
use crate::{Complex, Number, Span, Thread, View, unroll};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The samples that each of them takes, all of one line.
pub const EACH: usize = 8;

/// How a line `a b c` is padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum PadRule {
    /// `2a-c 2a-b | a b c`
    Odd,
    /// `c b | a b c`
    Even,
    /// `a a | a b c`
    Constant,
}

/// A line with fewer than `samples` added at each end.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Padded {
    /// The line's own samples.
    pub samples: i64,
    /// The samples added at each end. The first of them also stands for all before it.
    pub added: i64,
    /// How it is padded.
    pub rule: PadRule,
}

impl Padded {
    /// In place of a level's index, where a pass reads the steady state itself and any level will do.
    pub const ANY: i64 = i64::MIN;

    /// The value at `index` as a sample and a difference to add to it. `load` gives two samples by index.
    ///
    /// The terms stay apart, since their sum would be rounded at the size of the line's offset.
    #[inline(always)]
    pub fn terms<T: Number>(&self, index: i64, load: impl FnOnce([i64; 2]) -> [T; 2]) -> [T; 2] {
        let index = index.max(-self.added);
        let nearest = index.max(0).min(self.samples - 1);
        let mirrored =
            if matches!(self.rule, PadRule::Constant) { nearest } else { 2 * nearest - index };
        let [end, image] = load([nearest, mirrored]);
        if matches!(self.rule, PadRule::Odd) && index != nearest {
            [end, end - image]
        } else {
            [image, T::ZERO]
        }
    }

    /// The [`Padded::terms`] of a level. One that is NaN or huge would affect its whole line, and is left out.
    #[inline(always)]
    pub fn level<T: Packed>(&self, index: i64, load: impl FnOnce([i64; 2]) -> [T; 2]) -> [T; 2] {
        let [base, rest] = if index == Self::ANY {
            // The smaller of two, so that one spike does not cost the whole line its digits.
            let [first, middle] = load([0, self.samples / 2]);
            let size = |Complex { re, im }: Complex<T::Real>| re * re + im * im;
            let is_first = size(first.point()) < size(middle.point()) || !middle.is_in_range();
            [if is_first { first } else { middle }, T::ZERO]
        } else {
            self.terms(index, load)
        };
        [
            if base.is_in_range() { base } else { T::ZERO },
            if rest.is_in_range() { rest } else { T::ZERO },
        ]
    }
}

/// How threads cover a dense array of shape `(outer, len, inner)`.
///
/// A tile has `EACH * rows` samples of all `inner` lines. Its `rows * inner` threads lie side by side in
/// memory, and each takes every `rows`-th sample.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "each field is the count of that name")]
pub struct LineTiling {
    pub outer: u32,
    pub len: u32,
    pub inner: Divisor,
    pub rows: Divisor,
    /// The tiles along a line.
    pub tiles: Divisor,
}

/// One thread's share of a [`LineTiling`].
struct ThreadSamples {
    /// The index of the thread's first sample, and the number of its samples.
    along: u32,
    count: u32,
    /// The number of its line.
    line: u32,
    /// Where its first sample lies in the dense array, and the distance between its samples there.
    dense: i64,
    distance: u32,
    /// Where its line starts in the other array.
    strided: i64,
}

impl LineTiling {
    /// The other array's `outer` is `stride` apart.
    #[inline(always)]
    fn share<M: Thread>(&self, thread: M, stride: i64) -> Option<ThreadSamples> {
        let (row, inner) = self.inner.unravel(thread.block() * THREADS + thread.index());
        let (tile, row) = self.rows.unravel(row);
        let (outer, tile) = self.tiles.unravel(tile);
        let along = tile * EACH as u32 * self.rows.count + row;
        if outer >= self.outer || along >= self.len {
            return None;
        }
        let frame = i64::from(outer) * i64::from(self.len) + i64::from(along);
        Some(ThreadSamples {
            along,
            count: (self.rows.unravel(self.len - 1 - along).0 + 1).min(EACH as u32),
            line: outer * self.inner.count + inner,
            dense: frame * i64::from(self.inner.count) + i64::from(inner),
            distance: self.rows.count * self.inner.count,
            strided: i64::from(outer) * stride + i64::from(inner),
        })
    }
}

/// The arguments of [`subtract`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SubtractArguments<T: Number> {
    /// The lines.
    pub input: Stored<T::Real>,
    /// The distances between its `outer`, and between the samples of a line.
    pub strides: [i64; 2],
    /// The lines' length and padding.
    pub padded: Padded,
    /// The index in the padded line of the first output.
    pub first: i64,
    /// The index in the padded line of the level.
    pub anchor: i64,
    /// The dense array that `tiling` covers.
    pub output: Span<T>,
    /// A place for each line's level.
    pub levels: Span<T>,
    /// The threads' places in the output.
    pub tiling: LineTiling,
}

/// Writes a stretch of each padded line, less its level.
#[inline(always)]
pub fn subtract<M: Thread, T: Packed>(thread: M, arguments: &SubtractArguments<T>) {
    let &SubtractArguments { strides: [outer, step], padded, first, anchor, tiling, .. } =
        arguments;
    let Some(share) = tiling.share(thread, outer) else { return };
    let line = arguments.input.at::<M, T>(thread, share.strided);
    let target = thread.global(arguments.output).offset(share.dense);
    let (index, rows) = (first + i64::from(share.along), i64::from(tiling.rows.count));
    let is_inside = index >= 0 && index + (EACH as i64 - 1) * rows < padded.samples;

    // These loads come first, so that they are in flight while the level is worked out.
    let mut values = const { [[T::ZERO; EACH]; 1] };
    if is_inside {
        values = line.offset(index * step).load(rows * step, |_| true);
    }
    let [base, rest] = padded.level(
        anchor,
        #[inline(always)]
        |[from, to]| line.offset(from * step).load::<2, 1>((to - from) * step, |_| true)[0],
    );
    if share.along == 0 {
        thread.global(arguments.levels).store(share.line, base + rest);
    }
    if is_inside {
        unroll!(k in 0..EACH => if (k as u32) < share.count {
            target.store(k as u32 * share.distance, values[0][k] - base - rest);
        });
        return;
    }
    let mut k = 0;
    while k < share.count {
        let terms = padded.terms(
            index + i64::from(k) * rows,
            #[inline(always)]
            |[from, to]| line.offset(from * step).load::<2, 1>((to - from) * step, |_| true)[0],
        );
        target.store(k * share.distance, (terms[0] - base) + (terms[1] - rest));
        k += 1;
    }
}

/// The arguments of [`restore`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RestoreArguments<T: Number> {
    /// The dense array that `tiling` covers.
    pub input: Span<T>,
    /// Where the sums go.
    pub output: Stored<T::Real>,
    /// The distances between its `outer`, and between the samples of a line.
    pub strides: [i64; 2],
    /// Each line's level, before either pass.
    pub levels: [Span<T>; 2],
    /// The factor on each.
    pub gains: [T; 2],
    /// The threads' places in the input.
    pub tiling: LineTiling,
}

/// Adds to each line what the passes would have made of its levels.
#[inline(always)]
pub fn restore<M: Thread, T: Packed>(thread: M, arguments: &RestoreArguments<T>) {
    let &RestoreArguments { input, strides: [outer, step], levels, gains, tiling, .. } = arguments;
    let Some(share) = tiling.share(thread, outer) else { return };
    let (source, mut level) = (thread.global(input).offset(share.dense), T::ZERO);
    let mut values = const { [[T::ZERO; EACH]; 1] };
    // Past its last sample a thread reads that again, since a test would make each load wait.
    unroll!(k in 0..EACH => values[0][k] = source.load((k as u32).min(share.count - 1) * share.distance));
    unroll!(k in 0..2 => level = thread.global(levels[k]).load(share.line).fma(gains[k], level));
    unroll!(k in 0..EACH => values[0][k] = values[0][k] + level);
    let target = arguments.output.at(thread, share.strided + i64::from(share.along) * step);
    target.store(i64::from(tiling.rows.count) * step, share.count, values);
}
