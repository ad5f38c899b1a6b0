//! Hooks for this project's tests and benchmarks. They may change in any release.

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::{Shape, variants};

use ndarray::Axis;

use super::plan::Plan;
use super::plan_nd::PlanNd;
use crate::array::{Sample, Stored, Volume};
use crate::device::Device;
use crate::error::{Error, Result};
pub use crate::exec::Tuning;
use crate::exec::{Addresses, Piece, Queue, Transfer};
use crate::plan::AnyPlan;
pub use crate::runtime::DeviceProperties;
use crate::runtime::{Launcher, Rectangle};
use crate::size;
pub use crate::tally::{Event, count_of};

/// The names that [`Tuning::kernel`] takes.
pub fn kernels() -> Vec<&'static str> {
    crate::ops::fir::gpu::kernel_names()
}

/// The PTX entries that any simulator of this process has run.
#[cfg(feature = "simulator")]
pub fn simulated_entries() -> Vec<&'static str> {
    crate::lock::lock(&crate::runtime::sim::LAUNCHED).iter().copied().collect()
}

/// How long the planner expects [`Plan::enqueue_array`] to take, in milliseconds.
pub fn estimate<T: Sample, I: Stored, O: Stored>(
    plan: &Plan<T, I, O>,
    shape: &[usize],
    axis: Axis,
) -> Result<f64> {
    milliseconds(&plan.0, shape, Some(axis.0))
}

/// [`estimate`] for [`PlanNd::enqueue`].
pub fn estimate_nd<T: Sample, I: Stored, O: Stored>(
    plan: &PlanNd<T, I, O>,
    shape: &[usize],
) -> Result<f64> {
    milliseconds(&plan.0, shape, None)
}

fn milliseconds(plan: &AnyPlan, shape: &[usize], axis: Option<usize>) -> Result<f64> {
    let allocator = &queue(plan.device())?.allocator;
    Ok(plan.call(shape, axis)?.requirements(allocator)?.microseconds / 1e3)
}

/// What the planner knows of a device. `None` for the CPU.
pub fn properties(device: &Device) -> Option<DeviceProperties> {
    Some(device.queue()?.gpu().properties())
}

/// A simulator that plans as a GPU with these properties does.
#[cfg(feature = "simulator")]
pub fn simulator_with(properties: DeviceProperties) -> Device {
    Device::simulator_with(properties)
}

/// Queues a kernel that does nothing: the yardstick for small calls.
pub fn launch_empty(device: &Device) -> Result<()> {
    Launcher::on(queue(device)?.stream()).launch(&variants::EMPTY, Shape::new(1, 32), &0, &[])
}

/// Takes `input` through the device to `output` with no filter: the yardstick for host data.
pub fn round_trip_copy(device: &Device, input: &[f32], output: &mut [f32]) -> Result<()> {
    size::expect_shape("the output", &[input.len()], &[output.len()])?;
    let queue = queue(device)?;
    let compute = &|piece: &Piece, at: Addresses| {
        queue.stream().copy(at.input, at.output, Rectangle::one(4 * piece.outputs[0].len()))
    };
    let volume = Volume::pointwise(4, input.len());
    let transfer =
        Transfer { volume, table_bytes: 0, state_bytes: 0, output_microseconds: 0.0, compute };
    if input.is_empty() {
        Ok(())
    } else {
        queue.transfer(&transfer, cast_slice(input), cast_slice_mut(output))
    }
}

/// The device memory that is free now, whoever holds the rest.
pub fn free_memory(device: &Device) -> Result<usize> {
    queue(device)?.gpu().free_bytes()
}

/// The most device memory that has counted against the device's budget at one time.
pub fn peak_memory(device: &Device) -> usize {
    device.queue().map_or(0, |queue| queue.allocator.peak())
}

/// How often device memory has been allocated through the device.
pub fn allocations(device: &Device) -> usize {
    device.queue().map_or(0, |queue| queue.allocator.allocations())
}

fn queue(device: &Device) -> Result<&Queue> {
    device.queue().ok_or_else(|| Error::unsupported("this call on the CPU", "it needs a GPU"))
}
