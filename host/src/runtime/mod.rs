//! Memory, streams and kernels, the same over CUDA and the simulator. It knows nothing of filters.

// With neither CUDA nor the simulator, nothing ever makes a GPU.
#![cfg_attr(not(feature = "cuda"), allow(dead_code))]

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod foreign;
mod gpu;
mod launcher;
mod memory;
mod pinned;
mod properties;
#[cfg(feature = "simulator")]
pub(crate) mod sim;

pub(crate) use foreign::{Foreign, LazyKernel};
pub(crate) use gpu::{Fence, Function, Gpu, HostMemory, Module, Rectangle, RoundTrip, Stream};
pub(crate) use launcher::Launcher;
pub(crate) use memory::{Allocator, Memory};
pub(crate) use pinned::{Pinned, Staging, is_pinned};
pub use properties::{CardInfo, DeviceProperties};
