//! A recursive filter's state on its device, from chunk to chunk. A call that fails leaves it as it was.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::array::{Conversion, Edge, Shift, shift_by};
use crate::device::{Device, DeviceBuffer, Pitched, Source, Target};
use crate::error::{Error, Result};
use crate::exec::{Call, Explanation};
use crate::ops::fir::problem::Problem;
use crate::ops::iir::causal::{CallState, RecursiveCall, RecursiveFilter, numbered};
use crate::ops::iir::pass::StateKind;
use crate::plan::AnyPlan;
use crate::{interrupt, size};

/// A chunk from the host passes through a GPU in parts of up to this many samples of all channels.
const MOST_STAGED_SAMPLES: usize = 1 << 22;

pub(super) struct RecursiveStream<I, O> {
    plan: AnyPlan,
    /// The plan's, or the CPU if an automatic device's GPU had no room.
    pub device: Device,
    pub channels: usize,
    /// The present state, and a spare for the next.
    states: [DeviceBuffer<f64>; 2],
    /// The samples of each channel so far.
    pushed: u64,
    /// It counts from the first sample that was pushed.
    shift: Shift,
    /// Where a GPU holds a part of a chunk from the host, and its outputs.
    staging: Option<(DeviceBuffer<I>, DeviceBuffer<O>)>,
}

fn filter_of(plan: &AnyPlan) -> &RecursiveFilter {
    plan.downcast().expect("the plan is a recursive filter's")
}

fn address<T: Pod>(buffer: &DeviceBuffer<T>) -> u64 {
    buffer.view().address().unwrap_or_default()
}

impl<I: Pod, O: Pod> RecursiveStream<I, O> {
    pub fn new(plan: &AnyPlan, device: &Device, channels: usize) -> Result<Self> {
        let filter = filter_of(plan);
        if filter.settings.geometry.kept.is_some() {
            return Err(Error::unsupported(
                "streaming a range of outputs",
                "plan without Fir::outputs",
            ));
        }
        filter.settings.pairing.check([channels].into_iter())?;
        numbered(&filter.settings, filter.settings.problem([channels, 1, 1], plan.conversion)?)?;
        let len =
            size::product("a stream's state", &[channels, filter.state_reals(StateKind::Stream)?])?;
        let state = || -> Result<_> {
            let mut state = DeviceBuffer::budgeted(device, len)?;
            state.copy_from_host(&size::zeros(len)?).map(|()| state)
        };
        let (states, shift) = ([state()?, state()?], plan.conversion.shift);
        Ok(Self {
            plan: plan.clone(),
            device: device.clone(),
            channels,
            states,
            pushed: 0,
            shift,
            staging: None,
        })
    }

    pub fn snapshot(&self) -> Result<(u64, Vec<f64>)> {
        Ok((self.pushed, self.states[0].to_vec()?))
    }

    pub fn restore(&mut self, pushed: u64, state: &[f64]) -> Result<()> {
        self.states[0].copy_from_host(state).map(|()| self.pushed = pushed)
    }

    pub fn start_at(&mut self, index: u64) {
        (self.pushed, self.shift) = (0, Shift { phase: 0, ..self.shift }.from(index as i64));
    }

    pub fn retune(&mut self, turns: f64) -> Result<()> {
        let filter = &filter_of(&self.plan).settings.filter;
        let (step, now) = (shift_by(turns, filter)?.step, self.pushed as i64);
        if filter.edge != Edge::Zero {
            let what = format!("retuning a stream with the edge {:?}", filter.edge);
            return Err(Error::unsupported(what, "plan it with Edge::Zero"));
        }
        self.shift = Shift { step, ..self.shift.from(now) }.from(-now);
        Ok(())
    }

    pub fn push_len(&self, chunk_len: usize) -> Result<usize> {
        size::at_most(
            "the length of the stream",
            u128::from(self.pushed) + chunk_len as u128,
            size::LIMIT,
        )?;
        Ok(self.outputs(self.pushed, chunk_len).1)
    }

    /// Nothing is held back.
    pub fn flush_len(&self) -> Result<usize> {
        Ok(0)
    }

    pub fn flush(&mut self, _: Pitched<Target<'_, O>>) -> Result<()> {
        self.start_at(0);
        Ok(())
    }

    pub fn explain(&self, chunk_len: usize) -> Result<Explanation> {
        let len = chunk_len.max(1);
        filter_of(&self.plan).settings.problem([self.channels, len, 1], self.plan.conversion)?;
        <dyn Call>::explain(&self.call(0, len, [len; 2])?, self.device.queue())
    }

