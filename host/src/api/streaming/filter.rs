//! The filters whose outputs each depend on a window of samples.

use crate::api::line;
use crate::array::Volume;
use crate::error::Result;
use crate::exec::{AnyCall, Operation, any_call};
use crate::ops::channelizer::bands::Bands;
use crate::ops::channelizer::call::BandsCall;
use crate::ops::channelizer::operation::FilterBank;
use crate::ops::fir::line::{LineFilter, LineSettings};
use crate::ops::fir::pairing::Pairing;
use crate::ops::fir::problem::Problem;
use crate::ops::rank::RankOperation;
use crate::plan::AnyPlan;

#[derive(Clone)]
pub(super) struct WindowFilter {
    pub settings: LineSettings,
    kind: FilterKind,
}

#[derive(Clone)]
enum FilterKind {
    Taps(LineFilter),
    /// A channelizer's prototype, and its number of bands.
    Bands(LineFilter, usize),
    Rank(AnyPlan),
}

impl WindowFilter {
    pub fn of(plan: &AnyPlan) -> Result<Self> {
        if let Some(rank) = plan.downcast::<RankOperation>() {
            let settings = LineSettings {
                filter: *rank.types(),
                geometry: rank.geometry(),
                pairing: Pairing::Shared,
            };
            return Ok(Self { settings, kind: FilterKind::Rank(plan.clone()) });
        }
        let taps = line::whole(plan)?;
        let settings = taps.settings();
        Ok(match plan.downcast::<FilterBank>() {
            Some(bank) => Self { settings, kind: FilterKind::Bands(taps, bank.bands) },
            None => Self { settings, kind: FilterKind::Taps(taps) },
        })
    }

    /// The elements of each output: a channelizer's is a frame of bands.
    pub fn frame(&self) -> usize {
        if let FilterKind::Bands(_, count) = self.kind { count } else { 1 }
    }

    /// Whether its samples are floats that the converting kernels can copy.
    pub fn converts(&self) -> bool {
        !matches!(self.kind, FilterKind::Rank(_))
    }

    /// The call for rows whose first sample has this `index` in the signal.
    pub fn call(&self, problem: Problem, index: u128) -> AnyCall<'_> {
        match self.kind {
            FilterKind::Taps(ref taps) => any_call(taps.call_on_rows(problem)),
            FilterKind::Bands(ref prototype, count) => {
                let bands = Bands { problem, count, first: (index % count as u128) as usize };
                any_call(BandsCall { prototype: &prototype.backends, bands })
            }
            FilterKind::Rank(ref plan) => {
                let operation = plan.downcast::<RankOperation>().expect("it was made of one");
                any_call(operation.call_on(Volume::from(&problem)))
            }
        }
    }
}
