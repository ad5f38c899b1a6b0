//! Naming a memory budget that is enough.
//!
//! The allocation that fails knows only itself. A larger budget also lets pieces take half of it, scratch
//! memory a quarter, and the planner larger transforms. So the rest must hold the tables that a call would
//! make with no budget at all, twice over for pieces of other shapes.

use super::step::Requirements;
use crate::error::{Error, Result};
use crate::runtime::Allocator;

/// The budget for each byte that is held.
const FOR_A_CALL: usize = 8;
/// The budget for each such byte where a stream's windows take their share too.
const FOR_A_STREAM: usize = 32;

/// Raises an [`Error::Budget`] of a call that has these `requirements` under an allocator's budget.
pub(super) fn for_a_call(
    allocator: &Allocator,
    error: Error,
    requirements: impl Fn(&Allocator) -> Result<Requirements>,
) -> Error {
    raised(allocator, error, FOR_A_CALL, 0, &requirements)
}

/// [`for_a_call`] for a stream, whose smallest window takes `window_bytes`.
pub(super) fn for_a_stream(
    allocator: &Allocator,
    error: Error,
    window_bytes: usize,
    requirements: impl Fn(&Allocator) -> Result<Requirements>,
) -> Error {
    raised(allocator, error, FOR_A_STREAM, window_bytes, &requirements)
}

fn raised(
    allocator: &Allocator,
    error: Error,
    factor: usize,
    window_bytes: usize,
    requirements: &dyn Fn(&Allocator) -> Result<Requirements>,
) -> Error {
    let Error::Budget { needed, budget } = error else { return error };
    // The true allocator comes first, since an operation makes its tables with the first that it meets.
    let scratch = requirements(allocator).map_or(0, |all| all.scratch_bytes);
    let unlimited = Allocator::new(allocator.stream().clone(), usize::MAX);
    let tables = requirements(&unlimited).map_or(0, |all| all.table_bytes);
    let held = tables.saturating_add(window_bytes).saturating_add(allocator.used());
    let enough = held.saturating_mul(factor).max(scratch.saturating_mul(4));
    Error::Budget { needed: needed.max(enough), budget }
}
