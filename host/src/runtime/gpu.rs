//! What CUDA and the simulator each provide.
//!
//! Device addresses are plain numbers here. The buffer types above check every range before it
//! gets this far.

use std::ffi::c_void;
use std::ops::DerefMut;
use std::time::Duration;

use firnace_kernels::Shape;
#[cfg(feature = "simulator")]
use firnace_kernels::simulator::{Fault, Simulator};

use super::properties::DeviceProperties;
use crate::error::Result;

/// A GPU, real or simulated.
pub(crate) trait Gpu: Send + Sync {
    fn name(&self) -> &str;
    fn properties(&self) -> DeviceProperties;
    /// False in a process that was forked from the one that opened it.
    fn is_ours(&self) -> bool;
    #[cfg_attr(not(feature = "unstable"), allow(dead_code))]
    fn free_bytes(&self) -> Result<usize>;
    /// Gives freed memory back to the driver, but for what queued work still uses.
    fn trim(&self) -> Result<()> {
        Ok(())
    }

    /// Zeroed host memory that the GPU reaches by itself, aligned to 16. `bytes` is not zero.
    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>>;
    /// Copies to fresh memory without waiting for any queued work. All streams see it on return.
    fn upload_table(&self, source: &[u8], target: u64) -> Result<()>;

    /// Compiles one entry of a PTX module, the first time only. It stays loaded, since unloading
    /// waits for the whole GPU.
    fn load(&self, entry: &'static str, module: Module<'_>) -> Result<Function>;
    /// Compiles one of the library's kernels, and meanwhile some `lesser` ones, which may then run a few
    /// percent slower. What fails is left to [`Gpu::load`].
    fn load_together(&self, _entry: &'static str, _lesser: [&'static str; 4]) {}
    /// `None` if there are no streams but the library's.
    fn fence(&self) -> Result<Option<Box<dyn Fence>>>;
}

/// Work that runs in the order in which it was queued, from whichever thread.
pub(crate) trait Stream: Send + Sync {
    fn gpu(&self) -> &dyn Gpu;
    /// The `CUstream`, if it is one.
    fn raw(&self) -> Option<*mut c_void>;
    /// Whether work would be recorded into a graph now, and not run.
    fn is_captured(&self) -> bool;

    /// Gives an address that is a multiple of 256. `bytes` is not zero. Only memory that is not
    /// `pooled` can be shared with other processes, but freeing it may wait.
    fn allocate(&self, bytes: usize, pooled: bool) -> Result<u64>;
    /// Frees memory once the work queued here has ended, and the work behind any dropped [`Fence`].
    fn release(&self, address: u64);

    /// Makes later work here start after the work behind every dropped [`Fence`].
    fn follow_dropped_fences(&self) -> Result<()>;

    fn launch(&self, function: Function, launch: &Launch<'_>) -> Result<()>;
    fn fill_zero(&self, address: u64, bytes: usize) -> Result<()>;
    fn copy(&self, source: u64, target: u64, rows: Rectangle) -> Result<()>;

    /// Returns when the copy is complete.
    fn upload(&self, source: &[u8], target: u64, rows: Rectangle) -> Result<()>;
    /// Returns when the copy is complete.
    fn download(&self, source: u64, target: &mut [u8], rows: Rectangle) -> Result<()>;
    /// Returns when the download is complete.
    fn round_trip(&self, trip: RoundTrip<'_>) -> Result<()>;

    fn synchronize(&self) -> Result<()>;
    /// How long the work that `queue_work` queues here takes.
    fn time(&self, queue_work: &mut dyn FnMut() -> Result<()>) -> Result<Duration>;
}

/// Bytes in host memory.
pub(crate) trait HostMemory: DerefMut<Target = [u8]> + Send + Sync {}

impl<M: DerefMut<Target = [u8]> + Send + Sync> HostMemory for M {}

/// The end of the latest call of one handle, on whichever stream that was.
pub(crate) trait Fence: Send + Sync {
    /// Lets `work` queue on the `CUstream` `raw`, behind the call before.
    ///
    /// # Safety
    ///
    /// `raw` must be a live stream of this GPU.
    #[allow(unsafe_code)]
    unsafe fn pass(
        &mut self,
        raw: *mut c_void,
        work: &mut dyn FnMut(&dyn Stream) -> Result<()>,
    ) -> Result<()>;
}

/// Where a kernel's PTX comes from.
#[derive(Clone, Copy)]
pub(crate) enum Module<'a> {
    Shipped,
    /// `None` stands for a module that was never built, which only the simulator can do without.
    Given(Option<&'a str>),
}

/// A kernel that is ready to launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Function(pub usize);

/// One launch, with the type of its arguments erased.
pub(crate) struct Launch<'a> {
    pub name: &'static str,
    pub shape: Shape,
    /// Points at the kernel's one struct of arguments, which lives for `'a`.
    pub arguments: *const c_void,
    #[cfg(feature = "simulator")]
    pub simulate: &'a dyn Fn(&Simulator) -> Result<(), Fault>,
    pub lifetime: std::marker::PhantomData<&'a ()>,
}

/// The rows of a copy, in bytes. Neither `count` nor `bytes` is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rectangle {
    pub count: usize,
    pub bytes: usize,
    pub source_pitch: usize,
    pub target_pitch: usize,
}

impl Rectangle {
    pub fn one(bytes: usize) -> Self {
        Self { count: 1, bytes, source_pitch: bytes, target_pitch: bytes }
    }

    /// `count` rows of `len` elements, with pitches in elements.
    pub fn of<T>(count: usize, len: usize, source_pitch: usize, target_pitch: usize) -> Self {
        let size = size_of::<T>();
        if count == 1 || (source_pitch == len && target_pitch == len) {
            return Self::one(count * len * size);
        }
        let (source_pitch, target_pitch) = (source_pitch * size, target_pitch * size);
        Self { count, bytes: len * size, source_pitch, target_pitch }
    }

    /// The offset of each row in the source and in the target.
    pub fn offsets(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |row| (row * self.source_pitch, row * self.target_pitch))
    }
}

/// Uploads, then kernels, then a download.
pub(crate) struct RoundTrip<'a> {
    /// Parts that land one after another from `input` on. Some may be empty.
    pub uploads: &'a [&'a [u8]],
    pub input: u64,
    /// Queues the kernels on this stream.
    pub compute: &'a dyn Fn() -> Result<()>,
    pub output: u64,
    pub download: &'a mut [u8],
    /// Whether the copies run beside the stream, so that they overlap with those of other trips and
    /// with their kernels. No queued work may then be using `input`.
    pub overlap: bool,
}
