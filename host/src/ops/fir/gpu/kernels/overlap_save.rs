//! Overlap-save along rows in one launch, a transform to a block.

use std::fmt;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::Filters;
use firnace_kernels::grid::overlap_save::{OverlapSaveArguments, Segmentation, shared_bytes};
use firnace_kernels::variants::SampleKernels;
use firnace_kernels::{Complex, Plain};

use super::family::{Family, Kernels, Offer, cheapest};
use super::segments::{
    BlockCost, STORE_CYCLES_PER_BYTE, Segments, block_cycles, launch_transforms,
};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::shape;
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::gpu::transform::Transform;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 5] = ["fft-1024", "fft-2048", "fft-4096", "fft-8192", "fft-16384"];

#[derive(Clone, Copy, Debug)]
pub struct OverlapSave {
    segments: Segments,
}

fn name(radices: Radices) -> &'static str {
    NAMES[(radices.points() / 1024).ilog2() as usize]
}

impl Family for OverlapSave {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        if !problem.is_rows() || problem.filter.up > 1 {
            return None;
        }
        cheapest(kernels.samples.overlap_save.iter().map(|&(radices, _)| {
            let converts =
                kernels.samples.converting_overlap_save.iter().any(|&(other, _)| other == radices);
            let costs = match converts && kernels.should_convert(problem) {
                true => kernels.allow_converting(name(radices), Method::Fft, &problem.filter)?,
                false => kernels.allow(name(radices), Method::Fft, problem)?,
            };
            let segments =
                Segments::new(kernels, (Transform::of_a_block(radices), false), problem, limit)?;
            let BlockCost { busy, alone, copies } =
                block_cycles::<T>(kernels.properties, &costs, radices);
            let blocks = problem.outer as f64 * segments.per_line(problem) as f64;
            let bytes = problem.outputs() as f64 * size_of::<T>() as f64;
            let busy = busy
                + costs.arithmetic(
                    f64::from(T::PER_POINT * radices.points()) * Costs::converting(problem),
                );
            let moved = problem.outputs() as f64 * problem.sizes().sum() as f64;
            let busy =
                (blocks * busy + STORE_CYCLES_PER_BYTE * bytes).max(costs.memory(copies * moved));
            let cycles = segments.with_tables(&costs, problem, false, costs.launch(busy, alone));
            kernels.fit(shared_bytes::<T>(radices)).then_some((Self { segments }, cycles))
        }))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let radices = self.segments.transform.radices;
        let SampleKernels { overlap_save, converting_overlap_save, .. } = kernels.samples;
        let kernel = call.instance(overlap_save, converting_overlap_save, radices);
        self.segments.launch(kernels, call, &|call, cut| {
            let spectra = self.segments.spectra(call, kernel)?.filters;
            let cut = Segmentation { lines: call.rows(PrefetchDistance::FAR), ..cut };
            launch_blocks(kernels.samples, call, radices, cut, spectra, [0, 0])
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

/// Launches a block for each transform of `cut`. The last argument is two of [`OverlapSaveArguments`].
pub fn launch_blocks<T: Packed>(
    kernels: &SampleKernels<T>,
    call: &DeviceProblem<'_>,
    radices: Radices,
    cut: Segmentation<T>,
    spectra: Filters<Complex<T::Real>>,
    [part_mask, rows]: [u32; 2],
) -> Result<()> {
    let twiddles = call.tables.twiddles.of_block(radices, T::RIGHT_ANGLED)?;
    let blocks = [call.problem.outer, cut.transforms as usize];
    let shape = shape(&blocks, radices.threads(), shared_bytes::<T>(radices))?;
    let arguments = OverlapSaveArguments { segmentation: cut, spectra, part_mask, rows, twiddles };
    let instances = (kernels.overlap_save, kernels.converting_overlap_save);
    launch_transforms(call, (instances, radices), shape, arguments, &cut)
}

impl fmt::Display for OverlapSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.describe(name(self.segments.transform.radices), f)
    }
}
