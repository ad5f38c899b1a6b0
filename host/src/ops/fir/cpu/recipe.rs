//! Chooses the method, the transform size and the tile for a call, from one table of measured costs.

use std::fmt;

use super::plans::planning_ns;
use crate::array::{Filter, Method};
use crate::exec::simd::{CACHE_LINE, MAX_LANES};
use crate::ops::fir::problem::Problem;

/// Nanoseconds on one core of an AMD EPYC with AVX2. `benches/cpu` prints them with the argument `costs`.
///
/// They put the crossover for a long `f32` row near 90 taps. Measured on 2^24 samples, direct and FFT take
/// 2.09 and 2.45 ns a sample at 80 taps, 2.33 and 2.40 at 96, and 3.08 and 2.49 at 128.
struct CoreCosts {
    /// Direct: for each real of the output, and again for each term of its sum.
    output: f64,
    term: f64,
    /// A forward transform, the product and the inverse, for each point, at sizes 2^5, 2^6, ...
    transform_point: [f64; 18],
}

const SINGLE: CoreCosts = CoreCosts {
    output: 0.25,
    term: 0.021,
    transform_point: [
        4.3, 2.9, 2.4, 2.3, 2.6, 2.6, 2.8, 3.5, 3.6, 3.9, 4.6, 4.9, 5.0, 5.7, 7.7, 9.4, 13.0, 13.7,
    ],
};
const DOUBLE: CoreCosts = CoreCosts {
    output: 0.5,
    term: 0.042,
    transform_point: [
        5.6, 4.7, 4.1, 4.2, 4.8, 5.4, 6.2, 7.0, 7.6, 8.5, 9.4, 9.8, 11.1, 15.0, 18.6, 22.9, 28.7,
        26.8,
    ],
};
const SMALLEST_TRANSFORM_LOG2: usize = 5;

// Fitted.
/// What FFT must save in a call, so that a tiny job never waits for tables.
const FFT_CALL_NS: f64 = 2000.0;
/// Moving one real between a line and frames, or between planes.
const STRIDED_COPY_NS: f64 = 0.8;
/// An FFT waits for each byte of its output, where direct sums overlap that wait.
const FFT_BYTE_NS: f64 = 0.17;
/// A term costs this many times more when the frames are split into planes that fit in the first-level cache
/// (measured with 128 taps, down by 8), and into more (4016 taps, down by 80).
const CACHED_PLANES_RATIO: f64 = 1.7;
const UNCACHED_PLANES_RATIO: f64 = 3.8;
/// Summarising a filter, and the memory for its tables, for each point.
const TABLE_NS: f64 = 10.0;
/// For each mean of a box, along one row and across many lines.
const BOX_ROW_NS: f64 = 3.0;
const BOX_FRAMES_NS: f64 = 1.5;
/// Starting the problem of one phase.
const PHASE_NS: f64 = 1000.0;

// Counted.
/// The reals that are copied for each point of a transform: two in and two out.
const COPIES_PER_POINT: f64 = 4.0;

/// A direct tile's samples take about this much, so that they stay in the second-level cache.
const TILE_BYTES: usize = 64 << 10;
/// The frames under a filter take about this much, so that they stay in the first-level cache.
const WINDOW_BYTES: usize = 24 << 10;
/// A tile grows past this only if one line needs it.
const SCRATCH_BYTES: usize = 4 << 20;
/// One register tile of AVX2.
const VECTOR_TILE_BYTES: usize = 384;
/// A tile of a box spans at least this many windows, and reads one more.
const BOX_WINDOWS: usize = 4;
/// Rows with fewer reals than this are filtered side by side.
const TINY_ROW: usize = 128;

/// A number is the size of the transforms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CpuAlgorithm {
    Direct,
    BoxMean,
    OverlapSave(usize),
    FewOutputs(usize),
    /// Each phase of an up-sampling is a problem of its own.
    ByPhase,
}

pub(crate) struct CpuRecipe {
    pub(super) way: CpuAlgorithm,
    pub tile: [usize; 3],
    pub ns_per_output: f64,
}

