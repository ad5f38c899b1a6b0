//! The outer passes of a transform too long for one block.
//!
//! [`split`] does one radix-`N` pass over a transform of `N * columns` points. That leaves `N`
//! independent circular convolutions of `columns` points in scratch memory, which are split again
//! or handed to the overlap-save kernel. [`merge`] then does the inverse pass. Both work in
//! registers alone, with neighbouring threads on neighbouring columns, at the speed of a copy.

use super::lines::unravel;
use super::overlap_save::Cut;
use crate::block::marks::{self, Marks};
use crate::block::segment::{Packed, Segment};
use crate::thread::radix;
use crate::{Complex, Number, Plain, Span, Thread, View, unroll};

/// The threads in a block.
pub const THREADS: u32 = 128;

/// The arguments of [`split`] and [`merge`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PassArguments<T: Number> {
    /// The rows and their transforms.
    pub cut: Cut<T>,
    /// The points of those transforms, one after another.
    pub points: Span<Complex<T::Real>>,
    /// For each `e` below `log2(N)`, a row of `w^(2^e * column)`, with `w` the transform's root.
    /// Then a row of `w^(column / 4)`, the turn back from a right angle.
    pub twiddles: Span<Complex<T::Real>>,
    /// [`mark_words`] zeros for each transform, unless `cut.window` is 0.
    pub marks: Span<u32>,
    /// A multiple of [`THREADS`].
    pub columns: u32,
}

/// The words that a transform's marks take: whether there are any, then the marks.
pub const fn mark_words<T: Packed>(points: u32, taps: u32) -> u64 {
    1 + marks::words(T::PER_POINT * points, taps) as u64
}

/// The shared memory of a block of [`split`].
pub const fn shared_bytes<T: Packed>(radix: u32) -> u32 {
    THREADS * radix * size_of::<Complex<T::Real>>() as u32
}

/// A thread's column of one transform.
struct Column<M: Thread, T: Packed, const N: usize> {
    segment: Segment<M::Global<T>, T, N>,
    points: M::Global<Complex<T::Real>>,
    twiddles: M::Global<Complex<T::Real>>,
    all_marks: M::Global<u32>,
    transform: u32,
}

impl<M: Thread, T: Packed, const N: usize> Column<M, T, N> {
    #[inline(always)]
    fn new(thread: M, arguments: &PassArguments<T>) -> Self {
        let PassArguments { cut, columns, .. } = arguments;
        let (transform, block) = unravel(thread.block(), columns / THREADS);
        let column = block * THREADS + thread.index();
        let first = i64::from(transform) * i64::from(columns * N as u32) + i64::from(column);
        Self {
            segment: cut.segment(thread, unravel(transform, cut.transforms), column, *columns),
            points: thread.global(arguments.points).offset(first),
            twiddles: thread.global(arguments.twiddles).offset(column.into()),
            all_marks: thread.global(arguments.marks),
            transform,
        }
    }

    #[inline(always)]
    fn power(&self, exponent: u32) -> Complex<T::Real> {
        self.twiddles.load(exponent * self.segment.stride)
    }

    #[inline(always)]
    fn turn(&self) -> Option<Complex<T::Real>> {
        T::RIGHT_ANGLED.then(|| self.power(N.ilog2()))
    }

    /// The word that tells whether the transform has any marks.
    #[inline(always)]
    fn marked(&self) -> M::Global<u32> {
        let words = mark_words::<T>(self.segment.stride * N as u32, self.segment.taps);
        self.all_marks.offset(i64::from(self.transform) * words as i64)
    }

    #[inline(always)]
    fn marks(&self) -> Marks<M::Global<u32>> {
        Marks { cells: self.marked().offset(1), taps: self.segment.taps }
    }
}

/// The forward pass, from the rows' input to `points`. They may be the same memory.
#[inline(always)]
pub fn split<M: Thread, T: Packed, const N: usize>(thread: M, arguments: &PassArguments<T>) {
    let column = Column::<M, T, N>::new(thread, arguments);
    let spare = thread.shared::<T>(0).offset((thread.index() * T::PER_POINT).into());
    let mark = |position| {
        column.marked().raise(0, 1);
        column.marks().mark(position);
    };
    let mut points = column.segment.load(spare, THREADS * T::PER_POINT);
    let mut sum = Complex::ZERO;
    unroll!(j in 0..N => sum = sum + points[j]);
    if !sum.is_finite() && arguments.cut.window != 0 {
        points = column.segment.load_screened(spare, THREADS * T::PER_POINT, mark);
    }
    let bins = radix::forward(points, T::RIGHT_ANGLED);
    radix::twist(
        bins,
        |e| column.power(e),
        column.turn(),
        |k, bin| column.points.store(k * arguments.columns, bin),
    );
}

/// The inverse pass, from `points` to the rows' output. They may be the same memory.
#[inline(always)]
pub fn merge<M: Thread, T: Packed, const N: usize>(thread: M, arguments: &PassArguments<T>) {
    let column = Column::<M, T, N>::new(thread, arguments);
    let segment = &column.segment;
    let mut bins = [Complex::ZERO; N];
    unroll!(k in 0..N => bins[k] = column.points.load(k as u32 * arguments.columns));
    let marked = arguments.cut.window != 0 && column.marked().load(0) != 0;
    let mut points = radix::last_inverse(bins, |e| column.power(e), column.turn());
    if marked {
        segment.spoil(&mut points, |half| {
            column.marks().windows(segment.start_of(half), segment.stride, N as u32)
        });
    }
    segment.store::<false>(&points);
}
