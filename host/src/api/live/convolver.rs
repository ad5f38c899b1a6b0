//! Taps in a live stream, with the crossfade to others.

use bytemuck::{cast_slice, cast_slice_mut};

use super::fade::Fade;
use crate::array::{Filter, Method, Sample};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::live::cpu::LiveBlock;
use crate::ops::fir::live::engine::{LiveEngine, LiveFilter};
use crate::size;

/// With the device of its plan.
pub(super) type HeldTaps = Option<(LiveFilter, Device)>;

pub(super) struct Convolver<T> {
    pub engine: LiveEngine,
    lines: usize,
    /// The filter that is heard, and the one that fades in or was heard before.
    filters: [HeldTaps; 2],
    heard: usize,
    pub fade: Option<Fade>,
    /// Each filter's outputs of one step, line after line.
    outputs: [Vec<T>; 2],
}

impl<T: Sample> Convolver<T> {
    pub fn new(
        first: (LiveFilter, Device),
        [channels, lines]: [usize; 2],
        largest_block: usize,
    ) -> Result<Self> {
        let (live, device) = &first;
        let on_card = live.choose(&device.0, lines as f64 * largest_block as f64).is_some();
        let engine = LiveEngine::new(live, channels, largest_block, on_card)?;
        let buffer = || size::zeros(size::product("a block", &[lines, engine.step.output])?);
        Ok(Self {
            outputs: [buffer()?, buffer()?],
            engine,
            lines,
            filters: [Some(first), None],
            heard: 0,
            fade: None,
        })
    }

    /// Takes new taps in exchange for those that faded out before, and tells after how many samples they can be heard.
    pub fn enter(&mut self, taps: &mut HeldTaps, device: &Device) -> Result<usize> {
        let refuse = |reason| Err(Error::unsupported("replacing a live stream's taps", reason));
        let (Some((new, owner)), Some((old, _))) = (&*taps, &self.filters[self.heard]) else {
            return refuse(
                "the new ones have been used already, or are a recursive filter too slow to be taps",
            );
        };
        let kind = |live: &LiveFilter| {
            let Filter { up, down, tap_parts, method, .. } = live.backends.filter;
            (live.pairing, up, down, tap_parts, method == Method::Direct)
        };
        if self.fade.is_some() {
            return refuse("the fade before has not ended");
        } else if kind(new) != kind(old) {
            return refuse("their rates, rows, type and method must stay the same");
        } else if self.engine.is_on_card() {
            device.owns(owner)?;
        } else if !new.runs_on_the_cpu() {
            return refuse("it runs on the CPU, but the new ones are on a GPU");
        }
        let len = new.backends.filter.len as u128;
        size::at_most("the number of new taps for this stream", len, self.engine.filter.len)?;
        let samples = self.engine.enter(1 - self.heard, new);
        std::mem::swap(&mut self.filters[1 - self.heard], taps);
        Ok(samples)
    }

    /// Starts the fade to the taps that have just entered.
    pub fn start_fade(&mut self, wait: usize, len: usize) {
        self.fade = Some(Fade::new(wait, len));
        self.advance_fade(0);
    }

    pub fn reset(&mut self) {
        self.engine.reset();
        self.heard ^= usize::from(self.fade.take().is_some());
    }

    /// Filters one step's samples, and gives its outputs.
    pub fn run(&mut self, device: &Device, block: LiveBlock, samples: &[T]) -> Result<&mut [T]> {
        let (outputs, heard) = (block.outputs, self.heard);
        let fade = self.fade.filter(|fade| fade.is_heard_within(outputs));
        let filters = [0, 1].map(|slot| {
            let is_live = slot == heard || self.fade.is_some();
            self.filters[slot].as_ref().filter(|_| is_live).map(|(live, _)| live)
        });
        let mut targets = self.outputs.each_mut().map(|outputs| Some(cast_slice_mut(outputs)));
        if fade.is_none() {
            targets[1 - heard] = None;
        }
        self.engine.run(&device.0, filters, block, cast_slice(samples), targets)?;

        if let Some(fade) = fade.filter(|_| outputs > 0) {
            let [first, second] = &mut self.outputs;
            let (old, new) = if heard == 0 { (first, second) } else { (second, first) };
            let lines = old.chunks_mut(outputs).zip(new.chunks(outputs)).take(self.lines);
            lines.for_each(|(old, new)| fade.mix(old, new));
        }
        self.advance_fade(outputs);
        Ok(&mut self.outputs[heard])
    }

    fn advance_fade(&mut self, outputs: usize) {
        if let Some(fade) = self.fade {
            self.fade = fade.after(outputs);
            self.heard ^= usize::from(self.fade.is_none());
        }
    }
}
