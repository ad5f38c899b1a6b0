//! One thread an output: for any problem, where nothing better applies.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::simple::SimpleArguments;

use super::family::{Family, Kernels, Offer};
use super::repeats::Repeating;
use crate::array::{Filter, Method};
use crate::error::Result;
use crate::exec::sizes::shape;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::{Costs, SECTOR_BYTES};
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["simple"];

// Fitted.
const THREAD_SLOTS: f64 = 300.0;
/// For each partial sum after the first.
const PARTIAL_SUM_SLOTS: f64 = 100.0;
/// For each tap beside its products, where a sum is one chain and where it is several.
const TAP_SLOTS: f64 = 12.0;
const SPLIT_TAP_SLOTS: f64 = 60.0;
/// The longest window whose sectors stay in the first-level cache.
const CACHED_WINDOW_BYTES: f64 = 8192.0;
const LATENCY_CYCLES: f64 = 1000.0;
const TAP_LATENCY_CYCLES: f64 = 100.0;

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
        let tap_slots = if lines.filter.partial_sums() > 1 { SPLIT_TAP_SLOTS } else { TAP_SLOTS };
        let slots = THREAD_SLOTS
            + PARTIAL_SUM_SLOTS * (taps.min(lines.filter.partial_sums() as f64) - 1.0)
            + taps * (tap_slots + costs.products(1.0));
        // Neighbouring threads read this far apart.
        let apart = if lines.inner > 1 {
            1
        } else {
            lines.filter.down.min(lines.samples).div_ceil(lines.filter.up)
        };
        let each = costs.arithmetic(slots).max(taps * costs.touch(1, apart, size_of::<H>()));
        // Chains then come back to each sector only after it has left the first cache.
        let thrashes = apart > 1 && taps * size_of::<H>() as f64 > CACHED_WINDOW_BYTES;
        let each = if thrashes { each.max(taps * costs.memory(SECTOR_BYTES)) } else { each };
        let busy = Costs::overlapped(lines.outputs() as f64 * each, costs.memory(lines.bytes()));
        Some((Self, costs.launch(busy, LATENCY_CYCLES + TAP_LATENCY_CYCLES * taps)))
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
        let Filter { gain, skips_zeros, .. } = call.problem.filter;
        call.launch(
            kernel,
            shape,
            &SimpleArguments {
                any,
                outputs: outputs as u64,
                by_parts: gain.is_some(),
                skips_zeros,
            },
        )
    }
}

impl fmt::Display for Simple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}", NAMES[0])
    }
}
