//! Moves a tile between the caller's arrays and dense *frames*.
//!
//! A frame holds one sample of each line of the tile, side by side. So the same vector code serves one row,
//! interleaved channels, a strip of columns and a group of tiny rows. Edge rules are applied here alone.

use num_complex::Complex;

use super::tiles::{Output, Tile};
use crate::array::Run;
use crate::exec::simd::{CACHE_LINE, PREFETCH_BYTES, Real, prefetch};
use crate::lock::lock;
use crate::ops::fir::problem::{ALONG, INNER, OUTER, Problem};

pub(super) struct HostProblem<'a, R> {
    pub problem: &'a Problem,
    pub input: &'a [R],
}

impl<R: Real> HostProblem<'_, R> {
    /// The reals in a frame.
    pub fn width(&self, tile: Tile) -> usize {
        tile.lines() * self.problem.filter.parts
    }

    /// `count` frames from sample `first` on, if the input already holds them densely.
    pub fn borrow(&self, tile: Tile, first: i64, count: usize) -> Option<&[R]> {
        let first = usize::try_from(first).ok()?;
        let dense = tile.count[OUTER] == 1 && tile.count[INNER] == self.problem.input.along;
        (dense && first + count <= self.problem.samples)
            .then(|| &self.input[self.input_offset(tile, first)..][..count * self.width(tile)])
    }

    /// Fills `frames` from samples `first`, `first + step`, ... of the extended signal.
    pub fn gather(&self, tile: Tile, first: i64, step: usize, frames: &mut [R]) {
        let (parts, strides) = (self.problem.filter.parts, self.problem.input);
        let (width, run) = (self.width(tile), tile.count[INNER] * parts);
        let (mut done, total) = (0, frames.len() / width);
        while done < total {
            let at = first + (done * step) as i64;
            let Run { first: source, direction, len } =
                self.problem.filter.edge.run_at(self.problem.samples, at);
            let count = len.div_ceil(step).min(total - done);
            let frames = &mut frames[done * width..][..count * width];
            match source {
                None => fill(frames, self.problem.filter.fill(), parts),
                Some(first) => {
                    let along =
                        (direction as usize).wrapping_mul(step).wrapping_mul(strides.along * parts);
                    let from = Grid {
                        at: self.input_offset(tile, first),
                        steps: [along, strides.outer * parts],
                    };
                    let to = Grid { at: 0, steps: [width, run] };
                    copy(self.input, from, frames, to, [count, tile.count[OUTER]], run);
                }
            }
            done += count;
        }
    }

    /// Whether the tile's outputs lie in the output array as dense frames.
    pub fn writes_densely(&self, tile: Tile) -> bool {
        tile.count[OUTER] == 1 && tile.count[INNER] == self.problem.output.along
    }

    /// Lends those frames.
    pub fn write_in_place<U>(
        &self,
        tile: Tile,
        output: &Output<R>,
        write: impl FnOnce(&mut [R]) -> U,
    ) -> U {
        let at = tile.output_offset(self.problem) * self.problem.filter.parts - output.base;
        write(&mut lock(&output.values)[at..][..tile.count[ALONG] * self.width(tile)])
    }

    /// Writes the tile's outputs. `results` holds outputs 0, `period`, `2 * period`, ..., then outputs 1,
    /// `period + 1`, ..., and so on; each such group has the room of the first.
    pub fn scatter(&self, tile: Tile, results: &[R], period: usize, output: &Output<R>) {
        let (parts, strides, outputs) =
            (self.problem.filter.parts, self.problem.output, tile.count[ALONG]);
        let (width, run, along) =
            (self.width(tile), tile.count[INNER] * parts, strides.along * parts);
        let period = if period >= outputs { 1 } else { period };
        let at = tile.output_offset(self.problem) * parts - output.base;
        let mut values = lock(&output.values);
        for phase in 0..period {
            let from = Grid { at: phase * outputs.div_ceil(period) * width, steps: [width, run] };
            let to =
                Grid { at: at + phase * along, steps: [period * along, strides.outer * parts] };
            let counts = [(outputs - phase).div_ceil(period), tile.count[OUTER]];
            copy(results, from, &mut values, to, counts, run);
        }
    }

    fn input_offset(&self, tile: Tile, sample: usize) -> usize {
        let strides = self.problem.input;
        (tile.first[OUTER] * strides.outer + sample * strides.along + tile.first[INNER])
            * self.problem.filter.parts
    }
}

pub(super) fn fill<R: Real>(frames: &mut [R], value: Complex<f64>, parts: usize) {
    let pair = [value.re, value.im].map(R::round_from);
    if parts == 1 { frames.fill(pair[0]) } else { frames.as_chunks_mut().0.fill(pair) }
}

/// Run `(i, j)` starts at `at + i * steps[0] + j * steps[1]`. The sum wraps, so a step may be negative.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub at: usize,
    pub steps: [usize; 2],
}

impl Grid {
    pub fn line(at: usize, step: usize) -> Self {
        Self { at, steps: [step, 0] }
    }
}

/// Copies `counts[0] * counts[1]` runs of `run` reals.
pub(super) fn copy<R: Real>(
    source: &[R],
    from: Grid,
    target: &mut [R],
    to: Grid,
    counts: [usize; 2],
    run: usize,
) {
    let (fast, slow) = if counts[0] >= counts[1] { (0, 1) } else { (1, 0) };
    let (count, steps) = (counts[fast], [from.steps[fast], to.steps[fast]]);
    for index in 0..counts[slow] {
        let at = [from, to].map(|grid| grid.at.wrapping_add(index.wrapping_mul(grid.steps[slow])));
        // A length that the compiler can see becomes a move instead of a call.
        match run {
            _ if steps == [run; 2] => copy_runs(source, target, at, steps, 1, count * run),
            1 => copy_runs(source, target, at, steps, count, 1),
            2 => copy_runs(source, target, at, steps, count, 2),
            _ => copy_runs(source, target, at, steps, count, run),
        }
    }
}

#[inline(always)]
fn copy_runs<R: Real>(
    source: &[R],
    target: &mut [R],
    [mut from, mut to]: [usize; 2],
    steps: [usize; 2],
    count: usize,
    run: usize,
) {
    // The machine's own prefetcher does not follow a strip of columns from one row to the next.
    let is_strip = count > 1 && run * size_of::<R>() >= CACHE_LINE;
    let ahead = if is_strip {
        steps.map(|step| step.wrapping_mul(PREFETCH_BYTES.div_ceil(run * size_of::<R>()).min(8)))
    } else {
        [0; 2]
    };
    for _ in 0..count {
        if is_strip {
            prefetch(source, from.wrapping_add(ahead[0]), run);
            prefetch(target, to.wrapping_add(ahead[1]), run);
        }
        target[to..][..run].copy_from_slice(&source[from..][..run]);
        (from, to) = (from.wrapping_add(steps[0]), to.wrapping_add(steps[1]));
    }
}
