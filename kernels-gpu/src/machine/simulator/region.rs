//! The checks on each access to memory.
//!
//! An unrolled kernel holds thousands of accesses. To keep it quick to compile, each is one call of
//! a function that is neither generic nor inlined.

use super::clock::Timestamp;
use super::fault::FaultKind;
use super::history::{Access, History};
use super::lane::Lane;
use super::storage::Storage;
use crate::machine::element::Words;
use crate::machine::primitives::SourceLine;

/// A span of device memory, or the block's shared memory, as one thread sees it.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    lane: &'a Lane<'a>,
    pub address: u64,
    bytes: u64,
    storage: &'a Storage,
    /// `None` if the launch cannot write here.
    history: Option<&'a History>,
}

/// An access that lies in bounds and is aligned.
#[derive(Clone, Copy)]
struct ValidAccess {
    address: u64,
    /// From the start of the storage.
    offset: usize,
    bytes: usize,
    location: SourceLine,
}

impl<'a> Region<'a> {
    #[inline(never)]
    pub fn global(lane: &'a Lane<'a>, address: u64, bytes: u64) -> Self {
        let storage = lane.launch.memory.at_or_before(address);
        Self { lane, address, bytes, storage, history: lane.launch.histories.get(&storage.address) }
    }

    #[inline]
    pub fn shared(lane: &'a Lane<'a>) -> Self {
        let (storage, history) = (&lane.launch.shared, Some(&lane.launch.shared_history));
        Self { lane, address: 0, bytes: storage.bytes, storage, history }
    }

    #[inline(always)]
    pub fn is_global(&self) -> bool {
        !core::ptr::eq(self.storage, &self.lane.launch.shared)
    }

    #[inline(never)]
    pub fn load(&self, offset: i64, bytes: usize, location: SourceLine) -> Words {
        let place = self.locate(offset, bytes, location);
        self.check_races(place, Access::Read);
        self.storage.load(place.offset, bytes).unwrap_or_else(|| self.fail_unwritten(place))
    }

    #[inline(never)]
    pub fn store(&self, offset: i64, bytes: usize, stored: &Words, location: SourceLine) {
        let place = self.locate(offset, bytes, location);
        self.check_footprints(place);
        self.check_races(place, Access::Write);
        self.storage.store(place.offset, bytes, stored);
    }

    /// Replaces a value atomically, and gives the old one.
    #[inline(never)]
    pub fn update(
        &self,
        offset: i64,
        bytes: usize,
        new: &dyn Fn(&Words) -> Words,
        location: SourceLine,
    ) -> Words {
        let place = self.locate(offset, bytes, location);
        self.check_footprints(place);
        self.check_races(place, Access::Atomic);
        let guard = self.storage.lock();
        let old = self.storage.load(place.offset, bytes);
        if let Some(old) = &old {
            self.storage.store(place.offset, bytes, &new(old));
        }
        drop(guard);
        old.unwrap_or_else(|| self.fail_unwritten(place))
    }

    /// A prefetch is no read, so only its place is checked.
    #[inline(never)]
    pub fn prefetch(&self, offset: i64, bytes: usize, location: SourceLine) {
        self.locate(offset, bytes, location);
    }

    #[inline(always)]
    fn locate(&self, offset: i64, bytes: usize, location: SourceLine) -> ValidAccess {
        self.lane.step(location);
        let (address, size) = (self.address.wrapping_add_signed(offset), bytes as u64);
        let kind = if offset < 0 || offset as u64 + size > self.bytes {
            let bytes = bytes as u32;
            match self.is_global() {
                true => FaultKind::OutsideSpan { offset, bytes, span_bytes: self.bytes },
                false => {
                    FaultKind::OutsideShared { offset, bytes, shared_bytes: self.bytes as u32 }
                }
            }
        } else if address & (size - 1) != 0 {
            FaultKind::Misaligned { address, bytes: bytes as u32 }
        } else if let Some(offset) = self.storage.offset_of(address, size) {
            return ValidAccess { address, offset, bytes, location };
        } else {
            FaultKind::OutsideAllocation { address }
        };
        self.lane.fail(kind, location)
    }

    #[inline(always)]
    fn check_footprints(&self, ValidAccess { address, bytes, location, .. }: ValidAccess) {
        if self.is_global()
            && let Err(kind) = self.lane.launch.outputs.record(address, bytes)
        {
            self.lane.fail(kind, location);
        }
    }

    #[inline(always)]
    fn check_races(&self, place: ValidAccess, access: Access) {
        let Some(history) = self.history else { return };
        let now = self.lane.launch.clock.now(self.lane.index, place.location, self.is_global());
        if let Err(other) = history.note(place.address, place.bytes, access, &now) {
            self.fail_race(place, other);
        }
    }

    #[cold]
    fn fail_race(&self, ValidAccess { address, location, .. }: ValidAccess, other: Timestamp) -> ! {
        let clock = &self.lane.launch.clock;
        let (other_thread, other_location) = (other.thread(), clock.line_of(other));
        let kind = if self.is_global() {
            let other_block = clock.block_of(other);
            FaultKind::GlobalRace { address, other_block, other_thread, other_location }
        } else {
            FaultKind::Race { offset: address as u32, other_thread, other_location }
        };
        self.lane.fail(kind, location)
    }

    #[cold]
    fn fail_unwritten(&self, place: ValidAccess) -> ! {
        let is_written = |byte: &usize| self.storage.load(place.offset + byte, 1).is_some();
        let address = place.address + (0..place.bytes).take_while(is_written).count() as u64;
        let kind = match self.is_global() {
            true => FaultKind::UnwrittenGlobal { address },
            false => FaultKind::UnwrittenShared { offset: address as u32 },
        };
        self.lane.fail(kind, place.location)
    }
}
