//! A kernel of two dimensions by overlap-save on [strips](crate::block::image_strips), straight from the image.

use core::convert::identity;
use core::marker::PhantomData;

use super::overlap_save::{OverlapSaveArguments, begin_segment, staging, whole_block};
use crate::block::fft::{ThreadPosition, Transform};
use crate::block::image_strips::{ImageStrip, ImageStrips, SPAN};
use crate::block::levels::Samples;
use crate::block::screen::Screen;
use crate::block::segment::{Packed, Segment};
use crate::block::stored::Conversion;
use crate::machine::{opaque, unknown_zero};
use crate::thread::index::Divisor;
use crate::{Number, Thread};

/// The arguments of [`image_fft`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ImageFftArguments<T: Number> {
    /// The strips as lines, whose step is a whole number of rows.
    pub lines: OverlapSaveArguments<T>,
    /// The two arrays.
    pub conversion: Conversion<T::Real>,
    /// Where the strips lie in those.
    pub strips: ImageStrips<T>,
    /// The transforms down a strip. Blocks go across an image first.
    pub transforms: Divisor,
    /// How many blocks later the one comes for which a block prefetches.
    pub ahead: u32,
}

/// Filters images by transforms of `A * B * C` points, `P` of which fill 16 bytes.
#[inline(always)]
pub fn image_fft<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &ImageFftArguments<T>,
) {
    let ImageFftArguments { lines, conversion, strips, transforms, ahead } = arguments;
    let (segmentation, radices) = (&lines.segmentation, Transform::<M, T, A, B, C>::RADICES);
    let position = ThreadPosition { points: thread.shared(0), index: thread.index() };
    let transform =
        Transform::<M, T, A, B, C>::new(thread, [position; 2], thread.global(lines.twiddles));
    let (screen, height) = (&segmentation.screen, segmentation.step / SPAN);

    // All of these are worked out where they are used, since the transform leaves no register to keep them in.
    let locate = identity(
        #[inline(always)]
        |block: u32| {
            let (rest, across) = strips.lines.unravel(block + unknown_zero());
            let (image, index) = transforms.unravel(rest);
            let line = image * strips.lines.count + across;
            let strip = ImageStrip::new(thread, strips, conversion, line);
            (strip, index * height, screen.record(thread, line, index))
        },
    );
    let group = || whole_block::<M, T>(thread, radices, opaque(thread.index()));
    macro_rules! column {
        ($strip:expr, $row:expr) => {{
            let index = opaque(thread.index());
            let (signal, first_sample) = $strip.column($row.into(), index % SPAN);
            Segment::<_, _, T, A> {
                signal,
                first_sample,
                output: $strip.output($row.into(), index % SPAN),
                along: strips.rows.strides[1],
                outputs: (strips.rows.length.count - $row).min(height),
                taps: strips.rows.taps,
                position: index / SPAN,
                stride: radices.threads() / SPAN,
                sample: PhantomData,
            }
        }};
    }

    let (strip, row, record) = locate(thread.block());
    screen.open(group(), record);
    begin_segment((screen, &strips.rows.extent, group()), (&transform, 0), &column!(strip, row));
    if *ahead > 0 && thread.block() + ahead < thread.blocks() {
        let (strip, row, _) = locate(thread.block() + ahead);
        strip.prefetch(row.into(), T::PER_POINT * radices.points() / SPAN);
    }
    thread.sync_block();
    if screen.concludes(group().index) {
        let (strip, row, record) = locate(thread.block());
        let first = i64::from(row) * i64::from(SPAN);
        let line = Segment::<_, _, T, A> {
            signal: strip,
            first_sample: first,
            output: strip.output(0, 0),
            along: 0,
            outputs: (segmentation.lines.length - first).min(segmentation.step.into()) as u32,
            taps: segmentation.window,
            position: thread.index(),
            stride: radices.threads(),
            sample: PhantomData,
        };
        screen.conclude(group(), (|| line, &segmentation.lines.extent), Some(record));
    }

    let points = transform.convolve::<P>(lines.spectra.of(thread, 0));
    let (strip, row, record) = locate(thread.block());
    let mut column = column!(strip, row);
    if opaque(thread.index()) % SPAN >= strip.outputs() {
        column.outputs = 0;
    }
    if screen.has_ranges::<T>() {
        Screen::raise_outputs(
            thread,
            record,
            Samples::<T, A>(&points).range(column.output_masks()),
        );
    }
    column.store(&points, || staging(thread, &transform, 0));
}
