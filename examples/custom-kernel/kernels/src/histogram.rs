//! A histogram of bytes, with atomics.
//!
//! A block counts in shared memory, and adds its counts to those in device memory at its end. It keeps
//! a copy of each bin for each lane. So the lanes of a warp never meet in a bank, and the time does
//! not depend on the data.

use firnace_kernels::{Shape, Span, Thread, View, Warp, atomic, kernels, unroll, unroll_array};

/// One for each value of a byte.
pub const BINS: u32 = 256;
/// The bytes that a block takes at a time.
pub const TILE: u32 = THREADS * VECTORS as u32 * 16;
/// Enough to fill a large GPU. Each further block would only have more bins to clear and add up.
pub const MAX_BLOCKS: u32 = 256;

const THREADS: u32 = 1024;
/// The 16-byte loads that a thread has in flight.
const VECTORS: usize = 2;
const LANES: u32 = 32;

/// The arguments of [`COUNT`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Count {
    /// Aligned to 16 bytes.
    pub bytes: Span<u8>,
    /// The [`BINS`] counts to add to.
    pub counts: Span<u32>,
}

impl Count {
    pub fn shape(&self) -> Shape {
        let blocks = self.bytes.len().div_ceil(TILE.into()).clamp(1, MAX_BLOCKS.into());
        Shape::new(blocks as u32, THREADS).with_shared_bytes(4 * BINS * LANES)
    }
}

#[inline(always)]
fn count(thread: impl Thread, job: &Count) {
    let (index, copies) = (thread.index(), thread.shared::<u32>(0));
    unroll!(k in 0..(BINS * LANES / THREADS) as usize => copies.store(k as u32 * THREADS + index, 0));
    thread.sync_block();

    let own = copies.offset(Warp::of(thread).lane().into());
    let mut first = u64::from(thread.block()) * u64::from(TILE);
    while first < job.bytes.len() {
        let (tile, left) = (thread.global(job.bytes).offset(first as i64), job.bytes.len() - first);
        if left >= TILE.into() {
            let vectors = unroll_array!(k in 0..VECTORS => tile.load_array::<16>(16 * (k as u32 * THREADS + index)));
            unroll!(k in 0..VECTORS => unroll!(at in 0..16 => tally(own, vectors[k][at])));
        } else {
            for at in (index..left as u32).step_by(THREADS as usize) {
                tally(own, tile.load(at));
            }
        }
        first += u64::from(thread.blocks()) * u64::from(TILE);
    }
    thread.sync_block();

    if index < BINS {
        // Each thread starts at another copy, and so in another bank.
        let mut total = 0_u32;
        unroll!(k in 0..LANES as usize => {
            total = total.wrapping_add(copies.load(index * LANES + (index + k as u32) % LANES));
        });
        atomic::add(thread.global(job.counts), index, total);
    }
}

#[inline(always)]
fn tally(own_copies: impl View<u32>, byte: u8) {
    atomic::add(own_copies, u32::from(byte) * LANES, 1);
}

#[inline(always)]
fn clear(thread: impl Thread, &counts: &Span<u32>) {
    thread.global(counts).store(thread.index(), 0);
}

kernels! {
    /// Sets the counts to zero, in one block of [`BINS`] threads.
    pub static CLEAR: Span<u32> = clear, threads = BINS;
    /// Adds the histogram of some bytes to the counts.
    pub static COUNT: Count = count, threads = THREADS, resident = 2;
}
