//! What a thread can tell of a transform from the samples and the outputs in its registers.
//!
//! A window that is three times as long as the distance between a thread's samples holds one of its pairs
//! of neighbours, and one that is seven times as long holds one of every third pair. So one thread whose pairs
//! are all loud and unequal is a *witness* for every window.

use core::ops::Range;

use super::segment::Packed;
use crate::{Complex, Number, Plain, Real, math, unroll};

/// The high word of a real, as an `f32`. Those keep the order of the reals, and compare in one instruction.
#[inline(always)]
fn key<R: Real>(real: R) -> f32 {
    f32::from_bits((real.part(0) >> (8 * size_of::<R>() - 32)) as u32)
}

/// A key as a word. Words keep that order too, and 0 lies below all of them.
#[inline(always)]
pub fn word(key: f32) -> u32 {
    key.to_bits() ^ ((key.to_bits() as i32 >> 31) as u32 | 1 << 31)
}

/// The real that a [`word`] stands for.
#[inline(always)]
pub fn real<R: Real>(word: u32) -> R {
    let bits = word ^ ((!word as i32 >> 31) as u32 | 1 << 31);
    R::from_parts(|_| u64::from(bits) << (8 * size_of::<R>() - 32))
}

/// Minus the least and the greatest of some keys. It passes over NaN.
struct Extremes([f32; 2]);

impl Extremes {
    const NONE: Self = Self([f32::INFINITY, f32::NEG_INFINITY]);

    #[inline(always)]
    fn see(&mut self, key: f32, counts: bool) {
        let key = if counts { key } else { f32::NAN };
        self.0 = [math::min(self.0[0], key), math::max(self.0[1], key)];
    }

    #[inline(always)]
    fn words(&self) -> [u32; 2] {
        [word(-self.0[0]), word(self.0[1])]
    }
}

/// A thread's points, as the keys of samples `T`.
#[derive(Clone, Copy)]
pub struct Samples<'a, T: Number, const N: usize>(pub &'a [Complex<T::Real>; N]);

impl<T: Packed, const N: usize> Samples<'_, T, N> {
    const PAIRS: usize = T::PER_POINT as usize * N / 2;
    /// A bit for each pair.
    pub const ALL_PAIRS: u32 = u32::MAX >> (32 - Self::PAIRS);

    /// The bits of the pairs that lie within these of the thread's samples.
    #[inline(always)]
    pub fn pairs_in(samples: Range<u32>) -> u32 {
        let below = |pair: u32| !u32::MAX.checked_shl(pair).unwrap_or(0);
        below(samples.end / 2) & !below(samples.start.div_ceil(2))
    }

    /// Sample `n`, with an imaginary part of zero if it is real.
    #[inline(always)]
    fn at(self, n: usize) -> Complex<f32> {
        let Complex { re, im } = T::unpack((n / N) as u32, self.0[n % N]).point();
        Complex::new(key(re), key(im))
    }

    /// The word of the largest magnitude.
    #[inline(always)]
    pub fn level(self) -> u32 {
        let mut most = [0.0; 2];
        unroll!(j in 0..N => unroll!(half in 0..2 => {
            most[half] = math::larger_magnitude(most[half], key([self.0[j].re, self.0[j].im][half]));
        }));
        word(math::max(most[0], most[1]))
    }

    /// The word of how loud the quietest of these `pairs` is, or 0 if the samples of one are equal. With `sparsely`
    /// it looks at every third.
    #[inline(always)]
    pub fn quietest(self, pairs: u32, sparsely: bool) -> u32 {
        let (mut least, mut is_flat, larger) = (f32::INFINITY, false, math::larger_magnitude);
        unroll!(turn in 0..2 => if turn == 0 || !sparsely {
            unroll!(pair in 0..32 => if pair < Self::PAIRS && pair.is_multiple_of(3) == (turn == 0) {
                let (a, mut b) = (self.at(2 * pair), self.at(2 * pair + 1));
                // A pair that does not count is taken as loud and unequal.
                b.re = if pairs & 1 << pair != 0 { b.re } else { f32::INFINITY };
                let loudness = larger(a.re, b.re);
                least = math::min(least, if T::PER_POINT == 2 { loudness } else { larger(loudness, larger(a.im, b.im)) });
                is_flat |= (a.re == b.re) & (a.im == b.im);
            });
        });
        if is_flat { 0 } else { word(least) }
    }

    /// A bit for each pair of real samples that has both signs, and the range of some samples of these `pairs`.
    #[inline(always)]
    pub fn signs_and_range(self, pairs: u32) -> (u32, [u32; 2]) {
        let (mut mixed, mut range) = (0, Extremes::NONE);
        unroll!(last in 0..32 => if last < Self::PAIRS {
            let pair = Self::PAIRS - 1 - last;
            let (a, b) = (self.at(2 * pair).re, self.at(2 * pair + 1).re);
            // Adding zero leaves a product with zero no sign.
            mixed = mixed << 1 | a.fma(b, f32::ZERO).to_bits() >> 31;
            range.see(a, pairs & 1 << pair != 0);
        });
        (mixed, range.words())
    }

    /// The range of the real outputs whose bits are set in `masks`.
    #[inline(always)]
    pub fn range(self, masks: [u32; 2]) -> [u32; 2] {
        let mut ranges = [Extremes::NONE; 2];
        unroll!(j in 0..N => unroll!(half in 0..2 => {
            ranges[half].see(self.at(half * N + j).re, masks[half] & 1 << j != 0);
        }));
        let [first, second] = [ranges[0].words(), ranges[1].words()];
        [first[0].max(second[0]), first[1].max(second[1])]
    }
}
