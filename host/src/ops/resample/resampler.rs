//! A resampler's filter and tables, and a call on lines as plain data.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use firnace_kernels::thread::clock::{Clock, SAMPLE};

use super::cubics::CpuCubics;
use super::sinc::Sinc;
use super::timing::{Ratio, Timing, advanced, first_step};
use crate::array::{Filter, MAX_RATE, Method};
use crate::error::Result;
use crate::exec::cache::kept;
use crate::exec::pool::{Buffer, Pool};
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::pairing::Pairing;
use crate::ops::fir::problem::Problem;
use crate::runtime::Memory;
use crate::size;

/// A position's units in one of the [`MAX_RATE`] places between two samples.
const PLACE: i128 = SAMPLE / MAX_RATE as i128;

pub(crate) struct Resampler {
    /// Those of the nearest filter with exact phases.
    pub settings: LineSettings,
    pub sinc: Sinc,
    pub ratio: Ratio,
    pub(super) cpu_cubics: OnceLock<CpuCubics>,
    pub(super) gpu_cubics: OnceLock<Memory>,
    pub(super) scratch: Pool<Buffer<f64>>,
}

impl Resampler {
    /// It takes the types, the edge and the outputs of `filter` and `geometry`.
    pub fn new(sinc: Sinc, ratio: Ratio, filter: Filter, geometry: Geometry) -> Self {
        let (len, up, down) = (sinc.taps * MAX_RATE, MAX_RATE, places(ratio.step()));
        let settings = LineSettings {
            filter: Filter { len, up, down, method: Method::Direct, ..filter },
            geometry: Geometry { taps: len, up, down, ..geometry },
            pairing: Pairing::Shared,
        };
        let (cpu_cubics, gpu_cubics, scratch) = Default::default();
        Self { settings, sinc, ratio, cpu_cubics, gpu_cubics, scratch }
    }

    pub fn timing(&self) -> Timing {
        Timing::new(self.ratio, self.sinc.taps, self.settings.geometry.mode)
    }

    pub(super) fn cpu_cubics(&self) -> Result<&CpuCubics> {
        kept(&self.cpu_cubics, || CpuCubics::new(&self.sinc, &self.settings.filter))
    }

    /// The numbers of the outputs that are kept, for a line of `samples`.
    pub fn outputs(&self, samples: usize) -> Result<Range<usize>> {
        let geometry = self.settings.geometry;
        geometry.length(samples)?;
        let all =
            size::at_most("the output's length", self.timing().total(samples as u64), size::LIMIT)?;
        Ok(geometry.kept.map_or(0..all, |[first, end]| first.min(all)..end.min(all)))
    }
}

fn places(step: i128) -> usize {
    ((step + PLACE / 2) / PLACE).max(1) as usize
}

impl fmt::Debug for Resampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "resampler by {:?}", self.ratio)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resampling<'a> {
    pub resampler: &'a Resampler,
    /// The arrays and the edge. The clock stands in for its start and its rates.
    pub problem: Problem,
    pub clock: Clock,
}

impl Resampling<'_> {
    /// The samples under a range of outputs.
    pub fn window(&self, outputs: &Range<usize>) -> Range<i64> {
        let after = |output: usize| (self.clock.position_of(output as u64) >> 64) as i64 + 1;
        after(outputs.start) - self.resampler.sinc.taps as i64..after(outputs.end - 1)
    }

    /// A problem with exact phases, each of whose windows holds that of the same output here.
    pub fn enclosing(&self) -> Problem {
        let (clock, last) = (&self.clock, self.problem.length as u64 - 1);
        let distance = clock.position_of(last) - clock.position;
        let down = places(distance / i128::from(last.max(1)));
        let change = first_step(&advanced(*clock, last, 0)) - first_step(clock);
        let stray = (distance - i128::from(last) * down as i128 * PLACE).abs()
            + change.abs() * i128::from(clock.gliding.min(last));
        let margin = (stray / SAMPLE) as usize + 1;
        let len = (self.resampler.sinc.taps + 2 * margin) * MAX_RATE;
        let start = (clock.position / PLACE) as i64 + (margin * MAX_RATE) as i64;
        Problem { filter: Filter { len, down, ..self.problem.filter }, start, ..self.problem }
    }
}
