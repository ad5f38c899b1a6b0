//! A circular or right-angled convolution of `A * B * C` points by `B * C` threads of a block.
//!
//! Write a position as the digits `(a, b, c)`. The forward transform runs over `a`, then `b`, then
//! `c`, and the inverse retraces it, each pass in place in shared memory. Bins are never put in
//! order: the filter's spectrum is stored in the order that they end up in. After the pass over
//! `a`, each warp keeps to its own values of that digit, so the block meets at two barriers only.
//! With `B = 1` the passes over `b` fall away.

use super::segment::Packed;
use crate::thread::radix;
use crate::{Complex, Plain, Thread, View, unroll};

/// The radices of a block's transform, and the layout of its tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Radices {
    /// The first radix, which is the points a thread loads. It is the largest.
    pub a: u32,
    /// The second radix.
    pub b: u32,
    /// The last radix.
    pub c: u32,
}

/// One pass's part of the twiddle table: for each `e` below `log2(radix)`, a row of `w^(2^e)`.
#[derive(Clone, Copy, Debug)]
pub struct Twiddles {
    /// The radix of the pass.
    pub radix: u32,
    /// The number of different `w`.
    pub count: u32,
    /// Each `w` is a power of `exp(-2 pi i / order)`; see [`Radices::exponent`].
    pub order: u32,
}

impl Radices {
    /// The length of the transform.
    pub const fn points(self) -> u32 {
        self.a * self.b * self.c
    }

    /// The threads in a block.
    pub const fn threads(self) -> u32 {
        self.b * self.c
    }

    /// Rows of `c` points are padded by 16 bytes, so that neighbouring rows start in different banks.
    const fn pitch(self, point_bytes: u32) -> u32 {
        self.c + 16 / point_bytes
    }

    /// The shared memory that the points take.
    pub const fn shared_bytes(self, point_bytes: u32) -> u32 {
        self.a * self.b * self.pitch(point_bytes) * point_bytes
    }

    /// The parts of the twiddle table, in order: forward over `b` and `c`, inverse over `b` and `a`,
    /// and the turn back from a right angle.
    pub const fn twiddles(self) -> [Twiddles; 5] {
        let Self { a, b, c } = self;
        [
            Twiddles { radix: b, count: a, order: 4 * a * b },
            Twiddles { radix: c, count: a * b, order: 4 * a * b * c },
            Twiddles { radix: b, count: c, order: b * c },
            Twiddles { radix: a, count: b * c, order: a * b * c },
            Twiddles { radix: 2, count: b * c, order: 4 * a * b * c },
        ]
    }

    /// The power of its root of unity that entry `index` of part `part` has as its `w`.
    pub const fn exponent(self, part: usize, index: u32, right_angled: bool) -> i64 {
        match part {
            0 => 4 * index as i64 - right_angled as i64,
            1 => 4 * self.low_digits(index) as i64 - right_angled as i64,
            _ => index as i64,
        }
    }

    /// The first bin of row `row` in the pass over `c`.
    const fn low_digits(self, row: u32) -> u32 {
        row / self.b + self.a * (row % self.b)
    }

    /// The bin that entry `index` of a spectrum holds.
    ///
    /// The two weights of a first inverse butterfly are neighbours, and so are those of
    /// neighbouring threads.
    pub const fn bin(self, index: u32) -> u32 {
        let rows = self.a * self.b;
        let (half, row, pair) = (index % 2, index / 2 % rows, index / 2 / rows);
        self.low_digits(row) + rows * (pair + half * self.c / 2)
    }

    const fn twiddles_start(self, part: usize) -> u32 {
        let (parts, mut start, mut earlier) = (self.twiddles(), 0, 0);
        while earlier < part {
            start += parts[earlier].radix.ilog2() * parts[earlier].count;
            earlier += 1;
        }
        start
    }
}

/// A thread's place among those that do one transform.
#[derive(Clone, Copy)]
pub struct ThreadPosition<V> {
    /// The transform's points in shared memory.
    pub points: V,
    /// The thread's index.
    pub index: u32,
}

/// A transform of samples `T`.
pub struct Transform<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize> {
    thread: M,
    /// The thread's position in the passes over `a`.
    outer: ThreadPosition<M::Shared<Complex<T::Real>>>,
    /// The thread's position in the other passes. Unless `B` is 1, a warp's threads lie in order in one transform.
    inner: ThreadPosition<M::Shared<Complex<T::Real>>>,
    twiddles: M::Global<Complex<T::Real>>,
}

