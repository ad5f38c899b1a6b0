//! The rules of `Method::Auto` for one transform of a whole array, whose windows end where the samples do.
//!
//! An output is good if it is large, or if its window holds a loud sample, and under taps of one sign samples of both.
//! The rest are summed directly. Small whole numbers, such as masks, need none of that: their outputs are rounded.

use firnace_kernels::block::probes::bearable_ratio;
use pulp::Arch;

use super::lengths::Lengths;
use crate::array::{PerAxis, dense_strides};
use crate::error::Result;
use crate::exec::simd::{Real, vectorised};
use crate::ops::fir::cpu::terms::Dot;
use crate::{interrupt, size};

/// Fitted: starting a row of a window, and a real and a complex term of its sum.
const ROW_NS: f64 = 12.0;
const TERM_NS: [f64; 2] = [0.15, 2.0];

/// With room to spare, a transform errs by less than this many `eps * sum(abs(h)) * level`.
const MOST_ERROR: f64 = 128.0;

// What a sample shows of the windows that hold it.
const LOUD: u8 = 1;
const POSITIVE: u8 = 2;
const NEGATIVE: u8 = 4;

pub(super) struct Screen<'a, R> {
    pub axes: &'a [Lengths],
    pub parts: usize,
    pub samples: &'a [R],
    pub reversed: &'a [R],
}

/// Where row `number` of a box of these `lengths` starts, under these `strides`.
fn row_start(mut number: usize, lengths: &[usize], strides: &[usize]) -> usize {
    let others = lengths.iter().zip(strides).rev().skip(1);
    others.fold(0, |start, (len, stride)| {
        let index;
        (number, index) = (number / len, number % len);
        start + index * stride
    })
}

