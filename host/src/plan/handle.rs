//! A plan made ready for arrays of one shape.

#![allow(unsafe_code, reason = "a raw stream is the caller's to vouch for")]

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::any_plan::AnyPlan;
use crate::array::{InOut, PerAxis};
use crate::device::{Device, DeviceViewMut};
use crate::error::{Error, Result};
use crate::exec::{Addresses, AnyCall, Arrays, Operands, Queue};
use crate::runtime::{Fence, Launcher, Memory};
use crate::size;

/// A [`Prepared`](crate::Prepared) whose types are run-time values.
pub struct AnyHandle {
    /// Dropped first, so that the memory below is freed behind the latest call.
    fence: Option<Box<dyn Fence>>,
    _workspace: Option<Memory>,
    pub(crate) plan: AnyPlan,
    arrays: FixedArrays,
    /// The elements of the input and of the output.
    pub(crate) lengths: InOut<usize>,
    scratch: u64,
    /// Where the next call of a recursion finds them, if it has none of its own.
    coefficients: u64,
    workspace_bytes: usize,
    /// Whether a call has gone to a stream of the caller's.
    used_foreign_stream: bool,
}

/// The [`Arrays`] that a handle was made for.
struct FixedArrays {
    shape: PerAxis<usize>,
    axis: Option<usize>,
    order: Option<PerAxis<usize>>,
}

impl FixedArrays {
    fn call<'a>(&self, plan: &'a AnyPlan) -> Result<AnyCall<'a>> {
        let order = self.order.as_deref();
        plan.operation().call(&Arrays { order, ..plan.arrays(&self.shape, self.axis) })
    }
}

/// Where the scratch memory starts in a workspace of the caller's. The CPU takes none.
fn scratch_in(workspace: DeviceViewMut<'_, u8>, device: &Device, needed: usize) -> Result<u64> {
    device.owns(workspace.device())?;
    if workspace.len() < needed {
        return Err(Error::shape("the workspace", &[needed], &[workspace.len()]));
    }
    Ok(workspace.address().unwrap_or_default().next_multiple_of(Memory::ALIGNMENT as u64))
}

impl AnyHandle {
    /// Without a `workspace`, it allocates one.
    pub(crate) fn new(
        plan: &AnyPlan,
        shape: &[usize],
        axis: Option<usize>,
        workspace: Option<DeviceViewMut<'_, u8>>,
    ) -> Result<Self> {
        let (call, device) = (plan.call(shape, axis)?, plan.device());
        let needed = plan.workspace_bytes_of(&*call)?;
        let (owned, scratch) = match (workspace, device.queue()) {
            (Some(workspace), _) => (None, scratch_in(workspace, device, needed)?),
            (None, None) => (None, 0),
            (None, Some(queue)) => {
                let memory = queue.allocator.allocate(needed);
                let memory = memory.map_err(|error| call.with_enough_budget(queue, error))?;
                let address = memory.address();
                (Some(memory), address)
            }
        };
        let mut handle = Self::without_workspace(plan, (shape, axis, None))?;
        (handle._workspace, handle.scratch) = (owned, scratch);
        Ok(handle)
    }

    /// For arrays as in [`AnyPlan::apply_bytes`]. [`AnyHandle::set_workspace`] must come before a call.
    ///
    /// It compiles the kernels and makes the tables.
    pub fn without_workspace(
        plan: &AnyPlan,
        (shape, axis, order): (&[usize], Option<usize>, Option<&[usize]>),
    ) -> Result<Self> {
        let arrays = FixedArrays { shape: shape.into(), axis, order: order.map(PerAxis::from) };
        let call = arrays.call(plan)?;
        let (needed, mut fence) = (plan.workspace_bytes_of(&*call)?, None);
        if let Some(queue) = plan.device().queue() {
            call.launch(queue, Launcher::dry_run(queue.stream()), Addresses::default())
                .map_err(|error| call.with_enough_budget(queue, error))?;
            // Other streams must find the tables complete.
            queue.stream().synchronize()?;
            fence = queue.gpu().fence()?;
        }
        let tables = plan.operation().table_arena();
        Ok(Self {
            fence,
            _workspace: None,
            plan: plan.clone(),
            arrays,
            lengths: InOut {
                input: size::product("the input's size", shape)?,
                output: call.outputs(),
            },
            scratch: 0,
            coefficients: 0,
            workspace_bytes: needed + tables.map_or(0, |arena| arena.bytes() + Memory::ALIGNMENT),
            used_foreign_stream: false,
        })
    }

    /// The memory that it keeps alive, on the host and on a GPU together.
    pub fn held_bytes(&self) -> usize {
        self.plan.held_bytes()
    }

