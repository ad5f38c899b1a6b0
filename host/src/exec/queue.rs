//! A stream, with the memory that its calls reuse.

use std::sync::{Arc, Mutex};

use super::transfer::{Lanes, Transfer};
use super::workspace::Workspace;
use crate::error::Result;
use crate::lock::lock;
use crate::runtime::{Allocator, Gpu, Launcher, Staging, Stream};

/// What a [`Device`](crate::Device) is, unless it is the CPU.
pub(crate) struct Queue {
    pub allocator: Allocator,
    workspace: Mutex<Workspace>,
    /// One host call has the lanes at a time, which keeps their memory bounded however many threads call.
    lanes: Mutex<Lanes>,
    staging: Staging,
}

impl Queue {
    /// The first queue of a GPU.
    pub fn new(stream: Arc<dyn Stream>) -> Arc<Self> {
        Self::sharing(Staging::default(), stream, usize::MAX)
    }

    /// Another queue of the same GPU.
    pub fn sibling(&self, stream: Arc<dyn Stream>, budget: usize) -> Arc<Self> {
        Self::sharing(self.staging.clone(), stream, budget)
    }

    fn sharing(staging: Staging, stream: Arc<dyn Stream>, budget: usize) -> Arc<Self> {
        let allocator = Allocator::new(stream, budget);
        Arc::new(Self { allocator, workspace: Mutex::default(), lanes: Mutex::default(), staging })
    }

    pub fn stream(&self) -> &dyn Stream {
        &**self.allocator.stream()
    }

    pub fn gpu(&self) -> &dyn Gpu {
        self.stream().gpu()
    }

    pub fn shares_stream_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.allocator.stream(), other.allocator.stream())
    }

    pub fn shares_gpu_with(&self, other: &Self) -> bool {
        self.staging.is(&other.staging)
    }

    /// Lets `launch` queue one call, with `scratch_bytes` of the workspace to itself.
    ///
    /// It must not wait on `rayon`, which could run another call on this thread.
    pub fn enqueue(
        &self,
        scratch_bytes: usize,
        launch: impl FnOnce(Launcher<'_>, u64) -> Result<()>,
    ) -> Result<()> {
        let mut workspace = lock(&self.workspace);
        launch(Launcher::on(self.stream()), workspace.take(&self.allocator, scratch_bytes)?)
    }

    /// Frees the device memory that its calls reuse.
    pub fn trim(&self) -> Result<()> {
        *lock(&self.lanes) = Lanes::default();
        lock(&self.workspace).trim();
        self.gpu().trim()
    }

    /// Takes host data through the GPU, and returns when all of `output` is written.
    pub fn transfer(&self, transfer: &Transfer<'_>, input: &[u8], output: &mut [u8]) -> Result<()> {
        lock(&self.lanes).run(&self.allocator, &self.staging, transfer, input, output)
    }
}
