//! The outer passes of a transform too long for one block.
//!
//! [`split`] does one radix-`N` pass over a transform of `N * columns` points. That leaves `N`
//! independent circular convolutions of `columns` points in scratch memory, which are split again
//! or handed to the overlap-save kernel. [`merge`] then does the inverse pass. Both work in
//! registers alone, with neighbouring threads on neighbouring columns, at the speed of a copy.
//!
//! A wide pass adds a second step of radix [`WIDE`] through shared memory, with no more traffic to
//! device memory. Each warp of a block then takes its columns from a different quarter.

use super::lines::unravel;
use super::overlap_save::{RowSegment, Segmentation};
use crate::block::levels::Samples;
use crate::block::screen::{Record, Screen};
use crate::block::segment::Packed;
use crate::machine::unknown_zero;
use crate::thread::radix;
use crate::{Complex, Number, Plain, Real, Span, Thread, View, math, unroll};

/// The threads in a block.
pub const THREADS: u32 = 128;

/// The radix of a wide pass's second step: one point from each warp.
pub const WIDE: u32 = THREADS / 32;

/// The arguments of [`split`] and [`merge`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PassArguments<T: Number> {
    /// The rows and their transforms. Any records start as zeros.
    pub segmentation: Segmentation<T>,
    /// The points of those transforms, one after another.
    pub points: Span<Complex<T::Real>>,
    /// For each `e` below `log2(N)`, a row of `w^(2^e * column)`, with `w` the transform's root.
    /// Then a row of `w^(column / 4)`, the turn back from a right angle. Then the rows of the second
    /// step, which are the same for radix [`WIDE`] over `columns` points.
    pub twiddles: Span<Complex<T::Real>>,
    /// A multiple of [`THREADS`].
    pub columns: u32,
    /// Whether the pass has a second step.
    pub wide: bool,
}

/// The shared memory of a block of [`split`], or of a wide [`merge`].
pub const fn shared_bytes<T: Packed>(radix: u32) -> u32 {
    THREADS * radix * size_of::<Complex<T::Real>>() as u32
}

/// A thread's column of one transform.
struct Column<M: Thread, T: Packed, const N: usize> {
    segment: RowSegment<M, T, N>,
    points: M::Global<Complex<T::Real>>,
    twiddles: M::Global<Complex<T::Real>>,
    transform: u32,
}

impl<M: Thread, T: Packed, const N: usize> Column<M, T, N> {
    #[inline(always)]
    fn new(thread: M, arguments: &PassArguments<T>) -> Self {
        let PassArguments { segmentation, columns, .. } = arguments;
        // Last transform first, against the inner pass, so that each starts on what the other left cached.
        let (transform, later_blocks) =
            unravel(thread.blocks() - 1 - thread.block(), columns / THREADS);
        let block = columns / THREADS - 1 - later_blocks;
        let (warp, lane) = (thread.index() / 32, thread.index() % 32);
        let column = if arguments.wide {
            warp * (columns / WIDE) + block * 32 + lane
        } else {
            block * THREADS + thread.index()
        };
        let first = i64::from(transform) * i64::from(columns * N as u32) + i64::from(column);
        let (row, index) = unravel(transform, segmentation.transforms);
        Self {
            segment: segmentation.segment(thread, (row, index), column, *columns),
            points: thread.global(arguments.points).offset(first),
            twiddles: thread.global(arguments.twiddles).offset(column.into()),
            transform,
        }
    }

    /// Worked out where it is used, since the points leave no register to keep it in.
    #[inline(always)]
    fn record(
        &self,
        thread: M,
        PassArguments { segmentation, .. }: &PassArguments<T>,
    ) -> Record<M::Global<u32>> {
        let (row, index) = unravel(self.transform + unknown_zero(), segmentation.transforms);
        segmentation.screen.record(thread, row, index)
    }

    #[inline(always)]
    fn power(&self, exponent: u32) -> Complex<T::Real> {
        self.twiddles.load(exponent * self.segment.stride)
    }

    #[inline(always)]
    fn turn(&self) -> Option<Complex<T::Real>> {
        T::RIGHT_ANGLED.then(|| self.power(N.ilog2()))
    }
}

/// A thread's share of a wide pass's second step: `N / WIDE` butterflies on one column.
struct SecondStep<M: Thread, R: Real, const N: usize> {
    /// The thread's bin `k` of the first step lies at `k * THREADS`.
    own: M::Shared<Complex<R>>,
    /// The thread's butterflies take the points that lie 32 apart from here on.
    inputs: M::Shared<Complex<R>>,
    /// The butterflies write the points that lie `pitch` apart from here on.
    outputs: M::Global<Complex<R>>,
    pitch: u32,
    powers: [Complex<R>; 2],
}

impl<M: Thread, R: Real, const N: usize> SecondStep<M, R, N> {
    const RADIX: usize = WIDE as usize;

