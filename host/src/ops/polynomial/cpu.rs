//! Horner's rule, one FMA a coefficient, on several vectors at once.

use std::convert::Infallible;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Scalar, Simd, WithSimd};

use crate::exec::simd::{Real, lanes, store, vectors};
use crate::exec::threads;

/// Enough chains in flight to hide an FMA's latency.
const CHAINS: usize = 8;
/// The FMAs in one thread's task.
const TASK_TERMS: usize = 1 << 20;

/// At each of the reals of `real_bytes` in `input`, highest power first.
pub(super) fn evaluate_polynomial(
    real_bytes: usize,
    coefficients: &[u8],
    input: &[u8],
    output: &mut [u8],
) {
    let evaluate = if real_bytes == 4 { evaluate::<f32> } else { evaluate::<f64> };
    evaluate(coefficients, input, output);
}

fn evaluate<R: Real>(coefficients: &[u8], input: &[u8], output: &mut [u8]) {
    let (coefficients, input): (&[R], &[R]) = (cast_slice(coefficients), cast_slice(input));
    let chunk = (TASK_TERMS / coefficients.len().max(16)).max(1).next_multiple_of(256);
    let task = |(index, output): (usize, &mut [R])| {
        let input = &input[index * chunk..][..output.len()];
        Arch::new().dispatch(Horner { coefficients, input, output });
        Ok::<_, Infallible>(())
    };
    let Ok(()) = threads::for_chunks(cast_slice_mut(output), chunk, input.len() > chunk, task);
}

struct Horner<'a, R> {
    coefficients: &'a [R],
    input: &'a [R],
    output: &'a mut [R],
}

impl<R: Real> Horner<'_, R> {
    /// Does whole tiles of `N` vectors from `at` on, and tells where they end.
    #[inline(always)]
    fn tiles<S: Simd, const N: usize>(&mut self, simd: S, mut at: usize) -> usize {
        let zero = R::zero();
        let (highest, lower) = self.coefficients.split_first().unwrap_or((&zero, &[]));
        while at + N * lanes::<R, S>() <= self.input.len() {
            let points = vectors::<R, S>(self.input, at, N);
            let mut sums = [highest.splat(simd); N];
            for coefficient in lower {
                let coefficient = coefficient.splat(simd);
                for index in 0..N {
                    sums[index] = R::fma(simd, sums[index], points[index], coefficient);
                }
            }
            store::<R, S, N>(self.output, at, sums);
            at += N * lanes::<R, S>();
        }
        at
    }
}

impl<R: Real> WithSimd for Horner<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let done = self.tiles::<S, CHAINS>(simd, 0);
        self.tiles::<Scalar, 1>(Scalar, done);
    }
}
