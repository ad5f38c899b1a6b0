//! Where filters run and buffers live.

mod buffer;
mod card;
mod gpu;
mod pinned;
mod place;
#[cfg(feature = "cuda")]
mod raw;
mod view;
mod view_2d;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
pub use buffer::DeviceBuffer;
pub use card::CardInfo;
pub(crate) use gpu::Gpu;
pub use pinned::PinnedBuffer;
pub(crate) use place::{Operands, Source, Target};
pub use view::{DeviceView, DeviceViewMut};
pub use view_2d::{DeviceView2, DeviceViewMut2};

/// [`Device::auto`] keeps a host job on the CPU if each thread gets fewer multiply-adds than this.
///
/// `firnace bench crossover` on an H100 with a 16-core host gave these times of the card over those
/// of the CPU, for one-off `f32` jobs on ordinary memory, plan included, with CUDA already started:
///
/// | Taps | 2^16 to 2^18 samples | 2^20 | 2^22 to 2^26 |
/// |---|---|---|---|
/// | 16 | 1.5 or more | 1.5 or more | 1.5 or more |
/// | 1024 | 0.4 to 0.6 | 1.0 | 1.2 to 1.5 |
/// | 16384 | 0.3 to 0.6 | 1.0 | 0.74 to 0.93 |
///
/// Small jobs gain under 5 ms, while starting CUDA takes 0.25 s, and a kernel's first compilation
/// ever 0.2 to 0.8 s. So only large jobs go: a long filter from 2^22 samples for each thread.
const AUTO_CPU_WORK: u128 = 1 << 28;
/// It also keeps a filter there if each thread gets fewer than this for each sample of the job.
///
/// In the same measurement, 2^20 samples took the card about 1 ms whatever the taps. They took 16
/// cores 0.45 ms with 16 taps and 0.7 ms with 1024, and two cores about 5 times as long.
const AUTO_CPU_WORK_PER_SAMPLE: u128 = 2;

/// A CUDA card, the CPU or the simulator.
///
/// A device is one queue: whatever is enqueued, uploaded or downloaded on it, from any thread, runs
/// in that order. Clones share the queue, and so does every `Device::cuda` of one card.
///
/// ```
/// use firnace::{Device, Fir};
///
/// let device = Device::auto();
/// let plan = Fir::new(&[0.5, 0.5])?.plan::<f32>(&device)?;
/// assert_eq!(plan.apply(&[2.0, 4.0, 8.0])?, [1.0, 3.0, 6.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    /// `None` is the CPU. Only an automatic device starts out unset.
    gpu: OnceLock<Option<Arc<Gpu>>>,
    automatic: bool,
    budget: Option<usize>,
}

/// What a [`Device`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's own cores.
    Cpu,
    /// An NVIDIA card.
    Cuda,
    /// The GPU kernels, run and checked on the CPU.
    Simulator,
}

impl Device {
    /// CUDA card 0 if it is usable, and otherwise the CPU.
    ///
    /// A call on host memory runs on the CPU either way unless it is much work for the threads of
    /// the caller's `rayon` pool, and CUDA is not started until something needs it.
    /// [`Plan::explain`](crate::Plan::explain) says where such a call runs. Buffers live on
    /// the card if there is one, so all that is enqueued runs there.
    pub fn auto() -> Self {
        Self(Arc::new(Inner { gpu: OnceLock::new(), automatic: true, budget: None }))
    }

    /// The CPU. Large jobs run in the caller's `rayon` pool.
    pub fn cpu() -> Self {
        Self::fixed(None)
    }

