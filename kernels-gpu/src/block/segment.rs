//! The stretch of a row that one overlap-save transform covers, as a thread loads and stores it.
//!
//! A transform is complex, so a segment of real samples is twice as long as it: the first half is
//! the real part and the second half the imaginary part. Such a transform must be
//! [right-angled](crate::thread::radix::forward), which joins the halves into one convolution.

use core::ops::Range;

use super::signal::{Rule, Signal, for_outside, for_strided};
use crate::{Complex, Number, Plain, Real, View, unroll};

/// A sample type, as it is packed into a transform.
pub trait Packed: Number {
    /// The samples in one point.
    const PER_POINT: u32;
    /// Whether its transforms are right-angled.
    const RIGHT_ANGLED: bool = Self::PER_POINT == 2;

    /// Puts a sample from one half of a segment into a point.
    fn pack(self, half: u32, point: &mut Complex<Self::Real>);
    /// Takes the sample of one half out of a point.
    fn unpack(half: u32, point: Complex<Self::Real>) -> Self;
}

impl<R: Real> Packed for R {
    const PER_POINT: u32 = 2;

    #[inline(always)]
    fn pack(self, half: u32, point: &mut Complex<R>) {
        if half == 0 { point.re = self } else { point.im = self }
    }

    #[inline(always)]
    fn unpack(half: u32, point: Complex<R>) -> R {
        if half == 0 { point.re } else { point.im }
    }
}

impl<R: Real> Packed for Complex<R> {
    const PER_POINT: u32 = 1;

    #[inline(always)]
    fn pack(self, _: u32, point: &mut Self) {
        *point = self;
    }

    #[inline(always)]
    fn unpack(_: u32, point: Self) -> Self {
        point
    }
}

/// Runs a body for each half of a segment of `T`, with its number a constant. A complex one has only half 0.
macro_rules! each_half {
    ($half:ident of $T:ty => $body:expr) => {{
        let $half = 0;
        $body;
        if const { <$T>::PER_POINT == 2 } {
            let $half = 1;
            $body;
        }
    }};
}

/// A thread's share of one transform: `N` points, whose samples lie at `position + n * stride`.
pub struct Segment<G, T, const N: usize> {
    /// The row's samples.
    pub signal: Signal<G, T>,
    /// The index of the sample at position 0.
    pub first_sample: i64,
    /// The place of the output at position 0.
    pub output: G,
    /// The distance between outputs.
    pub along: i64,
    /// The number of outputs.
    pub outputs: u32,
    /// The length of the filter.
    pub taps: u32,
    /// The thread's first position.
    pub position: u32,
    /// The distance between its positions.
    pub stride: u32,
}

impl<G: View<T>, T: Packed, const N: usize> Segment<G, T, N> {
    /// The samples of a thread.
    const OWN: u32 = T::PER_POINT * N as u32;

    /// The samples of all threads.
    #[inline(always)]
    pub fn samples(&self) -> u32 {
        Self::OWN * self.stride
    }

    /// The position of the thread's first sample in `half`.
    #[inline(always)]
    pub fn start_of(&self, half: u32) -> u32 {
        self.position + half * N as u32 * self.stride
    }

    /// The index of the thread's sample `n`.
    #[inline(always)]
    fn index(&self, n: u32) -> i64 {
        self.first_sample + i64::from(self.position + n * self.stride)
    }

    /// How many of the thread's samples lie under an output. A window may run past the segment's end
    /// if it finds only zeros there, and only zeros where it wraps around to.
    #[inline(always)]
    fn needed(&self) -> u32 {
        let end = self.outputs + self.taps.max(1) - 1;
        ((end + self.stride - 1 - self.position) / self.stride.max(1)).min(Self::OWN)
    }

    /// Bit `j` tells whether sample `j` of `half` is among `samples`.
    #[inline(always)]
    fn mask(samples: &Range<u32>, half: u32) -> u32 {
        let bit = |n: u32| 1_u64 << n.saturating_sub(half * N as u32).min(N as u32);
        (bit(samples.end) - bit(samples.start)) as u32
    }

    /// Where the thread's sample `n` lies in its spare memory.
    #[inline(always)]
    fn spare_place(n: u32, spare_stride: u32) -> u32 {
        n % N as u32 * spare_stride + n / N as u32
    }

