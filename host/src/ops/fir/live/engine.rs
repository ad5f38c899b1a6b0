//! A live stream's filters, on the CPU or through a GPU.
//!
//! A GPU is given each block with the samples before it, as an ordinary call on host memory.

use std::sync::Arc;

use super::cpu::{CpuLiveTaps, History, LiveBlock, LiveState};
use crate::array::{Filter, InOut};
use crate::error::Result;
use crate::exec::{Call, CpuCost, Placement, Queue};
use crate::ops::fir::backends::Backends;
use crate::ops::fir::line_call::LineCall;
use crate::ops::fir::pairing::Pairing;
use crate::ops::fir::problem::Problem;
use crate::size;

/// What the CPU takes for each real sample under a long filter, by `benches/cpu` with the argument `live`.
const CPU_NS_PER_SAMPLE: f64 = 30.0;

/// A step of strong up-sampling is shortened to give about this many outputs.
const CPU_STEP_OUTPUTS: usize = 4096;
/// And a step through a GPU, to take about this many samples or outputs of all lines.
const CARD_STEP_SAMPLES: usize = 1 << 22;

/// One filter, ready for either kind of stream.
pub(crate) struct LiveFilter {
    pub backends: Arc<Backends>,
    pub pairing: Pairing,
    /// `None` if only a GPU has the taps.
    partitioned: Option<CpuLiveTaps>,
}

impl LiveFilter {
    pub fn new(backends: Arc<Backends>, pairing: Pairing) -> Result<Self> {
        let partitioned = backends.host_taps().map(|taps| CpuLiveTaps::new(&backends.filter, taps));
        Ok(Self { partitioned: partitioned.transpose()?, backends, pairing })
    }

    pub fn runs_on_the_cpu(&self) -> bool {
        self.partitioned.is_some()
    }

    /// Where a stream with blocks of up to `samples` in all lines runs. `None` is the CPU.
    pub fn choose<'a>(&self, placement: &'a Placement, samples: f64) -> Option<&'a Queue> {
        let Filter { parts, real_bytes, .. } = self.backends.filter;
        let reals = samples * parts as f64;
        let work = || CpuCost { ns: reals * CPU_NS_PER_SAMPLE, bytes: reals * real_bytes as f64 };
        if self.runs_on_the_cpu() { placement.choose(work) } else { placement.queue() }
    }
}

pub(crate) struct LiveEngine {
    /// The first filter, which no later one is longer than.
    pub filter: Filter,
    pub channels: usize,
    /// The most samples and outputs of a line in one step.
    pub step: InOut<usize>,
    backend: LiveBackend,
    /// The samples since the CPU's latest tick.
    since_tick: usize,
}

enum LiveBackend {
    Cpu(Box<LiveState>),
    /// Each channel's bytes.
    Card(History<u8>),
}

impl LiveEngine {
    pub fn new(
        live: &LiveFilter,
        channels: usize,
        largest_block: usize,
        on_card: bool,
    ) -> Result<Self> {
        let filter @ Filter { up, down, .. } = live.backends.filter;
        let lines =
            size::product("the number of lines", &[channels, live.pairing.fan_out(channels)])?;
        let [samples, outputs] = match on_card {
            true => [largest_block.min(CARD_STEP_SAMPLES / lines), CARD_STEP_SAMPLES / lines],
            false => [LiveState::TICK, CPU_STEP_OUTPUTS],
        };
        let samples = samples.min(outputs * down / up).max(1);
        let (outputs, bytes) = ((samples * up).div_ceil(down), filter.sample_bytes());
        let backend = match on_card {
            true => {
                let (kept, room) = (filter.reach() - 1, filter.reach().max(samples));
                LiveBackend::Card(History::new(channels, kept * bytes, room * bytes, 0)?)
            }
            false => {
                LiveBackend::Cpu(LiveState::new(&filter, live.pairing, channels, outputs)?.into())
            }
        };
        Ok(Self {
            filter,
            channels,
            step: InOut { input: samples, output: outputs },
            backend,
            since_tick: 0,
        })
    }

    pub fn is_on_card(&self) -> bool {
        matches!(self.backend, LiveBackend::Card(_))
    }

    pub fn reset(&mut self) {
        self.since_tick = 0;
        match &mut self.backend {
            LiveBackend::Cpu(state) => state.reset(),
            LiveBackend::Card(history) => history.reset(),
        }
    }

    /// Gives a slot to `live`, and tells after how many samples its outputs are whole.
    pub fn enter(&mut self, slot: usize, live: &LiveFilter) -> usize {
        match &mut self.backend {
            LiveBackend::Cpu(state) => state.enter(slot, &live.backends.filter),
            LiveBackend::Card(_) => 0,
        }
    }

    /// The most samples that the next step may take.
    pub fn next_step(&self) -> usize {
        match self.backend {
            LiveBackend::Cpu(_) => self.step.input.min(LiveState::TICK - self.since_tick),
            LiveBackend::Card(_) => self.step.input,
        }
    }

    /// Takes a block, channel after channel. Each filter that has an output gets it, line after line.
    pub fn run(
        &mut self,
        placement: &Placement,
        filters: [Option<&LiveFilter>; 2],
        block: LiveBlock,
        input: &[u8],
        outputs: [Option<&mut [u8]>; 2],
    ) -> Result<()> {
        let history = match &mut self.backend {
            LiveBackend::Cpu(state) => {
                let filters = filters.map(|live| live?.partitioned.as_ref());
                state.step(filters, block, input, outputs);
                self.since_tick = (self.since_tick + block.samples) % LiveState::TICK;
                return Ok(());
            }
            LiveBackend::Card(history) => history,
        };
        let (channels, sample_bytes) = (self.channels, self.filter.sample_bytes());
        let bytes = block.samples * sample_bytes;
        history.advance(bytes);
        for (channel, samples) in input.chunks_exact(bytes).take(channels).enumerate() {
            history.latest_mut(channel, bytes).copy_from_slice(samples);
        }
        let outcome = filters.into_iter().zip(outputs).try_for_each(|pair| {
            let (Some(LiveFilter { backends, pairing, .. }), Some(output)) = pair else {
                return Ok(());
            };
            let (filter, kept) = (backends.filter, backends.filter.reach() - 1);
            let (samples, start) = (kept + block.samples, (kept * filter.up + block.start) as i64);
            let mut problem = Problem::dense(filter, [channels, samples, 1], start, block.outputs);
            problem.input.outer = history.pitch() / sample_bytes;
            let batch = pairing.pair(problem, channels * block.outputs);
            let call = LineCall { backends: &**backends, batch };
            <dyn Call>::apply(&call, placement, history.since(0, samples * sample_bytes), output)
        });
        outcome.inspect_err(|_| history.retreat(bytes))
    }
}
