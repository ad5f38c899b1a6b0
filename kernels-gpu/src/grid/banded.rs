//! Short sums at any rate and in any layout, as the product of two matrices.
//!
//! The [`Repeats`] of an output meet the same taps. A block lays the samples of many repeats side by
//! side in shared memory. A warp takes [`GROUP`] neighbouring outputs, and lays their taps side by
//! side too: a band, padded with zeros where one window reaches past another. A thread then does
//! `GROUP * P` multiply-adds for one row of each.
//!
//! Zero times NaN is NaN. So a block that finds a sum not finite starts again, and skips the padding.

use super::lines::unravel;
use super::phases::{AnyLines, Repeats};
use crate::block::matrix::{Matrix, Walk, copy_strided};
use crate::block::signal::{Extent, Source, for_outside, for_strided};
use crate::thread::index::Divisor;
use crate::{Number, Thread, View, unroll, unroll_array};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The neighbouring outputs that a thread sums.
pub const GROUP: usize = 8;

/// The arguments of [`banded`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BandedArguments<T> {
    /// The lines. Those of one block take one filter.
    pub any: AnyLines<T>,
    /// The lines' repeats.
    pub repeats: Repeats,
    /// What a block takes.
    pub tile: BandedTile,
    /// Blocks go across the columns, then along a period, then over the repeats.
    pub blocks: [Divisor; 3],
}

/// The part of a problem that one block takes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BandedTile {
    /// The neighbouring lines.
    pub width: u32,
    /// The repeats of each. Together they are at most [`BandedTile::columns`].
    pub runs: u32,
    /// The groups of outputs of each repeat: 1, 2, 4 or 8.
    pub groups: u32,
    /// The samples of each repeat in shared memory at a time.
    pub stage: u32,
    /// The most samples that one group needs.
    pub band: u32,
    /// Whether a warp's lines are neighbours enough to store their sums from its registers.
    pub is_wide: bool,
}

impl BandedTile {
    /// The most repeats of all lines that a block with `groups` can sum.
    pub const fn columns<T>(groups: u32) -> u32 {
        THREADS / groups * 16 / size_of::<T>() as u32
    }

    const fn band_bytes<T>(&self) -> u32 {
        self.band * (GROUP * size_of::<T>()) as u32
    }

    /// The shared memory of a block: the bands, then the samples, whose place the sums take.
    pub const fn shared_bytes<T>(&self) -> u32 {
        let outputs = self.groups * GROUP as u32;
        let rows = if self.stage > outputs { self.stage } else { outputs };
        self.groups * self.band_bytes::<T>()
            + self.width * self.runs * (rows | 1) * size_of::<T>() as u32
    }
}

/// A block's place in the problem.
struct BandedBlock<'a, M, T> {
    thread: M,
    arguments: &'a BandedArguments<T>,
    outer: u32,
    first_column: u32,
    first_output: u32,
    first_repeat: u32,
    /// The block's outputs.
    sums: Matrix,
}

/// Filters lines. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn banded<M: Thread, T: Number, const P: usize>(thread: M, arguments: &BandedArguments<T>) {
    let (BandedArguments { any, repeats, tile, .. }, block) =
        (arguments, BandedBlock::new(thread, arguments));
    any.lines.prefetch_in_order(thread, any.share);
    let (warp, lane) = (thread.index() / 32, thread.index() % 32);
    let (group, warp_in_group) = (warp & (tile.groups - 1), warp >> tile.groups.trailing_zeros());
    let band = thread.shared::<T>(group * tile.band_bytes::<T>());
    let matrix = thread.shared::<T>(tile.groups * tile.band_bytes::<T>());
    let (columns, first_column) =
        (block.sums.width * block.sums.runs, warp_in_group * 32 * P as u32);
    let is_live = group * (GROUP as u32) < block.sums.rows && first_column < columns;

    // Rows count from the oldest sample of the block's first output.
    let oldest = any.window(block.first_output.into());
    let first = oldest.first;
    let window = |output: u32| any.phases.later(oldest, output.min(block.sums.rows - 1));
    let row_of = |output: u32| (window(output).first - first) as u32;
    let (span, own) = (row_of(u32::MAX) + any.phases.reach(), group * GROUP as u32);
    let rows = if repeats.advance == 0 { any.clip(first, span) } else { 0..span };
    let needed = row_of(own)..row_of(own + GROUP as u32 - 1) + any.phases.reach();
    // Each thread lays out taps of one output of its group.
    let laid = window(own + lane % GROUP as u32);
    let taps = (any.taps(thread, block.outer, block.first_column), any.phases.row(laid));

    let mut skips_padding = false;
    let sums = loop {
        let mut sums = const { [[T::ZERO; P]; GROUP] };
        for_strided(
            rows.start,
            rows.end,
            tile.stage,
            #[inline(always)]
            |start| {
                let stage = start..rows.end.min(start + tile.stage);
                let (from, to) = (needed.start.max(stage.start), needed.end.min(stage.end));
                let samples =
                    Matrix { rows: stage.end - start, pitch: tile.stage | 1, ..block.sums };
                if start > rows.start {
                    thread.sync_block();
                }
                let terms = from.wrapping_sub((laid.first - first) as u32);
                let share = [lane, warp_in_group, (THREADS / 32) >> tile.groups.trailing_zeros()];
                lay_band((band, to.saturating_sub(from)), share, taps, terms, laid.count);
                block.load::<P>(&samples, matrix, first + i64::from(start));
                thread.sync_block();
                if is_live && from < to {
                    let places = unroll_array!(k in 0..P => {
                        let column = (first_column + lane + 32 * k as u32).min(columns - 1);
                        matrix.offset((column * samples.pitch + from - start).into())
                    });
                    multiply(&mut sums, band, places, to - from, skips_padding);
                }
            },
        );
        let mut total = T::ZERO;
        unroll!(r in 0..GROUP => unroll!(k in 0..P => total = total + sums[r][k]));
        if !thread.sync_block_any(!total.is_finite()) || skips_padding {
            break sums;
        }
        skips_padding = true;
    };

    if tile.is_wide {
        return unroll!(k in 0..P => if is_live && first_column + lane + 32 * (k as u32) < columns {
            block.store_column(first_column + lane + 32 * k as u32, own, unroll_array!(r in 0..GROUP => sums[r][k]));
        });
    }
    unroll!(k in 0..P => if is_live && first_column + lane + 32 * (k as u32) < columns {
        let place = matrix.offset(((first_column + lane + 32 * k as u32) * block.sums.pitch + own).into());
        unroll!(r in 0..GROUP => place.store(r as u32, sums[r][k]));
    });
    thread.sync_block();
    block.store::<P>(matrix);
}

