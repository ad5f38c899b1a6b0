//! Few outputs of a very long filter, such as a cross-correlation at small lags.
//!
//! One transform would be as long as the filter, and far larger than the cache. So the taps are cut
//! into blocks, each meets its own stretch of the signal, and the products of their spectra are added
//! before one inverse transform. Two real blocks share a transform: the real part of
//! `(x + i y) (g - i h)` is `x g + y h`.

use bytemuck::cast_slice_mut;
use num_complex::Complex;

use super::direct::PhaseTaps;
use super::fft::Spectra;
use super::frames::HostProblem;
use super::repair::{Transformed, Windows, is_in_range, summarise};
use super::scratch::Scratch;
use super::tiles::{Output, Tile};
use crate::array::Filter;
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::exec::simd::{Real, level_of};
use crate::ops::fir::problem::ALONG;
use crate::size;

/// Filters the one line of `tile`, whose outputs span no more than the filter or a transform.
pub(super) fn filter<R: Real>(
    call: &HostProblem<R>,
    (taps, plans, windows): (PhaseTaps<R>, &Spectra<R>, &Windows),
    tile: Tile,
    scratch: &mut Scratch<R>,
    output: &Output<R>,
) -> Result<()> {
    let filter @ Filter { len, down, parts, tap_parts, .. } = call.problem.filter;
    let outputs = tile.count[ALONG];
    let first = filter.window(call.problem.start + (tile.first[ALONG] * down) as i64, 1).start;
    let (lags, taps) =
        ((outputs - 1) * down + 1, &taps.of(tile.filters(call.problem).sum())[..len * tap_parts]);
    let mut gathered;
    let samples = match call.borrow(tile, first, len + lags - 1) {
        Some(samples) => samples,
        None => {
            gathered = size::zeros((len + lags - 1) * parts)?;
            call.gather(tile, first, 1, &mut gathered);
            &gathered
        }
    };

    let (level, results) = (level_of(samples), scratch.line_results.take(lags * parts)?);
    let mut transform = |samples: &[R], results: &mut [R]| {
        correlate(
            (&filter, taps, plans),
            samples,
            results,
            (&mut scratch.transform, &mut scratch.sums),
        )
    };
    if is_in_range(level) {
        transform(samples, results)?;
    }
    let summary = summarise(&filter, windows.shape(), taps);
    let line = Transformed { samples, level, results, summary, taps: &|| Ok(taps.to_vec()) };
    windows.settle(line, &mut transform)?;
    (1..outputs).for_each(|kept| {
        results.copy_within(kept * down * parts..(kept * down + 1) * parts, kept * parts)
    });
    call.scatter(tile, &results[..outputs * parts], 1, output);
    Ok(())
}

/// Gives the outputs whose windows lie wholly within `line`.
fn correlate<R: Real>(
    (&Filter { len, parts, tap_parts, .. }, taps, plans): (&Filter, &[R], &Spectra<R>),
    line: &[R],
    results: &mut [R],
    (points, sums): (&mut Buffer<R>, &mut Buffer<f64>),
) -> Result<()> {
    let (Spectra { forward, inverse, .. }, size, lags) =
        (plans, plans.size(), results.len() / parts);
    let (block, together) = (size + 1 - lags, 2 / parts);

    let spare = forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len());
    let points: &mut [Complex<R>] = cast_slice_mut(points.take(2 * (2 * size + spare))?);
    let (signal, rest) = points.split_at_mut(size);
    let (weights, spare) = rest.split_at_mut(size);
    // In f64, since there may be thousands of terms.
    let sums: &mut [Complex<f64>] = cast_slice_mut(sums.take(2 * size)?);
    sums.fill(Complex::ZERO);

    for start in (0..len).step_by(together * block) {
        signal.fill(Complex::default());
        weights.fill(Complex::default());
        for (half, start) in (start..len).step_by(block).take(together).enumerate() {
            let count = block.min(len - start);
            let line = &line[start * parts..][..(count + lags - 1) * parts];
            pack(line, parts, half, R::one(), signal.iter_mut());
            let taps = &taps[start * tap_parts..][..count * tap_parts];
            pack(taps, tap_parts, half, -R::one(), weights[..block].iter_mut().rev());
        }
        forward.process_with_scratch(signal, spare);
        forward.process_with_scratch(weights, spare);
        let wide = |point: &Complex<R>| Complex::<f64>::new(point.re.into(), point.im.into());
        for ((sum, bin), weight) in sums.iter_mut().zip(&*signal).zip(&*weights) {
            *sum += wide(bin) * wide(weight);
        }
    }
    for (bin, sum) in signal.iter_mut().zip(sums) {
        *bin =
            Complex::new(R::round_from(sum.re / size as f64), R::round_from(sum.im / size as f64));
    }
    inverse.process_with_scratch(signal, spare);

    for (result, &Complex { re, im }) in results.chunks_exact_mut(parts).zip(&signal[block - 1..]) {
        result.copy_from_slice(&[re, im][..parts]);
    }
    Ok(())
}

/// Puts numbers of `parts` reals into `points`. Those of half 1 go into the imaginary parts, times `sign`.
fn pack<'a, R: Real>(
    reals: &[R],
    parts: usize,
    half: usize,
    sign: R,
    points: impl Iterator<Item = &'a mut Complex<R>>,
) {
    match (parts, half) {
        (2, _) => points
            .zip(reals.as_chunks().0)
            .for_each(|(point, &[re, im])| *point = Complex::new(re, im)),
        (_, 0) => points.zip(reals).for_each(|(point, &real)| point.re = real),
        _ => points.zip(reals).for_each(|(point, &real)| point.im = sign * real),
    }
}
