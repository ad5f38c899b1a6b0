//! A tile of outputs: where its samples and taps lie, and what its transform's record says of it.

use super::RepairArguments;
use crate::block::image_strips::{ImageStrip, SPAN};
use crate::block::probes::{Verdict, is_trusted};
use crate::block::screen::Record;
use crate::block::segment::{Packed, huge};
use crate::block::signal::{Extent, for_strided};
use crate::block::stored::{StoredSignal, StoredView};
use crate::block::tap_box::{RunStarts, TapSummary};
use crate::grid::phases::{Window, divide};
use crate::machine::unknown_zero;
use crate::thread::phasor::Shift;
use crate::{Complex, Plain, Real, Thread, View, math};

/// Which tile a number stands for.
#[derive(Clone, Copy)]
pub struct Place<'a, T: Packed> {
    arguments: &'a RepairArguments<T>,
    outer: u32,
    column: u32,
    phase: u32,
    /// Its first transform along the line, and its number among the tiles of that.
    transform: u32,
    tile: u32,
}

/// What the records of a tile's transforms say together.
#[derive(Clone, Copy)]
pub struct Report<R> {
    pub level: R,
    verdict: u32,
    /// Whether the outputs stand wherever their windows are loud.
    pub is_trusted: bool,
    /// Whether the taps have one sign, and then whether some output may lack its own digits.
    pub has_one_sign: bool,
    pub may_be_small: bool,
}

/// Neighbouring outputs of one phase of one line.
pub struct Tile<'a, M: Thread, T: Packed> {
    pub thread: M,
    pub arguments: &'a RepairArguments<T>,
    starts: RunStarts<M::Shared<u32>>,
    pub outputs: u32,
    /// The distance from the first tap to past the last.
    pub reach: u32,
    /// Where its taps start in their table, which also tells one filter from another.
    pub row: i64,
    pub summary: TapSummary,
    pub report: Report<T::Real>,
    /// The index of the oldest sample under its first output.
    pub first_sample: i64,
    /// Where its line starts in the input, and it in the output. Strips lie 1 apart, so the first is a strip's number.
    offsets: [i64; 2],
}

impl<R: Real> Report<R> {
    /// Whether a window may hold a sample that is huge or not finite.
    #[inline(always)]
    pub fn has_out_of_range(&self) -> bool {
        self.verdict > Verdict::Doubtful as u32 || self.level > R::from_f64(huge(size_of::<R>()))
    }
}

impl<'a, T: Packed> Place<'a, T> {
    #[inline(always)]
    pub fn of(arguments: &'a RepairArguments<T>, number: u32) -> Self {
        let [columns, phases, tiles, stretches] = arguments.counts;
        let (rest, column) = columns.unravel(number);
        let (rest, phase) = phases.unravel(rest);
        let (rest, tile) = tiles.unravel(rest);
        let (outer, stretch) = stretches.unravel(rest);
        Self { arguments, outer, column, phase, transform: stretch * arguments.together, tile }
    }

    #[inline(always)]
    pub fn needs_repair(&self, thread: impl Thread) -> bool {
        let (RepairArguments { is_plain, skips_zeros, is_mean, .. }, mut verdict) =
            (*self.arguments, 0);
        self.each_record(thread, |record| verdict |= record.verdict(self.tile));
        if verdict == Verdict::Clear as u32 && (is_plain || !(skips_zeros || is_mean)) {
            return false;
        }
        let summary = self.summary(thread, self.window());
        let report = self.report(thread, &summary);
        let is_doubtful = report.verdict >= Verdict::Doubtful as u32
            || !report.is_trusted
            || (report.verdict == Verdict::OneSign as u32 && report.may_be_small)
            || summary.has(TapSummary::ZERO_IN_CORE);
        // Taps that are not finite leave nothing to save.
        is_doubtful && summary.norm.is_finite() && self.outputs().1 > 0
    }

    #[inline(always)]
    fn each_record<M: Thread>(&self, thread: M, mut visit: impl FnMut(Record<M::Global<u32>>)) {
        let RepairArguments { segmentation, counts: [columns, phases, ..], together, .. } =
            self.arguments;
        for_strided(
            self.transform,
            (self.transform + together).min(segmentation.transforms),
            1,
            |transform| {
                let index = (transform * phases.count + self.phase) * columns.count + self.column;
                visit(segmentation.screen.record(thread, self.outer, index));
            },
        );
    }

    #[inline(always)]
    fn window(&self) -> Window {
        self.arguments.taps.window(self.arguments.segmentation.lines.origin + i64::from(self.phase))
    }

