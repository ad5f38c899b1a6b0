//! Transforms of rows in device memory. A row that is too long for a block takes several of Stockham's passes.

use crate::block::dft::{Dft, Share};
use crate::block::frame_loads::BATCH;
use crate::thread::index::Divisor;
use crate::thread::phasor::Angle;
use crate::thread::radix;
use crate::{Complex, Plain, Real, Span, Thread, View, unroll};

/// One side of a pass.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PointRows<R> {
    /// Rows without gaps.
    pub points: Span<Complex<R>>,
    /// Empty, or a factor for each point of a row.
    pub factors: Span<Complex<R>>,
    /// The points of a row. Later ones are read as zeros, and not written.
    pub len: u32,
}

/// The arguments of [`transform`]. A row is a matrix, whose columns are transformed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TransformArguments<R> {
    /// The transform of a column.
    pub dft: Dft<R>,
    /// The rows before the pass.
    pub input: PointRows<R>,
    /// The rows after it. With one column, they may be the same.
    pub output: PointRows<R>,
    /// `-1 / (merged * radix)` turns.
    pub angle: Angle,
    /// The columns of a row.
    pub columns: Divisor,
    /// The size of the transforms that the earlier passes have made.
    pub merged: Divisor,
    /// The results of a column.
    pub radix: u32,
    /// The columns of all rows.
    pub count: u32,
    /// Whether result `k` is stored as number `-k`, which makes the whole transform an inverse.
    pub reverses: bool,
}

impl<R: Real> TransformArguments<R> {
    #[inline(always)]
    fn load(&self, thread: impl Thread) {
        let &Self { ref dft, input, columns, merged, angle, .. } = self;
        let Share { slot, lane: mut first, lanes } =
            Share::of(thread, dft.slots, columns.count > 1);
        let (row, column) =
            columns.unravel(((thread.block() << dft.slots) + slot).min(self.count - 1));
        let from = thread.global(input.points).offset(i64::from(row) * i64::from(input.len));
        let bin = merged.unravel(column).1;
        while first < dft.points {
            let (start, step) = (column + first * columns.count, lanes * columns.count);
            // Loading the last point again spares a test.
            let index = |k: usize| (start + k as u32 * step).min(input.len - 1);
            let mut values = const { [Complex::ZERO; BATCH] };
            unroll!(k in 0..BATCH => values[k] = from.load(index(k)));
            if !input.factors.is_empty() {
                let factors = thread.global(input.factors);
                unroll!(k in 0..BATCH => values[k] = values[k] * factors.look_up::<1>(index(k))[0]);
            }
            if merged.count > 1 {
                let turn = angle.times(bin * first).conj();
                values = radix::twist(
                    values,
                    #[inline(always)]
                    |e| angle.times((bin * lanes) << e),
                    Some(turn),
                );
            }
            unroll!(k in 0..BATCH => {
                let (point, exists) = (first + k as u32 * lanes, start + k as u32 * step < input.len);
                if point < dft.points {
                    dft.input(thread, slot, point).store(0, if exists { values[k] } else { Complex::ZERO });
                }
            });
            first += BATCH as u32 * lanes;
        }
    }

    #[inline(always)]
    fn store(&self, thread: impl Thread) {
        let &Self { ref dft, output, columns, merged, radix, .. } = self;
        let share = Share::of(thread, dft.slots, merged.count > 1);
        let number = (thread.block() << dft.slots) + share.slot;
        if number >= self.count {
            return;
        }
        let (row, column) = columns.unravel(number);
        let to = thread.global(output.points).offset(i64::from(row) * i64::from(output.len));
        let bin = merged.unravel(column).1;
        let first = (column - bin) * radix + bin;
        share.for_each(
            radix,
            #[inline(always)]
            |point| {
                let (mut index, mut value) =
                    (first + point * merged.count, dft.get(thread, share.slot, point));
                if self.reverses && index > 0 {
                    index = columns.count * radix - index;
                }
                if index < output.len {
                    if !output.factors.is_empty() {
                        value = value * thread.global(output.factors).look_up::<1>(index)[0];
                    }
                    to.store(index, value);
                }
            },
        );
    }
}

/// Transforms the columns of a block.
#[inline(always)]
pub fn transform<M: Thread, R: Real>(thread: M, arguments: &TransformArguments<R>) {
    arguments.load(thread);
    thread.sync_block();
    arguments.dft.run(thread, 0);
    arguments.store(thread);
}
