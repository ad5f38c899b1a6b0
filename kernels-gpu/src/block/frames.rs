//! Frames of a signal as the points of transforms, and their trends.
//!
//! A real frame of even size is *paired*: two neighbouring samples make one point, of a transform half as long.

use super::dft::Share;
use super::signal::Extent;
use super::stored::Stored;
use crate::thread::index::Divisor;
use crate::{Complex, Number, Plain, Real, View, math};

/// What is subtracted from each frame before its window is applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Detrend {
    /// Nothing.
    #[default]
    None,
    /// Its mean.
    Constant,
    /// The straight line that fits it best.
    Linear,
}

/// Numbers the rows of an array of shape `(outer, rows, inner)`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RowOrder {
    /// The middle axis.
    pub rows: Divisor,
    /// The last axis.
    pub inner: Divisor,
    /// The product of all three.
    pub count: u32,
}

impl RowOrder {
    /// The three indices.
    #[inline(always)]
    pub fn unravel(&self, row: u32) -> [u32; 3] {
        let (above, column) = self.inner.unravel(row);
        let (outer, along) = self.rows.unravel(above);
        [outer, along, column]
    }
}

/// The frames of a launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Frames<R> {
    /// The samples.
    pub input: Stored<R>,
    /// The samples again, or their pairs if every frame starts at a multiple of the size of one.
    pub points: Stored<R>,
    /// The length and the edge rule of a line.
    pub extent: Extent<Complex<R>>,
    /// The first sample of frame 0.
    pub origin: i64,
    /// The distances between the two signals of a cross spectrum, along `outer`, and between samples.
    pub strides: [i64; 3],
    /// The distance between frames.
    pub hop: u32,
    /// The samples of a frame.
    pub len: u32,
    /// The samples in a point, as a power of two.
    pub paired: u32,
    /// The samples in an element of `points`, likewise.
    pub merged: u32,
    /// The distance between points, in those elements.
    pub step: i64,
    /// Three samples of a frame, whose median is the pivot of its [`TrendSums`].
    pub pivots: [u32; 3],
    /// How far its first sample lies past its middle.
    pub start: R,
    /// What is subtracted.
    pub detrend: Detrend,
    /// `1 / len`, and the reciprocal of the sum of the samples' squared distances from the middle.
    pub norms: [R; 2],
}

impl<R: Real> Frames<R> {
    /// How far the first sample of a point lies past the frame's middle.
    #[inline(always)]
    pub fn position(&self, point: u32) -> R {
        real::<R>((point << self.paired) as i32) + self.start
    }

    /// The trend of a frame with these sums.
    #[inline(always)]
    pub fn trend(&self, TrendSums { pivot, mut plain, mut moment }: TrendSums<R>) -> Trend<R> {
        let both = |value| Complex::new(value, value);
        if self.paired > 0 {
            (plain, moment) = (both(plain.re + plain.im), both(moment.re + moment.im + plain.im));
        }
        let (rest, slope) = (plain.scale(self.norms[0]), moment.scale(self.norms[1]));
        let high = pivot + rest;
        let mut low = slope.scale_add(self.start, rest - (high - pivot));
        if self.paired > 0 {
            low.im = low.im + slope.im;
        }
        Trend { high, low, slope: if self.paired > 0 { slope + slope } else { slope } }
    }
}

/// The nearest `R`, with no `f64` on the way to an `f32`.
#[inline(always)]
fn real<R: Real>(number: i32) -> R {
    match const { size_of::<R>() } {
        4 => R::from_parts(|_| (number as f32).to_bits().into()),
        _ => R::from_f64(number.into()),
    }
}

/// The middle one of three.
#[inline(always)]
pub fn median<R: Real>([a, b, c]: [R; 3]) -> R {
    math::max(math::min(a, b), math::min(math::max(a, b), c))
}

/// Sums over a frame's differences from one of its samples, which are exact under a large offset. That must not be a spike.
#[derive(Clone, Copy)]
pub struct TrendSums<R> {
    /// That sample, as a point.
    pub pivot: Complex<R>,
    /// The sum of the differences.
    pub plain: Complex<R>,
    /// The sum of each times its point's position.
    pub moment: Complex<R>,
}

impl<R: Real> TrendSums<R> {
    /// The points that they take in memory.
    pub const POINTS: u32 = 3;

    /// Those of no points.
    #[inline(always)]
    pub fn around(pivot: Complex<R>) -> Self {
        Self { pivot, plain: Complex::ZERO, moment: Complex::ZERO }
    }

    /// Stores them as entry `index`.
    #[inline(always)]
    pub fn store(self, to: impl View<Complex<R>>, index: u32) {
        to.store(Self::POINTS * index, self.pivot);
        to.store(Self::POINTS * index + 1, self.plain);
        to.store(Self::POINTS * index + 2, self.moment);
    }

    /// The total of a thread's `share` of the `count` entries from `first` on.
    #[inline(always)]
    pub fn total(from: impl View<Complex<R>>, first: u32, count: u32, share: Share) -> Self {
        let from = from.offset((Self::POINTS * first).into());
        let mut sums = Self::around(from.load(0));
        share.for_each(count, |index| {
            sums.plain = sums.plain + from.load(Self::POINTS * index + 1);
            sums.moment = sums.moment + from.load(Self::POINTS * index + 2);
        });
        sums
    }
}

/// At point `m` it is `high + low + slope * m`. The mean takes two numbers, to keep the digits under an offset.
#[derive(Clone, Copy)]
pub struct Trend<R> {
    high: Complex<R>,
    low: Complex<R>,
    slope: Complex<R>,
}

impl<R: Real> Trend<R> {
    /// Zero everywhere.
    pub const NONE: Self = Self { high: Complex::ZERO, low: Complex::ZERO, slope: Complex::ZERO };

    /// `value` without the mean, for a trend that has no slope.
    #[inline(always)]
    pub fn without_mean(&self, value: Complex<R>) -> Complex<R> {
        value - self.high - self.low
    }

    /// The `value` of a point without the trend.
    #[inline(always)]
    pub fn removed(&self, point: u32, value: Complex<R>) -> Complex<R> {
        value - self.high - self.slope.scale_add(real(point as i32), self.low)
    }
}

/// Each part of a point times that of the window's entry.
#[inline(always)]
pub fn windowed<R: Real>(value: Complex<R>, entry: Complex<R>) -> Complex<R> {
    Complex::new(value.re * entry.re, value.im * entry.im)
}
