//! A GPU and its streams behind a safe interface: no copy outlives its borrow of host memory.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{process, ptr};

use cust::sys;

use super::context::Context;
use super::copy::CopyDirection;
use super::error::Outcome;
use super::handles::{CudaEvent, RawStream};
use super::memory::Heap;
use super::module::Modules;
use super::pinned::PageLocked;
use super::trip::Sides;
use super::{cards, copy, trip};
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::runtime::gpu::{
    Fence, Function, Gpu, HostMemory, Launch, Module, Rectangle, RoundTrip, Stream,
};
use crate::runtime::properties::DeviceProperties;

/// `CU_STREAM_PER_THREAD`, which means another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

/// One GPU, in its primary context. Clones are the same GPU.
#[derive(Clone)]
pub(crate) struct Cuda(Arc<Opened>);

struct Opened {
    name: String,
    properties: DeviceProperties,
    context: Context,
    heap: Heap,
    modules: Modules,
    process: u32,
}

struct CudaStream {
    cuda: Cuda,
    main: RawStream,
    /// Held while a trip is queued, so that trips are in the same order on all three streams.
    sides: Mutex<Option<Sides>>,
    /// Memory that was dropped while the stream was being captured, and so could not be followed.
    unreleased: Mutex<Vec<u64>>,
}

struct CudaFence {
    cuda: Cuda,
    end: CudaEvent,
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let card = cards::find(ordinal)?;
        let (properties, has_pool) =
            (cards::properties(card.device)?, cards::has_pool(card.device));
        let context = Context::retain(card.device)?;
        let _entered = context.enter()?;
        let (heap, modules) = (Heap::new(context, has_pool)?, Modules::default());
        let (name, process) = (card.name, process::id());
        Ok(Self(Arc::new(Opened { name, properties, context, heap, modules, process })))
    }

    pub fn stream(&self) -> Result<Arc<dyn Stream>> {
        let _entered = self.0.context.enter()?;
        Ok(Arc::new(self.wrap(RawStream::new(self.0.context)?)))
    }

    /// Wraps a caller's stream, after checking that it belongs to this GPU's primary context.
    ///
    /// # Safety
    ///
    /// `handle` must be a `CUstream` that outlives the result.
    pub unsafe fn adopt(&self, handle: *mut c_void) -> Result<Arc<dyn Stream>> {
        let Opened { context, ref name, .. } = *self.0;
        if handle.addr() == PER_THREAD_STREAM {
            let reason = "a device is shared between threads; pass it to Prepared::enqueue_on";
            return Err(Error::unsupported("the per-thread default stream as a queue", reason));
        }
        let _entered = context.enter()?;
        let mut owner = ptr::null_mut();
        // SAFETY: the stream is alive, and the driver writes one handle.
        unsafe { sys::cuStreamGetCtx(handle.cast(), &mut owner) }.during("checking a stream")?;
        if Context(owner) != context {
            let what = format!("a stream from outside the primary context of {name}");
            return Err(Error::unsupported(what, "create the stream in that context"));
        }
        // SAFETY: the context was just checked, and the caller keeps the stream alive.
        Ok(Arc::new(self.wrap(unsafe { RawStream::borrowed(context, handle.cast()) })))
    }

    fn wrap(&self, main: RawStream) -> CudaStream {
        CudaStream {
            cuda: self.clone(),
            main,
            sides: Mutex::default(),
            unreleased: Mutex::default(),
        }
    }
}

impl Gpu for Cuda {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn properties(&self) -> DeviceProperties {
        self.0.properties
    }

    fn is_ours(&self) -> bool {
        self.0.process == process::id()
    }

    fn free_bytes(&self) -> Result<usize> {
        let _entered = self.0.context.enter()?;
        self.0.heap.retiring.synchronize()?;
        Ok(cust::memory::mem_get_info().during("reading the free memory")?.0)
    }

    fn trim(&self) -> Result<()> {
        let _entered = self.0.context.enter()?;
        self.0.heap.trim()
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>> {
        Ok(Box::new(PageLocked::zeroed(self.0.context, bytes)?))
    }

    fn upload_table(&self, source: &[u8], target: u64) -> Result<()> {
        trip::upload(&self.0.heap.fresh, source, target, Rectangle::one(source.len()))
    }

    fn load(&self, entry: &'static str, module: Module<'_>) -> Result<Function> {
        self.0.modules.load(self.0.context, entry, module, self.0.properties.shared_bytes_per_block)
    }

    fn load_together(&self, entry: &'static str, lesser: [&'static str; 4]) {
        self.0.modules.load_together(
            self.0.context,
            entry,
            lesser,
            self.0.properties.shared_bytes_per_block,
        );
    }

    fn fence(&self) -> Result<Option<Box<dyn Fence>>> {
        let _entered = self.0.context.enter()?;
        let end = CudaEvent::for_ordering(self.0.context)?;
        Ok(Some(Box::new(CudaFence { cuda: self.clone(), end })))
    }
}

