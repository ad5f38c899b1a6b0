//! What every transform leaves for the [repair](crate::grid::repair) that follows it.
//!
//! A transform's *record* holds its level, and a verdict of the [probes](super::probes) for each tile of
//! its outputs. Under taps of one sign it also holds the ranges of the samples and of the outputs.

use super::probes::{PROBE_SAMPLES, Probes, Verdict};
use super::segment::{Packed, Segment, huge};
use super::signal::{EdgeRule, Extent, Sink, Source, for_strided};
use crate::{Complex, Real, Span, Thread, View, Warp, atomic, math, unroll};

/// The high word of a real, as an `f32`. Those keep the order of the reals, and compare in one instruction.
#[inline(always)]
fn key<R: Real>(real: R) -> f32 {
    f32::from_bits((real.part(0) >> (8 * size_of::<R>() - 32)) as u32)
}

/// A key as a word. Words keep that order too, and 0 lies below all of them.
#[inline(always)]
fn word(key: f32) -> u32 {
    key.to_bits() ^ ((key.to_bits() as i32 >> 31) as u32 | 1 << 31)
}

/// The real that a [`word`] stands for.
#[inline(always)]
fn real<R: Real>(word: u32) -> R {
    let bits = word ^ ((!word as i32 >> 31) as u32 | 1 << 31);
    R::from_parts(|_| u64::from(bits) << (8 * size_of::<R>() - 32))
}

/// The words of a record: the level, minus the least sample and the greatest, the same of the outputs, and the verdicts.
const LEVEL: u32 = 0;
const SAMPLES: u32 = 1;
const OUTPUTS: u32 = 3;
const VERDICTS: u32 = 5;

/// Where a launch leaves its records, and how it probes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Screen {
    /// The records, or nothing for a transform of taps and for the inner passes of a longer one.
    pub records: Span<u32>,
    /// The records from one `outer` to the next: 0 if those share their samples and their records.
    pub per_outer: u32,
    /// The tiles of a transform.
    pub tiles: u32,
    /// The outputs in a tile, as a power of two.
    pub tile_log2: u32,
    /// The [`bearable_ratio`](super::probes::bearable_ratio).
    pub ratio: f32,
    /// Whether the taps may have one sign. The records must then start as zeros.
    pub keeps_ranges: bool,
    /// The cells of a transform.
    pub probes: Probes,
}

/// What a thread knows of a transform's samples, as the first words of a record.
#[derive(Clone, Copy)]
pub struct Levels([u32; 4]);

impl Levels {
    /// With a level past every bound unless the samples `are_in_range`.
    #[inline(always)]
    #[must_use]
    pub fn unless_out_of_range(mut self, are_in_range: bool) -> Self {
        self.0[LEVEL as usize] = if are_in_range { self.0[0] } else { word(f32::INFINITY) };
        self
    }
}

/// One transform's record.
#[derive(Clone, Copy)]
pub struct Record<G>(G);

impl<G: View<u32>> Record<G> {
    /// The largest magnitude among the samples. It is past [`huge`] if no output is of any use.
    #[inline(always)]
    pub fn level<R: Real>(&self) -> R {
        real(self.0.load(LEVEL))
    }

    /// The least sample and the greatest, if it keeps ranges.
    #[inline(always)]
    pub fn samples<R: Real>(&self) -> [R; 2] {
        [-real::<R>(self.0.load(SAMPLES)), real(self.0.load(SAMPLES + 1))]
    }

    /// The least output and the greatest, if it keeps ranges.
    #[inline(always)]
    pub fn outputs<R: Real>(&self) -> [R; 2] {
        [-real::<R>(self.0.load(OUTPUTS)), real(self.0.load(OUTPUTS + 1))]
    }

    /// A tile's [`Verdict`], or more than any if a window of it holds a sample that was left out.
    #[inline(always)]
    pub fn verdict(&self, tile: u32) -> u32 {
        self.0.load(VERDICTS + tile)
    }

    /// The first words, once all threads have raised them.
    #[inline(always)]
    pub fn levels(&self) -> Levels {
        Levels([self.0.load(LEVEL), self.0.load(SAMPLES), self.0.load(SAMPLES + 1), 0])
    }
}

/// The greatest of each of the first `count` words over `lanes` neighbouring lanes.
#[inline(always)]
fn greatest(thread: impl Thread, lanes: u32, mut words: [u32; 4], count: usize) -> [u32; 4] {
    unroll!(k in 0..3 => if k < count {
        unroll!(step in 0..5 => if 1 << step < lanes {
            words[k] = words[k].max(Warp::of(thread).shuffle_xor(words[k], 1 << step));
        });
    });
    words
}

