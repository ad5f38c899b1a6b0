//! Where filters run and buffers live.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::exec::{self, Placement, Queue, name_of};
use crate::runtime::CardInfo;
#[cfg(feature = "simulator")]
use crate::runtime::DeviceProperties;
#[cfg(feature = "simulator")]
use crate::runtime::sim::Simulated;

/// A CUDA GPU, the CPU or the simulator.
///
/// A device is one queue: whatever is enqueued, uploaded or downloaded on it, from any thread, runs
/// in that order. Clones share the queue, and so does every `Device::cuda` of one GPU.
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
pub struct Device(pub(crate) Arc<Placement>);

/// What a [`Device`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's own cores.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
    /// The GPU kernels, run and checked on the CPU.
    Simulator,
}

impl Device {
    /// The first CUDA GPU that works, and otherwise the CPU.
    ///
    /// A call on host memory goes to the GPU only if it would take the caller's `rayon` pool
    /// several milliseconds, and CUDA is not started until something needs it.
    /// [`Plan::explain`](crate::Plan::explain) says where such a call runs. It still takes the CPU
    /// if the GPU turns out to be full. Buffers live on the GPU, so all that is enqueued runs there.
    pub fn auto() -> Self {
        Self(Arc::new(Placement::automatic(None)))
    }

    /// The CPU. Large jobs run in the caller's `rayon` pool.
    pub fn cpu() -> Self {
        Self::fixed(None)
    }

    /// The CUDA GPU of this number, in its primary context. It never falls back to the CPU.
    ///
    /// # Errors
    ///
    /// [`Error::NoDevice`] says what is missing: the driver, the GPU, or the `cuda` feature.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self::fixed(Some(exec::open(ordinal)?)))
    }

    /// A new simulated H100, which runs the real kernels on the CPU and checks every access.
    ///
    /// It gives the same bits as a GPU, far more slowly.
    #[cfg(feature = "simulator")]
    pub fn simulator() -> Self {
        Self::simulator_with(DeviceProperties::H100)
    }

    #[cfg(feature = "simulator")]
    pub(crate) fn simulator_with(properties: DeviceProperties) -> Self {
        Self::fixed(Some(Queue::new(Arc::new(Simulated::new(properties)))))
    }

    /// The CUDA GPUs that the driver sees.
    ///
    /// # Errors
    ///
    /// [`Error::NoDevice`] says why there is none.
    pub fn list() -> Result<Vec<CardInfo>> {
        exec::list()
    }

    /// This device and its queue, on which the library keeps its own device memory under `bytes`.
    ///
    /// That covers the pieces of host data in flight, scratch memory, and the tables and streaming
    /// state of all plans made on the result. Your own buffers do not count,
    /// nor does what the driver takes for itself. Host data of any size is cut to fit; a call that
    /// cannot be gives [`Error::Budget`]. The CPU ignores the budget.
    #[must_use]
    pub fn with_memory_budget(&self, bytes: usize) -> Self {
        Self(Arc::new(self.0.with_budget(bytes)))
    }

    /// What this device is. For [`Device::auto`], asking starts CUDA.
    pub fn kind(&self) -> DeviceKind {
        match self.queue() {
            None => DeviceKind::Cpu,
            Some(queue) if queue.stream().raw().is_some() => DeviceKind::Cuda,
            Some(_) => DeviceKind::Simulator,
        }
    }

    /// Waits for all queued work, and reports a fault in any of it.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    /// Calls `work`, waits for what it queued, and tells how long that took.
    ///
    /// A GPU measures between two events on its queue. Other devices read the wall clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let Some(queue) = self.queue() else {
            let start = Instant::now();
            return work().map(|()| start.elapsed());
        };
        let mut work = Some(work);
        queue.stream().time(&mut || work.take().map_or(Ok(()), |work| work()))
    }

    pub(crate) fn fixed(queue: Option<Arc<Queue>>) -> Self {
        Self(Arc::new(Placement::fixed(queue)))
    }

    /// `None` is the CPU.
    #[inline]
    pub(crate) fn queue(&self) -> Option<&Queue> {
        self.0.queue()
    }

    /// The queue of a device that has given out an address, and so is a GPU.
    #[inline]
    pub(crate) fn gpu_queue(&self) -> &Queue {
        self.queue().expect("only a GPU gives out device addresses")
    }

    /// Refuses a buffer of another queue, whose work would not be in order with this one's.
    #[inline]
    pub(crate) fn owns(&self, owner: &Self) -> Result<()> {
        self.expect(owner, Queue::shares_stream_with)
    }

    /// Refuses a buffer of another GPU.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub(crate) fn reaches(&self, owner: &Self) -> Result<()> {
        self.expect(owner, Queue::shares_gpu_with)
    }

    #[inline]
    fn expect(&self, owner: &Self, matches: fn(&Queue, &Queue) -> bool) -> Result<()> {
        match (self.queue(), owner.queue()) {
            (None, None) => Ok(()),
            (Some(ours), Some(theirs)) if matches(ours, theirs) => Ok(()),
            _ => Err(self.wrong_device(owner)),
        }
    }

    #[cold]
    fn wrong_device(&self, owner: &Self) -> Error {
        let (expected, mut found) = (self.to_string(), owner.to_string());
        if found == expected {
            found.insert_str(0, "another queue of ");
        }
        Error::WrongDevice { expected, found }
    }
}

/// `cpu`, `simulator`, or a GPU's number and name. For [`Device::auto`], printing starts CUDA.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(name_of(self.queue()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0.queue_if_known().map_or("auto", name_of);
        write!(f, "Device({name})")
    }
}
