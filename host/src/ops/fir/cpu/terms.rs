//! Direct sums over samples that lie in one dense array, with taps at any distances.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::weighted_sum::{WeightedSum, dot};
use super::zero_sum::{self, ZeroSum};
use crate::array::{Filter, InOut};
use crate::error::Result;
use crate::exec::simd::{MAX_LANES, Real};
use crate::{interrupt, size};

/// A complex tap is two real terms: its real part times `x`, and its imaginary part times `i x`.
pub(super) struct Terms<'a, R> {
    /// The reversed taps, as reals.
    pub weights: &'a [R],
    pub values: &'a [R],
    pub offsets: &'a [usize],
    /// As for a [`WeightedSum`].
    pub ahead: Option<InOut<usize>>,
    pub zero_sum: Option<ZeroSum>,
}

/// The room that [`Terms::new`] needs for `reals` of samples.
pub(super) fn room(filter: &Filter, reals: usize) -> usize {
    filter.tap_parts * reals + MAX_LANES
}

/// Fills `offsets` from each tap's distance in samples from the first. Samples times `i` lie `reals` further on.
pub(super) fn place(
    filter: &Filter,
    distances: impl Iterator<Item = usize>,
    reals: usize,
    offsets: &mut [usize],
) {
    for (terms, distance) in offsets.chunks_exact_mut(filter.tap_parts).zip(distances) {
        terms
            .iter_mut()
            .zip([0, reals])
            .for_each(|(offset, half)| *offset = half + distance * filter.parts);
    }
}

impl<'a, R: Real> Terms<'a, R> {
    /// For the `reals` at the start of `values`, which has their [`room`].
    pub fn new(
        filter: &Filter,
        (weights, zero_sum): (&'a [R], Option<ZeroSum>),
        (values, reals): (&'a mut [R], usize),
        offsets: &'a [usize],
    ) -> Self {
        if filter.tap_parts == 2 {
            let (plain, rotated) = values.split_at_mut(reals);
            for (rotated, &[re, im]) in
                rotated.as_chunks_mut().0.iter_mut().zip(plain.as_chunks().0)
            {
                *rotated = [-im, re];
            }
        }
        Self { weights, values, offsets, ahead: None, zero_sum }
    }

    /// The outputs whose oldest samples start `at` that many reals.
    pub fn write(&self, at: usize, output: &mut [R]) {
        let Self { weights, offsets, ahead, zero_sum, .. } = *self;
        let sum = WeightedSum {
            weights,
            lane_pitch: None,
            values: &self.values[at..],
            offsets,
            even_step: None,
            ahead,
        };
        if output.len() >= MAX_LANES {
            return zero_sum::write(sum, zero_sum, output);
        }
        let mut vector = [R::zero(); MAX_LANES];
        zero_sum::write(sum, zero_sum, &mut vector[..]);
        output.copy_from_slice(&vector[..output.len()]);
    }
}

/// The terms whose weights are not zero. The parts of a complex tap go or stay together.
pub(super) fn without_zeros<R: Real>(
    filter: &Filter,
    weights: &[R],
    offsets: &[usize],
) -> (Vec<R>, Vec<usize>) {
    let taps = weights.chunks_exact(filter.tap_parts).zip(offsets.chunks_exact(filter.tap_parts));
    let taps = taps.filter(|(tap, _)| tap.iter().any(|&part| part != R::zero()));
    taps.flat_map(|(tap, offsets)| tap.iter().zip(offsets)).unzip()
}

/// The outputs that are summed together: two wide tiles of vectors.
const GROUP: usize = 192;
/// An output by itself costs this many times what it does in a group.
const LONE_RATIO: usize = 6;

pub(super) struct Dot<'a, R>(pub &'a [R], pub &'a [R]);

impl<R: Real> WithSimd for Dot<'_, R> {
    type Output = R;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> R {
        dot(simd, self.0, self.1)
    }
}

/// Sums these rising `runs` of outputs of `line`, under those of the reversed `taps` that lie at `places`.
pub(super) fn sum_some<R: Real>(
    filter: &Filter,
    (taps, places, zero_sum): (&[R], impl Iterator<Item = usize>, Option<ZeroSum>),
    line: &[R],
    mut runs: &[Range<usize>],
    results: &mut [R],
) -> Result<()> {
    let (&Filter { parts, tap_parts, .. }, places) = (filter, Vec::from_iter(places));
    let (mut values, mut offsets) =
        (size::zeros(room(filter, line.len()))?, size::zeros(places.len() * tap_parts)?);
    values[..line.len()].copy_from_slice(line);
    place(filter, places.iter().copied(), line.len(), &mut offsets);
    let mut weights: Vec<R> =
        places.iter().flat_map(|place| &taps[place * tap_parts..][..tap_parts]).copied().collect();
    if filter.skips_zeros {
        (weights, offsets) = without_zeros(filter, &weights, &offsets);
    }
    let is_one_run = parts == 1 && weights.len() == filter.len;
    let terms = Terms::new(filter, (&weights[..], zero_sum), (&mut values, line.len()), &offsets);

    let (mut sums, mut next) = ([R::zero(); 2 * GROUP], 0);
    while let Some(first) = runs.first() {
        interrupt::check()?;
        let start = first.start.max(next);
        next = (start + GROUP).min(results.len() / parts);
        let wanted = runs
            .iter()
            .take_while(|run| run.start < next)
            .flat_map(|run| run.start.max(start)..run.end.min(next));
        if is_one_run && LONE_RATIO * wanted.clone().count() < GROUP {
            wanted.for_each(|at| {
                results[at] = Arch::new().dispatch(Dot(&weights, &line[at..][..weights.len()]))
            });
        } else {
            terms.write(start * parts, &mut sums[..(next - start) * parts]);
            wanted
                .flat_map(|at| at * parts..(at + 1) * parts)
                .for_each(|at| results[at] = sums[at - start * parts]);
        }
        runs = &runs[runs.partition_point(|run| run.end <= next)..];
    }
    Ok(())
}
