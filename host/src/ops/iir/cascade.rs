//! Second-order sections in series, for one filter or for each of several.

use std::sync::{LazyLock, OnceLock};

use num_complex::Complex64;

use super::decay;
use super::section::{Section, SectionTable};
use super::single::{self, Scaled};
use super::wide::Wide;
use crate::error::Result;
use crate::exec::cache::kept;
use crate::{interrupt, size};

/// It passes each sample as it is, and so makes a pass that only pads, converts or marks NaNs.
pub(super) static IDENTITY: LazyLock<Cascade> =
    LazyLock::new(|| Cascade::new(vec![Section::IDENTITY], 1));

pub(crate) struct Cascade {
    /// Filter after filter. It is empty if each call brings them.
    sections: Vec<Section>,
    pub per_call: Option<PerCall>,
    /// The sections in a filter.
    pub len: usize,
    /// [`Cascade::memory`] of any samples, and of integers.
    memories: [Option<usize>; 2],
    is_real: bool,
    /// The sections' tables for the CPU.
    tables: OnceLock<Vec<SectionTable>>,
    single: OnceLock<Option<Scaled>>,
}

/// The shape of coefficients that lie on a GPU, in double precision: for each section a numerator and a denominator.
#[derive(Clone, Copy)]
pub(crate) struct PerCall {
    pub filters: usize,
    /// Those of a numerator and of a denominator.
    pub lengths: [usize; 2],
    /// The reals in a coefficient.
    pub parts: usize,
}

impl Cascade {
    pub(super) fn new(sections: Vec<Section>, len: usize) -> Self {
        let memories = [decay::NEGLIGIBLE, decay::NEGLIGIBLE_OF_INTEGERS]
            .map(|share| longest_decay(&sections, len, share));
        let is_real = sections.iter().all(Section::is_real);
        Self {
            sections,
            per_call: None,
            len,
            memories,
            is_real,
            tables: OnceLock::new(),
            single: OnceLock::new(),
        }
    }

    pub(super) fn per_call(shape: PerCall, len: usize) -> Self {
        Self {
            per_call: Some(shape),
            memories: [None; 2],
            is_real: shape.parts == 1,
            ..Self::new(Vec::new(), len)
        }
    }

    /// The same filters with any [`Section::cancelled`] ones in place.
    pub(super) fn cancelled(&self) -> Option<Self> {
        let all = self.sections.iter().map(|section| section.cancelled().unwrap_or(*section));
        let has_any = self.sections.iter().any(|section| section.cancelled().is_some());
        has_any.then(|| Self::new(all.collect(), self.len))
    }

    /// The number of filters.
    pub fn count(&self) -> usize {
        self.per_call.map_or(self.sections.len() / self.len, |shape| shape.filters)
    }

    pub fn filter(&self, number: usize) -> &[Section] {
        &self.sections[number * self.len..][..self.len]
    }

    pub(super) fn is_real(&self) -> bool {
        self.is_real
    }

    /// The samples after which it has forgotten one, if it is known to decay.
    pub(super) fn memory(&self, is_of_integers: bool) -> Option<usize> {
        self.memories[usize::from(is_of_integers)]
    }

    /// What runs in its place in single precision, if anything may.
    pub(super) fn single(&self) -> Option<&Scaled> {
        let is_candidate = self.is_real && self.per_call.is_none() && self.count() == 1;
        self.single.get_or_init(|| is_candidate.then(|| single::scaled(&self.sections))?).as_ref()
    }

    /// The magnitude of the pole farthest from the origin.
    pub(super) fn radius(&self) -> f64 {
        self.sections.iter().flat_map(Section::radii).fold(0.0, f64::max)
    }

    /// [`decay::samples`] for the slowest filter.
    pub(super) fn decay(&self, tolerance: f64) -> Option<usize> {
        longest_decay(&self.sections, self.len, tolerance)
    }

    /// Each section's state under a constant input of 1 to its filter.
    pub(super) fn steady_states(&self, filter: usize) -> impl Iterator<Item = [Wide; 2]> {
        let mut level = Wide::from(Complex64::ONE);
        self.filter(filter).iter().map(move |section| section.steady_state(&mut level))
    }

    /// A table for each section of each filter, for threads of `thread_len` samples.
    pub(super) fn tables(&self, thread_len: usize) -> Result<Vec<SectionTable>> {
        let mut tables = Vec::new();
        size::reserve(&mut tables, self.sections.len())?;
        for filter in 0..self.count() {
            interrupt::check()?;
            let sections = self.filter(filter).iter().zip(self.steady_states(filter));
            tables.extend(sections.map(|(section, steady)| section.table(steady, thread_len)));
        }
        Ok(tables)
    }

    /// [`Cascade::tables`], which are kept. The CPU reads nothing that depends on the length of a thread.
    pub(super) fn cpu_tables(&self) -> Result<&[SectionTable]> {
        kept(&self.tables, || self.tables(1)).map(Vec::as_slice)
    }

    pub(super) fn held_bytes(&self) -> usize {
        size_of_val(&*self.sections) + self.tables.get().map_or(0, |tables| size_of_val(&**tables))
    }
}

/// [`decay::samples`] for the slowest of some filters of `len` sections.
pub(super) fn longest_decay(sections: &[Section], len: usize, tolerance: f64) -> Option<usize> {
    sections.chunks(len).try_fold(0, |longest: usize, filter| {
        let samples = decay::samples(filter.iter().flat_map(Section::radii), tolerance)?;
        Some(longest.max(samples as usize + 2 * len + 1))
    })
}
