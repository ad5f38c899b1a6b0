//! Any rank of any window, by counting bits.
//!
//! A *strip* is a line of outputs along the window's longest axis. Its samples are laid out one section of the window
//! after another, so that each output's window is one stretch of them. They are then transposed into bit planes, 32
//! samples to a word. An output keeps a mask of the samples that may be its answer, and finds that bit by bit from the
//! top: it counts the candidates whose bit is 0, and keeps those or the others. So a comparison of 32 samples takes
//! three instructions, at any size and for any data. Where a window has more words than a thread's registers hold,
//! several threads share it.

use super::{AXES, KeyedArrays, THREADS, WindowAxis, elements};
use crate::block::plane::pick;
use crate::block::signal::for_strided;
use crate::machine::{opaque, unknown_zero};
use crate::thread::index::Divisor;
use crate::thread::keys::Key;
use crate::{Span, Thread, View, Warp, unroll, unroll_array, unroll_fold};

/// The words that a thread may take of a window.
pub const WORDS: [u32; 6] = [2, 3, 4, 5, 6, MOST_WORDS as u32];
const MOST_WORDS: usize = 8;

/// The shared memory before the strips, in which warps add up their counts.
pub const COUNTS_BYTES: u32 = 2 * 4 * THREADS / 32;

/// The loads that a thread has in flight.
const BATCH: usize = 6;

/// The rank of an output that is NaN. It stays past any window's size, whatever is counted off it.
const NAN_RANK: u32 = 1 << 30;

/// The bit of a word that stands for its sample number `index`, as `transposed` leaves them.
pub const fn bit_of(index: usize) -> usize {
    index % 4 * 8 + index / 4
}

/// The most samples in a window: 255 x 255, whose bytes fit in the shared memory of any GPU.
pub const MOST_SAMPLES: usize = 255 * 255;

/// The rank that lies as far up among `valid` samples as `rank` does among `count`.
#[inline(always)]
pub fn rank_among(valid: u32, rank: u32, count: u32) -> u32 {
    (rank * valid + valid / 2) / count.max(1)
}

/// The arguments of [`select`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SelectArguments {
    /// The arrays.
    pub arrays: KeyedArrays,
    /// For each word of a window, its mask for each of the 32 samples that the window can start at.
    pub masks: Span<u32>,
    /// The rank to select.
    pub rank: u32,
    /// The samples in the footprint.
    pub count: u32,
    /// Whether NaNs are left out of a window.
    pub omits_nan: bool,
    /// The threads that share an output, as a power of two.
    pub lanes_log2: u32,
    /// The words that each of them takes: one of [`WORDS`].
    pub words: u32,
    /// The bytes of each key that shared memory holds at a time.
    pub bytes_at_once: u32,
    /// The samples in a section.
    pub section: Divisor,
    /// The number of strips.
    pub strips: u32,
    /// Those of a block.
    pub block_strips: Divisor,
    /// The blocks across all strips.
    pub blocks_across: Divisor,
    /// The outputs that a block takes of each.
    pub outputs: Divisor,
    /// The words that hold their windows.
    pub strip_words: u32,
    /// The times that a block's threads each take an output. Past 1, it holds all bytes at once, and a layer more.
    pub rounds: u32,
    /// The threads that load the same place of different sections.
    pub loaders: u32,
    /// The samples in as many sections.
    pub step: Divisor,
    /// The axis along a strip.
    pub along: WindowAxis,
    /// How many of `others` there are.
    pub axes: u32,
    /// The axes that number the strips, the fastest first.
    pub others: [WindowAxis; AXES - 1],
}

impl SelectArguments {
    /// The block's first strip, and its first output along that.
    #[inline(always)]
    fn corner(&self, thread: impl Thread) -> (u32, u32) {
        let (along, across) = self.blocks_across.unravel(thread.block() + unknown_zero());
        (across * self.block_strips.count, along * self.outputs.count)
    }

    /// The size of one byte of the keys of all the block's strips.
    #[inline(always)]
    fn layer_bytes(&self) -> u32 {
        32 * self.strip_words * self.block_strips.count
    }

    /// The offset of a place in a strip's sections, or `None` for the constant.
    #[inline(always)]
    fn input_of(&self, mut strip: u32, mut place: u32) -> Option<i64> {
        let mut offset = Some(0);
        for number in 0..self.axes {
            let axis = pick(&self.others, number);
            let (index, within);
            (strip, index) = axis.length.unravel(strip);
            (place, within) = axis.window.unravel(place);
            offset = offset.zip(axis.source(index + within)).map(|(sum, own)| sum + own);
        }
        offset
    }

