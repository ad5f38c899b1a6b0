//! The mean of each window along a line, at one cost for any length.
//!
//! A thread has a *run* of samples, and the outputs that start there. Each window is a suffix of that run, some whole
//! runs, and a prefix of what follows (van Herk's method). Nothing is subtracted, so an output's error stays in its window.
//! Sums are in `f64`, where those of equal `f32` samples are exact. Windows of equal `f64` samples are found by comparing.

use super::lines::Lines;
use crate::block::segment::Packed;
use crate::block::signal::{Source, for_strided};
use crate::block::stored::{Conversion, StoredSignal};
use crate::machine::unknown_zero;
use crate::thread::index::{Divisor, unravel};
use crate::{Number, Real, Thread, View, unroll};

/// The largest block.
pub const fn most_threads<T>() -> u32 {
    2048 / size_of::<T>() as u32
}

/// The samples in a run. It is odd, so that runs start in different banks.
pub const RUN: usize = 17;

/// The arguments of [`box_mean`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BoxMeanArguments<T: Number> {
    /// The two arrays, which stand in for the spans of the lines.
    pub conversion: Conversion<T::Real>,
    /// The lines.
    pub lines: Lines<T>,
    /// How many lie side by side.
    pub neighbours: u32,
    /// Their distances in the input and in the output.
    pub apart: [i64; 2],
    /// How many of them a block takes, as a power of two. They alternate in shared memory, as its threads do.
    pub width_log2: u32,
    /// The samples in a window: more than a run.
    pub taps: u32,
    /// The reciprocal of that.
    pub weight: f64,
    /// The outputs of a block along a line: whole runs.
    pub kept: u32,
    /// The blocks across the neighbours, and along a line.
    pub tiles: [Divisor; 2],
    /// How much later the block is that this one prefetches for.
    pub ahead: u32,
}

/// The shared memory of a block: each thread's total, its samples, and where they change.
pub const fn shared_bytes<T>(threads: u32) -> u32 {
    threads * (8 + (RUN * size_of::<T>()) as u32 + 4)
}

/// Computes the means of a tile of real samples.
#[inline(always)]
pub fn box_mean<M: Thread, T: Packed>(thread: M, arguments: &BoxMeanArguments<T>) {
    let &BoxMeanArguments {
        ref conversion, ref lines, neighbours, apart, width_log2, taps, ..
    } = arguments;
    let (index, threads, width) = (thread.index(), thread.block_size(), 1 << width_log2);
    let (run, runs) = (index >> width_log2, threads >> width_log2);
    let locate = |later: u32| {
        let (rest, across) = arguments.tiles[0].unravel(thread.block() + later);
        let (outer, along) = arguments.tiles[1].unravel(rest);
        let first = i64::from(along) * i64::from(arguments.kept);
        let outputs = (lines.length - first).min(arguments.kept.into()) as u32;
        (i64::from(outer), (across << width_log2) + (index & (width - 1)), first, outputs)
    };
    // In device memory a thread takes every `runs`-th sample of its line.
    let share = |count: u32| (count + runs - 1 - run) >> runs.trailing_zeros();
    let tile = thread.shared::<T>(8 * threads);
    let (spread, own) =
        (tile.offset(index.into()), tile.offset((index + run * width * (RUN as u32 - 1)).into()));

    let (outer, line, first, _) = locate(arguments.ahead);
    // Interleaved lines share their cache lines, so each thread then takes other samples.
    let (turn, turns) = if apart[0] == 1 { (index, threads) } else { (run, runs) };
    let step = if lines.input.along == 1 { conversion.input.per_cache_line() } else { 1 };
    let later = outer * lines.input.outer + i64::from(line) * apart[0];
    for_strided(turn * step, runs * RUN as u32, turns * step, |n| {
        let sample = lines.origin + first + i64::from(n);
        conversion.input.prefetch(thread, later + sample * lines.input.along);
    });

    let (outer, line, first, outputs) = locate(0);
    let offset = outer * lines.input.outer + i64::from(line.min(neighbours - 1)) * apart[0];
    let signal = StoredSignal {
        place: conversion.input.at(thread, offset),
        stride: lines.input.along,
        extent: lines.extent,
        shift: conversion.shift,
    };
    let first = lines.origin + first;
    let is_inside = first >= 0 && first + i64::from(runs * RUN as u32) <= lines.extent.samples;
    let count = if is_inside { RUN as u32 } else { share(outputs + taps - 1) };
    signal.gather::<RUN, 0>(
        first + i64::from(run),
        runs,
        count,
        #[inline(always)]
        |n, sample| spread.store(n * threads, sample),
    );
    for_strided(count, RUN as u32, 1, |n| spread.store(n * threads, T::ZERO));
    thread.sync_block();

    let finds_flat = const { size_of::<T>() == 8 };
    let wide = |sample: T| sample.point().re.to_f64();
    let totals = thread.shared::<f64>(0).offset(index.into());
    let changes =
        thread.shared::<u32>(shared_bytes::<T>(threads) - 4 * threads).offset(index.into());
    let mut sums = [0.0; RUN];
    unroll!(k in 0..RUN => sums[k] = wide(own.load(k as u32 * width)));
    if finds_flat {
        let before = if run > 0 { wide(own.offset(-i64::from(width)).load(0)) } else { 0.0 };
        let mut bits = u32::from(sums[0] != before);
        unroll!(k in 0..RUN - 1 => bits |= u32::from(sums[k + 1] != sums[k]) << (k + 1));
        changes.store(0, bits);
    }
    unroll!(k in 0..RUN - 1 => sums[RUN - 2 - k] += sums[RUN - 1 - k]);
    totals.store(0, sums[0]);
    thread.sync_block();

    let mut means = [T::ZERO; RUN];
    if run * (RUN as u32) < outputs {
        let (whole, rest) = unravel(taps, RUN as u32);
        let (mut common, mut changed) = (0.0, 0);
        unroll!(later in 1..whole, by 4 => {
            common += totals.load(later * width);
            changed |= if finds_flat { changes.load(later * width) } else { 0 };
        });
        let tail = own.offset((whole * RUN as u32 * width).into());
        unroll!(k in 0..rest, by 4 => common += wide(tail.load(k * width)));
        let tail = tail.offset((rest * width).into());
        unroll!(k in 0..RUN => {
            if k > 0 {
                common += wide(tail.load((k as u32 - 1) * width));
            }
            let mean = T::Real::from_f64((sums[k] + common) * arguments.weight);
            means[k] = T::unpack(0, mean.point());
        });
        if finds_flat && changed == 0 {
            let after = |later: u32| u64::from(changes.load(later.min(runs - 1 - run) * width));
            let (head, tail) = (changes.load(0), after(whole) | after(whole + 1) << RUN);
            unroll!(k in 0..RUN => if head >> (k + 1) == 0 && tail.trailing_zeros() >= rest + k as u32 {
                means[k] = own.load(k as u32 * width);
            });
        }
    }
    thread.sync_block();
    unroll!(k in 0..RUN => own.store(k as u32 * width, means[k]));
    thread.sync_block();

    let (outer, line, first, outputs) = locate(unknown_zero());
    if line < neighbours {
        let (mut means, along) = ([[T::ZERO]; RUN], lines.output.along);
        unroll!(k in 0..RUN => means[k][0] = spread.load(k as u32 * threads));
        let offset = outer * lines.output.outer + i64::from(line) * apart[1];
        let place = conversion.output.at(thread, offset + (first + i64::from(run)) * along);
        place.store(i64::from(runs) * along, share(outputs), means);
    }
}
