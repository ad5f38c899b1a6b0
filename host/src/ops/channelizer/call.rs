//! A call that splits one line into bands.

use super::bands::Bands;
use super::cpu;
use super::gpu::BandKernels;
use crate::array::Method;
use crate::error::Result;
use crate::exec::{Call, CpuCost, Piece, Queue, Step, TakeStep, in_pieces};
use crate::ops::fir::backends::Backends;
use crate::ops::fir::cpu::CpuFilter;
use crate::ops::fir::problem::ALONG;
use crate::runtime::Allocator;

pub(crate) struct BandsCall<'a> {
    /// The low-pass filter that all bands share.
    pub prototype: &'a Backends,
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
        match self.prototype.cpu()? {
            CpuFilter::Single(engine) => cpu::run(engine, &self.bands, input, output),
            CpuFilter::Double(engine) => cpu::run(engine, &self.bands, input, output),
        }
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let filter = self.prototype.gpu(allocator);
        take(Step::only(&BandKernels::choose(
            &filter.tables,
            self.bands,
            filter.scratch_limit(allocator),
        )))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, _| {
            let frames = self.bands.part(piece.outputs[ALONG].clone());
            Self { bands: frames.on_copy_of(&piece.samples[ALONG]), ..*self }
        };
        in_pieces(self, self.bands.volume(), call_of, queue, input, output)
    }
}
