//! Decimation by large factors, with the [chains](super::phases) of each sum shared among threads.
//!
//! There are too few outputs to give each a thread. So a *unit* of outputs goes to several *lanes*,
//! which take one chain each, of all the unit's outputs. Neighbouring chains read neighbouring
//! samples, so lanes load straight from device memory. After each round of chains, the block adds
//! them up in shared memory.
//!
//! [`sliding_decimate`] has a unit of neighbouring outputs, over which a chain's taps slide. With `up` above
//! 1 they do not, so [`sparse_decimate`] reuses each tap on several [`Repeats`]. That also suits short lines.

use core::convert::identity;

use super::lines::{Array, unravel};
use super::phases::{AnyLines, Chains, Repeats, divide};
use crate::block::signal::{Source, for_strided};
use crate::machine::opaque;
pub use crate::thread::chain::VECTORS;
use crate::thread::chain::{Chain, STAGING};
use crate::{Number, Plain, Span, Thread, View, unroll, unroll_array};

/// The largest block.
pub const THREADS: u32 = 128;

/// The terms of a chain that [`sparse_decimate`] has in flight.
pub const STEPS: usize = 2;

/// The arguments of [`sliding_decimate`] and [`sparse_decimate`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SplitSumArguments<T> {
    /// The lines.
    pub any: AnyLines<T>,
    /// The subtotals that any output needs.
    pub subtotals: Chains,
    /// The chains of each subtotal.
    pub chains: Chains,
    /// The distance between the subtotals of one output, which [`total`] then adds.
    pub per_subtotal: i64,
    /// The outputs that share their taps in [`sparse_decimate`].
    pub repeats: Repeats,
    /// Units go across the columns, over the subtotals, then along these tiles of a line or a period, then over sets of
    /// repeats and lines.
    pub tiles: u32,
    /// The units in all.
    pub units: u32,
    /// The threads of a block go across this many units, then over their lanes, then over such groups.
    pub block: [u32; 3],
}

/// A row of shared memory holds a vector for each thread. Threads that add up read down the rows.
const fn pitch([width, lanes, groups]: [u32; 3]) -> u32 {
    (width * lanes * groups).next_multiple_of(32) + width % 8
}

/// The shared memory of a block: the rows, and the totals if there are several `rounds`.
pub const fn shared_bytes(block: [u32; 3], rounds: u32) -> u32 {
    let totals = if rounds > 1 { block[0] * block[2] * VECTORS as u32 } else { 0 };
    16 * (STAGING as u32 * pitch(block) + totals)
}

/// A thread's lane of its unit.
struct SumLane<M: Thread, T: Plain> {
    thread: M,
    /// Whether the thread has a unit.
    is_live: bool,
    index: u32,
    column: u32,
    /// The first chain of the unit's subtotal, and where that subtotal goes.
    first_chain: u32,
    subtotal_offset: i64,
    tile: u32,
    major: u32,
    /// SumLane 0's place in the first row of shared memory.
    rows: M::Shared<T>,
    pitch: u32,
    totals: M::Shared<T>,
    block: [u32; 3],
}

impl<M: Thread, T: Number> SumLane<M, T> {
    /// The elements in a vector.
    const EACH: u32 = (16 / size_of::<T>()) as u32;

    #[inline(always)]
    fn new(thread: M, arguments: &SplitSumArguments<T>) -> Self {
        let block @ [width, lanes, groups] = arguments.block;
        let (rest, across) = unravel(thread.index(), width);
        let (group, index) = unravel(rest, lanes);
        let own = group * width + across;
        let unit = thread.block() * groups * width + own;
        let (rest, column) = unravel(unit, arguments.any.inner);
        let (rest, subtotal) = unravel(rest, arguments.subtotals.count);
        let first_chain =
            arguments.subtotals.column(subtotal) * arguments.any.phases.sums_per_block;
        let subtotal_offset = i64::from(subtotal) * arguments.per_subtotal;
        arguments.any.lines.prefetch_in_order(thread, arguments.any.share);
        let (major, tile) = unravel(rest, arguments.tiles);
        let (is_live, pitch) =
            (group < groups && unit < arguments.units, pitch(block) * Self::EACH);
        let rows =
            thread.shared::<T>(0).offset(((group * width * lanes + across) * Self::EACH).into());
        let totals = thread.shared::<T>(shared_bytes(block, 1)).offset((own * Self::EACH).into());
        Self {
            thread,
            is_live,
            index,
            column,
            first_chain,
            subtotal_offset,
            tile,
            major,
            rows,
            pitch,
            totals,
            block,
        }
    }

    /// The place of `lane` in the first row.
    #[inline(always)]
    fn place_of(&self, lane: u32) -> M::Shared<T> {
        self.rows.offset((lane * self.block[0] * Self::EACH).into())
    }

