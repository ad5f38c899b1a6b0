//! The steps around the passes of a zero-phase filter.
//!
//! A complex line counts as two real ones. An array of levels holds two frames for each `outer`: the two
//! terms of `Padded::level`.

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::block::segment::Packed;
use num_complex::Complex64;

use super::zero_phase::{Restore, Subtract};
use crate::error::Result;
use crate::exec::simd::Real;
use crate::exec::threads;
use crate::ops::fir::cpu::convert::{decode, encode};
use crate::ops::fir::problem::Problem;

/// The reals that a thread takes at a time.
const CHUNK: usize = 1 << 15;

pub(super) fn subtract_levels(
    step: &Subtract,
    input: &[u8],
    output: &mut [u8],
    levels: &mut [u8],
) -> Result<()> {
    match step.lines.filter.real_bytes {
        4 => subtract::<f32>(step, input, cast_slice_mut(output), cast_slice_mut(levels)),
        _ => subtract::<f64>(step, input, cast_slice_mut(output), cast_slice_mut(levels)),
    }
}

/// It may change `input` and `levels`.
pub(super) fn restore_levels(
    step: &Restore,
    input: &mut [u8],
    output: &mut [u8],
    levels: [&mut [u8]; 2],
) -> Result<()> {
    match step.lines.filter.real_bytes {
        4 => restore::<f32>(step, cast_slice_mut(input), output, levels.map(cast_slice_mut)),
        _ => restore::<f64>(step, cast_slice_mut(input), output, levels.map(cast_slice_mut)),
    }
}

fn subtract<R: Real + Packed>(
    step: &Subtract,
    input: &[u8],
    output: &mut [R],
    levels: &mut [R],
) -> Result<()> {
    let &Subtract { lines, padded, first, anchor, len, .. } = step;
    let Problem { filter, outer, inner, input: strides, conversion, .. } = lines;
    let (format, parts) = (conversion.formats(&filter).input, filter.parts);
    let width = inner * parts;
    let arrays = output.chunks_exact_mut(len * width).zip(levels.chunks_exact_mut(2 * width));
    for (index, (output, levels)) in arrays.take(outer).enumerate() {
        let frame = |at: i64| index * strides.outer + at as usize * strides.along;
        let sample = |at: i64, lane: usize| {
            if conversion.input.is_none() {
                return cast_slice(input)[frame(at) * parts + lane];
            }
            let mut value = [R::zero(); 2];
            decode(&format, (input, frame(at) + lane / parts, 1), parts, &mut value[..parts]);
            value[lane % parts]
        };
        let (bases, rests) = levels.split_at_mut(width);
        for lane in 0..width {
            [bases[lane], rests[lane]] =
                padded.level(anchor, |both| both.map(|at| sample(at, lane)));
        }
        let (bases, rests, rows) = (&*bases, &*rests, CHUNK.div_ceil(width));
        threads::for_chunks(output, rows * width, len > rows, |(chunk, frames)| {
            let (first, count) = (first + (chunk * rows) as i64, frames.len() / width);
            let [start, end] =
                [0, padded.samples].map(|end| (end - first).clamp(0, count as i64) as usize);
            for row in (0..start).chain(end..count) {
                for (lane, value) in frames[row * width..][..width].iter_mut().enumerate() {
                    let [base, rest] =
                        padded.terms(first + row as i64, |both| both.map(|at| sample(at, lane)));
                    *value = (base - bases[lane]) + (rest - rests[lane]);
                }
            }
            let inside = &mut frames[start * width..end * width];
            let run = if strides.along == inner { rows * width } else { width };
            for (at, reals) in (first + start as i64..).zip(inside.chunks_mut(run)) {
                decode(&format, (input, frame(at), 1), parts, reals);
            }
            map_frames(inside, [bases, rests], |value, base, rest| value - base - rest);
            Ok(())
        })?;
    }
    Ok(())
}

fn restore<R: Real>(
    step: &Restore,
    input: &mut [R],
    output: &mut [u8],
    levels: [&mut [R]; 2],
) -> Result<()> {
    let Problem { filter, outer, length, inner, output: strides, conversion, .. } = step.lines;
    let (format, parts) = (conversion.formats(&filter).output, filter.parts);
    let width = inner * parts;
    for (index, input) in input.chunks_exact_mut(length * width).take(outer).enumerate() {
        // The sums take the place of the first levels, which nothing reads again.
        let frame = 2 * width * index..2 * width * index + width;
        for lane in frame.clone().step_by(parts) {
            let level = |levels: &[R]| {
                let part = |at: usize| levels[at].into() + levels[at + width].into();
                Complex64::new(part(lane), if parts == 2 { part(lane + 1) } else { 0.0 })
            };
            let sum: Complex64 =
                step.terms.iter().map(|&(which, gain)| gain * level(levels[which])).sum();
            levels[0][lane..][..parts]
                .copy_from_slice(&[sum.re, sum.im].map(R::round_from)[..parts]);
        }
        let (sums, rows) = (&levels[0][frame], CHUNK.div_ceil(width));
        threads::for_chunks(input, rows * width, length > rows, |(_, frames)| {
            map_frames(frames, [sums; 2], |value, sum, _| value + sum);
            Ok(())
        })?;
        let run = if strides.along == inner { length * width } else { width };
        for (row, reals) in input.chunks_mut(run).enumerate() {
            encode(&format, reals, (output, index * strides.outer + row * strides.along, 1));
        }
    }
    Ok(())
}

/// Replaces each value of `frames` by `map` of it and of its lane in two other frames.
#[inline(always)]
fn map_frames<R: Copy>(frames: &mut [R], [first, second]: [&[R]; 2], map: impl Fn(R, R, R) -> R) {
    if let (&[first], &[second]) = (first, second) {
        return frames.iter_mut().for_each(|value| *value = map(*value, first, second));
    }
    for frame in frames.chunks_exact_mut(first.len()) {
        for (value, (&first, &second)) in frame.iter_mut().zip(first.iter().zip(second)) {
            *value = map(*value, first, second);
        }
    }
}
