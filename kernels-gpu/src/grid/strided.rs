//! [Direct convolution](super::direct) that keeps every second to fifth output.
//!
//! A window slides as if all outputs were wanted, and the compiler drops the sums that are not.

use super::direct::DirectArguments;
use super::lines::{TAP_ALIGNMENT, staged_bytes, unravel};
use crate::block::tile::{self, SLACK};
use crate::thread::window::{Tap, accumulate};
use crate::{Number, Thread, View, unroll};

/// The largest block.
pub const THREADS: u32 = 128;

/// The largest factor.
pub const MOST_DOWN: u32 = 5;

/// The vectors of samples from one thread to the next, if each holds `per_vector`.
///
/// They hold a whole number of outputs. Where an odd number can, threads start in different banks.
pub const fn vectors(per_vector: usize, down: u32) -> usize {
    match (per_vector, down) {
        (_, 5) => 15,
        (2, 4) => 10,
        _ => 9,
    }
}

/// The arguments of [`strided`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StridedArguments<T, H> {
    /// The rows, and all their taps as one stage.
    pub direct: DirectArguments<T, H>,
    /// The decimation factor.
    pub down: u32,
}

/// The shared memory of a block.
pub const fn shared_bytes<T, H>(threads: u32, taps: u32, down: u32) -> u32 {
    let vectors = vectors(16 / size_of::<T>(), down) as u32;
    staged_bytes::<H>(taps) + staged_bytes::<T>(taps) + threads * vectors * 16 + 2 * SLACK
}

/// Filters and decimates rows. `P`, the number of samples in 16 bytes, is 2 or 4.
#[inline(always)]
pub fn strided<M: Thread, T: Number, H: Tap<T>, const P: usize>(
    thread: M,
    &StridedArguments { ref direct, down }: &StridedArguments<T, H>,
) {
    let DirectArguments { lines, filters, tiles, .. } = direct;
    let (row, tile) = unravel(thread.block(), *tiles);
    let (index, advance) = (thread.index(), (vectors(P, down) * P) as u32);
    let each = unravel(advance, down).0;
    let first = i64::from(tile) * i64::from(thread.block_size() * each);
    let count = (lines.length - first).min((thread.block_size() * each).into()) as u32;
    let covered = unravel(count + each - 1, each).0 * advance;

    let (taps, samples) =
        (thread.shared::<H>(0), thread.shared::<T>(staged_bytes::<H>(filters.taps) + SLACK));
    let first_sample = lines.origin + first * i64::from(down);
    let needed = covered + filters.taps.next_multiple_of(TAP_ALIGNMENT);
    lines.look_ahead(thread, row, first_sample, covered);
    tile::load::<M, T, P>(thread, &lines.row(thread, row), first_sample, needed, samples);
    filters.stage(thread, row, 0, filters.taps, taps);
    thread.sync_block();

    let own = samples.offset((index * advance).into());
    macro_rules! sum {
        ($down:literal, $vectors:literal) => {{
            let mut sums = const { [[T::ZERO; P]; $vectors] };
            if index * each < count {
                accumulate::<T, H, P, $vectors, false>(
                    &mut sums,
                    filters.taps,
                    |i| own.load_array(i),
                    |j| taps.load_array(j),
                );
            }
            thread.sync_block();
            let results = samples.offset((index * each).into());
            unroll!(vector in 0..$vectors => unroll!(k in 0..P => if (vector * P + k).is_multiple_of($down) {
                results.store(((vector * P + k) / $down) as u32, sums[vector][k]);
            }));
        }};
    }
    match down {
        2 => sum!(2, 9),
        3 => sum!(3, 9),
        4 if const { P == 2 } => sum!(4, 10),
        4 => sum!(4, 9),
        _ => sum!(5, 15),
    }
    thread.sync_block();
    let (output, threads) = (lines.output.line(thread, row.into(), first), thread.block_size());
    unroll!(turn in 0_u32..unravel(count + threads - 1 - index, threads).0, by 3 => {
        output.store(index + turn * threads, samples.load(index + turn * threads));
    });
}
