//! Resampling along rows, multiplying only where the up-sampled signal is not zero.
//!
//! Outputs a whole period apart use the same taps, on samples a fixed distance apart. A thread sums
//! several such outputs, so that it loads each tap once for all of them, while the threads of a
//! warp take neighbouring outputs and read neighbouring samples.

use super::lines::{Filters, Lines, unravel};
use super::phases::{Phases, divide};
use crate::block::tile::{self, SLACK};
use crate::thread::window::Tap;
use crate::{Plain, Span, Thread, View, unroll};

/// A thread sums this many times `P` outputs.
pub const VECTORS: usize = 4;

/// The arguments of [`polyphase`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PolyphaseArguments<T, H> {
    /// The rows.
    pub lines: Lines<T>,
    /// Reversed tap `phase + n * up` lies at `column + n * up`, as [`interleave`] leaves them.
    pub filters: Filters<H>,
    /// The oldest sample under output 0.
    pub first_sample: i64,
    /// Output 0's phase, and the column of its taps.
    pub first_phase: [u32; 2],
    /// The blocks for each row.
    pub tiles: u32,
    /// The factor by which the signal is up-sampled.
    pub up: u32,
    /// The factor by which the outputs are down-sampled. It shares no divisor with `up`.
    pub down: u32,
    /// The outputs in a period. Its product with `down` is a multiple of `up`, and fits in 31 bits.
    pub period: u32,
}

/// The samples under a block's outputs, `advance` being those of one period.
const fn tile_samples(periods: u32, advance: u32, taps_per_phase: u32) -> u32 {
    periods * advance + taps_per_phase + 1
}

/// The shared memory of a block.
pub const fn shared_bytes<T>(advance: u32, taps_per_phase: u32) -> u32 {
    let size = size_of::<T>() as u32;
    tile_samples(VECTORS as u32 * 16 / size, advance, taps_per_phase) * size + 2 * SLACK
}

/// Resamples rows. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn polyphase<M: Thread, T: Plain, H: Tap<T>, const P: usize>(
    thread: M,
    arguments: &PolyphaseArguments<T, H>,
) {
    let &PolyphaseArguments {
        ref lines,
        ref filters,
        first_sample,
        first_phase: [tile_phase, first_column],
        tiles,
        up,
        down,
        period,
    } = arguments;
    let periods = (VECTORS * P) as u32;
    let (row, tile) = unravel(thread.block(), tiles);
    let advance = unravel(period * down, up).0;
    let (shortest, longer_phases) = unravel(filters.taps, up);
    let periods_before = i64::from(tile) * i64::from(periods);

    let samples = thread.shared::<T>(SLACK);
    let first_sample = first_sample + periods_before * i64::from(advance);
    let count = tile_samples(periods, advance, shortest + u32::from(longer_phases > 0));
    lines.look_ahead(thread, row, first_sample, periods * advance);
    tile::load::<M, T, P>(thread, &lines.row(thread, row), first_sample, count, samples);
    thread.sync_block();

    let first_output = periods_before * i64::from(period);
    let outputs = (lines.length - first_output).min((periods * period).into()) as u32;
    let output = lines.output.line(thread, row.into(), first_output);
    let mut slot = thread.index();
    while slot < period.min(outputs) {
        let (skipped, remainder) = unravel(slot * down + up - 1 - tile_phase, up);
        let phase = up - 1 - remainder;
        let column = unravel(first_column + slot, up).1;
        let taps = filters.of(thread, row.into()).offset(column.into());

        let mut sums = [[T::ZERO; P]; VECTORS];
        for n in 0..shortest + u32::from(phase < longer_phases) {
            let (tap, samples) = (taps.load(n * up), samples.offset((skipped + n).into()));
            unroll!(vector in 0..VECTORS => unroll!(lane in 0..P => {
                let sample = samples.load((vector * P + lane) as u32 * advance);
                sums[vector][lane] = tap.multiply_add(sample, sums[vector][lane]);
            }));
        }
        unroll!(vector in 0..VECTORS => unroll!(lane in 0..P => {
            let index = slot + (vector * P + lane) as u32 * period;
            if index < outputs {
                output.store(index, sums[vector][lane]);
            }
        }));
        slot += thread.block_size();
    }
}

/// The arguments of [`interleave`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct InterleaveArguments<H> {
    /// The taps, with a row for each phase.
    pub phases: Phases<H>,
    /// The taps again, with a column for each phase.
    pub table: Span<H>,
}

/// Gives column `c` the phase of an output `c` after one of phase 0, so that a warp's taps are neighbours.
#[inline(always)]
pub fn interleave<M: Thread, H: Plain>(
    thread: M,
    InterleaveArguments { phases, table }: &InterleaveArguments<H>,
) {
    let index =
        u64::from(thread.block()) * u64::from(thread.block_size()) + u64::from(thread.index());
    if index < table.len() {
        let (rest, column) = divide(index, phases.up.into());
        let (filter, term) = divide(rest, phases.pitch.into());
        let phase = phases.window(column as i64 * i64::from(phases.down)).phase;
        let tap = phases.of(thread, filter as i64, 0).load(phase * phases.pitch + term as u32);
        thread.global(*table).offset(index as i64).store(0, tap);
    }
}