impl CpuRecipe {
    pub fn choose(problem: &Problem) -> Self {
        let (filter, method) = (&problem.filter, problem.filter.method);
        if method == Method::Fft {
            return Self::fft(filter, problem);
        }
        let direct = Self::direct(filter, problem);
        if filter.is_box {
            return direct.for_box(problem);
        }
        let outputs = problem.outer as f64 * problem.length as f64 * problem.inner as f64;
        if method == Method::Direct
            || filter.up > filter.len
            || direct.ns_per_output * outputs < FFT_CALL_NS
        {
            return direct;
        }
        let fft = Self::fft(filter, problem);
        if (direct.ns_per_output - fft.ns_per_output) * outputs > FFT_CALL_NS {
            fft
        } else {
            direct
        }
    }

    /// The time of one real sum of `terms` products.
    pub fn sum_ns(real_bytes: usize, terms: f64) -> f64 {
        costs(real_bytes).output + terms * costs(real_bytes).term
    }

    /// No FFT gives so many `outputs` in less time, whatever the taps.
    pub fn least_fft_ns(filter: &Filter, outputs: usize) -> f64 {
        let point = costs(filter.real_bytes).transform_point.into_iter().fold(f64::MAX, f64::min);
        let real_ns = point / 2.0 + filter.real_bytes as f64 * FFT_BYTE_NS;
        FFT_CALL_NS + (outputs * filter.parts) as f64 * real_ns
    }

    pub fn method(&self) -> Method {
        let sums = matches!(self.way, CpuAlgorithm::Direct | CpuAlgorithm::BoxMean);
        if sums { Method::Direct } else { Method::Fft }
    }

    /// The lines of a direct tile, and a whole number of windows along them.
    fn for_box(self, problem: &Problem) -> Self {
        let ([outer, outputs, inner], len) = (self.tile, problem.filter.len);
        let tile = [outer, outputs.max(BOX_WINDOWS * len).next_multiple_of(len), inner];
        let ns_per_output = if outer * inner == 1 { BOX_ROW_NS } else { BOX_FRAMES_NS };
        Self { way: CpuAlgorithm::BoxMean, tile, ns_per_output }
    }

    fn direct(filter: &Filter, problem: &Problem) -> Self {
        let (reach, (period, advance)) = (filter.reach(), filter.period());
        let sample_bytes = filter.parts * filter.real_bytes;
        let frame_bytes = (WINDOW_BYTES / reach).clamp(VECTOR_TILE_BYTES, 6 * VECTOR_TILE_BYTES);
        let frame_bytes = frame_bytes / VECTOR_TILE_BYTES * VECTOR_TILE_BYTES;
        let most_lines = (frame_bytes.min(SCRATCH_BYTES / filter.len) / sample_bytes).max(1);
        let reals = problem.inner * filter.parts;
        let (outer, inner) = if problem.outer > 1
            && problem.length * reals < TINY_ROW
            && problem.inner <= most_lines
        {
            ((most_lines / problem.inner).min(problem.outer), problem.inner)
        } else if problem.filters.per_inner != 0 && reals < MAX_LANES {
            (1, 1)
        } else {
            (1, problem.inner.min(most_lines))
        };

        // Enough frames to dwarf the overlap between tiles, and to fill a register tile in each plane.
        let frame_bytes = outer * inner * sample_bytes;
        let periods = (2 * VECTOR_TILE_BYTES).div_ceil(frame_bytes);
        let frames = (TILE_BYTES / frame_bytes)
            .max((4 * reach).min(256))
            .max(periods.saturating_mul(advance));
        let room = (SCRATCH_BYTES / frame_bytes).max(1);
        let outputs = (frames.min(room) as u128 * period as u128 / advance as u128)
            .clamp(1, room as u128) as usize;
        let outputs = if outputs > period { outputs / period * period } else { outputs };

        let terms = (reach * filter.tap_parts) as f64;
        let (slowdown, moves) = match advance {
            1 => (1.0, 0.0),
            _ if advance > WINDOW_BYTES / VECTOR_TILE_BYTES => {
                (UNCACHED_PLANES_RATIO, advance as f64 / period as f64)
            }
            _ => (CACHED_PLANES_RATIO, advance as f64 / period as f64),
        };
        let ns = Self::sum_ns(filter.real_bytes, terms * slowdown) + moves * STRIDED_COPY_NS;
        Self {
            way: CpuAlgorithm::Direct,
            tile: [outer, outputs, inner],
            ns_per_output: ns * filter.parts as f64,
        }
    }

