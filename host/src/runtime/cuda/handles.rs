//! Streams and events that know their context.
//!
//! `cust`'s own cannot serve: its streams drop the non-blocking flag and cannot wrap a caller's
//! handle, and its events work with those streams only. All but `Drop` need the context entered.

use std::ptr;
use std::time::Duration;

use cust::sys::{self, CUevent_flags, CUstream_flags};

use super::context::Context;
use super::error::Outcome;
use crate::error::Result;

pub(super) struct RawStream {
    pub context: Context,
    pub handle: sys::CUstream,
    owned: bool,
}

pub(super) struct CudaEvent {
    context: Context,
    handle: sys::CUevent,
}

// SAFETY: the driver's calls on streams and events are thread-safe.
unsafe impl Send for RawStream {}
// SAFETY: as above.
unsafe impl Sync for RawStream {}
// SAFETY: as above.
unsafe impl Send for CudaEvent {}
// SAFETY: as above.
unsafe impl Sync for CudaEvent {}

impl RawStream {
    /// A stream that does not wait for the null stream, nor hold it up.
    pub fn new(context: Context) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { sys::cuStreamCreate(&mut handle, CUstream_flags::CU_STREAM_NON_BLOCKING as u32) }
            .during("creating a stream")?;
        Ok(Self { context, handle, owned: true })
    }

    /// # Safety
    ///
    /// `handle` must be a stream of `context` that outlives the result.
    pub unsafe fn borrowed(context: Context, handle: sys::CUstream) -> Self {
        Self { context, handle, owned: false }
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamSynchronize(self.handle) }.during("waiting for the GPU")
    }

    pub fn is_idle(&self) -> bool {
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamQuery(self.handle) == sys::CUresult::CUDA_SUCCESS }
    }

    pub fn record(&self, event: &CudaEvent) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { sys::cuEventRecord(event.handle, self.handle) }.during("recording an event")
    }

    /// Holds later work back until all that is now queued on `other` has ended.
    pub fn follow(&self, other: &Self, by: &CudaEvent) -> Result<()> {
        other.record(by)?;
        self.wait_for(by)
    }

    /// Holds later work back until the event's latest recording, if any. The event is free again at once.
    pub fn wait_for(&self, event: &CudaEvent) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { sys::cuStreamWaitEvent(self.handle, event.handle, 0) }
            .during("ordering two streams")
    }

    /// Whether using it now would touch a capture: its own, or for the null stream, any other.
    pub fn is_captured(&self) -> bool {
        // An integer, since a newer driver may know of more states than `cust`'s enum does.
        let mut state = 0_u32;
        // SAFETY: the stream is alive, and the driver writes one 32-bit value.
        let outcome = unsafe { sys::cuStreamIsCapturing(self.handle, (&raw mut state).cast()) };
        state != 0 || outcome == sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        if self.owned
            && let Ok(_entered) = self.context.enter()
        {
            // SAFETY: it is ours, and the driver lets its queued work finish.
            unsafe { sys::cuStreamDestroy_v2(self.handle) };
        }
    }
}

impl CudaEvent {
    pub fn for_ordering(context: Context) -> Result<Self> {
        Self::new(context, CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    pub fn for_timing(context: Context) -> Result<Self> {
        Self::new(context, CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn new(context: Context, flags: CUevent_flags) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { sys::cuEventCreate(&mut handle, flags as u32) }.during("creating an event")?;
        Ok(Self { context, handle })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { sys::cuEventSynchronize(self.handle) }.during("waiting for the GPU")
    }

    pub fn since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both are alive, and the driver writes one float.
        unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.handle, self.handle) }
            .during("reading a timer")?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        if let Ok(_entered) = self.context.enter() {
            // SAFETY: it is ours, and the driver keeps it until a pending recording is done.
            unsafe { sys::cuEventDestroy_v2(self.handle) };
        }
    }
}
