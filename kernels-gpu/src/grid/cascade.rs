//! A cascade of second-order sections, as a parallel scan.
//!
//! A block takes a *tile* of some lines, of which each thread holds `LEN` samples in registers. For each section, a
//! thread works out what its samples would leave in a section at rest. A scan of those gives it its true state, from
//! which it runs the recursion. So a sample is loaded and stored once, whatever the poles.
//!
//! A block has a *span* of tiles, and carries the state from one to the next. It gets the state before its span in one
//! of three ways: the span is the whole line; or it starts early, from rest, by as long as the filter remembers; or it
//! is one tile, and looks back.
//!
//! The kernels in single precision never look back, and neither take a state nor leave one.

use crate::block::scan::{self, Board, Entry, Scan, WARPS};
use crate::block::signal::for_strided;
use crate::block::staging::{self, Input, Output, Staged, Staging};
use crate::machine::primitives::WARP_SIZE;
use crate::machine::unknown_zero;
use crate::thread::index::Divisor;
use crate::thread::section::{Carry, Section, SectionTable, is_single};
use crate::{Complex, Number, Real, Span, Thread, View, atomic, unroll};

/// The most threads in a block.
pub const THREADS: u32 = WARPS * WARP_SIZE;

/// A count of NaNs, with the steps of a tile, must fit in 32 bits.
pub const LONGEST_REACH: u32 = u32::MAX - (1 << 16);

/// In place of a reach: each line's is in its tables.
pub const REACH_IN_TABLES: u32 = u32::MAX;

/// The samples that a thread holds.
pub const fn thread_len<T>() -> usize {
    if size_of::<T>() == 16 { 16 } else { 32 }
}

/// The blocks that share a multiprocessor's registers.
pub const fn resident<T>() -> u32 {
    match size_of::<T>() {
        4 => 5,
        8 => 4,
        _ => 2,
    }
}

/// The state in which a line starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Start {
    /// As after silence.
    Rest,
    /// As after its first sample, for ever.
    Steady,
    /// As it is given.
    Resumed,
}

/// Which filter and which state a line has. Line `(o, c)` has the number `o * per_outer + (c >> split_log2)`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Numbering {
    /// The lines of the launch.
    pub lines: u32,
    /// Those of them that lie side by side.
    pub inner: Divisor,
    /// The distance between the numbers of one `outer` and the next.
    pub per_outer: u32,
    /// 1 if each complex line is taken as two real ones, whose states alternate.
    pub split_log2: u32,
    /// The filter of line number 0. The next lines take the next filters, round and round.
    pub first_filter: u32,
    /// The number of filters.
    pub filters: Divisor,
}

/// The lines' states: two numbers for each section, as in SciPy, and perhaps a count of the NaNs still to give.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct States<T> {
    /// For [`Start::Resumed`].
    pub initial: Span<T>,
    /// It gets the state after the last step, unless it is empty.
    pub last: Span<T>,
    /// The numbers of a line.
    pub pitch: u32,
    /// How many of the first are the sections'. Any that a section lacks is zero.
    pub values: u32,
    /// Whether the last is that count.
    pub has_count: bool,
}

/// How blocks share the lines.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Spans {
    /// The blocks that lie across all lines.
    pub groups: Divisor,
    /// The tiles in a line.
    pub tiles: u32,
    /// The tiles in a span.
    pub span: u32,
    /// A tile leaves nothing for those that lie more than this many further on.
    pub memory: u32,
    /// A block prefetches the tile that lies this many further on.
    pub lookahead: u32,
    /// Zeros to look back by: a counter, and then the entries. Without any, a span starts early.
    pub board: Span<u64>,
    /// The entries of each line and section.
    pub entries: u32,
}

/// The arguments of [`cascade`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CascadeArguments<T: Number> {
    /// The samples.
    pub input: Input,
    /// The outputs.
    pub output: Output,
    /// The lines.
    pub numbering: Numbering,
    /// For each filter, a table for each section.
    pub tables: Span<Complex<T::Real>>,
    /// In single precision, the factor on the outputs. The tables scale the samples down, so that no state overflows.
    pub scale: f32,
    /// The sections of a filter.
    pub sections: u32,
    /// A sample that is not finite counts as zero, and makes this many outputs NaN. It is at most [`LONGEST_REACH`],
    /// or else [`REACH_IN_TABLES`].
    pub reach: u32,
    /// Without this, such a sample enters the state instead.
    pub recovers: bool,
    /// How the lines start.
    pub start: Start,
    /// Their states.
    pub states: States<T>,
    /// The blocks.
    pub spans: Spans,
}

