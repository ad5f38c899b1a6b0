//! The steps around the passes of a zero-phase filter.
//!
//! A pass starts in the steady state of one sample, its line's *level*. [`subtract`] takes the level from
//! the padded line, so that an ordinary filter with zeros for its edge can do the pass, and a large
//! offset costs no digits. [`restore`] adds the filter's response to the levels back.

use super::lines::{Array, unravel};
use crate::{Number, Span, Thread, View, unroll};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The samples that each of them takes, all of one line.
pub const EACH: usize = 8;

/// How a line `a b c` is padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Rule {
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
    /// Its own samples.
    pub samples: i64,
    /// How it is padded.
    pub rule: Rule,
}

impl Padded {
    /// The value at `index` as a sample and a difference to add to it, given `sample` at any index.
    ///
    /// The two stay apart, since their sum would be rounded at the size of the line's offset.
    #[inline(always)]
    pub fn terms<T: Number>(&self, index: i64, sample: impl Fn(i64) -> T) -> [T; 2] {
        let nearest = index.max(0).min(self.samples - 1);
        let mirrored = 2 * nearest - index;
        let base = sample(if matches!(self.rule, Rule::Even) { mirrored } else { nearest });
        let is_odd = matches!(self.rule, Rule::Odd) && index != nearest;
        [base, if is_odd { base - sample(mirrored) } else { T::ZERO }]
    }

    /// The [`Padded::terms`] of a level. One that is not finite would spoil its whole line, and is left out.
    #[inline(always)]
    pub fn level<T: Number>(&self, index: i64, sample: impl Fn(i64) -> T) -> [T; 2] {
        let [base, rest] = self.terms(index, sample);
        [
            if base.is_finite() { base } else { T::ZERO },
            if rest.is_finite() { rest } else { T::ZERO },
        ]
    }
}

/// How threads cover an array of shape `(outer, len, inner)`.
///
/// A tile has `EACH * rows` samples of all `inner` lines. Its `rows * inner` threads lie side by side in
/// memory, and each takes every `rows`-th sample.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Walk {
    /// The array's shape.
    pub shape: [u32; 3],
    /// See above.
    pub rows: u32,
    /// The tiles along a line.
    pub tiles: u32,
}

impl Walk {
    /// This thread's first element. Its `outer` may lie past the end.
    #[inline(always)]
    fn start<M: Thread>(&self, thread: M) -> [u32; 3] {
        let (row, inner) = unravel(thread.block() * THREADS + thread.index(), self.shape[2]);
        let (tile, row) = unravel(row, self.rows);
        let (outer, tile) = unravel(tile, self.tiles);
        [outer, tile * EACH as u32 * self.rows + row, inner]
    }

    /// Where a line starts in a dense array of this shape.
    #[inline(always)]
    fn dense_line(&self, outer: u32, inner: u32) -> i64 {
        i64::from(outer) * i64::from(self.shape[1]) * i64::from(self.shape[2]) + i64::from(inner)
    }
}

/// The arguments of [`subtract`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SubtractArguments<T> {
    /// The lines.
    pub input: Array<T>,
    /// Their length and padding.
    pub padded: Padded,
    /// The index in the padded line of the first output.
    pub first: i64,
    /// That of the level.
    pub anchor: i64,
    /// A dense array of the walk's shape.
    pub output: Span<T>,
    /// A place for each line's level.
    pub levels: Span<T>,
    /// The threads' places in the output.
    pub walk: Walk,
}

/// Writes a stretch of each padded line, less its level.
#[inline(always)]
pub fn subtract<M: Thread, T: Number>(thread: M, arguments: &SubtractArguments<T>) {
    let &SubtractArguments { input, padded, first, anchor, output, levels, walk } = arguments;
    let ([outer, along, inner], [outers, len, inners]) = (walk.start(thread), walk.shape);
    if outer >= outers || along >= len {
        return;
    }
    let line = input.line(thread, outer.into(), inner.into());
    let target = thread.global(output).offset(walk.dense_line(outer, inner));
    let [base, rest] = padded.level(
        anchor,
        #[inline(always)]
        |i| line.offset(i * input.along).load(0),
    );
    if along == 0 {
        thread.global(levels).store(outer * inners + inner, base + rest);
    }

    let (index, reach) = (first + i64::from(along), (EACH as u32 - 1) * walk.rows);
    if index >= 0 && index + i64::from(reach) < padded.samples && along + reach < len {
        let mut values = [T::ZERO; EACH];
        let (from, step) = (line.offset(index * input.along), i64::from(walk.rows) * input.along);
        unroll!(k in 0..EACH => values[k] = from.offset(k as i64 * step).load(0));
        let to = target.offset(i64::from(along) * i64::from(inners));
        unroll!(k in 0..EACH => to.store(k as u32 * walk.rows * inners, values[k] - base - rest));
        return;
    }
    let (mut row, last) = (along, (along + reach).min(len - 1));
    while row <= last {
        let index = first + i64::from(row);
        let terms = padded.terms(
            index,
            #[inline(always)]
            |i| line.offset(i * input.along).load(0),
        );
        let value = (terms[0] - base) + (terms[1] - rest);
        target.offset(i64::from(row) * i64::from(inners)).store(0, value);
        row += walk.rows;
    }
}

/// The arguments of [`restore`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RestoreArguments<T> {
    /// A dense array of the walk's shape.
    pub input: Span<T>,
    /// Where the sums go.
    pub output: Array<T>,
    /// Each line's level, before either pass.
    pub levels: [Span<T>; 2],
    /// The factor on each.
    pub gains: [T; 2],
    /// The threads' places in the input.
    pub walk: Walk,
}

/// Adds to each line what the passes would have made of its levels.
#[inline(always)]
pub fn restore<M: Thread, T: Number>(thread: M, arguments: &RestoreArguments<T>) {
    let &RestoreArguments { input, output, levels, gains, walk } = arguments;
    let ([outer, along, inner], [outers, len, inners]) = (walk.start(thread), walk.shape);
    if outer >= outers || along >= len {
        return;
    }
    let mut level = T::ZERO;
    unroll!(k in 0..2 => {
        level = thread.global(levels[k]).load(outer * inners + inner).fma(gains[k], level);
    });
    let line = thread.global(input).offset(walk.dense_line(outer, inner));
    let target = output.line(thread, outer.into(), inner.into());
    let mut values = [T::ZERO; EACH];
    // Past its last sample a thread reads the line's last, since a test would make each load wait.
    unroll!(k in 0..EACH => {
        let row = (along + k as u32 * walk.rows).min(len - 1);
        values[k] = line.offset(i64::from(row) * i64::from(inners)).load(0);
    });
    unroll!(k in 0..EACH => {
        let row = along + k as u32 * walk.rows;
        if row < len {
            target.offset(i64::from(row) * output.along).store(0, values[k] + level);
        }
    });
}
