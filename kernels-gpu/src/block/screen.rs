//! What every transform leaves for the [repair](crate::grid::repair) that follows it.
//!
//! A transform's *record* holds its level, and a verdict for each tile of its outputs. A [witness](super::levels)
//! clears most transforms at once, and the others are [probed](super::probes). Under taps of one sign the
//! record also holds the range of the outputs, and that of some samples.

use core::hint::cold_path;

use super::levels::{Samples, real, word};
use super::probes::{PROBE_SAMPLES, Probes, Verdict, is_trusted};
use super::segment::{Packed, Segment, huge};
use super::signal::{Extent, Sink, Source, for_strided};
use crate::machine::opaque;
use crate::{Real, Span, Thread, View, Warp, atomic, unroll};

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
    /// Whether the taps may have one sign.
    pub keeps_ranges: bool,
    /// Whether a window has no gaps.
    pub is_one_run: bool,
    /// The cells of a transform. Without any, only samples out of range are a reason to repair it.
    pub probes: Probes,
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

    /// The least and the greatest of some samples, and of all outputs, if it keeps ranges.
    #[inline(always)]
    pub fn ranges<R: Real>(&self) -> [[R; 2]; 2] {
        let range = |at: u32| [-real::<R>(self.0.load(at)), real(self.0.load(at + 1))];
        [range(SAMPLES), range(OUTPUTS)]
    }

    /// A tile's [`Verdict`], or more than any if a window of it holds a sample that was left out.
    #[inline(always)]
    pub fn verdict(&self, tile: u32) -> u32 {
        self.0.load(VERDICTS + tile)
    }
}

/// What all threads of a transform have found, as words.
#[derive(Clone, Copy, Default)]
struct Findings {
    level: u32,
    /// How loud the best witness's quietest pair is.
    witness: u32,
    /// Whether witnesses saw both signs in every window.
    has_both_signs: bool,
    samples: [u32; 2],
}

/// `join` of `word` over `lanes` neighbouring lanes.
#[inline(always)]
fn over_lanes(
    thread: impl Thread,
    lanes: u32,
    mut word: u32,
    join: impl Fn(u32, u32) -> u32,
) -> u32 {
    unroll!(step in 0..5 => if 1 << step < lanes {
        word = join(word, Warp::of(thread).shuffle_xor(word, 1 << step));
    });
    word
}

/// The shared memory of a [`Group`] of `size` threads: four words of each witness, then the level of each thread.
pub const fn group_bytes(size: u32) -> u32 {
    16 * witnesses(size) + 4 * size
}

const fn witnesses(size: u32) -> u32 {
    if size < 32 { size } else { 32 }
}

/// The threads of one transform within a block, which pool their findings in shared memory.
#[derive(Clone, Copy)]
pub struct Group<M: Thread> {
    /// The thread that asks.
    pub thread: M,
    /// The group's [`group_bytes`].
    pub slots: M::Shared<u32>,
    /// The number of threads: a power of two.
    pub size: u32,
    /// The thread's index among them.
    pub index: u32,
}

impl<M: Thread> Group<M> {
    /// The level of each thread.
    #[inline(always)]
    fn levels(&self) -> M::Shared<u32> {
        self.slots.offset((4 * witnesses(self.size)).into())
    }

    /// The greatest of those. Whole warps ask, after a barrier.
    #[inline(always)]
    fn level(&self) -> u32 {
        let (own, mut most) = (self.levels().offset((self.index % 32).into()), 0);
        unroll!(turn in 0..16 => if 32 * (turn as u32) < self.size {
            most = most.max(own.load(32 * turn as u32));
        });
        over_lanes(self.thread, self.size, most, u32::max)
    }

