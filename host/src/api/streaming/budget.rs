//! The memory budget that a stream needs.

use super::schedule::Schedule;
use crate::api::plan::Plan;
use crate::dispatch::Task;
use crate::error::Error;
use crate::problem::{Sample, Stored};

/// A chunk of this many samples takes the largest tables that any does.
const LONG_CHUNK: usize = 1 << 28;

/// Makes an [`Error::Budget`] name a budget in which the stream takes chunks of any size.
pub(super) fn with_enough<T: Sample, I: Stored, O: Stored>(
    plan: &Plan<T, I, O>,
    (channels, bands): (usize, Option<usize>),
    schedule: &Schedule,
    error: Error,
) -> Error {
    let (history, lines) = (schedule.history(), channels * plan.pairing.fan_out(channels));
    let chunk = LONG_CHUNK / channels / plan.geometry.up + 2 * history + 1;
    let (Error::Budget { .. }, Ok(problem)) = (&error, plan.problem([channels, chunk, 1])) else {
        return error;
    };
    let batch = plan.pairing.pair(problem, channels * problem.output.outer);
    let window = lines.saturating_mul((2 * history + bands.unwrap_or(1)) * size_of::<T>());
    let queue = plan.device().holder_of_addresses();
    Task::Lines(plan.engines.clone(), batch).with_enough_to_stream(queue, error, window)
}
