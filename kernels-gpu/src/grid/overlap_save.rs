//! Overlap-save convolution in one launch: a block loads, transforms, weighs, inverts and stores.
//!
//! The spectrum is that of a correlation with the reversed taps, so the valid outputs are the first
//! of each segment.

use core::hint::cold_path;

use super::lines::{Filters, Lines, unravel};
use crate::block::fft::{Radices, Seat, Transform};
use crate::block::marks::{self, Marks};
use crate::block::segment::{Packed, Segment};
use crate::block::signal::for_strided;
use crate::machine::opaque;
use crate::{Complex, Number, Plain, Span, Thread, View};

/// Rows cut into transforms.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Cut<T> {
    /// The rows.
    pub lines: Lines<T>,
    /// The transforms for each row.
    pub transforms: u32,
    /// The outputs of a full segment.
    pub step: u32,
    /// The length of the filter, or 0 to pass NaN on unscreened, as the inner passes of a longer
    /// transform must.
    pub window: u32,
}

impl<T: Packed> Cut<T> {
    /// A thread's points `position + j * stride` of a transform.
    #[inline(always)]
    pub fn segment<M: Thread, const N: usize>(
        &self,
        thread: M,
        (row, transform): (u32, u32),
        position: u32,
        stride: u32,
    ) -> Segment<M::Global<T>, T, N> {
        let first = i64::from(transform) * i64::from(self.step);
        Segment {
            signal: self.lines.row(thread, row),
            first_sample: self.lines.origin + first,
            output: self.lines.output.line(thread, row.into(), first),
            along: 1,
            outputs: (self.lines.length - first).min(self.step.into()) as u32,
            taps: self.window,
            position,
            stride,
        }
    }
}

/// The arguments of [`overlap_save`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OverlapSaveArguments<T: Number> {
    /// The rows and their transforms, one a block.
    pub cut: Cut<T>,
    /// The spectra, scaled for the inverse and ordered by [`Radices::bin`].
    pub spectra: Filters<Complex<T::Real>>,
    /// Transform `index` of a row takes part `index & part_mask` of its spectrum: 0 if they share it.
    pub part_mask: u32,
    /// 0 if blocks go along the rows. Otherwise the number of rows, and blocks go down them first, so
    /// that neighbours share a spectrum.
    pub rows: u32,
    /// The table that [`Radices::twiddles`] describes.
    pub twiddles: Span<Complex<T::Real>>,
}

/// The shared memory of a block: the points, then a word for each thread and half of the segment.
pub const fn shared_bytes<T: Packed>(radices: Radices) -> u32 {
    radices.shared_bytes(size_of::<Complex<T::Real>>() as u32)
        + radices.threads() * T::PER_POINT * 4
}

/// Filters rows by transforms of `A * B * C` points, `P` of which fill 16 bytes.
#[inline(always)]
pub fn overlap_save<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &OverlapSaveArguments<T>,
) {
    let cut = &arguments.cut;
    let radices = Transform::<M, T, A, B, C>::RADICES;
    let seat = Seat { points: thread.shared(0), index: thread.index() };
    let transform =
        Transform::<M, T, A, B, C>::new(thread, [seat; 2], thread.global(arguments.twiddles));
    let across = arguments.rows == 0;
    let (major, minor) =
        unravel(thread.block(), if across { cut.transforms } else { arguments.rows });
    let (row, index) = if across { (major, minor) } else { (minor, major) };
    let segment = cut.segment::<M, A>(thread, (row, index), thread.index(), radices.threads());
    let masks = masks::<M, T>(thread, radices);

    let look_ahead = || {
        cut.lines.look_ahead(thread, row, segment.first_sample, cut.step);
        // A spectrum that serves a row's one transform comes from device memory too.
        if cut.transforms == 1 && arguments.spectra.per_outer != 0 {
            let (spectrum, line) = (arguments.spectra.of(thread, row.into()), 8 * P as u32);
            for_strided(thread.index() * line, radices.points(), radices.threads() * line, |bin| {
                spectrum.prefetch(bin)
            });
        }
    };
    let screened = begin_segment(thread, &transform, &segment, 0, masks, look_ahead);
    let part = (index & arguments.part_mask) * radices.points();
    let points =
        transform.convolve::<P>(arguments.spectra.of(thread, row.into()).offset(part.into()));
    // Doubles leave no register for the place of the outputs.
    let index = if size_of::<T>() == 16 { opaque(index) } else { index };
    let segment = cut.segment::<M, A>(thread, (row, index), thread.index(), radices.threads());
    store_segment(&segment, points, screened, masks);
}

/// The thread's words after the points of a block's one transform.
#[inline(always)]
pub fn masks<M: Thread, T: Packed>(thread: M, radices: Radices) -> M::Shared<u32> {
    let words = thread.shared::<u32>(radices.shared_bytes(size_of::<Complex<T::Real>>() as u32));
    words.offset((thread.index() * T::PER_POINT).into())
}

/// Loads a segment and begins its transform, whose points lie `bytes` into shared memory. `meanwhile`
/// runs before the block waits. Returns whether bad samples were left out, as `masks` then tell.
#[inline(always)]
pub fn begin_segment<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>(
    thread: M,
    transform: &Transform<M, T, A, B, C>,
    segment: &Segment<M::Global<T>, T, A>,
    bytes: u32,
    masks: M::Shared<u32>,
    meanwhile: impl FnOnce(),
) -> bool {
    let spare = thread.shared::<T>(bytes).offset((transform.own_start() * T::PER_POINT).into());
    let spare_stride = Transform::<M, T, A, B, C>::OWN_STRIDE * T::PER_POINT;
    // The first pass sums each thread's samples anyway, so a clean signal pays nothing for the test.
    let sum = transform.begin(segment.load(spare, spare_stride), T::RIGHT_ANGLED);
    meanwhile();
    let screened = thread.sync_block_any(!sum.is_finite()) && segment.taps != 0;
    if screened {
        cold_path();
        find_spoiled(thread, segment, thread.shared(bytes), masks);
        transform.begin(segment.load_screened(spare, spare_stride, |_| ()), T::RIGHT_ANGLED);
        thread.sync_block();
    }
    screened
}

/// Stores a segment's outputs, with NaN where `masks` say so if it was `screened`.
#[inline(always)]
pub fn store_segment<T: Packed, const N: usize>(
    segment: &Segment<impl View<T>, T, N>,
    mut points: [Complex<T::Real>; N],
    screened: bool,
    masks: impl View<u32>,
) {
    if segment.is_mostly_outputs() && !screened {
        return segment.store::<true>(&points);
    }
    if screened {
        segment.spoil(&mut points, |half| masks.load(half));
    }
    segment.store::<false>(&points);
}

/// Leaves in `masks`, for each half, which of the thread's outputs have a bad sample in their window.
#[inline(always)]
fn find_spoiled<M: Thread, T: Packed, const N: usize>(
    thread: M,
    segment: &Segment<M::Global<T>, T, N>,
    cells: M::Shared<u32>,
    masks: M::Shared<u32>,
) {
    let marks = Marks { cells, taps: segment.taps };
    let words = marks::words(segment.samples(), marks.taps);
    for_strided(segment.position, words, segment.stride, |word| marks.cells.store(word, u32::ZERO));
    thread.sync_block();
    segment.each_bad(|position| marks.mark(position));
    thread.sync_block();
    for_strided(0, T::PER_POINT, 1, |half| {
        masks.store(half, marks.windows(segment.start_of(half), segment.stride, N as u32));
    });
    thread.sync_block();
}