    /// The size that [`AnyHandle::set_workspace`] takes.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// As [`Prepared::set_workspace`](crate::Prepared::set_workspace), with the caller to keep it alive.
    pub fn set_workspace(&mut self, workspace: DeviceViewMut<'_, u8>) -> Result<()> {
        self.scratch = scratch_in(workspace, self.plan.device(), self.workspace_bytes)?;
        if let Some(arena) = self.plan.operation().table_arena() {
            arena.move_to(self.scratch);
            self.scratch += arena.bytes() as u64;
        }
        Ok(())
    }

    /// Refuses a device that takes no stream of the caller's.
    #[cfg(feature = "cuda")]
    pub(crate) fn check_card(&self) -> Result<()> {
        card_of(self.plan.device(), &self.fence).map(drop)
    }

    pub(crate) fn call(&self) -> Result<AnyCall<'_>> {
        self.arrays.call(&self.plan)
    }

    /// Queues a call on its device's own queue.
    pub(crate) fn enqueue(&mut self, operands: Operands<'_>) -> Result<()> {
        let call = self.arrays.call(&self.plan)?;
        let Operands::Device { queue, input, output } = operands else {
            return call.enqueue(operands);
        };
        let addresses = Addresses {
            input,
            output,
            scratch: self.scratch,
            state: 0,
            coefficients: self.coefficients,
        };
        let raw = queue.stream().raw();
        // SAFETY: a queue's stream lives as long as the queue.
        unsafe {
            in_order(&mut self.fence, queue, raw, &mut |launcher| {
                call.launch(queue, launcher, addresses)
            })
        }
    }

    /// Queues a call on arrays at these addresses, in the plan's formats. The third is the state of a plan that has one.
    ///
    /// # Safety
    ///
    /// As for [`Prepared::enqueue_on`](crate::Prepared::enqueue_on). The arrays must be aligned to their
    /// elements, and have the handle's shapes. The handle must have a workspace that is still alive.
    #[cfg(feature = "cuda")]
    pub unsafe fn enqueue_on(
        &mut self,
        stream: *mut c_void,
        [input, output, state]: [u64; 3],
    ) -> Result<()> {
        let queue = card_of(self.plan.device(), &self.fence)?;
        let call = self.arrays.call(&self.plan)?;
        let addresses = Addresses {
            input,
            output,
            scratch: self.scratch,
            state,
            coefficients: self.coefficients,
        };
        self.used_foreign_stream = true;
        // SAFETY: by the caller's promise.
        unsafe {
            in_order(&mut self.fence, queue, Some(stream), &mut |launcher| {
                call.launch(queue, launcher, addresses)
            })
        }
    }

    /// Queues new taps, whose rows lie `pitch` apart from `address` on, between the calls before and after.
    ///
    /// A recursion has dense rows, which each of its later calls reads.
    ///
    /// # Safety
    ///
    /// The taps must have the plan's type and shape, and lie on its GPU until the work has finished. If the tables
    /// lie in the workspace, the handle must have one that is still alive. A `stream` takes the place of the
    /// device's own, as for [`AnyHandle::enqueue_on`].
    pub unsafe fn set_taps_at(
        &mut self,
        stream: Option<*mut c_void>,
        address: u64,
        pitch: usize,
    ) -> Result<()> {
        if self.plan.coefficients_per_call().is_some() {
            self.coefficients = address;
            return Ok(());
        }
        let device = self.plan.device().clone();
        let queue = match stream {
            Some(_) => card_of(&device, &self.fence)?,
            None => device.gpu_queue(),
        };
        let (raw, plan) = (stream.or(queue.stream().raw()), &mut self.plan);
        // SAFETY: by the caller's promise, or since a queue's stream lives as long as the queue.
        unsafe {
            in_order(&mut self.fence, queue, raw, &mut |launcher| {
                plan.take_taps_from_device(launcher, address, pitch)
            })
        }
    }
}

/// The queue of a device that takes the caller's streams. Only such a device gives a fence.
fn card_of<'a>(device: &'a Device, fence: &Option<Box<dyn Fence>>) -> Result<&'a Queue> {
    let refusal = || Error::unsupported(format!("a CUDA stream on the {device}"), "use a GPU");
    device.queue().filter(|_| fence.is_some()).ok_or_else(refusal)
}

/// Lets `work` queue on the `raw` stream, or the simulator's, behind the handle's latest call.
///
/// # Safety
///
/// `raw` must be a live stream of the queue's GPU.
unsafe fn in_order(
    fence: &mut Option<Box<dyn Fence>>,
    queue: &Queue,
    raw: Option<*mut c_void>,
    work: &mut dyn FnMut(Launcher<'_>) -> Result<()>,
) -> Result<()> {
    match (fence, raw) {
        // SAFETY: by the caller's promise.
        (Some(fence), Some(raw)) => unsafe {
            fence.pass(raw, &mut |stream| work(Launcher::on(stream)))
        },
        _ => work(Launcher::on(queue.stream())),
    }
}

impl Drop for AnyHandle {
    fn drop(&mut self) {
        self.fence = None;
        self.plan.shared.has_foreign_readers.fetch_or(self.used_foreign_stream, Relaxed);
    }
}
