//! Overlap-save convolution in one launch: a block loads, transforms, multiplies, inverts and stores.
//!
//! The spectrum is that of a correlation with the reversed taps, so the valid outputs are the first
//! of each segment.

use core::marker::PhantomData;

use super::formats::{Converting, Formats, Unconverted};
use super::lines::{Filters, Lines, unravel};
use crate::block::fft::{Radices, ThreadPosition, Transform};
use crate::block::levels::Samples;
use crate::block::screen::{Group, Screen, group_bytes};
use crate::block::segment::{Packed, Segment};
use crate::block::signal::{Extent, Sink, Source, for_strided};
use crate::machine::{opaque, unknown_zero};
use crate::{Complex, Number, Span, Thread, View};

/// Rows cut into transforms.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Segmentation<T: Number> {
    /// The rows.
    pub lines: Lines<T>,
    /// The transforms for each row.
    pub transforms: u32,
    /// The outputs of a full segment.
    pub step: u32,
    /// The length of the filter.
    pub window: u32,
    /// What the transforms leave for their repair.
    pub screen: Screen,
}

/// A segment of a row in the formats `F`.
pub type RowSegment<M, T, const N: usize, F = Unconverted> =
    Segment<<F as Formats<M, T>>::Signal, <F as Formats<M, T>>::Output, T, N>;

impl<T: Packed> Segmentation<T> {
    /// A thread's points `position + j * stride` of a transform.
    #[inline(always)]
    pub fn segment<M: Thread, const N: usize>(
        &self,
        thread: M,
        (row, transform): (u32, u32),
        position: u32,
        stride: u32,
    ) -> RowSegment<M, T, N> {
        self.segment_in(thread, Unconverted, (row, transform), position, stride)
    }

    #[inline(always)]
    fn segment_in<M: Thread, F: Formats<M, T>, const N: usize>(
        &self,
        thread: M,
        formats: F,
        (row, transform): (u32, u32),
        position: u32,
        stride: u32,
    ) -> RowSegment<M, T, N, F> {
        let (lines, row) = (&self.lines, i64::from(row));
        let first = i64::from(transform) * i64::from(self.step);
        Segment {
            signal: formats.signal(thread, lines, row * lines.input.outer, 1),
            first_sample: self.lines.origin + first,
            output: formats.output(thread, lines, row * lines.output.outer + first),
            along: 1,
            outputs: (self.lines.length - first).min(self.step.into()) as u32,
            taps: self.window,
            position,
            stride,
            sample: PhantomData,
        }
    }
}

/// The arguments of [`overlap_save`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OverlapSaveArguments<T: Number> {
    /// The rows and their transforms, one a block.
    pub segmentation: Segmentation<T>,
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

/// The shared memory of a block: the points, then the levels of its threads.
pub const fn shared_bytes<T: Packed>(radices: Radices) -> u32 {
    radices.shared_bytes(size_of::<Complex<T::Real>>() as u32) + group_bytes(radices.threads())
}

/// The threads of a block that does one transform at a time, as thread `index` sees them.
#[inline(always)]
pub fn whole_block<M: Thread, T: Packed>(thread: M, radices: Radices, index: u32) -> Group<M> {
    let slots = thread.shared(radices.shared_bytes(size_of::<Complex<T::Real>>() as u32));
    // Warps with one number share a scheduler, so blocks take turns in which of theirs comes first.
    Group {
        thread,
        slots,
        size: radices.threads(),
        index: (index + 32 * thread.block()) % radices.threads(),
    }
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

/// Loads a segment and begins its transform, whose points lie `bytes` into shared memory. The levels of the
/// thread's samples go to its `group`. The block must synchronise before it goes on.
#[inline(always)]
pub fn begin_segment<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>(
    (screen, extent, group): (&Screen, &Extent<T>, Group<M>),
    (transform, bytes): (&Transform<M, T, A, B, C>, u32),
    segment: &Segment<impl Source<T>, impl Sink<T>, T, A>,
) {
    let (staging, staging_stride) = staging(group.thread, transform, bytes);
    let pairs = screen.pairs(segment, extent);
    let points = segment.load(staging, staging_stride);
    screen.witness(group, pairs, Samples::<T, A>(&points));
    let level = Samples::<T, A>(&points).level();
    // The first pass sums each thread's samples anyway, which shows a NaN.
    group.put_level(level, transform.begin(points, T::RIGHT_ANGLED));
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
    overlap_save_in::<M, T, A, B, C, P>(thread, arguments, Unconverted);
}

/// [`overlap_save`] between arrays of any format.
#[inline(always)]
pub fn converting<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    both: &Converting<OverlapSaveArguments<T>, T::Real>,
) {
    overlap_save_in::<M, T, A, B, C, P>(thread, &both.arguments, &both.conversion);
}

