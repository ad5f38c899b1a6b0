//! All that the threads of a launch have in common.

use core::cell::Cell;
use std::collections::BTreeMap;
use std::string::ToString;

use super::clock::Clock;
use super::fault::{FaultKind, MAX_SHARED_BYTES};
use super::history::History;
use super::memory::Snapshot;
use super::outputs::Outputs;
use super::storage::Storage;
use crate::machine::primitives::WARP_SIZE;
use crate::{Footprint, Shape};

pub(super) struct Launch {
    pub shape: Shape,
    pub block: Cell<u32>,
    pub clock: Clock,
    pub step_limit: u64,
    /// How many more steps the running block may take.
    pub steps_left: Cell<u64>,

    pub memory: Snapshot,
    pub outputs: Outputs,
    /// By the address of each allocation that holds a footprint. Other memory is only read, and so
    /// can have no race.
    pub histories: BTreeMap<u64, History>,
    pub shared: Storage,
    pub shared_history: History,

    /// Whether a thread has voted `true` at the block barrier that is filling.
    pub ballot: Cell<bool>,
    /// Whether a thread voted `true` at the block barrier that was last passed.
    pub barrier_result: Cell<bool>,
    /// What each lane of the running warp gets from its warp operation.
    pub replies: [Cell<u32>; WARP_SIZE as usize],
}

impl Launch {
    pub fn new(
        shape: Shape,
        max_threads: u32,
        memory: Snapshot,
        writes: &[Footprint],
        step_limit: u64,
    ) -> Result<Self, FaultKind> {
        if !(1..=Shape::MAX_BLOCKS).contains(&shape.blocks)
            || !(1..=max_threads).contains(&shape.threads)
            || shape.shared_bytes > MAX_SHARED_BYTES
        {
            return Err(FaultKind::BadShape { shape, max_threads });
        }
        let outputs = Outputs::new(writes, &memory)?;
        let shared = Storage::new(0, shape.shared_bytes.into())
            .map_err(|error| FaultKind::NoStack { reason: error.to_string() })?;
        Ok(Self {
            shape,
            block: Cell::default(),
            clock: Clock::default(),
            step_limit,
            steps_left: Cell::default(),
            histories: histories(&outputs, &memory),
            memory,
            outputs,
            shared_history: History::new(0..shared.bytes),
            shared,
            ballot: Cell::default(),
            barrier_result: Cell::default(),
            replies: Default::default(),
        })
    }

    pub fn start_block(&self, block: u32) {
        self.block.set(block);
        self.clock.start_block(block);
        self.steps_left.set(self.step_limit);
        self.shared.forget();
    }
}

fn histories(outputs: &Outputs, memory: &Snapshot) -> BTreeMap<u64, History> {
    let mut hulls = BTreeMap::new();
    for range in &outputs.ranges {
        let hull = hulls.entry(memory.at_or_before(range.start).address).or_insert(range.clone());
        *hull = hull.start.min(range.start)..hull.end.max(range.end);
    }
    hulls.into_iter().map(|(allocation, hull)| (allocation, History::new(hull))).collect()
}
