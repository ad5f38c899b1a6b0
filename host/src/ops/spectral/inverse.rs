//! From complex spectra back to a signal, by overlap-add.

use std::fmt;

use super::cpu::{CpuSpectra, frame_nanoseconds};
use super::frames::OverlappedLines;
use super::gpu;
use super::gpu::transform::GpuState;
use super::settings::{Framing, SpectralSettings};
use crate::array::{Dimension, Edge, Element, Filter, Format, InOut, Method, PerAxis, Role};
use crate::error::{Error, Result};
use crate::exec::{
    AnyCall, Arrays, Call, CpuCost, Operation, Piece, Queue, TakeStep, any_call, in_pieces,
};
use crate::runtime::Allocator;
use crate::size;

/// The last two axes of its input are the frames and the bins. One axis of samples takes their place.
pub(crate) struct InverseOperation {
    framing: Framing,
    /// The overlap as a filter that up-samples complex frames.
    filter: Filter,
    cpu: CpuSpectra,
    gpu: GpuState,
}

impl InverseOperation {
    pub fn new(settings: &SpectralSettings, samples: Element) -> Result<Self> {
        let framing = Framing::new(settings, samples)?;
        if framing.settings.is_two_sided && samples.parts == 1 {
            return Err(Error::unsupported(
                "real samples from two-sided spectra",
                "plan for a complex type",
            ));
        }
        let filter =
            Filter { up: settings.hop, down: 1, parts: 2, edge: Edge::Zero, ..framing.filter };
        Ok(Self { cpu: CpuSpectra::new(&framing), gpu: GpuState::default(), filter, framing })
    }

    pub fn output_format(&self) -> Format {
        Format::plain(&self.framing.filter)
    }
}

impl Operation for InverseOperation {
    fn types(&self) -> &Filter {
        &self.filter
    }

    fn output_shape(&self, shape: &[usize], _: Option<usize>) -> Result<PerAxis<usize>> {
        let &[ref others @ .., frames, bins] = shape else {
            let what = format!("inverting spectra of shape {shape:?}");
            return Err(Error::unsupported(
                what,
                "they need an axis of frames, and then one of bins",
            ));
        };
        size::expect_shape("the spectra", &[frames, self.framing.bins], &[frames, bins])?;
        let SpectralSettings { len, hop, margins, .. } = self.framing.settings;
        let trimmed = self.framing.lead() + margins.map_or(0, |[_, after]| after);
        let covered = (frames as i128 - 1) * hop as i128 + len as i128 - i128::from(trimmed);
        let samples = if frames == 0 { 0 } else { covered.max(0) as u128 };
        let samples = size::at_most("the output's length", samples, size::LIMIT / 2)?;
        Ok(others.iter().copied().chain([samples]).collect())
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let (output, bins) = (self.output_shape(arrays.shape, None)?, self.framing.bins);
        let (rank, bytes) = (output.len() - 1, self.filter.sample_bytes());
        let (lines, frames) =
            (size::product("the number of lines", &output[..rank])?, arrays.shape[rank]);
        size::product("the input's size in bytes", &[lines.max(1), frames, bins, bytes])?;
        size::product("the output's size in bytes", &[lines, output[rank], bytes])?;
        let along = Dimension {
            role: Role::Pass(0),
            filter: self.filter,
            samples: frames,
            start: self.framing.lead(),
            length: output[rank],
            strides: InOut::both(1),
        };
        let lines = OverlappedLines { along, lines, bins, conversion: arrays.conversion };
        Ok(any_call(InverseCall { operation: self, lines }))
    }

    fn held_bytes(&self) -> usize {
        self.framing.held_bytes() + self.cpu.held_bytes() + self.gpu.tables.held_bytes()
    }

    fn takes_order(&self, _: &[usize], _: Option<usize>, order: &[usize]) -> bool {
        order.is_sorted()
    }

    fn converts(&self) -> bool {
        false
    }
}

impl fmt::Debug for InverseOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SpectralSettings { len, hop, .. } = self.framing.settings;
        write!(f, "inverse of spectra of {len} samples, every {hop}")
    }
}

struct InverseCall<'a> {
    operation: &'a InverseOperation,
    lines: OverlappedLines,
}

impl Call for InverseCall<'_> {
    fn outputs(&self) -> usize {
        self.lines.lines * self.lines.along.length
    }

    fn cpu_cost(&self) -> CpuCost {
        let frames = (self.lines.lines * self.lines.along.samples) as f64;
        CpuCost::of(frames * frame_nanoseconds(&self.operation.framing), &self.lines.volume())
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((
            Method::Fft,
            format!("overlap-add of {} samples", self.operation.framing.settings.size),
        ))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.operation.cpu.inverse(&self.operation.framing, &self.lines, input, output)
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        gpu::inverse::steps(
            &self.operation.gpu,
            &self.operation.framing,
            &self.lines,
            allocator,
            take,
        )
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, _| {
            let along = self.lines.along.part(&piece.outputs[1]).on(&piece.samples[1]);
            Self {
                lines: OverlappedLines { along, lines: piece.outputs[0].len(), ..self.lines },
                ..*self
            }
        };
        in_pieces(self, self.lines.volume(), call_of, queue, input, output)
    }
}
