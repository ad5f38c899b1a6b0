//! One filter in one precision: what it keeps between calls, and how a call runs.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::direct::{self, Taps};
use super::few_outputs;
use super::fft::{self, Spectra};
use super::frames::Call;
use super::recipe::{Recipe, Way};
use super::scratch::ScratchPool;
use super::simd::Real;
use super::tiles::{self, Work};
use crate::error::Result;
use crate::lock::lock;
use crate::problem::{Filter, Part, Problem};
use crate::size::Bytes;

/// The size of a transform, and the range of each filter's reversed taps that has a spectrum.
type Key = (usize, Range<usize>);

pub(super) struct Engine<R: Real> {
    filter: Filter,
    taps: Arc<Bytes>,
    phases: OnceLock<Vec<R>>,
    spectra: Mutex<Vec<(Key, Arc<Spectra<R>>)>>,
    pub scratch: ScratchPool<R>,
}

impl<R: Real> Engine<R> {
    pub fn new(filter: Filter, taps: Arc<Bytes>) -> Self {
        let (phases, spectra, scratch) = Default::default();
        Self { filter, taps, phases, spectra, scratch }
    }

    pub fn run(&self, problem: &Problem, input: &[R], output: &mut [R]) -> Result<()> {
        let (recipe, call) = (Recipe::choose(problem), Call { problem, input });
        let mut for_each =
            |work: &Work<R>| tiles::for_each(&self.scratch, problem, &recipe, output, work);
        let Filter { skipped, len, .. } = problem.filter;
        match recipe.way {
            Way::Direct => {
                let taps = self.phases(skipped)?;
                for_each(&|tile, scratch, output| {
                    direct::filter(&call, taps, tile, scratch, output)
                })
            }
            Way::OverlapSave(size) => {
                let taps =
                    if self.filter.up > 1 { 0..self.filter.len } else { skipped..skipped + len };
                let spectra = self.spectra((size, taps))?;
                for_each(&|tile, scratch, output| {
                    fft::filter(&call, &spectra, tile, scratch, output)
                })
            }
            Way::FewOutputs(size) => {
                let (taps, plans) = (self.phases(skipped)?, self.spectra((size, 0..0))?);
                for_each(&|tile, scratch, output| {
                    few_outputs::filter(&call, taps, &plans, tile, scratch, output)
                })
            }
            Way::ByPhase => {
                problem.phases().try_for_each(|Part { problem, offsets: [_, first] }| {
                    self.run(&problem, input, &mut output[first / size_of::<R>()..])
                })
            }
        }
    }

    fn phases(&self, skipped: usize) -> Result<Taps<'_, R>> {
        let Filter { len, tap_parts, .. } = self.filter;
        let phases = match self.phases.get() {
            Some(phases) => phases,
            None => {
                let phases = direct::sort_by_phase(&self.filter, bytemuck::cast_slice(&self.taps))?;
                self.phases.get_or_init(|| phases)
            }
        };
        Ok(Taps { reals: &phases[skipped * tap_parts..], pitch: len * tap_parts })
    }

    /// With a spectrum for each phase of each filter, unless the range of taps is empty.
    fn spectra(&self, key: Key) -> Result<Arc<Spectra<R>>> {
        let mut known = lock(&self.spectra);
        if let Some((_, spectra)) = known.iter().find(|(other, _)| *other == key) {
            return Ok(spectra.clone());
        }
        let (Filter { len, count, up, tap_parts, .. }, (size, range)) = (self.filter, &key);
        let rows = (0..if range.is_empty() { 0 } else { count * up }).map(|row| {
            let taps: &[R] = &bytemuck::cast_slice(&self.taps)[row / up * len * tap_parts..];
            let reversed = (range.start + row % up..range.end).step_by(up);
            reversed.rev().map(move |tap| &taps[(len - 1 - tap) * tap_parts..][..tap_parts])
        });
        let spectra = Arc::new(Spectra::new(rows, *size)?);
        known.push((key, spectra.clone()));
        Ok(spectra)
    }
}
