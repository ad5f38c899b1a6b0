//! What the steps of a repair keep in shared memory: staged samples and taps, their marks, and a slot for each thread.

use super::Repair;
use crate::block::marks::SLACK_WORDS;
use crate::block::segment::Packed;
use crate::block::signal::{Sink, Source, for_strided};
use crate::grid::repair::VECTORS;
use crate::grid::repair::tile::{Part, Samples};
use crate::{Plain, Real, Thread, View, Warp, math, unroll};

impl<
    'a,
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const Q: usize,
    const P: usize,
> Repair<'a, M, T, A, B, C, Q, P>
{
    /// The samples, the points of a transform, or the spectrum of the taps.
    #[inline(always)]
    pub(super) fn buffer<E: Plain>(&self, number: u32) -> M::Shared<E> {
        self.tile.thread.shared(number * Self::LAYOUT.buffer)
    }

    /// Room for a double of each thread.
    #[inline(always)]
    pub(super) fn slots<E: Plain>(&self) -> M::Shared<E> {
        self.tile.thread.shared(Self::LAYOUT.slots)
    }

    /// The place of [`Tile::gain`].
    #[inline(always)]
    pub(super) fn gain(&self) -> M::Shared<T> {
        self.tile.thread.shared(Self::LAYOUT.gain)
    }

    /// Where sample `index` lies in a buffer. The padding puts each thread's first in a bank of its own.
    #[inline(always)]
    pub(super) fn place(index: u32) -> u32 {
        index + index / Self::OWN * P as u32
    }

    /// The number of samples under `part`.
    #[inline(always)]
    pub(super) fn needed(&self, part: Part) -> u32 {
        self.tile.outputs + (self.tile.reach - part.first).min(Self::TILE) - 1
    }

    /// Fills the first buffer with the samples under `part`, and then any.
    #[inline(always)]
    pub(super) fn stage_samples(&self, part: Part) {
        let (tile, index) = (&self.tile, self.index);
        let needed = self.needed(part);
        let count = (needed + Self::THREADS - 1 - index) / Self::THREADS;
        let own = self.buffer::<T>(0).offset(Self::place(index).into());
        let keep = |n: u32, sample: T| own.store(n * Self::place(Self::THREADS), sample);
        tile.thread.sync_block();
        let (half, mut filled) = (Self::OWN / 2, count);
        let rounded = needed.next_multiple_of(Self::TILE / 2);
        let Samples { signal, first, step, is_inside } =
            tile.samples(part, [index, Self::THREADS], rounded);
        match signal.place.offset(first * signal.stride).plain() {
            Some(mut from) if is_inside && !(T::PER_POINT == 1 && signal.shift.turns()) => {
                filled = rounded / Self::THREADS;
                for_strided(0, filled, Self::OWN, |done| {
                    let (mut batch, is_whole) =
                        (const { [[T::ZERO; P]; VECTORS] }, done + half < filled);
                    unroll!(turn in 0..2 => if turn == 0 || is_whole {
                        unroll!(vector in 0..VECTORS => unroll!(k in 0..P => if 2 * vector / VECTORS == turn {
                            batch[vector][k] = from.load(0);
                            from = from.offset(i64::from(step) * signal.stride);
                        }));
                    });
                    // Without it, the assembler would wait for each load before the next.
                    tile.thread.sync_warp();
                    unroll!(vector in 0..VECTORS => unroll!(k in 0..P => {
                        keep(done + (vector * P + k) as u32, batch[vector][k]);
                    }));
                });
            }
            _ => signal.gather::<8, 0>(first, step, count, keep),
        }
        for_strided(filled, 2 * Self::OWN, 1, |n| keep(n, T::ZERO));
        tile.thread.sync_block();
    }

    /// Fills the second buffer with the taps of `part`, and then zeros.
    #[inline(always)]
    pub(super) fn stage_taps(&self, part: Part) {
        let (tile, own) = (&self.tile, self.buffer::<T>(1).offset(Self::place(self.index).into()));
        tile.thread.sync_block();
        for_strided(0, Self::OWN, 8, |first| {
            let place = |k: usize| part.first + self.index + (first + k as u32) * Self::THREADS;
            let mut taps = [T::ZERO; 8];
            // Past the last tap a thread reads that again, since a test would make each load wait.
            unroll!(k in 0..8 => taps[k] = tile.tap(place(k).min(tile.reach - 1)));
            unroll!(k in 0..8 => {
                let at = (first + k as u32) * Self::place(Self::THREADS);
                own.store(at, if place(k) < tile.reach { taps[k] } else { T::ZERO });
                own.store(at + Self::place(Self::TILE), T::ZERO);
            });
        });
        tile.thread.sync_block();
    }

    #[inline(always)]
    pub(super) fn mark_words(&self) -> M::Shared<u32> {
        self.tile.thread.shared(Self::LAYOUT.marks)
    }

    /// Marks the staged samples that pass `test(the one before, sample)`, between two barriers.
    #[inline(always)]
    pub(super) fn mark(&self, test: impl Fn(T, T) -> bool) {
        let (samples, words, count) = (self.buffer::<T>(0), self.mark_words(), 2 * Self::TILE / 32);
        for_strided(self.index, count, Self::THREADS, |word| {
            let (mut before, mut bits) = (samples.load(Self::place((32 * word).max(1) - 1)), 0);
            let own = samples.offset(Self::place(32 * word).into());
            unroll!(first in 0..32 => if first.is_multiple_of(P) {
                let vector = own.load_array::<P>(Self::place(first as u32));
                unroll!(k in 0..P => {
                    bits |= u32::from(test(before, vector[k])) << (first + k);
                    before = vector[k];
                });
            });
            words.store(word, bits);
        });
        if self.index < SLACK_WORDS {
            words.store(count + self.index, 0);
        }
    }

    /// The greatest `value` of any thread.
    #[inline(always)]
    pub(super) fn greatest<R: Real>(&self, mut value: R) -> R {
        let (thread, slots) = (self.tile.thread, self.slots::<R>());
        unroll!(step in 0..5 => value = math::max(value, Warp::of(thread).shuffle_xor(value, 1 << step)));
        if const { B * C > 32 } {
            thread.sync_block();
            slots.store(self.index, value);
            thread.sync_block();
            for_strided(0, Self::THREADS, 32, |first| value = math::max(value, slots.load(first)));
        }
        value
    }
}
