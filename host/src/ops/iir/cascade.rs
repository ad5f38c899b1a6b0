//! Second-order sections in series, for one filter or for each of several.

use std::sync::{LazyLock, OnceLock};

use num_complex::Complex64;

use super::decay;
use super::section::{Section, SectionTable};
use super::wide::Wide;
use crate::error::Result;
use crate::exec::cache::kept;
use crate::{interrupt, size};

/// It passes each sample as it is, and so makes a pass that only pads, converts or marks NaNs.
pub(super) static IDENTITY: LazyLock<Cascade> =
    LazyLock::new(|| Cascade::new(vec![Section::IDENTITY], 1));

pub(crate) struct Cascade {
    /// Filter after filter.
    sections: Vec<Section>,
    /// The sections in a filter.
    pub len: usize,
    /// The samples after which it has forgotten one, if it decays.
    pub memory: Option<usize>,
    /// The sections' tables for the CPU.
    tables: OnceLock<Vec<SectionTable>>,
}

impl Cascade {
    pub(super) fn new(sections: Vec<Section>, len: usize) -> Self {
        let memory = longest_decay(&sections, len, decay::NEGLIGIBLE);
        Self { sections, len, memory, tables: OnceLock::new() }
    }

    /// The number of filters.
    pub fn count(&self) -> usize {
        self.sections.len() / self.len
    }

    pub fn filter(&self, number: usize) -> &[Section] {
        &self.sections[number * self.len..][..self.len]
    }

    pub(super) fn is_real(&self) -> bool {
        self.sections.iter().all(|Section { b, a }| b.iter().chain(a).all(|value| value.im == 0.0))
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
        for section in &self.sections {
            interrupt::check()?;
            tables.push(section.table(thread_len));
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
