//! A tile of an array that is filtered along two axes, its rows and its columns, and perhaps more.
//!
//! Columns are counted with their interleaved channels, so that neighbouring threads touch neighbouring
//! elements. Each thread has one column of one *band* of rows. In shared memory a column is contiguous,
//! so a window slides down it as it does along a row. Small planes share a block.

use super::segment::Packed;
use super::signal::{Extent, for_outside, for_strided};
use super::stored::Conversion;
use crate::machine::{opaque, unknown_zero};
use crate::thread::index::{Divisor, unravel};
use crate::{Number, Thread, View, unroll};

/// The most axes that a kernel's arguments describe.
pub const AXES: usize = 16;

/// Element `number` of an array among a kernel's arguments. A run-time index would put them all in local memory.
#[inline(always)]
pub fn pick<A: Copy, const N: usize>(axes: &[A; N], number: u32) -> A {
    let mut picked = axes[0];
    if number > 0 {
        picked = axes[1];
        if number > 1 {
            picked = axes[2];
            if number > 2 {
                unroll!(k in 0..N => if k > 2 && opaque(number) == k as u32 {
                    picked = axes[k];
                });
            }
        }
    }
    picked
}

/// One axis of an array. One that is not filtered has a single tap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axis<T> {
    /// The length and the edge rule of the input.
    pub extent: Extent<T>,
    /// The index of the oldest sample under output 0.
    pub origin: i64,
    /// The strides of the input and of the output.
    pub strides: [i64; 2],
    /// The number of outputs.
    pub length: Divisor,
    /// The number of taps.
    pub taps: u32,
    /// The distance between them in their table.
    pub tap_stride: u32,
}

/// [`Extent::source`] with the length hidden, so that a loop around it does not hold its rare path in registers.
#[inline(always)]
pub fn source_of<T>(extent: Extent<T>, index: i64) -> Option<i64> {
    Extent { samples: extent.samples + i64::from(opaque(0)), ..extent }.source(index)
}

/// The shape of a block's tile.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PlaneTile {
    /// The planes in the tile.
    pub planes: u32,
    /// The bands in each plane.
    pub bands: u32,
    /// The vectors of rows in a band.
    pub vectors: u32,
    /// The columns that it loads.
    pub width: u32,
    /// The columns that it stores.
    pub kept: u32,
}

impl PlaneTile {
    /// The vectors of a column, for `taps` down it: an odd number, so that columns start in different banks.
    pub const fn column_vectors<T>(self, taps: u32) -> u32 {
        (self.bands * self.vectors + taps.div_ceil(16 / size_of::<T>() as u32)) | 1
    }

    /// The shared memory of all columns.
    pub const fn bytes<T>(self, taps: u32) -> u32 {
        self.planes * self.width * self.column_vectors::<T>(taps) * 16
    }
}

/// An array as planes, and the tiles that cover it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Planes<T: Number> {
    /// The two arrays, without a shift.
    pub conversion: Conversion<T::Real>,
    /// The axis down a plane.
    pub rows: Axis<T>,
    /// The axis across a plane. Both strides are `channels`.
    pub columns: Axis<T>,
    /// The lines that are interleaved in a row.
    pub channels: Divisor,
    /// The shape of a tile.
    pub tile: PlaneTile,
    /// The tiles down a plane and across it.
    pub tiles: [Divisor; 2],
    /// The bands and the width of a tile.
    pub thread_shape: [Divisor; 2],
    /// The number of walks.
    pub count: u32,
    /// The planes in a walk, which a block takes one after another along the first of `others`.
    pub walk: u32,
    /// The walks along that axis.
    pub walks: Divisor,
    /// How many elements past its own samples a block asks into the cache, or 0 for none.
    pub lookahead: i64,
    /// How many of `others` there are.
    pub rank: u32,
    /// The axes that number the planes, the fastest first.
    pub others: [Axis<T>; AXES],
}

/// A thread's place in its block's tile. A band is `V` vectors of `P` samples.
pub struct TilePosition<'a, M: Thread, T: Packed, const P: usize, const V: usize> {
    thread: M,
    planes: &'a Planes<T>,
    /// The thread's plane among the tile's.
    pub own_plane: u32,
    /// The thread's band.
    pub band: u32,
    /// The thread's column.
    pub column: u32,
    /// The thread's plane among all.
    plane: u32,
    first_row: u32,
    first_column: u32,
    /// The tile's outputs down the plane: 0 if the thread has no plane.
    pub rows: u32,
    /// The tile's outputs across the plane.
    pub columns: u32,
}

