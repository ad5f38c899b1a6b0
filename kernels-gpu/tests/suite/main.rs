//! The tests of firnace-kernels, in one binary to save link time.

mod atomics;
mod cover;
mod elements;
mod extension_traits;
mod faults;
mod math;
mod memory;
mod networks;
mod polynomial;
mod probe;
mod ptx;
mod races;
mod screening;
mod tiles;
mod unroll;
mod warps;
