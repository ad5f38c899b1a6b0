//! One thread an output: for any problem, where nothing better applies.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::simple::SimpleArguments;

use super::family::{Family, Kernels, Offer};
use crate::error::Result;
use crate::gpu::call::{Ahead, Call, shape};
use crate::problem::{Method, Problem};

pub const NAMES: [&str; 1] = ["simple"];

#[derive(Clone, Copy, Debug)]
pub struct Simple;

impl Family for Simple {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow(NAMES[0], Method::Direct, problem)?;
        let taps = problem.filter.len as f64 / problem.filter.up as f64;
        // f32-16 6.9.
        let slots = 300.0 + taps * (19.0 + costs.products(1.0));
        let busy = costs.arithmetic(problem.outputs() as f64 * slots);
        Some((Self, costs.launch(busy, 1000.0 + 100.0 * taps)))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let Problem { filter, inner, filters, .. } = call.problem;
        let (kernel, outputs) = (kernels.direct.simple, call.problem.outputs());
        let threads = outputs.min(kernel.max_threads() as usize).next_multiple_of(32);
        let arguments = SimpleArguments {
            lines: if call.problem.is_rows() { call.rows(Ahead::NEAR) } else { call.lines() },
            filters: call.tables.reversed(&call.problem)?,
            per_inner: (filters.per_inner * call.tables.pitch()) as i64,
            inner: inner as u64,
            outputs: outputs as u64,
            up: filter.up as u64,
            down: filter.down as u64,
            reach: filter.reach() as i64,
        };
        call.launch(kernel, shape(&[outputs.div_ceil(threads)], threads as u32, 0)?, &arguments)
    }
}

impl fmt::Display for Simple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}", NAMES[0])
    }
}
