//! Replacing a plan's taps.

use std::any::Any;
use std::sync::Arc;

use super::any_plan::AnyPlan;
use crate::error::{Error, Result};
use crate::ops::fir::axes::AxesFilter;
use crate::ops::fir::backends::Backends;
use crate::ops::fir::line::LineFilter;
use crate::ops::iir::cascade::PerCall;
use crate::ops::iir::causal::RecursiveFilter;
use crate::runtime::Launcher;
use crate::size::Bytes;

impl AnyPlan {
    /// For a recursion whose calls bring its coefficients: the shape of those, and the reals in each.
    pub(crate) fn coefficients_per_call(&self) -> Option<([usize; 2], usize)> {
        let cascade =
            self.downcast::<RecursiveFilter>()?.backends.recursion.given_form().cascade()?;
        let PerCall { filters, lengths, parts } = cascade.per_call?;
        Some(([filters, cascade.len * (lengths[0] + lengths[1])], parts))
    }

    /// Its taps, if others can take their place.
    pub(crate) fn replaceable_taps(&self) -> Result<&Backends> {
        let kernel = self.downcast::<AxesFilter>().filter(|filter| filter.is_kernel());
        let line = self.downcast::<LineFilter>().map(|filter| &filter.backends);
        match line.or(kernel.map(|kernel| &kernel.backends[0])) {
            Some(taps) if taps.is_baked() => Err(Error::unsupported(
                "new taps for a baked filter",
                "make it with Fir::new instead",
            )),
            Some(taps) => Ok(taps),
            None => Err(Error::unsupported(
                "new taps for a recursive or zero-phase filter, a separable filter or a channelizer",
                "make a new plan instead",
            )),
        }
    }

    /// [`Self::replaceable_taps`] to change, and whether dropped handles may still be reading their tables.
    fn own_taps(&mut self) -> Result<(&mut Backends, &mut bool)> {
        self.replaceable_taps()?;
        let advice = "drop the plan's other clones, streams and prepared handles first";
        let refusal = || Error::unsupported("replacing shared taps", advice);
        let shared = Arc::get_mut(&mut self.shared).ok_or_else(refusal)?;
        let operation: &mut dyn Any = &mut *shared.operation;
        let taps = match operation.is::<LineFilter>() {
            true => operation.downcast_mut::<LineFilter>().map(|line| &mut line.backends),
            false => operation.downcast_mut::<AxesFilter>().map(|kernel| &mut kernel.backends[0]),
        };
        Ok((taps.and_then(Arc::get_mut).ok_or_else(refusal)?, shared.has_foreign_readers.get_mut()))
    }

    /// `taps` are in the plan's precision, row after row.
    pub(crate) fn take_taps_from_host(&mut self, taps: Bytes) -> Result<()> {
        self.own_taps().map(|(backends, _)| backends.take_from_host(taps))
    }

    /// Queues the taking of rows that lie `pitch` taps apart from `address` on.
    pub(crate) fn take_taps_from_device(
        &mut self,
        launcher: Launcher<'_>,
        address: u64,
        pitch: usize,
    ) -> Result<()> {
        let allocator = self.device().gpu_queue().allocator.clone();
        let (backends, has_foreign_readers) = self.own_taps()?;
        if *has_foreign_readers {
            launcher.stream.follow_dropped_fences()?;
            *has_foreign_readers = false;
        }
        backends.take_from_device(&allocator, launcher, address, pitch)
    }
}