/// The shared memory of a [`Group`] of `size` threads.
pub const fn group_bytes(size: u32) -> u32 {
    (size + 1) * size_of::<Levels>() as u32
}

/// The threads of one transform within a block, which pool their [`Levels`] in shared memory.
#[derive(Clone, Copy)]
pub struct Group<M: Thread> {
    /// The thread that asks.
    pub thread: M,
    /// The place of the pooled levels. Those of each thread follow.
    pub slots: M::Shared<u32>,
    /// The number of threads: a power of two.
    pub size: u32,
    /// The thread's index among them.
    pub index: u32,
}

impl<M: Thread> Group<M> {
    /// Adds the thread's levels to the pool.
    #[inline(always)]
    pub fn put(&self, levels: Levels) {
        self.slots.store_array(4 * (self.index + 1), levels.0);
    }

    /// What [`Screen::publish`] found, after a barrier.
    #[inline(always)]
    pub fn levels(&self) -> Levels {
        Levels(self.slots.load_array(0))
    }

    /// The greatest of what all have put. The group's first warp asks, after a barrier.
    #[inline(always)]
    fn pooled(&self, count: usize) -> [u32; 4] {
        let mut words = [0; 4];
        unroll!(turn in 0..16 => if 32 * (turn as u32) < self.size {
            let other = self.slots.load_array::<4>(4 * (32 * turn as u32 + self.index + 1));
            unroll!(k in 0..3 => words[k] = words[k].max(other[k]));
        });
        greatest(self.thread, self.size, words, count)
    }
}

/// Minus the least and the greatest of those of the `points`' reals whose bits are set in `masks`.
#[inline(always)]
fn range_of<R: Real, const N: usize>(points: &[Complex<R>; N], masks: [u32; 2]) -> [u32; 2] {
    let (mut least, mut most) = ([f32::INFINITY; 2], [f32::NEG_INFINITY; 2]);
    unroll!(half in 0..2 => unroll!(j in 0..N => if masks[half] & (1 << j) != 0 {
        let key = key([points[j].re, points[j].im][half]);
        (least[j % 2], most[j % 2]) = (math::min(least[j % 2], key), math::max(most[j % 2], key));
    }));
    [word(-math::min(least[0], least[1])), word(math::max(most[0], most[1]))]
}

impl Screen {
    /// Without records.
    pub const NONE: Self = Self {
        records: Span::new(0, 0),
        per_outer: 0,
        tiles: 0,
        tile_log2: 0,
        ratio: 0.0,
        keeps_ranges: false,
        probes: Probes::NONE,
    };

    /// The words of a record with so many `tiles`.
    pub const fn record_words(tiles: u32) -> u32 {
        VERDICTS + tiles
    }

