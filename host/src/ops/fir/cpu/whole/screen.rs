//! The rules of `Method::Auto` for one transform of a whole array, whose windows end where the samples do.
//!
//! An output is good if it is large. Otherwise its window must hold a loud sample, and under taps of one sign samples of
//! both. A window that is wider than any run of a row without those does. The rest are searched, and summed if that fails.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use firnace_kernels::block::probes::bearable_ratio;
use pulp::Arch;

use super::lengths::Lengths;
use crate::array::{MAX_AXES, PerAxis, dense_strides};
use crate::error::Result;
use crate::exec::simd::Real;
use crate::exec::threads;
use crate::interrupt;
use crate::ops::fir::cpu::terms::Dot;

/// Fitted: starting a row of a window, searching one of its samples, and a term of its sum.
const ROW_NS: f64 = 12.0;
const SEARCH_NS: f64 = 1.0;
const TERM_NS: f64 = 0.15;
/// The outputs of a task.
const TASK_OUTPUTS: usize = 1 << 15;

// What a sample shows of the windows that hold it.
const LOUD: u8 = 1;
const POSITIVE: u8 = 2;
const NEGATIVE: u8 = 4;

pub(super) struct Screen<'a, R> {
    axes: &'a [Lengths],
    parts: usize,
    samples: &'a [R],
    taps: &'a [R],
    /// Of the samples and of the taps.
    strides: [PerAxis<usize>; 2],
    /// The least magnitude of a sample whose windows can bear the transform's error, and of an output that has its digits.
    loud: R,
    large: R,
    /// What the window of a small output must show.
    wanted: u8,
    /// The longest run in a row that does not show it all. It is `None` if no window does.
    longest: Option<usize>,
    /// The rows that have as many equal neighbours as a window has.
    flat_rows: usize,
}

impl<'a, R: Real> Screen<'a, R> {
    pub fn new(
        axes: &'a [Lengths],
        parts: usize,
        samples: &'a [R],
        taps: &'a [R],
        level: R,
    ) -> Self {
        let (norm, sum) = taps.iter().fold((0.0, 0.0), |(norm, sum): (f64, f64), &tap| {
            (norm + tap.into().abs(), sum + tap.into())
        });
        let has_one_sign = parts == 1 && sum.abs() == norm;
        let loud = level.into() * f64::from(bearable_ratio((taps.len() / parts) as u32));
        let ([loud, large], wanted) = (
            [loud, loud * norm].map(R::round_from),
            if has_one_sign { LOUD | POSITIVE | NEGATIVE } else { LOUD },
        );
        let strides = [
            dense_strides(axes.iter().map(|axis| axis.samples)),
            dense_strides(axes.iter().map(|axis| axis.taps)),
        ];
        let mut screen = Self {
            axes,
            parts,
            samples,
            taps,
            strides,
            loud,
            large,
            wanted,
            longest: None,
            flat_rows: 0,
        };
        if parts == 1 {
            screen.measure_runs::<1>()
        } else {
            screen.measure_runs::<2>()
        }
        screen
    }

    #[inline(always)]
    fn shown_by(&self, sample: &[R]) -> u8 {
        let sign =
            u8::from(sample[0] > R::zero()) * POSITIVE + u8::from(sample[0] < R::zero()) * NEGATIVE;
        sign | (u8::from(sample.iter().any(|part| part.abs() > self.loud)) * LOUD)
    }

    fn measure_runs<const PARTS: usize>(&mut self) {
        let (last, mut longest, mut all) = (self.axes[self.axes.len() - 1], 0, 0);
        for row in self.samples.as_chunks::<PARTS>().0.chunks_exact(last.samples) {
            // The latest place that showed each thing, counting from 1.
            let (mut latest, mut equal, mut most_equal, mut before) = ([0; 3], 0, 0, row[0]);
            for (sample, place) in row.iter().zip(1..) {
                let shown = self.shown_by(sample) | !self.wanted;
                for (latest, kind) in latest.iter_mut().zip([LOUD, POSITIVE, NEGATIVE]) {
                    *latest = std::hint::select_unpredictable(shown & kind != 0, place, *latest);
                }
                longest = longest.max(place - latest[0].min(latest[1]).min(latest[2]));
                equal = std::hint::select_unpredictable(*sample == before, equal + 1, 1);
                (most_equal, before, all) = (most_equal.max(equal), *sample, all | shown);
            }
            self.flat_rows += usize::from(most_equal >= last.taps);
        }
        self.longest = (all == u8::MAX).then_some(longest);
    }

