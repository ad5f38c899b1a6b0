//! Filtering a signal against a deadline.

mod convolver;
mod fade;
mod taps;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use self::convolver::Convolver;
pub use self::taps::LiveTaps;
use self::taps::{sections_of, taps_of};
use super::line;
use super::plan::Plan;
use crate::array::{Filter, Format, InOut, Sample, Shift, Stored};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::live::cpu::{Lines, LiveBlock};
use crate::ops::iir::causal::{RecursiveFilter, numbered};
use crate::ops::iir::live::LiveSections;
use crate::ops::resample::Timing;
use crate::ops::resample::live::LiveResampler;
use crate::plan::AnyPlan;
use crate::size;

/// The samples of a line that sections take at a time.
const SECTIONS_STEP: usize = 256;

/// A causal filter for live audio, made by [`Plan::live`].
///
/// A push gives the outputs of its own samples, with no added latency, for blocks of any size. On the CPU
/// it allocates nothing, takes no lock and stays on the caller's thread. A long filter is cut into parts
/// whose work is spread over the pushes, so their time follows the number of samples. An [`Iir`](crate::Iir)'s
/// sections run sample by sample, always on the CPU, and [take new coefficients](Live::set_sections) at any time. So does a
/// variable resampler take [a new ratio](Live::set_ratio).
///
/// It cannot look ahead, so its outputs, joined, are those of one call in [`Mode::Causal`](crate::Mode::Causal), within rounding.
/// [`Live::delay`] tells how late that makes them. There is no flush: push zeros to hear a tail.
/// Under taps that it does not sum directly, the CPU takes a sample past 2^64 (`f32`) or 2^512 (`f64`) as NaN.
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
    engine: Engine<T>,
    /// The types and the rates.
    filter: Filter,
    channels: usize,
    lines: usize,
    /// Where the next output lies in the up-sampled signal, counted from the next sample.
    start: usize,
    /// One step's samples, line after line.
    samples: Vec<T>,
    formats: InOut<Format>,
    /// It counts from the next sample.
    shift: Shift,
    /// That of the first filter, in samples.
    group_delay: f64,
    types: PhantomData<(I, O)>,
}

enum Engine<T> {
    Taps(Box<Convolver<T>>),
    Sections(Box<LiveSections>),
    /// With the plan that has its tables.
    Resampler(Box<LiveResampler>, AnyPlan),
}

