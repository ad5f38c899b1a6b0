//! Overlap-save along rows in one launch, a transform to a block.

use std::fmt;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::{Filters, Lines};
use firnace_kernels::grid::overlap_save::{Cut, OverlapSaveArguments, shared_bytes};
use firnace_kernels::variants::SampleKernels;
use firnace_kernels::{Complex, Plain};

use super::family::{Family, Kernels, Offer, cheapest};
use crate::error::Result;
use crate::gpu::call::{Ahead, Call, shape};
use crate::gpu::costs::Costs;
use crate::gpu::spectrum::Transform;
use crate::problem::{Method, Problem};
use crate::runtime::Facts;

pub const NAMES: [&str; 5] = ["fft-1024", "fft-2048", "fft-4096", "fft-8192", "fft-16384"];

/// Spectra may take this much, or eight times what the taps do, before a recipe is a last resort.
const TABLE_BYTES: usize = 64 << 20;

/// The cycles for storing one byte of a transform's outputs.
const STORE: f64 = 0.05;

/// A block's transform on an H100: the cycles that it keeps a busy multiprocessor, the cycles that it
/// takes alone, and the fewest floors that its kernel ever costs.
const fn measured(double: bool, points: u32) -> [f64; 3] {
    match (double, points) {
        // f32-512 1.02, f32-768 1.11, f32-1024 1.32
        (false, 1024) => [720.0, 6000.0, 1.025],
        // f32-512 1.06, f32-1024 1.08, f32-2049 1.17, f32-4096 1.66
        (false, 4096) => [3700.0, 9000.0, 1.06],
        // f32-1024 1.14, f32-2049 1.17, f32-4096 1.29, f32-8192 1.82
        (false, 8192) => [8400.0, 13_000.0, 1.14],
        // f32-4096 1.46, f32-8192 1.61, f32-16384 2.24
        (false, _) => [21_800.0, 24_000.0, 1.4],
        // f64-1024 1.05, f64-2049 1.47
        (true, 2048) => [3200.0, 8000.0, 1.05],
        // f64-1024 1.11, f64-2049 1.20, f64-4096 1.64
        (true, 4096) => [7500.0, 12_000.0, 1.10],
        // f64-4096 1.52, f64-8192 2.08
        (true, _) => [19_800.0, 24_000.0, 1.45],
    }
}

/// The same on any card. Where few blocks fit in shared memory, little hides their waits.
pub fn block_cycles<T: Packed>(facts: Facts, costs: &Costs, radices: Radices) -> [f64; 3] {
    let [busy, alone, floors] = measured(size_of::<T::Real>() == 8, radices.points());
    let resident = facts.shared_bytes_per_block / shared_bytes::<T>(radices);
    let busy = (busy * costs.slowdown()).max(0.8 * alone / f64::from(resident.max(1)));
    [busy, alone.max(busy), floors]
}

/// Rows cut into segments, each of which goes through one transform.
#[derive(Clone, Copy, Debug)]
pub struct Segments {
    pub transform: Transform,
    /// The outputs of a segment.
    pub step: u32,
}

impl Segments {
    /// `None` unless `problem` is plain rows, under a filter that leaves a segment some outputs.
    pub fn new<T: Packed>(transform: Transform, problem: &Problem) -> Option<Self> {
        let valid = (T::PER_POINT * transform.points).checked_sub(problem.filter.len as u32)? + 1;
        // With whole warps of outputs, every segment starts as well aligned as the row does.
        let step = if valid < 32 { valid } else { valid / 32 * 32 };
        (problem.is_rows() && problem.filter.keeps_rate()).then_some(Self { transform, step })
    }

    pub fn per_row(&self, problem: &Problem) -> usize {
        problem.length.div_ceil(self.step as usize)
    }

