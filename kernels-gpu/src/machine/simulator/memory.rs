//! Simulated device memory.
//!
//! It is made of atomic words, so that launches and copies from several host threads need no lock
//! once they have found their allocation.

use core::fmt;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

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
        /// Its length.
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

struct Allocation {
    address: u64,
    bytes: u64,
    words: Vec<AtomicU32>,
}

/// The live allocations at one moment, by address. It keeps them alive.
#[derive(Clone, Default)]
pub(super) struct Snapshot(Arc<Vec<Arc<Allocation>>>);

impl Snapshot {
    fn at_or_before(&self, address: u64) -> Option<&Allocation> {
        let after = self.0.partition_point(|allocation| allocation.address <= address);
        Some(&self.0[after.checked_sub(1)?])
    }

    /// The whole words from `address` to the end of its allocation.
    pub fn words_from(&self, address: u64) -> &[AtomicU32] {
        let words = self.at_or_before(address).and_then(|allocation| {
            let first = usize::try_from((address - allocation.address) / 4).ok()?;
            allocation.words.get(first..(allocation.bytes / 4) as usize)
        });
        words.unwrap_or_default()
    }

    /// Visits each word that a range touches, with the bytes of it that are in the range and their
    /// offset in the range.
    fn for_each_word(
        &self,
        address: u64,
        bytes: u64,
        mut visit: impl FnMut(&AtomicU32, Range<usize>, usize),
    ) -> Result<(), MemoryError> {
        if bytes == 0 {
            return Ok(());
        }
        let allocation = self
            .at_or_before(address)
            .filter(|found| (address - found.address).saturating_add(bytes) <= found.bytes)
            .ok_or(MemoryError::NotAllocated { address, bytes })?;
        let start = (address - allocation.address) as usize;
        let end = start + bytes as usize;
        let mut at = start;
        while at < end {
            let count = (4 - at % 4).min(end - at);
            visit(&allocation.words[at / 4], at % 4..at % 4 + count, at - start);
            at += count;
        }
        Ok(())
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
        let count = usize::try_from(bytes.div_ceil(4)).unwrap_or(usize::MAX);
        let mut words = Vec::new();
        if bytes > available || words.try_reserve_exact(count).is_err() {
            return Err(MemoryError::Exhausted { requested: bytes, available });
        }
        words.resize_with(count, || AtomicU32::new(u32::MAX));

        let address = heap.next_address;
        // The gap keeps an address just past one allocation out of the next.
        heap.next_address += bytes.next_multiple_of(ALIGNMENT) + ALIGNMENT;
        heap.allocated_bytes += bytes;
        Arc::make_mut(&mut heap.live.0).push(Arc::new(Allocation { address, bytes, words }));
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

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.snapshot().for_each_word(address, bytes.len() as u64, |word, part, at| {
            let word = word.load(Relaxed).to_le_bytes();
            match part.len() {
                4 => bytes[at..at + 4].copy_from_slice(&word),
                count => bytes[at..at + count].copy_from_slice(&word[part]),
            }
        })
    }

    /// Grows its result as it reads, so that a bad length allocates nothing.
    pub fn read_to_vec(&self, address: u64, bytes: u64) -> Result<Vec<u8>, MemoryError> {
        let mut result = Vec::new();
        self.snapshot().for_each_word(address, bytes, |word, part, _| {
            result.extend_from_slice(&word.load(Relaxed).to_le_bytes()[part]);
        })?;
        Ok(result)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.snapshot().for_each_word(address, bytes.len() as u64, |word, part, at| {
            write_part(word, part.start, &bytes[at..at + part.len()]);
        })
    }

    pub fn fill(&self, address: u64, bytes: u64, value: u8) -> Result<(), MemoryError> {
        self.snapshot().for_each_word(address, bytes, |word, part, _| {
            write_part(word, part.start, &[value; 4][part]);
        })
    }
}

#[inline]
fn write_part(word: &AtomicU32, first: usize, bytes: &[u8]) {
    if let Ok(whole) = bytes.try_into() {
        return word.store(u32::from_le_bytes(whole), Relaxed);
    }
    word.update(Relaxed, Relaxed, |old| {
        let mut merged = old.to_le_bytes();
        merged[first..first + bytes.len()].copy_from_slice(bytes);
        u32::from_le_bytes(merged)
    });
}
