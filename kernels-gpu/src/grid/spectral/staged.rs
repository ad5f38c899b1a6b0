//! The steps around the transforms of frames that are too long for a block. Several blocks share each frame.
//!
//! Only with `CONVERTS` can the samples have any format.

use crate::block::bins::{BandWeights, Bins, Quantity, RowView, Rows};
use crate::block::dft::{Share, THREADS};
use crate::block::frame_loads::Frame;
use crate::block::frames::{Detrend, Frames, RowOrder, Trend, TrendSums, windowed};
use crate::thread::index::Divisor;
use crate::{Addend, Complex, Plain, Real, Span, Thread, View, block_sum};

/// The shared memory of a block of [`sum_trends`] or [`cut_frames`].
pub const SHARED_BYTES: u32 = THREADS / 32 * 8;

/// The arguments of all kernels here.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StagedArguments<R> {
    /// The input.
    pub frames: Frames<R>,
    /// The order of its frames.
    pub order: RowOrder,
    /// An entry for each point, or none if the window is `level` all along.
    pub window: Span<Complex<R>>,
    /// The value of a flat window.
    pub level: R,
    /// For each signal of each frame, the sums of each block.
    pub trends: Span<Complex<R>>,
    /// For each signal of each frame, its points.
    pub points: Span<Complex<R>>,
    /// What is made of the points.
    pub bins: Bins<R>,
    /// A row for each frame.
    pub output: Rows<R>,
    /// The frames or transforms that the launch works on. Neighbouring blocks take neighbouring ones.
    pub tasks: Divisor,
    /// The blocks that share each.
    pub blocks: u32,
}

impl<R: Real + Addend> StagedArguments<R> {
    /// Its slot is the task.
    #[inline(always)]
    fn share(&self, thread: impl Thread) -> Share {
        let (block, slot) = self.tasks.unravel(thread.block());
        Share { slot, lane: block * THREADS + thread.index(), lanes: self.blocks * THREADS }
    }

    #[inline(always)]
    fn frame<M: Thread, const CONVERTS: bool>(
        &self,
        thread: M,
        transform: u32,
    ) -> Frame<'_, M, R, CONVERTS> {
        let signals = self.bins.quantity.signals();
        Frame::new(
            thread,
            &self.frames,
            transform & signals,
            self.order.unravel(transform >> signals),
        )
    }

    #[inline(always)]
    fn frame_points(&self) -> u32 {
        self.bins.size >> self.bins.paired
    }

    #[inline(always)]
    fn points_of<M: Thread>(&self, thread: M, transform: u32) -> M::Global<Complex<R>> {
        thread.global(self.points).offset(i64::from(transform) * i64::from(self.frame_points()))
    }
}

#[inline(always)]
fn over_block<R: Real + Addend>(thread: impl Thread, sums: TrendSums<R>) -> TrendSums<R> {
    macro_rules! total {
        ($sum:expr) => {{
            let re = block_sum::<THREADS, _>(thread, $sum.re, thread.shared(0));
            Complex::new(re, block_sum::<THREADS, _>(thread, $sum.im, thread.shared(0)))
        }};
    }
    TrendSums { plain: total!(sums.plain), moment: total!(sums.moment), ..sums }
}

/// Gives each block's sums for the trend of its frame.
#[inline(always)]
pub fn sum_trends<M: Thread, R: Real + Addend, const CONVERTS: bool>(
    thread: M,
    arguments: &StagedArguments<R>,
) {
    let (share, frames) = (arguments.share(thread), &arguments.frames);
    let frame = arguments.frame::<_, CONVERTS>(thread, share.slot);
    let (mut sums, count) =
        (TrendSums::around(frame.pivot()), frames.len.div_ceil(1 + frames.paired));
    frame.for_points(
        share,
        count,
        sums.pivot,
        #[inline(always)]
        |batch| batch.add_to(&mut sums, frames),
    );
    let sums = over_block(thread, sums);
    if thread.index() == 0 {
        let part = share.slot * arguments.blocks + share.lane / THREADS;
        sums.store(thread.global(arguments.trends), part);
    }
}

/// Lays out the frames as points, without their trends and under the window.
#[inline(always)]
pub fn cut_frames<M: Thread, R: Real + Addend, const CONVERTS: bool>(
    thread: M,
    arguments: &StagedArguments<R>,
) {
    let &StagedArguments { ref frames, window, level, trends, blocks, .. } = arguments;
    let (share, mut trend) = (arguments.share(thread), Trend::NONE);
    if frames.detrend != Detrend::None {
        let in_block = Share::of(thread, 0, false);
        let sums = TrendSums::total(thread.global(trends), share.slot * blocks, blocks, in_block);
        trend = frames.trend(over_block(thread, sums));
    }
    let (to, paired) = (arguments.points_of(thread, share.slot), frames.paired);
    let weighed = |sample: u32, value: R| if sample < frames.len { value * level } else { R::ZERO };
    arguments.frame::<_, CONVERTS>(thread, share.slot).for_points(
        share,
        arguments.frame_points(),
        Complex::ZERO,
        #[inline(always)]
        |batch| {
            batch.for_each(
                #[inline(always)]
                |point, value| {
                    let (value, first) = (trend.removed(point, value), point << paired);
                    let value = match window.is_empty() {
                        true => Complex::new(
                            weighed(first, value.re),
                            weighed(first + paired, value.im),
                        ),
                        false => windowed(value, thread.global(window).look_up::<1>(point)[0]),
                    };
                    to.store(point, value);
                },
            )
        },
    );
}

/// Gives the row of each frame, from its transforms.
#[inline(always)]
pub fn emit_rows<M: Thread, R: Real + Addend, const CONVERTS: bool>(
    thread: M,
    arguments: &StagedArguments<R>,
) {
    let (share, bins, count) = (arguments.share(thread), &arguments.bins, arguments.frame_points());
    let points = arguments.points_of(thread, share.slot << bins.quantity.signals());
    let view = arguments.output.at(thread, &arguments.order, share.slot);
    if bins.quantity == Quantity::Analytic {
        return bins.emit_analytic::<_, CONVERTS, false>(
            arguments.frame::<_, CONVERTS>(thread, share.slot),
            share,
            |point| points.look_up::<1>(point)[0],
            view,
        );
    }
    let read = |signal, point| points.load(signal * count + if point == count { 0 } else { point });
    bins.emit::<false>(thread, share, read, RowView { view, adds: false });
}

/// The arguments of [`weigh_bands`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BandArguments<R> {
    /// Rows of bins.
    pub input: Rows<R>,
    /// Rows of bands.
    pub output: Rows<R>,
    /// The order of both.
    pub order: RowOrder,
    /// The matrix.
    pub bands: BandWeights<R>,
}

/// A block takes a row, and a thread a band.
#[inline(always)]
pub fn weigh_bands<M: Thread, R: Real>(thread: M, arguments: &BandArguments<R>) {
    let BandArguments { input, output, order, bands } = arguments;
    let (from, to) =
        (input.at(thread, order, thread.block()), output.at(thread, order, thread.block()));
    Share::of(thread, 0, false)
        .for_each(output.width, |band| to.store(band, bands.sum(thread, band, from)));
}