/// Starts a glide over `samples` to the sections of a plan.
fn glide_to(sections: &mut LiveSections, filter: &RecursiveFilter, samples: usize) -> Result<()> {
    let cascade =
        filter.backends.recursion.best_form()?.cascade().expect("the plan runs as sections");
    let reach = filter.backends.reach()?;
    sections.glide_to(
        cascade.len,
        |row, index| cascade.filter(row % cascade.count())[index],
        samples,
    );
    sections.set_reach(reach);
    Ok(())
}

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Starts a [`Live`] stream of `channels` signals. A bank gives them all for each filter in turn.
    ///
    /// `largest_block` is the most samples of a channel that a push is expected to have. By that,
    /// [`Device::auto`] keeps small blocks on the CPU, and does not start CUDA. Longer pushes work too.
    ///
    /// # Errors
    ///
    /// The plan must have the mode `Same` or `Causal` and [`Edge::Zero`](crate::Edge::Zero), and
    /// neither [`Fir::outputs`](crate::Fir::outputs) nor zero phase. A `(b, a)` that cannot be factored into
    /// sections, such as a comb, runs as its impulse response, and so must decay.
    pub fn live(&self, channels: usize, largest_block: usize) -> Result<Live<T, I, O>> {
        if channels == 0 || largest_block == 0 {
            let what = format!("a stream of {channels} channels in blocks of {largest_block}");
            return Err(Error::unsupported(what, "it needs at least one of each"));
        }
        let settings @ LineSettings { filter, pairing, .. } = line::settings(&self.0);
        pairing.check([channels].into_iter())?;
        let lines = size::product("the number of lines", &[channels, pairing.fan_out(channels)])?;
        let (engine, step, on_card) = if let Some(recursive) = sections_of(&self.0)? {
            numbered(&settings, settings.problem([channels, 1, 1], self.0.conversion)?)?;
            let mut sections = LiveSections::new(filter, channels)?;
            glide_to(&mut sections, recursive, 0)?;
            (Engine::Sections(sections.into()), SECTIONS_STEP, false)
        } else if let Some(resampler) = self.0.downcast() {
            let resampler = LiveResampler::new(resampler, channels)?;
            let step = resampler.step;
            (Engine::Resampler(resampler.into(), self.0.clone()), step, false)
        } else {
            let convolver = Convolver::new(taps_of(&self.0)?, [channels, lines], largest_block)?;
            let (step, on_card) = (convolver.engine.step.input, convolver.engine.is_on_card());
            (Engine::Taps(convolver.into()), step, on_card)
        };
        Ok(Live {
            device: if on_card { self.device().clone() } else { Device::cpu() },
            engine,
            filter,
            channels,
            lines,
            start: 0,
            samples: size::zeros(size::product("a block", &[channels, step])?)?,
            formats: self.0.conversion.formats(self.0.operation().types()),
            shift: self.0.conversion.shift,
            group_delay: line::group_delay(&self.0),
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
        if let Engine::Resampler(resampler, _) = &self.engine {
            return resampler.output_len(block_len);
        }
        let Filter { up, down, .. } = self.filter;
        let positions = size::product("the upsampled length of the block", &[block_len, up])?;
        Ok(positions.saturating_sub(self.start).div_ceil(down))
    }

    /// The most that [`Live::output_len`] can ever be for such a block, by which to allocate an output once.
    pub fn max_output_len(&self, block_len: usize) -> Result<usize> {
        if let Engine::Resampler(resampler, _) = &self.engine {
            return resampler.max_output_len(block_len);
        }
        let Filter { up, down, .. } = self.filter;
        Ok(size::product("the upsampled length of the block", &[block_len, up])?.div_ceil(down))
    }

    /// The outputs by which the signal comes out late: half the length of symmetric taps, such as a resampler's.
    ///
    /// It is 0 for other filters, whose delay depends on the frequency. [`Live::replace`] does not change it.
    pub fn delay(&self) -> f64 {
        match &self.engine {
            Engine::Resampler(resampler, _) => self.group_delay * resampler.ratio(),
            _ => self.group_delay * self.filter.up as f64 / self.filter.down as f64,
        }
    }

    /// Moves a [variable resampler](crate::Fir::variable_resampler) to another ratio, evenly over the next `glide_len` outputs.
    ///
    /// It may come at any block, during another glide too. Like a push, it allocates nothing.
    ///
    /// ```
    /// use firnace::{Device, Fir};
    ///
    /// let mut live = Fir::variable_resampler(1.0)?.plan::<f32>(&Device::auto())?.live(1, 1000)?;
    /// live.set_ratio(1.005, 0)?;
    /// assert_eq!(live.push(&[0.0; 1000], &mut [0.0; 1024])?, 1005);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Streaming::set_ratio`](crate::Streaming::set_ratio).
    pub fn set_ratio(&mut self, ratio: f64, glide_len: usize) -> Result<()> {
        match &mut self.engine {
            Engine::Resampler(resampler, _) => resampler.glide(ratio, glide_len),
            _ => Err(Timing::is_fixed()),
        }
    }

    /// Filters the next block, which holds the channels one after another, and returns the outputs of each.
    ///
    /// `output` may be longer than needed. It is filled from its front, with no gap between channels.
    ///
    /// # Errors
    ///
    /// Channels of unequal length or too short an output, which change nothing. After an error from a GPU,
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
    /// A stream of sections takes other sections as by [`Live::set_sections`], and returns 0.
    ///
    /// # Errors
    ///
    /// A fade that is still [going on](Live::is_fading). Taps that are longer than the stream's first, or differ
    /// from those in their rates, their rows, being complex or being forced to [`Method::Direct`](crate::Method::Direct).
    /// To leave room for long taps, start with as many zeros. A stream of sections refuses only plain taps, and another `down`
    /// or number of filters.
    pub fn replace(&mut self, taps: &mut LiveTaps<T>, fade_len: usize) -> Result<usize> {
        match &mut self.engine {
            Engine::Taps(convolver) => {
                let samples = convolver.enter(&mut taps.taps, &self.device)?;
                let wait = (samples * self.filter.up)
                    .saturating_sub(self.start)
                    .div_ceil(self.filter.down);
                convolver.start_fade(wait, fade_len);
                Ok(wait)
            }
            Engine::Sections(sections) => {
                let Filter { down, count, .. } = self.filter;
                let fits = |new: &&RecursiveFilter| {
                    new.settings.filter.down == down
                        && [1, count].contains(&new.settings.filter.count)
                };
                let reason = "it takes only sections, with the same `down` and number of filters";
                let new = taps.sections.as_ref().and_then(|plan| plan.downcast()).filter(fits);
                let new = new.ok_or_else(|| {
                    Error::unsupported("this filter in a stream of sections", reason)
                })?;
                glide_to(sections, new, fade_len.saturating_mul(down)).map(|()| 0)
            }
            Engine::Resampler(..) => {
                Err(Error::unsupported("other taps in this resampler", "start another stream"))
            }
        }
    }

    /// Glides from the present coefficients to these sections over `fade_len` outputs, from the next sample on.
    ///
    /// It may come at any block, during another glide too, with more or fewer sections than before. Like a push, it allocates
    /// nothing. Each section moves in a straight line to the one in its place, so keep them in the same order.
    ///
    /// ```
    /// use firnace::design::bell;
    /// use firnace::{Device, Iir};
    ///
    /// let mut live = Iir::sections(&[bell(1000.0, 1.0, 3.0, 48_000.0)?])?.plan::<f32>(&Device::auto())?.live(2, 128)?;
    /// live.set_sections(&[bell(1000.0, 1.0, 4.0, 48_000.0)?], 128)?;
    /// live.push_interleaved(&[0.0; 256], &mut [0.0; 256])?;
    /// assert!(!live.is_fading());
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Iir::sections`](crate::Iir::sections), complex sections for real samples, and a stream of taps.
    pub fn set_sections<H: Sample>(&mut self, sections: &[[H; 6]], fade_len: usize) -> Result<()> {
        match &mut self.engine {
            Engine::Taps(_) | Engine::Resampler(..) => {
                Err(Error::unsupported("sections in a stream of taps", "start it from an Iir"))
            }
            _ if H::IS_COMPLEX && !T::IS_COMPLEX => {
                Err(Error::unsupported("a complex filter on real samples", "plan for complex ones"))
            }
            Engine::Sections(live) => {
                live.glide_to_rows(sections, fade_len.saturating_mul(self.filter.down))
            }
        }
    }

    /// Whether the latest change of filter has yet to end.
    pub fn is_fading(&self) -> bool {
        match &self.engine {
            Engine::Taps(convolver) => convolver.fade.is_some(),
            Engine::Sections(sections) => sections.is_gliding(),
            Engine::Resampler(resampler, _) => resampler.is_gliding(),
        }
    }

    /// Forgets the signal so far, and ends a fade at once. It allocates nothing, but clears all history.
    pub fn reset(&mut self) {
        match &mut self.engine {
            Engine::Taps(convolver) => convolver.reset(),
            Engine::Sections(sections) => sections.reset(),
            Engine::Resampler(resampler, _) => resampler.reset(),
        }
        (self.start, self.shift.phase) = (0, 0);
    }

    fn push_as(&mut self, interleaved: bool, block: &[I], output: &mut [O]) -> Result<usize> {
        let (channels, lines) = (self.channels, self.lines);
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
        let (block, output, filter) = (cast_slice(block), cast_slice_mut(output), self.filter);
        let (mut taken, mut given) = (0, 0);
        while taken < len {
            let most = match &self.engine {
                Engine::Taps(convolver) => convolver.engine.next_step(),
                Engine::Sections(_) => SECTIONS_STEP,
                Engine::Resampler(resampler, _) => resampler.step,
            };
            let samples = most.min(len - taken);
            let plain = cast_slice_mut(&mut self.samples);
            from.load(&filter, [taken, samples], self.shift, block, plain);
            self.shift = self.shift.from(samples as i64);
            let (outputs, start) = (self.output_len(samples)?, self.start);
            let results = self.step(LiveBlock { samples, start, outputs })?;
            if outputs > 0 {
                to.store(&filter, [given, outputs], cast_slice_mut(results), output);
            }
            if !matches!(self.engine, Engine::Resampler(..)) {
                self.start = start + outputs * filter.down - samples * filter.up;
            }
            (taken, given) = (taken + samples, given + outputs);
        }
        Ok(count)
    }

    /// Filters `self.samples`, and gives the outputs, line after line.
    fn step(&mut self, block: LiveBlock) -> Result<&mut [T]> {
        let sections = match &mut self.engine {
            Engine::Taps(convolver) => return convolver.run(&self.device, block, &self.samples),
            Engine::Sections(sections) => sections,
            Engine::Resampler(resampler, plan) => {
                let tables = plan.downcast().expect("the engine was made from this plan");
                return resampler
                    .run(tables, cast_slice(&self.samples), block.samples)
                    .map(cast_slice_mut);
            }
        };
        let LiveBlock { samples, start, outputs } = block;
        sections.run(&mut self.samples, samples);
        if self.filter.down > 1 {
            for index in 0..self.channels * outputs {
                self.samples[index] = self.samples
                    [index / outputs * samples + start + index % outputs * self.filter.down];
            }
        }
        Ok(&mut self.samples)
    }
}

impl<T: Sample, I, O> fmt::Debug for Live<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live")
            .field("device", &self.device)
            .field("channels", &self.channels)
            .finish_non_exhaustive()
    }
}