/// Where one index into the taps of the other axes leads.
#[derive(Clone, Copy)]
pub struct Slice {
    /// The offset of the input's plane, or `None` where that is the edge's constant.
    pub input: Option<i64>,
    /// The offset of the taps.
    pub taps: u32,
}

impl<'a, M: Thread, T: Packed, const P: usize, const V: usize> TilePosition<'a, M, T, P, V> {
    /// The rows in a band.
    pub const HEIGHT: u32 = (V * P) as u32;

    /// The thread's position at a `step` of its walk. It is worked out anew for each `zero` that the
    /// compilers cannot see to be 0, and so takes no registers in between.
    #[inline(always)]
    pub fn new(thread: M, planes: &'a Planes<T>, zero: u32, step: u32) -> Self {
        let PlaneTile { bands, kept, .. } = planes.tile;
        let (rest, column) = planes.thread_shape[1].unravel(thread.index() + zero);
        let (own_plane, band) = planes.thread_shape[0].unravel(rest);
        let (rest, across) = planes.tiles[1].unravel(thread.block() + zero);
        let (group, down) = planes.tiles[0].unravel(rest);
        let (mut plane, first_row) =
            (group * planes.tile.planes + own_plane, down * bands * Self::HEIGHT);
        let mut has_plane = own_plane < planes.tile.planes && plane < planes.count;
        if planes.walk > 1 {
            let ((rest, walk), length) =
                (planes.walks.unravel(plane), planes.others[0].length.count);
            has_plane &= walk * planes.walk + step < length;
            plane = rest * length + walk * planes.walk + step;
        }
        let rows = if has_plane {
            (planes.rows.length.count - first_row).min(bands * Self::HEIGHT)
        } else {
            0
        };
        let first_column = across * kept;
        let columns =
            (planes.columns.length.count * planes.channels.count - first_column).min(kept);
        Self {
            thread,
            planes,
            own_plane,
            band,
            column,
            plane,
            first_row,
            first_column,
            rows,
            columns,
        }
    }

    /// Whether its band has any outputs.
    #[inline(always)]
    pub fn has_rows(&self) -> bool {
        self.band * Self::HEIGHT < self.rows
    }

    /// The input plane that meets slice number `index` of the taps.
    #[inline(always)]
    pub fn slice(&self, mut index: u32) -> Slice {
        let (mut plane, mut slice) = (self.plane, Slice { input: Some(0), taps: 0 });
        for number in 0..self.planes.rank {
            let axis = pick(&self.planes.others, number);
            let (output, mut tap);
            ((plane, output), tap) = (axis.length.unravel(plane), 0);
            if axis.taps > 1 {
                (index, tap) = unravel(index, axis.taps);
            }
            let source = source_of(axis.extent, axis.origin + i64::from(output + tap));
            slice.input = slice.input.zip(source).map(|(offset, at)| offset + at * axis.strides[0]);
            slice.taps += tap * axis.tap_stride;
        }
        slice
    }

    /// The offset within a row of the thread's column, `later` taps on; or `None` for the edge's constant.
    #[inline(always)]
    pub fn source_column(&self, later: u32) -> Option<i64> {
        let (Axis { extent, origin, .. }, channels) =
            (&self.planes.columns, i64::from(self.planes.channels.count));
        let own = self.first_column + self.column;
        let flat = (origin + i64::from(later)) * channels + i64::from(own);
        if (flat as u64) < (extent.samples * channels) as u64 {
            return Some(flat);
        }
        let (index, channel) = self.planes.channels.unravel(own);
        let source = source_of(*extent, origin + i64::from(later) + i64::from(index));
        source.map(|index| index * channels + i64::from(channel))
    }

    /// The elements before the thread's column in a tile that has room for `taps` down it.
    #[inline(always)]
    pub fn top(&self, taps: u32) -> u32 {
        let tile = self.planes.tile;
        (self.own_plane * tile.width + self.column) * tile.column_vectors::<T>(taps) * P as u32
    }

