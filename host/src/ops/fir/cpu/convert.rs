//! Between the formats that samples are stored in and the reals that are computed with.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::frames;
use crate::array::{Encoding, Format, InOut, Shift, StridedRun, Volume, copy_elements};
use crate::exec::simd::{Real, vectorised};

/// Scattered elements are converted this many at a time.
const CHUNK: usize = 256;
/// The same for a reflected edge, which takes less time than clearing a whole chunk would.
const SHORT_CHUNK: usize = 16;

/// Fills `values`, of `parts` reals each, from the elements `first`, `first + step`, ... of `bytes`.
pub(crate) fn decode<R: Real>(
    format: &Format,
    from: (&[u8], usize, isize),
    parts: usize,
    values: &mut [R],
) {
    let ((bytes, first, step), len) = (from, values.len() / parts);
    let reals = &mut values[..len * format.parts];
    if step == 1 || len == 1 {
        widen(format, &bytes[first * format.bytes..][..len * format.bytes], reals);
    } else if len <= SHORT_CHUNK {
        widen_scattered::<R, SHORT_CHUNK>(format, from, reals);
    } else {
        widen_scattered::<R, CHUNK>(format, from, reals);
    }
    if parts > format.parts {
        for index in (0..len).rev() {
            [values[2 * index], values[2 * index + 1]] = [values[index], R::zero()];
        }
    }
}

/// [`widen`] for elements that lie `step` apart, `N` at a time.
fn widen_scattered<R: Real, const N: usize>(
    format: &Format,
    (bytes, first, step): (&[u8], usize, isize),
    reals: &mut [R],
) {
    let mut chunk = [[0_f64; 2]; N];
    for (reals, done) in reals.chunks_mut(N * format.parts).zip((0_isize..).step_by(N)) {
        let (chunk, len) = (cast_slice_mut(&mut chunk[..]), reals.len() / format.parts);
        copy_elements(
            format.bytes,
            len,
            (bytes, first.wrapping_add_signed(done * step), step),
            (chunk, 0, 1),
        );
        widen(format, &chunk[..len * format.bytes], reals);
    }
}

/// The way back, which may change `values`.
pub(crate) fn encode<R: Real>(
    format: &Format,
    values: &mut [R],
    (bytes, first, step): (&mut [u8], usize, usize),
) {
    if step == 1 {
        let len = values.len() / format.parts;
        return narrow(format, values, &mut bytes[first * format.bytes..][..len * format.bytes]);
    }
    let mut chunk = [[0_f64; 2]; CHUNK];
    for (reals, done) in values.chunks_mut(CHUNK * format.parts).zip((0..).step_by(CHUNK)) {
        let (chunk, len) = (cast_slice_mut(&mut chunk), reals.len() / format.parts);
        narrow(format, reals, &mut chunk[..len * format.bytes]);
        copy_elements(
            format.bytes,
            len,
            (chunk, 0, 1),
            (bytes, first + done * step, step as isize),
        );
    }
}

/// Fills `values` with these `samples` of the input: converted, extended and shifted.
pub(crate) fn gather<R: Real>(
    volume: &Volume,
    samples: &[Range<i64>],
    input: &[u8],
    values: &mut [R],
) {
    let (format, parts) = (volume.conversion.formats(volume.types()).input, volume.types().parts);
    let first = volume.filtered().next().unwrap_or(0);
    let (fill, mut done) = (volume.types().fill(), 0);
    volume.for_each_run(samples, &mut |StridedRun { first, step, len }| {
        let values = &mut values[done * parts..][..len * parts];
        match first {
            Some(first) => decode(&format, (input, first, step), parts, values),
            None => frames::fill(values, fill, parts),
        }
        done += len;
    });
    if volume.conversion.shift.turns() {
        let len = |samples: &Range<i64>| (samples.end - samples.start) as usize;
        let width: usize = samples[first + 1..].iter().map(len).product();
        for frames in values[..2 * done].chunks_exact_mut(2 * width * len(&samples[first])) {
            turn(volume.conversion.shift.from(samples[first].start), width, frames);
        }
    }
}

/// Converts `results`, which lie by the volume's input strides, into its output.
pub(crate) fn scatter<R: Real>(volume: &Volume, results: &mut [R], output: &mut [u8]) {
    let format = volume.conversion.formats(volume.types()).output;
    volume.for_each_row(|InOut { input: from, output: to }, row| {
        let (runs, len) = if row.strides.input == 1 { (1, row.length) } else { (row.length, 1) };
        for run in 0..runs {
            let results = &mut results[(from + run * row.strides.input) * format.parts..]
                [..len * format.parts];
            encode(&format, results, (output, to + run * row.strides.output, row.strides.output));
        }
    });
}

