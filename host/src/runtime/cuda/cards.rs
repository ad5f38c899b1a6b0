//! Finding GPUs and reading their attributes, which starts no context.

use std::process;
use std::sync::OnceLock;

use cust::device::Device;
use cust::sys::{self, CUdevice_attribute as Attribute};

use super::driver;
use super::error::Outcome;
use crate::error::{Error, Result};
use crate::runtime::properties::{CardInfo, DeviceProperties};

/// The kernels are compiled for Turing.
const OLDEST_CAPABILITY: (u32, u32) = (7, 5);

/// The process that started the driver. CUDA does not survive a fork.
static STARTED_BY: OnceLock<u32> = OnceLock::new();

/// A GPU that the kernels can run on.
pub(super) struct Found {
    pub device: Device,
    pub name: String,
}

/// The GPUs that the driver sees: at least one.
pub(crate) fn list() -> Result<Vec<CardInfo>> {
    (0..count()?).map(|ordinal| describe(ordinal, device(ordinal)?)).collect()
}

pub(crate) fn count() -> Result<usize> {
    let no_device = |reason: &str| Error::NoDevice { reason: reason.to_owned() };
    if STARTED_BY.get().is_some_and(|&starter| starter != process::id()) {
        return Err(no_device(
            "this process was forked after its parent started CUDA; fork earlier, or spawn it",
        ));
    }
    driver::open().map_err(no_device)?;
    let count = cust::init(cust::CudaFlags::empty())
        .and_then(|()| Device::num_devices())
        .during("starting the driver")
        .map_err(|error| no_device(&error.to_string()))?;
    STARTED_BY.get_or_init(process::id);
    if count == 0 { Err(no_device("the driver sees no GPU")) } else { Ok(count as usize) }
}

pub(super) fn find(ordinal: usize) -> Result<Found> {
    let count = count()?;
    if ordinal >= count {
        let reason = format!("there is no cuda:{ordinal}; the last is cuda:{}", count - 1);
        return Err(Error::NoDevice { reason });
    }
    let device = device(ordinal)?;
    let CardInfo { name, compute_capability, .. } = describe(ordinal, device)?;
    let name = format!("cuda:{ordinal} ({name})");
    if compute_capability < OLDEST_CAPABILITY {
        let [has, needs] = [compute_capability, OLDEST_CAPABILITY]
            .map(|(major, minor)| format!("{major}.{minor}"));
        let reason = format!("{name} has compute capability {has}, but the kernels need {needs}");
        return Err(Error::NoDevice { reason });
    }
    Ok(Found { device, name })
}

fn device(ordinal: usize) -> Result<Device> {
    Device::get_device(ordinal as u32).during("finding a GPU")
}

fn read(device: Device, attribute: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the driver writes one integer.
    unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) }
        .during("reading a GPU's attributes")?;
    Ok(value as u32)
}

fn capability(device: Device) -> Result<(u32, u32)> {
    Ok((
        read(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        read(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    ))
}

fn describe(ordinal: usize, device: Device) -> Result<CardInfo> {
    Ok(CardInfo {
        ordinal,
        name: device.name().during("reading a GPU's name")?,
        memory_bytes: device.total_memory().during("reading a GPU's memory size")? as u64,
        compute_capability: capability(device)?,
    })
}

/// Whether it has stream-ordered allocation. A driver too old for that does not know the question.
pub(super) fn has_pool(device: Device) -> bool {
    read(device, Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == Ok(1)
}

pub(super) fn properties(device: Device) -> Result<DeviceProperties> {
    let read = |attribute| read(device, attribute);
    let lanes = if capability(device)? <= (8, 0) { 64 } else { 128 };
    let slowdown = read(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?;
    let megatransfers = read(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 500;
    let bus_bytes = read(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8;
    Ok(DeviceProperties {
        multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        f32_lanes: lanes,
        f64_lanes: (lanes / slowdown.max(1)).max(1),
        megahertz: read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
        gigabytes_per_second: megatransfers * bus_bytes / 1000,
        shared_bytes_per_block: read(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )?,
        l2_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        watchdog: read(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
    })
}
