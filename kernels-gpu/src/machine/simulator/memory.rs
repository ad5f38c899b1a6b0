//! Simulated device memory: its allocations, by address.

use core::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use super::storage::{NO_STORAGE, Storage};

const ALIGNMENT: u64 = 256;
/// Above 32 bits, so that a truncated address faults.
const FIRST_ADDRESS: u64 = 1 << 40;

/// Why the simulator refused to allocate, free or copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryError {
    /// The simulator, or the host under it, is out of memory.
    #[non_exhaustive]
    Exhausted {
        /// The bytes asked for.
        requested: u64,
        /// The bytes left of the simulator's capacity.
        available: u64,
    },
    /// No allocation holds a range of addresses.
    #[non_exhaustive]
    NotAllocated {
        /// Where the range starts.
        address: u64,
        /// The length in bytes.
        bytes: u64,
    },
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exhausted { requested, available } => {
                write!(
                    f,
                    "cannot allocate {requested} bytes with {available} left in the simulator"
                )
            }
            Self::NotAllocated { address, bytes } => {
                write!(f, "no allocation holds {bytes} bytes at address {address:#x}")
            }
        }
    }
}

impl core::error::Error for MemoryError {}

/// The live allocations at one moment, by address. It keeps them alive.
#[derive(Clone, Default)]
pub(super) struct Snapshot(Arc<Vec<Arc<Storage>>>);

impl Snapshot {
    /// The only allocation that can hold `address`.
    pub fn at_or_before(&self, address: u64) -> &Storage {
        let after = self.0.partition_point(|allocation| allocation.address <= address);
        after.checked_sub(1).map_or(&NO_STORAGE, |index| &self.0[index])
    }

    /// The allocation that holds a range, and the range's offset in it. An empty one lies anywhere.
    pub fn find(&self, address: u64, bytes: u64) -> Result<(&Storage, usize), MemoryError> {
        let storage = self.at_or_before(address);
        let offset = if bytes == 0 { Some(0) } else { storage.offset_of(address, bytes) };
        Ok((storage, offset.ok_or(MemoryError::NotAllocated { address, bytes })?))
    }
}

struct Heap {
    live: Snapshot,
    next_address: u64,
    allocated_bytes: u64,
}

pub(super) struct Memory {
    capacity: u64,
    heap: Mutex<Heap>,
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.allocated_bytes(), self.capacity)
    }
}

impl Memory {
    pub fn new(capacity: u64) -> Self {
        let heap =
            Heap { live: Snapshot::default(), next_address: FIRST_ADDRESS, allocated_bytes: 0 };
        Self { capacity, heap: Mutex::new(heap) }
    }

    fn heap(&self) -> MutexGuard<'_, Heap> {
        self.heap.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.heap().live.clone()
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.heap().allocated_bytes
    }

    pub fn allocate(&self, bytes: u64) -> Result<u64, MemoryError> {
        let mut heap = self.heap();
        let available = self.capacity - heap.allocated_bytes;
        let address = heap.next_address;
        let storage = (bytes <= available).then(|| Storage::new(address, bytes).ok()).flatten();
        let storage = storage.ok_or(MemoryError::Exhausted { requested: bytes, available })?;

        // The gap keeps an address just past one allocation out of the next.
        heap.next_address += bytes.next_multiple_of(ALIGNMENT) + ALIGNMENT;
        heap.allocated_bytes += bytes;
        Arc::make_mut(&mut heap.live.0).push(Arc::new(storage));
        Ok(address)
    }

    pub fn free(&self, address: u64) -> Result<(), MemoryError> {
        let mut heap = self.heap();
        let found = heap.live.0.binary_search_by_key(&address, |allocation| allocation.address);
        let index = found.map_err(|_| MemoryError::NotAllocated { address, bytes: 0 })?;
        let freed = Arc::make_mut(&mut heap.live.0).remove(index);
        heap.allocated_bytes -= freed.bytes;
        Ok(())
    }
}
