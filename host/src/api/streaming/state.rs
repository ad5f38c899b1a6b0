//! A stream's samples on its device, and the problems that run over them.
//!
//! A short chunk is appended to a window that ends with the latest samples, and filtered there. Of a
//! long chunk only the head is: the rest of its outputs come straight from the caller's memory. So
//! the window stays small. A call that fails leaves the stream as it was.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::budget::with_enough;
use super::copy::copy_samples;
use super::filter::WindowFilter;
use super::schedule::OutputSchedule;
use crate::array::{Conversion, Edge, Format, Shift, shift_by};
use crate::device::{Device, DeviceBuffer, Pitched, Source, Target};
use crate::error::{Error, Result};
use crate::exec::{AnyCall, Explanation, Operands};
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::problem::Problem;
use crate::ops::resample::Timing;
use crate::plan::AnyPlan;
use crate::size;

/// Past this many samples in all channels, a second launch costs less than copying the chunk.
const SHORT_CHUNK_SAMPLES: usize = 1 << 16;

/// On a GPU, where that copy is quick, the window grows to hold several chunks of up to this many.
const SHORT_DEVICE_CHUNK_SAMPLES: usize = 1 << 21;
const DEVICE_CHUNKS: usize = 4;

pub(super) struct StreamState<T, I, O> {
    pub filter: WindowFilter,
    conversion: Conversion,
    /// The plan's, or the CPU if an automatic device's GPU had no room.
    pub device: Device,
    pub channels: usize,
    /// The number of output rows, which for a bank is not that of the channels.
    pub lines: usize,
    schedule: OutputSchedule,
    /// It counts from the first sample that was pushed, whose index in the signal is `first_index`.
    shift: Shift,
    first_index: u64,
    /// The longest chunk from the host that is appended whole.
    short_chunk: usize,
    /// The samples of each channel that a window holds after the history.
    room: usize,
    /// The window in use, and a spare that the history is moved to when that is full. Their samples are
    /// converted, but not shifted.
    windows: [DeviceBuffer<T>; 2],
    /// Where a GPU puts outputs on their way to the host.
    device_output: Option<DeviceBuffer<O>>,
    /// Where it gets samples from the host that are yet to be converted.
    arrivals: Option<DeviceBuffer<I>>,
    /// The samples in each row of the window.
    filled: usize,
    /// The samples of each channel so far.
    pushed: u64,
}

/// Samples of each channel that outputs can be computed from.
#[derive(Clone, Copy)]
struct SampleRows<'a, T> {
    rows: Pitched<Source<'a, T>>,
    format: Option<Format>,
    /// The index in the stream of the first.
    origin: u64,
    len: usize,
}

impl<T: Pod, I: Pod, O: Pod> StreamState<T, I, O> {
    pub fn new(
        plan: &AnyPlan,
        filter: WindowFilter,
        device: &Device,
        channels: usize,
    ) -> Result<Self> {
        let LineSettings { filter: types, geometry, pairing } = filter.settings;
        let schedule = OutputSchedule::new(geometry, &types.edge, filter.timing())?;
        pairing.check([channels].into_iter())?;
        let lines = size::product("the number of lines", &[channels, pairing.fan_out(channels)])?;
        let budget = device.queue().map_or(usize::MAX, |queue| queue.allocator.budget());
        let affordable = SHORT_CHUNK_SAMPLES.min(budget / 32 / size_of::<T>());
        let short_chunk = (affordable / lines).max(schedule.history());
        let len =
            size::product("a stream's history", &[channels, schedule.history() + short_chunk])?;
        let window = || {
            DeviceBuffer::budgeted(device, len).map_err(|error| {
                with_enough((&filter, plan.conversion), device, channels, &schedule, error)
            })
        };
        let windows = [window()?, window()?];
        Ok(Self {
            filter,
            conversion: plan.conversion,
            device: device.clone(),
            channels,
            lines,
            schedule,
            shift: plan.conversion.shift,
            first_index: 0,
            short_chunk,
            room: short_chunk,
            windows,
            device_output: None,
            arrivals: None,
            filled: 0,
            pushed: 0,
        })
    }

