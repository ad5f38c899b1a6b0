//! Moving a stretch of a row between device memory and shared memory, 16 bytes at a time.
//!
//! `P` is the number of elements in 16 bytes. Rows may start anywhere: loads are aligned to the
//! input and shifted on their way into shared memory, and tiles are cut where the output is aligned.

use super::signal::{Signal, Sink, Source, for_outside, for_strided};
use crate::{Plain, Thread, View, unroll};

/// Bytes that [`load`] may write on either side of its tile.
pub const SLACK: u32 = 16;

/// The vectors that a thread has in flight: its share of a direct tile, and one of the halo.
const BATCH: usize = 6;

/// Fills `tile[0..count]` with the extended signal from index `first` on. The caller synchronises.
#[inline(always)]
pub fn load<M: Thread, T: Plain, const P: usize>(
    thread: M,
    signal: &Signal<M::Global<T>, T>,
    first: i64,
    count: u32,
    tile: M::Shared<T>,
) {
    let (width, threads) = (P as u32, thread.block_size());
    let shift = signal.view.offset(first).misalignment();
    let (first, tile) = (first - i64::from(shift), tile.offset(-i64::from(shift)));
    let vectors = (count + shift).div_ceil(width);
    let reach = |index: i64| (index - first).max(0).min((vectors * width).into()) as u32;
    let start = reach(0).div_ceil(width);
    let end = (reach(signal.extent.samples) / width).max(start);

    let from = signal.view.offset(first);
    let mut vector = start + thread.index();
    while vector < end {
        let at = |k: usize| (vector + k as u32 * threads) * width;
        let mut values = [[T::ZERO; P]; BATCH];
        unroll!(k in 0..BATCH => if at(k) < end * width {
            values[k] = from.load_array(at(k));
        });
        if shift == 0 {
            unroll!(k in 0..BATCH => if at(k) < end * width {
                tile.store_array(at(k), values[k]);
            });
        } else {
            unroll!(k in 0..BATCH => if at(k) < end * width {
                unroll!(lane in 0..P => tile.store(at(k) + lane as u32, values[k][lane]));
            });
        }
        vector += BATCH as u32 * threads;
    }
    for_outside(&(start * width..end * width), vectors * width, thread.index(), threads, |n| {
        tile.store(n, signal.extended(first + i64::from(n)));
    });
}

/// The outputs of one block: `V` neighbouring vectors for each thread, on a 16-byte boundary if they are plain.
pub struct OutputTile<G, const P: usize, const V: usize> {
    /// The row's index of the tile's first output. It is negative where the row starts unaligned.
    pub first: i64,
    /// How many outputs from `first` on reach the end of the tile or of the row. It may be 0.
    pub count: u32,
    row: G,
}

impl<G, const P: usize, const V: usize> OutputTile<G, P, V> {
    /// The outputs that a thread sums.
    pub const PER_THREAD: u32 = (P * V) as u32;

    /// Tile number `tile` of a row of `length` outputs.
    #[inline(always)]
    pub fn new<T: Plain>(thread: impl Thread, row: G, length: i64, tile: u32) -> Self
    where
        G: Sink<T>,
    {
        let size = thread.block_size() * Self::PER_THREAD;
        let first = i64::from(tile) * i64::from(size)
            - i64::from(row.plain().map_or(0, View::misalignment));
        Self { first, count: (length - first).max(0).min(size.into()) as u32, row }
    }

    /// The outputs of all threads that have any.
    #[inline(always)]
    pub fn covered(&self) -> u32 {
        self.count.div_ceil(Self::PER_THREAD) * Self::PER_THREAD
    }

    /// Writes every thread's sums, through `staging` so that a warp's stores are contiguous.
    ///
    /// It first waits for the block, so `staging` may be the tile that the sums came from. With `V`
    /// odd, no two threads meet in a bank.
    #[inline(always)]
    pub fn store<M: Thread, T: Plain>(&self, thread: M, sums: &[[T; P]; V], staging: M::Shared<T>)
    where
        G: Sink<T>,
    {
        let (width, index) = (P as u32, thread.index());
        thread.sync_block();
        unroll!(k in 0..V => staging.store_array(index * Self::PER_THREAD + k as u32 * width, sums[k]));
        thread.sync_warp();

        let Some(row) = self.row.plain() else {
            let own = index / 32 * 32 * Self::PER_THREAD + index % 32;
            for_strided(
                own,
                self.count.min(own + 32 * Self::PER_THREAD),
                32 * width,
                #[inline(always)]
                |first| {
                    let mut values = [[T::ZERO]; P];
                    unroll!(k in 0..P => values[k][0] = staging.load(first + 32 * k as u32));
                    self.row.put(
                        self.first + i64::from(first),
                        32,
                        (self.count - first).div_ceil(32),
                        values,
                    );
                },
            );
            return;
        };
        let own = index / 32 * 32 * Self::PER_THREAD + index % 32 * width;
        let (staging, view) = (staging.offset(own.into()), row.offset(self.first + i64::from(own)));
        let skipped = (-self.first).max(0) as u32;
        unroll!(k in 0..V => {
            let at = k as u32 * 32 * width;
            let values = staging.load_array::<P>(at);
            if own + at >= skipped && own + at + width <= self.count {
                view.store_array(at, values);
            } else if P > 1 {
                unroll!(lane in 0..P => if (skipped..self.count).contains(&(own + at + lane as u32)) {
                    view.store(at + lane as u32, values[lane]);
                });
            }
        });
    }
}
