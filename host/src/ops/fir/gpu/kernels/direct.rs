//! Sliding windows along rows, by the library's kernel or by one with the taps baked in.

use std::fmt;

use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::direct::{DirectArguments, VECTORS, shared_bytes};
use firnace_kernels::grid::lines::{Filters, TAP_ALIGNMENT};
use firnace_kernels::{Plain, Span};

use super::family::{Family, Kernels, Offer, row_tiles};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{shape, vector};
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["direct"];

// Fitted to direct-17 1.01, direct-31 1.11, direct-48 1.21, direct-1024 14.4.
const THREAD_SLOTS: f64 = 950.0;
const PRODUCT_RATIO: f64 = 1.22;

/// The vectors of taps in shared memory at a time: a whole number of turns of the window's ring.
const STAGE: usize = 44 * (VECTORS + 1);

#[derive(Clone, Copy, Debug)]
pub struct Direct {
    threads: u32,
    /// The name of the user's kernel, if that does the call.
    baked: Option<&'static str>,
}

impl Family for Direct {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow_converting(NAMES[0], Method::Direct, &problem.filter)?;
        if !problem.conversion.is_none() {
            kernels.direct.converting_direct.filter(|_| kernels.should_convert(problem))?;
        }
        let needs_stages = problem.filter.len > STAGE * vector::<T>();
        if !problem.is_rows()
            || !problem.filter.keeps_rate()
            || (needs_stages && problem.filter.gain.is_some())
        {
            return None;
        }
        let (threads, all) =
            row_tiles::<T>(problem, VECTORS, kernels.direct.sliding.direct.max_threads());
        let taps = problem.filter.len;
        if let Some(baked) = &kernels.baked
            && kernels.fit(shared_bytes::<T, H>(threads, taps as u32))
        {
            // The user asked for it, so it wins.
            return Some((Self { threads, baked: Some(baked.name()) }, 0.0));
        }
        let outputs = (VECTORS * vector::<T>()) as f64;
        let sums = PRODUCT_RATIO * costs.products(taps as f64 * outputs);
        let slots = THREAD_SLOTS + sums + outputs * Costs::converting(problem);
        Some((Self { threads, baked: None }, costs.threads(all, problem.bytes() / all, slots)))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let taps = call.problem.filter.len as u32;
        let baked = self.baked.and(kernels.baked.as_ref());
        let (filters, stage) = match baked {
            Some(_) => (Filters { span: Span::new(0, 0), per_outer: 0, taps }, taps),
            None => (
                call.tables.reversed(&call.problem)?,
                taps.min((STAGE * vector::<T>()) as u32).next_multiple_of(TAP_ALIGNMENT),
            ),
        };
        let tiles = call.aligned_tiles::<T>(self.threads, VECTORS);
        let shared_bytes = shared_bytes::<T, H>(self.threads, stage);
        let shape = shape(&[call.problem.outer, tiles], self.threads, shared_bytes)?;
        let arguments =
            DirectArguments { lines: call.lines(), filters, tiles: tiles as u32, stage };
        let converting =
            kernels.direct.converting_direct.filter(|_| kernels.should_convert(&call.problem));
        match (baked, converting) {
            (Some(kernel), _) => kernel.launch(call.launcher, shape, &arguments, &[call.writes()]),
            (_, Some(kernel)) => call.launch(kernel, shape, &call.converting(arguments)),
            _ => call.launch(kernels.direct.sliding.direct, shape, &arguments),
        }
    }
}

impl fmt::Display for Direct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let baked = if self.baked.is_some() { "baked " } else { "" };
        write!(f, "{baked}kernel {} in blocks of {}", self.baked.unwrap_or(NAMES[0]), self.threads)
    }
}
