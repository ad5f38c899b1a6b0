//! Up-sampling by transforms of any length: each phase is a filter of its own, whose outputs interleave.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::family::{Family, Kernels, Offer};
use super::staged::Staged;
use crate::error::Result;
use crate::gpu::call::Call;
use crate::problem::{Method, Problem};

#[derive(Clone, Copy, Debug)]
pub struct ByPhase(Staged);

impl Family for ByPhase {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        if problem.filter.method == Method::Direct || !problem.filter.splits_into_phases() {
            return None;
        }
        let mut phase = problem.largest_phase();
        // Even a lone phase, as at a rate of 2/2, takes this way.
        phase.output.along = phase.output.along.max(2);
        let (staged, cycles) = Staged::offer(kernels, &phase, limit)?;
        Some((Self(staged), cycles * problem.phases().len() as f64))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        call.problem.phases().try_for_each(|phase| self.0.launch(kernels, &call.at(phase)))
    }

    fn method(&self) -> Method {
        Method::Fft
    }

    fn scratch_bytes(&self) -> usize {
        self.0.scratch_bytes()
    }

    fn table_bytes(&self, problem: &Problem) -> usize {
        self.0.table_bytes(&problem.largest_phase())
    }
}

impl fmt::Display for ByPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, phase by phase", self.0)
    }
}
