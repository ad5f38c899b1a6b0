//! A tile of outputs: where its samples and taps lie, and what its transform's record says of it.

use super::RepairArguments;
use crate::block::probes::Verdict;
use crate::block::screen::Record;
use crate::block::segment::{Packed, huge};
use crate::block::signal::{Extent, for_strided};
use crate::block::stored::{StoredSignal, StoredView};
use crate::block::tap_box::{RunStarts, TapSummary};
use crate::grid::lines::unravel;
use crate::grid::phases::divide;
use crate::machine::unknown_zero;
use crate::thread::phasor::Shift;
use crate::{Complex, Plain, Real, Thread, View};

/// Neighbouring outputs of one phase of one line, which one transform gave.
pub struct Tile<'a, M: Thread, T: Packed> {
    pub thread: M,
    pub arguments: &'a RepairArguments<T>,
    starts: RunStarts<M::Shared<u32>>,
    /// The number of outputs, which may be 0.
    pub outputs: u32,
    /// The distance from the first tap to past the last.
    pub reach: u32,
    /// Where its taps start in their table, which also tells one filter from another.
    pub row: i64,
    pub summary: TapSummary,
    /// The index of the oldest sample under its first output.
    pub first_sample: i64,
    /// Where its line starts in the input, and it in the output.
    offsets: [i64; 2],
    record: Record<M::Global<u32>>,
    verdict: u32,
    /// The level of its transform.
    pub level: T::Real,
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
    pub fn new(
        thread: M,
        (arguments, starts): (&'a RepairArguments<T>, RunStarts<M::Shared<u32>>),
        number: u32,
    ) -> Self {
        let RepairArguments { segmentation, taps, summaries, inner, .. } = arguments;
        // Hidden, or the reciprocals of these counts would be held in registers all through the kernel.
        let (lines, screen, zero) = (&segmentation.lines, &segmentation.screen, unknown_zero());
        let (up, inner, tiles, transforms) =
            (taps.up + zero, inner + zero, screen.tiles + zero, segmentation.transforms + zero);
        let (rest, across) = unravel(number, inner * up);
        let ((phase, column), (rest, tile)) = (unravel(across, inner), unravel(rest, tiles));
        let (outer, index) = unravel(rest, transforms);
        let record = screen.record(thread, outer, index * inner * up + across);

        let [outer, column, phase, up] = [outer.into(), column.into(), phase.into(), i64::from(up)];
        let (window, skipped) = (taps.window(lines.origin + phase), tile << screen.tile_log2);
        let first = i64::from(index) * i64::from(segmentation.step) + i64::from(skipped);
        let length = divide((lines.length + up - 1 - phase) as u64, up as u64).0 as i64;
        let most = segmentation.step.saturating_sub(skipped).min(1 << screen.tile_log2);

        let pieces = summaries.of(thread, outer, column).offset(summaries.row(window).into());
        let mut summary = TapSummary::NONE;
        for_strided(0, summaries.pitch, TapSummary::DOUBLES, |at| {
            summary = summary.join(TapSummary::load(pieces.offset(at.into())));
        });
        let output = outer * lines.output.outer + (first * up + phase) * lines.output.along;
        Self {
            thread,
            arguments,
            starts,
            outputs: (length - first).clamp(0, most.into()) as u32,
            reach: window.count,
            row: outer * taps.filters.per_outer
                + column * taps.per_inner
                + i64::from(taps.row(window)),
            summary,
            first_sample: window.first + first,
            offsets: [outer * lines.input.outer + column, output + column],
            record,
            verdict: record.verdict(tile),
            level: record.level(),
        }
    }

    #[inline(always)]
    pub fn needs_repair(&self) -> bool {
        let is_too_small = || match self.record.samples::<T::Real>() {
            _ if self.has_large_outputs() => false,
            [least, most] if least < T::Real::ZERO && most > T::Real::ZERO => {
                self.verdict == Verdict::OneSign as u32
            }
            _ => true,
        };
        let is_doubtful = || {
            self.verdict == Verdict::Doubtful as u32
                || !self.is_trusted()
                || self.has_zeros(TapSummary::ZERO_IN_CORE)
                || (self.has_one_sign() && is_too_small())
        };
        // Taps that are not finite leave nothing to save.
        (self.outputs > 0 && self.summary.norm.is_finite())
            && (self.has_out_of_range() || (!self.arguments.is_plain && is_doubtful()))
    }

    /// Whether a window may hold a sample that is huge or not finite.
    #[inline(always)]
    pub fn has_out_of_range(&self) -> bool {
        self.verdict > Verdict::Doubtful as u32 || self.level.to_f64() > huge(size_of::<T::Real>())
    }

    /// Whether the transform's outputs stand wherever their windows are loud.
    #[inline(always)]
    pub fn is_trusted(&self) -> bool {
        let is_in_range = || {
            let (samples, outputs) = (self.record.samples::<T::Real>(), self.record.outputs());
            samples[0] <= outputs[0] && outputs[1] <= samples[1]
        };
        self.summary.suits(self.level.to_f64(), size_of::<T::Real>())
            && (self.range().is_none() || is_in_range())
    }

    /// The least and the greatest that an output may be.
    #[inline(always)]
    pub fn range(&self) -> Option<[T::Real; 2]> {
        (self.arguments.is_mean && self.has_one_sign()).then(|| self.record.samples())
    }

    /// Whether the taps have one sign, and the samples can.
    #[inline(always)]
    pub fn has_one_sign(&self) -> bool {
        self.arguments.segmentation.screen.has_ranges::<T>() && self.summary.has_one_sign()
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

    /// Whether all of the transform's outputs are [large](Self::large), under taps of one sign.
    #[inline(always)]
    pub fn has_large_outputs(&self) -> bool {
        let ([least, most], large) = (self.record.outputs::<T::Real>(), self.large(self.level));
        least >= large || -most >= large
    }

    #[inline(always)]
    pub fn signal(&self) -> StoredSignal<'a, M, T> {
        let (conversion, lines) = (&self.arguments.conversion, &self.arguments.segmentation.lines);
        let place = conversion.input.at(self.thread, self.offsets[0]);
        // Hidden, or multiples of these would be held in registers all through the kernel.
        let zero = i64::from(unknown_zero());
        let extent = Extent { samples: lines.extent.samples + zero, ..lines.extent };
        StoredSignal {
            place,
            stride: lines.input.along + zero,
            extent,
            shift: Shift { step: conversion.shift.step + zero as u64, ..conversion.shift },
        }
    }

    /// The place of its output `index`.
    #[inline(always)]
    pub fn output(&self, index: u32) -> StoredView<'a, M, T> {
        let RepairArguments { conversion, segmentation, taps, .. } = self.arguments;
        let along = i64::from(taps.up) * segmentation.lines.output.along;
        conversion.output.at(self.thread, self.offsets[1] + i64::from(index) * along)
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

    /// The output of a window whose samples are all `sample`.
    #[inline(always)]
    pub fn of_flat(&self, sample: T) -> T {
        let RepairArguments { chains: [chains, per_subtotal], is_mean, .. } = *self.arguments;
        if is_mean {
            return sample;
        } else if chains == 0 {
            let Complex { re, im } = self.summary.sum;
            let sum = Complex::new(T::Real::from_f64(re), T::Real::from_f64(im));
            return sample.fma(T::unpack(0, sum), T::ZERO);
        }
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