    /// The first of its outputs among those of its phase, and how many it has.
    #[inline(always)]
    fn outputs(&self) -> (i64, u32) {
        let RepairArguments { segmentation, taps, together, .. } = self.arguments;
        let (tile_log2, up) = (segmentation.screen.tile_log2, u64::from(taps.up));
        let first = i64::from(self.transform) * i64::from(segmentation.step)
            + i64::from(self.tile << tile_log2);
        let length =
            divide(segmentation.lines.length as u64 + up - 1 - u64::from(self.phase), up).0 as i64;
        let most = (together * segmentation.step)
            .saturating_sub(self.tile << tile_log2)
            .min(1 << tile_log2);
        (first, (length - first).clamp(0, most.into()) as u32)
    }

    #[inline(always)]
    fn summary(&self, thread: impl Thread, window: Window) -> TapSummary {
        let (table, mut summary) = (&self.arguments.summaries, TapSummary::NONE);
        let pieces = table
            .of(thread, self.outer.into(), self.column.into())
            .offset(table.row(window).into());
        for_strided(0, table.pitch, TapSummary::DOUBLES, |at| {
            summary = summary.join(TapSummary::load(pieces.offset(at.into())));
        });
        summary
    }

    #[inline(always)]
    fn report(&self, thread: impl Thread, summary: &TapSummary) -> Report<T::Real> {
        let (screen, zero) = (&self.arguments.segmentation.screen, T::Real::ZERO);
        let has_one_sign = screen.has_ranges::<T>() && summary.has_one_sign();
        let mut all =
            Report { level: zero, verdict: 0, is_trusted: true, has_one_sign, may_be_small: false };
        self.each_record(
            thread,
            #[inline(always)]
            |record| {
                let level = record.level::<T::Real>();
                (all.level, all.verdict) =
                    (math::max(all.level, level), all.verdict.max(record.verdict(self.tile)));
                all.is_trusted &= level == zero || is_trusted(level);
                if has_one_sign && level != zero {
                    let [samples, [least, most]] = record.ranges::<T::Real>();
                    let large = level * T::Real::from_f64(f64::from(screen.ratio) * summary.norm);
                    all.may_be_small |= least < large && -most < large;
                    all.is_trusted &=
                        !self.arguments.is_mean || (samples[0] <= least && most <= samples[1]);
                }
            },
        );
        all
    }
}

/// The samples of a signal that one thread loads.
pub struct Samples<'a, M, T: Packed> {
    pub signal: StoredSignal<'a, M, T>,
    pub first: i64,
    pub step: u32,
    /// Whether those of all threads lie within the array.
    pub is_inside: bool,
}

/// A stretch of the taps, no longer than a tile.
#[derive(Clone, Copy)]
pub struct Part {
    /// The place of its first tap.
    pub first: u32,
    /// The first run of taps that it has some of.
    pub row: u32,
}

impl<'a, M: Thread, T: Packed> Tile<'a, M, T> {
    #[inline(always)]
    pub fn new(thread: M, place: Place<'a, T>, starts: RunStarts<M::Shared<u32>>) -> Self {
        let (arguments, window, (first, outputs)) =
            (place.arguments, place.window(), place.outputs());
        let (lines, taps, summary) =
            (&arguments.segmentation.lines, &arguments.taps, place.summary(thread, window));
        let (outer, column) = (i64::from(place.outer), i64::from(place.column));
        let along = (first * i64::from(taps.up) + i64::from(place.phase)) * lines.output.along;
        Self {
            thread,
            arguments,
            starts,
            outputs,
            reach: window.count,
            row: outer * taps.filters.per_outer
                + column * taps.per_inner
                + i64::from(taps.row(window)),
            summary,
            report: place.report(thread, &summary),
            first_sample: window.first + first,
            offsets: [
                outer * lines.input.outer + column,
                outer * lines.output.outer + along + column,
            ],
        }
    }

    /// Whether taps of that `kind` of zero make holes in the window.
    #[inline(always)]
    pub fn has_zeros(&self, kind: u32) -> bool {
        self.arguments.skips_zeros && self.summary.has(kind)
    }

    /// The least magnitude of a sample whose windows can bear the error of a transform at `level`.
    #[inline(always)]
    pub fn loud(&self, level: T::Real) -> T::Real {
        level * T::Real::from_f64(self.arguments.segmentation.screen.ratio.into())
    }

    /// The least magnitude of an output that has its own digits from a transform at `level`.
    #[inline(always)]
    pub fn large(&self, level: T::Real) -> T::Real {
        self.loud(level) * T::Real::from_f64(self.summary.norm)
    }

    /// Whether its line is a strip of an image. That takes a block of a certain number of `threads`.
    #[inline(always)]
    fn is_strip(&self, threads: u32) -> bool {
        T::PER_POINT == 2 && threads == SPAN && self.arguments.strips.step > 0
    }