/// The shared memory of a block: its number, its lines' first tables, its threads' tiles and NaNs, its scan, its warps' samples,
/// and the carries of two tiles in turn.
pub const fn shared_bytes<T>(warps: u32, width: u32, sections: u32) -> u32 {
    carries_offset::<T>(warps, width) + 2 * sections * width * size_of::<Carry<T>>() as u32
}

const FIRST_TABLES_OFFSET: u32 = 16;
const TILES_OFFSET: u32 = FIRST_TABLES_OFFSET + WARP_SIZE * 4;
const NANS_OFFSET: u32 = TILES_OFFSET + THREADS * 4;
const SCAN_OFFSET: u32 = NANS_OFFSET + THREADS * size_of::<Nans>() as u32;

const fn staging_offset<T>(width: u32) -> u32 {
    SCAN_OFFSET + scan::shared_bytes::<T>(width)
}

const fn carries_offset<T>(warps: u32, width: u32) -> u32 {
    staging_offset::<T>(width) + warps * staging::shared_bytes::<T>(thread_len::<T>())
}

/// Which of a thread's outputs are NaN.
#[derive(Clone, Copy)]
struct Nans {
    /// A bit for each of its samples that was not finite.
    removed: u32,
    /// So many outputs from the start of the tile are NaN, because of the samples before this thread's.
    before: u32,
    /// The same, because of those before the tile's end.
    after: u32,
}

/// A thread's place in a tile.
#[derive(Clone, Copy)]
struct Position<'a, M, T: Number, const LEN: usize, const WIDTH: u32> {
    thread: M,
    arguments: &'a CascadeArguments<T>,
    /// The thread's, in its block.
    index: u32,
    tile: u32,
}

