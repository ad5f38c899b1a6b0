//! The library's tests, through its public API, on every backend that this machine has.
//!
//! They share one binary because linking costs more than most of them.

#[macro_use]
mod common;

mod allocations;
mod binding;
mod budgets;
mod buffers;
mod child;
mod cpu;
mod design;
mod determinism;
mod device_taps;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod driver;
mod errors;
mod heavy;
mod host_data;
#[cfg(feature = "cuda")]
mod interop;
mod known_faults;
mod live;
mod locality;
mod narrow;
mod own_kernels;
mod polynomial;
mod precision;
mod prepared;
mod properties;
mod proportion;
mod radio;
mod rank;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod raw_driver;
mod recursive;
mod reference;
mod resample;
mod scipy;
mod shapes;
mod spectra;
mod streaming;
mod uneven;
mod variants;
mod volumes;
mod zero_phase;
