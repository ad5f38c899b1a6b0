//! Any rank of any window, from a set of ranks that slides along a line.
//!
//! A box's keys are sorted once, which gives each a rank of its own. A window is then a set of bits, one for each rank. A
//! step along a line changes two for each chord, and the answer lies a few bits from the last (Suomela, 2014).

use firnace_kernels::grid::rank::select::rank_among;

use super::padded::{HostKey, Padded, take};
use crate::array::{PerAxis, Volume, boxes};
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::interrupt;
use crate::ops::rank::selection::Selection;
use crate::size::{self, even_part};

/// For sorting a key, for changing a bit, and for finding an answer.
const SORT_NS: f64 = 20.0;
const CHANGE_NS: f64 = 1.2;
const FIND_NS: f64 = 15.0;

/// A larger box would sort fewer keys twice, but leave more empty bits between those of a window.
pub(super) fn shape(volume: &Volume) -> PerAxis<usize> {
    let lengths = if volume.filtered().count() == 1 { 8 } else { 2 };
    let along = |axis: &crate::array::Dimension| match axis.is_filtered() {
        true => even_part(axis.length, (lengths * axis.filter.len).max(16 * lengths)),
        false => 1,
    };
    volume.axes.iter().map(along).collect()
}

/// The axis that windows slide along.
fn longest(volume: &Volume) -> usize {
    volume
        .filtered()
        .max_by_key(|&axis| volume.axes[axis].filter.len.min(volume.axes[axis].length))
        .unwrap_or(0)
}

/// For each output.
pub(super) fn nanoseconds(selection: &Selection, volume: &Volume) -> f64 {
    let (shape, along) = (shape(volume), longest(volume));
    let sorted: f64 = volume
        .axes
        .iter()
        .zip(&shape)
        .map(|(axis, &len)| axis.filter.span(len) as f64 / len as f64)
        .product();
    let changes = 2
        * (selection.window.area() / volume.axes[along].filter.len
            + selection.window.count() / shape[along]);
    SORT_NS * sorted + CHANGE_NS * changes as f64 + FIND_NS
}

pub(super) fn run<K: HostKey>(
    padded: &Padded<'_>,
    keys: &[K],
    results: &mut [K],
    [order, ranks, rest]: &mut [Buffer<u8>; 3],
) -> Result<()> {
    let (Selection { window, rank, keys: bounds, omits_nan }, volume) =
        (padded.selection, padded.volume);
    size::at_most(
        "the size of a window with its neighbours",
        keys.len() as u128,
        u32::MAX as usize,
    )?;
    let ranks = take::<u32>(ranks, keys.len())?;
    let sorted = sort(keys, ranks, order)?;

    let number = longest(volume);
    let (axis, later) =
        (&volume.axes[number], volume.axes[number + 1..].iter().map(|axis| axis.filter.len));
    let (words, rest) = take::<u64>(rest, keys.len().div_ceil(64) + 2 * window.count())?
        .split_at_mut(keys.len().div_ceil(64));
    let (chords, mut count) = (rest.as_chunks_mut::<2>().0, 0);
    for chord in window.chords(axis.filter.len, later.product()) {
        let first = padded.offset(chord.first);
        chords[count] = [first, first + chord.len * axis.strides.input].map(|offset| offset as u64);
        count += 1;
    }
    let (chords, stride) = (&chords[..count], axis.strides.input);

    let first_nan = sorted.partition_point(|&key| key <= bounds.largest) as u32;
    let mut lines = PerAxis::from_elem(1, volume.axes.len());
    lines[number] = axis.length;
    for line in boxes(volume.shape(), lines) {
        let start: usize =
            line.iter().zip(&padded.strides).map(|(outputs, stride)| outputs.start * stride).sum();
        words.fill(0);
        let mut set = RankSet { words, word: 0, below: 0, first_nan, nans: 0 };
        for &[first, end] in chords {
            ranks[start + first as usize..]
                .iter()
                .step_by(stride)
                .take((end - first) as usize / stride)
                .for_each(|&rank| set.toggle(rank, 1));
        }
        for step in 0..axis.length {
            let place = start + step * stride;
            if step % 1024 == 0 {
                interrupt::check()?;
            }
            let (all, valid) = (window.count() as u32, window.count() as u32 - set.nans);
            results[place] = K::low(match valid {
                _ if valid == all => sorted[set.find(*rank as u32)],
                1.. if *omits_nan => sorted[set.find(rank_among(valid, *rank as u32, all))],
                _ => bounds.nan,
            });
            if step + 1 < axis.length {
                for &[first, end] in chords {
                    set.toggle(ranks[place + first as usize], -1);
                    set.toggle(ranks[place + end as usize], 1);
                }
            }
        }
    }
    Ok(())
}

/// Gives the keys in rising order, and leaves the rank of each in `ranks`.
fn sort<'a, K: HostKey>(
    keys: &[K],
    ranks: &mut [u32],
    memory: &'a mut Buffer<u8>,
) -> Result<&'a [u64]> {
    if size_of::<K>() < 8 {
        let pairs = take::<u64>(memory, keys.len())?;
        (0..)
            .zip(keys)
            .zip(&mut *pairs)
            .for_each(|((place, &key), pair)| *pair = key.into() << 32 | place);
        pairs.sort_unstable();
        for (rank, pair) in (0..).zip(&mut *pairs) {
            (ranks[*pair as u32 as usize], *pair) = (rank, *pair >> 32);
        }
        return Ok(pairs);
    }
    let memory = take::<u64>(memory, 2 * keys.len())?;
    let pairs = memory.as_chunks_mut::<2>().0;
    (0..).zip(keys).zip(&mut *pairs).for_each(|((place, &key), pair)| *pair = [key.into(), place]);
    pairs.sort_unstable_by_key(|pair| pair[0]);
    for rank in 0..keys.len() {
        (ranks[memory[2 * rank + 1] as usize], memory[rank]) = (rank as u32, memory[2 * rank]);
    }
    Ok(&memory[..keys.len()])
}

/// The ranks in a window.
struct RankSet<'a> {
    words: &'a mut [u64],
    /// The word that held the latest answer, and how many ranks lie in those before it.
    word: usize,
    below: u32,
    /// The least rank of a NaN, and how many such it holds.
    first_nan: u32,
    nans: u32,
}

impl RankSet<'_> {
    /// Adds a rank for a `change` of 1, and removes it for -1.
    #[inline(always)]
    fn toggle(&mut self, rank: u32, change: i32) {
        let word = rank as usize / 64;
        self.words[word] ^= 1 << (rank % 64);
        self.below = self.below.wrapping_add_signed(change * i32::from(word < self.word));
        self.nans = self.nans.wrapping_add_signed(change * i32::from(rank >= self.first_nan));
    }

    /// The rank in it that has so many `lower` ones.
    #[inline(always)]
    fn find(&mut self, lower: u32) -> usize {
        while self.below > lower {
            self.word -= 1;
            self.below -= self.words[self.word].count_ones();
        }
        while self.below + self.words[self.word].count_ones() <= lower {
            self.below += self.words[self.word].count_ones();
            self.word += 1;
        }
        let bits = (self.below..lower).fold(self.words[self.word], |bits, _| bits & (bits - 1));
        64 * self.word + bits.trailing_zeros() as usize
    }
}
