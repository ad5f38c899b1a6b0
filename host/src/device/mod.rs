//! Devices and their memory, as users name them.

mod buffer;
mod copy;
mod handle;
mod pinned;
#[cfg(feature = "cuda")]
mod raw;
mod view;
mod view_2d;

pub use buffer::DeviceBuffer;
pub(crate) use copy::{Pitched, Source, Target};
pub use handle::{Device, DeviceKind};
pub use pinned::PinnedBuffer;
pub(crate) use view::operands;
pub use view::{DeviceView, DeviceViewMut};
pub use view_2d::{DeviceView2, DeviceViewMut2};