    /// Whether a window within the array may be flat. Any other holds a zero.
    pub fn may_have_plateau(&self) -> bool {
        self.flat_rows >= self.axes[..self.axes.len() - 1].iter().map(|axis| axis.taps).product()
    }

    /// The samples along an axis under an output.
    fn window(axis: &Lengths, output: usize) -> Range<usize> {
        let end = axis.first + output + 1;
        end.saturating_sub(axis.taps)..end.min(axis.samples)
    }

    /// Sums the outputs that are not good. It gives `false` if that would take more than `budget_ns`.
    pub fn repair(&self, results: &mut [R], budget_ns: f64) -> Result<bool> {
        let (last, parts) = (&self.axes[self.axes.len() - 1], self.parts);
        let (spent, reversed) =
            (AtomicU64::new(0), Vec::from_iter(self.taps.iter().rev().copied()));
        let is_within_budget =
            |ns: f64| spent.fetch_add(ns as u64, Relaxed) + ns as u64 <= budget_ns as u64;
        let is_large = results.len() > 8 * TASK_OUTPUTS;
        threads::for_chunks(results, TASK_OUTPUTS * parts, is_large, |(task, results)| {
            let mut column = task * TASK_OUTPUTS % last.outputs;
            for (result, output) in results.chunks_exact_mut(parts).zip(task * TASK_OUTPUTS..) {
                let is_wide =
                    self.longest.is_some_and(|longest| Self::window(last, column).len() > longest);
                column = if column + 1 == last.outputs { 0 } else { column + 1 };
                if !is_wide
                    && result.iter().all(|part| part.abs() <= self.large)
                    && !is_within_budget(self.settle(output, &reversed, result))
                {
                    break;
                }
            }
            interrupt::check()
        })?;
        Ok(is_within_budget(0.0))
    }

    /// Sums one output, unless its window shows what is wanted. It gives the time that this took.
    fn settle(&self, output: usize, reversed: &[R], result: &mut [R]) -> f64 {
        let (parts, mut shown, mut ns) = (self.parts, 0, 0.0);
        let mut search = |samples: &[R], _| {
            let found = samples.chunks_exact(parts).position(|sample| {
                shown |= self.shown_by(sample);
                shown & self.wanted == self.wanted
            });
            ns += ROW_NS + SEARCH_NS * found.unwrap_or(samples.len()) as f64;
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        if self.longest.is_some() && self.for_rows(output, &mut search).is_break() {
            return ns;
        }
        let mut sum = [0.0; 2];
        _ = self.for_rows(output, &mut |samples, first| {
            let taps = &reversed[first * parts..][..samples.len()];
            ns += ROW_NS + if parts == 1 { TERM_NS } else { SEARCH_NS } * samples.len() as f64;
            if parts == 1 {
                sum[0] += Arch::new().dispatch(Dot(taps, samples)).into();
                return ControlFlow::Continue(());
            }
            // Reversing has also swapped the parts of each tap.
            for (&[im, re], &[x, y]) in taps.as_chunks().0.iter().zip(samples.as_chunks().0) {
                let [re, im, x, y]: [f64; 4] = [re, im, x, y].map(Into::into);
                sum = [sum[0] + (re * x - im * y), sum[1] + (re * y + im * x)];
            }
            ControlFlow::Continue(())
        });
        result.copy_from_slice(&sum.map(R::round_from)[..parts]);
        ns
    }

    /// Calls `visit` with each row of an output's window, and the number of its first tap among the reversed ones.
    fn for_rows(
        &self,
        mut output: usize,
        visit: &mut impl FnMut(&[R], usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (strides, mut counts, mut corner) = (&self.strides, [0; MAX_AXES], [0; 2]);
        for (number, axis) in self.axes.iter().enumerate().rev() {
            let index;
            (output, index) = (output / axis.outputs, output % axis.outputs);
            let window = Self::window(axis, index);
            corner[0] += window.start * strides[0][number];
            corner[1] += (window.start + axis.taps - 1 - axis.first - index) * strides[1][number];
            counts[number] = window.len();
        }
        let (&run, counts) = counts[..self.axes.len()].split_last().expect("an axis is filtered");
        (0..counts.iter().product()).try_for_each(|mut row: usize| {
            let mut at = corner;
            for (number, count) in counts.iter().enumerate().rev() {
                (at, row) = (
                    [0, 1].map(|which| at[which] + row % count * strides[which][number]),
                    row / count,
                );
            }
            visit(&self.samples[at[0] * self.parts..][..run * self.parts], at[1])
        })
    }
}