    #[inline(always)]
    fn strip(&self) -> ImageStrip<'a, M, T> {
        let RepairArguments { strips, conversion, .. } = self.arguments;
        ImageStrip::new(self.thread, strips, conversion, self.offsets[0] as u32 + unknown_zero())
    }

    /// The share of thread `index` in the `count` samples under `part`. That is a multiple of `threads`.
    #[inline(always)]
    pub fn samples(&self, part: Part, [index, threads]: [u32; 2], count: u32) -> Samples<'a, M, T> {
        let (conversion, lines) = (&self.arguments.conversion, &self.arguments.segmentation.lines);
        let start = self.first_sample + i64::from(part.first);
        let (place, first, step, is_inside);
        if self.is_strip(threads) {
            let strip = self.strip();
            let (column, row) = strip.column(start >> SPAN.ilog2(), index);
            let is_within = row >= 0 && row + i64::from(count / SPAN) <= lines.extent.samples;
            (place, first, step, is_inside) =
                (column.place, row, 1, strip.is_inside() && is_within);
        } else {
            place = conversion.input.at(self.thread, self.offsets[0]);
            (first, step) = (start + i64::from(index), threads);
            is_inside = start >= 0 && start + i64::from(count) <= lines.extent.samples;
        }
        // Hidden, or multiples of these would be held in registers all through the kernel.
        let zero = i64::from(unknown_zero());
        let signal = StoredSignal {
            place,
            stride: lines.input.along + zero,
            extent: Extent { samples: lines.extent.samples + zero, ..lines.extent },
            shift: Shift { step: conversion.shift.step + zero as u64, ..conversion.shift },
        };
        Samples { signal, first, step, is_inside }
    }

    /// The place of output `index`, whether it is stored, and the distance to that of `threads` later.
    #[inline(always)]
    pub fn output(&self, [index, threads]: [u32; 2]) -> (StoredView<'a, M, T>, bool, i64) {
        let RepairArguments { conversion, segmentation, taps, .. } = self.arguments;
        let along = i64::from(taps.up + unknown_zero()) * segmentation.lines.output.along;
        if self.is_strip(threads) {
            let strip = self.strip();
            let place = strip.output(self.first_sample >> SPAN.ilog2(), index);
            return (place, index < strip.outputs(), along);
        }
        let place = conversion.output.at(self.thread, self.offsets[1] + i64::from(index) * along);
        (place, true, i64::from(threads) * along)
    }

    /// The tap at that place.
    #[inline(always)]
    pub fn tap(&self, place: u32) -> T {
        let (taps, parts) = (self.arguments.taps.filters.span, self.arguments.tap_parts);
        let tap = self.thread.global(taps).offset(self.row);
        if const { T::PER_POINT == 1 } && parts == 2 {
            return T::unpack(0, Complex::new(tap.load(2 * place), tap.load(2 * place + 1)));
        }
        T::unpack(0, Complex::new(tap.load(place), T::Real::ZERO))
    }

    /// Calls `visit(offset, count)` for each run of taps within `part`, and gives the next part.
    #[inline(always)]
    pub fn each_run(&self, part: Part, mut visit: impl FnMut(u32, u32)) -> Option<Part> {
        let shape = &self.arguments.shape;
        let end = part.first + (1 << self.arguments.segmentation.screen.tile_log2);
        let (mut row, run) = (part.row, shape.run.min(self.reach));
        while row < shape.rows {
            let start = self.starts.of(row);
            if start >= end {
                return Some(Part { first: start, row });
            }
            let first = start.max(part.first);
            visit(first - part.first, (start + run).min(end) - first);
            if start + run > end {
                return Some(Part { first: end, row });
            }
            row += 1;
        }
        None
    }

    /// Whether a flat window must give the bits of a [direct sum](Self::sum_of_flat).
    #[inline(always)]
    pub fn sums_flat(&self) -> bool {
        self.arguments.chains[0] != 0 && !self.arguments.is_mean
    }

    /// What a window of equal samples multiplies them by, before any such sum.
    #[inline(always)]
    pub fn gain(&self) -> T {
        let is_one = self.arguments.is_mean || self.sums_flat();
        let Complex { re, im } = if is_one { Complex::new(1.0, 0.0) } else { self.summary.sum };
        T::unpack(0, Complex::new(T::Real::from_f64(re), T::Real::from_f64(im)))
    }

    /// The direct sum of a window whose samples are all `sample`, in its very order.
    #[inline(always)]
    pub fn sum_of_flat(&self, sample: T) -> T {
        let [chains, per_subtotal] = self.arguments.chains;
        // Hidden, or multiples of it would be held in registers all through the kernel.
        let chains = chains + unknown_zero();
        let mut total = T::ZERO;
        for_strided(0, chains, per_subtotal, |first| {
            let mut subtotal = T::ZERO;
            for_strided(first, (first + per_subtotal).min(chains), 1, |column| {
                let mut chain = T::ZERO;
                for_strided(column, self.reach, chains, |at| {
                    chain = sample.fma(self.tap(at), chain)
                });
                subtotal = subtotal + chain;
            });
            total = total + subtotal;
        });
        total
    }
}