    #[inline(always)]
    fn new<T: Packed<Real = R>>(thread: M, column: &Column<M, T, N>) -> Self {
        let (warp, lane) = (thread.index() / 32, thread.index() % 32);
        let (shared, columns) = (thread.shared(0), column.segment.stride);
        let pitch = columns / WIDE;
        let twiddles = column.twiddles.offset(((N.ilog2() + 1) * columns - warp * pitch).into());
        Self {
            own: shared.offset(thread.index().into()),
            inputs: shared.offset((warp * N as u32 * 32 + lane).into()),
            outputs: column.points.offset((warp * (N as u32 - 1) * pitch).into()),
            pitch,
            powers: [twiddles.load(0), twiddles.load(pitch)],
        }
    }

    /// Replaces each run of [`WIDE`] points by its `butterfly`.
    #[inline(always)]
    fn butterflies(
        mut points: [Complex<R>; N],
        butterfly: impl Fn([Complex<R>; 4]) -> [Complex<R>; 4],
    ) -> [Complex<R>; N] {
        unroll!(n in 0..N => if n.is_multiple_of(Self::RADIX) {
            [points[n], points[n + 1], points[n + 2], points[n + 3]] =
                butterfly([points[n], points[n + 1], points[n + 2], points[n + 3]]);
        });
        points
    }

    #[inline(always)]
    fn forward(&self, thread: M, mut points: [Complex<R>; N]) {
        unroll!(k in 0..N => self.own.store(k as u32 * THREADS, points[k]));
        thread.sync_block();
        unroll!(n in 0..N => points[n] = self.inputs.load(n as u32 * 32));
        let points = Self::butterflies(
            points,
            #[inline(always)]
            |points| radix::twist(radix::forward(points, false), |e| self.powers[e as usize], None),
        );
        unroll!(n in 0..N => self.outputs.store(n as u32 * self.pitch, points[n]));
    }

    #[inline(always)]
    fn inverse(&self, thread: M) -> [Complex<R>; N] {
        let mut points = [Complex::ZERO; N];
        unroll!(n in 0..N => points[n] = self.outputs.load(n as u32 * self.pitch));
        let mut points = Self::butterflies(
            points,
            #[inline(always)]
            |points| radix::twisted::<R, 4, true>(points, |e| self.powers[e as usize]),
        );
        unroll!(n in 0..N => self.inputs.store(n as u32 * 32, points[n]));
        thread.sync_block();
        unroll!(k in 0..N => points[k] = self.own.load(k as u32 * THREADS));
        points
    }
}

/// The forward pass, from the rows' input to `points`. They may be the same memory.
#[inline(always)]
pub fn split<M: Thread, T: Packed, const N: usize>(thread: M, arguments: &PassArguments<T>) {
    let column = Column::<M, T, N>::new(thread, arguments);
    let staging = thread.shared::<T>(0).offset((thread.index() * T::PER_POINT).into());
    let (screen, taps) = (&arguments.segmentation.screen, column.segment.taps);
    let mut points = column.segment.load(staging, THREADS * T::PER_POINT);
    let mut sum = Complex::ZERO;
    unroll!(j in 0..N => sum = sum + Complex::new(math::abs(points[j].re), math::abs(points[j].im)));
    // So long a transform would take long to repair, so one NaN must not spoil it.
    if !sum.is_in_range() && screen.is_on() {
        let left_out =
            |position| screen.leave_out(column.record(thread, arguments), position, taps);
        points = column.segment.load_in_range(staging, THREADS * T::PER_POINT, left_out);
    }
    let levels = screen
        .measure_shared((&column.segment, &arguments.segmentation.lines.extent), Samples(&points));
    let bins = radix::forward(points, T::RIGHT_ANGLED);
    let bins = radix::twist(bins, |e| column.power(e), column.turn());
    if arguments.wide {
        SecondStep::new(thread, &column).forward(thread, bins);
    } else {
        let mut place = column.points;
        unroll!(k in 0..N => {
            place.store(0, bins[k]);
            place = place.offset(arguments.columns.into());
        });
    }
    if screen.is_on() {
        screen.raise::<T>(thread, column.record(thread, arguments), levels);
    }
}

/// The inverse pass, from `points` to the rows' output. They may be the same memory.
#[inline(always)]
pub fn merge<M: Thread, T: Packed, const N: usize>(thread: M, arguments: &PassArguments<T>) {
    let column = Column::<M, T, N>::new(thread, arguments);
    let segment = &column.segment;
    let mut bins = [Complex::ZERO; N];
    let screen = &arguments.segmentation.screen;
    if arguments.wide {
        bins = SecondStep::new(thread, &column).inverse(thread);
    } else {
        unroll!(k in 0..N => bins[k] = column.points.load(k as u32 * arguments.columns));
    }
    let points = radix::last_inverse(bins, |e| column.power(e), column.turn());
    if screen.has_ranges::<T>() {
        let range = Samples::<T, N>(&points).range(segment.output_masks());
        Screen::raise_outputs(thread, column.record(thread, arguments), range);
    }
    segment.store_plain(segment.output.0, &points);
    if screen.concludes(segment.position) {
        let record = column.record(thread, arguments);
        screen.conclude_shared((column.segment, &arguments.segmentation.lines.extent), record);
    }
}
