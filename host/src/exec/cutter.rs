//! Cutting a box of outputs into pieces that fit in memory.

use crate::array::PerAxis;
use crate::size::even_part;

/// The shape of a piece, which starts as the whole and shrinks an axis at a time.
///
/// Callers differ only in what a piece takes, and in which axes they would rather cut.
pub(crate) struct Cutter<F> {
    whole: PerAxis<usize>,
    pub piece: PerAxis<usize>,
    /// The memory that a piece of a shape takes. It must not fall as the piece grows.
    size_of: F,
}

impl<F: Fn(&[usize]) -> usize> Cutter<F> {
    pub fn new(whole: &[usize], size_of: F) -> Self {
        Self { whole: whole.into(), piece: whole.into(), size_of }
    }

    pub fn size(&self) -> usize {
        (self.size_of)(&self.piece)
    }

    /// Cuts `axis` into the fewest even parts whose size is within `limit`, but into no more than a length
    /// of `least` gives.
    pub fn shrink(&mut self, axis: usize, least: usize, limit: usize) {
        self.shrink_by_units(axis, 1, least, limit);
    }

    /// [`Cutter::shrink`] to a multiple of `unit`, which `least` counts in too.
    pub fn shrink_by_units(&mut self, axis: usize, unit: usize, least: usize, limit: usize) {
        if self.size() <= limit {
            return;
        }
        let (whole, mut too_many) = (self.whole[axis], self.piece[axis].div_ceil(unit));
        let mut units = least.clamp(1, too_many);
        while units + 1 < too_many {
            let middle = units.midpoint(too_many);
            self.piece[axis] = middle * unit;
            if self.size() <= limit { units = middle } else { too_many = middle }
        }
        self.piece[axis] = whole.min(even_part(whole.div_ceil(unit), units) * unit);
    }
}
