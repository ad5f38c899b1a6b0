//! Finds races, by remembering who last touched each word of a range of memory.

use core::cell::RefCell;
use core::ops::Range;
use std::vec::Vec;

use super::clock::{Moment, Timestamp};

/// Records are made a page at a time, since a launch may touch little of a large scratch area.
const PAGE_BYTES: usize = 4096;

/// Two accesses race unless both read or both are atomic.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Atomic,
}

/// Enough of the threads that read a word, or update it atomically, to find every race with them.
///
/// One that is unordered with the running thread stays so for all later warps, and so is kept. It may
/// run again after a shuffle, though, and for that a second is kept.
#[derive(Clone, Copy, Default)]
struct Accessors([Timestamp; 2]);

impl Accessors {
    #[inline(always)]
    fn join(&mut self, now: &Moment) {
        self.0[usize::from(now.is_unordered_with(self.0[0]))] = now.stamp;
    }
}

/// A record for each word, or for each byte once an access was narrower. A table that would hold
/// nothing is empty.
#[derive(Default)]
struct Page {
    is_by_byte: bool,
    writes: Vec<Timestamp>,
    reads: Vec<Accessors>,
    atomics: Vec<Accessors>,
}

impl Page {
    #[cold]
    fn split_words(&mut self) {
        fn split<R: Copy>(records: &mut Vec<R>) {
            *records = records.iter().flat_map(|&record| [record; 4]).collect();
        }
        split(&mut self.writes);
        split(&mut self.reads);
        split(&mut self.atomics);
        self.is_by_byte = true;
    }

    #[inline(always)]
    fn note(&mut self, bytes: Range<usize>, access: Access, now: &Moment) -> Result<(), Timestamp> {
        if bytes.len() < 4 && !self.is_by_byte {
            self.split_words();
        }
        let shift = if self.is_by_byte { 0 } else { 2 };
        let (records, count) = (bytes.start >> shift..bytes.end >> shift, PAGE_BYTES >> shift);

        let check =
            |stamp: &Timestamp| if now.is_unordered_with(*stamp) { Err(*stamp) } else { Ok(()) };
        for stamp in self.writes.get(records.clone()).unwrap_or_default() {
            check(stamp)?;
        }
        for (kind, crowds) in [(Access::Read, &self.reads), (Access::Atomic, &self.atomics)] {
            if kind != access {
                for Accessors([first, second]) in crowds.get(records.clone()).unwrap_or_default() {
                    check(first).and(check(second))?;
                }
            }
        }

        let join =
            |crowds: &mut [Accessors]| crowds.iter_mut().for_each(|accessors| accessors.join(now));
        match access {
            Access::Write => table(&mut self.writes, count)[records].fill(now.stamp),
            Access::Read => join(&mut table(&mut self.reads, count)[records]),
            Access::Atomic => join(&mut table(&mut self.atomics, count)[records]),
        }
        Ok(())
    }
}

#[inline(always)]
fn table<R: Clone + Default>(records: &mut Vec<R>, count: usize) -> &mut [R] {
    if records.is_empty() {
        records.resize(count, R::default());
    }
    records
}

pub(super) struct History {
    /// A multiple of the page size, so that no aligned access lies in two pages.
    start: u64,
    pages: RefCell<Vec<Page>>,
}

impl History {
    pub fn new(addresses: Range<u64>) -> Self {
        let start = addresses.start - addresses.start % PAGE_BYTES as u64;
        let pages = (start..addresses.end).step_by(PAGE_BYTES).map(|_| Page::default()).collect();
        Self { start, pages: RefCell::new(pages) }
    }

    /// Records an aligned access, or gives an earlier one that it races with. One outside the range is
    /// passed over.
    #[inline(always)]
    pub fn note(
        &self,
        address: u64,
        bytes: usize,
        access: Access,
        now: &Moment,
    ) -> Result<(), Timestamp> {
        let offset = usize::try_from(address.wrapping_sub(self.start)).unwrap_or(usize::MAX);
        let mut pages = self.pages.borrow_mut();
        let Some(page) = pages.get_mut(offset / PAGE_BYTES) else { return Ok(()) };
        page.note(offset % PAGE_BYTES..offset % PAGE_BYTES + bytes, access, now)
    }
}
