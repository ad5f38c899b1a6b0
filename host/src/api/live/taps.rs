//! A filter that is ready to enter a live stream.

use std::fmt;
use std::marker::PhantomData;

use super::convolver::HeldTaps;
use crate::api::line;
use crate::api::plan::Plan;
use crate::array::{Edge, Mode, Sample, Stored};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::live::engine::LiveFilter;
use crate::ops::iir::causal::RecursiveFilter;
use crate::plan::AnyPlan;

/// Sections that decay within this many samples can also enter a stream of taps.
const LONGEST_RESPONSE: usize = 1 << 20;

/// A filter for [`Live::replace`](crate::Live::replace), made by [`Plan::live_taps`].
///
/// Making and dropping it takes time and memory, so both belong on another thread than the pushes.
pub struct LiveTaps<T: Sample> {
    /// `None` once a stream has taken them, and had none to give back.
    pub(super) taps: HeldTaps,
    /// Its plan, if that is one of sections.
    pub(super) sections: Option<AnyPlan>,
    sample: PhantomData<T>,
}

/// The plan's filter if it runs as sections, with all worked out that a stream will ask of it.
pub(super) fn sections_of(plan: &AnyPlan) -> Result<Option<&RecursiveFilter>> {
    let LineSettings { filter, geometry, .. } = line::settings(plan);
    if !matches!(geometry.mode, Mode::Causal | Mode::Same)
        || geometry.kept.is_some()
        || filter.edge != Edge::Zero
    {
        let advice = "use Mode::Same or Causal, Edge::Zero and all outputs, or Plan::streaming";
        return Err(Error::unsupported("a live stream with these settings", advice));
    }
    let Some(filter) = plan.downcast::<RecursiveFilter>() else { return Ok(None) };
    filter.backends.reach()?;
    Ok(filter.backends.recursion.best_form()?.cascade().map(|_| filter))
}

pub(super) fn taps_of(plan: &AnyPlan) -> Result<(LiveFilter, Device)> {
    let whole = line::whole(plan)?;
    Ok((LiveFilter::new(whole.backends, whole.pairing)?, plan.device().clone()))
}

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Computes the tables that a [`Live`](crate::Live) stream needs to change to this plan's filter.
    ///
    /// The stream keeps its own formats and shift.
    ///
    /// # Errors
    ///
    /// As for [`Plan::live`].
    pub fn live_taps(&self) -> Result<LiveTaps<T>> {
        let Some(filter) = sections_of(&self.0)? else {
            return Ok(LiveTaps {
                taps: Some(taps_of(&self.0)?),
                sections: None,
                sample: PhantomData,
            });
        };
        let is_short = filter.backends.reach()?.is_some_and(|reach| reach <= LONGEST_RESPONSE);
        let taps = is_short.then(|| taps_of(&self.0).ok()).flatten();
        Ok(LiveTaps { taps, sections: Some(self.0.clone()), sample: PhantomData })
    }
}

impl<T: Sample> fmt::Debug for LiveTaps<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let taps = self.taps.as_ref().map(|(live, _)| live.backends.filter.len);
        f.debug_struct("LiveTaps").field("taps", &taps).finish_non_exhaustive()
    }
}
