//! A plan made ready for one shape, with a workspace of its own.

#![allow(unsafe_code, reason = "a raw stream is the caller's to vouch for")]

#[cfg(feature = "cuda")]
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::device::Device;
use super::explanation::Explanation;
use super::taps;
use super::view::{DeviceView, DeviceViewMut, operands};
use super::view_2d::DeviceView2;
use crate::dispatch::{Engines, Operands, Task};
use crate::error::{Error, Result};
use crate::gpu::{Arena, Queue};
use crate::problem::{Sample, Stored};
use crate::runtime::{Fence, Launcher, Memory};
use crate::size;

/// A filter that is ready for arrays of one shape, made by [`Plan::prepare`](crate::Plan::prepare)
/// or [`PlanNd::prepare`](crate::PlanNd::prepare).
///
/// On a card, its calls allocate nothing, compile nothing and wait for nothing, so a CUDA graph can
/// capture them. It keeps its plan's tables alive, and such a graph may be replayed for as long as
/// it lives. Handles of one plan share nothing that a call writes, and so run side by side.
///
/// ```
/// use firnace::ndarray::Axis;
/// use firnace::{Device, DeviceBuffer, Fir, Mode};
///
/// let device = Device::auto();
/// let plan = Fir::new(&[1.0, 10.0])?.mode(Mode::Causal).plan::<f32>(&device)?;
/// let mut stereo = plan.prepare(&[2, 2], Axis(0))?;
///
/// let input = DeviceBuffer::from_slice(&device, &[1.0, 2.0, 3.0, 4.0])?;
/// let mut output = DeviceBuffer::zeroed(&device, 4)?;
/// stereo.enqueue(&input, &mut output)?;
/// assert_eq!(output.to_vec()?, [1.0, 2.0, 13.0, 24.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub struct Prepared<'w, T: Sample, I = T, O = T> {
    /// Dropped first, so that the memory below is freed behind the latest call.
    fence: Option<Box<dyn Fence>>,
    _workspace: Option<Memory>,
    pub(super) task: Task,
    device: Device,
    scratch: u64,
    pub(super) workspace_bytes: usize,
    samples: usize,
    /// Why its plan takes no new taps.
    refusal_of_taps: Option<fn() -> Error>,
    /// Whether a call has gone to a stream of the caller's.
    has_strayed: bool,
    borrows: PhantomData<(&'w mut [u8], T, I, O)>,
}

/// The size of a workspace for `task`, wherever it starts.
pub(super) fn workspace_bytes(device: &Device, task: &Task) -> Result<usize> {
    let bytes =
        device.queue().map_or(Ok(0), |queue| task.needs(queue).map(|needs| needs.scratch_bytes))?;
    Ok(if bytes == 0 { 0 } else { bytes + Memory::ALIGNMENT - 1 })
}

/// Where the scratch memory starts in a workspace of the caller's. The CPU takes none.
fn scratch_in(workspace: DeviceViewMut<'_, u8>, device: &Device, needed: usize) -> Result<u64> {
    device.owns(workspace.device())?;
    if workspace.len() < needed {
        return Err(Error::shape("the workspace", &[needed], &[workspace.len()]));
    }
    Ok(workspace.address().unwrap_or_default().next_multiple_of(Memory::ALIGNMENT as u64))
}

impl<'w, T: Sample, I: Stored, O: Stored> Prepared<'w, T, I, O> {
    /// For an input of `samples`. Without a `workspace`, it allocates one.
    pub(super) fn new(
        device: &Device,
        task: Task,
        samples: usize,
        workspace: Option<DeviceViewMut<'w, u8>>,
    ) -> Result<Self> {
        let needed = workspace_bytes(device, &task)?;
        let borrowed = workspace.map(|view| scratch_in(view, device, needed)).transpose()?;
        let (mut fence, mut owned, mut scratch) = (None, None, 0);
        if let Some(queue) = device.queue() {
            let refusal = |error| task.with_enough(queue, error);
            scratch = match borrowed {
                Some(address) => address,
                None => owned.insert(queue.allocator.allocate(needed).map_err(refusal)?).address(),
            };
            task.launch(queue, Launcher::rehearsing(queue.stream()), [scratch; 3])
                .map_err(refusal)?;
            // Other streams must find the tables complete.
            queue.stream().synchronize()?;
            fence = queue.gpu().fence()?;
        }
        let tables = table_arena(&task).map_or(0, |arena| arena.bytes() + Memory::ALIGNMENT);
        let device = device.clone();
        Ok(Self {
            fence,
            _workspace: owned,
            task,
            device,
            scratch,
            workspace_bytes: needed + tables,
            samples,
            refusal_of_taps: None,
            has_strayed: false,
            borrows: PhantomData,
        })
    }

    pub(super) fn refusing_taps(mut self, applies: bool, refusal: fn() -> Error) -> Self {
        self.refusal_of_taps = applies.then_some(refusal);
        self
    }

    /// Says where and how its calls run.
    pub fn explain(&self) -> Result<Explanation> {
        Explanation::of(&self.task, self.device.queue())
    }

