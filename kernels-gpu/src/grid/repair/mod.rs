//! Doing again the outputs that a transform got wrong by the standard of their own windows.
//!
//! It follows every launch of transforms, and reads their [records](crate::block::screen). On even data
//! that is all. Otherwise a block takes each doubtful tile through these steps:
//!
//! 1. It *surveys* the windows. Those that hold a NaN give NaN, and flat ones need no sum.
//! 2. It *measures* a quiet window, and *transforms* the tile with all louder samples as zeros. That settles
//!    the windows of about that level, and is repeated for the others.
//! 3. It *sums* directly what is left: small outputs of samples of one sign, or too many levels.
//!
//! Each step takes a long filter in parts, so one size of transform serves every filter.

mod steps;
mod tile;

use self::steps::Repair;
use self::tile::Tile;
use super::overlap_save::Segmentation;
use super::phases::Phases;
use crate::block::fft::Radices;
use crate::block::marks::SLACK_WORDS;
use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::block::stored::Conversion;
use crate::block::tap_box::{SHARED_BOX_BYTES, TapBox};
use crate::{Complex, Number, Span, Thread, View};

/// The vectors of outputs that a thread has.
const VECTORS: usize = 8;

/// The arguments of [`repair`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RepairArguments<T: Number> {
    /// The two arrays, which stand in for the spans of the lines.
    pub conversion: Conversion<T::Real>,
    /// The lines and their transforms.
    pub segmentation: Segmentation<T>,
    /// The reversed taps, as reals.
    pub taps: Phases<T::Real>,
    /// For each row of taps, the summaries of its pieces.
    pub summaries: Phases<f64>,
    /// The table that [`Radices::twiddles`] describes.
    pub twiddles: Span<Complex<T::Real>>,
    /// Where the taps of the longest phase lie.
    pub shape: TapBox,
    /// The number of columns.
    pub inner: u32,
    /// The tiles in all. They go across the columns, over the phases, then along the lines.
    pub tiles: u32,
    /// The most transforms of a tile: together they cost less than its direct sums.
    pub rounds: u32,
    /// How a direct sum is split, as in [`Phases`], if flat windows must give its very bits. Otherwise zeros.
    pub chains: [u32; 2],
    /// The reals in a tap.
    pub tap_parts: u32,
    /// Whether only samples out of range are a reason to do a tile again.
    pub is_plain: bool,
    /// Whether taps of zero are no part of a window.
    pub skips_zeros: bool,
    /// Whether the taps are weights that sum to 1, so that outputs must stay within the samples' range.
    pub is_mean: bool,
}

/// The outputs in a tile, which is also the most taps in a part.
pub const fn tile_len<T>(radices: Radices) -> u32 {
    radices.threads() * (VECTORS * 16 / size_of::<T>()) as u32
}

/// The bytes that hold a transform's points, or its samples with a vector of padding after each thread's.
const fn buffer_bytes(threads: u32) -> u32 {
    2 * threads * (VECTORS as u32 + 1) * 16
}

/// The shared memory of a block: three buffers, two doubles for each thread, the marks, and the shape.
pub const fn shared_bytes<T>(radices: Radices) -> u32 {
    let threads = radices.threads();
    let marks = 4 * (2 * tile_len::<T>(radices) / 32 + SLACK_WORDS);
    3 * buffer_bytes(threads) + 16 * threads + marks.next_multiple_of(16) + SHARED_BOX_BYTES
}

/// Repairs tiles by transforms of `A * B * C` points. 16 bytes hold `Q` points, or `P` samples.
#[inline(always)]
pub fn repair<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const Q: usize,
    const P: usize,
>(
    thread: M,
    arguments: &RepairArguments<T>,
) {
    let threads = (B * C) as u32;
    let is_due = thread.shared::<u32>(3 * buffer_bytes(threads) + 8 * threads);
    let end = shared_bytes::<T>(Radices { a: A as u32, b: B as u32, c: C as u32 });
    let starts = arguments.shape.share(thread, thread.shared(end - SHARED_BOX_BYTES));
    let mut spectrum_of = (-1, 0);
    // A block's tiles lie far apart, so that all blocks share a doubtful stretch.
    let number = |first: u32, index: u32| first + index * thread.blocks();
    for_strided(
        thread.block(),
        arguments.tiles,
        threads * thread.blocks(),
        #[inline(always)]
        |first| {
            let own = number(first, thread.index());
            let due =
                own < arguments.tiles && Tile::new(thread, (arguments, starts), own).needs_repair();
            is_due.store(thread.index(), due.into());
            if !thread.sync_block_any(due) {
                return;
            }
            for index in 0..threads {
                if is_due.load(index) != 0 {
                    let tile = Tile::new(thread, (arguments, starts), number(first, index));
                    Repair::<M, T, A, B, C, Q, P>::new(tile, &mut spectrum_of).run();
                }
            }
            thread.sync_block();
        },
    );
}
