//! Doing again the outputs that a transform got wrong by the standard of their own windows.
//!
//! The [probes](firnace_kernels::block::probes) clear even data. Otherwise windows that hold a NaN give NaN, and flat
//! ones need no sum. Quiet ones are transformed again without the louder samples, level by level. What is
//! left is summed directly: small outputs of samples of one sign, and levels that have too few outputs.

use std::ops::Range;

use firnace_kernels::block::probes::{Probes, Verdict, bearable_ratio, is_trusted};
use firnace_kernels::block::segment::huge;
use firnace_kernels::block::tap_box::{TapBox, TapSummary};
use num_complex::Complex;

use super::marks::Marks;
use super::recipe::CpuRecipe;
use super::terms;
use super::zero_sum::ZeroSum;
use crate::array::Filter;
use crate::error::Result;
use crate::exec::simd::{Real, level_of, vectorised};
use crate::{interrupt, size};

/// Fitted: finding the windows of one level, over transforming them.
const SEARCH_RATIO: f64 = 0.4;

/// The windows of a call's transforms.
pub(super) struct Windows {
    filter: Filter,
    shape: TapBox,
    /// The part of a window that surely counts: all of it, unless taps of zero do not.
    core: TapBox,
    probes: Probes,
    zero_sum: Option<ZeroSum>,
    /// What a transform costs, in direct sums of an output.
    transform_sums: f64,
}

/// One line of a tile.
pub(super) struct Transformed<'a, R> {
    pub samples: &'a [R],
    /// The [`level_of`] the samples. If that is [in range](is_in_range), `results` are their transform's.
    pub level: R,
    pub results: &'a mut [R],
    pub summary: TapSummary,
    /// Gives the reversed taps, as reals.
    pub taps: &'a dyn Fn() -> Result<Vec<R>>,
}

/// Gives the outputs of some samples that are in range.
pub(super) type Transform<'a, R> = dyn FnMut(&[R], &mut [R]) -> Result<()> + 'a;

/// Whether a transform can take samples up to `level`.
pub(super) fn is_in_range<R: Real>(level: R) -> bool {
    level.into() <= huge(size_of::<R>())
}

pub(super) fn is_trusted_at<R: Real>(level: R) -> bool {
    if size_of::<R>() == 4 {
        is_trusted(level.into() as f32)
    } else {
        is_trusted::<f64>(level.into())
    }
}

/// The places of the taps of `shape`, run by run.
fn runs(shape: &TapBox) -> impl Iterator<Item = Range<usize>> {
    (0..shape.rows).map(|mut row| {
        let start = shape.axes[..shape.rank as usize].iter().fold(shape.first, |start, axis| {
            let tap;
            (row, tap) = (row / axis.taps, row % axis.taps);
            start + tap * axis.stride
        });
        start as usize..(start + shape.run) as usize
    })
}

/// A number of one or two reals.
fn number<R: Real>(reals: &[R]) -> firnace_kernels::Complex<f64> {
    firnace_kernels::Complex::new(reals[0].into(), reals.get(1).map_or(0.0, |&im| im.into()))
}

/// The summary of reversed `taps` of that `shape`.
pub(super) fn summarise<R: Real>(filter: &Filter, shape: &TapBox, taps: &[R]) -> TapSummary {
    let of = |shape: &TapBox| {
        let runs =
            runs(shape).map(|run| &taps[run.start * filter.tap_parts..run.end * filter.tap_parts]);
        runs.fold(TapSummary::NONE, |all, run| match filter.tap_parts {
            1 => run.iter().fold(all, |all, &tap| all.join(TapSummary::of(number(&[tap])))),
            _ => run.chunks_exact(2).fold(all, |all, tap| all.join(TapSummary::of(number(tap)))),
        })
    };
    let mut summary = of(shape);
    if filter.skips_zeros && of(&shape.core()).has(TapSummary::ZERO) {
        summary.kinds |= TapSummary::ZERO_IN_CORE;
    }
    summary
}

