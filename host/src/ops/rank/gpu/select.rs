//! The recipe and the table of the kernel that takes any rank of any window.

use std::cmp::Reverse;

use firnace_kernels::Span;
use firnace_kernels::grid::rank::select::{BATCH, COUNTS_BYTES, SelectArguments, WORDS, bit_of};
use firnace_kernels::grid::rank::{AXES, THREADS};
use firnace_kernels::thread::index::Divisor;

use super::Planner;
use super::launch::{LAUNCH_MICROSECONDS, RankKernel, Recipe, keyed_arrays, window_axis};
use crate::array::Volume;
use crate::exec::Addresses;
use crate::ops::rank::window::Window;
use crate::size::even_part;

/// What a block takes if it can, so that three share a multiprocessor.
const SHARED_BYTES: usize = 72 << 10;

// Fitted, in issue slots.
/// For each bit of an output: each of a thread's words, the decision, and each halving of the threads that share it.
const WORD_SLOTS: f64 = 8.0;
const BIT_SLOTS: f64 = 10.0;
const HALVING_SLOTS: f64 = 8.0;
/// For finding a loader's samples, and for each sample that it loads.
const LOCATE_SLOTS: f64 = 120.0;
const LOAD_SLOTS: f64 = 40.0;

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
    for index in (0..window.area()).filter(|&index| window.holds(index)) {
        for start in 0..32 {
            masks[(index + start) / 32 * 32 + start] |= 1 << bit_of((index + start) % 32);
        }
    }
    masks
}

impl Planner<'_> {
    pub(super) fn select(self, volume: &Volume) -> Recipe {
        let (selection, threads) = (self.selection, THREADS as usize);
        let number = longest(
            volume.axes.iter().map(|axis| axis.filter.len * usize::from(axis.is_filtered())),
        );
        let (along, all_words) = (&volume.axes[number], words_of(&selection.window));
        let (section, strips) =
            (selection.window.area() / along.filter.len, volume.outputs() / along.length);
        let lanes = all_words.div_ceil(WORDS[WORDS.len() - 1] as usize).next_power_of_two();
        let words = WORDS
            .into_iter()
            .find(|&words| words as usize * lanes >= all_words)
            .expect("the lanes suffice");

        // Where a strip crosses the rows of the array, neighbouring strips share sectors.
        let long = if along.strides.input == 1 {
            threads
        } else {
            (4 * along.filter.len).next_power_of_two().max(32)
        };
        let mut outputs =
            even_part(along.length, (threads / lanes).min(long.max(threads / lanes / strips)));
        let mut block_strips = (threads / lanes / outputs).min(strips);
        let strip_words =
            |outputs: usize| ((outputs + along.filter.len - 1) * section).div_ceil(32);
        let room =
            SHARED_BYTES.min((self.properties.shared_bytes_per_block - COUNTS_BYTES) as usize);
        while 32 * strip_words(outputs) * block_strips > room && outputs * block_strips > 1 {
            if block_strips > 1 { block_strips /= 2 } else { outputs /= 2 }
        }
        let (layer, bytes) =
            (32 * strip_words(outputs) * block_strips, selection.keys.bytes as usize);
        let bytes_at_once = even_part(bytes, room / layer);

        let sections = outputs + along.filter.len - 1;
        let loading = |loaders: &usize| {
            let loads = sections.div_ceil(*loaders).next_multiple_of(BATCH) as f64;
            (loaders * block_strips * section).div_ceil(threads) as f64
                * (LOCATE_SLOTS + LOAD_SLOTS * loads)
        };
        let loaders = (1..=sections.min(threads))
            .min_by(|a, b| loading(a).total_cmp(&loading(b)))
            .unwrap_or(1);
        let bit =
            BIT_SLOTS + WORD_SLOTS * f64::from(words) + HALVING_SLOTS * f64::from(lanes.ilog2());
        let slots =
            bytes.div_ceil(bytes_at_once) as f64 * loading(&loaders) + (8 * bytes) as f64 * bit;

        let mut others = [window_axis(along); AXES - 1];
        let other_axes = volume.axes.iter().enumerate().rev().filter(|&(other, _)| other != number);
        others.iter_mut().zip(other_axes).for_each(|(other, (_, axis))| *other = window_axis(axis));
        let (across, divisor) =
            (strips.div_ceil(block_strips), |count: usize| Divisor::new(count as u32));
        let arguments = SelectArguments {
            arrays: keyed_arrays(selection, volume, Addresses::default()),
            masks: Span::new(0, 32 * all_words as u64),
            rank: selection.rank as u32,
            count: selection.window.count() as u32,
            omits_nan: selection.omits_nan,
            lanes_log2: lanes.ilog2(),
            words,
            bytes_at_once: bytes_at_once as u32,
            section: divisor(section),
            strips: strips as u32,
            block_strips: divisor(block_strips),
            blocks_across: divisor(across),
            outputs: divisor(outputs),
            strip_words: strip_words(outputs) as u32,
            loaders: loaders as u32,
            along: window_axis(along),
            axes: volume.axes.len() as u32 - 1,
            others,
        };
        let blocks = across * along.length.div_ceil(outputs);
        Recipe {
            kernel: RankKernel::Select(Box::new(arguments)),
            volume: volume.clone(),
            blocks,
            shared_bytes: COUNTS_BYTES + (bytes_at_once * layer) as u32,
            microseconds: LAUNCH_MICROSECONDS
                + self.properties.microseconds((blocks * threads) as f64 * slots),
        }
    }
}