    pub fn start_at(&mut self, index: u64) {
        (self.filled, self.pushed, self.first_index) = (0, 0, index);
        self.shift = Shift { phase: 0, ..self.shift }.from(index as i64);
        self.schedule.timing.iter_mut().for_each(Timing::restart);
    }

    pub fn set_ratio(&mut self, ratio: f64, glide_len: usize) -> Result<()> {
        let given = self.given();
        self.schedule.timing.as_mut().ok_or_else(Timing::is_fixed)?.glide(given, ratio, glide_len)
    }

    pub fn delay(&self) -> f64 {
        self.schedule.delay(self.pushed, self.filter.group_delay())
    }

    /// The history is turned by the old shift less the new, so that the new one gives it its old phases.
    pub fn retune(&mut self, turns: f64) -> Result<()> {
        let filter = &self.filter.settings.filter;
        let step = shift_by(turns, filter)?.step;
        if filter.edge != Edge::Zero {
            let what = format!("retuning a stream with the edge {:?}", filter.edge);
            return Err(Error::unsupported(what, "plan it with Edge::Zero"));
        }
        if step != self.shift.step {
            let kept = self.filled.min(self.schedule.history());
            let difference = Shift { phase: 0, step: self.shift.step.wrapping_sub(step) };
            self.keep_history(difference.from(-(kept as i64)))?;
            let now = self.pushed as i64;
            self.shift = Shift { step, ..self.shift.from(now) }.from(-now);
        }
        Ok(())
    }

    pub fn push_len(&self, chunk_len: usize) -> Result<usize> {
        self.filter.settings.geometry.length(chunk_len.saturating_add(self.pitch()))?;
        let total = u128::from(self.pushed) + chunk_len as u128;
        size::at_most("the length of the stream", total >> 1, usize::MAX >> 1)?;
        self.elements(self.schedule.settled(total as u64) - self.given())
    }

    pub fn flush_len(&self) -> Result<usize> {
        self.elements(self.schedule.total(self.pushed)? - self.given())
    }

    pub fn explain(&self, chunk_len: usize) -> Result<Explanation> {
        let samples = chunk_len.saturating_add(self.schedule.history());
        let mut problem =
            self.filter.settings.problem([self.channels, samples, 1], self.conversion)?;
        let geometry = self.filter.settings.geometry;
        problem.length = (chunk_len * geometry.up / geometry.down).clamp(1, problem.length);
        size::product(
            "the output's size",
            &[self.elements(problem.length as u128)?, size_of::<T>()],
        )?;
        self.call(problem, self.given(), self.pushed).explain(self.device.queue())
    }

    /// Takes `len` samples of each channel, and writes [`StreamState::push_len`] outputs of each line.
    pub fn push(
        &mut self,
        chunk: Pitched<Source<'_, I>>,
        len: usize,
        output: Pitched<Target<'_, O>>,
    ) -> Result<()> {
        self.advance(chunk, len, output).map_err(|error| self.with_enough(error))
    }

    fn with_enough(&self, error: Error) -> Error {
        with_enough(
            (&self.filter, self.conversion),
            &self.device,
            self.channels,
            &self.schedule,
            error,
        )
    }