    /// The offset of a strip's outputs.
    #[inline(always)]
    fn output_of(&self, mut strip: u32) -> i64 {
        let mut offset = 0;
        unroll!(number in 0..AXES - 1 => if (number as u32) < self.axes {
            let index;
            (strip, index) = self.others[number].length.unravel(strip);
            offset += i64::from(index) * self.others[number].strides[1];
        });
        offset
    }
}

/// What is put in shared memory of each key.
#[derive(Clone, Copy)]
struct Layers {
    /// In place of its bytes, one that is all ones for a NaN.
    marks_nans: bool,
    /// The lowest of its bytes, and how many.
    first: u32,
    count: u32,
    /// Where they start in shared memory.
    at: u32,
}

/// Selects one rank for each output.
#[inline(always)]
pub fn select<M: Thread>(thread: M, arguments: &SelectArguments) {
    let &SelectArguments { ref arrays, lanes_log2, count, bytes_at_once, rounds, .. } = arguments;
    let bytes = arrays.keys.bytes;
    // Where later rounds need the layers again, the marks of NaNs have one of their own.
    let marks = COUNTS_BYTES + if rounds > 1 { bytes * arguments.layer_bytes() } else { 0 };
    let (mut has_nan, mut turn) = (false, 0);
    for round in 0..rounds {
        let number = |zero: u32| (round * THREADS + thread.index() + zero) >> lanes_log2;
        let mut candidates = Candidates::new(thread, arguments, number(0), turn);
        let (mut left, mut marks_nans, mut key) = (bytes, has_nan, 0_u64);
        while left > 0 {
            let layers = if marks_nans { 1 } else { left.min(bytes_at_once) };
            let at = if marks_nans { marks } else { COUNTS_BYTES };
            let layers = Layers { marks_nans, first: left - layers, count: layers, at };
            if round == 0 {
                thread.sync_block();
                if thread.sync_block_any(gather(thread, arguments, layers)) && !has_nan {
                    (marks_nans, has_nan) = (true, true);
                    continue;
                }
                transpose(thread, arguments, layers);
                thread.sync_block();
            }
            if marks_nans {
                let valid = count.saturating_sub(candidates.drop_marked(at));
                let is_nan = valid == 0 || (valid < count && !arguments.omits_nan);
                candidates.rank =
                    if is_nan { NAN_RANK } else { rank_among(valid, arguments.rank, count) };
                marks_nans = false;
                continue;
            }
            key = match arguments.words {
                2 => candidates.narrow::<2>(arguments, layers, key),
                3 => candidates.narrow::<3>(arguments, layers, key),
                4 => candidates.narrow::<4>(arguments, layers, key),
                5 => candidates.narrow::<5>(arguments, layers, key),
                6 => candidates.narrow::<6>(arguments, layers, key),
                _ => candidates.narrow::<MOST_WORDS>(arguments, layers, key),
            };
            left = layers.first;
        }
        turn = candidates.turn;

        let (first_strip, first_output) = arguments.corner(thread);
        let (own_strip, own_output) = arguments.outputs.unravel(number(unknown_zero()));
        let (strip, output) = (first_strip + own_strip, first_output + own_output);
        let is_output = own_strip < arguments.block_strips.count
            && strip < arguments.strips
            && output < arguments.along.length.count;
        if is_output && thread.index() & ((1 << lanes_log2) - 1) == 0 {
            let offset =
                arguments.output_of(strip) + i64::from(output) * arguments.along.strides[1];
            let key = if candidates.rank > NAN_RANK / 2 { arrays.keys.nan } else { key };
            match bytes {
                8 => store::<M, u64, u64>(thread, arrays, offset, key),
                _ => by_width!(bytes, u32, store(thread, arrays, offset, key as u32)),
            }
        }
        // Without it, ptxas takes the counters to differ within a warp, and keeps them in every thread's registers.
        thread.sync_warp();
    }
}

#[inline(always)]
fn store<M: Thread, E: Key, K: Key>(thread: M, arrays: &KeyedArrays, offset: i64, key: K) {
    elements(thread, arrays.output).offset(offset).store(0, E::low(key.into()).bits(&arrays.keys));
}

/// Fills every word of the block's strips with those `layers`, a byte a sample. It tells whether the thread saw a NaN.
#[inline(always)]
fn gather<M: Thread>(thread: M, arguments: &SelectArguments, layers: Layers) -> bool {
    let &SelectArguments { section, block_strips, strip_words, .. } = arguments;
    let mut saw_nan = false;
    // Without the zero, the loop around this would keep what is worked out here in registers.
    for_strided(
        thread.index() + unknown_zero(),
        arguments.step.count * block_strips.count,
        THREADS,
        #[inline(always)]
        |index| {
            let (first_strip, first_output) = arguments.corner(thread);
            let (rest, place) = section.unravel(index);
            let (loader, strip) = block_strips.unravel(rest);
            let line = Line {
                across: arguments.input_of(first_strip + strip, place),
                first: first_output + loader,
                at: 32 * strip_words * strip + loader * section.count + place,
                end: 32 * strip_words * (strip + 1),
            };
            saw_nan |= match arguments.arrays.keys.bytes {
                8 => gather_line::<M, u64, u64>(thread, arguments, layers, line),
                bytes => by_width!(bytes, u32, gather_line(thread, arguments, layers, line)),
            };
        },
    );
    saw_nan
}

