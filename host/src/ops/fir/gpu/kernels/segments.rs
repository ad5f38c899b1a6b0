//! What the families of overlap-save share: how lines are cut and launched, and what a block's transform costs.

use std::fmt;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::tap_box::TapSummary;
use firnace_kernels::grid::formats::Converting;
use firnace_kernels::grid::overlap_save::{Segmentation, shared_bytes};
use firnace_kernels::grid::phases::Phases;
use firnace_kernels::variants::BySize;
use firnace_kernels::{Arguments, Complex, Footprint, Real, Shape};

use super::family::Kernels;
use super::repair::Repair;
use crate::array::Edge;
use crate::error::Result;
use crate::exec::sizes::of_size;
use crate::ops::fir::gpu::analysis::summary_pieces;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::gpu::transform::Transform;
use crate::ops::fir::problem::Problem;
use crate::runtime::DeviceProperties;

/// Spectra may take this much, or eight times what the taps do, before a recipe is a last resort.
const TABLE_BYTES: usize = 64 << 20;

// Fitted.
/// For storing a transform's outputs.
pub const STORE_CYCLES_PER_BYTE: f64 = 0.05;
/// The share of a block's time alone that only other resident blocks can hide.
pub const EXPOSED_LATENCY_SHARE: f64 = 0.8;
/// A small transform of `f32` over one of complex samples, which has half as many to screen.
const SMALL_REAL_RATIO: f64 = 1.15;
/// What the host takes for a table, and for each twiddle factor in it.
const TABLE_MICROSECONDS: f64 = 50.0;
const TWIDDLE_MICROSECONDS: f64 = 0.02;
/// A pass that makes spectra: the bytes that it moves over theirs, and what a block lasts.
const SPECTRA_TRAFFIC_RATIO: f64 = 3.0;
const SPECTRA_LATENCY_CYCLES: f64 = 10_000.0;

/// Under three taps for each thread of a transform, the screen has no witness and probes every cell. That adds these
/// copies, and these over the number of taps.
const PROBE_COPIES: [f64; 2] = [0.1, 4.0];
/// Up-sampling has as many probes for each output, but fewer bytes to hide them: resample-8-1-161 2.35, by sums 1.92.
const UP_SAMPLING_PROBE_RATIO: f64 = 3.0;
/// What a repair lasts that finds nothing to do.
const REPAIR_LATENCY_CYCLES: f64 = 4000.0;
/// What a mean is expected to lose to repairs, in copies of its outputs. Masks and plateaus are common in its
/// data, and an image full of them takes three times this.
const MEAN_REPAIR_COPIES: f64 = 5.0;

/// What a block's transform costs.
pub struct BlockCost {
    /// The cycles that it keeps a busy multiprocessor, and those that it takes alone.
    pub busy: f64,
    pub alone: f64,
    /// The fewest that its kernel ever costs.
    pub copies: f64,
}

/// The costs that were measured on an H100.
const fn measured(double: bool, points: u32) -> BlockCost {
    let [busy, alone, copies] = match (double, points) {
        (false, 256) => [170.0, 4000.0, 1.05],
        (false, 512) => [350.0, 5500.0, 1.04],
        // f32-512 1.02, f32-768 1.11, f32-1024 1.32
        (false, 1024) => [720.0, 6000.0, 1.025],
        // channels-2-1001 1.44, channels-8-1001 1.62
        (false, 2048) => [1900.0, 8000.0, 1.05],
        // f32-512 1.06, f32-1024 1.08, f32-2049 1.17, f32-4096 1.66
        (false, 4096) => [3700.0, 9000.0, 1.06],
        // f32-1024 1.14, f32-2049 1.17, f32-4096 1.29, f32-8192 1.82
        (false, 8192) => [8400.0, 13_000.0, 1.14],
        // f32-4096 1.46, f32-8192 1.61, f32-16384 2.24
        (false, _) => [21_800.0, 24_000.0, 1.4],
        (true, 256) => [330.0, 5000.0, 1.05],
        (true, 512) => [800.0, 6000.0, 1.05],
        // f64-1024 1.05, f64-2049 1.47
        (true, 2048) => [3200.0, 8000.0, 1.05],
        // f64-1024 1.11, f64-2049 1.20, f64-4096 1.64
        (true, 4096) => [7500.0, 12_000.0, 1.10],
        // f64-4096 1.52, f64-8192 2.08
        (true, _) => [19_800.0, 24_000.0, 1.45],
    };
    BlockCost { busy, alone, copies }
}

/// [`measured`], scaled to any GPU. Where few blocks fit in shared memory, little hides their waits.
pub fn block_cycles<T: Packed>(
    properties: DeviceProperties,
    costs: &Costs,
    radices: Radices,
) -> BlockCost {
    let BlockCost { busy, alone, copies } = measured(size_of::<T::Real>() == 8, radices.points());
    let is_screen_felt = size_of::<T>() == 4 && radices.points() <= 1024;
    let busy = if is_screen_felt { SMALL_REAL_RATIO * busy } else { busy };
    let resident = properties.shared_bytes_per_block / shared_bytes::<T>(radices);
    let busy =
        (busy * costs.slowdown()).max(EXPOSED_LATENCY_SHARE * alone / f64::from(resident.max(1)));
    BlockCost { busy, alone: alone.max(busy), copies }
}

