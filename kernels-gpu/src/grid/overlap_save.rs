//! Overlap-save convolution in one launch: a block loads, transforms, weighs, inverts and stores.
//!
//! The spectrum is that of a correlation with the reversed taps, so the valid outputs are the first
//! of each segment.

use core::hint::cold_path;
use core::marker::PhantomData;

use super::formats::{Converting, Formats, Unconverted};
use super::lines::{Filters, Lines, unravel};
use crate::block::fft::{Radices, Seat, Transform};
use crate::block::marks::{self, Marks};
use crate::block::segment::{Packed, Segment};
use crate::block::signal::{Sink, Source, for_strided};
use crate::machine::{opaque, unknown_zero};
use crate::{Complex, Number, Plain, Real, Span, Thread, View};

/// Rows cut into transforms.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Cut<T: Number> {
    /// The rows.
    pub lines: Lines<T>,
    /// The transforms for each row.
    pub transforms: u32,
    /// The outputs of a full segment.
    pub step: u32,
    /// The length of the filter, or 0 to pass NaN on unscreened, as the inner passes of a longer
    /// transform must.
    pub window: u32,
    /// For the windows that hold a huge sample.
    pub taps: Taps<T::Real>,
}

/// A table of reversed taps, as reals.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Taps<R> {
    /// From the first line's filter on.
    pub span: Span<R>,
    /// The distances to the filter of the next `outer`, to that of the next column, and to the next phase.
    pub steps: [i64; 3],
    /// Whether a tap is two reals.
    pub is_complex: bool,
}

impl<R: Real> Taps<R> {
    /// For a launch that screens nothing.
    pub const NONE: Self = Self { span: Span::new(0, 0), steps: [0; 3], is_complex: false };

    /// `sum` plus `sample` times the tap that starts `offset` reals into the table.
    #[inline(always)]
    pub fn weigh<T: Packed<Real = R>>(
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
    /// Whether there was anything.
    pub any: bool,
    /// Whether some of it was finite.
    pub huge: bool,
}

impl Screened {
    /// Writes the outputs whose windows hold any of it. `filter` is an index for each of [`Taps::steps`].
    #[inline(always)]
    pub fn mend<T: Packed, const N: usize>(
        self,
        thread: impl Thread,
        segment: &Segment<impl Source<T>, impl Sink<T>, T, N>,
        (taps, filter): (&Taps<T::Real>, [i64; 3]),
        spoiled: impl Fn(u32) -> u32,
    ) {
        let row = filter[0] * taps.steps[0] + filter[1] * taps.steps[1] + filter[2] * taps.steps[2];
        segment.mend(
            spoiled,
            #[inline(always)]
            |oldest| {
                let (mut sum, mut j) = (if self.huge { T::ZERO } else { T::NAN }, 0);
                while j < segment.taps && sum.is_finite() {
                    let sample = segment.signal.extended(oldest + i64::from(j));
                    sum = taps.weigh(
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

/// A segment of a row in the formats `F`.
pub type RowSegment<M, T, const N: usize, F = Unconverted> =
    Segment<<F as Formats<M, T>>::Signal, <F as Formats<M, T>>::Output, T, N>;

impl<T: Packed> Cut<T> {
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
    overlap_save_in::<M, T, A, B, C, P>(thread, arguments, Unconverted);
}

/// The same between arrays of any format.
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
    let cut = &arguments.cut;
    let radices = Transform::<M, T, A, B, C>::RADICES;
    let seat = Seat { points: thread.shared(0), index: thread.index() };
    let transform =
        Transform::<M, T, A, B, C>::new(thread, [seat; 2], thread.global(arguments.twiddles));
    let locate = |zero: u32| {
        let across = arguments.rows + zero == 0;
        let (major, minor) =
            unravel(thread.block() + zero, if across { cut.transforms } else { arguments.rows });
        if across { (major, minor) } else { (minor, major) }
    };
    let (row, index) = locate(0);
    let segment =
        cut.segment_in::<M, _, A>(thread, formats, (row, index), thread.index(), radices.threads());
    let masks = masks::<M, T>(thread, radices, thread.index());

    let look_ahead = || {
        formats.look_ahead(thread, &cut.lines, row, segment.first_sample, cut.step);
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
    let (row, index) =
        if size_of::<T::Real>() == 8 { locate(unknown_zero()) } else { (row, index) };
    let segment =
        cut.segment_in::<M, _, A>(thread, formats, (row, index), thread.index(), radices.threads());
    let spoiled = |half| if screened.any { masks.load(half) } else { 0 };
    segment.store(&points, || spare(thread, &transform, 0), spoiled);
    if screened.any {
        cold_path();
        // Worked out again, since the transform leaves no register to keep them in.
        let zero = unknown_zero();
        let ((row, index), position) = (locate(zero), opaque(thread.index() + zero));
        let segment =
            cut.segment_in::<M, _, A>(thread, formats, (row, index), position, radices.threads());
        let masks = self::masks::<M, T>(thread, radices, position);
        screened.mend(thread, &segment, (&cut.taps, [row.into(), 0, 0]), |half| masks.load(half));
    }
}

/// The words of thread `index`, after the points of a block's one transform.
#[inline(always)]
pub fn masks<M: Thread, T: Packed>(thread: M, radices: Radices, index: u32) -> M::Shared<u32> {
    let words = thread.shared::<u32>(radices.shared_bytes(size_of::<Complex<T::Real>>() as u32));
    words.offset((index * T::PER_POINT).into())
}

/// The thread's own points, as samples, in a transform that lies `bytes` into shared memory; and the
/// distance between those.
#[inline(always)]
pub fn spare<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>(
    thread: M,
    transform: &Transform<M, T, A, B, C>,
    bytes: u32,
) -> (M::Shared<T>, u32) {
    let spare = thread.shared::<T>(bytes).offset((transform.own_start() * T::PER_POINT).into());
    (spare, Transform::<M, T, A, B, C>::OWN_STRIDE * T::PER_POINT)
}

/// Loads a segment and begins its transform, whose points lie `bytes` into shared memory. `meanwhile`
/// runs before the block waits. If bad samples were left out, `masks` tell which outputs they spoil.
#[inline(always)]
pub fn begin_segment<M: Thread, T: Packed, const A: usize, const B: usize, const C: usize>(
    thread: M,
    transform: &Transform<M, T, A, B, C>,
    segment: &Segment<impl Source<T>, impl Sink<T>, T, A>,
    bytes: u32,
    masks: M::Shared<u32>,
    meanwhile: impl FnOnce(),
) -> Screened {
    let (spare, spare_stride) = spare(thread, transform, bytes);
    // The first pass sums each thread's samples anyway, so a clean signal pays nothing for the test.
    let is_tame = transform.begin(segment.load(spare, spare_stride), T::RIGHT_ANGLED);
    meanwhile();
    let mut screened =
        Screened { any: thread.sync_block_any(!is_tame) && segment.taps != 0, huge: false };
    if screened.any {
        cold_path();
        screened.huge = find_spoiled(thread, segment, thread.shared(bytes), masks);
        transform.begin(segment.load_screened(spare, spare_stride, |_, _| ()), T::RIGHT_ANGLED);
        thread.sync_block();
    }
    screened
}

/// Leaves in `masks`, for each half, which of the thread's outputs have a bad sample in their window.
/// Tells whether any of the block's is finite.
#[inline(always)]
fn find_spoiled<M: Thread, T: Packed, const N: usize>(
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
