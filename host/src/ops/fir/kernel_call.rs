//! A call that filters several axes by one kernel of taps.

use super::backends::Backends;
use super::cpu::{CpuStencil, Whole};
use crate::array::{Method, Volume};
use crate::error::Result;
use crate::exec::{Call, CpuCost, Piece, Queue, Step, TakeStep, in_pieces};
use crate::runtime::Allocator;

pub(super) struct KernelCall<'a> {
    pub backends: &'a Backends,
    pub volume: Volume,
}

impl KernelCall<'_> {
    fn on_cpu(&self) -> (CpuStencil, Option<Whole>) {
        let recipe = CpuStencil::choose(&self.volume);
        let whole = Whole::offer(&self.volume, recipe.ns);
        (recipe, whole)
    }
}

impl Call for KernelCall<'_> {
    fn outputs(&self) -> usize {
        self.volume.outputs()
    }

    fn can_run_on_cpu(&self) -> bool {
        self.backends.is_on_host()
    }

    fn cpu_cost(&self) -> CpuCost {
        let (recipe, whole) = self.on_cpu();
        CpuCost::of(whole.map_or(recipe.ns, |whole| whole.ns), &self.volume)
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok(match self.on_cpu() {
            (_, Some(whole)) => (Method::Fft, whole.to_string()),
            (recipe, None) => (recipe.method(), recipe.to_string()),
        })
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        let (filter, (recipe, whole)) = (self.backends.cpu()?, self.on_cpu());
        match whole {
            Some(whole) if filter.run_whole(&whole, &self.volume, input, output)? => Ok(()),
            _ => filter.run_kernel(&recipe, &self.volume, input, output),
        }
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        take(Step::only(&self.backends.gpu(allocator).for_kernel(&self.volume, allocator)?))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of =
            |piece: &Piece, method| Self { volume: piece.of_volume(&self.volume, method), ..*self };
        in_pieces(self, self.volume.clone(), call_of, queue, input, output)
    }
}
