//! Which earlier accesses no barrier orders before the running thread.
//!
//! The scheduler runs one block after another, and between two block barriers one warp after
//! another. The clock ticks whenever a warp starts or passes a warp barrier. So the accesses that are
//! unordered with the running thread are those of earlier blocks, those of earlier warps since the
//! block barrier, and those of other threads in the present tick.

use core::cell::{Cell, RefCell};
use std::vec::Vec;

use crate::machine::primitives::SourceLine;

const LINE_BITS: u32 = 16;
const THREAD_BITS: u32 = 10;
const TICK: u64 = 1 << (THREAD_BITS + LINE_BITS);

/// A tick, a thread and the number of a line, from the high bits down. The default is no access.
///
/// It is packed because every word of memory that a launch may write keeps several.
#[derive(Clone, Copy, Default)]
pub(super) struct Timestamp(u64);

impl Timestamp {
    #[inline(always)]
    pub fn thread(self) -> u32 {
        (self.0 % TICK) as u32 >> LINE_BITS
    }
}

/// An access, with what is ordered before it.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub stamp: Timestamp,
    /// The stamps from 1 up to here are of other blocks that share the memory.
    other_blocks: u64,
    block_barrier: u64,
    warp: u64,
    tick: u64,
}

impl Moment {
    #[inline(always)]
    pub fn is_unordered_with(&self, earlier: Timestamp) -> bool {
        if earlier.0 >= self.tick {
            earlier.thread() != self.stamp.thread()
        } else {
            (self.block_barrier..self.warp).contains(&earlier.0)
                || (1..self.other_blocks).contains(&earlier.0)
        }
    }
}

/// The ticks at which the present stretches of work began.
#[derive(Default)]
pub(super) struct Clock {
    block: Cell<u64>,
    block_barrier: Cell<u64>,
    warp: Cell<u64>,
    tick: Cell<u64>,
    /// The first tick of every block so far, with its number.
    blocks: RefCell<Vec<(u64, u32)>>,
    lines: LineNumbers,
}

impl Clock {
    fn next(&self) -> u64 {
        self.tick.get() + TICK
    }

    pub fn start_block(&self, block: u32) {
        self.block.set(self.next());
        self.blocks.borrow_mut().push((self.next(), block));
    }

    pub fn pass_block_barrier(&self) {
        self.block_barrier.set(self.next());
    }

    pub fn start_warp(&self) {
        self.warp.set(self.next());
    }

    pub fn pass_warp_barrier(&self) {
        self.tick.set(self.next());
    }

    /// An access by the running `thread`. Other blocks count only in device memory.
    #[inline(always)]
    pub fn now(&self, thread: u32, line: SourceLine, is_global: bool) -> Moment {
        let tick = self.tick.get();
        Moment {
            stamp: Timestamp(
                tick | u64::from(thread << LINE_BITS) | u64::from(self.lines.number(line)),
            ),
            other_blocks: if is_global { self.block.get() } else { 0 },
            block_barrier: self.block_barrier.get(),
            warp: self.warp.get(),
            tick,
        }
    }

    pub fn block_of(&self, stamp: Timestamp) -> u32 {
        let blocks = self.blocks.borrow();
        blocks[blocks.partition_point(|&(start, _)| start <= stamp.0) - 1].1
    }

    pub fn line_of(&self, stamp: Timestamp) -> SourceLine {
        self.lines.all.borrow()[usize::from(stamp.0 as u16)]
    }
}

/// Numbers the lines of a kernel as they are met.
#[derive(Default)]
struct LineNumbers {
    all: RefCell<Vec<SourceLine>>,
    /// A cache of `all`, by the low bits of a line's address.
    recent: [Cell<(usize, u16)>; 32],
}

impl LineNumbers {
    #[inline(always)]
    fn number(&self, line: SourceLine) -> u16 {
        let address = core::ptr::from_ref(line).addr();
        let slot = &self.recent[address / 8 % self.recent.len()];
        if slot.get().0 != address {
            slot.set((address, self.search(line)));
        }
        slot.get().1
    }

    /// Lines past the 65,536th share its number.
    #[cold]
    fn search(&self, line: SourceLine) -> u16 {
        let mut all = self.all.borrow_mut();
        let index = all.iter().position(|&known| core::ptr::eq(known, line)).unwrap_or_else(|| {
            all.push(line);
            all.len() - 1
        });
        index.try_into().unwrap_or(u16::MAX)
    }
}
