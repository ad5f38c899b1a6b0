//! The scratch memory that the calls on one queue share.

use crate::error::Result;
use crate::runtime::{Allocator, Memory};

#[derive(Default)]
pub(crate) struct Workspace {
    memory: Option<Memory>,
    /// Whether a CUDA graph holds the address of `memory`.
    captured: bool,
    /// Earlier, smaller allocations that graphs may still replay on.
    outgrown: Vec<Memory>,
}

impl Workspace {
    /// Frees it, unless a graph may still replay on it.
    pub fn trim(&mut self) {
        self.memory.take_if(|_| !self.captured);
    }

    /// At least `bytes` with any contents. A larger request may move it.
    pub fn take(&mut self, allocator: &Allocator, bytes: usize) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        let memory = match self.memory.take() {
            Some(memory) if memory.bytes() >= bytes => memory,
            smaller => {
                // Otherwise it is freed here, so that the two never count against the budget together.
                let captured = std::mem::take(&mut self.captured);
                self.outgrown.extend(smaller.filter(|_| captured));
                allocator.allocate(bytes)?
            }
        };
        self.captured = self.captured || allocator.stream().is_captured();
        Ok(self.memory.insert(memory).address())
    }
}
