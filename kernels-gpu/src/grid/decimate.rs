//! Decimation along rows, computing only the outputs that are kept.
//!
//! Every `down`-th sample, with every `down`-th tap, is an ordinary convolution at the output rate.
//! A block sorts a few such phases at a time into rows of shared memory, and slides over each row
//! as the direct kernel does. Each phase is a [chain](super::phases), and all make one subtotal.

use super::formats::{Converting, Formats, Unconverted};
use super::lines::{Filters, Lines, TAP_ALIGNMENT, staged_bytes};
use crate::block::segment::Packed;
use crate::block::signal::{Source, for_strided};
use crate::block::tile::OutputTile;
use crate::machine::unknown_zero;
use crate::thread::index::Divisor;
use crate::thread::window::{Tap, accumulate};
use crate::{Thread, View, unroll};

/// How an instance of the kernel shares out its work.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The vectors of outputs that a thread sums. Each takes `phases` times its size in shared memory.
    pub vectors: usize,
    /// The largest block.
    pub threads: u32,
    /// The loads that a thread has in flight, beside a few of the halo.
    loads: usize,
    /// Whether a phase may take several stages. Its sums then stay in registers during the loads.
    pub has_stages: bool,
}

impl Tiling {
    /// Small blocks do not all wait for memory at once: twice these threads are a quarter slower.
    pub const PLAIN: Self = Self { vectors: 3, threads: 64, loads: 24, has_stages: true };

    /// Where complex samples are converted and shifted, instructions set the pace. Larger tiles take fewer.
    pub const TUNING: Self = Self { vectors: 5, threads: 128, loads: 12, has_stages: false };

    /// The tiling of [`converting`].
    pub const fn converting<T: Packed>() -> Self {
        if T::PER_POINT == 1 { Self::TUNING } else { Self::PLAIN }
    }
}

/// The arguments of [`decimate`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DecimateArguments<T, H> {
    /// The rows.
    pub lines: Lines<T>,
    /// The reversed taps.
    pub filters: Filters<H>,
    /// The blocks for each row.
    pub tiles: Divisor,
    /// The decimation factor. Its product with the block size fits in 32 bits.
    pub down: Divisor,
    /// The phases in shared memory at a time: up to 32.
    pub phases: Divisor,
    /// The threads that load each of those: the block size over `phases`.
    pub loaders: Divisor,
    /// The taps of a phase in a stage: a multiple of [`TAP_ALIGNMENT`]. To keep the order of the
    /// sum, several stages need `phases` to be 1.
    pub stage: u32,
}

/// A phase's row is an odd number of vectors long, so that the phases start in different banks.
const fn pitch_bytes<T>(vectors: u32, stage: u32) -> u32 {
    (vectors * 16 + staged_bytes::<T>(stage)) | 16
}

/// The shared memory of a block that sums that many `vectors`.
pub const fn shared_bytes<T, H>(vectors: u32, phases: u32, stage: u32) -> u32 {
    phases * (staged_bytes::<H>(stage) + pitch_bytes::<T>(vectors, stage))
}

macro_rules! tiled {
    ($tiling:ident, $($argument:expr),*) => {
        decimate_in::<M, T, H, P, { Tiling::$tiling.vectors }, { Tiling::$tiling.loads }, { Tiling::$tiling.has_stages }>($($argument),*)
    };
}

/// Filters and decimates rows. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn decimate<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    arguments: &DecimateArguments<T, H>,
) {
    tiled!(PLAIN, thread, arguments, Unconverted);
}

/// [`decimate`] between arrays of any format.
#[inline(always)]
pub fn converting<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    both: &Converting<DecimateArguments<T, H>, T::Real>,
) {
    if const { T::PER_POINT == 1 } {
        tiled!(TUNING, thread, &both.arguments, &both.conversion);
    } else {
        tiled!(PLAIN, thread, &both.arguments, &both.conversion);
    }
}

#[inline(always)]
fn decimate_in<
    M: Thread,
    T: Packed,
    H: Tap<T>,
    const P: usize,
    const VECTORS: usize,
    const LOADS: usize,
    const HAS_STAGES: bool,
>(
    thread: M,
    arguments: &DecimateArguments<T, H>,
    formats: impl Formats<M, T>,
) {
    let &DecimateArguments { ref lines, ref filters, tiles, down, phases, loaders, stage } =
        arguments;
    let (row, tile) = tiles.unravel(thread.block());
    let ((loader, slot), phases) = (phases.unravel(thread.index()), phases.count);
    let ((shortest, longer_phases), down) = (down.unravel(filters.taps), down.count);
    let output = formats.output(thread, lines, i64::from(row) * lines.output.outer);
    let outputs = OutputTile::<_, P, VECTORS>::new(thread, output, lines.length, tile);
    if outputs.count == 0 {
        return;
    }
    let signal = formats.signal(thread, lines, i64::from(row) * lines.input.outer, 1);
    let taps = filters.of(thread, row.into());
    let staged_taps = |slot: u32| thread.shared::<H>(slot * staged_bytes::<H>(stage));
    let pitch = pitch_bytes::<T>(thread.block_size() * VECTORS as u32, stage);
    let samples = |slot: u32| thread.shared::<T>(phases * staged_bytes::<H>(stage) + slot * pitch);
    let own = thread.index() * (P * VECTORS) as u32;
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
        // The zero keeps what follows from these out of the registers during the sums.
        let zero = unknown_zero();
        let (slot, loader) = (slot + zero, loader + zero);
        let phase = first_phase + slot;
        if phase < live_phases && loader < loaders.count {
            let (count, row) = (count_of(phase), samples(slot));
            let padded = count.next_multiple_of(TAP_ALIGNMENT);
            let (all, each) = (outputs.covered() + padded, loaders.count + zero);
            signal.gather::<LOADS, 2>(
                first_sample + i64::from(done + loader) * i64::from(down) + i64::from(phase),
                each * down,
                loaders.unravel(all + each - 1 - loader).0,
                #[inline(always)]
                |n, sample| row.store(loader + n * each, sample),
            );
            for_strided(loader, padded, each, |j| {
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
                if !HAS_STAGES || done + stage >= taps_of(first_phase) {
                    unroll!(k in 0..VECTORS => unroll!(at in 0..P => {
                        (sums[k][at], chain[k][at]) = (sums[k][at] + chain[k][at], T::ZERO);
                    }));
                }
            }
        }
        done += stage;
        if !HAS_STAGES || done >= taps_of(first_phase) {
            (first_phase, done) = (first_phase + phases, 0);
        }
        if first_phase >= live_phases {
            break;
        }
        thread.sync_block();
    }
    outputs.store(thread, &sums, samples(0));
}
