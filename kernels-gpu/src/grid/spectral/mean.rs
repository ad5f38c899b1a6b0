//! The mean of the rows of each line, in `f64` and in a fixed order.

use crate::block::dft::{Share, THREADS};
use crate::thread::index::Divisor;
use crate::{Real, Span, Thread, View, unroll};

/// The shared memory of a block.
pub const SHARED_BYTES: u32 = THREADS * 8;

/// The arguments of [`add_rows`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MeanArguments<R> {
    /// An array of shape `(outer, rows, width)`, without gaps.
    pub rows: Span<R>,
    /// An array of shape `(outer, width)`, in which one launch leaves its sums for the next.
    pub totals: Span<f64>,
    /// The results.
    pub output: Span<R>,
    /// Their distance along `outer`.
    pub pitch: i64,
    /// The factor on them.
    pub factor: f64,
    /// The last axis.
    pub width: Divisor,
    /// The middle axis.
    pub count: u32,
    /// The sums of a block, as a power of two.
    pub slots: u32,
    /// Whether it starts from zero.
    pub is_first: bool,
    /// Whether it writes the results.
    pub is_last: bool,
}

/// Adds rows to the totals.
#[inline(always)]
pub fn add_rows<M: Thread, R: Real>(thread: M, arguments: &MeanArguments<R>) {
    let &MeanArguments { rows, totals, width, count, slots, .. } = arguments;
    let Share { slot, lane, lanes } = Share::of(thread, slots, true);
    let (number, last) = ((thread.block() << slots) + slot, totals.len() as u32 - 1);
    let (outer, column) = width.unravel(number.min(last));
    let from = thread.global(rows).offset((outer * count * width.count + column).into());
    let (mut sum, own) = (0.0, (count + lanes - 1 - lane) >> lanes.trailing_zeros());
    unroll!(k in 0_u32..own, by 32 => sum += from.load((lane + k * lanes) * width.count).to_f64());

    let (sums, mut half) = (thread.shared::<f64>(0), THREADS / 2);
    while half >= 1 << slots {
        if thread.index() & !(half - 1) == half {
            sums.store(thread.index(), sum);
        }
        thread.sync_block();
        if thread.index() < half {
            sum += sums.load(thread.index() + half);
        }
        half /= 2;
    }
    if lane > 0 || number > last {
        return;
    }
    if !arguments.is_first {
        sum += thread.global(totals).load(number);
    }
    if arguments.is_last {
        let to = thread.global(arguments.output).offset(i64::from(outer) * arguments.pitch);
        to.store(column, R::from_f64(sum * arguments.factor));
    } else {
        thread.global(totals).store(number, sum);
    }
}