/// Fills a thread's share of `rows` rows of a band, which a group's warps lay out in turns. Row 0
/// holds term `first` of the `count` that lie at `start` in `taps`, and may come before them.
///
/// Padding is minus zero, which no tap is once zero has been added to it.
#[inline(always)]
fn lay_band<T: Number>(
    (band, rows): (impl View<T>, u32),
    [lane, warp_in_group, warps_per_group]: [u32; 3],
    (taps, start): (impl View<T>, u32),
    first: u32,
    count: u32,
) {
    const IN_FLIGHT: usize = 8;
    /// The rows that a warp covers at once, and in a turn.
    const APART: u32 = 32 / GROUP as u32;
    const TURN: u32 = IN_FLIGHT as u32 * APART;
    for_strided(
        warp_in_group * TURN + lane / GROUP as u32,
        rows,
        warps_per_group * TURN,
        #[inline(always)]
        |row| {
            let to = band.offset((row * GROUP as u32 + lane % GROUP as u32).into());
            let term = |k: usize| first.wrapping_add(row).wrapping_add(k as u32 * APART);
            if term(0) < count && term(IN_FLIGHT - 1) < count && TURN - APART < rows - row {
                let from = taps.offset((start + term(0)).into());
                let values =
                    unroll_array!(k in 0..IN_FLIGHT => from.look_up::<1>(k as u32 * APART)[0]);
                return unroll!(k in 0..IN_FLIGHT => to.store(32 * k as u32, values[k] + T::ZERO));
            }
            let values = unroll_array!(k in 0..IN_FLIGHT => taps.look_up::<1>(start + term(k).min(count.max(1) - 1))[0]);
            unroll!(k in 0..IN_FLIGHT => if k as u32 * APART < rows - row {
                to.store(32 * k as u32, if term(k) < count { values[k] + T::ZERO } else { -T::ZERO });
            });
        },
    );
}

/// Adds the products of `rows` rows of the band and of the thread's columns.
#[inline(always)]
fn multiply<T: Number, const P: usize>(
    sums: &mut [[T; P]; GROUP],
    mut band: impl View<T>,
    mut columns: [impl View<T>; P],
    mut rows: u32,
    skips_padding: bool,
) {
    macro_rules! steps {
        ($count:literal, $counts:expr) => {{
            unroll!(row in 0..$count => {
                let samples = unroll_array!(k in 0..P => columns[k].load(row as u32));
                unroll!(first in 0..GROUP => if first % P == 0 {
                    let taps = band.load_array::<P>((row * GROUP + first) as u32);
                    unroll!(r in 0..P => if $counts(taps[r]) {
                        unroll!(k in 0..P => sums[first + r][k] = samples[k].fma(taps[r], sums[first + r][k]));
                    });
                });
            });
            unroll!(k in 0..P => columns[k] = columns[k].offset($count));
            (band, rows) = (band.offset($count * GROUP as i64), rows - $count);
        }};
    }
    while skips_padding && rows > 0 {
        steps!(1, |tap: T| tap.part(0) != (-T::ZERO).part(0));
    }
    while rows >= 8 {
        steps!(8, |_| true);
    }
    while rows >= 2 {
        steps!(2, |_| true);
    }
    while rows > 0 {
        steps!(1, |_| true);
    }
}

