//! A difference equation on one line, in SciPy's transposed direct form.

use super::value::Value;
use crate::error::Result;
use crate::exec::simd::vectorised;
use crate::ops::iir::equation::Equation;
use crate::{interrupt, size};

/// So many products take about a millisecond.
const PRODUCTS_BETWEEN_CHECKS: usize = 1 << 21;

/// Filters every `width`-th of `frames` in place.
///
/// Each sample and each output adds its terms to the sums of later outputs, so the `state` is the sums that are begun.
/// `memory` has room for that and twice the samples.
pub(super) fn run<V: Value>(
    equation: &Equation,
    state: &mut [V],
    (frames, width): (&mut [V], usize),
    memory: &mut [V],
) -> Result<()> {
    let len = frames.len().div_ceil(width);
    let (samples, sums) = memory[..2 * len + state.len()].split_at_mut(len);
    samples
        .iter_mut()
        .zip(frames.iter().step_by(width))
        .for_each(|(place, sample)| *place = *sample);
    sums[..state.len()].copy_from_slice(state);
    sums[state.len()..].fill(V::default());

    for terms in equation.forward.rchunks(PRODUCTS_BETWEEN_CHECKS.div_ceil(len)) {
        interrupt::check()?;
        vectorised(
            #[inline(always)]
            || {
                for &(lag, factor) in terms.iter().rev() {
                    let factor = V::of(factor);
                    sums[lag..]
                        .iter_mut()
                        .zip(&*samples)
                        .for_each(|(sum, sample)| *sum = sample.fma(factor, *sum));
                }
            },
        );
    }
    // The next output waits for this one, so their term stays in a register.
    let (nearest, others) = match &equation.feedback[..] {
        [(1, factor), others @ ..] => (V::of(*factor), others),
        all => (V::default(), all),
    };
    for outputs in size::parts(len, PRODUCTS_BETWEEN_CHECKS.div_ceil(equation.feedback.len() + 1)) {
        interrupt::check()?;
        vectorised(
            #[inline(always)]
            || {
                let mut output = sums[outputs.start];
                for now in outputs.clone() {
                    let later = &mut sums[now..];
                    later[0] = output;
                    for &(lag, factor) in others {
                        later[lag] = output.fma(V::of(factor), later[lag]);
                    }
                    output = output.fma(nearest, later[1]);
                }
                sums[outputs.end] = output;
            },
        );
    }

    // SciPy multiplies by the coefficients that are zero too, so there a NaN reaches every later output.
    if let Some(first) = sums[..len].iter().position(|output| !output.is_finite()) {
        sums[first + 1..].fill(V::NAN);
    }
    frames.iter_mut().step_by(width).zip(&sums[..len]).for_each(|(place, output)| *place = *output);
    state.iter_mut().zip(&sums[len..]).for_each(|(place, sum)| *place = sum.flushed());
    Ok(())
}
