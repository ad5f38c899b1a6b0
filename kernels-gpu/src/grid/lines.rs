//! The arguments that the convolution kernels share.
//!
//! Kernels take the taps reversed, as `g`, so that taps and samples run the same way:
//!
//! ```text
//! y[m] = sum over j of g[j] * u[origin + m * down + j]
//! ```

use crate::block::signal::{Extent, Signal, for_strided};
pub use crate::thread::index::unravel;
use crate::{Plain, Span, Thread, View};

/// An array whose element `(o, i, c)` lies at `o * outer + i * along + c`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Array<T> {
    /// The array's memory.
    pub span: Span<T>,
    /// The stride of the first axis.
    pub outer: i64,
    /// The stride of the axis that is filtered. Kernels for rows take it to be 1.
    pub along: i64,
}

impl<T: Plain> Array<T> {
    /// The place of element `(outer, 0, inner)`.
    #[inline(always)]
    pub fn line<M: Thread>(&self, thread: M, outer: i64, inner: i64) -> M::Global<T> {
        thread.global(self.span).offset(outer * self.outer + inner)
    }
}

/// The signals of a launch, and where their outputs go.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines<T> {
    /// The samples.
    pub input: Array<T>,
    /// The outputs.
    pub output: Array<T>,
    /// The length and the edge rule of each signal.
    pub extent: Extent<T>,
    /// The index of the oldest sample under output 0.
    pub origin: i64,
    /// The outputs of each line.
    pub length: i64,
    /// How many elements past its own samples a block asks into the cache, or 0 for none.
    pub lookahead: i64,
}

/// The bytes that one prefetch brings.
const CACHE_LINE: u32 = 128;

impl<T: Plain> Lines<T> {
    const PER_CACHE_LINE: u32 = CACHE_LINE / size_of::<T>() as u32;

    /// Prefetches for a later block what the `count` samples from `first` on in row `outer` are to this one.
    ///
    /// A block loads nothing while it computes, and few fit on a multiprocessor. This keeps device
    /// memory busy meanwhile, and leaves later blocks to wait for the cache only.
    #[inline(always)]
    pub fn look_ahead<M: Thread>(&self, thread: M, outer: u32, first: i64, count: u32) {
        let first = i64::from(outer) * self.input.outer + first + self.lookahead;
        if self.lookahead > 0
            && first >= 0
            && first + i64::from(count) <= self.input.span.len() as i64
        {
            let (ahead, line) =
                (thread.global(self.input.span).offset(first), Self::PER_CACHE_LINE);
            for_strided(thread.index() * line, count, thread.block_size() * line, |i| {
                ahead.prefetch(i)
            });
        }
    }

    /// [`Self::look_ahead`] where blocks go through the whole input in order, about `share` elements each.
    #[inline(always)]
    pub fn prefetch_in_order<M: Thread>(&self, thread: M, share: u32) {
        self.look_ahead(thread, 0, i64::from(thread.block()) * i64::from(share), share);
    }

    /// [`Self::look_ahead`] for the last rows of a tile `width` columns wide, with one cache line a thread.
    /// `corner` is the tile's `(outer, first output + taps, first column)`.
    #[inline(always)]
    pub fn prefetch_below<M: Thread>(&self, thread: M, corner: [i64; 3], width: u32) {
        let (row, line) = unravel(thread.index(), width / Self::PER_CACHE_LINE);
        let row = self.origin + corner[1] - 1 + i64::from(row);
        let column = corner[2] + i64::from(line * Self::PER_CACHE_LINE);
        self.prefetch(thread, corner[0] * self.input.outer + row * self.input.along + column);
    }

    /// Prefetches for a later block what element `offset` of the input is to this one.
    #[inline(always)]
    pub fn prefetch<M: Thread>(&self, thread: M, offset: i64) {
        let offset = offset + self.lookahead;
        if self.lookahead > 0 && (offset as u64) < self.input.span.len() {
            thread.global(self.input.span).offset(offset).prefetch(0);
        }
    }

    /// Row `outer` of the input.
    #[inline(always)]
    pub fn row<M: Thread>(&self, thread: M, outer: u32) -> Signal<M::Global<T>, T> {
        Signal { view: self.input.line(thread, outer.into(), 0), stride: 1, extent: self.extent }
    }

    /// Line `(outer, inner)` of the input.
    #[inline(always)]
    pub fn column<M: Thread>(&self, thread: M, outer: i64, inner: i64) -> Signal<M::Global<T>, T> {
        let view = self.input.line(thread, outer, inner);
        Signal { view, stride: self.input.along, extent: self.extent }
    }
}

/// The coefficients of one filter or several: taps, or a spectrum.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Filters<H> {
    /// From the first line's filter on. Reversed taps are padded to a multiple of [`TAP_ALIGNMENT`].
    pub span: Span<H>,
    /// The distance from one `outer`'s filter to the next one's: 0 if they share it.
    pub per_outer: i64,
    /// The taps in a filter.
    pub taps: u32,
}

/// Rows of a table of taps start at multiples of this.
pub const TAP_ALIGNMENT: u32 = 4;

impl<H: Plain> Filters<H> {
    /// The filter of line `outer`.
    #[inline(always)]
    pub fn of<M: Thread>(&self, thread: M, outer: i64) -> M::Global<H> {
        thread.global(self.span).offset(outer * self.per_outer)
    }

    /// Copies `count` taps of line `outer` from `first` on to `staged`. The last is repeated to fill a vector.
    #[inline(always)]
    pub fn stage<M: Thread>(
        &self,
        thread: M,
        outer: u32,
        first: u32,
        count: u32,
        staged: M::Shared<H>,
    ) {
        let taps = self.of(thread, outer.into()).offset(first.into());
        let padded = count.next_multiple_of(TAP_ALIGNMENT);
        for_strided(thread.index(), padded, thread.block_size(), |j| {
            staged.store(j, taps.load(j.min(count - 1)))
        });
    }
}

/// The shared memory that `count` staged taps take.
pub const fn staged_bytes<H>(count: u32) -> u32 {
    count.next_multiple_of(TAP_ALIGNMENT) * size_of::<H>() as u32
}
