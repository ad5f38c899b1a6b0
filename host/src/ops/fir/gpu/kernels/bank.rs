//! Overlap-save of one row by many filters, which share its forward transforms.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::bank::{BankArguments, shared_bytes};

use super::family::{Family, Kernels, Offer};
use super::segments::{
    BlockCost, EXPOSED_LATENCY_SHARE, STORE_CYCLES_PER_BYTE, Segments, block_cycles, writes,
};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{count, of_size, shape};
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::transform::Transform;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["bank"];

// Fitted.
/// The share of a block's work that is the forward transform.
const FORWARD_SHARE: f64 = 0.45;
/// A transform here, over one of `overlap_save`.
const TRANSFORM_RATIO: f64 = 1.1;
/// The least time, over that of storing the outputs.
const LEAST_STORE_RATIO: f64 = 1.1;
/// The share of a transform's time that the last blocks add to a launch.
const TAIL_SHARE: f64 = 0.5;

/// The most inverse transforms of a block.
const MOST_INVERSES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Bank {
    segments: Segments,
    /// The inverse transforms of a block.
    each: usize,
}

impl Family for Bank {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow(NAMES[0], Method::Fft, problem)?;
        let &(radices, _) = kernels.samples.bank.first()?;
        let segments =
            Segments::new(kernels, (Transform::of_a_block(radices), true), problem, limit)?;
        let resident =
            (kernels.properties.shared_bytes_per_block / shared_bytes::<T>(radices)).min(3);
        if !problem.is_rows() || !problem.is_bank() || problem.filter.up > 1 || resident == 0 {
            return None;
        }
        let BlockCost { busy, alone, .. } = block_cycles::<T>(kernels.properties, &costs, radices);
        let busy =
            (TRANSFORM_RATIO * busy).max(EXPOSED_LATENCY_SHARE * alone / f64::from(resident));
        let bytes = problem.outputs() as f64 * size_of::<T>() as f64;
        let (inverses, places) = (
            problem.outer.saturating_mul(segments.per_line(problem)),
            (resident * kernels.properties.multiprocessors) as usize,
        );
        // Whole rounds of blocks, since each runs for long.
        let each = inverses.div_ceil(places * inverses.div_ceil(places * MOST_INVERSES));
        let forwards = 1.0 + (each - 1) as f64 / problem.outer as f64;
        let work = FORWARD_SHARE * forwards + (1.0 - FORWARD_SHARE) * each as f64;
        let busy = (inverses as f64 / each as f64 * work * busy + STORE_CYCLES_PER_BYTE * bytes)
            .max(costs.memory(LEAST_STORE_RATIO * bytes));
        let cycles = costs.launch(busy, TAIL_SHARE * alone).max(costs.launch(0.0, work * alone));
        Some((Self { segments, each }, segments.with_tables(&costs, problem, false, cycles)))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let radices = self.segments.transform.radices;
        let kernel = of_size(kernels.samples.bank, radices);
        self.segments.launch(kernels, call, &|call, cut| {
            let arguments = BankArguments {
                segmentation: cut,
                spectra: self.segments.spectra(call, kernel.name())?.filters,
                twiddles: call.tables.twiddles.of_block(radices, T::RIGHT_ANGLED)?,
                filters: call.problem.outer as u32,
                each: self.each as u32,
            };
            let inverses = count(&[call.problem.outer, cut.transforms as usize])? as usize;
            let shape = shape(
                &[inverses.div_ceil(self.each)],
                radices.threads(),
                shared_bytes::<T>(radices),
            )?;
            call.launcher.launch(kernel, shape, &arguments, &writes(call, &cut))
        })
    }

    fn method(&self) -> Method {
        Method::Fft
    }

    fn scratch_bytes(&self) -> usize {
        self.segments.scratch_bytes
    }

    fn table_bytes(&self, problem: &Problem) -> usize {
        self.segments.table_bytes(problem)
    }
}

impl fmt::Display for Bank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.describe(NAMES[0], f)?;
        write!(f, ", {} to a block", self.each)
    }
}
