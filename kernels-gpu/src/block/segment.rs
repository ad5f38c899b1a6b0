//! The stretch of a row that one overlap-save transform covers, as a thread loads and stores it.
//!
//! A transform is complex, so a segment of real samples is twice as long as it: the first half is
//! the real part and the second half the imaginary part. Such a transform must be
//! [right-angled](crate::thread::radix::forward), which joins the halves into one convolution.

use core::marker::PhantomData;
use core::ops::Range;

use super::signal::{EdgeRule, Extent, Sink, Source, for_outside, for_strided};
use crate::thread::window::Tap;
use crate::{Complex, Number, Plain, Real, View, math, unroll};

/// A sample type, as it is packed into a transform.
pub trait Packed: Number + PartialEq + Tap<Self> {
    /// The samples in one point.
    const PER_POINT: u32;
    /// Whether its transforms are right-angled.
    const RIGHT_ANGLED: bool = Self::PER_POINT == 2;

    /// Puts a sample from one half of a segment into a point.
    fn pack(self, half: u32, point: &mut Complex<Self::Real>);
    /// Takes the sample of one half out of a point.
    fn unpack(half: u32, point: Complex<Self::Real>) -> Self;

    /// The sample as a complex number.
    #[inline(always)]
    fn point(self) -> Complex<Self::Real> {
        let mut point = Complex::ZERO;
        self.pack(0, &mut point);
        point
    }

    /// Whether no part is NaN or larger than `share` of [`huge`].
    #[inline(always)]
    fn is_within(self, share: f64) -> bool {
        let (Complex { re, im }, limit) = (self.point(), share * huge(size_of::<Self::Real>()));
        (math::abs(re) <= Self::Real::from_f64(limit))
            & (math::abs(im) <= Self::Real::from_f64(limit))
    }

    /// Whether a transform may take the sample. Otherwise it is huge, or not finite.
    #[inline(always)]
    fn is_in_range(self) -> bool {
        self.is_within(1.0)
    }
}

