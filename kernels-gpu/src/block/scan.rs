//! A section's state before each thread, from the states that all earlier threads leave.
//!
//! A block's threads form `depth` *rows* in time, each across `WIDTH` lines. They scan by shuffles in a warp, and
//! through shared memory between warps.
//!
//! Blocks that share a line *look back* through a board in device memory. Each posts what its own tile leaves. The last
//! of `depth` tiles also posts what they leave together, and so on up, so a tile reads at most `depth` entries a
//! level. Which entries it adds, and in what order, follows from its number alone: timing cannot change a bit.

use super::segment::Packed;
use crate::machine::primitives::WARP_SIZE;
use crate::thread::section::{Carry, SectionTable};
use crate::{Complex, Span, Thread, View, Warp, atomic, unroll};

/// The most warps in a block.
pub const WARPS: u32 = 4;

/// The 64-bit words of a [`Carry`].
pub const fn words<T>() -> u32 {
    2 * size_of::<T>() as u32 / 8 + 1
}

impl<T: Packed<Real = f64>> Carry<T> {
    #[inline(always)]
    fn for_each_word(self, mut put: impl FnMut(u32, u64)) {
        put(0, self.nan_until as u64);
        unroll!(k in 0..4 => if k < 2 * T::PARTS {
            put(1 + k as u32, [self.u, self.v][k / T::PARTS].part(k % T::PARTS));
        });
    }

    #[inline(always)]
    fn from_words(mut get: impl FnMut(u32) -> u64) -> Self {
        let mut words = const { [0; 5] };
        unroll!(k in 0..5 => if k <= 2 * T::PARTS {
            words[k] = get(k as u32);
        });
        Self {
            u: T::from_parts(|part| words[1 + part]),
            v: T::from_parts(|part| words[1 + T::PARTS + part]),
            nan_until: words[0] as i64,
        }
    }

    /// Writes it as element `index` of an array of carries.
    #[inline(always)]
    pub fn store(self, view: impl View<u64>, index: u32) {
        self.for_each_word(|word, bits| view.store(index * words::<T>() + word, bits));
    }

    /// The inverse of [`Carry::store`].
    #[inline(always)]
    pub fn load(view: impl View<u64>, index: u32) -> Self {
        Self::from_words(|word| view.load(index * words::<T>() + word))
    }

    /// That of the lane `distance` below. The lowest lanes keep their own.
    #[inline(always)]
    fn of_lane_below(self, warp: Warp<impl Thread>, distance: u32) -> Self {
        Self {
            u: warp.shuffle_up(self.u, distance),
            v: warp.shuffle_up(self.v, distance),
            nan_until: warp.shuffle_up(self.nan_until, distance),
        }
    }
}

/// What the rows of a line leave, as one thread needs it.
pub struct Prefixes<T> {
    /// The earlier rows of its own warp.
    pub in_warp: Carry<T>,
    /// The earlier warps.
    pub before_warp: Carry<T>,
    /// The whole block.
    pub total: Carry<T>,
}

/// A thread's part in the scans of its block.
pub struct Scan<M: Thread, const WIDTH: u32> {
    thread: M,
    /// Two arrays with a carry for each warp and line.
    totals: M::Shared<u64>,
    /// Which of those the next scan takes. Taking them in turn saves a barrier.
    pub turn: u32,
}

/// The shared memory of a [`Scan`].
pub const fn shared_bytes<T>(width: u32) -> u32 {
    2 * WARPS * width * words::<T>() * 8
}

/// One section's entries on the board, for the lines of a block.
#[derive(Clone, Copy)]
pub struct Board {
    /// It starts as zeros, which no entry is.
    pub words: Span<u64>,
    /// The first of those words that are this section's.
    pub first: i64,
    /// The tiles in a line.
    pub tiles: u32,
    /// A tile leaves nothing for those that lie more than this many further on.
    pub memory: u32,
}

/// The entries of each line and section on a board.
pub const fn board_entries(mut tiles: u32, depth: u32) -> u32 {
    let mut entries = 0;
    while tiles > 0 {
        (entries, tiles) = (entries + tiles, tiles / depth);
    }
    entries
}

impl<M: Thread, const WIDTH: u32> Scan<M, WIDTH> {
    /// With its shared memory at `byte_offset`.
    #[inline(always)]
    pub fn new(thread: M, byte_offset: u32, turn: u32) -> Self {
        Self { thread, totals: thread.shared(byte_offset), turn }
    }

    #[inline(always)]
    fn line(&self) -> u32 {
        self.thread.index() % WIDTH
    }

