//! Where a live stream cuts a filter, and the tables of its parts.

use std::f64::consts::FRAC_PI_2;

use num_complex::{Complex, Complex64};
use rustfft::FftPlanner;

use super::aligned::Aligned;
use crate::array::{Filter, Method};
use crate::error::Result;
use crate::exec::simd::Real;
use crate::ops::fir::cpu::direct::sort_by_phase;
use crate::ops::fir::pairing::Pairing;
use crate::size;

/// The stages work once in this many samples. It is the size of the smallest parts.
pub(super) const TICK: usize = 64;

/// The size of each stage's parts, and the lag of its first tap.
///
/// A stage costs two transforms, about as much as 15 of its parts. Those whose first tap is two parts
/// late have a part's time to do their work in. The last size keeps one transform well under 0.1 ms.
const STAGES: [(usize, usize); 4] = [(TICK, TICK), (512, 1024), (4096, 8192), (16_384, 1 << 18)];

/// Spectra are stored in runs of this many real parts, and then as many imaginary ones.
pub(super) const BINS: usize = 32;

/// One stage's share of a filter.
#[derive(Clone, Copy)]
pub(super) struct Partition {
    pub size: usize,
    pub first: usize,
    pub parts: usize,
}

impl Partition {
    /// How many periods of `size` samples before they are played its outputs are begun: 0 or 1.
    pub fn lead(&self) -> usize {
        usize::from(self.first > self.size)
    }

    /// The first output that has this stage's share, for a filter that enters after `now` samples.
    pub fn first_whole_output(&self, now: u64) -> u64 {
        let size = self.size as u64;
        if now == 0 { 0 } else { now.next_multiple_of(size) + self.lead() as u64 * size }
    }
}

/// Whether transforms are used. Up-sampling leaves each output few taps, which are summed directly.
fn has_stages(filter: &Filter) -> bool {
    filter.up == 1 && filter.method != Method::Direct
}

pub(super) fn head_len(filter: &Filter) -> usize {
    if has_stages(filter) { filter.len.min(TICK) } else { filter.len }
}

pub(super) fn cuts(filter: &Filter) -> impl Iterator<Item = Partition> + use<> {
    let len = if has_stages(filter) { filter.len } else { 0 };
    let ends = STAGES[1..].iter().map(move |&(_, first)| first.min(len)).chain([len]);
    let stages = STAGES.into_iter().zip(ends).filter(|&((_, first), end)| first < end);
    stages.map(|((size, first), end)| Partition {
        size,
        first,
        parts: (end - first).div_ceil(size),
    })
}

/// The factors that make a transform of `size` points right-angled.
///
/// It then takes `2 * size` real samples, the later half as its imaginary part, and the imaginary part of
/// the result is the later half of their convolution.
pub(super) fn twist(size: usize) -> impl Iterator<Item = Complex64> {
    (0..size).map(move |index| Complex::cis(FRAC_PI_2 * index as f64 / size as f64))
}

/// The one or two pairs of an input plane and a row of real taps whose convolutions add up to a plane.
#[derive(Clone, Copy)]
pub(super) struct PlaneTerms {
    terms: [(usize, usize); 2],
    count: usize,
}

impl PlaneTerms {
    pub fn terms(&self) -> &[(usize, usize)] {
        &self.terms[..self.count]
    }
}

/// A complex filter has three rows: its real part, its imaginary part, and the negative of that.
fn rows_of_a_filter(filter: &Filter) -> usize {
    2 * filter.tap_parts - 1
}

pub(super) fn routes(
    filter: &Filter,
    pairing: Pairing,
    channels: usize,
) -> Result<Vec<PlaneTerms>> {
    let (parts, copies, mut routes) = (filter.parts, pairing.fan_out(channels), Vec::new());
    let planes = size::product("the number of lines", &[copies, channels, parts])?;
    size::reserve(&mut routes, planes)?;
    routes.extend((0..planes).map(|plane| {
        let (line, part) = (plane / parts, plane % parts);
        let index = if copies > 1 { line / channels } else { line % filter.count };
        let (source, row) = (line % channels * parts, index * rows_of_a_filter(filter));
        let terms = [(source + part, row), (source + 1 - part, row + 2 - part)];
        PlaneTerms { terms, count: filter.tap_parts }
    }));
    Ok(routes)
}