    pub fn cut<T>(&self, problem: &Problem, lines: Lines<T>) -> Cut<T> {
        // More than fit here fail later, as too many blocks.
        let transforms = self.per_row(problem).try_into().unwrap_or(u32::MAX);
        Cut { lines, transforms, step: self.step, window: problem.filter.len as u32 }
    }

    /// The spectra and, at most, all twiddle factors.
    pub fn table_bytes(&self, Problem { filter, .. }: &Problem) -> usize {
        let Transform { radices, levels, points, .. } = self.transform;
        let twiddles = radices.points() + levels.min(1) * points / 8 * 3;
        let spectra = filter.count.saturating_mul(points as usize);
        spectra.saturating_add(twiddles as usize).saturating_mul(2 * filter.real_bytes)
    }

    /// `cycles`, or far more for a recipe that takes too much memory. The smaller of two such wins.
    pub fn deterred(&self, problem: &Problem, over_scratch: bool, cycles: f64) -> f64 {
        let (filter, bytes) = (&problem.filter, self.table_bytes(problem));
        let taps_bytes = filter.count * filter.len * 2 * filter.real_bytes;
        let too_large = over_scratch || bytes > TABLE_BYTES.max(8 * taps_bytes) / 16 * 17;
        if too_large { cycles * (bytes as f64).log2() } else { cycles }
    }

    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {name} with {} outputs from {} points", self.step, self.transform.points)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OverlapSave(Segments);

fn name(radices: Radices) -> &'static str {
    NAMES[(radices.points() / 1024).ilog2() as usize]
}

impl Family for OverlapSave {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        cheapest(kernels.samples.overlap_save.iter().map(|&(radices, _)| {
            let costs = kernels.allow(name(radices), Method::Fft, problem)?;
            let points = radices.points();
            let transform = Transform { radices, levels: 0, outer_radix: 1, wide: false, points };
            let segments = Segments::new::<T>(transform, problem)?;
            let [busy, alone, floors] = block_cycles::<T>(kernels.facts, &costs, radices);
            let blocks = problem.outer as f64 * segments.per_row(problem) as f64;
            let bytes = problem.outputs() as f64 * size_of::<T>() as f64;
            let busy = (blocks * busy + STORE * bytes).max(costs.memory(2.0 * floors * bytes));
            let cycles = segments.deterred(problem, false, costs.launch(busy, alone));
            kernels.fit(shared_bytes::<T>(radices)).then_some((Self(segments), cycles))
        }))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let Self(segments @ Segments { transform, .. }) = self;
        let spectra = call.tables.spectra::<T>(&call.problem, transform)?;
        let cut = segments.cut(&call.problem, call.rows(Ahead::FAR));
        launch_blocks(kernels.samples, call, transform.radices, cut, spectra, [0, 0])
    }

    fn method(&self) -> Method {
        Method::Fft
    }

    fn table_bytes(&self, problem: &Problem) -> usize {
        self.0.table_bytes(problem)
    }
}

/// Launches a block for each transform of `cut`. The last argument is two of [`OverlapSaveArguments`].
pub fn launch_blocks<T: Packed>(
    kernels: &SampleKernels<T>,
    call: &Call<'_>,
    radices: Radices,
    cut: Cut<T>,
    spectra: Filters<Complex<T::Real>>,
    [per_transform, rows]: [u32; 2],
) -> Result<()> {
    let kernel = kernels.overlap_save.iter().find(|(other, _)| *other == radices);
    let (_, kernel) = kernel.expect("a recipe takes its radices from this list");
    let twiddles = call.tables.block_twiddles::<T>(radices)?;
    let blocks = [call.problem.outer, cut.transforms as usize];
    let shape = shape(&blocks, radices.threads(), shared_bytes::<T>(radices))?;
    call.launch(
        kernel,
        shape,
        &OverlapSaveArguments { cut, spectra, per_transform, rows, twiddles },
    )
}

impl fmt::Display for OverlapSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(name(self.0.transform.radices), f)
    }
}