    fn advance(
        &mut self,
        (chunk, pitch): Pitched<Source<'_, I>>,
        len: usize,
        (mut output, output_pitch): Pitched<Target<'_, O>>,
    ) -> Result<()> {
        let history = self.schedule.history();
        let longest_whole = match chunk {
            Source::Host(_) => self.short_chunk,
            Source::Device(_) => {
                self.grow_for(len);
                self.short_device_chunk()
            }
        };
        let head = if len <= longest_whole { len } else { history };
        if self.filled + head > self.pitch() {
            self.keep_history(Shift::default())?;
        }
        self.take_in((chunk, pitch), head, (0, self.filled))?;
        let (given, from_window) = (self.given(), self.schedule.settled(self.pushed + head as u64));
        self.filter_window(head, given..from_window, (output.reborrow(), output_pitch))?;

        if head == len {
            self.filled += len;
        } else {
            let outputs = from_window..self.schedule.settled(self.pushed + len as u64);
            let stretch = SampleRows {
                rows: (chunk, pitch),
                format: self.conversion.input,
                origin: self.pushed,
                len,
            };
            self.filter(
                stretch,
                outputs,
                (output.skip(self.elements(from_window - given)?), output_pitch),
            )?;
            self.take_in((chunk.skip(len - history), pitch), history, (1, 0))?;
            self.windows.swap(0, 1);
            self.filled = history;
        }
        self.pushed += len as u64;
        Ok(())
    }

    /// Writes [`StreamState::flush_len`] outputs of each line, and starts over.
    pub fn flush(&mut self, output: Pitched<Target<'_, O>>) -> Result<()> {
        self.filter_window(0, self.given()..self.schedule.total(self.pushed)?, output)
            .map_err(|error| self.with_enough(error))?;
        self.start_at(0);
        Ok(())
    }

    /// Converts `len` samples of each channel into one of the windows, from an index on.
    fn take_in(
        &mut self,
        chunk: Pitched<Source<'_, I>>,
        len: usize,
        (window, index): (usize, usize),
    ) -> Result<()> {
        let (shape, pitch, format) = ([self.channels, len], self.pitch(), self.conversion.input);
        let chunk =
            if let (Source::Host(_), Some(_), Some(_)) = (chunk.0, self.device.queue(), format) {
                let arrivals = match self.arrivals.take() {
                    Some(arrivals) => arrivals,
                    None => DeviceBuffer::budgeted(&self.device, self.channels * self.short_chunk)?,
                };
                let arrivals = self.arrivals.insert(arrivals);
                self.device.copy_rows(shape, chunk, (arrivals.view_mut().target, len))?;
                (arrivals.view().source, len)
            } else {
                chunk
            };
        let to = (self.windows[window].view_mut().target.skip(index), pitch);
        copy_samples(
            (&self.device, &self.filter),
            shape,
            Conversion { input: format, ..Conversion::default() },
            chunk,
            to,
        )
    }

    /// The elements that a line's `outputs` take.
    fn elements(&self, outputs: u128) -> Result<usize> {
        size::product("the number of outputs", &[outputs as usize, self.filter.frame()])
    }

    fn given(&self) -> u128 {
        self.schedule.settled(self.pushed)
    }

    fn pitch(&self) -> usize {
        self.schedule.history() + self.room
    }

    fn short_device_chunk(&self) -> usize {
        self.short_chunk.max(self.room / DEVICE_CHUNKS)
    }

    /// Lets the window take several chunks of `len` between two moves of the history. Without the
    /// memory, it stays as it is.
    fn grow_for(&mut self, len: usize) {
        let budget = self.device.gpu_queue().allocator.budget();
        let most = SHORT_DEVICE_CHUNK_SAMPLES.min(budget / 128 / size_of::<T>()) / self.lines;
        if len <= self.room / DEVICE_CHUNKS || len > most {
            return;
        }
        let (history, room) = (self.schedule.history(), DEVICE_CHUNKS * len.next_power_of_two());
        let (kept, pitch) = (self.filled.min(history), history + room);
        let grown = || -> Result<_> {
            let window = || DeviceBuffer::budgeted(&self.device, self.channels * pitch);
            let mut windows = [window()?, window()?];
            let latest = (self.windows[0].view().source.skip(self.filled - kept), self.pitch());
            copy_samples(
                (&self.device, &self.filter),
                [self.channels, kept],
                Conversion::default(),
                latest,
                (windows[0].view_mut().target, pitch),
            )?;
            Ok(windows)
        };
        if let Ok(windows) = grown() {
            (self.windows, self.room, self.filled) = (windows, room, kept);
        }
    }

