//! The recipe and the table of the kernel that takes any rank of any window.

use std::cmp::Reverse;

use firnace_kernels::Span;
use firnace_kernels::grid::rank::select::{COUNTS_BYTES, SelectArguments, WORDS, bit_of};
use firnace_kernels::grid::rank::{AXES, THREADS};
use firnace_kernels::thread::index::Divisor;

use super::recipe::{
    LAUNCH_MICROSECONDS, Planner, RankKernel, Recipe, charged, keyed_arrays, window_axis,
};
use crate::array::{Dimension, Volume};
use crate::exec::Addresses;
use crate::ops::rank::window::Window;
use crate::size::even_part;

// Fitted, in issue slots.
/// For each bit of an output: each of a thread's words, the decision, and each halving of the threads that share it.
const WORD_SLOTS: f64 = 7.0;
const BIT_SLOTS: f64 = 10.0;
const HALVING_SLOTS: f64 = 8.0;
/// For each output, and for a block's barriers and its wait for memory.
const ROUND_SLOTS: f64 = 200.0;
const BLOCK_SLOTS: f64 = 700.0;
/// For finding a loader's samples, for each sample that it loads, and for each sector of those.
const LOCATE_SLOTS: f64 = 300.0;
const LOAD_SLOTS: f64 = 35.0;
const SECTOR_SLOTS: f64 = 100.0;
/// What waits add for a block that has a multiprocessor to itself.
const EXPOSED_WAIT_SHARE: f64 = 1.0;

/// The most rounds of a block.
const MOST_ROUNDS: usize = 64;
/// The blocks that the kernel's registers leave room for.
const RESIDENT: usize = 3;

/// A window as strips.
struct Strips<'a> {
    planner: Planner<'a>,
    along: &'a Dimension,
    count: usize,
    /// The samples in a section, and those of them that are neighbours in memory.
    section: usize,
    together: usize,
    /// The threads that share an output, and the words of each.
    lanes: usize,
    words: u32,
}

/// What a block takes of them. The fields are those of [`SelectArguments`].
struct Share {
    block_strips: usize,
    outputs: usize,
    rounds: usize,
    strip_words: usize,
    bytes_at_once: usize,
    loaders: usize,
    shared_bytes: usize,
    blocks: usize,
    slots: f64,
}

/// The first of the longest.
fn longest(lengths: impl Iterator<Item = usize>) -> usize {
    lengths.enumerate().min_by_key(|&(_, len)| Reverse(len)).map_or(0, |(number, _)| number)
}

/// The words that a window meets, wherever in one it starts.
fn words_of(window: &Window) -> usize {
    (window.area() + 31).div_ceil(32)
}

/// As [`SelectArguments::masks`].
pub(super) fn masks(window: &Window) -> Vec<u32> {
    let (axes, along) = (0..window.shape().len(), longest(window.shape().iter().copied()));
    let order: Vec<_> = [along].into_iter().chain(axes.filter(|&axis| axis != along)).collect();
    let (window, mut masks) = (window.arranged(&order), vec![0; 32 * words_of(window)]);
    for index in window.cells() {
        for start in 0..32 {
            masks[(index + start) / 32 * 32 + start] |= 1 << bit_of((index + start) % 32);
        }
    }
    masks
}

