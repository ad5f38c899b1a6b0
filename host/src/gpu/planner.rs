//! Choosing kernels: a pure function from a problem and a card's facts to a recipe.

#[cfg(test)]
mod tests;

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::call::Call;
use super::kernels::{ByPhase, Family, InPlace, Kernels, Offer, Staged, cheapest};
use crate::error::{Error, Result};
use crate::problem::{Filter, Method, Problem};

/// A display's watchdog allows about two seconds. Estimates may be several times too low.
const WATCHDOG_MICROSECONDS: f64 = 200_000.0;

/// Launches take about this many outputs at most, so that kernels can count them in 32 bits.
const LAUNCH_OUTPUTS: usize = 1 << 29;

/// How a problem runs on a GPU, as plain data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    way: Way,
    /// The `outer`, `length` and `inner` of the largest part that is launched at once.
    most: [usize; 3],
    pub method: Method,
    pub scratch_bytes: usize,
    pub table_bytes: usize,
    pub microseconds: f64,
}

#[derive(Clone, Copy, Debug)]
enum Way {
    InPlace(InPlace),
    Staged(Staged),
    ByPhase(ByPhase),
}

impl Recipe {
    /// The fastest. It takes more than `scratch_bytes` only if the filter's length demands it.
    pub fn choose<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        scratch_bytes: usize,
    ) -> Result<Self> {
        let (whole, [outer, length, inner]) =
            (problem, problem.cut_in(problem.outputs().div_ceil(LAUNCH_OUTPUTS)));
        let problem = &Problem { outer, length, inner, ..*whole };
        let offers = [
            Self::of(InPlace::offer(kernels, problem, scratch_bytes), Way::InPlace, problem),
            Self::of(Staged::offer(kernels, problem, scratch_bytes), Way::Staged, problem),
            Self::of(ByPhase::offer(kernels, problem, scratch_bytes), Way::ByPhase, problem),
        ];
        let (mut recipe, cycles) =
            cheapest(offers).ok_or_else(|| refusal(kernels.forced, problem))?;
        let microseconds = cycles / f64::from(kernels.facts.megahertz);
        if kernels.facts.watchdog {
            recipe.most = problem.cut_in((microseconds / WATCHDOG_MICROSECONDS).ceil() as usize);
        }
        recipe.microseconds = microseconds * whole.outputs() as f64 / problem.outputs() as f64;
        Ok(recipe)
    }

    fn of<F: Family>(offer: Offer<F>, way: fn(F) -> Way, problem: &Problem) -> Offer<Self> {
        let (family, cycles) = offer?;
        let recipe = Self {
            way: way(family),
            most: [problem.outer, problem.length, problem.inner],
            method: family.method(),
            scratch_bytes: family.scratch_bytes(),
            table_bytes: family.table_bytes(problem),
            microseconds: 0.0,
        };
        Some((recipe, cycles))
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &Call<'_>,
    ) -> Result<()> {
        call.parts(self.most).try_for_each(|part| match &self.way {
            Way::InPlace(recipe) => recipe.launch(kernels, &part),
            Way::Staged(recipe) => recipe.launch(kernels, &part),
            Way::ByPhase(recipe) => recipe.launch(kernels, &part),
        })
    }
}

fn refusal(forced: Option<&'static str>, problem: &Problem) -> Error {
    let Filter { len, up, down, method, .. } = problem.filter;
    let reason = format!(
        "it does not take these samples in this layout, with {len} taps, rate {up}/{down} and method {method:?}"
    );
    Error::KernelRefused { kernel: forced.unwrap_or("fft"), reason }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.way {
            Way::InPlace(recipe) => recipe.fmt(f),
            Way::Staged(recipe) => recipe.fmt(f),
            Way::ByPhase(recipe) => recipe.fmt(f),
        }
    }
}