/// Multiplies each frame of `width` complex samples by its phasor.
pub(crate) fn turn<R: Real>(shift: Shift, width: usize, frames: &mut [R]) {
    let samples = frames.as_chunks_mut::<2>().0;
    vectorised(
        #[inline(always)]
        || {
            let mut phase = shift.phase;
            if width == 1 {
                for sample in samples {
                    (*sample, phase) = (R::turned(*sample, phase), phase.wrapping_add(shift.step));
                }
            } else {
                for frame in samples.chunks_exact_mut(width) {
                    frame.iter_mut().for_each(|sample| *sample = R::turned(*sample, phase));
                    phase = phase.wrapping_add(shift.step);
                }
            }
        },
    );
}

#[inline(always)]
fn map<A: Pod, B: Pod, X: Pod, Y: Pod>(from: &[A], to: &mut [B], convert: impl Fn(X) -> Y) {
    cast_slice_mut(to).iter_mut().zip(cast_slice(from)).for_each(|(to, &from)| *to = convert(from));
}

#[inline(always)]
fn integers<I: Pod + Into<f64>, R: Real>(bytes: &[u8], reals: &mut [R]) {
    map(bytes, reals, |integer: I| R::round_from(integer.into()));
}

fn widen<R: Real>(format: &Format, bytes: &[u8], reals: &mut [R]) {
    vectorised(
        #[inline(always)]
        || {
            match format.encoding {
                Encoding::U8 => integers::<u8, R>(bytes, reals),
                Encoding::I8 => integers::<i8, R>(bytes, reals),
                Encoding::U16 => integers::<u16, R>(bytes, reals),
                Encoding::I16 => integers::<i16, R>(bytes, reals),
                Encoding::F16 => {
                    cast_slice::<_, f16>(bytes).convert_to_f32_slice(cast_slice_mut(reals))
                }
                Encoding::Bf16 => map(bytes, reals, bf16::to_f32),
                Encoding::Float if format.real_bytes() < size_of::<R>() => {
                    map::<_, _, f32, _>(bytes, reals, f64::from)
                }
                Encoding::Float => reals.copy_from_slice(cast_slice(bytes)),
            }
            if format.is_scaled() {
                let [factor, offset] = [format.factor, format.offset].map(R::round_from);
                reals.iter_mut().for_each(|real| *real = (*real - offset) * factor);
            }
        },
    );
}

fn narrow<R: Real>(format: &Format, reals: &mut [R], bytes: &mut [u8]) {
    macro_rules! saturating {
        ($type:ty) => {{
            let of_single = |value: f32| {
                // Adding this leaves the rounded integer in the low bits, and vectorises where a cast does not.
                const ROUNDS: f32 = (3 << 22) as f32;
                let value = if value.is_nan() { 0.0 } else { value.clamp(<$type>::MIN.into(), <$type>::MAX.into()) };
                (value + ROUNDS).to_bits() as $type
            };
            match size_of::<R>() {
                // The nearest `f32` may be a tie where the value is none.
                8 => map(reals, bytes, |real: f64| of_single(real.round_ties_even() as f32)),
                _ => map(reals, bytes, of_single),
            }
        }};
    }
    vectorised(
        #[inline(always)]
        || {
            if format.is_scaled() {
                let [factor, offset] = [format.factor, format.offset].map(R::round_from);
                reals.iter_mut().for_each(|real| *real = real.mul_add(factor, offset));
            }
            match format.encoding {
                Encoding::U8 => saturating!(u8),
                Encoding::I8 => saturating!(i8),
                Encoding::U16 => saturating!(u16),
                Encoding::I16 => saturating!(i16),
                Encoding::F16 => {
                    cast_slice_mut::<_, f16>(bytes).convert_from_f32_slice(cast_slice(reals))
                }
                Encoding::Bf16 => map(reals, bytes, bf16::from_f32),
                Encoding::Float if format.real_bytes() < size_of::<R>() => {
                    map(reals, bytes, |real: f64| real as f32)
                }
                Encoding::Float => bytes.copy_from_slice(cast_slice(reals)),
            }
        },
    );
}
