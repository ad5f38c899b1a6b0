//! A filter that is ready to enter a live stream.

use std::fmt;
use std::marker::PhantomData;

use crate::api::line;
use crate::api::plan::Plan;
use crate::array::{Edge, Mode, Sample, Stored};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::live::engine::LiveFilter;

/// Taps for [`Live::replace`](crate::Live::replace), made by [`Plan::live_taps`].
///
/// Making and dropping them takes time and memory, so both belong on another thread than the pushes.
pub struct LiveTaps<T: Sample> {
    /// `None` once a stream has taken them, and had none to give back.
    pub(super) held: Option<(LiveFilter, Device)>,
    sample: PhantomData<T>,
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
        let plan = line::whole(&self.0)?;
        let is_causal = plan.geometry.mode == Mode::Causal && plan.geometry.kept.is_none();
        if !is_causal || plan.backends.filter.edge != Edge::Zero {
            let what = "a live stream with these settings";
            let advice = "use Mode::Causal, Edge::Zero and all outputs, or Plan::streaming";
            return Err(Error::unsupported(what, advice));
        }
        let live = LiveFilter::new(plan.backends, plan.pairing)?;
        Ok(LiveTaps { held: Some((live, self.device().clone())), sample: PhantomData })
    }
}

impl<T: Sample> fmt::Debug for LiveTaps<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let taps = self.held.as_ref().map(|(live, _)| live.backends.filter.len);
        f.debug_struct("LiveTaps").field("taps", &taps).finish_non_exhaustive()
    }
}