#[inline(always)]
fn overlap_save_in<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &OverlapSaveArguments<T>,
    formats: impl Formats<M, T>,
) {
    let segmentation = &arguments.segmentation;
    let radices = Transform::<M, T, A, B, C>::RADICES;
    let transform_at = |index: u32| {
        let position = ThreadPosition { points: thread.shared(0), index };
        Transform::<M, T, A, B, C>::new(thread, [position; 2], thread.global(arguments.twiddles))
    };
    let transform = transform_at(thread.index());
    let locate = |zero: u32| {
        let across = arguments.rows + zero == 0;
        let (major, minor) = unravel(
            thread.block() + zero,
            if across { segmentation.transforms } else { arguments.rows },
        );
        if across { (major, minor) } else { (minor, major) }
    };
    let (row, index) = locate(0);
    let segment = segmentation.segment_in::<M, _, A>(
        thread,
        formats,
        (row, index),
        thread.index(),
        radices.threads(),
    );
    // Worked out where it is used, since the transform leaves no register to keep it in.
    let (screen, group) =
        (&segmentation.screen, || whole_block::<M, T>(thread, radices, opaque(thread.index())));
    // The widest samples leave none even for whether the screen is on.
    let is_crowded = size_of::<T>() == 16;
    let anew =
        || Screen { tiles: screen.tiles + if is_crowded { unknown_zero() } else { 0 }, ..*screen };
    anew().open(group(), screen.record(thread, row, index));
    begin_segment((screen, &segmentation.lines.extent, group()), (&transform, 0), &segment);
    // Doubles leave no register for the place of the segment.
    let again = |place| if size_of::<T::Real>() == 8 { locate(unknown_zero()) } else { place };
    let (row, index) = again((row, index));
    let first = segmentation.lines.origin + i64::from(index) * i64::from(segmentation.step);
    formats.look_ahead(thread, &segmentation.lines, row, first, segmentation.step);
    // A spectrum that serves a row's one transform comes from device memory too.
    if segmentation.transforms == 1 && arguments.spectra.per_outer != 0 {
        let (spectrum, line) = (arguments.spectra.of(thread, row.into()), 8 * P as u32);
        for_strided(thread.index() * line, radices.points(), radices.threads() * line, |bin| {
            spectrum.prefetch(bin)
        });
    }
    thread.sync_block();
    // The points are in shared memory now, and behind the stores this would wait for them.
    if anew().concludes(group().index) {
        let segment = || {
            segmentation.segment_in::<M, _, A>(
                thread,
                formats,
                locate(unknown_zero()),
                thread.index(),
                radices.threads(),
            )
        };
        screen.conclude(
            group(),
            (segment, &segmentation.lines.extent),
            Some(screen.record(thread, row, index)),
        );
    }

    // The widest samples and loads that widen to doubles leave no register for the thread's place among the points.
    let is_widened = size_of::<T::Real>() == 8 && segment.signal.plain().is_none();
    let transform = if is_crowded || is_widened {
        transform_at(thread.index() + unknown_zero())
    } else {
        transform
    };
    let part = (index & arguments.part_mask) * radices.points();
    let points =
        transform.convolve::<P>(arguments.spectra.of(thread, row.into()).offset(part.into()));
    let (row, index) = again((row, index));
    let segment = segmentation.segment_in::<M, _, A>(
        thread,
        formats,
        (row, index),
        thread.index(),
        radices.threads(),
    );
    if screen.has_ranges::<T>() {
        let range = Samples::<T, A>(&points).range(segment.output_masks());
        Screen::raise_outputs(thread, screen.record(thread, row, index), range);
    }
    segment.store(&points, || staging(thread, &transform, 0));
}
