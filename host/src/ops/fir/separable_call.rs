//! A call that filters several axes, each by taps of its own.

use std::sync::Arc;

use firnace_kernels::grid::separable::Join;

use super::backends::Backends;
use super::cpu::{self, CpuFilter};
use super::gpu::Passes;
use crate::array::{Method, PerAxis, Volume};
use crate::error::{Error, Result};
use crate::exec::{Call, CpuCost, Piece, Queue, TakeStep, in_pieces};
use crate::runtime::Allocator;

pub(super) struct SeparableCall<'a> {
    /// `Role::Pass` indexes these.
    pub filters: &'a [Arc<Backends>],
    pub volume: Volume,
    /// With one, the last two filters are a second term.
    pub join: Option<Join>,
}

impl Call for SeparableCall<'_> {
    fn outputs(&self) -> usize {
        self.volume.outputs()
    }

    fn can_run_on_cpu(&self) -> bool {
        self.join.is_none() && self.filters.iter().all(|backends| backends.is_on_host())
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(cpu::separable_recipes(&self.volume).map(|(.., ns)| ns).sum(), &self.volume)
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let recipes = || cpu::separable_recipes(&self.volume).map(|(_, recipe, _)| recipe);
        let by_fft = recipes().any(|recipe| recipe.method() == Method::Fft);
        let words: Vec<_> = recipes().map(|recipe| recipe.to_string()).collect();
        Ok((if by_fft { Method::Fft } else { Method::Direct }, words.join("; then ")))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        if self.join.is_some() {
            return Err(Error::unsupported(
                "two terms on the CPU",
                "filter by each, and join them",
            ));
        }
        let filters: PerAxis<_> =
            self.filters.iter().map(|taps| taps.cpu()).collect::<Result<_>>()?;
        CpuFilter::run_passes(&filters, &self.volume, input, output)
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let filters = self.filters.iter().map(|backends| backends.gpu(allocator)).collect();
        Passes { filters, volume: &self.volume, join: self.join }.steps(allocator, take)
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of =
            |piece: &Piece, method| Self { volume: piece.of_volume(&self.volume, method), ..*self };
        in_pieces(self, self.volume.clone(), call_of, queue, input, output)
    }
}
