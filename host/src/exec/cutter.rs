//! Cutting a box of outputs into pieces that fit in memory, or in one launch.

use crate::array::{PerAxis, Volume};
use crate::runtime::DeviceProperties;
use crate::size::even_part;

/// A display's watchdog allows about two seconds. Estimates may be several times too low.
const WATCHDOG_MICROSECONDS: f64 = 200_000.0;

/// Launches take about this many outputs at most, so that kernels can count them in 32 bits.
pub(crate) const LAUNCH_OUTPUTS: usize = 1 << 29;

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

/// The launches that work of `microseconds` must be cut into.
pub(crate) fn launches(properties: DeviceProperties, microseconds: f64) -> usize {
    if properties.watchdog { (microseconds / WATCHDOG_MICROSECONDS).ceil() as usize } else { 1 }
}

/// The shape of parts that are small enough to launch, and at least `count` if the axes up to the last
/// filtered one allow it.
pub(crate) fn launch_shape(volume: &Volume, count: usize) -> PerAxis<usize> {
    let (mut count, mut shape) =
        (count.max(volume.outputs().div_ceil(LAUNCH_OUTPUTS)), volume.shape());
    for len in &mut shape[..=volume.filtered().next_back().unwrap_or(0)] {
        let cuts = count.clamp(1, *len);
        (count, *len) = (count.div_ceil(cuts), len.div_ceil(cuts));
    }
    shape
}
