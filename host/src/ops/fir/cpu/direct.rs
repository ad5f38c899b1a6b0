//! Direct filtering of one tile, at any rate, as weighted sums of its frames.
//!
//! With the factors reduced to `P` up and `D` down, outputs `P` apart use the same taps on samples `D` apart.
//! So the frames are de-interleaved into `D` planes. Each tap of a phase then meets consecutive frames of
//! one plane, and only the outputs that are kept get computed. Without a rate change there is one of each.
//!
//! A complex tap is two real terms: its real part times `x`, and its imaginary part times `i x`.

use std::array::from_fn;
use std::ops::Range;

use super::frames::HostProblem;
use super::neighbours::{Neighbours, PHASES};
use super::scratch::{FrameLayout, Scratch};
use super::terms;
use super::tiles::{Output, Tile};
use super::weighted_sum::WeightedSum;
use super::zero_sum::{self, ZeroSum};
use crate::array::{Filter, InOut};
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::exec::simd::{MAX_LANES, PREFETCH_BYTES, Real};
use crate::ops::fir::problem::{ALONG, INNER, OUTER};
use crate::size::{self, parts};

/// Each filter's taps, phase after phase. Within a phase, the tap for the oldest sample comes first.
pub(crate) fn sort_by_phase<R: Real>(filter: &Filter, taps: &[R]) -> Result<Vec<R>> {
    let Filter { len, up, tap_parts, .. } = *filter;
    let mut sorted = size::zeros(taps.len())?;
    let mut places = sorted.chunks_exact_mut(tap_parts);
    for row in taps.chunks_exact(len * tap_parts).take(filter.count) {
        for phase in 0..up.min(len) {
            let taps = row.chunks_exact(tap_parts).skip(phase).step_by(up).rev();
            taps.zip(&mut places).for_each(|(tap, place)| place.copy_from_slice(tap));
        }
    }
    Ok(sorted)
}

/// The part of each filter that a call takes of [`sort_by_phase`]'s table.
#[derive(Clone, Copy)]
pub(crate) struct PhaseTaps<'a, R> {
    pub reals: &'a [R],
    /// The distance between filters.
    pub pitch: usize,
}

impl<'a, R> PhaseTaps<'a, R> {
    /// From the first tap of a filter on.
    pub fn of(self, filter: usize) -> &'a [R] {
        &self.reals[filter * self.pitch..]
    }
}

