//! Frames, trends, windows, transforms, outputs and their sums, in one kernel.
//!
//! A block has a few *rows* of outputs. For a mean, a row is the sum over several frames, one in each round.

use crate::block::bins::{BandWeights, Bins, Quantity, RowView, Rows};
use crate::block::dft::{Dft, Share, THREADS, Taper, weigh};
use crate::block::frame_loads::Frame;
use crate::block::frames::{Detrend, Frames, RowOrder, Trend, TrendSums, windowed};
use crate::machine::unknown_zero;
use crate::{Complex, Element, Real, Span, Thread, View, Warp, unroll};

/// The shared memory of the note on one frame. A slot has two.
pub const NOTE_BYTES: u32 = 48;
/// The parts of a note.
const PLACE: u32 = 0;
const PIVOT: u32 = 1;
const ROW: u32 = 2;

/// The arguments of [`spectra`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SpectraArguments<R> {
    /// The input.
    pub frames: Frames<R>,
    /// The transform.
    pub dft: Dft<R>,
    /// An entry for each of its points.
    pub window: Span<Complex<R>>,
    /// What is made of those.
    pub bins: Bins<R>,
    /// Empty, or what is made of the bins.
    pub bands: BandWeights<R>,
    /// The rows.
    pub output: Rows<R>,
    /// Their order. Row `r` of a line sums the frames `r`, `r + order.rows` and so on.
    pub order: RowOrder,
    /// The frames of a line.
    pub line_frames: u32,
    /// The most frames in a row.
    pub rounds: u32,
    /// Whether lines are interleaved, so that loads go [across](Share::of).
    pub loads_across: bool,
    /// How many bits of a loading thread's lane lie within its warp. Each warp leaves its own sums for a trend.
    pub warp_bits: u32,
    /// The rows of a block, as a power of two.
    pub block_rows: u32,
    /// Where in shared memory the notes start.
    pub notes_at: u32,
    /// Where the sums for the trends start there.
    pub trends_at: u32,
    /// Where the rows start there, or 0 if they go straight to the output.
    pub rows_at: u32,
    /// The distance between those, in reals.
    pub row_pitch: u32,
}

/// Subtracts a frame's mean, and applies the window.
struct Window<M, R> {
    thread: M,
    window: Span<Complex<R>>,
    trend: Trend<R>,
    has_mean: bool,
}

impl<M: Thread, R: Real> Taper<R> for Window<M, R> {
    #[inline(always)]
    fn apply<const N: usize>(&self, values: &mut [Complex<R>; N], first: u32, step: u32) {
        if self.has_mean {
            unroll!(k in 0..N => values[k] = self.trend.without_mean(values[k]));
        }
        let window = self.thread.global(self.window).offset(first.into());
        weigh(values, window, step, windowed);
    }
}

impl<R: Real> SpectraArguments<R> {
    /// The note on a slot's frame in a round. Its next round's is written while it is still read.
    #[inline(always)]
    fn note<M: Thread, T: Element>(
        &self,
        thread: M,
        slot: u32,
        round: u32,
        part: u32,
    ) -> M::Shared<T> {
        thread
            .shared(self.notes_at + ((round & 1) << self.dft.slots | slot) * NOTE_BYTES + 16 * part)
    }

    /// The indices of the frame that one of the block's rows takes in a round, and those of that row.
    ///
    /// Past the last frame that is repeated, and there is no row.
    #[inline(always)]
    pub(super) fn find(
        &self,
        thread: impl Thread,
        row: u32,
        round: u32,
    ) -> ([u32; 3], Option<[u32; 3]>) {
        let row = (thread.block() << self.block_rows) + row;
        let index @ [outer, along, column] = self.order.unravel(row.min(self.order.count - 1));
        let number = along + round * self.order.rows.count;
        let exists = row < self.order.count && number < self.line_frames;
        ([outer, number.min(self.line_frames - 1), column], exists.then_some(index))
    }

