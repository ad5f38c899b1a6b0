//! Spectra along one axis, and a call of them.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};

use super::cpu::{CpuSpectra, frame_nanoseconds};
use super::frames::{FramedLines, Mean};
use super::gpu;
use super::gpu::transform::GpuState;
use super::settings::{Framing, SpectralSettings};
use crate::array::{Element, Filter, Format, Method, PerAxis};
use crate::error::{Error, Result};
use crate::exec::simd::Real;
use crate::exec::{
    AnyCall, Arrays, Call, CpuCost, Operation, Piece, Queue, TakeStep, any_call, in_pieces,
};
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::problem::Problem;
use crate::runtime::Allocator;
use crate::size::{self, Bytes};

/// Host data for a mean goes through a GPU in groups of frames, each of about this many samples.
const GROUP_SAMPLES: usize = 1 << 17;
/// The sums of groups are collected on the host about this many at a time.
const GROUP_OUTPUTS: usize = 1 << 21;

pub(crate) struct SpectralOperation {
    framing: Framing,
    cpu: CpuSpectra,
    gpu: GpuState,
}

impl SpectralOperation {
    pub fn new(settings: &SpectralSettings, samples: Element) -> Result<Self> {
        let framing = Framing::new(settings, samples)?;
        Ok(Self { cpu: CpuSpectra::new(&framing), gpu: GpuState::default(), framing })
    }

    pub fn output_format(&self) -> Format {
        self.framing.format(self.framing.parts())
    }

    /// The outputs of a frame.
    pub fn width(&self) -> usize {
        self.framing.width()
    }

    /// Where the frames of a stream lie.
    pub fn geometry(&self) -> Result<Geometry> {
        if self.framing.settings.averages || self.framing.signals() > 1 {
            let reason = "stream the spectra of each signal, and combine those";
            return Err(Error::unsupported("streaming a mean or a cross spectrum", reason));
        }
        Ok(self.framing.geometry())
    }

    /// The call for a stream's rows of samples.
    pub fn call_on(&self, problem: Problem) -> SpectraCall<'_> {
        SpectraCall {
            operation: self,
            lines: FramedLines { problem, apart: None, mean: None, width: self.width() },
        }
    }

    /// The shape of one signal, and the axis in that.
    fn of_signal<'a>(
        &self,
        shape: &'a [usize],
        axis: Option<usize>,
    ) -> Result<(&'a [usize], usize)> {
        let (skipped, axis) = (self.framing.signals() - 1, axis.unwrap_or(0));
        if axis >= shape.len() {
            return Err(Error::Axis { axis, rank: shape.len() });
        } else if skipped == 1 && (axis == 0 || shape[0] != 2) {
            let what = format!("a cross spectrum along axis {axis} of an array of shape {shape:?}");
            return Err(Error::unsupported(what, "its first axis must hold the two signals"));
        }
        Ok((&shape[skipped..], axis - skipped))
    }
}

impl Operation for SpectralOperation {
    fn types(&self) -> &Filter {
        &self.framing.filter
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        let (shape, axis) = self.of_signal(shape, axis)?;
        let (mut output, frames) = (PerAxis::from(shape), self.framing.frames(shape[axis])?);
        output[axis] = frames;
        if self.framing.settings.averages && output.remove(axis) == 0 {
            return Err(Error::unsupported(
                "the mean spectrum of an empty signal",
                "it has no frames",
            ));
        }
        output.push(self.width());
        let lengths: PerAxis<_> =
            output.iter().map(|&len| len.max(1)).chain([self.output_format().bytes]).collect();
        size::product("the output's size in bytes", &lengths)?;
        Ok(output)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        self.output_shape(arrays.shape, arrays.axis)?;
        let (framing, (shape, axis)) = (&self.framing, self.of_signal(arrays.shape, arrays.axis)?);
        let product = |axes| size::product("the number of lines", axes);
        let [outer, samples, inner] =
            [product(&shape[..axis])?, shape[axis], product(&shape[axis + 1..])?];
        let bytes = framing.signals() * framing.filter.sample_bytes();
        size::product("the input's size in bytes", &[outer, samples, inner, bytes])?;
        let (start, frames) =
            (framing.filter.len as i64 - 1 - framing.lead(), framing.frames(samples)?);
        let problem = Problem::dense(framing.filter, [outer, samples, inner], start, frames);
        let lines = FramedLines {
            problem: Problem { conversion: arrays.conversion, ..problem },
            apart: (framing.signals() > 1).then_some(outer * samples * inner),
            mean: framing
                .settings
                .averages
                .then(|| Mean { group: frames, factor: 1.0 / frames as f64 }),
            width: self.width(),
        };
        Ok(any_call(SpectraCall { operation: self, lines: lines.with_dense_output() }))
    }