impl<'a, M: Thread, T: Number> BandedBlock<'a, M, T> {
    #[inline(always)]
    fn new(thread: M, arguments: &'a BandedArguments<T>) -> Self {
        let BandedArguments { any, repeats, tile, blocks } = arguments;
        let (rest, across) = blocks[0].unravel(thread.block());
        let (rest, along) = blocks[1].unravel(rest);
        let (outer, set) = blocks[2].unravel(rest);
        let outputs = tile.groups * GROUP as u32;
        let (first_column, first_output, first_repeat) =
            (across * tile.width, along * outputs, set * tile.runs);
        let sums = Matrix {
            width: tile.width.min(any.inner - first_column),
            runs: tile.runs.min(repeats.count - first_repeat),
            rows: outputs.min(repeats.period - first_output),
            pitch: outputs | 1,
        };
        Self { thread, arguments, outer, first_column, first_output, first_repeat, sums }
    }

    /// A walk's line, and the distance between its elements, in lines and along one. The last number
    /// is how far its first lies past the block's first row, with periods `period` long.
    #[inline(always)]
    fn trace(&self, walk: &Walk, period: u32) -> (u32, [u32; 2], i64) {
        let repeats = &self.arguments.repeats;
        let (line, periods) = repeats.locate(self.outer, self.first_repeat + walk.first[0]);
        let steps = if repeats.advance == 0 {
            walk.step
        } else {
            [0, walk.step[0] * period + walk.step[1]]
        };
        (line, steps, periods * i64::from(period) + i64::from(walk.first[1]))
    }

    /// Fills `samples` with the extended signal, from index `first` of the first repeat on.
    #[inline(always)]
    fn load<const P: usize>(&self, samples: &Matrix, memory: M::Shared<T>, first: i64) {
        let BandedArguments { any, repeats, .. } = self.arguments;
        samples.walks(
            self.thread,
            [2 * P as u32, 8 * P as u32],
            #[inline(always)]
            |walk| {
                let (line, [lines, step], past) = self.trace(&walk, repeats.advance);
                let signal = any.signal(self.thread, line, self.first_column + walk.across);
                let (mut first, to) = (first + past, memory.offset(walk.places[0].into()));
                if step == 0 {
                    // All its elements lie at one index, so the edge rule is asked once.
                    first = signal.extent.source(first).unwrap_or(-1);
                }
                let inside = match step {
                    0 => 0..if first < 0 { 0 } else { walk.count },
                    _ => signal.extent.inside(first, step, walk.count),
                };
                let distance =
                    i64::from(lines) * any.lines.input.outer + i64::from(step) * signal.stride;
                let from = signal.at(first).offset(i64::from(inside.start) * distance);
                let place = |n: u32| to.offset((n * walk.places[1]).into());
                let (count, to) =
                    (inside.end - inside.start, (place(inside.start), walk.places[1].into()));
                if count > 4 * P as u32 {
                    copy_strided::<T, P, 8>(count, (from, distance), to);
                } else {
                    copy_strided::<T, P, 4>(count, (from, distance), to);
                }
                for_outside(&inside, walk.count, 0, 1, |n| {
                    place(n).store(0, signal.extended(first + i64::from(n) * i64::from(step)));
                });
            },
        );
    }

    /// Writes the outputs of one `column` from its `row` on.
    #[inline(always)]
    fn store_column(&self, column: u32, row: u32, sums: [T; GROUP]) {
        let BandedArguments { any: AnyLines { lines, .. }, repeats, .. } = self.arguments;
        let (run, across) = unravel(column, self.sums.width);
        let (line, periods) = repeats.locate(self.outer, self.first_repeat + run);
        let first = periods * i64::from(repeats.period) + i64::from(self.first_output + row);
        let count = (lines.length - first).clamp(0, (self.sums.rows - row).into()) as u32;
        let along = lines.output.along;
        let mut to = lines.output.line(
            self.thread,
            line.into(),
            i64::from(self.first_column + across) + first * along,
        );
        unroll!(r in 0..GROUP => {
            if (r as u32) < count {
                to.store(0, sums[r]);
            }
            to = to.offset(along);
        });
    }

    #[inline(always)]
    fn store<const P: usize>(&self, memory: M::Shared<T>) {
        let BandedArguments { any: AnyLines { lines, .. }, repeats, .. } = self.arguments;
        self.sums.walks(
            self.thread,
            [2 * P as u32, 4 * P as u32],
            #[inline(always)]
            |walk| {
                let (line, steps, past) = self.trace(&walk, repeats.period);
                let (first, output) = (i64::from(self.first_output) + past, &lines.output);
                let count = Extent { samples: lines.length, ..lines.extent }
                    .inside(first, steps[1], walk.count)
                    .end;
                let to = output.line(
                    self.thread,
                    line.into(),
                    i64::from(self.first_column + walk.across) + first * output.along,
                );
                let distance =
                    i64::from(steps[0]) * output.outer + i64::from(steps[1]) * output.along;
                copy_strided::<T, P, 4>(
                    count,
                    (memory.offset(walk.places[0].into()), walk.places[1].into()),
                    (to, distance),
                );
            },
        );
    }
}
