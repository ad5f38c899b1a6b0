//! Direct convolution with a kernel of several dimensions.
//!
//! A block takes the kernel in *stages*: parts of one of its planes, each with a tile of its own. For each
//! column of a stage, a window slides down a column of the tile. So the order of a sum depends on the
//! kernel's shape alone: plane by plane, by [`STAGE_ROWS`], column by column, and down each.

use super::lines::{staged_bytes, unravel};
use crate::block::plane::{PlaneTile, Planes, TilePosition};
use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::machine::opaque;
use crate::thread::window::{Tap, accumulate, accumulate_nonzero};
use crate::{Number, Span, Thread, View};

/// The largest block.
pub const THREADS: u32 = 256;

/// The most rows of taps in a stage.
pub const STAGE_ROWS: u32 = 32;

/// The vectors of rows in a band.
pub const VECTORS: usize = 7;

/// The arguments of [`stencil`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StencilArguments<T: Number, H> {
    /// The taps, reversed along every axis.
    pub taps: Span<H>,
    /// The planes of the kernel.
    pub slices: u32,
    /// The rows and the columns of taps in a stage.
    pub stage: [u32; 2],
    /// The stages that shared memory holds. It is 1, or `slices` if each is one stage and blocks walk along
    /// the axis that they differ in: each step then loads one plane.
    pub slots: u32,
    /// The array.
    pub planes: Planes<T>,
}

/// The shared memory of a slot: the tile, then a stage's taps.
pub const fn slot_bytes<T, H>(tile: PlaneTile, stage: [u32; 2]) -> u32 {
    tile.bytes::<T>(stage[0]) + stage[1] * staged_bytes::<H>(stage[0])
}

/// Filters an array. `P` is the number of samples in 16 bytes. With `SKIPS_ZEROS`, taps of zero are no part of a window.
#[inline(always)]
pub fn stencil<
    M: Thread,
    T: Packed,
    H: Tap<T> + PartialEq,
    const P: usize,
    const SKIPS_ZEROS: bool,
>(
    thread: M,
    arguments: &StencilArguments<T, H>,
) {
    let &StencilArguments { slices, stage, slots, ref planes, .. } = arguments;
    let (rows, columns) = (planes.rows.taps, planes.columns.taps);
    // Slice `index` of the taps stays in the slot of that number, and the planes go round.
    let (mut step, mut first_slot, mut band) = (0, 0, None);
    loop {
        let mut sums = const { [[T::ZERO; P]; VECTORS] };
        let (mut index, mut row, mut column) = (0, 0, 0);
        loop {
            let tap_slot = index.min(slots - 1);
            let slot = (first_slot + tap_slot).min((first_slot + tap_slot).wrapping_sub(slots));
            let size = [(rows - row).min(stage[0]), (columns - column).min(stage[1])];
            let part = Stage { index, corner: [row, column], size, slots: [slot, tap_slot] };
            // Hidden, or the compiler copies the load for the first step.
            if opaque(step) == 0 || index + 1 == slices {
                band = part.load::<M, T, H, P>(thread, arguments, step);
                thread.sync_block();
            }
            if let Some(band) = band {
                part.add::<M, T, H, P, SKIPS_ZEROS>(thread, arguments, band, &mut sums);
            }
            // In a walk, the barrier of the last load lies between a slot's readers and its next load.
            if slots == 1 {
                thread.sync_block();
            } else {
                thread.sync_warp();
            }

            column += size[1];
            if column == columns {
                (row, column) = (row + size[0], 0);
            }
            if row == rows {
                (index, row) = (index + 1, 0);
            }
            if index == slices {
                break;
            }
        }
        TilePosition::<M, T, P, VECTORS>::new(thread, planes, step >> 31, step).store(sums);
        // Without it, ptxas takes the counters to differ within a warp, and guards every branch on them.
        thread.sync_warp();
        (step, first_slot) = (step + 1, if first_slot + 1 == slots { 0 } else { first_slot + 1 });
        if step == planes.walk {
            break;
        }
    }
}

/// A part of one plane of the taps.
struct Stage {
    /// The number of that plane.
    index: u32,
    /// The stage's first row and column in that plane.
    corner: [u32; 2],
    /// The stage's rows and columns.
    size: [u32; 2],
    /// The slots of its samples and of its taps.
    slots: [u32; 2],
}

