//! A call that splits one line into bands.

use super::bands::Bands;
use super::cpu;
use super::gpu::BandKernels;
use crate::array::Method;
use crate::error::Result;
use crate::exec::{Call, CpuCost, Piece, Queue, Step, TakeStep, in_pieces};
use crate::ops::fir::backends::Backends;
use crate::ops::fir::cpu::CpuFilter;
use crate::runtime::Allocator;

/// The taps are the prototype's.
pub(crate) struct BandsCall<'a>(pub &'a Backends, pub Bands);

impl Call for BandsCall<'_> {
    fn outputs(&self) -> usize {
        self.1.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(cpu::nanoseconds(&self.1), &self.1.volume())
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((Method::Fft, format!("{} bands", self.1.count)))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        match self.0.cpu()? {
            CpuFilter::Single(engine) => cpu::run(engine, &self.1, input, output),
            CpuFilter::Double(engine) => cpu::run(engine, &self.1, input, output),
        }
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let filter = self.0.gpu(allocator);
        take(Step::only(&BandKernels::choose(
            &filter.tables,
            self.1,
            filter.scratch_limit(allocator),
        )))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, _| {
            Self(self.0, self.1.part(piece.outputs[1].clone()).on_copy_of(&piece.samples[1]))
        };
        in_pieces((self, self.1.volume()), call_of, queue, input, output)
    }
}
