//! The steps around the passes of a zero-phase filter.
//!
//! A complex line counts as two real ones. An array of levels holds two frames for each `outer`: the two
//! terms of `Padded::level`.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use firnace_kernels::Real;
use num_complex::Complex64;

use super::threads;
use crate::error::Result;
use crate::problem::{Filter, Restore, Subtract};

/// The reals that a thread takes at a time.
const CHUNK: usize = 1 << 16;

pub(crate) fn subtract_levels(
    filter: &Filter,
    step: &Subtract,
    input: &[u8],
    output: &mut [u8],
    levels: &mut [u8],
) -> Result<()> {
    let subtract = if filter.real_bytes == 4 { subtract::<f32> } else { subtract::<f64> };
    subtract(filter.parts, step, input, output, levels)
}

pub(crate) fn restore_levels(
    filter: &Filter,
    step: &Restore,
    input: &[u8],
    output: &mut [u8],
    levels: [&mut [u8]; 2],
) -> Result<()> {
    let restore = if filter.real_bytes == 4 { restore::<f32> } else { restore::<f64> };
    restore(filter.parts, step, input, output, levels)
}

fn subtract<R: Real + Pod>(
    parts: usize,
    &Subtract { from: (_, strides), padded, first, anchor, shape: [outer, len, inner], .. }: &Subtract,
    input: &[u8],
    output: &mut [u8],
    levels: &mut [u8],
) -> Result<()> {
    let (width, along) = (inner * parts, strides.along * parts);
    let outputs = cast_slice_mut::<_, R>(output).chunks_exact_mut(len * width).take(outer);
    let levels = cast_slice_mut::<_, R>(levels).chunks_exact_mut(2 * width);
    for (index, (output, levels)) in outputs.zip(levels).enumerate() {
        let input = &cast_slice::<_, R>(input)[index * strides.outer * parts..];
        let line = |lane: usize| move |at: i64| input[at as usize * along + lane];
        let (bases, rests) = levels.split_at_mut(width);
        for lane in 0..width {
            [bases[lane], rests[lane]] = padded.level(anchor, line(lane));
        }
        let (bases, rests, rows) = (&*bases, &*rests, CHUNK.div_ceil(width));
        threads::for_chunks(output, rows * width, len > rows, |(chunk, frames)| {
            let (first, count) = (first + (chunk * rows) as i64, frames.len() / width);
            let [start, end] =
                [0, padded.samples].map(|end| (end - first).clamp(0, count as i64) as usize);
            for row in (0..start).chain(end..count) {
                for (lane, value) in frames[row * width..][..width].iter_mut().enumerate() {
                    let [base, rest] = padded.terms(first + row as i64, line(lane));
                    *value = (base - bases[lane]) + (rest - rests[lane]);
                }
            }
            if start < end {
                let from = (&input[(first + start as i64) as usize * along..], along);
                let to = (&mut frames[start * width..end * width], width);
                map_frames(from, to, [bases, rests], |value, base, rest| value - base - rest);
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn restore<R: Real + Pod + Into<f64>>(
    parts: usize,
    &Restore { strides, shape: [outer, len, inner], terms, .. }: &Restore,
    input: &[u8],
    output: &mut [u8],
    levels: [&mut [u8]; 2],
) -> Result<()> {
    let (width, along) = (inner * parts, strides.along * parts);
    let levels = levels.map(cast_slice_mut::<_, R>);
    for (index, input) in
        cast_slice::<_, R>(input).chunks_exact(len * width).take(outer).enumerate()
    {
        // The sums take the place of the first levels, which nothing reads again.
        let frame = 2 * width * index..2 * width * index + width;
        for lane in frame.clone().step_by(parts) {
            let level = |levels: &[R]| {
                let part = |at: usize| levels[at].into() + levels[at + width].into();
                Complex64::new(part(lane), if parts == 2 { part(lane + 1) } else { 0.0 })
            };
            let sum: Complex64 =
                terms.iter().map(|&(which, gain)| gain * level(levels[which])).sum();
            levels[0][lane..][..parts].copy_from_slice(&[sum.re, sum.im].map(R::from_f64)[..parts]);
        }
        let output = &mut cast_slice_mut::<_, R>(output)[index * strides.outer * parts..];
        let (sums, rows) = (&levels[0][frame], CHUNK.div_ceil(width));
        let output = &mut output[..(len - 1) * along + width];
        threads::for_chunks(output, rows * along, len > rows, |(chunk, frames)| {
            let from = (&input[chunk * rows * width..], width);
            map_frames(from, (frames, along), [sums; 2], |value, sum, _| value + sum);
            Ok(())
        })?;
    }
    Ok(())
}

/// Fills the frames of `to` with `map` of each value and its line's two levels. Each array has its pitch.
#[inline(always)]
fn map_frames<R: Copy>(
    (from, from_pitch): (&[R], usize),
    (to, to_pitch): (&mut [R], usize),
    [first, second]: [&[R]; 2],
    map: impl Fn(R, R, R) -> R,
) {
    if (from_pitch, to_pitch) == (1, 1) {
        let (first, second) = (first[0], second[0]);
        return to.iter_mut().zip(from).for_each(|(to, &from)| *to = map(from, first, second));
    }
    for (to, from) in to.chunks_mut(to_pitch).zip(from.chunks(from_pitch)) {
        for ((to, &from), (&first, &second)) in
            to.iter_mut().zip(from).zip(first.iter().zip(second))
        {
            *to = map(from, first, second);
        }
    }
}