/// Lines cut into segments, each of which goes through one transform for each phase.
#[derive(Clone, Copy, Debug)]
pub struct Segments {
    pub transform: Transform,
    /// The outputs of a segment.
    pub step: u32,
    pub repair: Repair,
    /// Whether the filters of a bank share the records of their transforms.
    shares_records: bool,
    /// The scratch memory for the records of one launch.
    pub scratch_bytes: usize,
}

/// `None` unless `problem` keeps every output, and each of its phases has taps and fits in a segment.
fn step<T: Packed>(transform: Transform, problem: &Problem) -> Option<u32> {
    let (filter, samples) = (&problem.filter, T::PER_POINT * transform.points);
    let valid = samples.checked_sub(filter.reach() as u32)? + 1;
    // With whole warps of outputs, every segment starts as well aligned as the row does.
    let step = if valid < 32 { valid } else { valid / 32 * 32 };
    let step = if wraps_onto_zeros(problem, samples.into()) { problem.length as u32 } else { step };
    (filter.down == 1 && filter.len >= filter.up).then_some(step)
}

impl Segments {
    /// Its records take more than `limit` only if those of one segment do.
    pub fn new<T: Packed, H>(
        kernels: &Kernels<T, H>,
        (transform, shares_records): (Transform, bool),
        problem: &Problem,
        limit: usize,
    ) -> Option<Self> {
        let (step, repair) =
            (step::<T>(transform, problem)?, Repair::choose(kernels, &problem.filter)?);
        let segments = Self { transform, step, repair, shares_records, scratch_bytes: 0 };
        let least = problem.filter.up * repair.record_bytes(T::PER_POINT * transform.points);
        Some(Self {
            scratch_bytes: segments.record_bytes(problem).min(limit).max(least),
            ..segments
        })
    }

    /// With a step of whole rows of so many samples, if that leaves any, and with room for all its records.
    pub fn in_rows(self, row: u32, problem: &Problem) -> Option<Self> {
        let segments = Self { step: self.step / row * row, ..self };
        (segments.step > 0)
            .then(|| Self { scratch_bytes: segments.record_bytes(problem), ..segments })
    }

    /// The segments of a part of the problem.
    pub fn of_part<T: Packed>(&self, problem: &Problem) -> Self {
        let step =
            step::<T>(self.transform, problem).expect("a part has the whole problem's filter");
        Self { step, ..*self }
    }

    pub fn per_line(&self, problem: &Problem) -> usize {
        problem.length.div_ceil(problem.filter.up).div_ceil(self.step as usize)
    }

    /// The most outputs of one transform.
    fn outputs(&self, problem: &Problem) -> u32 {
        problem.length.div_ceil(problem.filter.up).min(self.step as usize) as u32
    }

    /// The number of records, and of those from one `outer` to the next.
    fn records(&self, problem: &Problem) -> (usize, usize) {
        let each = (problem.inner * problem.filter.up).saturating_mul(self.per_line(problem));
        if self.shares_records { (each, 0) } else { (each.saturating_mul(problem.outer), each) }
    }

    fn record_bytes(&self, problem: &Problem) -> usize {
        self.records(problem).0.saturating_mul(self.repair.record_bytes(self.outputs(problem)))
    }

    /// The transforms of `call`, whose records lie at `address`.
    pub fn cut<T: Packed>(&self, call: &DeviceProblem<'_>, address: u64) -> Segmentation<T> {
        let (problem, (records, per_outer)) = (&call.problem, self.records(&call.problem));
        Segmentation {
            lines: call.lines(),
            transforms: self.per_line(problem) as u32,
            step: self.step,
            window: problem.filter.len as u32,
            screen: self.repair.screen(call, (address, records, per_outer), self.outputs(problem)),
        }
    }

    /// Launches a kernel of transforms and then their repair, for as much of `call` at a time as has room for its records.
    pub fn launch<T: Packed, H>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
        transform: &dyn Fn(&DeviceProblem<'_>, Segmentation<T>) -> Result<()>,
    ) -> Result<()> {
        let (segments, mut most) = (self.of_part::<T>(&call.problem), call.problem.shape());
        let bytes = segments.record_bytes(&call.problem);
        if bytes > self.scratch_bytes {
            let can_cut =
                [most[0] > 1 && !self.shares_records, segments.per_line(&call.problem) > 1];
            let axis = can_cut.into_iter().position(|can| can).unwrap_or(2);
            most[axis] = most[axis].div_ceil(2);
            return call.parts(most).try_for_each(|half| self.launch(kernels, &half, transform));
        }
        let cut = segments.cut(call, call.scratch);
        // Blocks that share a record raise the range of its outputs from zeros.
        let is_raised = self.shares_records && cut.screen.keeps_ranges;
        call.launcher.fill_zero(call.scratch, if is_raised { bytes } else { 0 })?;
        transform(call, cut)?;
        self.repair.launch(kernels, call, cut)
    }

