//! One filter in one precision: what it keeps between calls, and how a call runs.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use firnace_kernels::block::tap_box::TapBox;

use super::direct::PhaseTaps;
use super::fft::Spectra;
use super::frames::HostProblem;
use super::recipe::{CpuAlgorithm, CpuRecipe};
use super::repair::{Windows, summarise};
use super::scratch::ScratchPool;
use super::tiles::TileWork;
use super::zero_sum::ZeroSum;
use super::{box_mean, convert, direct, few_outputs, fft, tiles};
use crate::array::{Filter, InOut, PerAxis, Volume};
use crate::error::Result;
use crate::exec::simd::Real;
use crate::lock::lock;
use crate::ops::fir::flat::Flat;
use crate::ops::fir::problem::{ALONG, Part, Problem};
use crate::size::{self, Bytes};

/// The size of a transform, and the range of each filter's reversed taps that has a spectrum.
type SpectraKey = (usize, Range<usize>);

pub(crate) struct CpuEngine<R: Real> {
    filter: Filter,
    taps: Arc<Bytes>,
    /// Where the taps lie, if they are a kernel of several dimensions with gaps between its rows.
    spread: Option<TapBox>,
    phases: OnceLock<Vec<R>>,
    zero_sum: OnceLock<Option<ZeroSum>>,
    spectra: Mutex<Vec<(SpectraKey, Arc<Spectra<R>>)>>,
    /// A kernel of several dimensions as the long filters that these copies make of it.
    flattened: Mutex<Vec<(Volume, Arc<Self>)>>,
    pub scratch: ScratchPool<R>,
}

impl<R: Real> CpuEngine<R> {
    pub fn new(filter: Filter, taps: Arc<Bytes>) -> Self {
        let (phases, zero_sum, spectra, flattened, scratch) = Default::default();
        Self { filter, taps, spread: None, phases, zero_sum, spectra, flattened, scratch }
    }

    /// The memory of its taps, its tables and its idle scratch.
    pub fn held_bytes(&self) -> usize {
        let phases = self.phases.get().map_or(0, |phases| size_of_val(&**phases));
        let spectra: usize = lock(&self.spectra).iter().map(|(_, made)| made.held_bytes()).sum();
        let flat: usize = lock(&self.flattened).iter().map(|(_, made)| made.held_bytes()).sum();
        self.taps.len() + phases + spectra + flat + self.scratch.held_bytes()
    }

    pub fn run(&self, problem: &Problem, input: &[R], output: &mut [R]) -> Result<()> {
        let (recipe, call) = (CpuRecipe::choose(problem), HostProblem { problem, input });
        let mut for_each =
            |work: &TileWork<R>| tiles::for_each(&self.scratch, problem, &recipe, output, work);
        let Filter { skipped, len, .. } = problem.filter;
        // Taps that were trimmed away meet zeros, so the others alone do not cancel.
        let zero_sum = self.zero_sum().filter(|_| len == self.filter.len);
        let windows = || {
            let outputs = (recipe.tile[ALONG].min(problem.length) - 1) * problem.filter.down + 1;
            let ns = recipe.ns_per_output * recipe.tile[ALONG].min(problem.length) as f64;
            Windows::new(&problem.filter, self.shape(len), zero_sum, outputs, ns)
        };
        match recipe.way {
            CpuAlgorithm::Direct => {
                let taps = self.phases(skipped)?;
                for_each(&|tile, scratch, output| {
                    direct::filter(&call, (taps, zero_sum), tile, scratch, output)
                })
            }
            CpuAlgorithm::BoxMean => {
                for_each(&|tile, scratch, output| box_mean::filter(&call, tile, scratch, output))
            }
            CpuAlgorithm::OverlapSave(size) => {
                let taps =
                    if self.filter.up > 1 { 0..self.filter.len } else { skipped..skipped + len };
                let (spectra, windows) = (self.spectra((size, taps.clone()))?, windows());
                let reversed = |row| self.reversed(row, &taps);
                for_each(&|tile, scratch, output| {
                    fft::filter(&call, (&spectra, &reversed, &windows), tile, scratch, output)
                })
            }
            CpuAlgorithm::FewOutputs(size) => {
                let (taps, plans, windows) =
                    (self.phases(skipped)?, self.spectra((size, 0..0))?, windows());
                for_each(&|tile, scratch, output| {
                    few_outputs::filter(&call, (taps, &plans, &windows), tile, scratch, output)
                })
            }
            CpuAlgorithm::ByPhase => problem.phases().try_for_each(
                |Part { problem, offsets: InOut { output: first, .. } }| {
                    self.run(&problem, input, &mut output[first / size_of::<R>()..])
                },
            ),
        }
    }

