//! The CPU or a GPU: the choice that a device makes for each call.

use std::sync::{Arc, OnceLock};

use super::queue::Queue;
use super::{cards, threads};
use crate::array::{InOut, Volume};
use crate::error::{Error, Result};

/// An automatic device keeps host data on the CPU if that takes fewer nanoseconds than this.
///
/// `firnace bench crossover` on an H100 with a 16-core host gave these times of the GPU over those
/// of the CPU, for one-off `f32` calls on ordinary memory, plan included, with CUDA already started:
///
/// | Taps | 2^16 to 2^18 samples | 2^20 | 2^22 to 2^26 |
/// |---|---|---|---|
/// | 16 | 1.5 or more | 1.5 or more | 1.5 or more |
/// | 1024 | 0.4 to 0.6 | 1.0 | 1.2 to 1.5 |
/// | 16384 | 0.3 to 0.6 | 1.0 | 0.74 to 0.93 |
///
/// Small calls gain under 5 ms, while starting CUDA takes 0.25 s, and a kernel's first compilation
/// ever 0.2 to 0.8 s. So only large calls go.
const CPU_NS: f64 = 8e6;

/// Host data also stays if the CPU takes fewer nanoseconds than this for each byte, since the bus is then
/// slower. In the same measurement, 16 cores took half the GPU's time with 16 taps.
const CPU_NS_PER_BYTE: f64 = 0.02;

/// What a call on host memory would cost the CPU.
#[derive(Default)]
pub(crate) struct CpuCost {
    /// On one core.
    pub ns: f64,
    /// The larger of the input and the output.
    pub bytes: f64,
}

impl CpuCost {
    /// For a call on `volume` that takes `ns`.
    pub fn of(ns: f64, volume: &Volume) -> Self {
        let samples: f64 = volume.axes.iter().map(|axis| axis.samples as f64).product();
        let InOut { input, output } = volume.sizes().map(|size| size as f64);
        Self { ns, bytes: (samples * input).max(volume.outputs() as f64 * output) }
    }
}

pub(crate) struct Placement {
    /// `None` is the CPU. Only an automatic device starts out unset.
    queue: OnceLock<Option<Arc<Queue>>>,
    automatic: bool,
    /// Names the GPU that the process already uses. If given, an automatic device takes no other.
    in_use: Option<fn() -> Option<usize>>,
    budget: Option<usize>,
}

impl Placement {
    pub fn automatic(in_use: Option<fn() -> Option<usize>>) -> Self {
        threads::claim();
        Self { queue: OnceLock::new(), automatic: true, in_use, budget: None }
    }

    pub fn fixed(queue: Option<Arc<Queue>>) -> Self {
        Self { queue: queue.into(), automatic: false, ..Self::automatic(None) }
    }

    pub fn with_budget(&self, bytes: usize) -> Self {
        let limited = Self { queue: OnceLock::new(), budget: Some(bytes), ..*self };
        if let Some(queue) = self.queue.get() {
            limited.queue.get_or_init(|| queue.clone().map(|queue| limited.limit(queue)));
        }
        limited
    }

    fn limit(&self, queue: Arc<Queue>) -> Arc<Queue> {
        match self.budget {
            Some(bytes) => queue.sibling(queue.allocator.stream().clone(), bytes),
            None => queue,
        }
    }

    /// Where device memory lives. `None` is the CPU.
    #[inline]
    pub fn queue(&self) -> Option<&Queue> {
        self.queue_if_known().unwrap_or_else(|| self.find_queue())
    }

    #[cold]
    fn find_queue(&self) -> Option<&Queue> {
        let found = match self.in_use {
            // While no GPU is in use, the question stays open.
            Some(in_use) => cards::open(in_use()?).ok(),
            None => cards::first_that_works(),
        };
        self.queue.get_or_init(|| found.map(|queue| self.limit(queue))).as_deref()
    }

    /// [`Self::queue`], unless an automatic device has yet to look for its GPU.
    pub fn queue_if_known(&self) -> Option<Option<&Queue>> {
        self.queue.get().map(Option::as_deref)
    }

    pub fn synchronize(&self) -> Result<()> {
        // An automatic device that has not yet looked for its GPU still shares that GPU's queue.
        let queue = self.queue.get().cloned().unwrap_or_else(cards::first_if_started);
        queue.map_or(Ok(()), |queue| queue.stream().synchronize())
    }

    /// Where a call on host memory runs. It depends on nothing else but the size of the caller's
    /// pool, so that repeating a call gives the same bits.
    pub fn choose(&self, cost: impl FnOnce() -> CpuCost) -> Option<&Queue> {
        if !self.automatic {
            return self.queue();
        }
        let CpuCost { ns, bytes } = cost();
        let enough = CPU_NS.max(CPU_NS_PER_BYTE * bytes);
        // The first test spares a small call the start of `rayon`'s threads.
        let pays = ns >= enough && ns / threads::count() as f64 >= enough;
        pays.then(|| self.queue()).flatten().filter(|queue| queue.gpu().is_ours())
    }

    /// Calls `attempt` with `queue`. An automatic device tries the CPU if the GPU turns out to be
    /// full or unable to compile.
    pub fn or_on_the_cpu<V>(
        &self,
        queue: Option<&Queue>,
        mut attempt: impl FnMut(Option<&Queue>) -> Result<V>,
    ) -> Result<V> {
        let is_unfit = |error: &Error| match *error {
            // The host's memory too, since a GPU needs it pinned.
            Error::OutOfDeviceMemory { .. } | Error::OutOfHostMemory { .. } => true,
            Error::Cuda { code, .. } => cards::is_unfit(code),
            _ => false,
        };
        match attempt(queue) {
            Err(error) if self.automatic && queue.is_some() && is_unfit(&error) => attempt(None),
            outcome => outcome,
        }
    }
}

pub(crate) fn name_of(queue: Option<&Queue>) -> &str {
    queue.map_or("cpu", |queue| queue.gpu().name())
}