    /// Loads the thread's points.
    ///
    /// Samples past the row's ends pass through a rolled loop and the thread's own shared memory:
    /// `spare[j * spare_stride + half]`.
    #[inline(always)]
    pub fn load(&self, spare: impl View<T>, spare_stride: u32) -> [Complex<T::Real>; N] {
        let mut points = [Complex::ZERO; N];
        let (mut from, distance) =
            (self.signal.at(self.index(0)), i64::from(self.stride) * self.signal.stride);
        let end = self.first_sample + i64::from(self.samples());
        if self.first_sample >= 0 && end <= self.signal.extent.samples {
            each_half!(half of T => unroll!(j in 0..N => {
                from.load(0).pack(half, &mut points[j]);
                from = from.offset(distance);
            }));
            return points;
        }

        let needed = self.needed();
        let inside = self.signal.extent.inside(self.index(0), self.stride, needed);
        let keep = |n: u32, sample: T| spare.store(Self::spare_place(n, spare_stride), sample);
        if self.signal.extent.rule != Rule::Constant || self.signal.extent.fill != T::ZERO {
            if let Some([before, after]) = self.signal.flat_ends() {
                for_strided(0, inside.start, 1, |n| keep(n, before));
                for_strided(inside.end, needed, 1, |n| keep(n, after));
            } else {
                for_outside(&inside, needed, 0, 1, |n| {
                    keep(n, self.signal.extended(self.index(n)))
                });
            }
            each_half!(half of T => {
                let plain = Self::mask(&inside, half);
                let extended = Self::mask(&(0..needed), half) & !plain;
                unroll!(j in 0..N => if extended & (1 << j) != 0 {
                    spare.load(j as u32 * spare_stride + half).pack(half, &mut points[j]);
                });
            });
        }
        each_half!(half of T => {
            let plain = Self::mask(&inside, half);
            unroll!(j in 0..N => {
                if plain & (1 << j) != 0 {
                    from.load(0).pack(half, &mut points[j]);
                }
                from = from.offset(distance);
            });
        });
        points
    }

    /// Calls `visit(position)` for each of the thread's samples that is needed and not finite.
    #[inline(always)]
    pub fn each_bad(&self, visit: impl Fn(u32)) {
        for_strided(0, self.needed(), 1, |n| {
            if !self.signal.extended(self.index(n)).is_finite() {
                visit(self.position + n * self.stride);
            }
        });
    }

    /// Like [`Self::load`], but each sample that is not finite becomes zero, and is reported to
    /// `on_bad(position)`.
    #[inline(always)]
    pub fn load_screened(
        &self,
        spare: impl View<T>,
        spare_stride: u32,
        on_bad: impl Fn(u32),
    ) -> [Complex<T::Real>; N] {
        let needed = self.needed();
        for_strided(0, Self::OWN, 1, |n| {
            let mut sample = if n < needed { self.signal.extended(self.index(n)) } else { T::ZERO };
            if !sample.is_finite() {
                on_bad(self.position + n * self.stride);
                sample = T::ZERO;
            }
            spare.store(Self::spare_place(n, spare_stride), sample);
        });
        let mut points = [Complex::ZERO; N];
        each_half!(half of T => unroll!(j in 0..N => {
            spare.load(j as u32 * spare_stride + half).pack(half, &mut points[j]);
        }));
        points
    }

    /// Sets point `j` of each half to NaN if bit `j` of `mask(half)` is set.
    #[inline(always)]
    pub fn spoil(&self, points: &mut [Complex<T::Real>; N], mask: impl Fn(u32) -> u32) {
        each_half!(half of T => {
            let mask = mask(half);
            unroll!(j in 0..N => if mask & (1 << j) != 0 {
                T::NAN.pack(half, &mut points[j]);
            });
        });
    }

    /// Whether all but the last half are outputs throughout, as they are unless the filter is very
    /// long or the row ends.
    #[inline(always)]
    pub fn is_mostly_outputs(&self) -> bool {
        self.outputs >= (Self::OWN - N as u32) * self.stride
    }

    /// Writes those of the thread's points that are outputs. `MOSTLY` promises
    /// [`Self::is_mostly_outputs`], which spares tests.
    #[inline(always)]
    pub fn store<const MOSTLY: bool>(&self, points: &[Complex<T::Real>; N]) {
        let mut to = self.output.offset(i64::from(self.position) * self.along);
        let room = self.outputs as i32 - self.position as i32;
        each_half!(half of T => unroll!(j in 0..N => {
            let at = (half * N as u32 + j as u32) * self.stride;
            if (MOSTLY && half + 1 < T::PER_POINT) || (at as i32) < room {
                to.store(0, T::unpack(half, points[j]));
            }
            to = to.offset(i64::from(self.stride) * self.along);
        }));
    }
}
