//! Page-locked host memory.

use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

use cust::sys;

use super::context::Context;
use super::error::{OUT_OF_MEMORY, Outcome};
use crate::error::{Error, Result};

/// No copy outlives the borrow that it was made through, so dropping this has none to wait for.
pub(super) struct PageLocked {
    context: Context,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for PageLocked {}
// SAFETY: as above.
unsafe impl Sync for PageLocked {}

impl PageLocked {
    pub fn zeroed(context: Context, bytes: usize) -> Result<Self> {
        let _entered = context.enter()?;
        let mut start = ptr::null_mut();
        // SAFETY: the driver writes one pointer.
        let outcome =
            unsafe { sys::cuMemHostAlloc(&mut start, bytes, sys::CU_MEMHOSTALLOC_PORTABLE) };
        outcome.during("pinning host memory").map_err(|error| match error {
            Error::Cuda { code: OUT_OF_MEMORY, .. } => Error::OutOfHostMemory { bytes },
            other => other,
        })?;
        let start = start.cast::<u8>();
        // SAFETY: the driver has just allocated that many bytes there.
        unsafe { start.write_bytes(0, bytes) };
        Ok(Self { context, start, bytes })
    }
}

impl Deref for PageLocked {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: allocated and initialised in `zeroed`, and borrowed with `self`.
        unsafe { slice::from_raw_parts(self.start, self.bytes) }
    }
}

impl DerefMut for PageLocked {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and the borrow is unique.
        unsafe { slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for PageLocked {
    fn drop(&mut self) {
        if let Ok(_entered) = self.context.enter() {
            // SAFETY: it came from `cuMemHostAlloc`, and nothing borrows it.
            unsafe { sys::cuMemFreeHost(self.start.cast()) };
        }
    }
}