impl Stage {
    /// The elements from slot 0 to its samples, its taps, and the distance between their columns.
    #[inline(always)]
    fn places<M: Thread, T: Packed, H: Tap<T>>(
        &self,
        thread: M,
        &StencilArguments { stage, planes: Planes { tile, .. }, .. }: &StencilArguments<T, H>,
    ) -> (u32, M::Shared<H>, u32) {
        let bytes = slot_bytes::<T, H>(tile, stage);
        (
            self.slots[0] * bytes / size_of::<T>() as u32,
            thread.shared(self.slots[1] * bytes + tile.bytes::<T>(stage[0])),
            staged_bytes::<H>(stage[0]) / size_of::<H>() as u32,
        )
    }

    /// Fills its slots, and returns the place of the thread's band in slot 0 if that has outputs.
    #[inline(always)]
    fn load<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
        &self,
        thread: M,
        arguments: &StencilArguments<T, H>,
        step: u32,
    ) -> Option<u32> {
        let &StencilArguments { taps, slices, stage, ref planes, .. } = arguments;
        let &Self { index, corner: [row, column], size: [height, width], .. } = self;
        let (to_slot, staged, tap_pitch) = self.places(thread, arguments);
        let position = TilePosition::<M, T, P, VECTORS>::new(thread, planes, index >> 31, step);
        let (top, slice) = (position.top(stage[0]), position.slice(index));
        if position.rows > 0
            && position.column < position.columns + (width - 1) * planes.channels.count
        {
            if let (Some(plane), true) = (slice.input, index + 1 == slices && row + column == 0) {
                position.look_ahead(plane, height - 1);
            }
            let source = slice
                .input
                .zip(position.source_column(column))
                .map(|(plane, column)| plane + column);
            position.load::<{ VECTORS + 2 }>(top + to_slot, source, [row, height]);
        }
        let places = if opaque(step) == 0 { width * tap_pitch } else { 0 };
        for_strided(thread.index(), places, thread.block_size(), |place| {
            let (across, down) = unravel(place, tap_pitch);
            let at = slice.taps
                + (row + down) * planes.rows.tap_stride
                + (column + across) * planes.columns.tap_stride;
            let tap = if down < height { thread.global(taps).load(at) } else { H::ZERO };
            staged.store(place, tap);
        });
        let band = top + position.band * TilePosition::<M, T, P, VECTORS>::HEIGHT;
        (position.has_rows() && position.column < position.columns).then_some(band)
    }

    /// Adds its products to the sums of the `band` that [`Stage::load`] returned.
    #[inline(always)]
    fn add<M: Thread, T: Packed, H: Tap<T> + PartialEq, const P: usize, const SKIPS_ZEROS: bool>(
        &self,
        thread: M,
        arguments: &StencilArguments<T, H>,
        band: u32,
        sums: &mut [[T; P]; VECTORS],
    ) {
        let (Planes { channels, tile, .. }, [height, width]) = (&arguments.planes, self.size);
        let (to_slot, staged, tap_pitch) = self.places(thread, arguments);
        let apart = channels.count * tile.column_vectors::<T>(arguments.stage[0]) * P as u32;
        let first = thread.shared::<T>(0).offset((band + to_slot).into());
        macro_rules! with_height {
            ($height:expr) => {
                with_height!($height, accumulate::<T, H, P, VECTORS, false>)
            };
            ($height:expr, $accumulate:expr) => {
                for_strided(
                    0,
                    width,
                    1,
                    #[inline(always)]
                    |across| {
                        let samples = first.offset((across * apart).into());
                        let taps = staged.offset((across * tap_pitch).into());
                        $accumulate(
                            sums,
                            $height,
                            |i| samples.load_array(i),
                            |j| taps.load_array(j),
                        );
                    },
                )
            };
        }
        if SKIPS_ZEROS {
            return with_height!(height, accumulate_nonzero::<T, H, P, VECTORS>);
        }
        // Where the sums are short, a test for each tap would cost a fifth of their time.
        match if const { P == 4 } { height } else { 0 } {
            3 => with_height!(3),
            5 => with_height!(5),
            7 => with_height!(7),
            _ => with_height!(height),
        }
    }
}
