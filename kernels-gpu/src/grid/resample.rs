//! Resampling by any ratio. Within each phase of the filter, a tap is a cubic in the output's position.

use super::lines::Lines;
use crate::block::fft::run;
use crate::block::segment::Packed;
use crate::block::signal::{Source, for_strided};
use crate::block::stored::{Conversion, StoredSignal};
use crate::thread::clock::{Clock, locate};
use crate::thread::index::Divisor;
use crate::{Number, Real, Span, Thread, View, Warp, unroll};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The coefficients of a cubic.
pub const TERMS: usize = 4;

/// The samples that a thread has in flight.
const BATCH: usize = 8;

/// The arguments of [`resample`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ResampleArguments<T: Number> {
    /// The newest sample under an output is the one at or before its position.
    pub clock: Clock,
    /// The two arrays, which stand in for the spans of the lines.
    pub conversion: Conversion<T::Real>,
    /// The lines.
    pub lines: Lines<T>,
    /// For each tap from the oldest on, each phase's cubic, highest power first. So a warp reads few cache lines.
    pub cubics: Span<T::Real>,
    /// The samples under an output: whole batches for each lane.
    pub taps: u32,
    /// The phases between two samples.
    pub phases: u32,
    /// The threads that share a sum, as a power of two. Where outputs lie far apart, those read neighbouring samples.
    pub lanes_log2: u32,
    /// The interleaved lines, and the outputs of each.
    pub shape: [Divisor; 2],
    /// The outputs of all lines.
    pub outputs: u32,
}

/// Resamples lines of any layout and format. `P` is the number of reals in 16 bytes.
#[inline(always)]
pub fn resample<M: Thread, T: Packed, const P: usize>(thread: M, arguments: &ResampleArguments<T>) {
    let &ResampleArguments { ref conversion, ref lines, taps, phases, lanes_log2, .. } = arguments;
    let (index, lanes) = (thread.block() * THREADS + thread.index(), 1 << lanes_log2);
    let (number, lane) = (index >> lanes_log2, index & (lanes - 1));
    // Threads past the last output repeat it, since a whole warp must reach the shuffles.
    let (rest, column) = arguments.shape[0].unravel(number.min(arguments.outputs - 1));
    let (outer, output) = arguments.shape[1].unravel(rest);
    let (newest, phase, fraction) = locate(arguments.clock.position_of(output.into()), phases);
    let (oldest, fraction) = (newest + 1 - i64::from(taps), T::Real::from_f64(fraction));

    let line = i64::from(outer) * lines.input.outer + i64::from(column);
    let signal = StoredSignal {
        place: conversion.input.at::<M, T>(thread, line),
        stride: lines.input.along,
        extent: lines.extent,
        shift: conversion.shift,
    };
    let mut cubic =
        thread.global(arguments.cubics).offset(((lane * phases + phase) * TERMS as u32).into());
    let mut sum = T::ZERO;
    macro_rules! add {
        ($sample:expr) => {{
            let [a, b, c, d] = run::<_, TERMS, P>(|term| cubic.look_up(term));
            sum = $sample.scale_add(a.fma(fraction, b).fma(fraction, c).fma(fraction, d), sum);
            cubic = cubic.offset((lanes * phases * TERMS as u32).into());
        }};
    }
    for_strided(
        lane,
        taps,
        BATCH as u32 * lanes,
        #[inline(always)]
        |tap| {
            let first = oldest + i64::from(tap);
            match signal.inner::<BATCH, 1>(first, lanes) {
                Some([samples]) => unroll!(k in 0..BATCH => add!(samples[k])),
                None => for_strided(
                    0,
                    BATCH as u32 * lanes,
                    lanes,
                    #[inline(always)]
                    |later| add!(signal.extended(first + i64::from(later))),
                ),
            }
        },
    );
    for bit in 0..lanes_log2 {
        sum = sum + Warp::of(thread).shuffle_xor(sum, 1 << bit);
    }
    if lane == 0 && number < arguments.outputs {
        let line = i64::from(outer) * lines.output.outer + i64::from(column);
        let place = conversion.output.at(thread, line + i64::from(output) * lines.output.along);
        place.store(0, 1, [[sum]]);
    }
}
