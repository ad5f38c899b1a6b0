//! A kernel of several dimensions by FFT: as one long filter over [strips](Flat) in scratch memory.

use std::fmt;

use firnace_kernels::block::segment::Packed;
use firnace_kernels::{Footprint, Plain, Span};

use super::converted::COPY_COPIES;
use super::family::{Family, Kernels, Offer, cheapest};
use super::list::LineKernel;
use crate::array::{Method, PerAxis, Volume};
use crate::error::Result;
use crate::exec::Cutter;
use crate::ops::fir::flat::Flat;
use crate::ops::fir::gpu::call::{DeviceProblem, DeviceVolume};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::gpu::padded::Padded;
use crate::ops::fir::problem::Problem;

/// Fitted: what a block of the copy in and a block of the copy out last together.
const COPIES_LATENCY_CYCLES: f64 = 4000.0;

/// The kernels number a piece's samples in 32 bits.
const MOST_SAMPLES: usize = 1 << 30;

#[derive(Clone, Debug)]
pub struct Flattened {
    flat: Flat,
    /// The largest part that is in scratch memory at a time.
    piece: PerAxis<usize>,
    /// The size of its samples there, which is also that of its outputs.
    bytes: usize,
    sum: LineKernel,
    pub scratch_bytes: usize,
    pub table_bytes: usize,
}

fn samples(problem: &Problem) -> usize {
    problem.outer.saturating_mul(problem.samples)
}

impl Flattened {
    pub fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        volume: &Volume,
        limit: usize,
    ) -> Offer<Self> {
        let ways = Flat::ways(volume).filter(|_| volume.types().method != Method::Direct);
        cheapest(ways.map(|flat| Self::offer_of(kernels, volume, flat, limit)))
    }

    fn offer_of<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        volume: &Volume,
        flat: Flat,
        limit: usize,
    ) -> Offer<Self> {
        // Transforms need scratch memory for their records, and those of a long filter for their points.
        let for_transforms = limit / if flat.problem(volume).filter.len > 8192 { 4 } else { 64 };
        let room = ((limit - for_transforms) / (2 * size_of::<T>())).min(MOST_SAMPLES);
        let (piece, problem) = Self::piece(volume, &flat, room);
        (samples(&problem) <= MOST_SAMPLES).then_some(())?;
        let (sum, cycles) = LineKernel::offer(kernels, &problem, for_transforms)?;

        let bytes = (samples(&problem) * size_of::<T>()).next_multiple_of(256);
        let scratch_bytes = 2 * bytes + sum.scratch_bytes();
        let table_bytes =
            sum.table_bytes(&problem) + flat.spreading(volume).outputs() * size_of::<H>();
        let costs = Costs::new(kernels.properties, &problem.filter);
        let pieces: f64 = volume
            .axes
            .iter()
            .zip(&piece)
            .map(|(axis, &len)| axis.length.div_ceil(len) as f64)
            .product();
        let moved = volume.bytes() / pieces + (2 * bytes) as f64;
        let cycles = pieces
            * (cycles
                + costs.launch(costs.memory(COPY_COPIES * moved), COPIES_LATENCY_CYCLES)
                + costs.launch(0.0, 0.0));
        // Of two that take too much memory, the smaller should win.
        let cycles = cycles * (scratch_bytes as f64 / limit.max(1) as f64).max(1.0);
        Some((Self { flat, piece, bytes, sum, scratch_bytes, table_bytes }, cycles))
    }

    /// A shape of about `room` samples in scratch memory, and its sum. Cuts that add no padding come first.
    fn piece(volume: &Volume, flat: &Flat, room: usize) -> (PerAxis<usize>, Problem) {
        let (first, strips) = (volume.filtered().next().unwrap_or(0), flat.strips(volume));
        let problem = |piece: &[usize]| flat.problem(&volume.first_part(piece));
        let mut cutter = Cutter::new(&volume.shape(), |piece| samples(&problem(piece)));
        let (last, taps) =
            (volume.filtered().next_back().unwrap_or(0), volume.axes[first].filter.len);
        let in_strips = |axis: usize| (axis, strips[axis].step, 1);
        let early = (0..=last).filter(|&axis| axis != first).map(in_strips);
        let cuts = early
            .chain([(first, 1, 8 * taps)])
            .chain((last + 1..volume.axes.len()).map(in_strips))
            .chain([(first, 1, taps)]);
        for (axis, unit, least) in cuts {
            cutter.shrink_by_units(axis, unit, least, room);
        }
        (cutter.piece.clone(), problem(&cutter.piece))
    }

    /// Scratch memory holds the samples, the outputs, and what the transforms need.
    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceVolume<'_>,
    ) -> Result<()> {
        let tables = &call.tables.flattened(&self.flat, call.volume)?;
        let [input, output, scratch] =
            [0, 1, 2].map(|index| call.scratch + index * self.bytes as u64);
        let launcher = call.launcher;
        call.for_parts(&self.piece, |&DeviceVolume { volume, addresses, .. }| {
            let (problem, strips) = (self.flat.problem(volume), &self.flat.strips(volume));
            let len = samples(&problem) as u64;
            let padded = Padded { launcher, kernels: kernels.samples, volume, addresses, strips };
            padded.pad(Span::new(input, len), Footprint::of(Span::<T>::new(input, len)))?;
            self.sum.launch(
                kernels,
                &DeviceProblem { launcher, tables, problem, input, output, scratch },
            )?;
            padded.crop(Span::new(output, len))
        })
    }
}

impl fmt::Display for Flattened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, on strips of {:?}", self.sum, self.flat.spans)
    }
}
