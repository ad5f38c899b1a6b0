//! A running thread's link to its launch, and the ways in which it gives up its turn.

use std::boxed::Box;

use super::coroutine::Suspender;
use super::fault::FaultKind;
use super::launch::Launch;
use crate::machine::primitives::{Shuffle, SourceLine, WARP_SIZE};

/// What threads wait for each other to do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SyncKind {
    BlockBarrier,
    WarpBarrier,
    Shuffle { lanes: u32, shuffle: Shuffle },
    Ballot { lanes: u32 },
}

/// A barrier or a warp operation.
#[derive(Clone, Copy)]
pub(super) struct SyncPoint {
    pub kind: SyncKind,
    pub location: SourceLine,
}

impl PartialEq for SyncPoint {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let same_place = core::ptr::eq(self.location, other.location);
        self.kind == other.kind && (same_place || self.location == other.location)
    }
}

/// A thread at a sync point, with what it brings to a warp operation.
#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub sync_point: SyncPoint,
    pub word: u32,
    /// A shuffle's operand.
    pub operand: u32,
}

/// Why a thread gave up its turn.
pub(super) enum Pause {
    Returned,
    Waits(Waiting),
    Faulted(Box<FaultKind>, Option<SourceLine>),
}

/// A coroutine is resumed with its thread's index, or with `None` to retire.
pub(super) type Resume = Option<u32>;

pub(super) struct Lane<'a> {
    pub launch: &'a Launch,
    pub suspender: &'a Suspender<Resume, Pause>,
    pub index: u32,
}

impl Lane<'_> {
    /// Waits for the others, and gives the result of a warp operation.
    #[inline(never)]
    pub fn meet(&self, kind: SyncKind, word: u32, operand: u32, location: SourceLine) -> u32 {
        self.step(location);
        let sync_point = SyncPoint { kind, location };
        self.suspender.suspend(Pause::Waits(Waiting { sync_point, word, operand }));
        self.launch.replies[(self.index % WARP_SIZE) as usize].get()
    }

    #[inline(always)]
    pub fn step(&self, location: SourceLine) {
        match self.launch.steps_left.get().checked_sub(1) {
            Some(left) => self.launch.steps_left.set(left),
            None => self.fail(FaultKind::TooManySteps { limit: self.launch.step_limit }, location),
        }
    }

    #[cold]
    pub fn fail(&self, kind: FaultKind, location: SourceLine) -> ! {
        self.suspender.suspend(Pause::Faulted(Box::new(kind), Some(location)));
        unreachable!("a thread that faulted is never resumed")
    }
}