/// Rows of real taps, cut into parts.
pub(super) struct PartitionedTaps<R> {
    pub len: usize,
    pub head: HeadTaps<R>,
    pub stages: Vec<StageSpectra<R>>,
}

pub(super) struct HeadTaps<R> {
    sorted: Vec<R>,
    len: usize,
    up: usize,
}

/// By row, then by run of bins, then by part.
pub(super) struct StageSpectra<R> {
    pub reals: Aligned<R>,
    pub parts: usize,
}

impl<R: Real> PartitionedTaps<R> {
    pub fn new(filter: &Filter, taps: &[R]) -> Result<Self> {
        let (Filter { len, count, tap_parts, up, .. }, each) = (*filter, rows_of_a_filter(filter));
        let tap = |row: usize, lag: usize| {
            let value = taps[(row / each * len + lag) * tap_parts + (row % each).min(1)];
            if row % each == 2 { -value } else { value }
        };
        let (rows, head_len) = (count * each, head_len(filter));
        let mut head = size::zeros(size::product("the number of taps", &[rows, head_len])?)?;
        for (index, place) in head.iter_mut().enumerate() {
            *place = tap(index / head_len, index % head_len);
        }
        let sorted =
            sort_by_phase(&Filter { len: head_len, count: rows, tap_parts: 1, ..*filter }, &head)?;
        let padded = |row, lag| if lag < len { tap(row, lag).into() } else { 0.0 };
        let stages =
            cuts(filter).map(|cut| StageSpectra::new(cut, rows, padded)).collect::<Result<_>>()?;
        Ok(Self { len, head: HeadTaps { sorted, len: head_len, up }, stages })
    }
}

impl<R> HeadTaps<R> {
    /// Every `up`-th tap of a row from that one on, the one for the oldest sample first.
    #[inline(always)]
    pub fn phase(&self, row: usize, phase: usize) -> &[R] {
        let (each, longer) = (self.len / self.up, self.len % self.up);
        let before = row * self.len + phase * each + phase.min(longer);
        &self.sorted[before..][..each + usize::from(phase < longer)]
    }
}

impl<R: Real> StageSpectra<R> {
    fn new(cut: Partition, rows: usize, tap: impl Fn(usize, usize) -> f64) -> Result<Self> {
        let Partition { size, first, parts } = cut;
        let mut reals =
            Aligned::zeros(size::product("the filters' spectra", &[rows, parts, 2 * size])?)?;
        let (transform, twist) =
            (FftPlanner::new().plan_fft_forward(size), Vec::from_iter(twist(size)));
        let mut points = size::zeros(size + transform.get_inplace_scratch_len())?;
        let (points, spare) = points.split_at_mut(size);
        for (row, reals) in reals.chunks_exact_mut(parts * 2 * size).enumerate() {
            for part in 0..parts {
                for (lag, (point, turn)) in
                    (first + part * size..).zip(points.iter_mut().zip(&twist))
                {
                    // The inverse transform does not divide by the size.
                    *point = turn * (tap(row, lag) / size as f64);
                }
                transform.process_with_scratch(points, spare);
                store_bins(points, R::round_from, reals, part, parts);
            }
        }
        Ok(Self { reals, parts })
    }
}

/// Stores a spectrum as number `index` of the `count` whose runs alternate in `reals`.
#[inline(always)]
pub(super) fn store_bins<V: Copy, R>(
    bins: &[Complex<V>],
    round: impl Fn(V) -> R,
    reals: &mut [R],
    index: usize,
    count: usize,
) {
    let runs = reals.as_chunks_mut::<{ 2 * BINS }>().0[index..].iter_mut().step_by(count);
    for (run, bins) in runs.zip(bins.as_chunks::<BINS>().0) {
        for lane in 0..BINS {
            (run[lane], run[BINS + lane]) = (round(bins[lane].re), round(bins[lane].im));
        }
    }
}
