//! Between a pass's arrays and *frames* in the cache, which hold one step of every line side by side, in `f64`.

use std::ops::Range;

use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis, Slice};

use crate::array::Format;
use crate::exec::simd::{Real, prefetch, vectorised};
use crate::ops::fir::cpu::convert::{decode, encode, turn};
use crate::ops::fir::problem::Problem;
use crate::ops::iir::pass::{Padding, Pass};

/// The most lines side by side that a frame may take from one `outer`.
pub(super) const MOST_COLUMNS: usize = 256;

const FRAMES_AHEAD: usize = 4;

/// Working memory. Each has room for a block of frames of one `outer`.
pub(super) struct Staging<'a> {
    pub doubles: &'a mut [f64],
    pub singles: &'a mut [f32],
}

fn convert<A: Copy, B>(from: &[A], to: &mut [B], change: impl Fn(A) -> B) {
    vectorised(
        #[inline(always)]
        || to.iter_mut().zip(from).for_each(|(to, &from)| *to = change(from)),
    );
}

/// Fills `frames` with the samples of these steps.
pub(super) fn read(
    pass: &Pass,
    input: &[u8],
    steps: Range<usize>,
    frames: &mut [f64],
    staging: &mut Staging<'_>,
) {
    let (Problem { outer, inner, filter, .. }, positions) = (pass.problem, pass.positions(steps));
    let (run, width) = (inner * filter.parts, outer * inner * filter.parts);
    if outer == 1 {
        read_padded(pass, (input, 0), positions, frames, staging.singles);
        return turn_around(pass, frames, width);
    }
    let own = &mut staging.doubles[..frames.len() / outer];
    for index in 0..outer {
        read_padded(pass, (input, index), positions.clone(), own, staging.singles);
        for (frame, own) in frames.chunks_exact_mut(width).zip(own.chunks_exact(run)) {
            copy(own, &mut frame[index * run..][..run]);
        }
    }
    turn_around(pass, frames, width);
}

/// Between the order of positions and that of steps, which differ in a backward pass.
fn turn_around(pass: &Pass, frames: &mut [f64], width: usize) {
    match width {
        _ if !pass.is_backward => {}
        1 => vectorised(
            #[inline(always)]
            || frames.reverse(),
        ),
        _ => {
            let (early, late) = frames.split_at_mut(frames.len() / width / 2 * width);
            early
                .chunks_exact_mut(width)
                .zip(late.rchunks_exact_mut(width))
                .for_each(|(a, b)| a.swap_with_slice(b));
        }
    }
}

/// A call of `memcpy` would take several times as long as one value.
#[inline(always)]
fn copy(from: &[f64], to: &mut [f64]) {
    match (from, to) {
        ([from], [to]) => *to = *from,
        (from, to) => to.copy_from_slice(from),
    }
}

/// The frames of one `outer` at rising positions.
fn read_padded(
    pass: &Pass,
    (input, outer): (&[u8], usize),
    positions: Range<i64>,
    frames: &mut [f64],
    singles: &mut [f32],
) {
    let (problem, format) = (&pass.problem, pass.formats().input);
    let (run, last) = (problem.inner * problem.filter.parts, problem.samples as i64 - 1);
    let mut read_from = |first: i64, frames: &mut [f64]| {
        let from = (input, outer * problem.input.outer + first as usize * problem.input.along);
        if format.real_bytes() == 8 {
            return decode_frames(problem, &format, from, first, frames);
        }
        let singles = &mut singles[..frames.len()];
        decode_frames(problem, &format, from, first, singles);
        convert(singles, frames, f64::from);
    };
    let inside =
        0.clamp(positions.start, positions.end)..(last + 1).clamp(positions.start, positions.end);
    let place = |position: i64| (position - positions.start) as usize * run;
    if !inside.is_empty() {
        read_from(inside.start, &mut frames[place(inside.start)..place(inside.end)]);
    }
    for position in (positions.start..inside.start).chain(inside.end..positions.end) {
        let (end, frame) = (position.clamp(0, last), &mut frames[place(position)..][..run]);
        read_from(if pass.padding == Padding::Constant { end } else { 2 * end - position }, frame);
        if pass.padding == Padding::Odd {
            let ends = &mut [0.0; 2 * MOST_COLUMNS][..run];
            read_from(end, ends);
            frame.iter_mut().zip(ends).for_each(|(value, end)| *value = *end + (*end - *value));
        }
    }
}

fn decode_frames<R: Real>(
    problem: &Problem,
    format: &Format,
    (input, element): (&[u8], usize),
    position: i64,
    frames: &mut [R],
) {
    let (&Problem { inner, input: strides, .. }, parts) = (problem, problem.filter.parts);
    if inner == 1 || strides.along == inner {
        decode(format, (input, element, (strides.along / inner) as isize), parts, frames);
    } else {
        for (index, frame) in frames.chunks_exact_mut(inner * parts).enumerate() {
            // The processor does not foresee jumps this long.
            prefetch(
                input,
                (element + (index + FRAMES_AHEAD) * strides.along) * format.bytes,
                inner * format.bytes,
            );
            decode(format, (input, element + index * strides.along, 1), parts, frame);
        }
    }
    if problem.conversion.shift.turns() {
        turn(problem.conversion.shift.from(position), inner, frames);
    }
}

/// Writes those of the `frames` of these steps that are kept. The last axis of `output` counts bytes.
pub(super) fn write(
    pass: &Pass,
    frames: &mut [f64],
    steps: Range<usize>,
    output: &mut ArrayViewMut3<'_, u8>,
    staging: &mut Staging<'_>,
) {
    let (Problem { outer, inner, filter, start, .. }, positions) =
        (pass.problem, pass.positions(steps));
    let (run, width, kept) =
        (inner * filter.parts, outer * inner * filter.parts, pass.outputs_at(&positions));
    if kept.is_empty() {
        return;
    }
    let (format, skipped) = (
        pass.formats().output,
        (start + (kept.start * filter.down) as i64 - positions.start) as usize,
    );
    turn_around(pass, frames, width);
    let mut output = output.slice_axis_mut(Axis(1), Slice::from(kept.clone()));
    for (index, output) in output.outer_iter_mut().enumerate() {
        let own = &mut staging.doubles[..kept.len() * run];
        if outer == 1 && filter.down == 1 {
            return encode_frames(
                &format,
                &mut frames[skipped * run..][..own.len()],
                output,
                staging.singles,
            );
        }
        for (own, frame) in
            own.chunks_exact_mut(run).zip(frames[skipped * width..].chunks(filter.down * width))
        {
            copy(&frame[index * run..][..run], own);
        }
        encode_frames(&format, own, output, staging.singles);
    }
}

fn encode_frames(
    format: &Format,
    frames: &mut [f64],
    output: ArrayViewMut2<'_, u8>,
    singles: &mut [f32],
) {
    fn encode_rows<R: Real>(format: &Format, frames: &mut [R], mut output: ArrayViewMut2<'_, u8>) {
        if let Some(bytes) = output.as_slice_mut() {
            return encode(format, frames, (bytes, 0, 1));
        }
        let run = frames.len() / output.nrows();
        for (frame, row) in frames.chunks_exact_mut(run).zip(output.rows_mut()) {
            encode(format, frame, (row.into_slice().expect("a row has no gaps"), 0, 1));
        }
    }

    if format.real_bytes() == 8 {
        return encode_rows(format, frames, output);
    }
    let singles = &mut singles[..frames.len()];
    convert(frames, singles, |value| value as f32);
    encode_rows(format, singles, output);
}