impl Windows {
    /// For transforms that take `ns` for up to so many `outputs`, before any are dropped.
    pub fn new(
        filter: &Filter,
        shape: TapBox,
        zero_sum: Option<ZeroSum>,
        outputs: usize,
        ns: f64,
    ) -> Self {
        let core = if filter.skips_zeros { shape.core() } else { shape };
        let terms = f64::from(shape.taps()) * filter.tap_parts as f64;
        let sum_ns = filter.parts as f64 * CpuRecipe::sum_ns(filter.real_bytes, terms);
        let probes = Probes::new(&core, outputs as u32, u32::MAX);
        Self { filter: *filter, shape, core, probes, zero_sum, transform_sums: ns / sum_ns }
    }

    pub fn shape(&self) -> &TapBox {
        &self.shape
    }

    /// Leaves every `down`-th result as good as its window demands.
    pub fn settle<R: Real>(
        &self,
        line: Transformed<'_, R>,
        transform: &mut Transform<'_, R>,
    ) -> Result<()> {
        let is_done = is_in_range(line.level) && (self.filter.is_plain || self.is_clear(&line));
        if is_done { Ok(()) } else { self.repair(line, transform) }
    }

    fn has_one_sign<R>(&self, line: &Transformed<'_, R>) -> bool {
        self.filter.parts == 1 && line.summary.has_one_sign()
    }

    /// The least magnitude of a sample whose windows can bear the error of a transform at `level`, and that of
    /// an output which has its own digits from it.
    fn thresholds<R: Real>(&self, line: &Transformed<'_, R>, level: R) -> [R; 2] {
        let loud = level.into() * f64::from(bearable_ratio(self.shape.taps()));
        [loud, loud * line.summary.norm].map(R::round_from)
    }

    fn is_clear<R: Real>(&self, line: &Transformed<'_, R>) -> bool {
        let (&Transformed { samples, level, summary, .. }, parts) = (line, self.filter.parts);
        if level == R::zero() {
            return true;
        } else if !is_trusted_at(level) || summary.has(TapSummary::ZERO_IN_CORE) {
            return false;
        }
        let ([loud, large], mut may_be_small) = (self.thresholds(line, level), false);
        let (outputs, wanted) =
            ((line.results.len() / parts) as u32, (loud.into(), self.has_one_sign(line)));
        for cell in 0..self.probes.cells {
            let verdict =
                self.probes.examine((cell, outputs), wanted, 0..0, |first, count, evidence| {
                    let probed = &samples[first as usize * parts..][..count as usize * parts];
                    probed.chunks_exact(parts).for_each(|sample| evidence.see(number(sample)));
                });
            match verdict.0 {
                Verdict::Clear => {}
                Verdict::OneSign => may_be_small = true,
                Verdict::Doubtful => return false,
            }
        }
        !may_be_small
            || vectorised(
                #[inline(always)]
                || line.results.iter().fold(0, |small, real| small | u32::from(real.abs() < large)),
            ) == 0
    }

