//! One filter in one precision: what it keeps between calls, and how a call runs.

use std::sync::{Arc, Mutex, OnceLock};

use super::fft::{self, Spectra};
use super::frames::Call;
use super::recipe::Recipe;
use super::scratch::ScratchPool;
use super::simd::Real;
use super::{direct, tiles};
use crate::error::Result;
use crate::lock::lock;
use crate::problem::{Filter, Problem};
use crate::size::Bytes;

pub(super) struct Engine<R: Real> {
    filter: Filter,
    taps: Arc<Bytes>,
    phases: OnceLock<Vec<R>>,
    /// One entry for each transform size used so far.
    spectra: Mutex<Vec<Arc<Spectra<R>>>>,
    pub scratch: ScratchPool<R>,
}

impl<R: Real> Engine<R> {
    pub fn new(filter: Filter, taps: Arc<Bytes>) -> Self {
        let (phases, spectra, scratch) = Default::default();
        Self { filter, taps, phases, spectra, scratch }
    }

    pub fn run(&self, problem: &Problem, input: &[R], output: &mut [R]) -> Result<()> {
        let (recipe, call) = (Recipe::choose(problem), Call { problem, input });
        match recipe.transform {
            None => {
                let phases = self.phases()?;
                tiles::for_each(
                    &self.scratch,
                    problem,
                    &recipe,
                    output,
                    &|tile, scratch, output| direct::filter(&call, phases, tile, scratch, output),
                )
            }
            Some(size) => {
                let spectra = self.spectra(size)?;
                tiles::for_each(
                    &self.scratch,
                    problem,
                    &recipe,
                    output,
                    &|tile, scratch, output| fft::filter(&call, &spectra, tile, scratch, output),
                )
            }
        }
    }

    fn phases(&self) -> Result<&[R]> {
        if let Some(phases) = self.phases.get() {
            return Ok(phases);
        }
        let phases = direct::sort_by_phase(&self.filter, bytemuck::cast_slice(&self.taps))?;
        Ok(self.phases.get_or_init(|| phases))
    }

    fn spectra(&self, size: usize) -> Result<Arc<Spectra<R>>> {
        let mut known = lock(&self.spectra);
        if let Some(spectra) = known.iter().find(|spectra| spectra.size() == size) {
            return Ok(spectra.clone());
        }
        let spectra = Arc::new(Spectra::new(&self.filter, bytemuck::cast_slice(&self.taps), size)?);
        known.push(spectra.clone());
        Ok(spectra)
    }
}
