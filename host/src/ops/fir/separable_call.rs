//! A call that filters several axes, each by taps of its own.

use std::sync::Arc;

use super::backends::Backends;
use super::cpu::{self, CpuFilter};
use super::gpu::Passes;
use crate::array::{Each, Method, Volume};
use crate::error::Result;
use crate::exec::{Call, CpuCost, Piece, Queue, TakeStep, in_pieces};
use crate::runtime::Allocator;

/// The filters are those that the volume's roles number.
pub(super) struct SeparableCall<'a>(pub &'a [Arc<Backends>], pub Volume);

impl Call for SeparableCall<'_> {
    fn outputs(&self) -> usize {
        self.1.outputs()
    }

    fn can_run_on_cpu(&self) -> bool {
        self.0.iter().all(|backends| backends.is_on_host())
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(cpu::separable_recipes(&self.1).map(|(.., ns)| ns).sum(), &self.1)
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let recipes = || cpu::separable_recipes(&self.1).map(|(_, recipe, _)| recipe);
        let by_fft = recipes().any(|recipe| recipe.method() == Method::Fft);
        let words: Vec<_> = recipes().map(|recipe| recipe.to_string()).collect();
        Ok((if by_fft { Method::Fft } else { Method::Direct }, words.join("; then ")))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        let filters: Each<_> = self.0.iter().map(|taps| taps.cpu()).collect::<Result<_>>()?;
        CpuFilter::run_passes(&filters, &self.1, input, output)
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let filters = self.0.iter().map(|backends| backends.gpu(allocator)).collect();
        Passes { filters, volume: &self.1 }.steps(allocator, take)
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of = |piece: &Piece, method| Self(self.0, piece.of_volume(&self.1, method));
        in_pieces((self, self.1.clone()), call_of, queue, input, output)
    }
}
