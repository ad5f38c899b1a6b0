//! Turning columns into rows and back, so that the kernels for rows serve any axis.
//!
//! A tile is as many columns wide as the array, up to a warp, and as tall as makes its size
//! constant. Interleaved stereo therefore moves as fast as an image.

use super::lines::{Lines, unravel};
use crate::block::signal::Source;
use crate::{Plain, Thread, View, unroll};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The elements in a tile: 64 bytes for each thread.
pub const fn tile_len<T>() -> u32 {
    THREADS * 64 / size_of::<T>() as u32
}

/// The arguments of [`gather`] and [`scatter`].
///
/// The side that is rows has one for each `(outer, column)`, in that order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TransposeArguments<T> {
    /// Output `m` of a line is its input at `origin + m`.
    pub lines: Lines<T>,
    /// The number of columns.
    pub inner: i64,
    /// The blocks down and across one image.
    pub tiles: [u32; 2],
    /// A tile is `1 << width_log2` columns wide, 32 at most.
    pub width_log2: u32,
}

/// The shared memory of a block.
pub const fn shared_bytes<T>() -> u32 {
    (tile_len::<T>() + 32) * size_of::<T>() as u32
}

/// A block's tile, which shared memory holds column by column.
struct TransposeTile<M: Thread, T: Plain> {
    thread: M,
    width_log2: u32,
    outer: i64,
    first_row: i64,
    first_column: i64,
    rows: u32,
    columns: u32,
    memory: M::Shared<T>,
}

impl<M: Thread, T: Plain> TransposeTile<M, T> {
    const LEN: u32 = tile_len::<T>();

    #[inline(always)]
    fn new(thread: M, arguments: &TransposeArguments<T>) -> Self {
        let &TransposeArguments { ref lines, inner, tiles, width_log2 } = arguments;
        let (index, across) = unravel(thread.block(), tiles[1]);
        let (outer, down) = unravel(index, tiles[0]);
        let first_row = i64::from(down) * i64::from(Self::LEN >> width_log2);
        let first_column = i64::from(across) << width_log2;
        Self {
            thread,
            width_log2,
            outer: outer.into(),
            first_row,
            first_column,
            rows: (lines.length - first_row).min((Self::LEN >> width_log2).into()) as u32,
            columns: (inner - first_column).min(1 << width_log2) as u32,
            memory: thread.shared(0),
        }
    }

    /// The padding staggers the columns that one warp touches across the banks.
    #[inline(always)]
    fn place(&self, row: u32, column: u32) -> M::Shared<T> {
        self.memory.offset((column * ((Self::LEN + 32) >> self.width_log2) + row).into())
    }

    /// The thread's share with neighbours across a row: its first row, its column, the distance
    /// between its rows, and their number.
    #[inline(always)]
    fn across(&self) -> (u32, u32, u32, u32) {
        let (index, step) = (self.thread.index(), THREADS >> self.width_log2);
        let (row, column) = (index >> self.width_log2, index & ((1 << self.width_log2) - 1));
        let count = (self.rows + step - 1 - row) >> step.trailing_zeros();
        (row, column, step, if column < self.columns { count } else { 0 })
    }

    /// The thread's element `k` with neighbours down a column, as row and column.
    #[inline(always)]
    fn down(&self, k: usize) -> (u32, u32) {
        let height_log2 = Self::LEN.ilog2() - self.width_log2;
        let element = self.thread.index() + k as u32 * THREADS;
        (element & ((1 << height_log2) - 1), element >> height_log2)
    }
}

/// Copies columns to rows, extending them by the edge rule. `N` elements take 64 bytes.
#[inline(always)]
pub fn gather<M: Thread, T: Plain, const N: usize>(thread: M, arguments: &TransposeArguments<T>) {
    let (lines, tile) = (&arguments.lines, TransposeTile::new(thread, arguments));
    let (row, column, step, count) = tile.across();
    let signal = lines.column(thread, tile.outer, tile.first_column + i64::from(column));
    let (first, own) = (lines.origin + tile.first_row + i64::from(row), tile.place(row, column));
    signal.gather::<N, 0>(first, step, count, |n, sample| own.store(n * step, sample));
    thread.sync_block();

    let corner = tile.outer * arguments.inner + tile.first_column;
    let corner = lines.output.line(thread, corner, tile.first_row);
    unroll!(k in 0..N => {
        let (row, column) = tile.down(k);
        if row < tile.rows && column < tile.columns {
            let value = tile.place(row, column).load(0);
            corner.offset(i64::from(column) * lines.output.outer).store(row, value);
        }
    });
}

/// Copies rows to columns. The rows' `along` may be more than 1, which decimates them.
#[inline(always)]
pub fn scatter<M: Thread, T: Plain, const N: usize>(thread: M, arguments: &TransposeArguments<T>) {
    let (lines, tile) = (&arguments.lines, TransposeTile::new(thread, arguments));
    let input = &lines.input;
    let corner = tile.outer * arguments.inner + tile.first_column;
    let corner = input.line(thread, corner, tile.first_row * input.along);
    let load = |(row, column): (u32, u32)| {
        corner.offset(i64::from(column) * input.outer + i64::from(row) * input.along).load(0)
    };
    // Clamping, where a test would make each load wait for those before it.
    let mut values = const { [T::ZERO; N] };
    unroll!(k in 0..N => {
        let (row, column) = tile.down(k);
        values[k] = load((row.min(tile.rows - 1), column.min(tile.columns - 1)));
    });
    unroll!(k in 0..N => {
        let (row, column) = tile.down(k);
        tile.place(row, column).store(0, values[k]);
    });
    thread.sync_block();

    let (row, column, step, count) = tile.across();
    let (own, along) = (tile.place(row, column), lines.output.along);
    let output = lines.output.line(thread, tile.outer, tile.first_column + i64::from(column));
    let mut output = output.offset((tile.first_row + i64::from(row)) * along);
    unroll!(n in 0..N => {
        if (n as u32) < count {
            output.store(0, own.load(n as u32 * step));
        }
        output = output.offset(i64::from(step) * along);
    });
}
