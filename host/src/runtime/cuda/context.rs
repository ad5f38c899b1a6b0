//! A GPU's primary context, made current only for the length of a call.

use std::ptr;

use cust::sys;

use super::error::Outcome;
use crate::error::Result;

/// It is never released: that would free what other libraries keep in it, and starting it again
/// takes far longer than most jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Context(pub sys::CUcontext);

// SAFETY: the driver lets any thread use a context.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// Gives the thread back the context and the capture mode that it had, when dropped.
pub(super) struct Entered {
    mode: Option<sys::CUstreamCaptureMode>,
    thread: std::marker::PhantomData<*const ()>,
}

impl Context {
    /// Unlike `cust::context::Context::new`, this leaves the thread's current context alone.
    pub fn retain(device: cust::device::Device) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device.as_raw()) }
            .during("starting the GPU's context")?;
        Ok(Self(context))
    }

    /// Also lets this thread allocate and wait while other code captures a graph, which the driver
    /// would otherwise answer by ending that capture.
    pub fn enter(self) -> Result<Entered> {
        let mut entered = self.enter_to_queue()?;
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the driver swaps one value for the thread's mode.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }
            .during("setting the capture mode")?;
        entered.mode = Some(mode);
        Ok(entered)
    }

    /// Enough for a call that only queues work.
    #[inline]
    pub fn enter_to_queue(self) -> Result<Entered> {
        // SAFETY: the context is retained for good.
        unsafe { sys::cuCtxPushCurrent_v2(self.0) }.during("entering the GPU's context")?;
        Ok(Entered { mode: None, thread: std::marker::PhantomData })
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if let Some(mode) = &mut self.mode {
            // SAFETY: the driver swaps one value for the thread's mode.
            unsafe { sys::cuThreadExchangeStreamCaptureMode(mode) };
        }
        // SAFETY: this thread pushed a context, and the driver writes one handle.
        unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
    }
}