/// The samples that one loader takes from one place of a strip's sections.
#[derive(Clone, Copy)]
struct Line {
    /// Its offset in the input, or `None` for the constant, and the number of its first section.
    across: Option<i64>,
    first: u32,
    /// Where its first sample goes in a layer, and where the strip ends there.
    at: u32,
    end: u32,
}

#[inline(always)]
fn gather_line<M: Thread, E: Key, K: Key>(
    thread: M,
    arguments: &SelectArguments,
    layers: Layers,
    Line { across, first, at, end }: Line,
) -> bool {
    let &SelectArguments { ref arrays, ref along, loaders, step, .. } = arguments;
    // Without the zero, the loops around this would keep the multiples of each distance in registers.
    let (keys, zero) = (&arrays.keys, unknown_zero());
    let samples = elements::<M, E>(thread, arrays.input).offset(across.unwrap_or(0));
    let (layer_bytes, wanted) =
        (arguments.layer_bytes() + zero, (((1 << layers.count) - 1) << layers.first) + zero);
    let lowest = thread.shared::<u8>(layers.at + at).offset(-i64::from(layers.first * layer_bytes));
    let (count, mut number, mut largest) =
        (step.unravel(end + step.count - 1 - at).0, 0, K::low(0));
    macro_rules! put {
        ($number:expr, $key:expr) => {{
            let (place, mut key) = (lowest.offset(opaque($number * step.count).into()), $key);
            largest = largest.greater(key);
            if size_of::<E>() > 1 && layers.marks_nans {
                key = K::low(if key > K::low(keys.largest) { u64::MAX } else { 0 });
            }
            unroll!(byte in 0..8 => if byte < size_of::<E>() && wanted & (1 << byte) != 0 {
                place.store(byte as u32 * layer_bytes, (key.into() >> (8 * byte)) as u8);
            });
        }};
    }
    while number < count {
        // A last batch that repeats some samples costs less than a load for each that is left.
        let start = number.min(count.saturating_sub(BATCH as u32));
        let index = along.origin + i64::from(first + start * loaders);
        let is_inside =
            index >= 0 && index + i64::from((BATCH as u32 - 1) * loaders) < along.extent.samples;
        if is_inside && count >= BATCH as u32 && across.is_some() {
            let (mut from, distance) = (
                samples.offset(index * along.strides[0]),
                i64::from(loaders + zero) * along.strides[0],
            );
            let bits = unroll_array!(_ in 0..BATCH => {
                let next = from.offset(distance);
                core::mem::replace(&mut from, next).load(0)
            });
            unroll!(k in 0..BATCH => put!(start + k as u32, K::low(bits[k].key(keys).into())));
            number = start + BATCH as u32;
        } else {
            let source = across.and(along.source(first + number * loaders));
            put!(
                number,
                source.map_or(K::low(keys.fill), |at| K::low(
                    samples.offset(at).load(0).key(keys).into()
                ))
            );
            number += 1;
        }
    }
    largest > K::low(keys.largest)
}

/// Turns each word of the `layers` into its bit planes.
#[inline(always)]
fn transpose(thread: impl Thread, arguments: &SelectArguments, layers: Layers) {
    let (words, first) = (thread.shared::<u32>(layers.at), 8 * (thread.index() + unknown_zero()));
    for_strided(first, layers.count * arguments.layer_bytes() / 4, 8 * THREADS, |at| {
        let [low, high] = transposed([words.load_array(at), words.load_array(at + 4)]);
        words.store_array(at, low);
        words.store_array(at + 4, high);
    });
}

/// The 8 bit planes of 32 bytes, the lowest first.
#[inline(always)]
fn transposed(halves: [[u32; 4]; 2]) -> [[u32; 4]; 2] {
    let mut words = unroll_array!(k in 0..8 => halves[k / 4][k % 4]);
    unroll!(step in 0..3 => unroll!(k in 0..8 => if k & (1 << step) == 0 {
        let (distance, low) = (1 << step, [0x5555_5555, 0x3333_3333, 0x0f0f_0f0f][step]);
        let (a, b) = (words[k], words[k + distance]);
        words[k] = (a & low) | ((b << distance) & !low);
        words[k + distance] = ((a >> distance) & low) | (b & !low);
    }));
    unroll_array!(half in 0..2 => unroll_array!(k in 0..4 => words[4 * half + k]))
}