    /// Adds the level of the thread's samples to the pool. It is past every bound unless they `are_in_range`.
    #[inline(always)]
    pub fn put_level(&self, level: u32, are_in_range: bool) {
        self.levels().store(self.index, if are_in_range { level } else { word(f32::INFINITY) });
    }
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
        is_one_run: false,
        probes: Probes::NONE,
    };

    /// The words of a record with so many `tiles`.
    pub const fn record_words(tiles: u32) -> u32 {
        VERDICTS + tiles
    }

    /// Whether it leaves records.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.tiles != 0
    }

    /// Whether it keeps ranges. Complex samples have no sign.
    #[inline(always)]
    pub fn has_ranges<T: Packed>(&self) -> bool {
        T::PER_POINT == 2 && self.keeps_ranges
    }

    /// The record of transform `index` of `outer`.
    #[inline(always)]
    pub fn record<M: Thread>(&self, thread: M, outer: u32, index: u32) -> Record<M::Global<u32>> {
        let words = u64::from(outer * self.per_outer + index) * u64::from(VERDICTS + self.tiles);
        Record(thread.global(self.records).offset(words as i64))
    }

    /// Clears the verdicts and the range of the outputs of a transform that one `group` does. A barrier must come before its conclusion.
    #[inline(always)]
    pub fn open<M: Thread>(&self, group: Group<M>, record: Record<M::Global<u32>>) {
        // A transform has more threads than those words.
        if group.index < VERDICTS - OUTPUTS + self.tiles && self.is_on() {
            record.0.store(OUTPUTS + group.index, 0);
        }
    }

    /// The thread's pairs that count in a line of that `extent`, and whether every window holds one of
    /// them, and one of every third.
    #[inline(always)]
    pub fn pairs<T: Packed, const N: usize>(
        &self,
        segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
        extent: &Extent<T>,
    ) -> (u32, [bool; 2]) {
        let (mut pairs, mut overlap) = (Samples::<T, N>::ALL_PAIRS, segment.taps);
        if !segment.is_inside(extent) {
            let varied = segment.varied(extent);
            (pairs, overlap) = (
                Samples::<T, N>::pairs_in(segment.own_among(&varied)),
                segment.least_overlap(&varied),
            );
        }
        (
            opaque(pairs),
            [self.is_one_run && overlap >= 3 * segment.stride, overlap >= 7 * segment.stride],
        )
    }

    /// Has the first threads of a `group` put what they can witness of those [pairs](Self::pairs) of their `samples`.
    #[inline(always)]
    pub fn witness<M: Thread, T: Packed, const N: usize>(
        &self,
        group: Group<M>,
        (pairs, [cover_all, sparsely]): (u32, [bool; 2]),
        samples: Samples<'_, T, N>,
    ) {
        if group.index >= 32 || !self.is_on() {
            return;
        }
        let own = group.slots.offset((4 * group.index).into());
        own.store(0, if cover_all { samples.quietest(pairs, sparsely) } else { 0 });
        if self.has_ranges::<T>() {
            let (mixed, range) = samples.signs_and_range(opaque(pairs));
            own.store(1, mixed | !pairs);
            own.store_array(2, range);
        }
    }

    /// Whether the warp of a thread with that index in its group takes part in [`Self::conclude`].
    #[inline(always)]
    pub fn concludes(&self, index: u32) -> bool {
        self.is_on() && index / 32 * 32 < self.probes.cells.max(1)
    }

    /// Fills in the record of the transform that a `group` did, unless that is `None`.
    /// `segment` is called only if the transform needs probing.
    #[inline(always)]
    pub fn conclude<M: Thread, T: Packed, S: Source<T>, O: Sink<T>, const N: usize>(
        &self,
        group: Group<M>,
        (segment, extent): (impl FnOnce() -> Segment<S, O, T, N>, &Extent<T>),
        record: Option<Record<M::Global<u32>>>,
    ) {
        let (thread, own) =
            (group.thread, |word: u32| group.slots.load(4 * (group.index % 32) + word));
        let most = |word: u32| over_lanes(thread, group.size, word, u32::max);
        let mut found =
            Findings { level: group.level(), witness: most(own(0)), ..Findings::default() };
        if self.has_ranges::<T>() {
            found.has_both_signs = over_lanes(thread, group.size, own(1), |a, b| a | b) == u32::MAX;
            found.samples = [most(own(2)), most(own(3))];
        }
        let Some(record) = record else { return };
        if group.index == 0 {
            record.0.store(LEVEL, found.level);
            unroll!(k in 0..2 => if self.has_ranges::<T>() {
                record.0.store(SAMPLES + k as u32, found.samples[k]);
            });
        }
        self.judge(found, (group.index, group.size), (segment, extent), record);
    }

    /// What a thread can tell of its `samples`, for the record of a transform that many blocks share.
    #[inline(always)]
    pub fn measure_shared<T: Packed, const N: usize>(
        &self,
        (segment, extent): (&Segment<impl Source<T>, impl Sink<T>, T, N>, &Extent<T>),
        samples: Samples<'_, T, N>,
    ) -> [u32; 3] {
        let mut range = [0; 2];
        if self.has_ranges::<T>() {
            range = samples.signs_and_range(self.pairs(segment, extent).0).1;
        }
        [samples.level(), range[0], range[1]]
    }

    /// Adds a warp's [measures](Self::measure_shared) to a shared record, which started as zeros.
    #[inline(always)]
    pub fn raise<T: Packed>(
        &self,
        thread: impl Thread,
        record: Record<impl View<u32>>,
        words: [u32; 3],
    ) {
        unroll!(k in 0..3 => if k == 0 || self.has_ranges::<T>() {
            raise(thread, record.0.offset(k as i64), words[k]);
        });
    }

    /// Adds the range of one thread's outputs to a record.
    #[inline(always)]
    pub fn raise_own_outputs(record: Record<impl View<u32>>, range: [u32; 2]) {
        unroll!(k in 0..2 => _ = atomic::max(record.0, OUTPUTS + k as u32, range[k]));
    }

    /// Adds the range of a warp's outputs to a record.
    #[inline(always)]
    pub fn raise_outputs(thread: impl Thread, record: Record<impl View<u32>>, range: [u32; 2]) {
        unroll!(k in 0..2 => raise(thread, record.0.offset(i64::from(OUTPUTS) + k as i64), range[k]));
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

    /// [`Self::conclude`] for a shared record, once all its measures are in. It has no witness.
    #[inline(always)]
    pub fn conclude_shared<T: Packed, const N: usize>(
        &self,
        (segment, extent): (Segment<impl Source<T>, impl Sink<T>, T, N>, &Extent<T>),
        record: Record<impl View<u32>>,
    ) {
        let samples = [record.0.load(SAMPLES), record.0.load(SAMPLES + 1)];
        let found = Findings { level: record.0.load(LEVEL), samples, ..Findings::default() };
        self.judge(found, (segment.position, segment.stride), (|| segment, extent), record);
    }

    /// Gives the verdicts. Thread `index` of `size` takes its share of the cells.
    #[inline(always)]
    fn judge<T: Packed, S: Source<T>, O: Sink<T>, const N: usize>(
        &self,
        found: Findings,
        (index, size): (u32, u32),
        (segment, extent): (impl FnOnce() -> Segment<S, O, T, N>, &Extent<T>),
        record: Record<impl View<u32>>,
    ) {
        let (level, number) = (real::<T::Real>(found.level), T::Real::from_f64);
        let (loud, is_plain) = (level * number(self.ratio.into()), self.probes.cells == 0);
        let is_witnessed = found.witness != 0 && real::<T::Real>(found.witness) >= loud;
        let has_signs = found.samples[0] > word(0.0) && found.samples[1] > word(0.0);
        let (of_all, needs_probes) = match () {
            // Zeros alone give zeros.
            () if level == number(0.0)
                || (is_plain && level <= number(huge(size_of::<T::Real>()))) =>
            {
                return;
            }
            () if !is_trusted(level) => (Verdict::Doubtful, false),
            () if !self.has_ranges::<T>() => (Verdict::Clear, !is_witnessed),
            () if is_witnessed => {
                (if found.has_both_signs { Verdict::Clear } else { Verdict::OneSign }, false)
            }
            () => (if has_signs { Verdict::Clear } else { Verdict::OneSign }, true),
        };
        let mark = |tiles: [u32; 2], step: u32, verdict: Verdict| {
            for_strided(tiles[0], tiles[1], step, |tile| {
                _ = atomic::max(record.0, VERDICTS + tile, verdict as u32)
            });
        };
        if of_all != Verdict::Clear && index < 32 {
            mark([index, self.tiles], witnesses(size), of_all);
        }
        if !needs_probes {
            return;
        }
        cold_path();
        let segment = segment();
        // The samples just past the ends show what all are there.
        let varied = segment.varied(extent);
        let varied = varied.start.saturating_sub(1)..varied.end + 1;
        for_strided(
            index,
            self.probes.cells,
            size,
            #[inline(always)]
            |cell| {
                let (verdict, outputs) = self.probes.examine::<T>(
                    (cell, segment.outputs),
                    (loud, self.has_ranges::<T>() && has_signs),
                    varied.clone(),
                    #[inline(always)]
                    |first, count, evidence| {
                        let first = segment.first_sample + i64::from(first);
                        segment.signal.gather::<PROBE_SAMPLES, 0>(first, 1, count, |_, sample| {
                            evidence.see(sample)
                        });
                    },
                );
                if verdict != Verdict::Clear {
                    mark(
                        [
                            outputs.start >> self.tile_log2,
                            ((outputs.end - 1) >> self.tile_log2) + 1,
                        ],
                        1,
                        verdict,
                    );
                }
            },
        );
    }
}

/// Raises a word in device memory to the greatest that any lane has.
#[inline(always)]
fn raise(thread: impl Thread, place: impl View<u32>, word: u32) {
    let word = over_lanes(thread, 32, word, u32::max);
    if thread.index().is_multiple_of(32) {
        atomic::max(place, 0, word);
    }
}
