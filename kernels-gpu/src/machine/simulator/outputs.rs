//! Holds a launch to its footprints.

use core::cell::Cell;
use core::ops::Range;
use std::vec;
use std::vec::Vec;

use super::fault::FaultKind;
use super::memory::Snapshot;
use super::storage::{ByteMask, by_word, mask_of};
use crate::Footprint;

/// The bytes of a word that lie in a run, and those of them that are not written yet.
#[derive(Clone, Copy, Default)]
struct Word {
    in_runs: ByteMask,
    owed: ByteMask,
}

/// An exact footprint, word by word from its first to its last.
struct WriteLog {
    first_word: u64,
    words: Vec<Cell<Word>>,
}

impl WriteLog {
    fn new(footprint: &Footprint, addresses: &Range<u64>) -> Self {
        let first_word = addresses.start / 4;
        let words =
            vec![Cell::<Word>::default(); (addresses.end.div_ceil(4) - first_word) as usize];
        let [(outer_count, outer_pitch), (inner_count, inner_pitch)] = footprint.repeats;
        for outer in 0..outer_count {
            for inner in 0..inner_count {
                let start =
                    (addresses.start % 4 + outer * outer_pitch + inner * inner_pitch) as usize;
                for (index, part) in by_word(start..start + footprint.run_bytes as usize) {
                    let in_runs = words[index].get().in_runs | mask_of(part);
                    words[index].set(Word { in_runs, owed: in_runs });
                }
            }
        }
        Self { first_word, words }
    }
}

/// The addresses from a footprint's first to its last.
fn addresses(footprint: &Footprint) -> Option<Range<u64>> {
    let mut end = footprint.address.checked_add(footprint.run_bytes)?;
    for (count, pitch) in footprint.repeats {
        end = end.checked_add((count - 1).checked_mul(pitch)?)?;
    }
    Some(footprint.address..end)
}

#[derive(Default)]
pub(super) struct Outputs {
    required: Vec<WriteLog>,
    optional: Vec<Range<u64>>,
    /// The addresses of every footprint, of either kind.
    pub ranges: Vec<Range<u64>>,
}

impl Outputs {
    pub fn new(footprints: &[Footprint], memory: &Snapshot) -> Result<Self, FaultKind> {
        let mut outputs = Self::default();
        for footprint in footprints {
            if footprint.run_bytes == 0 || footprint.repeats.iter().any(|&(count, _)| count == 0) {
                continue;
            }
            let range = addresses(footprint)
                .filter(|range| memory.find(range.start, range.end - range.start).is_ok())
                .ok_or(FaultKind::BadFootprint { footprint: *footprint })?;
            if footprint.required {
                outputs.required.push(WriteLog::new(footprint, &range));
            } else {
                outputs.optional.push(range.clone());
            }
            outputs.ranges.push(range);
        }
        Ok(outputs)
    }

    /// Accounts for an aligned write.
    #[inline]
    pub fn record(&self, address: u64, bytes: usize) -> Result<(), FaultKind> {
        let first = (address % 4) as usize;
        let written = mask_of(first..first + bytes.min(4));
        let mut words = address / 4..(address + bytes as u64).div_ceil(4);
        words.try_for_each(|word| self.record_word(word, written))
    }

    #[inline(always)]
    fn record_word(&self, word: u64, mut unclaimed: ByteMask) -> Result<(), FaultKind> {
        for log in &self.required {
            let index = usize::try_from(word.wrapping_sub(log.first_word));
            let Some(entry) = log.words.get(index.unwrap_or(usize::MAX)) else { continue };
            let Word { in_runs, owed } = entry.get();
            let again = unclaimed & in_runs & !owed;
            if again != 0 {
                return Err(FaultKind::WrittenTwice { address: first_address(word, again) });
            }
            entry.set(Word { in_runs, owed: owed & !unclaimed });
            unclaimed &= !in_runs;
        }
        for range in &self.optional {
            let reach = |address: u64| address.saturating_sub(4 * word).min(4) as usize;
            unclaimed &= !mask_of(reach(range.start)..reach(range.end));
        }
        match unclaimed {
            0 => Ok(()),
            _ => Err(FaultKind::OutsideFootprints { address: first_address(word, unclaimed) }),
        }
    }

    pub fn check_complete(&self) -> Result<(), FaultKind> {
        for WriteLog { first_word, words } in &self.required {
            let owed = || words.iter().map(|word| word.get().owed);
            if let Some((word, bytes)) = (*first_word..).zip(owed()).find(|&(_, bytes)| bytes != 0)
            {
                return Err(FaultKind::MissedOutput {
                    address: first_address(word, bytes),
                    bytes: owed().map(|bytes| u64::from(bytes.count_ones())).sum(),
                });
            }
        }
        Ok(())
    }
}

fn first_address(word: u64, bytes: ByteMask) -> u64 {
    4 * word + u64::from(bytes.trailing_zeros())
}