    /// The place of element `n` of the thread's own vectors.
    #[inline(always)]
    fn own(&self, n: u32) -> M::Shared<T> {
        self.place_of(self.index).offset((n / Self::EACH * self.pitch + n % Self::EACH).into())
    }

    /// Lets `chain(column)` leave that chain of each sum in the rows, and gives each row's sums to `store`.
    #[inline(always)]
    fn add_up<const P: usize>(
        &self,
        chains: Chains,
        chain: impl Fn(u32),
        store: impl Fn(u32, [T; P]),
    ) {
        let [width, lanes, groups] = self.block;
        let mut done = 0;
        loop {
            let now = (chains.count - done).min(lanes);
            if self.is_live && self.index < now {
                chain(self.first_chain + chains.column(done + self.index));
            }
            self.thread.sync_block();
            let is_last = done + now == chains.count;
            for_strided(
                self.index,
                if self.is_live { VECTORS as u32 } else { 0 },
                lanes,
                #[inline(always)]
                |row| {
                    let (mut from, kept) = (
                        self.rows.offset((row * self.pitch).into()),
                        row * width * groups * P as u32,
                    );
                    let mut totals =
                        if done == 0 { [T::ZERO; P] } else { self.totals.load_array(kept) };
                    unroll!(_ in 0..now, by 4 => {
                        let chains = from.load_array::<P>(0);
                        unroll!(at in 0..P => totals[at] = totals[at] + chains[at]);
                        // Hidden, or the compiler would keep a pointer for each of many steps.
                        from = from.offset(opaque(width * P as u32).into());
                    });
                    if is_last { store(row, totals) } else { self.totals.store_array(kept, totals) }
                },
            );
            if is_last {
                return;
            }
            done += now;
            self.thread.sync_block();
        }
    }
}

/// Decimates with `up` = 1 and a chain for each phase. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn sliding_decimate<M: Thread, T: Number, const P: usize>(
    thread: M,
    arguments: &SplitSumArguments<T>,
) {
    let (any, lane) = (&arguments.any, SumLane::new(thread, arguments));
    let (lines, down, sums) = (&any.lines, any.phases.down, (VECTORS * P) as u32);
    let first_output = i64::from(lane.tile) * i64::from(sums);
    let (shortest, longer) = unravel(any.phases.filters.taps, down);
    let chain = identity(
        #[inline(always)]
        |column: u32| {
            let signal = any.signal(thread, lane.major, lane.column);
            let count = if column < down { shortest + u32::from(column < longer) } else { 0 };
            let first = lines.origin + first_output * i64::from(down) + i64::from(column);
            let taps = any.taps(thread, lane.major, lane.column).offset(column.into());
            let sums = Chain { signal, first, down, taps, count }.sums::<P, _>(|n| lane.own(n));
            // Hidden, or each row's address would take a register all through the sums.
            let mut place = lane.own(0);
            unroll!(k in 0..VECTORS => {
                place.store_array(0, sums[k]);
                place = place.offset(opaque(lane.pitch).into());
            });
        },
    );
    lane.add_up::<P>(arguments.chains, chain, |row, totals| {
        // Worked out from the row on, since the sums leave no register to keep it in.
        let output = first_output + i64::from(row * P as u32);
        let (along, outputs) = (lines.output.along, (lines.length - output).clamp(0, P as i64));
        let first = i64::from(lane.column) + lane.subtotal_offset + output * along;
        let first = lines.output.line(thread, lane.major.into(), first);
        unroll!(at in 0..P => if (at as i64) < outputs {
            first.offset(at as i64 * along).store(0, totals[at]);
        });
    });
}

