//! DFTs of a power of two, whose first and last passes leave their points in registers.
//!
//! The radices are 16, then 1 to 16, then 8, and every thread takes 16 points in each pass. In shared memory a
//! transform is a matrix with a row for each thread of the first pass, so all strides are constants.
//! A thread of the last pass takes two butterflies whose bins mirror each other, as parting a real frame needs.

use super::dft::{Dft, Share, THREADS};
use super::fft::{run, store_run};
use crate::thread::radix;
use crate::{Complex, Plain, Real, Thread, View, unroll, unroll_array};

/// The points that a thread holds.
pub const HELD: usize = 16;
/// The radix of the last pass.
const LAST: usize = 8;
/// The fewest and the most points of a transform.
pub const SIZES: [usize; 2] = [HELD * LAST, HELD * HELD * LAST];

/// [`Dft::factors`] has a row for each of the powers 1, 2, 4 and 8 of a twiddle factor. So many columns hold those of
/// the whole transform, and `HELD` more those of the first two passes together.
pub const OUTER_COLUMNS: u32 = THREADS;
/// The length of such a row.
pub const COLUMNS: u32 = OUTER_COLUMNS + HELD as u32;

/// The distance between the rows of a transform. One vector more than a row keeps their starts on different banks.
pub const fn row_pitch(point_bytes: usize) -> u32 {
    (HELD + 16 / point_bytes) as u32
}

/// The two butterflies of a thread's last pass.
#[derive(Clone, Copy)]
pub struct Butterflies {
    /// The first bin of each.
    pub firsts: [u32; 2],
    /// The distance between a butterfly's bins.
    pub step: u32,
    /// Whether each is its own mirror image, as those through bin 0 and the middle are.
    pub is_on_axis: bool,
}

impl Butterflies {
    /// The number of result `k` of one.
    #[inline(always)]
    pub fn bin(self, side: usize, k: usize) -> u32 {
        self.firsts[side] + k as u32 * self.step
    }
}

/// Their results.
#[derive(Clone, Copy)]
pub struct Mirrored<R> {
    /// Where they lie.
    pub butterflies: Butterflies,
    /// Those of each.
    pub points: [[Complex<R>; LAST]; 2],
}

impl<R: Real> Mirrored<R> {
    /// The result that mirrors number `k` of a butterfly.
    #[inline(always)]
    pub fn image(&self, side: usize, k: usize) -> Complex<R> {
        let own = self.points[side][(LAST - side - k) % LAST];
        if self.butterflies.is_on_axis { own } else { self.points[1 - side][LAST - 1 - k] }
    }
}

/// A thread's part in one of a block's transforms.
#[derive(Clone, Copy)]
pub struct RegisterDft<'a, M, R> {
    thread: M,
    dft: &'a Dft<R>,
    /// Which transform, and which of its threads.
    pub share: Share,
}

impl<'a, M: Thread, R: Real> RegisterDft<'a, M, R> {
    const PITCH: u32 = row_pitch(size_of::<Complex<R>>());

    /// Only the first pass, and the last of an inverse, may go [`across`](Share::of).
    #[inline(always)]
    pub fn new(thread: M, dft: &'a Dft<R>, across: bool) -> Self {
        Self { thread, dft, share: Share::of(thread, dft.slots, across) }
    }

    /// The thread's own row.
    #[inline(always)]
    pub fn row(&self) -> M::Shared<Complex<R>> {
        self.at(self.share.lane, 0)
    }

    #[inline(always)]
    fn at(&self, row: u32, column: u32) -> M::Shared<Complex<R>> {
        let place = self.share.slot * self.dft.pitch + row * Self::PITCH + column;
        self.thread.shared(place * size_of::<Complex<R>>() as u32)
    }

    #[inline(always)]
    fn twisted<const N: usize, const INVERSE: bool>(
        &self,
        values: [Complex<R>; N],
        column: u32,
    ) -> [Complex<R>; N] {
        let powers = self.thread.global(self.dft.factors).offset(column.into());
        radix::twisted::<_, N, INVERSE>(
            values,
            #[inline(always)]
            |e| powers.look_up::<1>(e * COLUMNS)[0],
        )
    }

