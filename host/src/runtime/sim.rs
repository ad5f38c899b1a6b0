//! The simulator as a [`Gpu`]. Everything runs at once, so it is trivially in order.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use firnace_kernels::simulator::{MemoryError, Simulator};

use super::gpu::{Fence, Function, Gpu, HostMemory, Launch, Module, Rectangle, RoundTrip, Stream};
use super::properties::DeviceProperties;
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::size::Bytes;

const CAPACITY: usize = u32::MAX as usize;

/// The kernels that any simulator of this process has run.
pub(crate) static LAUNCHED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

pub(crate) struct Simulated {
    simulator: Simulator,
    properties: DeviceProperties,
}

impl Simulated {
    pub fn new(properties: DeviceProperties) -> Self {
        Self { simulator: Simulator::with_capacity(CAPACITY as u64), properties }
    }
}

fn copy_fault(error: MemoryError) -> Error {
    Error::SimulatorFault { kernel: "copy", fault: error.to_string() }
}

impl Gpu for Simulated {
    fn name(&self) -> &str {
        "simulator"
    }

    fn properties(&self) -> DeviceProperties {
        self.properties
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(CAPACITY - self.simulator.allocated_bytes() as usize)
    }

    fn is_ours(&self) -> bool {
        true
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>> {
        Ok(Box::new(Bytes::zeroed(bytes)?))
    }

    fn upload_table(&self, source: &[u8], target: u64) -> Result<()> {
        self.simulator.write(target, source).map_err(copy_fault)
    }

    fn load(&self, _: &'static str, _: Module<'_>) -> Result<Function> {
        Ok(Function::default())
    }

    fn fence(&self) -> Result<Option<Box<dyn Fence>>> {
        Ok(None)
    }
}

impl Stream for Simulated {
    fn gpu(&self) -> &dyn Gpu {
        self
    }

    fn raw(&self) -> Option<*mut c_void> {
        None
    }

    fn is_captured(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize, _: bool) -> Result<u64> {
        self.simulator.allocate(bytes as u64).map_err(|_| Error::OutOfDeviceMemory { bytes })
    }

    fn release(&self, address: u64) {
        let freed = self.simulator.free(address);
        debug_assert!(freed.is_ok(), "{freed:?}");
    }

    fn follow_dropped_fences(&self) -> Result<()> {
        Ok(())
    }

    fn launch(&self, _: Function, launch: &Launch<'_>) -> Result<()> {
        lock(&LAUNCHED).insert(launch.name);
        (launch.simulate)(&self.simulator).map_err(|fault| Error::SimulatorFault {
            kernel: launch.name,
            fault: fault.to_string(),
        })
    }

    fn fill_zero(&self, address: u64, bytes: usize) -> Result<()> {
        self.simulator.fill(address, bytes as u64, 0).map_err(copy_fault)
    }

    fn copy(&self, source: u64, target: u64, rows: Rectangle) -> Result<()> {
        let mut buffer = [0; 4096];
        for (from, to) in rows.offsets() {
            for done in (0..rows.bytes).step_by(4096) {
                let part = &mut buffer[..(rows.bytes - done).min(4096)];
                self.simulator.read(source + (from + done) as u64, part).map_err(copy_fault)?;
                self.simulator.write(target + (to + done) as u64, part).map_err(copy_fault)?;
            }
        }
        Ok(())
    }

    fn upload(&self, source: &[u8], target: u64, rows: Rectangle) -> Result<()> {
        rows.offsets().try_for_each(|(from, to)| {
            let row = &source[from..][..rows.bytes];
            self.simulator.write(target + to as u64, row).map_err(copy_fault)
        })
    }

    fn download(&self, source: u64, target: &mut [u8], rows: Rectangle) -> Result<()> {
        rows.offsets().try_for_each(|(from, to)| {
            let row = &mut target[to..][..rows.bytes];
            self.simulator.read(source + from as u64, row).map_err(copy_fault)
        })
    }

    fn round_trip(&self, trip: RoundTrip<'_>) -> Result<()> {
        let mut address = trip.input;
        for part in trip.uploads.iter().filter(|part| !part.is_empty()) {
            self.simulator.write(address, part).map_err(copy_fault)?;
            address += part.len() as u64;
        }
        (trip.compute)()?;
        self.simulator.read(trip.output, trip.download).map_err(copy_fault)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn time(&self, queue_work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        queue_work()?;
        Ok(start.elapsed())
    }
}
