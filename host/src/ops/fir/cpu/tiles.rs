//! Cuts a call into tiles, and shares them among rayon's threads.

use std::sync::Mutex;

use super::recipe::CpuRecipe;
use super::scratch::{Scratch, ScratchPool};
use crate::error::Result;
use crate::exec::simd::Real;
use crate::exec::threads::{self, SMALLEST_TASK_NS};
use crate::interrupt;
use crate::ops::fir::problem::{ALONG, INNER, OUTER, Problem};

/// A box of outputs. Both arrays are indexed by [`OUTER`], [`ALONG`] and [`INNER`].
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub first: [usize; 3],
    pub count: [usize; 3],
}

impl Tile {
    /// The number of one-dimensional signals that it covers.
    pub fn lines(&self) -> usize {
        self.count[OUTER] * self.count[INNER]
    }

    /// The filter that each line takes, in the order of the lines within a frame.
    pub fn filters(self, problem: &Problem) -> impl Iterator<Item = usize> {
        let (index, range) =
            (problem.filters, |axis| self.first[axis]..self.first[axis] + self.count[axis]);
        let (outers, inners) = (range(OUTER), range(INNER));
        outers.flat_map(move |o| {
            inners.clone().map(move |c| index.first + o * index.per_outer + c * index.per_inner)
        })
    }

    /// Where its first output lies, in samples.
    pub fn output_offset(&self, problem: &Problem) -> usize {
        let [o, m, c] = self.first;
        o * problem.output.outer + m * problem.output.along + c
    }

    /// Two halves made of whole tiles of shape `unit`, cut across the first of `axes` that has several.
    fn halves(self, unit: [usize; 3], axes: &[usize]) -> Option<(Self, Self)> {
        let &axis = axes.iter().find(|&&axis| self.count[axis] > unit[axis])?;
        let cut = self.count[axis].div_ceil(unit[axis]) / 2 * unit[axis];
        let (mut low, mut high) = (self, self);
        low.count[axis] = cut;
        high.first[axis] += cut;
        high.count[axis] -= cut;
        Some((low, high))
    }
}

/// The part of the output that starts `base` reals in.
///
/// Only tiles that interleave in memory, such as strips of columns, ever share one and wait for its lock.
pub(super) struct Output<'a, R> {
    pub base: usize,
    pub values: Mutex<&'a mut [R]>,
}

pub(super) type TileWork<'a, R> =
    dyn Fn(Tile, &mut Scratch<R>, &Output<R>) -> Result<()> + Sync + 'a;

/// Runs `work` on every tile. The tiles do not depend on the number of threads, so neither do the results.
pub(super) fn for_each<R: Real>(
    scratch: &ScratchPool<R>,
    problem: &Problem,
    recipe: &CpuRecipe,
    output: &mut [R],
    work: &TileWork<R>,
) -> Result<()> {
    let all = Tile { first: [0; 3], count: [problem.outer, problem.length, problem.inner] };
    Sharing { scratch, problem, recipe, work }.split(all, 0, output)
}

struct Sharing<'a, R: Real> {
    scratch: &'a ScratchPool<R>,
    problem: &'a Problem,
    recipe: &'a CpuRecipe,
    work: &'a TileWork<'a, R>,
}

impl<R: Real> Sharing<'_, R> {
    /// Halves `block` for as long as each half can have a slice of the output to itself.
    fn split(&self, block: Tile, base: usize, output: &mut [R]) -> Result<()> {
        if let Some((low, high)) = self.halves_worth_a_thread(block, &[OUTER, ALONG]) {
            let last = Tile {
                first: [OUTER, ALONG, INNER].map(|a| low.first[a] + low.count[a] - 1),
                ..low
            };
            let cut = high.output_offset(self.problem);
            if last.output_offset(self.problem) < cut {
                let cut = cut * self.problem.filter.parts;
                let (before, after) = output.split_at_mut(cut - base);
                let (low, high) = threads::join(
                    || self.split(low, base, before),
                    || self.split(high, cut, after),
                );
                return low.and(high);
            }
        }
        self.share(block, &Output { base, values: Mutex::new(output) })
    }

    fn share(&self, block: Tile, output: &Output<R>) -> Result<()> {
        match self.halves_worth_a_thread(block, &[OUTER, ALONG, INNER]) {
            Some((low, high)) => {
                let (low, high) =
                    threads::join(|| self.share(low, output), || self.share(high, output));
                low.and(high)
            }
            None => self.scratch.lend(|scratch| self.visit(block, scratch, output)),
        }
    }

    fn visit(&self, block: Tile, scratch: &mut Scratch<R>, output: &Output<R>) -> Result<()> {
        match block.halves(self.recipe.tile, &[OUTER, ALONG, INNER]) {
            Some((low, high)) => {
                self.visit(low, scratch, output).and_then(|()| self.visit(high, scratch, output))
            }
            None => interrupt::check().and_then(|()| (self.work)(block, scratch, output)),
        }
    }

    fn halves_worth_a_thread(&self, block: Tile, axes: &[usize]) -> Option<(Tile, Tile)> {
        let ns = (block.lines() * block.count[ALONG]) as f64 * self.recipe.ns_per_output;
        if ns < 2.0 * SMALLEST_TASK_NS { None } else { block.halves(self.recipe.tile, axes) }
    }
}