    /// The first of `len` samples that has an output, after `pushed` others, and the number of outputs.
    fn outputs(&self, pushed: u64, len: usize) -> (usize, usize) {
        let down = filter_of(&self.plan).settings.filter.down;
        let first = (pushed.next_multiple_of(down as u64) - pushed) as usize;
        (first, len.saturating_sub(first).div_ceil(down))
    }

    /// For `len` samples after `pushed` others, between rows of these pitches.
    fn call(&self, pushed: u64, len: usize, pitches: [usize; 2]) -> Result<RecursiveCall<'_>> {
        let (filter, (first, count)) = (filter_of(&self.plan), self.outputs(pushed, len));
        let mut problem =
            Problem::dense(filter.settings.filter, [self.channels, len, 1], first as i64, count);
        [problem.input.outer, problem.output.outer] = pitches;
        problem.conversion =
            Conversion { shift: self.shift.from(pushed as i64), ..self.plan.conversion };
        let state = CallState { kind: StateKind::Stream, resumes: pushed > 0 };
        Ok(filter.call_on(numbered(&filter.settings, problem)?, Some(state)))
    }

    /// Takes `len` samples of each channel, and writes [`RecursiveStream::push_len`] outputs of each.
    pub fn push(
        &mut self,
        (chunk, pitch): Pitched<Source<'_, I>>,
        len: usize,
        (output, output_pitch): Pitched<Target<'_, O>>,
    ) -> Result<()> {
        match (chunk, output) {
            _ if len == 0 => return Ok(()),
            (Source::Device(input), Target::Device(output)) => {
                let call = self.call(self.pushed, len, [pitch, output_pitch])?;
                call.enqueue_with_state(
                    self.device.gpu_queue(),
                    [input, output, address(&self.states[0])],
                )?;
            }
            (Source::Host(input), Target::Host(output)) if self.device.queue().is_none() => {
                self.push_on_cpu(
                    cast_slice(input),
                    len,
                    cast_slice_mut(output),
                    [pitch, output_pitch],
                )?;
            }
            (chunk, output) => {
                self.push_through_gpu((chunk, pitch), len, (output, output_pitch))?
            }
        }
        self.pushed += len as u64;
        Ok(())
    }

    fn push_on_cpu(
        &mut self,
        input: &[u8],
        len: usize,
        output: &mut [u8],
        pitches: [usize; 2],
    ) -> Result<()> {
        let (pass, filter) = (self.call(self.pushed, len, pitches)?.pass, filter_of(&self.plan));
        let [state, spare] = &mut self.states;
        let (Source::Host(initial), Target::Host(last)) =
            (state.view().source, spare.view_mut().target)
        else {
            unreachable!("the CPU's buffers are in host memory")
        };
        filter.backends.run_on_cpu(&pass, input, output, (initial, last))?;
        self.states.swap(0, 1);
        Ok(())
    }

    fn push_through_gpu(
        &mut self,
        (chunk, pitch): Pitched<Source<'_, I>>,
        len: usize,
        (mut output, output_pitch): Pitched<Target<'_, O>>,
    ) -> Result<()> {
        let (device, channels) = (self.device.clone(), self.channels);
        let affordable =
            device.gpu_queue().allocator.budget() / 4 / (size_of::<I>() + size_of::<O>());
        let most =
            (MOST_STAGED_SAMPLES.min(affordable) / channels).clamp(1, len.next_power_of_two());
        let (mut samples, outputs) =
            match self.staging.take().filter(|(samples, _)| samples.len() >= channels * most) {
                Some(staging) => staging,
                None => (
                    DeviceBuffer::budgeted(&device, channels * most)?,
                    DeviceBuffer::budgeted(&device, channels * most)?,
                ),
            };
        let [state, spare] = &mut self.states;
        spare.view_mut().copy_from(state.view())?;
        for part in size::parts(len, most) {
            interrupt::check()?;
            let pushed = self.pushed + part.start as u64;
            let [given, count] =
                [self.outputs(self.pushed, part.start).1, self.outputs(pushed, part.len()).1];
            device.copy_rows(
                [channels, part.len()],
                (chunk.skip(part.start), pitch),
                (samples.view_mut().target, part.len()),
            )?;
            let addresses = [address(&samples), address(&outputs), address(&self.states[1])];
            self.call(pushed, part.len(), [part.len(), count])?
                .enqueue_with_state(device.gpu_queue(), addresses)?;
            device.copy_rows(
                [channels, count],
                (outputs.view().source, count),
                (output.reborrow().skip(given), output_pitch),
            )?;
        }
        self.staging = Some((samples, outputs));
        self.states.swap(0, 1);
        Ok(())
    }
}
