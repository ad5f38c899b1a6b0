//! Decimation by large factors, with the chains of each sum shared among threads.
//!
//! There are too few outputs to give each a thread. So a *unit* of outputs goes to several *lanes*,
//! which take one chain each, of all the unit's outputs. Neighbouring chains read neighbouring
//! samples, so lanes load straight from device memory. After each round of chains, the block adds
//! them up in shared memory.
//!
//! [`decimate`] has a unit of neighbouring outputs, over which a chain's taps slide. With `up` above
//! 1 they do not, so [`thin`] reuses each tap on several [`Repeats`]. That also suits short lines.

use super::lines::unravel;
use super::phases::{AnyLines, Chains, Repeats, divide};
use crate::block::signal::for_strided;
use crate::{Number, Plain, Thread, View, unroll};

/// The largest block.
pub const THREADS: u32 = 128;

/// The vectors of outputs in a unit. [`thin`] takes this many outputs from each repeat.
pub const VECTORS: usize = 8;

/// The vectors of taps that [`decimate`] holds at a time.
pub const TAP_VECTORS: usize = 6;

/// The arguments of [`decimate`] and [`thin`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FoldedArguments<T> {
    /// The lines.
    pub any: AnyLines<T>,
    /// The chains that any output needs.
    pub chains: Chains,
    /// For [`thin`].
    pub repeats: Repeats,
    /// Units go across the columns, then along these tiles of a line or a period, then over sets of
    /// repeats and lines.
    pub tiles: u32,
    /// The units in all.
    pub units: u32,
    /// The threads of a block go across this many units, then over their lanes, then over such groups.
    pub block: [u32; 3],
}

/// A row of shared memory holds a value for each thread. Threads that add up read down the rows.
const fn pitch([width, lanes, groups]: [u32; 3]) -> u32 {
    (width * lanes * groups).next_multiple_of(32) + width % 32
}

/// The shared memory of a block: the rows, and the totals if there are several `rounds`.
pub const fn shared_bytes(block: [u32; 3], rounds: u32) -> u32 {
    let totals = if rounds > 1 { block[0] * block[2] * VECTORS as u32 } else { 0 };
    16 * ((VECTORS + TAP_VECTORS) as u32 * pitch(block) + totals)
}

/// A thread's lane of its unit.
struct Lane<M: Thread, T: Plain> {
    thread: M,
    /// Whether it has a unit.
    is_live: bool,
    index: u32,
    column: u32,
    tile: u32,
    major: u32,
    /// Lane 0's place in the first row of shared memory.
    rows: M::Shared<T>,
    pitch: u32,
    totals: M::Shared<T>,
    block: [u32; 3],
}

impl<M: Thread, T: Number> Lane<M, T> {
    const SUMS: u32 = (VECTORS * 16 / size_of::<T>()) as u32;

    #[inline(always)]
    fn new(thread: M, arguments: &FoldedArguments<T>) -> Self {
        let block @ [width, lanes, groups] = arguments.block;
        let (rest, across) = unravel(thread.index(), width);
        let (group, index) = unravel(rest, lanes);
        let own = group * width + across;
        let unit = thread.block() * groups * width + own;
        let (rest, column) = unravel(unit, arguments.any.inner);
        let (major, tile) = unravel(rest, arguments.tiles);
        let (is_live, pitch) = (group < groups && unit < arguments.units, pitch(block));
        let rows = thread.shared::<T>(0).offset((group * width * lanes + across).into());
        let totals = thread.shared::<T>(shared_bytes(block, 1)).offset(own.into());
        Self { thread, is_live, index, column, tile, major, rows, pitch, totals, block }
    }

    /// The place of `lane` in the first row.
    #[inline(always)]
    fn place_of(&self, lane: u32) -> M::Shared<T> {
        self.rows.offset((lane * self.block[0]).into())
    }

