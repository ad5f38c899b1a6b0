//! A box of an array of any rank, as keys in shared memory.
//!
//! Its *columns* are the last axis with any interleaved channels, and its *rows* are all other axes together. A table
//! says where each row lies, so that loads and stores go through the box as through one flat array. Between them,
//! each *sweep* slides a window along one axis, from one buffer into the other. A last sweep down the rows stores its
//! outputs itself.

use core::ops::Range;

use super::{AXES, KeyedArrays, THREADS, WindowAxis, elements};
use crate::block::plane::pick;
use crate::block::signal::for_strided;
use crate::machine::{high_product, opaque};
use crate::thread::index::{Divisor, unravel};
use crate::thread::keys::Key;
use crate::{Span, Thread, View, unroll, unroll_array};

/// The loads that a thread has in flight. A buffer holds a whole number of these for each thread.
pub const BATCH: usize = 9;

/// The stores that a thread prepares together.
const STORES: usize = 4;

/// The shared memory of the table, for each row that is loaded.
pub const ROW_BYTES: u32 = 32;

/// The shape of a box in shared memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BoxShape {
    width: u32,
    height: u32,
    reciprocal: u32,
}

impl BoxShape {
    /// The most elements in a box, for which one multiplication finds the row of each.
    pub const MOST: usize = 1 << 16;

    /// The `width` is at least 2.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height, reciprocal: u32::MAX / width + 1 }
    }

    #[inline(always)]
    fn len(&self) -> u32 {
        self.width * self.height
    }

    #[inline(always)]
    fn row_of(&self, index: u32) -> u32 {
        high_product(index, self.reciprocal)
    }
}

/// One axis of a tile.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TileAxis {
    /// The arrays along it.
    pub axis: WindowAxis,
    /// The tiles that cover it.
    pub tiles: Divisor,
    /// The outputs of a tile.
    pub kept: u32,
    /// The length of the box as it is loaded, and after the last sweep.
    pub held: [Divisor; 2],
}

/// The tiles of a launch, one for each block.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tile {
    /// The arrays.
    pub arrays: KeyedArrays,
    /// How many elements of the input follow each other without a gap: all of them, or those of a row.
    pub gapless: i64,
    /// How many bytes past its own samples a block asks into the cache.
    pub lookahead: u64,
    /// The last axis but for the channels. Both its strides are their number.
    pub columns: TileAxis,
    /// The lines that are interleaved in a row.
    pub channels: Divisor,
    /// The box as it is loaded.
    pub loaded: BoxShape,
    /// The box after the last sweep.
    pub stored: BoxShape,
    /// Where the two buffers start in shared memory. The table lies before them.
    pub buffers: [u32; 2],
    /// How many of `rows` there are.
    pub rank: u32,
    /// The elements that one prefetch brings.
    pub per_cache_line: u32,
    /// The rows between the outputs of a run of the last sweep, or 0 if that goes along a row.
    pub rows_apart: u32,
    /// Whether the input has gaps between its rows.
    pub has_gaps: bool,
    /// The axes that number the rows, the fastest first.
    pub rows: [TileAxis; AXES - 1],
}

/// The pass of a window along one axis of a box of shape `(outer, along, stride)`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sweep {
    /// The places within a `stride` at which a whole window lies in the box.
    pub inner: Divisor,
    /// The distance between neighbours along the axis.
    pub stride: u32,
    /// The runs of outputs along it. A thread takes one at a time.
    pub along: Divisor,
    /// The distance between them.
    pub run_stride: u32,
    /// The distance from one `outer` to the next, before and after.
    pub outer: [u32; 2],
    /// The runs in the box.
    pub runs: u32,
    /// The length of the window along the axis.
    pub window: u32,
}

impl Sweep {
    /// Calls `run(samples, outputs)` for each of the thread's runs, with the index of its first in the two boxes.
    #[inline(always)]
    pub fn for_each(&self, thread: impl Thread, run: impl Fn(u32, u32)) {
        for_strided(
            thread.index(),
            self.runs,
            THREADS,
            #[inline(always)]
            |index| {
                let (rest, inner) = self.inner.unravel(index);
                let (outer, along) = self.along.unravel(rest);
                let first = along * self.run_stride + inner;
                run(outer * self.outer[0] + first, outer * self.outer[1] + first);
            },
        );
    }
}

impl Tile {
    /// The two buffers.
    #[inline(always)]
    pub fn buffers<M: Thread, K: Key>(&self, thread: M) -> [M::Shared<K>; 2] {
        [thread.shared(self.buffers[0]), thread.shared(self.buffers[1])]
    }

    /// The index of the tile's first output along its columns.
    #[inline(always)]
    fn first_column(&self, thread: impl Thread) -> u32 {
        self.columns.tiles.unravel(thread.block()).1 * self.columns.kept
    }

    /// The place in a row of the input at which the tile starts. It may lie outside.
    #[inline(always)]
    fn start(&self, thread: impl Thread) -> i64 {
        (self.columns.axis.origin + i64::from(self.first_column(thread)))
            * i64::from(self.channels.count)
    }

