//! The backends to test.

use std::io::Write;
use std::sync::LazyLock;

use firnace::unstable::{self, Tuning};
use firnace::{Device, DeviceKind, Method};

use super::values::{Value, assert_same_bits};

/// All tests share this handle and its counts of memory. A test that reads `allocations` or
/// `peak_memory` takes counts of its own, with [`Device::with_memory_budget`].
static CUDA: LazyLock<firnace::Result<Device>> = LazyLock::new(|| {
    Device::cuda(0).inspect_err(|reason| {
        // The test harness hides `eprintln!`, but not this.
        writeln!(std::io::stderr(), "\nNOTE: CUDA was left out of these tests: {reason}").ok();
    })
});

/// The first GPU. Without one it says so once, or fails under `FIRNACE_REQUIRE_GPU=1`.
pub fn cuda() -> Option<Device> {
    if let Err(reason) = &*CUDA {
        let required = std::env::var_os("FIRNACE_REQUIRE_GPU").is_some_and(|value| value == "1");
        assert!(!required, "FIRNACE_REQUIRE_GPU=1, but {reason}");
    }
    CUDA.clone().ok()
}

/// The first GPU, for a test that is ignored unless it is asked for.
pub fn card() -> Device {
    CUDA.clone().expect("this test needs a GPU")
}

/// The CPU, the simulator and the GPU, if there is one. The simulator then plans as that GPU does.
pub fn devices() -> Vec<Device> {
    let card = cuda();
    let properties = card.as_ref().and_then(unstable::properties);
    let simulator = properties.map_or_else(Device::simulator, unstable::simulator_with);
    [Device::cpu(), simulator].into_iter().chain(card).collect()
}

/// The same without the CPU.
pub fn gpus() -> Vec<Device> {
    devices().into_iter().filter(|device| device.kind() != DeviceKind::Cpu).collect()
}

pub fn with_each_method(devices: Vec<Device>) -> impl Iterator<Item = (Device, Method)> {
    devices.into_iter().flat_map(|device| super::METHODS.map(|method| (device.clone(), method)))
}

/// Forces a kernel.
pub fn only(kernel: &'static str) -> Tuning {
    Tuning { kernel: Some(kernel), ..Tuning::default() }
}

pub fn method_of(kernel: &str) -> Method {
    let by_fft = ["fft", "pass", "bank"].iter().any(|family| kernel.contains(family));
    if by_fft { Method::Fft } else { Method::Direct }
}

/// The CPU and the GPU, for work that would take the simulator minutes.
pub fn fast_devices() -> Vec<Device> {
    [Device::cpu()].into_iter().chain(cuda()).collect()
}

/// Runs `test` on each device, and demands the same bits from the GPU and the simulator.
#[track_caller]
pub fn on_each<T: Value>(devices: &[Device], mut test: impl FnMut(&Device) -> Vec<T>) {
    let results: Vec<_> = devices.iter().map(|device| (device.kind(), test(device))).collect();
    let of = |wanted| results.iter().find(|(kind, _)| *kind == wanted).map(|(_, result)| result);
    if let (Some(card), Some(simulator)) = (of(DeviceKind::Cuda), of(DeviceKind::Simulator)) {
        assert_same_bits(card, simulator, "the GPU against the simulator");
    }
}