    /// Moves the history to the front of the spare window, shifted on its way, and goes on there.
    fn keep_history(&mut self, shift: Shift) -> Result<()> {
        let (kept, pitch) = (self.filled.min(self.schedule.history()), self.pitch());
        let [window, spare] = &mut self.windows;
        copy_samples(
            (&self.device, &self.filter),
            [self.channels, kept],
            Conversion { shift, ..Conversion::default() },
            (window.view().source.skip(self.filled - kept), pitch),
            (spare.view_mut().target, pitch),
        )?;
        self.windows.swap(0, 1);
        self.filled = kept;
        Ok(())
    }

    /// Computes `outputs` from the window, which holds `appended` samples past `filled`.
    fn filter_window(
        &mut self,
        appended: usize,
        outputs: Range<u128>,
        (mut output, pitch): Pitched<Target<'_, O>>,
    ) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        // Older samples are left out, so that the work does not depend on how full the window is.
        let kept = self.filled.min(self.schedule.history());
        let rows = (self.windows[0].view().source.skip(self.filled - kept), self.pitch());
        let stretch = SampleRows {
            rows,
            format: None,
            origin: self.pushed - kept as u64,
            len: kept + appended,
        };
        let (Source::Device(_), Target::Host(_)) = (rows.0, &output) else {
            return self.filter(stretch, outputs, (output, pitch));
        };

        let device = &self.device;
        let batch = (2 * self.short_chunk * self.channels).div_ceil(self.lines * self.elements(1)?);
        let mut device_output = match self.device_output.take() {
            Some(device_output) => device_output,
            None => DeviceBuffer::budgeted(device, self.lines * self.elements(batch as u128)?)?,
        };
        for first in outputs.clone().step_by(batch) {
            let end = outputs.end.min(first + batch as u128);
            let len = self.elements(end - first)?;
            self.filter(stretch, first..end, (device_output.view_mut().target, len))?;
            let output = output.reborrow().skip(self.elements(first - outputs.start)?);
            device.copy_rows(
                [self.lines, len],
                (device_output.view().source, len),
                (output, pitch),
            )?;
        }
        self.device_output = Some(device_output);
        Ok(())
    }

    /// Computes `outputs` from samples in the same kind of memory as `output`.
    fn filter<S: Pod>(
        &self,
        stretch: SampleRows<'_, S>,
        outputs: Range<u128>,
        (output, pitch): Pitched<Target<'_, O>>,
    ) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        let (input, input_pitch) = stretch.rows;
        let start = self.schedule.position(outputs.start, stretch.origin);
        let (shape, length) =
            ([self.channels, stretch.len, 1], (outputs.end - outputs.start) as usize);
        let mut problem = Problem::dense(self.filter.settings.filter, shape, start, length);
        (problem.input.outer, problem.output.outer) = (input_pitch, pitch);
        problem.conversion = Conversion { input: stretch.format, ..self.conversion };
        let call = self.call(problem, outputs.start, stretch.origin);
        match (input, output) {
            // Never the CPU in place of the device, which could round differently.
            (Source::Host(input), Target::Host(output)) => {
                call.run_on(self.device.queue(), cast_slice(input), cast_slice_mut(output))
            }
            (Source::Device(input), Target::Device(output)) => {
                call.enqueue(Operands::Device { queue: self.device.gpu_queue(), input, output })
            }
            _ => unreachable!("a chunk and its outputs are in one kind of memory"),
        }
    }

    /// For the outputs from `first` on, and an input that starts `origin` samples into the stream.
    fn call(&self, mut problem: Problem, first: u128, origin: u64) -> AnyCall<'_> {
        (problem.conversion.shift, problem.filter.in_chunks) =
            (self.shift.from(origin as i64), true);
        let clock = self.schedule.timing.map(|timing| timing.clock(first, origin));
        self.filter.call(problem, u128::from(self.first_index) + u128::from(origin), clock)
    }
}
