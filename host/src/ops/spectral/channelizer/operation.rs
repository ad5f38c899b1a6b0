//! A channelizer, and a call of it.

use std::fmt;

use super::bands::Bands;
use super::cpu;
use super::gpu::BandKernels;
use crate::array::{Filter, Method, PerAxis};
use crate::error::Result;
use crate::exec::{
    AnyCall, Arrays, Call, CpuCost, Operation, Piece, Queue, Step, TakeStep, any_call, in_pieces,
};
use crate::ops::fir::cpu::CpuFilter;
use crate::ops::fir::line::LineFilter;
use crate::ops::fir::problem::Problem;
use crate::ops::spectral::gpu::factors::Transform;
use crate::ops::spectral::gpu::transform::GpuState;
use crate::runtime::Allocator;
use crate::size;

pub(crate) struct FilterBank {
    /// The low-pass filter that all bands share.
    pub prototype: LineFilter,
    pub bands: usize,
    gpu: GpuState,
}

impl FilterBank {
    pub fn new(prototype: LineFilter, bands: usize) -> Self {
        Self { prototype, bands, gpu: GpuState::default() }
    }

    /// The call for lines whose first sample is in branch `first`.
    pub fn call_on(&self, problem: Problem, first: usize) -> AnyCall<'_> {
        any_call(BandsCall { bank: self, bands: Bands { problem, count: self.bands, first } })
    }
}

impl Operation for FilterBank {
    fn types(&self) -> &Filter {
        self.prototype.types()
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        let mut output = self.prototype.output_shape(shape, axis)?;
        output.push(self.bands);
        let lengths: PerAxis<_> =
            output.iter().map(|&len| len.max(1)).chain([self.types().sample_bytes()]).collect();
        size::product("the output's size in bytes", &lengths)?;
        Ok(output)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        self.output_shape(arrays.shape, arrays.axis)?;
        Ok(self.call_on(self.prototype.settings().problem_of(arrays)?.0, 0))
    }

    fn held_bytes(&self) -> usize {
        self.prototype.held_bytes() + self.gpu.tables.held_bytes()
    }

    fn takes_order(&self, _: &[usize], _: Option<usize>, order: &[usize]) -> bool {
        order.is_sorted()
    }
}

impl fmt::Debug for FilterBank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bands of {:?}", self.bands, self.prototype)
    }
}

struct BandsCall<'a> {
    pub bank: &'a FilterBank,
    pub bands: Bands,
}

impl Call for BandsCall<'_> {
    fn outputs(&self) -> usize {
        self.bands.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(cpu::nanoseconds(&self.bands), &self.bands.volume())
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((Method::Fft, format!("{} bands", self.bands.count)))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        match self.bank.prototype.backends.cpu()? {
            CpuFilter::Single(engine) => cpu::run(engine, &self.bands, input, output),
            CpuFilter::Double(engine) => cpu::run(engine, &self.bands, input, output),
        }
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let (filter, types) =
            (self.bank.prototype.backends.gpu(allocator), &self.bands.problem.filter);
        let transform =
            self.bank.gpu.transform(Transform::dft(self.bands.count), types.real_bytes, allocator);
        let tables = (&filter.tables, &self.bank.gpu.tables, allocator);
        take(Step::only(&BandKernels::choose(
            tables,
            transform,
            self.bands,
            filter.scratch_limit(allocator),
        )))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, _| Self { bands: self.bands.of_piece(piece), ..*self };
        in_pieces(self, self.bands.volume(), call_of, queue, input, output)
    }
}
