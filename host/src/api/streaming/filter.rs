//! The filters whose outputs each depend on a window of samples.

use firnace_kernels::thread::clock::Clock;

use crate::api::line;
use crate::array::Volume;
use crate::error::{Error, Result};
use crate::exec::{AnyCall, any_call};
use crate::ops::fir::line::{LineFilter, LineSettings};
use crate::ops::fir::pairing::Pairing;
use crate::ops::fir::problem::Problem;
use crate::ops::rank::RankOperation;
use crate::ops::resample::{Resampler, Timing};
use crate::ops::spectral::channelizer::operation::FilterBank;
use crate::ops::spectral::{InverseOperation, SpectralOperation};
use crate::plan::AnyPlan;

#[derive(Clone)]
pub(super) struct WindowFilter {
    pub settings: LineSettings,
    plan: AnyPlan,
    /// The plan's own, or the response of its recursion. `None` for another operation.
    taps: Option<LineFilter>,
}

impl WindowFilter {
    pub fn of(plan: &AnyPlan) -> Result<Self> {
        if plan.downcast::<InverseOperation>().is_some() {
            return Err(Error::unsupported(
                "streaming an inverse",
                "invert chunks of frames that overlap",
            ));
        }
        let spectra =
            plan.downcast::<SpectralOperation>().map(SpectralOperation::geometry).transpose()?;
        if let Some(&Resampler { settings, .. }) = plan.downcast() {
            return Ok(Self { settings, plan: plan.clone(), taps: None });
        }
        let (settings, taps) =
            match spectra.or(plan.downcast::<RankOperation>().map(RankOperation::geometry)) {
                Some(geometry) => (
                    LineSettings {
                        filter: *plan.operation().types(),
                        geometry,
                        pairing: Pairing::Shared,
                    },
                    None,
                ),
                None => line::whole(plan).map(|taps| (taps.settings(), Some(taps)))?,
            };
        Ok(Self { settings, plan: plan.clone(), taps })
    }

    /// The elements of each output: a frame's bins or bands, or else 1.
    pub fn frame(&self) -> usize {
        let bands = self.plan.downcast::<FilterBank>().map(|bank| bank.bands);
        bands.or(self.plan.downcast().map(SpectralOperation::width)).unwrap_or(1)
    }

    /// Whether its samples are floats that the converting kernels can copy.
    pub fn converts(&self) -> bool {
        self.plan.downcast::<RankOperation>().is_none()
    }

    /// Where its outputs lie, if its geometry does not tell.
    pub fn timing(&self) -> Option<Timing> {
        self.plan.downcast().map(Resampler::timing)
    }

    pub fn group_delay(&self) -> f64 {
        line::group_delay(&self.plan)
    }

    /// The call for rows whose first sample has this `index` in the signal. A `clock` is that of its [`Self::timing`].
    pub fn call(&self, problem: Problem, index: u128, clock: Option<Clock>) -> AnyCall<'_> {
        if let Some((resampler, clock)) = self.plan.downcast::<Resampler>().zip(clock) {
            resampler.call_on(problem, clock)
        } else if let Some(bank) = self.plan.downcast::<FilterBank>() {
            bank.call_on(problem, (index % bank.bands as u128) as usize)
        } else if let Some(spectra) = self.plan.downcast::<SpectralOperation>() {
            any_call(spectra.call_on(problem))
        } else if let Some(rank) = self.plan.downcast::<RankOperation>() {
            any_call(rank.call_on(Volume::from(&problem)))
        } else {
            any_call(self.taps.as_ref().expect("any other has taps").call_on_rows(problem))
        }
    }
}
