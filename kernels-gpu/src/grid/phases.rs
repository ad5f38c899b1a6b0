//! The terms of one output at any rate, and the order that they are added in.
//!
//! Of the reversed taps, every `up`-th meets a sample. Those of one output are a *phase*, and the
//! table holds a row for each.
//!
//! A long sum is split, so that threads can share it. Counted from the oldest sample, term `j` belongs to
//! partial sum `j % partial_sums`: the terms lie in rows, and each column is one *chain* of FMAs. Each run of
//! `sums_per_block` chains is added from left to right into a *subtotal*, and then the subtotals are.
//! Under a forced direct method both numbers depend on the rates alone, so every kernel gives the same bits. They are 1
//! unless `down` is large.

use core::ops::Range;

use super::lines::{Filters, Lines, unravel};
use crate::block::signal::Signal;
use crate::{Plain, Thread, View};

/// A table of taps, or of their spectra, with a row for each phase.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Phases<H> {
    /// The table.
    pub filters: Filters<H>,
    /// The distance from one column's filter to the next one's.
    pub per_inner: i64,
    /// The distance between the rows of a filter.
    pub pitch: u32,
    /// The factor by which the signal is up-sampled.
    pub up: u32,
    /// The factor by which the outputs are down-sampled.
    pub down: u32,
    /// The taps of most phases, and how many phases have one more.
    pub taps: [u32; 2],
    /// The chains that each sum is split into.
    pub partial_sums: u32,
    /// The chains that one block adds up, into a subtotal.
    pub sums_per_block: u32,
}

/// The samples under one output.
#[derive(Clone, Copy)]
pub struct Window {
    /// The index of the oldest sample.
    pub first: i64,
    /// The number of samples, which may be 0.
    pub count: u32,
    /// The row of their taps, if there are any.
    pub phase: u32,
}

/// Quotient and remainder, at no cost for 1.
#[inline(always)]
pub fn divide(value: u64, by: u64) -> (u64, u64) {
    if by <= 1 { (value, 0) } else { (value / by, value % by) }
}

impl<H: Plain> Phases<H> {
    /// The window whose oldest tap lies at `position` of the up-sampled signal.
    #[inline(always)]
    pub fn window(&self, position: i64) -> Window {
        let (quotient, remainder) = divide(position.unsigned_abs(), self.up.into());
        let (first, phase) = match (position < 0, remainder as u32) {
            (true, remainder) => (-(quotient as i64), remainder),
            (false, 0) => (quotient as i64, 0),
            (false, remainder) => (quotient as i64 + 1, self.up - remainder),
        };
        Window { first, count: self.taps[0] + u32::from(phase < self.taps[1]), phase }
    }

    /// The window of an output that comes up to 64 after the one of `window`, without 64-bit division.
    #[inline(always)]
    pub fn later(&self, window: Window, outputs: u32) -> Window {
        let (samples, rest) = unravel(outputs * self.down + self.up - 1 - window.phase, self.up);
        let phase = self.up - 1 - rest;
        Window {
            first: window.first + i64::from(samples),
            count: self.taps[0] + u32::from(phase < self.taps[1]),
            phase,
        }
    }

    /// The most samples under one output.
    #[inline(always)]
    pub fn reach(&self) -> u32 {
        self.taps[0] + u32::from(self.taps[1] > 0)
    }

    /// Where a window's taps start within a filter. One without any gets a row that exists.
    #[inline(always)]
    pub fn row(&self, window: Window) -> u32 {
        if window.count == 0 { 0 } else { window.phase * self.pitch }
    }

    /// The filter of line `(outer, inner)`.
    #[inline(always)]
    pub fn of<M: Thread>(&self, thread: M, outer: i64, inner: i64) -> M::Global<H> {
        self.filters.of(thread, outer).offset(inner * self.per_inner)
    }
}

/// The chains that hold some of a run of terms: a run of columns, which may wrap around.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Chains {
    /// The number of chains.
    pub count: u32,
    /// Where the columns that they leave out start, and how many those are.
    gap: [u32; 2],
}

impl Chains {
    /// The chains of `count` terms, from one in column `first` on.
    #[inline(always)]
    pub fn new(partial_sums: u32, first: u32, count: u32) -> Self {
        let count = count.min(partial_sums);
        let wrapped = (first + count).saturating_sub(partial_sums);
        Self { count, gap: [wrapped, first - wrapped] }
    }

    /// The column of chain `index`, from left to right.
    #[inline(always)]
    pub fn column(&self, index: u32) -> u32 {
        if index < self.gap[0] { index } else { index + self.gap[1] }
    }
}

/// Lines of any layout, whose taps are of the samples' own type.
///
/// Under real taps, complex samples are `paired` real lines, so no kernel is compiled for that mix.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AnyLines<T> {
    /// The lines.
    pub lines: Lines<T>,
    /// The lines' taps.
    pub phases: Phases<T>,
    /// The edge's constant for the second line of a pair.
    pub second_fill: T,
    /// The number of columns.
    pub inner: u32,
    /// 1 if they are pairs, else 0.
    pub paired: u32,
    /// The elements that a block [prefetches](Lines::prefetch_in_order).
    pub share: u32,
    /// Whether all is zero past the ends, so that those terms may be left out.
    pub clips: bool,
}

impl<T: Plain> AnyLines<T> {
    /// Line `(outer, column)` of the input.
    #[inline(always)]
    pub fn signal<M: Thread>(&self, thread: M, outer: u32, column: u32) -> Signal<M::Global<T>, T> {
        let mut signal = self.lines.column(thread, outer.into(), column.into());
        if column & self.paired != 0 {
            signal.extent.fill = self.second_fill;
        }
        signal
    }

    /// The filter of line `(outer, column)`.
    #[inline(always)]
    pub fn taps<M: Thread>(&self, thread: M, outer: u32, column: u32) -> M::Global<T> {
        self.phases.of(thread, outer.into(), (column >> self.paired).into())
    }

    /// The window of output `index`.
    #[inline(always)]
    pub fn window(&self, index: i64) -> Window {
        self.phases.window(self.lines.origin + index * i64::from(self.phases.down))
    }

    /// Which of the `count` samples from `first` on cannot be left out.
    #[inline(always)]
    pub fn clip(&self, first: i64, count: u32) -> Range<u32> {
        let within = |index: i64| (index - first).max(0).min(count.into()) as u32;
        if self.clips { within(0)..within(self.lines.extent.samples) } else { 0..count }
    }
}

/// Outputs that meet the same taps: those of different lines, or those whole periods apart in one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Repeats {
    /// The lines, or the periods in a line.
    pub count: u32,
    /// The outputs in a period, or in a line.
    pub period: u32,
    /// The samples in a period, or 0 if the repeats are lines.
    pub advance: u32,
}

impl Repeats {
    /// The line of a repeat, and how many periods into it that lies. `outer` counts lines of periods.
    #[inline(always)]
    pub fn locate(&self, outer: u32, repeat: u32) -> (u32, i64) {
        if self.advance == 0 { (repeat, 0) } else { (outer, repeat.into()) }
    }
}
