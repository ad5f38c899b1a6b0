//! The bytes of one allocation, or of a block's shared memory.
//!
//! They lie in atomic words, so that launches and copies from several host threads need no lock.

use core::ops::Range;
use core::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::collections::TryReserveError;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use crate::machine::element::Words;

/// A bit for each byte of a word.
pub(super) type ByteMask = u8;

pub(super) const WHOLE_WORD: ByteMask = 0b1111;

/// Cuts a range of bytes at the words' borders. Gives each word's index, and its bytes in the range.
pub(super) fn by_word(bytes: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let words = if bytes.is_empty() { 0..0 } else { bytes.start / 4..bytes.end.div_ceil(4) };
    words.map(move |word| (word, bytes.start.saturating_sub(4 * word)..4.min(bytes.end - 4 * word)))
}

#[inline(always)]
pub(super) fn mask_of(bytes: Range<usize>) -> ByteMask {
    (1 << bytes.end) - (1 << bytes.start)
}

pub(super) struct Storage {
    pub address: u64,
    pub bytes: u64,
    words: Vec<AtomicU32>,
    /// The [`ByteMask`] of what has been written in each word.
    written: Vec<AtomicU8>,
    atomics: Mutex<()>,
}

/// What a span that starts in no allocation lies in.
pub(super) static NO_STORAGE: Storage = Storage::empty(0, 0);

impl Storage {
    const fn empty(address: u64, bytes: u64) -> Self {
        Self { address, bytes, words: Vec::new(), written: Vec::new(), atomics: Mutex::new(()) }
    }

    /// Unwritten, and with every bit set.
    pub fn new(address: u64, bytes: u64) -> Result<Self, TryReserveError> {
        let count = usize::try_from(bytes.div_ceil(4)).unwrap_or(usize::MAX);
        let mut storage = Self::empty(address, bytes);
        storage.words.try_reserve_exact(count)?;
        storage.written.try_reserve_exact(count)?;
        storage.words.resize_with(count, || AtomicU32::new(u32::MAX));
        storage.written.resize_with(count, AtomicU8::default);
        Ok(storage)
    }

    /// Where `bytes` from `address` on start, if all of them lie here.
    #[inline(always)]
    pub fn offset_of(&self, address: u64, bytes: u64) -> Option<usize> {
        let offset = address.wrapping_sub(self.address);
        (offset.saturating_add(bytes) <= self.bytes).then_some(offset as usize)
    }

    /// Makes every byte count as unwritten again.
    pub fn forget(&self) {
        self.written.iter().for_each(|mask| mask.store(0, Relaxed));
    }

    /// Keeps the atomics of other host threads' launches out, for as long as the guard lives.
    pub fn lock(&self) -> MutexGuard<'_, ()> {
        self.atomics.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One aligned access by a kernel. `None` if any of its bytes is unwritten.
    #[inline(always)]
    pub fn load(&self, offset: usize, bytes: usize) -> Option<Words> {
        let (first, mut loaded) = (offset / 4, Words::default());
        if bytes < 4 {
            let needed = mask_of(offset % 4..offset % 4 + bytes);
            loaded[0] = self.words[first].load(Relaxed) >> (offset % 4 * 8) & !(!0 << (8 * bytes));
            return (self.written[first].load(Relaxed) & needed == needed).then_some(loaded);
        }
        let mut written = WHOLE_WORD;
        for (index, word) in (first..).zip(&mut loaded[..bytes / 4]) {
            *word = self.words[index].load(Relaxed);
            written &= self.written[index].load(Relaxed);
        }
        (written == WHOLE_WORD).then_some(loaded)
    }

    /// One aligned access by a kernel.
    #[inline(always)]
    pub fn store(&self, offset: usize, bytes: usize, stored: &Words) {
        if bytes < 4 {
            return self.write_part(offset / 4, offset % 4, &stored[0].to_le_bytes()[..bytes]);
        }
        for (index, &word) in (offset / 4..).zip(&stored[..bytes / 4]) {
            self.write_word(index, word);
        }
    }

    /// A copy to the host, which may take unwritten bytes.
    pub fn read(&self, offset: usize, mut target: &mut [u8]) {
        for (index, part) in by_word(offset..offset + target.len()) {
            let word = self.words[index].load(Relaxed).to_le_bytes();
            let head;
            (head, target) = target.split_at_mut(part.len());
            match <&mut [u8; 4]>::try_from(&mut *head) {
                Ok(whole) => *whole = word,
                Err(_) => head.copy_from_slice(&word[part]),
            }
        }
    }

    /// A copy from the host.
    pub fn write(&self, offset: usize, mut source: &[u8]) {
        for (index, part) in by_word(offset..offset + source.len()) {
            let head;
            (head, source) = source.split_at(part.len());
            self.write_part(index, part.start, head);
        }
    }

    pub fn fill(&self, offset: usize, bytes: usize, value: u8) {
        for (index, part) in by_word(offset..offset + bytes) {
            self.write_part(index, part.start, &[value; 4][part]);
        }
    }

    #[inline(always)]
    fn write_word(&self, index: usize, word: u32) {
        self.words[index].store(word, Relaxed);
        self.written[index].store(WHOLE_WORD, Relaxed);
    }

    #[inline]
    fn write_part(&self, index: usize, first: usize, bytes: &[u8]) {
        if let Ok(whole) = bytes.try_into() {
            return self.write_word(index, u32::from_le_bytes(whole));
        }
        let part = first..first + bytes.len();
        self.words[index].update(Relaxed, Relaxed, |old| {
            let mut merged = old.to_le_bytes();
            merged[part.clone()].copy_from_slice(bytes);
            u32::from_le_bytes(merged)
        });
        self.written[index].fetch_or(mask_of(part), Relaxed);
    }
}