    /// Queues a call on its device's own queue. Both arrays are row-major, without gaps.
    pub fn enqueue<'a>(
        &mut self,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        self.check(input.len(), output.len())?;
        match operands(&self.device, input, output)? {
            Operands::Device(queue, input, output) => {
                let addresses = [input, output, self.scratch];
                in_order(&mut self.fence, queue, &mut |launcher| {
                    self.task.launch(queue, launcher, addresses)
                })
            }
            on_the_host => self.task.enqueue(on_the_host),
        }
    }

    /// Like [`Prepared::enqueue`], on a `CUstream` or `cudaStream_t` of yours.
    ///
    /// Null is the default stream, and the per-thread stream is taken too. The views may be of any
    /// queue of the same card. Calls on one handle run in the order given, whatever their streams.
    /// Only a graph's replays are left for you to order.
    ///
    /// # Errors
    ///
    /// Those of [`Prepared::enqueue`]. A device that is not a card is refused.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of the card's primary context. Whatever wrote `input` must have
    /// finished, or be queued on it. Until the work has finished, the two views and a borrowed
    /// workspace must not be freed or written elsewhere, nor `output` read. If a graph captures the
    /// call, the same holds for each replay, and the handle must outlive the last one.
    #[cfg(feature = "cuda")]
    pub unsafe fn enqueue_on<'a>(
        &mut self,
        stream: *mut c_void,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, O>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        self.check(input.len(), output.len())?;
        self.device.reaches(input.device())?;
        self.device.reaches(output.device())?;
        let (Some(fence), Some(queue), Some(input), Some(output)) =
            (&mut self.fence, self.device.queue(), input.address(), output.address())
        else {
            return Err(refusal_of_stream(&self.device));
        };
        let addresses = [input, output, self.scratch];
        self.has_strayed = true;
        // SAFETY: by the caller's promise.
        unsafe {
            fence.pass(stream, &mut |stream| {
                self.task.launch(queue, Launcher::on(stream), addresses)
            })
        }
    }

    /// As [`Plan::set_taps`](crate::Plan::set_taps), between the calls before it and those after it.
    ///
    /// The plan that it came from must have been dropped, and must have been one that takes new taps. A
    /// kernel of several dimensions takes them as one row.
    pub fn set_taps<'a, H: Sample>(&mut self, taps: impl Into<DeviceView2<'a, H>>) -> Result<()> {
        let Self { task, device, fence, refusal_of_taps, .. } = self;
        taps::replace(replaceable(task, *refusal_of_taps)?, device, taps.into(), |work| {
            in_order(fence, device.holder_of_addresses(), work)
        })
    }

    /// Like [`Prepared::set_taps`], on a stream of yours. The view is of the plan's device.
    ///
    /// # Safety
    ///
    /// As for [`Prepared::enqueue_on`], with `taps` as the input.
    #[cfg(feature = "cuda")]
    pub unsafe fn set_taps_on<'a, H: Sample>(
        &mut self,
        stream: *mut c_void,
        taps: impl Into<DeviceView2<'a, H>>,
    ) -> Result<()> {
        let Self { task, device, fence: Some(fence), refusal_of_taps, .. } = self else {
            return Err(refusal_of_stream(&self.device));
        };
        taps::replace(replaceable(task, *refusal_of_taps)?, device, taps.into(), |work| {
            // SAFETY: by the caller's promise.
            unsafe { fence.pass(stream, &mut |stream| work(Launcher::on(stream))) }
        })
    }

    /// Gives later calls another workspace, as [`Plan::prepare_in`](crate::Plan::prepare_in) takes one.
    ///
    /// A workspace holds nothing from call to call, so each may have its own, from a pool of yours.
    pub fn set_workspace(&mut self, workspace: impl Into<DeviceViewMut<'w, u8>>) -> Result<()> {
        self.scratch = scratch_in(workspace.into(), &self.device, self.workspace_bytes)?;
        if let Some(arena) = table_arena(&self.task) {
            arena.move_to(self.scratch);
            self.scratch += arena.bytes() as u64;
        }
        Ok(())
    }

    fn check(&self, input: usize, output: usize) -> Result<()> {
        size::expect_shape("the input", &[self.samples], &[input])?;
        size::expect_shape("the output", &[self.task.outputs()], &[output])
    }
}

/// The front of the workspace, if the tables of `task` lie there.
fn table_arena(task: &Task) -> Option<&Arena> {
    task.engines().first()?.table_arena()
}

/// The filter of `task`, if its taps can be replaced.
fn replaceable(task: &mut Task, refusal: Option<fn() -> Error>) -> Result<&mut Arc<Engines>> {
    match (task, refusal) {
        (_, Some(refusal)) => Err(refusal()),
        (Task::Lines(engines, _) | Task::Kernel(engines, _), None) => Ok(engines),
        _ => Err(Error::unsupported("new taps for a channelizer", "plan another")),
    }
}

#[cfg(feature = "cuda")]
fn refusal_of_stream(device: &Device) -> Error {
    Error::unsupported(format!("a CUDA stream on the {device}"), "use a card")
}

/// Lets `work` queue on the queue's stream, behind the handle's latest call.
fn in_order(
    fence: &mut Option<Box<dyn Fence>>,
    queue: &Queue,
    work: &mut dyn FnMut(Launcher<'_>) -> Result<()>,
) -> Result<()> {
    match (fence, queue.stream().raw()) {
        // SAFETY: a queue's stream lives as long as the queue.
        (Some(fence), Some(raw)) => unsafe {
            fence.pass(raw, &mut |stream| work(Launcher::on(stream)))
        },
        _ => work(Launcher::on(queue.stream())),
    }
}

impl<T: Sample, I, O> Drop for Prepared<'_, T, I, O> {
    fn drop(&mut self) {
        self.fence = None;
        for engines in self.task.engines().iter().filter(|_| self.has_strayed) {
            engines.has_stray_readers.store(true, Relaxed);
        }
    }
}

impl<T: Sample, I, O> fmt::Debug for Prepared<'_, T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared")
            .field("device", &self.device)
            .field("samples", &self.samples)
            .field("outputs", &self.task.outputs())
            .finish_non_exhaustive()
    }
}