    /// The CUDA card of this number, in its primary context. It never falls back to the CPU.
    ///
    /// # Errors
    ///
    /// [`Error::NoDevice`] says what is missing: the driver, the card, or the `cuda` feature.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self::fixed(Some(card::open(ordinal)?)))
    }

    /// A new simulated H100, which runs the real kernels on the CPU and checks every access.
    ///
    /// It gives the same bits as a card, far more slowly.
    #[cfg(feature = "simulator")]
    pub fn simulator() -> Self {
        Self::simulator_with(crate::plan::Facts::H100)
    }

    #[cfg(feature = "simulator")]
    pub(crate) fn simulator_with(facts: crate::plan::Facts) -> Self {
        let machine = Box::new(crate::backend::sim::Simulated::new(facts));
        let gpu = Gpu::open(machine).expect("making a simulator allocates nothing");
        Self::fixed(Some(Arc::new(gpu)))
    }

    /// The CUDA cards that the driver sees.
    ///
    /// # Errors
    ///
    /// [`Error::NoDevice`] says why there is none.
    pub fn list() -> Result<Vec<CardInfo>> {
        card::list()
    }

    /// The same device and queue, on which the library keeps its own device memory under `bytes`.
    ///
    /// That covers the pieces of host data in flight, scratch memory, and the tables and streaming
    /// state of all plans made on the result. [`DeviceBuffer`]s are the caller's and do not count,
    /// nor does what the driver takes for itself. Host data of any size is cut to fit; a call that
    /// cannot be gives [`Error::Budget`]. The CPU ignores the budget.
    #[must_use]
    pub fn with_memory_budget(&self, bytes: usize) -> Self {
        let limited = |gpu: &Option<Arc<Gpu>>| gpu.as_ref().map(|gpu| gpu.with_budget(bytes));
        let gpu = self.0.gpu.get().map(limited).map(OnceLock::from).unwrap_or_default();
        Self(Arc::new(Inner { gpu, automatic: self.0.automatic, budget: Some(bytes) }))
    }

    /// What this device is. For [`Device::auto`], asking starts CUDA.
    pub fn kind(&self) -> DeviceKind {
        match self.gpu() {
            None => DeviceKind::Cpu,
            Some(gpu) if gpu.stream().raw().is_some() => DeviceKind::Cuda,
            Some(_) => DeviceKind::Simulator,
        }
    }

    /// Waits for all queued work, and reports a fault in any of it.
    pub fn synchronize(&self) -> Result<()> {
        // An automatic device that has not yet looked for its card still shares that card's queue.
        let gpu = self.0.gpu.get().cloned().unwrap_or_else(|| card::already_open(0));
        gpu.map_or(Ok(()), |gpu| gpu.stream().synchronize())
    }

    /// Calls `work`, waits for what it queued, and tells how long that took.
    ///
    /// A card measures between two events on its queue. Other devices read the wall clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let Some(gpu) = self.gpu() else {
            let start = Instant::now();
            return work().map(|()| start.elapsed());
        };
        let mut work = Some(work);
        gpu.stream().time(&mut || work.take().map_or(Ok(()), |work| work()))
    }

    fn fixed(gpu: Option<Arc<Gpu>>) -> Self {
        Self(Arc::new(Inner { gpu: OnceLock::from(gpu), automatic: false, budget: None }))
    }

    /// `None` is the CPU.
    #[inline]
    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        let find = || {
            let gpu = card::open(0).ok()?;
            Some(self.0.budget.map_or_else(|| gpu.clone(), |bytes| gpu.with_budget(bytes)))
        };
        self.0.gpu.get_or_init(find).as_deref()
    }

    /// Where a job of `work` multiply-adds on host memory runs. It depends on nothing else but the
    /// size of the caller's pool, so that repeating a call gives the same bits.
    pub(crate) fn gpu_for(&self, work: u128) -> Option<&Gpu> {
        // The first test spares a small job the start of `rayon`'s threads.
        let small = || work < AUTO_CPU_WORK || per_thread(work) < AUTO_CPU_WORK;
        if self.0.automatic && small() { None } else { self.gpu() }
    }

    /// Like [`Device::gpu_for`], but the work must also repay taking `samples` over the bus.
    pub(crate) fn gpu_for_filter(&self, work: u128, samples: usize) -> Option<&Gpu> {
        let light = || per_thread(work) < AUTO_CPU_WORK_PER_SAMPLE * samples as u128;
        if self.0.automatic && (work < AUTO_CPU_WORK || light()) {
            None
        } else {
            self.gpu_for(work)
        }
    }

    /// Refuses a buffer of another queue, whose work would not be in order with this one's.
    #[inline]
    pub(crate) fn owns(&self, holder: &Self) -> Result<()> {
        match (self.gpu(), holder.gpu()) {
            (None, None) => Ok(()),
            (Some(ours), Some(theirs)) if ours.shares_stream_with(theirs) => Ok(()),
            _ => Err(self.wrong_device(holder)),
        }
    }

    #[cold]
    fn wrong_device(&self, holder: &Self) -> Error {
        let (expected, mut found) = (self.to_string(), holder.to_string());
        if found == expected {
            found.insert_str(0, "another queue of ");
        }
        Error::WrongDevice { expected, found }
    }
}

/// `cpu`, `simulator`, or a card's number and name. For [`Device::auto`], printing starts CUDA.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(name_of(self.gpu()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0.gpu.get().map_or("auto", |gpu| name_of(gpu.as_deref()));
        write!(f, "Device({name})")
    }
}

pub(crate) fn name_of(gpu: Option<&Gpu>) -> &str {
    gpu.map_or("cpu", |gpu| gpu.accelerator().machine().name())
}

fn per_thread(work: u128) -> u128 {
    work / rayon::current_num_threads() as u128
}
