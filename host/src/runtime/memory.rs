//! Device memory that frees itself, and the budget that it counts against.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::gpu::Stream;
use crate::error::{Error, Result};

/// Gives out memory for work on one stream.
#[derive(Clone)]
pub(crate) struct Allocator(Arc<Ledger>);

struct Ledger {
    stream: Arc<dyn Stream>,
    budget: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
    allocations: AtomicUsize,
}

/// Device memory at a multiple of [`Memory::ALIGNMENT`]. It may be dropped while queued work still uses it.
pub(crate) struct Memory {
    allocator: Allocator,
    address: u64,
    bytes: usize,
    is_users: bool,
}

impl Allocator {
    pub fn new(stream: Arc<dyn Stream>, budget: usize) -> Self {
        let [used, peak, allocations] = [0; 3].map(AtomicUsize::new);
        Self(Arc::new(Ledger { stream, budget, used, peak, allocations }))
    }

    pub fn stream(&self) -> &Arc<dyn Stream> {
        &self.0.stream
    }

    pub fn budget(&self) -> usize {
        self.0.budget
    }

    /// As many of these bytes as a call may take for scratch memory.
    pub fn scratch_limit(&self, bytes: usize) -> usize {
        bytes.min(self.budget() / 4)
    }

    /// The bytes that count against it now.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// The most bytes that counted against the budget at one time.
    #[cfg(feature = "unstable")]
    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed)
    }

    #[cfg(feature = "unstable")]
    pub fn allocations(&self) -> usize {
        self.0.allocations.load(Relaxed)
    }

    /// Memory for the library's own use, charged to the budget.
    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        let Ledger { budget, ref used, ref peak, .. } = *self.0;
        let add = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= budget);
        let before = used
            .fetch_update(Relaxed, Relaxed, add)
            .map_err(|used| Error::Budget { needed: used.saturating_add(bytes), budget })?;
        peak.fetch_max(before + bytes, Relaxed);
        self.memory(bytes, false)
    }

    /// Memory that the user asked for. It is outside the budget, and dropping it waits for the stream.
    pub fn allocate_for_user(&self, bytes: usize) -> Result<Memory> {
        self.memory(bytes, true)
    }

    /// Copies a table to the device, without waiting for the stream.
    pub fn upload_table(&self, bytes: &[u8]) -> Result<Memory> {
        let memory = self.allocate(bytes.len())?;
        self.0.stream.gpu().upload_table(bytes, memory.address)?;
        Ok(memory)
    }

    fn memory(&self, bytes: usize, is_users: bool) -> Result<Memory> {
        // Made first, so that a failure gives the charge back.
        let mut memory = Memory { allocator: self.clone(), address: 0, bytes, is_users };
        if bytes > 0 {
            memory.address = self.0.stream.allocate(bytes, !is_users)?;
            self.0.allocations.fetch_add(1, Relaxed);
        }
        Ok(memory)
    }
}

impl Memory {
    /// Kernels take tables and scratch memory at a multiple of this.
    pub const ALIGNMENT: usize = 256;

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Ledger { stream, used, .. } = &*self.allocator.0;
        if !self.is_users {
            used.fetch_sub(self.bytes, Relaxed);
        }
        if self.address == 0 {
            return;
        }
        if self.is_users && !stream.is_captured() {
            // A fault stays with the stream, and the release keeps its order without this wait.
            _ = stream.synchronize();
        }
        stream.release(self.address);
    }
}