impl<M: Thread, T: Staged, const LEN: usize, const WIDTH: u32> Position<'_, M, T, LEN, WIDTH> {
    /// The same, as a value that is new to the assembler. Otherwise it would work out all that follows from it
    /// before the loops, in registers that the samples need. The tile waits in shared memory for that reason.
    #[inline(always)]
    fn anew(self) -> Self {
        let index = self.thread.index() + unknown_zero();
        Self { index, tile: self.thread.shared(TILES_OFFSET).load(index), ..self }
    }

    #[inline(always)]
    fn move_to(self, tile: u32) -> Self {
        self.thread.shared(TILES_OFFSET).store(self.index, tile);
        Self { tile, ..self }
    }

    /// Blocks that look back take their numbers as they start, so that none waits for one that has no room to run.
    #[inline(always)]
    fn take_number(&self) {
        let (thread, board) = (self.thread, self.arguments.spans.board);
        if self.index == 0 {
            let number = if board.is_empty() {
                thread.block()
            } else {
                atomic::add(thread.global(board), 0, 1) as u32
            };
            self.number().store(0, number);
        }
        thread.sync_block();
    }

    /// It stays in shared memory, since the samples need the registers.
    #[inline(always)]
    fn number(&self) -> M::Shared<u32> {
        self.thread.shared(0)
    }

    /// So does the number of the first table of its line's filter.
    #[inline(always)]
    fn first_table(&self) -> M::Shared<u32> {
        self.thread.shared(FIRST_TABLES_OFFSET + 4 * self.column())
    }

    #[inline(always)]
    fn find_first_table(&self) {
        let Numbering { first_filter, filters, .. } = self.arguments.numbering;
        if self.index < WIDTH {
            let filter = filters.unravel(first_filter + self.line_number()).1;
            self.first_table().store(0, filter * self.arguments.sections);
        }
        self.thread.sync_block();
    }

    /// So do its [`Nans`].
    #[inline(always)]
    fn nan_words(&self) -> M::Shared<u32> {
        self.thread.shared(NANS_OFFSET + self.index * size_of::<Nans>() as u32)
    }

    #[inline(always)]
    fn nans(&self) -> Nans {
        let words = self.nan_words();
        Nans { removed: words.load(0), before: words.load(1), after: words.load(2) }
    }

    #[inline(always)]
    fn set_nans(&self, Nans { removed, before, after }: Nans) {
        unroll!(k in 0..3 => self.nan_words().store(k as u32, [removed, before, after][k]));
    }

    /// Its block's span, and its group of lines.
    #[inline(always)]
    fn block(&self) -> (u32, u32) {
        self.arguments.spans.groups.unravel(self.number().load(0))
    }

    /// The first tile that its block takes, the first that it stores, and the end of both.
    #[inline(always)]
    fn tiles(&self) -> [u32; 3] {
        let Spans { tiles, span, memory, board, .. } = self.arguments.spans;
        let own = self.block().0 * span;
        [
            if board.is_empty() { own.saturating_sub(memory) } else { own },
            own,
            own + span.min(tiles - own),
        ]
    }

    #[inline(always)]
    fn staging(&self) -> Staging<M, T, LEN, WIDTH> {
        Staging::new(self.thread, self.index, staging_offset::<T>(WIDTH))
    }

    #[inline(always)]
    fn column(&self) -> u32 {
        self.index % WIDTH
    }

    /// Threads past the last line repeat it, and store nothing.
    #[inline(always)]
    fn has_line(&self) -> bool {
        self.block().1 * WIDTH + self.column() < self.arguments.numbering.lines
    }

    /// Its `outer` and its `inner`.
    #[inline(always)]
    fn line(&self) -> (u32, u32) {
        let Numbering { lines, inner, .. } = self.arguments.numbering;
        inner.unravel((self.block().1 * WIDTH + self.column()).min(lines - 1))
    }

    #[inline(always)]
    fn line_number(&self) -> u32 {
        let (Numbering { per_outer, split_log2, .. }, (outer, inner)) =
            (self.arguments.numbering, self.line());
        outer * per_outer + (inner >> split_log2)
    }

    #[inline(always)]
    fn warp_log2(&self) -> u32 {
        LEN.ilog2() + WARP_SIZE.ilog2() - WIDTH.ilog2()
    }

    #[inline(always)]
    fn tile_log2(&self) -> u32 {
        LEN.ilog2() + self.thread.block_size().trailing_zeros() - WIDTH.ilog2()
    }

    /// The first step of its warp.
    #[inline(always)]
    fn warp_step(&self) -> i64 {
        (i64::from(self.tile) << self.tile_log2())
            + i64::from((self.index / WARP_SIZE) << self.warp_log2())
    }

    #[inline(always)]
    fn own_step(&self) -> i64 {
        (i64::from(self.tile) << self.tile_log2()) + i64::from(self.step_in_tile())
    }

    #[inline(always)]
    fn step_in_tile(&self) -> u32 {
        self.index / WIDTH * LEN as u32
    }

    #[inline(always)]
    fn table(&self, section: u32) -> SectionTable<M::Global<Complex<T::Real>>, T> {
        SectionTable::new(
            self.thread.global(self.arguments.tables),
            (self.first_table().load(0) + section).into(),
        )
    }

    /// The outputs that a sample which is not finite makes NaN, unless it enters the state.
    #[inline(always)]
    fn reach(&self) -> Option<u32> {
        if const { is_single::<T>() } || self.arguments.reach != REACH_IN_TABLES {
            return Some(self.arguments.reach);
        }
        let reach = self.table(0).reach();
        (reach > 0).then_some(reach)
    }

    /// Replaces the samples that are not finite by zeros, if the filter recovers. It gives a bit for each of them.
    #[inline(always)]
    fn remove_nans(&self, samples: &mut [T; LEN]) -> u32 {
        // The high word of such a number is no finite `f32` either, and arithmetic in those is spare.
        let (mut removed, mut sums, shift) = (0, [0.0; 2], 8 * size_of::<T::Real>() - 32);
        unroll!(k in 0..LEN => unroll!(part in 0..2 => if part < T::PARTS {
            sums[k % 2] = f32::from_bits((samples[k].part(part) >> shift) as u32).fma(0.0, sums[k % 2]);
        }));
        if !(sums[0] + sums[1]).is_finite() {
            if self.reach().is_some() {
                self.staging().update(|index, sample| {
                    removed |= u32::from(!sample.is_finite()) << index;
                    if sample.is_finite() { sample } else { T::ZERO }
                });
            }
            *samples = self.staging().take();
        }
        removed
    }

    /// The state of a section before a tile, which lies in one of two arrays in turn.
    #[inline(always)]
    fn carry(&self, tile: u32, section: u32) -> M::Shared<T> {
        let index = (2 * section + tile % 2) * WIDTH + self.column();
        self.thread.shared(
            carries_offset::<T>(self.thread.block_size() / WARP_SIZE, WIDTH)
                + index * size_of::<Carry<T>>() as u32,
        )
    }

    /// Where number `index` of its line's state lies in `states`.
    #[inline(always)]
    fn state(&self, states: Span<T>, index: u32) -> M::Global<T> {
        let (pitch, split_log2) =
            (self.arguments.states.pitch, self.arguments.numbering.split_log2);
        let number = i64::from(self.line_number()) * i64::from(pitch) + i64::from(index);
        self.thread
            .global(states)
            .offset((number << split_log2) + i64::from(self.line().1 & split_log2))
    }

    /// Sets the carries before the first tile that the block takes, whose samples are staged.
    #[inline(always)]
    fn begin(&self) {
        let States { initial, values, .. } = self.arguments.states;
        for_strided(
            0,
            if self.index < WIDTH { self.arguments.sections } else { 0 },
            1,
            #[inline(always)]
            |number| {
                let (table, mut state) = (self.table(number), [T::ZERO; 2]);
                let carry = match self.arguments.start {
                    Start::Steady if self.tile == 0 => table.steady(self.staging().first()),
                    Start::Resumed if const { !is_single::<T>() } && self.tile == 0 => {
                        unroll!(k in 0..2 => if 2 * number + (k as u32) < values {
                            state[k] = self.state(initial, 2 * number + k as u32).load(0);
                        });
                        table.section().centred(state)
                    }
                    _ => Carry::REST,
                };
                carry.store(self.carry(self.tile, number), 0);
            },
        );
    }

    /// The NaNs that its line has still to give before that tile.
    #[inline(always)]
    fn initial_nans(&self) -> u32 {
        let States { initial, pitch, has_count, .. } = self.arguments.states;
        let is_given = const { !is_single::<T>() }
            && has_count
            && self.tile == 0
            && self.arguments.start == Start::Resumed
            && self.has_line();
        if is_given { self.state(initial, pitch - 1).load(0).point().re.to_f64() as u32 } else { 0 }
    }

    /// Its samples up to the last step, if it is the thread that leaves its line's state.
    #[inline(always)]
    fn last_samples(&self) -> Option<u32> {
        let left = self.arguments.input.steps - self.own_step();
        (left > 0 && left <= LEN as i64 && self.has_line()).then_some(left as u32)
    }

    /// That thread runs a section to the last step, and stores its state.
    #[inline(always)]
    fn save_state(&self, section: &Section<T>, number: u32, mut state: [T; 2], samples: &[T; LEN]) {
        let (States { last, values, .. }, staging) = (self.arguments.states, self.staging());
        let Some(count) = self.last_samples() else { return };
        staging.put(samples);
        staging.update(
            |index, sample| if index < count { section.step(sample, &mut state) } else { sample },
        );
        unroll!(k in 0..2 => if 2 * number + (k as u32) < values {
            self.state(last, 2 * number + k as u32).store(0, state[k]);
        });
    }

    #[inline(always)]
    fn save_nans(&self) {
        let States { last, pitch, has_count, .. } = self.arguments.states;
        if const { !is_single::<T>() }
            && !last.is_empty()
            && has_count
            && self.last_samples().is_some()
        {
            let count = ((i64::from(self.tile) << self.tile_log2()) + i64::from(self.nans().after)
                - self.arguments.input.steps)
                .max(0) as f64;
            self.state(last, pitch - 1)
                .store(0, T::unpack(0, Complex::new(Real::from_f64(count), Real::from_f64(0.0))));
        }
    }

    /// What all earlier tiles leave in section `number`. It also takes over their NaNs.
    /// Its `values` wait in shared memory, since that needs their registers.
    #[inline(always)]
    fn look_back(
        &self,
        scan: &mut Scan<M, WIDTH>,
        number: u32,
        total: Carry<T>,
        values: &mut [T; LEN],
    ) -> Carry<T> {
        let Spans { board: words, tiles, memory, entries, .. } = self.arguments.spans;
        let section =
            i64::from(self.block().1) * i64::from(self.arguments.sections) + i64::from(number);
        let first = 1 + section * i64::from(entries) * i64::from(scan::words::<T>() * WIDTH);
        self.staging().put(values);
        let Entry { carry, nans: earlier } = scan.anew(self.index).look_back(
            &self.table(number),
            Board { words, first, tiles, memory },
            (self.tile, self.tile_log2()),
            Entry { carry: total, nans: self.nans().after },
        );
        let Nans { removed, before, after } = self.nans();
        self.set_nans(Nans { removed, before: before.max(earlier), after: after.max(earlier) });
        *values = self.staging().take();
        carry
    }

    /// Takes its `values` through section `number`.
    #[inline(always)]
    fn run_section(&self, scan: &mut Scan<M, WIDTH>, number: u32, values: &mut [T; LEN]) {
        let (Self { thread, arguments, .. }, table, row_log2) =
            (*self, self.table(number), LEN.ilog2());
        let in_warp = scan.anew(self.index).rows(&table, table.end_state(values), row_log2);
        let (entering, own_warp) =
            (Carry::load(self.carry(self.tile, number), 0), self.index / WARP_SIZE);
        let mut before_warp = scan.warps(&table, entering, own_warp, row_log2);
        if const { !is_single::<T>() } && !arguments.spans.board.is_empty() {
            let total = scan.warps(&table, entering, thread.block_size() / WARP_SIZE, row_log2);
            let mut carry = self.anew().look_back(scan, number, total, values);
            unroll!(bit in 0..WARPS.ilog2() as usize => if own_warp >> bit & 1 == 1 {
                carry = table.over(self.warp_log2() + bit as u32).join(carry, Carry::REST);
            });
            before_warp = before_warp.plus(carry);
        }

        let section = table.section();
        let mut state =
            section.direct(table.over_threads(self.staging().row()).join(before_warp, in_warp));
        if const { !is_single::<T>() } && !arguments.states.last.is_empty() {
            self.anew().save_state(&section, number, state, values);
        }
        unroll!(k in 0..LEN => values[k] = section.step(values[k], &mut state));
        if self.index >= thread.block_size() - WIDTH {
            section.centred(state).store(self.carry(self.tile + 1, number), 0);
        }
    }

    /// Stores its `outputs`, as NaNs within reach of a sample that was removed here or earlier.
    #[inline(always)]
    fn store(&self, outputs: &mut [T; LEN]) {
        let Nans { removed, before: mut nans, .. } = self.nans();
        let (staging, own_step) = (self.staging(), self.step_in_tile());
        if const { is_single::<T>() } {
            let scale = Real::from_f64(self.arguments.scale.into());
            unroll!(k in 0..LEN => outputs[k] = outputs[k].scale_add(scale, T::ZERO));
        }
        staging.put(outputs);
        if removed != 0 || nans > own_step {
            let reach = self.reach().unwrap_or(0);
            staging.update(|index, output| {
                let step = own_step + index;
                nans = if removed >> index & 1 == 1 { step + reach } else { nans };
                if step < nans { T::NAN } else { output }
            });
        }
        self.thread.sync_warp();
        if self.has_line() {
            staging.store(&self.arguments.output, self.line(), self.warp_step());
        }
    }
}

