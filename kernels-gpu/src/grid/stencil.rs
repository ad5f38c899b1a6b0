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
    /// The array.
    pub planes: Planes<T>,
}

/// The shared memory of a block: the tile, then a stage's taps.
pub const fn shared_bytes<T, H>(tile: Tile, stage: [u32; 2]) -> u32 {
    tile.bytes::<T>(stage[0]) + stage[1] * staged_bytes::<H>(stage[0])
}

/// Filters an array. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn stencil<M: Thread, T: Packed, H: Tap<T>, const P: usize>(
    thread: M,
    arguments: &StencilArguments<T, H>,
) {
    let &StencilArguments { taps, slices, stage, ref planes } = arguments;
    let (Planes { rows, columns, tile, .. }, channels) = (planes, planes.channels.count);
    let staged = thread.shared::<H>(tile.bytes::<T>(stage[0]));
    let tap_pitch = staged_bytes::<H>(stage[0]) / size_of::<H>() as u32;

    let mut sums = const { [[T::ZERO; P]; VECTORS] };
    let (mut index, mut row, mut column) = (0, 0, 0);
    loop {
        let (height, width) =
            ((rows.taps - row).min(stage[0]), (columns.taps - column).min(stage[1]));
        let seat = Seat::<M, T, P, VECTORS>::new(thread, planes, index >> 31);
        let (top, slice) = (seat.top(stage[0]), seat.slice(index));
        if seat.rows > 0 && seat.column < seat.columns + (width - 1) * channels {
            if let (Some(plane), true) = (slice.input, index + 1 == slices && row + column == 0) {
                seat.look_ahead(plane, height - 1);
            }
            let source =
                slice.input.zip(seat.source_column(column)).map(|(plane, column)| plane + column);
            seat.load::<{ VECTORS + 1 }>(top, source, [row, height]);
        }
        for_strided(thread.index(), width * tap_pitch, thread.block_size(), |place| {
            let (across, down) = unravel(place, tap_pitch);
            let at = slice.taps
                + (row + down) * rows.tap_stride
                + (column + across) * columns.tap_stride;
            staged.store(
                place,
                if down < height { thread.global(taps).load(at) } else { H::MACHINE_ZERO },
            );
        });
        thread.sync_block();

        if seat.has_rows() && seat.column < seat.columns {
            let own = top.offset((seat.band * Seat::<M, T, P, VECTORS>::HEIGHT).into());
            let apart = channels * tile.column_vectors::<T>(stage[0]) * P as u32;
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
            break;
        }
        thread.sync_block();
    }
    Seat::<M, T, P, VECTORS>::new(thread, planes, index >> 31).store(sums);
}