impl<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>
    Transform<M, T, A, B, C>
{
    /// The transform's radices.
    pub const RADICES: Radices = Radices { a: A as u32, b: B as u32, c: C as u32 };
    const PITCH: u32 = Self::RADICES.pitch(size_of::<Complex<T::Real>>() as u32);
    /// The distance in shared memory between a thread's own points.
    pub const OWN_STRIDE: u32 = B as u32 * Self::PITCH;

    /// A transform with the table that [`Radices::twiddles`] describes. A thread has one position for the
    /// passes over `a`, and one for the others.
    #[inline(always)]
    pub fn new(
        thread: M,
        [outer, inner]: [ThreadPosition<M::Shared<Complex<T::Real>>>; 2],
        twiddles: M::Global<Complex<T::Real>>,
    ) -> Self {
        const { assert!((B == 1 || matches!(A / B, 1..=8) && (B * C).is_multiple_of(32)) && C <= A) };
        Self { thread, outer, inner, twiddles }
    }

    /// Where the first of the thread's own points lies among those of its transform.
    #[inline(always)]
    pub fn own_start(&self) -> u32 {
        self.outer.index / C as u32 * Self::PITCH + self.outer.index % C as u32
    }

    /// Transforms the points `index + j * B * C` over `a`, and tells whether they all seem in range.
    ///
    /// Each point adds to each bin, and two bad ones cannot cancel in both of two bins.
    /// The block must synchronise before it goes on.
    #[inline(always)]
    pub fn begin(&self, points: [Complex<T::Real>; A], right_angled: bool) -> bool {
        let bins = radix::forward(points, right_angled);
        let own = self.outer.points.offset(self.own_start().into());
        unroll!(a in 0..A => own.store(a as u32 * Self::OWN_STRIDE, bins[a]));
        bins[0].is_within(0.25) & bins[1].is_within(0.25)
    }

    /// Finishes the transform, multiplies it by `spectrum` and inverts it. Returns the thread's points.
    /// `P` is the number of points in 16 bytes.
    #[inline(always)]
    pub fn convolve<const P: usize>(
        &self,
        spectrum: M::Global<Complex<T::Real>>,
    ) -> [Complex<T::Real>; A] {
        self.finish::<P>(
            #[inline(always)]
            |row, bins| self.multiply_row::<P>(row, bins, spectrum),
        );
        self.invert()
    }

    /// Finishes the transform, and writes the spectrum that correlates with it, times `scale`.
    #[inline(always)]
    pub fn analyse<const P: usize>(&self, spectrum: M::Global<Complex<T::Real>>, scale: T::Real) {
        self.finish::<P>(
            #[inline(always)]
            |row, bins| {
                let weight = |k: usize| Complex::new(bins[k].re * scale, -bins[k].im * scale);
                unroll!(k in 0..C => if k < C / 2 {
                    let place = spectrum.offset((2 * row + (k * 2 * A * B) as u32).into());
                    store_run::<_, 2, P>(place, [weight(k), weight(k + C / 2)]);
                });
            },
        );
    }

    /// Finishes the transform, and leaves its bins in `kept`, which is as large as the points.
    #[inline(always)]
    pub fn keep<const P: usize>(&self, kept: M::Shared<Complex<T::Real>>) {
        self.finish::<P>(
            #[inline(always)]
            |row, bins| store_run::<_, C, P>(kept.offset((row * Self::PITCH).into()), bins),
        );
    }

    /// Like [`Self::convolve`], from the bins that [`Self::keep`] left.
    #[inline(always)]
    pub fn convolve_kept<const P: usize>(
        &self,
        kept: M::Shared<Complex<T::Real>>,
        spectrum: M::Global<Complex<T::Real>>,
    ) -> [Complex<T::Real>; A] {
        self.rows_of::<P>(
            kept,
            #[inline(always)]
            |row, bins| self.multiply_row::<P>(row, bins, spectrum),
        );
        self.invert()
    }

    /// Correlates the bins that [`Self::keep`] left among the points with those that it left in `kept`.
    #[inline(always)]
    pub fn correlate_kept<const P: usize>(
        &self,
        kept: M::Shared<Complex<T::Real>>,
    ) -> [Complex<T::Real>; A] {
        self.rows_of::<P>(
            self.inner.points,
            #[inline(always)]
            |row, bins| {
                let place = (row * Self::PITCH).into();
                let other = run::<_, C, P>(|c| kept.offset(place).load_array(c));
                let weights = |k: u32| [other[k as usize].conj(), other[k as usize + C / 2].conj()];
                let values = radix::weighted_inverse(bins, weights);
                store_run::<_, C, P>(self.inner.points.offset(place), values);
            },
        );
        self.invert()
    }

    /// The forward passes over `b` and `c`. Calls `visit(row, bins)` for each of the thread's rows.
    #[inline(always)]
    fn finish<const P: usize>(&self, visit: impl Fn(u32, [Complex<T::Real>; C])) {
        if const { B > 1 } {
            self.pass_over_b::<false>();
            self.thread.sync_warp();
        }
        self.rows_of::<P>(
            self.inner.points,
            #[inline(always)]
            |row, values| {
                visit(row, radix::twisted::<_, C, false>(values, self.powers::<1>(row)));
            },
        );
    }

    /// Calls `visit(row, values)` for each of the thread's rows of `C` points.
    #[inline(always)]
    fn rows_of<const P: usize>(
        &self,
        points: M::Shared<Complex<T::Real>>,
        visit: impl Fn(u32, [Complex<T::Real>; C]),
    ) {
        let (first, apart) = if const { B > 1 } {
            (self.first_butterfly(A / C), 32)
        } else {
            (self.inner.index, C as u32)
        };
        for turn in 0..(A / C) as u32 {
            let row = first + apart * turn;
            let place = points.offset((row * Self::PITCH).into());
            visit(row, run::<_, C, P>(|c| place.load_array(c)));
        }
    }

    /// Multiplies a row of bins by the spectrum, and does the inverse pass over `c`.
    #[inline(always)]
    fn multiply_row<const P: usize>(
        &self,
        row: u32,
        bins: [Complex<T::Real>; C],
        spectrum: M::Global<Complex<T::Real>>,
    ) {
        let weights = spectrum.offset((2 * row).into());
        let values = radix::weighted_inverse(bins, |k| {
            run::<_, 2, P>(|half| weights.look_up(k * (2 * A * B) as u32 + half))
        });
        store_run::<_, C, P>(self.inner.points.offset((row * Self::PITCH).into()), values);
    }

    /// The inverse passes over `b` and `a`.
    #[inline(always)]
    fn invert(&self) -> [Complex<T::Real>; A] {
        if const { B > 1 } {
            self.thread.sync_warp();
            self.pass_over_b::<true>();
        }
        self.thread.sync_block();

        let own = self.outer.points.offset(self.own_start().into());
        let mut bins = [Complex::ZERO; A];
        unroll!(a in 0..A => bins[a] = own.load(a as u32 * Self::OWN_STRIDE));
        let index = self.outer.index;
        let turn = T::RIGHT_ANGLED.then(|| self.powers::<4>(index)(0));
        radix::last_inverse(bins, self.powers::<3>(index), turn)
    }

    #[inline(always)]
    fn powers<const PART: usize>(&self, index: u32) -> impl Fn(u32) -> Complex<T::Real> {
        let start = const { Self::RADICES.twiddles_start(PART) };
        let count = const { Self::RADICES.twiddles()[PART].count };
        let column = self.twiddles.offset(index.into());
        move |exponent| column.look_up::<1>(start + exponent * count)[0]
    }

    /// The first of the thread's butterflies in a pass that has `each` for every thread. The others
    /// follow 32 apart, so that a warp keeps to its own values of `a`.
    #[inline(always)]
    fn first_butterfly(&self, each: usize) -> u32 {
        let index = self.inner.index;
        index / 32 * 32 * each as u32 + index % 32
    }

    #[inline(always)]
    fn pass_over_b<const INVERSE: bool>(&self) {
        let first = self.first_butterfly(A / B);
        let (first_a, c) = (first / C as u32, first % C as u32);
        // The inverse's twiddles depend on `c` alone, which all of a thread's butterflies share.
        let mut shared_powers = const { [Complex::ZERO; 5] };
        unroll!(e in 0..5 => if INVERSE && 1 << e < B {
            shared_powers[e] = self.powers::<2>(c)(e as u32);
        });
        unroll!(turn in 0..8 => if turn < A / B {
            let a = first_a + (turn * 32 / C) as u32;
            let column = self.inner.points.offset((a * Self::OWN_STRIDE + c).into());
            let mut values = const { [Complex::ZERO; B] };
            unroll!(b in 0..B => values[b] = column.load(b as u32 * Self::PITCH));
            let values = if INVERSE {
                radix::twisted::<_, B, true>(values, |e| shared_powers[e as usize])
            } else {
                radix::twisted::<_, B, false>(values, self.powers::<0>(a))
            };
            unroll!(b in 0..B => column.store(b as u32 * Self::PITCH, values[b]));
        });
    }
}

/// `N` points, of which `load` gives `P` from an index on.
#[inline(always)]
pub(crate) fn run<T: Plain, const N: usize, const P: usize>(
    load: impl Fn(u32) -> [T; P],
) -> [T; N] {
    let mut values = [T::ZERO; N];
    unroll!(first in 0..N => if first.is_multiple_of(P) {
        let vector = load(first as u32);
        unroll!(lane in 0..P => values[first + lane] = vector[lane]);
    });
    values
}

/// Stores `N` points from `place` on, `P` at a time.
#[inline(always)]
pub(crate) fn store_run<T: Plain, const N: usize, const P: usize>(
    place: impl View<T>,
    values: [T; N],
) {
    unroll!(first in 0..N => if first.is_multiple_of(P) {
        let mut vector = const { [T::ZERO; P] };
        unroll!(lane in 0..P => vector[lane] = values[first + lane]);
        place.store_array(first as u32, vector);
    });
}
