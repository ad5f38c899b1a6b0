//! Images as lines for a transform, without a copy.
//!
//! A *strip* is [`SPAN`] neighbouring columns of one channel, and is read row after row as one line. In that line a
//! kernel's rows lie `SPAN` apart. Outputs whose windows run over into the next row are not stored.
//! A block has a whole number of threads for each column, so a thread stays in its column.

use super::plane::{Axis, source_of};
use super::segment::Packed;
use super::signal::{Signal, Source, for_strided};
use super::stored::{Conversion, StoredSignal, StoredView};
use crate::Thread;
use crate::thread::index::{Divisor, unravel};

/// The columns of a strip.
pub const SPAN: u32 = 128;

/// An index from which a constant edge gives nothing but its constant.
const FAR_OUTSIDE: i64 = -(1 << 40);

/// How a batch of images is cut into strips. Lines go over the channels, the strips and then the images.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ImageStrips<T> {
    /// The axis down an image.
    pub rows: Axis<T>,
    /// The axis across it, with the same edge rule.
    pub columns: Axis<T>,
    /// The distances between images, in the input and in the output.
    pub image_strides: [i64; 2],
    /// The interleaved channels.
    pub channels: Divisor,
    /// The lines of an image.
    pub lines: Divisor,
    /// The outputs across a strip, or 0 where lines are no strips.
    pub step: u32,
}

/// One strip.
#[derive(Clone, Copy)]
pub struct ImageStrip<'a, M, T: Packed> {
    thread: M,
    strips: &'a ImageStrips<T>,
    conversion: &'a Conversion<T::Real>,
    /// Where its channel of its image starts, in the input and in the output.
    offsets: [i64; 2],
    first_column: u32,
}

impl<'a, M: Thread, T: Packed> ImageStrip<'a, M, T> {
    /// That of a line.
    #[inline(always)]
    pub fn new(
        thread: M,
        strips: &'a ImageStrips<T>,
        conversion: &'a Conversion<T::Real>,
        line: u32,
    ) -> Self {
        let (image, rest) = strips.lines.unravel(line);
        let (strip, channel) = strips.channels.unravel(rest);
        let offset =
            |side: usize| i64::from(image) * strips.image_strides[side] + i64::from(channel);
        let offsets = [offset(0), offset(1)];
        Self { thread, strips, conversion, offsets, first_column: strip * strips.step }
    }

    /// The outputs across it.
    #[inline(always)]
    pub fn outputs(&self) -> u32 {
        (self.strips.columns.length.count - self.first_column).min(self.strips.step)
    }

    /// The image's index for one of its columns. Those under no output repeat others, which the screen then finds no flatter.
    #[inline(always)]
    fn index_of(&self, column: u32) -> i64 {
        let needed = self.outputs() + self.strips.columns.taps - 1;
        let column = if column < needed { column } else { unravel(column, needed).1 };
        self.strips.columns.origin + i64::from(self.first_column + column)
    }

    /// The line of the input that goes `along` one axis at an index of the `other`, and where to read it from for sample `first`.
    #[inline(always)]
    fn crossing(
        &self,
        (along, first): (&Axis<T>, i64),
        (other, index): (&Axis<T>, i64),
    ) -> (StoredSignal<'a, M, T>, i64) {
        let source = source_of(other.extent, index);
        let offset = self.offsets[0] + source.unwrap_or(0) * other.strides[0];
        let signal = StoredSignal {
            place: self.conversion.input.at(self.thread, offset),
            stride: along.strides[0],
            extent: along.extent,
            shift: self.conversion.shift,
        };
        (signal, if source.is_some() { first } else { FAR_OUTSIDE })
    }

    /// One of its columns, and the index there of the oldest sample under that `row` of outputs.
    #[inline(always)]
    pub fn column(&self, row: i64, column: u32) -> (StoredSignal<'a, M, T>, i64) {
        let ImageStrips { rows, columns, .. } = self.strips;
        self.crossing((rows, rows.origin + row), (columns, self.index_of(column)))
    }

    /// Whether all its columns lie within the image.
    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        let (columns, first) = (&self.strips.columns, self.index_of(0));
        first >= 0 && first + i64::from(SPAN) <= columns.extent.samples
    }

    /// The place of an output.
    #[inline(always)]
    pub fn output(&self, row: i64, column: u32) -> StoredView<'a, M, T> {
        let ImageStrips { rows, columns, .. } = self.strips;
        let across = i64::from(self.first_column + column) * columns.strides[1];
        self.conversion.output.at(self.thread, self.offsets[1] + row * rows.strides[1] + across)
    }

    /// Asks for the `count` rows under the outputs from `first` on to be brought into the cache.
    #[inline(always)]
    pub fn prefetch(&self, first: i64, count: u32) {
        let (ImageStrips { rows, columns, .. }, input) = (self.strips, &self.conversion.input);
        let (part, row) = unravel(self.thread.index(), count);
        let start = self.offsets[0]
            + (rows.origin + first + i64::from(row)) * rows.strides[0]
            + self.index_of(0) * columns.strides[0];
        let (line, parts) = (input.per_cache_line(), self.thread.block_size() / count);
        for_strided(part * line, SPAN + line, parts * line, |column| {
            input.prefetch(self.thread, start + i64::from(column))
        });
    }
}

/// For probes, which take neighbours within one row.
impl<M: Thread, T: Packed> Source<T> for ImageStrip<'_, M, T> {
    type Plain = M::Global<T>;

    #[inline(always)]
    fn plain(&self) -> Option<&Signal<Self::Plain, T>> {
        None
    }

    #[inline(always)]
    fn extended(&self, index: i64) -> T {
        let (signal, row) = self.column(index / i64::from(SPAN), index as u32 % SPAN);
        signal.extended(row)
    }

    #[inline(always)]
    fn gather<const BATCH: usize, const EXTRA: usize>(
        &self,
        first: i64,
        step: u32,
        count: u32,
        store: impl Fn(u32, T),
    ) {
        let ImageStrips { rows, columns, .. } = self.strips;
        let row = rows.origin + (first >> SPAN.ilog2());
        let (signal, first) =
            self.crossing((columns, self.index_of(first as u32 % SPAN)), (rows, row));
        signal.gather::<BATCH, EXTRA>(first, step, count, store);
    }
}
