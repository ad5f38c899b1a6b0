//! Which windows hold a marked sample: a bit for each sample in shared memory, and 32 windows at a time.

use super::signal::for_strided;
use crate::View;

/// The words past the last sample's that are read, and must have been written.
pub const SLACK_WORDS: u32 = 3;

/// A bit for each sample.
#[derive(Clone, Copy)]
pub struct Marks<V>(pub V);

impl<V: View<u32>> Marks<V> {
    /// Bit `i` tells whether any of the `len` samples from `start + i` on is marked.
    #[inline(always)]
    pub fn under(&self, start: u32, len: u32) -> u32 {
        if len == 0 {
            return 0;
        }
        // A long window is a row of short ones, whose marks are first laid over each other.
        let (short, words) = (len.min(32), self.0.offset((start / 32).into()));
        let (mut laid, mut latest) = ([0; 3], [words.load(0), words.load(1)]);
        for_strided(0, (len - 1) / 32, 1, |number| {
            let next = words.load(number + 2);
            laid = [laid[0] | latest[0], laid[1] | latest[1], laid[2] | next];
            latest = [latest[1], next];
        });
        let last = start + len - short;
        let ends = self.0.offset((last / 32).into());
        let mut bits =
            from(laid, start % 32) | from([ends.load(0), ends.load(1), ends.load(2)], last % 32);
        let mut covered = 1;
        while covered < short {
            let more = covered.min(short - covered);
            (bits, covered) = (bits | bits >> more, covered + more);
        }
        bits as u32
    }

    /// The first marked sample of the `len` from `start` on and one past the last, or an empty range.
    #[inline(always)]
    pub fn span(&self, start: u32, len: u32) -> [u32; 2] {
        let (mut first, mut end) = (u32::MAX, 0);
        for_strided(start / 32 * 32, start + len, 32, |at| {
            let word = self.0.load(at / 32);
            if word != 0 {
                (first, end) =
                    (first.min(at + word.trailing_zeros()), at + 32 - word.leading_zeros());
            }
        });
        [first.max(start), end.min(start + len)]
    }
}

/// The 64 bits of `words` from bit `first` on.
#[inline(always)]
fn from(words: [u32; 3], first: u32) -> u64 {
    let pair = |low: u32, high: u32| ((u64::from(high) << 32 | u64::from(low)) >> first) as u32;
    u64::from(pair(words[1], words[2])) << 32 | u64::from(pair(words[0], words[1]))
}
