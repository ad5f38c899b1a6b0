//! Direct convolution down columns, with neighbouring threads on neighbouring columns.
//!
//! A block walks down its columns a tile at a time, and keeps the rows under the filter in shared
//! memory. It asks for the next tile's rows before it sums the present one, so that it seldom waits.
//! Filters too long for that are better served by turning the columns into rows.

use super::lines::{Filters, Lines, staged_bytes, unravel};
use crate::block::strip::{self, ROWS, Strip};
use crate::thread::window::Tap;
use crate::{Number, Thread, View};

/// The largest block.
pub const THREADS: u32 = 128;

/// The blocks that share a multiprocessor. A thread holds its sums, its window and its next rows.
pub const RESIDENT: u32 = 3;

/// The arguments of [`column()`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ColumnArguments<T, H> {
    /// The columns.
    pub lines: Lines<T>,
    /// The reversed taps.
    pub filters: Filters<H>,
    /// The number of columns.
    pub inner: i64,
    /// The blocks down and across one image.
    pub blocks: [u32; 2],
    /// The rows of a block: a whole number of tiles.
    pub walk: u32,
}

/// The rows of a tile.
pub const fn height(threads: u32) -> u32 {
    threads / 32 * ROWS as u32
}

/// The shared memory of a block: a tile, and as many more as hold the rest of the last window.
pub const fn shared_bytes<H>(threads: u32, taps: u32) -> u32 {
    let height = height(threads);
    staged_bytes::<H>(taps) + strip::shared_bytes(height + (taps - 1).next_multiple_of(height))
}

/// Filters columns. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn column<M: Thread, T: Number, H: Tap<T>, const P: usize, const BY_PARTS: bool>(
    thread: M,
    arguments: &ColumnArguments<T, H>,
) {
    let &ColumnArguments { ref lines, ref filters, inner, blocks, walk } = arguments;
    let (index, across) = unravel(thread.block(), blocks[1]);
    let (outer, down) = unravel(index, blocks[0]);
    let strip = Strip::<M, T, P>::new(thread, thread.shared(staged_bytes::<H>(filters.taps)));
    let (height, width) = (height(thread.block_size()), Strip::<M, T, P>::WIDTH);
    let slabs = unravel(filters.taps - 1 + height - 1, height).0;
    let held = (slabs + 1) * height;
    let first_row = i64::from(down) * i64::from(walk);
    // The last strip steps back to be whole, and stores only its own columns.
    let own_column = i64::from(across) * i64::from(width);
    let first_column = own_column.min(inner - i64::from(width)).max(0);
    let (skipped, columns) =
        ((own_column - first_column) as u32, (inner - first_column).min(width.into()) as u32);

    // A thread past the last column repeats that column, and stores nothing of it.
    let source = |column: u32| i64::from(column.min(columns - 1));
    let (taps, image) = (thread.shared(0), lines.column(thread, outer.into(), first_column));
    let along = lines.output.along;
    let corner = lines.output.line(thread, outer.into(), first_row * along + first_column);
    let total = (lines.length - first_row).min(walk.into()) as u32;
    // Whole bands, through the row that the window loads past its last.
    let needed = total.next_multiple_of(ROWS as u32) + filters.taps.next_multiple_of(ROWS as u32);

    let (top, whole) = (lines.origin + first_row, columns == width);
    strip.load(&image, (source, whole), top, needed.min(held));
    filters.stage(thread, outer, 0, filters.taps, taps);
    let mut done = 0;
    loop {
        thread.sync_block();
        let (rows, next) = (total - done, done + held + strip.first_row());
        let wanted = rows > height && next < needed;
        let fetched =
            if wanted && whole { strip.fetch(&image, top + i64::from(next)) } else { None };
        if strip.first_row() < rows {
            let sums = strip.filter::<H, BY_PARTS>(taps, filters.taps);
            let corner = corner.offset(i64::from(done) * along);
            strip.store((corner, along), rows, skipped..columns, |row, column| sums[row][column]);
        }
        if rows <= height {
            return;
        }
        thread.sync_block();
        strip.scroll(slabs, needed - done);
        if wanted {
            strip.append(slabs, fetched, (&image, top + i64::from(next), source));
        }
        done += height;
    }
}
