//! How a call on host data is cut into pieces.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::problem::{Dimension, Each, Problem, Strides, Volume};

/// One uploading, one downloading, and two ready to follow them.
pub(super) const FEWEST_LANES: usize = 4;
/// Where a piece's output starts, after its input.
pub(super) const ALIGNMENT: usize = 256;

/// The input and output of a piece together. A copy of half this hides the cost of the driver
/// calls, while filling and draining the lanes still takes a small part of a large call.
const PREFERRED_BYTES: usize = 4 << 20;
/// Past this, a piece spans fewer lengths of its filters, rather than pin as much host memory.
const LARGE_BYTES: usize = 128 << 20;
/// Neighbouring pieces share a filter's length of input, so each should span this many lengths.
const FILTER_LENGTHS: usize = 4;
/// Narrower strips waste cache lines on the host and warps on the device.
const FEWEST_COLUMNS: usize = 64;

/// A call on host data.
pub(crate) struct Transfer<'a> {
    pub volume: Volume,
    pub table_bytes: usize,
    /// Queues the kernels for one piece, given its input and output addresses.
    pub compute: &'a (dyn Fn(&Piece, u64, u64) -> Result<()> + Sync),
}

/// The outputs of every piece but the last along each axis.
#[derive(Clone)]
pub(super) struct Cut<'a> {
    pub transfer: &'a Transfer<'a>,
    pub shape: Each<usize>,
}

/// A box of a call's outputs, with all the input that it reads. On the device both are without gaps.
pub(crate) struct Piece {
    pub outputs: Each<Range<usize>>,
    /// They reach past the signal's ends where the piece needs the edge rule's samples there.
    pub samples: Each<Range<i64>>,
}

impl Piece {
    /// As the kernels see it.
    pub fn of_volume(&self, whole: &Volume) -> Volume {
        let axes = whole.axes.iter().zip(&self.outputs).map(|(axis, outputs)| axis.part(outputs));
        Volume { axes: axes.collect(), ..*whole }.on_copy_of(&self.samples).dense(1)
    }

    /// The same where the call was a problem.
    pub fn of_problem(&self, whole: &Problem) -> Problem {
        let part = whole.part([0, 1, 2].map(|axis| self.outputs[axis].clone())).problem;
        Problem {
            output: Strides::dense(part.length, part.inner),
            ..part.on_copy_of(&self.samples[1])
        }
    }
}

impl Transfer<'_> {
    /// What `budget` leaves for pieces in flight. Scratch memory may take a quarter of it, and the
    /// pieces at most half, so that other plans' tables fit.
    pub(super) fn room(&self, budget: usize) -> usize {
        (budget / 2).min((budget - budget / 4).saturating_sub(self.table_bytes))
    }

    /// The least budget whose [`room`](Self::room) is `bytes`.
    fn budget_for(&self, bytes: usize) -> usize {
        let with_tables = bytes.saturating_add(self.table_bytes).div_ceil(3).saturating_mul(4);
        bytes.saturating_mul(2).max(with_tables)
    }
}

/// Whether a piece with that many outputs takes the axis as it is, and so perhaps in one copy with others.
fn is_whole(axis: &Dimension, outputs: usize) -> bool {
    outputs == axis.length && axis.strides[0] > 0 && 2 * axis.most_copied(outputs) > axis.samples
}

impl<'a> Cut<'a> {
    /// Cuts the slowest axes first.
    pub fn choose(transfer: &'a Transfer<'a>, budget: usize) -> Result<Self> {
        let (axes, room) = (&transfer.volume.axes, transfer.room(budget));
        let preferred = PREFERRED_BYTES.min(room / FEWEST_LANES);
        let mut cut = Self { transfer, shape: transfer.volume.shape() };
        for (number, Dimension { filter, .. }) in axes.iter().enumerate() {
            let lengths = if axes[number].is_filtered() {
                (filter.len * FILTER_LENGTHS).div_ceil(filter.down)
            } else {
                1
            };
            cut.shrink(
                number,
                lengths.max(if number + 1 == axes.len() { FEWEST_COLUMNS } else { 1 }),
                preferred,
            );
        }
        for number in (0..axes.len()).filter(|&number| !axes[number].is_filtered()) {
            cut.shrink(number, 1, room);
        }
        if transfer.volume.filtered().count() > 1 {
            cut.shrink_evenly(1.0, LARGE_BYTES);
        }
        cut.shrink_evenly(0.0, room);
        if cut.bytes() > room {
            return Err(Error::Budget { needed: transfer.budget_for(cut.bytes()), budget });
        }
        for (len, axis) in cut.shape.iter_mut().zip(axes).filter(|(_, axis)| axis.is_filtered()) {
            if *len < axis.length && *len > 16 * ALIGNMENT {
                // Downloads then start on whole cache lines.
                *len -= *len % ALIGNMENT;
            }
        }
        Ok(cut)
    }

    /// Lowers one extent until a piece takes at most `bytes`, but not below `least`.
    fn shrink(&mut self, axis: usize, least: usize, bytes: usize) {
        if self.bytes() <= bytes {
            return;
        }
        let (mut kept, mut too_large) = (least.min(self.shape[axis]), self.shape[axis]);
        while kept + 1 < too_large {
            let middle = kept.midpoint(too_large);
            self.shape[axis] = middle;
            if self.bytes() <= bytes { kept = middle } else { too_large = middle }
        }
        self.shape[axis] = kept;
    }

    /// The same for whichever axis spans the most lengths of its filter, while that is over `fewest`.
    fn shrink_evenly(&mut self, fewest: f64, bytes: usize) {
        let volume = &self.transfer.volume;
        while self.bytes() > bytes {
            let lengths = |&axis: &usize| {
                let filter = &volume.axes[axis].filter;
                ((self.shape[axis] - 1) * filter.down) as f64 / filter.len as f64
            };
            let widest = volume.filtered().max_by(|a, b| lengths(a).total_cmp(&lengths(b)));
            let Some(axis) = widest.filter(|axis| lengths(axis) > fewest) else { return };
            self.shrink(axis, self.shape[axis] * 3 / 4, bytes);
        }
    }

    /// The device memory that a piece takes.
    pub fn bytes(&self) -> usize {
        let volume = &self.transfer.volume;
        let samples = volume.axes.iter().zip(&self.shape).map(|(axis, &outputs)| {
            if is_whole(axis, outputs) { axis.samples } else { axis.most_copied(outputs) }
        });
        let input = samples.fold(volume.sizes()[0], usize::saturating_mul);
        let output = self.shape.iter().copied().fold(volume.sizes()[1], usize::saturating_mul);
        input.saturating_add(output).saturating_add(ALIGNMENT)
    }

    pub fn pieces(&self) -> usize {
        self.transfer
            .volume
            .axes
            .iter()
            .zip(&self.shape)
            .map(|(axis, &len)| axis.length.div_ceil(len))
            .product()
    }

    /// The piece that starts at these indices.
    pub fn piece(&self, first: &[usize]) -> Piece {
        let axes = self.transfer.volume.axes.iter().zip(first).zip(&self.shape);
        let (outputs, samples) = axes
            .map(|((axis, &first), &len)| {
                let outputs = first..axis.length.min(first + len);
                let samples = if is_whole(axis, len) {
                    0..axis.samples as i64
                } else {
                    axis.part(&outputs).copied()
                };
                (outputs, samples)
            })
            .unzip();
        Piece { outputs, samples }
    }
}
