//! How the arrays of a launch along lines are stored, as a type: so one kernel is compiled twice, and
//! plain samples pay nothing for the conversions.

use super::lines::Lines;
use crate::block::segment::Packed;
use crate::block::signal::{OutputLine, Signal, Sink, Source, for_strided};
use crate::block::stored::{Conversion, StoredSignal, StoredView};
use crate::{Real, Thread};

/// The way into and out of [`Lines`].
pub trait Formats<M: Thread, T: Packed>: Copy {
    /// A line of the input.
    type Signal: Source<T>;
    /// A line of the output.
    type Output: Sink<T>;

    /// The line that starts `offset` elements into the input, whose samples lie `stride` apart.
    fn signal(self, thread: M, lines: &Lines<T>, offset: i64, stride: i64) -> Self::Signal;

    /// The line that starts `offset` elements into the output.
    fn output(self, thread: M, lines: &Lines<T>, offset: i64) -> Self::Output;

    /// Prefetches for a later block, as [`Lines::look_ahead`] does.
    fn look_ahead(self, thread: M, lines: &Lines<T>, outer: u32, first: i64, count: u32);
}

/// Both arrays hold samples as they are.
#[derive(Clone, Copy, Debug)]
pub struct Unconverted;

impl<M: Thread, T: Packed> Formats<M, T> for Unconverted {
    type Signal = Signal<M::Global<T>, T>;
    type Output = OutputLine<M::Global<T>>;

    #[inline(always)]
    fn signal(self, thread: M, lines: &Lines<T>, offset: i64, stride: i64) -> Self::Signal {
        Signal { view: lines.input.line(thread, 0, offset), stride, extent: lines.extent }
    }

    #[inline(always)]
    fn output(self, thread: M, lines: &Lines<T>, offset: i64) -> Self::Output {
        OutputLine(lines.output.line(thread, 0, offset))
    }

    #[inline(always)]
    fn look_ahead(self, thread: M, lines: &Lines<T>, outer: u32, first: i64, count: u32) {
        lines.look_ahead(thread, outer, first, count);
    }
}

impl<'a, M: Thread, R: Real, T: Packed<Real = R>> Formats<M, T> for &'a Conversion<R> {
    type Signal = StoredSignal<'a, M, T>;
    type Output = StoredView<'a, M, T>;

    #[inline(always)]
    fn signal(self, thread: M, lines: &Lines<T>, offset: i64, stride: i64) -> Self::Signal {
        let place = self.input.at(thread, offset);
        StoredSignal { place, stride, extent: lines.extent, shift: self.shift }
    }

    #[inline(always)]
    fn output(self, thread: M, _: &Lines<T>, offset: i64) -> Self::Output {
        self.output.at(thread, offset)
    }

    #[inline(always)]
    fn look_ahead(self, thread: M, lines: &Lines<T>, outer: u32, first: i64, count: u32) {
        let first = i64::from(outer) * lines.input.outer + first + lines.lookahead;
        let (line, count) =
            (self.input.per_cache_line(), if lines.lookahead > 0 { count } else { 0 });
        for_strided(thread.index() * line, count, thread.block_size() * line, |i| {
            self.input.prefetch(thread, first + i64::from(i));
        });
    }
}

/// The arguments of a kernel's instance that converts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Converting<A, R> {
    /// The arguments of the plain instance.
    pub arguments: A,
    /// The two arrays, which stand in for the spans of [`Lines`].
    pub conversion: Conversion<R>,
}
