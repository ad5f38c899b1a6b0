//! Sliding windows along rows that keep every second to fifth output.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::direct::DirectArguments;
use firnace_kernels::grid::strided::{MOST_DOWN, StridedArguments, THREADS, shared_bytes, vectors};

use super::family::{Family, Kernels, Offer};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{count, shape, vector};
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["strided"];

// Fitted.
const THREAD_SLOTS: f64 = 1400.0;
const PRODUCT_RATIO: f64 = 1.2;
const TAP_SLOTS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Strided {
    threads: u32,
}

/// The outputs of a thread.
fn each<T>(down: usize) -> usize {
    vectors(vector::<T>(), down as u32) * vector::<T>() / down
}

impl Family for Strided {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let (costs, filter) = (kernels.allow(NAMES[0], Method::Direct, problem)?, &problem.filter);
        let suits =
            problem.is_rows() && filter.up == 1 && (2..=MOST_DOWN as usize).contains(&filter.down);
        kernels.direct.strided.filter(|_| suits)?;
        let (outputs, runs) =
            (each::<T>(filter.down), problem.length.div_ceil(each::<T>(filter.down)));
        let threads = runs.min(THREADS as usize).next_multiple_of(32);
        let bytes = shared_bytes::<T, H>(threads as u32, filter.len as u32, filter.down as u32);
        (bytes <= kernels.tile_bytes()).then_some(())?;

        let slots = THREAD_SLOTS
            + filter.len as f64 * (PRODUCT_RATIO * costs.products(outputs as f64) + TAP_SLOTS);
        let all = problem.outer as f64 * runs.next_multiple_of(threads) as f64;
        Some((Self { threads: threads as u32 }, costs.threads(all, problem.bytes() / all, slots)))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let Problem { filter, length, outer, .. } = call.problem;
        let (taps, down) = (filter.len as u32, filter.down as u32);
        let tiles = length.div_ceil(self.threads as usize * each::<T>(filter.down));
        let direct = DirectArguments {
            lines: call.rows(PrefetchDistance::NEAR),
            filters: call.tables.reversed(&call.problem)?,
            tiles: count(&[tiles])?,
            stage: taps,
        };
        let shape =
            shape(&[outer, tiles], self.threads, shared_bytes::<T, H>(self.threads, taps, down))?;
        let kernel = kernels.direct.strided.expect("it was offered");
        call.launch(kernel, shape, &StridedArguments { direct, down })
    }
}

impl fmt::Display for Strided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} in blocks of {}", NAMES[0], self.threads)
    }
}
