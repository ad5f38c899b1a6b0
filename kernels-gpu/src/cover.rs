//! Launching over a length that is no multiple of the block.

use core::ops::Range;

use crate::{Element, Footprint, Shape, Span, Thread};

/// A way to give each index of `0..len` to exactly one thread.
///
/// The host launches once for each of [`Cover::parts`], and passes the [`Part`] in the kernel's
/// arguments. The kernel asks it for its indices by the method that belongs to the cover.
///
/// ```
/// use firnace_kernels::Cover;
///
/// let launches = |cover: Cover| -> Vec<_> {
///     cover.parts::<256>(1000).map(|part| (part.shape().blocks, part.shape().threads)).collect()
/// };
/// assert_eq!(launches(Cover::Guard), [(4, 256)]);
/// assert_eq!(launches(Cover::GridStride { max_blocks: 2 }), [(2, 256)]);
/// assert_eq!(launches(Cover::BulkAndTail), [(3, 256), (1, 232)]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cover {
    /// Whole blocks, whose last threads idle. The kernel calls [`Part::guarded`].
    Guard,
    /// A limited grid, whose threads loop. The kernel calls [`Part::strided`].
    GridStride {
        /// The most blocks to start. Zero counts as one.
        max_blocks: u32,
    },
    /// The full blocks, then one short block in a second launch, so that no thread idles. The
    /// kernel calls [`Part::unguarded`].
    BulkAndTail,
}

impl Cover {
    /// The launches that cover `0..len` with blocks of `THREADS`. A length of zero takes none, and
    /// one too long for a grid takes several.
    pub fn parts<const THREADS: u32>(self, len: u64) -> impl Iterator<Item = Part> {
        const { assert!(matches!(THREADS, 1..=1024), "a block has 1 to 1,024 threads") };
        let mut first = 0;
        core::iter::from_fn(move || {
            let part = (first < len).then(|| self.next_part(first..len, THREADS))?;
            first = part.end;
            Some(part)
        })
    }

    fn next_part(self, Range { start: first, end }: Range<u64>, threads: u32) -> Part {
        let left = end - first;
        let threads =
            if self == Self::BulkAndTail { left.min(threads.into()) } else { threads.into() };
        let blocks = match self {
            Self::Guard => left.div_ceil(threads),
            Self::GridStride { max_blocks } => left.div_ceil(threads).min(max_blocks.max(1).into()),
            Self::BulkAndTail => left / threads,
        };
        let blocks = blocks.min(Shape::MAX_BLOCKS.into());
        let end = match self {
            Self::GridStride { .. } => end,
            Self::Guard | Self::BulkAndTail => first + left.min(blocks * threads),
        };
        Part { first, end, blocks: blocks as u32, threads: threads as u32 }
    }
}

/// One launch of a [`Cover`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Part {
    first: u64,
    end: u64,
    blocks: u32,
    threads: u32,
}

impl Part {
    /// What to launch. It has no shared memory.
    pub const fn shape(self) -> Shape {
        Shape::new(self.blocks, self.threads)
    }

    /// The indices that this launch covers.
    pub const fn range(self) -> Range<u64> {
        self.first..self.end
    }

    /// What this launch writes, if it stores one element of `output` for each index.
    pub const fn footprint<T: Element>(self, output: Span<T>) -> Footprint {
        let skipped = self.first.saturating_mul(size_of::<T>() as u64);
        Footprint::of(Span::<T>::new(
            output.address().saturating_add(skipped),
            self.end - self.first,
        ))
    }

    /// This thread's index under [`Cover::Guard`], or `None` if it idles. An idle thread must still
    /// reach every barrier.
    #[inline(always)]
    pub fn guarded(self, thread: impl Thread) -> Option<u64> {
        let index = self.unguarded(thread);
        (index < self.end).then_some(index)
    }

    /// This thread's indices under [`Cover::GridStride`]. Some threads get one fewer than others, so
    /// a loop over them must hold no barrier.
    #[inline(always)]
    pub fn strided(self, thread: impl Thread) -> impl Iterator<Item = u64> {
        let stride = u64::from(thread.blocks()) * u64::from(thread.block_size());
        let mut next = self.unguarded(thread);
        core::iter::from_fn(move || {
            let index = (next < self.end).then_some(next)?;
            next += stride;
            Some(index)
        })
    }

    /// This thread's index under [`Cover::BulkAndTail`].
    #[inline(always)]
    pub fn unguarded(self, thread: impl Thread) -> u64 {
        let block_start = u64::from(thread.block()) * u64::from(thread.block_size());
        self.first + block_start + u64::from(thread.index())
    }
}
