//! Device memory that is freed in stream order, so that nobody waits for it.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use cust::sys;

use super::context::Context;
use super::error::{OUT_OF_MEMORY, Outcome};
use super::handles::{CudaEvent, RawStream};
use crate::error::{Error, Result};
use crate::lock::lock;

const LONGEST_TRIM: Duration = Duration::from_millis(20);

/// All of its methods need the context entered.
pub(super) struct Heap {
    /// Runs nothing but allocations and the uploads of tables, so waiting for it is short.
    pub fresh: RawStream,
    /// Follows the work that may use memory, then frees it. Nothing else waits for this stream.
    pub retiring: RawStream,
    event: Mutex<CudaEvent>,
    /// Without stream-ordered allocation, freeing has to wait.
    has_pool: bool,
}

impl Heap {
    pub fn new(context: Context, has_pool: bool) -> Result<Self> {
        let (fresh, retiring) = (RawStream::new(context)?, RawStream::new(context)?);
        Ok(Self { fresh, retiring, event: Mutex::new(CudaEvent::for_ordering(context)?), has_pool })
    }

    pub fn allocate(&self, bytes: usize, pooled: bool) -> Result<u64> {
        let attempt = || self.try_to_allocate(bytes, pooled && self.has_pool);
        match attempt() {
            // Memory that was dropped may be waiting for its work to end.
            Err(Error::OutOfDeviceMemory { .. }) => {
                self.retiring.synchronize().and_then(|()| attempt())
            }
            outcome => outcome,
        }
    }

    fn try_to_allocate(&self, bytes: usize, pooled: bool) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the driver writes one address, and the stream is alive.
        let outcome = unsafe {
            match pooled {
                true => sys::cuMemAllocAsync(&mut address, bytes, self.fresh.handle),
                false => sys::cuMemAlloc_v2(&mut address, bytes),
            }
        };
        match outcome.during("allocating device memory") {
            Ok(()) if pooled => self.fresh.synchronize().map(|()| address),
            Ok(()) => Ok(address),
            Err(Error::Cuda { code: OUT_OF_MEMORY, .. }) => Err(Error::OutOfDeviceMemory { bytes }),
            Err(other) => Err(other),
        }
    }

    /// The driver's pool keeps freed memory until something waits for the stream that freed it.
    /// Behind long work that is left to a later wait of the program's.
    pub fn trim(&self) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < LONGEST_TRIM {
            if self.retiring.is_idle() {
                return self.retiring.synchronize();
            }
            thread::sleep(LONGEST_TRIM / 100);
        }
        Ok(())
    }

    /// Frees `addresses` once all that is now queued on `user` has ended. After an error they stay
    /// in the list, since work may still be using them.
    pub fn free_after(&self, user: &RawStream, addresses: &mut Vec<u64>) -> Result<()> {
        self.retiring.follow(user, &lock(&self.event))?;
        if !self.has_pool {
            self.retiring.synchronize()?;
        }
        addresses.drain(..).try_for_each(|address| {
            // SAFETY: it came from `allocate`, its one owner is gone, and it is freed after its work.
            let outcome = unsafe {
                match self.has_pool {
                    true => sys::cuMemFreeAsync(address, self.retiring.handle),
                    false => sys::cuMemFree_v2(address),
                }
            };
            outcome.during("freeing device memory")
        })
    }
}
