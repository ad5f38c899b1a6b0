//! Direct sums over samples that lie in one dense array, with taps at any distances.

use super::weighted_sum::WeightedSum;
use crate::array::{Filter, InOut};
use crate::error::Result;
use crate::exec::simd::{MAX_LANES, Real};
use crate::size;

/// A complex tap is two real terms: its real part times `x`, and its imaginary part times `i x`.
pub(super) struct Terms<'a, R> {
    /// The reversed taps, as reals.
    pub weights: &'a [R],
    pub values: &'a [R],
    pub offsets: &'a [usize],
    /// As for a [`WeightedSum`].
    pub ahead: Option<InOut<usize>>,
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
        weights: &'a [R],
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
        Self { weights, values, offsets, ahead: None }
    }

    /// The outputs whose oldest samples start `at` that many reals.
    pub fn write(&self, at: usize, output: &mut [R]) {
        let Self { weights, offsets, ahead, .. } = *self;
        let sum = WeightedSum {
            weights,
            lane_pitch: None,
            values: &self.values[at..],
            offsets,
            even_step: None,
            ahead,
        };
        if output.len() >= MAX_LANES {
            return sum.write(output);
        }
        let mut vector = [R::zero(); MAX_LANES];
        sum.write(&mut vector);
        output.copy_from_slice(&vector[..output.len()]);
    }
}

/// Lends the terms of reversed `taps` along `line`. It allocates, and so is for what is rare.
pub(super) fn along<R: Real>(
    filter: &Filter,
    taps: &[R],
    line: &[R],
    work: impl FnOnce(&Terms<R>),
) -> Result<()> {
    let (mut values, mut offsets) =
        (size::zeros(room(filter, line.len()))?, size::zeros(taps.len())?);
    values[..line.len()].copy_from_slice(line);
    place(filter, 0.., line.len(), &mut offsets);
    work(&Terms::new(filter, taps, (&mut values, line.len()), &offsets));
    Ok(())
}
