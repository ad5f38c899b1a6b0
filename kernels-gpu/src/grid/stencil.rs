//! Direct convolution with a kernel of several dimensions.
//!
//! A block takes the kernel in *stages*: parts of one of its planes, each with a tile of its own. For each
//! column of a stage, a window slides down a column of the tile. So the order of a sum depends on the
//! kernel's shape alone: plane by plane, by [`STAGE_ROWS`], column by column, and down each.

use super::lines::{staged_bytes, unravel};
use crate::block::plane::{Planes, Seat, Tile};
use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::thread::window::{Tap, accumulate};
use crate::{Number, Span, Thread, View};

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
pub const fn slot_bytes<T, H>(tile: Tile, stage: [u32; 2]) -> u32 {
    tile.bytes::<T>(stage[0]) + stage[1] * staged_bytes::<H>(stage[0])
}

/// Filters an array. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn stencil<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    arguments: &StencilArguments<T, H>,
) {
    let &StencilArguments { taps, slices, stage, slots, ref planes } = arguments;
    let (Planes { rows, columns, tile, .. }, channels) = (planes, planes.channels.count);
    let (tap_pitch, tile_bytes) =
        (staged_bytes::<H>(stage[0]) / size_of::<H>() as u32, tile.bytes::<T>(stage[0]));
    let slot_bytes = slot_bytes::<T, H>(*tile, stage);

    let (mut sums, mut own) = (const { [[T::ZERO; P]; VECTORS] }, None);
    // Slice `index` of the taps stays in the slot of that number, and the planes go round.
    let (mut step, mut first_slot, mut index, mut row, mut column) = (0, 0, 0, 0, 0);
    loop {
        let (height, width) =
            ((rows.taps - row).min(stage[0]), (columns.taps - column).min(stage[1]));
        let tap_slot = index.min(slots - 1);
        let slot = first_slot + tap_slot - if first_slot + tap_slot >= slots { slots } else { 0 };
        let (staged, to_slot) = (
            thread.shared::<H>(tap_slot * slot_bytes + tile_bytes),
            i64::from(slot * slot_bytes / size_of::<T>() as u32),
        );
        if step == 0 || index + 1 == slices {
            let seat = Seat::<M, T, P, VECTORS>::new(thread, planes, index >> 31, step);
            let (top, slice) = (seat.top(stage[0]), seat.slice(index));
            if seat.rows > 0 && seat.column < seat.columns + (width - 1) * channels {
                if let (Some(plane), true) = (slice.input, index + 1 == slices && row + column == 0)
                {
                    seat.look_ahead(plane, height - 1);
                }
                let source = slice
                    .input
                    .zip(seat.source_column(column))
                    .map(|(plane, column)| plane + column);
                seat.load::<{ VECTORS + 2 }>(top.offset(to_slot), source, [row, height]);
            }
            for_strided(
                thread.index(),
                if step == 0 { width * tap_pitch } else { 0 },
                thread.block_size(),
                |place| {
                    let (across, down) = unravel(place, tap_pitch);
                    let at = slice.taps
                        + (row + down) * rows.tap_stride
                        + (column + across) * columns.tap_stride;
                    staged.store(
                        place,
                        if down < height { thread.global(taps).load(at) } else { H::MACHINE_ZERO },
                    );
                },
            );
            let band = top.offset((seat.band * Seat::<M, T, P, VECTORS>::HEIGHT).into());
            own = (seat.has_rows() && seat.column < seat.columns).then_some(band);
            thread.sync_block();
        }

        if let Some(own) = own {
            let (own, apart) =
                (own.offset(to_slot), channels * tile.column_vectors::<T>(stage[0]) * P as u32);
            macro_rules! with_height {
                ($height:expr) => {
                    for_strided(
                        0,
                        width,
                        1,
                        #[inline(always)]
                        |across| {
                            let (samples, taps) = (
                                own.offset((across * apart).into()),
                                staged.offset((across * tap_pitch).into()),
                            );
                            accumulate::<T, H, P, VECTORS, false>(
                                &mut sums,
                                $height,
                                |i| samples.load_array(i),
                                |j| taps.load_array(j),
                            );
                        },
                    )
                };
            }
            // Where the sums are short, a test for each tap would cost a fifth of their time.
            match if const { P == 4 } { height } else { 0 } {
                3 => with_height!(3),
                5 => with_height!(5),
                7 => with_height!(7),
                _ => with_height!(height),
            }
        }

        column += width;
        if column == columns.taps {
            (row, column) = (row + height, 0);
        }
        if row == rows.taps {
            (index, row) = (index + 1, 0);
        }
        if index == slices {
            Seat::<M, T, P, VECTORS>::new(thread, planes, index >> 31, step).store(sums);
            (step, index, sums) = (step + 1, 0, const { [[T::ZERO; P]; VECTORS] });
            if step == planes.walk {
                break;
            }
            first_slot = if first_slot + 1 == slots { 0 } else { first_slot + 1 };
        }
        // In a walk, the barrier of the last load lies between a slot's readers and its next load.
        if slots == 1 {
            thread.sync_block();
        }
    }
}