    fn held_bytes(&self) -> usize {
        self.framing.held_bytes() + self.cpu.held_bytes() + self.gpu.tables.held_bytes()
    }

    fn takes_order(&self, _: &[usize], _: Option<usize>, order: &[usize]) -> bool {
        order.is_sorted()
    }

    fn shortest_line(&self) -> usize {
        self.framing.filter.len
    }

    fn widens(&self, element: Element) -> bool {
        element.is_float()
    }
}

impl fmt::Debug for SpectralOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SpectralSettings { len, hop, quantity, .. } = self.framing.settings;
        write!(f, "{quantity:?} spectra of {len} samples, every {hop}")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SpectraCall<'a> {
    operation: &'a SpectralOperation,
    lines: FramedLines,
}

impl SpectraCall<'_> {
    fn in_pieces(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, _| Self {
            lines: self.lines.on_copy_of(&piece.outputs, &piece.samples),
            ..*self
        };
        in_pieces(self, self.lines.volume(), call_of, queue, input, output)
    }

    /// A piece cannot hold a long line. So it gives the sums of groups of frames, and the host adds those up.
    fn in_groups<R: Real>(
        &self,
        mean: Mean,
        queue: &Queue,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let (lines, output) =
            (FramedLines { mean: Some(mean), ..self.lines }, cast_slice_mut::<_, R>(output));
        let (groups, width) = (
            (GROUP_OUTPUTS / output.len()).clamp(1, lines.rows()),
            output.len() / lines.problem.outer,
        );
        let (mut totals, mut sums) =
            (size::zeros::<f64>(output.len())?, Bytes::zeroed(groups * size_of_val(output))?);
        for frames in size::parts(lines.problem.length, groups * mean.group) {
            let lines = lines.part(frames).with_dense_output();
            let sums = &mut sums[..lines.rows() * size_of_val(output)];
            Self { lines, ..*self }.in_pieces(queue, input, sums)?;
            for (number, row) in cast_slice::<_, R>(sums).chunks_exact(width).enumerate() {
                let totals = &mut totals[number / lines.rows() * width..];
                totals.iter_mut().zip(row).for_each(|(total, &sum)| *total += sum.into());
            }
        }
        output.iter_mut().zip(totals).for_each(|(output, total)| *output = R::round_from(total));
        Ok(())
    }
}

impl Call for SpectraCall<'_> {
    fn outputs(&self) -> usize {
        self.lines.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        let frames = self.lines.problem.outputs() as f64;
        CpuCost::of(frames * frame_nanoseconds(&self.operation.framing), &self.lines.volume())
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((Method::Fft, format!("transforms of {} samples", self.operation.framing.settings.size)))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.operation.cpu.forward(&self.operation.framing, &self.lines, input, output)
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        gpu::forward::steps(
            &self.operation.gpu,
            &self.operation.framing,
            &self.lines,
            allocator,
            take,
        )
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let Problem { filter, inner, length, .. } = self.lines.problem;
        let samples = GROUP_SAMPLES.min(queue.allocator.budget() / 256);
        let group = (samples / filter.down / inner.min(16)).max(1);
        match (self.lines.mean.filter(|_| group < length), filter.real_bytes) {
            (None, _) => self.in_pieces(queue, input, output),
            (Some(mean), 4) => self.in_groups::<f32>(Mean { group, ..mean }, queue, input, output),
            (Some(mean), _) => self.in_groups::<f64>(Mean { group, ..mean }, queue, input, output),
        }
    }
}
