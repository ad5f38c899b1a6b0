//! Two short filters over an image, down its columns and then along its rows, in one pass.
//!
//! The image between the two filters never leaves shared memory. For the second filter neighbouring
//! threads take neighbouring rows, each a run of outputs within its row.

use super::lines::{Filters, Lines, TAP_ALIGNMENT, staged_bytes, unravel};
use crate::block::bins::magnitude;
use crate::block::segment::Packed;
use crate::block::signal::{EdgeRule, Extent, for_outside};
use crate::block::strip::{self, ROWS, Strip};
use crate::machine::{opaque, unknown_zero};
use crate::thread::by_parts::weigh;
use crate::thread::index::Divisor;
use crate::thread::window::Tap;
use crate::{Complex, Number, Thread, View, unroll};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The rows of a tile.
pub const HEIGHT: u32 = THREADS / 32 * ROWS as u32;

/// The most taps in either filter.
pub const LONGEST: u32 = THREADS / 2;

/// The most vectors in a thread's run along a row. Four runs and a halo fill a tile's 32.
const VECTORS: usize = 7;

/// The arguments of [`separable`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SeparableArguments<T, H> {
    /// The images, as columns.
    pub lines: Lines<T>,
    /// The reversed taps down the columns and along the rows.
    pub filters: [Filters<H>; 2],
    /// The length and the edge rule of a row.
    pub row_extent: Extent<T>,
    /// The oldest column under output column 0.
    pub row_origin: i64,
    /// The outputs in a row.
    pub row_length: i64,
    /// The blocks down an image and across it. The images are the lines' `outer`.
    pub tiles: [Divisor; 2],
}

/// The output columns of a block: four runs of whole vectors, with their halo inside the tile. It may be 0.
pub const fn tile_columns<T>(row_taps: u32) -> u32 {
    let vector = 16 / size_of::<T>() as u32;
    let vectors = (32 * vector + 1).saturating_sub(row_taps) / (4 * vector);
    4 * vector * if vectors < VECTORS as u32 { vectors } else { VECTORS as u32 }
}

/// Between the filters each row grows by a vector, and the last by a run.
const fn tile_bytes(column_taps: u32) -> u32 {
    strip::shared_bytes(HEIGHT + column_taps - 1) + (HEIGHT + VECTORS as u32) * 16
}

/// The shared memory of a block: the tile, then the taps.
pub const fn shared_bytes<H>(taps: [u32; 2]) -> u32 {
    tile_bytes(taps[0]) + staged_bytes::<H>(taps[0]) + staged_bytes::<H>(taps[1])
}

/// How the two terms of an output are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Join {
    /// By their sum.
    Sum,
    /// By the root of the sum of their squares.
    Magnitude,
}

/// The arguments of [`two_terms`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TwoTermsArguments<T, H> {
    /// The images, and the filters of the first term.
    pub first: SeparableArguments<T, H>,
    /// Those of the second, which are as long.
    pub second: [Filters<H>; 2],
    /// What is made of both.
    pub join: Join,
}

/// The distance between the rows of a tile after the first filter: an odd number of vectors, so that they start in different banks.
const PITCH_VECTORS: u32 = 33;

impl<T, H> SeparableArguments<T, H> {
    /// The image of a block, its first output's row and column, and its rows and columns of outputs.
    #[inline(always)]
    fn locate(&self, block: u32) -> (i64, [i64; 2], [u32; 2]) {
        let width = tile_columns::<T>(self.filters[1].taps);
        let (rest, across) = self.tiles[1].unravel(block);
        let (outer, down) = self.tiles[0].unravel(rest);
        let first_row = i64::from(down) * i64::from(HEIGHT);
        let first_column = i64::from(across) * i64::from(width);
        let rows = (self.lines.length - first_row).min(HEIGHT.into()) as u32;
        let columns = (self.row_length - first_column).min(width.into()) as u32;
        (i64::from(outer), [first_row, first_column], [rows, columns])
    }
}

