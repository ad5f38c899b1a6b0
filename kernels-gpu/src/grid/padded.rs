//! Copies between an array in any format and plain samples in scratch memory.
//!
//! [`pad`] writes out the samples past the array's ends, and [`crop`] takes the outputs back. Between them
//! runs a kernel that does not convert, or a transform for a kernel of several dimensions: in a padded box,
//! that is one filter whose rows of taps lie as far apart as the box's rows.

use crate::block::plane::{AXES, Axis, pick};
use crate::block::segment::Packed;
use crate::block::signal::{EdgeRule, Extent, Source};
use crate::block::stored::{Conversion, StoredSignal, StoredView};
use crate::thread::index::Divisor;
use crate::{Number, Span, Thread, View, unroll};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The elements that a thread copies, all along the first axis.
pub const fn each<T>() -> usize {
    64 / size_of::<T>()
}

/// An axis, cut into strips. Position `strip * step + index` of the array lies in scratch memory at
/// `strip * scratch[0] + index * scratch[1]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AxisStrips<T> {
    /// The axis. Positions from its `length` on are left out.
    pub axis: Axis<T>,
    /// The number of strips, and the threads across one.
    pub counts: [Divisor; 2],
    /// The positions from one strip to the next.
    pub step: u32,
    /// The strides in scratch memory of a strip, and within one.
    pub scratch: [i64; 2],
}

/// The arguments of [`pad`] and [`crop`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PaddedArguments<T: Number> {
    /// The two arrays. The shift goes along the first axis.
    pub conversion: Conversion<T::Real>,
    /// The plain samples.
    pub scratch: Span<T>,
    /// The products of the axes' counts.
    pub counts: [Divisor; 2],
    /// How many axes there are.
    pub rank: u32,
    /// Later axes are the faster.
    pub axes: [AxisStrips<T>; AXES],
}

impl<T: Packed> PaddedArguments<T> {
    /// Calls `visit(axis, position)` with the thread's position along each axis but the first. Gives the
    /// first of those along that, how many it has, and the place of that one in scratch memory.
    #[inline(always)]
    fn locate(&self, thread: impl Thread, mut visit: impl FnMut(&Axis<T>, u32)) -> (u32, u32, i64) {
        let (mut strips, mut indices) =
            self.counts[1].unravel(thread.block() * THREADS + thread.index());
        let (mut is_inside, mut offset) = (strips < self.counts[0].count, 0);
        for number in (1..self.rank).rev() {
            let AxisStrips { axis, counts, step, scratch } = &pick(&self.axes, number);
            let (strip, index);
            ((strips, strip), (indices, index)) =
                (counts[0].unravel(strips), counts[1].unravel(indices));
            offset += i64::from(strip) * scratch[0] + i64::from(index) * scratch[1];
            is_inside &= strip * step + index < axis.length.count;
            visit(axis, strip * step + index);
        }
        let AxisStrips { axis, counts, step, scratch } = &self.axes[0];
        let first = strips * step + indices;
        let count =
            counts[1].unravel(axis.length.count.saturating_sub(first) + counts[1].count - 1).0;
        let count = if is_inside { count.min(each::<T>() as u32) } else { 0 };
        (first, count, offset + i64::from(first) * scratch[1])
    }
}

/// `offset` moved along `axis` to the sample at `position`. `None` stands for the edge's constant.
#[inline(always)]
fn along<T>(axis: &Axis<T>, offset: Option<i64>, position: u32) -> Option<i64> {
    let source = axis.extent.source(axis.origin + i64::from(position));
    offset.zip(source).map(|(offset, index)| offset + index * axis.strides[0])
}

/// From the input to scratch memory. `N` is [`each`].
#[inline(always)]
pub fn pad<M: Thread, T: Packed, const N: usize>(thread: M, arguments: &PaddedArguments<T>) {
    let mut line = Some(0);
    let (first, count, offset) =
        arguments.locate(thread, |axis, position| line = along(axis, line, position));
    let AxisStrips { axis, counts: [_, Divisor { count: step, .. }], scratch: [_, stride], .. } =
        arguments.axes[0];
    let beside = Extent { samples: 0, rule: EdgeRule::Constant, ..axis.extent };
    let signal = StoredSignal {
        place: arguments.conversion.input.at::<M, T>(thread, line.unwrap_or(0)),
        stride: axis.strides[0],
        extent: if line.is_some() { axis.extent } else { beside },
        shift: arguments.conversion.shift,
    };
    let (to, distance) =
        (thread.global(arguments.scratch).offset(offset), i64::from(step) * stride);
    signal.gather::<N, 0>(
        axis.origin + i64::from(first),
        step,
        count,
        #[inline(always)]
        |n, sample| to.offset(i64::from(n) * distance).store(0, sample),
    );
}

/// From scratch memory to the output. `N` is [`each`].
#[inline(always)]
pub fn crop<M: Thread, T: Packed, const N: usize>(thread: M, arguments: &PaddedArguments<T>) {
    let mut line = 0;
    let (first, count, offset) =
        arguments.locate(thread, |axis, position| line += i64::from(position) * axis.strides[1]);
    if count == 0 {
        return;
    }
    let AxisStrips { axis, counts: [_, Divisor { count: step, .. }], scratch: [_, stride], .. } =
        arguments.axes[0];
    let (from, distance) =
        (thread.global(arguments.scratch).offset(offset), i64::from(step) * stride);
    let to: StoredView<'_, M, T> =
        arguments.conversion.output.at(thread, line + i64::from(first) * axis.strides[1]);
    let apart = i64::from(step) * axis.strides[1];

    let mut values = const { [[T::ZERO]; N] };
    // Past its last element a thread reads that again, since a test would make each load wait.
    unroll!(n in 0..N => values[n][0] = from.offset(i64::from((n as u32).min(count - 1)) * distance).load(0));
    to.store(apart, count, values);
}