/// The magnitude past which a real of that size may overflow a transform: the root of the largest float.
pub const fn huge(real_bytes: usize) -> f64 {
    f64::from_bits(if real_bytes == 4 { 1023 + 64 } else { 1023 + 512 } << 52)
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
pub struct Segment<S, O, T, const N: usize> {
    /// The row's samples.
    pub signal: S,
    /// The index of the sample at position 0.
    pub first_sample: i64,
    /// The place of the output at position 0.
    pub output: O,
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
    /// The type of the samples.
    pub sample: PhantomData<T>,
}

impl<S: Source<T>, O: Sink<T>, T: Packed, const N: usize> Segment<S, O, T, N> {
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

    /// Whether all of it, and a stride more, lies within a line of that `extent`.
    #[inline(always)]
    pub fn is_inside(&self, extent: &Extent<T>) -> bool {
        self.first_sample >= 0
            && self.first_sample + i64::from(self.samples() + self.stride) <= extent.samples
    }

    /// The positions under its outputs, but for those past the ends of the line where all samples are alike.
    #[inline(always)]
    pub fn varied(&self, extent: &Extent<T>) -> Range<u32> {
        let end = (self.outputs + self.taps.max(1) - 1).min(self.samples());
        let place = |index: i64| (index - self.first_sample).clamp(0, end.into()) as u32;
        let has_flat_ends = matches!(extent.rule, EdgeRule::Constant | EdgeRule::Nearest);
        if has_flat_ends { place(0)..place(extent.samples) } else { 0..end }
    }

    /// The thread's samples that lie at these `positions`.
    #[inline(always)]
    pub fn own_among(&self, positions: &Range<u32>) -> Range<u32> {
        let before =
            |position: u32| (position + self.stride - 1 - self.position) / self.stride.max(1);
        before(positions.start)..before(positions.end)
    }

    /// The fewest of these `positions` that any window holds.
    #[inline(always)]
    pub fn least_overlap(&self, positions: &Range<u32>) -> u32 {
        let of = |output: u32| {
            positions.end.min(output + self.taps).saturating_sub(positions.start.max(output))
        };
        of(0).min(of(self.outputs.max(1) - 1))
    }

    /// Bit `j` tells whether sample `j` of `half` is among `samples`.
    #[inline(always)]
    fn mask(samples: &Range<u32>, half: u32) -> u32 {
        let bit = |n: u32| 1_u64 << n.saturating_sub(half * N as u32).min(N as u32);
        (bit(samples.end) - bit(samples.start)) as u32
    }

    /// Where the thread's sample `n` lies in its staging memory.
    #[inline(always)]
    fn staging_place(n: u32, staging_stride: u32) -> u32 {
        n % N as u32 * staging_stride + n / N as u32
    }

    /// Loads the thread's points.
    ///
    /// Samples past the row's ends pass through a rolled loop and the thread's own shared memory:
    /// `staging[j * staging_stride + half]`.
    #[inline(always)]
    pub fn load(&self, staging: impl View<T>, staging_stride: u32) -> [Complex<T::Real>; N] {
        let Some(signal) = self.signal.plain() else {
            return self.load_converted(staging, staging_stride);
        };
        let mut points = [Complex::ZERO; N];
        let (mut from, distance) =
            (signal.at(self.index(0)), i64::from(self.stride) * signal.stride);
        let end = self.first_sample + i64::from(self.samples());
        if self.first_sample >= 0 && end <= signal.extent.samples {
            each_half!(half of T => unroll!(j in 0..N => {
                from.load(0).pack(half, &mut points[j]);
                from = from.offset(distance);
            }));
            return points;
        }

        let needed = self.needed();
        let inside = signal.extent.inside(self.index(0), self.stride, needed);
        let keep =
            |n: u32, sample: T| staging.store(Self::staging_place(n, staging_stride), sample);
        if signal.extent.rule != EdgeRule::Constant || signal.extent.fill != T::ZERO {
            if let Some([before, after]) = signal.flat_ends() {
                for_strided(0, inside.start, 1, |n| keep(n, before));
                for_strided(inside.end, needed, 1, |n| keep(n, after));
            } else {
                for_outside(&inside, needed, 0, 1, |n| keep(n, signal.extended(self.index(n))));
            }
            each_half!(half of T => {
                let plain = Self::mask(&inside, half);
                let extended = Self::mask(&(0..needed), half) & !plain;
                unroll!(j in 0..N => if extended & (1 << j) != 0 {
                    staging.load(j as u32 * staging_stride + half).pack(half, &mut points[j]);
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

    /// [`Self::load`] for samples that are converted. Unless all lie inside the row, all pass through `staging`.
    #[inline(always)]
    fn load_converted(&self, staging: impl View<T>, staging_stride: u32) -> [Complex<T::Real>; N] {
        let mut points = [Complex::ZERO; N];
        if const { T::PER_POINT == 2 } {
            if let Some(halves) = self.signal.inner::<N, 2>(self.index(0), self.stride) {
                each_half!(half of T => unroll!(j in 0..N => halves[half as usize][j].pack(half, &mut points[j])));
                return points;
            }
        } else if let Some([samples]) = self.signal.inner::<N, 1>(self.index(0), self.stride) {
            unroll!(j in 0..N => points[j] = samples[j].point());
            return points;
        }
        let needed = self.needed();
        for_strided(
            0,
            T::PER_POINT,
            1,
            #[inline(always)]
            |half| {
                let count = needed.saturating_sub(half * N as u32).min(N as u32);
                let keep = |j: u32, sample: T| staging.store(j * staging_stride + half, sample);
                self.signal.gather::<8, 0>(self.index(half * N as u32), self.stride, count, keep);
                for_strided(count, N as u32, 1, |j| keep(j, T::ZERO));
            },
        );
        Self::from_staging(staging, staging_stride)
    }

    #[inline(always)]
    fn from_staging(staging: impl View<T>, staging_stride: u32) -> [Complex<T::Real>; N] {
        let mut points = [Complex::ZERO; N];
        each_half!(half of T => unroll!(j in 0..N => {
            staging.load(j as u32 * staging_stride + half).pack(half, &mut points[j]);
        }));
        points
    }

    /// Like [`Self::load`], but each sample out of range becomes zero, and its position goes to `left_out`.
    #[inline(always)]
    pub fn load_in_range(
        &self,
        staging: impl View<T>,
        staging_stride: u32,
        left_out: impl Fn(u32),
    ) -> [Complex<T::Real>; N] {
        let needed = self.needed();
        for_strided(
            0,
            Self::OWN,
            1,
            #[inline(always)]
            |n| {
                let mut sample =
                    if n < needed { self.signal.extended(self.index(n)) } else { T::ZERO };
                if !sample.is_in_range() {
                    left_out(self.position + n * self.stride);
                    sample = T::ZERO;
                }
                staging.store(Self::staging_place(n, staging_stride), sample);
            },
        );
        Self::from_staging(staging, staging_stride)
    }

    /// For each half, bit `j` tells whether the thread's point `j` is an output.
    #[inline(always)]
    pub fn output_masks(&self) -> [u32; 2] {
        [self.output_mask(0), self.output_mask(1)]
    }

    #[inline(always)]
    fn output_mask(&self, half: u32) -> u32 {
        let count = (self.outputs + self.stride - 1 - self.position) / self.stride.max(1);
        let count = count.saturating_sub(half * N as u32).min(N as u32);
        !u32::MAX.checked_shl(count).unwrap_or(0)
    }

    /// Writes the thread's outputs. To be converted, they pass through its `staging` memory.
    #[inline(always)]
    pub fn store<V: View<T>>(
        &self,
        points: &[Complex<T::Real>; N],
        staging: impl Fn() -> (V, u32),
    ) {
        match self.output.plain() {
            Some(line) => self.store_plain(line, points),
            None => self.store_converted(points, staging()),
        }
    }

    /// [`Self::store`] to a plain `line`.
    #[inline(always)]
    pub fn store_plain(&self, line: O::Plain, points: &[Complex<T::Real>; N]) {
        let masks = self.output_masks();
        // The choice keeps the assembler from mixing stores into a transform whose doubles fill the registers.
        if const { T::PER_POINT == 2 && size_of::<T>() == 8 } && masks[0].count_ones() == N as u32 {
            self.store_masked(line, points, [u32::MAX, masks[1]]);
        } else {
            self.store_masked(line, points, masks);
        }
    }

    /// The assembler turns seven bits of a mask into predicates at once.
    #[inline(always)]
    fn store_masked(&self, line: O::Plain, points: &[Complex<T::Real>; N], masks: [u32; 2]) {
        let mut to = line.offset(i64::from(self.position) * self.along);
        each_half!(half of T => unroll!(j in 0..N => {
            if masks[half as usize] & (1 << j) != 0 {
                to.store(0, T::unpack(half, points[j]));
            }
            to = to.offset(i64::from(self.stride) * self.along);
        }));
    }

    #[inline(always)]
    fn store_converted(
        &self,
        points: &[Complex<T::Real>; N],
        (staging, staging_stride): (impl View<T>, u32),
    ) {
        const BATCH: usize = 8;
        each_half!(half of T => unroll!(j in 0..N => {
            staging.store(j as u32 * staging_stride + half, T::unpack(half, points[j]));
        }));
        for_strided(
            0,
            T::PER_POINT,
            1,
            #[inline(always)]
            |half| {
                let outputs = self.output_mask(half).count_ones();
                for j in (0..outputs).step_by(BATCH) {
                    let mut values = [[T::ZERO]; BATCH];
                    unroll!(k in 0..BATCH => values[k][0] = staging.load((j + k as u32) * staging_stride + half));
                    let first = i64::from(self.start_of(half) + j * self.stride) * self.along;
                    self.output.put(
                        first,
                        i64::from(self.stride) * self.along,
                        outputs - j,
                        values,
                    );
                }
            },
        );
    }
}
