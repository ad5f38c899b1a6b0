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
use super::scratch::Scratch;
use super::terms;
use super::tiles::{Output, Tile};
use crate::array::Filter;
use crate::error::Result;
use crate::exec::simd::{Real, all_tame};
use crate::ops::fir::problem::ALONG;
use crate::size;

/// Filters the one line of `tile`, whose outputs span no more than the filter or a transform.
pub(super) fn filter<R: Real>(
    call: &HostProblem<R>,
    taps: PhaseTaps<R>,
    Spectra { forward, inverse, .. }: &Spectra<R>,
    tile: Tile,
    scratch: &mut Scratch<R>,
    output: &Output<R>,
) -> Result<()> {
    let filter @ Filter { len, down, parts, tap_parts, .. } = call.problem.filter;
    let (outputs, size) = (tile.count[ALONG], forward.len());
    let first = filter.window(call.problem.start + (tile.first[ALONG] * down) as i64, 1).start;
    let (lags, taps) = ((outputs - 1) * down + 1, taps.of(tile.filters(call.problem).sum()));
    let (block, together) = (size + 1 - lags, 2 / parts);

    let spare = forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len());
    let points: &mut [Complex<R>] = cast_slice_mut(scratch.transform.take(2 * (2 * size + spare))?);
    let (signal, rest) = points.split_at_mut(size);
    let (weights, spare) = rest.split_at_mut(size);
    let line = scratch.line.take(size * parts)?;
    // In f64, since there may be thousands of terms.
    let sums: &mut [Complex<f64>] = cast_slice_mut(scratch.sums.take(2 * size)?);
    sums.fill(Complex::ZERO);

    // A window is longer than the lags, so a sample out of range affects the first of them or the last.
    let (mut unaffected, mut has_huge) = (0..lags, false);
    for start in (0..len).step_by(together * block) {
        signal.fill(Complex::default());
        weights.fill(Complex::default());
        for (half, start) in (start..len).step_by(block).take(together).enumerate() {
            let count = block.min(len - start);
            let line = &mut line[..(count + lags - 1) * parts];
            call.gather(tile, first + start as i64, 1, line);
            if !all_tame(line) {
                for (index, part) in line.iter_mut().enumerate().filter(|(_, part)| !part.is_tame())
                {
                    has_huge |= part.is_finite();
                    *part = R::zero();
                    match start + index / parts {
                        at if at < len => unaffected.start = unaffected.start.max(at + 1),
                        at => unaffected.end = unaffected.end.min(at + 1 - len),
                    }
                }
            }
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

    let results = scratch.results.take(outputs * parts)?;
    for (result, lag) in results.chunks_exact_mut(parts).zip((0..).step_by(down)) {
        let Complex { re, im } = signal[block - 1 + lag];
        result.copy_from_slice(
            &if unaffected.contains(&lag) { [re, im] } else { [R::NAN; 2] }[..parts],
        );
    }
    if has_huge {
        let mut line = size::zeros((len + lags - 1) * parts)?;
        call.gather(tile, first, 1, &mut line);
        terms::along(&filter, &taps[..len * tap_parts], &line, |terms| {
            let summed = &mut cast_slice_mut(signal)[..lags * parts];
            terms.write(0, summed);
            let outputs = results.chunks_exact_mut(parts).zip((0..).step_by(down));
            for (result, lag) in outputs.filter(|(_, lag)| !unaffected.contains(lag)) {
                result.copy_from_slice(&summed[lag * parts..][..parts]);
            }
        })?;
    }
    call.scatter(tile, results, 1, output);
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