    /// All threads of the block give what their rows leave from rest. A row has `2^row_log2` steps.
    #[inline(always)]
    pub fn block<T: Packed<Real = f64>>(
        &mut self,
        table: &SectionTable<impl View<Complex<f64>>, T>,
        mut own: Carry<T>,
        row_log2: u32,
    ) -> Prefixes<T> {
        let warp = Warp::of(self.thread);
        unroll!(step in 0..5 => if WIDTH << step < WARP_SIZE {
            // The lowest lanes get their own carry back, and add none of it.
            let transition = table.over_or_nothing(row_log2 + step as u32, warp.lane() >= WIDTH << step);
            own = transition.join(own.of_lane_below(warp, WIDTH << step), own);
        });
        let (first, own_warp) = (self.turn * WARPS * WIDTH, self.thread.index() / WARP_SIZE);
        self.turn ^= 1;
        if warp.lane() >= WARP_SIZE - WIDTH {
            own.store(self.totals, first + own_warp * WIDTH + self.line());
        }
        let below = if WIDTH < WARP_SIZE { own.of_lane_below(warp, WIDTH) } else { own };
        let in_warp = if warp.lane() >= WIDTH { below } else { Carry::REST };
        let over_warp = table.over(row_log2 + WARP_SIZE.ilog2() - WIDTH.ilog2());
        self.thread.sync_block();

        let (mut before_warp, mut total) =
            (Carry::REST, Carry::load(self.totals, first + self.line()));
        unroll!(other in 0..WARPS as usize => if other > 0 && (other as u32) < self.thread.block_size() / WARP_SIZE {
            if other as u32 == own_warp {
                before_warp = total;
            }
            total = over_warp.join(total, Carry::load(self.totals, first + other as u32 * WIDTH + self.line()));
        });
        Prefixes { in_warp, before_warp, total }
    }

    /// Posts the `total` of this `tile` of `2^tile_log2` steps, and gives what all earlier tiles leave.
    ///
    /// It waits for those, so their blocks must have started. The depth must be 2 or more.
    #[inline(always)]
    pub fn look_back<T: Packed<Real = f64>>(
        &mut self,
        table: &SectionTable<impl View<Complex<f64>>, T>,
        board: Board,
        (tile, tile_log2): (u32, u32),
        total: Carry<T>,
    ) -> Carry<T> {
        let thread = self.thread;
        let (row, depth) = (thread.index() / WIDTH, thread.block_size() / WIDTH);
        let entries = thread.global(board.words).offset(board.first + i64::from(self.line()));
        let entry =
            |number: u32| entries.offset(i64::from(number) * i64::from(words::<T>() * WIDTH));

        // `before` is what the `covered` tiles before this one leave. An entry of the level stands for
        // `2^level_log2` tiles, and this tile may be the last of its entry.
        let (mut before, mut covered, mut ends_entry) = (Carry::REST, 0, true);
        let (mut level_first, mut level_log2) = (0, 0);
        loop {
            let index = tile >> level_log2;
            if ends_entry && row == 0 {
                // Each word shows by itself that it is there, so no fence is needed.
                table.over(tile_log2).join(before, total).for_each_word(|word, bits| {
                    atomic::exchange(entry(level_first + index), word * WIDTH, (!bits).max(1));
                });
            }
            let earlier = index & (depth - 1);
            ends_entry &= earlier == depth - 1;
            if index == 0 || (covered >= board.memory && !ends_entry) {
                return before;
            }
            if earlier > 0 {
                let (back, mut own) = (depth - row, Carry::REST);
                if back <= earlier && ((back - 1) << level_log2) + covered < board.memory {
                    own = wait_for::<T, WIDTH>(entry(level_first + index - back));
                }
                let mut sum = self.block(table, own, tile_log2 + level_log2).total;
                let mut distance = covered;
                while distance > 0 {
                    let transition = table.over(tile_log2 + distance.trailing_zeros());
                    (sum, distance) =
                        (transition.join(sum, Carry::REST), distance & (distance - 1));
                }
                before = sum.plus(before);
            }
            covered += earlier << level_log2;
            level_first += board.tiles >> level_log2;
            level_log2 = (level_log2 + depth.trailing_zeros()).min(31);
        }
    }
}

#[inline(always)]
fn wait_for<T: Packed<Real = f64>, const WIDTH: u32>(entry: impl View<u64>) -> Carry<T> {
    loop {
        let mut is_there = true;
        let carry = Carry::from_words(|word| {
            let bits = atomic::load(entry, word * WIDTH);
            is_there &= bits != 0;
            !bits
        });
        if is_there {
            return carry;
        }
    }
}
