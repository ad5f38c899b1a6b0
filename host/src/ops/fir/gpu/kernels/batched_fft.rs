//! Overlap-save with several transforms to a block: for interleaved lines, short ones, and up-sampling.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::batched_fft::{BatchedFftArguments, most_threads, shared_bytes};
use firnace_kernels::grid::overlap_save::Segmentation;

use super::family::{Family, Kernels, Offer, cheapest, widths};
use super::segments::{
    BlockCost, STORE_CYCLES_PER_BYTE, Segments, block_cycles, launch_transforms,
};
use crate::array::{InOut, Method};
use crate::error::Result;
use crate::exec::sizes::{count, shape};
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::gpu::transform::Transform;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 5] = [
    "batched-fft-256",
    "batched-fft-512",
    "batched-fft-1024",
    "batched-fft-2048",
    "batched-fft-4096",
];

// Fitted.
/// What loads and stores add to the transforms of a block that has a multiprocessor to itself.
const EXPOSED_MEMORY_SHARE: f64 = 0.5;
/// What such a block waits for wasted sectors, over their time, if its runs are shorter than a sector:
/// columns-2049 4.4 with 4 lines.
const SHORT_RUN_WAIT_RATIO: f64 = 1.5;
/// What the L2 cache takes for each such run in a cache line of its own: channels-385-3001 5.9 with 2 lines.
const SHORT_RUN_CYCLES: f64 = 3.0;
/// The share of arithmetic that never hides behind memory.
const EXPOSED_WORK_SHARE: f64 = 0.05;

/// Blocks have at least about this many threads.
const SMALL_BLOCK: u32 = 128;

#[derive(Clone, Copy, Debug)]
pub struct BatchedFft {
    segments: Segments,
    width: u32,
    groups: u32,
}

fn name(radices: Radices) -> &'static str {
    NAMES[(radices.points() / 256).ilog2() as usize]
}

impl Family for BatchedFft {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        let sizes =
            kernels.samples.batched_fft.iter().map(|&(radices, _)| radices).filter(|&radices| {
                let converts = kernels
                    .samples
                    .converting_batched_fft
                    .iter()
                    .any(|&(other, _)| other == radices);
                problem.conversion.is_none() || (converts && kernels.should_convert(problem))
            });
        cheapest(sizes.flat_map(|radices| {
            let most = most_threads::<T>() / radices.threads();
            let widths = widths(problem.inner.saturating_mul(problem.filter.up), most as usize);
            widths.map(move |width| Self::offer_of(kernels, problem, radices, width as u32, limit))
        }))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (Self { segments, width, groups }, radices) = (*self, self.segments.transform.radices);
        let instances = (kernels.samples.batched_fft, kernels.samples.converting_batched_fft);
        let kernel = call.instance(instances.0, instances.1, radices);
        segments.launch(kernels, call, &|call, cut| {
            let (problem, up) = (&call.problem, call.problem.filter.up);
            let transforms = count(&[problem.lines(), up, cut.transforms as usize])?;
            let (blocks, together) =
                (transforms.div_ceil(groups), (problem.inner * up).div_ceil(groups as usize));
            let (lines, share) = call.swept(PrefetchDistance::FAR, blocks, together);
            let arguments = BatchedFftArguments {
                segmentation: Segmentation { lines, ..cut },
                spectra: segments.spectra(call, kernel)?,
                twiddles: call.tables.twiddles.of_block(radices, T::RIGHT_ANGLED)?,
                inner: problem.inner as u32,
                transforms,
                width,
                share,
            };
            let bytes = shared_bytes::<T>(radices, width, groups);
            let shape = shape(&[blocks as usize], groups * radices.threads(), bytes)?;
            launch_transforms(call, (instances, radices), shape, arguments, &cut)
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

impl BatchedFft {
    fn offer_of<T: Packed, H>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        radices: Radices,
        width: u32,
        limit: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow_converting(name(radices), Method::Fft, &problem.filter)?;
        let segments =
            Segments::new(kernels, (Transform::of_a_block(radices), false), problem, limit)?;
        // Rows of spectra are found by 32-bit offsets.
        (problem.filter.up as u32).checked_mul(radices.points())?;
        let groups = (SMALL_BLOCK / radices.threads() / width).max(1) * width;
        let (threads, bytes) =
            (groups * radices.threads(), shared_bytes::<T>(radices, width, groups));
        let resident = (kernels.properties.shared_bytes_per_block / bytes)
            .min(most_threads::<T>() / threads.next_multiple_of(32));
        if resident == 0 {
            return None;
        }
        let BlockCost { busy, alone, copies } =
            block_cycles::<T>(kernels.properties, &costs, radices);
        let transforms =
            problem.lines() as f64 * (problem.filter.up * segments.per_line(problem)) as f64;
        let (up, InOut { input: input_size, output: size }) = (problem.filter.up, problem.sizes());
        let loaded =
            transforms * f64::from(T::PER_POINT * radices.points()).min(problem.samples as f64);
        let touched = loaded
            * costs.touch((width as usize).min(problem.inner), problem.input.along, input_size)
            + problem.outputs() as f64
                * costs.touch(width as usize, up * problem.output.along, size);
        let bytes = problem.outputs() as f64 * size as f64;
        // The fewer blocks share a multiprocessor, the less of their loads and stores is hidden.
        let exposed = 1.0 + EXPOSED_MEMORY_SHARE / f64::from(resident);
        let idle = f64::from(most_threads::<T>()) / f64::from(resident * threads);
        let work = transforms * busy * exposed * idle.sqrt()
            + STORE_CYCLES_PER_BYTE * bytes
            + touched
            + costs.arithmetic(loaded * Costs::converting(problem));
        // Runs that start anywhere in a sector touch one more: channels-385-17 takes 1.42 with 16
        // lines, and 1.34 with 32.
        let (run, pitch) = (width as usize * size, up * problem.output.along * size);
        let straddled =
            if run < pitch { 32 - num_integer::gcd(num_integer::gcd(run, pitch), 32) } else { 0 };
        let (wasted, memory) =
            (straddled as f64 / run.max(32) as f64, costs.memory(problem.bytes()));
        // A block that has a multiprocessor to itself also waits for them.
        let waits = if pitch <= 32 {
            0.0
        } else if run < 32 {
            SHORT_RUN_WAIT_RATIO
        } else {
            1.0
        } * wasted
            * memory
            / f64::from(resident.pow(2));
        let runs = (loaded + problem.outputs() as f64) / f64::from(width);
        let in_cache = if run < 32 && pitch > 128 { SHORT_RUN_CYCLES * runs } else { 0.0 };
        let busy = (work + waits).max((copies + wasted) * memory).max(in_cache)
            + EXPOSED_WORK_SHARE * work;
        let cycles = costs.launch(busy, alone.max(busy / transforms * f64::from(groups)));
        Some((
            Self { segments, width, groups },
            segments.with_tables(&costs, problem, false, cycles),
        ))
    }
}

impl fmt::Display for BatchedFft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.describe(name(self.segments.transform.radices), f)?;
        write!(f, ", {} lines wide", self.width)
    }
}