impl<R: Real> Screen<'_, R> {
    fn each(&self, len: impl Fn(&Lengths) -> usize) -> PerAxis<usize> {
        self.axes.iter().map(len).collect()
    }

    /// Whether rounding makes every output exact.
    pub fn is_of_small_integers(&self, level: R) -> bool {
        let is_whole = |reals: &[R]| {
            let whole = |all, &real: &R| all & (real.into() == real.into().round_ties_even());
            reals.chunks(256).all(|reals| {
                vectorised(
                    #[inline(always)]
                    || reals.iter().fold(true, whole),
                )
            })
        };
        let eps = if size_of::<R>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        let norm = || self.reversed.iter().map(|tap| tap.abs().into()).sum::<f64>();
        is_whole(self.reversed)
            && MOST_ERROR * eps * norm() * level.into() < 0.5
            && is_whole(self.samples)
    }

    /// Whether as many samples equal their next neighbours as in a flat window. One that passes an end holds a zero.
    pub fn may_have_plateau(&self) -> Result<bool> {
        if self.axes.iter().any(|axis| axis.taps > axis.samples) {
            return Ok(false);
        }
        let (samples, mut changes) = (self.samples, size::zeros::<u8>(self.samples.len())?);
        let strides = dense_strides(self.axes.iter().map(|axis| axis.samples));
        let level = vectorised(
            #[inline(always)]
            || {
                for (_, stride) in self.axes.iter().zip(strides).filter(|(axis, _)| axis.taps > 1) {
                    let pairs = samples.iter().zip(&samples[stride * self.parts..]);
                    changes
                        .iter_mut()
                        .zip(pairs)
                        .for_each(|(to, (own, next))| *to |= u8::from(own != next));
                }
                changes.iter().map(|&change| usize::from(change == 0)).sum::<usize>()
            },
        );
        Ok(level >= self.parts * self.each(|axis| (axis.taps - 1).max(1)).iter().product::<usize>())
    }

    /// Sums the outputs that are not good. It gives `false` if that would take more than `budget_ns`.
    pub fn repair(&self, level: R, results: &mut [R], mut budget_ns: f64) -> Result<bool> {
        let add = |(norm, sum): (f64, f64), &tap: &R| (norm + tap.into().abs(), sum + tap.into());
        let ((norm, sum), parts) = (self.reversed.iter().fold((0.0, 0.0), add), self.parts);
        let wanted =
            if parts == 1 && sum.abs() == norm { LOUD | POSITIVE | NEGATIVE } else { LOUD };
        let loud = level.into() * f64::from(bearable_ratio((self.reversed.len() / parts) as u32));
        let (shown, strides) = self.shown_by_windows(R::round_from(loud))?;
        let (large, lengths) = (R::round_from(loud * norm), self.each(|axis| axis.outputs));
        let run = lengths[lengths.len() - 1];
        for (row, results) in results.chunks_exact_mut(run * parts).enumerate() {
            let shown = &shown[row_start(row, &lengths, &strides)..][..run];
            if shown.iter().fold(wanted, |all, shown| all & shown) == wanted {
                continue;
            }
            for ((result, shown), output) in
                results.chunks_exact_mut(parts).zip(shown).zip(row * run..)
            {
                if shown & wanted != wanted && result.iter().all(|part| part.abs() <= large) {
                    budget_ns -= self.sum(output, result);
                    if budget_ns < 0.0 {
                        return Ok(false);
                    }
                    interrupt::check()?;
                }
            }
        }
        Ok(true)
    }

    /// What each output's window shows, in an array with these strides.
    fn shown_by_windows(&self, loud: R) -> Result<(Vec<u8>, PerAxis<usize>)> {
        let (lengths, padded) =
            (self.each(|axis| axis.samples), self.each(|axis| axis.outputs + axis.taps - 1));
        let (strides, len) = (
            dense_strides(padded.iter().copied()),
            size::product("the padded array's size", &padded)?,
        );
        let corner: usize = self
            .axes
            .iter()
            .zip(&strides)
            .map(|(axis, stride)| (axis.taps - 1 - axis.first) * stride)
            .sum();
        let ([mut shown, mut spare], run) =
            ([size::zeros(len)?, size::zeros(len)?], lengths[lengths.len() - 1]);
        let of_real = |real: R| {
            u8::from(real.abs() > loud) * LOUD
                + u8::from(real > R::zero()) * POSITIVE
                + u8::from(real < R::zero()) * NEGATIVE
        };
        vectorised(
            #[inline(always)]
            || {
                for (row, samples) in self.samples.chunks_exact(run * self.parts).enumerate() {
                    let shown = shown[corner + row_start(row, &lengths, &strides)..].iter_mut();
                    match self.parts {
                        1 => shown.zip(samples).for_each(|(to, &real)| *to = of_real(real)),
                        _ => shown
                            .zip(samples.as_chunks().0)
                            .for_each(|(to, &[re, im])| *to = of_real(re) | of_real(im)),
                    }
                }
                // Each step joins two windows that are up to half as long.
                for (axis, stride) in self.axes.iter().zip(&strides) {
                    let mut covered = 1;
                    while covered < axis.taps {
                        let step = covered.min(axis.taps - covered);
                        let pairs = shown.iter().zip(&shown[step * stride..]);
                        spare
                            .iter_mut()
                            .zip(pairs)
                            .for_each(|(to, (own, later))| *to = own | later);
                        (covered, shown, spare) = (
                            covered + step,
                            std::mem::take(&mut spare),
                            std::mem::take(&mut shown),
                        );
                    }
                }
            },
        );
        Ok((shown, strides))
    }

    /// Sums one output over the samples that exist. It gives the time that this took.
    fn sum(&self, mut output: usize, result: &mut [R]) -> f64 {
        let strides = [self.each(|axis| axis.samples), self.each(|axis| axis.taps)]
            .map(|lengths| dense_strides(lengths.into_iter()));
        let (mut lengths, mut corner, parts) = (self.each(|_| 0), [0; 2], self.parts);
        for (number, axis) in self.axes.iter().enumerate().rev() {
            let end = axis.first + output % axis.outputs + 1;
            let start = end.saturating_sub(axis.taps);
            corner[0] += start * strides[0][number];
            corner[1] += (start + axis.taps - end) * strides[1][number];
            (lengths[number], output) = (end.min(axis.samples) - start, output / axis.outputs);
        }
        let (run, mut sum) = (lengths[lengths.len() - 1], [0.0; 2]);
        let rows = lengths.iter().product::<usize>() / run;
        for row in 0..rows {
            let [samples, taps] = [(self.samples, 0), (self.reversed, 1)].map(|(reals, which)| {
                &reals[(corner[which] + row_start(row, &lengths, &strides[which])) * parts..]
                    [..run * parts]
            });
            if parts == 1 {
                sum[0] += Arch::new().dispatch(Dot(taps, samples)).into();
                continue;
            }
            // Reversing has also swapped the parts of each tap.
            for (&[im, re], &[x, y]) in taps.as_chunks().0.iter().zip(samples.as_chunks().0) {
                let [re, im, x, y]: [f64; 4] = [re, im, x, y].map(Into::into);
                sum = [sum[0] + (re * x - im * y), sum[1] + (re * y + im * x)];
            }
        }
        result.copy_from_slice(&sum.map(R::round_from)[..parts]);
        (rows + 2) as f64 * ROW_NS + (rows * run) as f64 * TERM_NS[parts - 1]
    }
}