pub(super) fn filter<R: Real>(
    call: &HostProblem<R>,
    (phases, zero_sum): (PhaseTaps<R>, Option<ZeroSum>),
    tile: Tile,
    scratch: &mut Scratch<R>,
    output: &Output<R>,
) -> Result<()> {
    let Filter { len, up, down, tap_parts, .. } = call.problem.filter;
    let (outputs, width) = (tile.count[ALONG], call.width(tile));
    let place = |index: usize| call.problem.start + ((tile.first[ALONG] + index) * down) as i64;
    let Range { start: first, end } = call.problem.filter.window(place(0), outputs);
    let span = (end - first) as usize;
    // The first frame under an output.
    let oldest =
        |index: usize| ((place(index) - len as i64).div_euclid(up as i64) + 1 - first) as usize;

    let (period, advance) = call.problem.filter.period();
    let planes = if outputs > period { advance } else { 1 };
    let one_sum = period == 1 && outputs * width >= MAX_LANES;
    // An odd number of cache lines keeps the planes in different cache sets.
    let plane_len = ((span.div_ceil(planes) * width).div_ceil(MAX_LANES) | 1) * MAX_LANES;
    let layout = FrameLayout { width, planes, plane_len };
    let values = match call.borrow(tile, first, span) {
        Some(frames) if one_sum && planes == 1 && tap_parts == 1 && shares_taps(call, tile) => {
            frames
        }
        _ => deal(call, tile, first, span, layout, &mut scratch.samples)?,
    };
    let offsets = scratch.offsets.get(&call.problem.filter, layout)?;
    let (taps, lane_pitch) = taps_of(call, phases, tile, &mut scratch.lane_taps)?;
    // Only one filter at its own rate passes over zeros.
    let nonzero = call
        .problem
        .filter
        .skips_zeros
        .then(|| terms::without_zeros(&call.problem.filter, taps, offsets));
    let in_place = one_sum && lane_pitch.is_none() && call.writes_densely(tile);

    // The sum for outputs `index`, `index + period`, ..., less the first `skipped` of them.
    let sum = |index: usize, skipped: usize| {
        let phase = place(index).rem_euclid(up as i64) as usize;
        let (before, reach) =
            (phase * (len / up) + phase.min(len % up), len / up + usize::from(phase < len % up));
        let oldest = oldest(index);
        let per_tap = tap_parts * lane_pitch.unwrap_or(1);
        let slack = lane_pitch.map_or(0, |_| MAX_LANES);
        let (weights, offsets) = match &nonzero {
            Some((weights, offsets)) => (&weights[..], &offsets[..]),
            None => (
                &taps[before * per_tap..][..reach * per_tap + slack],
                &offsets[oldest % planes * tap_parts..][..reach * tap_parts],
            ),
        };
        WeightedSum {
            weights,
            lane_pitch,
            values: &values[(oldest / planes + skipped) * width..],
            offsets,
            even_step: (planes == 1 && tap_parts == 1 && nonzero.is_none()).then_some(width),
            ahead: in_place.then_some(InOut::both(PREFETCH_BYTES / size_of::<R>())),
        }
    };
    if in_place {
        call.write_in_place(tile, output, |frames| zero_sum::write(sum(0, 0), zero_sum, frames));
        return Ok(());
    }

    // A sum shorter than a vector runs over its end, into slack or into results that come later.
    let (groups, group_len) = (period.min(outputs), outputs.div_ceil(period) * width);
    let results = scratch.results.take(groups * group_len + MAX_LANES)?;
    let frames = |index: usize| (outputs - index).div_ceil(period);
    for indices in parts(groups, PHASES) {
        let (start, last) = (indices.start, indices.end - 1);
        if lane_pitch.is_none() && indices.len() == PHASES && frames(start) == frames(last) {
            let neighbours = Neighbours {
                sums: from_fn(|phase| sum(start + phase, 0)),
                leads: from_fn(|phase| (oldest(last) - oldest(start + phase)) * tap_parts),
                len: frames(start) * width,
            };
            if neighbours.repay() {
                neighbours.write(&mut results[start * group_len..], group_len);
                continue;
            }
        }
        for index in indices {
            let results = &mut results[index * group_len..];
            if lane_pitch.is_none() {
                let results = &mut results[..MAX_LANES.max(frames(index) * width)];
                zero_sum::write(sum(index, 0), zero_sum, results);
            } else {
                for frame in 0..frames(index) {
                    sum(index, frame).write(&mut results[frame * width..][..MAX_LANES.max(width)]);
                }
            }
        }
    }
    call.scatter(tile, results, period, output);
    Ok(())
}

/// Gathers `span` frames into planes. Under complex taps, the same planes times `i` follow.
fn deal<'a, R: Real>(
    call: &HostProblem<R>,
    tile: Tile,
    first: i64,
    span: usize,
    FrameLayout { width, planes, plane_len }: FrameLayout,
    buffer: &'a mut Buffer<R>,
) -> Result<&'a [R]> {
    let values = buffer.take(call.problem.filter.tap_parts * planes * plane_len + MAX_LANES)?;
    let (plain, rotated) = values.split_at_mut(planes * plane_len);
    for (plane, frames) in plain.chunks_exact_mut(plane_len).enumerate().take(span) {
        let frames = &mut frames[..(span - plane).div_ceil(planes) * width];
        call.gather(tile, first + plane as i64, planes, frames);
    }
    if call.problem.filter.tap_parts == 2 {
        for (rotated, &[re, im]) in rotated.as_chunks_mut().0.iter_mut().zip(plain.as_chunks().0) {
            *rotated = [-im, re];
        }
    }
    Ok(values)
}

fn shares_taps<R>(call: &HostProblem<R>, tile: Tile) -> bool {
    let index = call.problem.filters;
    (index.per_outer == 0 || tile.count[OUTER] == 1)
        && (index.per_inner == 0 || tile.count[INNER] == 1)
}

/// The tile's one filter; or, if its lines differ, a frame of weights for each term, and that frame's width.
fn taps_of<'a, R: Real>(
    call: &HostProblem<R>,
    phases: PhaseTaps<'a, R>,
    tile: Tile,
    buffer: &'a mut Buffer<R>,
) -> Result<(&'a [R], Option<usize>)> {
    let Filter { len, parts, tap_parts, .. } = call.problem.filter;
    let (terms, width) = (len * tap_parts, call.width(tile));
    let mut filters = tile.filters(call.problem).map(|index| &phases.of(index)[..terms]);
    if shares_taps(call, tile) {
        return Ok((filters.next().unwrap_or_default(), None));
    }
    let weights = buffer.take(terms * width + MAX_LANES)?;
    for (line, row) in filters.enumerate() {
        for lane in line * parts..(line + 1) * parts {
            for (term, &weight) in row.iter().enumerate() {
                weights[term * width + lane] = weight;
            }
        }
    }
    Ok((weights, Some(width)))
}
