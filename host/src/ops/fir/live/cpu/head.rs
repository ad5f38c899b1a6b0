//! The taps that a live stream sums directly.

use pulp::Simd;

use super::history::History;
use super::taps::{HeadTaps, PlaneTerms, TICK, head_len};
use crate::array::Filter;
use crate::error::Result;
use crate::exec::simd::{MAX_LANES, Real};
use crate::ops::fir::cpu::weighted_sum::{WeightedSum, dot};
use crate::size;

/// Some samples of each channel, and the outputs that they settle.
#[derive(Clone, Copy)]
pub(crate) struct LiveBlock {
    pub samples: usize,
    /// Where the first output lies in the up-sampled block.
    pub start: usize,
    pub outputs: usize,
}

pub(super) struct Head<R> {
    pub history: History<R>,
    up: usize,
    down: usize,
    /// 0, 1, 2, ...: where each tap finds its sample.
    offsets: Vec<usize>,
    /// One term of a plane's outputs.
    term: Vec<R>,
}

impl<R: Real> Head<R> {
    pub fn new(filter: &Filter, planes: usize, outputs: usize) -> Result<Self> {
        let reach = head_len(filter).div_ceil(filter.up);
        let mut offsets = size::zeros(if filter.keeps_rate() { reach } else { 0 })?;
        offsets.iter_mut().zip(0..).for_each(|(offset, index)| *offset = index);
        Ok(Self {
            history: History::new(planes, reach - 1, reach.max(16 * TICK), MAX_LANES)?,
            up: filter.up,
            down: filter.down,
            offsets,
            term: size::zeros(outputs.max(MAX_LANES))?,
        })
    }

    /// Writes a plane's outputs for the block that the history ends with.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &mut self,
        simd: S,
        taps: &HeadTaps<R>,
        route: PlaneTerms,
        LiveBlock { samples, start, outputs }: LiveBlock,
        sums: &mut [R],
    ) {
        let Self { history, up, down, offsets, term } = self;
        sums.fill(R::zero());
        for &(plane, row) in route.terms() {
            if (*up, *down) == (1, 1) {
                let weights = taps.phase(row, 0);
                let (values, offsets) =
                    (history.since(plane, weights.len() - 1 + samples), &offsets[..weights.len()]);
                let (lane_pitch, even_step) = (None, Some(1));
                WeightedSum { weights, lane_pitch, values, offsets, even_step, ahead: None }
                    .write(&mut term[..outputs.max(MAX_LANES)]);
            } else {
                for (index, term) in term[..outputs].iter_mut().enumerate() {
                    let place = start + index * *down;
                    let weights = taps.phase(row, place % *up);
                    let values = history.since(plane, samples - 1 - place / *up + weights.len());
                    *term = dot(simd, weights, &values[..weights.len()]);
                }
            }
            sums.iter_mut().zip(&*term).for_each(|(sum, &term)| *sum = *sum + term);
        }
    }
}