    /// Prefetches for a later block what the tile is to this one, if it lies `plane` elements in.
    #[inline(always)]
    pub fn look_ahead(&self, plane: i64, last_tap: u32) {
        let Planes {
            conversion: Conversion { input, .. },
            rows,
            columns,
            channels,
            lookahead,
            tile,
            ..
        } = self.planes;
        let (line, row) = (self.column / 32 * 32, self.column % 32);
        if *lookahead > 0
            && row < Self::HEIGHT
            && line < tile.kept
            && line & (input.per_cache_line() - 1) == 0
        {
            let row =
                rows.origin + i64::from(self.first_row + self.band * Self::HEIGHT + row + last_tap);
            let column =
                columns.origin * i64::from(channels.count) + i64::from(self.first_column + line);
            for_strided(0, 32, input.per_cache_line(), |more| {
                input.prefetch(
                    self.thread,
                    plane + row * rows.strides[0] + column + i64::from(more) + lookahead,
                );
            });
        }
    }

    /// Fills the thread's share of the column `top` elements into shared memory, for `count` taps from
    /// number `first` on, from the column that lies `source` elements into the input.
    /// Up to `BATCH` vectors are in flight.
    #[inline(always)]
    pub fn load<const BATCH: usize>(
        &self,
        top: u32,
        source: Option<i64>,
        [first, count]: [u32; 2],
    ) {
        const TAIL: usize = 3;
        let (Axis { extent, origin, strides: [pitch, _], .. }, width) =
            (self.planes.rows, P as u32);
        let top = self.thread.shared::<T>(0).offset(top.into());
        let banded = self.rows.div_ceil(Self::HEIGHT) * V as u32;
        let all = banded + count.div_ceil(width);
        let needed = (self.rows + count - 1).div_ceil(width);
        // Windows read whole vectors, also for sums that are not kept.
        for_strided(needed + self.band, all, self.planes.tile.bands, |vector| {
            top.store_array(vector * width, const { [T::ZERO; P] });
        });
        let share = self.planes.thread_shape[0].unravel(needed + self.planes.tile.bands - 1).0;
        let start = (self.band * share).min(needed);
        let (own, rows) = (top.offset((start * width).into()), share.min(needed - start) * width);
        let Some(source) = source else {
            return for_strided(0, rows, width, |row| own.store_array(row, [extent.fill; P]));
        };

        let first = origin + i64::from(self.first_row + first + start * width);
        let place = |offset| self.planes.conversion.input.at::<M, T>(self.thread, offset);
        let inside = extent.inside(first, 1, rows);
        let end = inside.end / width * width;
        let whole = inside.start.next_multiple_of(width).min(end)..end;
        for_outside(
            &whole,
            rows,
            0,
            1,
            #[inline(always)]
            |row| {
                let sample = source_of(extent, first + i64::from(row)).map_or(
                    extent.fill,
                    #[inline(always)]
                    |at| place(source + at * pitch).load_one(),
                );
                own.store(row, sample);
            },
        );

        // The batches come last and keep only these, since their loads take most of the registers.
        let mut from = source + (first + i64::from(whole.start)) * pitch;
        let (mut to, mut left) = (own.offset(whole.start.into()), (end - whole.start) as i32);
        macro_rules! batch {
            ($count:expr, $sure:expr) => {{
                let live = |k: usize| k < $sure || ((k * P) as i32) < left;
                // Without the zero, the loop around this would keep multiples of the pitch in registers.
                let vectors = place(from).load::<P, $count>(pitch + i64::from(unknown_zero()), live);
                unroll!(k in 0..$count => if live(k) {
                    to.store_array((k * P) as u32, vectors[k]);
                });
                let done = ($count * P) as i64;
                (from, to, left) = (from + done * pitch, to.offset(done), left - done as i32);
            }};
        }
        while left >= ((V - 1) * P) as i32 {
            batch!(BATCH, V - 1);
        }
        while left > 0 {
            batch!(TAIL, 1);
        }
    }

    /// Writes the thread's band of its column, as far as those are outputs.
    #[inline(always)]
    pub fn store(&self, sums: [[T; P]; V]) {
        let Planes { conversion: Conversion { output, .. }, rows, others, rank, .. } = self.planes;
        if !self.has_rows() || self.column >= self.columns {
            return;
        }
        let first_row = self.band * Self::HEIGHT;
        let mut offset = i64::from(self.first_row + first_row) * rows.strides[1]
            + i64::from(self.first_column + self.column);
        let mut plane = self.plane;
        for number in 0..*rank {
            let axis = pick(others, number);
            let index;
            (plane, index) = axis.length.unravel(plane);
            offset += i64::from(index) * axis.strides[1];
        }
        output.at(self.thread, offset).store(rows.strides[1], self.rows - first_row, sums);
    }
}
