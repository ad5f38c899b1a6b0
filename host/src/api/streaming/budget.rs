//! The memory budget that a stream needs.

use super::filter::WindowFilter;
use super::schedule::OutputSchedule;
use crate::array::Conversion;
use crate::device::Device;
use crate::error::Error;

/// A chunk of this many samples takes the largest tables that any does.
const LONG_CHUNK: usize = 1 << 28;

/// Makes an [`Error::Budget`] name a budget in which the stream takes chunks of any size.
pub(super) fn with_enough(
    (filter, conversion): (&WindowFilter, Conversion),
    device: &Device,
    channels: usize,
    schedule: &OutputSchedule,
    error: Error,
) -> Error {
    let settings = &filter.settings;
    let (history, lines) = (schedule.history(), channels * settings.pairing.fan_out(channels));
    let chunk = LONG_CHUNK / channels / settings.geometry.up + 2 * history + 1;
    let problem = settings.problem([channels, chunk, 1], conversion);
    let (Error::Budget { .. }, Ok(problem)) = (&error, problem) else { return error };
    let window =
        lines.saturating_mul((2 * history + filter.frame()) * settings.filter.sample_bytes());
    filter
        .call(problem, 0, schedule.timing.map(|timing| timing.next_clock()))
        .with_enough_to_stream(device.gpu_queue(), error, window)
}
