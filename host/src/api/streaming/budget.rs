//! The memory budget that a stream needs.

use super::schedule::OutputSchedule;
use crate::array::Conversion;
use crate::device::Device;
use crate::error::Error;
use crate::exec::{Call, Operation};
use crate::ops::fir::line::LineFilter;

/// A chunk of this many samples takes the largest tables that any does.
const LONG_CHUNK: usize = 1 << 28;

/// Makes an [`Error::Budget`] name a budget in which the stream takes chunks of any size.
pub(super) fn with_enough(
    (filter, conversion): (&LineFilter, Conversion),
    device: &Device,
    (channels, bands): (usize, Option<usize>),
    schedule: &OutputSchedule,
    error: Error,
) -> Error {
    let (history, lines) = (schedule.history(), channels * filter.pairing.fan_out(channels));
    let chunk = LONG_CHUNK / channels / filter.geometry.up + 2 * history + 1;
    let problem = filter.settings().problem([channels, chunk, 1], conversion);
    let (Error::Budget { .. }, Ok(problem)) = (&error, problem) else { return error };
    let window =
        lines.saturating_mul((2 * history + bands.unwrap_or(1)) * filter.types().sample_bytes());
    let call: &dyn Call = &filter.call_on_rows(problem);
    call.with_enough_to_stream(device.gpu_queue(), error, window)
}
