//! The simulator as a [`Thread`].

use core::panic::Location;

use super::lane::{Lane, SyncKind};
use super::region::Region;
use super::view::Checked;
use crate::machine::primitives::{Shuffle, SourceLine, WarpPrimitives};
use crate::{Element, Span, Thread};

/// The running simulated thread.
#[derive(Clone, Copy)]
pub struct Simulated<'a>(pub(super) &'a Lane<'a>);

impl<'a> Thread for Simulated<'a> {
    type Global<T: Element> = Checked<'a, T>;
    type Shared<T: Element> = Checked<'a, T>;

    #[inline]
    fn index(self) -> u32 {
        self.0.index
    }

    #[inline]
    fn block_size(self) -> u32 {
        self.0.launch.shape.threads
    }

    #[inline]
    fn block(self) -> u32 {
        self.0.launch.block.get()
    }

    #[inline]
    fn blocks(self) -> u32 {
        self.0.launch.shape.blocks
    }

    #[inline]
    fn sync_block(self) {
        self.0.meet(SyncKind::BlockBarrier, 0, 0, Location::caller());
    }

    #[inline]
    fn sync_block_any(self, vote: bool) -> bool {
        self.0.launch.ballot.update(|ballot| ballot | vote);
        self.sync_block();
        self.0.launch.barrier_result.get()
    }

    #[inline]
    fn sync_warp(self) {
        self.0.meet(SyncKind::WarpBarrier, 0, 0, Location::caller());
    }

    #[inline]
    fn global<T: Element>(self, span: Span<T>) -> Checked<'a, T> {
        let bytes = span.len().saturating_mul(size_of::<T>() as u64);
        Checked::new(Region::global(self.0, span.address(), bytes), 0)
    }

    #[inline]
    fn shared<T: Element>(self, byte_offset: u32) -> Checked<'a, T> {
        Checked::new(Region::shared(self.0), byte_offset.into())
    }
}

impl WarpPrimitives for Simulated<'_> {
    #[inline]
    fn machine_shuffle(
        thread: Self,
        lanes: u32,
        shuffle: Shuffle,
        operand: u32,
        word: u32,
        line: SourceLine,
    ) -> u32 {
        thread.0.meet(SyncKind::Shuffle { lanes, shuffle }, word, operand, line)
    }

    #[inline]
    fn machine_ballot(thread: Self, lanes: u32, vote: bool, line: SourceLine) -> u32 {
        thread.0.meet(SyncKind::Ballot { lanes }, vote.into(), 0, line)
    }
}
