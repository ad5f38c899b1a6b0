//! A resampler in a live stream. It runs on the CPU, and allocates nothing once it is made.

use bytemuck::{cast_slice, cast_slice_mut};

use super::resampler::Resampler;
use super::timing::{Timing, advanced};
use crate::array::{InOut, Mode};
use crate::error::Result;
use crate::ops::fir::live::cpu::History;
use crate::size::{self, Bytes};

/// A step takes or gives about this many samples of a channel, whichever is the more.
const STEP: f64 = 1024.0;

pub(crate) struct LiveResampler {
    /// The most samples of a channel in one step.
    pub step: usize,
    channels: usize,
    highest_ratio: f64,
    /// Each channel's bytes.
    history: History<u8>,
    /// One step's outputs, line after line.
    outputs: Bytes,
    timing: Timing,
    /// The samples and the outputs of each channel so far.
    counts: InOut<u128>,
}

fn most_outputs(samples: usize, ratio: f64) -> Result<usize> {
    size::at_most("the number of outputs", (samples as f64 * ratio) as u128 + 2, size::LIMIT)
}

impl LiveResampler {
    pub fn new(resampler: &Resampler, channels: usize) -> Result<Self> {
        resampler.cpu_cubics()?;
        let (taps, [_, highest]) = (resampler.sinc.taps, resampler.ratio.limits());
        let step = (STEP / highest.max(1.0)).ceil() as usize;
        let (outputs, bytes) =
            (most_outputs(step, highest)?, resampler.settings.filter.sample_bytes());
        Ok(Self {
            step,
            channels,
            highest_ratio: highest,
            history: History::new(channels, taps * bytes, taps.max(step) * bytes, 0)?,
            outputs: Bytes::zeroed(size::product("a block", &[channels, outputs, bytes])?)?,
            timing: Timing::new(resampler.ratio, taps, Mode::Causal),
            counts: InOut::both(0),
        })
    }

    pub fn reset(&mut self) {
        self.history.reset();
        self.timing.restart();
        self.counts = InOut::both(0);
    }

    pub fn output_len(&self, samples: usize) -> Result<usize> {
        let total = size::at_most(
            "the length of the stream",
            self.counts.input + samples as u128,
            size::LIMIT,
        )?;
        size::at_most(
            "the number of outputs",
            self.timing.settled(total as u64) - self.counts.output,
            size::LIMIT,
        )
    }

    pub fn max_output_len(&self, samples: usize) -> Result<usize> {
        most_outputs(samples, self.highest_ratio)
    }

    pub fn ratio(&self) -> f64 {
        self.timing.ratio_at(self.counts.output)
    }

    pub fn glide(&mut self, ratio: f64, len: usize) -> Result<()> {
        self.timing.glide(self.counts.output, ratio, len)
    }

    pub fn is_gliding(&self) -> bool {
        self.timing.clock(self.counts.output, 0).gliding > 0
    }

    /// Takes `len` samples of each channel, line after line, and gives their outputs in the same way.
    pub fn run(&mut self, resampler: &Resampler, samples: &[u8], len: usize) -> Result<&mut [u8]> {
        let (filter, taps) = (&resampler.settings.filter, resampler.sinc.taps);
        let (bytes, count) = (filter.sample_bytes(), self.output_len(len)?);
        self.history.advance(len * bytes);
        for (channel, samples) in samples.chunks_exact(len * bytes).take(self.channels).enumerate()
        {
            self.history.latest_mut(channel, len * bytes).copy_from_slice(samples);
        }
        let clock = advanced(
            self.timing.clock(self.counts.output, self.counts.input as u64),
            0,
            -(taps as i64),
        );
        let (lines, pitch) =
            (self.history.since(0, (taps + len) * bytes), self.history.pitch() / filter.real_bytes);
        let (cubics, outputs) =
            (resampler.cpu_cubics()?, &mut self.outputs[..self.channels * count * bytes]);
        match filter.real_bytes {
            _ if count == 0 => {}
            4 => cubics.sum::<f32>(
                &clock,
                (cast_slice(lines), pitch),
                (cast_slice_mut(outputs), count),
            ),
            _ => cubics.sum::<f64>(
                &clock,
                (cast_slice(lines), pitch),
                (cast_slice_mut(outputs), count),
            ),
        }
        self.counts = InOut {
            input: self.counts.input + len as u128,
            output: self.counts.output + count as u128,
        };
        Ok(outputs)
    }
}