/// Filters an image. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn separable<M: Thread, T: Number, H: Tap<T>, const P: usize, const BY_PARTS: bool>(
    thread: M,
    arguments: &SeparableArguments<T, H>,
) {
    let sums = filter_tile::<M, T, H, P, BY_PARTS>(thread, arguments, &arguments.filters, 0);
    store_tile::<M, T, H, P>(thread, arguments, sums);
}

/// Filters an image twice by parts, and joins the results. The second term finds its samples in the cache.
#[inline(always)]
pub fn two_terms<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    TwoTermsArguments { first, second, join }: &TwoTermsArguments<T, H>,
) {
    let filters = [0, 1].map(|axis| Filters { span: second[axis].span, ..first.filters[axis] });
    // A loop over the terms would spill registers.
    let earlier = filter_tile::<M, T, H, P, true>(thread, first, &first.filters, unknown_zero());
    let mut sums = filter_tile::<M, T, H, P, true>(thread, first, &filters, unknown_zero());
    unroll!(vector in 0..VECTORS => unroll!(k in 0..P => {
        let (a, b) = (earlier[vector][k], sums[vector][k]);
        sums[vector][k] = match join {
            Join::Sum => a + b,
            Join::Magnitude => T::unpack(0, magnitude(Complex::new(a.point().re, b.point().re)).point()),
        };
    }));
    store_tile::<M, T, H, P>(thread, first, sums);
}

/// Gives the thread's run of outputs, after a barrier. What follows from `zero` is worked out anew for each.
#[inline(always)]
fn filter_tile<M: Thread, T: Number, H: Tap<T>, const P: usize, const BY_PARTS: bool>(
    thread: M,
    arguments: &SeparableArguments<T, H>,
    [vertical, horizontal]: &[Filters<H>; 2],
    zero: u32,
) -> [[T; P]; VECTORS] {
    let SeparableArguments { lines, row_extent, .. } = arguments;
    let (tile, taps_start) = (thread.shared::<T>(zero), tile_bytes(vertical.taps));
    let vertical_taps = thread.shared::<H>(taps_start);
    let horizontal_taps = thread.shared::<H>(taps_start + staged_bytes::<H>(vertical.taps));
    let strip = Strip::<M, T, P>::new(thread, tile);
    let width = tile_columns::<T>(horizontal.taps);
    let (outer, [first_row, first_column], [rows, columns]) =
        arguments.locate(thread.block() + zero);

    // Each half of the block brings one filter, so that the taps are in flight along with the tile.
    let own_tap = |index: u32| {
        let (half, tap) = unravel(index, LONGEST);
        let (filter, staged) =
            if half == 0 { (*vertical, vertical_taps) } else { (*horizontal, horizontal_taps) };
        let places = (filter.of(thread, 0).offset(tap.into()), staged.offset(tap.into()));
        (tap < filter.taps.next_multiple_of(TAP_ALIGNMENT)).then_some(places)
    };
    let weight = own_tap(thread.index()).map_or(H::ZERO, |(from, _)| from.load(0));

    let left = arguments.row_origin + first_column;
    let full_width = Strip::<M, T, P>::WIDTH;
    lines.prefetch_below(thread, [outer, first_row + i64::from(vertical.taps), left], full_width);
    let whole = left >= 0 && left + i64::from(full_width) <= row_extent.samples;
    let source = |column: u32| {
        let column = left + i64::from(column);
        if whole { column } else { row_extent.source(column).unwrap_or(0) }
    };
    let image = lines.column(thread, outer, 0);
    strip.load(
        &image,
        (source, whole),
        lines.origin + first_row,
        rows.next_multiple_of(ROWS as u32) + vertical.taps - 1,
    );
    if let Some((_, to)) = own_tap(opaque(thread.index())) {
        to.store(0, weight);
    }
    thread.sync_block();

    let mut between = const { [[T::ZERO; P]; ROWS] };
    if strip.first_row() < rows {
        between = strip.filter::<H, BY_PARTS>(vertical_taps, vertical.taps);
    }
    thread.sync_block();

    let (pitch, lane) = (PITCH_VECTORS * P as u32, opaque(thread.index()) % 32);
    let band = tile.offset((strip.first_row() * pitch + lane).into());
    let place = |row: usize, column: usize| row as u32 * pitch + 32 * column as u32;
    unroll!(row in 0..ROWS => unroll!(column in 0..P => {
        band.store(place(row, column), between[row][column]);
    }));
    // Beside the image a constant edge is the constant itself, not a filtered column of it.
    if !whole && row_extent.rule == EdgeRule::Constant {
        let inside = row_extent.inside(left + i64::from(lane), 32, P as u32);
        for_outside(&inside, P as u32, 0, 1, |column| {
            unroll!(row in 0..ROWS => band.store(place(row, column as usize), row_extent.fill));
        });
    }
    let (run, row) = unravel(thread.index(), HEIGHT);
    if thread.index() < HEIGHT + VECTORS as u32 {
        // Windows load whole vectors, and run on into the next row for sums that are not kept.
        let vector = thread.index().min(HEIGHT - 1) * 32 + thread.index() + 32;
        tile.store_array(vector * P as u32, const { [T::ZERO; P] });
    }
    thread.sync_block();

    let start = run * (width / 4);
    let own = tile.offset((row * pitch + start).into());
    let mut sums = const { [[T::ZERO; P]; VECTORS] };
    if start < columns {
        let taps = (horizontal_taps, horizontal.taps);
        // A wider halo leaves room for shorter runs only. Testing the taps, and not `width`, also
        // bounds the first loop for the compiler.
        if horizontal.taps <= ((32 - 4 * VECTORS) * P + 1) as u32 {
            filter_run::<M, T, H, P, VECTORS, BY_PARTS>(&mut sums, own, taps);
        } else {
            filter_run::<M, T, H, P, { VECTORS - 1 }, BY_PARTS>(&mut sums, own, taps);
        }
    }
    thread.sync_block();
    sums
}

