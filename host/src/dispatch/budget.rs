//! Naming a memory budget that is enough.
//!
//! The allocation that fails knows only itself. A larger budget also lets pieces take half of it, scratch
//! memory a quarter, and the planner larger transforms. So the rest must hold the tables that a call would
//! make with no budget at all, twice over for pieces of other shapes.

use std::sync::Arc;

use super::engines::Engines;
use super::task::Task;
use super::zero_phase::ZeroPhaseTask;
use crate::error::Error;
use crate::gpu::Queue;

/// The budget for each byte that is held.
const FOR_A_CALL: usize = 8;
/// The same where a stream's windows take their share too.
const FOR_A_STREAM: usize = 32;

impl Task {
    /// Makes an [`Error::Budget`] of this call name a budget that all of it runs in.
    pub fn with_enough(&self, queue: &Queue, error: Error) -> Error {
        self.raised(queue, error, (FOR_A_CALL, 0))
    }

    /// The same for a stream whose longest chunk this is, and whose smallest window takes `bytes`.
    pub fn with_enough_to_stream(&self, queue: &Queue, error: Error, bytes: usize) -> Error {
        self.raised(queue, error, (FOR_A_STREAM, bytes))
    }

    fn raised(&self, queue: &Queue, error: Error, (factor, bytes): (usize, usize)) -> Error {
        let Error::Budget { needed, budget } = error else { return error };
        let unlimited = queue.sibling(queue.allocator.stream().clone(), usize::MAX);
        let tables = self.unplanned().needs(&unlimited).map_or(0, |needs| needs.table_bytes);
        let scratch = self.needs(queue).map_or(0, |needs| needs.scratch_bytes);
        let held = tables.saturating_add(bytes).saturating_add(queue.allocator.used());
        let enough = held.saturating_mul(factor).max(scratch.saturating_mul(4));
        Error::Budget { needed: needed.max(enough), budget }
    }

    fn unplanned(&self) -> Self {
        let anew = |engines: &Arc<Engines>| Arc::new(engines.unplanned());
        match self {
            Self::Lines(engines, batch) => Self::Lines(anew(engines), *batch),
            Self::Passes(passes, volume) => {
                Self::Passes(passes.iter().map(anew).collect(), volume.clone())
            }
            Self::Kernel(engines, volume) => Self::Kernel(anew(engines), volume.clone()),
            Self::Bands(engines, bands) => Self::Bands(anew(engines), *bands),
            Self::ZeroPhase(task) => Self::ZeroPhase(ZeroPhaseTask {
                each_way: task.each_way.each_ref().map(anew),
                both: task.both.as_ref().map(anew),
                spare: Arc::default(),
                ..*task
            }),
        }
    }
}