    fn repair<R: Real>(
        &self,
        line: Transformed<'_, R>,
        transform: &mut Transform<'_, R>,
    ) -> Result<()> {
        let (Self { filter: Filter { parts, down, skips_zeros, .. }, shape, core, .. }, samples) =
            (self, line.samples);
        let (parts, len) = (*parts, samples.len() / parts);
        let has_holes = *skips_zeros && line.summary.has(TapSummary::ZERO);
        let core = if has_holes { core } else { shape };
        let mut pending = Marks::every(*down, line.results.len() / parts, len)?;
        let (mut direct, mut not_finite) = (Marks::none(len)?, Marks::none(len)?);
        if !is_in_range(line.level) {
            let windows =
                pending.take(&Marks::of(samples, parts, |real| !real.is_finite())?.held_by(shape));
            *if has_holes { &mut direct } else { &mut not_finite } = windows;
        }
        let flat = pending.take_others(&Marks::changing(samples, parts, shape)?);
        if line.summary.has(TapSummary::ZERO_IN_CORE) {
            direct.add(&pending.take_others(&Marks::none(len)?));
        } else if has_holes {
            direct.add(&pending.take_others(&Marks::changing(samples, parts, core)?));
        }
        let mut one_sign = Marks::none(len)?;
        if self.has_one_sign(&line) {
            let positive = Marks::of(samples, 1, |real| real > R::zero())?.held_by(core);
            one_sign = pending.clone();
            one_sign.take(
                &Marks::of(samples, 1, |real| real < R::zero())?.held_by(core).and(&positive),
            );
        }

        let (mut level, mut quiet, mut spare) = (line.level, Vec::new(), Vec::new());
        let mut is_first = is_trusted_at(level);
        // However many levels there are, they cost no more than direct sums would.
        let mut budget = pending.count() as f64;
        while is_first || budget.min(pending.count() as f64) > self.transform_sums {
            interrupt::check()?;
            if !is_first {
                (quiet, spare) = (size::zeros(samples.len())?, size::zeros(line.results.len())?);
                pending.clone().holding(shape).for_each_run(|run| {
                    let run = run.start * parts..samples.len().min(run.end * parts);
                    quiet[run.clone()].copy_from_slice(&samples[run]);
                });
                (level, budget) = (level_of(&quiet), budget - SEARCH_RATIO * self.transform_sums);
            }
            let [loud, large] = self.thresholds(&line, level);
            let loud = Marks::of(samples, parts, |real| real.abs() > loud)?;
            let mut done = pending.take(&loud.clone().held_by(shape));
            if has_holes {
                direct.add(&done.take_others(&loud.held_by(core)));
            }
            if !std::mem::take(&mut is_first) {
                if (done.count() as f64) < self.transform_sums {
                    direct.add(&done);
                    continue;
                }
                // At a level of about 1, nothing overflows or underflows.
                let [shrink, grow] = scales(level);
                quiet.iter_mut().for_each(|real| *real = *real * shrink);
                transform(&quiet, &mut spare)?;
                done.for_each_run(|run| {
                    (run.start * parts..run.end * parts)
                        .for_each(|at| line.results[at] = spare[at] * grow);
                });
                budget -= self.transform_sums;
            }
            if self.has_one_sign(&line) {
                direct.add(
                    &done
                        .and(&one_sign)
                        .and(&Marks::of(line.results, 1, |real| real.abs() < large)?),
                );
            }
        }
        direct.add(&pending);

        not_finite
            .for_each_run(|run| line.results[run.start * parts..run.end * parts].fill(R::NAN));
        let needs_taps = direct.count() > 0 || (self.filter.sums_plateaus() && flat.count() > 0);
        let taps = if needs_taps { (line.taps)()? } else { Vec::new() };
        let mut latest = [[R::zero(); 2]; 2];
        flat.for_each_run(|run| {
            for at in (run.start * parts..run.end * parts).step_by(parts) {
                let sample = [samples[at], if parts == 2 { samples[at + 1] } else { R::zero() }];
                if sample != latest[0] {
                    latest = [sample, self.of_flat(sample, &line.summary, &taps)];
                }
                (line.results[at], line.results[at + parts - 1]) =
                    (latest[1][0], latest[1][parts - 1]);
            }
        });
        if direct.count() == 0 {
            return Ok(());
        }
        let mut outputs = Vec::new();
        direct.for_each_run(|run| outputs.push(run));
        terms::sum_some(
            &self.filter,
            (&taps, runs(shape).flatten(), self.zero_sum),
            samples,
            &outputs,
            line.results,
        )
    }

    /// The output of a window whose samples are all `sample`.
    fn of_flat<R: Real>(&self, [re, im]: [R; 2], summary: &TapSummary, taps: &[R]) -> [R; 2] {
        if self.zero_sum.is_some() {
            return [R::zero(); 2];
        }
        if !self.filter.sums_plateaus() {
            let product =
                Complex::new(re.into(), im.into()) * Complex::new(summary.sum.re, summary.sum.im);
            return [product.re, product.im].map(R::round_from);
        }
        // This is the direct sum, term by term.
        let (parts, mut sum) = (self.filter.tap_parts, [R::zero(); 2]);
        vectorised(
            #[inline(always)]
            || {
                for place in runs(&self.shape).flatten() {
                    for (tap, [re, im]) in
                        taps[place * parts..][..parts].iter().zip([[re, im], [-im, re]])
                    {
                        sum = [tap.mul_add(re, sum[0]), tap.mul_add(im, sum[1])];
                    }
                }
            },
        );
        sum
    }
}

/// The power of two that takes `level` to about 1, and its reciprocal.
fn scales<R: Real>(level: R) -> [R; 2] {
    let limit = if size_of::<R>() == 4 { 126.0 } else { 1022.0 };
    let exponent = level.into().log2().floor().clamp(-limit, limit);
    [-exponent, exponent].map(|exponent| R::round_from(exponent.exp2()))
}
