//! Keeping samples that are huge or not finite out of a transform, for all the overlap-save kernels.
//!
//! A block that finds such a *bad* sample loads its segment again with zeros in their place, and
//! [marks](crate::block::marks) where they were. An output is *affected* if its window holds one. The
//! transform stores the other outputs, and the affected ones are recomputed by a direct sum.

use core::hint::cold_path;

use crate::block::fft::{Radices, Transform};
use crate::block::marks::{self, Marks};
use crate::block::segment::{Packed, Segment};
use crate::block::signal::{Sink, Source, for_strided};
use crate::{Complex, Plain, Real, Span, Thread, View};

/// A table of reversed taps, as reals.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TapTable<R> {
    /// The taps, from the first line's filter on.
    pub span: Span<R>,
    /// The distances to the filter of the next `outer`, to that of the next column, and to the next phase.
    pub steps: [i64; 3],
    /// Whether a tap is two reals.
    pub is_complex: bool,
}

impl<R: Real> TapTable<R> {
    /// The table of a launch that screens nothing.
    pub const NONE: Self = Self { span: Span::new(0, 0), steps: [0; 3], is_complex: false };

    /// `sum` plus `sample` times the tap that starts `offset` reals into the table.
    #[inline(always)]
    pub fn multiply_add<T: Packed<Real = R>>(
        &self,
        thread: impl Thread,
        offset: i64,
        sample: T,
        sum: T,
    ) -> T {
        let tap = thread.global(self.span).offset(offset);
        if const { T::PER_POINT == 1 } && self.is_complex {
            return sample.fma(T::unpack(0, Complex::new(tap.load(0), tap.load(1))), sum);
        }
        sample.scale_add(tap.load(0), sum)
    }
}

/// What a segment's transform had to leave out.
#[derive(Clone, Copy)]
pub struct Screened {
    /// Whether any sample was bad.
    pub any: bool,
    /// Whether any bad sample was finite.
    pub huge: bool,
}

impl Screened {
    /// Writes the outputs whose windows hold a bad sample. `filter` is an index for each of [`TapTable::steps`].
    #[inline(always)]
    pub fn recompute<T: Packed, const N: usize>(
        self,
        thread: impl Thread,
        segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
        (taps, filter): (&TapTable<T::Real>, [i64; 3]),
        affected: impl Fn(u32) -> u32,
    ) {
        let row = filter[0] * taps.steps[0] + filter[1] * taps.steps[1] + filter[2] * taps.steps[2];
        segment.recompute(
            affected,
            #[inline(always)]
            |oldest| {
                let (mut sum, mut j) = (if self.huge { T::ZERO } else { T::NAN }, 0);
                while j < segment.taps && sum.is_finite() {
                    let sample = segment.signal.extended(oldest + i64::from(j));
                    sum = taps.multiply_add(
                        thread,
                        row + i64::from(j << u32::from(taps.is_complex)),
                        sample,
                        sum,
                    );
                    j += 1;
                }
                sum
            },
        );
    }
}

/// The masks of thread `index`'s affected outputs, which lie after the points of a block's one transform.
#[inline(always)]
pub fn masks<M: Thread, T: Packed>(thread: M, radices: Radices, index: u32) -> M::Shared<u32> {
    let words = thread.shared::<u32>(radices.shared_bytes(size_of::<Complex<T::Real>>() as u32));
    words.offset((index * T::PER_POINT).into())
}

/// The thread's own points, as samples, in a transform that lies `bytes` into shared memory; and the
/// distance between those.
#[inline(always)]
pub fn staging<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>(
    thread: M,
    transform: &Transform<M, T, A, B, C>,
    bytes: u32,
) -> (M::Shared<T>, u32) {
    let staging = thread.shared::<T>(bytes).offset((transform.own_start() * T::PER_POINT).into());
    (staging, Transform::<M, T, A, B, C>::OWN_STRIDE * T::PER_POINT)
}

/// Loads a segment and begins its transform, whose points lie `bytes` into shared memory. `meanwhile`
/// runs before the block waits. If bad samples were left out, `masks` tell which outputs they affect.
#[inline(always)]
pub fn begin_segment<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>(
    thread: M,
    transform: &Transform<M, T, A, B, C>,
    segment: &Segment<impl Source<T>, impl Sink<T>, T, A>,
    bytes: u32,
    masks: M::Shared<u32>,
    meanwhile: impl FnOnce(),
) -> Screened {
    let (staging, staging_stride) = staging(thread, transform, bytes);
    // The first pass sums each thread's samples anyway, so a clean signal pays nothing for the test.
    let is_in_range = transform.begin(segment.load(staging, staging_stride), T::RIGHT_ANGLED);
    meanwhile();
    let mut screened =
        Screened { any: thread.sync_block_any(!is_in_range) && segment.taps != 0, huge: false };
    if screened.any {
        cold_path();
        screened.huge = find_affected(thread, segment, thread.shared(bytes), masks);
        transform.begin(segment.load_screened(staging, staging_stride, |_, _| ()), T::RIGHT_ANGLED);
        thread.sync_block();
    }
    screened
}

/// Leaves in `masks`, for each half, which of the thread's outputs have a bad sample in their window.
/// Tells whether any of the block's is finite.
#[inline(always)]
fn find_affected<M: Thread, T: Packed, const N: usize>(
    thread: M,
    segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
    cells: M::Shared<u32>,
    masks: M::Shared<u32>,
) -> bool {
    let (marks, mut huge) = (Marks { cells, taps: segment.taps }, false);
    let words = marks::words(segment.samples(), marks.taps);
    for_strided(segment.position, words, segment.stride, |word| marks.cells.store(word, u32::ZERO));
    thread.sync_block();
    segment.each_bad(|position, sample| {
        marks.mark(position);
        huge |= sample.is_finite();
    });
    thread.sync_block();
    for_strided(0, T::PER_POINT, 1, |half| {
        masks.store(half, marks.windows(segment.start_of(half), segment.stride, N as u32));
    });
    thread.sync_block_any(huge)
}
