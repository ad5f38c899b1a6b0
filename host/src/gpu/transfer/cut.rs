//! How a call on host data is cut into pieces.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::problem::{Problem, Strides};

/// One uploading, one downloading, and two ready to follow them.
pub(super) const FEWEST_LANES: usize = 4;
/// Where a piece's output starts, after its input.
pub(super) const ALIGNMENT: usize = 256;

/// The input and output of a piece together. A copy of half this hides the cost of the driver
/// calls, while filling and draining the lanes still takes a small part of a large call.
const PREFERRED_BYTES: usize = 4 << 20;
/// A piece that cannot be cut across is refused past this, rather than pin as much host memory.
const MOST_UNCUT_BYTES: usize = 128 << 20;
/// Neighbouring pieces share a filter's length of input, so each should span this many lengths.
const FILTER_LENGTHS: usize = 4;
/// Narrower strips waste cache lines on the host and warps on the device.
const FEWEST_COLUMNS: usize = 64;

/// A problem on host data.
pub(crate) struct Transfer<'a> {
    pub problem: Problem,
    /// Set when the kernels also filter across the inner axis, to this length. It is then never cut.
    pub output_inner: Option<usize>,
    pub table_bytes: usize,
    /// Queues the kernels for one piece, given as a dense problem and its input and output addresses.
    pub compute: &'a (dyn Fn(&Problem, u64, u64) -> Result<()> + Sync),
}

/// The extent of every piece but the last along each axis.
#[derive(Clone, Copy)]
pub(super) struct Cut<'a> {
    pub transfer: &'a Transfer<'a>,
    pub planes: usize,
    pub outputs: usize,
    pub columns: usize,
    /// Even a piece with all the outputs takes only the samples that they read.
    trimmed: bool,
}

/// A part of a call, with all the input that it reads.
pub(super) struct Piece {
    pub planes: Range<usize>,
    /// It reaches past the signal's ends where the piece needs the edge rule's samples there.
    pub samples: Range<i64>,
    pub columns: Range<usize>,
    /// The piece as the kernels see it: dense, and starting at its first sample.
    pub problem: Problem,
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

impl<'a> Cut<'a> {
    /// Keeps whole planes if it can, then whole rows.
    pub fn choose(transfer: &'a Transfer<'a>, budget: usize) -> Result<Self> {
        let Problem { filter, samples, outer, length, inner, .. } = transfer.problem;
        let cut_across = transfer.output_inner.is_none();
        let room =
            transfer.room(budget).min(if cut_across { usize::MAX } else { MOST_UNCUT_BYTES });
        let preferred = PREFERRED_BYTES.min(room / FEWEST_LANES);
        let fewest_columns = |columns: usize| if cut_across { columns.min(inner) } else { inner };
        let fewest_outputs = (filter.len * FILTER_LENGTHS).div_ceil(filter.down).min(length);

        let mut cut =
            Self { transfer, planes: outer, outputs: length, columns: inner, trimmed: false };
        cut.shrink(|cut| &mut cut.planes, 1, preferred);
        // A call with few outputs, as by decimation, may read only a part of a long signal. It cannot
        // be made smaller by taking fewer outputs, so the samples that none reads are left out.
        cut.trimmed = cut.bytes() > preferred && filter.span(length) < samples;
        cut.shrink(|cut| &mut cut.outputs, fewest_outputs, preferred);
        cut.shrink(|cut| &mut cut.columns, fewest_columns(FEWEST_COLUMNS), preferred);
        cut.shrink(|cut| &mut cut.columns, fewest_columns(1), room);
        cut.shrink(|cut| &mut cut.outputs, 1, room);
        if cut.bytes() > room {
            return Err(Error::Budget { needed: transfer.budget_for(cut.bytes()), budget });
        }
        if cut.outputs < length && cut.outputs > 16 * ALIGNMENT {
            // Downloads then start on whole cache lines.
            cut.outputs -= cut.outputs % ALIGNMENT;
        }
        Ok(cut)
    }

    /// Lowers one extent until a piece takes at most `bytes`, but not below `least`.
    fn shrink(&mut self, extent: fn(&mut Self) -> &mut usize, least: usize, bytes: usize) {
        if self.bytes() <= bytes {
            return;
        }
        let (mut kept, mut too_large) = (least, *extent(self));
        while kept + 1 < too_large {
            let middle = kept.midpoint(too_large);
            *extent(self) = middle;
            if self.bytes() <= bytes { kept = middle } else { too_large = middle }
        }
        *extent(self) = kept;
    }

    fn takes_whole_signal(self) -> bool {
        self.outputs == self.transfer.problem.length && !self.trimmed
    }

    /// The device memory that a piece takes.
    pub fn bytes(self) -> usize {
        let Transfer { problem: Problem { filter, samples, input, .. }, output_inner, .. } =
            *self.transfer;
        let product = |factors: [usize; 3]| {
            factors.into_iter().fold(filter.sample_bytes(), usize::saturating_mul)
        };
        let samples = if self.takes_whole_signal() { samples } else { filter.span(self.outputs) };
        let input =
            product([if input.outer == 0 { 1 } else { self.planes }, samples, self.columns]);
        let output = product([self.planes, self.outputs, output_inner.unwrap_or(self.columns)]);
        input.saturating_add(output).saturating_add(ALIGNMENT)
    }

    pub fn pieces(self) -> usize {
        let Problem { outer, length, inner, .. } = self.transfer.problem;
        outer.div_ceil(self.planes) * length.div_ceil(self.outputs) * inner.div_ceil(self.columns)
    }

    /// The piece that starts at these indices.
    pub fn piece(self, plane: usize, output: usize, column: usize) -> Piece {
        let whole = &self.transfer.problem;
        let planes = plane..whole.outer.min(plane + self.planes);
        let columns = column..whole.inner.min(column + self.columns);
        let outputs = output..whole.length.min(output + self.outputs);
        let part = whole.part([planes.clone(), outputs, columns.clone()]).problem;
        let samples =
            if self.takes_whole_signal() { 0..whole.samples as i64 } else { part.window() };
        let output = Strides::dense(part.length, self.transfer.output_inner.unwrap_or(part.inner));
        let problem = Problem { output, ..part.on_copy_of(&samples) };
        Piece {
            planes: if whole.input.outer == 0 { 0..1 } else { planes },
            samples,
            columns,
            problem,
        }
    }
}
