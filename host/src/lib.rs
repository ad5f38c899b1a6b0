//! Convolution on NVIDIA GPUs, with every kernel written in Rust.
//!
//! The same program runs on the CPU where there is no GPU, and gives SciPy's results on both.
//!
//! ```
//! use firnace::{Device, Edge, Fir, Mode};
//!
//! let signal = [1.0f32, 2.0, 4.0, 8.0];
//!
//! // One line, on the GPU if there is one and it pays.
//! assert_eq!(firnace::convolve(&signal, &[1.0, -1.0], Mode::Valid)?, [1.0, 2.0, 4.0]);
//!
//! // A plan keeps its tables from call to call.
//! let plan = Fir::new(&[0.5, 0.5])?.edge(Edge::Nearest).plan::<f32>(&Device::auto())?;
//! println!("{}", plan.explain(signal.len())?);
//! assert_eq!(plan.apply(&signal)?, [1.0, 1.5, 3.0, 6.0]);
//! # Ok::<(), firnace::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Filter or resample a slice once | [`convolve`], [`correlate`], [`resample`], [`upfirdn`], [`resample_poly`] |
//! | Choose edges, axes, rates or the device, or reuse a filter | [`Fir`], then [`Plan`] |
//! | Design a low-pass filter or a blur | [`Fir::band`], [`Fir::gaussian`] |
//! | Resample by a ratio that drifts | [`Fir::variable_resampler`] |
//! | Filter an image or a volume along several axes | [`FirNd`], [`PlanNd`], [`Separable`] |
//! | Take a median, an erosion or a dilation | [`RankFilter`] |
//! | Take a spectrum, a spectrogram or an analytic signal | [`Spectra`] |
//! | Read or write integers and half floats | [`Plan::reading`], [`Plan::writing`] |
//! | Filter a signal that arrives in chunks | [`Streaming`] |
//! | Filter live audio, against a deadline | [`Live`] |
//! | Run a recursive filter, or any with zero phase | [`Iir`], [`Iir::zero_phase`], [`Fir::zero_phase`] |
//! | Tune a radio's samples, or split them into bands | [`Fir::shift`], [`Channelizer`] |
//! | Keep data on the GPU, or move it there faster | [`DeviceBuffer`], [`PinnedBuffer`] |
//! | Run on streams of your own, or in a CUDA graph | [`Prepared`] |
//! | Make taps or sections | [`design`] |
//! | Evaluate a power series | [`Polynomial`] |
//! | Run a kernel of your own | [`LoadedKernel`], [`Fir::baked`], [`Polynomial::baked`] |
//!
//! Bad input gives an [`Error`] and never a panic. An output is NaN or infinite only if its own
//! window holds such a sample or its sum overflows, whatever the method. [`Fir::on_device`],
//! [`Iir`] and [`Live`] each state an exception.
//!
//! # Features
//!
//! - `cuda` (default): run on NVIDIA GPUs. The driver is loaded at run time, and may be absent.
//! - `simulator`: a device that runs the GPU kernels on the CPU and checks every access, for tests.

mod api;
mod array;
pub mod design;
mod device;
mod error;
mod exec;
mod interrupt;
mod lock;
mod ops;
mod plan;
mod runtime;
mod size;
mod tally;

#[doc(hidden)]
pub use api::binding;
pub use api::reference;
#[cfg(feature = "unstable")]
#[doc(hidden)]
pub use api::unstable;
pub use api::{
    Channelizer, ChannelizerPlan, Fir, FirNd, Iir, Live, LiveTaps, LoadedKernel, Plan, PlanNd,
    Polynomial, Prepared, RankFilter, Separable, Spectra, SpectraPlan, Streaming, convolve,
    correlate, resample, resample_poly, upfirdn,
};
pub use array::{Edge, Method, Mode, Sample, Scaling, Stored};
pub use device::{
    Device, DeviceBuffer, DeviceKind, DeviceView, DeviceView2, DeviceViewMut, DeviceViewMut2,
    PinnedBuffer,
};
pub use error::{Error, Result};
pub use exec::Explanation;
pub use num_complex::Complex;
pub use ops::iir::pass::Padding;
pub use ops::rank::{Rank, Ranked};
pub use ops::spectral::Detrend;
pub use runtime::CardInfo;
pub use {half, ndarray, num_complex};

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/radio.md")]
struct Guide;
