//! How a problem along one axis runs: a kernel, and what is done in scratch memory around it.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::converted::Converted;
use super::family::{Family, Kernels, Offer, cheapest};
use super::list::LineKernel;
use super::transposed::Transposed;
use crate::array::Method;
use crate::error::Result;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::problem::Problem;

/// From the outside in.
#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    /// Copies that convert, where the kernel does not.
    converted: Option<Converted>,
    /// Up-sampling by transforms of any length: each phase is a filter of its own, whose outputs interleave.
    by_phase: bool,
    /// Copies that turn columns into rows and back, or drop outputs.
    transposed: Option<Transposed>,
    kernel: LineKernel,
}

impl Strategy {
    /// The fastest that has no copies to convert.
    fn unconverted<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        let around = |kernel| Self { converted: None, by_phase: false, transposed: None, kernel };
        let in_place = LineKernel::offer(kernels, problem, limit);
        let in_place = in_place.map(|(kernel, cycles)| (around(kernel), cycles));
        if !problem.conversion.is_none() {
            return in_place;
        }
        let transposed = |problem: &Problem| {
            let ((copies, kernel), cycles) = Transposed::offer(kernels, problem, limit)?;
            Some((Self { transposed: Some(copies), ..around(kernel) }, cycles))
        };
        let by_phase = || {
            let mut phase = problem.largest_phase();
            // Even a lone phase, as at a rate of 2/2, is transposed.
            phase.output.along = phase.output.along.max(2);
            let (each, cycles) = transposed(&phase)?;
            Some((Self { by_phase: true, ..each }, cycles * problem.phases().len() as f64))
        };
        let has_phases =
            problem.filter.method != Method::Direct && problem.filter.splits_into_phases();
        cheapest([in_place, transposed(problem), has_phases.then(by_phase).flatten()])
    }
}

impl Family for Strategy {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        let converted = || {
            let (copies, sum) = Converted::new(problem, limit / 2);
            let (inner, cycles) = Self::unconverted(kernels, &sum, limit - limit / 2)?;
            let cycles = copies.cycles_around(kernels.properties, problem, cycles);
            Some((Self { converted: Some(copies), ..inner }, cycles))
        };
        let converted = (!problem.conversion.is_none()).then(converted).flatten();
        cheapest([Self::unconverted(kernels, problem, limit), converted])
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let kernel = |call: &DeviceProblem<'_>| self.kernel.launch(kernels, call);
        let transposed = |call: &DeviceProblem<'_>| match &self.transposed {
            Some(copies) => copies.launch(kernels, call, kernel),
            None => kernel(call),
        };
        let phases = |call: &DeviceProblem<'_>| match self.by_phase {
            true => call.problem.phases().try_for_each(|phase| transposed(&call.at(phase))),
            false => transposed(call),
        };
        self.converted.map_or_else(|| phases(call), |copies| copies.launch(call, phases))
    }

    fn method(&self) -> Method {
        if self.by_phase { Method::Fft } else { self.kernel.method() }
    }

    fn scratch_bytes(&self) -> usize {
        let converted = self.converted.map_or(0, |copies| copies.scratch_bytes());
        converted
            + self.transposed.map_or(0, |copies| copies.scratch_bytes())
            + self.kernel.scratch_bytes()
    }

    fn table_bytes(&self, problem: &Problem) -> usize {
        self.kernel.table_bytes(&if self.by_phase { problem.largest_phase() } else { *problem })
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)?;
        let layers = [
            (self.transposed.is_some(), "through scratch memory"),
            (self.by_phase, "phase by phase"),
            (self.converted.is_some(), "converted in scratch memory"),
        ];
        layers
            .iter()
            .filter(|(is_there, _)| *is_there)
            .try_for_each(|(_, words)| write!(f, ", {words}"))
    }
}
