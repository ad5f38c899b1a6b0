//! Which outputs a stream can give, and which samples it must keep.

use crate::array::{Edge, Mode};
use crate::error::{Error, Result};
use crate::ops::fir::geometry::Geometry;
use crate::ops::resample::Timing;

#[derive(Clone, Copy, Debug)]
pub(super) struct OutputSchedule {
    geometry: Geometry,
    /// Where output 0 lies in the upsampled signal.
    start: u64,
    /// The samples that fix the edge before the signal. Until they have come, nothing is given.
    lead: u64,
    /// For a resampler that interpolates, whose geometry is only near to this.
    pub timing: Option<Timing>,
}

impl OutputSchedule {
    pub fn new<T>(geometry: Geometry, edge: &Edge<T>, timing: Option<Timing>) -> Result<Self> {
        if geometry.kept.is_some() {
            return Err(Error::unsupported(
                "streaming a range of outputs",
                "plan without Fir::outputs",
            ));
        }
        let start = geometry.start(u64::MAX);
        let reach = (geometry.taps as u64 - 1 - start) / geometry.up as u64;
        let lead = match edge {
            Edge::Wrap => {
                let reason = "the first outputs would need the signal's end";
                return Err(Error::unsupported("streaming with Edge::Wrap", reason));
            }
            Edge::Reflect => reach,
            Edge::Mirror => reach + 1,
            Edge::Zero | Edge::Constant(_) | Edge::Nearest => 0,
        };
        Ok(Self { geometry, start, lead, timing })
    }

    /// The latest samples that any output still to come can read, by reflection at the end too.
    pub fn history(&self) -> usize {
        self.geometry.taps.div_ceil(self.geometry.up) + 1
    }

    /// The outputs that `samples` settle, however the signal goes on or ends.
    pub fn settled(&self, samples: u64) -> u128 {
        if samples < self.lead {
            return 0;
        } else if let Some(timing) = &self.timing {
            return timing.settled(samples);
        }
        let known = u128::from(samples) * self.geometry.up as u128;
        let within = known.saturating_sub(self.start.into()).div_ceil(self.geometry.down as u128);
        within.min(self.geometry.wide_length(samples))
    }

    /// All outputs of a signal that ends after `samples`.
    pub fn total(&self, samples: u64) -> Result<u128> {
        let taps = self.geometry.taps;
        if self.geometry.mode == Mode::Valid && (1..taps as u64).contains(&samples) {
            return Err(Error::StreamTooShort { samples, taps });
        }
        Ok(self
            .timing
            .map_or_else(|| self.geometry.wide_length(samples), |timing| timing.total(samples)))
    }

    /// The outputs by which a signal comes out late, after so many `samples`, under a filter with that `group_delay`.
    pub fn delay(&self, samples: u64, group_delay: f64) -> f64 {
        let Geometry { up, down, .. } = self.geometry;
        match &self.timing {
            Some(timing) => group_delay * timing.ratio_at(self.settled(samples)),
            None => (group_delay * up as f64).max(self.start as f64) / down as f64,
        }
    }

    /// Where an output lies in the upsampled signal, counted from sample `origin`. A timing has a clock instead.
    pub fn position(&self, output: u128, origin: u64) -> i64 {
        if self.timing.is_some() {
            return 0;
        }
        let position = u128::from(self.start) + output * self.geometry.down as u128;
        (position - u128::from(origin) * self.geometry.up as u128) as i64
    }
}
