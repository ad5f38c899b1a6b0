//! The sums of the [branches](crate::block::branches) of any channelizer, for [`transform`](super::transform) to take.

use crate::block::branches::{Branches, Line, RUN};
use crate::block::frames::RowOrder;
use crate::thread::index::Divisor;
use crate::{Complex, Real, Span, Thread, View, unroll};

/// A block.
pub const THREADS: u32 = 128;

/// The shared memory of a block.
pub const fn shared_bytes<R>() -> u32 {
    THREADS * (RUN * size_of::<Complex<R>>()) as u32
}

/// The arguments of [`sum_branches`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SumArguments<R> {
    /// The signals and their filter.
    pub branches: Branches<R>,
    /// An array of shape `(outer, frames, inner, bands)`.
    pub sums: Span<Complex<R>>,
    /// The distances in the input along `outer`, and between samples.
    pub strides: [i64; 2],
    /// The order of all runs.
    pub runs: RowOrder,
    /// The number of branches.
    pub bands: Divisor,
}

/// A thread sums one branch for one run.
#[inline(always)]
pub fn sum_branches<M: Thread, R: Real>(thread: M, arguments: &SumArguments<R>) {
    let SumArguments { branches, sums, strides, runs, bands } = arguments;
    let (number, branch) = bands.unravel(thread.block() * THREADS + thread.index());
    if number >= runs.count {
        return;
    }
    let [outer, run, column] = runs.unravel(number);
    let line = Line { first: i64::from(outer) * strides[0] + i64::from(column), step: strides[1] };
    let staging = thread.shared(0).offset(thread.index().into());
    let values = branches.sums(thread, line, [run, branch], (staging, THREADS));
    unroll!(step in 0..RUN => {
        let frame = branches.frame(run, step as u32);
        if frame < branches.frames {
            let row = (outer * branches.frames + frame) * runs.inner.count + column;
            thread.global(*sums).store(row * bands.count + branch, values[step]);
        }
    });
}