    /// Whether all of the tile's columns hold samples in the row at this offset, if only those of its neighbours.
    #[inline(always)]
    fn can_read(&self, thread: impl Thread, row: i64) -> bool {
        let first = self.start(thread) + if self.has_gaps { 0 } else { row };
        row >= 0 && first >= 0 && first + i64::from(self.loaded.width) <= self.gapless
    }

    /// Fills the table, and tells whether any of the thread's rows cannot be read as it lies.
    #[inline(always)]
    fn locate_rows(&self, thread: impl Thread) -> bool {
        let (KeyedArrays { input, output, keys }, mut any) = (&self.arrays, false);
        let (bytes, first_column) = (i64::from(keys.bytes), self.first_column(thread));
        let kept_columns = (self.columns.axis.length.count - first_column).min(self.columns.kept);
        for_strided(
            thread.index(),
            self.loaded.height,
            THREADS,
            #[inline(always)]
            |row| {
                let (mut block, mut rest) =
                    (self.columns.tiles.unravel(thread.block()).0, [row; 2]);
                let (mut from, mut is_kept) = (Some(0), true);
                let mut to = i64::from(first_column) * i64::from(self.channels.count);
                for number in 0..self.rank {
                    let TileAxis { axis, tiles, kept, held } = pick(&self.rows, number);
                    let (tile, loaded, stored);
                    (block, tile) = tiles.unravel(block);
                    (rest[0], loaded) = held[0].unravel(rest[0]);
                    (rest[1], stored) = held[1].unravel(rest[1]);
                    from = from.zip(axis.source(tile * kept + loaded)).map(|(sum, own)| sum + own);
                    is_kept &= stored < kept && tile * kept + stored < axis.length.count;
                    to += i64::from(tile * kept + stored) * axis.strides[1];
                }
                let from = from.unwrap_or(CONSTANT_ROW);
                let can_read = self.can_read(thread, from);
                let read = if can_read { from + self.start(thread) } else { 0 };
                let (before, end) = (
                    row * self.stored.width,
                    row * self.stored.width + kept_columns * self.channels.count,
                );
                let reads = input
                    .address()
                    .wrapping_add_signed((read - i64::from(row * self.loaded.width)) * bytes);
                let writes = output.address().wrapping_add_signed((to - i64::from(before)) * bytes);
                entry(thread, row).store_array(READS, [reads, from as u64]);
                entry(thread, row)
                    .store_array(WRITES, [writes, if is_kept { end.into() } else { 0 }]);
                any |= !can_read;
            },
        );
        any
    }

    /// Fills the first buffer and waits for the block. It tells whether the tile may hold a NaN.
    #[inline(always)]
    pub fn load<M: Thread, K: Key>(&self, thread: M) -> bool {
        let has_odd_row = thread.sync_block_any(self.locate_rows(thread));
        let (start, width, keys) = (self.start(thread), self.loaded.width, &self.arrays.keys);
        let mut largest = K::low(0);
        if i64::from(width) <= self.gapless {
            self.look_ahead(thread);
            largest = by_width!(keys.bytes, K, load_rows(thread, self));
        }
        let column = |place: i64| (place - start).max(0).min(width.into()) as u32;
        let inside =
            column(0)..column(self.columns.axis.extent.samples * i64::from(self.channels.count));
        if has_odd_row || inside.end - inside.start < width {
            thread.sync_block();
            largest = largest.greater(self.load_edges(thread, inside, has_odd_row));
        }
        thread.sync_block_any(largest > K::low(keys.largest))
    }

    /// Asks for what a later block will load to be brought into the cache.
    #[inline(always)]
    fn look_ahead(&self, thread: impl Thread) {
        let KeyedArrays { input, keys, .. } = &self.arrays;
        for_strided(
            thread.index() * self.per_cache_line,
            self.loaded.len(),
            THREADS * self.per_cache_line,
            |index| {
                let address = entry(thread, self.loaded.row_of(index))
                    .load(READS)
                    .wrapping_add((index * keys.bytes).into());
                let place = address - input.address() + self.lookahead;
                if place < input.len() {
                    thread.global(*input).offset(place as i64).prefetch(0);
                }
            },
        );
    }

    /// Puts right what [`load_rows`] took from outside the input's rows. It gives the largest of those keys.
    #[inline(always)]
    fn load_edges<M: Thread, K: Key>(&self, thread: M, inside: Range<u32>, has_odd_row: bool) -> K {
        let (keys, mut largest) = (&self.arrays.keys, K::low(0));
        let skipped = if has_odd_row { 0 } else { inside.end - inside.start };
        for_strided(
            thread.index(),
            (self.loaded.width - skipped) * self.loaded.height,
            THREADS,
            #[inline(always)]
            |index| {
                let (row, column) = unravel(index, self.loaded.width - skipped);
                let column = if column < inside.start { column } else { column + skipped };
                let (index, row) =
                    (row * self.loaded.width + column, entry(thread, row).load(READS + 1) as i64);
                if inside.contains(&column) && self.can_read(thread, row) {
                    return;
                }
                let (column, channel) = self.channels.unravel(column);
                let key = match self.columns.axis.source(self.first_column(thread) + column) {
                    Some(source) if row != CONSTANT_ROW => {
                        let offset = row + source + i64::from(channel);
                        by_width!(keys.bytes, K, load_one(thread, &self.arrays, offset))
                    }
                    _ => K::low(keys.fill),
                };
                largest = largest.greater(key);
                thread.shared::<K>(self.buffers[0]).store(index, key);
            },
        );
        largest
    }

