//! The taps of a plan along one axis, which are its own or a recursive filter's response.

use crate::error::Result;
use crate::ops::channelizer::operation::FilterBank;
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::line::LineFilter;
use crate::ops::iir::response::RecursiveFilter;
use crate::plan::AnyPlan;

/// With the taps of its shortest calls.
pub(super) fn settings(plan: &AnyPlan) -> &LineFilter {
    let recursive = plan.downcast::<RecursiveFilter>().map(|filter| &filter.line);
    let prototype = plan.downcast::<FilterBank>().map(|bank| &bank.prototype);
    plan.downcast().or(recursive).or(prototype).expect("the plan filters one axis")
}

/// Plain taps that do for signals of any length.
pub(super) fn whole(plan: &AnyPlan) -> Result<LineFilter> {
    let line = settings(plan).clone();
    let Some(RecursiveFilter { response, .. }) = plan.downcast() else { return Ok(line) };
    let backends = response.whole()?;
    let geometry = Geometry { taps: backends.filter.len, ..line.geometry };
    Ok(LineFilter { geometry, backends, ..line })
}

/// As [`Plan::reach`](crate::Plan::reach).
pub fn reach(plan: &AnyPlan) -> Result<usize> {
    match plan.downcast() {
        Some(RecursiveFilter { response, .. }) => response.reach(),
        None => Ok(plan.operation().types().reach()),
    }
}