    /// The first pass, on the points `lane`, `lane + lanes` and so on. `P` of them fill 16 bytes.
    #[inline(always)]
    pub fn first_pass<const P: usize>(&self, values: [Complex<R>; HELD]) {
        store_run::<_, HELD, P>(self.row(), radix::dft(values));
    }

    /// The middle pass, between two calls of `wait`. The shortest transform has none, and waits once.
    #[inline(always)]
    pub fn middle_pass<const INVERSE: bool>(&self, wait: impl Fn()) {
        wait();
        match self.share.lanes / LAST as u32 {
            1 => return,
            2 => self.butterflies::<2, INVERSE>(),
            4 => self.butterflies::<4, INVERSE>(),
            8 => self.butterflies::<8, INVERSE>(),
            _ => self.butterflies::<16, INVERSE>(),
        }
        wait();
    }

    /// Transforms every eighth row of a column, in place.
    #[inline(always)]
    fn butterflies<const N: usize, const INVERSE: bool>(&self) {
        let (row, column) = (self.share.lane / HELD as u32, self.share.lane % HELD as u32);
        let (points, stride) = (self.at(row, column), LAST as u32 * Self::PITCH);
        let mut values = const { [Complex::ZERO; HELD] };
        let place = |i: usize, k: usize| (i * N / 2) as u32 * Self::PITCH + k as u32 * stride;
        unroll!(k in 0..HELD => values[k] = points.load(place(k / N, k % N)));
        unroll!(i in 0..HELD / 2 => if i < HELD / N {
            let twiddle = if INVERSE { 2 * row + (i * N) as u32 } else { column };
            let own = unroll_array!(k in 0..N => values[i * N + k]);
            let own = self.twisted::<N, INVERSE>(own, OUTER_COLUMNS + twiddle);
            unroll!(k in 0..N => points.store(place(i, k), own[k]));
        });
    }

    #[inline(always)]
    fn butterfly_at(&self, first: u32) -> M::Shared<Complex<R>> {
        self.at(first / HELD as u32 * LAST as u32, first % HELD as u32)
    }

    /// The last pass. Bin `k` mirrors bin `-k` if the frame `is_paired`, and else bin `-1 - k`.
    #[inline(always)]
    pub fn last_pass(&self, is_paired: bool) -> Mirrored<R> {
        let Share { lane, lanes, .. } = self.share;
        let is_on_axis = is_paired && lane == 0;
        let firsts =
            [lane, if is_on_axis { lanes } else { 2 * lanes - lane - u32::from(!is_paired) }];
        let points = unroll_array!(side in 0..2 => {
            let from = self.butterfly_at(firsts[side]);
            let values = unroll_array!(k in 0..LAST => from.load(k as u32 * Self::PITCH));
            self.twisted::<LAST, false>(values, firsts[side])
        });
        Mirrored { butterflies: Butterflies { firsts, step: 2 * lanes, is_on_axis }, points }
    }

    /// Undoes [`Self::last_pass`], but for a scale and for twiddle factors that the later passes take.
    #[inline(always)]
    pub fn first_inverse_pass(&self, bins: &Mirrored<R>) {
        unroll!(side in 0..2 => {
            let (values, to) = (radix::dft(bins.points[side]), self.butterfly_at(bins.butterflies.firsts[side]));
            unroll!(k in 0..LAST => to.store(k as u32 * Self::PITCH, values[(LAST - k) % LAST]));
        });
    }

    /// Gives the points that [`Self::first_pass`] took.
    #[inline(always)]
    pub fn last_inverse_pass<const P: usize>(&self) -> [Complex<R>; HELD] {
        let values = run::<_, HELD, P>(|k| self.row().load_array(k));
        self.twisted::<HELD, true>(values, self.share.lane)
    }
}
