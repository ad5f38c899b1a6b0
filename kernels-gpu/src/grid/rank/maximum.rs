//! The largest key in a box or a footprint. The minimum is that of keys in the reverse order.
//!
//! A window is made of *chords*: stretches along one axis. A box is a sweep of one chord along each of its axes, and a
//! footprint is one sweep of many. The chords of a run of outputs overlap in a core, to which each adds a suffix of
//! what comes before it and a prefix of what comes after (van Herk, 1992).

use super::tile::{Sweep, Tile};
use super::{AXES, THREADS};
use crate::block::plane::pick;
use crate::block::signal::for_strided;
use crate::machine::opaque;
use crate::thread::index::Divisor;
use crate::thread::keys::Key;
use crate::{Span, Thread, View, unroll, unroll_array, unroll_fold};

/// The outputs in a run: an odd number, so that neighbouring threads along a line meet in no bank.
pub const RUN: usize = 9;

/// The outputs in a run along a box that is at least as long on every sweep. They share more of their loads.
pub const LONG_RUN: usize = 27;

/// The most sweeps of a launch.
pub const MOST_SWEEPS: usize = 3;

/// The arguments of [`maximum`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MaximumArguments {
    /// From the fastest axis to the slowest.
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

/// Takes the maximum over each window. Its runs have `N` outputs: [`RUN`] or [`LONG_RUN`].
#[inline(always)]
pub fn maximum<M: Thread, K: Key, const N: usize>(thread: M, arguments: &MaximumArguments) {
    let MaximumArguments { count, sweeps, tile, .. } = arguments;
    let (chords, chord_count) = (
        thread.shared::<u32>(arguments.chords_at),
        if N > RUN { 0 } else { arguments.chords.len() as u32 / 2 },
    );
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
        let (sweep, [from, to]) = (pick(sweeps, number), buffers);
        let stores = number + 1 == *count && tile.rows_apart > 0;
        if number > 0 {
            thread.sync_block();
        }
        sweep.for_each(
            thread,
            #[inline(always)]
            |first, output| {
                let (mut most, stride) = ([K::low(0); N], opaque(sweep.stride));
                let walk = |first: u32| Walk(from.offset(first.into()), stride);
                if N > RUN {
                    raise_long(&mut most, walk(first), sweep.window);
                } else {
                    for chord in 0..chord_count.max(1) {
                        let [place, len] = if chord_count == 0 {
                            [0, sweep.window]
                        } else {
                            chords.load_array(2 * chord)
                        };
                        raise(&mut most, walk(first + place), len);
                    }
                }
                if stores {
                    return tile.store_run(thread, output, most);
                }
                let mut outputs = Walk(to.offset(output.into()), stride);
                unroll!(k in 0..N => outputs.next().store(0, most[k]));
            },
        );
        buffers = [to, from];
    }
    if tile.rows_apart == 0 {
        tile.store::<M, K>(thread, buffers[0]);
    }
}

/// A place, and the distance to the next. One addition a step takes fewer registers than the stride's multiples.
#[derive(Clone, Copy)]
struct Walk<V>(V, u32);

impl<V> Walk<V> {
    #[inline(always)]
    fn skip<K: Key>(self, steps: u32) -> Self
    where
        V: View<K>,
    {
        Self(self.0.offset(i64::from(steps) * i64::from(self.1 as i32)), self.1)
    }

    #[inline(always)]
    fn next<K: Key>(&mut self) -> V
    where
        V: View<K>,
    {
        core::mem::replace(self, self.skip(1)).0
    }

    /// The next `N` keys.
    #[inline(always)]
    fn take<K: Key, const N: usize>(&mut self) -> [K; N]
    where
        V: View<K>,
    {
        unroll_array!(_ in 0..N => self.next().load(0))
    }
}

/// Raises each `most[k]` to the largest of the `len` samples from number `k` on.
#[inline(always)]
fn raise<V: View<K>, K: Key, const N: usize>(most: &mut [K; N], samples: Walk<V>, len: u32) {
    const SHORT: u32 = 3;
    if len < SHORT {
        for_strided(0, len, 1, |first| {
            let own = samples.skip(first).take::<K, RUN>();
            unroll!(k in 0..RUN => most[k] = most[k].greater(own[k]));
        });
    } else if len < RUN as u32 - 1 {
        // The last of these pieces may overlap the one before.
        for_strided(0, len, SHORT, |first| {
            let own = samples.skip(first.min(len - SHORT)).take::<K, { RUN + 2 }>();
            unroll!(k in 0..RUN => most[k] = most[k].greater(own[k].greater(own[k + 1]).greater(own[k + 2])));
        });
    } else {
        raise_long(most, samples, len);
    }
}

/// [`raise`] for a `len` of at least `N - 1`.
#[inline(always)]
fn raise_long<V: View<K>, K: Key, const N: usize>(most: &mut [K; N], samples: Walk<V>, len: u32) {
    let (mut later, mut left, mut suffix) =
        (samples.skip(N as u32 - 1), len + 1 - N as u32, K::low(0));
    macro_rules! core {
        ($count:literal) => {{
            let own = later.take::<K, $count>();
            suffix = unroll_fold!(suffix = suffix, k in 0..$count => suffix.greater(own[k]));
        }};
    }
    while opaque(left) >= 8 {
        core!(8);
        left -= 8;
    }
    if left & 4 != 0 {
        core!(4);
    }
    if left & 2 != 0 {
        core!(2);
    }
    if left & 1 != 0 {
        core!(1);
    }
    let (mut earlier, mut prefix) =
        (Walk(samples.skip(N as u32 - 2).0, samples.1.wrapping_neg()), K::low(0));
    most[N - 1] = most[N - 1].greater(suffix);
    unroll!(k in 0..N => if k > 0 {
        suffix = suffix.greater(earlier.next().load(0));
        prefix = prefix.greater(later.next().load(0));
        most[N - 1 - k] = most[N - 1 - k].greater(suffix);
        most[k] = most[k].greater(prefix);
    });
}
