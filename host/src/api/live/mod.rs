//! Filtering a signal against a deadline.

mod fade;
mod taps;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use self::fade::Fade;
pub use self::taps::LiveTaps;
use super::line;
use super::plan::Plan;
use crate::array::{Filter, Format, InOut, Method, Sample, Shift, Stored};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::live::cpu::{Lines, LiveBlock};
use crate::ops::fir::live::engine::{LiveEngine, LiveFilter};
use crate::size;

/// A causal filter for live audio, made by [`Plan::live`].
///
/// A push gives the outputs of its own samples, with no added latency, for blocks of any size. On the CPU
/// it allocates nothing, takes no lock and stays on the caller's thread. A long filter is cut into parts
/// whose work is spread over the pushes, so their time follows the number of samples.
///
/// The outputs, joined, are those of one call within rounding. There is no flush: push zeros to hear a tail.
/// Unless it sums directly, the CPU takes a sample past 2^64 (`f32`) or 2^512 (`f64`) as NaN.
///
/// ```
/// use firnace::{Device, Fir, Mode};
///
/// let plan = |taps: &[f32]| Fir::new(taps)?.mode(Mode::Causal).plan::<f32>(&Device::auto());
/// let (mut live, mut output) = (plan(&[1.0, 10.0])?.live(1, 128)?, [0.0; 2]);
/// live.push(&[1.0, 2.0], &mut output)?;
/// assert_eq!(output, [1.0, 12.0]);
///
/// // One output is half of each filter's, and then the new one has taken over.
/// live.replace(&mut plan(&[-1.0])?.live_taps()?, 1)?;
/// live.push(&[3.0, 4.0], &mut output)?;
/// assert_eq!(output, [10.0, -4.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub struct Live<T: Sample, I = T, O = T> {
    /// The plan's, or the CPU if that is where an automatic device runs it.
    device: Device,
    engine: LiveEngine,
    lines: usize,
    /// The filter that is heard, and the one that fades in or was heard before.
    filters: [Option<(LiveFilter, Device)>; 2],
    heard: usize,
    fade: Option<Fade>,
    /// Where the next output lies in the up-sampled signal, counted from the next sample.
    start: usize,
    /// One step's samples, and each filter's outputs, line after line.
    samples: Vec<T>,
    outputs: [Vec<T>; 2],
    formats: InOut<Format>,
    /// It counts from the next sample.
    shift: Shift,
    types: PhantomData<(I, O)>,
}

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Starts a [`Live`] stream of `channels` signals. A bank gives them all for each filter in turn.
    ///
    /// `largest_block` is the most samples of a channel that a push is expected to have. By that,
    /// [`Device::auto`] keeps small blocks on the CPU, and does not start CUDA. Longer pushes work too.
    ///
    /// # Errors
    ///
    /// The plan must have [`Mode::Causal`](crate::Mode::Causal) and [`Edge::Zero`](crate::Edge::Zero), and
    /// neither [`Fir::outputs`](crate::Fir::outputs) nor zero phase. A recursive filter must decay.
    pub fn live(&self, channels: usize, largest_block: usize) -> Result<Live<T, I, O>> {
        if channels == 0 || largest_block == 0 {
            let what = format!("a stream of {channels} channels in blocks of {largest_block}");
            return Err(Error::unsupported(what, "it needs at least one of each"));
        }
        line::settings(&self.0).pairing.check([channels].into_iter())?;
        let lines = size::product(
            "the number of lines",
            &[channels, line::settings(&self.0).pairing.fan_out(channels)],
        )?;
        let held = self.live_taps()?.held;
        let (live, device) = held.as_ref().expect("new taps are not spent");
        let on_card = live.choose(&device.0, lines as f64 * largest_block as f64).is_some();
        let engine = LiveEngine::new(live, channels, largest_block, on_card)?;
        let buffer = |lines, len| size::zeros(size::product("a block", &[lines, len])?);
        let InOut { input: samples, output: outputs } = engine.step;
        Ok(Live {
            device: if on_card { device.clone() } else { Device::cpu() },
            engine,
            lines,
            filters: [held, None],
            heard: 0,
            fade: None,
            start: 0,
            samples: buffer(channels, samples)?,
            outputs: [buffer(lines, outputs)?, buffer(lines, outputs)?],
            formats: self.0.conversion.formats(self.0.operation().types()),
            shift: self.0.conversion.shift,
            types: PhantomData,
        })
    }
}

impl<T: Sample, I: Stored, O: Stored> Live<T, I, O> {
    /// Where it runs: the CPU, or the plan's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How many outputs of each channel the next block gives. Without a rate change, that is `block_len`.
    pub fn output_len(&self, block_len: usize) -> Result<usize> {
        let Filter { up, down, .. } = self.engine.filter;
        let positions = size::product("the upsampled length of the block", &[block_len, up])?;
        Ok(positions.saturating_sub(self.start).div_ceil(down))
    }

    /// Filters the next block, which holds the channels one after another, and returns the outputs of each.
    ///
    /// `output` may be longer than needed. It is filled from its front, with no gap between channels.
    ///
    /// # Errors
    ///
    /// Channels of unequal length or too short an output, which change nothing. After an error from a card,
    /// [`Live::reset`] the stream.
    pub fn push(&mut self, block: &[I], output: &mut [O]) -> Result<usize> {
        self.push_as(false, block, output)
    }

    /// Like [`Live::push`], for frames that hold a sample of each channel.
    pub fn push_interleaved(&mut self, block: &[I], output: &mut [O]) -> Result<usize> {
        self.push_as(true, block, output)
    }

