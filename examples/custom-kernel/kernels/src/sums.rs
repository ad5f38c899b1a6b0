//! The two steps of a sum and of a prefix sum, with shuffles. Both wrap around at 2^32.
//!
//! A block takes one tile. Each of its warps takes a stretch of that, in rows of 16 bytes a lane.

use firnace_kernels::{
    Shape, Span, Thread, View, Warp, block_sum, kernels, unroll, unroll_array, unroll_fold,
};

/// The values that a block takes.
pub const TILE: u32 = WARPS * ROWS as u32 * ROW;

const THREADS: u32 = 256;
const WARPS: u32 = THREADS / 32;
/// The loads that a thread has in flight.
const ROWS: usize = 8;
const ROW: u32 = 32 * 4;

/// The launch of either kernel, for `len` values. Even none take a block, whose sum is zero.
pub fn shape(len: u64) -> Shape {
    let blocks = len.div_ceil(TILE.into()).max(1).try_into().unwrap_or(u32::MAX);
    Shape::new(blocks, THREADS).with_shared_bytes(4 * WARPS)
}

/// A thread's share of a tile.
struct Share<V> {
    /// At its first value.
    view: V,
    /// The values from there to the end of the span.
    left: i64,
    is_of_whole_tile: bool,
}

#[inline(always)]
fn share_of(thread: impl Thread, span: Span<u32>, tile: u32) -> Share<impl View<u32>> {
    let start = i64::from(tile) * i64::from(TILE);
    let own = thread.index() / 32 * ROWS as u32 * ROW + Warp::of(thread).lane() * 4;
    let (first, len) = (start + i64::from(own), span.len() as i64);
    let is_of_whole_tile = start + i64::from(TILE) <= len;
    Share { view: thread.global(span).offset(first), left: len - first, is_of_whole_tile }
}

impl<V: View<u32>> Share<V> {
    /// Past the end of the span, it gives zeros.
    #[inline(always)]
    fn load(&self) -> [[u32; 4]; ROWS] {
        if self.is_of_whole_tile {
            return unroll_array!(row in 0..ROWS => self.view.load_array(row as u32 * ROW));
        }
        unroll_array!(row in 0..ROWS => unroll_array!(k in 0..4 => {
            self.place(row, k).map_or(0, |at| self.view.load(at))
        }))
    }

    #[inline(always)]
    fn store(&self, values: &[[u32; 4]; ROWS]) {
        if self.is_of_whole_tile {
            return unroll!(row in 0..ROWS => self.view.store_array(row as u32 * ROW, values[row]));
        }
        unroll!(row in 0..ROWS => unroll!(k in 0..4 => if let Some(at) = self.place(row, k) {
            self.view.store(at, values[row][k]);
        }));
    }

    /// Where value `k` of a row lies, unless that is past the end.
    #[inline(always)]
    fn place(&self, row: usize, k: usize) -> Option<u32> {
        Some(row as u32 * ROW + k as u32).filter(|&at| i64::from(at) < self.left)
    }
}

/// The arguments of [`TILE_SUMS`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TileSums {
    /// Aligned to 16 bytes.
    pub input: Span<u32>,
    /// One for each tile.
    pub sums: Span<u32>,
}

#[inline(always)]
fn tile_sums(thread: impl Thread, job: &TileSums) {
    // Last tile first, so that a scan that follows starts on what this leaves in the cache.
    let tile = thread.blocks() - 1 - thread.block();
    let values = share_of(thread, job.input, tile).load();
    let own = unroll_fold!(sum = 0_u32, i in 0..4 * ROWS => sum.wrapping_add(values[i / 4][i % 4]));
    let sum = block_sum::<THREADS, _>(thread, own, thread.shared(0));
    if thread.index() == 0 {
        thread.global(job.sums).store(tile, sum);
    }
}

/// The arguments of [`SCAN_TILES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ScanTiles {
    /// Aligned to 16 bytes.
    pub input: Span<u32>,
    /// As long and as aligned. It may be the input.
    pub output: Span<u32>,
    /// For each tile but the last, the sum of all values up to its end.
    pub totals: Span<u32>,
}

#[inline(always)]
fn scan_tiles(thread: impl Thread, job: &ScanTiles) {
    let (tile, warp) = (thread.block(), Warp::of(thread));
    let mut before = if tile == 0 { 0 } else { thread.global(job.totals).load(tile - 1) };
    let mut values = share_of(thread, job.input, tile).load();

    let mut of_warp = 0_u32;
    unroll!(row in 0..ROWS => {
        let own = &mut values[row];
        unroll!(k in 0..3 => own[k + 1] = own[k + 1].wrapping_add(own[k]));
        let so_far = of_warp.wrapping_add(scan_lanes(warp, own[3]));
        add_to_each(own, so_far.wrapping_sub(own[3]));
        of_warp = warp.shuffle(so_far, 31);
    });

    let (of_warps, own_warp) = (thread.shared::<u32>(0), thread.index() / 32);
    if warp.lane() == 0 {
        of_warps.store(own_warp, of_warp);
    }
    thread.sync_block();
    unroll!(other in 0..WARPS as usize => if (other as u32) < own_warp {
        before = before.wrapping_add(of_warps.load(other as u32));
    });

    unroll!(row in 0..ROWS => add_to_each(&mut values[row], before));
    share_of(thread, job.output, tile).store(&values);
}

/// The sum of `value` over this lane and those below it.
#[inline(always)]
fn scan_lanes(warp: Warp<impl Thread>, value: u32) -> u32 {
    unroll_fold!(sum = value, step in 0..5 => {
        let below = warp.shuffle_up(sum, 1 << step);
        if warp.lane() >= 1 << step { sum.wrapping_add(below) } else { sum }
    })
}

#[inline(always)]
fn add_to_each(values: &mut [u32; 4], addend: u32) {
    unroll!(k in 0..4 => values[k] = values[k].wrapping_add(addend));
}

kernels! {
    /// The sum of each tile.
    pub static TILE_SUMS: TileSums = tile_sums, threads = THREADS, resident = 4;
    /// For each value, its sum with all before it.
    pub static SCAN_TILES: ScanTiles = scan_tiles, threads = THREADS, resident = 4;
}