    /// Whether it leaves records.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        !self.records.is_empty()
    }

    /// Whether it keeps ranges. Complex samples have no sign.
    #[inline(always)]
    pub fn has_ranges<T: Packed>(&self) -> bool {
        T::PER_POINT == 2 && self.keeps_ranges
    }

    /// The record of transform `index` of `outer`.
    #[inline(always)]
    pub fn record<M: Thread>(&self, thread: M, outer: u32, index: u32) -> Record<M::Global<u32>> {
        let words = i64::from(outer * self.per_outer + index) * i64::from(VERDICTS + self.tiles);
        Record(thread.global(self.records).offset(words))
    }

    /// The levels of the `points` that a thread has loaded from `segment`.
    #[inline(always)]
    pub fn measure<T: Packed, const N: usize>(
        &self,
        segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
        points: &[Complex<T::Real>; N],
    ) -> Levels {
        let (mut most, mut range) = ([0.0; 4], [0; 2]);
        if self.is_on() {
            unroll!(j in 0..N => unroll!(half in 0..2 => {
                let (chain, key) = (2 * (j % 2) + half, key([points[j].re, points[j].im][half]));
                most[chain] = math::max(most[chain], math::abs(key));
            }));
        }
        if self.has_ranges::<T>() {
            range = range_of(points, segment.sample_masks());
        }
        let level = math::max(math::max(most[0], most[1]), math::max(most[2], most[3]));
        Levels([word(level), range[0], range[1], 0])
    }

    /// Begins the record of a transform that one `group` does, between two barriers. `None` takes no record.
    #[inline(always)]
    pub fn publish<M: Thread, T: Packed>(
        &self,
        group: Group<M>,
        record: Option<Record<M::Global<u32>>>,
    ) {
        if group.index >= 32 || !self.is_on() {
            return;
        }
        let words = group.pooled(if self.has_ranges::<T>() { 3 } else { 1 });
        if group.index == 0 {
            group.slots.store_array(0, words);
        }
        let Some(Record(record)) = record else { return };
        if group.index == 0 {
            unroll!(k in 0..3 => record.store(k as u32, words[k]));
        }
        for_strided(group.index, self.tiles, group.size.min(32), |tile| {
            record.store(VERDICTS + tile, Verdict::Clear as u32);
        });
    }

    /// Adds a warp's `levels` to the record of a transform that many blocks share. It started as zeros.
    #[inline(always)]
    pub fn raise<T: Packed>(
        &self,
        thread: impl Thread,
        record: Record<impl View<u32>>,
        levels: Levels,
    ) {
        let count = if self.has_ranges::<T>() { 3 } else { 1 };
        let words = greatest(thread, 32, levels.0, count);
        unroll!(k in 0..3 => if k < count && thread.index().is_multiple_of(32) {
            atomic::max(record.0, k as u32, words[k]);
        });
    }

    /// Marks the tiles whose windows of `taps` hold the sample at `position`, which the transform left out.
    #[inline(always)]
    pub fn leave_out(&self, record: Record<impl View<u32>>, position: u32, taps: u32) {
        let first = (position + 1).saturating_sub(taps) >> self.tile_log2;
        let mut end = ((position >> self.tile_log2) + 1).min(self.tiles);
        // The mark of an earlier sample reaches at least as far back, and its thread sees to that.
        while end > first && atomic::max(record.0, VERDICTS + end - 1, !position) < !position {
            end -= 1;
        }
    }

    /// The range of the thread's outputs, as levels to [put](Group::put).
    #[inline(always)]
    pub fn measure_outputs<T: Packed, const N: usize>(
        segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
        points: &[Complex<T::Real>; N],
    ) -> Levels {
        let [least, most] = range_of(points, segment.output_masks());
        Levels([least, most, 0, 0])
    }

    /// Adds the range of outputs that a `group` has put to its record. The whole block calls it.
    #[inline(always)]
    pub fn publish_outputs<M: Thread>(group: Group<M>, record: Option<Record<M::Global<u32>>>) {
        group.thread.sync_block();
        if group.index < 32 {
            let words = group.pooled(2);
            if let (Some(Record(record)), 0) = (record, group.index) {
                unroll!(k in 0..2 => _ = atomic::max(record, OUTPUTS + k as u32, words[k]));
            }
        }
    }

    /// Adds the range of a warp's outputs to the record of a transform that many blocks share.
    #[inline(always)]
    pub fn raise_outputs(thread: impl Thread, record: Record<impl View<u32>>, range: Levels) {
        let words = greatest(thread, 32, range.0, 2);
        unroll!(k in 0..2 => if thread.index().is_multiple_of(32) {
            atomic::max(record.0, OUTPUTS + k as u32, words[k]);
        });
    }

    /// Probes the thread's share of the cells of `segment`, whose line has that `extent`.
    #[inline(always)]
    pub fn probe<T: Packed, const N: usize>(
        &self,
        segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
        extent: &Extent<T>,
        Levels([level, below, above, _]): Levels,
        record: Record<impl View<u32>>,
    ) {
        let (level, zero) = (real::<T::Real>(level), word(0.0));
        // Zeros alone give zeros, and the outputs of a sample out of range are all done again.
        if level == T::Real::from_f64(0.0) || level > T::Real::from_f64(huge(size_of::<T::Real>()))
        {
            return;
        }
        let needs_signs = self.has_ranges::<T>() && below > zero && above > zero;
        let wanted = (level * T::Real::from_f64(self.ratio.into()), needs_signs);
        let place = |index: i64| (index - segment.first_sample).clamp(0, u32::MAX.into()) as u32;
        let has_flat_ends = matches!(extent.rule, EdgeRule::Constant | EdgeRule::Nearest);
        let varied = if has_flat_ends { place(-1)..place(extent.samples + 1) } else { 0..0 };
        for_strided(
            segment.position,
            self.probes.cells,
            segment.stride,
            #[inline(always)]
            |cell| {
                let (verdict, outputs) = self.probes.examine::<T>(
                    (cell, segment.outputs),
                    wanted,
                    varied.clone(),
                    #[inline(always)]
                    |first, count, witness| {
                        let first = segment.first_sample + i64::from(first);
                        segment.signal.gather::<PROBE_SAMPLES, 0>(first, 1, count, |_, sample| {
                            witness.see(sample)
                        });
                    },
                );
                if verdict != Verdict::Clear {
                    let end = ((outputs.end - 1) >> self.tile_log2) + 1;
                    for_strided(outputs.start >> self.tile_log2, end, 1, |tile| {
                        atomic::max(record.0, VERDICTS + tile, verdict as u32);
                    });
                }
            },
        );
    }
}