    /// The spectra for the transforms of `kernel`.
    pub fn spectra<R: Real>(
        &self,
        call: &DeviceProblem<'_>,
        kernel: &'static str,
    ) -> Result<Phases<Complex<R>>> {
        call.tables.spectra(&call.problem, self.transform, [kernel, self.repair.kernel])
    }

    fn spectra_bytes(&self, Problem { filter, .. }: &Problem) -> usize {
        (filter.count * filter.up)
            .saturating_mul(self.transform.points as usize * 2 * filter.real_bytes)
    }

    /// At least as many as all its tables hold.
    fn twiddles(&self) -> usize {
        let Transform { radices, levels, points, .. } = self.transform;
        (radices.points() + self.repair.radices.points() + levels.min(1) * (points / 2)) as usize
    }

    pub fn table_bytes(&self, problem: &Problem) -> usize {
        let filter = &problem.filter;
        let summary =
            summary_pieces(filter.reach()) * TapSummary::DOUBLES as usize * size_of::<f64>();
        let others = self.twiddles() * 2 * filter.real_bytes + filter.count * filter.up * summary;
        self.spectra_bytes(problem).saturating_add(others)
    }

    /// `cycles` with what the tables, the screen and the repair add. That is far more for a recipe that takes too much memory, so
    /// that the smaller of two such wins.
    pub fn with_tables(
        &self,
        costs: &Costs,
        problem: &Problem,
        over_scratch: bool,
        cycles: f64,
    ) -> f64 {
        let (filter, bytes) = (&problem.filter, self.spectra_bytes(problem));
        let passes = f64::from(self.transform.levels + 1);
        let traffic = costs.memory(SPECTRA_TRAFFIC_RATIO * bytes as f64);
        let on_host = passes * TABLE_MICROSECONDS + self.twiddles() as f64 * TWIDDLE_MICROSECONDS;
        let making =
            passes * costs.launch(traffic, SPECTRA_LATENCY_CYCLES) + costs.microseconds(on_host);
        let reading = costs.launch(costs.memory(bytes as f64), 0.0) - costs.launch(0.0, 0.0);
        // The costs of outer passes count their one spectrum already.
        let cycles = cycles + if self.transform.levels == 0 { reading } else { 0.0 };
        let repairs = if filter.gain.is_some() { MEAN_REPAIR_COPIES } else { 0.0 };
        let is_probed =
            !filter.is_plain && filter.reach() < 3 * self.transform.radices.threads() as usize;
        let probes =
            if is_probed { PROBE_COPIES[0] + PROBE_COPIES[1] / filter.reach() as f64 } else { 0.0 };
        let probes = if filter.up > 1 { UP_SAMPLING_PROBE_RATIO * probes } else { probes };
        let cycles = cycles
            + costs
                .launch(costs.memory((repairs + probes) * problem.bytes()), REPAIR_LATENCY_CYCLES);
        let cycles = if filter.once { cycles + making } else { cycles };
        let taps_bytes = filter.count * filter.len * 2 * filter.real_bytes;
        let too_large = over_scratch || bytes > TABLE_BYTES.max(8 * taps_bytes);
        if too_large { cycles * (bytes as f64).log2() } else { cycles }
    }

    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {name} with {} outputs from {} points", self.step, self.transform.points)
    }
}

/// What a launch of transforms writes: all the outputs of `call`, and the records of `cut`.
pub fn writes<T: Packed>(call: &DeviceProblem<'_>, cut: &Segmentation<T>) -> [Footprint; 2] {
    [call.writes(), Footprint::any(cut.screen.records)]
}

/// Launches the kernel of those radices, from the plain instances or those that convert.
pub fn launch_transforms<T: Packed, A: Arguments>(
    call: &DeviceProblem<'_>,
    ((plain, converting), radices): (Instances<A, T::Real>, Radices),
    shape: Shape,
    arguments: A,
    cut: &Segmentation<T>,
) -> Result<()> {
    let (launcher, writes) = (call.launcher, &writes(call, cut));
    match call.problem.conversion.is_none() {
        true => launcher.launch(of_size(plain, radices), shape, &arguments, writes),
        false => launcher.launch(
            of_size(converting, radices),
            shape,
            &call.converting(arguments),
            writes,
        ),
    }
}

type Instances<A, R> = (BySize<A>, BySize<Converting<A, R>>);

/// Whether one segment of `samples` holds a whole line, with so many zeros before it that windows which
/// run past the segment's end find nothing else there.
fn wraps_onto_zeros(problem: &Problem, samples: i64) -> bool {
    let window = problem.window();
    problem.filter.edge == Edge::Zero
        && problem.filter.up == 1
        && window.start <= 0
        && (problem.samples as i64 - window.start).max(window.end).max(problem.length as i64)
            <= samples
}
