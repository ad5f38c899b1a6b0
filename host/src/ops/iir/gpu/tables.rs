//! The tables of a plan's recursion, which are uploaded when a launch first needs them.

use std::sync::OnceLock;

use bytemuck::cast_slice;
use firnace_kernels::Span;
use firnace_kernels::grid::cascade::thread_len;
use firnace_kernels::thread::section::layout;
use num_complex::Complex64;

use super::spans::{Lines, Sharing};
use crate::error::Result;
use crate::exec::cache::{Cache, Recent, Table, kept};
use crate::ops::iir::cascade::Cascade;
use crate::ops::iir::equation::{Equation, Term};
use crate::ops::iir::factoring;
use crate::ops::iir::pass::StateKind;
use crate::ops::iir::single::Scaled;
use crate::runtime::Allocator;

/// Which of a plan's cascades it is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CascadeName {
    /// In the form that has this kind of state.
    Filter(StateKind),
    Identity,
    /// That of the equation of this number.
    Feedback(usize),
}

/// One of an equation's sums.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sum {
    Forward,
    Feedback,
    /// The steady state for a level, as terms on that one sample.
    Steady,
}

#[derive(Clone, Copy, PartialEq)]
enum TableKey {
    Cascade(CascadeName),
    Single(CascadeName),
    Terms(usize, Sum),
}

pub(crate) struct GpuTables {
    /// With the reals in each of their numbers.
    made: Cache<(TableKey, usize)>,
    /// For each equation, its feedback as sections if that loses no digits.
    feedback: OnceLock<Vec<Option<Cascade>>>,
    /// By the lines, the size of the kernel's numbers and the limit of its board.
    pub(super) sharings: Recent<(Lines, usize, usize), Sharing>,
}

fn reals(values: impl Iterator<Item = Complex64>, parts: usize) -> Vec<f64> {
    values.flat_map(|value| [value.re, value.im].into_iter().take(parts)).collect()
}

/// The size of a cascade's tables.
pub(super) fn cascade_bytes(cascade: &Cascade, parts: usize) -> usize {
    cascade.count() * cascade.len * layout::PAIRS as usize * 2 * parts * size_of::<f64>()
}

impl GpuTables {
    pub fn new() -> Self {
        Self { made: Cache::default(), feedback: OnceLock::new(), sharings: Recent::default() }
    }

    pub fn held_bytes(&self) -> usize {
        let feedback = self.feedback.get().into_iter().flatten().flatten();
        self.made.held_bytes() + feedback.map(Cascade::held_bytes).sum::<usize>()
    }

    pub(super) fn feedback(
        &self,
        equations: &[Equation],
        is_real: bool,
    ) -> Result<&[Option<Cascade>]> {
        let cascade = |sections: Vec<_>| Cascade::new(sections.clone(), sections.len());
        let all = equations
            .iter()
            .map(|equation| Ok(factoring::feedback(equation, is_real)?.map(cascade)));
        kept(&self.feedback, || all.collect()).map(Vec::as_slice)
    }

    /// For a kernel that computes in `T`.
    pub(super) fn cascade<T, E>(
        &self,
        allocator: &Allocator,
        name: CascadeName,
        cascade: &Cascade,
    ) -> Result<Span<E>> {
        let parts = size_of::<T>() / size_of::<f64>();
        let address = self.made.get((TableKey::Cascade(name), parts), || {
            let tables = cascade.tables(thread_len::<T>())?;
            let reals = reals(tables.into_iter().flatten().flatten(), parts);
            allocator.upload_table(cast_slice(&reals)).map(Table::Owned)
        })?;
        Ok(Span::new(address, (cascade_bytes(cascade, parts) / size_of::<E>()) as u64))
    }

    /// For the kernels in single precision.
    pub(super) fn single<E>(
        &self,
        allocator: &Allocator,
        name: CascadeName,
        scaled: &Scaled,
    ) -> Result<Span<E>> {
        let address = self.made.get((TableKey::Single(name), 1), || {
            let tables = Cascade::new(scaled.sections.clone(), scaled.sections.len())
                .tables(thread_len::<f32>())?;
            let reals =
                Vec::from_iter(tables.into_iter().flatten().flatten().map(|value| value.re as f32));
            allocator.upload_table(cast_slice(&reals)).map(Table::Owned)
        })?;
        Ok(Span::new(address, scaled.sections.len() as u64 * u64::from(layout::PAIRS)))
    }

    /// The factors and the lags of a sum of equation `number`.
    pub(super) fn terms<T>(
        &self,
        allocator: &Allocator,
        (number, equation): (usize, &Equation),
        sum: Sum,
    ) -> Result<(Span<T>, Span<u32>)> {
        let parts = size_of::<T>() / size_of::<f64>();
        let given = if sum == Sum::Forward { &equation.forward } else { &equation.feedback };
        let len = if sum == Sum::Steady { equation.order } else { given.len() };
        let address = self.made.get((TableKey::Terms(number, sum), parts), || {
            let mut steady: Vec<Term> = Vec::new();
            if sum == Sum::Steady {
                steady.extend((0..len).rev().zip(equation.steady_state_backwards()));
                steady.reverse();
            }
            let terms = if sum == Sum::Steady { &steady } else { given };
            let lags = Vec::from_iter(terms.iter().map(|&(lag, _)| lag as u32));
            let factors = reals(terms.iter().map(|&(_, factor)| factor), parts);
            allocator
                .upload_table(&[cast_slice(&factors), cast_slice::<_, u8>(&lags)].concat())
                .map(Table::Owned)
        })?;
        Ok((
            Span::new(address, len as u64),
            Span::new(address + (len * size_of::<T>()) as u64, len as u64),
        ))
    }
}
