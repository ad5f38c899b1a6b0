//! How a call on host data is cut into pieces.

use std::ops::Range;

use crate::array::{Dimension, Filter, Method, PerAxis, Role, Volume};
use crate::error::{Error, Result};
use crate::exec::cutter::Cutter;
use crate::exec::step::Addresses;

/// One uploading, one downloading, and two ready to follow them.
pub(super) const FEWEST_LANES: usize = 4;
/// Where a piece's output starts, after its input.
pub(super) const ALIGNMENT: usize = 256;

/// The input and output of a piece together. Each piece costs several calls of the driver, which
/// lanes make one at a time. With 2 MiB, host-1024 takes twice as long as with 8, and with 16 a third longer.
const PREFERRED_BYTES: [usize; 2] = [4 << 20, 8 << 20];
/// With so many pieces, filling and draining the lanes takes a small part of a call.
const PREFERRED_PIECES: usize = 64;
/// Past this, a piece spans fewer lengths of its filters, rather than pin as much host memory.
const LARGE_BYTES: usize = 128 << 20;
/// Neighbouring pieces share a filter's length of input, so each should span this many lengths.
const FILTER_LENGTHS: usize = 4;
/// Narrower strips waste cache lines on the host and warps on the device.
const FEWEST_COLUMNS: usize = 64;
/// Queued kernels cannot be taken back, so the pieces in flight take at most this long, for an interrupt's sake.
const MOST_QUEUED_MICROSECONDS: f64 = 400_000.0;
/// A piece of fewer outputs would leave most of a GPU idle, and end no sooner.
const FEWEST_BUSY_OUTPUTS: usize = 1 << 16;

/// A call on host data.
pub(crate) struct Transfer<'a> {
    pub volume: Volume,
    pub table_bytes: usize,
    /// What each piece passes to the next. Unless it is 0, the pieces' kernels run in order.
    pub state_bytes: usize,
    /// What the kernels take for each output, or 0 where that goes by the bytes alone.
    pub output_microseconds: f64,
    /// Queues the kernels for one piece, whose scratch memory it has yet to find.
    pub compute: &'a (dyn Fn(&Piece, Addresses) -> Result<()> + Sync),
}

/// A transfer that has been cut.
#[derive(Clone)]
pub(super) struct Pieces<'a> {
    pub transfer: &'a Transfer<'a>,
    /// The outputs of every piece but the last along each axis.
    pub shape: PerAxis<usize>,
}

/// A box of a call's outputs, with all the input that it reads. On the device both are without gaps.
pub(crate) struct Piece {
    pub outputs: PerAxis<Range<usize>>,
    /// They reach past the signal's ends where the piece needs the edge rule's samples there.
    pub samples: PerAxis<Range<i64>>,
}

