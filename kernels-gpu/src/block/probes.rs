//! The cheap test of whether a transform's outputs are good enough for their own windows.
//!
//! A transform's error goes by its *level*, the largest magnitude among its samples. An output can bear
//! that error if its window holds a sample within [`bearable_ratio`] of the level. Neighbouring outputs
//! form a *cell*, whose windows all share some samples, and a few of those are probed. One that is loud
//! and two that differ clear the whole cell. Noise passes at the first probe.

use core::cell::Cell;
use core::ops::Range;

use super::segment::{Packed, huge};
use super::tap_box::{BoxAxis, TapBox};
use crate::thread::index::Divisor;
use crate::{Complex, Number, Plain, Real, math, unroll};

/// The neighbouring samples in a probe.
pub const PROBE_SAMPLES: usize = 8;

/// The probes of a cell, spread evenly over the shared samples.
const PROBES: u32 = 4;

/// A transform errs by up to this many `eps * sum(abs(h)) * level`. Noise under one tap comes nearest.
const TRANSFORM_ERROR: f32 = 16.0;

/// The least share of the level that a window's largest sample may have under so many taps.
pub fn bearable_ratio(taps: u32) -> f32 {
    TRANSFORM_ERROR / taps.max(1024) as f32
}

/// Whether a transform at `level` neither overflows nor underflows, under any but extreme taps.
#[inline(always)]
pub fn is_trusted<R: Real>(level: R) -> bool {
    let huge = huge(size_of::<R>());
    R::from_f64(1.0 / huge) <= level && level <= R::from_f64(huge)
}

/// What the probes of a cell show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Verdict {
    /// Its outputs are good.
    Clear,
    /// They are good unless they are small, since a window may have samples of one sign only.
    OneSign,
    /// A window may be quiet or flat.
    Doubtful,
}

/// How cells lie across the runs of a kernel of several dimensions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct CellAxis {
    cells: Divisor,
    /// The rows of outputs in a cell, and the rows of samples that they share.
    outputs: u32,
    shared: Divisor,
    stride: u32,
}

/// The cells of a transform's outputs.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Probes {
    /// The number of cells.
    pub cells: u32,
    first: u32,
    run: u32,
    /// The outputs along a cell, and the cells along a row.
    outputs: u32,
    across: Divisor,
    /// Any further axes are probed at their first tap.
    axes: [CellAxis; 2],
    /// The distance from the first shared plane to the last. Probes take those two in turn.
    last_plane: u32,
}

/// The least and the greatest of the samples that were probed, part by part.
pub struct Evidence<T: Number>(Cell<[Complex<T::Real>; 2]>);

impl<T: Packed> Evidence<T> {
    /// Takes note of a sample.
    #[inline(always)]
    pub fn see(&self, sample: T) {
        let ([mut least, mut most], point) = (self.0.get(), sample.point());
        (least.re, most.re) = (math::min(least.re, point.re), math::max(most.re, point.re));
        if const { T::PER_POINT == 1 } {
            (least.im, most.im) = (math::min(least.im, point.im), math::max(most.im, point.im));
        }
        self.0.set([least, most]);
    }

    #[inline(always)]
    fn verdict(&self, loud: T::Real, needs_signs: bool) -> Verdict {
        let [least, most] = self.0.get();
        let is_loud = |least: T::Real, most: T::Real| (most >= loud) | (-least >= loud);
        let (mut has_loud, mut differs) = (is_loud(least.re, most.re), least.re < most.re);
        if const { T::PER_POINT == 1 } {
            has_loud |= is_loud(least.im, most.im);
            differs |= least.im < most.im;
        }
        if !(has_loud && differs) {
            Verdict::Doubtful
        } else if needs_signs && !(least.re < T::Real::ZERO && most.re > T::Real::ZERO) {
            Verdict::OneSign
        } else {
            Verdict::Clear
        }
    }
}

impl Probes {
    /// No cells.
    pub const NONE: Self = {
        let one = Divisor::new(1);
        let axes = [CellAxis { cells: one, outputs: 1, shared: one, stride: 0 }; 2];
        Self { cells: 0, first: 0, run: 1, outputs: 1, across: one, axes, last_plane: 0 }
    };

    /// For up to `outputs` under `taps`, in cells no longer than `longest`.
    pub fn new(taps: &TapBox, mut outputs: u32, longest: u32) -> Self {
        // A quarter of each axis is then shared.
        let most = |taps: u32| (3 * taps / 4).max(1);
        let mut axes = Self::NONE.axes;
        for number in (0..taps.rank.min(2) as usize).rev() {
            let BoxAxis { taps: count, stride } = taps.axes[number];
            // Of planes, more are shared than an edge repeats. Else the corners of every volume would seem flat.
            let rows = if number == 1 { (count / 2).max(1) } else { most(count) };
            axes[number] = CellAxis {
                cells: Divisor::new(outputs.div_ceil(rows * stride)),
                outputs: rows,
                shared: Divisor::new(count + 1 - rows),
                stride,
            };
            outputs = outputs.min(stride);
        }
        let along = most(taps.run).min(longest);
        let across = Divisor::new(outputs.div_ceil(along));
        let cells = across.count * axes[0].cells.count * axes[1].cells.count;
        let last_plane = (axes[1].shared.count - 1) * axes[1].stride;
        Self { cells, first: taps.first, run: taps.run, outputs: along, across, axes, last_plane }
    }

    /// Probes a `cell` of a transform that has so many `outputs`, and gives the range that its own lie in.
    ///
    /// `probe(first, count, evidence)` adds samples to the evidence. Those outside `varied` are all alike.
    #[inline(always)]
    pub fn examine<T: Packed>(
        &self,
        (cell, outputs): (u32, u32),
        (loud, needs_signs): (T::Real, bool),
        varied: Range<u32>,
        probe: impl Fn(u32, u32, &Evidence<T>),
    ) -> (Verdict, Range<u32>) {
        let (mut rest, across) = self.across.unravel(cell);
        let (mut first, mut to_last_row) = (across * self.outputs, 0);
        unroll!(number in 0..2 => {
            let (axis, index) = (self.axes[number], rest);
            rest = axis.cells.unravel(index).0;
            first += (index - rest * axis.cells.count) * axis.outputs * axis.stride;
            to_last_row += (axis.outputs - 1) * axis.stride;
        });
        if first >= outputs {
            return (Verdict::Clear, 0..0);
        }
        let last = first + to_last_row + self.outputs.min(outputs - first) - 1;
        let mut shared = self.first + last..self.first + first + to_last_row + self.run;
        if shared.start.max(varied.start) < shared.end.min(varied.end) {
            shared = shared.start.max(varied.start)..shared.end.min(varied.end);
        }
        let count = (shared.end - shared.start).min(PROBE_SAMPLES as u32);

        let far = T::Real::from_f64(f64::INFINITY);
        let evidence = Evidence(Cell::new([Complex::new(far, far), Complex::new(-far, -far)]));
        let (mut verdict, mut number) = (Verdict::Doubtful, 0);
        while verdict != Verdict::Clear && number < PROBES {
            // Both ends come first: at the end of a line, only one of them meets it.
            let along =
                (shared.end - shared.start - count) * ((PROBES - number) % PROBES) / (PROBES - 1);
            let row = self.axes[0].shared.unravel(number).1;
            let aside = row * self.axes[0].stride + number % 2 * self.last_plane;
            probe(shared.start + along + aside, count, &evidence);
            (verdict, number) = (evidence.verdict(loud, needs_signs), number + 1);
        }
        (verdict, first..outputs.min(last + 1))
    }
}
