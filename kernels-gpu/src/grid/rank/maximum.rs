//! The largest key in a box or a footprint. The minimum is that of keys in the reverse order.
//!
//! A window is made of *chords*: stretches along one axis. A box is a sweep of one chord along each of its axes, and a
//! footprint is one sweep of many. The chords of a run of outputs overlap in a core, to which each adds a suffix of
//! what comes before it and a prefix of what comes after (van Herk, 1992).

use super::tile::{Sweep, Tile};
use super::{AXES, THREADS};
use crate::block::plane::pick;
use crate::block::signal::for_strided;
use crate::thread::index::Divisor;
use crate::thread::keys::Key;
use crate::{Span, Thread, View, unroll, unroll_array, unroll_fold};

/// The outputs in a run: an odd number, so that neighbouring threads along a line meet in no bank.
pub const RUN: usize = 9;

/// The most sweeps of a launch.
pub const MOST_SWEEPS: usize = 3;

/// The arguments of [`maximum`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MaximumArguments {
    /// From the slowest axis to the fastest.
    pub sweeps: [Sweep; MOST_SWEEPS],
    /// How many of them there are.
    pub count: u32,
    /// Where shared memory has room for the chords.
    pub chords_at: u32,
    /// For each chord of a footprint: the row-major index of its first sample in the window, and its length.
    /// A box has none.
    pub chords: Span<u32>,
    /// The window's length along each axis, the fastest first.
    pub window: [Divisor; AXES],
    /// The strides of the tile along those.
    pub strides: [u32; AXES],
    /// The tiles.
    pub tile: Tile,
}

/// Takes the maximum over each window.
#[inline(always)]
pub fn maximum<M: Thread, K: Key>(thread: M, arguments: &MaximumArguments) {
    let MaximumArguments { count, sweeps, tile, .. } = arguments;
    let (chords, chord_count) =
        (thread.shared::<u32>(arguments.chords_at), arguments.chords.len() as u32 / 2);
    for_strided(thread.index(), chord_count, THREADS, |number| {
        let [mut index, len] = thread.global(arguments.chords).look_up(2 * number);
        let place = unroll_fold!(place = 0, k in 0..AXES => {
            let own;
            (index, own) = arguments.window[k].unravel(index);
            place + own * arguments.strides[k]
        });
        chords.store_array(2 * number, [place, len]);
    });
    tile.load::<M, K>(thread);

    let mut buffers = tile.buffers::<M, K>(thread);
    for number in 0..*count {
        let sweep = pick(sweeps, number);
        if number > 0 {
            thread.sync_block();
        }
        sweep.for_each(
            thread,
            buffers,
            #[inline(always)]
            |samples, outputs| {
                let mut most = [K::low(0); RUN];
                for chord in 0..chord_count.max(1) {
                    let [first, len] = if chord_count == 0 {
                        [0, sweep.window]
                    } else {
                        chords.load_array(2 * chord)
                    };
                    raise(&mut most, samples.offset(first.into()), sweep.stride, len);
                }
                unroll!(k in 0..RUN => outputs.store(k as u32 * sweep.stride, most[k]));
            },
        );
        buffers = [buffers[1], buffers[0]];
    }
    tile.store::<M, K>(thread, buffers[0]);
}

/// Raises each `most[k]` to the largest of the `len` samples from number `k` on.
#[inline(always)]
fn raise<V: View<K>, K: Key>(most: &mut [K; RUN], samples: V, stride: u32, len: u32) {
    const ENDS: usize = RUN - 1;
    const SHORT: u32 = 3;
    let from = |first: u32| samples.offset((first * stride).into());
    if len < SHORT {
        for_strided(0, len, 1, |first| {
            unroll!(k in 0..RUN => most[k] = most[k].greater(from(first).load(k as u32 * stride)));
        });
    } else if len < ENDS as u32 {
        // The last of these pieces may overlap the one before.
        for_strided(0, len, SHORT, |first| {
            let own = unroll_array!(k in 0..RUN + 2 => from(first.min(len - SHORT)).load(k as u32 * stride));
            unroll!(k in 0..RUN => most[k] = most[k].greater(own[k].greater(own[k + 1]).greater(own[k + 2])));
        });
    } else {
        let mut suffix = K::low(0);
        unroll!(k in ENDS as u32..len, by 4 => suffix = suffix.greater(from(k).load(0)));
        most[ENDS] = most[ENDS].greater(suffix);
        let mut prefix = K::low(0);
        unroll!(k in 0..ENDS => {
            let earlier = ENDS - 1 - k;
            suffix = suffix.greater(samples.load(earlier as u32 * stride));
            prefix = prefix.greater(from(len).load(k as u32 * stride));
            most[earlier] = most[earlier].greater(suffix);
            most[k + 1] = most[k + 1].greater(prefix);
        });
    }
}
