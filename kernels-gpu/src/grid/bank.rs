//! Overlap-save for a bank: a block transforms its segment once, and inverts it for each of its filters.

use super::lines::{Filters, unravel};
use super::overlap_save::{self, Segmentation, begin_segment, whole_block};
use crate::block::fft::{Radices, ThreadPosition, Transform};
use crate::block::levels::Samples;
use crate::block::screen::Screen;
use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::machine::unknown_zero;
use crate::{Complex, Number, Span, Thread};

/// The arguments of [`bank`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BankArguments<T: Number> {
    /// One row of samples, and a row of outputs for each filter.
    pub segmentation: Segmentation<T>,
    /// The spectra.
    pub spectra: Filters<Complex<T::Real>>,
    /// The table that [`Radices::twiddles`] describes.
    pub twiddles: Span<Complex<T::Real>>,
    /// The number of filters.
    pub filters: u32,
    /// The inverse transforms of a block. They go over the filters, then along the row.
    pub each: u32,
}

/// The shared memory of a block: that of a single filter, then the bins that all filters share.
pub const fn shared_bytes<T: Packed>(radices: Radices) -> u32 {
    overlap_save::shared_bytes::<T>(radices)
        + radices.shared_bytes(size_of::<Complex<T::Real>>() as u32)
}

/// Filters one row many times, by transforms of `A * B * C` points, `P` of which fill 16 bytes.
#[inline(always)]
pub fn bank<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &BankArguments<T>,
) {
    let &BankArguments { ref segmentation, ref spectra, twiddles, filters, each } = arguments;
    let radices = Transform::<M, T, A, B, C>::RADICES;
    let position = ThreadPosition { points: thread.shared(0), index: thread.index() };
    let transform = Transform::<M, T, A, B, C>::new(thread, [position; 2], thread.global(twiddles));
    let screen = &segmentation.screen;
    // Worked out where it is used, since the transform leaves no register to keep it in.
    let group = || whole_block::<M, T>(thread, radices, thread.index() + unknown_zero());
    let bins = thread.shared(overlap_save::shared_bytes::<T>(radices));

    let mut next = thread.block() * each;
    let end =
        || ((thread.block() + unknown_zero() + 1) * each).min(filters * segmentation.transforms);
    while next < end() {
        let (index, first) = unravel(next, filters);
        let segment = |filter| {
            segmentation.segment::<M, A>(thread, (filter, index), thread.index(), radices.threads())
        };
        let screening = (screen, &segmentation.lines.extent, group());
        begin_segment(screening, (&transform, 0), &segment(0));
        // All filters share a record, which is left to the block that has the first of them.
        let record = || screen.record(thread, 0, index + unknown_zero());
        // With ranges it starts as zeros, since other blocks may have added to it.
        if first == 0 && !screen.has_ranges::<T>() {
            screen.open(group(), record());
        }
        thread.sync_block();
        if first == 0 && screen.concludes(group().index) {
            let (group, index) = (group(), index + unknown_zero());
            let segment = || {
                segmentation.segment::<M, A>(thread, (0, index), thread.index(), radices.threads())
            };
            screen.conclude(group, (segment, &segmentation.lines.extent), Some(record()));
        }
        transform.keep::<P>(bins);
        let count = (filters - first).min(end() - next);
        for_strided(
            first,
            first + count,
            1,
            #[inline(always)]
            |filter| {
                let points = transform.convolve_kept::<P>(bins, spectra.of(thread, filter.into()));
                // All have read their points, so the next transform may write there.
                thread.sync_block();
                if screen.has_ranges::<T>() {
                    let range = Samples::<T, A>(&points).range(segment(filter).output_masks());
                    Screen::raise_outputs(thread, record(), range);
                }
                segment(filter).store_plain(segment(filter).output.0, &points);
            },
        );
        next += count;
    }
}
