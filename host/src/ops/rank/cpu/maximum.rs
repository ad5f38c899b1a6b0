//! The largest key of each window, from running maxima along one axis at a time.

use std::mem::swap;

use super::padded::{HostKey, Padded, take};
use crate::array::Volume;
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::exec::simd::vectorised;
use crate::interrupt;
use crate::ops::rank::selection::Selection;

/// A pass over keys in the cache, for each of their bytes.
const PASS_NS: f64 = 0.04;
/// Rows of this many keys repay vector instructions.
const WIDE: usize = 16;
/// Up to these lengths, doubling takes less time than prefixes and suffixes do: down wide rows, and along narrow ones.
const MOST_DOUBLED: [usize; 2] = [8, 512];

/// For each output.
pub(super) fn nanoseconds(selection: &Selection, volume: &Volume) -> f64 {
    let passes = match selection.window.is_box() {
        true => volume
            .axes
            .iter()
            .map(|axis| axis.filter.len.next_power_of_two().ilog2() as usize)
            .sum(),
        false => 2 * selection.window.area() / selection.window.shape()[0],
    };
    PASS_NS * passes as f64 * f64::from(selection.keys.bytes)
}

pub(super) fn of_all<K: HostKey>(keys: &[K]) -> K {
    vectorised(
        #[inline(always)]
        || keys.iter().fold(K::low(0), |most, &key| most.max(key)),
    )
}

/// The maxima lie in `keys`, in `other` or in `spare`. All three are overwritten.
pub(super) fn run<'a, K: HostKey>(
    padded: &Padded<'_>,
    keys: &'a mut [K],
    other: &'a mut [K],
    spare: &'a mut Buffer<u8>,
) -> Result<&'a [K]> {
    let mut maxima = Running { now: keys, next: other, len: padded.len };
    if padded.selection.window.is_box() {
        for axis in padded.volume.axes.iter().filter(|axis| axis.filter.len > 1) {
            let (len, stride) = (axis.filter.len, axis.strides.input);
            if len > MOST_DOUBLED[usize::from(stride < WIDE)] {
                maxima.by_blocks(len, stride);
                continue;
            }
            let mut done = 1;
            while done < len {
                maxima.widen(done.min(len - done) * stride);
                done *= 2;
            }
        }
        return Ok(maxima.now);
    }

    // A chord is two overlapping ones whose length is a power of two (Urbach and Wilkinson, 2008).
    let (results, axis) = (take::<K>(spare, padded.places)?, padded.slowest());
    results.fill(K::low(0));
    for power in 0..=axis.filter.len.ilog2() {
        for chord in
            padded.selection.window.slowest_chords().filter(|chord| chord.len.ilog2() == power)
        {
            interrupt::check()?;
            let first = &maxima.now[padded.offset(chord.first)..];
            let ends = first.iter().zip(&first[(chord.len - (1 << power)) * axis.strides.input..]);
            vectorised(
                #[inline(always)]
                || {
                    results
                        .iter_mut()
                        .zip(ends)
                        .for_each(|(most, (&a, &b))| *most = a.max(b).max(*most))
                },
            );
        }
        if 2 << power <= axis.filter.len {
            maxima.widen(axis.strides.input << power);
        }
    }
    Ok(results)
}

/// The maxima over a window that grows, at the first `len` places.
struct Running<'a, K> {
    now: &'a mut [K],
    next: &'a mut [K],
    len: usize,
}

impl<K: HostKey> Running<'_, K> {
    /// Joins each window with the one `distance` further on.
    fn widen(&mut self, distance: usize) {
        self.len -= distance;
        let (to, from) = (&mut self.next[..self.len], &*self.now);
        vectorised(
            #[inline(always)]
            || {
                to.iter_mut()
                    .zip(from.iter().zip(&from[distance..]))
                    .for_each(|(to, (&a, &b))| *to = a.max(b))
            },
        );
        swap(&mut self.now, &mut self.next);
    }

    /// Joins `len` windows that lie `stride` apart: a suffix of one block of so many, and a prefix of the next
    /// (van Herk, 1992).
    fn by_blocks(&mut self, len: usize, stride: usize) {
        let (prefixes, suffixes) = (&mut self.now[..self.len], &mut self.next[..self.len]);
        suffixes.copy_from_slice(prefixes);
        self.len -= (len - 1) * stride;
        vectorised(
            #[inline(always)]
            || {
                for (prefixes, suffixes) in
                    prefixes.chunks_mut(len * stride).zip(suffixes.chunks_mut(len * stride))
                {
                    accumulate(prefixes.chunks_mut(stride));
                    accumulate(suffixes.chunks_mut(stride).rev());
                }
                raise(suffixes, &prefixes[(len - 1) * stride..]);
            },
        );
        swap(&mut self.now, &mut self.next);
    }
}

/// Raises each row to the one before it.
#[inline(always)]
fn accumulate<'a, K: HostKey>(rows: impl Iterator<Item = &'a mut [K]>) {
    let mut before: &[K] = &[];
    for row in rows {
        raise(row, before);
        before = row;
    }
}

#[inline(always)]
fn raise<K: HostKey>(keys: &mut [K], others: &[K]) {
    keys.iter_mut().zip(others).for_each(|(key, &other)| *key = other.max(*key));
}
