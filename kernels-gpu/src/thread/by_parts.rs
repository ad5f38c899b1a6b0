//! Summation by parts: a filter as weights on the differences of neighbouring samples.
//!
//! ```text
//! y = gain * x[K / 2] + sum over j < K - 1 of g[j] * (x[j + 1] - x[j])
//! ```
//!
//! Each `g[j]` is the sum of the taps beyond that difference, seen from the middle, and `gain` is that of all.
//! Differences are exact under a large offset, and zero on a plateau. So a derivative keeps its digits, and a
//! mean of equal samples is that sample. The table of `K` numbers holds `g`, and then `gain`.

use core::cell::Cell;

use super::window::{RowSamples, Tap, accumulate};
use crate::{Number, unroll};

/// A sample, or several, of which differences can be taken.
pub trait Difference: Copy {
    /// `self - earlier`.
    #[must_use]
    fn since(self, earlier: Self) -> Self;
}

impl<T: Number> Difference for T {
    #[inline(always)]
    fn since(self, earlier: Self) -> Self {
        self - earlier
    }
}

impl<T: Difference, const N: usize> Difference for RowSamples<T, N> {
    #[inline(always)]
    fn since(mut self, earlier: Self) -> Self {
        unroll!(column in 0..N => self.0[column] = self.0[column].since(earlier.0[column]));
        self
    }
}

/// [`accumulate`] into sums of zero, but `BY_PARTS` if it says so. It reads no further than that does.
#[inline(always)]
pub fn weigh<
    T: Difference,
    H: Tap<T>,
    const P: usize,
    const V: usize,
    const LONG: bool,
    const BY_PARTS: bool,
>(
    sums: &mut [[T; P]; V],
    count: u32,
    samples: impl Fn(u32) -> [T; P],
    taps: impl Fn(u32) -> [H; P],
) {
    if !BY_PARTS {
        return accumulate::<T, H, P, V, LONG>(sums, count, samples, taps);
    }
    let width = P as u32;
    let (last, latest) =
        (count.next_multiple_of(width) + (V as u32 - 1) * width, Cell::new(samples(0)));
    accumulate::<T, H, P, V, LONG>(
        sums,
        count - 1,
        #[inline(always)]
        |first| {
            let next = samples(if P == 1 { first + 1 } else { (first + width).min(last) });
            // Rows come once each, in order, and are kept. Vectors leave no register for that.
            let mut own = if P == 1 { latest.replace(next) } else { samples(first) };
            unroll!(k in 0..P => own[k] = if k + 1 < P { own[k + 1] } else { next[0] }.since(own[k]));
            own
        },
        &taps,
    );

    let (middle, last_taps) = (count / 2, taps((count - 1) / width * width));
    let mut gain = last_taps[0];
    unroll!(k in 0..P => if (count - 1) % width == k as u32 {
        gain = last_taps[k];
    });
    unroll!(shift in 0..P => if middle % width == shift as u32 {
        let mut own = samples(middle - shift as u32);
        unroll!(vector in 0..V => {
            let next = samples(middle - shift as u32 + (vector as u32 + 1) * width);
            unroll!(k in 0..P => {
                let sample = if k + shift < P { own[k + shift] } else { next[k + shift - P] };
                sums[vector][k] = gain.multiply_add(sample, sums[vector][k]);
            });
            own = next;
        });
    });
}
