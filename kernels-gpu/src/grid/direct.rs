//! Direct convolution along rows, for any number of taps.
//!
//! A block loads a tile of samples into shared memory, and each thread sums a run of neighbouring
//! outputs from it. A long filter is applied in stages, each with a tile of its own.

use super::formats::{Converting, Formats};
use super::lines::{Filters, Lines, TAP_ALIGNMENT, staged_bytes, unravel};
use crate::block::segment::Packed;
use crate::block::signal::{OutputLine, Sink, Source};
use crate::block::tile::{self, OutputTile, SLACK};
use crate::thread::by_parts::weigh;
use crate::thread::window::Tap;
use crate::{Number, Plain, Thread, View};

/// The vectors of outputs that a thread sums.
pub const VECTORS: usize = 5;

/// The samples that a thread of [`converting`] has in flight: its share of a tile in `f64`.
const CONVERTED_BATCH: usize = 2 * VECTORS;

/// The arguments of [`direct`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DirectArguments<T, H> {
    /// The rows.
    pub lines: Lines<T>,
    /// The reversed taps.
    pub filters: Filters<H>,
    /// The blocks for each row.
    pub tiles: u32,
    /// The taps in a stage: a multiple of [`TAP_ALIGNMENT`].
    pub stage: u32,
}

/// The shared memory of a block.
pub const fn shared_bytes<T, H>(threads: u32, stage: u32) -> u32 {
    staged_bytes::<H>(stage) + staged_bytes::<T>(stage) + threads * VECTORS as u32 * 16 + 2 * SLACK
}

/// Where a direct kernel's taps come from.
pub trait TapSource<M: Thread, T: Plain> {
    /// Prepares the `count` taps of row `row` from `first` on. The block synchronises afterwards.
    fn prepare(&self, thread: M, row: u32, first: u32, count: u32);

    /// Adds `tap[j] * samples[i + j]` to output `i`, for the `count` prepared taps in order.
    fn apply<const P: usize>(
        &self,
        thread: M,
        sums: &mut [[T; P]; VECTORS],
        samples: M::Shared<T>,
        count: u32,
    );
}

/// Taps from device memory. A sum `BY_PARTS` must have them all in one stage.
struct Staged<'a, H, const BY_PARTS: bool>(&'a Filters<H>);

impl<M: Thread, T: Number, H: Tap<T>, const BY_PARTS: bool> TapSource<M, T>
    for Staged<'_, H, BY_PARTS>
{
    #[inline(always)]
    fn prepare(&self, thread: M, row: u32, first: u32, count: u32) {
        self.0.stage(thread, row, first, count, thread.shared(0));
    }

    #[inline(always)]
    fn apply<const P: usize>(
        &self,
        thread: M,
        sums: &mut [[T; P]; VECTORS],
        samples: M::Shared<T>,
        count: u32,
    ) {
        let taps = thread.shared::<H>(0);
        weigh::<T, H, P, VECTORS, true, BY_PARTS>(
            sums,
            count,
            |i| samples.load_array(i),
            |j| taps.load_array(j),
        );
    }
}

/// Filters rows with taps from device memory. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn direct<M: Thread, T: Number, H: Tap<T>, const P: usize, const BY_PARTS: bool>(
    thread: M,
    arguments: &DirectArguments<T, H>,
) {
    direct_from::<M, T, H, P>(thread, arguments, &Staged::<H, BY_PARTS>(&arguments.filters));
}

/// [`direct`] for arrays in other formats.
#[inline(always)]
pub fn converting<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    both: &Converting<DirectArguments<T, H>, T::Real>,
) {
    let Converting { arguments: arguments @ DirectArguments { lines, filters, .. }, conversion } =
        both;
    let row = i64::from(unravel(thread.block(), arguments.tiles).0);
    let signal = conversion.signal(thread, lines, row * lines.input.outer, 1);
    let (own, threads) = (thread.index(), thread.block_size());
    sum_tile::<M, T, H, P>(
        thread,
        arguments,
        &Staged::<H, false>(filters),
        conversion.output(thread, lines, row * lines.output.outer),
        #[inline(always)]
        |first, count, tile| {
            signal.gather::<CONVERTED_BATCH, 0>(
                first + i64::from(own),
                threads,
                unravel(count + threads - 1 - own, threads).0,
                #[inline(always)]
                |n, sample| tile.store(own + n * threads, sample),
            );
        },
    );
}

/// Filters rows with the `arguments.filters.taps` taps of `source`.
#[inline(always)]
pub fn direct_from<M: Thread, T: Plain, H: Plain, const P: usize>(
    thread: M,
    arguments: &DirectArguments<T, H>,
    source: &impl TapSource<M, T>,
) {
    let (lines, row) = (&arguments.lines, unravel(thread.block(), arguments.tiles).0);
    let signal = lines.row(thread, row);
    sum_tile::<M, T, H, P>(
        thread,
        arguments,
        source,
        OutputLine(lines.output.line(thread, row.into(), 0)),
        #[inline(always)]
        |first, count, tile| tile::load::<M, T, P>(thread, &signal, first, count, tile),
    );
}

/// Sums the block's tile of `output`. `load(first, count, tile)` brings those samples of its row.
#[inline(always)]
fn sum_tile<M: Thread, T: Plain, H: Plain, const P: usize>(
    thread: M,
    arguments: &DirectArguments<T, H>,
    source: &impl TapSource<M, T>,
    output: impl Sink<T>,
    load: impl Fn(i64, u32, M::Shared<T>),
) {
    let DirectArguments { lines, filters, tiles, stage } = arguments;
    let (row, tile) = unravel(thread.block(), *tiles);
    let outputs = OutputTile::<_, P, VECTORS>::new(thread, output, lines.length, tile);
    if outputs.count == 0 {
        return;
    }
    let samples = thread.shared::<T>(staged_bytes::<H>(*stage) + SLACK);
    let own = thread.index() * (P * VECTORS) as u32;

    let mut sums = [[T::ZERO; P]; VECTORS];
    let mut done = 0;
    loop {
        let count = (filters.taps - done).min(*stage);
        let first = lines.origin + outputs.first + i64::from(done);
        let needed = outputs.covered() + count.next_multiple_of(TAP_ALIGNMENT);
        load(first, needed, samples);
        source.prepare(thread, row, done, count);
        thread.sync_block();
        if own < outputs.count {
            source.apply(thread, &mut sums, samples.offset(own.into()), count);
        }
        done += count;
        if done == filters.taps {
            break;
        }
        thread.sync_block();
    }
    outputs.store(thread, &sums, samples);
}
