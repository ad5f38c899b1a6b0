//! Choosing GPU kernels: a pure function from a problem and a card's facts to a recipe.

mod costs;
mod facts;
mod recipe;
mod rows;
mod staged;
#[cfg(test)]
mod tests;
mod tuning;

use firnace_kernels::Complex;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::strip;
use firnace_kernels::grid::{column, lines::TAP_ALIGNMENT, separable};
use firnace_kernels::variants::{DirectKernels, SampleKernels};

use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::settings::Method;
use costs::Costs;
pub use facts::Facts;
pub(crate) use recipe::{Piece, Recipe, Rows, Transforms};
pub(crate) use tuning::Choice;
#[cfg(feature = "unstable")]
pub(crate) use tuning::KERNELS;
pub use tuning::Tuning;

/// The kernels for samples `T` and taps `H`.
pub(crate) struct Kernels<T: Packed, H: 'static> {
    pub direct: &'static DirectKernels<T, H>,
    pub samples: &'static SampleKernels<T>,
    /// For the inner passes of a long transform.
    pub points: &'static SampleKernels<Complex<T::Real>>,
}

/// All that is known of a filter before a call.
pub(crate) struct Planner<T: Packed, H: 'static> {
    pub kernels: Kernels<T, H>,
    pub facts: Facts,
    pub taps: u32,
    pub filters: usize,
    pub up: usize,
    pub down: usize,
    pub method: Method,
    /// The name of a kernel that must be used.
    pub forced: Option<&'static str>,
}

/// A recipe and the cycles that it is expected to take.
type Offer<R> = Option<(R, f64)>;

fn cheapest<R>(offers: impl IntoIterator<Item = Offer<R>>) -> Offer<R> {
    offers.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1))
}

impl<T: Packed, H> Planner<T, H> {
    /// The samples in 16 bytes.
    const VECTOR: u32 = 16 / size_of::<T>() as u32;

    /// The fastest recipe. It takes more than `scratch_bytes` only if the filter's length demands it.
    pub fn recipe(&self, problem: &Problem, scratch_bytes: usize) -> Result<Recipe> {
        let rows = problem.is_rows().then(|| self.rows(problem, self.down, scratch_bytes));
        let offers = [
            self.simple(problem),
            rows.flatten().map(|(rows, cost)| (Recipe::Rows(rows), cost)),
            self.column(problem),
            self.staged(problem, scratch_bytes),
        ];
        cheapest(offers).map(|(recipe, _)| recipe).ok_or_else(|| self.refusal())
    }

    /// Whether this filter and `along_rows` should run over an image in one pass.
    pub fn fuses_with(&self, along_rows: &Self) -> bool {
        let taps = [self.taps, along_rows.taps];
        let forced = self.forced == Some(Choice::Separable.name());
        let longest = if forced { 128 } else { costs::SEPARABLE_TAPS };
        let suits = |planner: &Self| planner.allows(Choice::Separable) && planner.taps <= longest;
        suits(self)
            && suits(along_rows)
            && separable::tile_columns::<T>(taps[1]) > if forced { 0 } else { 16 * Self::VECTOR }
            && separable::shared_bytes::<H>(taps) <= self.facts.shared_bytes_per_block
    }

    fn refusal(&self) -> Error {
        let Self { taps, up, down, method, .. } = self;
        let reason = format!(
            "it does not take these samples in this layout, with {taps} taps, rate {up}/{down} and method {method:?}"
        );
        Error::KernelRefused { kernel: self.forced.unwrap_or("fft"), reason }
    }

    fn allows(&self, choice: Choice) -> bool {
        (self.method == Method::Auto || self.method == choice.method())
            && self.forced.is_none_or(|name| name == choice.name())
    }

    fn costs(&self) -> Costs {
        Costs::new::<T, H>(self.facts)
    }

    /// The taps of a stage: all of them, or `limit`.
    fn stage(taps: u32, limit: u32) -> u32 {
        taps.min(limit).next_multiple_of(TAP_ALIGNMENT)
    }

    fn simple(&self, problem: &Problem) -> Offer<Recipe> {
        let outputs = problem.outer as f64 * problem.length as f64 * problem.inner as f64;
        let cost = self.costs().simple(outputs, f64::from(self.taps) / self.up as f64);
        self.allows(Choice::Simple).then_some((Recipe::Simple, cost))
    }

    fn column(&self, problem: &Problem) -> Offer<Recipe> {
        let suits =
            (self.up, self.down, problem.filters.per_inner) == (1, 1, 0) && !problem.is_rows();
        if !suits || !self.allows(Choice::Column) {
            return None;
        }
        let bands = problem.length.div_ceil(strip::ROWS).min(column::THREADS as usize / 32);
        let (threads, width) = (32 * bands as u32, 32 * Self::VECTOR as usize);
        let shared_bytes = self.facts.shared_bytes_per_block;
        if self.taps > 1024 || column::shared_bytes::<H>(threads, self.taps) > shared_bytes {
            return None;
        }
        let height = column::height(threads);
        let tiles = problem.length.div_ceil(height as usize);
        let strips = problem.outer as f64 * problem.inner.div_ceil(width) as f64;

        // A longer walk loads the filter's rows less often, but may leave the last round of blocks
        // half empty. It is quick only on tiles of full width.
        let longest = if problem.inner < width { 1 } else { self.taps.clamp(8, 64) as usize };
        let at_once = f64::from(column::RESIDENT * self.facts.multiprocessors);
        let start = 0.5 + 0.25 * f64::from(self.taps / height);
        let rounds = |walk: usize| (strips * tiles.div_ceil(walk) as f64 / at_once).ceil();
        let time = |walk: &usize| rounds(*walk) * (*walk as f64 + start);
        let walk = (1..=tiles.min(longest)).min_by(|a, b| time(a).total_cmp(&time(b)))?;
        let cost = self.costs().column(strips * tiles as f64, threads, self.taps);
        Some((Recipe::Column { threads, walk: walk as u32 * height }, cost))
    }
}

impl Problem {
    /// Whether each line is contiguous, in the input and in the output.
    pub(crate) fn is_rows(&self) -> bool {
        (self.inner, self.input.along, self.output.along) == (1, 1, 1)
    }
}
