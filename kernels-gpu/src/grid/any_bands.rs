//! A channelizer of any number of bands, step by step through device memory: the sums of the
//! [branches](crate::block::branches), then a pass of Stockham's transform for each factor of that number.

use crate::block::branches::{Branches, RUN};
use crate::thread::index::Divisor;
use crate::{Complex, Number, Plain, Real, Span, Thread, View, unroll};

/// A block of either kernel.
pub const THREADS: u32 = 128;

/// The shared memory of a block of [`sum_branches`].
pub const fn shared_bytes<R>() -> u32 {
    THREADS * (RUN * size_of::<Complex<R>>()) as u32
}

/// The arguments of [`sum_branches`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SumArguments<R> {
    /// The signal and its filter.
    pub branches: Branches<R>,
    /// A row for each frame.
    pub sums: Span<Complex<R>>,
    /// The number of branches.
    pub bands: Divisor,
}

/// A thread sums one branch for one run.
#[inline(always)]
pub fn sum_branches<M: Thread, R: Real>(thread: M, arguments: &SumArguments<R>) {
    let SumArguments { branches, sums, bands } = arguments;
    let (run, branch) = bands.unravel(thread.block() * THREADS + thread.index());
    let staging = thread.shared(0).offset(thread.index().into());
    let values = branches.sums(thread, [run, branch], (staging, THREADS));
    unroll!(step in 0..RUN => {
        let frame = branches.frame(run, step as u32);
        if frame < branches.frames {
            thread.global(*sums).store(frame * bands.count + branch, values[step]);
        }
    });
}

/// The arguments of [`merge_bins`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MergeArguments<R> {
    /// Frames that each hold transforms of `before` points, one after another.
    pub input: Span<Complex<R>>,
    /// Frames that each hold transforms of `after` points.
    pub output: Span<Complex<R>>,
    /// `exp(-2 pi i k / bands)`.
    pub roots: Span<Complex<R>>,
    /// The points of a frame.
    pub bands: Divisor,
    /// A factor of `after`.
    pub before: Divisor,
    /// A factor of `bands`.
    pub after: Divisor,
}

/// A thread sums one bin, from as many terms as the pass has for its radix.
#[inline(always)]
pub fn merge_bins<M: Thread, R: Real>(thread: M, arguments: &MergeArguments<R>) {
    let &MergeArguments { input, output, roots, bands, before, after } = arguments;
    let index = thread.block() * THREADS + thread.index();
    if u64::from(index) >= output.len() {
        return;
    }
    let point = bands.unravel(index).1;
    let ((transform, bin), transforms) = (after.unravel(point), after.unravel(bands.count).0);
    let first = index - point + transform * before.count + before.unravel(bin).1;
    let (terms, roots) = (thread.global(input).offset(first.into()), thread.global(roots));
    let (mut sum, mut root) = (Complex::ZERO, 0);
    unroll!(term in 0_u32..before.unravel(after.count).0, by 4 => {
        sum = terms.load(term * transforms * before.count).fma(roots.look_up::<1>(root)[0], sum);
        root += bin * transforms;
        root = root.min(root.wrapping_sub(bands.count));
    });
    thread.global(output).store(index, sum);
}