impl Piece {
    /// The piece as the kernels see it. With a `method`, every axis takes that.
    pub fn of_volume(&self, whole: &Volume, method: Method) -> Volume {
        let part = |(axis, outputs): (&Dimension, _)| {
            let filter = match (
                method,
                whole.axes.iter().filter(|axis| matches!(axis.role, Role::Pass(_))).count(),
            ) {
                // Some of several passes may go by direct sums.
                (Method::Fft, 2..) => Filter { in_chunks: true, ..axis.filter },
                _ => Filter { method, ..axis.filter },
            };
            Dimension { filter, ..axis.part(outputs) }
        };
        let axes = whole.axes.iter().zip(&self.outputs).map(part).collect();
        Volume { axes, ..*whole }.on_copy_of(&self.samples).with_dense_output()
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
    outputs == axis.length && axis.strides.input > 0 && 2 * axis.most_copied(outputs) > axis.samples
}

/// The device memory that a piece of `shape` takes.
fn bytes_of(volume: &Volume, shape: &[usize]) -> usize {
    let samples = volume.axes.iter().zip(shape).map(|(axis, &outputs)| {
        if is_whole(axis, outputs) { axis.samples } else { axis.most_copied(outputs) }
    });
    let input = samples.fold(volume.sizes().input, usize::saturating_mul);
    let output = shape.iter().copied().fold(volume.sizes().output, usize::saturating_mul);
    input.saturating_add(output).saturating_add(ALIGNMENT)
}

/// Shrinks whichever axis spans the most lengths of its filter, while that is over `fewest`.
fn shrink_evenly(
    cutter: &mut Cutter<impl Fn(&[usize]) -> usize>,
    volume: &Volume,
    fewest: f64,
    limit: usize,
) {
    while cutter.size() > limit {
        let lengths = |&axis: &usize| {
            let filter = &volume.axes[axis].filter;
            ((cutter.piece[axis] - 1) * filter.down) as f64 / filter.len as f64
        };
        let widest = volume.filtered().max_by(|a, b| lengths(a).total_cmp(&lengths(b)));
        let Some(axis) = widest.filter(|axis| lengths(axis) > fewest) else { return };
        cutter.shrink(axis, cutter.piece[axis] * 3 / 4, limit);
    }
}

/// Cuts a piece further, the slowest axes first, if its kernels would take too long.
fn cut_short(shape: PerAxis<usize>, output_microseconds: f64) -> PerAxis<usize> {
    let most = MOST_QUEUED_MICROSECONDS / FEWEST_LANES as f64 / output_microseconds;
    let mut cutter = Cutter::new(&shape, |piece| piece.iter().product());
    for axis in 0..shape.len() {
        cutter.shrink(axis, 1, (most as usize).max(FEWEST_BUSY_OUTPUTS));
    }
    cutter.piece
}

impl<'a> Pieces<'a> {
    /// Cuts the slowest axes first.
    pub fn choose(transfer: &'a Transfer<'a>, budget: usize) -> Result<Self> {
        let (volume, room) = (&transfer.volume, transfer.room(budget));
        let mut cutter = Cutter::new(&volume.shape(), |piece| bytes_of(volume, piece));
        let [small, large] = PREFERRED_BYTES;
        let preferred = (cutter.size() / PREFERRED_PIECES).clamp(small, large);
        for (number, axis @ Dimension { filter, .. }) in volume.axes.iter().enumerate() {
            let spanning = (filter.len * FILTER_LENGTHS).div_ceil(filter.down);
            let least = if axis.is_filtered() { spanning } else { 1 };
            let columns = if number + 1 == volume.axes.len() { FEWEST_COLUMNS } else { 1 };
            cutter.shrink(number, least.max(columns), preferred.min(room / FEWEST_LANES));
        }
        for number in (0..volume.axes.len()).filter(|&number| !volume.axes[number].is_filtered()) {
            cutter.shrink(number, 1, room);
        }
        if volume.filtered().count() > 1 {
            shrink_evenly(&mut cutter, volume, 1.0, LARGE_BYTES);
        }
        shrink_evenly(&mut cutter, volume, 0.0, room);
        if cutter.size() > room {
            return Err(Error::Budget { needed: transfer.budget_for(cutter.size()), budget });
        }
        let mut shape = cut_short(cutter.piece, transfer.output_microseconds);
        for (len, axis) in shape.iter_mut().zip(&volume.axes).filter(|(_, axis)| axis.is_filtered())
        {
            if *len < axis.length && *len > 16 * ALIGNMENT {
                // Downloads then start on whole cache lines.
                *len -= *len % ALIGNMENT;
            }
        }
        Ok(Self { transfer, shape })
    }

    /// The device memory that a piece takes.
    pub fn bytes(&self) -> usize {
        bytes_of(&self.transfer.volume, &self.shape)
    }

    /// The most that may be queued at a time.
    pub fn most_queued(&self) -> usize {
        let each = self.shape.iter().product::<usize>() as f64 * self.transfer.output_microseconds;
        ((MOST_QUEUED_MICROSECONDS / each) as usize).max(1)
    }

    pub fn count(&self) -> usize {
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