    fn fft(filter: &Filter, problem: &Problem) -> Self {
        if filter.up > 1 {
            let phase = problem.largest_phase();
            let Self { ns_per_output, tile, .. } = Self::fft(&phase.filter, &phase);
            let ns_per_output = ns_per_output + STRIDED_COPY_NS + PHASE_NS / phase.outputs() as f64;
            return Self { way: CpuAlgorithm::ByPhase, tile, ns_per_output };
        }
        let smallest =
            (filter.len.next_power_of_two().ilog2() as usize).max(SMALLEST_TRANSFORM_LOG2);
        // Larger transforms are never much faster, and every size costs a spectrum for each filter.
        let candidates = (smallest..smallest + 5)
            .map(|log2| Self::fft_of_size(filter, problem, log2))
            .chain(Self::few_outputs(filter, problem));
        candidates.min_by(|a, b| a.ns_per_output.total_cmp(&b.ns_per_output)).expect("five sizes")
    }

    fn fft_of_size(filter: &Filter, problem: &Problem, log2: usize) -> Self {
        let size = 1_usize << log2;
        let undecimated = (size + 1 - filter.len) * (2 / filter.parts);
        let outputs = undecimated.div_ceil(filter.down);
        // A cache line of each frame, so that no byte of a strip of columns is fetched twice.
        let (sample_bytes, line_bytes) =
            (filter.parts * filter.real_bytes, 2 * size * filter.real_bytes);
        let inner =
            (CACHE_LINE / sample_bytes).min(SCRATCH_BYTES / line_bytes).clamp(1, problem.inner);

        let point = point_ns(filter.real_bytes, size);
        let moves = if problem.inner > 1 { COPIES_PER_POINT } else { 0.0 };
        let line_ns = problem.length.div_ceil(outputs) as f64
            * size as f64
            * (point + moves * STRIDED_COPY_NS);
        Self {
            way: CpuAlgorithm::OverlapSave(size),
            tile: [1, outputs, inner],
            ns_per_output: line_ns / problem.length as f64
                + sample_bytes as f64 * FFT_BYTE_NS
                + tables_ns(problem, size, filter.count),
        }
    }

    fn few_outputs(filter: &Filter, problem: &Problem) -> Option<Self> {
        let lags = (problem.length - 1).checked_mul(filter.down)? + 1;
        let size = lags.checked_mul(4)?.max(1 << 10).checked_next_power_of_two()?;
        // The table of taps is not sorted as a phase's problem numbers them.
        if 2 * size > filter.len || filter.is_phase {
            return None;
        }
        let pairs = filter.len.div_ceil((size + 1 - lags) * (2 / filter.parts)) + 1;
        let line_ns = (pairs * size) as f64
            * (point_ns(filter.real_bytes, size) + COPIES_PER_POINT * STRIDED_COPY_NS);
        Some(Self {
            way: CpuAlgorithm::FewOutputs(size),
            tile: [1, problem.length, 1],
            ns_per_output: line_ns / problem.length as f64 + tables_ns(problem, size, 0),
        })
    }
}

fn point_ns(real_bytes: usize, size: usize) -> f64 {
    let points = &costs(real_bytes).transform_point;
    points[(size.ilog2() as usize - SMALLEST_TRANSFORM_LOG2).min(points.len() - 1)]
}

/// What plans and `spectra` of `size` add to each output of a plan that makes one call.
fn tables_ns(problem: &Problem, size: usize, spectra: usize) -> f64 {
    let each = TABLE_NS + point_ns(size_of::<f64>(), size);
    let ns = 2.0 * planning_ns(size) + (size * spectra) as f64 * each;
    if problem.filter.once { ns / problem.outputs() as f64 } else { 0.0 }
}

fn costs(real_bytes: usize) -> &'static CoreCosts {
    if real_bytes == size_of::<f32>() { &SINGLE } else { &DOUBLE }
}

impl fmt::Display for CpuRecipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.way {
            CpuAlgorithm::Direct => write!(formatter, "register tiles"),
            CpuAlgorithm::BoxMean => write!(formatter, "prefixes and suffixes"),
            CpuAlgorithm::OverlapSave(size) => write!(formatter, "overlap-save, {size} points"),
            CpuAlgorithm::FewOutputs(size) => write!(formatter, "blocks of taps, {size} points"),
            CpuAlgorithm::ByPhase => write!(formatter, "overlap-save, phase by phase"),
        }
    }
}
