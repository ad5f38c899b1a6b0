//! Where a filter's taps lie along a line, and what is known of them as a whole.

use super::plane::{AXES, pick};
use super::signal::for_strided;
use crate::thread::index::unravel;
use crate::{Complex, Plain, Thread, View};

/// An axis of a [`TapBox`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BoxAxis {
    /// The taps along it.
    pub taps: u32,
    /// The distance between them.
    pub stride: u32,
}

/// Runs of neighbouring taps: one for a filter, and one for each row of a kernel of several dimensions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TapBox {
    /// The place of the first tap.
    pub first: u32,
    /// The taps in a run.
    pub run: u32,
    /// The number of runs.
    pub rows: u32,
    /// How many of `axes` there are.
    pub rank: u32,
    /// The axes that number the runs, the fastest first.
    pub axes: [BoxAxis; AXES],
}

impl TapBox {
    /// One run.
    pub const fn line(run: u32) -> Self {
        let axes = [BoxAxis { taps: 1, stride: 0 }; AXES];
        Self { first: 0, run, rows: 1, rank: 0, axes }
    }

    /// This box `taps` times over, `stride` apart.
    #[must_use]
    pub const fn repeated(mut self, taps: u32, stride: u32) -> Self {
        self.axes[self.rank as usize] = BoxAxis { taps, stride };
        (self.rows, self.rank) = (self.rows * taps, self.rank + 1);
        self
    }

    /// The middle half of each axis, which lies inside a disk or a ball that fills the box.
    #[must_use]
    pub fn core(&self) -> Self {
        let margin = |taps: u32| (taps + 1) / 4;
        let line = Self { first: margin(self.run), ..Self::line(self.run - 2 * margin(self.run)) };
        self.axes[..self.rank as usize].iter().fold(line, |core, &BoxAxis { taps, stride }| {
            let first = core.first + margin(taps) * stride;
            Self { first, ..core }.repeated(taps - 2 * margin(taps), stride)
        })
    }

    /// The number of taps.
    #[inline(always)]
    pub const fn taps(&self) -> u32 {
        self.rows * self.run
    }

    /// Copies its axes to `words`, from where a loop can take one by its number. The block must synchronise.
    #[inline(always)]
    pub fn share<V: View<u32>>(&self, thread: impl Thread, words: V) -> RunStarts<V> {
        if thread.index() < self.rank {
            let BoxAxis { taps, stride } = pick(&self.axes, thread.index());
            words.store_array(2 * thread.index(), [taps, stride]);
        }
        RunStarts { words, first: self.first, rank: self.rank }
    }
}

/// The bytes that [`TapBox::share`] writes at the most.
pub const SHARED_BOX_BYTES: u32 = 8 * AXES as u32;

/// Where the runs of a [`TapBox`] start.
#[derive(Clone, Copy)]
pub struct RunStarts<V> {
    words: V,
    first: u32,
    rank: u32,
}

impl<V: View<u32>> RunStarts<V> {
    /// The place of the first tap of run `row`.
    #[inline(always)]
    pub fn of(&self, mut row: u32) -> u32 {
        let mut start = self.first;
        for_strided(0, self.rank, 1, |number| {
            let tap;
            let [taps, stride] = self.words.load_array(2 * number);
            (row, tap) = unravel(row, taps);
            start += tap * stride;
        });
        start
    }
}

/// What the rules for an output need to know of a filter's taps.
#[derive(Clone, Copy, Debug)]
pub struct TapSummary {
    /// Their sum.
    pub sum: Complex<f64>,
    /// The sum of their magnitudes.
    pub norm: f64,
    /// The kinds that are among them: [`Self::POSITIVE`] and the others.
    pub kinds: u32,
}

impl TapSummary {
    /// A tap whose real part is above zero.
    pub const POSITIVE: u32 = 1;
    /// A tap whose real part is below zero.
    pub const NEGATIVE: u32 = 2;
    /// A tap of zero.
    pub const ZERO: u32 = 4;
    /// A tap of zero in the [core](TapBox::core).
    pub const ZERO_IN_CORE: u32 = 8;

    /// Of no taps.
    pub const NONE: Self = Self { sum: Complex::ZERO, norm: 0.0, kinds: 0 };
    /// The doubles that it takes in a table.
    pub const DOUBLES: u32 = 4;

    /// Of one tap.
    #[inline(always)]
    pub fn of(tap: Complex<f64>) -> Self {
        let norm = tap.re.abs() + tap.im.abs();
        let kind = |is_so: bool, kind: u32| u32::from(is_so) * kind;
        let signs = kind(tap.re > 0.0, Self::POSITIVE) | kind(tap.re < 0.0, Self::NEGATIVE);
        Self { sum: tap, norm, kinds: signs | kind(norm == 0.0, Self::ZERO) }
    }

    /// Of its taps and those of `other`.
    #[inline(always)]
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let kinds = self.kinds | other.kinds;
        Self { sum: self.sum + other.sum, norm: self.norm + other.norm, kinds }
    }

    /// Whether any tap is of that `kind`.
    #[inline(always)]
    pub fn has(&self, kind: u32) -> bool {
        self.kinds & kind != 0
    }

    /// Whether real taps never differ in sign.
    #[inline(always)]
    pub fn has_one_sign(&self) -> bool {
        !(self.has(Self::POSITIVE) && self.has(Self::NEGATIVE))
    }

    /// Reads it from a table.
    #[inline(always)]
    pub fn load(place: impl View<f64>) -> Self {
        let ([re, im], [norm, kinds]) = (place.load_array(0), place.load_array(2));
        Self { sum: Complex::new(re, im), norm, kinds: kinds.to_bits() as u32 }
    }

    /// Writes it to a table.
    #[inline(always)]
    pub fn store(&self, place: impl View<f64>) {
        place.store_array(0, [self.sum.re, self.sum.im]);
        place.store_array(2, [self.norm, f64::from_bits(self.kinds.into())]);
    }
}