    /// Changes to other taps, with a linear crossfade over `fade_len` outputs.
    ///
    /// The new filter acts on the past samples too. To catch up with them at an even cost, it is first heard
    /// after the number of outputs that this returns: under 8192 for up to 2^18 taps, and under 32,768 for
    /// any. Before the first push, there is no wait.
    ///
    /// Like a push, it neither allocates nor frees. It leaves in `taps` the filter that faded out before, if
    /// there is one, for another thread to drop.
    ///
    /// # Errors
    ///
    /// A fade that is still [going on](Live::is_fading). Taps that are longer than the stream's first, or differ
    /// from those in their rates, their rows, being complex or being forced to [`Method::Direct`]. To leave room
    /// for long taps, start with as many zeros.
    pub fn replace(&mut self, taps: &mut LiveTaps<T>, fade_len: usize) -> Result<usize> {
        let refuse = |reason| Err(Error::unsupported("replacing a live stream's taps", reason));
        let (Some((new, device)), Some((old, _))) = (&taps.held, &self.filters[self.heard]) else {
            return refuse("the new ones have been used already");
        };
        let kind = |live: &LiveFilter| {
            let Filter { up, down, tap_parts, method, .. } = live.backends.filter;
            (live.pairing, up, down, tap_parts, method == Method::Direct)
        };
        if self.is_fading() {
            return refuse("the fade before has not ended");
        } else if kind(new) != kind(old) {
            return refuse("their rates, rows, type and method must stay the same");
        } else if self.engine.is_on_card() {
            self.device.owns(device)?;
        } else if !new.runs_on_the_cpu() {
            return refuse("it runs on the CPU, but the new ones are on a card");
        }
        let len = new.backends.filter.len as u128;
        size::at_most("the number of new taps for this stream", len, self.engine.filter.len)?;

        let samples = self.engine.enter(1 - self.heard, new);
        let wait = self.output_len(samples)?;
        std::mem::swap(&mut self.filters[1 - self.heard], &mut taps.held);
        self.fade = Some(Fade::new(wait, fade_len));
        self.advance_fade(0);
        Ok(wait)
    }

    /// Whether the latest [`Live::replace`] has yet to end.
    pub fn is_fading(&self) -> bool {
        self.fade.is_some()
    }

    /// Forgets the signal so far, and ends a fade at once. It allocates nothing, but clears all history.
    pub fn reset(&mut self) {
        self.engine.reset();
        self.heard ^= usize::from(self.fade.take().is_some());
        (self.start, self.shift.phase) = (0, 0);
    }

    fn push_as(&mut self, interleaved: bool, block: &[I], output: &mut [O]) -> Result<usize> {
        let (channels, lines) = (self.engine.channels, self.lines);
        let len = size::per_channel(block.len(), channels)?;
        let count = self.output_len(len)?;
        let needed = size::product("the number of outputs", &[lines, count])?;
        if output.len() < needed {
            return Err(Error::shape("the output", &[needed], &[output.len()]));
        }
        let strides = |lines, len| if interleaved { [1, lines] } else { [len, 1] };
        let from =
            Lines { format: self.formats.input, count: channels, strides: strides(channels, len) };
        let to =
            Lines { format: self.formats.output, count: lines, strides: strides(lines, count) };
        let (block, output, filter) =
            (cast_slice(block), cast_slice_mut(output), self.engine.filter);
        let (mut taken, mut given) = (0, 0);
        while taken < len {
            let samples = self.engine.next_step().min(len - taken);
            let plain = cast_slice_mut(&mut self.samples);
            from.load(&filter, [taken, samples], self.shift, block, plain);
            self.shift = self.shift.from(samples as i64);
            let (outputs, slot) = self.step(samples)?;
            if outputs > 0 {
                to.store(
                    &filter,
                    [given, outputs],
                    cast_slice_mut(&mut self.outputs[slot]),
                    output,
                );
            }
            (taken, given) = (taken + samples, given + outputs);
        }
        Ok(count)
    }

    /// Filters `self.samples`. It gives the outputs of each line, and which of `self.outputs` holds them.
    fn step(&mut self, samples: usize) -> Result<(usize, usize)> {
        let (outputs, heard) = (self.output_len(samples)?, self.heard);
        let fade = self.fade.filter(|fade| fade.is_heard_within(outputs));
        let filters = [0, 1].map(|slot| {
            let is_live = slot == heard || self.fade.is_some();
            self.filters[slot].as_ref().filter(|_| is_live).map(|(live, _)| live)
        });
        let mut targets = self.outputs.each_mut().map(|outputs| Some(cast_slice_mut(outputs)));
        if fade.is_none() {
            targets[1 - heard] = None;
        }
        let block = LiveBlock { samples, start: self.start, outputs };
        self.engine.run(&self.device.0, filters, block, cast_slice(&self.samples), targets)?;

        if let Some(fade) = fade.filter(|_| outputs > 0) {
            let [first, second] = &mut self.outputs;
            let (old, new) = if heard == 0 { (first, second) } else { (second, first) };
            let lines = old.chunks_mut(outputs).zip(new.chunks(outputs)).take(self.lines);
            lines.for_each(|(old, new)| fade.mix(old, new));
        }
        let Filter { up, down, .. } = self.engine.filter;
        self.start = self.start + outputs * down - samples * up;
        self.advance_fade(outputs);
        Ok((outputs, heard))
    }

    fn advance_fade(&mut self, outputs: usize) {
        if let Some(fade) = self.fade {
            self.fade = fade.after(outputs);
            self.heard ^= usize::from(self.fade.is_none());
        }
    }
}

impl<T: Sample, I, O> fmt::Debug for Live<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live")
            .field("device", &self.device)
            .field("channels", &self.engine.channels)
            .field("is_fading", &self.fade.is_some())
            .finish_non_exhaustive()
    }
}
