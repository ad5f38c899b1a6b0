//! Host memory that a GPU reaches by itself.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use super::gpu::{Gpu, HostMemory};
use crate::error::Result;
use crate::lock::lock;

/// The end of each pinned range, by its start. Every GPU reaches all of them.
static RANGES: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Whether `bytes` lie within one [`Pinned`].
pub(crate) fn is_pinned(bytes: &[u8]) -> bool {
    let (range, ranges) = (bytes.as_ptr_range(), lock(&RANGES));
    let nearest = ranges.range(..=range.start.addr()).next_back();
    nearest.is_some_and(|(_, &end)| range.end.addr() <= end)
}

/// Zeroed at first, and aligned to 16. Dropping it may wait for the whole GPU.
pub(crate) struct Pinned {
    memory: Box<dyn HostMemory>,
    bytes: usize,
}

impl Pinned {
    pub fn new(gpu: &dyn Gpu, bytes: usize) -> Result<Self> {
        let memory = gpu.pin(bytes.max(1))?;
        let start = memory.as_ptr().addr();
        lock(&RANGES).insert(start, start + bytes);
        Ok(Self { memory, bytes })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        lock(&RANGES).remove(&self.memory.as_ptr().addr());
    }
}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[..self.bytes]
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.bytes]
    }
}

/// The pinned memory that all queues of one GPU stage host data in.
///
/// It stays with the GPU because unpinning waits for the GPU, which dropping a plan must not do.
/// There is a set of buffers for each call that has run at the same time as others.
#[derive(Clone, Default)]
pub(crate) struct Staging(Arc<Mutex<Vec<Vec<Pinned>>>>);

impl Staging {
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Lends `work` at least `count` buffers of at least `bytes`, and keeps them for the next call.
    pub fn lend<V>(
        &self,
        gpu: &dyn Gpu,
        count: usize,
        bytes: usize,
        most_bytes: usize,
        work: impl FnOnce(&mut [Pinned]) -> Result<V>,
    ) -> Result<V> {
        let mut buffers = lock(&self.0).pop().unwrap_or_default();
        buffers.retain(|buffer| (bytes..=bytes.max(most_bytes / count)).contains(&buffer.len()));
        while buffers.len() < count {
            buffers.push(Pinned::new(gpu, bytes)?);
        }
        let outcome = work(&mut buffers);
        let mut sets = lock(&self.0);
        let kept: usize = sets.iter().flatten().chain(&buffers).map(|buffer| buffer.len()).sum();
        let surplus = if kept > most_bytes { sets.pop() } else { None };
        sets.push(buffers);
        // In this order, so that no other call waits while it is freed.
        drop((sets, surplus));
        outcome
    }
}