    pub fn phases(&self, skipped: usize) -> Result<PhaseTaps<'_, R>> {
        let Filter { len, tap_parts, .. } = self.filter;
        let phases = match self.phases.get() {
            Some(phases) => phases,
            None => {
                let phases = direct::sort_by_phase(&self.filter, bytemuck::cast_slice(&self.taps))?;
                self.phases.get_or_init(|| phases)
            }
        };
        Ok(PhaseTaps { reals: &phases[skipped * tap_parts..], pitch: len * tap_parts })
    }

    pub(super) fn zero_sum(&self) -> Option<ZeroSum> {
        let taps: &[R] = bytemuck::cast_slice(&self.taps);
        *self.zero_sum.get_or_init(|| ZeroSum::of(&self.filter, taps))
    }

    /// The engine for [`Flat::problem`].
    pub fn flattened(&self, flat: &Flat, volume: &Volume) -> Result<Arc<Self>> {
        let (mut known, spreading) = (lock(&self.flattened), flat.spreading(volume));
        if let Some((_, engine)) = known.iter().find(|(other, _)| *other == spreading) {
            return Ok(engine.clone());
        }
        let (filter, windows) =
            (flat.problem(volume).filter, spreading.axes.iter().map(|axis| axis.window()));
        let mut taps = Bytes::zeroed(spreading.outputs() * filter.tap_bytes())?;
        convert::gather::<R>(
            &spreading,
            &windows.collect::<PerAxis<_>>(),
            &self.taps,
            bytemuck::cast_slice_mut(&mut taps),
        );
        let (spread, zero_sum) = (Some(flat.taps(volume)), OnceLock::from(self.zero_sum()));
        let engine = Arc::new(Self { spread, zero_sum, ..Self::new(filter, Arc::new(taps)) });
        known.push((spreading, engine.clone()));
        Ok(engine)
    }

    /// The taps of one phase of one filter, among that range of its reversed ones.
    fn row(
        &self,
        row: usize,
        range: &Range<usize>,
    ) -> impl DoubleEndedIterator<Item = &[R]> + use<'_, R> {
        let Filter { len, up, tap_parts, .. } = self.filter;
        let taps: &[R] = &bytemuck::cast_slice(&self.taps)[row / up * len * tap_parts..];
        let reversed = (range.start + row % up..range.end).step_by(up);
        reversed.rev().map(move |tap| &taps[(len - 1 - tap) * tap_parts..][..tap_parts])
    }

    /// Those taps reversed, as reals.
    fn reversed(&self, row: usize, range: &Range<usize>) -> Result<Vec<R>> {
        let mut reals = Vec::new();
        size::reserve(&mut reals, range.len().div_ceil(self.filter.up) * self.filter.tap_parts)?;
        reals.extend(self.row(row, range).rev().flatten());
        Ok(reals)
    }

    /// Where the taps of a row lie, if it has `len`.
    fn shape(&self, len: usize) -> TapBox {
        self.spread.unwrap_or(TapBox::line(len as u32))
    }

    /// With a spectrum for each phase of each filter, unless the range of taps is empty.
    pub fn spectra(&self, key: SpectraKey) -> Result<Arc<Spectra<R>>> {
        let mut known = lock(&self.spectra);
        if let Some((_, spectra)) = known.iter().find(|(other, _)| *other == key) {
            return Ok(spectra.clone());
        }
        let (Filter { count, up, .. }, (size, range)) = (self.filter, &key);
        let rows = 0..if range.is_empty() { 0 } else { count * up };
        let summaries = rows.clone().map(|row| {
            let taps = self.reversed(row, range)?;
            Ok(summarise(&self.filter, &self.shape(taps.len() / self.filter.tap_parts), &taps))
        });
        let summaries = summaries.collect::<Result<_>>()?;
        let spectra =
            Arc::new(Spectra::new(rows.map(|row| self.row(row, range)), summaries, *size)?);
        known.push((key, spectra.clone()));
        Ok(spectra)
    }
}