    /// Waits for the block, and writes the outputs from `buffer`.
    #[inline(always)]
    pub fn store<M: Thread, K: Key>(&self, thread: M, buffer: M::Shared<K>) {
        thread.sync_block();
        by_width!(self.arrays.keys.bytes, K, store_rows(thread, self, buffer));
    }

    /// Writes a run of the last sweep, from this `index` of the box on, if that goes down the rows.
    #[inline(always)]
    pub fn store_run<M: Thread, K: Key, const RUN: usize>(
        &self,
        thread: M,
        index: u32,
        keys: [K; RUN],
    ) {
        by_width!(self.arrays.keys.bytes, K, store_run<RUN>(thread, self, index, &keys));
    }
}

/// A row's entry in the table. Its addresses are those that element 0 of the box would have, so that an element's own
/// follows from its index alone.
#[inline(always)]
fn entry<M: Thread>(thread: M, row: u32) -> M::Shared<u64> {
    thread.shared(row * ROW_BYTES)
}

/// In an entry: the address to load from, and then the offset of the row in the input, or [`CONSTANT_ROW`].
const READS: u32 = 0;
const CONSTANT_ROW: i64 = -1;
/// The address to store to, and then the index at which the row's outputs end.
const WRITES: u32 = 2;

/// The element `index` places past an `address` of the table.
#[inline(always)]
fn element<M: Thread, E: Key>(thread: M, address: u64, index: u32) -> M::Global<E> {
    thread.global(Span::new(address.wrapping_add(u64::from(index) * size_of::<E>() as u64), 1))
}

#[inline(always)]
fn load_one<M: Thread, E: Key, K: Key>(thread: M, arrays: &KeyedArrays, offset: i64) -> K {
    K::low(elements::<M, E>(thread, arrays.input).offset(offset).load(0).key(&arrays.keys).into())
}

/// Loads the box without a test, since that would make each load wait. It gives the largest of the thread's keys.
#[inline(always)]
fn load_rows<M: Thread, E: Key, K: Key>(thread: M, tile: &Tile) -> K {
    let (len, mut largest) = (tile.loaded.len(), K::low(0));
    for_strided(
        thread.index(),
        len,
        BATCH as u32 * THREADS,
        #[inline(always)]
        |first| {
            let samples = unroll_array!(k in 0..BATCH => {
                let index = (first + k as u32 * THREADS).min(len - 1);
                element::<M, E>(thread, entry(thread, tile.loaded.row_of(index)).load(READS), index).load(0)
            });
            unroll!(k in 0..BATCH => {
                let key = K::low(samples[k].key(&tile.arrays.keys).into());
                if size_of::<E>() > 1 {
                    largest = largest.greater(key);
                }
                thread.shared::<K>(tile.buffers[0]).offset(first.into()).store(k as u32 * THREADS, key);
            });
        },
    );
    largest
}

#[inline(always)]
fn store_rows<M: Thread, E: Key, K: Key>(thread: M, tile: &Tile, buffer: M::Shared<K>) {
    let len = tile.stored.len();
    for_strided(
        thread.index(),
        len,
        STORES as u32 * THREADS,
        #[inline(always)]
        |first| {
            let index = |k: usize| first + k as u32 * THREADS;
            let entries = unroll_array!(k in 0..STORES => {
                entry(thread, tile.stored.row_of(index(k).min(len - 1))).load_array::<2>(WRITES)
            });
            unroll!(k in 0..STORES => if index(k) < entries[k][1] as u32 {
                let key = E::low(buffer.offset(first.into()).load(k as u32 * THREADS).into());
                element(thread, entries[k][0], index(k)).store(0, key.bits(&tile.arrays.keys));
            });
        },
    );
}

#[inline(always)]
fn store_run<M: Thread, E: Key, K: Key, const RUN: usize>(
    thread: M,
    tile: &Tile,
    mut index: u32,
    keys: &[K; RUN],
) {
    let (mut row, rows_apart) = (tile.stored.row_of(index), opaque(tile.rows_apart));
    unroll!(k in 0..RUN => {
        let [address, end] = entry(thread, row).load_array(WRITES);
        if index < end as u32 {
            element(thread, address, index).store(0, E::low(keys[k].into()).bits(&tile.arrays.keys));
        }
        (row, index) = (row + rows_apart, index + rows_apart * tile.stored.width);
    });
}
