//! Runs a launch: block after block, and in a block warp after warp from barrier to barrier.

use core::ops::Range;
use std::rc::Rc;
use std::vec;
use std::vec::Vec;

use super::exchange::{LaneFault, StoppedWarp, each_lane};
use super::fault::{Fault, FaultKind};
use super::lane::{Pause, SyncKind, SyncPoint, Waiting};
use super::launch::Launch;
use super::worker::{Body, Worker};
use crate::machine::primitives::{SourceLine, WARP_SIZE};

pub(super) fn run(kernel: &'static str, launch: Launch, body: Body) -> Result<(), Fault> {
    let shape = launch.shape;
    let mut scheduler = Scheduler {
        kernel,
        body,
        launch: Rc::new(launch),
        waiting: vec![None; shape.threads as usize],
        busy: (0..shape.threads).map(|_| None).collect(),
        idle: Vec::new(),
    };
    // A GPU starts blocks in no promised order, so these come from both ends in turn.
    let mut order = (0..shape.blocks).map(|turn| match turn % 2 {
        0 => turn / 2,
        _ => shape.blocks - 1 - turn / 2,
    });
    let outcome = order.try_for_each(|block| scheduler.run_block(block));
    scheduler.busy.into_iter().flatten().chain(scheduler.idle).for_each(Worker::retire);
    outcome?;
    scheduler.launch.outputs.check_complete().map_err(|kind| Fault::of_launch(kernel, kind))
}

struct Scheduler {
    kernel: &'static str,
    body: Body,
    launch: Rc<Launch>,
    /// Where each thread waits. `None` once it has returned.
    waiting: Vec<Option<Waiting>>,
    /// The worker of each thread that has started and not returned.
    busy: Vec<Option<Worker>>,
    idle: Vec<Worker>,
}

impl Scheduler {
    fn run_block(&mut self, block: u32) -> Result<(), Fault> {
        let (threads, warp_size) = (self.waiting.len(), WARP_SIZE as usize);
        self.launch.start_block(block);
        loop {
            self.launch.clock.pass_block_barrier();
            for first in (0..threads).step_by(warp_size) {
                self.run_warp(first..threads.min(first + warp_size))?;
            }
            if self.common_barrier(0..threads)?.is_none() {
                return Ok(());
            }
            self.launch.barrier_result.set(self.launch.ballot.take());
        }
    }

    /// Runs a warp until it returns or reaches a block barrier.
    fn run_warp(&mut self, threads: Range<usize>) -> Result<(), Fault> {
        self.launch.clock.start_warp();
        loop {
            self.launch.clock.pass_warp_barrier();
            self.run_lanes(threads.clone())?;
            let barrier = self.common_barrier(threads.clone())?;
            if barrier.is_none_or(|barrier| barrier.kind == SyncKind::BlockBarrier) {
                return Ok(());
            }
        }
    }

    /// Runs a warp through its shuffles and ballots, until each lane returns or reaches a barrier.
    fn run_lanes(&mut self, threads: Range<usize>) -> Result<(), Fault> {
        let thread_of = |lane: u32| threads.start + lane as usize;
        let mut ready = StoppedWarp::all_lanes(threads.len());
        while ready != 0 {
            each_lane(ready).try_for_each(|lane| self.run_thread(thread_of(lane)))?;
            let first_thread = threads.start as u32;
            let warp = StoppedWarp { first_thread, threads: &self.waiting[threads.clone()] };
            ready = warp.exchange(&self.launch.replies).map_err(|mistake| {
                let LaneFault { lane, location, kind } = mistake;
                self.fault(thread_of(lane), Some(location), kind)
            })?;
        }
        Ok(())
    }

    fn run_thread(&mut self, thread: usize) -> Result<(), Fault> {
        let mut worker = match self.busy[thread].take().or_else(|| self.idle.pop()) {
            Some(worker) => worker,
            None => Worker::new(self.launch.clone(), self.body.clone())
                .map_err(|kind| self.fault(thread, None, kind))?,
        };
        match worker.run(thread as u32) {
            Pause::Returned => {
                self.waiting[thread] = None;
                self.idle.push(worker);
            }
            Pause::Waits(waiting) => {
                self.waiting[thread] = Some(waiting);
                self.busy[thread] = Some(worker);
            }
            Pause::Faulted(kind, location) => {
                worker.retire();
                return Err(self.fault(thread, location, *kind));
            }
        }
        Ok(())
    }

    /// The barrier where all of `threads` wait, or `None` if all have returned.
    fn common_barrier(&self, mut threads: Range<usize>) -> Result<Option<SyncPoint>, Fault> {
        let barrier_of = |thread: usize| self.waiting[thread].map(|waiting| waiting.sync_point);
        let first_waiting = threads.clone().find_map(|at| Some((at as u32, barrier_of(at)?)));
        let Some((waiting_thread, barrier)) = first_waiting else { return Ok(None) };
        let Some(stray) = threads.find(|&at| barrier_of(at) != Some(barrier)) else {
            return Ok(Some(barrier));
        };
        let (location, kind) = match barrier_of(stray) {
            None => (barrier.location, FaultKind::SkippedBarrier { waiting_thread }),
            Some(own) => {
                let (other_thread, other_location) = (waiting_thread, barrier.location);
                (own.location, FaultKind::DifferentBarriers { other_thread, other_location })
            }
        };
        Err(self.fault(stray, Some(location), kind))
    }

    fn fault(&self, thread: usize, location: Option<SourceLine>, kind: FaultKind) -> Fault {
        Fault::of_launch(self.kernel, kind).by(self.launch.block.get(), thread as u32, location)
    }
}
