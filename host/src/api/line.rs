//! What the plans along one axis have in common, whichever operation they hold.

use crate::error::{Error, Result};
use crate::exec::{Operation, Tuning};
use crate::ops::fir::line::{LineFilter, LineSettings};
use crate::ops::iir::causal::RecursiveFilter;
use crate::ops::iir::response::ResponseFilter;
use crate::ops::iir::zero_phase::ZeroPhaseFilter;
use crate::ops::resample::Resampler;
use crate::ops::spectral::channelizer::operation::FilterBank;
use crate::plan::AnyPlan;

fn plain_taps(plan: &AnyPlan) -> Option<&LineFilter> {
    plan.downcast().or(plan.downcast::<FilterBank>().map(|bank| &bank.prototype))
}

pub(super) fn settings(plan: &AnyPlan) -> LineSettings {
    let settings = [
        plain_taps(plan).map(LineFilter::settings),
        plan.downcast::<RecursiveFilter>().map(|filter| filter.settings),
        plan.downcast::<ResponseFilter>().map(|filter| filter.settings),
        plan.downcast::<ZeroPhaseFilter>().map(|filter| filter.settings),
        plan.downcast::<Resampler>().map(|resampler| resampler.settings),
    ];
    settings.into_iter().flatten().next().expect("the plan filters one axis")
}

/// Plain taps that do for signals of any length: its own, or a recursive filter's response.
pub(super) fn whole(plan: &AnyPlan) -> Result<LineFilter> {
    if let Some(RecursiveFilter { settings, backends, .. }) = plan.downcast() {
        return ResponseFilter::new(*settings, backends.recursion.clone(), Tuning::default())?
            .whole();
    }
    if plan.downcast::<Resampler>().is_some() {
        let reason = "it interpolates, so it has no taps of its own";
        return Err(Error::unsupported("fading to this resampler", reason));
    }
    let reason = "it runs backwards from the end of each line, along one axis";
    let refusal = || Error::unsupported("a zero-phase filter in a stream or an image", reason);
    plan.downcast()
        .map_or_else(|| plain_taps(plan).cloned().ok_or_else(refusal), ResponseFilter::whole)
}

/// As [`Plan::reach`](crate::Plan::reach).
pub fn reach(plan: &AnyPlan) -> Result<usize> {
    match (plan.downcast::<RecursiveFilter>(), plan.downcast::<ZeroPhaseFilter>()) {
        (Some(filter), _) => filter.backends.reach_or_refusal(),
        (_, Some(filter)) => filter.reach(),
        _ if plan.downcast::<Resampler>().is_some() => Ok(plan.operation().types().reach()),
        _ => Ok(whole(plan)?.types().reach()),
    }
}

/// The samples by which a filter delays all frequencies alike: half its length if it is symmetric, and else none.
pub(super) fn group_delay(plan: &AnyPlan) -> f64 {
    if let Some(resampler) = plan.downcast::<Resampler>() {
        return resampler.sinc.taps as f64 / 2.0;
    }
    let symmetric = plain_taps(plan).map(|taps| &taps.backends).filter(|taps| taps.is_symmetric());
    symmetric.map_or(0.0, |taps| (taps.filter.len - 1) as f64 / 2.0 / taps.filter.up as f64)
}
