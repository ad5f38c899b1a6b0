//! What users name. It validates a call, and reduces it to a task.

mod apply;
mod apply_nd;
pub mod binding;
mod buffer;
mod channelizer;
mod device;
mod enqueue;
mod explanation;
mod fir;
mod fir_nd;
mod kernel;
mod layout;
mod live;
mod one_off;
mod pinned;
mod place;
mod plan;
mod plan_nd;
mod polynomial;
mod prepared;
#[cfg(feature = "cuda")]
mod raw;
mod response;
mod separable;
mod streaming;
mod taps;
#[cfg(feature = "unstable")]
pub mod unstable;
mod view;
mod view_2d;

pub use buffer::DeviceBuffer;
pub use channelizer::{Channelizer, ChannelizerPlan};
pub use device::{Device, DeviceKind};
pub use explanation::Explanation;
pub use fir::Fir;
pub use fir_nd::FirNd;
pub use kernel::LoadedKernel;
pub use live::{Live, LiveTaps};
pub use one_off::{convolve, correlate, resample_poly, upfirdn};
pub use pinned::PinnedBuffer;
pub use plan::Plan;
pub use plan_nd::PlanNd;
pub use polynomial::Polynomial;
pub use prepared::Prepared;
pub use separable::Separable;
pub use streaming::Streaming;
pub use view::{DeviceView, DeviceViewMut};
pub use view_2d::{DeviceView2, DeviceViewMut2};
