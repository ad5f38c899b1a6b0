//! Filtering a tile of an image down its columns.
//!
//! The tile is `32 * P` columns wide, `P` being the samples in 16 bytes. Each warp sums a band of
//! [`ROWS`] rows, and each of its threads takes every 32nd column. So a warp reads 512 contiguous
//! bytes of a row, at any alignment, and a thread's samples of one row make one vector of shared memory.

use core::ops::Range;

use super::signal::{Signal, copy, for_outside, for_strided};
use crate::thread::by_parts::{Difference, weigh};
use crate::thread::window::{RowSamples, Tap};
use crate::{Plain, Thread, View, unroll};

/// The rows in a band.
pub const ROWS: usize = 8;

/// The shared memory of `rows` rows, and of the one more that the window loads but does not use.
pub const fn shared_bytes(rows: u32) -> u32 {
    (rows + 1) * 512
}

/// Reads `row` at `source(0)`, `source(32)` and so on.
#[inline(always)]
fn read<T: Plain, const P: usize>(row: impl View<T>, source: impl Fn(u32) -> i64) -> [T; P] {
    let mut samples = const { [T::ZERO; P] };
    unroll!(column in 0..P => samples[column] = row.offset(source(32 * column as u32)).load(0));
    samples
}

/// [`read`] from any row, inside the image or not.
#[inline(always)]
fn extended<T: Plain, const P: usize>(
    image: &Signal<impl View<T>, T>,
    row: i64,
    source: impl Fn(u32) -> i64,
) -> [T; P] {
    match image.extent.source(row) {
        Some(row) => read(image.at(row), source),
        None => [image.extent.fill; P],
    }
}

/// A thread's columns of a tile.
pub struct Strip<M: Thread, T: Plain, const P: usize> {
    /// The top of the thread's vectors in shared memory.
    top: M::Shared<T>,
    lane: u32,
    band: u32,
    bands: u32,
}

impl<M: Thread, T: Plain, const P: usize> Strip<M, T, P> {
    /// The columns of a tile.
    pub const WIDTH: u32 = 32 * P as u32;

    /// The thread's part of the tile at `tile`.
    #[inline(always)]
    pub fn new(thread: M, tile: M::Shared<T>) -> Self {
        let top = tile.offset((thread.index() % 32 * P as u32).into());
        Self {
            top,
            lane: thread.index() % 32,
            band: thread.index() / 32,
            bands: thread.block_size() / 32,
        }
    }

    /// The tile's row at which the thread's band starts.
    #[inline(always)]
    pub fn first_row(&self) -> u32 {
        self.band * ROWS as u32
    }

    /// Loads the thread's share of `rows` rows from `first` on.
    ///
    /// `image` is the image's column 0, and the tile's column `c` is the image's `source(c)`.
    /// `whole` promises that those are neighbours.
    #[inline(always)]
    pub fn load(
        &self,
        image: &Signal<M::Global<T>, T>,
        (source, whole): (impl Fn(u32) -> i64, bool),
        first: i64,
        rows: u32,
    ) {
        let share = rows.div_ceil(self.bands.max(1));
        let start = (self.band * share).min(rows);
        let (first, count) = (first + i64::from(start), share.min(rows - start));
        let own = self.top.offset((start * Self::WIDTH).into());
        let store = |n: u32, row: [T; P]| own.store_array(n * Self::WIDTH, row);
        let blank = const { [T::ZERO; P] };

        let inside = image.extent.inside(first, 1, count);
        let from = image.at(first + i64::from(inside.start));
        if whole {
            let from = from.offset(source(self.lane));
            copy::<_, _, T, ROWS, 2, 6>(
                &inside,
                from,
                image.stride,
                blank,
                |at| read(at, |column| column.into()),
                store,
            );
        }
        if !whole || inside != (0..count) {
            let mut columns = [0; P];
            unroll!(column in 0..P => columns[column] = source(self.lane + 32 * column as u32));
            let source = |column: u32| columns[column as usize / 32];
            if !whole {
                copy::<_, _, T, 3, 0, 1>(
                    &inside,
                    from,
                    image.stride,
                    blank,
                    |at| read(at, source),
                    store,
                );
            }
            for_outside(&inside, count, 0, 1, |n| {
                store(n, extended(image, first + i64::from(n), source))
            });
        }
        // The window loads one row past the last that it uses.
        if self.band == 0 {
            self.top.store_array(rows * Self::WIDTH, const { [T::ZERO; P] });
        }
    }