/// Writes each thread's run, through shared memory so that a warp's stores are contiguous.
#[inline(always)]
fn store_tile<M: Thread, T: Number, H, const P: usize>(
    thread: M,
    arguments: &SeparableArguments<T, H>,
    sums: [[T; P]; VECTORS],
) {
    let (lines, tile, pitch) = (&arguments.lines, thread.shared::<T>(0), PITCH_VECTORS * P as u32);
    let (width, (run, row)) =
        (tile_columns::<T>(arguments.filters[1].taps), unravel(thread.index(), HEIGHT));
    let own = tile.offset((row * pitch + run * (width / 4)).into());
    unroll!(vector in 0..VECTORS => if ((vector * P) as u32) < width / 4 {
        own.store_array((vector * P) as u32, sums[vector]);
    });
    thread.sync_block();

    let along = lines.output.along;
    // Worked out again, since the sums leave no register to keep it in.
    let (outer, [first_row, first_column], [rows, columns]) =
        arguments.locate(opaque(thread.block()));
    let corner = lines.output.line(thread, outer, first_row * along + first_column);
    let strip = Strip::<M, T, P>::new(thread, tile);
    let band = tile.offset((strip.first_row() * pitch + opaque(thread.index()) % 32).into());
    let sum = |row: usize, column: usize| band.load(row as u32 * pitch + 32 * column as u32);
    strip.store((corner, along), rows, 0..columns, sum);
}

/// Gives the first `V` vectors of `sums` the outputs of a `run`.
#[inline(always)]
fn filter_run<
    M: Thread,
    T: Number,
    H: Tap<T>,
    const P: usize,
    const V: usize,
    const BY_PARTS: bool,
>(
    sums: &mut [[T; P]; VECTORS],
    run: M::Shared<T>,
    (taps, count): (M::Shared<H>, u32),
) {
    let mut first = const { [[T::ZERO; P]; V] };
    weigh::<T, H, P, V, false, BY_PARTS>(
        &mut first,
        count,
        |i| run.load_array(i),
        |j| taps.load_array(j),
    );
    unroll!(vector in 0..V => sums[vector] = first[vector]);
}