    /// Lets `chain(column)` leave that chain of each sum in the rows, and gives the sums to `store`.
    #[inline(always)]
    fn add_up(&self, chains: Chains, chain: impl Fn(u32), store: impl Fn(u32, T)) {
        let [width, lanes, groups] = self.block;
        let mut done = 0;
        loop {
            let now = (chains.count - done).min(lanes);
            if self.is_live && self.index < now {
                chain(chains.column(done + self.index));
            }
            self.thread.sync_block();
            let is_last = done + now == chains.count;
            for_strided(self.index, if self.is_live { Self::SUMS } else { 0 }, lanes, |sum| {
                let (row, kept) =
                    (self.rows.offset((sum * self.pitch).into()), sum * width * groups);
                let mut total = if done == 0 { T::ZERO } else { self.totals.load(kept) };
                unroll!(lane in 0..now, by 8 => total = total + row.load(lane * width));
                if is_last { store(sum, total) } else { self.totals.store(kept, total) }
            });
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
pub fn decimate<M: Thread, T: Number, const P: usize>(thread: M, arguments: &FoldedArguments<T>) {
    let (any, lane) = (&arguments.any, Lane::new(thread, arguments));
    let (lines, down, sums) = (&any.lines, any.phases.down, Lane::<M, T>::SUMS);
    let first_output = i64::from(lane.tile) * i64::from(sums);
    let outputs = (lines.length - first_output).min(sums.into()) as u32;
    let (shortest, longer) = unravel(any.phases.filters.taps, down);
    let chain = |column: u32| {
        let (signal, own) =
            (any.signal(thread, lane.major, lane.column), lane.place_of(lane.index));
        let (count, distance) =
            (shortest + u32::from(column < longer), i64::from(down) * signal.stride);
        let mut chains = const { [[T::ZERO; P]; VECTORS] };
        for_strided(
            0,
            count,
            (TAP_VECTORS * P) as u32,
            #[inline(always)]
            |done| {
                let now = (count - done).min((TAP_VECTORS * P) as u32);
                let first = lines.origin
                    + (first_output + i64::from(done)) * i64::from(down)
                    + i64::from(column);
                let last = first + ((VECTORS + TAP_VECTORS) * P) as i64 * i64::from(down);
                let mut window = const { [[T::ZERO; P]; VECTORS + TAP_VECTORS] };
                if first >= 0 && last < signal.extent.samples {
                    let mut from = signal.at(first);
                    load_groups(
                        &mut window,
                        VECTORS,
                        now,
                        #[inline(always)]
                        |_| {
                            let sample = from.load(0);
                            from = from.offset(distance);
                            sample
                        },
                    );
                } else {
                    let needed = outputs + now - 1;
                    signal.gather::<8, 0>(first, down, needed, |n, sample| {
                        own.store(n * lane.pitch, sample)
                    });
                    load_groups(
                        &mut window,
                        VECTORS,
                        now,
                        #[inline(always)]
                        |n| own.load(n.min(needed - 1) * lane.pitch),
                    );
                }
                let row =
                    any.taps(thread, lane.major, lane.column).offset((column + done * down).into());
                let mut taps = const { [[T::ZERO; P]; TAP_VECTORS] };
                load_groups(
                    &mut taps,
                    0,
                    now,
                    #[inline(always)]
                    |n| row.look_up::<1>(n.min(now - 1) * down)[0],
                );
                unroll!(vector in 0..TAP_VECTORS => unroll!(part in 0..P => if ((vector * P + part) as u32) < now {
                    unroll!(k in 0..VECTORS => unroll!(at in 0..P => {
                        let sample = window[vector + k + (part + at) / P][(part + at) % P];
                        chains[k][at] = sample.fma(taps[vector][part], chains[k][at]);
                    }));
                }));
            },
        );
        unroll!(k in 0..VECTORS => unroll!(at in 0..P => own.store((k * P + at) as u32 * lane.pitch, chains[k][at])));
    };
    let along = lines.output.along;
    lane.add_up(arguments.chains, chain, |sum, total| {
        let line = lines.output.line(thread, lane.major.into(), lane.column.into());
        if sum < outputs {
            line.offset((first_output + i64::from(sum)) * along).store(0, total);
        }
    });
}

/// Sets the first `always` vectors to `load(index)`, and then, two at a time, enough for `count` values.
#[inline(always)]
fn load_groups<T, const P: usize, const N: usize>(
    vectors: &mut [[T; P]; N],
    always: usize,
    count: u32,
    mut load: impl FnMut(u32) -> T,
) {
    unroll!(first in 0..N => if first % 2 == 0 && (first <= always || (((first - always) * P) as u32) < count) {
        unroll!(k in 0..2 => unroll!(at in 0..P => vectors[first + k][at] = load(((first + k) * P + at) as u32)));
    });
}

/// Decimates by any ratio, [`VECTORS`] outputs of each of `P` repeats to a unit.
///
/// Unless `up` is 1, the lanes must number `fold`, a power of two.
#[inline(always)]
pub fn thin<M: Thread, T: Number, const P: usize>(thread: M, arguments: &FoldedArguments<T>) {
    let FoldedArguments { any, repeats, .. } = arguments;
    let (lines, fold, lane) = (&any.lines, any.phases.fold, Lane::new(thread, arguments));
    let (outer, set) = unravel(lane.major, repeats.count.div_ceil(P as u32));
    let first_output = lane.tile * VECTORS as u32;
    let outputs = (repeats.period - first_output).min(VECTORS as u32);
    let locate = |k: u32| repeats.locate(outer, (set * P as u32 + k).min(repeats.count - 1));
    let chain = |column: u32| {
        // Sample `j` from the unit's first is term `j - starts[r]` of output `r`.
        let first = any.window(first_output.into()).first;
        let (mut starts, mut counts, mut rows) = ([0; VECTORS], [0; VECTORS], [0; VECTORS]);
        unroll!(r in 0..VECTORS => {
            let window = any.window((first_output + (r as u32).min(outputs - 1)).into());
            (starts[r], counts[r], rows[r]) = ((window.first - first) as u32, window.count, any.phases.row(window));
        });
        let span = starts[VECTORS - 1] + any.phases.reach();
        let terms = if repeats.advance == 0 { any.clip(first, span) } else { 0..span };
        let first_of = |k: u32| first + locate(k).1 * i64::from(repeats.advance);
        let inside = first + i64::from(terms.start) + locate(0).1 * i64::from(repeats.advance) >= 0
            && first_of(P as u32 - 1) + i64::from(terms.end) <= lines.extent.samples;

        let (taps, rest) = (
            any.taps(thread, outer, lane.column),
            divide(terms.start.into(), fold.into()).1 as u32,
        );
        let start = terms.start - rest + column + if column < rest { fold } else { 0 };
        let signals =
            crate::unroll_array!(k in 0..P => any.signal(thread, locate(k as u32).0, lane.column));
        let places = crate::unroll_array!(k in 0..P => signals[k].at(first_of(k as u32)));
        let mut chains = const { [[T::ZERO; P]; VECTORS] };
        for_strided(
            start,
            terms.end,
            fold,
            #[inline(always)]
            |j| {
                let mut samples = const { [T::ZERO; P] };
                if inside {
                    unroll!(k in 0..P => samples[k] = places[k].offset(i64::from(j) * lines.input.along).load(0));
                } else {
                    unroll!(k in 0..P => samples[k] = signals[k].extended(first_of(k as u32) + i64::from(j)));
                }
                // Clamped, since a test would make each load wait for those before it.
                let mut weights = const { [T::ZERO; VECTORS] };
                unroll!(r in 0..VECTORS => {
                    weights[r] = taps.look_up::<1>(rows[r] + j.wrapping_sub(starts[r]).min(counts[r].max(1) - 1))[0];
                });
                unroll!(r in 0..VECTORS => if j.wrapping_sub(starts[r]) < counts[r] {
                    unroll!(k in 0..P => chains[r][k] = samples[k].fma(weights[r], chains[r][k]));
                });
            },
        );
        unroll!(r in 0..VECTORS => {
            let turned = if any.phases.up == 1 { lane.index } else { column.wrapping_sub(starts[r]) & (fold - 1) };
            unroll!(k in 0..P => lane.place_of(turned).store((k * VECTORS + r) as u32 * lane.pitch, chains[r][k]));
        });
    };
    lane.add_up(arguments.chains, chain, |sum, total| {
        let (k, r) = (sum / VECTORS as u32, sum % VECTORS as u32);
        let (line, periods) = locate(k);
        let index = periods * i64::from(repeats.period) + i64::from(first_output + r);
        if r < outputs && set * P as u32 + k < repeats.count && index < lines.length {
            let line = lines.output.line(thread, line.into(), lane.column.into());
            line.offset(index * lines.output.along).store(0, total);
        }
    });
}