impl Strips<'_> {
    /// `None` if it is too large for a block.
    fn share(&self, block_strips: usize, outputs: usize) -> Option<Share> {
        let Self { planner: Planner { selection, properties }, along, section, lanes, .. } = *self;
        let (threads, bytes) = (THREADS as usize, selection.keys.bytes as usize);
        let (rounds, sections) =
            ((block_strips * outputs * lanes).div_ceil(threads), outputs + along.filter.len - 1);
        let strip_words = (sections * section).div_ceil(32);
        let layer = 32 * strip_words * block_strips;
        let fitting = (properties.shared_bytes_per_block - COUNTS_BYTES) as usize / layer;
        let bytes_at_once = even_part(bytes, fitting);
        let marks = rounds > 1 && selection.keys.largest < u64::MAX >> (64 - 8 * bytes);
        let layers = if rounds > 1 { bytes + usize::from(marks) } else { bytes_at_once };
        if layers > fitting || rounds > MOST_ROUNDS {
            return None;
        }

        let is_row = along.strides.input == 1;
        let run =
            if is_row { threads / block_strips.min(threads) } else { self.together * block_strips };
        let load = LOAD_SLOTS + SECTOR_SLOTS * (1.0 / run as f64).max(bytes as f64 / 32.0);
        let loading = |loaders: &usize| {
            let turns = (loaders * block_strips * section).div_ceil(threads);
            turns as f64 * (LOCATE_SLOTS + load * sections.div_ceil(*loaders) as f64)
        };
        let most = (threads / (block_strips * section)).clamp(1, sections);
        let loaders = (most..=most + 3).min_by(|a, b| loading(a).total_cmp(&loading(b)))?;
        let bit = BIT_SLOTS
            + WORD_SLOTS * f64::from(self.words)
            + HALVING_SLOTS * f64::from(lanes.ilog2());
        let each = bytes.div_ceil(bytes_at_once) as f64 * (BLOCK_SLOTS + loading(&loaders))
            + rounds as f64 * (ROUND_SLOTS + (8 * bytes) as f64 * bit);

        let shared_bytes = COUNTS_BYTES as usize + layers * layer;
        let resident = (properties.shared_bytes_per_block as usize / shared_bytes).min(RESIDENT);
        let blocks = self.count.div_ceil(block_strips) * along.length.div_ceil(outputs);
        let slots =
            charged(properties, blocks, resident, EXPOSED_WAIT_SHARE) * threads as f64 * each;
        Some(Share {
            block_strips,
            outputs,
            rounds,
            strip_words,
            bytes_at_once,
            loaders,
            shared_bytes,
            blocks,
            slots,
        })
    }

    fn cheapest(&self) -> Share {
        let powers = |most: usize| {
            (0..=most.next_power_of_two().ilog2().min(14))
                .map(move |power| even_part(most, 1 << power))
        };
        let shares = powers(self.count).flat_map(|strips| {
            powers(self.along.length).map(move |outputs| self.share(strips, outputs))
        });
        let cheapest = shares.flatten().min_by(|a, b| a.slots.total_cmp(&b.slots));
        cheapest.expect("one byte of the largest window fits in any GPU")
    }
}

impl Planner<'_> {
    pub(super) fn select(self, volume: &Volume) -> Recipe {
        let Self { selection, properties } = self;
        let number = longest(
            volume.axes.iter().map(|axis| axis.filter.len * usize::from(axis.is_filtered())),
        );
        let (along, all_words) = (&volume.axes[number], words_of(&selection.window));
        let lanes = all_words.div_ceil(WORDS[WORDS.len() - 1] as usize).next_power_of_two();
        let strips = Strips {
            planner: self,
            along,
            count: volume.outputs() / along.length,
            section: selection.window.area() / along.filter.len,
            together: volume.axes[volume.axes.len() - 1].filter.len,
            lanes,
            words: WORDS
                .into_iter()
                .find(|&words| words as usize * lanes >= all_words)
                .expect("the lanes suffice"),
        };
        let share = strips.cheapest();

        let mut others = [window_axis(along); AXES - 1];
        let other_axes = volume.axes.iter().enumerate().rev().filter(|&(other, _)| other != number);
        others.iter_mut().zip(other_axes).for_each(|(other, (_, axis))| *other = window_axis(axis));
        let divisor = |count: usize| Divisor::new(count as u32);
        let arguments = SelectArguments {
            arrays: keyed_arrays(selection, volume, Addresses::default()),
            masks: Span::new(0, 32 * all_words as u64),
            rank: selection.rank as u32,
            count: selection.window.count() as u32,
            omits_nan: selection.omits_nan,
            lanes_log2: lanes.ilog2(),
            words: strips.words,
            bytes_at_once: share.bytes_at_once as u32,
            section: divisor(strips.section),
            strips: strips.count as u32,
            block_strips: divisor(share.block_strips),
            blocks_across: divisor(strips.count.div_ceil(share.block_strips)),
            outputs: divisor(share.outputs),
            strip_words: share.strip_words as u32,
            rounds: share.rounds as u32,
            loaders: share.loaders as u32,
            step: divisor(share.loaders * strips.section),
            along: window_axis(along),
            axes: volume.axes.len() as u32 - 1,
            others,
        };
        Recipe {
            kernel: RankKernel::Select(Box::new(arguments)),
            volume: volume.clone(),
            blocks: share.blocks,
            shared_bytes: share.shared_bytes as u32,
            microseconds: LAUNCH_MICROSECONDS + properties.microseconds(share.slots),
        }
    }
}
