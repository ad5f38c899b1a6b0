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

/// The 64-bit words of an entry of a board: a count, and the parts of a [`Carry`].
pub const fn words<T>() -> u32 {
    2 * size_of::<T>() as u32 / 8 + 1
}

/// The shared memory of a [`Scan`].
pub const fn shared_bytes<T>(width: u32) -> u32 {
    2 * WARPS * width * size_of::<Carry<T>>() as u32
}

impl<T: Packed> Carry<T> {
    /// Writes it as element `index` of an array of carries.
    #[inline(always)]
    pub fn store(self, view: impl View<T>, index: u32) {
        view.store(2 * index, self.u);
        view.store(2 * index + 1, self.v);
    }

    /// The inverse of [`Carry::store`].
    #[inline(always)]
    pub fn load(view: impl View<T>, index: u32) -> Self {
        Self { u: view.load(2 * index), v: view.load(2 * index + 1) }
    }

    /// That of the lane `distance` below. The lowest lanes keep their own.
    #[inline(always)]
    fn of_lane_below(self, warp: Warp<impl Thread>, distance: u32) -> Self {
        Self { u: warp.shuffle_up(self.u, distance), v: warp.shuffle_up(self.v, distance) }
    }
}

/// One section's entries on the board, for the lines of a block.
#[derive(Clone, Copy)]
pub struct Board {
    /// It starts as zeros, which no word of an entry is.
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

/// What some tiles leave.
#[derive(Clone, Copy)]
pub struct Entry<T> {
    /// In a section.
    pub carry: Carry<T>,
    /// How many outputs from the start of the present tile are within reach of a sample of theirs that is not finite.
    pub nans: u32,
}

impl<T: Packed> Entry<T> {
    const REST: Self = Self { carry: Carry::REST, nans: 0 };

    /// For a tile that starts at `step`. Each word shows by itself that it is there, so no fence is needed.
    #[inline(always)]
    fn post<const WIDTH: u32>(self, place: impl View<u64>, step: u64) {
        atomic::exchange(place, 0, !(step + u64::from(self.nans)));
        unroll!(k in 0..4 => if k < 2 * T::PARTS {
            let bits = [self.carry.u, self.carry.v][k / T::PARTS].part(k % T::PARTS);
            atomic::exchange(place, (1 + k as u32) * WIDTH, (!bits).max(1));
        });
    }

    #[inline(always)]
    fn wait_for<const WIDTH: u32>(place: impl View<u64>, step: u64) -> Self {
        let (mut words, mut is_missing) = (const { [0; 5] }, true);
        while is_missing {
            is_missing = false;
            unroll!(k in 0..5 => if k <= 2 * T::PARTS {
                words[k] = atomic::load(place, k as u32 * WIDTH);
                is_missing |= words[k] == 0;
            });
        }
        let [u, v] = [
            T::from_parts(|part| !words[1 + part]),
            T::from_parts(|part| !words[1 + T::PARTS + part]),
        ];
        Self { carry: Carry { u, v }, nans: (!words[0]).saturating_sub(step) as u32 }
    }
}

/// A thread's part in the scans of its block. All threads of the block must make the same calls.
pub struct Scan<M, const WIDTH: u32> {
    thread: M,
    /// The thread's, in its block.
    index: u32,
    /// Where its shared memory starts: two arrays with a carry for each warp and line.
    byte_offset: u32,
    /// Which of those the latest scan took. Taking them in turn saves a barrier.
    turn: u32,
}

impl<M: Thread, const WIDTH: u32> Scan<M, WIDTH> {
    const ROWS_LOG2: u32 = (WARP_SIZE / WIDTH).ilog2();

    /// With its shared memory at `byte_offset`.
    #[inline(always)]
    pub fn new(thread: M, byte_offset: u32) -> Self {
        Self { thread, index: thread.index(), byte_offset, turn: 0 }
    }

    /// Takes the thread's `index` again, so that what follows from it need not be kept in registers.
    #[inline(always)]
    pub fn anew(&mut self, index: u32) -> &mut Self {
        self.index = index;
        self
    }

    #[inline(always)]
    fn lane(&self) -> u32 {
        self.index % WARP_SIZE
    }

    /// The latest scan's array, from this thread's line on.
    #[inline(always)]
    fn totals<T: Packed>(&self) -> M::Shared<T> {
        let first = self.turn * WARPS * WIDTH + self.index % WIDTH;
        self.thread.shared(self.byte_offset + first * size_of::<Carry<T>>() as u32)
    }

    /// Takes what its row of `2^row_log2` steps leaves from rest, and gives what the earlier rows of its warp do.
    #[inline(always)]
    pub fn rows<T: Packed>(
        &mut self,
        table: &SectionTable<impl View<Complex<T::Real>>, T>,
        mut own: Carry<T>,
        row_log2: u32,
    ) -> Carry<T> {
        let warp = Warp::of(self.thread);
        unroll!(step in 0..5 => if WIDTH << step < WARP_SIZE {
            // The lowest lanes get their own carry back, and add none of it.
            let transition = table.over_or_nothing(row_log2 + step as u32, self.lane() >= WIDTH << step);
            own = transition.join(own.of_lane_below(warp, WIDTH << step), own);
        });
        self.turn ^= 1;
        if self.lane() >= WARP_SIZE - WIDTH {
            own.store(self.totals(), self.index / WARP_SIZE * WIDTH);
        }
        let below = if WIDTH < WARP_SIZE { own.of_lane_below(warp, WIDTH) } else { own };
        self.thread.sync_block();
        if self.lane() >= WIDTH { below } else { Carry::REST }
    }