    /// One thread finds the frame of each slot, and notes its place, its pivot, and its row unless it has none.
    #[inline(always)]
    fn locate<const CONVERTS: bool>(&self, thread: impl Thread, round: u32) {
        let (slot, signals) = (thread.index() + unknown_zero(), self.bins.quantity.signals());
        if slot >> self.dft.slots > 0 {
            return;
        }
        let (frame, row) = self.find(thread, slot >> signals, round);
        let frame = Frame::<_, _, CONVERTS>::new(thread, &self.frames, slot & signals, frame);
        self.note(thread, slot, round, PLACE).store_array(0, frame.place());
        self.note(thread, slot, round, PIVOT).store(0, frame.pivot());
        self.note(thread, slot, round, ROW)
            .store(0, row.map_or(-1, |index| self.output.offset(index)));
    }

    #[inline(always)]
    fn frame<M: Thread, const CONVERTS: bool>(
        &self,
        thread: M,
        slot: u32,
        round: u32,
    ) -> Frame<'_, M, R, CONVERTS> {
        Frame::at(thread, &self.frames, self.note(thread, slot, round, PLACE).load_array(0))
    }

    /// Where one of the block's rows starts in the output, if it has a frame in that round.
    #[inline(always)]
    fn row<M: Thread>(&self, thread: M, row: u32, round: u32) -> Option<M::Global<R>> {
        let offset: i64 =
            self.note(thread, row << self.bins.quantity.signals(), round, ROW).load(0);
        (offset >= 0).then(|| thread.global(self.output.values).offset(offset))
    }

    #[inline(always)]
    fn load<const CONVERTS: bool>(&self, thread: impl Thread, round: u32) {
        let Self { frames, dft, .. } = self;
        let share = Share::of(thread, dft.slots, self.loads_across);
        let frame = self.frame::<_, CONVERTS>(thread, share.slot, round);
        let mut sums = TrendSums::around(self.note(thread, share.slot, round, PIVOT).load(0));
        frame.for_points(
            share,
            dft.points,
            sums.pivot,
            #[inline(always)]
            |batch| {
                batch.for_each(
                    #[inline(always)]
                    |point, value| dft.input(thread, share.slot, point).store(0, value),
                );
                batch.add_to(&mut sums, frames);
            },
        );
        if frames.detrend != Detrend::None {
            self.leave_sums(thread, share, self.add_within_warp(thread, sums));
        }
    }

    /// Whether the threads that load a frame are all in one warp.
    #[inline(always)]
    pub(super) fn is_within_warps(&self) -> bool {
        !self.loads_across && self.warp_bits + self.dft.slots == THREADS.ilog2()
    }

    /// The sums of the threads in this warp that load the same frame.
    #[inline(always)]
    pub(super) fn add_within_warp(
        &self,
        thread: impl Thread,
        mut sums: TrendSums<R>,
    ) -> TrendSums<R> {
        let (warp, zero) = (Warp::of(thread), unknown_zero());
        let lowest = (self.dft.slots + zero) * u32::from(self.loads_across);
        for bit in 0..self.warp_bits + zero {
            let other = 1 << (lowest + bit);
            sums.plain = sums.plain + warp.shuffle_xor(sums.plain, other);
            if self.frames.detrend == Detrend::Linear {
                sums.moment = sums.moment + warp.shuffle_xor(sums.moment, other);
            }
        }
        sums
    }

    /// One of those threads stores them for the block.
    #[inline(always)]
    pub(super) fn leave_sums(&self, thread: impl Thread, share: Share, sums: TrendSums<R>) {
        if share.lane & ((1 << self.warp_bits) - 1) == 0 {
            let part = (share.slot * share.lanes + share.lane) >> self.warp_bits;
            sums.store(thread.shared(self.trends_at), part);
        }
    }

    /// All that were stored for a frame.
    #[inline(always)]
    pub(super) fn total_sums(&self, thread: impl Thread, share: Share) -> TrendSums<R> {
        // A step that the compilers do not know keeps them from unrolling so short a loop.
        let alone = Share { lane: 0, lanes: 1 + unknown_zero(), ..share };
        let parts = share.lanes >> self.warp_bits;
        TrendSums::total(thread.shared(self.trends_at), share.slot * parts, parts, alone)
    }

    #[inline(always)]
    fn transform(&self, thread: impl Thread) {
        let (share, mut trend) = (Share::of(thread, self.dft.slots, true), Trend::NONE);
        let detrend = self.frames.detrend;
        if detrend != Detrend::None {
            trend = self.frames.trend(self.total_sums(thread, share));
        }
        // A slope would take the first pass's registers, so it has a step of its own.
        if detrend == Detrend::Linear {
            share.for_each(
                self.dft.points,
                #[inline(always)]
                |point| {
                    let place = self.dft.input(thread, share.slot, point);
                    place.store(0, trend.removed(point, place.load(0)));
                },
            );
            thread.sync_block();
        }
        let has_mean = detrend == Detrend::Constant;
        self.dft.run_pass(thread, 0, &Window { thread, window: self.window, trend, has_mean });
        self.dft.run(thread, 1);
    }

    #[inline(always)]
    pub(super) fn row_in_block<M: Thread>(&self, thread: M, slot: u32) -> M::Shared<R> {
        thread.shared(self.rows_at + slot * self.row_pitch * size_of::<R>() as u32)
    }

    #[inline(always)]
    fn emit<const CONVERTS: bool>(&self, thread: impl Thread, round: u32) {
        let Self { bins, dft, .. } = self;
        let share = Share::of(thread, self.block_rows, self.rows_at > 0);
        let Some(view) = self.row(thread, share.slot, round) else { return };
        let first = share.slot << bins.quantity.signals();
        macro_rules! points {
            () => {
                #[inline(always)]
                |signal, point| dft.get(thread, first + signal, point)
            };
        }
        if self.rows_at > 0 {
            let view = self.row_in_block(thread, share.slot);
            return bins.emit::<true>(thread, share, points!(), RowView { view, adds: round > 0 });
        }
        if bins.quantity == Quantity::Analytic {
            let frame = self.frame::<_, CONVERTS>(thread, first, round);
            bins.emit_analytic::<_, CONVERTS, true>(
                frame,
                share,
                #[inline(always)]
                |point| dft.get(thread, first, point),
                view,
            );
        } else {
            bins.emit::<true>(thread, share, points!(), RowView { view, adds: false });
        }
    }

    /// Takes the rows from shared memory to the output.
    #[inline(always)]
    pub(super) fn store(&self, thread: impl Thread) {
        let share = Share::of(thread, self.block_rows, false);
        let row = (thread.block() << self.block_rows) + share.slot;
        if row >= self.order.count {
            return;
        }
        let (from, to) =
            (self.row_in_block(thread, share.slot), self.output.at(thread, &self.order, row));
        share.for_each(
            self.output.width,
            #[inline(always)]
            |index| match self.bands.runs.is_empty() {
                true => to.store(index, from.load(index)),
                false => to.store(index, self.bands.sum(thread, index, from)),
            },
        );
    }
}

/// Computes the rows of a block. Only with `CONVERTS` can its samples have any format.
#[inline(always)]
pub fn spectra<M: Thread, R: Real, const CONVERTS: bool>(
    thread: M,
    arguments: &SpectraArguments<R>,
) {
    arguments.locate::<CONVERTS>(thread, 0);
    for round in 0..arguments.rounds {
        thread.sync_block();
        arguments.load::<CONVERTS>(thread, round);
        thread.sync_block();
        arguments.transform(thread);
        if round + 1 < arguments.rounds {
            arguments.locate::<CONVERTS>(thread, round + 1);
        }
        // The zero keeps what follows from the round out of the registers during the transform.
        arguments.emit::<CONVERTS>(thread, round + unknown_zero());
    }
    if arguments.rows_at > 0 {
        thread.sync_block();
        arguments.store(thread);
    }
}