/// `LEN` is the [`thread_len`] of `T`. A block takes `WIDTH` lines, a power of two up to 32.
#[inline(always)]
pub fn cascade<M: Thread, T: Staged, const LEN: usize, const WIDTH: u32>(
    thread: M,
    arguments: &CascadeArguments<T>,
) {
    let (lookahead, input) = (arguments.spans.lookahead, &arguments.input);
    let mut position =
        Position::<M, T, LEN, WIDTH> { thread, arguments, index: thread.index(), tile: 0 };
    position.take_number();
    position = position.move_to(position.tiles()[0]);
    position.find_first_table();
    // So many outputs from the start of the tile are NaN, because of earlier tiles.
    let (mut scan, mut carried_nans) =
        (Scan::<M, WIDTH>::new(thread, SCAN_OFFSET), position.initial_nans());

    while position.tile < position.tiles()[2] {
        let loading = position.anew();
        let staging = loading.staging();
        staging.load(input, loading.line(), loading.warp_step());
        staging.prefetch(
            input,
            loading.line(),
            loading.warp_step() + (i64::from(lookahead) << loading.tile_log2()),
        );
        let mut values = staging.take();
        let removed = if arguments.recovers { loading.remove_nans(&mut values) } else { 0 };
        if loading.tile == loading.tiles()[0] {
            position.anew().begin();
        }
        let own = if removed == 0 {
            0
        } else {
            loading.step_in_tile() + removed.ilog2() + loading.reach().unwrap_or(0)
        };
        let [before, after] =
            scan.anew(loading.index).latest(own).map(|step| step.max(carried_nans));
        position.anew().set_nans(Nans { removed, before, after });
        let mut section = 0;
        while section < arguments.sections {
            position.anew().run_section(&mut scan, section, &mut values);
            section += 1;
        }
        if position.anew().tile >= position.tiles()[1] {
            position.anew().save_nans();
            position.anew().store(&mut values);
        }
        position = position.anew();
        carried_nans =
            position.nans().after.saturating_sub(1 << (position.tile_log2() + unknown_zero()));
        position = position.move_to(position.tile + 1);
    }
}
