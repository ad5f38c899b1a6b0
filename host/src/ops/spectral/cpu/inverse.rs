//! Overlap-add on the CPU. A piece transforms every frame that covers it, so pieces share nothing.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::grid::spectral::inverse::LEAST_DIVISOR;
use num_complex::Complex;

use super::engine::{Engine, FrameScratch, frame_nanoseconds, scale_interior};
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::simd::{Real, vectorised};
use crate::ops::spectral::frames::OverlappedLines;
use crate::ops::spectral::settings::Framing;

/// The outputs of a piece, unless its frames are long.
const PIECE_OUTPUTS: usize = 1 << 15;
/// A piece spans this many frames, since those at its ends are transformed twice.
const FRAME_LENGTHS: usize = 8;

pub(super) fn run<R: Real>(
    engine: &Engine<R>,
    framing: &Framing,
    lines: &OverlappedLines,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (settings, parts, input) =
        (&framing.settings, engine.parts, cast_slice::<_, Complex<R>>(input));
    let norm = R::round_from(1.0 / settings.size as f64);
    let work = |outputs: &[Range<usize>], output: &mut [u8]| {
        let (along, first) = lines.part(&outputs[1]);
        let output = &mut cast_slice_mut::<_, R>(output)[..along.length * parts];
        let rows = &input[outputs[0].start * lines.pitches().input + first * lines.bins..];
        engine.scratch.lend(
            |FrameScratch { gathered: weights, lines: divisors, frame, bins, spare }| {
                let (frame, bins) =
                    (frame.take(settings.size * parts)?, bins.take(2 * lines.bins)?);
                let (weights, divisors) =
                    (weights.take(settings.len)?, divisors.take(along.length)?);
                for (sample, weight) in weights.iter_mut().enumerate() {
                    *weight = R::round_from(if settings.averages {
                        framing.window(sample).norm_sqr()
                    } else {
                        0.0
                    });
                }
                output.fill(R::zero());
                divisors.fill(R::zero());
                for (number, row) in rows.chunks_exact(lines.bins).take(along.samples).enumerate() {
                    let place = (number * settings.hop) as i64 - along.start;
                    let covered =
                        place.max(0)..(place + settings.len as i64).min(along.length as i64);
                    if covered.is_empty() {
                        continue;
                    }
                    bins.copy_from_slice(cast_slice(row));
                    scale_interior(framing, bins, 2);
                    let bins: &mut [Complex<R>] = cast_slice_mut(bins);
                    bins.iter_mut()
                        .zip(&engine.phases)
                        .for_each(|(bin, phase)| *bin = *bin * phase.conj());
                    engine.inverse(bins, frame, spare)?;
                    let (to, from) = (
                        covered.start as usize..covered.end as usize,
                        (covered.start - place) as usize,
                    );
                    vectorised(
                        #[inline(always)]
                        || {
                            let sums = &mut output[to.start * parts..to.end * parts];
                            let (values, window) =
                                (&frame[from * parts..], &engine.window[from * parts..]);
                            match parts {
                                1 => add_products(sums, values, window, norm),
                                _ => add_products::<Complex<R>, R>(
                                    cast_slice_mut(sums),
                                    cast_slice(values),
                                    cast_slice(window),
                                    norm,
                                ),
                            }
                            divisors[to]
                                .iter_mut()
                                .zip(&weights[from..])
                                .for_each(|(sum, &weight)| *sum = *sum + weight);
                        },
                    );
                }
                for (sample, &divisor) in output.chunks_exact_mut(parts).zip(&*divisors) {
                    if divisor > R::round_from(LEAST_DIVISOR) {
                        sample.iter_mut().for_each(|real| *real = *real / divisor);
                    }
                }
                Ok(())
            },
        )
    };
    let ns = frame_nanoseconds(framing) * (lines.lines * lines.along.samples) as f64;
    boxes::for_each(
        &lines.volume(),
        &[1, PIECE_OUTPUTS.max(FRAME_LENGTHS * settings.len), 1],
        ns,
        output,
        &work,
    )
}

#[inline(always)]
fn add_products<T, R: Copy>(sums: &mut [T], values: &[T], window: &[T], norm: R)
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Mul<Output = T> + std::ops::Mul<R, Output = T>,
{
    for ((sum, &value), &weight) in sums.iter_mut().zip(values).zip(window) {
        *sum = *sum + value * norm * weight;
    }
}
