//! A cascade of second-order sections, as a parallel scan in double precision.
//!
//! A block takes a *tile* of some lines, of which each thread holds `LEN` samples in registers. For each section, a
//! thread works out what its samples would leave in a section at rest. A scan of those gives it its true state, from
//! which it runs the recursion. So a sample is loaded and stored once, whatever the poles.
//!
//! A block has a *span* of tiles, and carries the state from one to the next. It gets the state before its span in one
//! of three ways: the span is the whole line; or it starts early, from rest, by as long as the filter remembers; or it
//! is one tile, and looks back.

use crate::block::scan::{self, Board, Prefixes, Scan, WARPS};
use crate::block::segment::Packed;
use crate::block::staging::{self, Input, Output, Staging};
use crate::machine::primitives::WARP_SIZE;
use crate::machine::unknown_zero;
use crate::thread::index::Divisor;
use crate::thread::section::{Carry, Section, SectionTable};
use crate::{Complex, Span, Thread, View, atomic, unroll, unroll_fold};

/// The most threads in a block.
pub const THREADS: u32 = WARPS * WARP_SIZE;

/// The samples that a thread holds.
pub const fn thread_len<T>() -> usize {
    256 / size_of::<T>()
}

/// The blocks that share a multiprocessor's registers.
pub const fn resident<T>() -> u32 {
    if size_of::<T>() == 8 { 3 } else { 2 }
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
    /// Zeros to look back by: a counter, and then the entries. Without any, a span starts early.
    pub board: Span<u64>,
    /// The entries of each line and section.
    pub entries: u32,
}

/// The arguments of [`cascade`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CascadeArguments<T> {
    /// The samples.
    pub input: Input,
    /// The outputs.
    pub output: Output,
    /// The lines.
    pub numbering: Numbering,
    /// For each filter, a table for each section.
    pub tables: Span<Complex<f64>>,
    /// The sections of a filter.
    pub sections: u32,
    /// A sample that is not finite counts as zero, and makes this many outputs NaN. If this is negative, it enters the state.
    pub reach: i64,
    /// How the lines start.
    pub start: Start,
    /// Their states.
    pub states: States<T>,
    /// The blocks.
    pub spans: Spans,
}

/// The shared memory of a block: that of its warps, of its scan, and a carry for each section and line.
pub const fn shared_bytes<T>(warps: u32, width: u32, sections: u32) -> u32 {
    carries_offset::<T>(warps, width) + sections * width * scan::words::<T>() * 8
}

const fn scan_offset<T>(warps: u32) -> u32 {
    warps * staging::shared_bytes::<T>(thread_len::<T>())
}

const fn carries_offset<T>(warps: u32, width: u32) -> u32 {
    scan_offset::<T>(warps) + scan::shared_bytes::<T>(width)
}

/// Blocks that look back take their numbers as they start, so that none waits for one that has no room to run.
#[inline(always)]
fn block_number(thread: impl Thread, board: Span<u64>, byte_offset: u32) -> u32 {
    if board.is_empty() {
        return thread.block();
    }
    let ticket = thread.shared::<u64>(byte_offset);
    if thread.index() == 0 {
        ticket.store(0, atomic::add(thread.global(board), 0, 1));
    }
    thread.sync_block();
    ticket.load(0) as u32
}

/// Replaces the samples that are not finite by zeros, and gives a bit for each of them.
#[inline(always)]
fn remove_nans<M: Thread, T: Packed<Real = f64>, const LEN: usize, const WIDTH: u32>(
    staging: &Staging<M, T, LEN, WIDTH>,
    samples: &mut [T; LEN],
) -> u32 {
    let mut removed = 0;
    if !unroll_fold!(sum = T::ZERO, k in 0..LEN => samples[k].scale_add(0.0, sum)).is_finite() {
        staging.update(|index, sample| {
            removed |= u32::from(!sample.is_finite()) << index;
            if sample.is_finite() { sample } else { T::ZERO }
        });
        *samples = staging.take();
    }
    removed
}

/// A thread's place in a tile.
#[derive(Clone, Copy)]
struct Position<'a, M, T, const LEN: usize, const WIDTH: u32> {
    thread: M,
    arguments: &'a CascadeArguments<T>,
    group: u32,
    tile: u32,
}