/// A thread's share of the samples that may still be an output's answer.
struct Candidates<M> {
    thread: M,
    lanes_log2: u32,
    /// The rank of the answer among all of them.
    rank: u32,
    masks: [u32; MOST_WORDS],
    /// The offset in a layer of its first word, and of the strip's last.
    first: u32,
    last: u32,
    /// Which half of the shared counts is written next, so that one barrier does for each sum.
    turn: u32,
}

impl<M: Thread> Candidates<M> {
    /// For the block's output of this `number`. A thread without one takes the last strip's, since all must reach the barriers.
    #[inline(always)]
    fn new(thread: M, arguments: &SelectArguments, number: u32, turn: u32) -> Self {
        let &SelectArguments { rank, strip_words, .. } = arguments;
        let lanes_log2 = arguments.lanes_log2 + unknown_zero();
        let (strip, output) = arguments.outputs.unravel(number);
        let (start, lane) =
            (output * arguments.section.count, thread.index() & ((1 << lanes_log2) - 1));
        let (word, table) =
            (|k: usize| lane + ((k as u32) << lanes_log2), thread.global(arguments.masks));
        let masks = unroll_array!(k in 0..MOST_WORDS => match 32 * word(k) + start % 32 {
            at if u64::from(at) < arguments.masks.len() => table.look_up::<1>(at)[0],
            _ => 0,
        });
        let strip = strip.min(arguments.block_strips.count - 1) * strip_words;
        let (first, last) = (32 * (strip + start / 32 + lane), 32 * (strip + strip_words - 1));
        Self { thread, lanes_log2: arguments.lanes_log2, rank, masks, first, last, turn }
    }

    /// The offset in a layer of its word number `k`. One past the strip has an empty mask.
    #[inline(always)]
    fn word(&self, k: usize) -> u32 {
        (opaque(self.first) + ((32 * k as u32) << self.lanes_log2)).min(self.last)
    }

    /// The sum of `count` over the threads that share the output.
    #[inline(always)]
    fn total(&mut self, mut count: u32) -> u32 {
        let Self { thread, lanes_log2, .. } = *self;
        if lanes_log2 == 0 {
            return count;
        }
        let mut left = lanes_log2;
        loop {
            let mut other = (1 << left.min(5)) / 2;
            while other > 0 {
                count += Warp::of(thread).shuffle_xor(count, other);
                other /= 2;
            }
            if left <= 5 {
                return count;
            }
            // Each lane takes one warp's sum, and they are added up as the lanes' were.
            let (counts, warp, lane) =
                (thread.shared::<u32>(self.turn), thread.index() / 32, thread.index() % 32);
            if lane == 0 {
                counts.store(warp, count);
            }
            thread.sync_block();
            (left, self.turn) = (left - 5, self.turn ^ (COUNTS_BYTES / 2));
            count = counts.load(warp ^ (lane & ((1 << left) - 1)));
        }
    }

    /// Drops the candidates that the first plane marks, and counts them.
    #[inline(always)]
    fn drop_marked(&mut self, at: u32) -> u32 {
        let mut count = 0;
        unroll!(k in 0..MOST_WORDS => {
            let marked = self.thread.shared::<u32>(at + self.word(k)).load(0);
            count += (self.masks[k] & marked).count_ones();
            self.masks[k] &= !marked;
        });
        self.total(count)
    }

    /// Goes through the planes of the `layers`, and appends those bits of the answer to `key`.
    #[inline(always)]
    fn narrow<const W: usize>(
        &mut self,
        arguments: &SelectArguments,
        layers: Layers,
        mut key: u64,
    ) -> u64 {
        let (words, mut half) = (unroll_array!(k in 0..W => self.word(k)), 2 * layers.count);
        while opaque(half) > 0 {
            half -= 1;
            let at = layers.at + half / 2 * arguments.layer_bytes() + half % 2 * 16;
            let planes = unroll_array!(k in 0..W => self.thread.shared::<u32>(at + words[k]).load_array::<4>(0));
            let mut bits = 15_u32;
            unroll!(step in 0..4 => {
                let plane = 3 - step;
                let own = unroll_fold!(sum = 0, k in 0..W => sum + (self.masks[k] & !planes[k][plane]).count_ones());
                let beyond = self.rank.wrapping_sub(self.total(own));
                // All ones if the answer is among the zeros. That takes its bit away below, as -1.
                let invert = (beyond.cast_signed() >> 31).cast_unsigned();
                self.rank = self.rank.min(beyond);
                bits = bits.wrapping_add(invert << plane);
                unroll!(k in 0..W => self.masks[k] &= planes[k][plane] ^ invert);
            });
            key = key << 4 | u64::from(bits);
        }
        key
    }
}
