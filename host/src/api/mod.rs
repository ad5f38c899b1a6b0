//! What users name. The types are thin over one plan.

mod apply;
pub mod binding;
mod channelizer;
mod enqueue;
mod fir;
mod fir_nd;
mod iir;
mod kernel;
mod line;
mod live;
mod one_off;
mod plan;
mod plan_nd;
mod polynomial;
mod prepared;
mod rank;
pub mod reference;
mod resampler;
mod separable;
mod spectra;
mod spectra_plan;
mod state;
mod streaming;
mod taps;
#[cfg(feature = "unstable")]
pub mod unstable;

pub use channelizer::{Channelizer, ChannelizerPlan};
pub use fir::Fir;
pub use fir_nd::FirNd;
pub use iir::Iir;
pub use kernel::LoadedKernel;
pub use live::{Live, LiveTaps};
pub use one_off::{convolve, correlate, resample, resample_poly, upfirdn};
pub use plan::Plan;
pub use plan_nd::PlanNd;
pub use polynomial::Polynomial;
pub use prepared::Prepared;
pub use rank::RankFilter;
pub use separable::Separable;
pub use spectra::Spectra;
pub use spectra_plan::SpectraPlan;
pub use streaming::Streaming;
