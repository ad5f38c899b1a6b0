//! Decimation along rows, computing only the outputs that are kept.
//!
//! Every `down`-th sample, with every `down`-th tap, is an ordinary convolution at the output rate.
//! A block sorts a few such phases at a time into rows of shared memory, and slides over each row
//! as the direct kernel does. Each phase is a [chain](super::phases), and all are one bundle.

use super::formats::{Converting, Formats, Unconverted};
use super::lines::{Filters, Lines, TAP_ALIGNMENT, staged_bytes, unravel};
use crate::block::segment::Packed;
use crate::block::signal::{Source, for_strided};
use crate::block::tile::Outputs;
use crate::thread::window::{Tap, accumulate};
use crate::{Thread, View, unroll};

/// The vectors of outputs that a thread sums. Each takes `phases` times its size in shared memory.
pub const VECTORS: usize = 3;

/// The largest block. Small ones do not all wait for memory at once: twice this is a quarter slower.
pub const THREADS: u32 = 64;

/// The loads that a thread has in flight: eight phases of its vectors, beside a few of the halo.
const BATCH: usize = 8 * VECTORS;

/// The same where they are converted, which takes registers.
const CONVERTING_BATCH: usize = 16;

/// The arguments of [`decimate`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DecimateArguments<T, H> {
    /// The rows.
    pub lines: Lines<T>,
    /// Their reversed taps.
    pub filters: Filters<H>,
    /// The blocks for each row.
    pub tiles: u32,
    /// The decimation factor. Its product with the block size fits in 32 bits.
    pub down: u32,
    /// The phases in shared memory at a time: up to 32.
    pub phases: u32,
    /// The taps of a phase in a stage: a multiple of [`TAP_ALIGNMENT`]. To keep the order of the
    /// sum, several stages need `phases` to be 1.
    pub stage: u32,
}

/// A phase's row is an odd number of vectors long, so that the phases start in different banks.
const fn pitch_bytes<T>(threads: u32, stage: u32) -> u32 {
    (threads * VECTORS as u32 * 16 + staged_bytes::<T>(stage)) | 16
}

/// The shared memory of a block.
pub const fn shared_bytes<T, H>(threads: u32, phases: u32, stage: u32) -> u32 {
    phases * (staged_bytes::<H>(stage) + pitch_bytes::<T>(threads, stage))
}

/// Filters and decimates rows. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn decimate<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    arguments: &DecimateArguments<T, H>,
) {
    decimate_in::<M, T, H, P, BATCH>(thread, arguments, Unconverted);
}

/// The same between arrays of any format.
#[inline(always)]
pub fn converting<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    both: &Converting<DecimateArguments<T, H>, T::Real>,
) {
    decimate_in::<M, T, H, P, CONVERTING_BATCH>(thread, &both.arguments, &both.conversion);
}

#[inline(always)]
fn decimate_in<M: Thread, T: Packed, H: Tap<T>, const P: usize, const LOADS: usize>(
    thread: M,
    arguments: &DecimateArguments<T, H>,
    formats: impl Formats<M, T>,
) {
    let &DecimateArguments { ref lines, ref filters, tiles, down, phases, stage } = arguments;
    let (row, tile) = unravel(thread.block(), tiles);
    let output = formats.output(thread, lines, i64::from(row) * lines.output.outer);
    let outputs = Outputs::<_, P, VECTORS>::new(thread, output, lines.length, tile);
    if outputs.count == 0 {
        return;
    }
    let signal = formats.signal(thread, lines, i64::from(row) * lines.input.outer, 1);
    let taps = filters.of(thread, row.into());
    let staged_taps = |slot: u32| thread.shared::<H>(slot * staged_bytes::<H>(stage));
    let pitch = pitch_bytes::<T>(thread.block_size(), stage);
    let samples = |slot: u32| thread.shared::<T>(phases * staged_bytes::<H>(stage) + slot * pitch);
    let (loader, slot) = unravel(thread.index(), phases);
    let loaders = unravel(thread.block_size(), phases).0;
    let own = thread.index() * (P * VECTORS) as u32;
    let (shortest, longer_phases) = unravel(filters.taps, down);
    let taps_of = |phase: u32| shortest + u32::from(phase < longer_phases);
    let live_phases = down.min(filters.taps);
    let first_sample = lines.origin + outputs.first * i64::from(down);
    // More than this would leave the cache before its turn came.
    formats.look_ahead(
        thread,
        lines,
        row,
        first_sample,
        outputs.count.saturating_mul(down).min(1 << 15),
    );

    let [mut sums, mut chain] = [[[T::ZERO; P]; VECTORS]; 2];
    let (mut first_phase, mut done) = (0, 0);
    loop {
        let count_of = |phase: u32| (taps_of(phase) - done).min(stage);
        let phase = first_phase + slot;
        if phase < live_phases && loader < loaders {
            let (count, row) = (count_of(phase), samples(slot));
            let padded = count.next_multiple_of(TAP_ALIGNMENT);
            signal.gather::<LOADS, 2>(
                first_sample + i64::from(done + loader) * i64::from(down) + i64::from(phase),
                loaders * down,
                unravel(outputs.covered() + padded + loaders - 1 - loader, loaders).0,
                #[inline(always)]
                |n, sample| row.store(loader + n * loaders, sample),
            );
            for_strided(loader, padded, loaders, |j| {
                let tap = if j < count { taps.load(phase + (done + j) * down) } else { H::ZERO };
                staged_taps(slot).store(j, tap);
            });
        }
        thread.sync_block();
        if own < outputs.count {
            for slot in 0..phases.min(live_phases - first_phase) {
                let (row, taps) = (samples(slot).offset(own.into()), staged_taps(slot));
                let count = count_of(first_phase + slot);
                accumulate::<T, H, P, VECTORS, true>(
                    &mut chain,
                    count,
                    |i| row.load_array(i),
                    |j| taps.load_array(j),
                );
                if done + stage >= taps_of(first_phase) {
                    unroll!(k in 0..VECTORS => unroll!(at in 0..P => {
                        (sums[k][at], chain[k][at]) = (sums[k][at] + chain[k][at], T::ZERO);
                    }));
                }
            }
        }
        done += stage;
        if done >= taps_of(first_phase) {
            (first_phase, done) = (first_phase + phases, 0);
        }
        if first_phase >= live_phases {
            break;
        }
        thread.sync_block();
    }
    outputs.store(thread, &sums, samples(0));
}
