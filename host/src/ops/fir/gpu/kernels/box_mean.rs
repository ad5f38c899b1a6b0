//! The means of long boxes, from prefixes and suffixes.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::box_mean::{BoxMeanArguments, RUN, most_threads, shared_bytes};
use firnace_kernels::thread::index::Divisor;

use super::family::{Family, Kernels, Offer, cheapest, is_box};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{count, shape};
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["box"];

// Counted: the operations in `f64` for each sample.
const DOUBLE_OPERATIONS: f64 = 6.0;
// Fitted.
const SAMPLE_SLOTS: f64 = 50.0;
/// The size of a block along a row whose barriers would double its time. Down columns, memory sets the pace.
const WAITING_THREADS: f64 = 1500.0;
/// For each whole run in a window.
const RUN_SLOTS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct BoxMean {
    threads: u32,
    width: u32,
    kept: u32,
}

/// The sets of lines, the neighbours in each, and their distances. Rows are each other's neighbours.
fn neighbours(problem: &Problem) -> (usize, usize, [usize; 2]) {
    match problem.inner {
        1 => (1, problem.outer, [problem.input.outer, problem.output.outer]),
        inner => (problem.outer, inner, [1, 1]),
    }
}

impl BoxMean {
    fn blocks(&self, problem: &Problem) -> [usize; 3] {
        let (sets, neighbours, _) = neighbours(problem);
        [
            neighbours.div_ceil(self.width as usize),
            problem.length.div_ceil(self.kept as usize),
            sets,
        ]
    }

    fn offer_of(costs: &Costs, problem: &Problem, threads: u32, width: u32) -> Offer<Self> {
        let samples = threads / width * RUN as u32;
        // The outputs of a row's tile start on a sector.
        let unit = RUN as u32 * if width == 1 && problem.length > samples as usize { 8 } else { 1 };
        let kept = (samples + 1).checked_sub(problem.filter.len as u32)? / unit * unit;
        let recipe = (kept > 0).then_some(Self { threads, width, kept })?;

        let blocks: f64 = recipe.blocks(problem).into_iter().map(|count| count as f64).product();
        let double = f64::from(costs.properties.f32_lanes) / f64::from(costs.properties.f64_lanes);
        let slots = RUN as f64 * (SAMPLE_SLOTS + DOUBLE_OPERATIONS * double)
            + (problem.filter.len / RUN) as f64 * (RUN_SLOTS + double);
        let touches = problem.sizes().map(|size| match problem.inner {
            1 if width > 1 => costs.touch(32 / width as usize, problem.samples, size),
            _ => costs.touch(problem.inner.min(width as usize), problem.input.along, size),
        });
        let each = f64::from(threads) * (costs.arithmetic(slots) + RUN as f64 * touches.sum());
        let each = each * if width == 1 { 1.0 + f64::from(threads) / WAITING_THREADS } else { 1.0 };
        let busy = Costs::overlapped(blocks * each, costs.memory(problem.bytes()));
        Some((recipe, costs.launch(busy, each)))
    }
}

impl Family for BoxMean {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        kernels.samples.box_mean.filter(|_| is_box(&problem.filter))?;
        let costs = kernels.allow_converting(NAMES[0], Method::Direct, &problem.filter)?;
        let blocks = [64, 128, 256, 512].into_iter().filter(|&threads| {
            threads <= most_threads::<T>() && kernels.fit(shared_bytes::<T>(threads))
        });
        cheapest(blocks.flat_map(|threads| {
            [1, 2, 4, 8, 16, 32].map(|width| Self::offer_of(&costs, problem, threads, width))
        }))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (problem, blocks) = (&call.problem, self.blocks(&call.problem));
        let (_, neighbours, apart) = neighbours(problem);
        let arguments = BoxMeanArguments {
            conversion: call.conversion(),
            lines: call.lines(),
            neighbours: count(&[neighbours])?,
            apart: apart.map(|distance| distance as i64),
            width_log2: self.width.ilog2(),
            taps: problem.filter.len as u32,
            weight: (problem.filter.len as f64).recip(),
            kept: self.kept,
            tiles: [blocks[0], blocks[1]].map(|count| Divisor::new(count as u32)),
            ahead: (PrefetchDistance::NEAR.samples::<T>(kernels.properties) as u32)
                .div_ceil(self.threads * RUN as u32),
        };
        let shape = shape(&blocks, self.threads, shared_bytes::<T>(self.threads))?;
        call.launch(kernels.samples.box_mean.expect("it was offered"), shape, &arguments)
    }
}

impl fmt::Display for BoxMean {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} on {} outputs of {} lines", NAMES[0], self.kept, self.width)
    }
}
