//! One thread an output: for any problem, where nothing better applies.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::simple::SimpleArguments;

use super::family::{Family, Kernels, Offer};
use super::repeats::Repeating;
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::shape;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["simple"];

#[derive(Clone, Copy, Debug)]
pub struct Simple;

impl Family for Simple {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow(NAMES[0], Method::Direct, problem)?.of_tap_type();
        let lines = problem.of_tap_type();
        let taps = Repeating::Lines.span(&lines, 1) as f64;
        let slots = 300.0
            + 100.0 * (taps.min(lines.filter.partial_sums() as f64) - 1.0)
            + taps
                * (if lines.filter.partial_sums() > 1 { 60.0 } else { 12.0 } + costs.products(1.0));
        // Neighbouring threads read this far apart.
        let apart = if lines.inner > 1 {
            1
        } else {
            lines.filter.down.min(lines.samples).div_ceil(lines.filter.up)
        };
        let each = costs.arithmetic(slots).max(taps * costs.touch(1, apart, size_of::<H>()));
        // Chains then come back to each sector only after it has left the first cache.
        let thrashes = apart > 1 && taps * size_of::<H>() as f64 > 8192.0;
        let each = if thrashes { each.max(taps * costs.memory(32.0)) } else { each };
        let busy = Costs::overlapped(lines.outputs() as f64 * each, costs.memory(lines.bytes()));
        Some((Self, costs.launch(busy, 1000.0 + 100.0 * taps)))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (kernel, outputs) = (kernels.direct.any.simple, call.problem.of_tap_type().outputs());
        let threads = outputs.min(kernel.max_threads() as usize).next_multiple_of(32);
        let shape = shape(&[outputs.div_ceil(threads)], threads as u32, 0)?;
        let any = call.any_lines(shape.blocks, call.problem.inner.div_ceil(threads))?;
        call.launch(kernel, shape, &SimpleArguments { any, outputs: outputs as u64 })
    }
}

impl fmt::Display for Simple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}", NAMES[0])
    }
}