/// Decimates by any ratio, [`VECTORS`] outputs of each of `P` repeats to a unit.
///
/// Unless each chain is a phase, the lanes must number `partial_sums`, a power of two.
#[inline(always)]
pub fn sparse_decimate<M: Thread, T: Number, const P: usize>(
    thread: M,
    arguments: &SplitSumArguments<T>,
) {
    let SplitSumArguments { any, repeats, .. } = arguments;
    let (lines, partial_sums, lane) =
        (&any.lines, any.phases.partial_sums, SumLane::new(thread, arguments));
    let (outer, set) = unravel(lane.major, repeats.count.div_ceil(P as u32));
    let first_output = lane.tile * VECTORS as u32;
    let outputs = (repeats.period - first_output).min(VECTORS as u32);
    let locate =
        |k: u32| repeats.locate(outer, (opaque(set) * P as u32 + k).min(repeats.count - 1));
    let chain = identity(
        #[inline(always)]
        |column: u32| {
            // Sample `j` from the unit's first is term `j - starts[r]` of output `r`.
            let oldest = any.window(opaque(first_output).into());
            let first = oldest.first;
            let (mut starts, mut counts, mut rows) = ([0; VECTORS], [0; VECTORS], [0; VECTORS]);
            unroll!(r in 0..VECTORS => {
                let window = any.phases.later(oldest, (r as u32).min(outputs - 1));
                (starts[r], counts[r], rows[r]) = ((window.first - first) as u32, window.count, any.phases.row(window));
            });
            let span = starts[VECTORS - 1] + any.phases.reach();
            let terms = if repeats.advance == 0 { any.clip(first, span) } else { 0..span };
            let first_of = |k: u32| first + locate(k).1 * i64::from(repeats.advance);
            let inside = first + i64::from(terms.start) + locate(0).1 * i64::from(repeats.advance)
                >= 0
                && first_of(P as u32 - 1) + i64::from(terms.end) <= lines.extent.samples;

            let (taps, rest) = (
                any.taps(thread, outer, lane.column),
                divide(terms.start.into(), partial_sums.into()).1 as u32,
            );
            let start = terms.start - rest + column + if column < rest { partial_sums } else { 0 };
            let signal = |k: u32| any.signal(thread, locate(k).0, lane.column);
            let places = unroll_array!(k in 0..P => signal(k as u32).at(first_of(k as u32)));
            let mut chains = const { [[T::ZERO; P]; VECTORS] };
            let end = if column < partial_sums { terms.end } else { 0 };
            for_strided(
                start,
                end,
                STEPS as u32 * partial_sums,
                #[inline(always)]
                |start| {
                    let term = |step: usize| start + step as u32 * partial_sums;
                    // Clamped, since a test would make each load wait for those before it.
                    let clamped =
                        |step: usize| i64::from(if term(step) < end { term(step) } else { start });
                    let mut samples = const { [[T::ZERO; P]; STEPS] };
                    if inside {
                        unroll!(step in 0..STEPS => unroll!(k in 0..P => {
                            samples[step][k] = places[k].offset(clamped(step) * lines.input.along).load(0);
                        }));
                    } else {
                        let staging = |n: usize| lane.own((VECTORS * P + n) as u32);
                        for_strided(0, (STEPS * P) as u32, 1, |n| {
                            let (step, k) = (n as usize / P, n % P as u32);
                            staging(n as usize)
                                .store(0, signal(k).extended(first_of(k) + clamped(step)));
                        });
                        unroll!(step in 0..STEPS => samples[step] = staging(step * P).load_array(0));
                    }
                    let tap = |step: usize, r: usize| term(step).wrapping_sub(starts[r]);
                    let mut weights = const { [[T::ZERO; VECTORS]; STEPS] };
                    unroll!(step in 0..STEPS => unroll!(r in 0..VECTORS => {
                        weights[step][r] = taps.look_up::<1>(rows[r] + tap(step, r).min(counts[r].max(1) - 1))[0];
                    }));
                    unroll!(step in 0..STEPS => unroll!(r in 0..VECTORS => if term(step) < end && tap(step, r) < counts[r] {
                        unroll!(k in 0..P => chains[r][k] = samples[step][k].fma(weights[step][r], chains[r][k]));
                    }));
                },
            );
            unroll!(r in 0..VECTORS => {
                let turned = if partial_sums == any.phases.down { lane.index } else { column.wrapping_sub(starts[r]) & (partial_sums - 1) };
                lane.place_of(turned).store_array(r as u32 * lane.pitch, chains[r]);
            });
        },
    );
    lane.add_up::<P>(arguments.chains, chain, |r, totals| {
        unroll!(k in 0..P => {
            let (line, periods) = locate(k as u32);
            let index = periods * i64::from(repeats.period) + i64::from(opaque(first_output) + r);
            if r < outputs && set * P as u32 + (k as u32) < repeats.count && index < lines.length {
                let line = lines.output.line(thread, line.into(), opaque(lane.column).into());
                line.offset(lane.subtotal_offset + index * lines.output.along).store(0, totals[k]);
            }
        });
    });
}

/// The arguments of [`total`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TotalArguments<T> {
    /// A dense array of the output's shape for each subtotal.
    pub sums: Span<T>,
    /// The number of subtotals.
    pub subtotals: u32,
    /// Where the totals go.
    pub output: Array<T>,
    /// The shape of the output.
    pub shape: [u32; 3],
}

/// Adds up the subtotals of one output a thread.
#[inline(always)]
pub fn total<M: Thread, T: Number>(thread: M, arguments: &TotalArguments<T>) {
    let &TotalArguments { sums, subtotals, ref output, shape: [outer, length, inner] } = arguments;
    let (index, all) =
        (thread.block() * thread.block_size() + thread.index(), outer * length * inner);
    if index < all {
        let (sums, mut total) = (thread.global(sums).offset(index.into()), T::ZERO);
        unroll!(subtotal in 0..subtotals, by 8 => total = total + sums.offset(i64::from(subtotal) * i64::from(all)).load(0));
        let (rest, column) = unravel(index, inner);
        let (line, along) = unravel(rest, length);
        output.line(thread, line.into(), i64::from(along) * output.along).store(column, total);
    }
}