    /// After [`Scan::rows`]: what the first `warps` leave, from the state `before` them.
    #[inline(always)]
    pub fn warps<T: Packed>(
        &self,
        table: &SectionTable<impl View<Complex<T::Real>>, T>,
        mut before: Carry<T>,
        warps: u32,
        row_log2: u32,
    ) -> Carry<T> {
        let (transition, totals) = (table.over(row_log2 + Self::ROWS_LOG2), self.totals());
        unroll!(warp in 0..WARPS as usize => if (warp as u32) < warps {
            before = transition.join(before, Carry::load(totals, warp as u32 * WIDTH));
        });
        before
    }

    /// The largest `value` among the earlier rows of its line, and among all.
    ///
    /// Only a NaN makes any other than 0, so this need not be quick.
    #[inline(always)]
    pub fn latest(&mut self, mut value: u32) -> [u32; 2] {
        let (warp, own_warp) = (Warp::of(self.thread), self.index / WARP_SIZE);
        if !self.thread.sync_block_any(value > 0) {
            return [0; 2];
        }
        unroll!(step in 0..5 => if WIDTH << step < WARP_SIZE {
            value = value.max(warp.shuffle_up(value, WIDTH << step));
        });
        let totals =
            self.thread.shared::<u32>(self.byte_offset).offset((self.lane() % WIDTH).into());
        if self.lane() >= WARP_SIZE - WIDTH {
            totals.store(own_warp * WIDTH, value);
        }
        let below = warp.shuffle_up(value, WIDTH);
        let (mut earlier, mut all) = (if self.lane() >= WIDTH { below } else { 0 }, 0);
        self.thread.sync_block();
        unroll!(warp in 0..WARPS as usize => if (warp as u32) < self.thread.block_size() / WARP_SIZE {
            all = all.max(totals.load(warp as u32 * WIDTH));
            earlier = if (warp as u32) < own_warp { earlier.max(all) } else { earlier };
        });
        self.thread.sync_block();
        [earlier, all]
    }

    /// Posts the `total` of this `tile` of `2^tile_log2` steps, and gives what all earlier tiles leave.
    ///
    /// It waits for those, so their blocks must have started. The depth must be 2 or more.
    #[inline(always)]
    pub fn look_back<T: Packed>(
        &mut self,
        table: &SectionTable<impl View<Complex<T::Real>>, T>,
        board: Board,
        (tile, tile_log2): (u32, u32),
        total: Entry<T>,
    ) -> Entry<T> {
        let thread = self.thread;
        let (row, depth) = (self.index / WIDTH, thread.block_size() / WIDTH);
        let entries =
            thread.global(board.words).offset(board.first + i64::from(self.index % WIDTH));
        let place =
            |number: u32| entries.offset(i64::from(number) * i64::from(words::<T>() * WIDTH));

        // `before` is what the `covered` tiles before this one leave. An entry of the level stands for
        // `2^level_log2` tiles, and this tile may be the last of its entry.
        let (mut before, mut covered, mut ends_entry) = (Entry::REST, 0, true);
        let (mut level_first, mut level_log2) = (0, 0);
        loop {
            let index = tile >> level_log2;
            if ends_entry && row == 0 {
                let carry = table.over(tile_log2).join(before.carry, total.carry);
                Entry { carry, nans: before.nans.max(total.nans) }
                    .post::<WIDTH>(place(level_first + index), u64::from(tile) << tile_log2);
            }
            let earlier = index & (depth - 1);
            ends_entry &= earlier == depth - 1;
            if index == 0 || (covered >= board.memory && !ends_entry) {
                return before;
            }
            if earlier > 0 {
                let (back, mut own) = (depth - row, Entry::REST);
                if back <= earlier && ((back - 1) << level_log2) + covered < board.memory {
                    own = Entry::wait_for::<WIDTH>(
                        place(level_first + index - back),
                        u64::from(tile) << tile_log2,
                    );
                }
                // The lanes left their loops apart, and shuffles are slow until they meet again.
                thread.sync_warp();
                self.rows(table, own.carry, tile_log2 + level_log2);
                let mut sum = self.warps(
                    table,
                    Carry::REST,
                    thread.block_size() / WARP_SIZE,
                    tile_log2 + level_log2,
                );
                let mut distance = covered;
                while distance > 0 {
                    let transition = table.over(tile_log2 + distance.trailing_zeros());
                    (sum, distance) =
                        (transition.join(sum, Carry::REST), distance & (distance - 1));
                }
                before = Entry {
                    carry: sum.plus(before.carry),
                    nans: before.nans.max(self.latest(own.nans)[1]),
                };
            }
            covered += earlier << level_log2;
            level_first += board.tiles >> level_log2;
            level_log2 = (level_log2 + depth.trailing_zeros()).min(31);
        }
    }
}