    /// Reads the thread's part of a band of rows from `first` on, across a whole tile from the
    /// image's column 0, if all those rows lie inside the image.
    #[inline(always)]
    pub fn fetch(&self, image: &Signal<M::Global<T>, T>, first: i64) -> Option<[[T; P]; ROWS]> {
        if first < 0 || first + ROWS as i64 > image.extent.samples {
            return None;
        }
        let (mut rows, mut from) =
            (const { [[T::ZERO; P]; ROWS] }, image.at(first).offset(self.lane.into()));
        unroll!(row in 0..ROWS => {
            rows[row] = read(from, |column| column.into());
            from = from.offset(image.stride);
        });
        Some(rows)
    }

    /// Moves the thread's band up by a tile's height, from each of the `slabs` tiles below the top
    /// one, as far as it starts within the `loaded` rows.
    ///
    /// No other thread touches those rows, nor the ones that [`Self::append`] then fills.
    #[inline(always)]
    pub fn scroll(&self, slabs: u32, loaded: u32) {
        let height = self.bands * ROWS as u32;
        let end = loaded.min((slabs + 1) * height);
        for_strided(self.first_row() + height, end, height, |start| {
            let (from, to) = (
                self.top.offset((start * Self::WIDTH).into()),
                self.top.offset(((start - height) * Self::WIDTH).into()),
            );
            let mut rows = const { [[T::ZERO; P]; ROWS] };
            unroll!(row in 0..ROWS => rows[row] = from.load_array(row as u32 * Self::WIDTH));
            unroll!(row in 0..ROWS => to.store_array(row as u32 * Self::WIDTH, rows[row]));
        });
    }

    /// Fills the thread's band of tile number `slab` with the rows from `first` on, as `fetched` if they were.
    #[inline(always)]
    pub fn append(
        &self,
        slab: u32,
        fetched: Option<[[T; P]; ROWS]>,
        (image, first, source): (&Signal<M::Global<T>, T>, i64, impl Fn(u32) -> i64),
    ) {
        let start = slab * self.bands * ROWS as u32 + self.first_row();
        let own = self.top.offset((start * Self::WIDTH).into());
        match fetched {
            Some(rows) => {
                unroll!(row in 0..ROWS => own.store_array(row as u32 * Self::WIDTH, rows[row]))
            }
            None => for_strided(0, ROWS as u32, 1, |row| {
                own.store_array::<P>(
                    row * Self::WIDTH,
                    extended(image, first + i64::from(row), |column| source(self.lane + column)),
                );
            }),
        }
    }

    /// The thread's outputs, by row and column, under `count` taps in shared memory.
    #[inline(always)]
    pub fn filter<H: Tap<T>, const BY_PARTS: bool>(
        &self,
        taps: M::Shared<H>,
        count: u32,
    ) -> [[T; P]; ROWS]
    where
        T: Difference,
    {
        let own = self.top.offset((self.first_row() * Self::WIDTH).into());
        let mut sums = const { [[RowSamples([T::ZERO; P])]; ROWS] };
        weigh::<RowSamples<T, P>, H, 1, ROWS, true, BY_PARTS>(
            &mut sums,
            count,
            |row| [RowSamples(own.load_array(row * Self::WIDTH))],
            |j| [taps.load(j)],
        );
        let mut outputs = const { [[T::ZERO; P]; ROWS] };
        unroll!(row in 0..ROWS => outputs[row] = sums[row][0].0);
        outputs
    }

    /// Writes `value(row, column)` for the thread's part of the tile's first `rows`, in these `columns`.
    /// `corner` is the tile's place in an image whose rows are `pitch` apart.
    #[inline(always)]
    pub fn store(
        &self,
        (corner, pitch): (M::Global<T>, i64),
        rows: u32,
        columns: Range<u32>,
        value: impl Fn(usize, usize) -> T,
    ) {
        let lane = self.lane;
        let mut to = corner.offset(i64::from(self.first_row()) * pitch + i64::from(lane));
        unroll!(row in 0..ROWS => {
            if self.first_row() + (row as u32) < rows {
                unroll!(column in 0..P => if columns.contains(&(lane + 32 * column as u32)) {
                    to.store(32 * column as u32, value(row, column));
                });
            }
            to = to.offset(pitch);
        });
    }
}
