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
use self::tile::{Place, Tile};
use super::overlap_save::Segmentation;
use super::phases::Phases;
use crate::block::fft::{Radices, Transform};
use crate::block::image_strips::ImageStrips;
use crate::block::marks::SLACK_WORDS;
use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::block::stored::Conversion;
use crate::block::tap_box::{SHARED_BOX_BYTES, TapBox};
use crate::machine::unknown_zero;
use crate::thread::index::Divisor;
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
    /// Where the lines lie, if they are strips of images. A block must then have a thread for each column, and the
    /// lines' extent and strides are those of a column.
    pub strips: ImageStrips<T>,
    /// The reversed taps, as reals.
    pub taps: Phases<T::Real>,
    /// For each row of taps, the summaries of its pieces.
    pub summaries: Phases<f64>,
    /// The table that [`Radices::twiddles`] describes.
    pub twiddles: Span<Complex<T::Real>>,
    /// Where the taps of the longest phase lie.
    pub shape: TapBox,
    /// The tiles in all. They go across the columns, over the phases, then along the lines.
    pub tiles: u32,
    /// The columns, the phases, the tiles of a stretch, and the stretches of a line. A stretch is one transform, or
    /// as many as fit in a tile.
    pub counts: [Divisor; 4],
    /// The transforms of a stretch.
    pub together: u32,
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

/// Where a block keeps what, in bytes of shared memory.
struct Layout {
    /// The size of the first two parts. One holds a transform's points, or its samples with a vector of padding
    /// after each thread's. The spectrum of the taps follows.
    buffer: u32,
    /// A double for each thread.
    slots: u32,
    /// A word for each thread, which tells whether its tile needs repair.
    is_due: u32,
    /// One sample.
    gain: u32,
    shape: u32,
    marks: u32,
}

impl Layout {
    const fn of<T: Number>(radices: Radices) -> Self {
        let (threads, point) = (radices.threads(), size_of::<Complex<T::Real>>() as u32);
        let buffer = 2 * threads * (VECTORS as u32 + 1) * 16;
        let slots = 2 * buffer + radices.shared_bytes(point);
        let (is_due, gain) = (slots + 8 * threads, slots + 12 * threads);
        let shape = gain + 16;
        Self { buffer, slots, is_due, gain, shape, marks: shape + SHARED_BOX_BYTES }
    }
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Number>(radices: Radices) -> u32 {
    Layout::of::<T>(radices).marks + 4 * (2 * tile_len::<T>(radices) / 32 + SLACK_WORDS)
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
    let (threads, layout) = ((B * C) as u32, Layout::of::<T>(Transform::<M, T, A, B, C>::RADICES));
    let is_due = thread.shared::<u32>(layout.is_due);
    let starts = arguments.shape.share(thread, thread.shared(layout.shape));
    let mut spectrum_of = (-1, 0);
    // A block's tiles lie far apart, so that all blocks share a doubtful stretch.
    let number = |first: u32, index: u32| first + index * thread.blocks();
    for_strided(
        thread.block(),
        arguments.tiles,
        threads * thread.blocks(),
        #[inline(always)]
        |first| {
            // Hidden, or what follows from it would be held in registers all through the kernel.
            let index = thread.index() + unknown_zero();
            let own = number(first, index);
            let due = own < arguments.tiles && Place::of(arguments, own).needs_repair(thread);
            is_due.store(index, due.into());
            if !thread.sync_block_any(due) {
                return;
            }
            for index in 0..threads {
                if is_due.load(index) != 0 {
                    let tile =
                        Tile::new(thread, Place::of(arguments, number(first, index)), starts);
                    Repair::<M, T, A, B, C, Q, P>::new(tile, &mut spectrum_of).run();
                }
            }
            thread.sync_block();
        },
    );
}
