//! A resampler as an operation.

use firnace_kernels::thread::clock::Clock;

use super::cpu;
use super::cubics::CpuCubics;
use super::gpu::CubicKernel;
use super::resampler::{Resampler, Resampling};
use super::sinc::Sinc;
use super::timing::advanced;
use crate::array::{Element, Filter, Method, PerAxis, Volume};
use crate::error::Result;
use crate::exec::{
    AnyCall, Arrays, Call, CpuCost, Operation, Piece, Queue, Step, TakeStep, any_call, in_pieces,
};
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::problem::{ALONG, Part, Problem};
use crate::runtime::{Allocator, Memory};

impl Resampler {
    /// Settings that give the shapes and strides for an array, and the first output that is kept.
    fn settings_for(&self, shape: &[usize], axis: Option<usize>) -> Result<(LineSettings, usize)> {
        let outputs = self.outputs(shape.get(axis.unwrap_or(0)).copied().unwrap_or(0))?;
        let geometry = Geometry::of_length(outputs.len());
        Ok((LineSettings { geometry, ..self.settings }, outputs.start))
    }

    /// The call for the arrays of `problem`.
    pub fn call_on(&self, problem: Problem, clock: Clock) -> AnyCall<'_> {
        any_call(Resampling { resampler: self, problem, clock })
    }
}

impl Operation for Resampler {
    fn types(&self) -> &Filter {
        &self.settings.filter
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        self.settings_for(shape, axis)?.0.output_shape(shape, axis)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let (settings, first) = self.settings_for(arrays.shape, arrays.axis)?;
        Ok(self.call_on(settings.problem_of(arrays)?.0, self.timing().clock(first as u128, 0)))
    }

    fn held_bytes(&self) -> usize {
        self.cpu_cubics.get().map_or(0, CpuCubics::bytes)
            + self.gpu_cubics.get().map_or(0, Memory::bytes)
            + self.scratch.held_bytes()
    }

    fn widens(&self, element: Element) -> bool {
        element.widens_in(self.types())
    }
}

impl Call for Resampling<'_> {
    fn outputs(&self) -> usize {
        self.problem.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(cpu::ns(self), &Volume::from(&self.problem))
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let Sinc { taps, phases, .. } = self.resampler.sinc;
        Ok((Method::Direct, format!("{taps} taps between {phases} phases")))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        match self.problem.filter.real_bytes {
            4 => cpu::run::<f32>(self, input, output),
            _ => cpu::run::<f64>(self, input, output),
        }
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        take(Step::only(&CubicKernel { call: self, allocator }))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let problem @ Problem { outer, length, inner, .. } = self.enclosing();
        // Every piece has a margin as wide as a glide strays from an even pace, so a steep one goes in halves.
        if problem.filter.len > 2 * self.resampler.sinc.taps * problem.filter.up && length > 1 {
            return [0..length / 2, length / 2..length].into_iter().try_for_each(|outputs| {
                let clock = advanced(self.clock, outputs.start as u64, 0);
                let Part { problem, offsets } = self.problem.part([0..outer, outputs, 0..inner]);
                Self { problem, clock, ..*self }.transfer(
                    queue,
                    input,
                    &mut output[offsets.output..],
                )
            });
        }
        let call_of = |piece: &Piece, _| {
            let (first, origin) = (piece.outputs[ALONG].start, piece.samples[ALONG].start);
            let clock = advanced(self.clock, first as u64, origin);
            Self { problem: problem.of_piece(piece), clock, ..*self }
        };
        in_pieces(self, Volume::from(&problem), call_of, queue, input, output)
    }
}