impl<M: Thread, T: Packed<Real = f64>, const LEN: usize, const WIDTH: u32>
    Position<'_, M, T, LEN, WIDTH>
{
    /// The same, as a value that is new to the assembler. Otherwise it would work out all that follows from it
    /// before the loops, in registers that the samples need.
    #[inline(always)]
    fn anew(self) -> Self {
        let zero = unknown_zero();
        Self { group: self.group + zero, tile: self.tile + zero, ..self }
    }

    #[inline(always)]
    fn staging(&self) -> Staging<M, T, LEN, WIDTH> {
        Staging::new(self.thread)
    }

    #[inline(always)]
    fn column(&self) -> u32 {
        self.thread.index() % WIDTH
    }

    /// Threads past the last line repeat it, and store nothing.
    #[inline(always)]
    fn has_line(&self) -> bool {
        self.group * WIDTH + self.column() < self.arguments.numbering.lines
    }

    /// Its `outer` and its `inner`.
    #[inline(always)]
    fn line(&self) -> (u32, u32) {
        let Numbering { lines, inner, .. } = self.arguments.numbering;
        inner.unravel((self.group * WIDTH + self.column()).min(lines - 1))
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
            + i64::from((self.thread.index() / WARP_SIZE) << self.warp_log2())
    }

    #[inline(always)]
    fn own_step(&self) -> i64 {
        (i64::from(self.tile) << self.tile_log2())
            + i64::from(self.thread.index() / WIDTH * LEN as u32)
    }

    /// The [`Carry::nan_until`] of its own samples, with a bit for each that was `removed`.
    #[inline(always)]
    fn nan_until(&self, removed: u32) -> i64 {
        if removed == 0 {
            0
        } else {
            self.own_step() + i64::from(removed.ilog2()) + self.arguments.reach
        }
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

    #[inline(always)]
    fn initial_state(&self, section: &Section<T>, number: u32) -> Carry<T> {
        let States { initial, pitch, values, has_count, .. } = self.arguments.states;
        let mut state = [T::ZERO; 2];
        unroll!(k in 0..2 => if 2 * number + (k as u32) < values {
            state[k] = self.state(initial, 2 * number + k as u32).load(0);
        });
        section.centred(
            state,
            if has_count { self.state(initial, pitch - 1).load(0).point().re as i64 } else { 0 },
        )
    }

    /// The thread that holds the last step runs a section that far, from `start`, and stores its state.
    #[inline(always)]
    fn save_state(&self, section: &Section<T>, number: u32, start: Carry<T>, samples: &[T; LEN]) {
        let States { last, pitch, values, has_count, .. } = self.arguments.states;
        let (steps, staging) = (self.arguments.input.steps, self.staging());
        let left = steps - self.own_step();
        if left <= 0 || left > LEN as i64 || !self.has_line() {
            return;
        }
        let mut state = section.direct(start);
        staging.put(samples);
        staging.update(
            |index, sample| {
                if index < left as u32 { section.step(sample, &mut state) } else { sample }
            },
        );
        unroll!(k in 0..2 => if 2 * number + (k as u32) < values {
            self.state(last, 2 * number + k as u32).store(0, state[k]);
        });
        // Each section reads the count, so only the last may replace it.
        if has_count && number + 1 == self.arguments.sections {
            let count = (start.nan_until - steps).max(0) as f64;
            self.state(last, pitch - 1).store(0, T::unpack(0, Complex::new(count, 0.0)));
        }
    }

    /// What all earlier tiles leave in a section before its warp.
    #[inline(always)]
    fn look_back(
        &self,
        scan: &mut Scan<M, WIDTH>,
        table: &SectionTable<impl View<Complex<f64>>, T>,
        number: u32,
        total: Carry<T>,
    ) -> Carry<T> {
        let Spans { board: words, tiles, memory, entries, .. } = self.arguments.spans;
        let section =
            i64::from(self.group) * i64::from(self.arguments.sections) + i64::from(number);
        let first = 1 + section * i64::from(entries) * i64::from(scan::words::<T>() * WIDTH);
        let mut before = scan.look_back(
            table,
            Board { words, first, tiles, memory },
            (self.tile, self.tile_log2()),
            total,
        );
        unroll!(bit in 0..WARPS.ilog2() as usize => if (self.thread.index() / WARP_SIZE) >> bit & 1 == 1 {
            before = table.over(self.warp_log2() + bit as u32).join(before, Carry::REST);
        });
        before
    }

    /// Takes its `values` through section `number`, and gives the [`Carry::nan_until`] before them.
    #[inline(always)]
    fn run_section(
        &self,
        number: u32,
        values: &mut [T; LEN],
        removed: u32,
        is_carried: bool,
        turn: &mut u32,
    ) -> i64 {
        let (Self { thread, arguments, .. }, numbering) = (*self, &self.arguments.numbering);
        let filter = match numbering.filters.count {
            1 => 0,
            _ => numbering.filters.unravel(numbering.first_filter + self.line_number()).1,
        };
        let table = SectionTable::<_, T>::new(
            thread.global(arguments.tables),
            (filter * arguments.sections + number).into(),
        );
        let mut own = Carry { nan_until: self.nan_until(removed), ..table.end_state(values) };

        // The first row takes in the state before the tile, which the scan then brings to the others.
        let carries =
            thread.shared::<u64>(carries_offset::<T>(thread.block_size() / WARP_SIZE, WIDTH));
        let (is_first_row, carry, mut entering) =
            (thread.index() < WIDTH, number * WIDTH + self.column(), Carry::REST);
        if is_first_row {
            entering = match arguments.start {
                _ if is_carried => Carry::load(carries, carry),
                Start::Steady if self.tile == 0 => table.steady(values[0]),
                Start::Resumed if self.tile == 0 => self.initial_state(&table.section(), number),
                _ => entering,
            };
            own = table.over(LEN.ilog2()).join(entering, own);
        }
        let mut scan =
            Scan::<M, WIDTH>::new(thread, scan_offset::<T>(thread.block_size() / WARP_SIZE), *turn);
        let Prefixes { in_warp, before_warp, total } = scan.block(&table, own, LEN.ilog2());
        let row = self.staging().row();
        let mut start = table.over_threads(row).join(before_warp, in_warp.plus(entering));
        if !arguments.spans.board.is_empty() {
            // The samples wait in shared memory, since looking back needs their registers.
            self.staging().put(values);
            let before = self.look_back(&mut scan, &table, number, total);
            start = table.over_threads(row).join(before, start);
            *values = self.staging().take();
        } else if is_first_row {
            total.store(carries, carry);
        }
        *turn = scan.turn;

        let section = table.section();
        if !arguments.states.last.is_empty() {
            let nan_until = start.nan_until.max(self.nan_until(removed));
            self.anew().save_state(&section, number, Carry { nan_until, ..start }, values);
        }
        let mut state = section.direct(start);
        unroll!(k in 0..LEN => values[k] = section.step(values[k], &mut state));
        start.nan_until
    }

    /// Stores its `outputs`, as NaNs within reach of a sample that was `removed` here or earlier.
    #[inline(always)]
    fn store<S: Packed<Real = f32>>(&self, outputs: &[T; LEN], removed: u32, mut nan_until: i64) {
        let (staging, own_step) = (self.staging(), self.own_step());
        staging.put(outputs);
        if removed != 0 || nan_until > own_step {
            staging.update(|index, output| {
                let step = own_step + i64::from(index);
                nan_until =
                    if removed >> index & 1 == 1 { step + self.arguments.reach } else { nan_until };
                if step < nan_until { T::NAN } else { output }
            });
        }
        self.thread.sync_warp();
        if self.has_line() {
            staging.store::<S>(&self.arguments.output, self.line(), self.warp_step());
        }
    }
}

/// `S` is `T` in single precision, and `LEN` its [`thread_len`]. A block takes `WIDTH` lines, a power of two up to 32.
#[inline(always)]
pub fn cascade<
    M: Thread,
    T: Packed<Real = f64>,
    S: Packed<Real = f32>,
    const LEN: usize,
    const WIDTH: u32,
>(
    thread: M,
    arguments: &CascadeArguments<T>,
) {
    let (Spans { groups, tiles, span, memory, board, .. }, input) =
        (arguments.spans, &arguments.input);
    // A block that looks back has one tile, and so carries nothing in that memory.
    let ticket_offset = carries_offset::<T>(thread.block_size() / WARP_SIZE, WIDTH);
    let (span_number, group) = groups.unravel(block_number(thread, board, ticket_offset));
    let own_tile = span_number * span;
    let first_tile = if board.is_empty() { own_tile.saturating_sub(memory) } else { own_tile };
    let (end_tile, mut tile, mut turn) = (own_tile + span.min(tiles - own_tile), first_tile, 0);

    while tile < end_tile {
        let position = Position::<M, T, LEN, WIDTH> { thread, arguments, group, tile };
        let loading = position.anew();
        let staging = loading.staging();
        staging.load::<S>(input, loading.line(), loading.warp_step());
        if tile + 1 < end_tile {
            staging.prefetch(
                input,
                loading.line(),
                loading.warp_step() + (1 << loading.tile_log2()),
            );
        }
        let (mut values, mut section, mut nan_until) = (staging.take(), 0, 0);
        let removed = if arguments.reach < 0 { 0 } else { remove_nans(&staging, &mut values) };
        while section < arguments.sections {
            nan_until = position.anew().run_section(
                section,
                &mut values,
                removed,
                tile > first_tile,
                &mut turn,
            );
            section += 1;
        }
        if tile >= own_tile {
            position.anew().store::<S>(&values, removed, nan_until);
        }
        tile += 1;
    }
}
