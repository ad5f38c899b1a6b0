//! Remembering where a segment had samples that were huge or not finite.
//!
//! A transform would spread one NaN over all its outputs, so such samples go in as zeros and the
//! outputs whose windows hold them are recomputed afterwards. The segment is cut into cells as long
//! as a window, and each cell keeps its first and its last bad position. A window covers the end of
//! one cell and the start of the next, so two loads decide an output, however long the filter.

use crate::{View, atomic};

/// The words of memory that the marks of a segment take. They must start as zeros.
pub const fn words(samples: u32, taps: u32) -> u32 {
    words_per_cell(taps) * (samples.div_ceil(taps) + 1)
}

/// A window of one sample never reaches the next cell. So no segment needs much over a word a sample.
const fn words_per_cell(taps: u32) -> u32 {
    if taps > 1 { 2 } else { 1 }
}

/// The marks of one segment.
#[derive(Clone, Copy)]
pub struct Marks<V> {
    /// For each cell, one past its last bad position, and the complement of its first.
    pub cells: V,
    /// The length of a window.
    pub taps: u32,
}

impl<V: View<u32>> Marks<V> {
    /// Records a bad sample.
    #[inline(always)]
    pub fn mark(&self, position: u32) {
        let cell = position / self.taps * words_per_cell(self.taps);
        atomic::max(self.cells, cell, position + 1);
        if self.taps > 1 {
            atomic::max(self.cells, cell + 1, !position);
        }
    }

    /// Bit `j` tells whether the window that starts at `first + j * stride` holds a bad sample.
    #[inline(always)]
    pub fn windows(&self, first: u32, stride: u32, count: u32) -> u32 {
        let (mut mask, mut j) = (0, 0);
        while j < count {
            let start = first + j * stride;
            let cell = start / self.taps * words_per_cell(self.taps);
            let in_this_cell = self.cells.load(cell) > start;
            let in_next_cell = self.taps > 1 && !self.cells.load(cell + 3) < start + self.taps;
            mask |= u32::from(in_this_cell | in_next_cell) << j;
            j += 1;
        }
        mask
    }
}
