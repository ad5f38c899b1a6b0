//! A run of neighbouring outputs, summed from a window of samples that slides through registers.
//!
//! A thread owns `V` vectors of `P` outputs. A step loads one vector of samples and one of taps,
//! and does `V * P * P` multiply-adds with them. The new samples replace the oldest in a ring of
//! `V + 1` vectors, so after `V + 1` steps every value is back in its register and nothing is moved.
//!
//! Each output is one chain of FMAs, oldest sample first, and no tap is ever padded with zero. So
//! its bits do not depend on where it falls in a tile, and a NaN reaches only the windows it is in.

use crate::{Complex, Number, Plain, Real, unroll};

/// A filter coefficient for samples of type `T`.
pub trait Tap<T>: Plain {
    /// `self * sample + sum`.
    fn multiply_add(self, sample: T, sum: T) -> T;
}

impl<R: Real> Tap<R> for R {
    #[inline(always)]
    fn multiply_add(self, sample: R, sum: R) -> R {
        sample.fma(self, sum)
    }
}

impl<R: Real> Tap<Complex<R>> for R {
    #[inline(always)]
    fn multiply_add(self, sample: Complex<R>, sum: Complex<R>) -> Complex<R> {
        sample.scale_add(self, sum)
    }
}

impl<R: Real> Tap<Complex<R>> for Complex<R> {
    #[inline(always)]
    fn multiply_add(self, sample: Self, sum: Self) -> Self {
        sample.fma(self, sum)
    }
}

/// The samples of several columns in one row, which all meet the same tap.
#[derive(Clone, Copy)]
pub struct RowSamples<T, const N: usize>(pub [T; N]);

impl<T: Copy, H: Tap<T>, const N: usize> Tap<RowSamples<T, N>> for H {
    #[inline(always)]
    fn multiply_add(self, sample: RowSamples<T, N>, mut sum: RowSamples<T, N>) -> RowSamples<T, N> {
        unroll!(column in 0..N => sum.0[column] = self.multiply_add(sample.0[column], sum.0[column]));
        sum
    }
}

/// `V + 1` vectors. Stable Rust cannot write that length.
struct Ring<T, const P: usize, const V: usize>([[T; P]; V], [T; P]);

impl<T: Copy, const P: usize, const V: usize> Ring<T, P, V> {
    #[inline(always)]
    fn slot(&mut self, vector: usize) -> &mut [T; P] {
        let slot = vector % (V + 1);
        if slot < V { &mut self.0[slot] } else { &mut self.1 }
    }

    /// Applies the first `live` of the taps in `taps`, which are step number `step` of a turn.
    #[inline(always)]
    fn step<H: Tap<T>>(
        &mut self,
        sums: &mut [[T; P]; V],
        step: usize,
        newest: [T; P],
        taps: [H; P],
        live: u32,
    ) {
        *self.slot(step + V) = newest;
        unroll!(tap in 0..P => if (tap as u32) < live {
            self.apply(sums, step, tap, taps[tap]);
        });
    }

    /// Applies `weight`, which is tap number `tap` of that step.
    #[inline(always)]
    fn apply<H: Tap<T>>(&mut self, sums: &mut [[T; P]; V], step: usize, tap: usize, weight: H) {
        unroll!(vector in 0..V => unroll!(lane in 0..P => {
            let sample = self.slot(step + vector + (lane + tap) / P)[(lane + tap) % P];
            sums[vector][lane] = weight.multiply_add(sample, sums[vector][lane]);
        }));
    }
}

/// Adds `tap[j] * sample[i + j]` to output `i`, for `j` in `0..count`.
///
/// `samples` and `taps` load `P` values from a given index on. Both are read up to the next whole
/// vector: `count` rounded up for the taps, and `V * P` more than that for the samples.
///
/// With `LONG`, whole turns of the ring run without a test for each tap, in twice the code.
#[inline(always)]
pub fn accumulate<T: Copy, H: Tap<T>, const P: usize, const V: usize, const LONG: bool>(
    sums: &mut [[T; P]; V],
    count: u32,
    samples: impl Fn(u32) -> [T; P],
    taps: impl Fn(u32) -> [H; P],
) {
    let mut ring = Ring(*sums, sums[0]);
    unroll!(vector in 0..V => ring.0[vector] = samples((vector * P) as u32));

    let (outputs, turn) = ((V * P) as u32, ((V + 1) * P) as u32);
    let mut done = 0;
    macro_rules! step {
        ($step:expr, $live:expr) => {{
            let first = done + ($step * P) as u32;
            ring.step(sums, $step, samples(first + outputs), taps(first), $live);
        }};
    }
    if LONG {
        while count - done >= turn {
            unroll!(step in 0..V => step!(step, u32::MAX));
            step!(V, u32::MAX);
            done += turn;
        }
    }
    loop {
        let left = count - done;
        unroll!(step in 0..V => if left > (step * P) as u32 {
            step!(step, left - (step * P) as u32);
        });
        if left > outputs {
            step!(V, left - outputs);
        }
        if LONG || left <= turn {
            break;
        }
        done += turn;
    }
}

/// [`accumulate`] without the taps that are zero, through which not even a NaN then reaches a sum.
///
/// Each step loads its whole window anew. That is a little slower than a ring, in a tenth of the code.
#[inline(always)]
pub fn accumulate_nonzero<T: Plain, H: Tap<T> + PartialEq, const P: usize, const V: usize>(
    sums: &mut [[T; P]; V],
    count: u32,
    samples: impl Fn(u32) -> [T; P],
    taps: impl Fn(u32) -> [H; P],
) {
    let mut done = 0;
    while done < count {
        let (weights, mut window) = (taps(done), Ring(*sums, samples(done + (V * P) as u32)));
        unroll!(vector in 0..V => window.0[vector] = samples(done + (vector * P) as u32));
        unroll!(tap in 0..P => if done + (tap as u32) < count && weights[tap] != H::ZERO {
            window.apply(sums, 0, tap, weights[tap]);
        });
        done += P as u32;
    }
}
