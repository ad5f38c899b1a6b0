//! A call that filters several axes by one kernel of taps.

use super::backends::Backends;
use super::cpu::CpuStencil;
use crate::array::{Method, Volume};
use crate::error::Result;
use crate::exec::{Call, CpuCost, Piece, Queue, Step, TakeStep, in_pieces};
use crate::runtime::Allocator;

pub(super) struct KernelCall<'a>(pub &'a Backends, pub Volume);

impl Call for KernelCall<'_> {
    fn outputs(&self) -> usize {
        self.1.outputs()
    }

    fn can_run_on_cpu(&self) -> bool {
        self.0.is_on_host()
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(CpuStencil::choose(&self.1).ns, &self.1)
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let recipe = CpuStencil::choose(&self.1);
        Ok((recipe.method(), recipe.to_string()))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.0.cpu()?.run_kernel(&self.1, input, output)
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        take(Step::only(&self.0.gpu(allocator).for_kernel(&self.1, allocator)?))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, method| Self(self.0, piece.of_volume(&self.1, method));
        in_pieces((self, self.1.clone()), call_of, queue, input, output)
    }
}
