//! The plain sum, one thread an output: for any strides and any rates.
//!
//! It serves where tiles would be mostly empty, as with a filter for each of many tiny lines.

use super::lines::unravel;
use super::phases::{AnyLines, Chains, divide};
use crate::block::signal::Source;
use crate::{Number, Thread, View, unroll, unroll_array};

/// The terms of a sum that are loaded together.
const IN_FLIGHT: usize = 4;

/// The arguments of [`simple`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SimpleArguments<T> {
    /// The lines.
    pub any: AnyLines<T>,
    /// The outputs of all lines together.
    pub outputs: u64,
    /// Whether the taps are a table for sums [by parts](crate::thread::by_parts).
    pub by_parts: bool,
    /// Whether taps of zero are no part of a window.
    pub skips_zeros: bool,
}

/// Computes one output a thread.
#[inline(always)]
pub fn simple<M: Thread, T: Number + PartialEq>(
    thread: M,
    SimpleArguments { any, outputs, by_parts, skips_zeros }: &SimpleArguments<T>,
) {
    let (lines, partial_sums) = (&any.lines, any.phases.partial_sums.max(1));
    let index =
        u64::from(thread.block()) * u64::from(thread.block_size()) + u64::from(thread.index());
    lines.prefetch_in_order(thread, any.share);
    if index >= *outputs {
        return;
    }
    let (index, column) = divide(index, any.inner.into());
    let (outer, m) = divide(index, lines.length as u64);
    let (outer, column, window) = (outer as u32, column as u32, any.window(m as i64));
    let signal = any.signal(thread, outer, column);
    let taps = any.taps(thread, outer, column).offset(any.phases.row(window).into());
    let output = lines
        .output
        .line(thread, outer.into(), column.into())
        .offset(m as i64 * lines.output.along);
    if *by_parts {
        let sample = |tap: u32| signal.extended(window.first + i64::from(tap));
        let (mut sum, mut earlier) = (T::ZERO, sample(0));
        for tap in 1..window.count {
            let later = sample(tap);
            (sum, earlier) = ((later - earlier).fma(taps.load(tap - 1), sum), later);
        }
        return output.store(0, sample(window.count / 2).fma(taps.load(window.count - 1), sum));
    }

    let terms = any.clip(window.first, window.count);
    let inside = any.clips
        || window.first >= 0 && window.first + i64::from(window.count) <= lines.extent.samples;
    let first_column = divide(terms.start.into(), partial_sums.into()).1 as u32;
    let chains = Chains::new(partial_sums, first_column, terms.end - terms.start);
    let (mut total, mut sum, mut subtotal_end) = (T::ZERO, T::ZERO, any.phases.sums_per_block);
    for index in 0..chains.count {
        let column = chains.column(index);
        if column >= subtotal_end {
            subtotal_end =
                (unravel(column, any.phases.sums_per_block).0 + 1) * any.phases.sums_per_block;
            (total, sum) = (total + sum, T::ZERO);
        }
        let mut term = terms.start - first_column
            + column
            + if column < first_column { partial_sums } else { 0 };
        let mut chain = T::ZERO;
        if inside && !skips_zeros {
            let mut from = signal.at(window.first + i64::from(term));
            let apart = i64::from(partial_sums) * signal.stride;
            // Few outputs leave nothing else to hide the wait for each load.
            while term + (IN_FLIGHT as u32 - 1) * partial_sums < terms.end {
                let pairs = unroll_array!(k in 0..IN_FLIGHT => {
                    [from.offset(k as i64 * apart).load(0), taps.load(term + k as u32 * partial_sums)]
                });
                unroll!(k in 0..IN_FLIGHT => chain = pairs[k][0].fma(pairs[k][1], chain));
                (term, from) =
                    (term + IN_FLIGHT as u32 * partial_sums, from.offset(IN_FLIGHT as i64 * apart));
            }
            while term < terms.end {
                chain = from.load(0).fma(taps.load(term), chain);
                (term, from) = (term + partial_sums, from.offset(apart));
            }
        }
        while term < terms.end {
            let tap = taps.load(term);
            if !skips_zeros || tap != T::ZERO {
                chain = signal.extended(window.first + i64::from(term)).fma(tap, chain);
            }
            term += partial_sums;
        }
        sum = sum + chain;
    }
    output.store(0, total + sum);
}