impl Fence for CudaFence {
    unsafe fn pass(
        &mut self,
        raw: *mut c_void,
        work: &mut dyn FnMut(&dyn Stream) -> Result<()>,
    ) -> Result<()> {
        let context = self.cuda.0.context;
        let _entered = context.enter_to_queue()?;
        // SAFETY: the caller vouches for the stream, and the wrapper ends with this call.
        let stream = self.cuda.wrap(unsafe { RawStream::borrowed(context, raw.cast()) });
        // A graph can neither wait for this event nor record it. Its owner orders the replays.
        if stream.main.is_captured() {
            return work(&stream);
        }
        stream.main.wait_for(&self.end)?;
        let outcome = work(&stream);
        outcome.and(stream.main.record(&self.end))
    }
}

impl Drop for CudaFence {
    fn drop(&mut self) {
        if let Ok(_entered) = self.cuda.0.context.enter() {
            // This fails only once the context is lost, and then nothing runs any more.
            _ = self.cuda.0.heap.retiring.wait_for(&self.end);
        }
    }
}

impl CudaStream {
    fn free_unreleased(&self) {
        let mut addresses = lock(&self.unreleased);
        if !addresses.is_empty()
            && let Ok(_entered) = self.main.context.enter()
            && !self.main.is_captured()
        {
            // Nobody to tell: the next call on a lost context reports it.
            _ = self.cuda.0.heap.free_after(&self.main, &mut addresses);
        }
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        self.free_unreleased();
    }
}

impl Stream for CudaStream {
    fn gpu(&self) -> &dyn Gpu {
        &self.cuda
    }

    fn raw(&self) -> Option<*mut c_void> {
        Some(self.main.handle.cast())
    }

    fn is_captured(&self) -> bool {
        self.main.context.enter_to_queue().is_ok_and(|_entered| self.main.is_captured())
    }

    fn allocate(&self, bytes: usize, pooled: bool) -> Result<u64> {
        self.free_unreleased();
        let _entered = self.main.context.enter()?;
        self.cuda.0.heap.allocate(bytes, pooled)
    }

    fn release(&self, address: u64) {
        lock(&self.unreleased).push(address);
        self.free_unreleased();
    }

    fn follow_dropped_fences(&self) -> Result<()> {
        let (_entered, retiring) = (self.main.context.enter()?, &self.cuda.0.heap.retiring);
        // A graph cannot wait for work outside it.
        if self.main.is_captured() {
            return retiring.synchronize();
        }
        self.main.follow(retiring, &CudaEvent::for_ordering(self.main.context)?)
    }

    fn launch(&self, function: Function, launch: &Launch<'_>) -> Result<()> {
        let _entered = self.main.context.enter_to_queue()?;
        let mut parameters = [launch.arguments.cast_mut()];
        let (shape, stream) = (launch.shape, self.main.handle);
        // SAFETY: the function is loaded, and was compiled from the kernel whose one struct of
        // arguments this is. The driver copies that before it returns.
        let outcome = unsafe {
            sys::cuLaunchKernel(
                ptr::with_exposed_provenance_mut(function.0),
                shape.blocks,
                1,
                1,
                shape.threads,
                1,
                1,
                shape.shared_bytes,
                stream,
                parameters.as_mut_ptr(),
                ptr::null_mut(),
            )
        };
        outcome.during("launching a kernel")
    }

    fn fill_zero(&self, address: u64, bytes: usize) -> Result<()> {
        let _entered = self.main.context.enter_to_queue()?;
        // SAFETY: it touches device memory only.
        unsafe { sys::cuMemsetD8Async(address, 0, bytes, self.main.handle) }
            .during("clearing device memory")
    }

    fn copy(&self, source: u64, target: u64, rows: Rectangle) -> Result<()> {
        let _entered = self.main.context.enter_to_queue()?;
        // SAFETY: it touches device memory only.
        unsafe { copy::queue(&self.main, CopyDirection::Within(source, target), rows) }
    }

    fn upload(&self, source: &[u8], target: u64, rows: Rectangle) -> Result<()> {
        trip::upload(&self.main, source, target, rows)
    }

    fn download(&self, source: u64, target: &mut [u8], rows: Rectangle) -> Result<()> {
        trip::download(&self.main, source, target, rows)
    }

    fn round_trip(&self, trip: RoundTrip<'_>) -> Result<()> {
        trip::round_trip(&self.main, &self.sides, trip)
    }

    fn synchronize(&self) -> Result<()> {
        let _entered = self.main.context.enter()?;
        self.main.synchronize().inspect(|()| self.free_unreleased())
    }

    fn time(&self, queue_work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let context = self.main.context;
        let entered = context.enter()?;
        let (start, end) = (CudaEvent::for_timing(context)?, CudaEvent::for_timing(context)?);
        self.main.record(&start)?;
        // The caller's code runs in the caller's context.
        drop(entered);
        queue_work()?;
        let _entered = context.enter()?;
        self.main.record(&end)?;
        end.synchronize()?;
        end.since(&start)
    }
}
