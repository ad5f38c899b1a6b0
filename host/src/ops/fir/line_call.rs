//! A call that filters one axis.

use std::ops::Deref;

use super::backends::Backends;
use super::cpu;
use super::pairing::Batch;
use super::problem::Part;
use crate::array::Method;
use crate::error::Result;
use crate::exec::{Call, CpuCost, Piece, Queue, Step, TakeStep, in_pieces};
use crate::runtime::Allocator;

pub(crate) struct LineCall<B> {
    /// Borrowed from a plan, or shared with the impulse response that made them.
    pub backends: B,
    pub batch: Batch,
}

impl<B: Deref<Target = Backends> + Send + Sync> Call for LineCall<B> {
    fn outputs(&self) -> usize {
        self.batch.outputs()
    }

    fn can_run_on_cpu(&self) -> bool {
        self.backends.is_on_host()
    }

    fn cpu_cost(&self) -> CpuCost {
        let Batch { first, count, .. } = &self.batch;
        let each = cpu::CpuRecipe::choose(first).ns_per_output * first.outputs() as f64;
        let CpuCost { ns, bytes } = CpuCost::of(each, &first.into());
        CpuCost { ns: *count as f64 * ns, bytes: *count as f64 * bytes }
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        if let Some(whole) = cpu::Whole::of_lines(&self.batch.first) {
            return Ok((Method::Fft, whole.to_string()));
        }
        let recipe = cpu::CpuRecipe::choose(&self.batch.first);
        Ok((recipe.method(), recipe.to_string()))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.batch.parts().try_for_each(|Part { problem, offsets }| {
            self.backends.cpu()?.run(
                &problem,
                &input[offsets.input..],
                &mut output[offsets.output..],
            )
        })
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        take(Step::only(&self.backends.gpu(allocator).for_lines(self.batch, allocator)?))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.batch.parts().try_for_each(|Part { problem, offsets }| {
            let call_of = |piece: &Piece, method| {
                let mut part = problem.of_piece(piece);
                part.filter.method = method;
                LineCall { backends: &*self.backends, batch: part.into() }
            };
            let whole = LineCall { backends: &*self.backends, batch: problem.into() };
            in_pieces(
                &whole,
                (&problem).into(),
                call_of,
                queue,
                &input[offsets.input..],
                &mut output[offsets.output..],
            )
        })
    }
}
