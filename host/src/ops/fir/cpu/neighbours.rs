//! The weighted sums of neighbouring phases of a rate change, together.
//!
//! Alone, each loads a vector for every FMA, from planes too large for the first-level cache. But their
//! windows overlap in all but a few frames, so one load can serve them all. Each output is still one chain in
//! the order of its terms, and has the same bits.

use std::ops::Range;

use bytemuck::Zeroable;
use pulp::{Arch, Simd, WithSimd};

use super::weighted_sum::WeightedSum;
use crate::exec::simd::{MAX_LANES, Real, lanes, store, vectors};

/// The sums, and the vectors of each. With the loads and a weight, they fill 16 registers.
pub(super) const PHASES: usize = 4;
const VECTORS: usize = 3;

pub(super) struct Neighbours<'a, R> {
    /// None has weights for each lane.
    pub sums: [WeightedSum<'a, R>; PHASES],
    /// How many terms each has before the first of the last one.
    pub leads: [usize; PHASES],
    /// The outputs of each.
    pub len: usize,
}

impl<R: Real> Neighbours<'_, R> {
    /// Whether they fill a register tile, and share most of their terms.
    pub fn repay(&self) -> bool {
        self.len >= VECTORS * MAX_LANES && self.shared() > self.leads[0]
    }

    /// Writes each sum `pitch` after the one before.
    pub fn write(self, output: &mut [R], pitch: usize) {
        Arch::new().dispatch(WriteNeighbours { neighbours: self, output, pitch });
    }

    fn shared(&self) -> usize {
        let after_lead =
            |phase: usize| self.sums[phase].offsets.len().saturating_sub(self.leads[phase]);
        (0..PHASES).map(after_lead).min().unwrap_or(0)
    }
}

/// Adds these terms of one sum to its chains.
#[inline(always)]
fn add_alone<R: Real, S: Simd>(
    simd: S,
    sum: &WeightedSum<R>,
    terms: Range<usize>,
    at: usize,
    chains: &mut [R::Vector<S>; VECTORS],
) {
    for (&weight, &offset) in sum.weights[terms.clone()].iter().zip(&sum.offsets[terms]) {
        let (weight, values) =
            (weight.splat(simd), vectors::<R, S>(sum.values, offset + at, VECTORS));
        for index in 0..VECTORS {
            chains[index] = R::fma(simd, weight, values[index], chains[index]);
        }
    }
}

struct WriteNeighbours<'a, R> {
    neighbours: Neighbours<'a, R>,
    output: &'a mut [R],
    pitch: usize,
}

impl<R: Real> WithSimd for WriteNeighbours<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (shared, tile) = (self.neighbours.shared(), VECTORS * lanes::<R, S>());
        let Self { neighbours: Neighbours { sums, leads, len }, output, pitch } = self;
        let [a, b, c, d] = [0, 1, 2, 3].map(|phase| &sums[phase].weights[leads[phase]..][..shared]);
        let (last, offsets) = (sums[PHASES - 1].values, &sums[PHASES - 1].offsets[..shared]);
        for at in (0..len).step_by(tile) {
            // The last tile steps back to end with the output, and writes some of the same bits again.
            let at = at.min(len - tile);
            let mut chains = [[Zeroable::zeroed(); VECTORS]; PHASES];
            for phase in 0..PHASES {
                add_alone(simd, &sums[phase], 0..leads[phase], at, &mut chains[phase]);
            }
            for ((((&offset, &a), &b), &c), &d) in offsets.iter().zip(a).zip(b).zip(c).zip(d) {
                let values = vectors::<R, S>(last, offset + at, VECTORS);
                for (chains, weight) in chains.iter_mut().zip([a, b, c, d]) {
                    for index in 0..VECTORS {
                        chains[index] =
                            R::fma(simd, weight.splat(simd), values[index], chains[index]);
                    }
                }
            }
            for phase in 0..PHASES {
                let rest = leads[phase] + shared..sums[phase].offsets.len();
                add_alone(simd, &sums[phase], rest, at, &mut chains[phase]);
                store::<R, S, VECTORS>(output, phase * pitch + at, chains[phase]);
            }
        }
    }
}
