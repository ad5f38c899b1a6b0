//! Two short filters over planes, down their columns and then along their rows, in one pass.
//!
//! It takes any format, interleaved channels and small planes. [`separable`](super::separable) takes none of
//! those, and for that needs a fifth fewer instructions.
//!
//! The plane between the two filters never leaves shared memory. There each channel of each row is a
//! *line* of its own. For the second filter neighbouring threads take neighbouring lines, each a run of
//! outputs within its line.

use super::lines::{Filters, staged_bytes, unravel};
use crate::block::plane::{PlaneTile, Planes, TilePosition};
use crate::block::segment::Packed;
use crate::machine::opaque;
use crate::thread::by_parts::weigh;
use crate::thread::window::Tap;
use crate::{Number, Thread, View, unroll};

/// The largest block. Three channels under 17 taps fill it.
pub const THREADS: u32 = 384;

/// The vectors of rows in a band.
pub const VECTORS: usize = 7;

/// In place of a band's place: a column that lies beside the plane, and a band below it.
const BESIDE: u32 = u32::MAX - 1;
const IDLE: u32 = u32::MAX;

/// The arguments of [`separable_planes`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PlanesArguments<T: Number, H> {
    /// The reversed taps down the columns and along the rows.
    pub filters: [Filters<H>; 2],
    /// The vectors in a line. A tile is as wide as that many for each channel.
    pub line_vectors: u32,
    /// The array. A tile keeps no more of a line than whole runs would fit in it.
    pub planes: Planes<T>,
}

/// The vectors from one line to the next. It is odd, so that neighbours start in different banks.
///
/// Of three channels a warp turns 11 samples each, whose banks differ if it is 3 or 5 modulo 8.
const fn line_pitch(line_vectors: u32, channels: u32) -> u32 {
    let odd = line_vectors | 1;
    match odd % 8 {
        1 if channels == 3 => odd + 2,
        7 if channels == 3 => odd + 4,
        _ => odd,
    }
}

/// The shared memory of the tile, or of the lines that replace it.
const fn tile_bytes<T>(tile: PlaneTile, taps: u32, channels: u32, line_vectors: u32) -> u32 {
    let rows = tile.planes * tile.bands * VECTORS as u32 * (16 / size_of::<T>() as u32);
    let (columns, lines) =
        (tile.bytes::<T>(taps), rows * channels * line_pitch(line_vectors, channels) * 16);
    if columns > lines { columns } else { lines }
}

/// The shared memory of a block: the taps come after that.
pub const fn shared_bytes<T, H>(
    tile: PlaneTile,
    taps: [u32; 2],
    channels: u32,
    line_vectors: u32,
) -> u32 {
    tile_bytes::<T>(tile, taps[0], channels, line_vectors)
        + staged_bytes::<H>(taps[0])
        + staged_bytes::<H>(taps[1])
}

/// Filters planes. `P` is the number of samples in 16 bytes.
#[inline(always)]
pub fn separable_planes<M: Thread, T: Packed, H: Tap<T>, const P: usize, const BY_PARTS: bool>(
    thread: M,
    arguments: &PlanesArguments<T, H>,
) {
    let &PlanesArguments { filters: [ref vertical, ref horizontal], line_vectors, ref planes } =
        arguments;
    let (tile, channels, height) =
        (planes.tile, planes.channels.count, TilePosition::<M, T, P, VECTORS>::HEIGHT);

    let position = TilePosition::<M, T, P, VECTORS>::new(thread, planes, 0, 0);
    let top = position.top(vertical.taps);
    let is_needed =
        position.rows > 0 && position.column < position.columns + (horizontal.taps - 1) * channels;
    let column = position.source_column(0).filter(|_| is_needed);
    // One register holds all that is needed after the load.
    let role = opaque(match column {
        Some(_) if position.has_rows() => top + position.band * height,
        Some(_) => IDLE,
        None => BESIDE,
    });
    if let (Some(plane), Some(column)) = (position.slice(0).input, column) {
        position.look_ahead(plane, vertical.taps - 1);
        // Sums by parts leave no registers for the larger batch of loads.
        match BY_PARTS {
            true => position.load::<{ VECTORS + 2 }>(top, Some(plane + column), [0, vertical.taps]),
            false => {
                position.load::<{ VECTORS + 4 }>(top, Some(plane + column), [0, vertical.taps])
            }
        }
    }
    let taps_start = tile_bytes::<T>(tile, vertical.taps, channels, line_vectors);
    let vertical_taps = thread.shared::<H>(taps_start);
    let horizontal_taps = thread.shared::<H>(taps_start + staged_bytes::<H>(vertical.taps));
    vertical.stage(thread, 0, 0, vertical.taps, vertical_taps);
    horizontal.stage(thread, 0, 0, horizontal.taps, horizontal_taps);
    thread.sync_block();

    // Beside the plane a constant edge is the constant itself, not a filtered column of it.
    let mut sums =
        [[if role == BESIDE { planes.columns.extent.fill } else { T::ZERO }; P]; VECTORS];
    if role < BESIDE {
        let own = thread.shared::<T>(0).offset(role.into());
        weigh::<T, H, P, VECTORS, false, BY_PARTS>(
            &mut sums,
            vertical.taps,
            |i| own.load_array(i),
            |j| vertical_taps.load_array(j),
        );
    }
    thread.sync_block();

    let pitch = line_pitch(line_vectors, channels) * P as u32;
    let among_lines = |position: &TilePosition<M, T, P, VECTORS>| {
        let (index, channel) = planes.channels.unravel(position.column);
        let line = (position.own_plane * tile.bands + position.band) * height * channels + channel;
        thread.shared::<T>(0).offset((line * pitch + index).into())
    };
    let position = TilePosition::<M, T, P, VECTORS>::new(thread, planes, opaque(0), 0);
    if position.own_plane < tile.planes {
        let mut place = among_lines(&position);
        unroll!(vector in 0..VECTORS => unroll!(k in 0..P => {
            place.store(0, sums[vector][k]);
            place = place.offset((channels * pitch).into());
        }));
    }
    thread.sync_block();

    let (run, line) = unravel(thread.index(), tile.planes * tile.bands * height * channels);
    let own = thread.shared::<T>(0).offset((line * pitch + run * height).into());
    let has_run = run * height * channels < position.columns;
    let mut sums = const { [[T::ZERO; P]; VECTORS] };
    if has_run {
        // Past the line's end a window reads its last vector again, for sums that are not kept.
        let last = (line_vectors - 1) * P as u32 - run * height;
        weigh::<T, H, P, VECTORS, false, BY_PARTS>(
            &mut sums,
            horizontal.taps,
            |i| own.load_array(i.min(last.max(height - P as u32))),
            |j| horizontal_taps.load_array(j),
        );
    }
    thread.sync_block();
    if has_run {
        unroll!(vector in 0..VECTORS => own.store_array((vector * P) as u32, sums[vector]));
    }
    thread.sync_block();

    // Worked out again, since the sums leave no register to keep it in.
    let position = TilePosition::<M, T, P, VECTORS>::new(thread, planes, opaque(0), 0);
    if position.has_rows() && position.column < position.columns {
        let mut place = among_lines(&position);
        unroll!(vector in 0..VECTORS => unroll!(k in 0..P => {
            sums[vector][k] = place.load(0);
            place = place.offset((channels * pitch).into());
        }));
        position.store(sums);
    }
}
